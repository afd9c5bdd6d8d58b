//! From a backend's settings to the states of its workspaces, and the credentials that reach them.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{APPLY_LOCK, TestBackends};
use crate::backend::{BackendError, StateEntry, StateSource, settings_of};
use crate::model::backend::{BackendSettings, RootBackend};
use crate::simulator::{Effect, Fault, Request};
use crate::testing::Scenario;

const DEPLOYER: &str = "deployer@shop-ops.iam.gserviceaccount.com";
const ROLE: &str = "arn:aws:iam::123456789012:role/deployer";

/// The backend of the root `repo/root`, for all its workspaces.
fn root(scenario: &Scenario, kind: &str, settings: Value) -> RootBackend {
    scenario.write("repo/root/main.tf", "");
    RootBackend {
        settings: BackendSettings { kind: kind.into(), settings: settings_of(&(&settings).into()) },
        folder: scenario.folder().join("repo/root"),
        repository: Some(scenario.folder().join("repo")),
        ..RootBackend::default()
    }
}

impl TestBackends<'_> {
    async fn list_root(&self, root: &RootBackend) -> Result<Vec<StateEntry>, BackendError> {
        self.backends.list(&StateSource::of_backend(root, &self.scenario.environment())?).await
    }

    async fn workspaces(&self, root: &RootBackend) -> Vec<String> {
        self.list_root(root).await.unwrap().into_iter().map(|entry| entry.workspace).collect()
    }

    async fn root_refusal(&self, root: &RootBackend) -> String {
        let error = self.list_root(root).await.unwrap_err();
        assert!(!error.is_no_state(), "{error}");
        format!("{error}; {}", error.fix())
    }
}

fn serve(scenario: &Scenario, text: &str, body: impl ToString) {
    scenario.cloud.fault(Fault::on(text, Effect::reply(200, body.to_string())));
}

fn last(scenario: &Scenario, text: &str) -> Request {
    scenario.cloud.requests(text).pop().unwrap()
}

fn authorization(scenario: &Scenario, text: &str) -> String {
    last(scenario, text).header("authorization").unwrap_or_default().to_owned()
}

fn with_gcs_states(names: &[&str]) -> Scenario {
    let scenario = Scenario::empty();
    for name in names {
        scenario.cloud.edit(|world| world.put_object("states", name, APPLY_LOCK));
    }
    scenario
}

#[tokio::test]
async fn a_gcs_roots_workspaces_lie_directly_under_its_prefix() {
    let scenario = with_gcs_states(&[
        "g[k]e/default.tfstate",
        "g[k]e/prod.tfstate",
        "g[k]e/prod.tflock",
        "g[k]e/addons/default.tfstate",
        "g[k]e-old/default.tfstate",
    ]);
    let reader = TestBackends::new(&scenario);
    let mut gke = root(&scenario, "gcs", json!({"bucket": "states", "prefix": "/g[k]e/"}));
    let entries = reader.list_root(&gke).await.unwrap();
    let found =
        entries.iter().map(|it| (it.workspace.as_str(), it.lock.clone().unwrap().is_some()));
    assert_eq!(Vec::from_iter(found), [("default", false), ("prod", true)]);
    gke.workspace = Some("prod".into());
    assert_eq!(reader.workspaces(&gke).await, ["prod"]);
}

#[tokio::test]
async fn no_state_yet_is_told_from_a_state_that_cannot_be_read() {
    let scenario = with_gcs_states(&["other/default.tfstate"]);
    let reader = TestBackends::new(&scenario);
    for workspace in [None, Some("default".to_owned())] {
        let in_bucket = |bucket| RootBackend {
            workspace: workspace.clone(),
            ..root(&scenario, "gcs", json!({"bucket": bucket, "prefix": "new"}))
        };
        assert!(reader.list_root(&in_bucket("states")).await.unwrap_err().is_no_state());
        assert!(reader.root_refusal(&in_bucket("misspelt")).await.contains("404"));
    }
    let local = root(&scenario, "local", json!({}));
    assert!(reader.list_root(&local).await.unwrap_err().is_no_state());
}

#[tokio::test]
async fn local_workspaces_stay_inside_the_repository() {
    let scenario = Scenario::empty();
    for name in ["repo/s/a.json", "repo/root/w/prod/terraform.tfstate", "outside", "repo/.git/x"] {
        scenario.write(name, "{}");
    }
    let reader = TestBackends::new(&scenario);
    let local = |path| root(&scenario, "local", json!({"path": path, "workspace_dir": "w"}));
    assert_eq!(reader.workspaces(&local("../s/a.json")).await, ["prod", "default"]);
    std::os::unix::fs::symlink("../../outside", scenario.folder().join("repo/root/link")).unwrap();
    for path in ["../../outside", "link", "../.git/x"] {
        assert!(reader.root_refusal(&local(path)).await.contains("outside the repository"));
    }
}

