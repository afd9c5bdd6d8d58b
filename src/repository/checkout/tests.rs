//! Checkouts of real repositories.

use std::fs;

use super::*;
use crate::testing::{GitRepository, Scenario};

fn checkout(scenario: &Scenario, url: &str, reference: &str) -> Checkout {
    let url = GitUrl::parse(url).unwrap();
    let data_dir = scenario.folder().join("data");
    Checkout::remote(url, GitRef::parse(reference).unwrap(), &data_dir, &scenario.environment())
}

async fn fetched(checkout: &Checkout) -> Snapshot {
    let update = checkout.update().await;
    assert_eq!(update.error, None);
    update.snapshot.unwrap()
}

fn code(snapshot: &Snapshot) -> String {
    fs::read_to_string(snapshot.folder().join("main.tf")).unwrap()
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_ref_is_a_branch_a_tag_or_a_commit() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "infra");
    let untagged = repository.commit(&[("main.tf", "untagged")]);
    let tagged = repository.commit(&[("main.tf", "tagged")]);
    repository.git(&["tag", "--annotate", "--message=One", "v1"]);
    let released = repository.commit(&[("main.tf", "released")]);
    repository.git(&["branch", "release/v1"]);
    let newest = repository.commit(&[("main.tf", "newest")]);

    for (reference, commit, text) in [
        ("HEAD", &newest, "newest"),
        ("origin/main", &newest, "newest"),
        ("release/v1", &released, "released"),
        ("refs/heads/release/v1", &released, "released"),
        ("v1", &tagged, "tagged"),
        (&untagged, &untagged, "untagged"),
        (&untagged[..8], &untagged, "untagged"),
    ] {
        let snapshot = fetched(&checkout(&scenario, &repository.url, reference)).await;
        assert_eq!((snapshot.commit(), &*code(&snapshot)), (Some(&**commit), text), "{reference}");
    }
    for reference in ["v2", "0123456789"] {
        let error = checkout(&scenario, &repository.url, reference).update().await.error.unwrap();
        assert!(error.to_string().ends_with(&format!("`{reference}`")), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_old_checkout_lasts_as_long_as_its_reader() {
    let mut scenario = Scenario::empty();
    let trace = scenario.folder().join("trace");
    scenario.set("GIT_TRACE", trace.display().to_string());
    let repository = GitRepository::new(&scenario, "infra");
    repository.commit(&[("main.tf", "old")]);
    let daemon = checkout(&scenario, &repository.url, "main");
    let old = fetched(&daemon).await;

    repository.commit(&[("main.tf", "new")]);
    let other_process = checkout(&scenario, &repository.url, "main");
    assert_eq!(code(&fetched(&other_process).await), "new");
    assert_eq!(code(&fetched(&daemon).await), "new");
    assert_eq!(code(&old), "old");

    let folder = old.folder().to_owned();
    drop(old);
    fetched(&daemon).await;
    assert!(!folder.exists());
    assert_eq!(fs::read_to_string(trace).unwrap().matches("git fetch").count(), 2);
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_last_checkout_outlives_its_server_a_restart_and_its_token() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "infra");
    repository.commit(&[("main.tf", "last")]);
    let with_token =
        |token| checkout(&scenario, &repository.url.replace("//", &format!("//{token}@")), "main");
    assert!(with_token("ci:first").update_offline().await.error.is_some());
    fetched(&with_token("ci:first")).await;
    fs::remove_dir_all(&repository.folder).unwrap();

    let update = with_token("ci:second").update().await;
    assert_eq!(code(&update.snapshot.unwrap()), "last");
    let error = update.error.unwrap().to_string();
    assert!(error.starts_with("cannot fetch https://git.example.com/infra.git: git"), "{error}");
    assert_eq!(code(&with_token("ci:second").update_offline().await.snapshot.unwrap()), "last");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_local_folder_has_the_commit_that_git_reports() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "infra");
    let first = repository.commit(&[("live/main.tf", "")]);
    repository.git(&["worktree", "add", "../linked"]);
    repository.git(&["worktree", "add", "--detach", "../detached"]);
    repository.git(&["pack-refs", "--all"]);
    let second = repository.commit(&[]);
    for (folder, commit) in [("live", &second), ("../linked", &first), ("../detached", &first)] {
        let snapshot = fetched(&Checkout::local(repository.folder.join(folder))).await;
        assert_eq!(snapshot.commit(), Some(commit.as_str()), "{folder}");
    }
}

#[tokio::test]
async fn only_a_commits_id_is_taken_from_a_local_folder() {
    let scenario = Scenario::empty();
    scenario.write(".git/HEAD", "ref: config\n");
    scenario.write(".git/config", "a token");
    assert_eq!(fetched(&Checkout::local(scenario.folder())).await.commit(), None);
    assert!(Checkout::local(scenario.folder().join("absent")).update().await.error.is_some());
}
