//! How the daemon follows a repository as it changes.

use gke_drift::testing::{succeeds, wait_until};

use super::*;

const URL: &str = "https://git.example.com/repo";

#[test]
fn an_added_root_is_picked_up_and_nothing_unchanged_is_read_again() {
    let repo = Repo::new();
    repo.absorb("live/ssh/default");
    let daemon = repo.watch("repo");
    shows(&daemon, &["warning unmanaged allow-ssh"]);
    repo.root("live/ssh", &repo.ssh_code);
    shows(&daemon, &[ABSORBED]);
    settle(&daemon);
    assert_eq!(metric(&daemon, "gke_drift_states_parsed_total"), 2.0);
}

#[test]
fn a_root_that_moves_or_breaks_keeps_its_findings() {
    let repo = Repo::with_absorbed_rule();
    let daemon = repo.watch("repo");
    shows(&daemon, &[ABSORBED]);
    let live = repo.folder().join("repo/live");
    fs::rename(live.join("ssh"), live.join("rules")).unwrap();
    daemon.wait_for_report("the move", |it| {
        it["findings"][0]["code"]["file"] == "live/rules/main.tf"
    });
    shows(&daemon, &[ABSORBED]);

    let code = fs::read_to_string(live.join("rules/main.tf")).unwrap();
    repo.file("live/rules/main.tf", &format!("{code}resource {{"));
    shows_gap(&daemon, "live/rules");
    settle(&daemon);
    let report = daemon.json("/api/v1/report");
    assert_eq!(report["gaps"].as_array().unwrap().len(), 1, "{:#}", report["gaps"]);
    assert_eq!(brief(&report["findings"]), [ABSORBED]);

    repo.file("live/rules/main.tf", &code);
    shows(&daemon, &[ABSORBED]);
    assert_eq!(events(&daemon), ["opened"]);
}

#[test]
fn a_removed_root_is_a_gap_until_its_resources_are_gone_even_across_a_restart() {
    let repo = Repo::with_absorbed_rule();
    let mut daemon = repo.watch("repo");
    shows(&daemon, &[ABSORBED]);
    repo.remove("live/ssh");
    for _ in 0..2 {
        shows_gap(&daemon, "gs://states/live/ssh/default.tfstate");
        settle(&daemon);
        assert_eq!(brief(&daemon.json("/api/v1/report")["findings"]), [ABSORBED]);
        daemon.process.signal("TERM");
        daemon.process.wait();
        daemon = repo.watch("repo");
    }
    repo.delete(SSH);
    shows(&daemon, &[]);
}

#[test]
fn an_excluded_root_leaves_no_gap() {
    let repo = Repo::with_absorbed_rule();
    repo.write("drift.yaml", "repositories: [{source: repo}]\n");
    let daemon = repo.serve(&["--config", "drift.yaml", "--no-audit-log"]);
    shows(&daemon, &[ABSORBED]);
    repo.write("drift.yaml", "repositories: [{source: repo, exclude: live/ssh}]\n");
    daemon.process.signal("HUP");
    shows(&daemon, &["warning unmanaged allow-ssh"]);
    wait_until("the ending", || events(&daemon).contains(&"out_of_scope".to_owned()));
}

impl Repo {
    /// Makes the folder a Git repository, to which Git's own configuration leads [`URL`].
    fn publish(&self) {
        self.remove(".git");
        let folder = self.folder().display();
        let redirect =
            format!("[url \"file://{folder}/\"]\ninsteadOf = https://git.example.com/\n");
        let rest = "[protocol \"file\"]\nallow = always\n[user]\nname = a\nemail = a@example.com\n";
        self.write(".gitconfig", redirect + rest);
        self.git(&["init"]);
        self.commit();
    }

    fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", "Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn git(&self, arguments: &[&str]) -> String {
        succeeds(self.program("git").args(["-C", "repo"]).args(arguments)).stdout.trim().to_owned()
    }
}