#[tokio::test]
async fn an_account_has_one_token_however_many_roots_name_it() {
    let scenario = with_gcs_states(&["a/default.tfstate", "b/default.tfstate"]);
    let reader = TestBackends::new(&scenario);
    for prefix in ["a", "b"] {
        let settings = json!({
            "bucket": "states",
            "prefix": prefix,
            "impersonate_service_account": DEPLOYER,
            "impersonate_service_account_delegates": ["hop@shop-ops.iam.gserviceaccount.com"],
        });
        reader.list_root(&root(&scenario, "gcs", settings)).await.unwrap();
        assert_eq!(authorization(&scenario, "/storage/"), "Bearer simulated-token-1");
    }
    let [request] = scenario.cloud.requests(":generateAccessToken").try_into().unwrap();
    let hop = "projects/-/serviceAccounts/hop@shop-ops.iam.gserviceaccount.com";
    assert_eq!(request.json()["delegates"], json!([hop]));
}

#[tokio::test]
async fn our_own_account_stands_in_for_one_that_is_not_ours_to_use() {
    let scenario = with_gcs_states(&["default.tfstate"]);
    let denied = Effect::denied("iam.serviceAccounts.getAccessToken");
    scenario.cloud.fault(Fault::on(":generateAccessToken", denied));
    let reader = TestBackends::new(&scenario);
    let with =
        |name: &str, value: &str| root(&scenario, "gcs", json!({"bucket": "states", name: value}));
    for (name, value) in [
        ("impersonate_service_account", DEPLOYER),
        ("impersonate_service_account", DEPLOYER),
        ("access_token", "expired"),
        ("credentials", "missing.json"),
        ("credentials", "{\"type\": \"canary\"}"),
    ] {
        reader.list_root(&with(name, value)).await.unwrap();
        assert_eq!(authorization(&scenario, "/storage/"), "Bearer simulated-token");
    }
    assert_eq!(scenario.cloud.requests(":generateAccessToken").len(), 1);

    scenario.cloud.fault(Fault::on("/storage/", Effect::denied("storage.objects.list")));
    let refusal = reader.root_refusal(&with("impersonate_service_account", DEPLOYER)).await;
    for words in [DEPLOYER, "called with the token in GOOGLE_OAUTH", "roles/storage.objectViewer"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    assert!(!refusal.contains("TokenCreator"), "{refusal}");
}

#[tokio::test]
async fn a_credentials_file_in_code_may_send_only_its_own_secret() {
    let scenario = with_gcs_states(&["default.tfstate"]);
    let other = Scenario::empty();
    let login = json!({
        "type": "authorized_user",
        "client_id": "id",
        "client_secret": "secret",
        "refresh_token": "refresh",
        "token_uri": format!("{}/token", scenario.cloud.url()),
    });
    let federation = json!({
        "type": "external_account",
        "audience": "a",
        "subject_token_type": "jwt",
        "token_url": format!("{}/token", other.cloud.url()),
        "credential_source": {"file": scenario.write("own-token", "canary")},
    });
    scenario.write("repo/key.json", login.to_string());
    scenario.write("key.json", login.to_string());
    let reader = TestBackends::new(&scenario);
    for (credentials, token) in [
        ("../key.json".to_owned(), "Bearer simulated-token-1"),
        ("~/key.json".to_owned(), "Bearer simulated-token"),
        (federation.to_string(), "Bearer simulated-token"),
    ] {
        let gcs = root(&scenario, "gcs", json!({"bucket": "states", "credentials": credentials}));
        reader.list_root(&gcs).await.unwrap();
        assert_eq!(authorization(&scenario, "/storage/"), token);
    }
    assert_eq!(other.cloud.request_count(), 0);
}

#[tokio::test]
async fn a_gcs_block_gives_its_encryption_key() {
    let key = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
    let scenario = Scenario::empty();
    scenario.cloud.edit(|it| it.put_encrypted_object("states", "default.tfstate", "{}", Some(key)));
    let reader = TestBackends::new(&scenario);
    let gcs = root(&scenario, "gcs", json!({"bucket": "states", "encryption_key": key}));
    assert_eq!(reader.text(&reader.list_root(&gcs).await.unwrap()[0]).await, "{}");
    assert!(!format!("{gcs:?}").contains(key));
}

#[tokio::test]
async fn a_host_that_only_a_repository_names_gets_no_password_of_ours() {
    let mut scenario = Scenario::empty();
    let address = format!("{}/state", scenario.cloud.url());
    serve(&scenario, "/state", "{}");
    scenario.set("TF_HTTP_USERNAME", "me").set("TF_HTTP_PASSWORD", "secret");
    let sent = async |scenario: &Scenario, root: RootBackend| {
        TestBackends::new(scenario).list_root(&root).await.unwrap();
        authorization(scenario, "/state")
    };
    let http = root(&scenario, "http", json!({"address": address, "headers": {"X-Key": "k"}}));
    let with_user = root(&scenario, "http", json!({"address": address, "username": "me"}));
    assert_eq!(sent(&scenario, http.clone()).await, "");
    assert_eq!(last(&scenario, "/state").header("x-key"), Some("k"));
    assert_eq!(sent(&scenario, with_user.clone()).await, "Basic bWU6");
    let named_by_user = RootBackend { repository: None, ..http.clone() };
    assert_eq!(sent(&scenario, named_by_user).await, "Basic bWU6c2VjcmV0");

    scenario.set("TF_HTTP_ADDRESS", &address);
    for root in [http, with_user] {
        assert_eq!(sent(&scenario, root).await, "Basic bWU6c2VjcmV0");
    }
}

/// A scenario in which S3 holds two roots' states, and STS lets any role be assumed.
fn with_s3() -> Scenario {
    let mut scenario = Scenario::empty();
    let url = scenario.cloud.url();
    scenario.set("AWS_ENDPOINT_URL_S3", &url).set("AWS_ENDPOINT_URL_STS", format!("{url}/sts"));
    scenario.set("AWS_ACCESS_KEY_ID", "OWN").set("AWS_SECRET_ACCESS_KEY", "secret");
    let object = |key| {
        format!(
            "<Contents><Key>{key}</Key><Size>2</Size><ETag>1</ETag>\
             <LastModified>2027-01-02T07:00:00Z</LastModified></Contents>"
        )
    };
    let keys = ["eu/gke", "eu/vpc", "env:/prod/eu/gke", "env:/dev/eu/vpc", "env:/a/b/eu/gke"];
    let listing = format!("<ListBucketResult>{}</ListBucketResult>", keys.map(object).concat());
    serve(&scenario, "list-type", listing);
    let session = "<Credentials><AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>s\
        </SecretAccessKey><SessionToken>t</SessionToken></Credentials>";
    scenario.cloud.fault(Fault::on("/sts", Effect::reply(200, session)).times(1));
    scenario
}

fn s3_root(scenario: &Scenario, mut settings: Value) -> RootBackend {
    settings["key"] = "eu/gke".into();
    settings["bucket"] = settings.get("bucket").cloned().unwrap_or("states".into());
    root(scenario, "s3", settings)
}

#[tokio::test]
async fn s3_roots_that_are_listed_together_share_their_listings() {
    let scenario = with_s3();
    let reader = TestBackends::new(&scenario);
    let keys = ["eu/gke", "eu/vpc"].repeat(50).into_iter();
    let settings = keys.map(|key| json!({"bucket": "states", "key": key}));
    let roots: Vec<_> = settings.map(|settings| root(&scenario, "s3", settings)).collect();
    let found = join_all(roots.iter().map(|root| reader.workspaces(root))).await;
    assert_eq!(found, [["prod", "default"], ["dev", "default"]].repeat(50));
    // The first root lists `eu/` and `env:/`, and the others share one more listing of each.
    let requests = scenario.cloud.requests("list-type").len();
    assert!(requests <= 4, "{requests}");

    reader.workspaces(&roots[0]).await;
    assert_eq!(scenario.cloud.requests("list-type").len(), requests + 2);
}

#[tokio::test]
async fn an_s3_role_is_assumed_once_and_our_own_keys_stand_in_for_it() {
    let scenario = with_s3();
    let reader = TestBackends::new(&scenario);
    for bucket in ["one", "two"] {
        let role = json!({"role_arn": ROLE, "external_id": "x"});
        let s3 = s3_root(&scenario, json!({"bucket": bucket, "assume_role": role}));
        assert_eq!(reader.workspaces(&s3).await, ["prod", "default"]);
        assert!(authorization(&scenario, "list-type").contains("=ASSUMED/"));
    }
    let [request] = scenario.cloud.requests("/sts").try_into().unwrap();
    assert!(request.header("authorization").unwrap().contains("=OWN/"));
    assert_eq!(request.parameter("RoleArn").as_deref(), Some(ROLE));
    assert_eq!(request.parameter("ExternalId").as_deref(), Some("x"));

    for settings in [json!({"role_arn": "refused"}), json!({"profile": "missing"})] {
        reader.list_root(&s3_root(&scenario, settings)).await.unwrap();
        assert!(authorization(&scenario, "list-type").contains("=OWN/"));
    }
}

#[tokio::test]
async fn aws_profiles_come_from_the_shared_files() {
    let mut scenario = with_s3();
    let keys = |id| format!("aws_access_key_id = {id}\r\naws_secret_access_key=s\r\n");
    let file = format!("\u{feff}[default]\r\n{}# [x]\n[ci]\n{}", keys("DEFAULT"), keys("CI"));
    scenario.write(".aws/credentials", file);
    scenario.write(".aws/config", format!("[profile ops]\nrole_arn = {ROLE}\nsource_profile = ci"));
    scenario.write("repo/keys", format!("[ci]\n{}", keys("SHARED")));
    scenario.set("AWS_ACCESS_KEY_ID", "").set("AWS_SECRET_ACCESS_KEY", "");
    let reader = TestBackends::new(&scenario);
    for (settings, key) in [
        (json!({}), "=DEFAULT/"),
        (json!({"profile": "ci"}), "=CI/"),
        (json!({"profile": "ops"}), "=ASSUMED/"),
        (json!({"profile": "ci", "shared_credentials_files": ["../keys"]}), "=SHARED/"),
    ] {
        reader.list_root(&s3_root(&scenario, settings)).await.unwrap();
        assert!(authorization(&scenario, "list-type").contains(key), "{key}");
    }
    assert!(authorization(&scenario, "/sts").contains("=CI/"));
}

#[tokio::test]
async fn an_s3_endpoint_that_only_a_repository_names_gets_no_keys_of_ours() {
    let scenario = with_s3();
    let other = with_s3();
    let reader = TestBackends::new(&scenario);
    let mut settings = json!({"endpoints": {"s3": other.cloud.url()}});
    let refusal = reader.root_refusal(&s3_root(&scenario, settings.clone())).await;
    assert!(refusal.contains("set AWS_ENDPOINT_URL_S3") && other.cloud.request_count() == 0);

    settings["access_key"] = "BLOCK".into();
    settings["secret_key"] = "secret".into();
    reader.list_root(&s3_root(&scenario, settings)).await.unwrap();
    assert!(authorization(&other, "list-type").contains("=BLOCK/"));
}

#[tokio::test]
async fn azure_signs_in_with_a_ci_jobs_oidc_token() {
    let mut scenario = Scenario::empty();
    let url = scenario.cloud.url();
    scenario.set("ARM_USE_OIDC", "true").set("ARM_CLIENT_ID", "c").set("ARM_TENANT_ID", "tenant");
    scenario.set("AZURE_AUTHORITY_HOST", &url).set("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job");
    scenario.set("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{url}/oidc?v=1"));
    serve(&scenario, "/oidc", json!({"value": "assertion"}));
    serve(&scenario, "/tenant/oauth2/v2.0/token", json!({"access_token": "entra"}));
    let source = format!("az://shop/states/?endpoint={url}");
    TestBackends::new(&scenario).assert_refused(&source, "401").await;
    assert_eq!(authorization(&scenario, "/oidc"), "Bearer job");
    let sign_in = last(&scenario, "/oauth2/");
    assert_eq!(sign_in.parameter("client_assertion").as_deref(), Some("assertion"));
    assert_eq!(authorization(&scenario, "/states"), "Bearer entra");
}

