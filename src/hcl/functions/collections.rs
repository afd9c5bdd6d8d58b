//! Functions on lists and maps.

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;
use std::sync::Arc;

use super::strings::characters;
use crate::hcl::value::{
    Data, EvalError, EvalResult, MappingKind, Marks, SequenceKind, Type, Value, unify,
};

pub(super) fn length(value: &Value) -> EvalResult {
    let length = match &value.data {
        Data::Text(text) => characters(text)?.count(),
        Data::Sequence(_, items) => items.len(),
        _ => value.entries()?.len(),
    };
    Ok(Value::from(length).marked(value.marks))
}

pub(super) fn lookup(map: &Value, key: &Value, default: Option<&Value>) -> EvalResult {
    let found = map.entry(&key.text()?)?;
    // The default takes the type of a map's elements. If that is a primitive type, the default
    // must fit it even when the key is there.
    let sample = match &map.type_example().data {
        Data::Mapping(MappingKind::Map, entries) => {
            entries.values().next().map(Value::type_example).filter(|it| !it.is_null())
        }
        _ => None,
    };
    let default = match (default, sample, sample.and_then(Type::of_primitive)) {
        (Some(default), _, Some(element)) => Some(element.convert(default)?),
        (Some(default), Some(sample), None) if found.is_none() => {
            unify(vec![sample.clone(), default.clone()])?.pop()
        }
        _ => default.cloned(),
    };
    let fallback = default.map(|default| default.marked(map.marks | Marks::FROM_DEFAULT));
    Ok(found
        .or(fallback)
        .ok_or_else(|| EvalError::invalid("lookup finds no such key"))?
        .marked(key.marks))
}

pub(super) fn element(list: &Value, index: &Value) -> EvalResult {
    let (_, items) = list.ordered_items()?;
    let position = index.integer()?.checked_rem_euclid(items.len() as i64);
    let position = position.ok_or_else(|| EvalError::invalid("element is given an empty list"))?;
    Ok(items[position as usize].clone().marked(list.marks | index.marks))
}

