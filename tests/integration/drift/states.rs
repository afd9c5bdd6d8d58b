//! The many things that a state holds, and states that move while they are being used.

use gke_drift::testing::{CLUSTER, Outcome, SSH, STATE_FILE, Scenario, Terraform, World};
use serde_json::{Value, json};

use super::patch;
use crate::binary::Binary;

/// Puts the SSH rule's entry back into the state, after `change`.
fn rewrite_ssh(scenario: &Scenario, change: impl FnOnce(&mut Value)) {
    let mut entry = scenario.forget(SSH);
    change(&mut entry);
    scenario.edit_state(|state| state["resources"].as_array_mut().unwrap().push(entry));
}

#[test]
fn a_finding_has_its_full_address() {
    let scenario = Scenario::with_ssh_open();
    rewrite_ssh(&scenario, |entry| {
        entry["module"] = json!("module.net[\"a.b\"]");
        entry["instances"][0]["index_key"] = json!(0);
    });
    let report = scenario.finds(&[], &["critical changed allow-ssh source_ranges"]);
    assert_eq!(
        report["findings"][0]["address"],
        "module.net[\"a.b\"].google_compute_firewall.allow-ssh[0]"
    );
}

#[test]
fn a_data_source_owns_nothing() {
    let scenario = Scenario::with_ssh_open();
    rewrite_ssh(&scenario, patch(json!({"mode": "data"})));
    scenario.finds(&[], &["warning unmanaged allow-ssh"]);
}

#[test]
fn a_tainted_resource_is_only_recorded_and_a_deposed_one_is_left_alone() {
    let scenario = Scenario::with_ssh_open();
    rewrite_ssh(&scenario, |entry| entry["instances"][0]["status"] = json!("tainted"));
    scenario.finds(&[], &["info changed allow-ssh source_ranges"]);
    rewrite_ssh(&scenario, |entry| entry["instances"][0]["deposed"] = json!("00000001"));
    scenario.finds(&[], &[]);
    scenario.delete(SSH);
    scenario.finds(&[], &[]);
}

#[test]
fn two_owners_are_one_conflict_but_one_state_reached_twice_is_none() {
    let scenario = Scenario::new();
    scenario.finds(&["--state", ".", "--state", STATE_FILE], &[]);

    let mut other = scenario.state();
    other["resources"].as_array_mut().unwrap().retain(|entry| entry["name"] == "allow-ssh");
    other["resources"][0]["instances"][0]["attributes"]["priority"] = json!(5);
    scenario.write("a.tfstate", other.to_string());
    scenario.finds(&["--state", "."], &["warning conflict allow-ssh"]);
}

#[test]
fn what_is_not_compared_is_listed() {
    let scenario = Scenario::new();
    scenario.declared(CLUSTER, patch(json!({"setting_from_the_future": true})));
    let membership = json!({
        "mode": "managed",
        "type": "google_gke_hub_membership",
        "name": "a",
        "instances": [{"attributes": {}}],
    });
    scenario.edit_state(|state| state["resources"].as_array_mut().unwrap().push(membership));
    let report = scenario.finds(&[], &[]);
    let scopes: Vec<&Value> =
        report["notices"].as_array().unwrap().iter().map(|notice| &notice["scope"]).collect();
    assert_eq!(
        scopes,
        ["google_container_cluster.setting_from_the_future", "google_gke_hub_membership"]
    );
}

#[test]
fn a_state_saved_on_windows_reads_the_same() {
    let scenario = Scenario::with_ssh_open();
    let text = format!("\u{feff}{:#}", scenario.state()).replace('\n', "\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    for bytes in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        scenario.write(STATE_FILE, bytes);
        scenario.finds(&[], &["critical changed allow-ssh source_ranges"]);
    }
}

/// The state is in a bucket, and `during_scan` runs just before each listing of the rules.
fn in_bucket(
    scenario: &Scenario,
    during_scan: impl FnMut(&mut World) + Send + 'static,
) -> [&'static str; 2] {
    scenario.cloud.edit(|world| {
        world.put_object("states", "prod/default.tfstate", scenario.state().to_string())
    });
    scenario.cloud.on_request("global/firewalls", during_scan);
    ["--state", "gs://states/prod/"]
}

