//! The readers, which do all of a scan's I/O. They keep caches, and nothing else.

mod cloud;
mod details;
mod limits;
mod lists;
mod live;
mod replies;
mod scan;
mod shared_networks;
mod single_flight;
mod states;

#[cfg(test)]
pub(super) use self::cloud::CloudError;
pub(super) use self::cloud::{Cloud, discover};
pub(super) use self::limits::{SLOW_CALL, Workers};
pub(super) use self::live::LiveReader;
pub(super) use self::scan::{Scan, ScanInputs, ScanTask};
pub(super) use self::states::{
    ReadFailure, ReadState, ReadTask, RecheckTask, Rechecked, StackListing, StateReader,
    StateStorage, Unmatched,
};
