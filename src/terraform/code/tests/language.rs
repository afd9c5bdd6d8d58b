//! Resources, modules, providers and the kinds of file.

use serde_json::json;

use super::{Project, UNKNOWN, addresses};
use crate::terraform::code::evaluation::{IgnoreChanges, ProviderSettings};

/// A configuration that uses most of the language.
pub(super) fn fleet() -> Project {
    let mut project = Project::fixture("fleet");
    project.var_files.push(project.root().join("env/prod.tfvars"));
    project
}

#[test]
fn a_fleet_is_evaluated_through_its_modules() {
    let bodies = fleet().bodies();
    assert_eq!(bodies.as_object().unwrap().len(), 10);
    assert!(!bodies.to_string().contains(UNKNOWN), "{bodies:#}");
    assert_eq!(
        bodies["module.cluster[\"eu.green\"].google_container_cluster.this"],
        json!({
            "name": "acme-eu-green",
            "location": "us-central1",
            "network": "acme-vpc",
            "initial_node_count": 1,
            "resource_labels": {"team": "infra", "nodes": "3", "private": true},
            "release_channel": [{"channel": "STABLE"}],
            "private_cluster_config": [{
                "enable_private_nodes": true,
                "enable_private_endpoint": true,
                "master_ipv4_cidr_block": "172.16.0.16/28",
                "master_global_access_config": [{"enabled": true}],
            }],
            "master_authorized_networks_config": [{"cidr_blocks": [
                {"display_name": "ci", "cidr_block": "10.8.0.0/24"},
                {"display_name": "vpn", "cidr_block": "10.9.0.0/24"},
            ]}],
        })
    );
    let webhooks = &bodies["google_compute_firewall.webhooks[\"eu.green\"]"];
    assert_eq!(webhooks["target_tags"], json!(["acme-eu-green-batch", "acme-eu-green-web"]));
    assert_eq!(webhooks["priority"], 1000);
    assert_eq!(
        bodies["module.rules[0].google_compute_firewall.rule[\"no-telnet\"]"]["deny"],
        json!([{"protocol": "tcp", "ports": [23, "2323-2324"]}])
    );
    assert_eq!(
        bodies["google_compute_firewall.probes"]["allow"],
        json!([{"protocol": "tcp", "ports": ["80", 443]}, {"protocol": "udp"}])
    );
}

#[test]
fn arguments_have_their_file_and_line() {
    let project = fleet();
    let cluster = project.resource("module.cluster[\"blue\"].google_container_cluster.this");
    assert_eq!(project.relative(&cluster.at), "modules/cluster/main.tf:19");
    assert_eq!(
        project.relative(&cluster.body["min_master_version"].at),
        "modules/cluster/main.tf:23"
    );
    let probes = project.resource("google_compute_firewall.probes");
    assert_eq!(project.relative(&probes.body["source_ranges"].at), "generated.tf.json:10");
}

#[test]
fn ignore_changes_keeps_map_keys_and_drops_indexes() {
    let paths = |paths: &[&[&str]]| {
        IgnoreChanges::Paths(
            paths.iter().map(|path| path.iter().map(ToString::to_string).collect()).collect(),
        )
    };
    assert_eq!(
        fleet().resource("module.cluster[\"blue\"].google_container_cluster.this").ignore_changes,
        paths(&[&["initial_node_count"], &["resource_labels", "asmv"], &["node_config", "labels"]])
    );
    assert_eq!(
        fleet().resource("google_compute_firewall.probes").ignore_changes,
        paths(&[&["log_config", "metadata"]])
    );
    for (written, expected) in [
        ("all", IgnoreChanges::All),
        ("[\"node_config.0.tags\"]", paths(&[&["node_config", "tags"]])),
    ] {
        let main = format!(
            r#"resource "google_container_cluster" "a" {{
              lifecycle {{ ignore_changes = {written} }}
            }}"#
        );
        assert_eq!(
            Project::new(&main).resource("google_container_cluster.a").ignore_changes,
            expected
        );
    }
}

