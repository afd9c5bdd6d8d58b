//! Walks the modules, and turns each instance of a wanted type into what the code declares for it.

use super::arguments::{ArgumentContent, EvaluatedBody};
use super::evaluator::Evaluator;
use super::resource::read_attribute;
use super::scope::{InstanceId, ModuleRole, ResourceId, ScopeId};
use crate::catalog::keys;
use crate::hcl::{Data, EvalError, EvalResult, Marks, Value};
use crate::model::code::{Argument, Body, CodeLocation, Written};
use crate::model::site::Sites;
use crate::terraform::code::evaluation::{CodeResource, Evaluation};
use crate::terraform::code::gke;
use crate::terraform::code::module::{ModuleCall, ResourceBlock};
use crate::terraform::code::tree::Callee;
use crate::terraform::state::Instance;

/// An argument takes about as much memory as this many elements.
const STEPS_PER_ARGUMENT: usize = 2;

impl<'a> Evaluator<'a> {
    pub(super) fn declare_module(
        &mut self,
        scope: ScopeId,
        types: &[&str],
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let ModuleRole::StandIn { call, gke, code } = self.scopes[scope].role else {
            return self.declare_contents(scope, types, out);
        };
        let mut passed = Evaluation::default();
        self.declare_contents(scope, types, &mut passed)?;
        let whole = match code {
            Some(code) => self.with_gke_code(passed, code, types)?,
            None => self.without_gke_code(passed, scope, call, gke)?,
        };
        out.append(whole);
        Ok(())
    }

    fn declare_contents(
        &mut self,
        scope: ScopeId,
        types: &[&str],
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let tree = self.scopes[scope].tree;
        let module = &tree.folder.module;
        out.unevaluated.extend(tree.folder.unread.iter().map(|file| self.unread_file(scope, file)));
        for by_name in types.iter().filter_map(|kind| module.resources.get(*kind)) {
            for block in by_name.values() {
                self.declare_block(scope, block, out)?;
            }
        }
        for (call, callee) in module.calls.values().zip(tree.callees.values()) {
            if callee.may_declare_any(types) {
                self.declare_call(scope, call, callee, types, out)?;
            }
        }
        out.provisional.extend(self.provisional_instances(scope)?);
        Ok(())
    }

    fn declare_block(
        &mut self,
        scope: ScopeId,
        block: &'a ResourceBlock,
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let instances = self.resource_instances(scope, block)?;
        for instance in self.instance_ids(&instances) {
            if let InstanceId::Resource(id) = instance {
                out.resources.push(self.declare_resource(id).map_err(|it| it.at(&block.at))?);
            }
        }
        out.unevaluated.extend(self.unknown_instances(scope, &block.address, &block.at));
        Ok(())
    }

    fn declare_call(
        &mut self,
        scope: ScopeId,
        call: &'a ModuleCall,
        callee: &'a Callee,
        types: &[&str],
        out: &mut Evaluation,
    ) -> EvalResult<()> {
        let instances = self.module_instances(scope, call, callee)?;
        for instance in self.instance_ids(&instances) {
            if let InstanceId::Module(inner) = instance {
                self.declare_module(inner, types, out)?;
            }
        }
        let has_instances = !instances.is_null() && instances.width() > 0;
        out.unevaluated.extend(match &callee.tree {
            Err(not_on_disk) if has_instances && callee.gke.is_none() => {
                Some(self.unevaluated_block(scope, &call.address, &call.at, not_on_disk.clone()))
            }
            _ => self.unknown_instances(scope, &call.address, &call.at),
        });
        if let Err(why) = &callee.tree
            && has_instances
            && callee.gke.is_some()
        {
            out.unevaluated.push(self.missing_gke_code(scope, call, why));
        }
        Ok(())
    }

    fn declare_resource(&mut self, id: ResourceId) -> EvalResult<CodeResource> {
        let block = self.resources[id].block;
        let mut frame = self.resources[id].context.frame();
        let scope = frame.context.scope;
        let role = self.scopes[scope].role;
        let evaluated = self.whole_body(&block.body, &mut frame)?;
        let mut body = self.declared_body(&evaluated, scope)?;
        if let (ModuleRole::StandIn { .. }, Some(instance)) = (role, self.resources[id].recorded) {
            gke::drop_unwritten_flags(&mut body, &|name| read_attribute(instance, name));
        }
        Ok(CodeResource {
            address: self.resource_address(id),
            state_address: self.resources[id].recorded.map(Instance::address),
            resource_type: block.kind.clone(),
            body,
            certainty: self.certainty(&self.resources[id].context),
            ignore_changes: block.ignore_changes.clone(),
            is_in_gke_module: role.gke_call().is_some(),
            at: role.gke_call().map_or(&block.at, |call| &call.at).clone(),
            sites: Sites::default(),
            provider: self.provider_settings(frame.context, &block.provider)?,
        })
    }

