//! Finds the module that each call means, from the root down.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::disk::{Disk, is_absent, unreadable};
use super::folder::{CodeFile, Folder, RootPath, uses_tofu};
use super::functions::clean_path;
use super::gke::GkeCall;
use super::module::ModuleCall;
use super::source::{self, Releases, Remote};
use super::{CodeError, limits};

/// A module at one place in the call tree. Calls of one folder share what was parsed.
#[derive(Debug)]
pub struct Tree {
    pub folder: Arc<Folder>,
    /// From the root, as `path.module` gives it.
    pub path: Arc<str>,
    pub callees: BTreeMap<Arc<str>, Callee>,
    /// The types of resource declared here or below. `None` if some code is missing, so it could be any.
    types: Option<BTreeSet<Arc<str>>>,
    /// Whether there is a `moved` block here or below.
    pub has_moves: bool,
}

#[derive(Debug)]
pub struct Callee {
    /// The module's code, or why it is not at hand.
    pub tree: Result<Tree, Arc<str>>,
    pub gke: Option<GkeCall>,
}

impl Tree {
    pub fn new(folder: Arc<Folder>, path: Arc<str>, callees: BTreeMap<Arc<str>, Callee>) -> Self {
        let own = folder
            .unread
            .is_empty()
            .then(|| folder.module.resources.keys().cloned().collect::<BTreeSet<_>>());
        let types = callees.values().try_fold(own, |all, callee| {
            let below =
                callee.tree.as_ref().ok().filter(|_| callee.gke.is_none())?.types.as_ref()?;
            Some(Some(all?.union(below).cloned().collect()))
        });
        let moves_below =
            callees.values().flat_map(|callee| &callee.tree).any(|tree| tree.has_moves);
        Self {
            has_moves: moves_below || !folder.module.moves.is_empty(),
            types: types.flatten(),
            folder,
            path,
            callees,
        }
    }

    pub fn may_declare(&self, wanted: &[&str]) -> bool {
        self.types.as_ref().is_none_or(|types| wanted.iter().any(|kind| types.contains(*kind)))
    }
}

/// What `terraform init` wrote about the modules that it downloaded.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<Download>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Download {
    key: String,
    source: String,
    version: Option<String>,
    dir: String,
}

struct Loader<'a> {
    disk: &'a mut Disk,
    root: &'a RootPath,
    checkouts: Vec<(Remote, &'a PathBuf)>,
    downloads: HashMap<String, Download>,
    tofu: bool,
    folders: HashMap<Arc<str>, Option<Arc<Folder>>>,
    /// The paths of the modules that lead to the current one.
    callers: Vec<Arc<str>>,
    calls: usize,
}

pub fn load(
    disk: &mut Disk,
    root: &RootPath,
    checkouts: &BTreeMap<String, PathBuf>,
) -> Result<Tree, CodeError> {
    disk.admit(&root.join(".")).map_err(|cause| unreadable(&root.join("."), cause))?;
    // Without a manifest that can be read, no module counts as downloaded.
    let manifest =
        disk.read_within_bounds(&root.join(".terraform/modules/modules.json")).unwrap_or_default();
    let downloads = serde_json::from_str::<Manifest>(&manifest).unwrap_or_default().modules;
    let mut loader = Loader {
        tofu: uses_tofu(disk, root),
        disk,
        root,
        checkouts: checkouts
            .iter()
            .map(|(source, checkout)| (Remote::parse(source), checkout))
            .collect(),
        downloads: downloads.into_iter().map(|download| (download.key.clone(), download)).collect(),
        folders: HashMap::new(),
        callers: Vec::new(),
        calls: 0,
    };
    loader.tree(".".into(), "")?.ok_or_else(|| CodeError::NoCode(root.shown(".").to_string()))
}

