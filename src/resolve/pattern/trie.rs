//! Matches thousands of globs at once, by merging their common beginnings into a trie.
//!
//! A `GlobSet` tries every pattern that has a wildcard side by side, so its time grows with their
//! number, and it refuses a few thousand as too large. Here a name visits only the nodes that fit
//! what has been read of it, however many patterns share them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::{iter, mem};

use regex_syntax::hir::{Class, Hir, HirKind};

/// Alternatives fork a pattern's path. Paths that no other pattern shares are joined again when
/// there are more than this, so that the rest of the pattern is not stored once for each.
const MAX_OWN_PATHS: usize = 4;
/// Shared paths are joined too when there are more than this, since braces multiply them.
const MAX_PATHS: usize = 1024;

/// An index into the nodes. Every edge leads to a higher one.
type NodeId = u32;
/// An index into the byte sets.
type SetId = u32;

const ROOT: NodeId = 0;

#[derive(Clone, Debug)]
pub(super) struct PatternTrie {
    nodes: Vec<Node>,
    sets: Vec<ByteSet>,
    set_ids: HashMap<ByteSet, SetId>,
    /// The patterns that end at each node.
    ending_at: HashMap<NodeId, Vec<usize>>,
    /// The patterns that pass through each node that can read a `/`.
    passing_through: HashMap<NodeId, Vec<usize>>,
}

/// Children form a linked list, because most nodes have one child and a `Vec` for each is larger.
#[derive(Clone, Copy, Debug)]
struct Node {
    step: Step,
    first_child: Option<NodeId>,
    next_sibling: Option<NodeId>,
}

/// What a name must hold to reach a node from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// The node has no parent: it is the root, or the target of jumps.
    Start,
    /// One byte of the set.
    One(SetId),
    /// Any number of bytes of the set.
    Many(SetId),
    /// No input. Matching goes on at that node.
    Jump(NodeId),
}

/// The pattern that is being inserted.
#[derive(Clone, Copy)]
struct Insertion {
    position: usize,
    /// Nodes from this one on were made for this pattern.
    first_own_node: NodeId,
}

impl Default for PatternTrie {
    fn default() -> Self {
        Self {
            nodes: vec![Node { step: Step::Start, first_child: None, next_sibling: None }],
            sets: Vec::new(),
            set_ids: HashMap::new(),
            ending_at: HashMap::new(),
            passing_through: HashMap::new(),
        }
    }
}

impl PatternTrie {
    /// Adds a glob, given as the regular expression that globset makes of it.
    pub(super) fn insert(&mut self, position: usize, expression: &Hir) {
        let insertion = Insertion { position, first_own_node: self.next_id() };
        for end in self.extend(vec![ROOT], expression, insertion) {
            self.ending_at.entry(end).or_default().push(position);
        }
    }

    /// The positions of the patterns that match the whole name, in order.
    pub(super) fn matching(&self, name: &str) -> Vec<usize> {
        let mut reached = Vec::new();
        self.visit(&mut self.read(name.bytes()), |node| reached.push(node), |_, _| {});
        positions_at(&self.ending_at, reached)
    }

    /// The positions of the patterns that match the prefix or could match below it, in order.
    pub(super) fn matching_within(&self, prefix: &str) -> Vec<usize> {
        let reached = self.read(prefix.bytes().chain([b'/']));
        let mut positions = positions_at(&self.passing_through, reached.into_iter().map(|id| id.0));
        positions.extend(self.matching(prefix));
        sorted_set(positions)
    }

    /// The nodes at which the last byte of the text can be read.
    fn read(&self, text: impl Iterator<Item = u8>) -> BinaryHeap<Reverse<NodeId>> {
        let mut current = BinaryHeap::from([Reverse(ROOT)]);
        let mut next = BinaryHeap::new();
        for byte in text {
            let follow = |set: SetId, target| {
                if self.sets[set as usize].contains(byte) {
                    next.push(Reverse(target));
                }
            };
            self.visit(&mut current, |_| {}, follow);
            mem::swap(&mut current, &mut next);
            if current.is_empty() {
                break;
            }
        }
        current
    }

    /// Empties `pending`, calling `on_node` for its nodes and those that follow without input, and
    /// `on_edge` for every way to read a byte from them. Going up by id visits each node once.
    fn visit(
        &self,
        pending: &mut BinaryHeap<Reverse<NodeId>>,
        mut on_node: impl FnMut(NodeId),
        mut on_edge: impl FnMut(SetId, NodeId),
    ) {
        let mut previous = None;
        while let Some(Reverse(node)) = pending.pop() {
            if previous.replace(node) == Some(node) {
                continue;
            }
            on_node(node);
            if let Step::Many(set) = self.node(node).step {
                on_edge(set, node);
            }
            for child in self.children(node) {
                match self.node(child).step {
                    Step::One(set) => on_edge(set, child),
                    Step::Many(_) | Step::Start => pending.push(Reverse(child)),
                    Step::Jump(target) => pending.push(Reverse(target)),
                }
            }
        }
    }

