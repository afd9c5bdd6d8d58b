//! What could not be worked out is never passed off as something that the code leaves out.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::gke_module::{CLUSTER, NETWORK, REGISTRY, call_of};
use super::{Project, UNKNOWN};

/// In `address`, `RULE` stands for the type of a firewall rule and `POOL` for that of a pool.
fn may_declare(project: &Project, address: &str) -> bool {
    let address = address
        .replace("RULE", "google_compute_firewall")
        .replace("POOL", "google_container_node_pool");
    project.evaluate().unevaluated_parts().knowledge_of(&address)
        < crate::resolve::CodeKnowledge::Whole
}

fn with_gke_code(inputs: &str, code: &str) -> Project {
    let main = call_of(REGISTRY, inputs) + "variable \"unset\" {}";
    let mut project = Project::new(&main).with("../gke/main.tf", code);
    project.checkouts.insert(REGISTRY.into(), project.root().join("../gke"));
    project
}

#[test]
fn unknown_instances_and_absent_modules_cover_their_own_addresses() {
    let project = Project::new(
        r#"
        variable "unset" {}
        resource "google_compute_firewall" "a" { count = var.unset }
        resource "google_compute_firewall" "ab" { count = 0 }
        module "absent" { source = "acme/net/google" }
        module "many" {
          source   = "./m"
          for_each = var.unset
        }
        module "known" { source = "./m" }"#,
    )
    .with("m/main.tf", r#"resource "google_compute_firewall" "a" {}"#);
    let cases = [
        ("RULE.a", true),
        ("RULE.a[3]", true),
        ("module.absent.module.inner.RULE.a[0]", true),
        ("module.many[\"x\"].RULE.a", true),
        ("RULE.ab[0]", false),
        ("module.absent2.RULE.a", false),
        ("module.known.RULE.b", false),
    ];
    for (address, expected) in cases {
        assert_eq!(may_declare(&project, address), expected, "{address}");
    }
}

#[test]
fn a_skipped_file_covers_its_module() {
    let linking = |file: &str| {
        let project = Project::new(r#"module "m" { source = "./m" }"#)
            .with("m/main.tf", "")
            .with("../shared", "");
        symlink(project.root().join("../shared"), project.root().join(file)).unwrap();
        project
    };
    assert!(may_declare(&linking("shared.tf"), "RULE.a"));
    assert!(may_declare(&linking("shared.tf"), "module.other.RULE.a"));
    assert!(may_declare(&linking("m/shared.tf"), "module.m.RULE.a"));
    assert!(!may_declare(&linking("m/shared.tf"), "RULE.a"));
}

#[test]
fn an_instance_that_moves_into_an_absent_module_is_covered_at_its_old_address() {
    let project = Project::new(
        r#"
        module "absent" { source = "acme/net/google" }
        moved {
          from = google_compute_firewall.old
          to   = module.absent.google_compute_firewall.new
        }"#,
    )
    .holding("google_compute_firewall.old", json!({}))
    .holding("google_compute_firewall.removed", json!({}));
    assert!(may_declare(&project, "RULE.old"));
    assert!(!may_declare(&project, "RULE.removed"));
}

#[test]
fn a_gke_module_that_is_not_on_disk_covers_what_its_stand_in_does_not_decide() {
    let project = Project::new(&call_of(REGISTRY, "name = \"a\""))
        .holding("module.gke.google_compute_firewall.of_a_later_release", json!({}))
        .holding("module.gke.google_compute_firewall.master_webhooks[0]", json!({}));
    assert!(may_declare(&project, CLUSTER));
    assert!(may_declare(&project, "module.gke.POOL.pools[\"default-node-pool\"]"));
    assert!(may_declare(&project, "module.gke.RULE.of_a_later_release"));
    assert!(!may_declare(&project, "module.gke.RULE.master_webhooks[0]"));
    assert_eq!(project.reported(), []);

    let with_pools = Project::new(&call_of(REGISTRY, "node_pools = [{ name = \"web\" }]"));
    assert!(!may_declare(&with_pools, "module.gke.POOL.pools[\"default-node-pool\"]"));
}

#[test]
fn the_gke_modules_own_code_covers_what_it_does_not_list() {
    let code = r#"
        variable "more" {}
        resource "google_container_cluster" "primary" {
          dynamic "release_channel" {
            for_each = var.more
            content {}
          }
        }
        resource "google_compute_firewall" "counted" { count = length(var.more) }
        resource "google_compute_firewall" "by_default" {}"#;
    let unknown = with_gke_code("release_channel = \"STABLE\"\nmore = var.unset", code);
    for address in [CLUSTER, "module.gke.RULE.counted[0]"] {
        assert!(may_declare(&unknown, address), "{address}");
    }
    assert_eq!(unknown.bodies()["module.gke.google_compute_firewall.by_default"], json!({}));
    let known = with_gke_code("release_channel = \"STABLE\"\nmore = []", code);
    for address in [CLUSTER, "module.gke.RULE.counted[0]"] {
        assert!(!may_declare(&known, address), "{address}");
    }
}

#[test]
fn an_unknown_input_of_the_gke_module_is_an_unknown_argument() {
    let code = r#"
        variable "load_balancing" {}
        resource "google_container_cluster" "primary" {
          addons_config {
            http_load_balancing { disabled = !var.load_balancing }
          }
        }"#;
    let inputs = "load_balancing = var.unset
        kubernetes_version = var.unset
        master_global_access_enabled = var.unset
        master_authorized_networks = var.unset";
    let expected = json!({
        "project": "acme-prod",
        "location": "us-central1",
        "min_master_version": UNKNOWN,
        "private_cluster_config": [{"master_global_access_config": [{"enabled": UNKNOWN}]}],
        "master_authorized_networks_config": UNKNOWN,
        "network": NETWORK,
        "addons_config": [{"http_load_balancing": [{"disabled": UNKNOWN}]}],
    });
    assert_eq!(with_gke_code(inputs, code).bodies()[CLUSTER], expected);
}

const SECRET: &str = r#"
    variable "u" {}
    variable "s" { sensitive = true }
    data "google_secret_manager_secret_version" "v" {}
    module "m" {
      source = "./m"
      number = [var.s]
    }
    locals { mixed = { secret = "${var.u}${var.s}", open = "${var.u}a" } }"#;

fn with_secret(project: Project) -> Project {
    let module = "variable \"number\" { type = number }\noutput \"o\" { value = var.number }";
    project.with("terraform.tfvars", "s = \"hunter2\"").with("m/main.tf", module)
}

#[test]
fn an_unknown_that_is_made_from_a_sensitive_value_is_sensitive() {
    let cases = [
        (r#""${var.u}${var.s}""#, true),
        ("var.u ? 1 : var.s", true),
        ("base64decode(var.s)", true),
        ("tonumber(var.s)", true),
        ("var.s.absent", true),
        ("{}[var.s]", true),
        ("try(var.u, var.s)", true),
        ("[for v in var.u : var.s]", true),
        ("[for v in [var.s] : base64decode(v)]", true),
        ("[[base64decode(var.s)]][0]", true),
        ("lower(sensitive(var.u))", true),
        ("local.mixed.secret", true),
        ("local.mixed[var.u]", true),
        ("module.m.o", true),
        ("split(\",\", data.google_secret_manager_secret_version.v.secret_data)", true),
        ("lower(local.mixed.open)", false),
        ("nonsensitive(base64gzip(var.s))", false),
        ("var.u ? 1 : 2", false),
    ];
    for (expression, sensitive) in cases {
        let project = with_secret(Project::probing(expression, SECRET));
        assert_eq!(project.probe(), UNKNOWN, "{expression}");
        let probe = project.resource("google_compute_firewall.probe");
        assert_eq!(probe.body["value"].sensitive, sensitive, "{expression}");
    }
}

#[test]
fn unknown_blocks_and_instances_keep_what_is_sensitive() {
    let rule = r#"
        resource "google_compute_firewall" "a" {
          for_each = { for name in var.u : name => var.s }
          name     = each.key
          priority = each.value
          allow { ports = [var.s] }
          dynamic "allow" {
            for_each = var.u
            content {}
          }
          dynamic "deny" {
            for_each = var.u
            content {}
          }
        }"#;
    let address = r#"google_compute_firewall.a["ssh"]"#;
    let project = with_secret(Project::new(&format!("{SECRET}{rule}"))).holding(address, json!({}));
    let body = project.resource(address).body;
    let sensitive = ["name", "priority", "allow", "deny"].map(|name| body[name].sensitive);
    assert_eq!(sensitive, [false, true, true, false]);
}

#[test]
fn an_unknown_input_of_the_gke_module_stays_sensitive() {
    let inputs = "master_authorized_networks = var.networks\nname = var.networks[0].name";
    let main = call_of(REGISTRY, inputs) + "variable \"networks\" { sensitive = true }";
    let body = Project::new(&main).resource(CLUSTER).body;
    assert!(body["name"].sensitive);
    assert!(body["master_authorized_networks_config"].sensitive);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_whose_name_is_not_utf8_is_not_passed_over() {
    use std::os::unix::ffi::OsStrExt;

    let project = Project::probing("1", "");
    std::fs::write(project.root().join(std::ffi::OsStr::from_bytes(b"caf\xe9.tf")), "").unwrap();
    assert!(project.error().starts_with("cannot read caf"), "{}", project.error());
}
