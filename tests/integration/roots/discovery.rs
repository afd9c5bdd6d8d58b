//! Which roots `check` and `doctor` find, and what each is given.

use std::os::unix::fs::symlink;

use gke_drift::testing::{Effect, Fault};

use super::*;

const BUCKET_CODE: &str = "resource \"google_storage_bucket\" \"logs\" {\n  name = \"logs\"\n}\n";

#[test]
fn every_root_is_found_and_no_module_or_copy() {
    let repo = Repo::with_absorbed_rule();
    repo.file("modules/ssh/main.tf", &repo.ssh_code);
    repo.root("live/empty", "");
    repo.root("live/ssh/.terraform/modules/copy", &repo.ssh_code);
    let report = repo.finds(REPO, &[ABSORBED]);
    assert_eq!(roots(&report), ["live/gke read", "live/ssh read"]);
    assert_eq!(report["findings"][0]["code"]["file"], "live/ssh/main.tf");
}

#[test]
fn plain_check_takes_the_roots_in_its_folder() {
    let repo = Repo::with_absorbed_rule();
    repo.root("other/new", BUCKET_CODE);
    assert_eq!(roots(&repo.check_in(".").report()).len(), 3);
    let report = repo.check_in("live").report();
    assert_eq!(roots(&report), ["live/gke read", "live/ssh read"]);
    assert_eq!(brief(&report["findings"]), [ABSORBED]);
}

#[test]
fn plain_check_in_a_root_reads_files_from_the_whole_repository() {
    let repo = Repo::new();
    repo.absorb("live/ssh/default");
    let ranges = r#"jsondecode(file("${path.module}/../../shared/admins.json"))"#;
    repo.file("live/ssh/main.tf", &repo.ssh_code.replace(DECLARED, ranges));
    repo.file("shared/admins.json", DECLARED);
    repo.file("shared/backend.tf", &gcs_backend(BUCKET, "live/ssh"));
    symlink("../../shared/backend.tf", repo.folder().join("repo/live/ssh/backend.tf")).unwrap();
    let report = repo.check_in("live/ssh").report();
    assert!(brief(&report["findings"]).contains(&ABSORBED.to_owned()), "{report:#}");
}

#[test]
fn a_workspace_takes_its_var_file_only_if_there_is_exactly_one() {
    let repo = Repo::new();
    repo.root("live/ssh", &repo.ssh_module());
    repo.absorb("live/ssh/prod");
    repo.file("live/ssh/env/prod.tfvars", &format!("admins = {DECLARED}\n"));
    repo.file("live/ssh/env/deeper/prod.tfvars", "admins = []\n");
    let report = repo.finds(REPO, &[ABSORBED]);
    assert_eq!(
        report["coverage"]["repositories"][0]["roots"][1]["states"],
        json!([{
            "state": "gs://states/live/ssh/prod.tfstate",
            "workspace": "prod",
            "var_files": ["live/ssh/env/prod.tfvars"],
        }])
    );

    let in_root = || {
        let report = repo
            .run(&["check", "-o", "json", "--code", "repo/live/ssh", "--workspace", "prod"])
            .report();
        brief(&report["findings"]).contains(&ABSORBED.to_owned())
    };
    assert!(in_root());

    repo.file("live/ssh/prod.tfvars", "admins = []\n");
    assert!(!in_root());
    let report = repo.finds(REPO, &[]);
    assert!(report["notices"].to_string().contains("given no var file"), "{report:#}");
}

#[test]
fn a_var_file_outside_the_repository_is_not_read() {
    let repo = Repo::new();
    repo.root("live/ssh", &repo.ssh_module());
    repo.absorb("live/ssh/prod");
    let outside = repo.write("prod.tfvars", format!("admins = {DECLARED}\n"));
    symlink(outside, repo.folder().join("repo/live/ssh/prod.tfvars")).unwrap();
    repo.finds(REPO, &[]);
}

#[test]
fn a_root_that_nothing_depends_on_is_a_notice_and_holds_nothing_back() {
    let repo = Repo::with_absorbed_rule();
    repo.root("live/new", &repo.ssh_code.replace("allow-ssh", "new"));
    repo.file("live/logs/main.tf", &format!("{BUCKET_CODE}{}", gcs_backend("locked", "logs")));
    repo.file(
        "live/dns/main.tf",
        &format!("{BUCKET_CODE}terraform {{\n  backend \"pg\" {{}}\n}}\n"),
    );
    repo.cloud.fault(Fault::on("/b/locked/", Effect::denied("storage.objects.list")));
    repo.add_rule("debug", json!({}));
    let report = repo.finds(REPO, &[ABSORBED, "warning unmanaged debug"]);
    assert_eq!(
        roots(&report),
        [
            "live/dns skipped",
            "live/gke read",
            "live/logs skipped",
            "live/new no_state",
            "live/ssh read"
        ]
    );
    for root in ["repo/live/dns", "repo/live/logs", "repo/live/new"] {
        assert!(report["notices"].as_array().unwrap().iter().any(|it| it["scope"] == root));
    }
    assert!(report["sources"].as_array().unwrap().iter().all(|it| it["up"] == true));
}

