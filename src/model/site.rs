//! Where in the code a resource's values are written, which is where a remedy must edit them.

use std::fmt;
use std::sync::Arc;

use super::code::CodeLocation;

/// The sites of one resource, by the Terraform path of an attribute or block. The empty path is
/// the resource itself. A value that is written in a block of its own needs no entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sites(Arc<[(&'static str, Site)]>);

/// The place where one value is written, or would have to be added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Site {
    pub holder: Arc<Holder>,
    /// The way from the holder's whole value to this one.
    pub steps: Box<[Step]>,
    pub shape: Shape,
    /// All that changes with an edit here, if that is more than the site's own resource.
    pub users: Option<Arc<Names>>,
    /// The other Terragrunt units that change with an edit here, if any do.
    pub other_units: Option<Arc<Names>>,
    /// The root's variable whose default went into the value.
    pub default_of: Option<Arc<str>>,
    /// Whether the file or a key on the way is named after the workspace, so no other reads it.
    pub is_per_workspace: bool,
}

/// The piece of code that holds a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    pub kind: HolderKind,
    pub at: CodeLocation,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum HolderKind {
    /// The resource's own block.
    Resource,
    /// The `for_each` of the resource or module call with this address.
    ForEach(Arc<str>),
    /// An input of a module call. The call may not pass it yet.
    Input {
        call: Arc<str>,
        name: Arc<str>,
    },
    /// The code of the module with this address, which is not the user's to edit.
    ForeignModule(Arc<str>),
    Local(Arc<str>),
    /// The default of a variable of the root.
    VariableDefault(Arc<str>),
    /// A variable's line in a var file.
    VarFile(Arc<str>),
    /// A variable that is set on a command line or in the environment.
    OutsideVariable(Arc<str>),
    /// The `inputs` of a Terragrunt file.
    UnitInputs,
    /// The `inputs` that a Terragrunt file does not have yet.
    NewUnitInputs,
    /// The `values` of this block of a Terragrunt stack file.
    StackValues(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    Key(Arc<str>),
    Index(usize),
}

/// How what is written at a site relates to the resource's attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// It is the attribute's value.
    Value,
    /// It is the `ports` of the attribute's only block.
    Ports,
    /// It is a list with one element for each block.
    Elements(Box<[ElementField]>),
    /// The value is computed from it in a way that was not followed.
    Unknown,
}

/// One argument of a `dynamic` block, and where in each element it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ElementField {
    pub argument: Arc<str>,
    /// `None` stands for the whole element.
    pub key: Option<Arc<str>>,
}

/// The first of a list of names that may be very long, and the length of that list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names {
    first: Vec<Arc<str>>,
    count: usize,
}

impl Sites {
    /// The sites that may serve for the attribute at `path`, best first: its own, or else those of
    /// the nearest block around it.
    pub(crate) fn of(&self, path: &str) -> Vec<&Site> {
        let enclosing = path.rmatch_indices('.').map(|(dot, _)| &path[..dot]);
        let mut paths = [path].into_iter().chain(enclosing).chain([""]);
        paths
            .find(|path| self.at(path).next().is_some())
            .map_or_else(Vec::new, |path| self.at(path).collect())
    }

    /// The sites at exactly this path.
    pub(crate) fn at(&self, path: &str) -> impl Iterator<Item = &Site> {
        self.0.iter().filter(move |(own, _)| *own == path).map(|(_, site)| site)
    }

    /// The sites of a pool or rule that is written as a `block` of this resource.
    pub(crate) fn of_inline(&self, block: &str) -> Self {
        self.of(block).into_iter().map(|site| ("", site.clone())).collect()
    }
}

impl FromIterator<(&'static str, Site)> for Sites {
    fn from_iter<I: IntoIterator<Item = (&'static str, Site)>>(entries: I) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        // The default takes no allocation, and most resources have no entries.
        if entries.is_empty() { Self::default() } else { Self(entries.into()) }
    }
}

impl Names {
    const KEPT: usize = 12;

    /// Only the first few of `names` are looked at. There are `count` in all.
    pub(crate) fn new(names: impl IntoIterator<Item = Arc<str>>, count: usize) -> Self {
        Self { first: names.into_iter().take(Self::KEPT).collect(), count }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The list less a name. One that was too far down to be kept is taken to be in the list.
    pub(crate) fn without(&self, name: &str) -> Self {
        let first: Vec<_> = self.first.iter().filter(|other| &***other != name).cloned().collect();
        let count = first.len().max(self.count.saturating_sub(1));
        Self { first, count }
    }
}

impl FromIterator<Arc<str>> for Names {
    fn from_iter<I: IntoIterator<Item = Arc<str>>>(names: I) -> Self {
        let all: Vec<_> = names.into_iter().collect();
        Self::new(all.iter().cloned(), all.len())
    }
}

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.first.join(", "))?;
        match self.count - self.first.len() {
            0 => Ok(()),
            rest => write!(f, " and {rest} more"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) if is_identifier(key) => write!(f, ".{key}"),
            Self::Key(key) => write!(f, "[{key:?}]"),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

/// Whether Terraform takes this key without quotes.
pub(crate) fn is_identifier(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}
