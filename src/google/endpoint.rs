//! The base URL of each API, which a variable can move.

use url::Url;

use super::call::Api;
use crate::config::Environment;
use crate::http::{first_set, parse_web_url};

pub(super) fn of_api(environment: &Environment, api: Api) -> Result<Url, String> {
    let (variable, path) = api.endpoint();
    let variables: &[_] = match api {
        Api::Storage => &["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", variable],
        _ => &[variable],
    };
    base_url(environment, variables, &format!("https://{}/{path}", api.service()))
}

pub(super) fn of_iam_credentials(environment: &Environment) -> Result<Url, String> {
    let variables = ["GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT"];
    base_url(environment, &variables, "https://iamcredentials.googleapis.com/v1/")
}

/// The error does not repeat a bad value, because a URL can hold a password.
fn base_url(
    environment: &Environment,
    variables: &[&'static str],
    default: &str,
) -> Result<Url, String> {
    let (name, value) =
        first_set(environment, variables).unwrap_or(("the default endpoint", default));
    parse_web_url(value)
        .filter(|url| url.query().is_none() && url.password().is_none())
        .ok_or_else(|| format!("{name} is not a base URL; write it like {default}"))
}
