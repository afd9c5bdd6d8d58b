//! The simulator's sample is what the real provider makes of it.

use std::fs;

use serde_json::Value;

use crate::simulator::sample::Sample;
use crate::testing::{Scenario, Terraform, in_repository, is_requested};

const POOL: &str =
    "projects/sample-project/locations/us-central1/clusters/sample-cluster/nodePools/sample-pool";

/// With UPDATE_SAMPLE=1 it rewrites the embedded state instead.
#[test]
#[ignore = "needs terraform"]
fn the_real_provider_writes_the_embedded_state() {
    let folder = in_repository("src/simulator/sample");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let scenario = Scenario::empty();
    let live: Value = serde_json::from_str(&read("live.json")).unwrap();
    let pool = scenario.cloud.edit(|world| {
        live.as_object().unwrap().values().for_each(|resource| drop(world.insert(resource)));
        world.remove(POOL).unwrap()
    });
    // Writes change nothing in the simulator, and the provider refuses to create a pool that
    // already exists.
    scenario.cloud.on_request("/nodePools?", move |world| {
        world.update(POOL.split_once("/nodePools").unwrap().0, |cluster| {
            cluster["nodePools"] = [pool.clone()].into()
        });
    });

    let terraform = Terraform::init(
        &scenario,
        &["cluster.tf", "pool.tf", "webhooks.tf", "ssh.tf"].map(read).concat(),
    );
    terraform.run(&["apply", "-auto-approve"]);
    let mut state = terraform.refresh();
    terraform.run(&["plan", "-detailed-exitcode"]);

    assert!(scenario.cloud.writes().iter().any(|write| write.json()["name"] == "sample-ssh"));
    if is_requested("UPDATE_SAMPLE") {
        state["lineage"] = "sample".into();
        return fs::write(folder.join("state.json"), format!("{state:#}\n")).unwrap();
    }
    assert_eq!(
        state["resources"],
        serde_json::from_str::<Value>(&read("state.json")).unwrap()["resources"]
    );
}

#[test]
#[ignore = "needs terraform"]
fn renamed_copies_have_no_drift_for_the_real_provider() {
    let sample = Sample::default();
    let project = sample
        .project("shop-dev")
        .cluster("web", &["general", "batch"])
        .cluster("data", &["big"])
        .rule("ssh");
    let scenario = Scenario::of(&project);
    let terraform = Terraform::init(&scenario, &scenario.code);
    terraform.run(&["plan", "-detailed-exitcode"]);
    terraform.run(&["plan", "-refresh-only", "-detailed-exitcode"]);
}
