//! Names all that an edit at a site would change.
//!
//! That is every resource whose trace ends there, and every block that reads a variable or local
//! on the way in a manner that none of those traces followed, or that reads the attribute itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::body::{Traces, expressions_in};
use super::follow::Tracer;
use super::place::{Hop, Name, Trace, named, references};
use crate::hcl::{Expr, TraversalStep};
use crate::model::site::{Holder, HolderKind, Names, Shape, Site, Step};
use crate::terraform::code::address;
use crate::terraform::code::eval::RootModule;
use crate::terraform::code::eval::scope::{ROOT, ResourceId, ScopeId};
use crate::terraform::code::evaluation::CodeResource;
use crate::terraform::code::module::ParsedModule;
use crate::terraform::code::root::Layer;

/// Identifies the piece of code that an edit replaces.
type SiteKey<'t> = (&'t Holder, &'t [Step]);

/// The traces that end at one site.
#[derive(Default)]
struct Group<'t, 'a> {
    addresses: BTreeSet<&'t str>,
    hops: HashSet<&'t Hop<'a>>,
    followed: HashSet<(ScopeId, *const Expr)>,
}

/// What a reference is written in.
#[derive(Clone, Copy)]
enum Reader<'a> {
    Local(&'a str),
    /// A resource, data source or module call, by its address in the module.
    Block(&'a str),
    /// The `count` or `for_each` of such a block.
    Repetition(&'a str),
    Output(&'a str),
}

/// The references of one module, by the name that they start with.
type ReaderIndex<'a> = HashMap<Name<'a>, Vec<(&'a Expr, Reader<'a>)>>;

/// Turns each resource's traces into its sites.
pub(super) fn assign<'a>(
    tracer: &Tracer<'_, 'a>,
    traces: Vec<Traces<'a>>,
    instances: &HashMap<String, Vec<ResourceId>>,
    resources: &mut [CodeResource],
) {
    let mut groups: HashMap<SiteKey, Group> = HashMap::new();
    for (resource, traces) in resources.iter().zip(&traces) {
        for (_, trace) in traces {
            let group = groups.entry(key(trace)).or_default();
            group.addresses.insert(&resource.address);
            for (reference, hop) in &trace.hops {
                group.hops.insert(hop);
                group.followed.insert((hop.scope, *reference));
            }
        }
    }
    let mut indexes = HashMap::new();
    // Every user of a shared site, and the list of them that a warning shows.
    let mut users: HashMap<SiteKey, (BTreeSet<Arc<str>>, Arc<Names>)> = HashMap::new();
    for (site, group) in groups {
        let mut names: BTreeSet<Arc<str>> =
            group.addresses.iter().copied().map(Arc::from).collect();
        // What a downloaded module does with an input is its own business.
        for hop in group.hops.iter().filter(|hop| tracer.foreign_call(hop.scope).is_none()) {
            let module = tracer.evaluator.module(hop.scope);
            let index = indexes.entry(std::ptr::from_ref(module));
            let index = index.or_insert_with(|| readers(module));
            names.extend(other_readers(tracer, index, &group, hop));
        }
        if names.len() > 1 {
            let listed = Arc::new(names.iter().cloned().collect());
            users.insert(site, (names, listed));
        }
    }
    let root = tracer.evaluator.root;
    for (resource, traces) in resources.iter_mut().zip(&traces) {
        let Some(&id) = instances.get(&resource.address).and_then(|ids| ids.last()) else {
            continue;
        };
        let module = tracer.evaluator.module(tracer.evaluator.resources[id].context.scope);
        let index = &*indexes.entry(std::ptr::from_ref(module)).or_insert_with(|| readers(module));
        let sites = traces.iter().filter_map(|(path, trace)| {
            let mut names = attribute_readers(tracer, index, id, path);
            let shared = users.get(&key(trace));
            if names.is_empty() {
                let users = shared.map(|(_, listed)| listed.clone());
                return needs_entry(path, trace, traces).then(|| (*path, site(trace, users, root)));
            }
            names.insert(resource.address.as_str().into());
            names.extend(shared.into_iter().flat_map(|(all, _)| all).cloned());
            Some((*path, site(trace, Some(Arc::new(names.into_iter().collect())), root)))
        });
        resource.sites =
            sites.filter(|(path, site)| !path.is_empty() || is_notable(site)).collect();
    }
}

/// All the lines of a resource's own block serve the same instances.
fn key<'t>(trace: &'t Trace<'_>) -> SiteKey<'t> {
    let is_in_block = trace.holder.kind == HolderKind::Resource;
    (&trace.holder, if is_in_block { &[] } else { &trace.steps })
}

/// A value in the resource's own block is covered by the resource's entry, unless another entry
/// at or around its path would be found first.
fn needs_entry(path: &str, trace: &Trace<'_>, all: &Traces<'_>) -> bool {
    let is_plain = |trace: &Trace<'_>| {
        trace.holder.kind == HolderKind::Resource
            && trace.shape == Shape::Value
            && trace.default_of.is_none()
    };
    let comes_first = |(other, trace): &(&str, Trace<'_>)| {
        !other.is_empty() && path.starts_with(other) && !is_plain(trace)
    };
    path.is_empty() || !is_plain(trace) || all.iter().any(comes_first)
}

/// Whether a resource's own entry says more than its absence would.
fn is_notable(site: &Site) -> bool {
    site.users.is_some() || site.other_units.is_some() || site.holder.kind != HolderKind::Resource
}

fn site(trace: &Trace<'_>, users: Option<Arc<Names>>, root: &RootModule<'_>) -> Site {
    let is_per_workspace = root.workspace.is_some_and(|workspace| {
        let is_its_key = |step: &Step| matches!(step, Step::Key(key) if &**key == workspace);
        let is_its_file = matches!(trace.holder.kind, HolderKind::VarFile(_))
            && is_named_after(Path::new(&*trace.holder.at.file), workspace);
        is_its_file || trace.steps.iter().any(is_its_key)
    });
    Site {
        holder: trace.holder.clone(),
        steps: trace.steps.as_slice().into(),
        shape: trace.shape.clone(),
        users,
        other_units: other_units(trace, root).map(Arc::new),
        default_of: trace.default_of.clone(),
        is_per_workspace,
    }
}

fn other_units(trace: &Trace<'_>, root: &RootModule<'_>) -> Option<Names> {
    let (_, sites) = root.given.unit.as_ref()?;
    let at = match root.path.layer_of(&trace.holder.at.file) {
        Layer::Generated(file) => &file.at,
        Layer::Editable | Layer::Fetched => &trace.holder.at,
    };
    Some(sites.other_units(at, &trace.steps)).filter(|names| !names.is_empty())
}

/// Whether the file is `WORKSPACE.tfvars` or the like.
fn is_named_after(file: &Path, workspace: &str) -> bool {
    let is_automatic = file.to_string_lossy().contains(".auto.");
    file.file_prefix().is_some_and(|prefix| prefix == workspace) && !is_automatic
}

/// The addresses of the blocks that read a hop's value where no trace of the group went.
fn other_readers<'a>(
    tracer: &Tracer<'_, 'a>,
    index: &ReaderIndex<'a>,
    group: &Group<'_, 'a>,
    hop: &Hop<'a>,
) -> Vec<Arc<str>> {
    let of = |name| index.get(&name).into_iter().flatten();
    let direct = of(hop.name).filter(|(expr, _)| {
        !group.followed.contains(&(hop.scope, *expr)) && may_overlap(expr, &hop.steps)
    });
    let direct = direct.map(|(_, reader)| *reader).collect();
    blocks_reached(tracer, index, hop.scope, direct, &group.addresses)
}

