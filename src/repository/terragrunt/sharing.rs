//! Which units a line or a file serves, so that a remedy can name them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::origin::Origin;
use crate::model::code::CodeLocation;
use crate::model::site::{Names, Shape, Step};
use crate::terraform::code::{InputSite, UnitSites};

/// The paths of units.
type Users = BTreeSet<Arc<str>>;
/// A part of the value of the attribute at a line.
pub(super) type Place = (CodeLocation, Vec<Step>);

/// Something that serves its units as a whole.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Shared {
    VarFile(Arc<str>),
    /// The folder of a unit's own files, which a stack may copy many times.
    Folder(Arc<str>),
    Generated(CodeLocation),
    Source(String),
}

#[derive(Default)]
pub(super) struct Sharing {
    lines: HashMap<CodeLocation, BTreeMap<Vec<Step>, Users>>,
    wholes: HashMap<Shared, Users>,
    /// Thousands of units may ask about one line.
    answers: Mutex<HashMap<Place, Arc<Users>>>,
}

impl Sharing {
    pub(super) fn add(&mut self, unit: &str, places: Vec<Place>, wholes: &[Shared]) {
        let unit = Arc::<str>::from(unit);
        for (at, steps) in places {
            self.lines.entry(at).or_default().entry(steps).or_default().insert(unit.clone());
        }
        for whole in wholes {
            self.wholes.entry(whole.clone()).or_default().insert(unit.clone());
        }
    }

    /// The units that read this part of a value, or something in it or around it.
    fn of_place(&self, at: &CodeLocation, steps: &[Step]) -> Option<Arc<Users>> {
        let parts = self.lines.get(at)?;
        let find = || {
            let around = (0..steps.len()).filter_map(|length| parts.get(&steps[..length]));
            let within = parts.range(steps.to_vec()..);
            let within = within.take_while(|(other, _)| other.starts_with(steps));
            Arc::new(around.chain(within.map(|(_, users)| users)).flatten().cloned().collect())
        };
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        Some(answers.entry((at.clone(), steps.to_vec())).or_insert_with(find).clone())
    }
}

/// Where one unit's values are written.
pub(super) struct Sites {
    pub unit: String,
    pub inputs: Arc<Origin>,
    /// All that the unit reads as a whole, with its source last.
    pub wholes: Vec<Shared>,
    pub sharing: Arc<Sharing>,
}

impl Sites {
    fn others(&self, users: &Users) -> Names {
        let count = users.len() - usize::from(users.contains(self.unit.as_str()));
        Names::new(users.iter().filter(|user| ***user != self.unit).cloned(), count)
    }
}

impl UnitSites for Sites {
    fn input(&self, name: &Arc<str>, wanted: &[Step]) -> InputSite {
        let input = self.inputs.part(&Step::Key(name.clone()));
        let origin = wanted.iter().fold(input, |origin, step| origin.part(step));
        let shape = if origin.is_replaceable() { Shape::Value } else { Shape::Unknown };
        InputSite { holder: origin.holder.clone(), steps: origin.steps.clone(), shape }
    }

    fn other_units(&self, at: &CodeLocation, steps: &[Step]) -> Names {
        if let Some(users) = self.sharing.of_place(at, steps) {
            // A key that is still to be added reaches whoever reads the object around it.
            return match steps.split_last() {
                Some((_, outer)) if !users.contains(self.unit.as_str()) => {
                    self.other_units(at, outer)
                }
                _ => self.others(&users),
            };
        }
        let file = &at.file;
        let holds_file = |whole: &&Shared| match whole {
            Shared::VarFile(path) => path == file,
            Shared::Folder(folder) => Path::new(&**file).parent() == Some(Path::new(&**folder)),
            Shared::Generated(block) => block == at,
            Shared::Source(_) => true,
        };
        let users = self.wholes.iter().find(holds_file).and_then(|it| self.sharing.wholes.get(it));
        users.map(|users| self.others(users)).unwrap_or_default()
    }
}
