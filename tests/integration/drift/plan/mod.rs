//! Random code and random edits, with real Terraform as the judge of findings and remedies.

mod code;
mod gcloud;
mod settings;

use std::collections::BTreeMap;

use fastrand::Rng;
use gke_drift::testing::sample::{LOCATION, Sample};
use gke_drift::testing::{PROJECT, Scenario, Terraform};
use serde_json::Value;

use self::code::Code;
use self::settings::{Choice, Setting};
use crate::binary::Binary;

const DEFAULT_SEED: u64 = 0x6b65;
const RULES: usize = 30;
const CLUSTERS: usize = 6;
const POOLS: [&str; 2] = ["general", "batch"];

struct Resource<'a> {
    name: String,
    address: String,
    settings: &'a [Setting],
}

/// One setting of one resource, as the code has it and as an edit by hand leaves it.
struct Variation<'a> {
    resource: &'a Resource<'a>,
    setting: &'a Setting,
    declared: &'a Choice,
    edited: &'a Choice,
}

/// With SEED=N it tries other code and other edits.
#[test]
#[ignore = "needs terraform"]
fn every_planned_change_is_found_and_every_remedy_empties_the_plan() {
    let seed = std::env::var("SEED").map_or(DEFAULT_SEED, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let settings = [settings::of_rules(), settings::of_clusters(), settings::of_pools()];
    let (scenario, resources) = fleet(&settings);
    let variations = vary(&resources, &mut random);
    let mut code = Code::new(&scenario.code);
    aim_webhook_rules_at_every_pool(&scenario, &mut code);
    for (number, variation) in variations.iter().enumerate() {
        variation.declare(&mut code, &format!("value_{number}"), &mut random);
        variation.restore(&scenario);
    }
    let terraform = Terraform::init(&scenario, "");
    code.write(&scenario);
    terraform.run(&["apply", "-auto-approve"]);
    assert_empty_plan(&terraform, "the first apply");
    scenario.finds(&["--code", "."], &[]);

    variations.iter().for_each(|variation| variation.edit(&scenario));
    terraform.refresh();
    let report = scenario.check(&["--code", "."]).report();
    let planned = planned_changes(&terraform);
    let mut found = Vec::new();
    for variation in &variations {
        let Variation { resource, setting, .. } = variation;
        let finding = report["findings"].as_array().unwrap().iter().find(|finding| {
            finding["resource"] == resource.name && finding["attribute"] == setting.path
        });
        let change = &planned[&resource.address];
        let is_planned = at(&change["before"], setting.path) != at(&change["after"], setting.path);
        assert!(finding.is_some() || !is_planned, "{} {}", resource.address, setting.path);
        let mut replacing = change["replace_paths"].as_array().into_iter().flatten();
        if replacing.any(|path| dotted(path) == setting.path) {
            let warning = finding.unwrap()["remedy"]["warning"].to_string();
            assert!(warning.contains("replacing"), "{} has the warning {warning}", setting.path);
        }
        found.extend(finding.map(|finding| (variation, &finding["remedy"])));
    }
    assert!(found.len() > RULES, "only {} findings", found.len());

    for (variation, remedy) in &found {
        variation.revert(&scenario, remedy["revert"]["snippet"].as_str().unwrap());
    }
    assert_empty_plan(&terraform, "the reverts");

    for (variation, remedy) in &found {
        variation.edit(&scenario);
        let advice = remedy["adopt"]["advice"].as_str().unwrap();
        match remedy["adopt"]["snippet"].as_str() {
            Some(snippet) => code.follow(&variation.resource.address, advice, snippet),
            None => {
                assert!(advice.starts_with("Remove "), "{advice}");
                code.remove_argument(&variation.resource.address, variation.setting.path);
            }
        }
    }
    code.write(&scenario);
    assert_empty_plan(&terraform, "the snippets");
    scenario.finds(&["--code", "."], &[]);
}

/// The rules are left for Terraform to create. Clusters and pools start out in the state.
fn fleet([of_rules, of_clusters, of_pools]: &[Vec<Setting>; 3]) -> (Scenario, Vec<Resource<'_>>) {
    let sample = Sample::default();
    let mut project = sample.project(PROJECT);
    let mut resources = Vec::new();
    for rule in (0..RULES).map(|number| format!("rule-{number}")) {
        project = project.rule(&rule);
        let name = format!("projects/{PROJECT}/global/firewalls/{rule}");
        let address = format!("google_compute_firewall.{rule}");
        resources.push(Resource { name, address, settings: of_rules });
    }
    project.resources.clear();
    for cluster in (0..CLUSTERS).map(|number| format!("cluster-{number}")) {
        project = project.cluster(&cluster, &POOLS);
        let name = format!("projects/{PROJECT}/locations/{LOCATION}/clusters/{cluster}");
        resources.extend(POOLS.map(|pool| Resource {
            name: format!("{name}/nodePools/{pool}"),
            address: format!("google_container_node_pool.{cluster}-{pool}"),
            settings: of_pools,
        }));
        let address = format!("google_container_cluster.{cluster}");
        resources.push(Resource { name, address, settings: of_clusters });
    }
    (Scenario::of(&project), resources)
}

/// The sample's rules name a tag that the pools lose, which would be a finding of its own.
fn aim_webhook_rules_at_every_pool(scenario: &Scenario, code: &mut Code) {
    for rule in (0..CLUSTERS).map(|number| format!("gke-cluster-{number}-webhooks")) {
        code.remove_argument(&format!("google_compute_firewall.{rule}"), "target_tags");
        let name = format!("projects/{PROJECT}/global/firewalls/{rule}");
        scenario.live(&name, |rule| rule["targetTags"] = Value::Null);
    }
}

/// Picks a value for every setting, and for some of them another to edit it to.
fn vary<'a>(resources: &'a [Resource<'a>], random: &mut Rng) -> Vec<Variation<'a>> {
    let mut variations = Vec::new();
    for resource in resources {
        for setting in resource.settings {
            let declared = random.choice(&setting.choices).unwrap();
            let other = random.choice(&setting.choices).unwrap();
            let edited = if random.u8(..3) == 0 { declared } else { other };
            variations.push(Variation { resource, setting, declared, edited });
        }
    }
    variations
}

impl Variation<'_> {
    /// Writes the setting in its resource, or in a local or a var file under `name`.
    fn declare(&self, code: &mut Code, name: &str, random: &mut Rng) {
        let address = &self.resource.address;
        let lines = &self.declared.code;
        let value = self.declared.live.to_string();
        let is_movable = lines.matches(" = ").count() == 1 && lines.contains(&value);
        let written = match random.u8(..3) {
            // An empty description is kept by removing the argument, which only a block allows.
            _ if !is_movable || self.setting.path == "description" => value.clone(),
            0 => code.add_local(name, &value),
            1 => code.add_variable(name, &value),
            _ => value.clone(),
        };
        code.remove_argument(address, self.setting.path);
        code.merge(address, &lines.replace(&format!("= {value}"), &format!("= {written}")));
    }

    fn restore(&self, scenario: &Scenario) {
        self.set(scenario, self.setting.fields, &self.declared.live);
    }

    fn edit(&self, scenario: &Scenario) {
        self.set(scenario, self.setting.fields, &self.edited.live);
    }

    fn revert(&self, scenario: &Scenario, command: &str) {
        if command.starts_with("terraform ") {
            assert!(command.ends_with(&self.resource.address), "{command}");
            self.restore(scenario);
        } else {
            for (fields, value) in gcloud::effects(command) {
                self.set(scenario, fields, &value);
            }
        }
    }

    fn set(&self, scenario: &Scenario, fields: &[&str], value: &Value) {
        scenario.live(&self.resource.name, |resource| {
            for field in fields {
                *field.split('.').fold(&mut *resource, |parent, key| &mut parent[key]) =
                    value.clone();
            }
        });
    }
}

/// The value at a Terraform path, in which each block is a list of one.
fn at<'a>(resource: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(resource, |parent, name| &parent.get(0).unwrap_or(parent)[name])
}

/// A path of the plan's, without its indexes.
fn dotted(path: &Value) -> String {
    let names: Vec<&str> = path.as_array().unwrap().iter().filter_map(Value::as_str).collect();
    names.join(".")
}

/// What the plan does to each resource, by address.
fn planned_changes(terraform: &Terraform) -> BTreeMap<String, Value> {
    terraform.run(&["plan", "-refresh=false", "-out=plan"]);
    let plan: Value = serde_json::from_str(&terraform.run(&["show", "-json", "plan"])).unwrap();
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    changes.map(|it| (it["address"].as_str().unwrap().to_owned(), it["change"].clone())).collect()
}

#[track_caller]
fn assert_empty_plan(terraform: &Terraform, after: &str) {
    let plan = terraform.run(&["plan"]);
    assert!(plan.contains("No changes."), "after {after}:\n{plan}");
}
