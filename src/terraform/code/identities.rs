//! The accounts with which a root's `google` providers reach Google Cloud.

use super::error::CodeError;
use super::settings::Arguments;
use super::{Code, Inputs};
use crate::backend::RootPlace;
use crate::config::Environment;
use crate::hcl::ParsedBody;
use crate::model::identity::ProviderIdentity;

const ACCOUNT_SETTINGS: [&str; 2] = ["impersonate_service_account", "access_token"];
const OTHER_SETTINGS: [&str; 2] = ["impersonate_service_account_delegates", "project"];
const CREDENTIALS: &str = "credentials";

/// A setting that rests on a resource or a data source is unknown here, and so names no account.
pub(super) fn provider_identities(
    code: &Code,
    inputs: &Inputs,
) -> Result<Vec<ProviderIdentity>, CodeError> {
    let mut identities = Vec::new();
    for (name, body) in code.providers() {
        let is_google = matches!(name.split('.').next(), Some("google" | "google-beta"));
        let mut names = ACCOUNT_SETTINGS.iter().chain([&CREDENTIALS]);
        if is_google && names.any(|name| body.attribute(name).is_some()) {
            identities.extend(identity_of(body, code, inputs)?);
        }
    }
    Ok(identities)
}

fn identity_of(
    body: &ParsedBody,
    code: &Code,
    inputs: &Inputs,
) -> Result<Option<ProviderIdentity>, CodeError> {
    let read = |names: &[&str], inputs: &Inputs| {
        Arguments::of(body).only(names).evaluate(|exprs| code.evaluate_early(inputs, exprs))
    };
    let repository = code.root.repository();
    let mut settings = read(&[ACCOUNT_SETTINGS, OTHER_SETTINGS].concat(), inputs)?;
    // Credentials name the host that they are sent to, so a repository's code may not build them
    // from our environment.
    let withheld = Inputs { environment: &Environment::default(), ..*inputs };
    settings.extend(read(&[CREDENTIALS], if repository.is_some() { &withheld } else { inputs })?);
    let folder = code.root.join(".");
    let place = RootPlace { folder: &folder, repository, environment: inputs.environment };
    let project = settings.known("project").map(Into::into);
    Ok(place.google_identity(&settings).map(|identity| ProviderIdentity { project, identity }))
}
