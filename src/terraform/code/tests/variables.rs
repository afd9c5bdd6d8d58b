//! Where a root variable's value comes from, and who may see it.

use serde_json::json;

use super::{Project, UNKNOWN};

#[test]
fn each_source_beats_the_one_before() {
    let mut project = Project::probing("var.a", "variable \"a\" { default = \"default\" }");
    assert_eq!(project.probe(), "default");
    project.environment = [("TF_VAR_a", "environment")].into_iter().collect();
    assert_eq!(project.probe(), "environment");
    let automatic =
        ["terraform.tfvars", "terraform.tfvars.json", "a.auto.tfvars.json", "b.auto.tfvars"];
    for file in automatic.into_iter().chain(["../z.tfvars", "../y.json"]) {
        project.write(
            file,
            if file.ends_with("json") {
                json!({"a": file}).to_string()
            } else {
                format!("a = {file:?}")
            },
        );
        project.var_files.extend(file.starts_with("..").then(|| project.root().join(file)));
        assert_eq!(project.probe(), file);
    }
    project.vars.insert("a".into(), json!(["vars"]));
    assert_eq!(project.probe(), json!(["vars"]));
}

#[test]
fn text_is_an_expression_only_for_a_type_that_needs_one() {
    let cases = [
        ("", json!("[1]")),
        ("type = string", json!("[1]")),
        ("type = list(string)", json!(["1"])),
        ("type = any", json!([1])),
    ];
    for (kind, expected) in cases {
        let mut project = Project::probing("var.a", &format!("variable \"a\" {{ {kind} }}"));
        project.environment = [("TF_VAR_a", "[1]")].into_iter().collect();
        assert_eq!(project.probe(), expected, "{kind}");
    }
}

#[test]
fn defaults_count_only_when_every_required_variable_has_a_value() {
    let variables = "variable \"project\" {}\nvariable \"a\" { default = 1 }";
    let project = Project::probing("var.a", variables);
    assert_eq!(
        project.reason(),
        "the default of var.a does not count: var.project has no value, so a var file is missing"
    );
    assert_eq!(Project::probing("var.a", variables).with("terraform.tfvars", "a = 2").probe(), 2);
    assert_eq!(project.with("terraform.tfvars", "project = null").probe(), 1);

    let call = "variable \"project\" {}\nmodule \"m\" { source = \"./m\" }";
    let module = "variable \"a\" { default = 1 }\noutput \"a\" { value = var.a }";
    assert_eq!(Project::probing("module.m.a", call).with("m/main.tf", module).probe(), 1);
}

#[test]
fn a_value_of_the_wrong_type_is_unknown() {
    let project = Project::probing("var.a", "variable \"a\" { type = object({ b = number }) }");
    assert_eq!(project.with("terraform.tfvars", "a = {}").probe(), UNKNOWN);
}

#[test]
fn a_named_var_file_must_be_there_and_parse() {
    let mut project = Project::probing("1", "");
    project.var_files.push(project.root().join("prod.tfvars"));
    assert!(
        project.error().starts_with("cannot read prod.tfvars: No such file"),
        "{}",
        project.error()
    );
    project.write("prod.tfvars", "a = 1\nb {}");
    assert!(
        project.error().starts_with("prod.tfvars:2: a var file holds only"),
        "{}",
        project.error()
    );
}

#[test]
fn no_message_quotes_a_var_file() {
    let variable = "variable \"a\" { sensitive = true }";
    for broken in
        ["a = \"hunter2", "a = hunter2 hunter2", "hunter2", "a = {hunter2}", "a = <<hunter2\n"]
    {
        let error = Project::probing("var.a", variable).with("terraform.tfvars", broken).error();
        assert!(error.starts_with("terraform.tfvars:1: ") && !error.contains("hunter2"), "{error}");
    }
    let error =
        Project::probing("var.a", variable).with("terraform.tfvars.json", "\"hunter2\"").error();
    assert!(!error.contains("hunter2"), "{error}");
    for unquoted in ["a = hunter2.hunter2", "a = hunter2()"] {
        let reason =
            Project::probing("var.a", variable).with("terraform.tfvars", unquoted).reason();
        assert_eq!(reason, "the value given for var.a is not a constant");
    }
    let uses = [
        "tonumber(var.a)",
        "{}[var.a]",
        "file(var.a)",
        "cidrsubnet(var.a, 1, 1)",
        "jsondecode(var.a)",
        "google_a.b[var.a]",
    ];
    for expression in uses {
        let rest = format!("{variable}\nresource \"google_a\" \"b\" {{}}");
        let reason = Project::probing(expression, &rest)
            .with("terraform.tfvars", "a = \"hunter2\"")
            .reason();
        assert!(!reason.contains("hunter2"), "{reason}");
    }
}

#[test]
fn whatever_is_made_from_a_sensitive_value_is_sensitive() {
    let rest = r#"
        variable "s" {
          default   = "10.0.0.0/8"
          sensitive = true
        }
        module "m" { source = "./m" }
        resource "google_a" "b" { name = var.s }
        data "google_secret_manager_secret_version" "v" {}
        locals { mixed = { secret = var.s, open = "a" } }"#;
    let cases = [
        ("[var.s]", true),
        ("\"a${var.s}\"", true),
        ("split(\"/\", var.s)[0]", true),
        ("var.s == \"\" ? 1 : 2", true),
        ("{ (var.s) = 1 }", true),
        ("keys({ for v in [var.s] : v => 1 })", true),
        ("try(values(local.mixed), [])", true),
        ("tolist(toset([var.s]))[0]", true),
        ("lookup({}, \"a\", var.s)", true),
        ("module.m.o", true),
        ("google_a.b.name", true),
        ("data.google_secret_manager_secret_version.v.secret_data", true),
        ("local.mixed.open", false),
        ("merge(local.mixed, {}).open", false),
    ];
    for (expression, sensitive) in cases {
        let project = Project::probing(expression, rest)
            .with("m/main.tf", "output \"o\" {\n value = 1\n sensitive = true\n}")
            .holding("google_a.b", json!({"name": "10.0.0.0/8"}))
            .holding("data.google_secret_manager_secret_version.v", json!({"secret_data": "a"}));
        assert_ne!(project.probe(), UNKNOWN, "{expression}");
        assert_eq!(
            project.resource("google_compute_firewall.probe").body["value"].sensitive,
            sensitive,
            "{expression}"
        );
    }
}

