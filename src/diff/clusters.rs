//! Each declared or live cluster, its pools aside.

use std::collections::BTreeSet;

use compact_str::ToCompactString;
use serde_json::Value as Json;

use super::observation::{Service, Sighting, Unread};
use super::sheet::Sheet;
use super::version::Versions;
use crate::model::{
    Check, ClusterInfo, DeclaredBy, Finding, Gap, Kind, ResourceName, ResourceType, Standing,
    Version,
};
use crate::projection::LiveCluster;
use crate::resolve::{Claim, Declaration, Floor, Interest, Ownership};

const MASTER_VERSION: &str = "master_version";

pub(super) fn judge(sheet: &mut Sheet<'_>) {
    let (declared, live) = (sheet.evidence.declared, sheet.evidence.live);
    let scope = format!("projects/{} clusters", declared.project);
    let in_clusters = declared.resources.keys().filter(|name| name.cluster_name().is_some());
    // An expectation declares too, wherever there can be clusters at all.
    let can_have_any = live.clusters.as_ref().is_err_and(|unread| !unread.api_is_off);
    let is_declared = in_clusters.clone().next().is_some()
        || (can_have_any && sheet.evidence.policy.expects_clusters_in(&declared.project));
    sheet.account_for(Service::Container, &scope, &live.clusters, is_declared);

    for (project, listing) in sheet.evidence.guests {
        // Word for word the guest's own gap, so that the report has it once, whichever shard the guest is on.
        if let Err(Unread { reason, fix, .. }) = listing.clone() {
            let scope = format!("projects/{project} clusters");
            sheet.judgement.gaps.push(Gap { scope, reason, fix, project: Some(project.clone()) });
        }
    }
    if let Ok(listed) = &live.clusters {
        let unseen = in_clusters.filter(|name| matches!(live.attributes(name), Sighting::Unknown));
        let mut zones: BTreeSet<&str> =
            unseen.filter_map(|name| listed.silent_zone_of(name)).collect();
        if declared.interest == Interest::Named {
            zones.extend(listed.silent_zones.iter().map(String::as_str));
        }
        for zone in zones {
            let reason = format!("GKE could not list the clusters in {zone}");
            let fix = "try again; if it lasts, see Google Cloud's status page".to_owned();
            sheet.gap(
                Service::Container,
                scope.clone(),
                &Unread { reason, fix, api_is_off: false },
            );
        }
        for (name, cluster) in &listed.items {
            judge_live(sheet, name, cluster, declared.resources.get(name));
        }
    }
    for (name, ownership) in declared.of_type(ResourceType::Cluster) {
        if let Ownership::Owned(owners) = ownership {
            sheet.conflict(owners);
        }
        match (Sighting::of(&live.clusters, name), ownership) {
            (Sighting::Live(_), _) => {}
            (Sighting::Absent, Ownership::Owned(owners)) => sheet.missing(&owners[0]),
            _ => sheet.list(name, Standing::Unknown, Some(ownership.first())),
        }
    }
}

fn judge_live(
    sheet: &mut Sheet<'_>,
    name: &ResourceName,
    cluster: &LiveCluster,
    ownership: Option<&Ownership>,
) {
    let owner = ownership.map(|ownership| &**ownership.first());
    let owners = match ownership {
        Some(Ownership::Owned(owners)) if owners[0].claim != Claim::Deposed => {
            sheet.list(name, Standing::Managed, owner);
            Some(&owners[..])
        }
        Some(_) => {
            sheet.list(name, Standing::Unknown, owner);
            None
        }
        // Expectations hold for the whole fleet, whether Terraform knows of a cluster or not.
        None => sheet.draft_unmanaged(name).map(|finding| sheet.add(finding)).map(|()| &[][..]),
    };
    let wanted = wanted_version(sheet, name, owner);
    if let Some(entry) = sheet.judgement.inventory.last_mut() {
        entry.cluster = Some(Box::new(ClusterInfo {
            master_version: cluster.master_version.clone(),
            declared_version: wanted
                .as_ref()
                .filter(|it| !it.is_sensitive)
                .map(|it| it.version.to_compact_string()),
            release_channel: cluster.release_channel.clone(),
        }));
    }
    if let Some(owners) = owners {
        sheet.compare(name, owners, &cluster.attributes);
        judge_version(sheet, name, cluster, owner, wanted);
    }
}

/// An expectation's version, else the floor in the code or the state.
fn wanted_version(
    sheet: &mut Sheet<'_>,
    name: &ResourceName,
    owner: Option<&Declaration>,
) -> Option<Floor> {
    let expected = sheet.expected_of(name);
    match expected.as_ref().map_or("", |expected| {
        expected.get_or_zero(&crate::catalog::keys::cluster::MASTER_VERSION).as_text()
    }) {
        "" => owner?.cluster.as_ref()?.floor.clone(),
        // `latest` is no version, and so ends the search with none.
        text => Some(Floor {
            version: text.parse().ok()?,
            declared_by: DeclaredBy::Expectation,
            at: None,
            is_sensitive: false,
        }),
    }
}

fn judge_version(
    sheet: &mut Sheet<'_>,
    name: &ResourceName,
    cluster: &LiveCluster,
    owner: Option<&Declaration>,
    wanted: Option<Floor>,
) {
    let recorded = owner.and_then(|owner| owner.cluster.as_ref()?.recorded_version);
    let live: Version = match cluster.master_version.parse() {
        Ok(live) => live,
        Err(_) if wanted.is_none() && recorded.is_none() => return,
        Err(error) => {
            let fix = "wait until the cluster is running; if it is, upgrade gke-drift".to_owned();
            let unread = Unread { reason: error.to_string(), fix, api_is_off: false };
            sheet.gap(Service::Container, format!("{name} {MASTER_VERSION}"), &unread);
            return sheet.leave_undecided(name, Kind::Changed, Some(MASTER_VERSION));
        }
    };
    let declared = wanted.as_ref().map(|wanted| (wanted.version, wanted.declared_by));
    let versions =
        Versions { declared, recorded, initial: cluster.initial_version.parse().ok(), live };
    let Some(departure) = versions.departure() else { return };

    let draft = sheet.draft(name, Kind::Changed, Some(MASTER_VERSION), owner);
    let floor = wanted.filter(|wanted| {
        (wanted.version, wanted.declared_by) == (departure.from, departure.declared_by)
    });
    let redacted = floor.as_ref().is_some_and(|floor| floor.is_sensitive);
    let mut finding = Finding {
        check: Check::MasterVersion,
        severity: departure.severity,
        code: floor.and_then(|floor| floor.at).or(draft.code.clone()),
        declared: departure.from.to_string().into(),
        live: cluster.master_version.as_str().into(),
        declared_by: Some(departure.declared_by),
        summary: format!("{} {}", name.short(), departure.summary),
        state_agrees: recorded == Some(live),
        witnessed: recorded.is_some_and(|recorded| recorded != live),
        ..draft
    };
    if redacted {
        let summary =
            format!("{} is not on its declared version, which is marked sensitive", name.short());
        finding = Finding { summary, declared: Json::Null, live: Json::Null, redacted, ..finding };
    }
    let covers_floor =
        |path: &Vec<String>| path.first().is_none_or(|first| first == "min_master_version");
    sheet.add_departure(
        finding,
        owner,
        owner.is_some_and(|owner| owner.ignore_changes().iter().any(covers_floor)),
    );
}
