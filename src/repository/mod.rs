//! Repositories of Terraform code: their checkouts, their roots and the modules that those call.
