//! What cannot be known is unknown, spoils nothing else, and keeps its secrets.

use serde_json::json;

use super::{INCLUDE, Repository, UNIT, unit};
use crate::hcl::Data;

const DEPENDENCY: &str = r#"
dependency "vpn" {
  config_path  = "../vpn"
  mock_outputs = { name = "mock" }
}
"#;

#[test]
fn an_unknown_input_is_never_the_default_and_spoils_no_other() {
    for input in ["run_cmd(\"x\")", "get_env(\"X\", \"guess\")", "local.missing", "file(\"gone\")"]
    {
        let repository = Repository::with_unit(&format!("inputs = {{ a = {input}, any = 1 }}"));
        assert_eq!(repository.json("var.a"), None, "{input}");
        assert_eq!(repository.json("[var.b, var.any]"), Some(json!(["default", 1])), "{input}");
    }
}

#[test]
fn inputs_with_unknown_names_leave_only_what_is_laid_over_them() {
    for inputs in [
        r#"merge({ any = 1 }, jsondecode(run_cmd("x")), { a = "known" })"#,
        r#"{ any = 1, (run_cmd("x")) = 2, a = "known" }"#,
    ] {
        let repository = Repository::with_unit(&format!("inputs = {inputs}"));
        assert_eq!(repository.json("var.a"), Some(json!("known")), "{inputs}");
        assert_eq!(repository.json("var.b"), None, "{inputs}");
        assert_eq!(repository.json("var.any"), None, "{inputs}");
    }
}

#[test]
fn unknown_inputs_of_a_parent_hide_the_defaults_and_all_that_merges_deeply() {
    let include = "include \"p\" {\n path = \"../p.hcl\"\n merge_strategy = \"deep\"\n}\n";
    let repository =
        Repository::with_unit(&format!("{include}inputs = {{ a = \"own\", any = [1] }}"))
            .with("live/p.hcl", "inputs = jsondecode(run_cmd(\"x\"))");
    assert_eq!(repository.json("var.a"), Some(json!("own")));
    assert_eq!(repository.json("var.b"), None);
    assert_eq!(repository.json("var.any"), None);
}

#[test]
fn a_mock_is_unknown_unless_an_apply_would_use_it_for_good() {
    let inputs = "inputs = { a = try(dependency.vpn.outputs.name, \"fallback\") }";
    let mut repository = Repository::with_unit(&format!("{DEPENDENCY}{inputs}"));
    assert_eq!(repository.json("var.a"), None);
    repository.outputs.insert("live/vpn".into(), json!({}));
    assert_eq!(repository.json("var.a"), None);

    for (commands, expected) in [("\"plan\"", None), ("\"apply\"", Some(json!("mock")))] {
        let more = format!(
            "skip_outputs = true\nmock_outputs_allowed_terraform_commands = [{commands}]\n"
        );
        let block = DEPENDENCY.replace("mock_outputs", &format!("{more}mock_outputs"));
        assert_eq!(Repository::with_unit(&format!("{block}{inputs}")).json("var.a"), expected);
    }
}

#[test]
fn a_dependency_of_a_file_that_is_read_is_a_dependency_too() {
    let inputs =
        "inputs = { a = read_terragrunt_config(\"../x/y.hcl\").dependency.vpn.outputs.name }";
    let mut repository = Repository::with_unit(inputs).with("live/x/y.hcl", DEPENDENCY);
    repository.outputs.insert("live/vpn".into(), json!({"name": {"value": "real"}}));
    assert_eq!(unit(&repository.read(), UNIT).dependencies, ["live/vpn"]);
    assert_eq!(repository.json("var.a"), Some(json!("real")));
}

#[test]
fn secrets_stay_sensitive_on_every_way_to_a_variable() {
    let generate = |contents: &str| {
        let fields = "path = \"x.auto.tfvars\"\nif_exists = \"overwrite\"";
        format!("generate \"x\" {{\n{fields}\ncontents = \"{contents}\"\n}}")
    };
    let texts = [
        "inputs = { a = yamldecode(sops_decrypt_file(\"s.yaml\")).key }".to_owned(),
        "inputs = yamldecode(sops_decrypt_file(\"s.yaml\"))".to_owned(),
        "inputs = { a = \"x${read_terragrunt_config(\"../s.hcl\").locals.key}\" }".to_owned(),
        "inputs = { a = dependency.vpn.outputs.key }".to_owned(),
        "inputs = { a = [dependency.vpn.outputs.key] }".to_owned(),
        "inputs = { a = \"${run_cmd(\"x\")}${dependency.vpn.outputs.key}\" }".to_owned(),
        generate("a = \\\"${dependency.vpn.outputs.key}\\\""),
        generate("${sops_decrypt_file(\"s\")}"),
        generate("a = \\\"${sops_decrypt_file(\"s\")}\\\""),
        generate("a = ${jsonencode(sensitive(\"x\"))}"),
    ];
    for text in texts {
        let mut repository = Repository::with_unit(&format!("{DEPENDENCY}{text}"))
            .with("live/s.hcl", "locals {\n key = sops_decrypt_file(\"s\")\n}");
        let outputs = json!({"key": {"value": "secret", "sensitive": true}});
        repository.outputs.insert("live/vpn".into(), outputs);
        assert!(repository.value("var.a").marks.sensitive, "{text}");
    }
}

