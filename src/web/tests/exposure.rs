use super::api::walk;
use super::*;
use crate::model::exposure::*;

/// Gives one answer to every question.
#[derive(Debug)]
struct Fixed(Exposure);

impl Firewalls for Fixed {
    fn exposure(&self, _: &Question) -> Exposure {
        self.0.clone()
    }
}

pub(super) fn answering(
    clusters: Vec<ClusterExposure>,
    gaps: Vec<Gap>,
) -> Option<Arc<dyn Firewalls>> {
    Some(Arc::new(Fixed(Exposure { clusters, gaps })))
}

/// A cluster whose nodes each of these rules opens. All its other names are the project's.
pub(super) fn exposed(project: &str, rules: &[&str], summary: &str) -> ClusterExposure {
    let name = ResourceName::cluster(project, "us-east1", project).unwrap();
    let admitted = Arc::new(Admitted { summary: summary.to_owned(), ..Admitted::default() });
    let rows = rules.iter().map(|rule| ExposureRow {
        rule: Some(ResourceName::firewall(project, rule).unwrap()),
        rule_owner: Some(if *rule == "hand" { RuleOwner::Nobody } else { RuleOwner::Terraform }),
        pools: vec![project.into()],
        ..ExposureRow::new(&name, ExposureTarget::Nodes, admitted.clone())
    });
    ClusterExposure { rows: rows.collect(), name, unknown: Vec::new(), private_nodes: false }
}

#[tokio::test]
async fn paging_and_filters_reach_every_row() {
    let clusters =
        vec![exposed("p", &["a", "a", "a", "hand"], "tcp:22"), exposed("q-two", &["b"], "icmp")];
    let site = Site::of(Report { firewalls: answering(clusters, Vec::new()), ..report([]) }).await;
    for (query, expected) in [
        ("", &["a", "a", "a", "hand", "b"][..]),
        ("project=q-two", &["b"]),
        ("rule_owner=nobody", &["hand"]),
        ("q=ICMP+two", &["b"]),
        ("target=control_plane", &[]),
    ] {
        assert_eq!(walk(&site, "exposure", query, "rule").await, expected, "{query}");
    }
    for (query, parameter) in [("port=22", "port"), ("from=everywhere", "from"), ("from=", "from")]
    {
        let (status, body) = site.get(&format!("/api/v1/exposure?{query}")).await;
        assert!(status == 400 && body.contains(&format!("`{parameter}` must be")), "{body}");
    }
}

#[tokio::test]
async fn a_gap_in_the_answer_is_shown_though_the_report_is_complete() {
    let cluster = ClusterExposure::unread(&exposed("p", &[], "").name);
    let gaps = vec![Gap::new("main", "its policies could not be read", "grant it")];
    let site = Site::of(Report { firewalls: answering(vec![cluster], gaps), ..report([]) }).await;
    assert_eq!(site.json("/api/v1/exposure").await["complete"], false);
    let page = site.text("/exposure").await;
    assert!(page.contains("its policies could not be read") && !page.contains("Closed"));
}
