//! Finds the module that each call means, from the root down.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::disk::{Disk, is_absent};
use super::error::CodeError;
use super::folder::{CodeFile, ModuleFolder, RootPath, uses_tofu};
use super::module::ModuleCall;
use super::source::{self, ReleaseRange, RemoteSource};
use super::tree::{Callee, ModuleTree};
use super::{gke, limits};
use crate::hcl::clean_path;

/// What `terraform init` wrote about the modules that it downloaded.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ModuleManifest {
    modules: Vec<DownloadedModule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DownloadedModule {
    key: String,
    source: String,
    version: Option<String>,
    dir: String,
}

/// Where a remote module's code lies, and which releases it may be.
struct Located {
    path: Option<String>,
    releases: ReleaseRange,
    is_version_uncertain: bool,
}

struct ModuleLoader<'a> {
    disk: &'a mut Disk,
    root: &'a RootPath,
    checkouts: Vec<(RemoteSource, &'a PathBuf)>,
    downloads: HashMap<String, DownloadedModule>,
    tofu: bool,
    folders: HashMap<Arc<str>, Option<Arc<ModuleFolder>>>,
    /// The paths of the modules that lead to the current one.
    callers: Vec<Arc<str>>,
    calls: usize,
}

pub(super) fn load(
    disk: &mut Disk,
    root: &RootPath,
    checkouts: &BTreeMap<String, PathBuf>,
) -> Result<ModuleTree, CodeError> {
    disk.allow(&root.join(".")).map_err(|cause| CodeError::unreadable(&root.join("."), cause))?;
    // Without a manifest that can be read, no module counts as downloaded.
    let manifest =
        disk.read_within_bounds(&root.join(".terraform/modules/modules.json")).unwrap_or_default();
    let downloads = serde_json::from_str::<ModuleManifest>(&manifest).unwrap_or_default().modules;
    let mut loader = ModuleLoader {
        tofu: uses_tofu(disk, root),
        disk,
        root,
        checkouts: checkouts
            .iter()
            .map(|(source, checkout)| (RemoteSource::parse(source), checkout))
            .collect(),
        downloads: downloads.into_iter().map(|download| (download.key.clone(), download)).collect(),
        folders: HashMap::new(),
        callers: Vec::new(),
        calls: 0,
    };
    loader.tree(".".into(), "")?.ok_or_else(|| CodeError::NoCode(root.shown(".").to_string()))
}

fn not_on_disk(call: &ModuleCall, fix: &str) -> Arc<str> {
    format!("{} is not on disk: {fix}", call.address).into()
}

impl ModuleLoader<'_> {
    /// Returns `None` if the folder holds no code.
    fn folder(&mut self, path: &Arc<str>) -> Result<Option<Arc<ModuleFolder>>, CodeError> {
        if let Some(folder) = self.folders.get(path) {
            return Ok(folder.clone());
        }
        let files = match CodeFile::all_in(self.disk, self.root, path, self.tofu) {
            Err(CodeError::Unreadable { cause, .. }) if is_absent(&cause) => Vec::new(),
            files => files?,
        };
        let mut folder = None;
        // Only a folder with code is a module, whose files `file` may read.
        if !files.is_empty() {
            let place = self.root.join(path);
            self.disk.allow(&place).map_err(|cause| CodeError::unreadable(&place, cause))?;
            folder = Some(Arc::new(ModuleFolder::read(self.disk, &files)?));
        }
        self.folders.insert(path.clone(), folder.clone());
        Ok(folder)
    }

    /// `key` is the names of the calls that lead here, each followed by a dot.
    fn tree(&mut self, path: Arc<str>, key: &str) -> Result<Option<ModuleTree>, CodeError> {
        let Some(folder) = self.folder(&path)? else { return Ok(None) };
        self.callers.push(path.clone());
        let mut callees = BTreeMap::new();
        for (name, call) in &folder.module.calls {
            callees.insert(name.clone(), self.callee(call, &path, &format!("{key}{name}"))?);
        }
        self.callers.pop();
        Ok(Some(ModuleTree::new(folder, path, callees)))
    }

    fn callee(&mut self, call: &ModuleCall, caller: &str, key: &str) -> Result<Callee, CodeError> {
        let Some(source) = &call.source else {
            return Ok(Callee {
                tree: Err(format!("the source of {} is not a plain string", call.address).into()),
                gke: None,
                is_version_uncertain: false,
            });
        };
        if source::is_local(source) {
            let tree = self.called_tree(call, &format!("{caller}/{source}"), key)?;
            let tree = tree.ok_or_else(|| not_on_disk(call, "its folder holds no code"));
            return Ok(Callee { tree, gke: None, is_version_uncertain: false });
        }
        let remote = RemoteSource::parse(source);
        let Located { path, releases, is_version_uncertain } = self.locate(call, &remote, key);
        let tree = match path {
            Some(path) => self.called_tree(call, &path, key)?,
            None => None,
        };
        let fix = "run `terraform get`, or map its source to a checkout in the configuration";
        let tree = tree.ok_or_else(|| not_on_disk(call, fix));
        Ok(Callee { tree, gke: gke::recognize(&remote, releases), is_version_uncertain })
    }

    fn called_tree(
        &mut self,
        call: &ModuleCall,
        path: &str,
        key: &str,
    ) -> Result<Option<ModuleTree>, CodeError> {
        let path = Arc::from(clean_path(&path.replace('\\', "/")));
        self.check_limits(call, &path)?;
        self.tree(path, &format!("{key}."))
    }

    fn locate(&self, call: &ModuleCall, remote: &RemoteSource, key: &str) -> Located {
        // A tag needs three parts, since a commit id of digits alone would pass for a release.
        let tag = remote.reference.as_deref().filter(|name| name.matches('.').count() == 2);
        let constraint = call.version.as_deref().or(tag);
        let asked = constraint.map_or(ReleaseRange::ANY, ReleaseRange::allowed_by);
        if let Some(checkout) = self.closest_checkout(remote) {
            let path = std::path::absolute(checkout).ok();
            return Located {
                path: path.map(|path| path.to_string_lossy().into_owned()),
                releases: asked,
                is_version_uncertain: !asked.is_one_release() && !remote.names_a_commit(),
            };
        }
        // A download is stale once the call names another source or version.
        if let Some(download) = self.downloads.get(key)
            && RemoteSource::parse(&download.source) == *remote
        {
            let version = download.version.as_deref();
            let releases = version.map_or(ReleaseRange::ANY, ReleaseRange::allowed_by).and(asked);
            if !releases.is_empty() {
                let path = Some(download.dir.clone());
                return Located { path, releases, is_version_uncertain: false };
            }
        }
        Located { path: None, releases: asked, is_version_uncertain: false }
    }

    /// Of the mappings that cover a source, one that names its `ref` wins, and then the deepest.
    fn closest_checkout(&self, remote: &RemoteSource) -> Option<PathBuf> {
        let covering = self.checkouts.iter().filter_map(|(mapped, checkout)| {
            let same_reference = mapped.reference.is_none() || mapped.reference == remote.reference;
            let below = Path::new(&remote.folder).strip_prefix(&mapped.folder).ok()?;
            let closeness = (mapped.reference.is_some(), mapped.folder.len());
            (mapped.package == remote.package && same_reference)
                .then(|| (closeness, checkout.join(below)))
        });
        covering.max().map(|(_, path)| path)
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
