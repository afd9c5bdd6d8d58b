//! The vocabulary that every other module shares. Nothing here touches the outside world.

mod addresses;
pub mod code;
mod finding;
mod name;
mod report;
mod resource_type;
mod scope;
pub mod text;
mod traffic;
mod value;
mod version;

pub use addresses::{AddressSet, InvalidAddress};
pub(crate) use finding::vocabulary;
pub use finding::{
    Attribution, Author, Check, DeclaredBy, Ending, Finding, FindingId, Fix, Kind, Remedy, Severity,
};
pub use name::{InvalidName, ResourceName, relative_link};
pub use report::{
    ApiCalls, Basis, ClusterInfo, Coverage, Gap, Health, Inventory, Notice, NoticeKind, Report,
    Resource, SourceStatus, SourceType, Standing, StateCoverage, Unevaluated,
};
pub use resource_type::{NameForm, NameSegment, ResourceType};
pub use scope::{ProjectId, Scope};
pub use traffic::{InvalidTraffic, Traffic};
pub use value::Value;
pub use version::{InvalidVersion, RELEASE_CHANNELS, Version};

/// Property tests run a fixed, quick sample, so that a failure repeats without a saved file.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 256,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x6b65),
        failure_persistence: None,
        ..Default::default()
    }
}
