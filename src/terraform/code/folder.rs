//! Which files of a folder make up its module.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, ReadError};
use super::error::CodeError;
use super::json::BodyKind;
use super::module::{ModuleBuilder, ParsedModule};
use crate::hcl::{self, ParsedBody, clean_path};

const EXTENSIONS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// Terraform passes over hidden files, and so over editors' lock files.
pub(super) fn is_code_file(name: &str) -> bool {
    !name.starts_with('.') && EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

fn is_tofu_file(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".tofu")
}

fn is_override_file(name: &str) -> bool {
    let stem = EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name);
    stem == "override" || stem.ends_with("_override")
}

/// The root as it was given, from which paths are built and shown.
pub(super) struct RootPath(PathBuf);

impl RootPath {
    pub(super) fn new(root: &Path) -> Self {
        Self(if root.as_os_str().is_empty() { ".".into() } else { root.into() })
    }

    pub(super) fn join(&self, relative: &str) -> PathBuf {
        if relative == "." { self.0.clone() } else { self.0.join(relative) }
    }

    /// The path as messages and findings spell it.
    pub(super) fn shown(&self, relative: &str) -> Arc<str> {
        clean_path(&self.join(relative).to_string_lossy()).into()
    }
}

#[derive(Debug, Default)]
pub(super) struct ModuleFolder {
    pub module: ParsedModule,
    /// Files that link to somewhere outside the root and its modules.
    pub unread: Vec<Arc<str>>,
}

/// Whether the root is run by OpenTofu, which lets `x.tofu` replace `x.tf`. The lock file tells,
/// if there is one.
pub(super) fn uses_tofu(disk: &Disk, root: &RootPath) -> bool {
    let lock = disk.read_within_bounds(&root.join(".terraform.lock.hcl")).unwrap_or_default();
    let has_tofu_files = || {
        code_files(disk, &root.join(".")).is_ok_and(|names| names.iter().any(|it| is_tofu_file(it)))
    };
    lock.contains("registry.opentofu.org/")
        || (!lock.contains("registry.terraform.io/") && has_tofu_files())
}

fn code_files(disk: &Disk, folder: &Path) -> Result<Vec<String>, CodeError> {
    let mut names = disk
        .list(folder, "code", is_code_file)
        .map_err(|cause| CodeError::unreadable(folder, cause))?;
    names.retain(|name| !folder.join(name).is_dir());
    Ok(names)
}

pub(super) struct CodeFile {
    path: PathBuf,
    pub shown: Arc<str>,
    pub overrides: bool,
}

impl CodeFile {
    /// The files that make up the module in a folder, in the order in which they apply.
    pub(super) fn all_in(
        disk: &Disk,
        root: &RootPath,
        relative: &str,
        tofu: bool,
    ) -> Result<Vec<Self>, CodeError> {
        let all = code_files(disk, &root.join(relative))?;
        let tofu = tofu || all.iter().all(|name| is_tofu_file(name));
        let has_tofu_twin = |name: &str| {
            let twin = name.rsplit_once(".tf").map(|(stem, json)| format!("{stem}.tofu{json}"));
            twin.is_some_and(|twin| all.binary_search(&twin).is_ok())
        };
        let names = all
            .iter()
            .filter(|name| if is_tofu_file(name) { tofu } else { !(tofu && has_tofu_twin(name)) });
        let file = |name: &String| {
            let file = format!("{relative}/{name}");
            Self {
                path: root.join(&file),
                shown: root.shown(&file),
                overrides: is_override_file(name),
            }
        };
        let mut files: Vec<_> = names.map(file).collect();
        files.sort_by_key(|file| file.overrides);
        Ok(files)
    }

    /// Returns `None` if the file links to somewhere outside the root and its modules.
    pub(super) fn text(&self, disk: &Disk) -> Result<Option<String>, CodeError> {
        match disk.read_within_bounds(&self.path) {
            Ok(text) => Ok(Some(text)),
            Err(ReadError::Outside) => Ok(None),
            Err(ReadError::Failed(cause)) => {
                Err(CodeError::unreadable(Path::new(&*self.shown), cause))
            }
        }
    }

    pub(super) fn parse(&self, text: &str) -> Result<ParsedBody, CodeError> {
        let body = if self.shown.ends_with(".json") {
            hcl::parse_json_body(text, &self.shown, BodyKind::File)
        } else {
            hcl::parse_body(text, &self.shown)
        };
        body.map_err(|error| CodeError::syntax(&self.shown, error))
    }
}

impl ModuleFolder {
    pub(super) fn read(disk: &Disk, files: &[CodeFile]) -> Result<Self, CodeError> {
        let mut builder = ModuleBuilder::default();
        let mut unread = Vec::new();
        let mut has_unread_override = false;
        for file in files {
            match file.text(disk)? {
                Some(text) => builder.add_file(file.parse(&text)?, file.overrides)?,
                None => {
                    has_unread_override |= file.overrides;
                    unread.push(file.shown.clone());
                }
            }
        }
        // An override that was not read could change anything.
        let module =
            if has_unread_override { ParsedModule::default() } else { builder.finish()? };
        Ok(Self { module, unread })
    }
}
