//! Finds the roots in one checkout of a repository.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plain_roots::{Folder, RootFinder};
use super::root::Root;
use super::terragrunt::Units;
use super::tree::Tree;
use super::walk::{Files, walk};
use super::{FetchError, Repository, Snapshot, units};
use crate::config::Config;
use crate::terraform::code::{ModuleLibrary, ModuleRequest};

const MAX_ROOTS: usize = 10_000;

/// The roots of one checkout.
pub(crate) struct Survey {
    tree: Arc<Tree>,
    files: Files,
    units: Arc<Units>,
    roots: BTreeMap<Arc<str>, Arc<Root>>,
    state_files: Vec<Arc<str>>,
    doubtful_modules: Vec<String>,
    is_offline: bool,
}

/// Makes the surveys of one repository, under one configuration.
pub(crate) struct Surveyor {
    pub repository: Arc<Repository>,
    pub config: Arc<Config>,
    pub library: Arc<ModuleLibrary>,
}

impl Surveyor {
    /// Returns `previous` itself if nothing has changed since. A root that cannot be worked out is
    /// no error, but a root with a problem.
    pub(crate) fn survey(
        &self,
        snapshot: &Snapshot,
        previous: Option<&Arc<Survey>>,
    ) -> Result<Arc<Survey>, FetchError> {
        let tree = Tree::new(self.repository.clone(), snapshot.clone(), &self.config);
        let tree = tree.map_err(|cause| {
            FetchError::new(format!("cannot read it: {cause}"), "check the path")
        })?;
        let same = previous.filter(|it| it.tree.is_same_checkout(&tree) && it.units.is_current());
        // A fetched checkout never changes.
        if let Some(same) = same.filter(|_| self.repository.is_remote()) {
            return Ok(same.clone());
        }
        let files = self.walk(&tree, &tree.searched)?;
        match same.filter(|same| same.files == files) {
            Some(same) => Ok(same.clone()),
            None => self.read(Arc::new(tree), files, previous.map(Arc::as_ref)).map(Arc::new),
        }
    }

    fn walk(&self, tree: &Tree, folder: &Path) -> Result<Files, FetchError> {
        let cache = self.config.cache_dir.canonicalize().ok();
        let is_excluded = |it: &Path| it.starts_with(&tree.searched) && tree.is_excluded(it);
        walk(folder, |it| Some(it) == cache.as_deref() || is_excluded(it))
    }

    /// The units beside the searched folder are read too, so that advice on a line which they share
    /// can name them.
    fn read_units(&self, tree: &Tree, files: &Files) -> Result<Arc<Units>, FetchError> {
        check_count(files.terragrunt.len())?;
        let has_others = tree.searched != tree.top && !files.terragrunt.is_empty();
        let all = has_others.then(|| self.walk(tree, &tree.top).ok()).flatten();
        let all = all.as_ref().filter(|all| all.terragrunt.len() <= MAX_ROOTS).unwrap_or(files);
        let units = units::read(tree, &all.terragrunt, &self.config, &self.library);
        units.map(Arc::new).map_err(|error| FetchError::new(error, "check the path"))
    }

    fn read(
        &self,
        tree: Arc<Tree>,
        files: Files,
        previous: Option<&Survey>,
    ) -> Result<Survey, FetchError> {
        let units = self.read_units(&tree, &files)?;
        let mut roots = units::roots(&units, &tree, &self.config.environment);
        let in_stacks = self.folders_in_stacks();
        let finder = RootFinder::new(&tree, &roots, &self.config.environment)?;
        let mut doubtful_modules = Vec::new();
        for folder in &files.code_folders {
            match finder.classify(folder) {
                Folder::Roots(found) => roots.extend(found),
                Folder::DoubtfulModule if !in_stacks.contains(folder) => {
                    doubtful_modules.push(tree.path_of(folder));
                }
                Folder::DoubtfulModule | Folder::Other => {}
            }
            check_count(roots.len())?;
        }
        for (folder, cause) in &files.unreadable {
            let fix = "let the user that runs gke-drift read it, or `exclude` it";
            let reason = format!("cannot look for roots in it: {cause}");
            roots.push(Root::at(&tree, folder).broken_with_fix(reason, fix));
        }
        check_count(roots.len())?;
        if roots.is_empty() {
            return Err(FetchError::new(
                "it holds no Terraform root and no Terragrunt unit",
                "a root needs a backend, a local state or a terragrunt.hcl; check the folder, the \
                 `ref` and `exclude`",
            ));
        }

        let mut roots: BTreeMap<_, _> = roots.into_iter().map(|it| (it.id.clone(), it)).collect();
        if let Some(previous) = previous {
            keep_broken_roots(&mut roots, previous);
        }
        mark_rivals(&mut roots);
        for root in roots.values_mut() {
            root.is_overridden = in_stacks.contains(&root.spec.folder);
        }
        Ok(Survey {
            roots: roots.into_iter().map(|(id, root)| (id, Arc::new(root))).collect(),
            state_files: files.states.iter().map(|file| tree.name_of(file).into()).collect(),
            doubtful_modules,
            is_offline: self.repository.is_remote() && !self.config.may_fetch,
            tree,
            files,
            units,
        })
    }

