//! Puts the report together from what the store knows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::scope::ScopeStatus;
use super::scopes::{Scopes, is_watched};
use super::sources::Sources;
use super::stacks::WatchedStack;
use super::state::WatchedState;
use crate::lifecycle::{Now, STATE_TIMEOUT};
use crate::model::text::{counted, listed};
use crate::model::{Gap, Health, Notice, NoticeKind, Report, Scope, SourceStatus, SourceType};
use crate::terraform::Contents;

const WAIT: &str = "wait for the first scan";

pub(super) fn build(sources: &Sources, scopes: &Scopes, is_ready: bool, now: &Now) -> Report {
    let config = &sources.config;
    let health = Health {
        interval_seconds: config.interval.as_secs_f64(),
        scans: scopes.scans,
        states_parsed: sources.states_parsed,
        external_url: config.external_url.clone(),
        shard: config.shard.map(|shard| (shard.index, shard.count)),
        ..Health::default()
    };
    let mut report = Report { health, ready: is_ready, ..Report::default() };
    add_stacks(&mut report, sources);
    add_states(&mut report, sources, now);
    add_discovery(&mut report, sources);
    add_scopes(&mut report, sources, scopes, now);
    if is_ready
        && report.gaps.is_empty()
        && report.coverage.states.iter().all(|it| it.resources == 0)
    {
        report.gaps.push(Gap::new(
            listed(sources.stacks.all.iter().map(|stack| &stack.name)),
            "the states hold no cluster, node pool or firewall rule, so there is nothing to check",
            "name the state that declares them, and check the workspace",
        ));
    }
    report.gaps.sort();
    report.gaps.dedup();
    report.complete = is_ready && report.gaps.is_empty();
    report.notices.extend(config.policy.expired_rules(now.wall));
    // A rule that matches nothing here may match what was not read, or what another shard reads.
    if report.complete && config.shard.is_none() {
        report.notices.extend(unused_rules(&report, sources, scopes, now));
    }
    report.notices.sort();
    report
}

fn status(
    source_type: SourceType,
    source: Arc<str>,
    up: bool,
    last_success: Option<Timestamp>,
) -> SourceStatus {
    SourceStatus { source_type, project: None, source, up, last_success }
}

fn add_stacks(report: &mut Report, sources: &Sources) {
    let stacks = &sources.stacks;
    // Several stacks may name one source or one folder, and each has one status.
    let mut empty = BTreeMap::new();
    let mut code = BTreeMap::new();
    for stack in &stacks.all {
        if !stack.listing.is_tried() {
            report.gaps.push(Gap::new(&stack.name, "it has not been read yet", WAIT));
            continue;
        }
        report.gaps.extend(stack.listing.gap().into_iter().chain(stack.code.gap()).cloned());
        report.gaps.extend(stack.states.values().filter_map(|it| it.contents.gap()).cloned());
        if stack.states.is_empty() && stacks.find(&stack.name).is_none() {
            empty.insert(&stack.name, stack.listing.last_success);
        }
        if let Some(folder) = &stack.config.code {
            let (up, _) = code.entry(folder).or_insert((true, stack.code.last_success));
            *up &=
                stack.code.gap().is_none() && stack.states.values().all(|it| it.code_gap.is_none());
        }
    }
    for (source, last_success) in empty {
        report.sources.push(status(SourceType::State, source.clone(), false, last_success));
    }
    for (folder, (up, last_success)) in code {
        let folder = folder.display().to_string().into();
        report.sources.push(status(SourceType::Code, folder, up, last_success));
    }
}

fn add_states(report: &mut Report, sources: &Sources, now: &Now) {
    let stacks = &sources.stacks;
    let ids = stacks.distinct((0..stacks.all.len()).flat_map(|stack| stacks.ids_in(stack)));
    let mut not_checked: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (stack, state) in ids.iter().filter_map(|id| stacks.get(id)) {
        if let Some(contents) = add_state(report, stack, state, now) {
            add_contents(report, &state.url, contents);
            for what in &contents.not_checked {
                not_checked.entry(what).or_default().push(&state.url);
            }
        }
    }
    report.notices.extend(not_checked.into_iter().map(|(what, states)| Notice {
        kind: NoticeKind::NotChecked,
        scope: what.to_owned(),
        message: format!("not checked; it is in {}", listed(states)),
    }));
}

/// Adds the state's status and gaps, and gives its contents if they are fresh.
fn add_state<'a>(
    report: &mut Report,
    stack: &WatchedStack,
    state: &'a WatchedState,
    now: &Now,
) -> Option<&'a Contents> {
    let is_late = state.outdated_since.is_some_and(|since| now.instant >= since + STATE_TIMEOUT);
    if state.contents.gap().is_none() && (is_late || !(state.contents.is_tried() || report.ready)) {
        report.gaps.push(Gap::new(
            &state.url,
            "it is still being read",
            "wait; if that lasts, check the network",
        ));
    }
    if !state.contents.is_tried() {
        return None;
    }
    report.gaps.extend(state.code_gap.clone());
    if state.is_code_withheld() {
        report.notices.push(Notice {
            kind: NoticeKind::NotChecked,
            scope: state.url.to_string(),
            message: "it shares no address or Google name with the code, so it is taken to be an \
                      empty workspace or another root's state, and is judged without code"
                .into(),
        });
    }
    let contents = state.contents.fresh().filter(|_| !stack.is_failing(state));
    let up = contents.is_some_and(|contents| contents.unreadable.is_empty());
    report.sources.push(status(
        SourceType::State,
        state.url.clone(),
        up,
        state.contents.last_success,
    ));
    contents.map(Arc::as_ref)
}