impl Loader<'_> {
    fn folder(&mut self, path: &Arc<str>) -> Result<Option<Arc<Folder>>, CodeError> {
        if let Some(folder) = self.folders.get(path) {
            return Ok(folder.clone());
        }
        let files = match CodeFile::all_in(self.disk, self.root, path, self.tofu) {
            Err(CodeError::Unreadable { cause, .. }) if is_absent(&cause) => Vec::new(),
            files => files?,
        };
        let mut folder = None;
        // Only a folder with code is a module, and so open to `file`.
        if !files.is_empty() {
            let place = self.root.join(path);
            self.disk.admit(&place).map_err(|cause| unreadable(&place, cause))?;
            folder = Some(Arc::new(Folder::read(self.disk, &files)?));
        }
        self.folders.insert(path.clone(), folder.clone());
        Ok(folder)
    }

    /// `key` is the names of the calls that lead here, each followed by a dot.
    fn tree(&mut self, path: Arc<str>, key: &str) -> Result<Option<Tree>, CodeError> {
        let Some(folder) = self.folder(&path)? else { return Ok(None) };
        self.callers.push(path.clone());
        let mut callees = BTreeMap::new();
        for (name, call) in &folder.module.calls {
            callees.insert(name.clone(), self.callee(call, &path, &format!("{key}{name}"))?);
        }
        self.callers.pop();
        Ok(Some(Tree::new(folder, path, callees)))
    }

    fn callee(&mut self, call: &ModuleCall, caller: &str, key: &str) -> Result<Callee, CodeError> {
        let Some(source) = &call.source else {
            return Ok(Callee {
                tree: Err(format!("the source of {} is not a plain string", call.address).into()),
                gke: None,
            });
        };
        let (path, gke, fix) = if source::is_local(source) {
            (Some(format!("{caller}/{source}")), None, "its folder holds no code")
        } else {
            let remote = Remote::parse(source);
            let (path, releases) = self.locate(call, &remote, key);
            let fix = "run `terraform get`, or map its source to a checkout in the configuration";
            (path, GkeCall::recognize(&remote, releases), fix)
        };
        let mut tree = None;
        if let Some(path) = path.map(|path| Arc::from(clean_path(&path.replace('\\', "/")))) {
            self.check_limits(call, &path)?;
            tree = self.tree(path, &format!("{key}."))?;
        }
        Ok(Callee {
            tree: tree.ok_or_else(|| format!("{} is not on disk: {fix}", call.address).into()),
            gke,
        })
    }

    /// Where a remote module's code lies, and which releases it may be.
    fn locate(&self, call: &ModuleCall, remote: &Remote, key: &str) -> (Option<String>, Releases) {
        // A commit id of digits alone is no release.
        let tag =
            remote.reference.as_deref().filter(|reference| reference.matches('.').count() == 2);
        let asked = call.version.as_deref().or(tag).map_or(Releases::ANY, Releases::allowed_by);
        let checkouts = self.checkouts.iter().filter_map(|(mapped, checkout)| {
            let same_reference = mapped.reference.is_none() || mapped.reference == remote.reference;
            let below = std::path::Path::new(&remote.folder).strip_prefix(&mapped.folder).ok()?;
            let closeness = (mapped.reference.is_some(), mapped.folder.len());
            (mapped.package == remote.package && same_reference)
                .then(|| (closeness, checkout.join(below)))
        });
        if let Some((_, checkout)) = checkouts.max() {
            return (
                std::path::absolute(checkout).ok().map(|path| path.to_string_lossy().into_owned()),
                asked,
            );
        }
        // A download is stale once the call names another source or version.
        let download =
            self.downloads.get(key).filter(|download| Remote::parse(&download.source) == *remote);
        let held = download
            .and_then(|it| it.version.as_deref())
            .map_or(asked, |it| Releases::allowed_by(it).and(asked));
        match download.filter(|_| !held.is_empty()) {
            Some(download) => (Some(download.dir.clone()), held),
            None => (None, asked),
        }
    }

    fn check_limits(&mut self, call: &ModuleCall, path: &Arc<str>) -> Result<(), CodeError> {
        self.calls += 1;
        let problem = if self.callers.contains(path) {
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
