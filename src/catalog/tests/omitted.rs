//! What code declares by omitting an argument, and the rows' word on that against the provider's.

use serde_json::{Value as Json, json};
use strum::IntoEnumIterator;

use super::code::body;
use super::{compare, live, merged, stored, terraform_type};
use crate::catalog::{self, Attribute, Omitted, TerraformType};
use crate::model::ResourceType::{self, Cluster, Firewall, NodePool};
use crate::model::{DeclaredBy, Severity};
use crate::projection::{Extent, from_code};
use crate::resolve::DeclaredValues;
use crate::testing::{Scenario, Terraform};

/// The attributes above info, each with its source, once a refresh has copied live into the state.
fn found(of: ResourceType, code: Json, state: Json, fields: Json) -> Vec<String> {
    let code = from_code(terraform_type(of).parse().unwrap(), &body(&code), Extent::Whole);
    let state = stored(of, state);
    let sources =
        DeclaredValues { code: Some(&code.attributes), state: Some(&state), expectation: None };
    let differences = compare(sources, &live(of, fields)).into_iter();
    let loud = differences.filter(|it| it.severity > Severity::Info);
    loud.map(|it| format!("{} {}", it.attribute.path, it.declared_by.unwrap())).collect()
}

#[test]
fn an_omitted_argument_declares_its_default() {
    let state = json!({"disabled": true, "priority": 5});
    let found = found(Firewall, json!({}), state.clone(), state);
    assert_eq!(found, ["priority default", "disabled default"]);
}

#[test]
fn partial_code_omits_nothing() {
    let code =
        from_code(terraform_type(Firewall).parse().unwrap(), &body(&json!({})), Extent::Partial);
    assert_eq!(code.attributes.count(), 0);
}

#[test]
fn an_unknown_argument_and_one_that_the_state_lacks_have_no_default() {
    let disabled = json!({"disabled": true});
    assert_eq!(
        found(Firewall, json!({"disabled": "?"}), disabled.clone(), disabled.clone()),
        [""; 0]
    );
    assert_eq!(found(Firewall, json!({}), json!({}), disabled), [""; 0]);
}

#[test]
fn a_computed_block_declares_its_defaults_only_if_it_is_written() {
    let state = json!({"node_config": [{"spot": true}]});
    let fields = json!({"config": {"spot": true}});
    assert_eq!(found(NodePool, json!({}), state.clone(), fields.clone()), [""; 0]);
    let written = json!({"node_config": [{}]});
    assert_eq!(found(NodePool, written, state, fields), ["node_config.spot default"]);
}

#[test]
fn an_older_argument_for_the_same_thing_omits_nothing() {
    let state = json!({"log_config": [{"metadata": "INCLUDE_ALL_METADATA"}]});
    let fields = json!({"logConfig": {"enable": true, "metadata": "INCLUDE_ALL_METADATA"}});
    assert_eq!(found(Firewall, json!({}), state.clone(), fields.clone()), ["log_config default"]);
    assert_eq!(found(Firewall, json!({"enable_logging": true}), state, fields), [""; 0]);
}

#[test]
fn provider_4_has_not_the_later_default_for_repairs() {
    let code = json!({"management": [{}]});
    let state = |config| json!({"management": [{"auto_repair": false}], "node_config": [config]});
    let fields = json!({"management": {}});
    assert_eq!(found(NodePool, code.clone(), state(json!({})), fields.clone()), [""; 0]);
    let since_5 = state(json!({"effective_taints": []}));
    assert_eq!(found(NodePool, code, since_5, fields), ["management.auto_repair default"]);
}

#[test]
fn a_label_that_left_the_code_is_found_and_one_that_was_never_in_it_is_not() {
    let code = json!({"resource_labels": {"env": "prod"}});
    let all = json!({"env": "prod", "team": "web"});
    let state = |own: &Json| json!({"resource_labels": own, "effective_labels": all});
    let fields = json!({"resourceLabels": all});
    assert_eq!(found(Cluster, code.clone(), state(&all), fields.clone()), ["resource_labels code"]);
    assert_eq!(found(Cluster, code, state(&json!({"env": "prod"})), fields), [""; 0]);
}

