//! The files that one module sees, by their paths from the root.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, ReadError, is_absent};
use super::root::{Package, RootPath, SourceLayer, escapes};
use crate::bounds::is_git_name;
use crate::hcl::{EvalError, EvalResult, FileKind, FileSystem, clean_path};

/// The names, in lower case, of the files in which tools leave credentials beside the code.
const CREDENTIAL_FILES: [&str; 5] =
    [".git-credentials", ".netrc", ".terraformrc", ".tofurc", "credentials.tfrc.json"];

/// The layers of a root as one folder, or else one fetched package and nothing more.
#[derive(Clone, Copy)]
pub(crate) struct ModuleFiles<'a> {
    pub(super) disk: &'a Disk,
    pub(super) root: &'a RootPath,
    pub(super) package: Option<&'a Package>,
}

/// A file, which need not exist, in the layer that has the say.
pub(super) struct FoundFile {
    pub shown: Arc<str>,
    pub place: Place,
    /// It is generated, or lies in a unit's own folder over a source. Other roots are unlikely to
    /// have the same.
    pub is_own: bool,
}

#[derive(Clone, Copy)]
pub(super) enum FoundIn {
    LowestLayer,
    HigherLayer,
}

pub(super) enum Place {
    OnDisk(PathBuf),
    /// The path is, or links to, something that may not be read.
    OutOfBounds(PathBuf),
    /// The text, or why it is not known.
    Generated(Result<Arc<str>, Arc<str>>),
}

impl<'a> ModuleFiles<'a> {
    pub(crate) fn of_root(disk: &'a Disk, root: &'a RootPath) -> Self {
        Self { disk, root, package: None }
    }

    pub(super) fn find(&self, path: &str) -> FoundFile {
        let path = clean_path(path);
        if let Some(file) = self.root.generated.get(&path).filter(|_| self.package.is_none()) {
            let shown = file.shown(&path);
            let contents = file.contents.clone().map(|text| text.replace("\r\n", "\n").into());
            return FoundFile { shown, place: Place::Generated(contents), is_own: true };
        }
        let is_there = |own: &FoundFile| match &own.place {
            Place::OnDisk(path) => self.disk.exists(path),
            _ => true,
        };
        self.over_source(&path).filter(is_there).unwrap_or_else(|| self.in_lowest_layer(&path))
    }

    /// The wanted names in a folder of any layer, each with the highest layer that has it.
    /// `purpose` tells one `wanted` from another.
    pub(super) fn list(
        &self,
        folder: &str,
        purpose: &'static str,
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, FoundIn>, ReadError> {
        let folder = clean_path(folder);
        let lowest = (self.in_lowest_layer(&folder), FoundIn::LowestLayer);
        let over_source = self.over_source(&folder).map(|own| (own, FoundIn::HigherLayer));
        let mut names = BTreeMap::new();
        for (found, layer) in [lowest].into_iter().chain(over_source) {
            let Place::OnDisk(path) = found.place else { return Err(ReadError::Outside) };
            match self.disk.list(&path, purpose, wanted) {
                Ok(more) => names.extend(more.into_iter().map(|name| (name, layer))),
                Err(cause) if is_absent(&cause) => {}
                Err(cause) => return Err(ReadError::Failed(cause)),
            }
        }
        let generated = self.generated_in(&folder).filter(|name| wanted(name));
        names.extend(generated.map(|name| (name, FoundIn::HigherLayer)));
        Ok(names)
    }

    /// Finds a file that was listed, without a look at the layers that are known to lack it.
    pub(super) fn find_listed(&self, path: &str, layer: FoundIn) -> FoundFile {
        match layer {
            FoundIn::LowestLayer => self.in_lowest_layer(&clean_path(path)),
            FoundIn::HigherLayer => self.find(path),
        }
    }

    /// The names in a folder of the generated files, and of the folders that hold them.
    fn generated_in(&self, folder: &str) -> impl Iterator<Item = String> {
        let prefix = if folder == "." { String::new() } else { format!("{folder}/") };
        let paths = self.root.generated.keys().filter(|_| self.package.is_none());
        paths.filter_map(move |path| Some(path.strip_prefix(&prefix)?.split('/').next()?.into()))
    }

    /// The path in a unit's own folder, if Terragrunt copies that over a source.
    fn over_source(&self, path: &str) -> Option<FoundFile> {
        let is_copied = self.package.is_none() && self.root.source.is_some() && !escapes(path);
        is_copied.then(|| FoundFile { is_own: true, ..self.local(self.root.join(path)) })
    }

    fn in_lowest_layer(&self, path: &str) -> FoundFile {
        match (self.package, &self.root.source) {
            (Some(package), _) => self.fetched(package, path),
            // A unit hands its source the absolute paths of its own files.
            (None, Some(SourceLayer::Fetched(_))) if Path::new(path).has_root() => {
                let is_readable = self.disk.is_below(Path::new(path), &self.root.join("."));
                found(path.into(), self.root.show(Path::new(path)), is_readable)
            }
            (None, Some(SourceLayer::Fetched(package))) => self.fetched(package, path),
            (None, Some(SourceLayer::Local(folder))) => self.local(folder.join(path)),
            (None, None) => self.local(self.root.join(path)),
        }
    }

    fn local(&self, path: PathBuf) -> FoundFile {
        let shown = self.root.show(&path);
        let is_readable = self.disk.is_within_bounds(&path);
        found(path, shown, is_readable)
    }

    fn fetched(&self, package: &Package, path: &str) -> FoundFile {
        let Some(inner) = package.inner_path(path) else {
            return found(path.into(), path.into(), false);
        };
        let path = package.top.join(&inner);
        let is_readable = self.disk.is_below(&path, &package.top);
        found(path, package.shown(&inner), is_readable)
    }

    /// Whether the bounds are fixed. Otherwise each local module that is called widens them.
    pub(super) fn is_confined(&self) -> bool {
        self.package.is_some()
            || self.root.has_repository()
            || matches!(self.root.source, Some(SourceLayer::Fetched(_)))
    }

    /// Where the code's bounds end, as messages put it.
    pub(super) fn bounds(&self) -> &'static str {
        match (self.package, &self.root.source) {
            (Some(_), _) => "its module's package",
            (None, Some(SourceLayer::Fetched(_))) => "the unit and its source",
            (None, _) if self.root.has_repository() => "the repository",
            (None, _) => "the root and its modules",
        }
    }

