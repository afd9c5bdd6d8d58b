//! What people and GKE do to the fleet.

use std::io;
use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::Demo;
use super::fleet::{self, RETIRED, SANDBOX, SHOP, STAGING};
use super::organization::{POLICY, node_port_rule};
use crate::resolve::{IgnoreRule, Policy};
use crate::simulator::AuditEvent;

const STOREFRONT: &str = "projects/acme-shop/locations/us-central1/clusters/storefront";
const SEARCH_POOL: &str =
    "projects/acme-shop/locations/us-central1/clusters/storefront/nodePools/search";
const CHECKOUT: &str = "projects/acme-shop/locations/europe-west4/clusters/checkout";
const SHOP_SSH: &str = "projects/acme-shop/global/firewalls/allow-ssh";
const VENDOR_RULE: &str = "projects/acme-shop/global/firewalls/vendor-sftp";
const WORKER_POOL: &str =
    "projects/acme-staging/locations/us-east1/clusters/loadtest/nodePools/workers";
const STAGING_SSH: &str = "projects/acme-staging/global/firewalls/allow-ssh";
const RETIRED_SSH: &str = "projects/acme-retired/global/firewalls/allow-ssh";

/// A principal, and the user agent of their tool.
type Actor = (&'static str, &'static str);
const CONTRACTOR: Actor = ("contractor@example.com", "Mozilla/5.0 (X11; Linux x86_64),gzip(gfe)");
const ON_CALL: Actor = ("oncall@example.com", "google-cloud-sdk gcloud/549.0.0");
const GKE: Actor = ("service-123456789012@container-engine-robot.iam.gserviceaccount.com", "");

type Episode = fn(&mut Demo) -> io::Result<()>;

/// How long ago each thing happened, oldest first. A scan follows each, and between them findings
/// end in every way.
pub(super) const PAST: [(SignedDuration, Episode); 6] = [
    (SignedDuration::from_hours(13 * 24), |demo| {
        admit(demo, ON_CALL, RETIRED_SSH, "10.9.0.0/16");
        admit(demo, ON_CALL, VENDOR_RULE, "10.200.0.0/24");
        Ok(())
    }),
    (SignedDuration::from_hours(10 * 24 + 5), |demo| {
        scale(demo, SEARCH_POOL, 12);
        admit(demo, CONTRACTOR, STAGING_SSH, "10.0.0.0/8");
        ignore_the_vendor(demo)
    }),
    (SignedDuration::from_hours(7 * 24 + 2), |demo| {
        // Adopted: the code moves to match, and is applied.
        record_search_limit(demo, 12);
        edit_shop_code(demo, "storefront-search", "max_node_count = 6", "max_node_count = 12");
        // Out of scope: the project's state is no longer watched.
        demo.config.stacks.retain(|stack| !stack.state.contains(RETIRED));
        Ok(())
    }),
    (SignedDuration::from_hours(3 * 24 + 7), |demo| {
        // Absorbed: a refresh copies the edit into state, and nobody has fixed anything.
        record(demo, STAGING, STAGING_SSH, |rule| rule["source_ranges"] = ranges("10.0.0.0/8"));
        guard_control_plane(demo, false);
        Ok(())
    }),
    (SignedDuration::from_hours(3 * 24 + 4), |demo| {
        guard_control_plane(demo, true);
        Ok(())
    }),
    (SignedDuration::from_hours(9), |demo| {
        let upgrade = "google.container.internal.ClusterManagerInternal.UpdateClusterInternal";
        change(demo, GKE, upgrade, STOREFRONT, |cluster| {
            cluster["currentMasterVersion"] = "1.34.5-gke.1076000".into()
        });
        let path = format!("/v1/projects/{SANDBOX}/locations/-/clusters");
        demo.cloud.edit(|world| world.denied.insert(path, "container.clusters.list"));
        Ok(())
    }),
];

/// When the code below was merged. It follows the rest of the past.
pub(super) const MERGED_AGO: SignedDuration = SignedDuration::from_hours(5);

