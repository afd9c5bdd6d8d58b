//! The state file that Terraform has written since 0.12.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Instance, Key, Mode, Status};

#[derive(Deserialize)]
pub(super) struct Resource<'a> {
    #[serde(borrow, default)]
    module: Cow<'a, str>,
    mode: Mode,
    #[serde(borrow, rename = "type")]
    resource_type: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    instances: Vec<Object<'a>>,
}

#[derive(Deserialize)]
struct Object<'a> {
    index_key: Option<Key>,
    status: Option<String>,
    deposed: Option<String>,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
    sensitive_attributes: Option<Vec<Vec<Step>>>,
}

/// An attribute's name, or `{"value": key, "type": ...}` for an index.
#[derive(Deserialize)]
struct Step {
    value: Json,
}

impl Step {
    fn name(&self) -> Option<String> {
        self.value.get("value").unwrap_or(&self.value).as_str().map(str::to_owned)
    }
}

pub(super) fn instances(resources: Vec<Resource<'_>>) -> Vec<Instance<'_>> {
    let mut instances = Vec::with_capacity(resources.len());
    for Resource { module, mode, resource_type, name, instances: objects } in resources {
        instances.extend(objects.into_iter().map(|object| {
            let paths = object.sensitive_attributes.iter().flatten();
            Instance {
                module: module.clone(),
                mode,
                resource_type: resource_type.clone(),
                name: name.clone(),
                sensitive: paths.map(|path| path.iter().filter_map(Step::name).collect()).collect(),
                status: match (object.deposed.as_deref(), object.status.as_deref()) {
                    (Some(key), _) if !key.is_empty() => Status::Deposed,
                    (_, Some("tainted")) => Status::Tainted,
                    _ => Status::Current,
                },
                key: object.index_key,
                attributes: object.attributes,
            }
        }));
    }
    instances
}
