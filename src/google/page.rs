//! Splits a reply into its fields and items, without parsing the items.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::http::{ErrorClass, RequestError};
use crate::model::ResourceType;

/// The items of every page of a list, each a JSON object that is still text.
///
/// The pass that finds a page's token also cuts out its items, so no second pass is needed.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct RawItems(Vec<Box<RawValue>>);

/// A list whose items are still text.
#[derive(Clone, Debug, Default)]
pub(crate) struct RawList {
    /// The items that are of the list's own type, and directly below its parent.
    pub items: RawItems,
    /// The other items.
    pub groups: Vec<RawGroup>,
    /// The zones or regions that did not answer. A resource there may exist and not be listed.
    pub silent_zones: Vec<String>,
    /// What the firewall policy that holds the items is attached to.
    pub attached_to: Vec<String>,
}

/// Items that share a type and a parent, such as the associations of a policy.
#[derive(Clone, Debug)]
pub(crate) struct RawGroup {
    pub resource_type: ResourceType,
    pub parent: String,
    pub items: RawItems,
}

impl RawItems {
    pub(crate) fn items(&self) -> impl ExactSizeIterator<Item = &RawValue> {
        self.0.iter().map(|item| &**item)
    }

    pub(super) fn from_pages(pages: Vec<ReplyPage>) -> Self {
        Self(pages.into_iter().flat_map(|page| page.into_items().0).collect())
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, RequestError> {
        self.items().map(|item| parse_part("an item", item)).collect()
    }
}

/// Only the count is shown, because a cluster's JSON can hold its client key.
impl fmt::Debug for RawItems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawItems({} items)", self.0.len())
    }
}

/// What the reply to a call looks like.
#[derive(Clone, Copy)]
pub(super) struct ReplyShape {
    /// The key of the array to cut into items.
    pub items: Option<&'static str>,
    /// Other keys that show the reply to be this call's.
    pub known: &'static [&'static str],
    /// A list with nothing in it may be `{}`; a single resource may not.
    pub may_be_empty: bool,
}

impl ReplyShape {
    pub(super) const RESOURCE: Self = Self { items: None, known: &["name"], may_be_empty: false };

    pub(super) const fn list(items: &'static str, known: &'static [&'static str]) -> Self {
        Self { items: Some(items), known, may_be_empty: true }
    }
}

/// The fields of a JSON object, each of which is still text.
pub(super) type RawFields = BTreeMap<String, Box<RawValue>>;

/// Returns a field's value, or its default: Google leaves out fields that are empty.
pub(super) fn field<T: DeserializeOwned + Default>(
    fields: &RawFields,
    key: &str,
) -> Result<T, RequestError> {
    fields.get(key).map_or_else(|| Ok(T::default()), |value| parse_part(key, value))
}

/// One reply, which is a JSON object.
#[derive(Default)]
pub(super) struct ReplyPage {
    items: Option<RawItems>,
    fields: RawFields,
    pub size: usize,
}

impl ReplyPage {
    /// Refuses anything but the expected object. Read as an empty list, a strange reply would
    /// make every resource look missing.
    pub(super) fn parse(body: &[u8], shape: ReplyShape) -> Result<Self, RequestError> {
        let page = Self::split(body, shape).map_err(|error| {
            if !error.is_eof() {
                return RequestError::bad_reply("it is not the expected JSON object");
            }
            let message = format!("the reply ends early, after {} bytes", body.len());
            RequestError::new(ErrorClass::Unavailable, message)
        })?;
        if page.fields.contains_key("error") {
            return Err(RequestError::bad_reply("it holds an error under the status 200"));
        }
        if !page.fits(shape) {
            return Err(RequestError::bad_reply("it has none of the expected fields"));
        }
        let is_object = |item: &RawValue| item.get().starts_with('{');
        if !page.items.iter().flat_map(RawItems::items).all(is_object) {
            return Err(RequestError::bad_reply("an item is not a JSON object"));
        }
        Ok(page)
    }

    fn split(body: &[u8], shape: ReplyShape) -> serde_json::Result<Self> {
        let mut json = serde_json::Deserializer::from_slice(body);
        let page = json.deserialize_map(shape)?;
        json.end()?;
        Ok(Self { size: body.len(), ..page })
    }

    fn fits(&self, shape: ReplyShape) -> bool {
        self.items.is_some()
            || self.fields.contains_key("nextPageToken")
            || shape.known.iter().any(|key| self.fields.contains_key(*key))
            || (shape.may_be_empty && self.fields.is_empty())
    }

    pub(super) fn field<T: DeserializeOwned + Default>(
        &self,
        key: &str,
    ) -> Result<T, RequestError> {
        field(&self.fields, key)
    }

    pub(super) fn into_items(self) -> RawItems {
        self.items.unwrap_or_default()
    }
}

impl<'de> Visitor<'de> for ReplyShape {
    type Value = ReplyPage;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<ReplyPage, A::Error> {
        let mut page = ReplyPage::default();
        while let Some(key) = map.next_key::<String>()? {
            if self.items == Some(&key) {
                page.items = Some(map.next_value()?);
            } else {
                page.fields.insert(key, map.next_value()?);
            }
        }
        Ok(page)
    }
}

/// serde's own message is dropped, because it quotes the value.
fn parse_part<T: DeserializeOwned>(name: &str, json: &RawValue) -> Result<T, RequestError> {
    serde_json::from_str(json.get())
        .map_err(|_| RequestError::bad_reply(format_args!("{name} has an unexpected form")))
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_whole_page_gives_its_items_and_any_part_of_it_is_retried(
            items in vec(btree_map(".{0,4}", ".{0,8}", 0..3), 0..4),
        ) {
            let body = json!({"items": items, "kind": "list"}).to_string().into_bytes();
            let shape = ReplyShape::list("items", &[]);
            let parsed = ReplyPage::parse(&body, shape).unwrap().into_items();
            prop_assert_eq!(parsed.parse::<BTreeMap<String, String>>().unwrap(), items);
            for end in 0..body.len() {
                let class = ReplyPage::parse(&body[..end], shape).err().map(|error| error.class);
                prop_assert_eq!(class, Some(ErrorClass::Unavailable));
            }
        }
    }
}