#[test]
fn a_broken_root_is_one_gap_and_costs_no_other() {
    let rule = Repo::new().ssh_code.replace("allow-ssh", "other");
    for broken in [
        format!("{rule}{}resource {{", gcs_backend(BUCKET, "bad")),
        format!("{rule}terraform {{\n  backend \"gcs\" {{}}\n}}\n"),
        format!("{rule}{}", gcs_backend("no-such-bucket", "bad")),
    ] {
        let repo = Repo::with_absorbed_rule();
        repo.file("live/bad/main.tf", &broken);
        let report = repo.has_gap(REPO, "", &[ABSORBED]);
        assert_eq!(report["gaps"].as_array().unwrap().len(), 1, "{:#}", report["gaps"]);
        assert!(!report["gaps"].to_string().contains("--state"), "{:#}", report["gaps"]);
        assert_eq!(roots(&report), ["live/bad failing", "live/gke read", "live/ssh read"]);

        repo.write("drift.yaml", "repositories:\n  - {source: repo, exclude: ['*/bad/**']}\n");
        repo.finds(&["--config", "drift.yaml"], &[ABSORBED]);
    }
}

#[test]
fn a_state_that_two_roots_name_gets_the_code_that_fits_it() {
    let repo = Repo::with_absorbed_rule();
    let backend = gcs_backend(BUCKET, "live/ssh");
    repo.file("a-copy/main.tf", &(repo.ssh_code.replace("allow-ssh", "other") + &backend));
    let report = repo.finds(REPO, &[ABSORBED]);
    assert_eq!(roots(&report), ["a-copy no_state", "live/gke read", "live/ssh read"]);

    repo.file("a-copy/main.tf", &(repo.ssh_code.replace("bastion", "other") + &backend));
    repo.has_gap(REPO, "several roots name it: repo/a-copy, repo/live/ssh", &[]);
}

