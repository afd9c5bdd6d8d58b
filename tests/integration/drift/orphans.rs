//! Resources and states that the code does not make, or makes under another name or address.

use gke_drift::testing::{CLUSTER, POOL, SSH, Scenario};
use serde_json::{Value, json};

use super::{brief, patch, summary};
use crate::binary::Binary;

const CODE: [&str; 2] = ["--code", "code"];
const SSH_ADDRESS: &str = "google_compute_firewall.allow-ssh";
const SSH_ORPHANED: &str = "warning orphaned allow-ssh";
const SSH_OPENED: &str = "warning changed allow-ssh source_ranges";

/// The sample's code for the resource at this address.
fn block(scenario: &Scenario, address: &str) -> String {
    let header = format!("resource \"{}\"", address.replace('.', "\" \""));
    let rest = &scenario.code[scenario.code.find(&header).unwrap()..];
    rest[..rest.find("\n}").unwrap() + 2].to_owned()
}

/// Rewrites the code of one resource, and puts all the code on disk.
fn edit(scenario: &mut Scenario, address: &str, change: impl FnOnce(&str) -> String) {
    let old = block(scenario, address);
    let new = change(&old);
    assert_ne!(old, new);
    scenario.code = scenario.code.replace(&old, &new);
    scenario.write("code/main.tf", &scenario.code);
}

/// The sample, with this code in place of the SSH rule's.
fn replacing_ssh(code: &str) -> Scenario {
    let mut scenario = Scenario::new();
    edit(&mut scenario, SSH_ADDRESS, |_| code.to_owned());
    scenario
}

/// Edits the SSH rule's entry in the state.
fn move_ssh(scenario: &Scenario, change: impl FnOnce(&mut Value)) {
    let mut entry = scenario.forget(SSH);
    change(&mut entry);
    scenario.edit_state(|state| state["resources"].as_array_mut().unwrap().push(entry));
}

fn removed(from: &str, lifecycle: &str) -> String {
    format!("removed {{\nfrom = {from}\nlifecycle {{\n{lifecycle}\n}}\n}}")
}

fn snippet(report: &Value, way: &str) -> String {
    report["findings"][0]["remedy"][way]["snippet"].as_str().unwrap().to_owned()
}

#[test]
fn a_rule_gone_from_the_code_is_orphaned_until_the_offered_block_forgets_it() {
    let scenario = replacing_ssh("");
    let report = scenario.finds(&CODE, &[SSH_ORPHANED]);
    assert!(summary(&report).ends_with("so the next apply destroys it"));
    scenario.write("code/removed.tf", snippet(&report, "adopt"));
    scenario.finds(&CODE, &[]);
}

#[test]
fn an_orphan_is_compared_with_its_state_and_no_apply_is_offered_to_restore_it() {
    let scenario = replacing_ssh("");
    scenario.open_ssh();
    scenario.finds(&CODE, &["critical changed allow-ssh source_ranges", SSH_ORPHANED]);

    scenario.delete(SSH);
    let report = scenario.finds(&CODE, &["warning missing allow-ssh"]);
    let warning = report["findings"][0]["remedy"]["warning"].as_str().unwrap();
    assert!(warning.contains("does not restore it"), "{warning}");
}

#[test]
fn a_removed_block_destroys_by_default_except_in_opentofu() {
    replacing_ssh(&removed(SSH_ADDRESS, "destroy = true")).finds(&CODE, &[SSH_ORPHANED]);
    let scenario = replacing_ssh(&removed(SSH_ADDRESS, ""));
    scenario.finds(&CODE, &[SSH_ORPHANED]);
    scenario.write("code/.terraform.lock.hcl", "provider \"registry.opentofu.org/a/b\" {}");
    scenario.finds(&CODE, &[]);
}

#[test]
fn a_removed_block_covers_every_instance_of_a_module_from_outside_or_inside() {
    let scenario = replacing_ssh("");
    move_ssh(&scenario, |entry| entry["module"] = json!("module.rules[0]"));
    scenario.finds(&CODE, &[SSH_ORPHANED]);
    scenario.write("code/rules.tf", removed("module.rules", "destroy = false"));
    scenario.finds(&CODE, &[]);

    scenario.write("code/rules.tf", "module \"rules\" {\nsource = \"./rules\"\ncount = 1\n}");
    scenario.write("code/rules/main.tf", removed(SSH_ADDRESS, "destroy = false"));
    scenario.finds(&CODE, &[]);
}