/// The addresses of the blocks that read one attribute of a resource, as `TYPE.NAME.PATH`.
fn attribute_readers<'a>(
    tracer: &Tracer<'_, 'a>,
    index: &ReaderIndex<'a>,
    id: ResourceId,
    path: &str,
) -> BTreeSet<Arc<str>> {
    let resource = &tracer.evaluator.resources[id];
    let references = resource.block.address.split_once('.').and_then(|name| index.get(&name));
    let reads_path = |expr: &Expr| {
        let steps = named(expr).map_or(&[][..], |(_, steps)| steps);
        // An instance's key may come before the attribute's name.
        let keys = steps.iter().filter_map(TraversalStep::constant_key).map(|key| &**key);
        let mut keys = keys.skip_while(|key| path.split('.').next() != Some(key)).peekable();
        keys.peek().is_some() && keys.zip(path.split('.')).all(|(key, name)| key == name)
    };
    let direct = references.into_iter().flatten().filter(|(expr, _)| reads_path(expr));
    let direct = direct.map(|(_, reader)| *reader).collect();
    let scope = resource.context.scope;
    blocks_reached(tracer, index, scope, direct, &BTreeSet::new()).into_iter().collect()
}

/// The addresses of the blocks that these readers are, or that read them in turn. `known` holds the
/// resources that are already counted.
fn blocks_reached<'a>(
    tracer: &Tracer<'_, 'a>,
    index: &ReaderIndex<'a>,
    scope: ScopeId,
    mut pending: Vec<Reader<'a>>,
    known: &BTreeSet<&str>,
) -> Vec<Arc<str>> {
    let of = |name| index.get(&name).into_iter().flatten();
    let mut seen = HashSet::new();
    let mut addresses = Vec::new();
    while let Some(reader) = pending.pop() {
        match reader {
            Reader::Local(name) if seen.insert(name) => {
                pending.extend(of(("local", name)).map(|(_, reader)| *reader));
            }
            Reader::Block(block) => addresses.push(in_scope(tracer, scope, block)),
            Reader::Repetition(block) => {
                // A block that is repeated over a map keeps its instances when an entry changes.
                let block = in_scope(tracer, scope, block);
                let instances = format!("{block}[");
                if !known.iter().any(|address| address.starts_with(&instances)) {
                    addresses.push(block);
                }
            }
            // Nothing in the same code reads an output of the root.
            Reader::Output(name) if scope != ROOT => {
                addresses.push(in_scope(tracer, scope, name));
            }
            Reader::Local(_) | Reader::Output(_) => {}
        }
    }
    addresses
}

