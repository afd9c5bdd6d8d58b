//! Break, delay or remove any one input, and the result is the same findings or a gap.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::json;
use tempfile::TempDir;

use super::world::{Fault, World};
use super::{Watcher, check, config, findings, paused};
use crate::config::Config;
use crate::model::{Report, ResourceName, ResourceType};
use crate::projection::Expected;
use crate::resolve::{Expectation, Policy};
use crate::simulator::sample::Sample;

const CLUSTER: &str = "projects/prod/locations/us-central1/clusters/web";
const SSH: &str = "projects/prod/global/firewalls/allow-ssh";
const LAB_RULE: &str = "projects/lab/global/firewalls/second";
const SECRET: &str = "canary-5f2c";

#[derive(Clone, Copy, Debug)]
enum Drift {
    Opened,
    /// Only the code still objects.
    AbsorbedPriority,
    SensitiveInCode,
    PoolEdited,
    HandMade,
    Deleted,
    /// In a project that no state mentions.
    BrokenExpectation,
}

const DRIFTS: [Drift; 7] = [
    Drift::Opened,
    Drift::AbsorbedPriority,
    Drift::SensitiveInCode,
    Drift::PoolEdited,
    Drift::HandMade,
    Drift::Deleted,
    Drift::BrokenExpectation,
];

