use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::model::Severity;

const CLUSTER: &str = "projects/acme/locations/us-east1/clusters/prod";
const POOL: &str = "projects/acme/locations/us-east1/clusters/prod/nodePools/main";
const SSH: &str = "projects/acme/global/firewalls/allow-ssh";
const EDGE: &str = "projects/acme/regions/us-east1/firewallPolicies/edge/rules/100";

fn finding(name: &str, kind: Kind, path: Option<&str>, declared: Json, live: Json) -> Finding {
    let blank = Finding::new(&name.parse().unwrap(), kind, path, Timestamp::UNIX_EPOCH);
    let address = Some(format!("{}.it[\"a b\"]", blank.resource_type).into());
    Finding { declared, live, address, declared_by: Some(DeclaredBy::State), ..blank }
}

fn changed(name: &str, path: &str, declared: Json, live: Json) -> Finding {
    finding(name, Kind::Changed, Some(path), declared, live)
}

fn remedy(finding: &Finding) -> Remedy {
    for_finding(finding, &RemedyContext::default())
}

fn adopt(finding: &Finding) -> Option<String> {
    remedy(finding).adopt.unwrap().snippet
}

fn revert(finding: &Finding) -> Option<String> {
    remedy(finding).revert.unwrap().snippet
}

#[test]
fn global_access_has_both_ways() {
    let finding = changed(
        CLUSTER,
        "private_cluster_config.master_global_access_config.enabled",
        json!(true),
        json!(false),
    );
    assert_eq!(
        adopt(&finding).unwrap(),
        "private_cluster_config {\n  master_global_access_config {\n    enabled = false\n  }\n}"
    );
    assert_eq!(
        revert(&finding).unwrap(),
        "gcloud container clusters update prod --location=us-east1 --project=acme \
         --enable-master-global-access"
    );
}

#[test]
fn authorized_networks_come_back_with_their_ranges_or_not_by_command() {
    let path = "master_authorized_networks_config";
    let known = changed(
        CLUSTER,
        path,
        json!({"cidr_blocks": [{"cidr_block": "10.0.0.0/8"}]}),
        json!(false),
    );
    assert!(
        revert(&known)
            .unwrap()
            .ends_with("-authorized-networks --master-authorized-networks=10.0.0.0/8")
    );
    assert!(
        remedy(&known)
            .adopt
            .unwrap()
            .advice
            .starts_with("Remove every master_authorized_networks_config")
    );
    assert!(
        revert(&changed(CLUSTER, path, json!({}), json!(false)))
            .unwrap()
            .starts_with("terraform apply")
    );
}

#[test]
fn a_control_plane_moves_only_as_gke_allows() {
    let command =
        |declared, live| revert(&changed(CLUSTER, "master_version", json!(declared), json!(live)));
    assert!(command("1.34", "1.33.5-gke.1").unwrap().ends_with("--master --cluster-version=1.34"));
    assert!(command("1.35.1", "1.33.5-gke.1").unwrap().ends_with("--cluster-version=1.34"));
    assert!(
        command("1.33.2-gke.9", "1.33.5-gke.1")
            .unwrap()
            .ends_with("--cluster-version=1.33.2-gke.9")
    );
    assert_eq!(command("1.32", "1.33.5-gke.1"), None);
    let finding = changed(CLUSTER, "master_version", json!("1.32"), json!("1.33.5-gke.1"));
    assert_eq!(adopt(&finding).unwrap(), "min_master_version = \"1.33.5-gke.1\"");
}

#[test]
fn what_gke_did_needs_only_a_refresh() {
    let upgraded = changed(POOL, "version", json!("1.33.1-gke.1"), json!("1.33.2-gke.1"));
    let snippet = adopt(&Finding { severity: Severity::Info, ..upgraded }).unwrap();
    assert_eq!(
        snippet,
        "terraform apply -refresh-only -target='google_container_node_pool.it[\"a b\"]'"
    );
}

#[test]
fn a_replacement_is_warned_of_and_only_planned() {
    let finding = Finding {
        forces_replacement: true,
        ..changed(POOL, "node_config.spot", json!(false), json!(true))
    };
    assert!(remedy(&finding).warning.unwrap().contains("may destroy the node pool"));
    assert!(revert(&finding).unwrap().starts_with("terraform plan "));
}

#[test]
fn a_redacted_value_is_never_shown() {
    for by in [DeclaredBy::State, DeclaredBy::Code, DeclaredBy::Expectation] {
        let finding = changed(SSH, "source_tags", json!(["hush"]), json!(["hush", "hush-too"]));
        let remedy = remedy(&Finding { redacted: true, declared_by: Some(by), ..finding });
        assert!(!format!("{remedy:?}").contains("hush"), "{remedy:?}");
    }
    let partly_hidden =
        json!({"network": "vpc", "allow": ["tcp"], "source_tags": ["a"], "source_ranges": null});
    let missing = finding(SSH, Kind::Missing, None, partly_hidden, Json::Null);
    assert!(revert(&missing).unwrap().starts_with("terraform apply"));
}

#[test]
fn an_expectation_is_adopted_in_the_configuration() {
    let finding = changed(POOL, "autoscaling", json!(false), json!({"max_node_count": 3}));
    assert_eq!(adopt(&finding).unwrap(), "autoscaling {\n  max_node_count = 3\n}");
    assert_eq!(
        adopt(&Finding { declared_by: Some(DeclaredBy::Expectation), ..finding }).unwrap(),
        "autoscaling: true"
    );
}

