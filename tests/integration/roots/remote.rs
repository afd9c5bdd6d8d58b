//! Roots whose modules or states are on a server.

use gke_drift::testing::{Effect, Fault, GitRepository};
use serde_json::json;

use super::{ABSORBED, DECLARED, REPO, Repo, roots};
use crate::binary::Binary;

#[test]
#[ignore = "needs git"]
fn a_git_module_is_fetched_once_and_its_login_is_never_shown() {
    let repo = Repo::new();
    let modules = GitRepository::new(&repo, "modules");
    modules.commit(&[("ssh/main.tf", &repo.ssh_code)]);
    let source = "git::https://ci:canary@git.example.com/modules.git//ssh?ref=v1";
    repo.root("live/ssh", &format!("module \"ssh\" {{\n  source = \"{source}\"\n}}\n"));
    let mut state = repo.applied(json!(["0.0.0.0/0"]));
    state["resources"][0]["module"] = json!("module.ssh");
    repo.put_state("live/ssh/default", &state);
    let offline = [REPO, &["--no-fetch"]].concat();

    let untagged = repo.finds(REPO, &[]).to_string();
    assert!(untagged.contains("has no branch or tag `v1`"), "{untagged}");
    modules.git(&["tag", "v1"]);
    assert!(repo.finds(&offline, &[]).to_string().contains("it is not in the cache"));
    let fetched = repo.finds(REPO, &[ABSORBED]).to_string();
    assert!(!untagged.contains("canary") && !fetched.contains("canary"));

    std::fs::remove_dir_all(&modules.folder).unwrap();
    repo.finds(REPO, &[ABSORBED]);
    repo.finds(&offline, &[ABSORBED]);
}

#[test]
#[ignore = "needs git"]
fn a_branch_that_cannot_be_looked_up_again_is_a_notice() {
    let repo = Repo::with_absorbed_rule();
    let modules = GitRepository::new(&repo, "modules");
    modules.commit(&[("main.tf", "")]);
    let source = "git::https://ci:canary@git.example.com/modules.git?ref=main";
    repo.root("live/dns", &format!("module \"dns\" {{\n  source = \"{source}\"\n}}\n"));
    let notices = |arguments: &[&str]| repo.finds(arguments, &[ABSORBED])["notices"].to_string();
    assert!(!notices(REPO).contains("out of date"));
    assert!(notices(&[REPO, &["--no-fetch"]].concat()).contains("out of date: fetching is"));

    std::fs::remove_dir_all(&modules.folder).unwrap();
    let failing = notices(REPO);
    assert!(
        failing.contains("out of date: git failed") && !failing.contains("canary"),
        "{failing}"
    );
}

#[test]
fn a_remote_backends_workspace_has_one_name_however_its_state_is_found() {
    let repo = Repo::new();
    let server = repo.cloud.url();
    let ranges = format!(r#"terraform.workspace == "prod" ? {DECLARED} : ["0.0.0.0/0"]"#);
    let backend = json!({
        "hostname": server,
        "organization": "shop",
        "workspaces": {"prefix": "ssh-"},
    });
    repo.file("live/ssh/main.tf", &repo.ssh_code.replace(DECLARED, &ranges));
    let backend = json!({"terraform": {"backend": {"remote": backend}}});
    repo.file("live/ssh/backend.tf.json", &backend.to_string());
    let host = server.trim_start_matches("http://");
    repo.write(".terraformrc", format!("credentials \"{host}\" {{ token = \"team\" }}"));
    let workspaces = format!("hcp://shop/ssh-*?hostname={server}");
    let as_stack = json!({
        "repositories": [{"source": "repo", "exclude": ["live/ssh/**"]}],
        "stacks": [{"state": workspaces, "code": "repo/live/ssh"}],
    });
    repo.write("stack.yaml", as_stack.to_string());
    let state = repo.applied(json!(["0.0.0.0/0"]));

    for (execution, expected) in [("local", &[ABSORBED][..]), ("remote", &[])] {
        let workspace = json!({
            "id": "ws-1",
            "attributes": {"name": "ssh-prod", "execution-mode": execution},
            "relationships": {"current-state-version": {"data": {"id": "sv-1"}}},
        });
        let version = json!({"attributes": {"hosted-state-download-url": "/hosted"}});
        repo.cloud.clear_faults();
        for (path, body) in [
            ("/workspaces/ws-1", json!({"data": workspace})),
            ("/organizations/shop/workspaces", json!({"data": [workspace]})),
            ("/state-versions/sv-1", json!({"data": version})),
            ("/hosted", state.clone()),
        ] {
            repo.cloud.fault(Fault::on(path, Effect::reply(200, body.to_string())));
        }
        repo.finds(REPO, expected);
        repo.finds(&["--config", "stack.yaml"], expected);
    }
}

#[test]
fn roots_that_select_workspaces_by_different_tags_fail_alone() {
    let repo = Repo::new();
    let server = repo.cloud.url();
    for tag in ["ssh", "dns"] {
        let cloud = json!({
            "hostname": server,
            "organization": "shop",
            "token": "team",
            "workspaces": {"tags": [tag]},
        });
        let backend = json!({"terraform": {"cloud": cloud}});
        repo.file(&format!("live/{tag}/backend.tf.json"), &backend.to_string());
        repo.file(&format!("live/{tag}/main.tf"), &repo.ssh_code);
    }
    let workspace = json!({
        "id": "ws-1",
        "attributes": {"name": "ssh-prod", "execution-mode": "local"},
        "relationships": {"current-state-version": {"data": {"id": "sv-1"}}},
    });
    let version = json!({"attributes": {"hosted-state-download-url": "/hosted"}});
    repo.cloud.fault(Fault::on("=dns", Effect::reply(403, "{}")));
    for (path, body) in [
        ("/workspaces/ws-1", json!({"data": workspace})),
        ("=ssh", json!({"data": [workspace]})),
        ("/state-versions/sv-1", json!({"data": version})),
        ("/hosted", repo.applied(json!(["0.0.0.0/0"]))),
    ] {
        repo.cloud.fault(Fault::on(path, Effect::reply(200, body.to_string())));
    }
    let report = repo.has_gap(REPO, "403", &[ABSORBED]);
    assert_eq!(roots(&report), ["live/dns failing", "live/gke read", "live/ssh read"]);
}