#[test]
fn a_sensitive_key_never_reaches_an_address() {
    let project = Project::new(
        r#"variable "s" { sensitive = true }
        resource "google_compute_firewall" "a" { for_each = toset([var.s]) }"#,
    );
    let evaluation = project.with("terraform.tfvars", "s = \"hunter2\"").evaluate();
    assert_eq!(evaluation.unevaluated.len(), 1);
    assert!(!format!("{evaluation:?}").contains("hunter2"));
}

const WITH_DEFAULT: &str =
    "variable \"a\" { default = \"default\" }\nvariable \"b\" { default = 1 }";

#[test]
fn a_default_does_not_count_beside_a_var_file_that_nobody_named() {
    let beside = |file, text| Project::probing("var.a", WITH_DEFAULT).with(file, text);
    assert_eq!(
        beside("prod.tfvars", "a = 1").reason(),
        "the default of var.a does not count: prod.tfvars may be in use; if so, name it as a var \
         file"
    );
    assert_eq!(beside("env/prod.tfvars.json", r#"{"b": 2}"#).probe(), UNKNOWN);
    assert_eq!(beside("env/prod/terraform.tfvars", "a = 1").probe(), UNKNOWN);
    assert_eq!(beside("prod.tfvars", "does not parse").probe(), UNKNOWN);
    assert_eq!(beside("backend.tfvars", "bucket = \"b\"").probe(), "default");
    assert_eq!(beside("other/prod.tfvars", "a = 1").with("other/main.tf", "").probe(), "default");

    let weaker = |file| beside("terraform.tfvars", "a = 2").with("prod.tfvars", file).probe();
    assert_eq!(weaker("a = 3"), UNKNOWN);
    assert_eq!(weaker("b = 3"), 2);
}

#[test]
fn the_files_beside_a_named_one_are_for_other_environments() {
    let naming = |named: &str, other: &str| {
        let mut project =
            Project::probing("var.a", WITH_DEFAULT).with(named, "b = 2").with(other, "a = 1");
        project.var_files.push(project.root().join(named));
        project.probe()
    };
    assert_eq!(naming("prod.tfvars", "dev.tfvars"), "default");
    assert_eq!(naming("env/prod.tfvars", "env/dev.tfvars"), "default");
    assert_eq!(naming("env/prod/main.tfvars", "env/dev/main.tfvars"), "default");
    assert_eq!(naming("env/prod.tfvars", "common.tfvars"), UNKNOWN);
}

#[test]
fn a_remote_workspace_may_replace_defaults_and_automatic_files() {
    for backend in ["cloud {}", "backend \"remote\" {}"] {
        let mut project = Project::probing("var.a", WITH_DEFAULT)
            .with("backend.tf", format!("terraform {{\n{backend}\n}}"));
        assert_eq!(project.probe(), UNKNOWN);
        project.write("a.auto.tfvars", "a = 2");
        assert!(project.reason().ends_with("`remote` backend may set it"), "{backend}");
        project.vars.insert("a".into(), json!(3));
        assert_eq!(project.probe(), 3);
    }
    let elsewhere = Project::probing("var.a", WITH_DEFAULT);
    assert_eq!(elsewhere.with("b.tf", "terraform {\nbackend \"gcs\" {}\n}").probe(), "default");
}

#[test]
fn terragrunt_may_replace_defaults_but_not_var_files() {
    let project = Project::probing("var.a", WITH_DEFAULT).with("terragrunt.hcl", "");
    assert!(project.reason().ends_with("the inputs in terragrunt.hcl may set it"));
    assert_eq!(project.with("terraform.tfvars", "a = 2").probe(), 2);
}

#[test]
fn terraforms_arguments_in_the_environment_give_values() {
    let given = |environment: &[(&str, &str)]| {
        let mut project = Project::probing("var.a", WITH_DEFAULT)
            .with("terraform.tfvars", "a = \"automatic\"")
            .with("env/my prod.tfvars", "a = \"file\"");
        project.environment = environment.iter().copied().collect();
        project
    };
    let file = "-var-file 'env/my prod.tfvars'";
    assert_eq!(given(&[("TF_CLI_ARGS_apply", file)]).probe(), "file");
    assert_eq!(given(&[("TF_CLI_ARGS", &format!("-var a=1 -no-color {file}"))]).probe(), "file");
    assert_eq!(given(&[("TF_CLI_ARGS_plan", &format!("{file} --var=a=b=c"))]).probe(), "b=c");
    assert_eq!(given(&[("TF_CLI_ARGS", "-var a=1"), ("TF_CLI_ARGS_plan", file)]).probe(), "1");
    for broken in ["-var 'a=hunter2", "-var hunter2", "-var-file"] {
        let error = given(&[("TF_CLI_ARGS_plan", broken)]).error();
        assert!(error.starts_with("cannot read TF_CLI_ARGS_plan: "), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
