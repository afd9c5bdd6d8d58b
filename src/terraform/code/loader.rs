//! Finds the module that each call means, from the root down.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::disk::Disk;
use super::error::CodeError;
use super::files::{ModuleFiles, Place};
use super::folder::{CodeFile, ModuleFolder, UnreadCode, allow_if_module, uses_tofu};
use super::library::ModuleLibrary;
use super::locate::{self, DownloadedModule, Lookups, RemoteCode};
use super::module::{CallTarget, ModuleCall};
use super::root::{Mount, Package, RootPath, UNIT_FILE};
use super::source::{self, RemoteSource};
use super::store::ModuleRequest;
use super::tree::{Callee, ModuleTree, RootSource};
use super::{gke, limits};
use crate::hcl::clean_path;

/// The targets that are computed from variables or locals, by the names of the calls that lead to
/// each, joined by dots.
pub(super) type CallTargets = BTreeMap<String, CallTarget>;

/// All that a tree of modules is loaded from.
#[derive(Clone, Copy)]
pub(super) struct TreeSources<'a> {
    pub disk: &'a Disk,
    pub root: &'a RootPath,
    pub source: &'a RootSource,
    pub library: &'a ModuleLibrary,
    pub lookups: &'a Lookups,
}

/// A module's folder: its path from the root, and the fetched package that it belongs to.
#[derive(Clone)]
struct ModulePlace {
    path: Arc<str>,
    package: Option<Arc<Package>>,
}

type MaybeTree = Result<ModuleTree, Arc<str>>;

struct ModuleLoader<'a> {
    sources: TreeSources<'a>,
    targets: &'a CallTargets,
    /// This is read when a call first needs it.
    downloads: Option<Arc<HashMap<String, DownloadedModule>>>,
    tofu: bool,
    /// The key is the folder's shown path, which the calls of one fetched module have in common.
    folders: HashMap<Arc<str>, Option<Arc<ModuleFolder>>>,
    /// The shown paths of the modules that lead to the current one.
    callers: Vec<Arc<str>>,
    calls: usize,
}

/// Returns the tree, and whether OpenTofu runs it.
pub(super) fn load(
    sources: TreeSources,
    targets: &CallTargets,
) -> Result<(ModuleTree, bool), CodeError> {
    let TreeSources { disk, root, .. } = sources;
    let mut loader = ModuleLoader {
        sources,
        targets,
        downloads: None,
        tofu: uses_tofu(disk, root),
        folders: HashMap::new(),
        callers: Vec::new(),
        calls: 0,
    };
    let place = ModulePlace { path: ".".into(), package: None };
    let folder = loader.root_folder(&place)?;
    loader.tofu |= folder.module.has_tofu_syntax;
    let tree = loader.tree(folder, place, root.shown("."), "")?;
    Ok((tree, loader.tofu))
}

fn not_read(call: &ModuleCall, why: &str) -> Arc<str> {
    format!("{} is not read: {why}", call.address).into()
}