#[test]
fn a_move_saves_a_resource_only_if_the_code_makes_its_target() {
    let moved = format!("moved {{\nfrom = {SSH_ADDRESS}\nto = google_compute_firewall.gone\n}}");
    replacing_ssh(&moved).finds(&CODE, &[SSH_ORPHANED]);
}

#[test]
fn an_unknown_count_and_an_unread_module_orphan_nothing() {
    let mut scenario = Scenario::new();
    edit(&mut scenario, SSH_ADDRESS, |code| code.replacen('{', "{\ncount = var.rules", 1));
    scenario.write("code/variables.tf", "variable \"rules\" {}");
    scenario.finds(&CODE, &[]);
    scenario.write("code/terraform.tfvars", "rules = 0");
    scenario.finds(&CODE, &[SSH_ORPHANED]);

    let scenario = replacing_ssh("module \"rules\" { source = \"acme/rules/google\" }");
    move_ssh(&scenario, |entry| entry["module"] = json!("module.rules"));
    scenario.finds(&CODE, &[]);
}

#[test]
fn the_gke_module_orphans_only_what_its_inputs_decide() {
    let scenario = Scenario::new();
    scenario.edit_state(|state| {
        for entry in state["resources"].as_array_mut().unwrap() {
            let (name, key) = match entry["name"].as_str().unwrap() {
                "web" => ("primary", Value::Null),
                "web-general" => ("pools", json!("general")),
                "gke-web-webhooks" => ("master_webhooks", json!(0)),
                _ => ("of_a_later_release", Value::Null),
            };
            entry["module"] = json!("module.gke");
            entry["name"] = json!(name);
            entry["instances"][0]["index_key"] = key;
        }
    });
    let orphans_with = |inputs: &str| {
        let source = "terraform-google-modules/kubernetes-engine/google";
        let call = format!("source = \"{source}\"\nname = \"web\"\n{inputs}");
        scenario.write("code/main.tf", format!("module \"gke\" {{\n{call}\n}}"));
        let mut findings = brief(&scenario.check(&CODE).report()["findings"]);
        findings.retain(|finding| finding.contains("orphaned"));
        findings
    };
    assert!(orphans_with("add_master_webhook_firewall_rules = true").is_empty());
    assert_eq!(
        orphans_with("node_pools = []"),
        ["warning orphaned gke-web-webhooks", "warning orphaned general"]
    );
}

#[test]
fn a_cluster_takes_its_pools_with_it_unless_it_is_ignored() {
    let mut scenario = Scenario::new();
    edit(&mut scenario, "google_container_node_pool.web-general", |_| String::new());
    scenario.finds(&CODE, &["warning orphaned general"]);
    edit(&mut scenario, "google_container_cluster.web", |_| String::new());
    scenario.finds(&CODE, &["warning orphaned web"]);

    let ignore = format!("ignore: [{{resource: '{CLUSTER}', kind: orphaned, reason: known}}]");
    scenario.write("gke-drift.yaml", format!("stacks: [{{state: ., code: code}}]\n{ignore}"));
    scenario.finds(&["--config", "gke-drift.yaml"], &["warning orphaned general"]);
}

#[test]
fn a_new_google_name_orphans_the_old_resource_unless_it_is_ignored() {
    let mut scenario = Scenario::new();
    edit(&mut scenario, SSH_ADDRESS, |code| code.replace("= \"allow-ssh\"", "= \"bastion\""));
    let report = scenario.finds(&CODE, &[SSH_ORPHANED, "warning missing bastion"]);
    assert_eq!(report["findings"][0]["declared"]["name"], SSH.replace("allow-ssh", "bastion"));

    let ignoring = "{\nlifecycle {\nignore_changes = [name]\n}";
    edit(&mut scenario, SSH_ADDRESS, |code| code.replacen('{', ignoring, 1));
    scenario.finds(&CODE, &[]);
}

