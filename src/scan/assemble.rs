//! Puts the report together from what the engine knows of each stack and each project.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::engine::Engine;
use super::fleet::distinct_states;
use super::stack::gap;
use super::tracker::is_open;
use crate::model::text::{counted, listed};
use crate::model::{ApiCalls, Health, Notice, NoticeKind, Report, SourceStatus, SourceType};
use crate::resolve::PolicyUse;

pub(super) fn report(engine: &Engine) -> Report {
    let config = &engine.context.config;
    let mut report =
        Report { health: health(engine), ready: engine.is_settled, ..Report::default() };
    add_stacks(engine, &mut report);
    add_states(engine, &mut report);
    add_discovery(engine, &mut report);
    let policy_use = add_projects(engine, &mut report);
    if report.ready
        && report.gaps.is_empty()
        && report.coverage.states.iter().all(|state| state.resources == 0)
    {
        let reason =
            "the states hold no cluster, node pool or firewall rule, so there is nothing to check";
        let fix = "name the state that declares them, and check the workspace";
        report.gaps.push(gap(listed(&engine.context.sources), reason, fix));
    }
    report.gaps.sort();
    report.gaps.dedup();
    report.complete = report.ready && report.gaps.is_empty();
    // A rule that matches nothing here may match what could not be read, or what another shard reads.
    let whole_use = Some(&policy_use).filter(|_| report.complete && config.shard.is_none());
    report.notices.extend(config.policy.idle_rules(whole_use, engine.context.now()));
    report.notices.sort();
    report
}

fn source(
    source_type: SourceType,
    source: Arc<str>,
    up: bool,
    last_success: Option<jiff::Timestamp>,
) -> SourceStatus {
    SourceStatus { source_type, project: None, source, up, last_success }
}

fn add_stacks(engine: &Engine, report: &mut Report) {
    let (mut code, mut unlisted) = (BTreeMap::new(), BTreeMap::new());
    for ((stack, loaded), origin) in
        engine.context.config.stacks.iter().zip(&engine.stacks).zip(&engine.context.sources)
    {
        if !loaded.is_tried() {
            report.gaps.push(gap(origin, "it has not been read yet", "wait for the first scan"));
            continue;
        }
        report.gaps.extend(loaded.failure.iter().chain(&loaded.code_failure).cloned());
        if loaded.states.is_empty() {
            unlisted.insert(origin.to_string(), loaded.last_listed);
        }
        if let Some(folder) = &stack.code {
            let up = loaded.code_failure.is_none()
                && loaded.states.iter().all(|state| state.code_failure.is_none());
            code.entry(folder.display().to_string()).or_insert((up, loaded.code_last_loaded)).0 &=
                up;
        }
    }
    unlisted.retain(|origin, _| !engine.fleet.watched_states.contains(origin.as_str()));
    report.sources.extend(
        unlisted
            .into_iter()
            .map(|(origin, last)| source(SourceType::State, origin.into(), false, last)),
    );
    report.sources.extend(
        code.into_iter()
            .map(|(folder, (up, last))| source(SourceType::Code, folder.into(), up, last)),
    );
}

