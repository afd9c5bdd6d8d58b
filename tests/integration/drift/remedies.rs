//! What a remedy says to edit or run, and what it warns of.

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{CLUSTER, POOL, PROJECT, SSH, Scenario, WEBHOOKS};
use serde_json::{Value, json};

use super::patch;
use crate::binary::Binary;

const CODE: [&str; 2] = ["--code", "code"];
const RANGES: &str = r#"["10.8.0.0/16", "192.168.40.0/24"]"#;
const KEEP_OPEN: &str = r#"["0.0.0.0/0"]"#;

/// A remedy's texts. What it lacks is empty.
#[derive(Debug)]
struct Remedy {
    advice: String,
    snippet: String,
    revert: String,
    warning: String,
}

#[track_caller]
fn remedy(scenario: &Scenario, arguments: &[&str], resource: &str) -> Remedy {
    let report = scenario.check(arguments).report();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|it| it["resource"] == resource);
    let remedy = &finding.unwrap_or_else(|| panic!("{report:#}"))["remedy"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Remedy {
        advice: text(&remedy["adopt"]["advice"]),
        snippet: text(&remedy["adopt"]["snippet"]),
        revert: text(&remedy["revert"]["snippet"]),
        warning: text(&remedy["warning"]),
    }
}

/// The rules allow-ssh, which is open, and allow-vault, at these addresses.
fn two_rules(addresses: [(Option<&str>, &str, Option<&str>); 2]) -> Scenario {
    let sample = Sample::default();
    let mut project = sample.project(PROJECT).rule("allow-ssh").rule("allow-vault");
    for (resource, (module, name, key)) in project.resources.iter_mut().zip(addresses) {
        patch(json!({"module": module, "name": name}))(resource);
        patch(json!({"index_key": key}))(&mut resource["instances"][0]);
    }
    let scenario = Scenario::of(&project);
    scenario.open_ssh();
    scenario
}

fn two_instances() -> Scenario {
    two_rules([(None, "rule", Some("ssh")), (None, "rule", Some("vault"))])
}

fn two_blocks() -> Scenario {
    two_rules([(None, "ssh", None), (None, "vault", None)])
}

fn rule(label: &str, arguments: &str) -> String {
    format!(
        r#"resource "google_compute_firewall" "{label}" {{
          {arguments}
          description = "SSH from the VPN and the office"
          network     = "main"
          target_tags = ["bastion"]
          allow {{
            protocol = "tcp"
            ports    = ["22"]
          }}
        }}
        "#
    )
}

#[test]
fn a_line_that_for_each_repeats_names_the_other_instances() {
    let scenario = two_instances();
    let arguments = format!("for_each = toset([\"ssh\", \"vault\"])\nsource_ranges = {RANGES}");
    scenario.write("code/main.tf", rule("rule", &arguments));
    for arguments in [&CODE[..], &[]] {
        let remedy = remedy(&scenario, arguments, SSH);
        assert_eq!(remedy.snippet, format!("source_ranges = {KEEP_OPEN}"));
        let others = r#" google_compute_firewall.rule["vault"], so"#;
        assert!(remedy.warning.contains(others), "{remedy:?}");
    }
}

#[test]
fn an_instances_own_entry_is_edited_alone() {
    let scenario = two_instances();
    let block = rule("rule", "for_each = var.rules\nsource_ranges = each.value.from");
    scenario.write("code/main.tf", block + "variable \"rules\" {}");
    let rules = format!("rules = {{ ssh = {{ from = {RANGES} }}, vault = {{ from = {RANGES} }} }}");
    scenario.write("code/terraform.tfvars", rules);
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.advice.contains("rules.ssh.from (code/terraform.tfvars:1)"), "{remedy:?}");
    assert_eq!(remedy.snippet, format!("from = {KEEP_OPEN}"));
    assert_eq!(remedy.warning, "");

    let arguments = "for_each = var.rules\nsource_ranges = concat(each.value.from, [])\n\
                     source_tags = lookup(each.value, \"tags\", null)";
    scenario.write("code/copy.tf", rule("copy", arguments));
    let shared = self::remedy(&scenario, &CODE, SSH);
    assert!(shared.warning.contains("serves google_compute_firewall.copy,"), "{shared:?}");
}

