//! Sends the object_store crate's requests through our HTTP client.
//!
//! The crate only signs and parses, so proxies, limits and the refusal of redirects are the same as
//! everywhere else.

use std::error::Error;
use std::iter;

use async_trait::async_trait;
use http::{Method, StatusCode, header};
use object_store::ClientOptions;
use object_store::client::{
    HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use url::Url;

use crate::http::{ErrorClass, HttpClient, HttpReply, RequestError, one_line, root_cause};
use crate::model::text;

#[derive(Clone, Debug)]
pub(super) struct ObjectStoreConnector {
    pub http: HttpClient,
    /// The server from which a cloud's machine gets its own credentials.
    pub instance_metadata: Url,
}

impl ObjectStoreConnector {
    /// Sends a request of our own, and returns the body of its 200.
    pub(super) async fn fetch(&self, request: HttpRequest) -> Result<String, RequestError> {
        let body = self.forward(request).await?.into_body().bytes().await;
        Ok(text::decode(&body.map_err(RequestError::bad_reply)?).into_owned())
    }

    async fn forward(&self, request: HttpRequest) -> Result<HttpResponse, RequestError> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string())
            .map_err(|error| RequestError::new(ErrorClass::Rejected, error))?;
        let mut request = reqwest::Request::new(head.method.clone(), url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = body.as_bytes().cloned().map(Into::into);

        let mut reply = if request.url().origin() == self.instance_metadata.origin() {
            self.ask_instance_metadata(request).await?
        } else {
            self.send(request).await?
        };
        if head.method != Method::HEAD {
            // Unpacking a gzipped reply drops the length, which object_store insists on.
            reply.headers.insert(header::CONTENT_LENGTH, reply.body.len().into());
        }
        let mut response = HttpResponse::new(reply.body.into());
        *response.headers_mut() = reply.headers;
        Ok(response)
    }

    /// Off the cloud this server does not exist, so the wait is short and a failure is final.
    async fn ask_instance_metadata(
        &self,
        mut request: reqwest::Request,
    ) -> Result<HttpReply, RequestError> {
        *request.timeout_mut() = Some(self.http.limits().stall / 5);
        self.send(request).await.map_err(|error| {
            let message =
                format!("no credentials are set, and this machine has none of its own: {error}");
            RequestError::new(ErrorClass::Unauthenticated, message)
        })
    }

    async fn send(&self, request: reqwest::Request) -> Result<HttpReply, RequestError> {
        let reply = self.http.send(request, self.http.limits().state_bytes).await?;
        match reply.status {
            StatusCode::OK => Ok(reply),
            _ => Err(read_error(&reply)),
        }
    }
}

/// Keeps only an error's code, because the rest of its body repeats the signed request.
fn read_error(reply: &HttpReply) -> RequestError {
    let header = |name| reply.headers.get(name)?.to_str().ok();
    let body = text::decode(&reply.body);
    let mut error = RequestError::of_status(reply.status, &reply.headers);
    if let Some(code) = xml_text(&body, "Code").or_else(|| header("x-ms-error-code")) {
        error.message = one_line(code);
    }
    if matches!(reply.status, StatusCode::MOVED_PERMANENTLY | StatusCode::BAD_REQUEST)
        && let Some(region) = header("x-amz-bucket-region")
    {
        error = error.with_fix(format!("add ?region={} to the URL", one_line(region)));
    }
    error
}

/// Returns the text of the first element of this name.
pub(super) fn xml_text<'a>(body: &'a str, element: &str) -> Option<&'a str> {
    let (_, rest) = body.split_once(&format!("<{element}>"))?;
    let (text, _) = rest.split_once('<')?;
    Some(text.trim())
}

impl HttpConnector for ObjectStoreConnector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<object_store::client::HttpClient> {
        Ok(object_store::client::HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for ObjectStoreConnector {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.forward(request).await.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

/// Recovers the connector's error from inside object_store's. If there is none, the request worked
/// and object_store could not use the reply.
pub(super) fn request_error(error: &object_store::Error) -> RequestError {
    let mut causes = iter::successors(Some(error as &dyn Error), |&error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<RequestError>()) {
        Some(error) => error.clone(),
        None => RequestError::new(ErrorClass::BadReply, root_cause(error)),
    }
}

/// Wraps an error so that it can pass through object_store, and [`request_error`] can recover it.
pub(super) fn store_error(error: RequestError) -> object_store::Error {
    object_store::Error::Generic { store: "credentials", source: Box::new(error) }
}

pub(super) fn form_request(url: &Url, form: &[(&str, &str)]) -> Result<HttpRequest, RequestError> {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    http::Request::post(url.as_str())
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(body.into())
        .map_err(|error| RequestError::new(ErrorClass::Rejected, error))
}
