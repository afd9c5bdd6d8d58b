//! Code that is hostile, huge or mangled.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::Project;
use super::language::fleet;

/// Locals `l0` to `l<length>`, each made from the one before, which `step` calls `LAST`.
fn chain(first: &str, step: &str, length: usize) -> Project {
    let steps = (1..=length)
        .map(|n| format!("l{n} = {}\n", step.replace("LAST", &format!("local.l{}", n - 1))));
    Project::probing(
        &format!("local.l{length}"),
        &format!("locals {{\nl0 = {first}\n{}}}", steps.collect::<String>()),
    )
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> Project {
    Project::probing(&format!("{}{middle}{}", open.repeat(depth), close.repeat(depth)), "")
}

#[track_caller]
fn assert_refused(project: &Project, words: &str) {
    let error = project.error();
    assert!(error.contains(words) && error.contains(".tf"), "{error}");
}

#[test]
fn cycles_are_refused() {
    assert_refused(
        &Project::probing("try(local.a, 1)", "locals {\na = local.b\nb = local.a\n}"),
        "local.a is part of a cycle",
    );
    assert_refused(&Project::probing("google_compute_firewall.probe.value", ""), "part of a cycle");
    assert_refused(
        &Project::new(
            r#"resource "google_compute_firewall" "a" {
              count = length(google_compute_firewall.a)
            }"#,
        ),
        "cycle",
    );
    assert_refused(
        &Project::new("module \"a\" { source = \"./m\" }")
            .with("m/main.tf", "module \"b\" { source = \"../\" }"),
        "cycle of modules",
    );
}

#[test]
fn deep_nesting_is_refused() {
    let brackets = [
        ("[", "]"),
        ("(", ")"),
        ("{a=", "}"),
        ("\"${", "}\""),
        ("f(", ")"),
        ("!", ""),
        ("a?b:", ""),
        ("a[", "]"),
    ];
    for (open, close) in brackets {
        assert_refused(&nested(open, "1", close, 20_000), "level");
    }
    assert_eq!(nested("(", "1", ")", 60).probe(), 1);
    assert_refused(&nested("1+", "1", "", 20_000), "at most 128 chained");
    assert_refused(
        &nested("1+1+(", "1 &", ")", 50),
        "chains of operators are nested past the limit of 6",
    );
    assert_refused(
        &Project::new(&format!("{}{}", "a {\n".repeat(20_000), "}\n".repeat(20_000))),
        "level",
    );
    assert_refused(
        &Project::probing("1", "").with("a.tf.json", "[".repeat(20_000) + &"]".repeat(20_000)),
        "level",
    );
    assert_refused(&chain("1", "[LAST]", 200), "nested past the limit of 128");
    assert_refused(&chain("1", "LAST", 5_000), "chain past the limit of 4000");
    assert_eq!(chain("0", "try(min(LAST + 1), 0)", 900).probe(), 900);
    assert!(nested("", "[]", "[*]", 20_000).reason().contains("splats"));
}

