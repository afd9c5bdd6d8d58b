//! Addresses, and the real `git` program against servers on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;
use crate::testing::{GitRepository, Scenario, succeeds, wait_until};

/// The header for `ci:s3/cret`.
const BASIC: &str = "Basic Y2k6czMvY3JldA==";

#[test]
fn only_https_and_ssh_addresses_are_taken() {
    for (text, shown) in [
        ("https://ci:token@git.example.com:8443/a/b.git", "https://git.example.com:8443/a/b.git"),
        ("HTTPS://token@dev.example.com/a%20b/_git/c", "https://dev.example.com/a%20b/_git/c"),
        ("ssh://a@b.example@[::1]:2022/p/r", "ssh://a@b.example@[::1]:2022/p/r"),
        (" git@git.example.com:platform/infra.git\r\n", "git@git.example.com:platform/infra.git"),
        ("alias:/srv/infra", "alias:/srv/infra"),
    ] {
        assert!(GitUrl::is_url(text));
        assert_eq!(GitUrl::parse(text).unwrap().to_string(), shown);
    }
    for text in [
        "http://git.example.com/a",
        "git://git.example.com/a",
        "file:///srv/a",
        "ext::sh -c true",
        "https:/git.example.com/a",
        "ssh://-oProxyCommand=true/a",
        "-oProxyCommand=true@git.example.com:a",
        "git@git.example.com:--upload-pack=true",
        "https://ci:a%0Ahost=b@git.example.com/a",
    ] {
        assert!(GitUrl::parse(text).is_err(), "{text}");
    }
    for text in ["--upload-pack=true", "+main", "main:other", "a..b", "v*", "main\n", "@{-1}", ""] {
        assert!(GitRef::parse(text).is_err(), "{text}");
    }
    assert!(!["infra", "./a:b", "/srv/a@b", "."].into_iter().any(GitUrl::is_url));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2048,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_address_shows_its_password(
        text in "(https://|ssh://|https:/|http://|)ci:[0-9@/:]{0,2}SECRET[@/:]{0,2}@host[:/]a.git"
    ) {
        let shown = format!("{:?}", GitUrl::parse(&text));
        prop_assert!(!shown.contains("SECRET"), "{shown}");
    }
}

async fn resolve(scenario: &Scenario, url: &str) -> Result<Revision, FetchError> {
    let git = Git::new(&scenario.environment(), GitLimits::default());
    git.resolve(&GitUrl::parse(url).unwrap(), &GitRef::parse("main").unwrap()).await
}

async fn export(scenario: &Scenario, url: &str, size: Size) -> Result<Arc<HeldFolder>, FetchError> {
    let git = Git::new(&scenario.environment(), GitLimits { size, ..GitLimits::default() });
    let cache = FolderCache::new(&scenario.folder().join("cache"));
    let revision = resolve(scenario, url).await?;
    Ok(git.files(&cache, &GitUrl::parse(url).unwrap(), &revision).await?.0)
}

#[tokio::test]
async fn a_missing_git_is_named() {
    let mut scenario = Scenario::empty();
    let error = resolve(scenario.set("PATH", "/absent"), "https://git.example.com/a").await;
    assert_eq!(error.unwrap_err().to_string(), "the git program was not found");
}

#[tokio::test]
#[ignore = "needs git"]
async fn files_are_written_as_committed_and_nothing_in_them_runs() {
    let mut scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "infra");
    let attributes = "*.tf filter=mark export-ignore ident";
    repository.commit(&[("main.tf", "$Id$\r\n"), (".gitattributes", attributes)]);
    let ran = scenario.folder().join("ran");
    let touch = format!("touch {}", ran.display());
    repository.git(&["config", "--global", "filter.mark.smudge", &touch]);
    let hook = scenario.write("hooks/post-index-change", format!("#!/bin/sh\n{touch}"));
    succeeds(scenario.program("chmod").arg("+x").arg(&hook));
    let hooks = hook.parent().unwrap().to_str().unwrap();
    repository.git(&["config", "--global", "core.hooksPath", hooks]);
    let url = repository.url;
    // Git sets this for a hook, which is a likely place to run a check from.
    scenario.set("GIT_INDEX_FILE", ran.display().to_string());

    let files = export(&scenario, &url, Size::LIMIT).await.unwrap();
    assert_eq!(fs::read_to_string(files.path.join("main.tf")).unwrap(), "$Id$\r\n");
    assert!(!ran.exists() && !files.path.join(".git").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_setting_cannot_lead_to_a_protocol_that_the_user_has_not_allowed() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "infra");
    repository.commit(&[]);
    repository.git(&["config", "--global", "--unset", "protocol.file.allow"]);
    let error = resolve(&scenario, &repository.url).await.unwrap_err();
    assert!(error.to_string().contains("transport 'file' not allowed"), "{error}");
}

