//! The output of `terraform show -json`.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Instance, Key, Mode, Status};

#[derive(Deserialize)]
pub(super) struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
    #[serde(borrow)]
    pub outputs: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Module<'a> {
    #[serde(borrow, default)]
    address: Cow<'a, str>,
    #[serde(borrow, default)]
    resources: Vec<Resource<'a>>,
    #[serde(borrow, default)]
    child_modules: Vec<Module<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    mode: Mode,
    #[serde(borrow, rename = "type")]
    resource_type: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    index: Option<Key>,
    #[serde(default)]
    tainted: bool,
    deposed_key: Option<String>,
    #[serde(borrow)]
    values: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "sensitive_paths")]
    sensitive_values: Vec<Vec<String>>,
}

/// Terraform marks sensitive values in a copy of the whole resource. Only their paths are kept.
fn sensitive_paths<'de, D: serde::Deserializer<'de>>(
    marks: D,
) -> Result<Vec<Vec<String>>, D::Error> {
    fn collect<'a>(marks: &'a Json, path: &mut Vec<&'a str>, found: &mut Vec<Vec<String>>) {
        match marks {
            Json::Bool(true) => found.push(path.iter().map(|step| (*step).to_owned()).collect()),
            Json::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
            Json::Object(fields) => {
                for (name, field) in fields {
                    path.push(name);
                    collect(field, path, found);
                    path.pop();
                }
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(&Json::deserialize(marks)?, &mut Vec::new(), &mut found);
    Ok(found)
}

pub(super) fn instances(values: Values<'_>) -> Vec<Instance<'_>> {
    let (mut instances, mut modules) = (Vec::new(), vec![values.root_module]);
    while let Some(Module { address, resources, child_modules }) = modules.pop() {
        modules.extend(child_modules);
        instances.extend(resources.into_iter().map(|resource| Instance {
            module: address.clone(),
            mode: resource.mode,
            resource_type: resource.resource_type,
            name: resource.name,
            key: resource.index,
            status: match (resource.deposed_key, resource.tainted) {
                (Some(key), _) if !key.is_empty() => Status::Deposed,
                (_, true) => Status::Tainted,
                _ => Status::Current,
            },
            attributes: resource.values,
            sensitive: resource.sensitive_values,
        }));
    }
    instances
}