#[test]
fn a_map_that_a_loop_makes_is_followed_to_its_list_and_never_replaced() {
    let scenario = two_instances();
    let write = |result: &str| {
        let entry = |name| format!("{{ name = \"{name}\", from = {RANGES} }}");
        let list = format!("[{}, {}]", entry("vault"), entry("ssh"));
        let map = format!("{{ for it in local.list : it.name => {result} }}");
        let block = rule("rule", "for_each = local.map\nsource_ranges = each.value");
        scenario
            .write("code/main.tf", format!("locals {{\nlist = {list}\nmap = {map}\n}}\n{block}"));
    };
    write("it.from");
    let followed = remedy(&scenario, &CODE, SSH);
    assert!(followed.advice.contains("local.list[1].from (code/main.tf:2)"), "{followed:?}");
    assert_eq!(followed.warning, "");

    write("concat(it.from, [])");
    let computed = remedy(&scenario, &CODE, SSH);
    assert_eq!(computed.snippet, "");
    assert!(computed.warning.contains("vault"), "{computed:?}");
}

#[test]
fn a_shared_local_names_every_reader() {
    let scenario = two_blocks();
    let code = [
        format!("locals {{\n admins = {RANGES}\n all = concat(local.admins, [])\n}}\n"),
        rule("ssh", "source_ranges = local.admins"),
        rule("vault", "source_ranges = local.admins"),
        "resource \"google_sql_database_instance\" \"db\" { networks = local.all }".to_owned(),
    ];
    scenario.write("code/main.tf", code.concat());
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.advice.contains("local.admins (code/main.tf:2)"), "{remedy:?}");
    assert_eq!(remedy.snippet, format!("admins = {KEEP_OPEN}"));
    let others = "serves google_compute_firewall.vault, google_sql_database_instance.db, so";
    assert!(remedy.warning.contains(others), "{remedy:?}");
}

#[test]
fn a_module_that_is_called_twice_is_edited_at_the_call_or_names_the_other() {
    let scenario = two_rules([(Some("module.a"), "it", None), (Some("module.b"), "it", None)]);
    let call = |name| format!("module \"{name}\" {{\n source = \"./m\"\n from = {RANGES}\n}}\n");
    scenario.write("code/main.tf", call("a") + &call("b"));
    let module = |ranges| rule("it", &format!("source_ranges = {ranges}")) + "variable \"from\" {}";

    scenario.write("code/m/main.tf", module("var.from"));
    let at_call = remedy(&scenario, &CODE, SSH);
    assert!(at_call.advice.contains("input from of module.a (code/main.tf:3)"), "{at_call:?}");
    assert_eq!(at_call.snippet, format!("from = {KEEP_OPEN}"));
    assert_eq!(at_call.warning, "");

    scenario.write("code/m/main.tf", module(RANGES));
    let inside = remedy(&scenario, &CODE, SSH);
    assert!(inside.warning.contains("module.b.google_compute_firewall.it"), "{inside:?}");
    assert_eq!(remedy(&scenario, &[], SSH).snippet, "");
}

#[test]
fn a_value_that_cannot_be_followed_gets_words_and_no_snippet() {
    let scenario = two_blocks();
    let code = [
        "locals { all = yamldecode(file(\"ranges.yaml\")) }\n".to_owned(),
        rule("ssh", "source_ranges = local.all.ssh"),
        rule("vault", "source_ranges = local.all.vault"),
    ];
    scenario.write("code/main.tf", code.concat());
    scenario.write("code/ranges.yaml", format!("ssh: {RANGES}\nvault: {RANGES}"));
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.advice.starts_with("Change local.all.ssh (code/main.tf:1)"), "{remedy:?}");
    assert_eq!(remedy.snippet + &remedy.warning, "");
}

#[test]
fn the_roots_other_states_are_named() {
    let scenario = Scenario::with_ssh_open();
    scenario.write("code/main.tf", &scenario.code);
    let sample = Sample::default();
    let staging = sample.project("shop-staging").rule("allow-ssh");
    scenario.cloud.edit(|world| {
        staging.add_to(world);
        world.put_object("tf", "shop/prod.tfstate", scenario.state().to_string());
        world.put_object("tf", "shop/staging.tfstate", staging.state().to_string());
    });
    let remedy = remedy(&scenario, &["--state", "gs://tf/shop/", "--code", "code"], SSH);
    assert!(remedy.warning.contains("states (gs://tf/shop/staging.tfstate)"), "{remedy:?}");
}