#[test]
#[ignore = "needs git"]
fn commits_are_followed_and_a_failed_fetch_is_a_gap() {
    let repo = Repo::new();
    repo.file("ssh/main.tf", &repo.ssh_code);
    repo.file("ssh/terraform.tfstate", &repo.applied(json!(["0.0.0.0/0"])).to_string());
    repo.publish();
    let daemon = repo.watch(URL);
    let first = shows(&daemon, &[ABSORBED]);
    assert_eq!(first["findings"][0]["code"]["file"], "ssh/main.tf");
    assert_eq!(first["findings"][0]["state"], format!("{URL}//ssh/terraform.tfstate"));
    settle(&daemon);
    assert_eq!(metric(&daemon, "gke_drift_states_parsed_total"), 2.0);

    repo.file("README.md", "");
    let commit = repo.commit();
    daemon
        .wait_for_report("the commit", |it| it["coverage"]["repositories"][0]["commit"] == commit);
    settle(&daemon);
    assert_eq!(shows(&daemon, &[ABSORBED])["findings"], first["findings"]);

    let up =
        format!(r#"gke_drift_source_up{{source_type="repository",gcp_project="",source="{URL}"}}"#);
    fs::rename(repo.folder().join("repo"), repo.folder().join("away")).unwrap();
    let report = shows_gap(&daemon, &format!("commit {commit:.12} stays in use"));
    assert_eq!(report["findings"], first["findings"]);
    wait_until("the metric", || metric(&daemon, &up) == 0.0);
    fs::rename(repo.folder().join("away"), repo.folder().join("repo")).unwrap();

    repo.file("ssh/main.tf", &repo.ssh_code.replace("bastion", "jump"));
    repo.commit();
    let report = shows(&daemon, &[ABSORBED, "warning changed allow-ssh target_tags"]);
    assert_eq!(report["findings"][1]["origin"], "code");
}

#[test]
#[ignore = "needs git"]
fn a_checkout_that_is_not_fetched_says_so() {
    let repo = Repo::with_absorbed_rule();
    repo.publish();
    let commit = repo.commit();
    let notices = |arguments| repo.finds(arguments, &[ABSORBED])["notices"].to_string();
    assert!(!notices(&["--repo", URL]).contains("--no-fetch"));
    repo.commit();
    let offline = notices(&["--repo", URL, "--no-fetch"]);
    assert!(offline.contains(&format!("--no-fetch keeps it at commit {commit:.12}")), "{offline}");
}

#[test]
#[ignore = "needs git"]
fn a_module_that_never_comes_holds_up_no_other_root() {
    let mut repo = Repo::with_absorbed_rule();
    repo.scenario.set("GIT_SSH_COMMAND", "sh -c 'cat >/dev/null' --").set("GIT_SSH_VARIANT", "ssh");
    repo.root("live/dns", "module \"dns\" {\n  source = \"git@git.example.com:dns.git\"\n}\n");
    let daemon = repo.watch("repo");
    shows(&daemon, &[ABSORBED]);
    repo.live(SSH, |rule| rule["targetTags"] = json!(["jump"]));
    daemon.wait_for_report("the edit", |it| it["findings"].to_string().contains("target_tags"));
}

#[test]
#[ignore = "needs git"]
fn what_is_merged_and_applied_between_two_fetches_never_pages() {
    let repo = Repo::new();
    repo.root("live/ssh", &repo.ssh_code);
    repo.put_state("live/ssh/default", &sample::state(vec![repo.ssh_resource.clone()]));
    repo.publish();
    let daemon = repo.serve(&["--repo", URL, "--no-audit-log"]);
    shows(&daemon, &[]);
    for round in 1..=4 {
        let ranges = json!([format!("{round}.0.0.0/8")]);
        repo.root("live/ssh", &repo.ssh_code.replace(DECLARED, &ranges.to_string()));
        let commit = repo.commit();
        repo.put_state("live/ssh/default", &repo.applied(ranges));
        daemon.wait_for_report("the commit", |it| it.to_string().contains(&commit));
        shows(&daemon, &[]);
    }
    assert!(!daemon.get("/api/v1/events").1.contains("critical"));
}