impl<'a> ModuleLoader<'a> {
    fn files<'p>(&self, place: &'p ModulePlace) -> ModuleFiles<'p>
    where
        'a: 'p,
    {
        let TreeSources { disk, root, .. } = self.sources;
        ModuleFiles { disk, root, package: place.package.as_deref() }
    }

    /// Returns `None` if the folder holds no code.
    fn folder(&self, place: &ModulePlace) -> Result<Option<Arc<ModuleFolder>>, CodeError> {
        let files = CodeFile::of_module(self.files(place), &place.path, self.tofu)?;
        if files.is_empty() {
            return Ok(None);
        }
        self.sources.library.folder(self.sources.disk, &files).map(Some)
    }

    fn root_folder(&self, place: &ModulePlace) -> Result<Arc<ModuleFolder>, CodeError> {
        let TreeSources { root, source, .. } = self.sources;
        let folder = self.folder(place)?;
        let Some(why) = &source.missing else {
            return folder.ok_or_else(|| CodeError::NoCode(root.shown(".").to_string()));
        };
        let own = folder.unwrap_or_default();
        let mut module = own.module.clone();
        let mut unread = own.unread.clone();
        match &source.gke {
            Some(gke) => module.assume_variables(&gke.stand_in.inputs),
            None => unread.push(UnreadCode {
                file: root.shown(UNIT_FILE),
                reason: format!("the unit's source is not read: {why}").into(),
            }),
        }
        Ok(Arc::new(ModuleFolder { module, unread, _shared: None }))
    }

    /// `key` is the names of the calls that lead here, each followed by a dot.
    fn tree(
        &mut self,
        folder: Arc<ModuleFolder>,
        place: ModulePlace,
        shown: Arc<str>,
        key: &str,
    ) -> Result<ModuleTree, CodeError> {
        self.callers.push(shown);
        let mut callees = BTreeMap::new();
        for (name, call) in folder.module.calls.iter() {
            callees.insert(name.clone(), self.callee(call, &place, &format!("{key}{name}"))?);
        }
        self.callers.pop();
        Ok(ModuleTree::new(folder, place.path, place.package, callees))
    }

    fn callee(
        &mut self,
        call: &ModuleCall,
        caller: &ModulePlace,
        key: &str,
    ) -> Result<Callee, CodeError> {
        let Some(target) = call.constant_target().or_else(|| self.targets.get(key).cloned()) else {
            let tree = Err(not_read(call, "its source depends on variables"));
            return Ok(Callee { is_pending: true, ..Callee::new(tree) });
        };
        // Terragrunt generates calls with absolute paths.
        let is_in_repository = |it: &str| it.starts_with('/') && self.sources.root.has_repository();
        if let Ok(source) = &target.source
            && (source::is_local(source) || is_in_repository(source))
        {
            let path = Path::new(&*caller.path).join(source.replace('\\', "/"));
            let place = ModulePlace::new(&path, caller.package.clone());
            return self.called(call, place, key).map(Callee::new);
        }
        match self.downloaded(call, &target, key)? {
            Some(callee) => Ok(callee),
            None => self.not_downloaded(call, target, key),
        }
    }

    /// Returns `None` unless `init` has downloaded what the call names now.
    fn downloaded(
        &mut self,
        call: &ModuleCall,
        target: &CallTarget,
        key: &str,
    ) -> Result<Option<Callee>, CodeError> {
        let TreeSources { disk, root, .. } = self.sources;
        // Terragrunt runs `init` on a source in a folder of its own.
        if root.source.is_some() {
            return Ok(None);
        }
        let downloads = self.downloads.get_or_insert_with(|| locate::downloads(disk, root).into());
        let downloads = downloads.clone();
        let Some(download) = downloads.get(key) else { return Ok(None) };
        let remote = RemoteSource::parse(&download.source);
        let version = target.version.as_ref().ok().and_then(Option::as_deref);
        let releases = download.releases().and(remote.releases(version));
        let is_stale = target.source.as_ref().is_ok_and(|it| RemoteSource::parse(it) != remote);
        if is_stale || releases.is_empty() {
            return Ok(None);
        }
        let place = ModulePlace::new(Path::new(&download.dir.replace('\\', "/")), None);
        let Ok(tree) = self.called(call, place, key)? else { return Ok(None) };
        Ok(Some(Callee {
            gke: gke::recognize(&remote, releases),
            // The download may be for another workspace's variables.
            is_version_uncertain: !target.is_known(),
            ..Callee::new(Ok(tree))
        }))
    }

    fn not_downloaded(
        &mut self,
        call: &ModuleCall,
        CallTarget { source, version }: CallTarget,
        key: &str,
    ) -> Result<Callee, CodeError> {
        let unknown = |what, why| Err(not_read(call, &format!("its {what} is not known: {why}")));
        let source = match source {
            Ok(source) => source.to_string(),
            Err(why) => return Ok(Callee::new(unknown("source", why))),
        };
        let remote = RemoteSource::parse(&source);
        let version = match version {
            Ok(version) => version.as_deref().map(str::to_owned),
            Err(why) => {
                let gke = gke::recognize(&remote, remote.releases(None));
                return Ok(Callee { gke, ..Callee::new(unknown("version", why)) });
            }
        };
        let TreeSources { disk, library, lookups, .. } = self.sources;
        let request = ModuleRequest { source, version, is_tofu: self.tofu };
        let located = locate::locate(disk, library, lookups, request);
        let tree = match located.code {
            Ok(RemoteCode::Checkout(folder)) => {
                self.called(call, ModulePlace::new(&folder, None), key)?
            }
            Ok(RemoteCode::Fetched { top, name, folder }) => {
                // A label may hold a slash, which must not lead anywhere.
                let mount = format!(".terraform/modules/{}", key.replace('/', "_"));
                let path = Path::new(&mount).join(folder);
                let package = Package { top, name, mount: Mount::At(mount) };
                self.called(call, ModulePlace::new(&path, Some(package.into())), key)?
            }
            Err(why) => Err(not_read(call, &why)),
        };
        Ok(Callee {
            gke: gke::recognize(&remote, located.releases),
            is_version_uncertain: located.is_version_uncertain,
            ..Callee::new(tree)
        })
    }

    fn called(
        &mut self,
        call: &ModuleCall,
        place: ModulePlace,
        key: &str,
    ) -> Result<MaybeTree, CodeError> {
        let files = self.files(&place);
        let found = files.find(&place.path);
        self.check_limits(call, &found.shown)?;
        if let Place::OutOfBounds(path) = &found.place {
            if files.is_confined() {
                let why = format!("its folder is outside {}", files.bounds());
                return Ok(Err(not_read(call, &why)));
            }
            allow_if_module(files.disk, path);
        }
        if !self.folders.contains_key(&found.shown) {
            self.folders.insert(found.shown.clone(), self.folder(&place)?);
        }
        match self.folders[&found.shown].clone() {
            Some(folder) => self.tree(folder, place, found.shown, &format!("{key}.")).map(Ok),
            None => Ok(Err(not_read(call, "its folder holds no code"))),
        }
    }

    fn check_limits(&mut self, call: &ModuleCall, shown: &Arc<str>) -> Result<(), CodeError> {
        self.calls += 1;
        let problem = if self.callers.contains(shown) {
            format!("{} is part of a cycle of modules that call each other", call.address)
        } else if self.callers.len() > limits::MODULE_DEPTH {
            format!("modules are nested past the limit of {} levels", limits::MODULE_DEPTH)
        } else if self.calls > limits::MODULE_CALLS {
            format!("the code is past the limit of {} module calls", limits::MODULE_CALLS)
        } else {
            return Ok(());
        };
        Err(CodeError::Refused { at: call.at.clone(), problem })
    }
}

impl ModulePlace {
    fn new(path: &Path, package: Option<Arc<Package>>) -> Self {
        Self { path: clean_path(&path.to_string_lossy()).into(), package }
    }
}