    /// Continues the paths that stop at `ends` with the expression, and returns where they stop.
    fn extend(&mut self, ends: Vec<NodeId>, expression: &Hir, insertion: Insertion) -> Vec<NodeId> {
        let ends = match expression.kind() {
            // A glob's only assertions are its start and its end, which matching implies.
            HirKind::Empty | HirKind::Look(_) => ends,
            HirKind::Capture(group) => self.extend(ends, &group.sub, insertion),
            HirKind::Literal(literal) => literal.0.iter().fold(ends, |ends, byte| {
                self.step(ends, Step::One, ByteSet::from_iter([*byte]), insertion)
            }),
            // The parser turns alternatives of single characters into such a class.
            HirKind::Class(Class::Unicode(class)) => {
                let characters = class.iter().flat_map(|range| range.start()..=range.end());
                let literals = characters.map(|it| Hir::literal(it.to_string().into_bytes()));
                let extend = |literal| self.extend(ends.clone(), &literal, insertion);
                sorted_set(literals.flat_map(extend).collect())
            }
            HirKind::Class(_) => self.step(ends, Step::One, ByteSet::of(expression), insertion),
            HirKind::Repetition(optional) if optional.max == Some(1) => {
                let longer = self.extend(ends.clone(), &optional.sub, insertion);
                sorted_set([ends, longer].concat())
            }
            HirKind::Repetition(star) => {
                self.step(ends, Step::Many, ByteSet::of(&star.sub), insertion)
            }
            HirKind::Concat(parts) => {
                parts.iter().fold(ends, |ends, part| self.extend(ends, part, insertion))
            }
            HirKind::Alternation(branches) => {
                let extend = |branch| self.extend(ends.clone(), branch, insertion);
                sorted_set(branches.iter().flat_map(extend).collect())
            }
        };
        self.limit_paths(ends, insertion)
    }

    fn step(
        &mut self,
        mut ends: Vec<NodeId>,
        kind: fn(SetId) -> Step,
        bytes: ByteSet,
        insertion: Insertion,
    ) -> Vec<NodeId> {
        let step = kind(self.intern(bytes));
        for end in &mut ends {
            let existing = self.children(*end).find(|child| self.node(*child).step == step);
            *end = existing.unwrap_or_else(|| self.add_child(*end, step));
            if bytes.contains(b'/') {
                self.passing_through.entry(*end).or_default().push(insertion.position);
            }
        }
        ends
    }

    fn limit_paths(&mut self, mut ends: Vec<NodeId>, insertion: Insertion) -> Vec<NodeId> {
        let is_own = |end: &NodeId| *end >= insertion.first_own_node;
        if ends.len() > MAX_PATHS {
            return vec![self.join(&ends)];
        }
        if ends.iter().copied().filter(is_own).count() > MAX_OWN_PATHS {
            let own: Vec<NodeId> = ends.extract_if(.., |end| is_own(end)).collect();
            ends.push(self.join(&own));
        }
        ends
    }

    fn join(&mut self, ends: &[NodeId]) -> NodeId {
        let target = self.next_id();
        self.nodes.push(Node { step: Step::Start, first_child: None, next_sibling: None });
        for end in ends {
            self.add_child(*end, Step::Jump(target));
        }
        target
    }

    fn add_child(&mut self, parent: NodeId, step: Step) -> NodeId {
        let child = self.next_id();
        let next_sibling = self.nodes[parent as usize].first_child.replace(child);
        self.nodes.push(Node { step, first_child: None, next_sibling });
        child
    }

    fn intern(&mut self, bytes: ByteSet) -> SetId {
        *self.set_ids.entry(bytes).or_insert_with(|| {
            self.sets.push(bytes);
            self.sets.len() as SetId - 1
        })
    }

    fn next_id(&self) -> NodeId {
        self.nodes.len() as NodeId
    }

    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        iter::successors(self.node(parent).first_child, |child| self.node(*child).next_sibling)
    }
}

fn positions_at(
    patterns: &HashMap<NodeId, Vec<usize>>,
    nodes: impl IntoIterator<Item = NodeId>,
) -> Vec<usize> {
    let lists = nodes.into_iter().filter_map(|node| patterns.get(&node));
    sorted_set(lists.flatten().copied().collect())
}

fn sorted_set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct ByteSet([u64; 4]);

impl ByteSet {
    /// The bytes of a class of bytes, which is all that a glob ever repeats.
    fn of(class: &Hir) -> Self {
        let HirKind::Class(Class::Bytes(class)) = class.kind() else {
            return Self::default();
        };
        class.iter().flat_map(|range| range.start()..=range.end()).collect()
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] & (1 << (byte % 64)) != 0
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::default();
        for byte in bytes {
            set.0[usize::from(byte / 64)] |= 1 << (byte % 64);
        }
        set
    }
}