#[test]
fn providers_follow_aliases_into_modules() {
    let project_of = |address| fleet().resource(address).provider.project.unwrap().to_string();
    assert_eq!(project_of("module.cluster[\"blue\"].google_container_cluster.this"), "acme-prod");
    assert_eq!(
        project_of("module.rules[0].google_compute_firewall.rule[\"iap\"]"),
        "acme-prod-host"
    );
    assert_eq!(project_of("google_compute_firewall.probes"), "acme-prod-host");

    let beta = Project::new(
        r#"
        variable "project" {}
        provider "google" { project = "other" }
        provider "google-beta" {
          project = var.project
          zone    = "us-central1-a"
        }
        resource "google_container_cluster" "a" { provider = google-beta }"#,
    );
    let expected = ProviderSettings {
        zone: Some("us-central1-a".into()),
        has_own_project: true,
        ..ProviderSettings::default()
    };
    assert_eq!(beta.resource("google_container_cluster.a").provider, expected);
}

#[test]
fn unknown_instances_are_those_that_the_state_holds() {
    let project = Project::new(
        r#"
        variable "rules" {}
        resource "google_compute_firewall" "a" {
          for_each = var.rules
          name     = each.key
          priority = each.value.priority
          dynamic "allow" {
            for_each = each.value.allow
            content { protocol = allow.value }
          }
          allow { protocol = "icmp" }
        }
        resource "google_compute_firewall" "b" { count = length(google_compute_firewall.a) }"#,
    )
    .holding("google_compute_firewall.a[\"ssh\"]", json!({}));
    let expected = json!({"name": "ssh", "priority": UNKNOWN, "allow": UNKNOWN});
    assert_eq!(project.bodies(), json!({"google_compute_firewall.a[\"ssh\"]": expected}));
    let unevaluated = project.evaluate().unevaluated;
    assert_eq!(Vec::from_iter(unevaluated.iter().map(|it| it.at.line)), [3, 13]);
    assert_eq!(&*unevaluated[0].reason, "its instances are not known: var.rules has no value");
}

#[test]
fn dynamic_blocks_that_come_to_none_declare_nothing_but_for_authorized_networks() {
    let none = |name| format!("dynamic \"{name}\" {{\n for_each = []\n content {{}}\n}}\n");
    let blocks = format!(
        "{}master_authorized_networks_config {{\n{}}}",
        none("release_channel"),
        none("cidr_blocks")
    );
    let project =
        Project::new(&format!("resource \"google_container_cluster\" \"a\" {{\n{blocks}\n}}"));
    let expected = json!({"master_authorized_networks_config": [{"cidr_blocks": []}]});
    assert_eq!(project.bodies()["google_container_cluster.a"], expected);
}