#[test]
fn an_unknown_extra_argument_hides_only_what_it_may_set() {
    let cases = [
        (r#"arguments = ["-out=${get_working_dir()}/plan"]"#, true, true),
        (r#"arguments = ["-var", "a=${get_env("A")}"]"#, false, true),
        (r#"arguments = ["-var-file=${get_env("A")}.tfvars"]"#, false, false),
        (r#"arguments = [get_env("A")]"#, false, false),
        (r#"optional_var_files = ["${get_env("A", "dev")}.tfvars"]"#, false, false),
        (r#"required_var_files = ["${get_repo_root()}/ignored.tfvars"]"#, false, false),
        (r#"required_var_files = ["ignored.tfvars"]"#, false, false),
        (r#"env_vars = { TF_VAR_a = run_cmd("x"), TOKEN = run_cmd("x") }"#, false, true),
    ];
    for (line, knows_a, knows_b) in cases {
        let block = format!("extra_arguments \"x\" {{\ncommands = [\"plan\"]\n{line}\n}}");
        let repository =
            Repository::with_unit(&format!("terraform {{\n{block}\n}}\ninputs = {{ a = 1 }}"));
        assert_eq!(repository.json("var.a").is_some(), knows_a, "{line}");
        assert_eq!(repository.json("var.b").is_some(), knows_b, "{line}");
    }
}

#[test]
fn a_hook_that_names_a_var_file_may_set_anything() {
    for (program, is_known) in [("tfsec", true), ("./write x.auto.tfvars", false)] {
        let hook =
            format!("before_hook \"x\" {{\ncommands = [\"plan\"]\nexecute = [{program:?}]\n}}");
        let repository = Repository::with_unit(&format!("terraform {{\n{hook}\n}}"));
        assert_eq!(repository.json("var.a").is_some(), is_known, "{program}");
    }
}

#[test]
fn a_hole_in_place_of_lines_makes_the_whole_generated_file_unknown() {
    let contents = r#"locals {\n x = 1\n${get_env("X")}\n}\n"#;
    let fields = format!("path = \"x.tf\"\nif_exists = \"overwrite\"\ncontents = \"{contents}\"");
    let repository = Repository::with_unit(&format!("generate \"x\" {{\n{fields}\n}}"));
    assert_eq!(repository.json("local.x"), None);
    assert_eq!(repository.json("var.a"), None);
}

#[test]
fn nothing_outside_the_repository_or_in_git_is_read() {
    for input in [
        r#"file("../../../outside.hcl")"#,
        r#"file("${get_repo_root()}/.git/config")"#,
        r#"read_terragrunt_config("../../../outside.hcl").locals.x"#,
        r#"read_terragrunt_config(find_in_parent_folders("outside.hcl")).locals.x"#,
        r#"read_terragrunt_config("link.hcl").locals.x"#,
        r#"read_tfvars_file("../../.git/config")"#,
    ] {
        let repository = Repository::with_unit(&format!("inputs = {{ a = {input} }}"))
            .with("../outside.hcl", "locals {\n x = \"outside\"\n}")
            .with(".git/config", "token = \"secret\"");
        let link = repository.top().join("live/unit/link.hcl");
        std::os::unix::fs::symlink("../../../outside.hcl", link).unwrap();
        assert!(matches!(repository.value("var.a").data, Data::Unknown(_)), "{input}");
    }
}

#[test]
fn the_name_of_a_fetched_checkout_is_unknown() {
    let inputs = "inputs = { a = basename(get_repo_root()), b = basename(get_terragrunt_dir()) }";
    let mut repository = Repository::with_unit(inputs);
    assert_eq!(repository.json("var.a"), Some(json!("repo")));
    repository.is_fetched = true;
    assert_eq!(repository.json("var.a"), None);
    assert_eq!(repository.json("var.b"), Some(json!("unit")));
}

#[test]
fn deep_merge_and_mark_glob_as_read_give_what_terragrunt_documents() {
    let inputs = r#"inputs = { any = [
      deep_merge({ a = [1], b = { c = 1 } }, null, { a = [2], b = { d = 2 } }),
      [for path in mark_glob_as_read("*.tf") : basename(path)],
    ] }"#;
    let expected = json!([{"a": [1, 2], "b": {"c": 1, "d": 2}}, ["main.tf"]]);
    assert_eq!(Repository::with_unit(inputs).json("var.any"), Some(expected));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let text =
        format!("\u{feff}{INCLUDE}inputs = {{\n a = <<EOT\nx\nEOT\n}}\n").replace('\n', "\r\n");
    let repository = Repository::with_unit("").with("live/unit/terragrunt.hcl", &text);
    assert_eq!(repository.json("var.a"), Some(json!("x\n")));
}

#[test]
fn a_nearer_parent_file_is_a_change() {
    let repository = Repository::with_unit("");
    let units = repository.read();
    assert!(units.is_current());
    let _repository = repository.with("live/root.hcl", "");
    assert!(!units.is_current());
}