#[derive(Clone, Copy, Debug)]
enum Damage {
    Call(&'static str, Fault),
    StateRemoved(&'static str),
    StateReplaced(&'static str),
    CodeBroken,
    CodeRemoved,
    /// A required variable with no value makes every variable's default unknown.
    CodeUnknown,
}

fn damages() -> Vec<Damage> {
    let states = ["gs://prod/default.tfstate", "gs://lab/first.tfstate", "gs://lab/second.tfstate"];
    let calls = [
        "projects/prod clusters",
        "projects/prod firewall rules",
        "projects/lab firewall rules",
        "projects/data clusters",
        "policies",
        "folders/1",
        "gs://prod/",
        "gs://lab/",
    ];
    let faults = [
        Fault::Fail,
        Fault::Panic,
        Fault::Delay(3),
        Fault::Delay(200),
        Fault::Garble,
        Fault::Flicker,
    ];
    let inputs = calls.into_iter().chain(states);
    let on_calls = inputs.flat_map(|input| faults.map(|fault| Damage::Call(input, fault)));
    let on_states =
        states.into_iter().flat_map(|it| [Damage::StateRemoved(it), Damage::StateReplaced(it)]);
    let on_code = [Damage::CodeBroken, Damage::CodeRemoved, Damage::CodeUnknown];
    // The rarer kinds are repeated, so that a small sample has them.
    on_calls.chain(on_states.chain(on_code).cycle().take(45)).collect()
}

struct Fleet {
    world: Arc<World>,
    config: Config,
    folder: TempDir,
}

impl Fleet {
    fn new(drifts: &[Drift]) -> Self {
        let world = World::new();
        let sample = Sample::default();
        let prod = sample.project("prod").cluster("web", &["general"]).rule("allow-ssh");
        world.add("gs://prod/default.tfstate", &prod);
        world.add("gs://lab/first.tfstate", &sample.project("lab").rule("first"));
        world.add("gs://lab/second.tfstate", &sample.project("lab").rule("second").rule("third"));
        world.add(
            "gs://unwatched/data.tfstate",
            &sample.project("data").cluster("etl", &["general"]),
        );
        world.edit().discovered = vec!["data".into()];
        world.recorded(SSH, |rule| rule["description"] = json!(SECRET));
        world.live(SSH, |rule| rule["description"] = json!(SECRET));

        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("code")).unwrap();
        fs::write(folder.path().join("code/main.tf"), prod.code).unwrap();
        let overrides = r#"resource "google_compute_firewall" "allow-ssh" {
            priority    = var.priority
            description = var.note
        }"#;
        fs::write(folder.path().join("code/override.tf"), overrides).unwrap();
        let variables =
            json!({"priority": {"default": 1000}, "note": {"default": SECRET, "sensitive": true}});
        let variables = json!({"variable": variables}).to_string();
        fs::write(folder.path().join("code/variables.tf.json"), variables).unwrap();

        let mut config = config(&["prod", "lab"]);
        config.stacks[0].code = Some(folder.path().join("code"));
        config.parents = vec!["folders/1".into()];
        let abac = Expected::parse(ResourceType::Cluster, "enable_legacy_abac", &json!(false));
        let expectation = Expectation {
            resource: "projects/data/**".parse().unwrap(),
            attributes: vec![abac.unwrap()],
        };
        config.policy = Policy::new(vec![expectation], Vec::new()).unwrap().into();
        let fleet = Self { world, config, folder };
        for drift in drifts {
            fleet.drift(*drift);
        }
        fleet
    }

    fn drift(&self, drift: Drift) {
        let world = &self.world;
        match drift {
            Drift::Opened => world.live(SSH, |rule| rule["sourceRanges"] = json!(["0.0.0.0/0"])),
            Drift::AbsorbedPriority => {
                world.live(SSH, |rule| rule["priority"] = json!(7));
                world.recorded(SSH, |rule| rule["priority"] = json!(7));
            }
            Drift::SensitiveInCode => world.live(SSH, |rule| rule["description"] = json!("edited")),
            Drift::PoolEdited => {
                world.live(CLUSTER, |it| it["nodePools"][0]["config"]["diskSizeGb"] = json!(999));
            }
            Drift::HandMade => {
                let name = ResourceName::firewall("prod", "debug").unwrap();
                let rule = json!({
                    "name": "debug",
                    "network": "projects/prod/global/networks/main",
                    "allowed": [{"IPProtocol": "all"}],
                });
                world.edit().live.insert(name, rule);
            }
            Drift::Deleted => drop(world.delete(LAB_RULE)),
            Drift::BrokenExpectation => {
                let cluster = "projects/data/locations/us-central1/clusters/etl";
                world.live(cluster, |cluster| cluster["legacyAbac"] = json!({"enabled": true}));
            }
        }
    }

    /// Does the damage, and gives what undoes it.
    fn damage(&self, damage: Damage) -> impl FnOnce() + '_ {
        let states = self.world.edit().states.clone();
        let code = self.folder.path().join("code");
        let elsewhere = self.folder.path().join("elsewhere");
        match damage {
            Damage::Call(input, fault) => self.world.fault(input, fault),
            Damage::StateRemoved(url) => drop(self.world.edit().states.remove(url)),
            Damage::StateReplaced(url) => {
                self.world.edit().states.get_mut(url).unwrap().json =
                    json!({"version": 4, "lineage": "another", "resources": []});
            }
            Damage::CodeBroken => fs::write(code.join("extra.tf"), "resource {").unwrap(),
            Damage::CodeUnknown => {
                fs::write(code.join("extra.tf"), r#"variable "new" {}"#).unwrap()
            }
            Damage::CodeRemoved => fs::rename(&code, &elsewhere).unwrap(),
        }
        move || {
            self.world.heal();
            self.world.edit().states = states;
            match damage {
                Damage::CodeBroken | Damage::CodeUnknown => {
                    fs::remove_file(code.join("extra.tf")).unwrap()
                }
                Damage::CodeRemoved => fs::rename(elsewhere, code).unwrap(),
                _ => {}
            }
        }
    }
}

fn assert_no_secret(report: &Report) {
    assert!(!serde_json::to_string(report).unwrap().contains(SECRET));
}

/// A single run cannot know that a state, a default or a list's items were there before.
fn is_visible_in_one_run(damage: &Damage) -> bool {
    !matches!(
        damage,
        Damage::StateRemoved(_)
            | Damage::StateReplaced(_)
            | Damage::CodeUnknown
            | Damage::Call(_, Fault::Flicker)
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..crate::model::seeded() })]

    #[test]
    fn check_gives_the_same_findings_or_a_gap(
        drifts in subsequence(&DRIFTS, 0..=DRIFTS.len()),
        damage in select(damages()).prop_filter("needs a memory", is_visible_in_one_run),
    ) {
        paused(async {
            let fleet = Fleet::new(&drifts);
            let whole = check(&fleet.world, &fleet.config).await;
            assert!(whole.complete && whole.findings.len() >= drifts.len(), "{:?}", whole.gaps);
            let _undo = fleet.damage(damage);
            let damaged = check(&fleet.world, &fleet.config).await;
            assert_no_secret(&damaged);
            let (whole, found) = (findings(&whole), findings(&damaged));
            assert!(found == whole || !damaged.complete, "{found:?} is not {whole:?}");
            assert!(found.iter().all(|it| whole.contains(it)), "{found:?} is more than {whole:?}");
        });
    }

    #[test]
    fn the_daemon_neither_opens_nor_ends_a_finding(
        drifts in subsequence(&DRIFTS, 0..=DRIFTS.len()),
        damage in select(damages()),
        restarts in any::<bool>(),
    ) {
        paused(async {
            let fleet = Fleet::new(&drifts);
            let mut watcher = Watcher::start(&fleet.world, &fleet.config).await;
            let whole = watcher.report();
            assert!(whole.complete && whole.findings.len() >= drifts.len(), "{:?}", whole.gaps);
            let events = watcher.events();

            let undo = fleet.damage(damage);
            if restarts {
                watcher = watcher.restart(|| ()).await;
            }
            let damaged = watcher.settle().await;
            assert_no_secret(&damaged);
            assert_eq!(findings(&damaged), findings(&whole));
            assert!(!damaged.complete || !must_be_a_gap(damage));

            undo();
            watcher.after(std::time::Duration::from_secs(400)).await;
            let healed = watcher.settle().await;
            assert!(healed.complete, "{:?}", healed.gaps);
            assert_eq!(healed.findings, whole.findings);
            assert_eq!(watcher.events(), events);
        });
    }
}

fn must_be_a_gap(damage: Damage) -> bool {
    match damage {
        Damage::Call("policies", Fault::Fail) => false,
        // A state that has not changed is not downloaded again.
        Damage::Call(input, Fault::Fail | Fault::Panic) => !input.ends_with(".tfstate"),
        Damage::Call(input, Fault::Garble) => {
            input.starts_with("projects/") || input.ends_with(".tfstate")
        }
        Damage::Call(_, Fault::Delay(_) | Fault::Flicker) | Damage::CodeUnknown => false,
        Damage::StateRemoved(_) | Damage::StateReplaced(_) => true,
        Damage::CodeBroken | Damage::CodeRemoved => true,
    }
}
