//! Assumes an AWS role. object_store can do that only with an OIDC token.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use url::Url;

use super::access::AwsRole;
use super::connector::{ObjectStoreConnector, form_request, request_error, store_error, xml_text};
use crate::http::{RequestError, Token, TokenCache};

/// Every role allows a session this long, even one that is assumed by another role.
const SESSION: Duration = Duration::from_secs(3600);

pub(super) struct AssumedRole {
    pub role: AwsRole,
    pub caller: AwsCredentialProvider,
    pub endpoint: Url,
    pub region: String,
    pub connector: ObjectStoreConnector,
    pub cache: TokenCache<Arc<AwsCredential>>,
}

impl AssumedRole {
    async fn assume(&self) -> Result<Token<Arc<AwsCredential>>, RequestError> {
        let caller = self.caller.get_credential().await.map_err(|error| request_error(&error))?;
        let seconds = SESSION.as_secs().to_string();
        let mut form = vec![
            ("Action", "AssumeRole"),
            ("Version", "2011-06-15"),
            ("RoleArn", &self.role.arn),
            ("RoleSessionName", self.role.session_name.as_deref().unwrap_or("gke-drift")),
            ("DurationSeconds", &seconds),
        ];
        form.extend(self.role.external_id.as_deref().map(|id| ("ExternalId", id)));
        let mut request = form_request(&self.endpoint, &form)?;
        let authorizer = AwsAuthorizer::new(&caller, "sts", &self.region);
        authorizer.try_authorize(&mut request, None).map_err(|error| request_error(&error))?;

        let reply = self.connector.fetch(request).await?;
        let field = |name| {
            let text = xml_text(&reply, name).filter(|text| !text.contains(char::is_control));
            text.map(str::to_owned).ok_or_else(|| RequestError::bad_reply("it holds no keys"))
        };
        let keys = AwsCredential {
            key_id: field("AccessKeyId")?,
            secret_key: field("SecretAccessKey")?,
            token: Some(field("SessionToken")?),
        };
        Ok(Token { value: Arc::new(keys), lifetime: SESSION })
    }
}

impl fmt::Debug for AssumedRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.role.arn)
    }
}

#[async_trait]
impl CredentialProvider for AssumedRole {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.cache.get_or_fetch(None, || self.assume()).await.map_err(store_error)
    }
}
