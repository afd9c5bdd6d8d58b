//! Several processes, each with its own share of the projects.

use gke_drift::testing::sample::Sample;
use gke_drift::testing::{Scenario, hosted};
use serde_json::{Value, json};

use crate::binary::Binary;

fn findings(report: &Value) -> Vec<String> {
    let identity = |finding: &Value| {
        format!("{} {} {}", finding["resource"], finding["severity"], finding["summary"])
    };
    report["findings"].as_array().unwrap().iter().map(identity).collect()
}

#[test]
fn the_shards_findings_together_are_one_processs() {
    let (scenario, sample) = (Scenario::empty(), Sample::default());
    for number in 0..6 {
        let (id, name) = (format!("guest-{number}"), format!("web{number}"));
        let mut guest = hosted(
            sample.project(&id).cluster(&name, &["general"]).rule(&name),
            &id,
            &format!("host-{}", number % 2),
        );
        // Each guest has drifted, in a way that also makes a rule in its host ineffective.
        guest["live"][1]["nodePools"][0]["config"]["tags"] = json!([]);
        scenario.cloud.edit(|world| {
            guest["live"]
                .as_array()
                .unwrap()
                .iter()
                .for_each(|resource| drop(world.insert(resource)))
        });
        scenario.write(&format!("{id}.tfstate"), guest["state"].to_string());
    }
    let mut whole = findings(&scenario.check(&["--state", "."]).report());
    assert_eq!(whole.len(), 12, "{whole:#?}");

    let shards = ["0/3", "1/3", "2/3"]
        .map(|shard| scenario.check(&["--state", ".", "--shard", shard]).report());
    assert!(
        shards
            .iter()
            .all(|shard| shard["complete"] == true
                && shard["coverage"]["projects"].as_u64() < Some(8))
    );
    let mut together: Vec<String> = shards.iter().flat_map(findings).collect();
    whole.sort();
    together.sort();
    assert_eq!(together, whole);
}