    fn outside(&self) -> EvalError {
        EvalError::unknown(format!("it reads a file outside {}, or in .git", self.bounds()))
    }

    /// The place of a path that is given to a function.
    fn place(&self, path: &str) -> EvalResult<Place> {
        if path.starts_with('~') {
            return Err(self.outside());
        }
        let is_of_init = self.package.is_none() && clean_path(path).starts_with(".terraform/");
        match self.find(path).place {
            Place::OutOfBounds(_) => Err(self.outside()),
            Place::OnDisk(path) if is_of_init && !self.disk.exists(&path) => {
                Err(EvalError::unknown("it reads a file that only `terraform init` makes"))
            }
            place => Ok(place),
        }
    }
}

fn found(path: PathBuf, shown: Arc<str>, is_readable: bool) -> FoundFile {
    let place = if is_readable { Place::OnDisk(path) } else { Place::OutOfBounds(path) };
    FoundFile { shown, place, is_own: false }
}

impl FoundFile {
    /// The text of the file, if it is known and can be read.
    pub(super) fn known_text(&self, disk: &Disk) -> Option<String> {
        match &self.place {
            Place::OnDisk(path) => disk.read(path).ok(),
            Place::Generated(Ok(text)) => Some(text.to_string()),
            Place::OutOfBounds(_) | Place::Generated(Err(_)) => None,
        }
    }
}

/// A state holds secrets, and `.terraform/terraform.tfstate` holds the backend's credentials.
fn holds_credentials(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    name.trim_end_matches(".backup").ends_with(".tfstate")
        || name.starts_with("gha-creds-")
        || CREDENTIAL_FILES.contains(&name.as_str())
}

fn unreadable(cause: &io::Error) -> EvalError {
    EvalError::unknown(format!("it reads a file or folder that cannot be read: {cause}"))
}

impl FileSystem for ModuleFiles<'_> {
    fn identity(&self) -> usize {
        self.package
            .map_or(std::ptr::from_ref(self.root).addr(), |it| std::ptr::from_ref(it).addr())
    }

    fn kind(&self, path: &str) -> EvalResult<Option<FileKind>> {
        let Place::OnDisk(on_disk) = self.place(path)? else { return Ok(Some(FileKind::File)) };
        let holds_generated = self.generated_in(&clean_path(path)).next().is_some();
        Ok(match self.disk.exists(&on_disk) {
            false => holds_generated.then_some(FileKind::Folder),
            true if !on_disk.is_dir() => Some(FileKind::File),
            true if on_disk.is_symlink() => Some(FileKind::LinkToFolder),
            true => Some(FileKind::Folder),
        })
    }

    fn read(&self, path: &str) -> EvalResult<Vec<u8>> {
        let path = match self.place(path)? {
            Place::Generated(text) => {
                return Ok(text.map_err(EvalError::Unknown)?.as_bytes().into());
            }
            Place::OnDisk(path) | Place::OutOfBounds(path) => path,
        };
        let real = self.disk.real_path(&path).ok_or_else(|| self.outside())?;
        if real.file_name().is_some_and(holds_credentials) {
            return Err(EvalError::unknown("it reads a state or a file of credentials"));
        }
        self.disk.read_bytes(&path).map_err(|cause| {
            if is_absent(&cause) { EvalError::invalid("no such file") } else { unreadable(&cause) }
        })
    }

    fn names(&self, folder: &str) -> EvalResult<Vec<String>> {
        self.place(folder)?;
        let names = self.list(folder, "fileset", |name| !is_git_name(name.as_ref()));
        names.map(|names| names.into_keys().collect()).map_err(|error| match error {
            ReadError::Outside => self.outside(),
            ReadError::Failed(cause) => unreadable(&cause),
        })
    }
}
