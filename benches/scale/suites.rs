//! What is measured, and the limit on each figure.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Goals;
use crate::daemon::{Daemon, wait_until};
use crate::fleet::{Cost, Fleet, Layout, scaled};
use crate::shared_vpc::CLUSTERS_PER_PROJECT;

/// 10,000 clusters, 30,000 pools, 100,000 rules and 10,000 findings.
const FULL: usize = 2000;
const WITH_CODE: [&str; 2] = ["--code", "code"];

fn print(what: &str, cost: Cost) {
    println!("  {what}: {cost}");
}

pub fn cold(goals: &mut Goals) {
    for layout in [Layout::Spread, Layout::OneState, Layout::OneProject] {
        let [(tenth, _), (full, state_mib)] = [FULL / 10, FULL].map(|units| {
            let fleet = Fleet::new(layout, units);
            let cost = fleet.time_check(&["--output", "json"]);
            print(
                &format!(
                    "{layout:?}, {} clusters, largest state {:.1} MiB",
                    units * 5,
                    fleet.largest_state_mib
                ),
                cost,
            );
            (cost, fleet.largest_state_mib)
        });
        // One project's rules come in 200 pages, one after another, which alone take 10 s at this
        // latency.
        if layout != Layout::OneProject {
            goals.at_most(&format!("{layout:?}, seconds"), full.wall, 8.0);
        }
        goals.at_most(&format!("{layout:?}, MiB"), full.peak_mib, 1024.0 + state_mib);
        goals.at_most(&format!("{layout:?}, growth in time"), full.wall / tenth.wall, 12.0);
        goals.at_most(
            &format!("{layout:?}, growth in memory"),
            full.peak_mib / tenth.peak_mib,
            12.0,
        );
    }
}

pub fn repository(goals: &mut Goals) {
    let [tenth, full] = [FULL / 10, FULL].map(|units| {
        let fleet = Fleet::of_terragrunt(scaled(units));
        let cost = fleet.time_check(&["--output", "json"]);
        print(&format!("{} Terragrunt units", fleet.units), cost);
        cost
    });
    goals.at_most("growth in time", full.wall / tenth.wall, 12.0);
    goals.at_most("growth in CPU", full.cpu / tenth.cpu, 12.0);
    goals.at_most("growth in memory", full.peak_mib / tenth.peak_mib, 12.0);
}

pub fn shared_vpc(goals: &mut Goals) {
    let [tenth, full] = [30, 300].map(|projects| {
        let fleet = Fleet::of_shared_vpc(scaled(projects));
        let clusters = fleet.units * CLUSTERS_PER_PROJECT;
        let size = format!("{clusters} clusters and {} rules", 10 * clusters);
        let check = fleet.time_check(&["--output", "json"]);
        print(&format!("{size}, check"), check);
        let exposure = fleet.time_exposure(clusters);
        print(&format!("{size}, exposure"), exposure);
        (check, exposure)
    });
    goals.at_most("check, growth in CPU", full.0.cpu / tenth.0.cpu, 12.0);
    goals.at_most("exposure, growth in CPU", full.1.cpu / tenth.1.cpu, 12.0);
}

pub fn formats(_: &mut Goals) {
    for units in [1, 70, FULL] {
        let fleet = Fleet::new(Layout::Spread, units);
        for format in ["table", "json", "markdown"] {
            print(
                &format!("{} clusters, {format}", units * 5),
                fleet.time_check(&["--output", format]),
            );
        }
        print(&format!("{} clusters, table, with code", units * 5), fleet.time_check(&WITH_CODE));
    }
}

pub fn rescan(goals: &mut Goals) {
    let fleet = Fleet::new(Layout::Spread, FULL);
    let interval = Duration::from_secs(20);
    let daemon = Daemon::start(&fleet, &["--interval", "20s", "--no-audit-log"]);
    let first = daemon.cpu_seconds();
    // Half an interval lets the history catch up with the first scan.
    std::thread::sleep(interval / 2);
    let scans = daemon.metric("gke_drift_scans_total");
    let parsed = daemon.metric("gke_drift_states_parsed_total");
    let cpu = daemon.cpu_seconds();
    let history = daemon.history_bytes();
    std::thread::sleep(interval * 2);
    let cpu = daemon.cpu_seconds() - cpu;
    let rescan = cpu * fleet.units as f64 / (daemon.metric("gke_drift_scans_total") - scans);
    println!("  first scan {first:.2} CPU s, a rescan {rescan:.2} CPU s");
    goals.at_most("a rescan's share of the first scan's CPU", rescan / first, 0.5);
    goals.at_most(
        "states parsed again",
        daemon.metric("gke_drift_states_parsed_total") - parsed,
        0.0,
    );
    goals.at_most("bytes of history written", daemon.history_bytes().abs_diff(history) as f64, 0.0);
}

pub fn http(goals: &mut Goals) {
    let fleet = Fleet::new(Layout::Spread, FULL);
    // Polls are spread over the interval, so a scan is always running, here at six times the
    // default pace.
    let daemon = Daemon::start(&fleet, &["--interval", "10s"]);
    let page: Value =
        serde_json::from_str(&daemon.get("/api/v1/findings?project=unit-1234").unwrap()).unwrap();
    let id = page["findings"][0]["id"].as_str().unwrap();
    let paths = [
        ("/metrics", Some(200.0)),
        ("/api/v1/findings?severity=critical&check=firewall_ranges", Some(20.0)),
        ("/api/v1/findings?q=unit-1999+rule44", Some(20.0)),
        (&format!("/api/v1/findings/{id}"), Some(20.0)),
        ("/api/v1/resources?project=unit-1999", Some(20.0)),
        ("/api/v1/events?project=unit-0007", Some(20.0)),
        ("/", Some(20.0)),
        ("/?severity=critical&q=unit-19", Some(20.0)),
        (&format!("/findings/{id}"), Some(20.0)),
        ("/fleet", Some(20.0)),
        ("/history", Some(20.0)),
        ("/coverage", Some(20.0)),
        ("/api/v1/report", None),
    ];
    for (path, limit) in paths {
        let time = |_| {
            std::thread::sleep(Duration::from_millis(10));
            let began = Instant::now();
            daemon.get(path).unwrap();
            began.elapsed().as_secs_f64() * 1000.0
        };
        let mut times: Vec<f64> = (0..if limit.is_some() { 300 } else { 10 }).map(time).collect();
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        let worst = times[times.len() * 99 / 100];
        match limit {
            Some(limit) => goals.at_most(
                &format!("{path}, median {median:.1} ms, 99th percentile"),
                worst,
                limit,
            ),
            None => println!("  {path}, median {median:.1} ms, slowest of ten: {worst:.2}"),
        }
    }
}

pub fn memory(goals: &mut Goals) {
    let fleet = Fleet::new(Layout::Spread, FULL / 10);
    let daemon = Daemon::start(&fleet, &[&["--interval", "500ms"][..], &WITH_CODE].concat());
    let after = |scans: usize| {
        wait_until(Duration::from_secs(1), || {
            daemon.metric("gke_drift_scans_total") >= (scans * fleet.units) as f64
        });
        daemon.resident_mib()
    };
    let early = after(20);
    let late = after(220);
    println!(
        "  {} clusters: {early:.0} MiB after 20 scans, {late:.0} MiB after 220",
        fleet.units * 5
    );
    goals.at_most("growth in memory over 200 scans", late / early, 1.1);
}
