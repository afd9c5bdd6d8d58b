//! A request and its reply, whole and in memory.

use std::borrow::Borrow;

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use serde_json::{Value, json};

use super::world::World;

const PAGE_SIZE: usize = 500;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// The path and query, as sent.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A parameter from the query, or from the body's form.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let query = self.target.split_once('?').unwrap_or_default().1.as_bytes();
        let mut pairs =
            url::form_urlencoded::parse(query).chain(url::form_urlencoded::parse(&self.body));
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(super) fn is_write(&self) -> bool {
        let reads = ["/token", ":generateAccessToken", "/entries:list", "/wait"];
        [Method::POST, Method::PUT, Method::PATCH, Method::DELETE].contains(&self.method)
            && !reads.iter().any(|end| self.path().ends_with(end))
    }
}

#[derive(Clone)]
pub(super) struct JsonReply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl JsonReply {
    pub(super) fn ok(body: impl Into<Bytes>) -> Self {
        Self { status: StatusCode::OK, body: body.into() }
    }

    pub(super) fn json(value: &Value) -> Self {
        Self::ok(value.to_string())
    }

    pub(super) fn error(status: StatusCode, reason: &str, message: &str) -> Self {
        let errors = [json!({"domain": "global", "reason": reason, "message": message})];
        Self {
            status,
            ..Self::json(
                &json!({"error": {"code": status.as_u16(), "message": message, "errors": errors}}),
            )
        }
    }

    /// A whole list. Like Google, it leaves an empty one out.
    pub(super) fn list(key: &str, items: &[impl Borrow<str>]) -> Self {
        Self::ok(if items.is_empty() {
            "{}".to_owned()
        } else {
            format!(r#"{{"{key}":[{}]}}"#, items.join(","))
        })
    }

    /// The page of a list that the request asks for.
    pub(super) fn page<T: Borrow<str>>(
        world: &World,
        request: &Request,
        key: &str,
        items: impl Iterator<Item = T>,
    ) -> Self {
        let token = request
            .parameter("pageToken")
            .or_else(|| request.json()["pageToken"].as_str().map(str::to_owned));
        let start = token.and_then(|token| token.parse().ok()).unwrap_or(0);
        let size = world.page_size.unwrap_or(PAGE_SIZE);
        let mut items = items.skip(start);
        let page: Vec<T> = items.by_ref().take(size).collect();
        match items.next() {
            Some(_) => Self::ok(format!(
                r#"{{"{key}":[{}],"nextPageToken":"{}"}}"#,
                page.join(","),
                start + size
            )),
            None => Self::list(key, &page),
        }
    }
}
