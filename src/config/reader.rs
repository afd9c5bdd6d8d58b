//! Takes typed values out of a YAML tree, recording each mistake with its line and carrying on.

use std::fmt::Display;
use std::path::Path;

use super::Problems;
use super::yaml::{Entry, Node, Value};

pub struct Reader<'a> {
    pub file: &'a Path,
    pub problems: &'a mut Problems,
}

/// A key of a map that has a fixed set of them. A null value counts as absent.
#[derive(Clone, Copy)]
pub struct Field<'n> {
    key: &'static str,
    pub node: Option<&'n Node>,
    /// The line of the value, or of its map where there is no value.
    pub line: usize,
}

impl Reader<'_> {
    pub fn fail(&mut self, line: usize, message: impl Display) {
        self.problems.add_at(self.file, line, message);
    }

    pub fn check<T>(&mut self, line: usize, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.fail(line, error)).ok()
    }

    /// The values of `keys`, in that order. Any other key is a mistake.
    pub fn fields<'n, const N: usize>(
        &mut self,
        node: &'n Node,
        keys: [&'static str; N],
    ) -> Option<[Field<'n>; N]> {
        let Value::Map(entries) = &node.value else {
            self.fail(
                node.line,
                format!("expected `key: value` lines here, with the keys {}", keys.join(", ")),
            );
            return None;
        };
        let mut fields = keys.map(|key| Field { key, node: None, line: node.line });
        for entry in entries.iter() {
            match fields.iter_mut().find(|field| field.key == &*entry.key) {
                Some(_) if matches!(entry.node.value, Value::Null) => {}
                Some(field) => (field.node, field.line) = (Some(&entry.node), entry.line),
                None => self.fail(entry.line, unknown_key(&entry.key, &keys)),
            }
        }
        Some(fields)
    }

    /// Records a mistake if the field is absent, saying what it is `for`.
    pub fn required<'n>(&mut self, field: Field<'n>, purpose: &str) -> Field<'n> {
        if field.node.is_none() {
            self.fail(field.line, format!("`{}` is missing; it {purpose}", field.key));
        }
        field
    }

    pub fn text(&mut self, field: Field) -> Option<String> {
        self.parsed(field, |text| Ok::<_, String>(text.to_owned()))
    }

    pub fn parsed<T, E: Display>(
        &mut self,
        field: Field,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Option<T> {
        let node = field.node?;
        let result = match &node.value {
            Value::Scalar { text, .. } if !text.trim().is_empty() => {
                parse(text.trim()).map_err(|e| e.to_string())
            }
            Value::Scalar { .. } | Value::Null => {
                Err("is empty; give it a value or remove it".to_owned())
            }
            Value::List(_) => Err("takes one value, not a list".to_owned()),
            Value::Map(_) => {
                Err("takes text, not a map; quote text that starts with `{` or holds `: `"
                    .to_owned())
            }
        };
        self.check(node.line, result.map_err(|error| format!("`{}`: {error}", field.key)))
    }

    pub fn each_parsed<T, E: Display>(
        &mut self,
        field: Field,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Vec<T> {
        field
            .items()
            .iter()
            .filter_map(|item| self.parsed(Field { node: Some(item), ..field }, &parse))
            .collect()
    }

    /// The entries of a map whose keys the user chooses.
    pub fn entries<'n>(&mut self, field: Field<'n>) -> &'n [Entry] {
        match field.node.map(|node| &node.value) {
            Some(Value::Map(entries)) => return entries,
            Some(_) => self.fail(field.line, format!("`{}` takes `name: value` lines", field.key)),
            None => {}
        }
        &[]
    }
}

impl<'n> Field<'n> {
    /// The items of a list. One value stands for a list of one.
    pub fn items(&self) -> &'n [Node] {
        match self.node {
            Some(Node { value: Value::List(items), .. }) => items,
            single => single.map_or(&[], std::slice::from_ref),
        }
    }

    /// One entry of this field's map, to be read as a value of its own.
    pub fn entry(&self, entry: &'n Entry) -> Self {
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