#[test]
fn a_stack_with_code_wins_and_one_without_takes_none_away() {
    let repo = Repo::with_absorbed_rule();
    repo.finds(&["--repo", "repo", "--state", "gs://states/"], &[ABSORBED]);

    repo.write("mine/main.tf", repo.ssh_code.replace(DECLARED, r#"["0.0.0.0/0"]"#));
    let stack = ["--repo", "repo", "--state", "gs://states/live/ssh/", "--code"];
    let report = repo.finds(&[&stack[..], &["mine"]].concat(), &[]);
    assert_eq!(roots(&report), ["live/gke read", "live/ssh overridden"]);

    let partial = "terraform {\n  backend \"gcs\" {}\n}\n";
    repo.file("live/ssh/main.tf", &format!("{}{partial}", repo.ssh_code));
    repo.finds(&[&stack[..], &["repo/live/ssh"]].concat(), &[ABSORBED]);
}

#[test]
fn advice_to_edit_a_shared_module_says_that_other_roots_may_use_it() {
    let mut repo = Repo::with_absorbed_rule();
    assert!(!repo.finds(REPO, &[ABSORBED]).to_string().contains("any other root"));
    repo.ssh_resource["module"] = "module.ssh".into();
    repo.absorb("live/ssh/default");
    repo.file("modules/ssh/main.tf", &repo.ssh_code);
    repo.root("live/ssh", "module \"ssh\" {\n  source = \"../../modules/ssh\"\n}\n");
    let remedy = repo.finds(REPO, &[ABSORBED])["findings"][0]["remedy"].to_string();
    assert!(remedy.contains("any other root that uses modules/ssh"), "{remedy}");
}

#[test]
fn a_local_state_makes_a_root() {
    let repo = Repo::new();
    repo.file("ssh/main.tf", &repo.ssh_code);
    repo.file("ssh/terraform.tfstate", &repo.applied(json!(["0.0.0.0/0"])).to_string());
    let report = repo.finds(REPO, &[ABSORBED]);
    assert_eq!(report["findings"][0]["state"], "repo/ssh/terraform.tfstate");
    assert_eq!(report["coverage"]["states_without_code"], json!([]));
}

#[test]
fn doctor_and_the_coverage_page_list_the_roots_and_the_states_without_code() {
    let repo = Repo::with_absorbed_rule();
    let commit = "4f0c1d7a9be2c6a35d08e1f4b7a9c3d2e5f60718";
    repo.file(".git/refs/heads/main", commit);
    repo.file("live/ssh/env/default.tfvars", "");
    repo.root("live/new", BUCKET_CODE);
    repo.file("attic/old.tfstate", "{}");
    repo.put_state("live/old/default", &sample::state(Vec::new()));
    let printed = repo.run(&["doctor", "--repo", "repo"]).stdout;
    insta::assert_snapshot!(printed.split("\nok ").next().unwrap(), @r"
    Repository repo at commit 4f0c1d7a9be2c6a35d08e1f4b7a9c3d2e5f60718: 3 roots
    read      live/gke
              state     gs://states/live/gke/default.tfstate
    no state  live/new
              backend   gs://states/live/new/*.tfstate
    read      live/ssh
              state     gs://states/live/ssh/default.tfstate
              var file  live/ssh/env/default.tfvars

    States that no root gives code to
    no code   gs://states/live/old/default.tfstate
    no code   repo/attic/old.tfstate
    ");

    let daemon = repo.watch("repo");
    daemon.wait_for_report("the bucket's states", |it| it.to_string().contains("live/old"));
    let (_, page) = daemon.get("/coverage");
    for shown in [commit, "live/ssh/env/default.tfvars", "No state", "live/old/default.tfstate"] {
        assert!(page.contains(shown), "no {shown} in {page}");
    }
}

#[test]
fn what_is_no_repository_of_roots_is_refused_with_the_reason() {
    let scenario = Scenario::empty();
    scenario.has_gap(&["--repo", "absent"], "check the path", &[]);
    scenario.write("docs/main.tf", "");
    scenario.has_gap(&["--repo", "docs"], "holds no Terraform root", &[]);
    for unit in 0..=10_000 {
        let folder = scenario.folder().join(format!("huge/{unit}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("terragrunt.hcl"), "").unwrap();
    }
    scenario.has_gap(&["--repo", "huge"], "past the limit of 10000", &[]);
    scenario.write("drift.yaml", "repositories:\n  - {source: docs, ref: main}\n");
    assert!(scenario.check(&["--config", "drift.yaml"]).stderr.contains("remove `ref`"));
}

#[test]
fn a_comment_before_a_block_hides_no_root() {
    let repo = Repo::with_absorbed_rule();
    repo.file("live/ssh/main.tf", &format!("/* Admins */ {}", repo.ssh_code.trim_start()));
    let backend = gcs_backend(BUCKET, "live/ssh");
    repo.file("live/ssh/backend.tf", &format!("/* State */{}", backend.trim_start()));
    repo.finds(REPO, &[ABSORBED]);
}

#[test]
fn the_configured_environment_completes_a_backend_and_gives_variables() {
    let repo = Repo::with_absorbed_rule();
    let backend = "terraform {\n  backend \"gcs\" { prefix = \"live/ssh\" }\n}\n";
    repo.file("live/ssh/main.tf", &(repo.ssh_module() + backend));
    let environment =
        json!({"TF_CLI_ARGS_init": "-backend-config=bucket=states", "TF_VAR_admins": DECLARED});
    let config = json!({"repositories": [{"source": "repo", "environment": environment}]});
    repo.write("drift.yaml", config.to_string());
    repo.finds(&["--config", "drift.yaml"], &[ABSORBED]);
}

#[test]
fn a_repository_may_be_named_twice_only_in_the_same_way() {
    let repo = Repo::with_absorbed_rule();
    repo.finds(&["--repo", "repo", "--repo", "./repo/"], &[ABSORBED]);
    repo.write("drift.yaml", "repositories: [{source: repo, exclude: live/ssh}, {source: repo}]\n");
    let outcome = repo.check(&["--config", "drift.yaml"]);
    assert!(outcome.status == 1 && outcome.stderr.contains("is named twice"), "{outcome:?}");
}

#[test]
fn a_folder_in_another_that_is_named_must_be_excluded_there() {
    let repo = Repo::with_absorbed_rule();
    let outcome = repo.check(&["--repo", "repo/live/ssh", "--repo", "repo"]);
    assert!(outcome.status == 1 && outcome.stderr.contains("lies in repo,"), "{outcome:?}");
    repo.write("drift.yaml", "repositories: [{source: repo, exclude: live/ssh}]\n");
    repo.finds(&["--config", "drift.yaml", "--repo", "repo/live/ssh"], &[ABSORBED]);
}
