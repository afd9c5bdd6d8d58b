//! A request that could not be answered.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;

/// Why a request was not answered.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause and, where there is one, the fix.
    pub error: String,
    /// The query parameter at fault.
    pub parameter: Option<String>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, error: impl Display) -> Self {
        Self { status, error: error.to_string(), parameter: None }
    }

    pub(super) fn parameter(name: &str, fault: impl Display) -> Self {
        Self {
            parameter: Some(name.to_owned()),
            ..Self::new(StatusCode::BAD_REQUEST, format!("parameter `{name}` {fault}"))
        }
    }

    pub(super) fn internal(error: impl Display) -> Self {
        tracing::error!("a request could not be answered: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "gke-drift could not answer; its log says why")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
