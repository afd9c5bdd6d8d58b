//! Live reads with the accounts that the code's providers name.

use gke_drift::testing::{Effect, Fault, Scenario};

use crate::binary::Binary;

const CODE: &[&str] = &["--code", "."];
const OPEN_SSH: &[&str] = &["critical changed allow-ssh source_ranges"];
const DEPLOYER: &str = "deployer@shop-ops.iam.gserviceaccount.com";

fn with_deployer() -> Scenario {
    let scenario = Scenario::with_ssh_open();
    scenario.write("main.tf", &scenario.code);
    let provider = format!(
        "locals {{ deployer = \"{DEPLOYER}\" }}\n\
         provider \"google-beta\" {{ impersonate_service_account = local.deployer }}"
    );
    scenario.write("deployer.tf", provider);
    scenario
}

/// The tokens that live reads were made with, without repeats.
fn tokens(scenario: &Scenario) -> Vec<String> {
    let reads = scenario.cloud.requests("/shop-prod/");
    let mut tokens: Vec<_> =
        reads.iter().map(|read| read.header("authorization").unwrap().to_owned()).collect();
    tokens.dedup();
    tokens
}

#[test]
fn a_project_is_read_as_its_providers_account() {
    let scenario = with_deployer();
    scenario.finds(CODE, OPEN_SSH);
    assert_eq!(tokens(&scenario), ["Bearer simulated-token-1"]);
}

#[test]
fn an_account_that_can_read_needs_no_right_to_become_the_deployer() {
    let scenario = with_deployer();
    let denied = Effect::denied("iam.serviceAccounts.getAccessToken");
    scenario.cloud.fault(Fault::on(":generateAccessToken", denied));
    scenario.finds(CODE, OPEN_SSH);
    assert_eq!(tokens(&scenario), ["Bearer simulated-token"]);
    assert_eq!(scenario.cloud.requests(":generateAccessToken").len(), 1);

    scenario.cloud.fault(Fault::on("/firewalls", Effect::denied("compute.firewalls.list")));
    let gaps = scenario.has_gap(CODE, DEPLOYER, &[])["gaps"].to_string();
    assert!(gaps.contains("roles/compute.viewer") && !gaps.contains("TokenCreator"), "{gaps}");
}

#[test]
fn where_providers_disagree_each_account_is_tried_in_turn() {
    let scenario = with_deployer();
    let other = r#"provider "google-beta" {
        alias                       = "other"
        impersonate_service_account = "another@shop-ops.iam.gserviceaccount.com"
    }"#;
    scenario.write("other.tf", other);
    scenario.cloud.fault(Fault::on("another@", Effect::denied("getAccessToken")));
    scenario.finds(CODE, OPEN_SSH);
    assert_eq!(tokens(&scenario), ["Bearer simulated-token-1"]);
    assert_eq!(scenario.cloud.requests(":generateAccessToken").len(), 2);
}