fn add_states(engine: &Engine, report: &mut Report) {
    let mut not_checked: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (stack, state) in distinct_states(&engine.stacks) {
        let contents =
            state.contents.as_ref().filter(|_| stack.failure.is_none() && state.failure.is_none());
        let last_success =
            state.failure.as_ref().map_or(stack.last_listed, |failure| failure.last_success);
        let up = contents.is_some_and(|contents| contents.unreadable.is_empty());
        report.sources.push(source(SourceType::State, state.url.clone(), up, last_success));
        report.gaps.extend(
            state.failure.iter().map(|failure| &failure.gap).chain(&state.code_failure).cloned(),
        );
        let Some(contents) = contents else { continue };

        let fix = "run `terraform apply -refresh-only`, which writes the resource again";
        report.gaps.extend(
            contents
                .unreadable
                .iter()
                .map(|(address, problem)| gap(format!("{address} in {}", state.url), problem, fix)),
        );
        contents
            .not_checked
            .iter()
            .for_each(|what| not_checked.entry(what).or_default().push(&state.url));
        report.notices.extend(contents.tainted.iter().map(|address| Notice {
            kind: NoticeKind::NotChecked,
            scope: format!("{address} in {}", state.url),
            message: "it is tainted, so the next apply replaces it; until then any difference is only info".into(),
        }));
        let unevaluated = &contents.coverage.unevaluated;
        if let Some(first) = unevaluated.first() {
            let count = counted(unevaluated.len(), "part");
            let message = format!(
                "state stands in for {count} of the code that could not be evaluated, such as {}: {}",
                first.at, first.reason
            );
            report.notices.push(Notice {
                kind: NoticeKind::Unevaluated,
                scope: state.url.to_string(),
                message,
            });
        }
        report.coverage.attributes_from_code += contents.coverage.attributes_from_code;
        report.coverage.states.push(contents.coverage.clone());
    }
    report.notices.extend(not_checked.into_iter().map(|(what, states)| Notice {
        kind: NoticeKind::NotChecked,
        scope: what.to_owned(),
        message: format!("not checked; it is in {}", listed(states)),
    }));
}

fn add_discovery(engine: &Engine, report: &mut Report) {
    for name in &engine.context.config.parents {
        let Some(parent) = engine.discovery.parents.get(name) else {
            report.gaps.push(gap(
                format!("the projects under {name}"),
                "they have not been listed yet",
                "wait for the first scan",
            ));
            continue;
        };
        report.gaps.extend(parent.failure.clone());
        report.sources.push(source(
            SourceType::Api,
            name.as_str().into(),
            parent.failure.is_none(),
            parent.last_success,
        ));
    }
}

fn add_projects(engine: &Engine, report: &mut Report) -> PolicyUse {
    let (mut policy_use, mut unscanned) = (PolicyUse::default(), Vec::new());
    for (project, record) in &engine.records {
        for finding in record.tracker.known().values() {
            if is_open(finding) { &mut report.findings } else { &mut report.ignored }
                .push(finding.clone());
        }
        let Some(scanned_at) = record.scanned_at else {
            unscanned.extend(engine.fleet.scopes.contains_key(project).then_some(project));
            continue;
        };
        report.scanned_at = report.scanned_at.max(scanned_at);
        report.gaps.extend_from_slice(&record.gaps);
        report.notices.extend_from_slice(&record.notices);
        report.inventory.push(record.inventory.clone());
        report.sources.extend(record.apis.iter().map(|(service, status)| SourceStatus {
            project: Some(project.clone()),
            ..source(SourceType::Api, <&str>::from(service).into(), status.up, status.last_success)
        }));
        report.coverage.projects += 1;
        record
            .checked
            .iter()
            .for_each(|(kind, count)| *report.coverage.resources.entry(kind).or_default() += count);
        report.health.scan_duration_seconds =
            report.health.scan_duration_seconds.max(record.took.as_secs_f64());
        policy_use.merge(&record.policy_use);
    }
    if report.coverage.projects == 0 {
        report.scanned_at = engine.context.now();
    }
    if !unscanned.is_empty() {
        report.ready = false;
        report.gaps.push(gap(
            counted(unscanned.len(), "project"),
            format!("not scanned yet: {}", listed(unscanned)),
            "wait for the first scan",
        ));
    }
    report.findings.sort_by(|a, b| a.rank().cmp(&b.rank()));
    report.ignored.sort_by(|a, b| a.rank().cmp(&b.rank()));
    policy_use
}

fn health(engine: &Engine) -> Health {
    let (config, counters) = (&engine.context.config, engine.context.google.counters());
    Health {
        interval_seconds: config.interval.as_secs_f64(),
        scans: engine.scans,
        states_parsed: engine.context.states_parsed.load(Ordering::Relaxed),
        api_calls: counters
            .iter()
            .map(|it| ApiCalls { api: it.api.name(), requests: it.requests, failures: it.failures })
            .collect(),
        external_url: config.external_url.clone(),
        shard: config.shard.map(|shard| (shard.index, shard.count)),
        ..Health::default()
    }
}
