//! Which version a constraint takes.

use serde_json::Value;

use super::*;
use crate::testing::{attempt, terraform_prefix};

const VERSIONS: [&str; 12] = [
    "0.9.0",
    "1.10.0",
    "1.0.0",
    "1.2.0",
    "1.2.5",
    "1.2.6-rc.1",
    "1.9.0",
    "2.0.0-beta.2",
    "2.0.0-beta.10",
    "2.0.0",
    "2.1.0+build.5",
    "3.0.0-alpha",
];

/// Each constraint, and the version that it takes if there is one.
const CASES: [(&str, Option<&str>); 25] = [
    ("", Some("2.1.0+build.5")),
    ("1.2.5", Some("1.2.5")),
    ("1.2", Some("1.2.0")),
    ("v1", Some("1.0.0")),
    ("= 2.1.0", Some("2.1.0+build.5")),
    ("~> 1", Some("2.1.0+build.5")),
    ("~> 1.2", Some("1.10.0")),
    ("~>1.2.0", Some("1.2.5")),
    ("~> 0.9", Some("0.9.0")),
    (">= 1.0, < 2.0", Some("1.10.0")),
    ("> 1.2, <= 1.9, != 1.9.0", Some("1.2.5")),
    ("< 1", Some("0.9.0")),
    ("!= 2.1.0", Some("2.0.0")),
    ("2.0.0-beta.2", Some("2.0.0-beta.2")),
    ("=1.2.6-rc.1", Some("1.2.6-rc.1")),
    (">= 2.0.0-beta.2", Some("2.1.0+build.5")),
    ("<= 2.0.0-beta.10", Some("1.10.0")),
    (">= 3.0.0-alpha", None),
    ("~> 2.0.0-beta.2", None),
    (">= 1.0, 2.0.0-beta.2", None),
    ("> 2.1.0", None),
    ("1.2.5, 1.2.0", None),
    ("1.3.0", None),
    ("^1.2", None),
    ("1.x", None),
];

#[tokio::test]
async fn a_constraint_takes_the_newest_release_that_it_allows() {
    let scenario = Scenario::empty();
    publish(&scenario, &VERSIONS);
    let cache = cache(&scenario);
    for (constraint, expected) in CASES {
        let taken = get(&cache, MODULE, constraint).await.ok().and_then(|module| module.version);
        assert_eq!(taken.as_deref(), expected, "{constraint}");
    }
}

#[test]
#[ignore = "needs terraform and tofu"]
fn terraform_get_takes_the_same_versions() {
    let scenario = Scenario::empty();
    publish(&scenario, &VERSIONS);
    for program in ["terraform", "tofu"] {
        for (index, (constraint, expected)) in CASES.into_iter().enumerate() {
            let mut call = json!({"source": MODULE});
            if !constraint.is_empty() {
                call["version"] = json!(constraint);
            }
            let file = format!("{program}/{index}/main.tf.json");
            let file = scenario.write(&file, json!({"module": {"m": call}}).to_string());
            let root = file.parent().unwrap();
            let mut command = scenario.program(terraform_prefix().join("bin").join(program));
            let outcome = attempt(command.current_dir(root).arg("get"));
            let taken = outcome.as_ref().ok().map(|_| installed_version(root));
            assert_eq!(taken.as_deref(), expected, "{program} on {constraint}: {outcome:?}");
        }
    }
}

fn installed_version(root: &Path) -> String {
    let manifest = fs::read(root.join(".terraform/modules/modules.json")).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let mut modules = manifest["Modules"].as_array().unwrap().iter();
    modules.find_map(|module| module["Version"].as_str()).unwrap().to_owned()
}
