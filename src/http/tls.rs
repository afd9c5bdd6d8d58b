//! Sets up TLS, and tells an untrusted certificate from a broken connection.

use std::error::Error;
use std::{io, iter};

use url::Url;

use super::error::{ErrorClass, RequestError, root_cause};

/// Runs a step that loads CA roots, off the async threads.
pub(super) async fn set_up<T, E>(
    load: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, RequestError>
where
    T: Send + 'static,
    E: Error + Send + 'static,
{
    let cause = match tokio::task::spawn_blocking(load).await {
        Ok(Ok(loaded)) => return Ok(loaded),
        Ok(Err(error)) => root_cause(&error),
        Err(panic) => panic.to_string(),
    };
    Err(RequestError::new(ErrorClass::Rejected, format!("cannot set up TLS: {cause}"))
        .with_fix("install the system's CA certificates, or name a bundle in SSL_CERT_FILE"))
}

/// Describes a failure to connect. It is worth retrying unless the certificate is at fault.
pub(crate) fn connection_error(url: &Url, error: &(dyn Error + 'static)) -> RequestError {
    let host = url.host_str().unwrap_or_default();
    let cause = root_cause(error);
    if !is_invalid_certificate(error) {
        let message = format!("cannot connect to {host}: {cause}");
        return RequestError::new(ErrorClass::Unavailable, message);
    }
    RequestError::new(ErrorClass::Rejected, format!("cannot trust {host}: {cause}")).with_fix(
        "add the issuing CA to the system's certificates, or name a bundle in SSL_CERT_FILE",
    )
}

fn is_invalid_certificate(error: &(dyn Error + 'static)) -> bool {
    iter::successors(Some(error), |&error| next_cause(error))
        .any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))))
}

/// The `source` of an I/O error skips the error that it wraps, which is where rustls puts its own.
fn next_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}
