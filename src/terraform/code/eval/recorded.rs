//! The state's instances, at the addresses that they have once every `moved` block is applied.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::hcl::Expr;
use crate::terraform::code::address::{self, AddressPart};
use crate::terraform::code::module::MovedBlock;
use crate::terraform::code::tree::{Callee, ModuleTree};
use crate::terraform::state::{Instance, Key, Mode, StateDocument, Status};

/// Each pass follows at least one link of every chain of moves. The bound ends a cycle, which
/// Terraform rejects.
const PASSES: usize = 64;

/// A module instance with what lies in it, or a resource instance.
#[derive(Default)]
pub(super) struct StateTree<'a> {
    children: BTreeMap<AddressPart, StateTree<'a>>,
    pub instance: Option<&'a Instance<'a>>,
}

impl<'a> StateTree<'a> {
    pub(super) fn new(state: &'a StateDocument<'a>, code: &ModuleTree) -> Self {
        let mut root = Self::default();
        let mut modules = HashMap::new();
        for instance in
            state.instances().iter().filter(|instance| instance.status != Status::Deposed)
        {
            let path =
                modules.entry(&*instance.module).or_insert_with(|| match &*instance.module {
                    "" => Some(Vec::new()),
                    module => address::parts(&Expr::Literal(module.into())),
                });
            let data = if instance.mode == Mode::Data { "data." } else { "" };
            let part = (
                format!("{data}{}.{}", instance.resource_type, instance.name).into(),
                instance.key.clone(),
            );
            if let Some(path) = path {
                root.find_or_insert(path).children.entry(part).or_default().instance =
                    Some(instance);
            }
        }
        root.apply_moves(code);
        root
    }

    pub(super) fn child(&self, name: &Arc<str>, key: Option<&Key>) -> Option<&Self> {
        self.children.get(&(name.clone(), key.cloned()))
    }

    /// The keys of the instances of one resource or module call.
    pub(super) fn keys(&self, name: &Arc<str>) -> impl Iterator<Item = &Option<Key>> {
        let from_first = self.children.range((name.clone(), None)..);
        from_first.take_while(move |((other, _), _)| other == name).map(|((_, key), _)| key)
    }

    /// The instances of one resource or module call.
    pub(super) fn instances_of(&self, name: &Arc<str>) -> impl Iterator<Item = &Self> {
        self.keys(name).filter_map(|key| self.child(name, key.as_ref()))
    }

    /// The names of the resources and module calls that have an instance here, with repeats.
    pub(super) fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.children.keys().map(|(name, _)| name)
    }

    /// The addresses that the state gives to the instances here and below.
    pub(super) fn state_addresses(&self) -> Vec<String> {
        let own = self.instance.map(Instance::address);
        own.into_iter().chain(self.children.values().flat_map(Self::state_addresses)).collect()
    }

    /// The addresses in the state of the instances that `removed` blocks keep from being destroyed.
    pub(super) fn forgotten(&self, code: &ModuleTree, destroys_by_default: bool) -> Vec<String> {
        let removals = code.folder.module.removals.iter();
        let forgetting = removals.filter(|block| !block.destroy.unwrap_or(destroys_by_default));
        let mut addresses: Vec<_> =
            forgetting.flat_map(|block| self.state_addresses_at(&block.from)).collect();
        for ((name, _), child) in &self.children {
            if let Some(Ok(tree)) = callee(code, name).map(|callee| &callee.tree) {
                addresses.extend(child.forgotten(tree, destroys_by_default));
            }
        }
        addresses
    }

    /// A name without a key stands for all its instances.
    fn state_addresses_at(&self, path: &[AddressPart]) -> Vec<String> {
        let Some(((name, key), rest)) = path.split_first() else { return self.state_addresses() };
        let keys = self.keys(name).filter(|held| key.is_none() || *held == key);
        let instances = keys.filter_map(|key| self.child(name, key.as_ref()));
        instances.flat_map(|instance| instance.state_addresses_at(rest)).collect()
    }

    /// Whether the code has a block for any managed resource here. A module that is not on disk
    /// counts as having them all.
    pub(super) fn shares_address(&self, code: &ModuleTree) -> bool {
        self.children.iter().any(|((name, _), child)| match callee(code, name) {
            Some(Callee { tree: Ok(tree), .. }) => child.shares_address(tree),
            Some(Callee { tree: Err(_), .. }) => true,
            None => name.split_once('.').is_some_and(|(kind, name)| {
                code.folder.module.resources.get(kind).is_some_and(|it| it.contains_key(name))
            }),
        })
    }

    fn find_or_insert(&mut self, path: &[AddressPart]) -> &mut Self {
        path.iter().fold(self, |node, part| node.children.entry(part.clone()).or_default())
    }

    fn find(&mut self, path: &[AddressPart]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, part| node.children.get_mut(part))
    }

    /// A chain may pass into a module and out again, so the moves here and those below take turns.
    fn apply_moves(&mut self, code: &ModuleTree) {
        if !code.has_moves {
            return;
        }
        self.apply_own(&code.folder.module.moves);
        for ((name, _), child) in &mut self.children {
            if let Some(Ok(tree)) = callee(code, name).map(|callee| &callee.tree) {
                child.apply_moves(tree);
            }
        }
        self.apply_own(&code.folder.module.moves);
    }

    fn apply_own(&mut self, moves: &[MovedBlock]) {
        for _ in 0..PASSES {
            let mut any_moved = false;
            for block in moves {
                any_moved |= self.apply(block).unwrap_or(false);
            }
            if !any_moved {
                return;
            }
        }
    }

    /// Returns whether anything moved, or `None` if the state lacks the module to move from. With
    /// no key at either end, every instance moves and keeps its key.
    fn apply(&mut self, MovedBlock { from, to }: &MovedBlock) -> Option<bool> {
        let ((from_name, from_key), from_module) = from.split_last()?;
        let ((to_name, to_key), to_module) = to.split_last()?;
        let keys: Vec<_> = match (from_key, to_key) {
            (None, None) => self
                .find(from_module)?
                .keys(from_name)
                .map(|key| (key.clone(), key.clone()))
                .collect(),
            _ => vec![(from_key.clone(), to_key.clone())],
        };
        let mut moved = false;
        for (from_key, to_key) in keys {
            let source = (from_name.clone(), from_key);
            let target = [to_module, &[(to_name.clone(), to_key)]].concat();
            // A module cannot move into itself, though the code may say so.
            let into_itself = target.len() > from.len()
                && target[from_module.len()] == source
                && to.starts_with(from_module);
            if into_itself || self.find(&target).is_some_and(|held| held.instance.is_some()) {
                continue;
            }
            if let Some(node) = self.find(from_module)?.children.remove(&source) {
                self.find_or_insert(&target).merge(node);
                moved = true;
            }
        }
        Some(moved)
    }

    fn merge(&mut self, other: Self) {
        self.instance = self.instance.or(other.instance);
        for (part, child) in other.children {
            self.children.entry(part).or_default().merge(child);
        }
    }
}

/// What the code calls under a name such as `module.network`.
fn callee<'a>(code: &'a ModuleTree, name: &str) -> Option<&'a Callee> {
    code.callees.get(name.strip_prefix("module.")?)
}
