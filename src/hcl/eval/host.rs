//! What an application adds to the language.

use std::fmt::Display;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use super::decoded::DecodedTexts;
use super::runtime::EvalRuntime;
use crate::hcl::syntax::TraversalStep;
use crate::hcl::value::{EvalError, EvalResult, LazyHandle, MappingKind, Value};

/// Gives names their meaning, and provides the functions that are not pure. `'a` is the lifetime
/// of the code under evaluation.
pub(crate) trait Host<'a>: Sized {
    /// Where an expression is written, as far as that changes what its names mean.
    type Context;
    /// Identifies a value that is worked out [`once`](super::once), and names it in a cycle.
    type Slot: Copy + Eq + Hash + Display;

    fn runtime(&mut self) -> &mut EvalRuntime<Self::Slot>;

    /// The value of the reference that starts with `root`. The host takes as many steps as the
    /// name needs, such as the `.region` of `local.region[0]`, and returns the rest.
    fn resolve(
        &mut self,
        root: &'a str,
        steps: &'a [TraversalStep],
        context: &Self::Context,
    ) -> EvalResult<(Value, &'a [TraversalStep])>;

    /// One member of a lazy object that this host made.
    fn member(&mut self, object: LazyHandle, name: &str) -> EvalResult;

    /// The names of a lazy object's members, and `MappingKind::Partial` if it may have others.
    fn member_names(&self, object: LazyHandle) -> (Vec<Arc<str>>, MappingKind);

    /// The files that `file`, `fileset`, `templatefile` and the like see from an expression. With
    /// none, their results are unknown.
    fn files(&self, _context: &Self::Context) -> Option<Rc<dyn FileSystem + 'a>> {
        None
    }

    /// What this evaluation shares with others that may decode the same files.
    fn decoded_texts(&self) -> Option<&'a DecodedTexts> {
        None
    }

    /// A function that the language lacks. If the host lacks it too, a call's result is unknown.
    fn function(_name: &str) -> Option<HostFunction<Self, Self::Context>> {
        None
    }
}

/// Files by the paths that code writes. A path that may not be read gives an unknown, whether or
/// not there is anything at it.
pub(crate) trait FileSystem {
    /// Within one evaluation, file systems of one identity give the same for a path.
    fn identity(&self) -> usize;

    /// Returns `None` if there is nothing at the path.
    fn kind(&self, path: &str) -> EvalResult<Option<FileKind>>;

    fn read(&self, path: &str) -> EvalResult<Vec<u8>>;

    /// A folder that does not exist has no names.
    fn names(&self, folder: &str) -> EvalResult<Vec<String>>;

    /// The absolute form of a path, which few hosts can know.
    fn absolute(&self, _path: &str) -> EvalResult<String> {
        Err(EvalError::unknown("abspath depends on where Terraform runs"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    File,
    Folder,
    LinkToFolder,
}

/// The evaluator passes the marks of the arguments on to the result.
pub(crate) type HostFunction<H, Context> = fn(&mut H, &[Value], &Context) -> EvalResult;

/// What names mean within one expression.
pub(crate) struct Frame<'a, Context> {
    pub context: Context,
    /// The variables of the enclosing loops, innermost last. They hide the host's names.
    bindings: Vec<(&'a str, Value)>,
}

impl<'a, Context> Frame<'a, Context> {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, bindings: Vec::new() }
    }

    /// Runs `work` with more variables in scope.
    pub(crate) fn with_bindings<T>(
        &mut self,
        bindings: impl IntoIterator<Item = (&'a str, Value)>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.bindings.len();
        self.bindings.extend(bindings);
        let result = work(self);
        self.bindings.truncate(outer);
        result
    }

    pub(super) fn bound(&self, name: &str) -> Option<&Value> {
        self.bindings.iter().rfind(|(bound, _)| *bound == name).map(|(_, value)| value)
    }
}
