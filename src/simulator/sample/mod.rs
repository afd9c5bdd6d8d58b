//! A believable project, on both sides: what the APIs return, and the code and state that declare
//! it.
//!
//! `state.json` is what the real provider wrote on applying the `.tf` files beside it against
//! `live.json`; a test makes it again. A [`Project`] is built from renamed copies, and has no drift
//! until it is edited.

#[cfg(test)]
mod tests;

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::world::World;

/// Where every cluster is.
pub const LOCATION: &str = "us-central1";
/// The network of every cluster and rule.
#[cfg(feature = "test-support")]
pub const NETWORK: &str = "main";
/// The version of every control plane and pool.
pub const VERSION: &str = "1.34.4-gke.1130000";

const LIVE: &str = include_str!("live.json");
const STATE: &str = include_str!("state.json");
/// The start of the cluster's ID, from which GKE makes names.
const HASH: &str = "5a3b1e00";
const FIRST_MASTER_RANGE: Ipv4Addr = Ipv4Addr::new(172, 16, 0, 0);

/// One resource's live JSON, state and code, as text in which to replace names.
#[derive(Clone, Debug)]
struct Template {
    live: String,
    state: String,
    code: &'static str,
}

/// The sample's parts. Parse them once for a fleet.
#[derive(Clone, Debug)]
pub struct Sample {
    cluster: Template,
    pool: Template,
    /// The pool again, as the cluster's `node_pool` attribute repeats it.
    inline_pool: String,
    webhooks: Template,
    ssh: Template,
    subnetwork: String,
}

impl Default for Sample {
    fn default() -> Self {
        let live = parse(LIVE);
        let state = parse(STATE);
        let template = |live: &Value, label: &str, code| {
            let resource = state["resources"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|resource| resource["name"] == label);
            Template {
                live: live.to_string(),
                state: resource.unwrap_or(&Value::Null).to_string(),
                code,
            }
        };
        let cluster = template(&live["cluster"], "sample-cluster", include_str!("cluster.tf"));
        Self {
            inline_pool: parse(&cluster.state)["instances"][0]["attributes"]["node_pool"][0]
                .to_string(),
            cluster,
            pool: template(
                &live["cluster"]["nodePools"][0],
                "sample-cluster-sample-pool",
                include_str!("pool.tf"),
            ),
            webhooks: template(
                &live["webhooks"],
                "gke-sample-cluster-webhooks",
                include_str!("webhooks.tf"),
            ),
            ssh: template(&live["ssh"], "sample-ssh", include_str!("ssh.tf")),
            subnetwork: live["subnetwork"].to_string(),
        }
    }
}

impl Sample {
    /// A project that has only its subnetwork.
    pub fn project(&self, id: &str) -> Project<'_> {
        let live = vec![parse(&self.subnetwork.replace("sample-project", id))];
        Project {
            sample: self,
            id: id.to_owned(),
            clusters: 0,
            live,
            resources: Vec::new(),
            code: String::new(),
        }
    }
}

/// In Terraform, a cluster or a rule is labelled with its name, and a pool with `CLUSTER-POOL`.
#[derive(Clone, Debug)]
pub struct Project<'a> {
    sample: &'a Sample,
    id: String,
    clusters: u32,
    /// As the APIs return them.
    pub live: Vec<Value>,
    /// The entries of a state's `resources`.
    pub resources: Vec<Value>,
    pub code: String,
}

impl Project<'_> {
    /// Adds a private cluster on VPC peering, its autoscaled standalone pools, and the rule
    /// `gke-NAME-webhooks`. The first cluster's control plane is in 172.16.0.0/28, and each further
    /// one in the next /28.
    pub fn cluster(mut self, name: &str, pools: &[&str]) -> Self {
        let sample = self.sample;
        let hash: String = Sha256::digest(format!("{}/{name}", self.id))[..4]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let address = |block: u32, host: u32| {
            Ipv4Addr::from_bits(FIRST_MASTER_RANGE.to_bits() + block * 16 + host)
        };
        let range = format!("{}/28", address(self.clusters, 0));
        let endpoint = address(self.clusters, 2).to_string();
        let names = |pool| {
            [
                ("sample-cluster", name),
                ("sample-pool", pool),
                (HASH, &hash),
                ("172.16.0.2", &endpoint),
                ("172.16.0.0/28", &range),
            ]
        };
        // The cluster's own node configuration mirrors that of its first pool.
        let first = names(pools.first().copied().unwrap_or_default());
        let (mut cluster, mut resource) = self.stamp(&sample.cluster, &first);
        let mut live_pools = Vec::new();
        let mut inline_pools = Vec::new();
        for pool in pools {
            let (live, resource) = self.stamp(&sample.pool, &names(pool));
            live_pools.push(live);
            inline_pools.push(parse(&self.rename(&sample.inline_pool, &names(pool))));
            self.resources.push(resource);
        }
        cluster["nodePools"] = live_pools.into();
        resource["instances"][0]["attributes"]["node_pool"] = inline_pools.into();
        self.clusters += 1;
        let webhooks = self.stamp(&sample.webhooks, &first);
        self.extend([(cluster, resource), webhooks]);
        self
    }

    /// Adds a rule that allows tcp:22 from 10.8.0.0/16 and 192.168.40.0/24 to the tag `bastion`.
    pub fn rule(mut self, name: &str) -> Self {
        let rule = self.stamp(&self.sample.ssh, &[("sample-ssh", name)]);
        self.extend([rule]);
        self
    }

    /// Moves the resources so far under `module.NAME`, so that several projects can share one
    /// state.
    #[cfg(feature = "test-support")]
    pub fn in_module(mut self, name: &str) -> Self {
        for resource in &mut self.resources {
            resource["module"] = format!("module.{name}").into();
        }
        self
    }

    pub fn add_to(&self, world: &mut World) {
        for resource in &self.live {
            world.insert(resource);
        }
    }

    #[cfg(feature = "test-support")]
    pub fn state(&self) -> Value {
        state(self.resources.clone())
    }

    /// Adds a copy's code, and gives its live object and its entry in a state.
    fn stamp(&mut self, template: &Template, names: &[(&str, &str)]) -> (Value, Value) {
        self.code += &(self.rename(template.code, names) + "\n");
        (parse(&self.rename(&template.live, names)), parse(&self.rename(&template.state, names)))
    }

    fn rename(&self, text: &str, names: &[(&str, &str)]) -> String {
        names.iter().fold(text.replace("sample-project", &self.id), |text, (old, new)| {
            text.replace(old, new)
        })
    }

    fn extend<const N: usize>(&mut self, copies: [(Value, Value); N]) {
        for (live, resource) in copies {
            self.live.push(live);
            self.resources.push(resource);
        }
    }
}

/// A state that holds these resources.
pub fn state(resources: Vec<Value>) -> Value {
    let mut state = json!({
        "version": 4,
        "terraform_version": "1.15.5",
        "serial": 1,
        "lineage": "sample",
        "outputs": {},
    });
    state["resources"] = resources.into();
    state
}

/// The block that keeps a root's states under this prefix of a bucket.
pub fn gcs_backend(bucket: &str, prefix: &str) -> String {
    let settings = format!("    bucket = \"{bucket}\"\n    prefix = \"{prefix}\"\n");
    format!("terraform {{\n  backend \"gcs\" {{\n{settings}  }}\n}}\n")
}

/// The files are ours, and names are letters, digits and hyphens, so this cannot fail.
fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}
