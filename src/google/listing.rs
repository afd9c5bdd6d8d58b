//! Replies split into items, without parsing the items.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::failure::{ErrorClass, Failure};

/// The items of every page of a list, each a JSON object that is still text.
///
/// The one pass that finds a page's token also cuts out its items, so going over them costs nothing more.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Listing(Vec<Box<RawValue>>);

impl Listing {
    pub fn items(&self) -> impl ExactSizeIterator<Item = &RawValue> {
        self.0.iter().map(|item| &**item)
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, Failure> {
        self.items().map(|item| parse_part("an item", item)).collect()
    }
}

/// A count only: a cluster's JSON can hold its client key.
impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listing({} items)", self.0.len())
    }
}

/// What the reply to a call looks like.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The key of the array to cut into items.
    pub items: Option<&'static str>,
    /// Other keys that show the reply to be this call's.
    pub known: &'static [&'static str],
    /// A list with nothing in it may be `{}`; a single resource may not.
    pub may_be_empty: bool,
}

impl Shape {
    pub const RESOURCE: Self = Self { items: None, known: &["name"], may_be_empty: false };

    pub const fn list(items: &'static str, known: &'static [&'static str]) -> Self {
        Self { items: Some(items), known, may_be_empty: true }
    }
}

/// One reply, which is a JSON object.
#[derive(Default)]
pub(super) struct Page {
    items: Option<Listing>,
    fields: BTreeMap<String, Box<RawValue>>,
    pub size: usize,
}

impl Page {
    /// Anything but the expected object is refused, since read as an empty list it would make resources "missing".
    pub fn parse(body: &[u8], shape: Shape) -> Result<Self, Failure> {
        let mut json = serde_json::Deserializer::from_slice(body);
        let page = json.deserialize_map(shape).and_then(|page| json.end().map(|()| page)).map_err(
            |error| {
                if error.is_eof() {
                    Failure::new(
                        ErrorClass::Unavailable,
                        format!("the reply ends early, after {} bytes", body.len()),
                    )
                } else {
                    bad_reply("it is not the expected JSON object")
                }
            },
        )?;
        let has = |key: &str| page.fields.contains_key(key);
        let recognised =
            page.items.is_some() || has("nextPageToken") || shape.known.iter().any(|key| has(key));
        if has("error") {
            Err(bad_reply("it holds an error under the status 200"))
        } else if !(recognised || shape.may_be_empty && page.fields.is_empty()) {
            Err(bad_reply("it has none of the expected fields"))
        } else if page
            .items
            .iter()
            .flat_map(Listing::items)
            .any(|item| !item.get().starts_with('{'))
        {
            Err(bad_reply("an item is not a JSON object"))
        } else {
            Ok(Self { size: body.len(), ..page })
        }
    }

    /// A field's value. Google leaves out those that are empty.
    pub fn field<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, Failure> {
        self.fields.get(key).map_or_else(|| Ok(T::default()), |value| parse_part(key, value))
    }

    pub fn into_items(self) -> Listing {
        self.items.unwrap_or_default()
    }
}

impl FromIterator<Page> for Listing {
    fn from_iter<I: IntoIterator<Item = Page>>(pages: I) -> Self {
        Self(pages.into_iter().flat_map(|page| page.into_items().0).collect())
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Page;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Page, A::Error> {
        let mut page = Page::default();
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
fn parse_part<T: DeserializeOwned>(name: &str, json: &RawValue) -> Result<T, Failure> {
    serde_json::from_str(json.get())
        .map_err(|_| bad_reply(format_args!("{name} has an unexpected form")))
}

pub(super) fn bad_reply(why: impl fmt::Display) -> Failure {
    Failure::new(ErrorClass::BadReply, format_args!("unusable reply: {why}"))
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_whole_page_gives_its_items_and_any_part_of_it_is_retried(items in vec(btree_map(".{0,4}", ".{0,8}", 0..3), 0..4)) {
            let (body, shape) = (json!({"items": items, "kind": "list"}).to_string(), Shape::list("items", &[]));
            let listing = Page::parse(body.as_bytes(), shape).unwrap().into_items();
            prop_assert_eq!(listing.parse::<BTreeMap<String, String>>().unwrap(), items);
            for end in 0..body.len() {
                let class = Page::parse(&body.as_bytes()[..end], shape).err().map(|failure| failure.class);
                prop_assert_eq!(class, Some(ErrorClass::Unavailable));
            }
        }
    }
}