#[test]
fn empty_sources_declare_none_although_google_makes_that_all() {
    let state = json!({"source_ranges": ["0.0.0.0/0"]});
    let fields = json!({"sourceRanges": ["0.0.0.0/0"]});
    assert_eq!(
        found(Firewall, json!({"source_ranges": []}), state, fields),
        ["source_ranges code"]
    );
}

#[test]
fn a_fleet_that_was_joined_through_its_own_api_is_left_alone() {
    let state = json!({"fleet": [{"project": "123"}]});
    let fleet = |joined: bool| json!({"fleet": {"project": "123", "preRegistered": joined}});
    assert_eq!(found(Cluster, json!({}), state.clone(), fleet(true)), [""; 0]);
    assert_eq!(found(Cluster, json!({}), state, fleet(false)), ["fleet.project default"]);
}

#[test]
fn a_synonym_of_the_default_is_info_where_the_plan_shows_it() {
    let code =
        from_code(terraform_type(Cluster).parse().unwrap(), &body(&json!({})), Extent::Whole);
    let state = stored(Cluster, json!({"dns_config": [{"cluster_dns": "PLATFORM_DEFAULT"}]}));
    let sources =
        DeclaredValues { code: Some(&code.attributes), state: Some(&state), expectation: None };
    let fields = json!({"networkConfig": {"dnsConfig": {"clusterDns": "PLATFORM_DEFAULT"}}});
    let [difference] = &compare(sources, &live(Cluster, fields))[..] else { panic!("not one") };
    assert_eq!((difference.attribute.name, difference.severity), ("cluster_dns", Severity::Info));
}

