//! Where a value of Terragrunt's is written, part by part.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::hcl::{Data, Value};
use crate::model::site::{Holder, Step};

#[derive(Clone)]
pub(super) struct Origin {
    pub holder: Arc<Holder>,
    /// The way from the holder's whole value to this one.
    pub steps: Vec<Step>,
    pub form: Form,
    /// The other values that went into this one, or that chose it.
    pub reads: Vec<Arc<Origin>>,
}

#[derive(Clone)]
pub(super) enum Form {
    /// An expression that can be replaced whole, and whose parts have no places of their own.
    Computed,
    /// A part of such an expression's value.
    Buried,
    /// A key that can be added to an object.
    Absent,
    Literal(Value),
    Parts(Parts),
    /// The configuration with this scope's number, as `read_terragrunt_config` gives it.
    Config(usize),
}

#[derive(Clone)]
pub(super) struct Parts {
    pub by_step: BTreeMap<Step, Arc<Origin>>,
    /// The object that takes a new key, if that is not the one written here.
    pub additions: Option<Arc<Origin>>,
    /// Several places add up to the value, so an edit of one cannot replace it.
    pub is_spread: bool,
}

impl Form {
    pub(super) fn written_out(by_step: BTreeMap<Step, Arc<Origin>>) -> Self {
        Self::Parts(Parts { by_step, additions: None, is_spread: false })
    }
}

/// The step to each element of a collection.
pub(super) fn elements(value: &Value) -> Vec<(Step, &Value)> {
    match &value.data {
        Data::Mapping(_, entries) => {
            entries.iter().map(|(key, entry)| (Step::Key(key.clone()), entry)).collect()
        }
        Data::Sequence(_, items) => (0..).map(Step::Index).zip(items.iter()).collect(),
        _ => Vec::new(),
    }
}

impl Origin {
    pub(super) fn new(holder: Holder, form: Form) -> Self {
        Self { holder: Arc::new(holder), steps: Vec::new(), form, reads: Vec::new() }
    }

    /// Another value at the same place.
    pub(super) fn with(&self, form: Form) -> Self {
        Self { holder: self.holder.clone(), steps: self.steps.clone(), form, reads: Vec::new() }
    }

    /// A value one step further into the same place.
    pub(super) fn inside(&self, step: &Step, form: Form) -> Self {
        let mut inner = self.with(form);
        inner.steps.push(step.clone());
        inner
    }

    pub(super) fn reading(self: Arc<Self>, reads: &[Arc<Self>]) -> Arc<Self> {
        if reads.is_empty() {
            return self;
        }
        let mut origin = Arc::unwrap_or_clone(self);
        origin.reads.extend_from_slice(reads);
        Arc::new(origin)
    }

    pub(super) fn part(&self, step: &Step) -> Arc<Self> {
        let inside = |form| Arc::new(self.inside(step, form));
        let part = match (&self.form, step) {
            (Form::Literal(Value { data: Data::Mapping(_, entries), .. }), Step::Key(key)) => {
                inside(entries.find(key).cloned().map_or(Form::Absent, Form::Literal))
            }
            (Form::Literal(Value { data: Data::Sequence(_, items), .. }), Step::Index(index)) => {
                inside(items.get(*index).cloned().map_or(Form::Buried, Form::Literal))
            }
            (Form::Parts(parts), _) => match (parts.by_step.get(step), &parts.additions, step) {
                (Some(part), ..) => part.clone(),
                (None, Some(additions), _) => additions.part(step),
                (None, None, Step::Key(_)) => inside(Form::Absent),
                (None, None, Step::Index(_)) => inside(Form::Buried),
            },
            _ => inside(Form::Buried),
        };
        part.reading(&self.reads)
    }

    /// Whether a constant written at this place would become the value.
    pub(super) fn is_replaceable(&self) -> bool {
        match &self.form {
            Form::Computed | Form::Absent | Form::Literal(_) => true,
            Form::Parts(parts) => !parts.is_spread,
            Form::Buried | Form::Config(_) => false,
        }
    }

    /// The origin of two values that are merged as a deep `include` merges them.
    pub(super) fn deep_merged(weak: (&Value, Arc<Self>), strong: (&Value, Arc<Self>)) -> Arc<Self> {
        let parts = |(value, origin): &(&Value, Arc<Self>)| {
            let steps = elements(value).into_iter().map(|(step, _)| step);
            steps.map(|step| (step.clone(), origin.part(&step))).collect::<Vec<_>>()
        };
        let by_step = match (&weak.0.data, &strong.0.data) {
            _ if weak.0.width() == 0 => return strong.1,
            (Data::Sequence(..), Data::Sequence(..)) => {
                let items = parts(&weak).into_iter().chain(parts(&strong));
                (0..).map(Step::Index).zip(items.map(|(_, item)| item)).collect()
            }
            (Data::Mapping(_, under), Data::Mapping(_, over)) => {
                let mut by_step = BTreeMap::from_iter(parts(&weak));
                for (key, value) in over.iter() {
                    let step = Step::Key(key.clone());
                    let mut part = strong.1.part(&step);
                    if let Some(under) = under.find(key) {
                        part = Self::deep_merged((under, weak.1.part(&step)), (value, part));
                    }
                    by_step.insert(step, part);
                }
                by_step
            }
            _ => return strong.1,
        };
        let parts = Parts { by_step, additions: Some(strong.1.clone()), is_spread: true };
        Arc::new(strong.1.with(Form::Parts(parts)))
    }
}

/// The innermost places that have a say in these values.
pub(super) fn leaves(origins: &[Arc<Origin>]) -> Vec<&Origin> {
    let mut pending: Vec<&Arc<Origin>> = origins.iter().collect();
    let mut seen = HashSet::new();
    let mut leaves = Vec::new();
    while let Some(origin) = pending.pop() {
        if !seen.insert(Arc::as_ptr(origin)) {
            continue;
        }
        pending.extend(&origin.reads);
        match &origin.form {
            Form::Parts(parts) if !parts.by_step.is_empty() => {
                pending.extend(parts.by_step.values());
            }
            _ => leaves.push(&**origin),
        }
    }
    leaves
}
