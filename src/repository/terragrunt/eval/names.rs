//! Terragrunt's names, as the language asks for them.

use std::rc::Rc;
use std::sync::Arc;

use super::{Context, Evaluator, MAIN, ScopeId, Slot, Stage, functions};
use crate::hcl::{
    self, Data, DecodedTexts, EvalError, EvalResult, EvalRuntime, FileSystem, Host, HostFunction,
    LazyHandle, MappingKind, TraversalStep, Value,
};
use crate::repository::terragrunt::file::VALUES_FILE;
use crate::repository::terragrunt::merge::through_json;
use crate::repository::terragrunt::tree::TreeView;

/// The members of a configuration that are worked out. It has others, which bear on no resource.
const MEMBERS: [&str; 6] =
    ["dependency", "generate", "inputs", "locals", "remote_state", "terraform"];

impl<'a> Host<'a> for Evaluator<'a> {
    type Context = Context;
    type Slot = Slot<'a>;

    fn runtime(&mut self) -> &mut EvalRuntime<Self::Slot> {
        &mut self.runtime
    }

    fn resolve(
        &mut self,
        root: &'a str,
        steps: &'a [TraversalStep],
        context: &Context,
    ) -> EvalResult<(Value, &'a [TraversalStep])> {
        let scope = self.lexical(context.scope);
        let config = self.scopes[context.scope].main;
        let named = steps.split_first().and_then(|(step, rest)| Some((step.constant_key()?, rest)));
        Ok(match (root, named) {
            ("values", _) => (self.values(scope)?, steps),
            _ if context.stage == Stage::Includes => {
                return Err(EvalError::unknown(format!("an include cannot read `{root}`")));
            }
            ("dependency", _) if context.stage == Stage::Locals => {
                return Err(EvalError::unknown("Terragrunt does not let locals read `dependency`"));
            }
            ("local", Some((name, rest))) => (self.local(scope, name)?, rest),
            ("local", None) => (self.config_member(scope, "locals")?, steps),
            ("include", _) => (self.exposed(scope), steps),
            ("dependency", Some((label, rest))) => (self.dependency(config, label)?, rest),
            ("dependency", None) => (self.config_member(config, "dependency")?, steps),
            ("feature", Some((name, rest))) => (self.feature(config, name)?, rest),
            ("unit" | "stack", Some((label, rest))) => {
                (self.component_reference(scope, root, label)?, rest)
            }
            ("feature" | "unit" | "stack", None) => {
                return Err(EvalError::unknown(format!("it reads the whole of `{root}`")));
            }
            // In locals, not even `try` gets past a name that does not exist.
            _ if context.stage == Stage::Locals => return Err(EvalError::unknown(no_name(root))),
            _ => return Err(EvalError::invalid(no_name(root))),
        })
    }

    fn member(&mut self, config: LazyHandle, name: &str) -> EvalResult {
        match MEMBERS.iter().find(|member| **member == name) {
            Some(member) => self.config_member(config.0, member),
            None => Err(EvalError::unknown(format!("a configuration's `{name}` is not read"))),
        }
    }

    fn member_names(&self, _: LazyHandle) -> (Vec<Arc<str>>, MappingKind) {
        (MEMBERS.map(Arc::from).into(), MappingKind::Partial)
    }

    fn files(&self, context: &Context) -> Option<Rc<dyn FileSystem + 'a>> {
        let identity = self.lexical(context.scope);
        let folder = self.scopes[identity].folder().to_owned();
        Some(Rc::new(TreeView { tree: self.tree, folder, identity }))
    }

    fn decoded_texts(&self) -> Option<&'a DecodedTexts> {
        Some(&self.tree.decoded)
    }

    fn function(name: &str) -> Option<HostFunction<Self, Context>> {
        functions::named(name)
    }
}

fn no_name(root: &str) -> String {
    format!("Terragrunt has no name `{root}`")
}

/// The value by which expressions refer to a configuration.
pub(super) fn config_value(config: ScopeId) -> Value {
    Data::Lazy(LazyHandle(config)).into()
}

impl<'a> Evaluator<'a> {
    fn local(&mut self, scope: ScopeId, name: &'a str) -> EvalResult {
        let local = self.scopes[scope].file.locals.get(name);
        let local = local.ok_or_else(|| EvalError::invalid(format!("local.{name} is not set")))?;
        hcl::once(self, Slot::Local(scope, name), |this| {
            this.argument(local, Context { scope, stage: Stage::Locals })
        })
    }

