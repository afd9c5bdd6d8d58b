//! What a row tells remedies: the gcloud flag that sets it, and what to beware of.

/// The gcloud flag that sets an attribute. A boolean is set by `--NAME` or `--no-NAME`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GcloudFlag {
    /// The name, without its leading dashes.
    pub name: &'static str,
    pub limit: Option<GcloudLimit>,
    /// Turns Terraform's word for a value into gcloud's, where the two differ.
    pub translate: Option<fn(&str) -> Option<String>>,
}

/// What a gcloud flag cannot do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GcloudLimit {
    /// The resource keeps the value for life, so only `create` has the flag.
    CreateOnly,
    /// The flag takes no empty value.
    CannotClear,
    /// The commands for a hierarchical policy lack the flag, or take it and send nothing.
    NotHierarchical,
    /// The flag is right only in a command that sets the whole of the enclosing block.
    OnlyWithBlock,
}

/// A warning that goes with the remedy for a change to an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caution {
    Always(&'static str),
    /// The warning applies to a resource that lives in one zone.
    IfZonal(&'static str),
    /// The warning applies where reverting would empty the attribute.
    IfCleared(&'static str),
}