#[test]
fn keys_are_spelt_as_in_state() {
    let project = Project::new(
        r#"resource "google_compute_firewall" "a" { for_each = toset(["a\"b", "$${c}"]) }"#,
    );
    let expected =
        [r#"google_compute_firewall.a["$${c}"]"#, r#"google_compute_firewall.a["a\"b"]"#];
    assert_eq!(addresses(&project.evaluate()), expected);
}

#[test]
fn an_unquoted_version_keeps_its_last_zero() {
    let project =
        Project::new("resource \"google_container_cluster\" \"a\" { min_master_version = 1.40 }");
    assert_eq!(project.bodies()["google_container_cluster.a"]["min_master_version"], "1.40");
}

#[test]
fn the_workspace_is_the_given_one_or_unknown() {
    let mut project = Project::probing("terraform.workspace", "");
    project.workspace = Some("prod");
    assert_eq!(project.probe(), "prod");
    project.workspace = None;
    assert_eq!(project.probe(), UNKNOWN);
}

#[test]
fn tofu_files_win_unless_the_lock_file_is_terraforms() {
    let project = Project::probing("local.by", "")
        .with("by.tf", "locals { by = \"terraform\" }")
        .with("by.tofu", "locals { by = \"tofu\" }");
    assert_eq!(project.probe(), "tofu");
    assert_eq!(
        project.with(".terraform.lock.hcl", "provider \"registry.terraform.io/a/b\" {}").probe(),
        "terraform"
    );
}

#[test]
fn a_resource_that_tofu_disables_is_not_declared() {
    let rule = |name, enabled| {
        format!(
            r#"
            resource "google_compute_firewall" "{name}" {{
              lifecycle {{ enabled = {enabled} }}
            }}"#
        )
    };
    let project = Project::new(&(rule("on", true) + &rule("off", false)));
    assert_eq!(addresses(&project.evaluate()), ["google_compute_firewall.on"]);
}

const REMOTE_CALL: &str =
    "module \"net\" {\n  source = \"acme/net/google//modules/rules\"\n  version = \"~> 2.0\"\n}";
const ONE_RULE: &str =
    "resource \"google_compute_firewall\" \"a\" {}\noutput \"o\" { value = path.module }";

#[test]
fn a_module_that_is_not_on_disk_is_unknown_and_no_error() {
    let project = Project::probing("try(module.net.o, 1)", REMOTE_CALL);
    assert!(
        project.reason().starts_with("module.net is not read: it is not fetched yet"),
        "{}",
        project.reason()
    );
    assert_eq!(project.evaluate().unevaluated[0].address, "module.net");
    assert_eq!(
        Project::new("module \"a\" { source = \"../absent\" }").evaluate().unevaluated.len(),
        1
    );
    assert_eq!(
        Project::new("module \"a\" {\n source = \"a/b/c\"\n count = 0\n}").evaluate().unevaluated,
        []
    );
}

#[test]
fn a_download_counts_while_it_fits_the_call() {
    let downloaded = |version| {
        let source = "registry.terraform.io/acme/net/google//modules/rules";
        let dir = ".terraform/modules/net/modules/rules";
        let manifest =
            json!({"Modules": [{"Key": "net", "Source": source, "Version": version, "Dir": dir}]});
        Project::probing("module.net.o", REMOTE_CALL)
            .with(".terraform/modules/modules.json", manifest.to_string())
            .with(&format!("{dir}/main.tf"), ONE_RULE)
    };
    assert_eq!(downloaded("2.1.0").probe(), ".terraform/modules/net/modules/rules");
    assert_eq!(downloaded("1.9.0").probe(), UNKNOWN);
}

#[test]
fn modules_may_read_each_others_outputs() {
    let calls = r#"
        module "a" {
          source = "./m"
          in     = module.b.fixed
        }
        module "b" {
          source = "./m"
          in     = module.a.echo
        }"#;
    let module =
        "variable \"in\" {}\noutput \"echo\" { value = var.in }\noutput \"fixed\" { value = 1 }";
    assert_eq!(Project::probing("module.b.echo", calls).with("m/main.tf", module).probe(), 1);
}

#[test]
fn broken_code_is_an_error_with_file_and_line() {
    let cases = [
        ("main.tf", "locals {\n  a = \n}", "main.tf:2: invalid expression"),
        ("main.tf", "locals {\n  a = \"b\n}", "main.tf:2: this string is not closed on its line"),
        ("main.tf", "locals {\n  a = <<EOT\n}", "main.tf:2: this string is never closed"),
        ("main.tf", "\n<<<<<<< HEAD\n", "main.tf:2: a heredoc starts with"),
        (
            "main.tf",
            "locals { a = 1 }\nlocals { a = 2 }",
            "main.tf:2: local.a is also declared at main.tf:1",
        ),
        (
            "main.tf",
            "resource \"a\" {}",
            "main.tf:1: this resource block has the wrong number of labels",
        ),
        ("main.tf", "variable \"a\" {\n  type = strnig\n}", "main.tf:2: this is not a type"),
        ("a.tf.json", "{\n\"locals\": }", "a.tf.json:2: this is not valid JSON"),
        ("m/main.tf", "\n\n}", "m/main.tf:3: "),
    ];
    for (file, text, expected) in cases {
        let error = Project::new("module \"m\" { source = \"./m\" }").with(file, text).error();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(Project::empty().error().contains("holds no Terraform code"));
}