fn position(list: &Value, wanted: &Value) -> EvalResult<Option<usize>> {
    let items = list.items()?;
    if let (Data::Text(text), Some(positions)) = (&wanted.data, items.positions()) {
        return Ok(positions.get(text).copied());
    }
    for (position, item) in items.iter().enumerate() {
        if item.equals(wanted)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

pub(super) fn contains(list: &Value, wanted: &Value) -> EvalResult {
    Ok(Value::from(position(list, wanted)?.is_some()).marked(wanted.all_marks() | list.all_marks()))
}

pub(super) fn index(list: &Value, wanted: &Value) -> EvalResult {
    list.ordered_items()?;
    let position =
        position(list, wanted)?.ok_or_else(|| EvalError::invalid("index finds no such item"))?;
    Ok(Value::from(position).marked(wanted.all_marks() | list.all_marks()))
}

pub(super) fn coalesce(values: &[Value]) -> EvalResult {
    // A null without a type keeps collections from being converted.
    let converts = values.iter().any(Value::is_primitive)
        || !values.iter().any(|value| value.type_example().is_null());
    for value in if converts { unify(values.to_vec())? } else { values.to_vec() } {
        match &value.known()?.data {
            Data::Null => {}
            Data::Text(text) if text.is_empty() => {}
            _ => return Ok(value),
        }
    }
    Err(EvalError::invalid("every argument of coalesce is null or empty"))
}

pub(super) fn coalescelist(lists: &[Value]) -> EvalResult {
    let mut first = None;
    for list in lists {
        match &list.data {
            Data::Unknown(_) if first.is_some() => {}
            Data::Null => {}
            _ if list.ordered_items()?.1.is_empty() => {}
            _ => first = first.or(Some(list)),
        }
    }
    first.cloned().ok_or_else(|| EvalError::invalid("every argument of coalescelist is empty"))
}

pub(super) fn compact(list: &Value) -> EvalResult {
    let texts = list
        .items()?
        .iter()
        .filter(|item| !item.is_null())
        .map(Value::text)
        .collect::<EvalResult<Vec<_>>>()?;
    Ok(Value::list(
        texts.into_iter().filter(|text| !text.is_empty()).map(|text| Data::Text(text).into()),
    ))
}

pub(super) fn sort(list: &Value) -> EvalResult {
    let mut texts = list.items()?.iter().map(Value::text).collect::<EvalResult<Vec<_>>>()?;
    texts.sort();
    Ok(Value::list(texts.into_iter().map(|text| Data::Text(text).into())))
}

pub(super) fn distinct(list: &Value) -> EvalResult {
    let mut seen = HashSet::new();
    Ok(Value::list(
        unify(list.items()?.to_vec())?.into_iter().filter(|item| seen.insert(item.fingerprint())),
    ))
}

pub(super) fn concat(lists: &[Value]) -> EvalResult {
    let mut all = Vec::new();
    let mut only_lists = true;
    for list in lists {
        let (kind, items) = list.ordered_items()?;
        only_lists &= kind == SequenceKind::List;
        all.extend_from_slice(items);
    }
    match only_lists.then(|| unify(all.clone())) {
        Some(Ok(unified)) => Ok(Value::list(unified)),
        _ => Ok(Value::tuple(all)),
    }
}

pub(super) fn flatten(list: &Value) -> EvalResult {
    fn add(list: &Value, flat: &mut Vec<Value>, marks: &mut Marks) -> EvalResult<()> {
        *marks |= list.marks;
        for item in list.items()?.iter() {
            match item.known()?.data {
                // A partly known object may stand for a tuple of unknown length.
                Data::Sequence(..) | Data::Mapping(MappingKind::Partial, _) => {
                    add(item, flat, marks)?
                }
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
    }
    let mut flat = Vec::new();
    let mut marks = Marks::default();
    add(list, &mut flat, &mut marks)?;
    Ok(Value::tuple(flat).marked(marks))
}

pub(super) fn reverse(list: &Value) -> EvalResult {
    let reversed = list.items()?.iter().rev().cloned();
    let is_tuple = matches!(list.data, Data::Sequence(SequenceKind::Tuple, _));
    Ok(if is_tuple { Value::tuple(reversed) } else { Value::list(reversed) })
}

pub(super) fn slice(list: &Value, start: &Value, end: &Value) -> EvalResult {
    let (kind, items) = list.ordered_items()?;
    let part = items
        .get(start.natural()?..end.natural()?)
        .ok_or_else(|| EvalError::invalid("slice is out of range"))?;
    Ok(Value::sequence(kind, part.to_vec()))
}

pub(super) fn keys(map: &Value) -> EvalResult {
    Ok(sequence_of(map, map.entries()?.keys().map(|key| Data::Text(key.clone()).into())))
}

pub(super) fn values(map: &Value) -> EvalResult {
    Ok(sequence_of(map, map.entries()?.values().cloned()))
}

/// The keys or values of a map are a list, and those of an object a tuple.
fn sequence_of(map: &Value, items: impl Iterator<Item = Value>) -> Value {
    if matches!(map.data, Data::Mapping(MappingKind::Map, _)) {
        Value::list(items)
    } else {
        Value::tuple(items)
    }
}

pub(super) fn merge(maps: &[Value]) -> EvalResult {
    if maps.iter().any(Value::is_null) && maps.iter().any(Value::is_sequence) {
        return Err(EvalError::unknown(
            "merge is given a null and a list, which Terraform accepts only at times",
        ));
    }
    let mut all = Vec::new();
    for map in maps.iter().filter(|map| !map.is_null()) {
        all.extend_from_slice(map.entries()?);
    }
    let only_maps = !maps.is_empty()
        && maps.iter().all(|map| matches!(map.data, Data::Mapping(MappingKind::Map, _)));
    let one_type =
        all.windows(2).all(|pair| discriminant(&pair[0].1.data) == discriminant(&pair[1].1.data));
    Ok(Value::mapping(
        if only_maps && one_type { MappingKind::Map } else { MappingKind::Object },
        all,
    ))
}

pub(super) fn zipmap(keys: &Value, values: &Value) -> EvalResult {
    let names = keys.items()?.iter().map(Value::text).collect::<EvalResult<Vec<_>>>()?;
    let (kind, items) = values.ordered_items()?;
    if names.len() != items.len() {
        return Err(EvalError::invalid("zipmap is given lists of different lengths"));
    }
    let kind = if kind == SequenceKind::List { MappingKind::Map } else { MappingKind::Object };
    Ok(Value::mapping(kind, names.into_iter().zip(items.iter().cloned())).marked(keys.all_marks()))
}

pub(super) fn one(list: &Value) -> EvalResult {
    match &list.items()?[..] {
        [] => Ok(Value::null()),
        [only] => Ok(only.clone()),
        _ => Err(EvalError::invalid("one is given more than one item")),
    }
}

/// The items of a list of bools, in which a null counts as false.
pub(super) fn flags(list: &Value) -> EvalResult<Vec<bool>> {
    list.items()?.iter().map(|item| if item.is_null() { Ok(false) } else { item.flag() }).collect()
}

/// A size of 0 gives one chunk.
pub(super) fn chunklist(list: &Value, size: &Value) -> EvalResult {
    let items = unify(list.items()?.to_vec())?;
    let size = Some(size.natural()?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    Ok(Value::list(items.chunks(size).map(|chunk| Value::list(chunk.to_vec()))))
}

pub(super) fn transpose(map: &Value) -> EvalResult {
    let mut keys_of = BTreeMap::<Arc<str>, Vec<Value>>::new();
    for (key, list) in map.entries()?.iter() {
        for item in list.items()?.iter() {
            keys_of.entry(item.text()?).or_default().push(Data::Text(key.clone()).into());
        }
    }
    let entries = keys_of.into_iter().map(|(item, keys)| (item, Value::list(keys)));
    Ok(Value::mapping(MappingKind::Map, entries))
}
