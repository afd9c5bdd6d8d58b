//! S3 and Azure: against real servers, and on scripted replies for what those cannot be made to do.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{APPLY_LOCK, TestBackends};
use crate::simulator::{Effect, Fault};
use crate::testing::{Scenario, Server, Terraform, free_port, http_client, wait_until};

fn with_aws_keys(mut scenario: Scenario, endpoint: &str) -> Scenario {
    scenario
        .set("AWS_ACCESS_KEY_ID", "reader")
        .set("AWS_SECRET_ACCESS_KEY", "right")
        .set("AWS_ENDPOINT_URL_S3", endpoint);
    scenario.set("AWS_REGION", "eu-west-1").set("AWS_EC2_METADATA_DISABLED", "true");
    scenario
}

#[tokio::test]
async fn s3_is_retried_signed_and_never_redirected() {
    let server = Scenario::empty();
    let other = Scenario::empty();
    let scenario = with_aws_keys(Scenario::empty(), &server.cloud.url());
    let listing = "<ListBucketResult><Contents><Key>env:/prod/gke.tfstate</Key>\
        <Size>2</Size><ETag>\"1\"</ETag>\
        <LastModified>2027-01-02T07:00:00Z</LastModified></Contents></ListBucketResult>";
    server.cloud.fault(
        Fault::on("list-type", Effect::reply(503, "<Error><Code>SlowDown</Code></Error>")).times(2),
    );
    server.cloud.fault(Fault::on("list-type", Effect::reply(200, listing)));
    let moved = Effect::reply(301, "")
        .with_header("location", other.cloud.url())
        .with_header("x-amz-bucket-region", "us-east-2");
    server.cloud.fault(Fault::on("", moved));

    let reader = TestBackends::new(&scenario);
    assert_eq!(reader.found("s3://states/").await, ["s3://states/env:/prod/gke.tfstate prod ."]);
    assert!(
        server.cloud.requests("")[0].header("authorization").unwrap().contains("/eu-west-1/s3/")
    );
    reader.assert_refused("s3://states/", "add ?region=us-east-2").await;
    assert_eq!(other.cloud.request_count(), 0);
}

#[tokio::test]
async fn missing_credentials_are_named_at_once() {
    let mut scenario = Scenario::empty();
    let server = Scenario::empty();
    let url = server.cloud.url();
    let reader = TestBackends::new(&scenario);
    reader.assert_refused(&format!("s3://states/?endpoint={url}"), "no credentials are set").await;
    reader.assert_refused(&format!("az://shop/states/?endpoint={url}"), "set ARM_ACCESS_KEY").await;
    assert_eq!((scenario.cloud.request_count(), server.cloud.request_count()), (2, 0));

    for variable in ["AWS_EC2_METADATA_DISABLED", "AWS_PROFILE"] {
        TestBackends::new(scenario.set(variable, "true"))
            .assert_refused(&format!("s3://states/?endpoint={url}"), variable)
            .await;
    }
}

fn seaweedfs(scenario: &Scenario, s3_port: u16, filer_port: u16) -> Server {
    let keys = [json!({"accessKey": "reader", "secretKey": "right"})];
    let actions = ["Admin", "Read", "Write", "List"];
    let identity = json!({"name": "reader", "credentials": keys, "actions": actions});
    let identities = json!({"identities": [identity]});
    scenario.write("s3.json", identities.to_string());
    let mut weed = scenario.program("weed");
    weed.args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]);
    weed.args(["-master.volumeSizeLimitMB=8", "-volume.max=100", "-volume.minFreeSpace=0"]);
    weed.args([
        "-s3",
        "-s3.config=s3.json",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
    ]);
    for (part, port) in
        [("master", free_port()), ("volume", free_port()), ("filer", filer_port), ("s3", s3_port)]
    {
        weed.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port())]);
    }
    let mut server = Server::start(&mut weed);
    server.wait_for_url(&format!("http://127.0.0.1:{s3_port}/"), |status| status == 403);
    server
}

