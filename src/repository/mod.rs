//! Repositories of Terraform code: their checkouts, their roots and the modules that those call.

mod cache;
mod checkout;
mod fetch_error;
mod git;
mod modules;
mod outages;
mod size;
pub(crate) mod terragrunt;

pub(crate) use self::checkout::{Checkout, CheckoutUpdate, Snapshot};
pub(crate) use self::fetch_error::FetchError;
pub(crate) use self::git::{GitRef, GitUrl};
pub(crate) use self::modules::{Fetching, ModuleCache};
