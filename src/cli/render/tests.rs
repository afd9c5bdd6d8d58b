use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::model::code::CodeLocation;
use crate::model::{
    DeclaredBy, Finding, Fix, Gap, Kind, Notice, NoticeKind, Remedy, Report, ResourceName, Severity,
};

const USUAL: Detail = Detail::From(Severity::Warning);

fn opened_rule(name: &str) -> Finding {
    let rule = ResourceName::firewall("acme-prod", name).unwrap();
    let revert = Fix { advice: "Apply the code.".into(), snippet: Some("terraform apply".into()) };
    Finding {
        severity: Severity::Critical,
        summary: format!(
            "{name} now admits the whole internet on tcp:22, where it admitted only the office \
             network"
        ),
        declared: json!(["10.20.0.0/24"]),
        live: json!(["0.0.0.0/0"]),
        declared_by: Some(DeclaredBy::Code),
        address: Some("google_compute_firewall.ssh".into()),
        code: Some(CodeLocation { file: "main.tf".into(), line: 12 }),
        remedy: Remedy { revert: Some(revert), ..Remedy::default() },
        ..Finding::new(&rule, Kind::Changed, Some("source_ranges"), Timestamp::UNIX_EPOCH)
    }
}

fn report_of(findings: impl IntoIterator<Item = Finding>) -> Report {
    Report {
        complete: true,
        findings: findings.into_iter().map(Arc::new).collect(),
        ..Report::default()
    }
}

fn gap(scope: &str, reason: &str) -> Gap {
    Gap { scope: scope.into(), reason: reason.into(), fix: "grant it".into(), project: None }
}

fn one_of_everything() -> Report {
    let cluster = ResourceName::cluster("acme-prod", "us-east1", "web").unwrap();
    let upgrade = Finding {
        severity: Severity::Info,
        summary: "GKE upgraded web".into(),
        settling: true,
        ..Finding::new(&cluster, Kind::Changed, Some("master_version"), Timestamp::UNIX_EPOCH)
    };
    Report {
        complete: false,
        ignored: vec![Arc::new(Finding {
            ignored_because: Some("vendor access".into()),
            ..opened_rule("vendor")
        })],
        notices: vec![Notice {
            kind: NoticeKind::UnusedRule,
            scope: "ignore".into(),
            message: "expired".into(),
        }],
        gaps: vec![gap(
            "projects/acme-dev clusters",
            "403: the caller lacks container.clusters.list",
        )],
        ..report_of([opened_rule("allow-ssh"), upgrade])
    }
}

/// Every piece of text in it is `text`.
fn made_of(text: &str) -> Report {
    let fix = Some(Fix { advice: text.into(), snippet: Some(text.into()) });
    let finding = Finding {
        summary: text.into(),
        declared: json!({ text: [text] }),
        address: Some(text.into()),
        ignored_because: Some(text.into()),
        remedy: Remedy { adopt: fix.clone(), revert: fix, warning: Some(text.into()) },
        ..opened_rule(&format!("a{}", text.replace('/', "")))
    };
    Report {
        ignored: vec![Arc::new(finding.clone())],
        notices: vec![Notice {
            kind: NoticeKind::History,
            scope: text.into(),
            message: text.into(),
        }],
        gaps: vec![gap(text, text)],
        ..report_of([finding])
    }
}

fn plain_table(report: &Report, detail: Detail) -> String {
    anstream::adapter::strip_str(&table(report, detail, 80)).to_string()
}

#[test]
fn the_table() {
    insta::assert_snapshot!(plain_table(&one_of_everything(), USUAL));
}

#[test]
fn the_comment() {
    insta::assert_snapshot!(markdown(&one_of_everything()));
}

#[test]
fn only_a_complete_report_is_called_clean() {
    let unread = Report { gaps: vec![gap("a.tfstate", "truncated")], ..Report::default() };
    assert!(plain_table(&report_of([]), USUAL).starts_with("No drift.\n"));
    assert!(
        !plain_table(&unread, USUAL).contains("No drift")
            && !markdown(&unread).contains("No drift")
    );
}

#[test]
fn a_clean_report_says_how_much_was_held_to_code() {
    for (from_code, share) in [(0, "0%"), (1, "under 1%"), (299, "99%"), (300, "100%")] {
        let mut report = report_of([]);
        report.coverage.attributes_compared = 300;
        report.coverage.attributes_from_code = from_code;
        let headline = format!("No drift, with {share} of the compared attributes held to code");
        assert!(plain_table(&report, USUAL).starts_with(&headline));
        assert!(markdown(&report).contains(&headline));
    }
}

#[test]
fn info_findings_are_cut_short_until_asked_for() {
    let report = report_of(
        (0..25).map(|n| Finding { severity: Severity::Info, ..opened_rule(&format!("r{n}")) }),
    );
    assert!(plain_table(&report, USUAL).contains("and 15 more findings, which --verbose lists"));
    assert_eq!(plain_table(&report, Detail::Everything).matches("terraform apply").count(), 25);
}

fn arguments_in_a_shell(command: &str) -> String {
    let script = format!("gcloud() {{ printf '<%s>' \"$@\"; }}\n{command}");
    let output = std::process::Command::new("sh").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_long_command_can_still_be_pasted() {
    for description in ["one-word", "'a few words that must stay as they are'"] {
        let command = format!(
            "gcloud compute firewall-rules update allow-ssh --project=acme \
             --description={description}"
        );
        let mut page = TerminalPage::new(60);
        page.snippet(&command);
        let shown = page.finish();
        assert_eq!(arguments_in_a_shell(&shown), arguments_in_a_shell(&command), "{shown}");
        assert_eq!(shown.lines().count() > 1, description == "one-word");
    }
}

#[test]
fn a_comment_fits_however_much_there_is_and_says_what_it_left_out() {
    let findings = (0..3000).map(|n| opened_rule(&format!("r{n}")));
    let report =
        Report { gaps: vec![gap("state", &"x".repeat(100_000)); 500], ..report_of(findings) };
    let comment = markdown(&report);
    let shown = comment.matches("**critical**").count();
    assert!(comment.len() < 65_536 && shown > 50, "{} bytes, {shown} findings", comment.len());
    assert!(comment.contains(&format!("No room for {} more findings", 3000 - shown)));
}

/// What a CommonMark parser finds outside code.
fn outside_code(markdown: &str) -> String {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let mut in_block = false;
    let mut text = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Code(_) => {}
            other if !in_block => text += &format!("{other:?}"),
            _ => {}
        }
    }
    text
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn outside_text_stays_in_code_in_a_comment(
        text in "(`{1,4}|\n|\r| |\\\\|~~~|</details>|@CANARY|\\[CANARY\\]\\(x\\)){1,12}",
    ) {
        prop_assert!(!outside_code(&markdown(&made_of(&text))).contains("CANARY"));
    }

    #[test]
    fn outside_text_cannot_steer_or_overrun_a_terminal(
        text in "(\x1b\\[2J|\r|\n|\u{9b}|\u{202e}|a{1,50}| ){1,20}",
    ) {
        let report = made_of(&text);
        let styled = table(&report, Detail::Everything, 80);
        let steers = styled.contains("\x1b[2J") || styled.contains(['\r', '\u{9b}', '\u{202e}']);
        prop_assert!(!steers);
        prop_assert!(plain_table(&report, USUAL).lines().all(|line| line.chars().count() <= 80));
    }
}
