//! Where a remedy is sent to change a unit's value, and which other units it is told of.

use super::{INCLUDE, ROOT, Repository};
use crate::model::site::{Shape, Step};
use crate::terraform::state::StateDocument;

const RULE: &str = r#"variable "admins" {
  type    = list(string)
  default = ["10.0.0.0/8"]
}
resource "google_compute_firewall" "ssh" {
  name          = "ssh"
  source_ranges = var.admins
  target_tags   = ["ssh"]
}
"#;
const SOURCE: &str = "terraform {\n  source = \"${get_repo_root()}/modules/ssh\"\n}\n";

/// The units `a` and `b` of one module, with this after their first three lines.
fn units(a: &str, b: &str) -> Repository {
    Repository::empty()
        .with("root.hcl", &format!("{SOURCE}{ROOT}"))
        .with("modules/ssh/main.tf", RULE)
        .with("a/terragrunt.hcl", &format!("{INCLUDE}{a}"))
        .with("b/terragrunt.hcl", &format!("{INCLUDE}{b}"))
}

/// The holder, steps and other units of an attribute's site, and `?` if it takes no snippet.
fn site(repository: &Repository, unit: &str, attribute: &str) -> String {
    let state = StateDocument::parse(r#"{"version": 4, "resources": []}"#).unwrap();
    let evaluation = repository.evaluating(&repository.read(), unit, |code, inputs| {
        code.evaluate(inputs, &state, &["google_compute_firewall"]).unwrap()
    });
    let site = evaluation.resources[0].sites.of(attribute)[0];
    let steps: String = site.steps.iter().map(Step::to_string).collect();
    let doubt = if site.shape == Shape::Value { "" } else { " ?" };
    let others = site.other_units.as_ref().map(|it| format!(" + {it}")).unwrap_or_default();
    format!("{} {:?}{steps}{doubt}{others}", site.holder.at, site.holder.kind)
}

#[test]
fn an_input_is_followed_to_where_it_is_written() {
    let env = "locals {\n  all = [\"10.1.0.0/16\"]\n  own = { a = [], b = [] }\n}\n";
    let read = "read_terragrunt_config(\"../env.hcl\").locals";
    let own = format!("inputs = {{ admins = {read}.own[basename(get_terragrunt_dir())] }}");
    let all = format!("inputs = {{ admins = {read}.all }}");
    let computed = format!("inputs = {{ admins = sort({read}.all) }}");
    let cases = [
        ("inputs = { admins = [] }", "", "a/terragrunt.hcl:4 UnitInputs.admins"),
        ("inputs = {}", "", "a/terragrunt.hcl:4 UnitInputs.admins"),
        ("", "", "a/terragrunt.hcl:1 NewUnitInputs.admins"),
        (&own, &own, "env.hcl:3 Local(\"own\").a"),
        (&all, &own, "env.hcl:2 Local(\"all\")"),
        (&all, &computed, "env.hcl:2 Local(\"all\") + b"),
        (&computed, &all, "a/terragrunt.hcl:4 UnitInputs.admins"),
        ("inputs = merge({ admins = [] }, { x = 1 })", "", "a/terragrunt.hcl:4 UnitInputs.admins"),
        ("inputs = yamldecode(\"admins: []\")", "", "a/terragrunt.hcl:4 UnitInputs.admins ?"),
    ];
    for (a, b, expected) in cases {
        assert_eq!(site(&units(a, b).with("env.hcl", env), "a", "source_ranges"), expected, "{a}");
    }
}

#[test]
fn a_parents_input_serves_the_units_that_do_not_override_it() {
    let root = format!("inputs = {{ admins = [] }}\n{SOURCE}{ROOT}");
    let repository = units("", "inputs = { admins = [] }")
        .with("root.hcl", &root)
        .with("c/terragrunt.hcl", INCLUDE);
    assert_eq!(site(&repository, "a", "source_ranges"), "root.hcl:1 UnitInputs.admins + c");
}

#[test]
fn a_list_that_two_files_add_up_to_takes_no_snippet() {
    let include = "include \"p\" {\n path = \"../p.hcl\"\n merge_strategy = \"deep\"\n}\n";
    let repository = units(&format!("{include}inputs = {{ admins = [\"10.1.0.0/16\"] }}"), "")
        .with("p.hcl", "inputs = { admins = [\"10.2.0.0/16\"] }");
    assert_eq!(site(&repository, "a", "source_ranges"), "a/terragrunt.hcl:8 UnitInputs.admins ?");
}

#[test]
fn a_module_and_a_var_file_serve_the_units_that_name_them() {
    let file = "required_var_files = [\"${get_repo_root()}/x.tfvars\"]";
    let named =
        format!("terraform {{\nextra_arguments \"x\" {{\ncommands = [\"plan\"]\n{file}\n}}\n}}");
    let repository =
        units(&named, &named).with("x.tfvars", "admins = []").with("c/terragrunt.hcl", INCLUDE);
    assert_eq!(site(&repository, "a", "source_ranges"), "x.tfvars:1 VarFile(\"admins\") + b");
    assert_eq!(site(&repository, "a", "target_tags"), "modules/ssh/main.tf:5 Resource + b, c");
}

#[test]
fn a_stacks_value_is_edited_in_the_stack() {
    let stack = "unit \"x\" {\nsource = \"../a\"\npath = \"x\"\nvalues = { ranges = [] }\n}";
    let repository =
        units("inputs = { admins = values.ranges }", "").with("s/terragrunt.stack.hcl", stack);
    assert_eq!(
        site(&repository, "s/.terragrunt-stack/x", "source_ranges"),
        r#"s/terragrunt.stack.hcl:4 StackValues("unit \"x\"").ranges"#
    );
}
