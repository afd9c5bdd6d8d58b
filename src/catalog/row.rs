//! The words that rows are written in: a function for each form, and a method for each departure from the usual.
//!
//! A method called on a block applies to everything in it, unless it is about names.

use compact_str::CompactString;

use super::{Attribute, Direction, Form, Leader, Risk, Special, Spelling};
use crate::model::{Check, ResourceType, Severity};

/// Stands for "no topic yet". No attribute keeps it.
pub(super) const NO_CHECK: Check = Check::Inventory;

fn node(name: &'static str, form: Form, children: Vec<Attribute>) -> Attribute {
    Attribute {
        name,
        path: Box::default(),
        resource_type: ResourceType::Cluster,
        slots: 0..0,
        form,
        children,
        api: camel_case(name),
        former_api: None,
        inverted: false,
        api_switch: None,
        api_key: None,
        unknown_if_absent: false,
        stored_as: None,
        check: NO_CHECK,
        severity: Severity::Warning,
        risk: None,
        special: None,
        label: None,
        computed: false,
        forces_replacement: false,
        secret: false,
        set_by_autopilot: false,
        own_keys: false,
        default: None,
        synonyms: Vec::new(),
        added_by_gke: None,
        leader: None,
    }
}

fn camel_case(name: &str) -> CompactString {
    let mut words = name.split('_');
    let mut camel = CompactString::from(words.next().unwrap_or_default());
    for (initial, rest) in words.filter_map(|word| word.split_at_checked(1)) {
        camel.extend(initial.chars().map(|letter| letter.to_ascii_uppercase()));
        camel.push_str(rest);
    }
    camel
}

pub fn flag(name: &'static str) -> Attribute {
    node(name, Form::Flag, Vec::new())
}

pub fn number(name: &'static str) -> Attribute {
    node(name, Form::Number, Vec::new())
}

pub fn spelt(name: &'static str, spelling: Spelling) -> Attribute {
    node(name, Form::Text(spelling), Vec::new())
}

pub fn text(name: &'static str) -> Attribute {
    spelt(name, Spelling::Exact)
}

pub fn choice(name: &'static str) -> Attribute {
    spelt(name, Spelling::Choice)
}

pub fn link(name: &'static str) -> Attribute {
    spelt(name, Spelling::Link)
}

pub fn duration(name: &'static str) -> Attribute {
    spelt(name, Spelling::Duration)
}

pub fn range(name: &'static str) -> Attribute {
    spelt(name, Spelling::Range)
}

pub fn set_of(name: &'static str, spelling: Spelling) -> Attribute {
    node(name, Form::Set(spelling), Vec::new())
}

pub fn set(name: &'static str) -> Attribute {
    set_of(name, Spelling::Exact)
}

pub fn map(name: &'static str) -> Attribute {
    node(name, Form::Map, Vec::new())
}

pub fn addresses(name: &'static str) -> Attribute {
    node(name, Form::Addresses, Vec::new())
}

pub fn traffic(name: &'static str) -> Attribute {
    node(name, Form::Traffic, Vec::new())
}

pub fn block(name: &'static str, children: impl Into<Vec<Attribute>>) -> Attribute {
    node(name, Form::Block, children.into())
}

/// A block that holds nothing but `enabled`.
pub fn toggle(name: &'static str) -> Attribute {
    block(name, [flag("enabled")])
}

/// A block that turns a feature on by being there, where the API has the boolean `switch`.
pub fn presence(
    name: &'static str,
    switch: &'static str,
    children: impl Into<Vec<Attribute>>,
) -> Attribute {
    let children = children.into().into_iter().map(|child| child.only_with(name)).collect();
    node(name, Form::Presence, children).api_switch(switch)
}

/// A block whose fields only make sense together.
pub fn record(name: &'static str, fields: impl Into<Vec<Attribute>>) -> Attribute {
    node(name, Form::Record, fields.into())
}

/// A repeated block. Its first field names each one.
pub fn records(name: &'static str, fields: impl Into<Vec<Attribute>>) -> Attribute {
    node(name, Form::Records, fields.into())
}

pub fn excluded(name: &'static str, reason: &'static str) -> Attribute {
    node(name, Form::Excluded(reason), Vec::new())
}

/// Something that Terraform reads and nobody can set.
pub fn output(name: &'static str) -> Attribute {
    excluded(name, "Output only")
}

/// Part of the resource's name.
pub fn identity(name: &'static str) -> Attribute {
    excluded(name, "Identifies the resource")
}

/// A setting of Terraform's own.
pub fn client_side(name: &'static str) -> Attribute {
    excluded(name, "Steers Terraform; Google does not store it")
}

pub fn beta_only(name: &'static str) -> Attribute {
    node(name, Form::BetaOnly, Vec::new())
}

