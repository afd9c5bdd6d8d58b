//! The ways into a live cluster that its own settings decide.

use crate::catalog::Attribute;
use crate::catalog::keys::{cluster, pool};
use crate::diff::attributes::admitted;
use crate::firewall::{Access, NodeGroup};
use crate::projection::{LiveCluster, LivePool};

pub(super) fn access(live: &LiveCluster, groups: &[NodeGroup]) -> Access {
    let is_on = |attribute: &Attribute| !live.attributes.get_or_zero(attribute).is_zero();
    // A cluster that is older than the setting has its IP endpoints.
    let has_ip_endpoints =
        live.attributes.get(&cluster::IP_ENDPOINTS).is_none_or(|it| !it.is_zero());
    let is_private_only = is_on(&cluster::PRIVATE_ENDPOINT_ONLY);
    let ranges = || admitted(live.attributes.get_or_zero(&cluster::AUTHORIZED_RANGES));
    let is_private_pool = |it: &LivePool| match it.attributes.get(&pool::PRIVATE_NODES) {
        Some(own) => !own.is_zero(),
        None => is_on(&cluster::PRIVATE_NODES),
    };
    let is_private = |group: &&NodeGroup| match &group.pool {
        Some(name) => live.pools.iter().any(|it| it.name == name && is_private_pool(it)),
        None => is_on(&cluster::PRIVATE_NODES) && live.pools.iter().all(is_private_pool),
    };
    Access {
        has_public_endpoint: has_ip_endpoints && !is_private_only,
        has_private_endpoint: has_ip_endpoints
            && (is_private_only || live.private_endpoint.is_some()),
        has_dns_endpoint: is_on(&cluster::DNS_ACCESS),
        has_global_access: is_on(&cluster::GLOBAL_ACCESS),
        authorized: is_on(&cluster::AUTHORIZED_NETWORKS).then(ranges),
        guards_private_endpoint: live.peering || is_on(&cluster::PRIVATE_ENDPOINT_ENFORCEMENT),
        admits_google_cloud: is_on(&cluster::GOOGLE_CLOUD_ACCESS),
        private_groups: groups.iter().filter(is_private).map(|it| it.pool.clone()).collect(),
    }
}
