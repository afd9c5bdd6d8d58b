//! What `check` says of a world that has been edited, through the real binary.

mod clusters;
mod control_plane;
mod gaps;
mod intent;
mod policies;
mod pools;
mod rules;
mod secrets;
mod states;
mod unmanaged;

use serde_json::{Value, json};

pub use self::unmanaged::hosted;
use crate::support::{CLUSTER, POOL, SSH, Scenario};

/// Each finding as `SEVERITY KIND NAME [ATTRIBUTE]`, in the report's order.
pub fn brief(findings: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let name = finding["resource"].as_str().unwrap().rsplit('/').next();
        let words = [
            finding["severity"].as_str(),
            finding["kind"].as_str(),
            name,
            finding["attribute"].as_str(),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    findings.as_array().unwrap().iter().map(line).collect()
}

/// Sets fields, and removes those that are null.
pub fn patch(fields: Value) -> impl FnOnce(&mut Value) {
    move |target| {
        let target = target.as_object_mut().unwrap();
        for (name, value) in fields.as_object().unwrap() {
            match value {
                Value::Null => target.remove(name),
                _ => target.insert(name.clone(), value.clone()),
            };
        }
    }
}

impl Scenario {
    /// Asserts a complete report with just these findings, and the exit status that goes with them.
    #[track_caller]
    pub fn finds(&self, arguments: &[&str], expected: &[&str]) -> Value {
        let outcome = self.check(arguments);
        let report = outcome.report();
        assert_eq!(brief(&report["findings"]), expected, "{:#}", report["findings"]);
        assert_eq!(report["gaps"], json!([]));
        let has_drift = expected.iter().any(|finding| !finding.starts_with("info"));
        assert_eq!(
            (outcome.status, &report["complete"]),
            (if has_drift { 2 } else { 0 }, &json!(true))
        );
        report
    }

    /// Asserts a gap that mentions `cause`, and just these findings.
    #[track_caller]
    pub fn has_gap(&self, arguments: &[&str], cause: &str, expected: &[&str]) -> Value {
        let outcome = self.check(arguments);
        let report = outcome.report();
        assert!(report["gaps"].to_string().contains(cause), "no {cause:?} in {:#}", report["gaps"]);
        assert_eq!(brief(&report["findings"]), expected, "{:#}", report["findings"]);
        assert_eq!((outcome.status, &report["complete"]), (1, &json!(false)));
        report
    }

    /// Adds a live copy of the SSH rule, with these fields changed.
    pub fn add_rule(&self, name: &str, fields: Value) {
        self.cloud.edit(|world| {
            let mut rule = world.get(SSH).unwrap();
            patch(json!({"name": name, "selfLink": SSH.replace("allow-ssh", name)}))(&mut rule);
            patch(fields)(&mut rule);
            world.insert(&rule);
        });
    }

    /// Adds a live copy of the pool, with these fields changed.
    pub fn add_pool(&self, name: &str, fields: Value) {
        let pool =
            self.cloud.edit(|world| world.get(POOL)).unwrap().to_string().replace("general", name);
        let mut pool: Value = serde_json::from_str(&pool).unwrap();
        patch(fields)(&mut pool);
        self.live(CLUSTER, |cluster| cluster["nodePools"].as_array_mut().unwrap().push(pool));
    }

    pub fn delete(&self, name: &str) {
        self.cloud.edit(|world| world.remove(name)).unwrap();
    }

    /// Takes a resource out of the state, and gives its entry.
    pub fn forget(&self, name: &str) -> Value {
        let mut entry = Value::Null;
        self.edit_state(|state| {
            let resources = state["resources"].as_array_mut().unwrap();
            let position = resources
                .iter()
                .position(|entry| entry["instances"][0]["attributes"]["id"] == name);
            entry = resources.remove(position.unwrap());
        });
        entry
    }

    /// The tag that GKE gives the cluster's nodes.
    pub fn node_tag(&self) -> String {
        format!(
            "gke-web-{}-node",
            &self.cloud.edit(|world| world.get(CLUSTER)).unwrap()["id"].as_str().unwrap()[..8]
        )
    }
}

/// The first finding's summary.
pub fn summary(report: &Value) -> &str {
    report["findings"][0]["summary"].as_str().unwrap()
}