#[test]
fn the_gke_module_is_edited_through_its_inputs() {
    let sample = Sample::default();
    let mut project = sample.project(PROJECT).cluster("web", &["general"]).in_module("gke");
    for (resource, name) in
        project.resources.iter_mut().zip(["pools", "primary", "master_webhooks"])
    {
        resource["name"] = name.into();
    }
    project.resources[0]["instances"][0]["index_key"] = "general".into();
    project.resources[2]["instances"][0]["index_key"] = 0.into();
    let scenario = Scenario::of(&project);
    let call = r#"module "gke" {
      source     = "terraform-google-modules/kubernetes-engine/google//modules/private-cluster"
      version    = "37.0.0"
      project_id = "shop-prod"
      name       = "web"
      region     = "us-central1"
      node_pools = [{ name = "general", max_count = 6 }]
      master_authorized_networks = [{ cidr_block = "10.8.0.0/16", display_name = "vpn" }]
      add_master_webhook_firewall_rules = true
      firewall_inbound_ports            = ["8443", "9443", "15017"]
    }"#;
    scenario.write("code/main.tf", call);
    scenario.live(POOL, |pool| pool["autoscaling"]["maxNodeCount"] = 9.into());
    scenario.live(WEBHOOKS, |rule| rule["allowed"][0]["ports"] = json!(["8443", "8444"]));
    scenario.live(CLUSTER, |cluster| {
        let blocks = json!([{"cidrBlock": "10.9.0.0/16"}]);
        cluster["masterAuthorizedNetworksConfig"]["cidrBlocks"] = blocks.clone();
        let endpoints = &mut cluster["controlPlaneEndpointsConfig"]["ipEndpointsConfig"];
        endpoints["authorizedNetworksConfig"]["cidrBlocks"] = blocks;
    });

    let pool = remedy(&scenario, &CODE, POOL);
    assert!(pool.advice.contains("node_pools[0].max_count of module.gke"), "{pool:?}");
    assert_eq!(pool.snippet, "max_count = 9");
    assert_eq!(
        remedy(&scenario, &CODE, WEBHOOKS).snippet,
        r#"firewall_inbound_ports = ["8443", "8444"]"#
    );
    let cluster = remedy(&scenario, &CODE, CLUSTER);
    assert_eq!(
        cluster.snippet,
        r#"master_authorized_networks = [{ "cidr_block" = "10.9.0.0/16", "display_name" = "" }]"#
    );
    assert!(cluster.revert.starts_with("terraform apply"), "gcloud would erase the name vpn");

    scenario.write("code/main.tf", call.replace("master_authorized_networks", "#"));
    assert_eq!(remedy(&scenario, &CODE, CLUSTER).snippet, cluster.snippet);
    scenario.write("code/main.tf", call);

    scenario.live(CLUSTER, |cluster| {
        cluster["masterAuthorizedNetworksConfig"]["cidrBlocks"] = json!([]);
        let endpoints = &mut cluster["controlPlaneEndpointsConfig"]["ipEndpointsConfig"];
        endpoints["authorizedNetworksConfig"]["cidrBlocks"] = json!([]);
    });
    assert_eq!(remedy(&scenario, &CODE, CLUSTER).snippet, "", "no networks would admit everyone");

    scenario.live(CLUSTER, patch(json!({"costManagementConfig": {"enabled": true}})));
    let report = scenario.check(&CODE).report();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let costs = findings.find(|it| it["attribute"] == "cost_management_config.enabled").unwrap();
    let adopt = &costs["remedy"]["adopt"];
    assert!(adopt["advice"].as_str().unwrap().contains("enable_cost_allocation"), "{adopt}");
    assert_eq!(adopt["snippet"], Value::Null, "only the module's code says that it has this input");
}

