//! Which code a remote module gets, and what that code may read.

use serde_json::json;

use super::store::{fetched, name};
use super::{Project, UNKNOWN};
use crate::terraform::code::{FetchedModule, ModuleLookup};

const GIT: &str = "git::https://user:p@ss@git.example.com/net.git//rules?ref=v1.0.0";
const REGISTRY: &str = "acme/net/google";

fn calling(arguments: &str) -> Project {
    Project::probing("module.net.o", &format!("module \"net\" {{\n{arguments}\n}}"))
}

fn output(value: &str) -> String {
    format!("output \"o\" {{\n  value = {value}\n}}\n")
}

/// Puts a module into the store, in the folder `rules` of the package `../cache/PACKAGE`.
fn fetch(project: &Project, request: &str, package: &str, code: &str) {
    project.write(&format!("../cache/{package}/rules/main.tf"), code);
    let module = fetched(&project.root().join("../cache").join(package), "rules", None);
    project.store.answer(request, ModuleLookup::Found(module));
}

fn unfetched(project: &Project) -> Vec<String> {
    project.load().unwrap().unfetched().iter().map(name).collect()
}

#[test]
fn modules_are_asked_for_level_by_level() {
    let project = calling(&format!("source = {GIT:?}"));
    assert_eq!(unfetched(&project), [GIT]);
    let before = project.load().unwrap();
    assert!(before.is_current());

    let inner = format!("module \"inner\" {{\n source = {REGISTRY:?}\n version = \"~> 1.0\"\n}}\n");
    fetch(&project, GIT, "outer", &(inner + &output("module.inner.o")));
    assert!(!before.is_current());
    assert_eq!(unfetched(&project), ["acme/net/google@~> 1.0"]);

    fetch(&project, "acme/net/google@~> 1.0", "inner", &output("path.module"));
    assert!(unfetched(&project).is_empty());
    assert_eq!(project.probe(), ".terraform/modules/net.inner/rules");
}

#[test]
fn a_fetched_module_is_shown_by_its_source_without_credentials() {
    let project = calling(&format!("source = {GIT:?}"));
    fetch(&project, GIT, "net", "resource \"google_compute_firewall\" \"a\" {}");
    let at = project.resource("module.net.google_compute_firewall.a").at;
    assert_eq!(at.to_string(), "git.example.com/net@v1.0.0//rules/main.tf:1");

    project.store.answer(GIT, ModuleLookup::Failed("the host refuses; give it a key".into()));
    assert_eq!(project.reason(), "module.net is not read: the host refuses; give it a key");
}

#[test]
#[cfg(unix)]
fn a_fetched_module_reads_only_its_own_package() {
    let reading = |expression: &str| {
        let mut project = calling(&format!("source = {GIT:?}"))
            .with("secret", "hunter2")
            .with("../cache/net/ranges", "10.0.0.0/8")
            .with("../cache/net/.git/config", "hunter2")
            .with("../cache/other/main.tf", output("\"hunter2\""));
        project.in_repository();
        let call = "module \"other\" { source = \"../../other\" }\n";
        fetch(&project, GIT, "net", &(output(expression) + call));
        let link = project.root().join("../cache/net/link");
        std::os::unix::fs::symlink(project.root().join("secret"), link).unwrap();
        project.probe()
    };
    assert_eq!(reading("file(\"${path.module}/../ranges\")"), "10.0.0.0/8");
    for expression in [
        "file(\"secret\")",
        "file(\"${path.module}/../link\")",
        "file(\"${path.module}/../.git/config\")",
        "file(\"${path.module}/../../other/main.tf\")",
        "fileexists(\"absent\")",
        "fileset(path.root, \"*\")",
        "templatestring(\"$${file(\\\"secret\\\")}\", {})",
        "module.other.o",
    ] {
        assert_eq!(reading(expression), UNKNOWN, "{expression}");
    }
}

#[test]
fn what_init_recorded_wins() {
    let project = calling(&format!("source = {REGISTRY:?}\nversion = \"~> 1.0\""));
    fetch(&project, "acme/net/google@~> 1.0", "net", &output("\"fetched\""));
    let download = json!({"Key": "net", "Source": REGISTRY, "Version": "1.1.0", "Dir": "got"});
    project.write(".terraform/modules/modules.json", json!({"Modules": [download]}).to_string());
    assert_eq!(project.probe(), "fetched", "a record whose folder is gone counts for nothing");
    project.write("got/main.tf", output("\"recorded\""));
    assert_eq!(project.probe(), "recorded");
}

