//! The Grafana dashboard, as far as it can be tested without Grafana.

use gke_drift::testing::PROJECT;

use super::monitoring::Prometheus;
use super::*;
use crate::binary::Binary;

const DASHBOARD: &str = include_str!("../../../dashboards/gke-drift.json");

fn type_check(dashboard: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let import = format!(
        "import type {{ DashboardJson }} from {};",
        json!(in_repository("tests/node/dashboard-schema"))
    );
    std::fs::write(
        folder.path().join("check.ts"),
        format!("{import} export const it: DashboardJson = {dashboard}"),
    )
    .unwrap();
    let mut tsc = Command::new(in_repository("tests/node/node_modules/.bin/tsc"));
    Outcome::of(tsc.current_dir(&folder).args([
        "--noEmit",
        "--strict",
        "--skipLibCheck",
        "--module",
        "preserve",
        "check.ts",
    ]))
}

#[test]
#[ignore = "needs the packages of tests/node"]
fn it_fits_grafana_s_schema() {
    let outcome = type_check(DASHBOARD);
    assert_eq!(outcome.status, 0, "{}", outcome.stdout);
    for (right, wrong) in
        [("gridPos", "gridPosition"), ("stepAfter", "stepLater"), ("colorMode", "colourMode")]
    {
        assert!(
            type_check(&DASHBOARD.replace(right, wrong)).stdout.contains(wrong),
            "{wrong} passes"
        );
    }
}

#[test]
#[ignore = "needs prometheus"]
fn every_query_returns_data() {
    let scenario = Scenario::with_ssh_open();
    scenario.write("main.tf", "output \"name\" {\n  value = 1\n}\n");
    let daemon = scenario.serve(&["--repo", "."]);
    let prometheus = Prometheus::start(&scenario, &[&daemon.address], None);
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();

    let panels =
        dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        for (project, severity) in [(".*", ".*"), (PROJECT, "(critical|warning)")] {
            let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
            prometheus.wait_for(&query.replace("$project", project).replace("$severity", severity));
        }
    }

    let variables = dashboard["templating"]["list"].as_array().unwrap();
    let argument = |name: &str, function: &str| {
        let query = variables.iter().find(|variable| variable["name"] == name).unwrap()["query"]
            .as_str()
            .unwrap();
        query.strip_prefix(function).unwrap().strip_suffix(')').unwrap()
    };
    let (metric, label) = argument("project", "label_values(").split_once(", ").unwrap();
    assert_eq!(prometheus.query(metric)[0]["metric"][label], PROJECT);
    assert_eq!(
        prometheus.query(argument("url", "query_result("))[0]["metric"]["external_url"],
        "http://localhost:9843"
    );
}
