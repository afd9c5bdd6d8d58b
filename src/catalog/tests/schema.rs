//! The catalog against the schema of the installed provider.

use serde_json::{Value as Json, json};

use super::types;
use crate::catalog::{self, Attribute, Form};
use crate::model::ResourceType;
use crate::projection::TerraformType;
use crate::testing::{Scenario, Terraform};

/// The paths in a schema block that can be set and that `nodes` neither compare nor exclude.
fn uncovered(block: &Json, nodes: &[Attribute], prefix: &str) -> Vec<String> {
    let members = |kind: &str| block[kind].as_object().into_iter().flatten();
    let settable = members("attributes")
        .filter(|(_, schema)| schema["optional"] == true || schema["required"] == true);
    let each = settable.chain(members("block_types")).map(|(name, schema)| {
        match nodes.iter().find(|node| node.answers_to(name)) {
            None => vec![format!("{prefix}{name}")],
            Some(node)
                if matches!(node.form, Form::Excluded(_) | Form::BetaOnly | Form::Traffic) =>
            {
                Vec::new()
            }
            Some(node) => uncovered(&schema["block"], &node.children, &format!("{prefix}{name}.")),
        }
    });
    each.flatten().collect()
}

#[test]
fn an_attribute_without_a_row_is_noticed() {
    let inner = json!({
        "attributes": {
            "metadata": {"required": true},
            "new": {"optional": true},
            "read": {"computed": true},
        },
    });
    let block = json!({"block_types": {"log_config": {"block": inner}}});
    assert_eq!(uncovered(&block, catalog::tree(ResourceType::Firewall), ""), ["log_config.new"]);
}

#[test]
#[ignore = "needs terraform"]
fn every_settable_attribute_is_compared_or_excluded() {
    let scenario = Scenario::empty();
    let schemas: Json = serde_json::from_str(&Terraform::init(&scenario, "").run(&[
        "providers",
        "schema",
        "-json",
    ]))
    .unwrap();
    let resources =
        &schemas["provider_schemas"]["registry.terraform.io/hashicorp/google"]["resource_schemas"];
    let mut blocks: Vec<_> = TerraformType::iter()
        .map(|of| {
            let block = &resources[<&str>::from(of)]["block"];
            (of, if of.is_policy() { &block["block_types"]["rule"]["block"] } else { block })
        })
        .collect();
    blocks.push((
        types::NODE_POOL.parse().unwrap(),
        &resources["google_container_cluster"]["block"]["block_types"]["node_pool"]["block"],
    ));
    for (of, block) in blocks {
        assert!(block["attributes"].is_object(), "the provider has no {of:?}");
        let missing = uncovered(block, catalog::tree(of.resource_type()), "");
        assert!(
            missing.is_empty(),
            "add these to src/catalog/rows for {of:?}, or exclude them with a reason: {missing:#?}"
        );
    }
}
