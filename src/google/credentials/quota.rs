//! The project that is charged for calls, where it is not the one that is called.

use std::fmt;

use http::{HeaderMap, HeaderValue};

use crate::config::Environment;
use crate::http::first_set;

#[derive(Clone)]
pub(super) struct QuotaProject(HeaderValue);

impl QuotaProject {
    pub(super) fn parse(project: &str) -> Option<Self> {
        HeaderValue::from_str(project).ok().map(Self)
    }

    pub(super) fn from_environment(environment: &Environment) -> Result<Option<Self>, String> {
        let user_override = environment.get("USER_PROJECT_OVERRIDE").unwrap_or_default();
        let variables: &[_] = if user_override.eq_ignore_ascii_case("true") || user_override == "1"
        {
            &["GOOGLE_BILLING_PROJECT", "GOOGLE_CLOUD_QUOTA_PROJECT"]
        } else {
            &["GOOGLE_CLOUD_QUOTA_PROJECT"]
        };
        let Some((variable, project)) = first_set(environment, variables) else { return Ok(None) };
        Self::parse(project).map(Some).ok_or_else(|| format!("{variable} is not a project ID"))
    }

    pub(super) fn add_to(&self, headers: &mut HeaderMap) {
        headers.insert("x-goog-user-project", self.0.clone());
    }
}

impl fmt::Display for QuotaProject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.0.as_bytes()).fmt(f)
    }
}