    fn declared_body(&mut self, evaluated: &EvaluatedBody, scope: ScopeId) -> EvalResult<Body> {
        let mut body = Body::new();
        for (name, argument) in evaluated {
            let Some(written) = self.declared_content(name, &argument.content, scope)? else {
                continue;
            };
            let marks = match &argument.content {
                ArgumentContent::Value(value) => value.all_marks(),
                ArgumentContent::Blocks(_, marks) => *marks,
            };
            let at = match self.scopes[scope].role.gke_call() {
                Some(call) => location_in_call(call, &written, marks).clone(),
                None => argument.at.clone(),
            };
            let provisional = match (&argument.content, &written) {
                (ArgumentContent::Value(value), _) => self.is_provisional(scope, value),
                (_, Written::Blocks(bodies)) if !bodies.iter().any(Body::is_empty) => {
                    bodies.iter().any(|body| body.values().all(|inner| inner.provisional))
                }
                _ => self.has_provisional_marks(scope, marks),
            };
            let sensitive = marks.sensitive;
            body.insert((*name).to_owned(), Argument { written, at, sensitive, provisional });
        }
        Ok(body)
    }

    /// Returns `None` if the argument declares nothing.
    fn declared_content(
        &mut self,
        name: &str,
        content: &ArgumentContent,
        scope: ScopeId,
    ) -> EvalResult<Option<Written>> {
        let is_stand_in = matches!(self.scopes[scope].role, ModuleRole::StandIn { .. });
        match content {
            // An absent argument has no marks, so the live value would be shown.
            ArgumentContent::Value(value) if value.is_null() && value.marks.sensitive => {
                Ok(Some(Written::Unknown("it is sensitive, and has no value".into())))
            }
            ArgumentContent::Value(value) if value.is_null() => Ok(None),
            ArgumentContent::Value(value) => {
                self.runtime.spend(STEPS_PER_ARGUMENT + value.weight())?;
                Ok(Some(meant_version(name, value).unwrap_or_else(|| written_value(value))))
            }
            // No `cidr_blocks` means that nobody is admitted. Any other kind of block that comes
            // to none is left to GKE.
            ArgumentContent::Blocks(blocks, _) if blocks.is_empty() && name == "cidr_blocks" => {
                Ok(Some(Written::Value(serde_json::json!([]))))
            }
            // A stand-in drops this block only for a caller that turns autoscaling off.
            ArgumentContent::Blocks(blocks, _)
                if blocks.is_empty() && is_stand_in && name == keys::pool::AUTOSCALING.name =>
            {
                Ok(Some(Written::Value(serde_json::json!([]))))
            }
            ArgumentContent::Blocks(blocks, _) => {
                let bodies = blocks.iter().map(|block| self.declared_body(block, scope));
                let mut bodies = bodies.collect::<EvalResult<Vec<_>>>()?;
                // In a stand-in, an empty block only shows that its inputs were not passed.
                bodies.retain(|body| !(is_stand_in && body.is_empty()));
                Ok((!bodies.is_empty()).then_some(Written::Blocks(bodies)))
            }
        }
    }
}

/// An unquoted `1.30` that reaches a version argument means the version 1.30, not the number 1.3.
fn meant_version(argument: &str, value: &Value) -> Option<Written> {
    let is_version = matches!(argument, "min_master_version" | "node_version" | "version");
    if !is_version || !value.marks.lost_zero {
        return None;
    }
    let text = value.text().ok()?;
    let lacks_zero = matches!(text.as_bytes(), [b'1', b'.', b'3'..=b'9']);
    lacks_zero.then(|| Written::Value(format!("{text}0").into()))
}

fn written_value(value: &Value) -> Written {
    match (&value.data, value.to_json()) {
        (Data::Sequence(_, items), _) if items.iter().any(Value::is_null) => {
            Written::Unknown("the list holds a null, which the provider rejects".into())
        }
        (_, Ok(json)) => Written::Value(json),
        (_, Err(EvalError::Unknown(reason))) => Written::Unknown(reason),
        (_, Err(_)) => Written::Unknown("it has no value that JSON can hold".into()),
    }
}

/// The line of the input that an argument stems from, or else that of the call.
fn location_in_call<'a>(
    call: &'a ModuleCall,
    written: &'a Written,
    marks: Marks,
) -> &'a CodeLocation {
    if let Some(input) = marks.input.and_then(|input| call.inputs.get(usize::from(input))) {
        return &input.at;
    }
    let Written::Blocks(blocks) = written else { return &call.at };
    blocks.iter().flat_map(Body::values).next().map_or(&call.at, |first| &first.at)
}
