//! Real Terraform, against the simulator.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Scenario, succeeds};

const PROVIDERS: &str = r#"terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}
"#;

/// The folder with `bin/terraform`, `bin/tofu` and `plugins`.
pub fn terraform_prefix() -> PathBuf {
    std::env::var_os("TERRAFORM_PREFIX")
        .expect("run .ci/install, then source .ci/environment")
        .into()
}

/// Real Terraform and the real Google provider, in a scenario's folder and against its cloud.
pub struct Terraform<'a> {
    scenario: &'a Scenario,
    program: PathBuf,
}

impl<'a> Terraform<'a> {
    /// Writes `main.tf` and runs `init`, offline.
    pub fn init(scenario: &'a Scenario, code: &str) -> Self {
        Self::init_with("terraform", scenario, code)
    }

    /// The same with `terraform` or `tofu`.
    pub fn init_with(program: &str, scenario: &'a Scenario, code: &str) -> Self {
        let prefix = terraform_prefix();
        scenario.write("providers.tf", PROVIDERS);
        scenario.write("main.tf", code);
        let terraform = Self { scenario, program: prefix.join("bin").join(program) };
        terraform.run(&["init", &format!("-plugin-dir={}", prefix.join("plugins").display())]);
        terraform
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.scenario.program(&self.program);
        command.args(arguments).env("CHECKPOINT_DISABLE", "1").env("TF_CLI_ARGS", "-no-color");
        command
    }

    /// Gives what it printed. It must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        succeeds(&mut self.command(arguments)).stdout
    }

    /// The state that the provider writes for what the cloud now holds.
    pub fn refresh(&self) -> Value {
        self.run(&["apply", "-refresh-only", "-auto-approve"]);
        self.scenario.state()
    }
}