fn add_contents(report: &mut Report, url: &str, contents: &Contents) {
    for instance in &contents.unreadable {
        let fix = "run `terraform apply -refresh-only`, which writes the resource again";
        report.gaps.push(Gap::new(
            format!("{} in {url}", instance.address),
            &instance.problem,
            fix,
        ));
    }
    report.notices.extend(contents.tainted.iter().map(|address| {
        Notice {
            kind: NoticeKind::NotChecked,
            scope: format!("{address} in {url}"),
            message:
                "it is tainted, so the next apply replaces it; until then any difference is only \
                  info"
                    .into(),
        }
    }));
    let unevaluated = &contents.coverage.unevaluated;
    if let Some(first) = unevaluated.first() {
        let message = format!(
            "state stands in for {} of the code that could not be evaluated, such as {}: {}",
            counted(unevaluated.len(), "part"),
            first.at,
            first.reason
        );
        report.notices.push(Notice { kind: NoticeKind::Unevaluated, scope: url.into(), message });
    }
    report.coverage.attributes_compared += contents.coverage.attributes_compared;
    report.coverage.attributes_from_code += contents.coverage.attributes_from_code;
    report.coverage.states.push(contents.coverage.clone());
}

fn add_discovery(report: &mut Report, sources: &Sources) {
    for parent in &sources.discovery.parents {
        let projects = &parent.projects;
        if projects.is_tried() {
            report.gaps.extend(projects.gap().cloned());
            let up = projects.gap().is_none();
            report.sources.push(status(
                SourceType::Api,
                parent.name.clone(),
                up,
                projects.last_success,
            ));
        } else {
            let what = format!("the projects under {}", parent.name);
            report.gaps.push(Gap::new(what, "they have not been listed yet", WAIT));
        }
    }
}

fn add_scopes(report: &mut Report, sources: &Sources, scopes: &Scopes, now: &Now) {
    let mut unscanned = Vec::new();
    for (scope, status) in &scopes.all {
        for finding in status.findings.shown() {
            match finding.ignored_because {
                None => report.findings.push(finding.clone()),
                Some(_) => report.ignored.push(finding.clone()),
            }
        }
        if !is_watched(scope, sources) {
            continue;
        }
        match status.concluded_at {
            Some(_) => add_scope(report, scope, status),
            None => unscanned.push(scope.label()),
        }
    }
    if report.inventory.is_empty() {
        report.scanned_at = now.wall;
    }
    if !unscanned.is_empty() {
        let reason = format!("not scanned yet: {}", listed(&unscanned));
        report.gaps.push(Gap::new(counted(unscanned.len(), "project"), reason, WAIT));
    }
    report.findings.sort_by(|a, b| a.rank().cmp(&b.rank()));
    report.ignored.sort_by(|a, b| a.rank().cmp(&b.rank()));
    report.inventory.sort_by(|a, b| a.scope.label().cmp(b.scope.label()));
}

fn add_scope(report: &mut Report, scope: &Scope, scanned: &ScopeStatus) {
    report.scanned_at = report.scanned_at.max(scanned.scanned_at.unwrap_or_default());
    report.gaps.extend_from_slice(&scanned.gaps);
    if let Some(scan) = &scanned.last_scan {
        report.notices.extend_from_slice(&scan.diff.shortfall.notices);
    }
    report.inventory.extend(scanned.inventory.clone());
    report.sources.extend(scanned.services.iter().map(|(service, it)| SourceStatus {
        project: scope.project().cloned(),
        ..status(SourceType::Api, <&str>::from(service).into(), it.up, it.last_success)
    }));
    report.coverage.projects += usize::from(scope.project().is_some());
    for (terraform_type, count) in &scanned.checked {
        *report.coverage.resources.entry(terraform_type).or_default() += count;
    }
    let slowest = &mut report.health.scan_duration_seconds;
    *slowest = slowest.max(scanned.took.as_secs_f64());
}

fn unused_rules(report: &Report, sources: &Sources, scopes: &Scopes, now: &Now) -> Vec<Notice> {
    let policy = &sources.config.policy;
    let scans = scopes.all.values().filter_map(|status| status.last_scan.as_ref());
    let expectations: BTreeSet<usize> =
        scans.flat_map(|it| &it.diff.used_expectations).copied().collect();
    let ignores = report.ignored.iter().flat_map(|it| {
        policy.ignores_matching(&it.resource, it.kind, it.attribute.as_deref(), now.wall)
    });
    policy.unused_rules(&expectations, &ignores.collect(), now.wall)
}