#[test]
fn code_at_another_address_is_matched_by_name_and_the_offered_move_saves_the_resource() {
    let mut scenario = Scenario::new();
    edit(&mut scenario, SSH_ADDRESS, |code| code.replacen("allow-ssh", "bastion", 1));
    let report = scenario.finds(&CODE, &[SSH_ORPHANED]);
    scenario.open_ssh();
    scenario.absorb_open_ssh();
    scenario.finds(&CODE, &[SSH_OPENED, SSH_ORPHANED]);
    scenario.write("code/moved.tf", snippet(&report, "adopt"));
    scenario.finds(&CODE, &[SSH_OPENED]);
}

#[test]
fn an_open_rule_that_is_in_no_state_is_not_hidden_by_code_with_unknown_sources() {
    let mut scenario = Scenario::new();
    let ranges = r#"["10.8.0.0/16", "192.168.40.0/24"]"#;
    edit(&mut scenario, SSH_ADDRESS, |code| code.replace(ranges, "var.admins"));
    scenario.write("code/variables.tf", "variable \"admins\" {}");
    scenario.forget(SSH);
    scenario.finds(&CODE, &[]);
    scenario.open_ssh();
    scenario.finds(&CODE, &["warning unmanaged allow-ssh"]);
    scenario.write("code/terraform.tfvars", format!("admins = {ranges}"));
    scenario.finds(&CODE, &[SSH_OPENED]);
}

