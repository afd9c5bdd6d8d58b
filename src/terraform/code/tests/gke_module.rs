//! Calls of terraform-google-modules/kubernetes-engine.

use serde_json::json;

use super::{Project, UNKNOWN, addresses};
use crate::catalog::{self, TerraformType};
use crate::projection::{self, Extent};
use crate::terraform::code::IgnoreChanges;

pub(super) const REGISTRY: &str = "terraform-google-modules/kubernetes-engine/google";
pub(super) const CLUSTER: &str = "module.gke.google_container_cluster.primary";
pub(super) const NETWORK: &str = "projects/acme-prod/global/networks/vpc";

pub(super) fn call_of(source: &str, inputs: &str) -> String {
    let always = "project_id = \"acme-prod\"\n  region = \"us-central1\"\n  network = \"vpc\"";
    format!("module \"gke\" {{\n  source = \"{source}\"\n  {always}\n  {inputs}\n}}\n")
}

fn private_cluster(inputs: &str) -> Project {
    Project::new(&call_of(&format!("{REGISTRY}//modules/private-cluster"), inputs))
}

fn rule_names(project: &Project) -> Vec<String> {
    let bodies = project.bodies();
    let rules =
        bodies.as_object().unwrap().iter().filter(|(address, _)| address.contains("firewall"));
    rules.map(|(_, body)| body["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn only_what_is_passed_is_declared() {
    let expected = json!({CLUSTER: {
        "name": "a", "project": "acme-prod", "location": "us-central1", "network": NETWORK,
    }});
    assert_eq!(private_cluster("name = \"a\"").bodies(), expected);
    assert_eq!(
        private_cluster("name = \"a\"\nrelease_channel = null\nmaster_authorized_networks = []")
            .bodies(),
        expected
    );
    assert_eq!(private_cluster("name = \"a\"").reported(), []);
}

#[test]
fn what_is_passed_is_declared_at_its_line_even_where_the_module_drops_it() {
    let project = private_cluster(
        r#"name = "a"
        version = "23.3.0"
        kubernetes_version = "latest"
        release_channel = "STABLE"
        regional = false
        zones = ["us-central1-b", "us-central1-c"]
        enable_private_nodes = false
        master_global_access_enabled = false
        master_authorized_networks = [{ cidr_block = "10.0.0.0/8", display_name = "vpc" }]"#,
    );
    let expected = json!({
        "name": "a",
        "project": "acme-prod",
        "location": "us-central1-b",
        "node_locations": ["us-central1-c"],
        "network": NETWORK,
        "min_master_version": "latest",
        "release_channel": [{"channel": "STABLE"}],
        "private_cluster_config": [
            {"enable_private_nodes": false, "master_global_access_config": [{"enabled": false}]},
        ],
        "master_authorized_networks_config": [
            {"cidr_blocks": [{"cidr_block": "10.0.0.0/8", "display_name": "vpc"}]},
        ],
    });
    assert_eq!(project.bodies()[CLUSTER], expected);
    let cluster = project.resource(CLUSTER);
    let lines = ["min_master_version", "release_channel", "master_authorized_networks_config"];
    assert_eq!(
        lines.map(|name| project.relative(&cluster.body[name].at)),
        ["main.tf:8", "main.tf:9", "main.tf:14"]
    );
    assert_eq!(project.relative(&cluster.at), "main.tf:1");
}

#[test]
fn the_switches_declare_their_rules() {
    let project = private_cluster(
        r#"name = "a"
        network_project_id = "acme-host"
        add_master_webhook_firewall_rules = "true"
        firewall_inbound_ports = ["8443"]
        enable_private_nodes = true
        master_ipv4_cidr_block = "172.16.0.0/28""#,
    );
    let expected = json!({
        "name": "gke-a-webhooks",
        "project": "acme-host",
        "network": "vpc",
        "direction": "INGRESS",
        "source_ranges": ["172.16.0.0/28"],
        "target_tags": ["gke-a"],
        "allow": [{"protocol": "tcp", "ports": ["8443"]}],
    });
    assert_eq!(project.bodies()["module.gke.google_compute_firewall.master_webhooks[0]"], expected);
    assert_eq!(rule_names(&project), ["gke-a-webhooks"]);
    let both = private_cluster(
        "name = \"a\"\nadd_cluster_firewall_rules = true\nnetwork_project_id = \"\"",
    );
    assert_eq!(rule_names(&both), ["gke-a-intra-cluster-egress", "gke-a-webhooks"]);
    assert_eq!(
        both.bodies()["module.gke.google_compute_firewall.intra_egress[0]"]["project"],
        "acme-prod"
    );
}

#[test]
fn rules_and_their_names_follow_the_release() {
    let inputs = r#"name = "a-cluster-with-a-rather-long-name-of-forty"
        add_master_webhook_firewall_rules = true"#;
    let name_in = |version| {
        rule_names(&private_cluster(&format!("{inputs}\nversion = \"{version}\""))).remove(0)
    };
    assert_eq!(name_in("~> 26.1"), "gke-a-cluster-with-a-rather-l-webhooks");
    assert_eq!(name_in(">= 27"), "gke-a-cluster-with-a-rather-long-name-of-webhooks");
    assert_eq!(name_in(">= 20"), UNKNOWN);

    let shadowed = |version| {
        private_cluster(&format!(
            "name = \"a\"\nadd_shadow_firewall_rules = true\nversion = \"{version}\""
        ))
    };
    assert_eq!(
        ["24.1.0", "25.0.0", ">= 20"].map(|version| rule_names(&shadowed(version)).len()),
        [3, 5, 3]
    );
    assert_eq!(shadowed(">= 20").reported().len(), 2);
}

#[test]
fn a_switch_that_is_unknown_makes_no_rule_missing() {
    let project = private_cluster("name = \"a\"\nadd_cluster_firewall_rules = timestamp() != \"\"");
    assert_eq!(addresses(&project.evaluate()), [CLUSTER]);
    assert_eq!(project.relative(&project.reported()[0].at), "main.tf:1");
}

#[test]
fn every_variant_and_kind_of_source_is_known() {
    let repository = "github.com/terraform-google-modules/terraform-google-kubernetes-engine";
    let cases = [
        (REGISTRY.to_owned(), vec![CLUSTER]),
        (
            format!("registry.opentofu.org/{REGISTRY}//modules/beta-autopilot-public-cluster"),
            vec![CLUSTER],
        ),
        (
            format!(
                "git::https://{repository}.git\
                 //modules/beta-private-cluster-update-variant?ref=v30.2.0"
            ),
            vec![CLUSTER],
        ),
        (format!("{repository}?ref=main"), vec![CLUSTER]),
        (
            format!("{REGISTRY}//modules/safer-cluster"),
            vec!["module.gke.module.gke.google_container_cluster.primary"],
        ),
        (
            format!("{REGISTRY}//modules/gke-autopilot-cluster"),
            vec!["module.gke.google_container_cluster.main"],
        ),
        (
            format!("{REGISTRY}//modules/gke-node-pool"),
            vec!["module.gke.google_container_node_pool.main"],
        ),
        (format!("{REGISTRY}//modules/workload-identity"), vec![]),
        ("app.terraform.io/acme/kubernetes-engine/google".to_owned(), vec![CLUSTER]),
        ("acme/kubernetes-engine/google".to_owned(), vec![]),
    ];
    for (source, expected) in cases {
        let project = Project::new(&call_of(&source, "name = \"a\"\nlocation = \"us-central1\""));
        assert_eq!(addresses(&project.evaluate()), expected, "{source}");
        assert!(!project.bodies().to_string().contains(UNKNOWN), "{source}");
    }
}

#[test]
fn pools_declare_the_keys_that_they_have() {
    let inputs = r#"name = "a"
        node_pools = [{ name = "web", machine_type = "e2-small", max_count = 4 }]
        windows_node_pools = [
          { name = "win", autoscaling = false, node_count = 2, max_count = 4 },
        ]"#;
    let bodies = private_cluster(inputs).bodies();
    let web = r#"module.gke.google_container_node_pool.pools["web"]"#;
    let win = r#"module.gke.google_container_node_pool.windows_pools["win"]"#;
    assert_eq!(
        bodies[web],
        json!({
            "name": "web", "project": "acme-prod", "location": "us-central1", "cluster": "a",
            "autoscaling": [{"max_node_count": 4}],
            "node_config": [{"machine_type": "e2-small"}],
        })
    );
    assert_eq!(
        bodies[win],
        json!({
            "name": "win", "project": "acme-prod", "location": "us-central1", "cluster": "a",
            "node_count": 2, "autoscaling": [],
        })
    );
    let generated = Project::new(&call_of(
        &format!("{REGISTRY}//modules/private-cluster-update-variant"),
        inputs,
    ));
    assert_eq!(generated.bodies()[web].get("name"), None);
}

#[test]
fn outputs_that_repeat_inputs_need_no_download() {
    let call = call_of(REGISTRY, "name = \"a\"");
    assert_eq!(
        Project::probing("module.gke.cluster_id", &call).probe(),
        "projects/acme-prod/locations/us-central1/clusters/a"
    );
    assert_eq!(Project::probing("try(module.gke.endpoint, 1)", &call).probe(), UNKNOWN);
}

#[test]
fn a_module_on_disk_is_read_whole_and_what_is_passed_wins() {
    let module = r#"
        variable "name" {}
        variable "kubernetes_version" { default = "latest" }
        variable "release_channel" { default = "REGULAR" }
        variable "dns_cache" { default = false }
        variable "http_load_balancing" { default = true }
        variable "node_pools" { default = [{ name = "default-node-pool" }] }
        variable "autoscaling" {
          type = object({ enabled = bool, profile = optional(string, "BALANCED") })
        }
        resource "google_container_cluster" "primary" {
          name               = var.name
          min_master_version = var.kubernetes_version == "" ? "" : "1.0"
          networking_mode    = "VPC_NATIVE"
          release_channel { channel = var.release_channel }
          addons_config {
            dns_cache_config { enabled = var.dns_cache }
            http_load_balancing { disabled = !var.http_load_balancing }
          }
          cluster_autoscaling {
            enabled             = var.autoscaling.enabled
            autoscaling_profile = var.autoscaling.profile
            image_type          = lookup(var.autoscaling, "image_type", "COS")
          }
        }
        resource "google_container_node_pool" "pools" {
          for_each = { for pool in var.node_pools : pool.name => pool }
        }
        output "mode" { value = google_container_cluster.primary.networking_mode }"#;
    let inputs = r#"name = "a"
        kubernetes_version = "1.33"
        dns_cache = var.cache
        autoscaling = { enabled = true }"#;
    let mut project = Project::probing(
        "module.gke.mode",
        &(call_of(REGISTRY, inputs) + "variable \"cache\" { default = true }"),
    )
    .with("../gke/main.tf", module);
    project.checkouts.insert(REGISTRY.into(), project.root().join("../gke"));
    let cluster = json!({
        "name": "a", "project": "acme-prod", "location": "us-central1",
        "network": NETWORK,
        "min_master_version": "1.33",
        "networking_mode": "VPC_NATIVE",
        "release_channel": [{"channel": "REGULAR"}],
        "addons_config": [{
            "dns_cache_config": [{"enabled": true}],
            "http_load_balancing": [{"disabled": false}],
        }],
        "cluster_autoscaling": [
            {"enabled": true, "autoscaling_profile": "BALANCED", "image_type": "COS"},
        ],
    });
    assert_eq!(
        project.bodies(),
        json!({
            CLUSTER: cluster,
            r#"module.gke.google_container_node_pool.pools["default-node-pool"]"#: {},
            "google_compute_firewall.probe": {"value": "VPC_NATIVE"},
        })
    );
    assert_eq!(project.relative(&project.resource(CLUSTER).body["addons_config"].at), "main.tf:11");
}

#[test]
fn every_input_of_a_cluster_reaches_a_compared_attribute() {
    let project = Project::fixture("gke_inputs");
    assert_eq!(project.reported(), []);
    let mut declared = String::new();
    for resource in project.evaluate().resources {
        let terraform_type: TerraformType = resource.resource_type.parse().unwrap();
        let coded = projection::from_code(terraform_type, &resource.body, Extent::Partial);
        assert_eq!(coded.unknown, [], "{}", resource.address);
        declared += &format!("{}\n", resource.address);
        for attribute in catalog::attributes(terraform_type.resource_type()) {
            if let Some(value) = coded.attributes.get(attribute) {
                declared += &format!("  {} = {}\n", attribute.path, attribute.render(value));
            }
        }
    }
    insta::assert_snapshot!(declared);
}

#[test]
fn an_input_that_cannot_be_used_is_listed_unless_it_has_no_bearing() {
    let inputs = "name = \"a\"\nof_a_later_release = 1\ndeletion_protection = true\nunset = null";
    let project = private_cluster(inputs);
    let [listed] = &project.reported()[..] else { panic!("one input is listed") };
    assert_eq!(listed.address, "module.gke.var.of_a_later_release");
    assert_eq!(project.relative(&listed.at), "main.tf:7");
}

#[test]
fn authorized_networks_that_are_on_and_list_nothing_admit_nobody() {
    let networks = |project: Project| {
        project.bodies()[CLUSTER]["master_authorized_networks_config"][0]["cidr_blocks"].clone()
    };
    let emptied = "master_authorized_networks = []";
    for switch in ["gcp_public_cidrs_access_enabled = false", "enable_private_endpoint = true"] {
        assert_eq!(networks(private_cluster(switch)), json!([]));
        assert_eq!(networks(private_cluster(&format!("{switch}\n{emptied}"))), json!([]));
    }
    let on = json!({"master_authorized_networks_config": [{"cidr_blocks": []}]});
    assert_eq!(networks(private_cluster(emptied).holding(CLUSTER, on.clone())), json!([]));
    assert_eq!(networks(private_cluster("").holding(CLUSTER, on)), json!(null));
    assert_eq!(networks(private_cluster(emptied)), json!(null));
}

#[test]
fn the_plain_submodules_take_their_project_by_either_name() {
    for submodule in ["gke-standard-cluster", "gke-autopilot-cluster", "gke-node-pool"] {
        let call = call_of(&format!("{REGISTRY}//modules/{submodule}"), "");
        let bodies = Project::new(&call.replace("project_id", "project")).bodies();
        let body = bodies.as_object().unwrap().values().next().unwrap();
        assert_eq!(body["project"], "acme-prod", "{submodule}");
    }
}

#[test]
fn nodes_are_private_by_default_from_release_33() {
    let sources = |version| {
        let inputs = format!(
            r#"version = "{version}"
            add_master_webhook_firewall_rules = true
            master_ipv4_cidr_block = "172.16.0.0/28""#
        );
        let bodies = private_cluster(&inputs).bodies();
        bodies["module.gke.google_compute_firewall.master_webhooks[0]"]["source_ranges"].clone()
    };
    assert_eq!(sources("32.0.0"), json!(null));
    assert_eq!(sources("33.0.0"), json!(["172.16.0.0/28"]));
    assert_eq!(sources(">= 30"), UNKNOWN);
}

#[test]
fn the_ignored_labels_follow_the_variant_and_release() {
    let ignored_labels = |variant, version| {
        let source = format!("{REGISTRY}//modules/{variant}");
        let project = Project::new(&call_of(&source, &format!("version = \"{version}\"")));
        let IgnoreChanges::Paths(paths) = project.resource(CLUSTER).ignore_changes else {
            panic!("not everything is ignored");
        };
        paths.iter().filter_map(|path| path.get(1).cloned()).collect::<Vec<_>>()
    };
    assert_eq!(ignored_labels("private-cluster", "29.0.0"), ["asmv", "mesh_id"]);
    assert_eq!(ignored_labels("private-cluster", "30.0.0"), ["asmv"]);
    assert_eq!(ignored_labels("beta-autopilot-private-cluster", "29.0.0"), [""; 0]);
}

#[test]
fn a_pools_version_counts_where_the_module_turns_auto_upgrade_off() {
    let version = |inputs| {
        let pools = r#"node_pools = [{ name = "web", version = "1.33.5" }]"#;
        let zones = r#"zones = ["us-central1-a"]"#;
        let bodies = private_cluster(&format!("{pools}\n{zones}\n{inputs}")).bodies();
        bodies[r#"module.gke.google_container_node_pool.pools["web"]"#]["version"].clone()
    };
    let no_channel = "version = \"36.0.0\"\nrelease_channel = \"UNSPECIFIED\"";
    assert_eq!(version(format!("regional = false\n{no_channel}")), "1.33.5");
    assert_eq!(version("regional = false\nversion = \"25.0.0\"".into()), "1.33.5");
    assert_eq!(version("regional = false\nversion = \"36.0.0\"".into()), json!(null));
    assert_eq!(version(no_channel.into()), json!(null));
}

#[test]
fn the_default_pool_takes_its_inputs_once_the_state_holds_it() {
    let pool = r#"module.gke.google_container_node_pool.pools["default-node-pool"]"#;
    let project = private_cluster("node_metadata = \"EXPOSE\"").holding(pool, json!({}));
    let expected = json!([{"workload_metadata_config": [{"mode": "GCE_METADATA"}]}]);
    assert_eq!(project.bodies()[pool]["node_config"], expected);
}

#[test]
fn a_feature_that_is_off_is_declared_once_the_state_has_its_block() {
    let declared = |block| {
        let project = private_cluster("enable_cost_allocation = false")
            .holding(CLUSTER, json!({"cost_management_config": block}));
        project.bodies()[CLUSTER]["cost_management_config"].clone()
    };
    assert_eq!(declared(json!([])), json!(null));
    assert_eq!(declared(json!([{"enabled": true}])), json!([{"enabled": false}]));
}

#[test]
fn empty_text_leaves_the_choice_to_the_module() {
    let module = r#"resource "google_container_cluster" "primary" { description = "Its own" }"#;
    let mut project =
        Project::new(&call_of(REGISTRY, "description = \"\"")).with("../gke/main.tf", module);
    project.checkouts.insert(REGISTRY.into(), project.root().join("../gke"));
    assert_eq!(project.bodies()[CLUSTER]["description"], "Its own");
}