    pub(super) fn exposed(&self, scope: ScopeId) -> Value {
        let exposed = self.scopes[scope].includes.iter().filter(|include| include.is_exposed);
        match exposed.clone().find(|include| include.label.is_empty()) {
            Some(bare) if self.scopes[scope].includes.len() == 1 => config_value(bare.scope),
            _ => Value::object(exposed.map(|it| (it.label.into(), config_value(it.scope)))),
        }
    }

    fn config_member(&mut self, config: ScopeId, name: &'static str) -> EvalResult {
        hcl::once(self, Slot::Member(config, name), |this| match name {
            "dependency" => this.dependencies(config),
            "generate" => this.generate_value(config),
            "inputs" => Ok(this.inputs(config)?.to_value()),
            "locals" => this.locals(config),
            "remote_state" => this.remote_state_value(config),
            _ => {
                let source = this.terraform_field(config, "source")?.map(|(value, _)| value);
                let source = ("source".into(), source.unwrap_or_else(Value::null));
                Ok(Value::mapping(MappingKind::Partial, [source]))
            }
        })
    }

    fn locals(&mut self, scope: ScopeId) -> EvalResult {
        let mut names: Vec<&'a Arc<str>> = self.scopes[scope].file.locals.keys().collect();
        names.sort();
        let mut locals = Vec::new();
        for name in names {
            let value = self.local(scope, name)?;
            let is_constant = self.scopes[scope].file.locals[name].expr.literal().is_some();
            locals.push((name.clone(), if is_constant { value } else { self.handed_on(&value)? }));
        }
        Value::object(locals).within_limits()
    }

    /// A value as it reaches another file, or Terraform.
    pub(super) fn handed_on(&mut self, value: &Value) -> EvalResult {
        self.runtime.spend(value.weight())?;
        through_json(value)
    }

    /// What a stack gives to the folder of this scope's file.
    pub(super) fn values(&mut self, scope: ScopeId) -> EvalResult {
        hcl::once(self, Slot::Member(scope, "values"), |this| {
            let folder = this.scopes[scope].folder().to_owned();
            if let Some((stack, block)) = this.copying_block(&folder)?
                && let Some(values) = this.field(&block.body, "values", stack)?
            {
                return this.handed_on(&values);
            }
            let path = folder.join(VALUES_FILE);
            if !this.tree.has_file(&path) {
                this.lacks_values |= scope == MAIN;
                return Err(EvalError::invalid("no stack gives `values` to this folder"));
            }
            let file = this.open(&path)?;
            this.attributes(file)
        })
    }

    /// An object of a file's top-level attributes.
    pub(super) fn attributes(&mut self, scope: ScopeId) -> EvalResult {
        let mut entries = Vec::new();
        for attribute in &self.scopes[scope].body.attributes {
            entries.push((attribute.name.clone(), self.argument(attribute, scope.into())?));
        }
        Ok(Value::object(entries))
    }

    /// A feature's default gives only its type, since any run may override it.
    fn feature(&mut self, config: ScopeId, name: &str) -> EvalResult {
        let flags = self.tree.environment.get("TG_FEATURE").unwrap_or_default().rsplit(',');
        let mut flags = flags.filter_map(|flag| flag.trim().split_once('='));
        let Some((_, text)) = flags.find(|(flag, _)| *flag == name) else {
            return Err(EvalError::unknown(format!(
                "a run may override feature.{name}; give its value in TG_FEATURE"
            )));
        };
        let mut layers = self.layers(config).into_iter();
        let block =
            layers.find_map(|(scope, _)| Some((scope, self.block(scope, "feature", name)?)));
        let default = match block {
            Some((scope, block)) => self.field(&block.body, "default", scope)?,
            None => None,
        };
        let text = Value::from(text);
        let value = match default.as_ref().map(Value::known).transpose()?.map(|it| &it.data) {
            Some(Data::Bool(_)) => text.flag()?.into(),
            Some(Data::Number(_)) => Value::from_number(text.number()?),
            Some(Data::Text(_)) | None => text,
            Some(_) => return Err(EvalError::unknown("a feature is not a plain value")),
        };
        Ok(Value::object([("value".into(), value)]))
    }
}
