//! Which files of a folder make up its module.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::builder::ModuleBuilder;
use super::disk::{Disk, FileStamp, ReadError};
use super::error::CodeError;
use super::files::{FoundFile, FoundIn, ModuleFiles, Place};
use super::json::BodyKind;
use super::module::ParsedModule;
pub(super) use super::root::RootPath;
use crate::hcl::{self, ParsedBody};

const EXTENSIONS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// Terraform passes over hidden files, and so over editors' lock files.
pub(crate) fn is_code_file(name: &str) -> bool {
    !name.starts_with('.') && EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

fn is_tofu_file(name: &str) -> bool {
    name.trim_end_matches(".json").ends_with(".tofu")
}

fn is_override_file(name: &str) -> bool {
    let stem = EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name);
    stem == "override" || stem.ends_with("_override")
}

#[derive(Debug, Default)]
pub(super) struct ModuleFolder {
    pub module: ParsedModule,
    pub unread: Vec<UnreadCode>,
    /// The part that other roots have too. Holding it keeps it in the library.
    pub _shared: Option<Arc<ModuleFolder>>,
}

/// Code that belongs to a module, and is not known.
#[derive(Clone, Debug)]
pub(super) struct UnreadCode {
    pub file: Arc<str>,
    pub reason: Arc<str>,
}

/// Whether the root is run by OpenTofu, which lets `x.tofu` replace `x.tf`. The lock file tells,
/// if there is one.
pub(super) fn uses_tofu(disk: &Disk, root: &RootPath) -> bool {
    let files = ModuleFiles::of_root(disk, root);
    let lock = files.find(".terraform.lock.hcl").known_text(disk).unwrap_or_default();
    let has_tofu_files =
        || code_names(files, ".").is_ok_and(|names| names.keys().any(|it| is_tofu_file(it)));
    lock.contains("registry.opentofu.org/")
        || (!lock.contains("registry.terraform.io/") && has_tofu_files())
}

/// Whether the folder holds code, within bounds or not.
pub(super) fn holds_code(disk: &Disk, folder: &Path) -> bool {
    disk.list(folder, "code", is_code_file).is_ok_and(|names| !names.is_empty())
}

/// Makes a folder readable if it is a module. Any other would open too much to `file`.
pub(super) fn allow_if_module(disk: &Disk, folder: &Path) {
    if holds_code(disk, folder) {
        // A folder that cannot be allowed is found to hold no code.
        disk.allow(folder).ok();
    }
}

/// A folder that may not be read holds none.
fn code_names(files: ModuleFiles, folder: &str) -> Result<BTreeMap<String, FoundIn>, CodeError> {
    match files.list(folder, "code", is_code_file) {
        Ok(names) => Ok(names),
        Err(ReadError::Outside) => Ok(BTreeMap::new()),
        Err(ReadError::Failed(cause)) => {
            Err(CodeError::unreadable(Path::new(&*files.find(folder).shown), cause))
        }
    }
}

pub(super) struct CodeFile {
    pub shown: Arc<str>,
    pub overrides: bool,
    /// Other roots are unlikely to have the same file.
    pub is_own: bool,
    is_json: bool,
    place: Place,
    contents: Contents,
}

/// Stands for what a file holds, without its being read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Contents {
    OnDisk(Option<FileStamp>),
    Generated(Arc<str>),
    /// Why the file is not read.
    Unknown(Arc<str>),
}

impl CodeFile {
    /// The files that make up the module in a folder of the root, in the order in which they apply.
    pub(super) fn all_in(
        disk: &Disk,
        root: &RootPath,
        relative: &str,
        tofu: bool,
    ) -> Result<Vec<Self>, CodeError> {
        Self::of_module(ModuleFiles::of_root(disk, root), relative, tofu)
    }

    /// The same for any module.
    pub(super) fn of_module(
        files: ModuleFiles,
        folder: &str,
        tofu: bool,
    ) -> Result<Vec<Self>, CodeError> {
        let all = code_names(files, folder)?;
        let tofu = tofu || all.keys().all(|name| is_tofu_file(name));
        let has_tofu_twin = |name: &str| {
            let twin = name.rsplit_once(".tf").map(|(stem, json)| format!("{stem}.tofu{json}"));
            twin.is_some_and(|twin| all.contains_key(&twin))
        };
        let applies = |name| if is_tofu_file(name) { tofu } else { !(tofu && has_tofu_twin(name)) };
        let file = |(name, layer): (&String, &FoundIn)| {
            Self::new(files, name, files.find_listed(&format!("{folder}/{name}"), *layer))
        };
        let mut found: Vec<_> =
            all.iter().filter(|(name, _)| applies(name)).filter_map(file).collect();
        found.sort_by_key(|file| file.overrides);
        Ok(found)
    }

    /// Returns `None` if the name is that of a folder.
    fn new(files: ModuleFiles, name: &str, found: FoundFile) -> Option<Self> {
        let FoundFile { shown, place, is_own } = found;
        let contents = match &place {
            Place::OnDisk(path) => match files.disk.stamp(path) {
                Some(stamp) if stamp.is_folder => return None,
                stamp => Contents::OnDisk(stamp),
            },
            Place::Generated(Ok(text)) => Contents::Generated(text.clone()),
            Place::Generated(Err(why)) => {
                Contents::Unknown(format!("its text is not known: {why}").into())
            }
            Place::OutOfBounds(_) => {
                let bounds = files.bounds();
                let reason = format!("it links to a file outside {bounds}, and so is not read");
                Contents::Unknown(reason.into())
            }
        };
        let overrides = is_override_file(name);
        Some(Self { shown, overrides, is_own, is_json: name.ends_with(".json"), place, contents })
    }

    /// Files with equal identities parse to the same code, with the same locations.
    pub(super) fn identity(&self) -> (Arc<str>, Contents) {
        (self.shown.clone(), self.contents.clone())
    }

    /// Returns `None` if the file may not be read, or is generated from something unknown.
    pub(super) fn text(&self, disk: &Disk) -> Result<Option<String>, CodeError> {
        match &self.place {
            Place::OnDisk(path) => disk
                .read(path)
                .map(Some)
                .map_err(|cause| CodeError::unreadable(Path::new(&*self.shown), cause)),
            Place::Generated(Ok(text)) => Ok(Some(text.to_string())),
            Place::OutOfBounds(_) | Place::Generated(Err(_)) => Ok(None),
        }
    }

    pub(super) fn parse(&self, text: &str) -> Result<ParsedBody, CodeError> {
        let body = if self.is_json {
            hcl::parse_json_body(text, &self.shown, BodyKind::File)
        } else {
            hcl::parse_body(text, &self.shown)
        };
        body.map_err(|error| CodeError::syntax(&self.shown, error))
    }

    pub(super) fn unread(&self) -> Option<UnreadCode> {
        let Contents::Unknown(reason) = &self.contents else { return None };
        Some(UnreadCode { file: self.shown.clone(), reason: reason.clone() })
    }
}

impl ModuleFolder {
    pub(super) fn read(disk: &Disk, files: &[&CodeFile]) -> Result<Self, CodeError> {
        let mut builder = ModuleBuilder::default();
        let mut has_unread_override = false;
        for file in files {
            match file.text(disk)? {
                Some(text) => builder.add_file(file.parse(&text)?, file.overrides)?,
                None => has_unread_override |= file.overrides,
            }
        }
        // An override that was not read could change anything.
        let module =
            if has_unread_override { ParsedModule::default() } else { builder.finish()? };
        let unread = files.iter().filter_map(|file| file.unread()).collect();
        Ok(Self { module, unread, _shared: None })
    }
}
