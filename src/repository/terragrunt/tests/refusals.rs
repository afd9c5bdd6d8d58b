//! What is refused names its line and its cause, and costs no other unit.

use super::{INCLUDE, Repository, UNIT, paths, unit};

#[track_caller]
fn assert_refused(repository: &Repository, expected: &str) {
    let problems = repository.problems();
    assert!(problems.len() == 1 && problems[0].contains(expected), "{problems:?}");
}

#[test]
fn a_unit_that_terragrunt_would_refuse_says_why() {
    let generate = "generate \"x\" {\npath = \"x\"\nif_exists = \"skip\"\ncontents = \"\"\n}\n";
    let include = "include \"p\" {\n path = \"../p.hcl\"\n}\n";
    let cases = [
        ("inputs = {", "", "live/unit/terragrunt.hcl:"),
        (include, "inputs = [", "live/p.hcl:1"),
        (include, INCLUDE, "live/p.hcl:1: an included file may not include another"),
        ("include \"x\" {\n path = \"gone.hcl\"\n}", "", ":4: the include is wrong: no such file"),
        (&format!("{include}{generate}"), generate, "generate \"x\" is also at live/p.hcl:1"),
        ("terraform {\n source = get_env(\"S\")\n}", "", "`source` is not known: it reads S from"),
        ("locals {\n a = 1\n}\nlocals {\n a = 2\n}", "", ":5: local.a is set again"),
        ("locals {\n a = local.b\n b = local.a\n}\ninputs = local.a", "", "part of a cycle"),
        (
            "inputs = read_terragrunt_config(\"../p.hcl\").inputs",
            "inputs = read_terragrunt_config(\"unit\").inputs",
            "part of a cycle",
        ),
    ];
    for (text, parent, expected) in cases {
        let repository = Repository::with_unit(text)
            .with("live/p.hcl", parent)
            .with("live/other/main.tf", "")
            .with("live/other/terragrunt.hcl", INCLUDE);
        assert_refused(&repository, expected);
        assert!(unit(&repository.read(), "live/other").root.is_ok());
    }
}

#[test]
fn a_cycle_of_dependencies_is_refused_and_its_states_are_still_found() {
    let needs = |other| format!("dependency \"x\" {{\n config_path = \"../{other}\"\n}}\n");
    let repository = Repository::with_unit(&needs("other"))
        .with("live/other/main.tf", "")
        .with("live/other/terragrunt.hcl", &format!("{INCLUDE}{}", needs("unit")));
    assert_refused(&repository, "this dependency on live/other closes a cycle");
    assert_eq!(paths(&repository.read()), ["live/other", UNIT]);
}

#[test]
fn a_chain_of_files_ends_at_a_limit() {
    let read = |next: usize| format!("inputs = read_terragrunt_config(\"{next}.hcl\").inputs");
    let chain = (0..1_001).fold(Repository::with_unit(&read(0)), |repository, number| {
        repository.with(&format!("live/unit/{number}.hcl"), &read(number + 1))
    });
    assert_refused(&chain, "past the limit of");
}

#[test]
fn stacks_that_copy_themselves_are_refused() {
    let block = |name| {
        format!("stack {name:?} {{\nsource = \"${{get_repo_root()}}/loop\"\npath = {name:?}\n}}\n")
    };
    for blocks in [block("a"), block("a") + &block("b")] {
        let repository = Repository::with_unit("")
            .with("loop/terragrunt.stack.hcl", &blocks)
            .with("fine/terragrunt.stack.hcl", "");
        assert_refused(&repository, "stacks form a cycle");
        assert_eq!(paths(&repository.read()), [UNIT]);
    }
}
