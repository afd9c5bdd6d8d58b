//! Opens a file with those that it includes, and orders them for merging.

use std::path::{Path, PathBuf};

use super::{Context, Evaluator, Stage, required};
use crate::hcl::{self, Block, EvalError, EvalResult, ParsedBody};
use crate::repository::terragrunt::file::{ConfigFile, STACK_FILE, includes_in, is_config_file};
use crate::repository::terragrunt::limits;
use crate::repository::terragrunt::merge::Strategy;
use crate::repository::terragrunt::tree::{folder_of, join};

pub(in crate::repository::terragrunt) type ScopeId = usize;

/// One file as it is evaluated for one configuration.
pub(in crate::repository::terragrunt) struct Scope<'a> {
    pub file: &'a ConfigFile,
    /// This is the file's body, or that of an `autoinclude` block in it.
    pub body: &'a ParsedBody,
    pub path: PathBuf,
    /// The scope that this one is merged into, or else itself.
    pub main: ScopeId,
    pub role: Role,
    pub includes: Vec<Include<'a>>,
    pub autoinclude: Option<ScopeId>,
    /// The refusal of an `include` that could not be followed.
    pub defect: Option<EvalError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::repository::terragrunt) enum Role {
    Main,
    Included,
    /// A `terragrunt.autoinclude.hcl` that is on disk.
    Autoincluded,
    /// An `autoinclude` block. All but `dependency` means in it what it means in this stack.
    Injected(ScopeId),
}

#[derive(Clone, Copy)]
pub(in crate::repository::terragrunt) struct Include<'a> {
    pub label: &'a str,
    pub scope: ScopeId,
    pub strategy: Strategy,
    pub is_exposed: bool,
}

impl Scope<'_> {
    pub(in crate::repository::terragrunt) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }
}

impl<'a> Evaluator<'a> {
    /// The scope of a file that is a configuration of its own.
    pub(super) fn open(&mut self, path: &Path) -> EvalResult<ScopeId> {
        if let Some(scope) = self.opened.get(path) {
            return Ok(*scope);
        }
        let main = self.add_file(path, self.scopes.len(), Role::Main)?;
        self.opened.insert(path.to_owned(), main);
        let followed = hcl::nested(self, |this| this.follow_includes(main));
        self.scopes[main].defect = followed.err();
        Ok(main)
    }

    fn add_file(&mut self, path: &Path, main: ScopeId, role: Role) -> EvalResult<ScopeId> {
        let file = self.tree.parsed(path)?;
        self.add_scope(file, &file.body, path.to_owned(), main, role)
    }

    fn add_scope(
        &mut self,
        file: &'a ConfigFile,
        body: &'a ParsedBody,
        path: PathBuf,
        main: ScopeId,
        role: Role,
    ) -> EvalResult<ScopeId> {
        if self.scopes.len() == limits::FILES_PER_UNIT {
            return Err(EvalError::refused(format!(
                "the files that one unit reads are past the limit of {}",
                limits::FILES_PER_UNIT
            )));
        }
        self.wanted_outputs.extend(&file.wanted_outputs);
        let includes = Vec::new();
        let scope =
            Scope { file, body, path, main, role, includes, autoinclude: None, defect: None };
        self.scopes.push(scope);
        Ok(self.scopes.len() - 1)
    }

    fn follow_includes(&mut self, main: ScopeId) -> EvalResult<()> {
        for (label, block) in includes_in(self.scopes[main].body) {
            let include = required(self.include(main, label, block), "the include", &block.at)?;
            self.scopes[main].includes.push(include);
        }
        self.scopes[main].autoinclude = self.autoinclude(main)?;
        Ok(())
    }