/// Two changes reach the code, and only one of them is ever applied.
pub(super) fn merge(demo: &mut Demo) {
    edit_shop_code(demo, "storefront-search", "max_node_count = 12", "max_node_count = 16");
    edit_shop_code(demo, "vendor-sftp", r#"["22"]"#, r#"["2222"]"#);
}

pub(super) fn just_now(demo: &mut Demo) {
    // Applied: the pipeline gets round to one of the merged changes.
    scale(demo, SEARCH_POOL, 16);
    record_search_limit(demo, 16);
    admit(demo, CONTRACTOR, SHOP_SSH, "0.0.0.0/0");
    // This allows nothing by itself. It skips the deny, and so a project's own rule takes effect.
    let skip_the_deny = |policy: &mut Value| {
        policy["rules"] = json!([node_port_rule(900, "goto_next"), policy["rules"][0]]);
    };
    demo.cloud.edit(|world| world.update(POLICY, skip_the_deny));
}

/// The changes made while the demo runs. They end where they began, so they can repeat.
pub(super) const PRESENT: [fn(&Demo); 4] = [
    |demo| scale(demo, WORKER_POOL, 40),
    |demo| log_connections(demo, true),
    |demo| scale(demo, WORKER_POOL, 6),
    |demo| log_connections(demo, false),
];

/// The sample rule's own ranges, and one more.
fn ranges(extra: &str) -> Value {
    ["10.8.0.0/16", "192.168.40.0/24"].into_iter().chain([extra]).collect()
}

fn admit(demo: &Demo, actor: Actor, rule: &str, extra: &str) {
    change(demo, actor, "v1.compute.firewalls.patch", rule, |rule| {
        rule["sourceRanges"] = ranges(extra)
    });
}

fn log_connections(demo: &Demo, enable: bool) {
    let logging = if enable {
        json!({"enable": true, "metadata": "INCLUDE_ALL_METADATA"})
    } else {
        json!({})
    };
    change(demo, CONTRACTOR, "v1.compute.firewalls.patch", STAGING_SSH, |rule| {
        rule["logConfig"] = logging
    });
}

fn scale(demo: &Demo, pool: &str, most_nodes: u32) {
    let method = "google.container.v1.ClusterManager.SetNodePoolAutoscaling";
    change(demo, ON_CALL, method, pool, |pool| {
        pool["autoscaling"]["maxNodeCount"] = most_nodes.into()
    });
}

fn guard_control_plane(demo: &Demo, enabled: bool) {
    change(
        demo,
        ON_CALL,
        "google.container.v1.ClusterManager.UpdateCluster",
        CHECKOUT,
        |cluster| {
            cluster["masterAuthorizedNetworksConfig"]["enabled"] = enabled.into();
            cluster["controlPlaneEndpointsConfig"]["ipEndpointsConfig"]["authorizedNetworksConfig"]
                ["enabled"] = enabled.into();
        },
    );
}

fn ignore_the_vendor(demo: &mut Demo) -> io::Result<()> {
    let rule = IgnoreRule {
        resource: VENDOR_RULE.parse().map_err(io::Error::other)?,
        attribute: Some("source_ranges".into()),
        kind: None,
        reason: "vendor access during the migration".into(),
        until: None,
    };
    demo.config.policy = Arc::new(Policy::new(Vec::new(), vec![rule]).map_err(io::Error::other)?);
    Ok(())
}

/// Edits a live resource behind Terraform's back, and leaves the audit entry that Google would.
fn change(
    demo: &Demo,
    (principal, user_agent): Actor,
    method: &str,
    resource: &str,
    edit: impl FnOnce(&mut Value),
) {
    demo.cloud.edit(|world| {
        let before = world.get(resource).unwrap_or_default();
        world.update(resource, edit);
        let after = world.get(resource).unwrap_or_default();
        // A person's request names the fields that it sets. GKE's own calls are logged without one.
        let changed =
            after.as_object().into_iter().flatten().filter(|(name, value)| before[name] != **value);
        let request = changed.map(|(name, value)| (name, value.clone())).collect();
        world.audit(AuditEvent {
            time: demo.now,
            principal: principal.into(),
            user_agent: user_agent.into(),
            method: method.into(),
            resource: resource.into(),
            request: if (principal, user_agent) == GKE { Value::Null } else { request },
            ..AuditEvent::default()
        });
    });
}

/// Replaces text in the shop's blocks that mention `name`.
fn edit_shop_code(demo: &mut Demo, name: &str, old: &str, new: &str) {
    if let Some(code) = demo.terraform.get_mut(SHOP).and_then(|shop| shop.code.as_mut()) {
        *code = fleet::rewritten_code(code, name, old, new);
    }
}

fn record_search_limit(demo: &mut Demo, most_nodes: u32) {
    record(demo, SHOP, SEARCH_POOL, |pool| {
        pool["autoscaling"][0]["max_node_count"] = most_nodes.into()
    });
}

/// Edits what a project's state records for a resource.
fn record(demo: &mut Demo, project: &str, resource: &str, edit: impl Fn(&mut Value)) {
    let entries =
        demo.terraform.get_mut(project).into_iter().flat_map(|terraform| &mut terraform.resources);
    entries
        .map(|entry| &mut entry["instances"][0]["attributes"])
        .filter(|found| found["id"] == resource)
        .for_each(edit);
}
