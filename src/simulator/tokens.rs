//! Issues tokens: the OAuth and STS endpoint at `/token`, the metadata server, and impersonation.

use http::{Method, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::TOKEN;
use super::exchange::{JsonReply, Request};

const LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// The tokens that it issues are [`TOKEN`] with `-1`, `-2` and so on.
#[derive(Default)]
pub(super) struct TokenIssuer {
    issued: u64,
    revoked: u64,
}

impl TokenIssuer {
    pub(super) fn revoke(&mut self) {
        self.revoked = self.issued;
    }

    fn admits(&self, request: &Request) -> bool {
        let serial = request
            .header("authorization")
            .and_then(|value| value.strip_prefix("Bearer ")?.strip_prefix(TOKEN));
        let is_live = |serial: &str| {
            Some(
                (self.revoked + 1..=self.issued).contains(&serial.strip_prefix('-')?.parse().ok()?),
            )
        };
        serial.is_some_and(|serial| serial.is_empty() || is_live(serial) == Some(true))
    }

    /// Issues a token or refuses the request. `None` lets the request through.
    pub(super) fn answer(&mut self, request: &Request) -> Option<JsonReply> {
        let for_token = match request.path() {
            "/token" => request.parameter("grant_type").is_some(),
            "/computeMetadata/v1/instance/service-accounts/default/token" => {
                request.header("metadata-flavor") == Some("Google")
            }
            _ => false,
        };
        if for_token {
            Some(JsonReply::json(&json!({
                "access_token": self.issue(),
                "token_type": "Bearer",
                "expires_in": LIFETIME.as_secs(),
            })))
        } else if request.method == Method::CONNECT {
            Some(JsonReply::error(
                StatusCode::FORBIDDEN,
                "forbidden",
                "Nothing leaves the simulator.",
            ))
        } else if !self.admits(request) {
            Some(JsonReply::error(
                StatusCode::UNAUTHORIZED,
                "authError",
                "Request had invalid authentication credentials.",
            ))
        } else if request.path().ends_with(":generateAccessToken") {
            Some(JsonReply::json(
                &json!({"accessToken": self.issue(), "expireTime": Timestamp::now() + LIFETIME}),
            ))
        } else {
            None
        }
    }

    fn issue(&mut self) -> String {
        self.issued += 1;
        format!("{TOKEN}-{}", self.issued)
    }
}
