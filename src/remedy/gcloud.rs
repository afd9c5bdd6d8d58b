//! The gcloud command that gives a resource its declared values.

use serde_json::{Value as Json, json};

use super::command::Command;
use super::is_empty;
use crate::catalog::keys::cluster;
use crate::catalog::{self, Attribute, Form, GcloudGroup, GcloudLimit, Role, Special};
use crate::model::{ResourceName, Severity};

pub(super) fn delete(name: &ResourceName) -> Option<String> {
    start("delete", name).finish()
}

/// Moves a control plane or a pool to a version.
pub(super) fn upgrade(name: &ResourceName, version: &str) -> Option<String> {
    let command =
        start_on_pool("upgrade", name).unwrap_or_else(|| start("upgrade", name).switch("--master"));
    command.option("--cluster-version", version).finish()
}

/// Sets attributes, given by path. Returns `None` where gcloud cannot make the change.
pub(super) fn update<'a>(
    name: &ResourceName,
    values: impl IntoIterator<Item = (&'a str, &'a Json)>,
) -> Option<String> {
    let mut command = start("update", name);
    for (path, value) in values {
        let attribute = catalog::find(name.resource_type(), path)?;
        match attribute.special {
            Some(Special::PoolVersion) => return upgrade(name, value.as_str()?),
            Some(Special::PoolSize) => return resize(name, value.as_u64()?),
            _ => {}
        }
        match attribute.gcloud?.limit {
            Some(GcloudLimit::CreateOnly | GcloudLimit::OnlyWithBlock) => return None,
            Some(GcloudLimit::CannotClear) if is_empty(value) => return None,
            Some(GcloudLimit::NotHierarchical) if is_hierarchical(name) => return None,
            _ => command = set(command, attribute, value)?,
        }
    }
    command.finish()
}

/// Recreates a firewall or policy rule from an object of all its attributes, by path.
pub(super) fn create_rule(name: &ResourceName, attributes: &Json) -> Option<String> {
    let values: Vec<(&Attribute, &Json)> = attributes
        .as_object()?
        .iter()
        .map(|(path, value)| Some((catalog::find(name.resource_type(), path)?, value)))
        .collect::<Option<_>>()?;
    let roles: Vec<Role> = values.iter().filter_map(|(attribute, _)| attribute.role).collect();
    // With no peer the rule would be open to every address, which its declaration may not mean.
    if !roles.iter().any(|role| role.is_about_sources() || role.is_about_destinations()) {
        return None;
    }
    let has = |role| roles.contains(&role);
    let mut command = start("create", name);
    if has(Role::Network) && has(Role::Allowed) != has(Role::Denied) {
        command = command.option("--action", if has(Role::Allowed) { "allow" } else { "deny" });
    } else if !has(Role::Action) || !has(Role::Matched) {
        return None;
    }
    for (attribute, value) in values {
        let is_dispensable = attribute.gcloud.is_none() && attribute.severity == Severity::Info;
        if is_dispensable || attribute.is_omitted(value) {
            continue;
        }
        if attribute.gcloud?.limit == Some(GcloudLimit::NotHierarchical) && is_hierarchical(name) {
            return None;
        }
        command = match attribute.form {
            // The attributes inside the block are listed on their own.
            Form::Presence => switch(command, attribute, true)?,
            _ => set(command, attribute, value)?,
        };
    }
    command.finish()
}

fn is_hierarchical(rule: &ResourceName) -> bool {
    rule.project().is_none()
}

fn resize(pool: &ResourceName, nodes: u64) -> Option<String> {
    start_on_pool("resize", pool)?.option("--num-nodes", &nodes.to_string()).finish()
}

