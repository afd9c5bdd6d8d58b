//! What stack files do beyond that which the oracle covers.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::{INCLUDE, ROOT, Repository, VARIABLES, paths, to_json};
use crate::terraform::code::{FetchedModule, ModuleLookup, ModuleRequest, ModuleStore};

fn with_catalog(folder: &str, stack: &str) -> Repository {
    Repository::empty()
        .with("root.hcl", ROOT)
        .with(&format!("{folder}/unit/terragrunt.hcl"), &format!("{INCLUDE}inputs = values"))
        .with(&format!("{folder}/unit/main.tf"), VARIABLES)
        .with("live/terragrunt.stack.hcl", stack)
}

/// Has one package, or none yet.
struct OnePackage(Option<PathBuf>);

impl ModuleStore for OnePackage {
    fn lookup(&self, _: &ModuleRequest) -> ModuleLookup {
        self.0.clone().map_or(ModuleLookup::NotFetched, |package| {
            let folder = package.join("unit");
            ModuleLookup::Found(FetchedModule {
                folder,
                package,
                version: None,
                is_version_certain: true,
            })
        })
    }
}

#[test]
fn a_unit_from_another_repository_is_read_once_it_is_fetched() {
    let stack = r#"unit "x" {
      source = "git::https://git.example.com/catalog.git//unit?ref=v1"
      path   = "x"
      values = { a = "given" }
    }"#;
    let mut repository = with_catalog("../package", stack);
    repository.store = Arc::new(OnePackage(None));
    assert_eq!(repository.read().unfetched().len(), 1);

    repository.store = Arc::new(OnePackage(Some(repository.top().with_file_name("package"))));
    let value = repository.value_in(&repository.read(), "live/.terragrunt-stack/x", "var.a");
    assert_eq!(to_json(&value), Some(json!("given")));
}

#[test]
fn a_stack_patches_a_nested_one_and_a_unit_depends_on_all_of_it() {
    let stack = r#"
    locals {
      word = "patched"
    }
    stack "inner" {
      source = "../catalog/stack"
      path   = "inner"
      autoinclude {
        unit "leaf" {
          source = "${get_repo_root()}/catalog/unit"
          path   = "moved"
          values = { a = local.word }
        }
      }
    }
    unit "app" {
      source = "../catalog/unit"
      path   = "app"
      values = {}
      autoinclude {
        dependency "inner" {
          config_path = stack.inner.path
        }
        inputs = { a = dependency.inner.outputs.leaf.name }
      }
    }"#;
    let inner = "unit \"leaf\" {\nsource = \"${get_repo_root()}/catalog/unit\"\npath = \"leaf\"\n}";
    let mut repository =
        with_catalog("catalog", stack).with("catalog/stack/terragrunt.stack.hcl", inner);
    let app = "live/.terragrunt-stack/app";
    let leaf = "live/.terragrunt-stack/inner/.terragrunt-stack/moved";
    repository.outputs.insert(leaf.into(), json!({"name": {"value": "of the leaf"}}));
    let units = repository.read();
    assert_eq!(paths(&units), [app, leaf]);
    assert_eq!(to_json(&repository.value_in(&units, leaf, "var.a")), Some(json!("patched")));
    assert_eq!(to_json(&repository.value_in(&units, app, "var.a")), Some(json!("of the leaf")));
}

#[test]
fn a_template_that_no_stack_uses_is_no_unit() {
    let unit = "terraform {\n source = \"../../modules/${values.module}\"\n}";
    let stack = "unit \"x\" {\n source = values.source\n path = \"x\"\n}";
    let repository = Repository::empty()
        .with("catalog/unit/terragrunt.hcl", unit)
        .with("catalog/stack/terragrunt.stack.hcl", stack);
    assert_eq!(paths(&repository.read()), [""; 0]);
    assert_eq!(repository.problems(), [""; 0]);
}

#[test]
fn a_parent_that_no_unit_includes_yet_is_no_unit() {
    assert_eq!(paths(&Repository::empty().with("terragrunt.hcl", ROOT).read()), [""; 0]);
}
