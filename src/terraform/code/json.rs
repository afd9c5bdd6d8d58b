//! Which properties of a `*.tf.json` or `*.tfvars.json` file are blocks.

use std::sync::Arc;

use crate::hcl::{JsonProperty, JsonSchema};

/// The resource types whose maps can be told from their blocks by name.
const KNOWN_TYPES: [&str; 3] =
    ["google_container_cluster", "google_container_node_pool", "google_compute_firewall"];

/// What a JSON body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BodyKind {
    File,
    /// The `terraform` block.
    Settings,
    /// The `encryption` block, or `TF_ENCRYPTION`.
    Encryption,
    /// A var file or a variable, which has no blocks and whose strings are not templates.
    Literals,
    /// Any other body without blocks.
    Expressions,
    /// A resource of one of the `KNOWN_TYPES`, or a block within it.
    KnownResource,
    OtherResource,
    Dynamic,
}

fn is_map_argument(name: &str) -> bool {
    name.ends_with("labels")
        || matches!(name, "for_each" | "metadata" | "sysctls" | "resource_manager_tags" | "tags")
}

impl JsonSchema for BodyKind {
    fn property(self, name: &str, holds_objects: bool) -> JsonProperty {
        let block = |labels| JsonProperty::Block { labels };
        match (self, name) {
            (Self::File, "resource" | "data") => block(2),
            (Self::File, "variable" | "output" | "module" | "provider") => block(1),
            (Self::File, "locals" | "moved" | "removed" | "terraform") => block(0),
            (Self::Settings, "backend") => block(1),
            (Self::Settings, "cloud" | "encryption") => block(0),
            (Self::Encryption, "key_provider" | "method") => block(2),
            (Self::File | Self::Settings | Self::Encryption, _) => JsonProperty::Skipped,
            (Self::Literals, _) => JsonProperty::Literal,
            (Self::KnownResource | Self::OtherResource, "dynamic") => block(1),
            (Self::OtherResource, "lifecycle") | (Self::Dynamic, "content") => block(0),
            (Self::KnownResource, _) if holds_objects && !is_map_argument(name) => block(0),
            (Self::OtherResource, _) if holds_objects && name != "for_each" => {
                JsonProperty::Ambiguous
            }
            _ => JsonProperty::Expression,
        }
    }

    fn within(self, kind: &str, labels: &[Arc<str>]) -> Self {
        match (self, kind) {
            (Self::File, "terraform") => Self::Settings,
            (Self::Settings, "encryption") => Self::Encryption,
            (Self::File, "variable") => Self::Literals,
            (Self::File, "resource") if KNOWN_TYPES.contains(&&*labels[0]) => Self::KnownResource,
            (Self::File, "resource" | "data" | "removed") => Self::OtherResource,
            (Self::KnownResource, "dynamic") => Self::Dynamic,
            (Self::KnownResource | Self::Dynamic, _) if kind != "lifecycle" => Self::KnownResource,
            _ => Self::Expressions,
        }
    }
}