/// The start of a command, as far as it takes to name the resource.
fn start(verb: &str, name: &ResourceName) -> Command {
    let in_group = |group: &str| Command::new(format!("gcloud {group} {verb}"));
    let own_name = name.own_name();
    match catalog::descriptor(name.resource_type()).gcloud_group {
        GcloudGroup::Plain(group) => {
            let arguments: Vec<_> = name.arguments().collect();
            let enclosing = arguments.into_iter().rev().skip(1);
            enclosing.fold(in_group(group).operand(&own_name), |command, (argument, value)| {
                command.option(&format!("--{}", argument.replace('_', "-")), value)
            })
        }
        GcloudGroup::InPolicy { subgroup, name_option } => {
            let policy = name.parent().and_then(|policy| policy.rsplit('/').next());
            let policy = policy.unwrap_or_default();
            let Some(project) = name.project() else {
                let command = in_group(&format!("compute firewall-policies {subgroup}"));
                return command.operand(&own_name).option("--firewall-policy", policy);
            };
            let command = in_group(&format!("compute network-firewall-policies {subgroup}"));
            let command = match name_option {
                Some(option) => command.option(option, &own_name),
                None => command.operand(&own_name),
            };
            let command = command.option("--firewall-policy", policy);
            let command = match name.location() {
                Some(region) => command.option("--firewall-policy-region", region),
                None => command.switch("--global-firewall-policy"),
            };
            command.option("--project", project)
        }
    }
}

/// The start of a command that gcloud runs on a pool's cluster. `None` for anything but a pool.
fn start_on_pool(verb: &str, pool: &ResourceName) -> Option<Command> {
    Some(start(verb, &pool.cluster_of_pool()?).option("--node-pool", pool.leaf()))
}

/// Adds the flags that give an attribute its value.
fn set(command: Command, attribute: &Attribute, value: &Json) -> Option<Command> {
    let networks = cluster::AUTHORIZED_NETWORKS.attribute();
    let ranges = cluster::AUTHORIZED_RANGES.attribute();
    match value {
        Json::Bool(false) => switch(command, attribute, false),
        // Where the ranges are not declared, turning the feature on would lock everyone out.
        _ if attribute == networks => {
            let mut command = set(command, ranges, value.get(ranges.name)?)?;
            for flag in &networks.children {
                if let Some(on) = value.get(flag.name).and_then(Json::as_bool) {
                    command = switch(command, flag, on)?;
                }
            }
            Some(command)
        }
        _ if attribute == ranges => {
            let command = switch(command, networks, true)?;
            if is_empty(value) { Some(command) } else { option(command, ranges, value) }
        }
        _ if attribute.form == Form::Presence => {
            let mut command = switch(command, attribute, true)?;
            for child in &attribute.children {
                if let Some(value) = value.get(child.name).filter(|value| **value != json!([])) {
                    command = set(command, child, value)?;
                }
            }
            Some(command)
        }
        _ if attribute.form == Form::Record => attribute
            .children
            .iter()
            .try_fold(command, |command, field| set(command, field, value.get(field.name)?)),
        Json::Bool(true) => switch(command, attribute, true),
        _ => option(command, attribute, value),
    }
}

/// Adds `--NAME` or `--no-NAME`.
fn switch(command: Command, attribute: &Attribute, on: bool) -> Option<Command> {
    let prefix = if on { "--" } else { "--no-" };
    Some(command.switch(&format!("{prefix}{}", attribute.gcloud?.name)))
}

/// Adds `--NAME=VALUE`.
fn option(command: Command, attribute: &Attribute, value: &Json) -> Option<Command> {
    let flag = attribute.gcloud?;
    let text = match (value, flag.translate) {
        (Json::String(text), Some(translate)) => translate(text)?,
        (Json::String(text), None) => text.clone(),
        (Json::Number(number), _) => number.to_string(),
        _ => comma_separated(attribute, value)?,
    };
    Some(command.option(&format!("--{}", flag.name), &text))
}

/// Joins the members of a list. Returns `None` if gcloud would not send one as it is.
fn comma_separated(attribute: &Attribute, list: &Json) -> Option<String> {
    let mut members = Vec::new();
    for member in list.as_array()? {
        let text = attribute.rendered_member_key(member)?;
        // gcloud sends only the key, which would erase a field such as a display name.
        if member.as_object().is_some_and(|fields| fields.len() > 1) {
            return None;
        }
        // A block of several ports has a comma too, and gcloud would make a block for each port.
        // A leading caret starts gcloud's syntax for choosing another separator.
        if text.contains(',') || text.starts_with('^') {
            return None;
        }
        members.push(text);
    }
    Some(members.join(","))
}