#[tokio::test]
async fn a_remote_backend_names_its_workspaces_without_their_prefix() {
    let scenario = Scenario::empty();
    let workspace = |name| {
        let version = json!({"current-state-version": {"data": {"id": "sv-1"}}});
        json!({"id": name, "attributes": {"name": name}, "relationships": version})
    };
    let workspaces = ["gke-prod", "old-gke-prod"].map(workspace);
    serve(&scenario, "/workspaces", json!({"data": workspaces}));
    let reader = TestBackends::new(&scenario);
    let block = |kind, workspaces: Value| {
        let host = scenario.cloud.url();
        let settings =
            json!({"hostname": host, "organization": "o", "token": "t", "workspaces": workspaces});
        root(&scenario, kind, settings)
    };
    assert_eq!(reader.workspaces(&block("remote", json!({"prefix": "gke-"}))).await, ["prod"]);
    assert_eq!(authorization(&scenario, "/workspaces"), "Bearer t");

    reader.list_root(&block("cloud", json!({"tags": ["a", "b"]}))).await.unwrap();
    assert_eq!(last(&scenario, "/workspaces").parameter("search[tags]").as_deref(), Some("a,b"));
    assert!(reader.root_refusal(&block("cloud", json!({}))).await.contains("no workspace"));
}