#[tokio::test]
#[ignore = "needs git"]
async fn submodules_come_along_and_count_against_the_limit() {
    let scenario = Scenario::empty();
    let modules = GitRepository::new(&scenario, "modules");
    let pinned = modules.commit(&[("main.tf", "pinned")]);
    modules.commit(&[("main.tf", "later")]);
    let repository = GitRepository::new(&scenario, "infra");
    for path in ["vendor/modules", "stray", "theme"] {
        let entry = format!("160000,{pinned},{path}");
        repository.git(&["update-index", "--add", "--cacheinfo", &entry]);
    }
    let listed = "[submodule \"m\"]\npath = vendor/modules\nurl = ../modules.git\n\
                  [submodule \"t\"]\npath = theme\nurl = git://git.example.com/theme\n";
    repository.commit(&[(".gitmodules", listed)]);
    let error = export(&scenario, &repository.url, Size::LIMIT).await.unwrap_err();
    assert!(error.to_string().starts_with("its submodule theme:"), "{error}");

    repository.commit(&[(".gitmodules", &format!("{listed}update = none\n"))]);
    for size in [Size { files: 5, ..Size::LIMIT }, Size { bytes: 50, ..Size::LIMIT }] {
        assert!(export(&scenario, &repository.url, size).await.unwrap_err().is_past_limit());
    }
    assert_eq!(Size::of_folder(&scenario.folder().join("cache/drafts")), Size::default());
    let files = export(&scenario, &repository.url, Size { files: 6, ..Size::LIMIT }).await.unwrap();
    assert_eq!(fs::read_to_string(files.path.join("vendor/modules/main.tf")).unwrap(), "pinned");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_silent_server_is_waited_for_once_and_ssh_is_killed() {
    let mut scenario = Scenario::empty();
    let started = scenario.folder().join("started");
    scenario.set("GIT_SSH_COMMAND", format!("echo $$ >>{}; exec sleep 600 #", started.display()));
    let limits = GitLimits { lookup: Duration::from_secs(2), ..GitLimits::default() };
    let git = Git::new(&scenario.environment(), limits);
    for url in ["git@git.example.com:a.git", "git@git.example.com:b.git"] {
        let error = git.resolve(&GitUrl::parse(url).unwrap(), &GitRef::default()).await;
        assert_eq!(error.unwrap_err().to_string(), "git did not finish within 2s");
    }
    let started = fs::read_to_string(started).unwrap();
    let [ssh] = started.lines().collect::<Vec<_>>()[..] else { panic!("{started}") };
    wait_until("ssh to end", || {
        let state = scenario.program("ps").args(["-o", "stat=", "-p", ssh]).output().unwrap();
        state.stdout.first().is_none_or(|state| *state == b'Z')
    });
}

/// An https server that lists one branch to whoever gives the password.
struct PrivateServer {
    address: String,
    /// The `Authorization` header of each request that had one.
    logins: Arc<Mutex<Vec<String>>>,
}

impl PrivateServer {
    /// With `moved_to`, it sends whoever gives the password on to that server.
    fn start(scenario: &Scenario, moved_to: Option<String>) -> Self {
        let file = |name| scenario.folder().join(name);
        let certificate = CertificateDer::from_pem_file(file("certificate.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(file("key.pem")).unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let config = rustls::ServerConfig::builder_with_provider(provider.into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let logins = Arc::<Mutex<Vec<_>>>::default();
        let seen = Arc::clone(&logins);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let session = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
                let mut stream = rustls::StreamOwned::new(session, socket);
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let login = head.iter().find_map(|line| line.strip_prefix("Authorization: "));
                seen.lock().unwrap().extend(login.map(str::to_owned));
                _ = stream.write_all(Self::reply(login, moved_to.as_deref()).as_bytes());
            }
        });
        Self { address, logins }
    }

    fn reply(login: Option<&str>, moved_to: Option<&str>) -> String {
        let status = match (login, moved_to) {
            (Some(BASIC), None) => "200 OK".to_owned(),
            (Some(BASIC), Some(server)) => format!(
                "302 Found\r\nLocation: https://{server}/a/info/refs?service=git-upload-pack"
            ),
            _ => "401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"".to_owned(),
        };
        let body = format!("{}\trefs/heads/main\n", "1".repeat(40));
        let headers = format!("Content-Length: {}\r\nConnection: close", body.len());
        format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}")
    }
}

#[tokio::test]
#[ignore = "needs git and openssl"]
async fn a_login_in_the_address_reaches_its_own_server_and_nothing_else() {
    let mut scenario = Scenario::empty();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem \
                   -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    succeeds(scenario.program("openssl").args(request.split(' ')));
    scenario.write(".gitconfig", "[credential]\nhelper = store\n");
    let trace = scenario.folder().join("trace");
    let certificate = scenario.folder().join("certificate.pem").display().to_string();
    scenario.set("GIT_SSL_CAINFO", certificate).set("GIT_TRACE", trace.display().to_string());
    let server = PrivateServer::start(&scenario, None);
    let moved = PrivateServer::start(&scenario, Some(server.address.clone()));
    let with = async |login: &str, server: &PrivateServer| {
        resolve(&scenario, &format!("https://{login}{}/a", server.address)).await
    };

    with("ci:s3%2Fcret@", &moved).await.unwrap_err();
    assert_eq!(*moved.logins.lock().unwrap(), [BASIC]);
    assert!(server.logins.lock().unwrap().is_empty());
    with("ci:s3%2Fcret@", &server).await.unwrap();
    assert!(!scenario.folder().join(".git-credentials").exists());

    for login in ["", "ci:old-cret@", "lone-cret@"] {
        let error = with(login, &server).await.unwrap_err();
        assert!(error.fix().contains("renew it"), "{error}");
        assert!(!error.to_string().contains("cret"), "{error}");
    }
    // A lone token is sent as the user's name.
    assert_eq!(server.logins.lock().unwrap().last().unwrap(), "Basic bG9uZS1jcmV0Og==");
    // The trace has the arguments of every program that ran.
    assert!(!fs::read_to_string(trace).unwrap().contains("cret"));

    // A token that the user's own helper holds is used from the moment that it is there.
    scenario.write(".git-credentials", format!("https://ci:s3%2Fcret@{}\n", server.address));
    with("", &server).await.unwrap();
    with("ci@", &server).await.unwrap();
}
