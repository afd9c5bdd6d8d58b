//! The one error of every Google call: what failed, why, and the command that cures it.

use std::fmt;

use super::call::{Call, Scope};
use super::failure::{ErrorClass, Failure, Hint};

#[derive(Clone, Debug)]
pub struct ApiError(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    call: Call,
    scope: Scope,
    /// The caller as IAM names it, where the credentials tell.
    member: Option<String>,
    failure: Failure,
}

impl ApiError {
    pub(super) fn new(call: Call, scope: Scope, member: Option<String>, failure: Failure) -> Self {
        Self(Box::new(Parts { call, scope, member, failure }))
    }

    pub fn call(&self) -> Call {
        self.0.call
    }

    pub fn class(&self) -> ErrorClass {
        self.0.failure.class
    }

    /// What to do about it, with the gcloud command where there is one.
    pub fn fix(&self) -> String {
        let service = self.call().api().service();
        match (&self.0.failure.hint, self.class()) {
            (Some(Hint::Fix(fix)), _) => fix.clone(),
            (Some(Hint::QuotaProject), _) => {
                "grant roles/serviceusage.serviceUsageConsumer on the quota project, \
                or name another in GOOGLE_CLOUD_QUOTA_PROJECT"
                    .to_owned()
            }
            (Some(Hint::CustomerKey), _) => {
                "set GOOGLE_ENCRYPTION_KEY to the key that Terraform writes this state with"
                    .to_owned()
            }
            (_, ErrorClass::Denied) => self.grant_command(),
            (_, ErrorClass::ApiDisabled) => {
                format!("gcloud services enable {service} --project={}", quoted(self.consumer()))
            }
            (_, ErrorClass::Rejected) => {
                format!(
                    "check the name {}, its billing, and any service perimeter around it",
                    self.0.scope.name()
                )
            }
            (_, ErrorClass::NotFound) => {
                format!("check the spelling, and that {} still exists", self.0.scope.name())
            }
            (_, ErrorClass::Throttled) => {
                format!("scan less often, or raise the read quota of {service}")
            }
            (_, ErrorClass::Unauthenticated) => {
                "renew the credentials; docs/credentials.md lists the kinds".to_owned()
            }
            (_, ErrorClass::Unavailable) => {
                format!(
                    "try again; if it lasts, check the route to {service}, HTTPS_PROXY and Google Cloud's status page"
                )
            }
            (_, ErrorClass::BadReply | ErrorClass::TooLarge) => {
                let variable = self.call().api().endpoint().0;
                format!(
                    "check that no proxy answers in Google's place, and {variable} if it is set"
                )
            }
        }
    }

    fn grant_command(&self) -> String {
        let (group, target) = match &self.0.scope {
            Scope::Project(id) => ("projects", id.clone()),
            Scope::Bucket(name) => ("storage buckets", format!("gs://{name}")),
            Scope::Folder(id) => ("resource-manager folders", id.clone()),
            Scope::Organization(id) => ("organizations", id.clone()),
            Scope::Policy(_) => ("organizations", "ORGANIZATION_ID".to_owned()),
        };
        let member = quoted(self.0.member.as_deref().unwrap_or("PRINCIPAL"));
        format!(
            "gcloud {group} add-iam-policy-binding {} --member={member} --role={}",
            quoted(&target),
            self.call().role()
        )
    }

    fn consumer(&self) -> &str {
        match (&self.0.failure.hint, &self.0.scope) {
            (Some(Hint::Consumer(project)), _) | (_, Scope::Project(project)) => project,
            _ => "PROJECT_ID",
        }
    }
}

/// A name from a state or a reply, as one shell word.
pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { call, failure, .. } = &*self.0;

        match failure.class {
            ErrorClass::Denied => {
                write!(f, "403: the caller lacks {}", call.permission())?;
                // A 403 that does not name the permission may have another cause, which only its text shows.
                if failure.message.contains(call.permission()) {
                    Ok(())
                } else {
                    write!(f, " ({})", failure.message)
                }
            }
            ErrorClass::ApiDisabled => {
                write!(
                    f,
                    "403: {} is disabled in project {}",
                    call.api().service(),
                    self.consumer()
                )
            }
            ErrorClass::Throttled => write!(f, "{failure} ({call} stayed throttled)"),
            ErrorClass::Unauthenticated => failure.fmt(f),
            _ => write!(f, "{failure} ({call})"),
        }
    }
}

impl std::error::Error for ApiError {}
