//! The `terraform` and `remote_state` blocks, merged across a configuration's files.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Evaluator, MAIN, ScopeId, required};
use crate::hcl::{Block, EvalError, EvalResult, MappingKind, Value};
use crate::model::code::CodeLocation;
use crate::repository::terragrunt::file::{blocks_of, label};
use crate::repository::terragrunt::source::Source;

pub(in crate::repository::terragrunt) struct RemoteState {
    pub backend: Arc<str>,
    pub config: Value,
    /// How the backend's block is written. Without it, `config` fills in the code's own block.
    pub generate: Option<Value>,
    pub encryption: Option<Value>,
    pub at: CodeLocation,
}

/// An entry of an object, unless it is missing or null.
pub(super) fn entry(object: &Value, name: &str) -> EvalResult<Option<Value>> {
    Ok(object.entry(name)?.filter(|value| !value.is_null()))
}

impl<'a> Evaluator<'a> {
    /// The strongest value of an argument of the `terraform` block.
    pub(super) fn terraform_field(
        &mut self,
        config: ScopeId,
        name: &str,
    ) -> EvalResult<Option<(Value, &'a CodeLocation)>> {
        for (scope, _) in self.layers(config) {
            if let Some(block) = self.scopes[scope].body.block("terraform")
                && let Some(value) = self.field(&block.body, name, scope)?
            {
                return Ok(Some((value, &block.at)));
            }
        }
        Ok(None)
    }

    /// The unit's blocks of a kind within `terraform`, weakest first. A stronger block takes the
    /// place of one with its label.
    pub(super) fn terraform_blocks(&self, kind: &'static str) -> Vec<(ScopeId, &'a Block)> {
        let mut blocks = Vec::new();
        let mut positions = HashMap::new();
        for (scope, _) in self.layers(MAIN).into_iter().rev() {
            let settings = blocks_of(self.scopes[scope].body, "terraform");
            for block in settings.flat_map(|settings| blocks_of(&settings.body, kind)) {
                let position = *positions.entry(label(block)).or_insert(blocks.len());
                match blocks.get_mut(position) {
                    Some(weaker) => *weaker = (scope, block),
                    None => blocks.push((scope, block)),
                }
            }
        }
        blocks
    }

    pub(in crate::repository::terragrunt) fn source(&mut self) -> EvalResult<Option<Source>> {
        let Some((source, at)) = self.terraform_field(MAIN, "source")? else { return Ok(None) };
        let mut source = required(source.text(), "`source`", at)?.to_string();
        if let Some((version, at)) = self.terraform_field(MAIN, "version")? {
            source = format!("{source}?version={}", required(version.text(), "`version`", at)?);
        }
        let follows_original = self.terraform_field(MAIN, "update_source_with_cas")?;
        let base = self.source_base(follows_original.map(|(flag, _)| flag));
        let base = required(base, "`update_source_with_cas`", at)?;
        Ok((!source.is_empty()).then(|| Source::of_module(&source, &base, &self.tree.environment)))
    }

    /// An object of a block's arguments.
    pub(super) fn block_value(&mut self, scope: ScopeId, block: &'a Block) -> EvalResult {
        let mut entries = Vec::new();
        for argument in &block.body.attributes {
            entries.push((argument.name.clone(), self.argument(argument, scope.into())?));
        }
        self.tree.without_made_up_name(&Value::object(entries))
    }

    /// The strongest `remote_state`, which replaces any other whole.
    fn strongest_remote_state(
        &mut self,
        config: ScopeId,
    ) -> EvalResult<Option<(Value, &'a CodeLocation)>> {
        for (scope, _) in self.layers(config) {
            let body = self.scopes[scope].body;
            if let Some(block) = body.block("remote_state") {
                return Ok(Some((self.block_value(scope, block)?, &block.at)));
            }
            if let Some(argument) = body.attribute("remote_state") {
                return Ok(Some((self.argument(argument, scope.into())?, &argument.at)));
            }
        }
        Ok(None)
    }

    pub(super) fn remote_state_value(&mut self, config: ScopeId) -> EvalResult {
        let found = self.strongest_remote_state(config)?;
        let (value, _) = found.ok_or_else(|| EvalError::invalid("there is no `remote_state`"))?;
        Ok(value)
    }

    pub(in crate::repository::terragrunt) fn remote_state(
        &mut self,
    ) -> EvalResult<Option<RemoteState>> {
        let Some((value, at)) = self.strongest_remote_state(MAIN)? else { return Ok(None) };
        let read = || {
            let backend = entry(&value, "backend")?;
            let backend = backend.ok_or_else(|| EvalError::invalid("it has no `backend`"))?;
            let empty = || Value::mapping(MappingKind::Object, []);
            Ok(RemoteState {
                backend: backend.text()?,
                config: entry(&value, "config")?.unwrap_or_else(empty),
                generate: entry(&value, "generate")?,
                encryption: entry(&value, "encryption")?,
                at: at.clone(),
            })
        };
        required(read(), "`remote_state`", at).map(Some)
    }
}
