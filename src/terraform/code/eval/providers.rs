//! The settings of the provider block that a resource uses.

use super::evaluator::{Evaluator, ValueSlot, unknown_for};
use super::scope::{Each, ExprContext, ScopeId};
use crate::hcl::{self, EvalError, EvalResult, ParsedAttribute, ParsedBody, Value};
use crate::terraform::code::evaluation::ProviderSettings;
use crate::terraform::code::module::ProviderName;
use crate::terraform::state::Key;

/// A provider as one module instance names it, such as `google` or `google.west`.
struct ProviderRef<'a> {
    /// The instance of the resource or module call that names it.
    context: ExprContext,
    named: &'a ProviderName,
    /// This is `None` if the code has no block for the provider.
    block: Option<&'a ParsedBody>,
}

impl<'a> Evaluator<'a> {
    /// `context` is that of the resource.
    pub(super) fn provider_settings(
        &mut self,
        context: ExprContext,
        named: &'a ProviderName,
    ) -> EvalResult<ProviderSettings> {
        let ProviderRef { context, named, block } = self.find_provider(context, named);
        // A reference that could not be read may name any provider.
        let has_alias = named.name.contains('.') || named.name.is_empty();
        let Some(block) = block else {
            return Ok(ProviderSettings { has_own_project: has_alias, ..Default::default() });
        };
        let slot = ValueSlot::Provider(context.scope, &named.name);
        let settings = match block.attribute("for_each") {
            None => hcl::once(self, slot, |this| {
                this.location_settings(block, &ExprContext::of_module(context.scope))
            })?,
            Some(for_each) => {
                let all = hcl::once(self, slot, |it| it.module_argument(context.scope, for_each))?;
                self.provider_instance(&context, named, &all)
                    .and_then(|instance| self.location_settings(block, &instance))
                    .or_else(|error| unknown_for(error, &for_each.at))?
            }
        };
        let setting = |name| {
            let value = settings.entry(name).ok()?.filter(|value| !value.marks.sensitive)?;
            value.text().ok().filter(|text| !text.is_empty())
        };
        Ok(ProviderSettings {
            has_own_project: has_alias || block.attribute("project").is_some(),
            project: setting("project"),
            region: setting("region"),
            zone: setting("zone"),
        })
    }

    fn location_settings(&mut self, block: &'a ParsedBody, context: &ExprContext) -> EvalResult {
        let is_wanted = |it: &&ParsedAttribute| matches!(&*it.name, "project" | "region" | "zone");
        let mut settings = Vec::new();
        for attribute in block.attributes.iter().filter(is_wanted) {
            settings
                .push((attribute.name.clone(), self.argument(attribute, &mut context.frame())?));
        }
        Ok(Value::object(settings))
    }

    /// The instance that OpenTofu's `google.by_region[KEY]` picks. `all` is its `for_each`.
    fn provider_instance(
        &mut self,
        context: &ExprContext,
        named: &'a ProviderName,
        all: &Value,
    ) -> EvalResult<ExprContext> {
        let key = named.key.as_ref().ok_or_else(|| EvalError::invalid("a provider needs a key"))?;
        let key = hcl::isolated(self, |this| hcl::evaluate(this, key, &mut context.frame()))?;
        let name = key.text()?;
        let value = if all.is_sequence() { Some(key.clone()) } else { all.entry(&name)? };
        let each = Each { key: Some(Key::Name(name.to_string())), key_marks: key.marks, value };
        Ok(ExprContext { scope: context.scope, each })
    }

    /// Follows a provider up through the module calls, to the module that configures it.
    fn find_provider(&self, context: ExprContext, named: &'a ProviderName) -> ProviderRef<'a> {
        let scope: ScopeId = context.scope;
        // A block that has only an alias, or nothing at all, stands for the caller's provider.
        let block = self.module(scope).providers.get(&named.name);
        let block = block.filter(|block| block.attributes.iter().any(|it| &*it.name != "alias"));
        if let Some(caller) = &self.scopes[scope].caller {
            if let Some(passed) = caller.call.providers.get(&named.name) {
                return self.find_provider(caller.context.clone(), passed);
            }
            // A module inherits only the providers that have no alias.
            if block.is_none() && !named.name.contains('.') {
                return self.find_provider(caller.context.clone(), named);
            }
        }
        ProviderRef { context, named, block }
    }
}
