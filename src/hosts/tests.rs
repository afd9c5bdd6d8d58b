//! Tokens and service discovery, on scripted replies.

use serde_json::json;

use super::*;
use crate::google::tests::{limited, quick};
use crate::simulator::{Effect, Fault};
use crate::testing::Scenario;

fn hosts(scenario: &Scenario) -> Hosts {
    Hosts::new(limited(scenario, quick()).http().clone(), scenario.environment())
}

async fn token(scenario: &Scenario) -> Option<String> {
    let host = "https://my-registry.example.com".parse().unwrap();
    let header = hosts(scenario).host(&host, None).await.authorization?;
    Some(header.to_str().unwrap().replace("Bearer ", ""))
}

#[tokio::test]
async fn each_place_for_a_token_beats_the_one_before() {
    let mut scenario = Scenario::empty();
    let xdg = scenario.folder().join("xdg").display().to_string();
    scenario.set("XDG_CONFIG_HOME", xdg).set("TF_TOKEN_other_example_com", "another host's");
    assert_eq!(token(&scenario).await, None);

    let in_hcl = |token: &str| {
        format!(
            "\u{feff}plugin_cache_dir = \"$HOME/cache\"\r\n\
             provider_installation {{\r\n dev_overrides {{\r\n \"a/b\" = \"/x\"\r\n }}\r\n}}\r\n\
             credentials \"My-Registry.example.com:443\" {{\r\n token = \"{token}\"\r\n}}\r\n"
        )
    };
    let files = ["xdg/opentofu/tofurc", ".tofurc", ".terraformrc", ".terraform.d/a.tfrc"];
    for file in files {
        scenario.write(file, in_hcl(file));
        assert_eq!(token(&scenario).await.unwrap(), file);
    }
    let saved = json!({"credentials": {"my-registry.example.com": {"token": "login"}}});
    scenario.write(".terraform.d/credentials.tfrc.json", saved.to_string());
    assert_eq!(token(&scenario).await.unwrap(), "login");

    let named = scenario.write("named.rc", in_hcl("named")).display().to_string();
    assert_eq!(token(scenario.set("TF_CLI_CONFIG_FILE", named)).await.unwrap(), "named");
    scenario.set("TF_TOKEN_my__registry_example_com", "variable");
    assert_eq!(token(&scenario).await.unwrap(), "variable");
}

#[tokio::test]
async fn a_broken_file_is_named_and_not_quoted() {
    let scenario = Scenario::empty();
    scenario.write(".terraformrc", "credentials \"a.example\" {\n  token = SECRET-1 2\n}");
    let fix = hosts(&scenario).host(&"https://a.example".parse().unwrap(), None).await.token_fix;
    assert!(fix.contains(".terraformrc has a syntax error on line 2"), "{fix}");
    assert!(!fix.contains("SECRET"));
}

#[tokio::test]
async fn a_service_on_another_server_does_not_get_the_hosts_token() {
    let scenario = Scenario::empty();
    let elsewhere = Scenario::empty();
    let services = json!({"near.v1": "../api/", "far.v1": elsewhere.cloud.url()});
    scenario.cloud.fault(Fault::on(".well-known", Effect::reply(200, services.to_string())));
    let host: Url = scenario.cloud.url().parse().unwrap();
    let hosts = hosts(&scenario);
    let find = async |id| hosts.service(&host, id, Some("own")).await.unwrap();

    let near = find("near.v1").await.unwrap();
    assert!(near.has_token() && near.url.path() == "/api/");
    assert!(!find("far.v1").await.unwrap().has_token());
    assert!(find("absent.v1").await.is_none());
}