#[test]
fn a_checkout_is_used_only_for_the_version_that_its_key_names() {
    let git = "git::https://git.example.com/net.git";
    let at = |reference| format!("source = \"{git}?ref={reference}\"");
    let of = |version| format!("source = {REGISTRY:?}\nversion = {version:?}");
    let cases = [
        (at("v1.0.0"), format!("{git}?ref=v1.0.0"), true),
        (at("v1.0.0"), format!("{git}?ref=v2.0.0"), false),
        (at("v1.0.0"), git.into(), false),
        (at("main"), git.into(), false),
        (of("= 1.0.0"), format!("{REGISTRY}?version=1.0.0"), true),
        (of("1.0.0"), REGISTRY.into(), false),
        (of("~> 1.0"), format!("{REGISTRY}?version=1.0.0"), false),
    ];
    for (call, key, is_used) in cases {
        let mut project = calling(&call).with("../checkout/main.tf", output("\"mapped\""));
        project.checkouts.insert(key.clone(), project.root().join("../checkout"));
        assert_eq!(project.probe(), if is_used { "mapped" } else { UNKNOWN }, "{call} in {key}");
        assert_eq!(unfetched(&project).is_empty(), is_used, "{call} in {key}");
    }
}

#[test]
fn a_branch_is_fetched_in_preference_to_its_checkout() {
    let source = "git::https://git.example.com/net.git?ref=main";
    let mut project = calling(&format!("source = {source:?}"));
    project.write("../checkout/main.tf", output("\"mapped\""));
    project.checkouts.insert(source.into(), project.root().join("../checkout"));
    assert_eq!(unfetched(&project), [source]);
    assert_eq!(project.probe(), "mapped");
    fetch(&project, source, "net", &output("\"fetched\""));
    assert_eq!(project.probe(), "fetched");
}

#[test]
fn the_values_of_a_module_of_uncertain_version_are_provisional() {
    for is_version_certain in [true, false] {
        let project = calling(&format!("source = {REGISTRY:?}"))
            .with("../cache/main.tf", output("\"10.0.0.0/8\""));
        let module = fetched(&project.root().join("../cache"), "", Some("1.2.0"));
        let module = FetchedModule { is_version_certain, ..module };
        project.store.answer(REGISTRY, ModuleLookup::Found(module));
        let probe = project.resource("google_compute_firewall.probe");
        assert_eq!(probe.body["value"].provisional, !is_version_certain);
    }
}

#[test]
fn a_source_may_be_made_from_locals_and_variables() {
    let project = calling("source = \"./${local.name}\"\nnext = \"inner\"")
        .with("locals.tf", "locals { name = \"outer\" }")
        .with("outer/main.tf", "variable \"next\" {}\nmodule \"m\" { source = \"../${var.next}\" }")
        .with("outer/outputs.tf", output("module.m.o"))
        .with("inner/main.tf", output("path.module"));
    assert_eq!(project.probe(), "inner");
    assert!(!project.load().unwrap().may_declare_any(&["google_container_cluster"]));
}

#[test]
fn each_state_gets_the_version_that_its_variables_name() {
    let mut project = calling(&format!("source = {REGISTRY:?}\nversion = var.release"))
        .with("variables.tf", "variable \"release\" { default = \"0.1.0\" }");
    let code = project.load().unwrap();
    assert!(code.unfetched().is_empty());
    for release in ["1.0.0", "2.0.0"] {
        project.vars.insert("release".into(), release.into());
        let request = format!("{REGISTRY}@{release}");
        let wanted = code.unfetched_for(&project.inputs());
        assert_eq!(wanted.iter().map(name).collect::<Vec<_>>(), [request.as_str()]);
        fetch(&project, &request, release, &output(&format!("{release:?}")));
        assert!(code.unfetched_for(&project.inputs()).is_empty());
        let evaluation = project.evaluate_with(&code).unwrap();
        assert_eq!(super::plain(&evaluation.resources[0].body)["value"], release);
    }
    assert!(code.is_current());
}

#[test]
fn a_source_that_is_unknown_or_sensitive_is_not_fetched() {
    let cases = [
        ("variable \"s\" {}", "var.s has no value"),
        ("variable \"s\" {\n default = \"a/b/c\"\n sensitive = true\n}", "it is sensitive"),
    ];
    for (variable, reason) in cases {
        let project = calling("source = var.s").with("variables.tf", variable);
        assert!(project.reason().contains(reason), "{}", project.reason());
        assert!(project.load().unwrap().unfetched_for(&project.inputs()).is_empty());
    }
}

#[test]
fn a_resource_gets_the_instance_of_a_provider_that_it_picks() {
    let project = Project::new(
        r#"
        locals { projects = { eu = "acme-eu", us = "acme-us" } }
        provider "google" {
          alias    = "by"
          for_each = local.projects
          project  = each.value
        }
        resource "google_compute_firewall" "a" {
          for_each = local.projects
          provider = google.by[each.key]
        }
        module "m" {
          source    = "./m"
          for_each  = local.projects
          providers = { google = google.by[each.key] }
        }"#,
    )
    .with("m/main.tf", "resource \"google_compute_firewall\" \"a\" {}");
    let resources = project.evaluate().resources;
    let projects: Vec<_> = resources.iter().map(|it| it.provider.project.as_deref()).collect();
    assert_eq!(projects, [Some("acme-eu"), Some("acme-us"), Some("acme-eu"), Some("acme-us")]);
}
