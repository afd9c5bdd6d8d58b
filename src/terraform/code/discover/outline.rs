//! What a folder's files say about its backend, read without loading its modules.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::hcl::{Block, ParsedBody};
use crate::terraform::code::disk::Disk;
use crate::terraform::code::error::CodeError;
use crate::terraform::code::folder::{CodeFile, RootPath, uses_tofu};
use crate::terraform::code::git_top;

/// Matches the start of a resource, a module call or an output, in native syntax or in JSON.
static OWN_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(^|\*/)\s*(resource|module|output)[ \t"/]|"(resource|module|output)"\s*:"#)
        .expect("the pattern is a constant")
});

/// Whether a file's text may have resources, modules or outputs.
pub(crate) fn has_own_blocks(text: &str) -> bool {
    OWN_BLOCK.is_match(text)
}

pub(super) struct Outline {
    pub disk: Disk,
    pub root: RootPath,
    /// The `backend` or `cloud` block. Without one, a file that could not be read is an error,
    /// since that file may hold it.
    pub backend: Result<Option<Block>, String>,
    /// Whether the code may have resources, modules or outputs.
    pub has_content: bool,
}

impl Outline {
    /// Returns `None` unless the folder holds Terraform code.
    pub(super) fn read(
        folder: &Path,
        repository: Option<&Path>,
    ) -> Result<Option<Self>, CodeError> {
        let root = RootPath::new(folder);
        let disk = Disk::default();
        let top = repository.map(Path::to_owned).or_else(|| git_top(folder));
        let bounds = RootPath::new(top.as_deref().unwrap_or(folder)).join(".");
        disk.allow(&bounds).map_err(|cause| CodeError::unreadable(folder, cause))?;
        let files = CodeFile::all_in(&disk, &root, ".", uses_tofu(&disk, &root))?;
        if files.is_empty() {
            return Ok(None);
        }
        let mut outline = Self { disk, root, backend: Ok(None), has_content: false };
        for file in &files {
            match (outline.add(file), &outline.backend) {
                (Ok(Some(block)), _) => outline.backend = Ok(Some(block)),
                (Err(problem), Ok(None)) => outline.backend = Err(problem),
                _ => {}
            }
        }
        Ok(Some(outline))
    }

    /// Notes whether the file has content, and returns its backend.
    fn add(&mut self, file: &CodeFile) -> Result<Option<Block>, String> {
        let text = file.text(&self.disk).map_err(|error| error.to_string()).and_then(|text| {
            text.ok_or_else(|| format!("{} links to a file outside the root", file.shown))
        });
        self.has_content |= text.as_ref().map_or(true, |text| has_own_blocks(text));
        let text = text?;
        // Other files are not parsed, so that an error in one leaves the state to be compared.
        if !may_set_backend(&text) {
            return Ok(None);
        }
        let body = file.parse(&text).map_err(|error| error.to_string())?;
        Ok(backend_block(&body).cloned())
    }

    pub(super) fn has_local_state(&self) -> bool {
        let names = ["terraform.tfstate", "terraform.tfstate.d"];
        names.iter().any(|name| self.root.join(name).exists())
    }
}

fn backend_block(file: &ParsedBody) -> Option<&Block> {
    let settings = file.blocks.iter().filter(|block| &*block.kind == "terraform");
    let mut blocks = settings.flat_map(|block| &block.body.blocks);
    blocks.find(|block| matches!(&*block.kind, "backend" | "cloud"))
}

fn may_set_backend(text: &str) -> bool {
    let words = || text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '{' | '/'));
    words().any(|word| word == "terraform")
        && words().any(|word| matches!(word, "backend" | "cloud"))
}
