//! Terraform's names and files, as the language asks for them.

use std::rc::Rc;
use std::sync::Arc;

use super::evaluator::{Evaluator, ValueSlot, undeclared};
use super::scope::{ExprContext, InstanceId, ModuleRole, ScopeId};
use crate::hcl::{
    self, Data, EvalError, EvalResult, EvalRuntime, Expr, FileSystem, Host, LazyHandle,
    MappingKind, TraversalStep, Value,
};
use crate::terraform::code::files::ModuleFiles;
use crate::terraform::code::module::ResourceBlocks;

impl<'a> Host<'a> for Evaluator<'a> {
    type Context = ExprContext;
    type Slot = ValueSlot<'a>;

    fn runtime(&mut self) -> &mut EvalRuntime<Self::Slot> {
        &mut self.runtime
    }

    fn resolve(
        &mut self,
        root: &'a str,
        steps: &'a [TraversalStep],
        context: &ExprContext,
    ) -> EvalResult<(Value, &'a [TraversalStep])> {
        let scope = context.scope;
        let (name, steps) = next_name(steps)?;
        let value = match (root, name) {
            ("var", _) => self.variable(scope, name)?,
            ("local", _) => self.local(scope, name)?,
            ("module", _) => self.called_module(scope, name)?,
            ("count" | "each", _) => {
                context.each.attribute(name).ok_or_else(|| undeclared(&format!("{root}.{name}")))?
            }
            ("path", "module") => Data::Text(self.scopes[scope].tree.path.clone()).into(),
            ("path", "root") => ".".into(),
            ("terraform" | "tofu", "workspace" | "env") => match self.root.workspace {
                Some(workspace) => workspace.into(),
                None => return Err(EvalError::unknown("the state's workspace is not known")),
            },
            ("path" | "terraform" | "tofu" | "self" | "ephemeral", _) => {
                let reason = format!("{root}.{name} is known only while Terraform runs");
                return Err(EvalError::unknown(reason));
            }
            ("data", kind) => {
                let (name, steps) = next_name(steps)?;
                let data_sources = &self.module(scope).data_sources;
                return Ok((self.resource(scope, data_sources, kind, name)?, steps));
            }
            (kind, _) => self.resource(scope, &self.module(scope).resources, kind, name)?,
        };
        Ok((value, steps))
    }

    fn member(&mut self, object: LazyHandle, name: &str) -> EvalResult {
        match self.instance_of(object) {
            InstanceId::Resource(id) => self.resource_attribute(id, name),
            InstanceId::Module(scope) => self.output(scope, name),
        }
    }

    fn member_names(&self, object: LazyHandle) -> (Vec<Arc<str>>, MappingKind) {
        let (names, are_all) = match self.instance_of(object) {
            InstanceId::Resource(id) => self.attribute_names(id),
            InstanceId::Module(scope) => {
                let scope = self.scope_with_outputs(scope);
                let names = self.module(scope).outputs.keys().cloned().collect();
                (names, self.knows_all_outputs(scope))
            }
        };
        (names, if are_all { MappingKind::Object } else { MappingKind::Partial })
    }

    fn files(&self, context: &ExprContext) -> Option<Rc<dyn FileSystem + 'a>> {
        let package = self.scopes[context.scope].tree.package.as_deref();
        Some(Rc::new(ModuleFiles { disk: self.root.disk, root: self.root.path, package }))
    }
}

/// The name that comes next, written `.name` or `["name"]`, and the steps after it.
fn next_name(steps: &[TraversalStep]) -> EvalResult<(&str, &[TraversalStep])> {
    match steps.split_first() {
        Some((
            TraversalStep::Attribute(name)
            | TraversalStep::Index(Expr::Literal(Value { data: Data::Text(name), .. })),
            rest,
        )) => Ok((name, rest)),
        _ => Err(EvalError::unknown("a reference is incomplete")),
    }
}

impl<'a> Evaluator<'a> {
    fn local(&mut self, scope: ScopeId, name: &'a str) -> EvalResult {
        hcl::once(self, ValueSlot::Local(scope, name), |this| {
            let local = this.module(scope).locals.get(name);
            let local = local.ok_or_else(|| undeclared(&format!("local.{name}")))?;
            this.module_argument(scope, local)
        })
    }

    fn called_module(&mut self, scope: ScopeId, name: &str) -> EvalResult {
        let call = self.module(scope).calls.get(name);
        let call = call.ok_or_else(|| undeclared(&format!("module.{name}")))?;
        self.module_instances(scope, call, &self.scopes[scope].tree.callees[name])
    }

    fn resource(
        &mut self,
        scope: ScopeId,
        blocks: &'a ResourceBlocks,
        kind: &str,
        name: &str,
    ) -> EvalResult {
        let block = blocks.get(kind).and_then(|by_name| by_name.get(name));
        let block = block.ok_or_else(|| undeclared(&format!("{kind}.{name}")))?;
        self.resource_instances(scope, block)
    }

    fn output(&mut self, scope: ScopeId, name: &str) -> EvalResult {
        let scope = self.scope_with_outputs(scope);
        let Some((name, output)) = self.module(scope).outputs.get_key_value(name) else {
            if self.knows_all_outputs(scope) {
                return Err(EvalError::invalid("the module has no such output"));
            }
            let module = &self.scopes[scope].address;
            let reason = format!("it reads an output of {module}, whose code is not read");
            return Err(EvalError::unknown(reason));
        };
        hcl::once(self, ValueSlot::Output(scope, name), |this| {
            let value = this.module_argument(scope, &output.value)?.sensitive_if(output.sensitive);
            Ok(if this.is_first_uncertain(scope) { this.leaving(scope, value) } else { value })
        })
    }

    /// The GKE module's outputs come from its own code if that is on disk.
    fn scope_with_outputs(&self, scope: ScopeId) -> ScopeId {
        match self.scopes[scope].role {
            ModuleRole::StandIn { code: Some(code), .. } => code,
            _ => scope,
        }
    }

    fn knows_all_outputs(&self, scope: ScopeId) -> bool {
        let scope = &self.scopes[scope];
        !matches!(scope.role, ModuleRole::StandIn { .. }) && scope.tree.folder.unread.is_empty()
    }
}
