//! Where the code of a remote module is: where `init` put it, in a checkout, or in the store.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;

use super::disk::{Disk, lock};
use super::library::ModuleLibrary;
use super::root::RootPath;
use super::source::{ReleaseRange, RemoteSource};
use super::store::{FetchedModule, ModuleLookup, ModuleRequest};
use crate::hcl::clean_path;

/// What the store answered to each request, when it was first asked.
pub(super) type Lookups = Mutex<BTreeMap<ModuleRequest, ModuleLookup>>;

pub(super) fn unfetched(lookups: &Lookups) -> Vec<ModuleRequest> {
    let lookups = lock(lookups);
    let unfetched = lookups.iter().filter(|(_, answer)| **answer == ModuleLookup::NotFetched);
    unfetched.map(|(request, _)| request.clone()).collect()
}

/// What `terraform init` wrote about the modules that it downloaded.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ModuleManifest {
    modules: Vec<DownloadedModule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct DownloadedModule {
    key: String,
    pub source: String,
    version: Option<String>,
    /// The path from the root.
    pub dir: String,
}

/// The downloads of a root, by the names of the calls that lead to each, joined by dots.
pub(super) fn downloads(disk: &Disk, root: &RootPath) -> HashMap<String, DownloadedModule> {
    // Without a manifest that can be read, no module counts as downloaded.
    let manifest =
        disk.read_within_bounds(&root.join(".terraform/modules/modules.json")).unwrap_or_default();
    let downloads = serde_json::from_str::<ModuleManifest>(&manifest).unwrap_or_default().modules;
    downloads.into_iter().map(|download| (download.key.clone(), download)).collect()
}

impl DownloadedModule {
    pub(super) fn releases(&self) -> ReleaseRange {
        self.version.as_deref().map_or(ReleaseRange::ANY, ReleaseRange::allowed_by)
    }
}

/// Where a remote module's code lies, and which releases it may be.
pub(super) struct Located {
    /// The error says why the code cannot be had, and what to do about that.
    pub code: Result<RemoteCode, Arc<str>>,
    pub releases: ReleaseRange,
    pub is_version_uncertain: bool,
}

pub(super) enum RemoteCode {
    /// A folder that the configuration maps the source to.
    Checkout(PathBuf),
    Fetched {
        top: PathBuf,
        name: String,
        /// The module's folder within `top`.
        folder: String,
    },
}

impl RemoteCode {
    fn fetched(remote: &RemoteSource, module: FetchedModule) -> Self {
        let folder = module.folder.strip_prefix(&module.package).unwrap_or(&module.folder);
        let name = match module.version.as_ref().or(remote.reference.as_ref()) {
            Some(version) => format!("{}@{version}", remote.package),
            None => remote.package.clone(),
        };
        Self::Fetched { folder: clean_path(&folder.to_string_lossy()), top: module.package, name }
    }
}

/// Finds a module that `init` has not downloaded.
pub(super) fn locate(
    disk: &Disk,
    library: &ModuleLibrary,
    lookups: &Lookups,
    request: ModuleRequest,
) -> Located {
    let remote = RemoteSource::parse(&request.source);
    let asked = remote.releases(request.version.as_deref());
    let checkout = checkout_of(disk, library, &remote, request.version.as_deref());
    let is_pinned = asked.is_one_release() || remote.names_a_commit();
    let located =
        |code, is_version_uncertain| Located { code, releases: asked, is_version_uncertain };
    if let Some(checkout) = checkout.clone().filter(|_| is_pinned) {
        return located(Ok(RemoteCode::Checkout(checkout)), false);
    }
    let lookup = library.store.lookup(&request);
    lock(lookups).entry(request).or_insert_with(|| lookup.clone());
    match (lookup, checkout) {
        (ModuleLookup::Found(module), _) => {
            let release = module.version.as_deref().filter(|_| module.is_version_certain);
            Located {
                releases: release.map_or(asked, ReleaseRange::allowed_by),
                is_version_uncertain: !module.is_version_certain,
                code: Ok(RemoteCode::fetched(&remote, module)),
            }
        }
        (_, Some(checkout)) => located(Ok(RemoteCode::Checkout(checkout)), true),
        (ModuleLookup::NotFetched, None) => located(Err("it is not fetched yet".into()), false),
        (ModuleLookup::Failed(why), None) => {
            let is_mapped = library.checkouts.iter().any(|(it, _)| it.package == remote.package);
            let unused = "; its entry in `module_checkouts` is not used, since that does not name \
                          this call's `?ref=` or exact `?version=`";
            located(Err(if is_mapped { format!("{why}{unused}").into() } else { why }), false)
        }
    }
}

/// The deepest mapping that covers a source. It must name the version that the call does, since
/// nothing else says which version a folder holds.
fn checkout_of(
    disk: &Disk,
    library: &ModuleLibrary,
    remote: &RemoteSource,
    version: Option<&str>,
) -> Option<PathBuf> {
    let exact = |version: &str| version.trim_matches([' ', '=', 'v']).to_owned();
    let covering = library.checkouts.iter().filter_map(|(mapped, checkout)| {
        let below = Path::new(&remote.folder).strip_prefix(&mapped.folder).ok()?;
        let is_same = mapped.package == remote.package
            && mapped.reference == remote.reference
            && mapped.version.as_deref().map(exact)
                == version.or(remote.version.as_deref()).map(exact);
        is_same.then_some((mapped.folder.len(), checkout, below))
    });
    let (_, checkout, below) = covering.max()?;
    let checkout = std::path::absolute(checkout).ok()?;
    // A checkout that is not there is found to hold no code.
    disk.allow(&checkout).ok();
    Some(checkout.join(below))
}
