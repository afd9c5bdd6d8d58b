//! The `unit` and `stack` blocks of a stack file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::functions::path_value;
use super::{Evaluator, MAIN, ScopeId, required};
use crate::hcl::{Block, EvalError, EvalResult, Value};
use crate::model::code::CodeLocation;
use crate::repository::terragrunt::file::{STACK_FILE, STACK_FOLDER, blocks_of, label};
use crate::repository::terragrunt::source::Source;
use crate::repository::terragrunt::tree::join;

/// A unit or stack that a stack file asks for.
pub(in crate::repository::terragrunt) struct Component {
    pub kind: &'static str,
    pub label: Arc<str>,
    pub at: CodeLocation,
    /// The folder that it is copied to, and what is copied there.
    pub placement: EvalResult<(PathBuf, Source)>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn is_stack(&self, scope: ScopeId) -> bool {
        self.scopes[scope].path.ends_with(STACK_FILE)
    }

    /// The scopes that hold a stack's blocks, strongest first, each with the scope in which its
    /// blocks are evaluated.
    fn stack_layers(&self, stack: ScopeId) -> Vec<(ScopeId, ScopeId)> {
        let layers = self.layers(stack).into_iter();
        let evaluated_in = |scope| if self.lexical(scope) == scope { stack } else { scope };
        layers.map(|(scope, _)| (scope, evaluated_in(scope))).collect()
    }

    pub(super) fn component_blocks(
        &self,
        stack: ScopeId,
        kind: &'static str,
    ) -> Vec<(ScopeId, &'a Block)> {
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        for (holder, scope) in self.stack_layers(stack) {
            let blocks = blocks_of(self.scopes[holder].body, kind);
            all.extend(blocks.filter(|block| seen.insert(label(block))).map(|it| (scope, it)));
        }
        all
    }

    fn component_block(
        &self,
        stack: ScopeId,
        kind: &str,
        label: &str,
    ) -> Option<(ScopeId, &'a Block)> {
        let mut layers = self.stack_layers(stack).into_iter();
        layers.find_map(|(holder, scope)| Some((scope, self.block(holder, kind, label)?)))
    }

    /// The block that copies a unit or stack to this folder, if one does.
    pub(super) fn copying_block(
        &mut self,
        folder: &Path,
    ) -> EvalResult<Option<(ScopeId, &'a Block)>> {
        let Some(copy) = self.tree.copies.get(folder) else { return Ok(None) };
        let stack = self.open(&copy.stack)?;
        Ok(self.component_block(stack, copy.kind, &copy.label))
    }

    pub(super) fn component_folder(
        &mut self,
        stack: ScopeId,
        scope: ScopeId,
        block: &'a Block,
    ) -> EvalResult<PathBuf> {
        let path = self.field(&block.body, "path", scope)?;
        let path = path.ok_or_else(|| EvalError::invalid("it has no `path`"))?.text()?;
        let is_beside = self.field(&block.body, "no_dot_terragrunt_stack", scope)?;
        let mut base = self.scopes[stack].folder().to_owned();
        if !is_beside.map_or(Ok(false), |flag| flag.flag())? {
            base.push(STACK_FOLDER);
        }
        let folder = join(&base, &path);
        if !folder.starts_with(&base) || folder == self.scopes[stack].folder() {
            return Err(EvalError::invalid("its `path` must lead to a folder below the stack's"));
        }
        Ok(folder)
    }

    /// What `unit.LABEL` and `stack.LABEL` give.
    pub(super) fn component_reference(
        &mut self,
        stack: ScopeId,
        kind: &str,
        label: &str,
    ) -> EvalResult {
        let found = self.component_block(stack, kind, label);
        let missing = || EvalError::invalid(format!("{kind}.{label} is not declared"));
        let (scope, block) = found.ok_or_else(missing)?;
        let folder = self.component_folder(stack, scope, block)?;
        Ok(Value::object([("path".into(), path_value(&folder)), ("name".into(), label.into())]))
    }

    /// All that the main file, a stack's, asks for.
    pub(in crate::repository::terragrunt) fn components(&mut self) -> Vec<Component> {
        let mut components = Vec::new();
        for kind in ["unit", "stack"] {
            for (scope, block) in self.component_blocks(MAIN, kind) {
                let what = format!("{kind} {:?}", label(block));
                let placement = required(self.placement(scope, block), &what, &block.at);
                let at = block.at.clone();
                components.push(Component { kind, label: label(block).into(), at, placement });
            }
        }
        components
    }

    fn placement(&mut self, scope: ScopeId, block: &'a Block) -> EvalResult<(PathBuf, Source)> {
        let folder = self.component_folder(MAIN, scope, block)?;
        let source = self.field(&block.body, "source", scope)?;
        let source = source.ok_or_else(|| EvalError::invalid("it has no `source`"))?.text()?;
        let follows_original = self.field(&block.body, "update_source_with_cas", scope)?;
        let base = self.source_base(follows_original)?;
        Ok((folder, Source::new(&source, &base, &self.tree.environment)))
    }

    /// The folder at which a relative source starts. With `update_source_with_cas`, that is the
    /// folder which a stack copied the file from.
    pub(super) fn source_base(&self, follows_original: Option<Value>) -> EvalResult<PathBuf> {
        let folder = self.scopes[MAIN].folder();
        let follows_original = follows_original.map_or(Ok(false), |flag| flag.flag())?;
        Ok(if follows_original { self.tree.on_disk(folder) } else { folder.to_owned() })
    }
}
