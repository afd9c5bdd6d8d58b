//! Takes typed values out of a YAML tree, recording each mistake with its line and carrying on.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::Problems;
use super::yaml::{YamlEntry, YamlNode, YamlValue};

pub(super) struct YamlReader<'a> {
    pub file: &'a Path,
    pub problems: &'a mut Problems,
}

/// A map with a fixed set of keys, which are those that are asked for.
pub(super) struct YamlSection<'n> {
    node: &'n YamlNode,
    known_keys: Vec<&'static str>,
}

/// A key of a [`YamlSection`], and its value. A null value counts as absent.
#[derive(Clone, Copy)]
pub(super) struct YamlField<'n> {
    key: &'static str,
    pub node: Option<&'n YamlNode>,
    /// The line of the value, or of its map where there is no value.
    pub line: usize,
}

impl YamlReader<'_> {
    pub(super) fn fail(&mut self, line: usize, message: impl Display) {
        self.problems.add_at(self.file, line, message);
    }

    pub(super) fn check<T>(&mut self, line: usize, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.fail(line, error)).ok()
    }

    /// Records each key of the section that was not asked for. Returns `None` if it is no map.
    pub(super) fn check_keys(
        &mut self,
        YamlSection { node, known_keys }: YamlSection,
    ) -> Option<()> {
        let YamlValue::Map(entries) = &node.value else {
            let keys = known_keys.join(", ");
            self.fail(node.line, format!("expected `key: value` lines here, with the keys {keys}"));
            return None;
        };
        for entry in entries.iter().filter(|entry| !known_keys.contains(&&*entry.key)) {
            self.fail(entry.line, unknown_key(&entry.key, &known_keys));
        }
        Some(())
    }

    /// Records a mistake if the field is absent. `purpose` continues "it", as in "names a file".
    pub(super) fn required(&mut self, field: YamlField, purpose: &str) {
        if field.node.is_none() {
            self.fail(field.line, format!("`{}` is missing; it {purpose}", field.key));
        }
    }

    /// A path, which starts at `folder` if it is relative.
    pub(super) fn path(&mut self, field: YamlField, folder: &Path) -> Option<PathBuf> {
        self.parsed(field, super::values::path).map(|path| folder.join(path))
    }

    pub(super) fn text(&mut self, field: YamlField) -> Option<String> {
        self.parsed(field, |text| Ok::<_, String>(text.to_owned()))
    }

    pub(super) fn parsed<T, E: Display>(
        &mut self,
        field: YamlField,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Option<T> {
        let node = field.node?;
        let result = match &node.value {
            YamlValue::Scalar { text, .. } if !text.trim().is_empty() => {
                parse(text.trim()).map_err(|e| e.to_string())
            }
            YamlValue::Scalar { .. } | YamlValue::Null => {
                Err("is empty; give it a value or remove it".to_owned())
            }
            YamlValue::List(_) => Err("takes one value, not a list".to_owned()),
            YamlValue::Map(_) => {
                Err("takes text, not a map; quote text that starts with `{` or holds `: `"
                    .to_owned())
            }
        };
        self.check(node.line, result.map_err(|error| format!("`{}`: {error}", field.key)))
    }

    pub(super) fn each_parsed<T, E: Display>(
        &mut self,
        field: YamlField,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Vec<T> {
        field
            .items()
            .iter()
            .filter_map(|item| self.parsed(YamlField { node: Some(item), ..field }, &parse))
            .collect()
    }

    /// The entries of a map whose keys the user chooses.
    pub(super) fn entries<'n>(&mut self, field: YamlField<'n>) -> &'n [YamlEntry] {
        match field.node.map(|node| &node.value) {
            Some(YamlValue::Map(entries)) => return entries,
            Some(_) => self.fail(field.line, format!("`{}` takes `name: value` lines", field.key)),
            None => {}
        }
        &[]
    }
}

impl<'n> YamlSection<'n> {
    pub(super) fn of(node: &'n YamlNode) -> Self {
        Self { node, known_keys: Vec::new() }
    }

    pub(super) fn field(&mut self, key: &'static str) -> YamlField<'n> {
        self.known_keys.push(key);
        let entry = match &self.node.value {
            YamlValue::Map(entries) => entries.iter().find(|entry| &*entry.key == key),
            _ => None,
        };
        match entry.filter(|entry| !matches!(entry.node.value, YamlValue::Null)) {
            Some(entry) => YamlField { key, node: Some(&entry.node), line: entry.line },
            None => YamlField { key, node: None, line: self.node.line },
        }
    }
}

impl<'n> YamlField<'n> {
    /// The items of a list. One value stands for a list of one.
    pub(super) fn items(&self) -> &'n [YamlNode] {
        match self.node {
            Some(YamlNode { value: YamlValue::List(items), .. }) => items,
            single => single.map_or(&[], std::slice::from_ref),
        }
    }

    /// One entry of this field's map, to be read as a value of its own.
    pub(super) fn entry(&self, entry: &'n YamlEntry) -> Self {
        Self { key: self.key, node: Some(&entry.node), line: entry.line }
    }
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    let key: String = key.chars().take(80).collect();
    let likeness = |candidate: &str| strsim::jaro_winkler(&key.to_lowercase(), candidate);
    let nearest = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|near| likeness(near) > 0.85);
    match nearest {
        Some(nearest) => format!("unknown key `{key}`; did you mean `{nearest}`?"),
        None => format!("unknown key `{key}`; the keys here are {}", known.join(", ")),
    }
}