/// Each attribute and block that is compared, after the blocks around it.
fn chains(nodes: &'static [Attribute]) -> Vec<Vec<&'static Attribute>> {
    let mut found = Vec::new();
    for node in nodes.iter().filter(|node| !node.slots.is_empty()) {
        found.push(vec![node]);
        if node.is_block() {
            found
                .extend(chains(&node.children).into_iter().map(|rest| [vec![node], rest].concat()));
        }
    }
    found
}

#[test]
fn every_default_can_be_read() {
    for of in ResourceType::iter() {
        for chain in chains(catalog::tree(of)) {
            let (row, blocks) = chain.split_last().unwrap();
            let code = blocks.iter().rfold(json!({}), |inner, block| json!({block.name: [inner]}));
            let code = from_code(terraform_type(of).parse().unwrap(), &body(&code), Extent::Whole);
            if let Omitted::Default(_) = row.when_omitted() {
                let sources = DeclaredValues { code: Some(&code.attributes), ..Default::default() };
                assert_eq!(
                    sources.get(row).map(|(by, _)| by),
                    Some(DeclaredBy::Default),
                    "{row:?}"
                );
            }
        }
    }
}

/// A value whose type is unknown too. It fits any argument, and the provider does not validate it.
const UNKNOWN: &str = "${jsondecode(timestamp())}";

/// The rows that differ from a plan to create the resource, and why.
const EXCEPTIONS: [(&str, &str); 5] = [
    ("binary_authorization", "the provider hides its removal"),
    ("node_config.windows_node_config.osversion", "GKE fills it in"),
    ("node_pool_defaults.node_config_defaults", "GKE fills it in"),
    ("private_cluster_config", "it is computed, which the provider hides in such a plan"),
    ("private_cluster_config.private_endpoint_subnetwork", "GKE fills it in"),
];

/// A body that sets to unknown whatever the schema requires, or `is_wanted` picks by name.
pub(super) fn unknown_body(schema: &Json, is_wanted: &dyn Fn(&str) -> bool) -> Json {
    let members = |kind: &str| schema[kind].as_object().into_iter().flatten();
    let mut body = json!({});
    for (name, it) in members("attributes") {
        if it["required"] == true || (it["optional"] == true && is_wanted(name)) {
            body[name] = json!(UNKNOWN);
        }
    }
    for (name, it) in members("block_types") {
        let content = unknown_body(&it["block"], &|_| false);
        if it["min_items"] == 1 {
            body[name] = json!([content]);
        } else if is_wanted(name) {
            body["dynamic"][name] = json!({"for_each": UNKNOWN, "content": content});
        }
    }
    body
}

/// Code that writes the blocks of the chain and omits its last node. That node's siblings are set,
/// since some blocks demand one of their arguments. `None` if the node cannot be omitted.
fn code_without(chain: &[&Attribute], schema: &Json) -> Option<Json> {
    let (node, rest) = chain.split_first()?;
    let block = &schema["block_types"][node.name];
    if rest.is_empty() {
        let is_optional = schema["attributes"][node.name]["optional"] == true
            || (block.is_object() && block["min_items"] != 1);
        let has_siblings = node.enclosing_block().is_some() || node.resource_type == Firewall;
        let is_sibling =
            |name: &str| has_siblings && !["timeouts", "id", node.name].contains(&name);
        return is_optional.then(|| unknown_body(schema, &is_sibling));
    }
    let mut others = schema.clone();
    others["block_types"].as_object_mut()?.remove(node.name);
    let inner = code_without(rest, &block["block"])?;
    Some(merged(unknown_body(&others, &|_| false), json!({node.name: [inner]})))
}

/// Whether the plan to create a resource treats the omitted node as its row says.
fn is_as_planned(chain: &[&Attribute], change: &Json) -> bool {
    let names: Vec<_> = chain.iter().map(|node| node.name).collect();
    let at = |side: &str| change[side].pointer(&format!("/{}", names.join("/0/"))).cloned();
    let is_computed = at("after_unknown") == Some(json!(true));
    let after = at("after").unwrap_or_default();
    let text = after.as_str().map_or_else(|| after.to_string(), str::to_owned);
    let row = chain[chain.len() - 1];
    let is_empty = ["null", "[]", "{}", "false", "0", "0s", ""].contains(&&*text)
        || text.ends_with("UNSPECIFIED")
        || row.default == Some(&text);
    match row.when_omitted() {
        Omitted::Kept => is_computed,
        Omitted::Cleared => !is_computed && is_empty,
        Omitted::AsIfEmpty => false,
        Omitted::Default(default) => text == default,
    }
}

#[test]
#[ignore = "needs terraform"]
fn every_row_says_what_the_provider_plans_when_it_is_omitted() {
    let scenario = Scenario::empty();
    let terraform = Terraform::init(&scenario, "");
    let json_of =
        |arguments: &[&str]| serde_json::from_str::<Json>(&terraform.run(arguments)).unwrap();
    let schemas = json_of(&["providers", "schema", "-json"]);
    let schemas =
        &schemas["provider_schemas"]["registry.terraform.io/hashicorp/google"]["resource_schemas"];

    let mut resources = json!({});
    let mut trials = Vec::new();
    for of in TerraformType::iter().filter(|of| !of.is_policy()) {
        let name = <&str>::from(of);
        for chain in chains(catalog::tree(of.resource_type())) {
            let Some(mut code) = code_without(&chain, &schemas[name]["block"]) else { continue };
            for (argument, value) in [("project", "acme"), ("region", "us-east1")] {
                if schemas[name]["block"]["attributes"][argument].is_object() {
                    code[argument] = json!(value);
                }
            }
            resources[name][format!("t{}", trials.len())] = code;
            trials.push(chain);
        }
    }
    scenario.write("trials.tf.json", format!("{:#}", json!({"resource": resources})));
    terraform.run(&["plan", "-out=plan"]);
    let plan = json_of(&["show", "-json", "plan"]);

    let mut departing = Vec::new();
    let planned = plan["resource_changes"].as_array().unwrap();
    assert!(planned.len() > 200 && planned.len() == trials.len());
    for resource in planned {
        let chain = &trials[resource["name"].as_str().unwrap()[1..].parse::<usize>().unwrap()];
        if !is_as_planned(chain, &resource["change"]) {
            departing.push(&*chain[chain.len() - 1].path);
        }
    }
    departing.sort_unstable();
    assert_eq!(departing, EXCEPTIONS.map(|(path, _)| path));
}
