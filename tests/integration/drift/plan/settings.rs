//! The settings that the test varies, each as Terraform writes it and as the API returns it.

use serde_json::{Value, json};

pub struct Setting {
    /// The attribute's Terraform path.
    pub path: &'static str,
    /// The dotted paths of the API's fields for it.
    pub fields: &'static [&'static str],
    pub choices: Vec<Choice>,
}

pub struct Choice {
    /// The lines of the resource's block. They are empty where the argument is omitted.
    pub code: String,
    /// Null stands for a field that the API leaves out.
    pub live: Value,
}

pub const AUTHORIZED_RANGES: &[&str] = &[
    "masterAuthorizedNetworksConfig.cidrBlocks",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig.cidrBlocks",
];
pub const GLOBAL_ACCESS: &[&str] = &[
    "privateClusterConfig.masterGlobalAccessConfig.enabled",
    "controlPlaneEndpointsConfig.ipEndpointsConfig.globalAccess",
];

impl Setting {
    /// An argument that Terraform and the API write alike.
    fn plain(path: &'static str, fields: &'static [&'static str], values: Value) -> Self {
        let choice = |value: &Value| Choice { code: argument(path, value), live: value.clone() };
        Self { path, fields, choices: values.as_array().unwrap().iter().map(choice).collect() }
    }

    /// Adds the choice of omitting the argument, after which the API has this value.
    fn or_omitted(mut self, live: Value) -> Self {
        self.choices.push(Choice { code: String::new(), live });
        self
    }
}

fn argument(path: &str, value: &Value) -> String {
    match path.split_once('.') {
        Some((block, rest)) => format!("{block} {{\n{}}}\n", argument(rest, value)),
        None => format!("{path} = {value}\n"),
    }
}

/// Blocks of one kind. `names` pairs each API field with its Terraform argument.
fn blocks(kind: &str, names: &[(&str, &str)], live: &Value) -> String {
    let block = |entry: &Value| {
        let set = names.iter().filter_map(|(field, name)| Some(argument(name, entry.get(field)?)));
        format!("{kind} {{\n{}}}\n", set.collect::<String>())
    };
    live.as_array().unwrap().iter().map(block).collect()
}

pub fn of_rules() -> Vec<Setting> {
    let ranges = json!([
        ["10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24"],
        ["10.0.0.0/8", "10.1.0.0/16"],
        ["192.168.40.0/24", "10.8.0.0/16"],
        ["10.9.9.9"],
        ["0.0.0.0/0", "172.16.0.0/12"],
    ]);
    let tcp = |ports: &[&str]| json!({"IPProtocol": "tcp", "ports": ports});
    let allowed = [
        json!([tcp(&["22"])]),
        json!([tcp(&["80", "81", "82"])]),
        json!([tcp(&["8443", "443"])]),
        json!([tcp(&["20"]), tcp(&["21"])]),
        json!([tcp(&["5000-5010"]), {"IPProtocol": "icmp"}]),
    ];
    let names = [("IPProtocol", "protocol"), ("ports", "ports")];
    let allow = allowed.map(|live| Choice { code: blocks("allow", &names, &live), live });
    let tags = json!([["web", "bastion"], ["db"]]);
    vec![
        Setting::plain("source_ranges", &["sourceRanges"], ranges),
        Setting { path: "allow", fields: &["allowed"], choices: allow.into() },
        Setting::plain("priority", &["priority"], json!([900, 2000])).or_omitted(json!(1000)),
        Setting::plain("disabled", &["disabled"], json!([true, false])).or_omitted(json!(false)),
        Setting::plain("target_tags", &["targetTags"], tags).or_omitted(Value::Null),
        Setting::plain("description", &["description"], json!(["For ops", "It's temporary"]))
            .or_omitted(Value::Null),
    ]
}

pub fn of_clusters() -> Vec<Setting> {
    let networks = [
        json!([{"cidrBlock": "10.8.0.0/16", "displayName": "vpn"}]),
        json!([{"cidrBlock": "10.2.0.0/24"}, {"cidrBlock": "10.2.1.0/24"}]),
        json!([{"cidrBlock": "10.3.0.0/24", "displayName": "ci"}, {"cidrBlock": "10.4.0.0/24"}]),
    ];
    let names = [("cidrBlock", "cidr_block"), ("displayName", "display_name")];
    let networks = networks.map(|live| {
        let ranges = blocks("cidr_blocks", &names, &live);
        Choice { code: format!("master_authorized_networks_config {{\n{ranges}}}\n"), live }
    });
    let either = || json!([true, false]);
    let global_access = "private_cluster_config.master_global_access_config.enabled";
    let channels = json!(["REGULAR", "STABLE"]);
    vec![
        Setting {
            path: "master_authorized_networks_config.cidr_blocks",
            fields: AUTHORIZED_RANGES,
            choices: networks.into(),
        },
        Setting::plain(global_access, GLOBAL_ACCESS, either()),
        Setting::plain("release_channel.channel", &["releaseChannel.channel"], channels),
        Setting::plain("enable_legacy_abac", &["legacyAbac.enabled"], json!([true]))
            .or_omitted(json!(false)),
        Setting::plain("enable_shielded_nodes", &["shieldedNodes.enabled"], json!([false]))
            .or_omitted(json!(true)),
        Setting::plain(
            "enable_l4_ilb_subsetting",
            &["networkConfig.enableL4ilbSubsetting"],
            either(),
        ),
    ]
}

pub fn of_pools() -> Vec<Setting> {
    let tags = json!([["web", "gke-nodes"], ["zone-b", "gke-nodes", "batch"]]);
    let labels = json!([{"team": "a"}, {"team": "b", "tier": "1"}]);
    let machines = json!(["e2-standard-4", "n2-standard-8"]);
    vec![
        Setting::plain("autoscaling.max_node_count", &["autoscaling.maxNodeCount"], json!([6, 9])),
        Setting::plain("management.auto_repair", &["management.autoRepair"], json!([true, false])),
        Setting::plain("node_config.tags", &["config.tags"], tags),
        Setting::plain("node_config.labels", &["config.labels"], labels),
        Setting::plain("node_config.machine_type", &["config.machineType"], machines),
        Setting::plain("node_config.spot", &["config.spot"], json!([true]))
            .or_omitted(json!(false)),
    ]
}