/// Rows that share a check, apart from those that name their own.
pub fn topic(check: Check, rows: impl IntoIterator<Item = Attribute>) -> Vec<Attribute> {
    rows.into_iter().map(|row| row.check(check)).collect()
}

/// Where the value is found.
impl Attribute {
    /// The API's name, where it is not the Terraform name in camel case. Dots reach into objects.
    pub(super) fn api(self, path: &'static str) -> Self {
        Self { api: CompactString::const_new(path), ..self }
    }

    /// The API has no object for this block: its attributes are found from the enclosing one.
    pub(super) fn flat(self) -> Self {
        self.api("")
    }

    /// The deprecated API field that providers before 6.11 read.
    pub(super) fn formerly(self, path: &'static str) -> Self {
        Self { former_api: Some(path), ..self }
    }

    /// The current API field says the opposite.
    pub(super) fn inverted(self) -> Self {
        Self { inverted: true, ..self }
    }

    /// The API object counts only while this boolean in it is true.
    pub(super) fn api_switch(self, field: &'static str) -> Self {
        Self { api_switch: Some(field), ..self }
    }

    /// The API holds these records in a map, by this field.
    pub(super) fn keyed_by(self, field: &'static str) -> Self {
        Self { api_key: Some(field), ..self }
    }

    /// The provider keeps its old value when the API leaves the object out, so absence proves nothing.
    pub(super) fn unknown_if_absent(self) -> Self {
        Self { unknown_if_absent: true, ..self }
    }

    /// Another Terraform name for it, which wins in a state that has both.
    pub(super) fn stored_as(self, name: &'static str) -> Self {
        Self { stored_as: Some(name), ..self }
    }
}

/// How values compare.
impl Attribute {
    /// Nothing at all means exactly this.
    pub(super) fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    /// These behave alike, so a move between them is at most info.
    pub(super) fn synonyms(self, values: &[&'static str]) -> Self {
        Self { synonyms: values.into(), ..self }
    }

    /// Nothing at all behaves as this does.
    pub(super) fn usually(self, value: &'static str) -> Self {
        self.synonyms(&["", value])
    }

    /// GKE fills it in when nobody does. Its appearing is info, and an empty value in code declares nothing.
    pub(super) fn computed(self) -> Self {
        self.throughout(&|node| node.computed = true)
    }

    /// Code and expectations declare only the keys that they name.
    pub(super) fn own_keys(self) -> Self {
        Self { own_keys: true, ..self }
    }

    /// Picks out the members or keys that GKE adds by itself.
    pub(super) fn gke_adds(self, is_gkes: fn(&str) -> bool) -> Self {
        Self { added_by_gke: Some(is_gkes), ..self }
    }

    /// On an Autopilot cluster GKE decides it.
    pub(super) fn autopilot(self) -> Self {
        self.throughout(&|node| node.set_by_autopilot = true)
    }

    /// When that attribute changed too, only it is reported.
    pub(super) fn follows(self, name: &'static str) -> Self {
        self.throughout(&|node| _ = node.leader.get_or_insert(Leader { name, is_switch: false }))
    }

    /// It follows that attribute, and has no effect while that one is off.
    pub(super) fn only_with(self, name: &'static str) -> Self {
        self.throughout(&|node| _ = node.leader.get_or_insert(Leader { name, is_switch: true }))
    }

    pub(super) fn special(self, special: Special) -> Self {
        self.throughout(&|node| node.special = Some(special))
    }
}

/// What a change means.
impl Attribute {
    pub(super) fn check(self, check: Check) -> Self {
        self.throughout(&|node| {
            node.check = if node.check == NO_CHECK { check } else { node.check }
        })
    }

    pub(super) fn cosmetic(self) -> Self {
        Self { severity: Severity::Info, ..self }
    }

    /// A change in this direction weakens security.
    pub(super) fn weaker(self, direction: Direction) -> Self {
        self.throughout(&|node| node.risk = Some(Risk { direction, severity: Severity::Warning }))
    }

    /// A change in this direction exposes something.
    pub(super) fn critical(self, direction: Direction) -> Self {
        Self { risk: Some(Risk { direction, severity: Severity::Critical }), ..self }
    }

    /// Terraform can change it only by destroying the resource.
    pub(super) fn replaces(self) -> Self {
        self.throughout(&|node| node.forces_replacement = true)
    }

    /// Its values are never shown.
    pub(super) fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    /// What a summary calls it, in place of its path.
    pub(super) fn called(self, label: &'static str) -> Self {
        Self { label: Some(label), ..self }
    }

    fn throughout(mut self, edit: &dyn Fn(&mut Self)) -> Self {
        fn visit(node: &mut Attribute, edit: &dyn Fn(&mut Attribute)) {
            edit(node);
            node.children.iter_mut().for_each(|child| visit(child, edit));
        }
        visit(&mut self, edit);
        self
    }
}