#[test]
fn adopting_leaves_out_what_is_gone_and_what_is_gkes() {
    let window = changed(
        CLUSTER,
        "maintenance_policy.daily_maintenance_window.start_time",
        json!("03:00"),
        json!(""),
    );
    assert_eq!(adopt(&window), None);
    let labels = changed(
        POOL,
        "node_config.resource_labels",
        json!({}),
        json!({"goog-gke-x": "1", "team": "a"}),
    );
    assert_eq!(
        adopt(&labels).unwrap(),
        "node_config {\n  resource_labels = { \"team\" = \"a\" }\n}"
    );
}

#[test]
fn a_rule_with_the_other_action_is_replaced() {
    assert!(
        revert(&changed(SSH, "deny", json!(["tcp:22"]), json!([])))
            .unwrap()
            .starts_with("terraform apply -replace=")
    );
}

#[test]
fn a_rule_block_uses_the_names_of_its_resource() {
    let finding =
        changed(EDGE, "match.layer4_configs", json!(["tcp:22"]), json!(["tcp:22", "tcp:80-81"]));
    let expected = r#"match {
  layer4_configs {
    ip_protocol = "tcp"
    ports       = ["22", "80-81"]
  }
}"#;
    assert_eq!(adopt(&finding).unwrap(), expected);
    let address = Some("google_compute_region_network_firewall_policy_with_rules.edge".into());
    assert_eq!(
        adopt(&Finding { address, ..finding }).unwrap(),
        expected.replace("configs", "config")
    );
}

#[test]
fn a_missing_rule_is_recreated_only_if_its_peers_are_known() {
    let command =
        |declared| revert(&finding(SSH, Kind::Missing, None, declared, Json::Null)).unwrap();
    assert_eq!(
        command(json!({
            "network": "vpc",
            "deny": ["all"],
            "priority": 0,
            "source_ranges": ["10.0.0.0/8"],
        })),
        "gcloud compute firewall-rules create allow-ssh --project=acme --action=deny --rules=all \
         --network=vpc --priority=0 --source-ranges=10.0.0.0/8"
    );
    assert!(command(json!({"network": "vpc", "allow": ["tcp:22"]})).starts_with("terraform"));
}

#[test]
fn an_ineffective_rule_is_given_what_it_lacks() {
    let wrong_source = finding(
        SSH,
        Kind::Ineffective,
        None,
        json!({"source_ranges": ["172.16.0.0/28"]}),
        Json::Null,
    );
    assert_eq!(adopt(&wrong_source).unwrap(), "source_ranges = [\"172.16.0.0/28\"]");
    assert!(
        revert(&wrong_source)
            .unwrap()
            .ends_with("update allow-ssh --project=acme --source-ranges=172.16.0.0/28")
    );
    let shadowed = remedy(&finding(SSH, Kind::Ineffective, None, json!({}), Json::Null));
    assert!(shadowed.adopt.unwrap().advice.contains("deny rule") && shadowed.revert.is_none());
}

#[test]
fn a_flag_that_a_hierarchical_policy_drops_is_left_to_terraform() {
    let command = |rule| {
        let tags = json!([{"name": "tagValues/7"}]);
        revert(&changed(rule, "match.src_secure_tags", tags, json!([]))).unwrap()
    };
    assert!(command(EDGE).ends_with("--src-secure-tags=tagValues/7"));
    assert!(command("locations/global/firewallPolicies/1/rules/100").starts_with("terraform"));
}

#[test]
fn an_omitted_argument_is_added() {
    let finding = changed(SSH, "disabled", json!(false), json!(true));
    let finding = Finding { declared_by: Some(DeclaredBy::Default), ..finding };
    let fix = remedy(&finding).adopt.unwrap();
    assert!(fix.advice.starts_with("The code omits disabled. Add it to "), "{fix:?}");
    assert_eq!(fix.snippet.unwrap(), "disabled = true");
}

#[test]
fn text_that_gcloud_would_misread_gets_no_command() {
    for tags in [json!(["a,b"]), json!(["^;^a"]), json!(["a\u{1b}[2J"])] {
        assert!(
            revert(&changed(SSH, "target_tags", tags, json!([]))).unwrap().starts_with("terraform")
        );
    }
    let dashed = finding(
        "projects/acme/global/firewalls/--quiet",
        Kind::Unmanaged,
        None,
        Json::Null,
        Json::Null,
    );
    assert_eq!(revert(&dashed), None);
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn outside_text_stays_text(text in r#"([a-c ;'"\\`é#]|\$\{x\}|%\{if x\}|\$\(x\)){1,8}"#) {
        let finding = changed(SSH, "description", json!(text), json!(text));
        let words = shlex::split(&revert(&finding).unwrap()).unwrap();
        let description = format!("--description={text}");
        prop_assert_eq!(&words[5..], ["--project=acme", description.as_str()]);
        let body = hcl_edit::parser::parse_body(&adopt(&finding).unwrap()).unwrap();
        let written = &body.get_attribute("description").unwrap().value;
        prop_assert_eq!(written.as_str(), Some(text.as_str()));
    }
}
