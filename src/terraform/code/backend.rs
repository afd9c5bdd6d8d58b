//! What loaded code says about its backend.

use super::error::CodeError;
use super::settings::{Arguments, backend_kind, backend_of};
use super::{Code, Inputs};
use crate::backend::StateEntry;
use crate::hcl::Block;
use crate::model::backend::{BackendSettings, DEFAULT_WORKSPACE};

impl Code {
    /// The root's backend, if it names one.
    pub(crate) fn backend(&self, inputs: &Inputs) -> Result<Option<BackendSettings>, CodeError> {
        let Some(block) = self.backend_block() else { return Ok(None) };
        let arguments = Arguments::of(&block.body);
        let settings = arguments.evaluate(|exprs| self.evaluate_early(inputs, exprs))?;
        Ok(Some(backend_of(block, settings)))
    }

    /// What `terraform.workspace` gives for a state, if that can be told. With the `remote`
    /// backend, a local run leaves out the prefix, and what a run on the server sees is not known.
    pub(crate) fn workspace_name<'a>(&self, entry: &'a StateEntry) -> Option<&'a str> {
        let remote = self.backend_block().filter(|block| backend_kind(block) == "remote");
        let Some((block, workspace)) = remote.zip(entry.remote.as_ref()) else {
            return Some(&entry.workspace);
        };
        if !workspace.runs_locally {
            return None;
        }
        let settings = Arguments::of(&block.body).constants();
        match settings.text("workspaces.prefix").ok()? {
            Some(prefix) => workspace.name.strip_prefix(prefix),
            None => settings.known("workspaces.name").map(|_| DEFAULT_WORKSPACE),
        }
    }

    fn backend_block(&self) -> Option<&Block> {
        self.settings().iter().rfind(|block| matches!(&*block.kind, "backend" | "cloud"))
    }
}
