//! The rows' word on which changes destroy a resource, against the provider's plan.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::omitted::unknown_body;
use super::provider::committed_recordings;
use super::types;
use crate::catalog::{self, TerraformType};
use crate::testing::{STATE_FILE, Scenario, Terraform};

const TYPES: [&str; 5] = [
    types::SUBNET,
    types::NAT,
    types::HIERARCHICAL_ASSOCIATION,
    types::NETWORK_ASSOCIATION,
    types::REGIONAL_ASSOCIATION,
];

/// Each resource is planned from its recording, with every compared argument unknown.
#[test]
#[ignore = "needs terraform"]
fn every_row_says_whether_the_provider_replaces_the_resource() {
    let scenario = Scenario::empty();
    let terraform = Terraform::init(&scenario, "provider \"google\" { project = \"acme\" }");
    let json_of =
        |arguments: &[&str]| serde_json::from_str::<Json>(&terraform.run(arguments)).unwrap();
    let schemas = json_of(&["providers", "schema", "-json"]);
    let provider = "registry.terraform.io/hashicorp/google";
    let schemas = &schemas["provider_schemas"][provider]["resource_schemas"];
    let type_of = |name: &str| name.parse::<TerraformType>().unwrap().resource_type();

    let mut code = json!({});
    let mut resources = Vec::new();
    for recording in committed_recordings() {
        let name = recording.terraform_type.as_str();
        if !TYPES.contains(&name) {
            continue;
        }
        let is_compared = |argument: &str| catalog::is_known(type_of(name), argument);
        code[name]["trial"] = unknown_body(&schemas[name]["block"], &is_compared);
        resources.push(json!({
            "mode": "managed",
            "type": name,
            "name": "trial",
            "provider": format!("provider[\"{provider}\"]"),
            "instances": [{"attributes": recording.state}],
        }));
    }
    scenario.write("trials.tf.json", json!({"resource": code}).to_string());
    let state = json!({"version": 4, "serial": 1, "lineage": "catalog", "resources": resources});
    scenario.write(STATE_FILE, state.to_string());
    terraform.run(&["plan", "-refresh=false", "-out=plan"]);

    let plan = json_of(&["show", "-json", "plan"]);
    let mut in_plan = BTreeSet::new();
    for resource in plan["resource_changes"].as_array().unwrap() {
        let name = resource["type"].as_str().unwrap();
        let paths = resource["change"]["replace_paths"].as_array().unwrap().iter();
        let rows = paths.filter_map(|path| catalog::find(type_of(name), path[0].as_str()?));
        in_plan.extend(rows.map(|row| format!("{name}.{}", row.path)));
    }
    let mut in_rows = BTreeSet::new();
    for name in TYPES {
        let rows = catalog::attributes(type_of(name)).iter();
        let always = rows.filter(|row| row.forces_replacement && row.changes_in_place.is_none());
        in_rows.extend(always.map(|row| format!("{name}.{}", row.path)));
    }
    assert_eq!(in_rows, in_plan);
}
