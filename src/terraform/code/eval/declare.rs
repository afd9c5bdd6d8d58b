//! Walks the modules, and turns each instance of a wanted type into what the code declares for it.

use super::arguments::{Arguments, Content};
use super::instances::handles;
use super::{Each, Evaluator, Frame, Role, ScopeId, Slot};
use crate::model::code::{Argument, Body, CodeLocation, Written};
use crate::terraform::code::module::ModuleCall;
use crate::terraform::code::value::{Data, Fault, Handle, Marks, Outcome, Value};
use crate::terraform::code::{CodeResource, Evaluation, ProviderDefaults, address, gke};
use crate::terraform::state::Instance;

/// An argument takes about as much memory as this many elements.
const STEPS_PER_ARGUMENT: usize = 2;

impl<'a> Evaluator<'a> {
    pub(super) fn declare_module(
        &mut self,
        scope: ScopeId,
        types: &[&str],
        out: &mut Evaluation,
    ) -> Outcome<()> {
        let (tree, module, first) =
            (self.scopes[scope].tree, self.module(scope), out.resources.len());
        out.unevaluated.extend(tree.folder.unread.iter().map(|file| self.unread_file(scope, file)));
        for resource in types
            .iter()
            .filter_map(|kind| module.resources.get(*kind))
            .flat_map(|named| named.values())
        {
            for handle in handles(&self.resource_instances(scope, resource)?) {
                if let Handle::Resource(id) = handle {
                    out.resources
                        .push(self.declare_resource(id).map_err(|fault| fault.at(&resource.at))?);
                }
            }
            out.unevaluated.extend(self.unknown_instances(scope, &resource.address, &resource.at));
        }
        for (call, callee) in module.calls.values().zip(tree.callees.values()) {
            if callee.gke.is_none()
                && callee.tree.as_ref().is_ok_and(|tree| !tree.may_declare(types))
            {
                continue;
            }
            let instances = self.module_instances(scope, call, callee)?;
            for handle in handles(&instances) {
                if let Handle::Module(inner) = handle {
                    self.declare_module(inner, types, out)?;
                }
            }
            let is_used = !instances.is_null() && instances.width() > 0;
            let not_on_disk =
                callee.tree.as_ref().err().filter(|_| callee.gke.is_none() && is_used);
            out.unevaluated.extend(match not_on_disk {
                Some(reason) => {
                    Some(self.unevaluated_block(scope, &call.address, &call.at, reason.clone()))
                }
                None => self.unknown_instances(scope, &call.address, &call.at),
            });
        }
        if let Role::StandIn { call, body, .. } = self.scopes[scope].role {
            match body {
                Some(body) => self.add_gke_code(body, types, first, out)?,
                None => self.note_missing_gke_code(scope, &call.at, first, out)?,
            }
        }
        Ok(())
    }

    fn declare_resource(&mut self, id: usize) -> Outcome<CodeResource> {
        let instance = &self.resources[id];
        let (scope, resource, recorded) = (instance.scope, instance.resource, instance.recorded);
        let address = address::join(
            &self.scopes[scope].address,
            &resource.address,
            instance.each.key.as_ref(),
        );
        let arguments =
            self.arguments(&resource.body, &mut Frame::new(scope, instance.each.clone()), &|_| {
                true
            })?;
        let role = self.scopes[scope].role;
        Ok(CodeResource {
            address,
            state_address: recorded.map(Instance::address),
            resource_type: resource.kind.clone(),
            body: self.body(&arguments, role)?,
            ignore_changes: resource.ignore_changes.clone(),
            at: role.gke_call().map_or(&resource.at, |call| &call.at).clone(),
            provider: self.provider_defaults(scope, &resource.provider)?,
        })
    }

    fn body(&mut self, arguments: &Arguments, role: Role) -> Outcome<Body> {
        let mut body = Body::new();
        for (name, argument) in arguments {
            let (written, marks) = match &argument.content {
                content
                    if matches!(role, Role::GkeBody { .. })
                        && !stems_from_inputs(name, content) =>
                {
                    continue;
                }
                Content::Value(value) if value.is_null() => continue,
                Content::Value(value) => {
                    self.spend(STEPS_PER_ARGUMENT + value.weight())?;
                    (
                        meant_version(name, value).unwrap_or_else(|| written(value)),
                        value.all_marks(),
                    )
                }
                // Other blocks that come to none are left to GKE. These then admit nobody.
                Content::Blocks(blocks, marks)
                    if blocks.is_empty() && *name == "cidr_blocks" && role.gke_call().is_none() =>
                {
                    (Written::Value(serde_json::json!([])), *marks)
                }
                Content::Blocks(blocks, marks) => {
                    let mut bodies = blocks
                        .iter()
                        .map(|block| self.body(block, role))
                        .collect::<Outcome<Vec<_>>>()?;
                    // In the GKE module, an empty block only shows that its inputs were not passed.
                    bodies.retain(|body| !body.is_empty() || role.gke_call().is_none());
                    if bodies.is_empty() {
                        continue;
                    }
                    (Written::Blocks(bodies), *marks)
                }
            };
            let at = role
                .gke_call()
                .map_or(argument.at, |call| place_in_call(call, &written, marks))
                .clone();
            body.insert((*name).to_owned(), Argument { written, at, sensitive: marks.sensitive });
        }
        Ok(body)
    }