#[test]
fn a_rule_that_is_in_no_state_is_held_to_what_its_code_omits() {
    let mut scenario = Scenario::new();
    let ranges = r#"source_ranges = ["10.8.0.0/16", "192.168.40.0/24"]"#;
    edit(&mut scenario, SSH_ADDRESS, |code| code.replace(ranges, r#"source_tags = ["admin"]"#));
    scenario.forget(SSH);
    scenario.live(SSH, patch(json!({"sourceRanges": [], "sourceTags": ["admin"]})));
    scenario.finds(&CODE, &[]);
    scenario.open_ssh();
    assert_eq!(scenario.finds(&CODE, &[SSH_OPENED])["findings"][0]["declared_by"], "default");
}

/// The sample, whose only pool is the cluster's default one. The cluster has these arguments, and a
/// `node_config` with this machine type.
fn with_default_pool(machine_type: &str, arguments: &str) -> Scenario {
    let mut scenario = Scenario::new();
    let pool_address = "google_container_node_pool.web-general";
    let pool = block(&scenario, pool_address).replace("e2-standard-4", machine_type);
    let node_config = pool[pool.find("node_config").unwrap()..].trim_end_matches('}');
    edit(&mut scenario, pool_address, |_| String::new());
    edit(&mut scenario, "google_container_cluster.web", |code| {
        code.replace("remove_default_node_pool = true", &format!("{node_config}\n{arguments}"))
    });
    let mut recorded = scenario.forget(POOL)["instances"][0]["attributes"].take();
    recorded["name"] = json!("default-pool");
    scenario.declared(CLUSTER, |cluster| {
        cluster["remove_default_node_pool"] = json!(false);
        cluster["node_pool"] = json!([recorded]);
    });
    scenario.live(POOL, patch(json!({"name": "default-pool"})));
    scenario
}

#[test]
fn a_clusters_node_config_declares_that_much_of_its_default_pool() {
    const RESIZED: &str = "warning changed default-pool node_config.machine_type";
    // The pool autoscales, which a cluster has no argument for.
    with_default_pool("e2-standard-4", "").finds(&CODE, &[]);
    let report = with_default_pool("n2-standard-8", "").finds(&CODE, &[RESIZED]);
    assert_eq!(report["findings"][0]["declared_by"], "code");
    assert!(!report["findings"][0]["remedy"].to_string().contains("node_pool block"));

    let ignoring = |path| format!("lifecycle {{\nignore_changes = [{path}]\n}}");
    with_default_pool("n2-standard-8", &ignoring("node_config")).finds(&CODE, &[]);
    with_default_pool("n2-standard-8", &ignoring("node_pool")).finds(&CODE, &[RESIZED]);
    with_default_pool("n2-standard-8", "remove_default_node_pool = true").finds(&CODE, &[]);
}

#[test]
fn what_a_clusters_node_config_omits_is_held_to_its_default() {
    let scenario = with_default_pool("e2-standard-4", "");
    let pool = POOL.replace("general", "default-pool");
    scenario.live(&pool, |pool| pool["config"]["spot"] = json!(true));
    scenario.declared(CLUSTER, |cluster| {
        cluster["node_pool"][0]["node_config"][0]["spot"] = json!(true);
    });
    let report = scenario.finds(&CODE, &["warning changed default-pool node_config.spot"]);
    assert_eq!(report["findings"][0]["declared_by"], "default");
}

#[test]
fn a_pool_without_a_block_is_orphaned_where_its_cluster_lists_its_pools() {
    let scenario = with_default_pool("e2-standard-4", "node_pool {\nname = \"new\"\n}");
    scenario.finds(&CODE, &["warning orphaned default-pool", "warning missing new"]);
}

#[test]
fn only_the_states_that_fit_the_code_get_it() {
    let scenario = Scenario::new();
    scenario.write("code/main.tf", scenario.code.replace(&block(&scenario, SSH_ADDRESS), ""));
    let mut foreign = scenario.state();
    foreign["resources"] = json!([scenario.forget(SSH)]);
    scenario.write("foreign.tfstate", foreign.to_string());
    scenario.write("empty.tfstate", json!({"version": 4, "resources": []}).to_string());

    let states = ["terraform.tfstate", "foreign.tfstate", "empty.tfstate"];
    let arguments = [&states.map(|state| ["--state", state]).concat()[..], &CODE].concat();
    let report = scenario.finds(&arguments, &[]);
    let notices = report["notices"].as_array().unwrap().iter();
    let unmatched = notices.filter(|it| it["message"].to_string().contains("shares no address"));
    assert_eq!(unmatched.count(), 2);

    let report = scenario.finds(&["--state", "foreign.tfstate", "--code", "code"], &[SSH_ORPHANED]);
    assert_eq!(report["coverage"]["states"][0]["judged_from"], "code");
}

#[test]
fn a_state_with_no_attribute_from_code_is_judged_from_state() {
    let scenario = Scenario::new();
    scenario.write("code/main.tf", "");
    let orphans = ["warning orphaned gke-web-webhooks", "warning orphaned web"];
    let report = scenario.finds(&CODE, &[SSH_ORPHANED, orphans[0], orphans[1]]);
    assert_eq!(report["coverage"]["states"][0]["judged_from"], "state");
    assert!(report["coverage"]["attributes_compared"].as_u64().unwrap() > 100);
}

#[test]
fn a_removed_block_in_json_forgets_too() {
    let scenario = replacing_ssh("");
    let removed = json!({"removed": [{"from": SSH_ADDRESS, "lifecycle": {"destroy": false}}]});
    scenario.write("code/removed.tf.json", removed.to_string());
    scenario.finds(&CODE, &[]);
}

#[test]
fn what_the_code_marks_sensitive_stays_hidden_on_the_rule_that_it_renames() {
    let mut scenario = Scenario::new();
    edit(&mut scenario, SSH_ADDRESS, |code| {
        let renamed = code.replace("= \"allow-ssh\"", "= \"successor\"");
        renamed.replace("[\"bastion\"]", "sensitive([\"bastion\"])")
    });
    scenario.live(SSH, patch(json!({"targetTags": ["canary"]})));
    let changed = "warning changed allow-ssh target_tags";
    let report = scenario.finds(&CODE, &[changed, SSH_ORPHANED, "warning missing successor"]);
    assert!(!report.to_string().contains("canary"));
}

#[test]
fn what_the_code_marks_sensitive_stays_hidden_on_an_instance_that_it_no_longer_makes() {
    let cases =
        [("count = 0", json!(0)), ("count = 0", Value::Null), ("for_each = {}", json!("a[\"b\"]"))];
    for (repetition, key) in cases {
        let mut scenario = Scenario::new();
        edit(&mut scenario, SSH_ADDRESS, |code| {
            let repeated = code.replacen('{', &format!("{{\n{repetition}"), 1);
            repeated.replace("[\"bastion\"]", "sensitive([\"bastion\"])")
        });
        move_ssh(&scenario, |entry| entry["instances"][0]["index_key"] = key);
        scenario.live(SSH, patch(json!({"targetTags": ["canary"]})));
        let report =
            scenario.finds(&CODE, &["warning changed allow-ssh target_tags", SSH_ORPHANED]);
        assert!(!report.to_string().contains("canary"), "{repetition}");
    }
}
