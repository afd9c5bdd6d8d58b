//! The settings of the provider block that a resource uses.

use super::evaluator::{Evaluator, ValueSlot};
use super::scope::ScopeId;
use crate::hcl::{self, EvalResult, ParsedBody, Value};
use crate::terraform::code::evaluation::ProviderSettings;

/// A provider as one module instance names it, such as `google` or `google.west`.
struct ProviderRef<'a> {
    scope: ScopeId,
    name: &'a str,
    /// This is `None` if the code has no block for the provider.
    block: Option<&'a ParsedBody>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn provider_settings(
        &mut self,
        scope: ScopeId,
        name: &'a str,
    ) -> EvalResult<ProviderSettings> {
        let ProviderRef { scope, name, block } = self.find_provider(scope, name);
        // A reference that could not be read may name any provider.
        let has_alias = name.contains('.') || name.is_empty();
        let Some(block) = block else {
            return Ok(ProviderSettings { has_own_project: has_alias, ..Default::default() });
        };
        let settings = hcl::once(self, ValueSlot::Provider(scope, name), |this| {
            let mut settings = Vec::new();
            for attribute in &block.attributes {
                if matches!(&*attribute.name, "project" | "region" | "zone") {
                    let value = this.module_argument(scope, attribute)?;
                    settings.push((attribute.name.clone(), value));
                }
            }
            Ok(Value::object(settings))
        })?;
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

    /// Follows a provider up through the module calls, to the module that configures it.
    fn find_provider(&self, scope: ScopeId, name: &'a str) -> ProviderRef<'a> {
        // A block that has only an alias, or nothing at all, stands for the caller's provider.
        let block = self.module(scope).providers.get(name);
        let block = block.filter(|block| block.attributes.iter().any(|it| &*it.name != "alias"));
        if let Some(caller) = &self.scopes[scope].caller {
            if let Some(passed) = caller.call.providers.get(name) {
                return self.find_provider(caller.context.scope, passed);
            }
            // A module inherits only the providers that have no alias.
            if block.is_none() && !name.contains('.') {
                return self.find_provider(caller.context.scope, name);
            }
        }
        ProviderRef { scope, name, block }
    }
}