    fn provider_defaults(
        &mut self,
        mut scope: ScopeId,
        mut name: &'a str,
    ) -> Outcome<ProviderDefaults> {
        let block = loop {
            let caller = self.scopes[scope].caller.as_ref();
            let passed = caller.and_then(|caller| caller.call.providers.get(name));
            // A block that only has an alias, or nothing at all, stands for the caller's provider.
            let own = self.module(scope).providers.get(name);
            match (own.filter(|own| own.attributes.iter().any(|it| &*it.name != "alias")), caller) {
                (Some(own), _) if passed.is_none() => break own,
                (_, Some(caller)) if passed.is_some() || !name.contains('.') => {
                    (scope, name) = (caller.scope, passed.map_or(name, |passed| passed));
                }
                _ => {
                    return Ok(ProviderDefaults {
                        is_particular: name.contains('.'),
                        ..ProviderDefaults::default()
                    });
                }
            }
        };
        let settings = self.once(Slot::Provider(scope, name), |this| {
            let wanted = block
                .attributes
                .iter()
                .filter(|it| matches!(&*it.name, "project" | "region" | "zone"));
            let mut frame = Frame::new(scope, Each::default());
            let settings = wanted.map(|it| Ok((it.name.clone(), this.argument(it, &mut frame)?)));
            Ok(Value::object(settings.collect::<Outcome<Vec<_>>>()?))
        })?;
        let setting = |name| {
            let value = settings.entry(name).ok()?.filter(|value| !value.marks.sensitive)?;
            value.text().ok().filter(|text| !text.is_empty())
        };
        let is_particular = name.contains('.') || block.attribute("project").is_some();
        Ok(ProviderDefaults {
            is_particular,
            project: setting("project"),
            region: setting("region"),
            zone: setting("zone"),
        })
    }
}

impl<'a> Role<'a> {
    fn gke_call(self) -> Option<&'a ModuleCall> {
        match self {
            Self::Plain => None,
            Self::StandIn { call, .. } | Self::GkeBody { call } => Some(call),
        }
    }
}

/// An unquoted `1.30` that reaches a version argument is meant as the version 1.30, not as the number 1.3.
fn meant_version(argument: &str, value: &Value) -> Option<Written> {
    let is_version = matches!(argument, "min_master_version" | "node_version" | "version");
    let text = value.text().ok().filter(|_| is_version && value.marks.lost_zero)?;
    matches!(text.as_bytes(), [b'1', b'.', b'3'..=b'9'])
        .then(|| Written::Value(format!("{text}0").into()))
}

fn written(value: &Value) -> Written {
    match (&value.data, value.to_json()) {
        (Data::Sequence(_, items), _) if items.iter().any(Value::is_null) => {
            Written::Unknown("the list holds a null, which the provider rejects".into())
        }
        (_, Ok(json)) => Written::Value(json),
        (_, Err(Fault::Unknown(reason))) => Written::Unknown(reason),
        (_, Err(_)) => Written::Unknown("it has no value that JSON can hold".into()),
    }
}

/// Whether the GKE module's own code makes this of what the caller passed, with no default of its own mixed in.
/// An unknown value may be so made, and so counts.
/// Single blocks are judged argument by argument, and repeated ones as a whole.
fn stems_from_inputs(name: &str, content: &Content) -> bool {
    fn wholly(content: &Content) -> bool {
        match content {
            Content::Value(value) if value.is_null() => true,
            Content::Value(value) => {
                let marks = value.all_marks();
                value.why_unknown().is_some() || (marks.input.is_some() && !marks.from_default)
            }
            Content::Blocks(blocks, _) => {
                blocks.iter().flat_map(Arguments::values).all(|it| wholly(&it.content))
            }
        }
    }
    matches!(content, Content::Blocks(blocks, _) if blocks.len() == 1 && !gke::is_repeated_block(name))
        || wholly(content)
}

/// The line of the input that an argument stems from, or else of the call.
fn place_in_call<'a>(call: &'a ModuleCall, written: &'a Written, marks: Marks) -> &'a CodeLocation {
    let input =
        marks.input.and_then(|input| call.inputs.get(usize::from(input))).map(|input| &input.at);
    let first_within = match written {
        Written::Blocks(blocks) => {
            blocks.iter().flat_map(Body::values).next().map(|argument| &argument.at)
        }
        _ => None,
    };
    input.or(first_within).unwrap_or(&call.at)
}
