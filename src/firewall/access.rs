//! The ways into a cluster that its own settings decide, and no firewall rule.

use compact_str::CompactString;

use crate::model::AddressSet;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub has_public_endpoint: bool,
    pub has_private_endpoint: bool,
    /// Its DNS endpoint takes traffic from outside Google.
    pub has_dns_endpoint: bool,
    /// The private endpoint can be reached from other regions.
    pub has_global_access: bool,
    /// `None` while authorized networks are off.
    pub authorized: Option<AddressSet>,
    /// The authorized networks apply to the private endpoint too.
    pub guards_private_endpoint: bool,
    /// The public addresses of all Google Cloud's customers count as authorized.
    pub admits_google_cloud: bool,
    /// The node groups that have no public IPv4 address, each by its pool.
    pub private_groups: Vec<Option<CompactString>>,
}