    /// The real paths of the folders that entries of `stacks` name as their code.
    fn folders_in_stacks(&self) -> BTreeSet<PathBuf> {
        self.config.stacks.iter().filter_map(|it| it.code.as_ref()?.canonicalize().ok()).collect()
    }
}

fn check_count(roots: usize) -> Result<(), FetchError> {
    if roots > MAX_ROOTS {
        let cause = format!("it is past the limit of {MAX_ROOTS} roots and units");
        return Err(FetchError::new(cause, "`exclude` the folders that need no checking"));
    }
    Ok(())
}

/// A commit that breaks a root does not show that its states have gone. So the roots that were in
/// or below a folder which is now broken keep their last sources, and take on its problem.
fn keep_broken_roots(roots: &mut BTreeMap<Arc<str>, Root>, previous: &Survey) {
    let broken = roots.values().filter(|root| root.source.is_none());
    let problems = broken.filter_map(|root| Some((root.id.clone(), root.problem.clone()?)));
    let problems: HashMap<_, _> = problems.collect();
    for earlier in previous.roots().filter(|it| it.source.is_some()) {
        let folders = Path::new(&*earlier.id).ancestors().filter_map(Path::to_str);
        let mut folders = folders.map(|folder| if folder.is_empty() { "." } else { folder });
        let Some(problem) = folders.find_map(|folder| problems.get(folder)) else { continue };
        if roots.get(&earlier.id).is_none_or(|now| now.source.is_none()) {
            let mut kept = Root::clone(earlier);
            kept.problem = Some(problem.clone());
            roots.insert(earlier.id.clone(), kept);
        }
    }
}

fn mark_rivals(roots: &mut BTreeMap<Arc<str>, Root>) {
    let mut by_source: HashMap<_, Vec<&mut Root>> = HashMap::new();
    for root in roots.values_mut() {
        let Some(source) = &root.source else { continue };
        by_source.entry((root.source_name(), source.selector_digest())).or_default().push(root);
    }
    for group in by_source.into_values() {
        let ids = group.iter().filter(|_| group.len() > 1).map(|root| root.id.clone());
        let rivals: Arc<[_]> = ids.collect();
        for root in group {
            root.rivals = rivals.clone();
        }
    }
}

impl Survey {
    pub(crate) fn commit(&self) -> Option<&str> {
        self.tree.snapshot.commit()
    }

    /// Whether this is a remote repository that `--no-fetch` holds at its commit.
    pub(crate) fn is_offline(&self) -> bool {
        self.is_offline
    }

    /// In the order of their IDs.
    pub(crate) fn roots(&self) -> impl Iterator<Item = &Arc<Root>> {
        self.roots.values()
    }

    pub(crate) fn root(&self, id: &str) -> Option<&Arc<Root>> {
        self.roots.get(id)
    }

    /// Whether the configuration leaves out a root with this ID.
    pub(crate) fn is_excluded(&self, id: &str) -> bool {
        self.tree.is_excluded(&self.tree.top.join(id))
    }

    /// The names of the states that lie in the repository, whoever they belong to.
    pub(crate) fn state_files(&self) -> &[Arc<str>] {
        &self.state_files
    }

    /// The folders that are taken for Terragrunt's modules, though they may be roots.
    pub(crate) fn doubtful_modules(&self) -> &[String] {
        &self.doubtful_modules
    }

    /// What must be fetched before all Terragrunt units and their backends are known.
    pub(crate) fn unfetched(&self) -> Vec<ModuleRequest> {
        self.units.unfetched()
    }
}
