//! Connections for a library that brings its own hyper client, with our proxies and CA roots.

use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use url::Url;

use super::error::RequestError;
use super::proxy::Proxies;
use super::tls;

/// A connector for one URL. Both kinds speak TLS where a server or a proxy asks for it.
pub(crate) enum HyperConnector {
    Direct(HttpsConnector<HttpConnector>),
    /// The connection is a `CONNECT` tunnel through a proxy.
    Tunnel(Box<HttpsConnector<Tunnel<HttpsConnector<HttpConnector>>>>),
}

impl HyperConnector {
    pub(super) async fn for_url(url: &Url, proxies: &Proxies) -> Result<Self, RequestError> {
        let needs_roots = proxies.needs_tls(url);
        let config = tls::set_up(move || tls_config(needs_roots)).await?;
        let with_tls = || {
            let builder = HttpsConnectorBuilder::new().with_tls_config(config.clone());
            builder.https_or_http().enable_http1()
        };
        let direct = with_tls().build();
        let Some(proxy) = proxies.for_hyper(url) else { return Ok(Self::Direct(direct)) };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Ok(Self::Tunnel(Box::new(with_tls().wrap_connector(tunnel))))
    }
}

/// Trusts the same roots as reqwest does, and like our client loads them only if they are needed.
fn tls_config(needs_roots: bool) -> Result<ClientConfig, rustls::Error> {
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let builder = if needs_roots {
        builder.with_platform_verifier()?
    } else {
        builder.with_root_certificates(RootCertStore::empty())
    };
    Ok(builder.with_no_client_auth())
}
