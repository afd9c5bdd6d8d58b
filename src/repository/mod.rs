//! Repositories of Terraform code: their checkouts, their roots and the modules that those call.
//!
//! A [`Repository`] gives a [`Checkout`]. A [`Surveyor`] `walk`s each snapshot of that, and makes a
//! [`Root`] of every Terraform root and Terragrunt unit in it.

mod cache;
mod checkout;
mod fetch_error;
mod git;
mod modules;
mod outages;
mod plain_roots;
mod root;
mod size;
mod source;
mod survey;
pub(crate) mod terragrunt;
mod tree;
mod units;
mod var_files;
mod walk;
mod working_folder;

pub(crate) use self::checkout::{Checkout, CheckoutUpdate, Snapshot};
pub(crate) use self::fetch_error::FetchError;
use self::git::{GitRef, GitUrl};
pub(crate) use self::modules::{Fetching, ModuleCache};
pub(crate) use self::root::Root;
pub(crate) use self::source::Repository;
pub(crate) use self::survey::{Survey, Surveyor};
pub(crate) use self::units::Dependency;
pub(crate) use self::working_folder::{is_repository, workspace_var_file};
