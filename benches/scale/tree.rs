//! A Terragrunt tree. Each unit is a project with a cluster, a pool and two rules, which one local
//! module makes. In the first, a refresh has absorbed an open rule, so only the code shows it.

use std::fs;
use std::path::Path;

use gke_drift::testing::World;
use gke_drift::testing::sample::{Project, Sample};
use serde_json::json;

pub const FINDINGS: usize = 1;
const ADMINS: &str = r#"["10.8.0.0/16", "192.168.40.0/24"]"#;

pub const PROVIDERS: &str = r#"
terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}
"#;

const VARIABLES: &str = r#"
variable "project" { type = string }
variable "admins" { type = list(string) }
"#;

const REMOTE_STATE: &str = r#"
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    path = "${get_parent_terragrunt_dir()}/states/${path_relative_to_include()}.tfstate"
  }
}
"#;

const UNIT: &str = r#"
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../modules//platform" }
inputs = { project = basename(get_terragrunt_dir()) }
"#;

fn unit<'a>(sample: &'a Sample, project: &str) -> Project<'a> {
    sample.project(project).cluster("web", &["general"]).rule("allow-ssh")
}

/// Writes the tree and its states below `top`, and returns what is live.
pub fn write(top: &Path, units: usize) -> World {
    let write = |path: &str, text: &str| {
        let path = top.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let sample = Sample::default();
    let code = unit(&sample, "${var.project}").code.replace(ADMINS, "var.admins");
    write("modules/platform/main.tf", &[PROVIDERS, VARIABLES, &code].concat());
    write("root.hcl", &format!("{REMOTE_STATE}inputs = {{ admins = {ADMINS} }}\n"));
    let mut world = World::default();
    for number in 0..units {
        let name = format!("unit-{number:04}");
        let mut unit = unit(&sample, &name);
        if number < FINDINGS {
            absorb_open_rule(&mut unit);
        }
        unit.add_to(&mut world);
        write(&format!("live/{name}/terragrunt.hcl"), UNIT);
        write(&format!("states/live/{name}.tfstate"), &format!("{:#}", unit.state()));
    }
    world
}

fn absorb_open_rule(unit: &mut Project) {
    let everywhere = json!(["0.0.0.0/0"]);
    unit.live.last_mut().unwrap()["sourceRanges"] = everywhere.clone();
    unit.resources.last_mut().unwrap()["instances"][0]["attributes"]["source_ranges"] = everywhere;
}
