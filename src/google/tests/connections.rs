//! Proxies and TLS, for the shared client and for a service-account key's own connection.

use std::net::SocketAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};

use super::client;
use super::credentials::{PRIVATE_KEY, service_account, without_token};
use crate::http::ErrorClass;
use crate::testing::{PROJECT, Scenario};

/// Accepts one `CONNECT`, joins it to `server` whatever host it names, and returns its head.
async fn tunnel_once(proxy: TcpListener, server: String) -> String {
    let mut client = BufStream::new(proxy.accept().await.unwrap().0);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
    client.flush().await.unwrap();
    let mut server = TcpStream::connect(server).await.unwrap();
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    head
}

#[tokio::test]
async fn a_keys_token_request_is_tunnelled_through_the_proxy() {
    let mut scenario = without_token();
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    scenario.set("HTTP_PROXY", format!("me:p%40ss@{}", proxy.local_addr().unwrap()));
    scenario.set("GOOGLE_CREDENTIALS", service_account("http://oauth.invalid").to_string());
    let tunnel = tokio::spawn(tunnel_once(proxy, scenario.cloud.url().replace("http://", "")));

    client(&scenario).clusters(PROJECT).await.unwrap();
    let head = tunnel.await.unwrap();
    assert!(head.starts_with("CONNECT oauth.invalid:80 "), "{head}");
    assert!(head.contains(&format!("Basic {}", BASE64_STANDARD.encode("me:p@ss"))), "{head}");
}

/// Starts a TLS server whose certificate no CA has issued.
fn untrusted_server() -> SocketAddr {
    let key = PrivatePkcs8KeyDer::from(BASE64_STANDARD.decode(&*PRIVATE_KEY).unwrap());
    let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key.into()).unwrap();
    let identity = CertifiedKey::new(vec![b"not a certificate".to_vec().into()], key);
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    let config = Arc::new(config);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // The client breaks the handshake off, so this always fails.
            _ = ServerConnection::new(config.clone()).unwrap().complete_io(&mut stream);
        }
    });
    address
}

#[tokio::test]
async fn an_untrusted_certificate_is_final_and_names_its_cure() {
    let url = format!("https://{}", untrusted_server());
    let mut for_call = Scenario::empty();
    for_call.set("GOOGLE_CONTAINER_CUSTOM_ENDPOINT", format!("{url}/v1/"));
    let mut for_token = without_token();
    for_token.set("GOOGLE_CREDENTIALS", service_account(&url).to_string());

    for (scenario, class) in
        [(for_call, ErrorClass::Rejected), (for_token, ErrorClass::Unauthenticated)]
    {
        let error = client(&scenario).clusters(PROJECT).await.unwrap_err();
        assert_eq!(error.class(), class, "{error}");
        assert!(error.to_string().contains("cannot trust 127.0.0.1"), "{error}");
        assert!(error.fix().contains("SSL_CERT_FILE"));
    }
}