#[test]
fn an_apply_that_lands_during_the_scan_is_no_finding() {
    let (scenario, applied) = (Scenario::with_ssh_open(), Scenario::with_ssh_open());
    applied.declared(SSH, patch(json!({"source_ranges": ["0.0.0.0/0"]})));
    let mut state = Some(applied.state().to_string());
    let arguments = in_bucket(&scenario, move |world| {
        state
            .take()
            .into_iter()
            .for_each(|state| world.put_object("states", "prod/default.tfstate", state));
    });
    scenario.finds(&arguments, &[]);
}

#[test]
fn a_state_that_is_deleted_or_keeps_changing_during_the_scan_is_a_gap() {
    let scenario = Scenario::with_ssh_open();
    let arguments =
        in_bucket(&scenario, |world| _ = world.remove_object("states", "prod/default.tfstate"));
    scenario.has_gap(&arguments, "holds no state", &[]);

    let scenario = Scenario::with_ssh_open();
    let state = scenario.state().to_string();
    let mut writes = 0;
    let arguments = in_bucket(&scenario, move |world| {
        writes += 1;
        let state = state.replace("192.168.40.0/24", &format!("192.168.{writes}.0/24"));
        world.put_object("states", "prod/default.tfstate", state);
    });
    scenario.has_gap(&arguments, "kept changing", &[]);
}

#[test]
fn a_state_that_keeps_being_rewritten_with_the_same_contents_hides_no_finding() {
    let scenario = Scenario::with_ssh_open();
    let state = scenario.state().to_string();
    let arguments = in_bucket(&scenario, move |world| {
        world.put_object("states", "prod/default.tfstate", state.clone());
    });
    scenario.finds(&arguments, &["critical changed allow-ssh source_ranges"]);
}

#[test]
#[ignore = "needs tofu"]
fn a_state_that_opentofu_wrote_is_read_and_once_encrypted_can_be_piped() {
    const OPENED: [&str; 1] = ["critical changed allow-ssh source_ranges"];
    const ENCRYPTION: &str = r#"terraform {
      encryption {
        key_provider "pbkdf2" "key" { passphrase = "long enough for the test" }
        method "aes_gcm" "new" { keys = key_provider.pbkdf2.key }
        method "unencrypted" "old" {}
        state {
          method = method.aes_gcm.new
          fallback { method = method.unencrypted.old }
        }
      }
    }"#;
    let scenario = Scenario::new();
    // An output makes the refresh a change, so that the state is written.
    let tofu = Terraform::init_with(
        "tofu",
        &scenario,
        &format!("{}\noutput \"a\" {{ value = 1 }}\n", scenario.code),
    );
    let by_terraform = scenario.state();
    assert_ne!(tofu.refresh()["terraform_version"], by_terraform["terraform_version"]);
    scenario.finds(&[], &[]);

    scenario.write("encryption.tf", ENCRYPTION);
    tofu.refresh();
    scenario.open_ssh();
    scenario.has_gap(&[], "TF_ENCRYPTION", &[]);
    let pulled =
        std::fs::File::open(scenario.write("pulled", tofu.run(&["state", "pull"]))).unwrap();
    let outcome =
        Outcome::of(scenario.command(&["check", "--output", "json", "--state", "-"]).stdin(pulled));
    assert_eq!(super::brief(&outcome.report()["findings"]), OPENED);
}

#[test]
fn a_state_saved_in_a_code_page_is_refused_by_name() {
    let scenario = Scenario::new();
    scenario.declared(SSH, patch(json!({"description": "caf\u{e9}"})));
    scenario.write(STATE_FILE, encoding_rs::WINDOWS_1252.encode(&scenario.state().to_string()).0);
    scenario.has_gap(&[], "UTF-8", &[]);
}