#[test]
fn huge_expansions_are_refused() {
    for count in ["1e9", "100001"] {
        assert_refused(
            &Project::new(&format!(
                "resource \"google_compute_firewall\" \"a\" {{ count = {count} }}"
            )),
            "100000 instances",
        );
    }
    let hundredfold = format!(r#"replace(LAST, "a", "{}")"#, "a".repeat(100));
    let doublings =
        [("1", "[LAST, LAST]"), ("\"a\"", &*hundredfold), ("\"ab\"", "\"${LAST}${LAST}\"")];
    for (first, step) in doublings {
        assert_refused(&chain(first, step, 60), "past the limit");
    }
    let ten_times = "[for a in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9] : ";
    assert_refused(&nested(&format!("length({ten_times}"), "1", "])", 12), "5000000 steps");

    let aliases: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_refused(
        &Project::probing("yamldecode(file(\"a\"))", "").with("a", format!("a0: &a0 1\n{aliases}")),
        "past the limit",
    );

    let twice = |n| {
        format!("module \"a\" {{ source = \"../m{n}\" }}\nmodule \"b\" {{ source = \"../m{n}\" }}")
    };
    let modules = (1..30).fold(Project::new(&twice(1)), |project, n| {
        project.with(&format!("../m{n}/main.tf"), twice(n + 1))
    });
    assert_refused(&modules, "50000 module calls");
    assert_refused(&Project::new(&" ".repeat((16 << 20) + 1)), "16 MiB");
}

/// Each text ends in a syntax error, which only a parser that had read it all would meet.
#[test]
fn a_text_with_too_many_elements_is_refused_before_it_is_parsed() {
    let numbers = "1,".repeat(1_000_000);
    let inserts = format!("\"{}\",", "${a}".repeat(50_000)).repeat(11);
    let files = [
        ("a.tf", format!("locals {{ a = [{numbers}")),
        ("a.tf", format!("locals {{\na = <<EOT\n{}", "a\n".repeat(1_000_000))),
        ("a.tf.json", format!(r#"{{"locals": {{"a": [{numbers}"#)),
        ("a.tf.json", format!(r#"{{"locals": {{"a": [{inserts} "${{"]}}}}"#)),
        ("terraform.tfvars", format!("a = [{numbers}")),
        ("terraform.tfvars.json", format!(r#"{{"a": [{numbers}"#)),
    ];
    let limit = "past the limit of 1000000 elements (names, values, brackets and operators); \
        split it, or take out what is not needed";
    for (file, text) in files {
        let error = Project::probing("1", "").with(file, text).error();
        assert!(error.starts_with(&format!("{file}:")) && error.ends_with(limit), "{error}");
    }
    for function in ["jsondecode", "yamldecode"] {
        let project = Project::probing(&format!("try({function}(file(\"a\")), 1)"), "")
            .with("a", format!("[{numbers}{}", "1,".repeat(2_000)));
        assert_eq!(project.error(), format!("main.tf:2: the text given to {function} is {limit}"));
    }
}

#[test]
fn what_yaml_merges_counts_as_elements() {
    let keys: String = (0..2_000).map(|n| format!("k{n}: 1, ")).collect();
    let yaml = format!("- &a {{{keys}}}\n{}", "- {<<: *a}\n".repeat(600));
    let project = Project::probing("length(yamldecode(file(\"a\")))", "").with("a", yaml);
    assert_refused(&project, "past the limit of 1000000 elements");
}

#[test]
fn a_key_may_be_repeated_in_any_spelling() {
    let cases = [
        r#"{ a = 1, "a" = 2, a = 3 }"#,
        r#"{ "a" = 1, "\u0061" = 2, "a" = 3 }"#,
        r#"{ ("a") = 1, ( "a" ) = 2, "${"a"}" : 3 }"#,
    ];
    for object in cases {
        assert_eq!(Project::probing(object, "").probe(), json!({"a": 3}), "{object}");
    }
}

#[test]
fn costly_patterns_are_cut_short() {
    let on_long_text = |call: &str| Project::probing(call, "").with("text", "a".repeat(1 << 20));
    let groups = format!("{}.*{}", "(".repeat(100), ")".repeat(100));
    assert_refused(
        &on_long_text(&format!(r#"regexall("{groups}", file("text"))"#)),
        "past the limit",
    );
    for call in [r#"regexall("a", file("text"))"#, r#"replace(file("text"), "/a/", "b")"#] {
        assert!(on_long_text(call).reason().contains("matches too often"), "{call}");
    }
    let glob = Project::probing(&format!(r#"fileset(".", "{}")"#, "*a".repeat(100_000)), "");
    assert!(glob.reason().contains("pattern that is not evaluated"));
}

/// Anything done to the whole map once for each instance would run into the limit on steps.
#[test]
fn instances_share_what_is_large() {
    let main = r#"
        variable "rules" {}
        module "rule" {
          source   = "./rule"
          for_each = var.rules
          name     = each.key
          all      = each.key != "" ? var.rules : {}
        }"#;
    let module = r#"
        variable "name" {}
        variable "all" { type = map(object({ port = string })) }
        resource "google_compute_firewall" "a" {
          port = contains(keys(var.all), var.name) ? var.all[var.name].port : null
        }"#;
    let rules: String = (0..3_000).map(|n| format!("r{n} = {{ port = {n} }}\n")).collect();
    let project = Project::new(main)
        .with("rule/main.tf", module)
        .with("terraform.tfvars", format!("rules = {{\n{rules}}}"));
    let bodies = project.bodies();
    assert_eq!(bodies.as_object().unwrap().len(), 3_000);
    assert_eq!(bodies["module.rule[\"r2999\"].google_compute_firewall.a"], json!({"port": "2999"}));
}

#[test]
fn what_no_wanted_resource_reads_is_not_evaluated() {
    let rest = r#"
        locals { a = local.a }
        resource "google_other" "a" { count = 1e9 }
        module "m" {
          source = "./m"
          count  = 1e9
        }"#;
    assert_eq!(
        Project::probing("1", rest).with("m/main.tf", "resource \"google_other\" \"a\" {}").probe(),
        1
    );
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}

/// Expressions that parse, but make little sense.
fn expression() -> impl Strategy<Value = String> {
    let leaves = "null true 0 -1 2 1.5 1e14 -9223372036854775808 18446744073709551615 \"\" \"é/\" \
        \"/(a)|/\" \"%5s%[9]d\" \"::/0\" \"**\" [] {} var.u local.a google_a.b module.m each.key v";
    let functions = "can cidrsubnet coalesce coalescelist compact concat contains dirname distinct \
        element file fileset flatten format index join jsondecode keys length lookup lower merge \
        min regexall replace reverse setintersection setunion slice sort split startswith substr \
        tobool tolist tomap tonumber toset tostring try upper values yamldecode zipmap \
        basename chunklist cidrhost cidrsubnets convert csvdecode formatdate formatlist indent log \
        matchkeys parseint pow range regex setproduct strrev sum templatestring textencodebase64 \
        timeadd title transpose trim urldecode yamlencode";
    let forms = [
        "[A,B]",
        "{(A)=B}",
        "(A?B:A)",
        "(A)[B]",
        "(A)[*].a",
        "(A/B)",
        "(A%B)",
        "(A==B)",
        "(A&&B)",
        "\"a${A}\"",
        "[for v in A:B]",
        "{for v in A:B=>v...}",
        "merge(A...)",
    ];
    select(Vec::from_iter(leaves.split(' '))).prop_map(str::to_owned).prop_recursive(
        4,
        24,
        3,
        move |inner| {
            prop_oneof![
                (
                    select(Vec::from_iter(functions.split(' '))),
                    prop::collection::vec(inner.clone(), 1..4)
                )
                    .prop_map(|(name, arguments)| format!("{name}({})", arguments.join(","))),
                (select(forms.to_vec()), inner.clone(), inner)
                    .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b)),
            ]
        },
    )
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_expression_gives_a_value_or_an_unknown(
        expressions in prop::collection::vec(expression(), 30),
    ) {
        let argument = |(n, expression)| format!("a{n} = [[{expression}]]\n");
        let arguments: String = expressions.iter().enumerate().map(argument).collect();
        let rest = r#"
            variable "u" {}
            locals { a = [{ a = 1 }, "b"] }
            resource "google_a" "b" { a = 1 }
            module "m" { source = "./m" }"#;
        let project = Project::probing(&format!("1\n{arguments}"), rest)
            .with("m/main.tf", "output \"a\" { value = 1 }");
        prop_assert_eq!(project.evaluate().resources[0].body.len(), 31);
    }

    #[test]
    fn an_object_of_any_size_keeps_the_last_of_each_key(
        keys in prop::collection::vec(0..2_000_u32, 0..400),
        separator in select(vec![",", "\n", ", # }\n", " /* , */\n\n"]),
    ) {
        let item = |(n, key)| format!("k{key} = {{ for v in [{n}] : \"n\" => v }}");
        let items: Vec<_> = keys.iter().enumerate().map(item).collect();
        let entry = |(n, key)| (format!("k{key}"), json!({"n": n}));
        let expected: serde_json::Value = keys.iter().enumerate().map(entry).collect();
        let object = format!("{{{}}}", items.join(separator));
        prop_assert_eq!(Project::probing(&object, "").probe(), expected);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn mangled_code_gives_a_result_or_an_error_with_a_place(
        file in select(vec![
            "main.tf", "variables.tf", "generated.tf.json", "env/prod.tfvars",
            "modules/cluster/main.tf", "rules/common.yaml",
        ]),
        edits in prop::collection::vec((any::<Index>(), 0..12_usize, select(vec![
            "", "\"", "${", "%{", "}", "{", "[", ")", "<<EOT\n", "/*", "\\", "\n", "\r", "é", "\0",
            ".", "*", "-", "null", "0",
        ])), 1..4),
    ) {
        let project = fleet();
        let mut bytes = fs::read(project.root().join(file)).unwrap();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        project.write(file, bytes);
        if let Err(error) = project.try_evaluate() {
            let error = project.relative(&error);
            let line = error.split(':').nth(1);
            prop_assert!(line.is_some_and(|line| line.parse::<u32>().is_ok()), "{}", error);
        }
    }
}
