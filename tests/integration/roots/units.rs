//! Terragrunt units among the roots, and the outputs that they take from each other.

use super::*;

const ROOT_HCL: &str = r#"
remote_state {
  backend = "gcs"
  config  = { bucket = "states", prefix = path_relative_to_include() }
}
"#;
const INCLUDE: &str = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n";
const SOURCE: &str = "terraform {\n  source = \"../../modules//ssh\"\n}\n";
const FROM_VPN: &str = r#"
dependency "vpn" {
  config_path = "../vpn"
}
inputs = { admins = dependency.vpn.outputs.ranges }
"#;

impl Repo {
    /// The rule's unit takes its ranges from the outputs of `live/vpn`.
    fn with_units() -> Self {
        let repo = Self::new();
        let empty_backend = "terraform {\n  backend \"gcs\" {}\n}\n";
        repo.file("root.hcl", ROOT_HCL);
        repo.file("modules/ssh/main.tf", &(repo.ssh_module() + empty_backend));
        repo.file("modules/unused/main.tf", &(repo.ssh_module() + empty_backend));
        repo.file("live/ssh/terragrunt.hcl", &[INCLUDE, SOURCE, FROM_VPN].concat());
        repo.file("live/vpn/terragrunt.hcl", INCLUDE);
        repo.file("live/vpn/main.tf", "output \"ranges\" {\n  value = []\n}\n");
        repo.put_outputs(DECLARED, false);
        repo.absorb("live/ssh/default");
        repo
    }

    fn put_outputs(&self, ranges: &str, sensitive: bool) {
        let ranges: Value = serde_json::from_str(ranges).unwrap();
        let mut state = sample::state(Vec::new());
        state["outputs"]["ranges"] =
            json!({"value": ranges, "type": ["list", "string"], "sensitive": sensitive});
        self.put_state("live/vpn/default", &state);
    }
}

#[test]
fn units_are_roots_and_their_modules_and_parents_are_not() {
    let repo = Repo::with_units();
    repo.file("terragrunt.hcl", ROOT_HCL);
    let report = repo.finds(REPO, &[ABSORBED]);
    assert_eq!(roots(&report), ["live/gke read", "live/ssh read", "live/vpn read"]);
    assert_eq!(report["coverage"]["repositories"][0]["roots"][1]["kind"], "terragrunt");
}

#[test]
fn plain_check_in_a_unit_reads_its_dependencies_and_checks_only_itself() {
    let repo = Repo::with_units();
    let report = repo.check_in("live/ssh").report();
    assert_eq!(roots(&report), ["live/ssh read"]);
    assert!(brief(&report["findings"]).contains(&ABSORBED.to_owned()), "{report:#}");
}

#[test]
fn a_sensitive_output_stays_hidden() {
    let repo = Repo::with_units();
    repo.put_outputs(r#"["10.77.0.0/16"]"#, true);
    let report = repo.finds(REPO, &[ABSORBED]);
    assert!(!report.to_string().contains("10.77."), "{report:#}");
}

#[test]
fn a_backend_may_be_generated_and_the_configuration_gives_the_environment() {
    let repo = Repo::with_units();
    let backend = gcs_backend(BUCKET, r#"${get_env("STAGE")}/ssh"#);
    let generate = format!(
        "generate \"backend\" {{\n  path = \"backend_override.tf\"\n  if_exists = \"overwrite\"\n  \
         contents = <<EOF\n{backend}EOF\n}}\n"
    );
    repo.file("live/ssh/terragrunt.hcl", &[SOURCE, FROM_VPN, &generate].concat());
    repo.has_gap(REPO, "live/ssh", &[]);
    repo.write("drift.yaml", "repositories: [{source: repo, environment: {STAGE: live}}]\n");
    repo.finds(&["--config", "drift.yaml"], &[ABSORBED]);
}

#[test]
fn the_daemon_follows_outputs_and_keeps_the_last_that_it_could_read() {
    let repo = Repo::with_units();
    let daemon = repo.watch("repo");
    shows(&daemon, &[ABSORBED]);
    settle(&daemon);
    assert_eq!(metric(&daemon, "gke_drift_states_parsed_total"), 3.0);

    repo.put_state("live/vpn/default", &json!("garbled"));
    daemon.wait_for_report("the failure", |it| roots(it).contains(&"live/vpn skipped".to_owned()));
    settle(&daemon);
    assert_eq!(brief(&daemon.json("/api/v1/report")["findings"]), [ABSORBED]);

    repo.put_outputs(r#"["0.0.0.0/0"]"#, false);
    shows(&daemon, &[]);
    gke_drift::testing::wait_until("the ending", || events(&daemon) == ["opened", "adopted"]);
}
