//! Query parameters, read so that every fault names the parameter and what it may be.

use std::ops::RangeInclusive;
use std::str::FromStr;

use http::Uri;
use strum::VariantNames;
use url::form_urlencoded;
use utoipa::IntoParams;

use super::cursor::{CursorKey, PagedList};
use super::problem::Problem;
use crate::history::EventFilter;
use crate::model::{Check, Kind, Severity, Standing};

const MAX_SEARCH_LENGTH: usize = 200;

pub(super) struct Params {
    given: Vec<(String, String)>,
    asked_for: Vec<&'static str>,
}

impl Params {
    pub(super) fn of(uri: &Uri) -> Self {
        let given = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
        Self { given, asked_for: Vec::new() }
    }

    /// Like [`Self::of`], but drops empty values, because a form sends its empty fields too.
    pub(super) fn of_form(uri: &Uri) -> Self {
        let mut params = Self::of(uri);
        params.given.retain(|(_, value)| !value.trim().is_empty());
        params
    }

    pub(super) fn text(&mut self, name: &'static str) -> Result<Option<String>, Problem> {
        self.asked_for.push(name);
        let mut values =
            self.given.iter().filter(|(given, _)| given == name).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (value, None) => Ok(value.cloned()),
            (_, Some(_)) => Err(Problem::parameter(name, "may be given only once")),
        }
    }

    pub(super) fn choice<T: FromStr + VariantNames>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>, Problem> {
        self.parsed(name, |text| text.parse().ok(), || format!("one of {}", T::VARIANTS.join(", ")))
    }

    pub(super) fn number(
        &mut self,
        name: &'static str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, Problem> {
        let expected = || format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(
            name,
            |text| text.parse().ok().filter(|number| range.contains(number)),
            expected,
        )
    }

    pub(super) fn cursor(&mut self, list: PagedList) -> Result<CursorKey, Problem> {
        let expected = || "the `next_cursor` of an earlier page of this list".to_owned();
        Ok(self
            .parsed("cursor", |text| CursorKey::decode(text, list), expected)?
            .unwrap_or_default())
    }

    /// Refuses an empty value: it would match nothing, which a script would take for a clean
    /// result.
    pub(super) fn name(&mut self, name: &'static str) -> Result<Option<String>, Problem> {
        self.parsed(
            name,
            |text| (!text.is_empty()).then(|| text.trim().to_ascii_lowercase()),
            || "a name".to_owned(),
        )
    }

    pub(super) fn search(&mut self) -> Result<Search, Problem> {
        let words =
            |text: &str| Search(text.split_whitespace().map(str::to_ascii_lowercase).collect());
        let parse = |text: &str| (text.chars().count() <= MAX_SEARCH_LENGTH).then(|| words(text));
        Ok(self
            .parsed("q", parse, || format!("at most {MAX_SEARCH_LENGTH} characters"))?
            .unwrap_or_default())
    }

    /// For a parser whose error says what the value must be.
    pub(super) fn checked<T>(
        &mut self,
        name: &'static str,
        parse: fn(&str) -> Result<T, &'static str>,
    ) -> Result<Option<T>, Problem> {
        let fault = |expected| Problem::parameter(name, format!("must be {expected}"));
        self.text(name)?.map(|text| parse(&text).map_err(fault)).transpose()
    }

    fn parsed<T>(
        &mut self,
        name: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
        expected: impl FnOnce() -> String,
    ) -> Result<Option<T>, Problem> {
        let fault = || Problem::parameter(name, format!("must be {}", expected()));
        self.text(name)?.map(|text| parse(&text).ok_or_else(fault)).transpose()
    }

    /// Refuses any parameter that was not asked for. A misspelt filter would otherwise pass
    /// everything.
    pub(super) fn finish(self) -> Result<(), Problem> {
        match self.given.iter().find(|(name, _)| !self.asked_for.contains(&name.as_str())) {
            Some((name, _)) if self.asked_for.is_empty() => {
                Err(Problem::parameter(name, "is unknown; this takes none"))
            }
            Some((name, _)) => Err(Problem::parameter(
                name,
                format!("is unknown; use {}", self.asked_for.join(", ")),
            )),
            None => Ok(()),
        }
    }

    /// The first value of a parameter as it was typed.
    pub(super) fn typed(&self, name: &str) -> &str {
        self.given.iter().find(|(given, _)| given == name).map_or("", |(_, value)| value)
    }

    /// The same query with one parameter set anew, or dropped if the value is empty.
    pub(super) fn with(&self, name: &str, value: &str) -> String {
        let others = self
            .given
            .iter()
            .filter(|(given, _)| given != name)
            .map(|(name, value)| (&**name, &**value));
        let pairs = others.chain((!value.is_empty()).then_some((name, value)));
        form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(pairs).finish()
    }
}

/// Words in lower case, all of which must be found.
#[derive(Default)]
pub(super) struct Search(Vec<String>);

impl Search {
    pub(super) fn words(&self) -> &[String] {
        &self.0
    }
}

#[derive(Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct FindingFilter {
    /// The project of the resource.
    #[param(min_length = 1)]
    pub project: Option<String>,
    pub severity: Option<Severity>,
    pub kind: Option<Kind>,
    pub check: Option<Check>,
    /// Words that must all appear, in either case.
    #[param(value_type = Option<String>, max_length = 200)]
    pub q: Search,
}

impl FindingFilter {
    pub(super) fn take(params: &mut Params) -> Result<Self, Problem> {
        Ok(Self {
            project: params.name("project")?,
            severity: params.choice("severity")?,
            kind: params.choice("kind")?,
            check: params.choice("check")?,
            q: params.search()?,
        })
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ResourceFilter {
    #[param(min_length = 1)]
    pub project: Option<String>,
    /// A Terraform type, such as `google_container_cluster`.
    #[param(min_length = 1)]
    pub resource_type: Option<String>,
    pub standing: Option<Standing>,
    /// Words that must all appear in the name or the address, in either case.
    #[param(value_type = Option<String>, max_length = 200)]
    pub q: Search,
}

impl ResourceFilter {
    pub(super) fn take(params: &mut Params) -> Result<Self, Problem> {
        Ok(Self {
            project: params.name("project")?,
            resource_type: params.name("resource_type")?,
            standing: params.choice("standing")?,
            q: params.search()?,
        })
    }
}

pub(super) fn take_event_filter(params: &mut Params) -> Result<EventFilter, Problem> {
    let FindingFilter { project, severity, kind, check, q: Search(words) } =
        FindingFilter::take(params)?;
    let finding_id = params.name("finding_id")?;
    let event = params.choice("event")?;
    let before = params.cursor(PagedList::EVENTS)?.sequence();
    Ok(EventFilter { finding_id, event, project, severity, kind, check, words, before })
}
