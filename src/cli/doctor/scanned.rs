//! What one real scan shows about each state and project.

use std::collections::{BTreeMap, BTreeSet};

use super::{Diagnosis, DiagnosisStatus};
use crate::catalog;
use crate::model::text::{counted, listed};
use crate::model::{Basis, NoticeKind, Report, SourceType, Standing, StateCoverage};

/// How many pieces of unevaluated code are quoted for one state.
const QUOTED: usize = 3;

pub(super) fn diagnoses(report: &Report) -> Vec<Diagnosis> {
    let mut working_apis: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for source in
        report.sources.iter().filter(|source| source.up && source.source_type == SourceType::Api)
    {
        working_apis
            .entry(source.project.as_deref().unwrap_or_default())
            .or_default()
            .push(&source.source);
    }
    let states = report.coverage.states.iter().map(|coverage| state(coverage));
    let projects = working_apis.into_iter().map(|(project, apis)| {
        Diagnosis::new(
            DiagnosisStatus::Works,
            format!("project {project}"),
            format!("read {}", listed(apis)),
        )
    });
    // Each state's own entry says more about unevaluated code than the notice does.
    let notices = report.notices.iter().filter(|notice| notice.kind != NoticeKind::Unevaluated);
    let notices = notices
        .map(|notice| Diagnosis::new(DiagnosisStatus::Limited, &notice.scope, &notice.message));
    let gaps = report.gaps.iter().map(|gap| {
        Diagnosis::new(DiagnosisStatus::Failed, &gap.scope, &gap.reason).fixed_by(&gap.fix)
    });
    states.chain(projects).chain(read_on_demand(report)).chain(notices).chain(gaps).collect()
}

/// Where the types that need a permission only once they are declared were read.
fn read_on_demand(report: &Report) -> impl Iterator<Item = Diagnosis> {
    let mut projects: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for resource in report.inventory.iter().flat_map(|inventory| &inventory.resources) {
        let resource_type = resource.name.resource_type();
        if resource_type.is_read_on_demand() && resource.standing != Standing::Unknown {
            projects.entry(resource_type).or_default().insert(resource.name.scope_label());
        }
    }
    projects.into_iter().map(|(resource_type, projects)| {
        let plural = catalog::descriptor(resource_type).plural;
        Diagnosis::new(DiagnosisStatus::Works, plural, format!("read in {}", listed(projects)))
    })
}

fn state(coverage: &StateCoverage) -> Diagnosis {
    let basis = match coverage.judged_from {
        Basis::State => {
            "state alone, so drift that an apply has copied into it goes unseen".to_owned()
        }
        Basis::Code => format!(
            "its code, which declares {}",
            counted(coverage.attributes_from_code, "attribute")
        ),
    };
    let detail = format!("{}, judged from {basis}", counted(coverage.resources, "resource"));
    let mut diagnosis =
        Diagnosis::new(DiagnosisStatus::Works, format!("state {}", coverage.state), detail);
    if !coverage.unevaluated.is_empty() {
        diagnosis.status = DiagnosisStatus::Limited;
        diagnosis.details.push(format!(
            "State stands in for {} of code:",
            counted(coverage.unevaluated.len(), "piece")
        ));
        diagnosis.details.extend(
            coverage
                .unevaluated
                .iter()
                .take(QUOTED)
                .map(|piece| format!("{}: {}", piece.at, piece.reason)),
        );
    }
    diagnosis
}