    fn include(
        &mut self,
        main: ScopeId,
        label: &'a str,
        block: &'a Block,
    ) -> EvalResult<Include<'a>> {
        let context = Context { scope: main, stage: Stage::Includes };
        let path = self.field(&block.body, "path", context)?;
        let path = path.ok_or_else(|| EvalError::invalid("it has no `path`"))?.text()?;
        let strategy = match self.field(&block.body, "merge_strategy", context)? {
            None => Strategy::Shallow,
            Some(name) => name.text()?.parse().map_err(|_| {
                EvalError::invalid("`merge_strategy` must be shallow, deep or no_merge")
            })?,
        };
        let expose = self.field(&block.body, "expose", context)?;
        let is_exposed = expose.map_or(Ok(false), |expose| expose.flag())?;
        let path = join(self.scopes[main].folder(), &path);
        let scope = self.add_file(&path, main, Role::Included)?;
        if let Some((_, inner)) = includes_in(self.scopes[scope].body).first() {
            let problem = "an included file may not include another; use read_terragrunt_config";
            return Err(EvalError::refused(problem.into()).at(&inner.at));
        }
        Ok(Include { label, scope, strategy, is_exposed })
    }

    fn autoinclude(&mut self, main: ScopeId) -> EvalResult<Option<ScopeId>> {
        let path = self.scopes[main].path.clone();
        if !path.file_name().and_then(|name| name.to_str()).is_some_and(is_config_file) {
            return Ok(None);
        }
        if let Some((stack, block)) = self.copying_block(folder_of(&path))?
            && let Some(block) = block.body.block("autoinclude")
        {
            let Scope { file, path, .. } = &self.scopes[stack];
            let role = Role::Injected(self.lexical(stack));
            return self.add_scope(file, &block.body, path.clone(), main, role).map(Some);
        }
        let sibling = path.with_file_name(if path.ends_with(STACK_FILE) {
            "terragrunt.autoinclude.stack.hcl"
        } else {
            "terragrunt.autoinclude.hcl"
        });
        if !self.tree.has_file(&sibling) {
            return Ok(None);
        }
        self.add_file(&sibling, main, Role::Autoincluded).map(Some)
    }

    /// The scope that gives names and functions their meaning in this one.
    pub(super) fn lexical(&self, scope: ScopeId) -> ScopeId {
        match self.scopes[scope].role {
            Role::Injected(stack) => stack,
            _ => scope,
        }
    }

    /// The folder of the configuration that a scope is merged into.
    pub(super) fn terragrunt_dir(&self, scope: ScopeId) -> &Path {
        self.scopes[self.scopes[scope].main].folder()
    }

    /// The scopes that make up a configuration, strongest first. Each is merged, by its own
    /// strategy, under the result of all before it.
    pub(super) fn layers(&self, config: ScopeId) -> Vec<(ScopeId, Strategy)> {
        let Scope { includes, autoinclude, .. } = &self.scopes[config];
        let own = autoinclude.iter().chain([&config]).map(|scope| (*scope, Strategy::Shallow));
        let included = includes.iter().rev().map(|include| (include.scope, include.strategy));
        own.chain(included).filter(|(_, strategy)| *strategy != Strategy::NoMerge).collect()
    }

    /// The block of this kind and label that a scope has.
    pub(super) fn block(&self, scope: ScopeId, kind: &str, label: &str) -> Option<&'a Block> {
        let Scope { file, body, role, .. } = self.scopes[scope];
        let is_wanted = |block: &&Block| {
            &*block.kind == kind && block.labels.first().is_some_and(|own| &**own == label)
        };
        match role {
            Role::Injected(_) => body.blocks.iter().find(is_wanted),
            _ => file.block(kind, label),
        }
    }

    /// The value of an argument, unless it is missing or null.
    pub(super) fn field(
        &mut self,
        body: &'a ParsedBody,
        name: &str,
        context: impl Into<Context>,
    ) -> EvalResult<Option<hcl::Value>> {
        let Some(argument) = body.attribute(name) else { return Ok(None) };
        Ok(Some(self.argument(argument, context.into())?).filter(|value| !value.is_null()))
    }
}