#[test]
fn lists_are_restored_and_kept_as_they_are_written() {
    let scenario = Scenario::new();
    let adjacent = json!(["10.0.0.0/24", "10.0.1.0/24"]);
    scenario.declared(SSH, |rule| rule["source_ranges"] = adjacent);
    scenario.live(SSH, patch(json!({"sourceRanges": ["10.0.0.0/8", "10.0.0.0/24"]})));
    scenario.live(WEBHOOKS, |rule| rule["allowed"][0]["ports"] = json!(["444", "443"]));

    let ranges = remedy(&scenario, &[], SSH);
    assert!(ranges.revert.contains("10.0.0.0/24,10.0.1.0/24"), "{ranges:?}");
    assert_eq!(ranges.snippet, r#"source_ranges = ["10.0.0.0/8", "10.0.0.0/24"]"#);
    let ports = remedy(&scenario, &[], WEBHOOKS);
    assert!(ports.snippet.contains(r#"ports    = ["444", "443"]"#), "{ports:?}");
    assert!(ports.revert.starts_with("terraform apply"), "gcloud would split the block");
}

#[test]
fn a_revert_that_admits_public_addresses_says_so() {
    let warning = |declared: Value| {
        let scenario = Scenario::new();
        scenario.declared(SSH, |rule| rule["source_ranges"] = declared);
        remedy(&scenario, &[], SSH).warning
    };
    assert!(warning(json!(["0.0.0.0/0"])).contains("the whole internet"));
    assert!(warning(json!(["203.0.113.0/24"])).contains("public addresses (203.0.113.0/24)"));
    assert_eq!(warning(json!(["10.0.0.0/8"])), "");

    let scenario = Scenario::with_ssh_open();
    assert_eq!(remedy(&scenario, &[], SSH).warning, "");
    scenario.absorb_open_ssh();
    scenario.live(SSH, patch(json!({"disabled": true})));
    assert!(remedy(&scenario, &[], SSH).warning.contains("the whole internet"));
    scenario.delete(SSH);
    assert!(remedy(&scenario, &[], SSH).warning.contains("the whole internet"));
}

#[test]
fn a_default_that_state_and_live_agree_against_is_not_applied() {
    let scenario = Scenario::new();
    let variable = "variable \"size\" { default = \"small\" }\n";
    let code = scenario.code.replace("\"e2-standard-4\"", "\"e2-${var.size}\"");
    scenario.write("code/main.tf", code + variable);
    let remedy = remedy(&scenario, &CODE, POOL);
    assert!(remedy.advice.contains("only the default of var.size"), "{remedy:?}");
    assert_eq!(remedy.revert, "");
}

#[test]
fn a_sensitive_list_reaches_no_remedy_in_any_spelling() {
    let scenario = Scenario::new();
    let variable = "variable \"from\" { sensitive = true }\n";
    scenario.write("code/main.tf", scenario.code.replace(RANGES, "var.from") + variable);
    scenario.write("code/terraform.tfvars", r#"from = ["203.0.112.0/24", "203.0.113.0/24"]"#);
    for is_deleted in [false, true] {
        if is_deleted {
            scenario.delete(SSH);
        }
        let remedy = remedy(&scenario, &CODE, SSH);
        assert!(!format!("{remedy:?}").contains("203.0."), "{remedy:?}");
    }
}

#[test]
fn a_block_that_reads_the_attribute_is_named() {
    let scenario = two_blocks();
    let code = [
        rule("ssh", &format!("source_ranges = {RANGES}")),
        rule("vault", "source_ranges = google_compute_firewall.ssh.source_ranges"),
        "resource \"other\" \"x\" { rule = google_compute_firewall.ssh.name }".to_owned(),
    ];
    scenario.write("code/main.tf", code.concat());
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.warning.contains("serves google_compute_firewall.vault, so"), "{remedy:?}");
}

#[test]
fn a_default_of_null_is_not_applied_either() {
    let scenario = Scenario::new();
    let code = scenario.code.replace(RANGES, "var.admins");
    scenario.write("code/main.tf", code + "variable \"admins\" { default = null }\n");
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.advice.contains("only the default of var.admins"), "{remedy:?}");
    assert_eq!(remedy.revert, "");
}

#[test]
fn ranges_that_are_split_otherwise_than_in_the_code_are_info_and_restored_as_written() {
    let scenario = Scenario::new();
    let code =
        scenario.code.replace(RANGES, r#"["10.8.0.0/17", "10.8.128.0/17", "192.168.40.0/24"]"#);
    scenario.write("code/main.tf", code);
    let report = scenario.finds(&CODE, &["info changed allow-ssh source_ranges"]);
    assert!(super::summary(&report).contains("in other entries than the code's"));
    let remedy = remedy(&scenario, &CODE, SSH);
    assert!(remedy.revert.contains("10.8.0.0/17,10.8.128.0/17"), "{remedy:?}");
}

#[test]
fn taints_are_kept_in_googles_order_since_the_provider_holds_them_in_a_list() {
    let scenario = Scenario::new();
    let taint = |key| json!({"key": key, "value": "yes", "effect": "NO_SCHEDULE"});
    let taints = json!([taint("zebra"), taint("aardvark"), taint("moose")]);
    scenario.live(POOL, |pool| pool["config"]["taints"] = taints);
    let remedy = remedy(&scenario, &[], POOL);
    let keys: Vec<_> = remedy.snippet.lines().filter(|line| line.contains("key")).collect();
    let keys: Vec<_> = keys.iter().filter_map(|line| line.split('"').nth(1)).collect();
    assert_eq!(keys, ["zebra", "aardvark", "moose"], "{remedy:?}");
}

const IN_TERRAGRUNT: [&str; 2] = ["--repo", "repo"];

/// The open rule in the unit `ssh`, beside the unit `other`, which was never applied. Both include
/// `root.hcl`, which starts with `shared`.
fn in_units(shared: &str, own: &str) -> Scenario {
    let scenario = two_blocks();
    scenario.forget("projects/shop-prod/global/firewalls/allow-vault");
    scenario.delete("projects/shop-prod/global/firewalls/allow-vault");
    scenario.write("repo/ssh/terraform.tfstate", scenario.state().to_string());
    let source = "terraform {\n  source = \"../module\"\n}\n";
    scenario.write("repo/root.hcl", format!("{shared}\n{source}"));
    let include = "include {\n  path = \"../root.hcl\"\n}\n";
    scenario.write("repo/ssh/terragrunt.hcl", format!("{include}{own}"));
    scenario.write("repo/other/terragrunt.hcl", include);
    let variable = "variable \"admins\" {\n  type    = list(string)\n  default = []\n}\n";
    scenario.write("repo/module/main.tf", rule("ssh", "source_ranges = var.admins") + variable);
    scenario
}

#[test]
fn a_terragrunt_input_is_kept_where_it_is_written() {
    let inputs = format!("inputs = {{ admins = {RANGES} }}");
    let own = remedy(&in_units("", &inputs), &IN_TERRAGRUNT, SSH);
    assert!(own.advice.contains("inputs.admins (ssh/terragrunt.hcl:4)"), "{own:?}");
    assert_eq!(own.snippet, format!("admins = {KEEP_OPEN}"));
    assert!(!own.warning.contains("also serves"), "{own:?}");

    let shared = remedy(&in_units(&inputs, ""), &IN_TERRAGRUNT, SSH);
    assert!(shared.advice.contains("inputs.admins (root.hcl:1)"), "{shared:?}");
    assert!(shared.warning.contains("other Terragrunt units (other)"), "{shared:?}");
}

#[test]
fn a_unit_with_no_inputs_is_given_a_snippet_that_it_can_take() {
    let scenario = in_units("", "");
    let remedy = remedy(&scenario, &IN_TERRAGRUNT, SSH);
    assert!(remedy.advice.contains("a new `inputs` of ssh/terragrunt.hcl"), "{remedy:?}");
    let kept = in_units("", &remedy.snippet).check(&IN_TERRAGRUNT).report();
    let findings = kept["findings"].as_array().unwrap();
    assert!(findings.iter().all(|it| it["attribute"] != "source_ranges"), "{kept:#}");
}

#[test]
fn a_unit_is_applied_with_terragrunt() {
    let scenario = in_units("", "inputs = { admins = [\"10.0.0.0/8\"] }");
    let module = scenario.folder().join("repo/module/main.tf");
    let code = std::fs::read_to_string(&module).unwrap();
    std::fs::write(module, code.replace("\"ssh\" {", "\"ssh\" {\n  count = 0")).unwrap();
    let report = scenario.check(&IN_TERRAGRUNT).report();
    let remedies = report["findings"].to_string();
    assert!(remedies.contains("terragrunt plan -target="), "{report:#}");
    assert!(!remedies.contains("terraform plan"), "{report:#}");
}