const ON_S3: &str = r#"
terraform {
  backend "s3" {
    bucket                      = "states"
    key                         = "eu/gke.tfstate"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}

resource "terraform_data" "held" {
  input = terraform.workspace

  provisioner "local-exec" {
    command = "touch started; for i in $(seq 600); do [ -e released ] || sleep 0.1; done"
  }
}
"#;

#[tokio::test]
#[ignore = "needs terraform and seaweedfs"]
async fn s3_states_that_terraform_wrote() {
    let storage = Scenario::empty();
    let s3_port = free_port();
    let filer_port = free_port();
    let _server = seaweedfs(&storage, s3_port, filer_port);
    let bucket = format!("http://127.0.0.1:{filer_port}/buckets/states/");
    http_client().post(&bucket).send().await.unwrap().error_for_status().unwrap();
    let mut scenario = with_aws_keys(Scenario::empty(), &format!("http://127.0.0.1:{s3_port}"));
    let terraform = Terraform::init(&scenario, ON_S3);
    let reader = TestBackends::new(&scenario);

    let released = scenario.write("released", "");
    terraform.run(&["apply", "-auto-approve"]);
    terraform.run(&["workspace", "new", "prod"]);
    let both =
        ["s3://states/env:/prod/eu/gke.tfstate prod eu", "s3://states/eu/gke.tfstate default eu"];
    assert_eq!(reader.found("s3://states").await, both);
    assert_eq!(reader.found("s3://states/{,env:/*/}eu/gke.tfstate").await, both);
    let state: Value =
        serde_json::from_str(&reader.text(&reader.only("s3://states/eu/gke.tfstate").await).await)
            .unwrap();
    assert_eq!(state["resources"][0]["instances"][0]["attributes"]["input"]["value"], "default");

    let started = scenario.folder().join("started");
    std::fs::remove_file(&released).unwrap();
    std::fs::remove_file(&started).unwrap();
    let before = reader.only("s3://states/env:/").await;
    let mut apply = Server::start(&mut terraform.command(&["apply", "-auto-approve"]));
    wait_until("the apply to start", || started.exists());
    assert!(reader.only("s3://states/env:/prod").await.lock.unwrap().unwrap().is_apply());
    scenario.write("released", "");
    assert_eq!(apply.wait(), Some(0));
    assert_eq!(reader.backends.recheck(&before).await.unwrap().lock, None);
    reader.assert_replaced(&before).await;

    TestBackends::new(scenario.set("AWS_SECRET_ACCESS_KEY", "wrong"))
        .assert_refused("s3://states", "SignatureDoesNotMatch")
        .await;
}

#[tokio::test]
#[ignore = "needs azurite"]
async fn azure_blobs_by_key_and_by_signature() {
    let mut scenario = Scenario::empty();
    let port = free_port().to_string();
    let key = [7; 32];
    let mut azurite = scenario.program("azurite-blob");
    azurite.args([
        "--blobHost",
        "127.0.0.1",
        "--blobPort",
        &port,
        "--inMemoryPersistence",
        "--disableTelemetry",
        "--skipApiVersionCheck",
    ]);
    let mut server = Server::start(
        azurite.env("AZURITE_ACCOUNTS", format!("shop:{}", BASE64_STANDARD.encode(key))),
    );
    let endpoint = format!("http://127.0.0.1:{port}/shop");
    server.wait_for_url(&endpoint, |_| true);

    let signed = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        b"shop\nrwlc\nb\nsco\n\n2100-01-01\n\n\n2021-08-06\n\n",
    );
    let signature: String =
        url::form_urlencoded::byte_serialize(BASE64_STANDARD.encode(signed).as_bytes()).collect();
    let sas = format!("sv=2021-08-06&ss=b&srt=sco&sp=rwlc&se=2100-01-01&sig={signature}");
    let put = async |target: &str, body: &'static str, headers: &[(&str, &str)]| {
        let request = http_client()
            .put(format!("{endpoint}/states{target}{sas}"))
            .header("x-ms-blob-type", "BlockBlob")
            .body(body);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.send().await.unwrap().error_for_status().unwrap();
    };
    put("?restype=container&", "", &[]).await;
    put("/eu/gke.tfstate?", "default's", &[]).await;
    put(
        "/eu/gke.tfstateenv:prod?",
        "prod's",
        &[("x-ms-meta-terraformlockid", &BASE64_STANDARD.encode(APPLY_LOCK))],
    )
    .await;

    let source = |key: &str| format!("az://shop/states/{key}?endpoint={endpoint}");
    for (variable, value) in
        [("ARM_SAS_TOKEN", format!("?{sas}")), ("ARM_ACCESS_KEY", BASE64_STANDARD.encode(key))]
    {
        let reader = TestBackends::new(scenario.set(variable, value));
        let both = [
            "az://shop/states/eu/gke.tfstate default eu",
            "az://shop/states/eu/gke.tfstateenv:prod prod eu",
        ];
        assert_eq!(reader.found(&source("")).await, both);
        let [default, prod] =
            reader.list(&source("eu/gke.tfstate*")).await.unwrap().try_into().unwrap();
        assert!(default.lock == Ok(None) && prod.lock.clone().unwrap().unwrap().is_apply());
        assert_eq!(reader.text(&prod).await, "prod's");
        assert_eq!(reader.only(&source("eu/gke.tfstate")).await.revision, default.revision);
        put("/eu/gke.tfstate?", "new", &[]).await;
        reader.assert_replaced(&default).await;
    }
    TestBackends::new(scenario.set("ARM_ACCESS_KEY", BASE64_STANDARD.encode([8; 32])))
        .assert_refused(&source(""), "403: Authoriz")
        .await;
}