fn in_scope(tracer: &Tracer<'_, '_>, scope: ScopeId, name: &str) -> Arc<str> {
    address::join(&tracer.evaluator.scopes[scope].address, name, None).into()
}

/// Whether a reference may read the part of a value that `steps` lead to.
fn may_overlap(reference: &Expr, steps: &[Step]) -> bool {
    let written = named(reference).map_or(&[][..], |(_, written)| written);
    written.iter().zip(steps).all(|(written, step)| match (written.constant_key(), step) {
        (Some(written), Step::Key(key)) => written == key,
        _ => true,
    })
}

fn readers(module: &ParsedModule) -> ReaderIndex<'_> {
    let mut expressions: Vec<(&Expr, Reader)> = Vec::new();
    for (name, local) in module.locals.iter() {
        expressions.push((&local.expr, Reader::Local(name)));
    }
    for (name, output) in module.outputs.iter() {
        expressions.push((&output.value.expr, Reader::Output(name)));
    }
    for call in module.calls.values() {
        expressions.extend(call.inputs.iter().map(|it| (&it.expr, Reader::Block(&call.address))));
        let repetition = call.repetition.argument();
        expressions.extend(repetition.map(|it| (&it.expr, Reader::Repetition(&call.address))));
    }
    let by_type = module.resources.values().chain(module.data_sources.values());
    for block in by_type.flat_map(|by_name| by_name.values()) {
        let repetition = block.repetition.argument();
        expressions.extend(repetition.map(|it| (&it.expr, Reader::Repetition(&block.address))));
        let arguments = block.body.attributes.iter();
        let nested = expressions_in(block.body.blocks.iter().collect());
        let all = arguments.map(|argument| &argument.expr).chain(nested);
        expressions.extend(all.map(|expr| (expr, Reader::Block(&block.address))));
    }
    let mut index = ReaderIndex::new();
    for (expr, reader) in expressions {
        for reference in references(expr) {
            if let Some((name, _)) = named(reference) {
                index.entry(name).or_default().push((reference, reader));
            }
        }
    }
    index
}
