//! States that OpenTofu encrypted. Real OpenTofu wrote those in `tests/fixtures/encrypted`.

use std::fs;
use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gke_drift::testing::{
    Effect, Fault, SSH, STATE_FILE, Scenario, in_repository, succeeds, terraform_prefix,
};
use serde_json::{Value, json};

use crate::binary::Binary;

const PASSPHRASE: &str = "canary-passphrase-5d1c";
const KMS_KEY: &str = "projects/shop-ops/locations/eu/keyRings/tofu/cryptoKeys/state";
const TARGET: &str = "state { method = method.aes_gcm.main }";

const DEFAULTS: &str = r#"
key_provider "pbkdf2" "main" { passphrase = "canary-passphrase-5d1c" }
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
"#;
const SHORT_KEY_AND_AAD: &str = r#"
key_provider "pbkdf2" "main" {
  passphrase    = "canary-passphrase-5d1c"
  hash_function = "sha256"
  iterations    = 200000
  key_length    = 16
}
method "aes_gcm" "main" {
  keys = key_provider.pbkdf2.main
  aad  = [1, 2, 255]
}
"#;
const CHAIN_AND_ALIAS: &str = r#"
key_provider "pbkdf2" "first" {
  passphrase = "canary-passphrase-5d1c"
  iterations = 200000
}
key_provider "pbkdf2" "main" {
  chain                    = key_provider.pbkdf2.first
  iterations               = 200000
  key_length               = 24
  encrypted_metadata_alias = "team"
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
"#;
const CASES: [(&str, &str); 3] =
    [("defaults", DEFAULTS), ("aad", SHORT_KEY_AND_AAD), ("chain", CHAIN_AND_ALIAS)];

fn fixture(name: &str) -> Value {
    let path = in_repository(&format!("tests/fixtures/encrypted/{name}.tfstate"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The state declares the SSH rule alone, which is open in the cloud.
fn with_state(state: &Value) -> Scenario {
    let scenario = Scenario::with_ssh_open();
    scenario.write(STATE_FILE, state.to_string());
    scenario
}

fn has_read_the_rule(report: &Value) -> bool {
    let mut findings = report["findings"].as_array().unwrap().iter();
    report["complete"] == true
        && findings.any(|it| it["resource"] == SSH && it["kind"] == "changed")
}

#[track_caller]
fn assert_read(scenario: &Scenario, arguments: &[&str]) {
    let report = scenario.check(arguments).report();
    assert!(has_read_the_rule(&report), "{report:#}");
}

#[track_caller]
fn assert_gap(scenario: &Scenario, arguments: &[&str], words: &[&str]) {
    let outcome = scenario.check(arguments);
    let gaps = outcome.report()["gaps"].to_string();
    assert!(words.iter().all(|words| gaps.contains(words)), "{gaps}");
    assert!(!format!("{outcome:?}").contains("canary") && !gaps.contains("--state"), "{outcome:?}");
}

fn metadata(state: &Value) -> Value {
    let encoded = state["meta"]["key_provider.pbkdf2.main"].as_str().unwrap();
    serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

fn with_metadata(mut state: Value, name: &str, metadata: &Value) -> Value {
    state["meta"] = json!({name: BASE64_STANDARD.encode(metadata.to_string())});
    state
}

#[test]
fn the_variable_alone_opens_each_kind_of_state() {
    for (name, config) in CASES {
        let mut scenario = with_state(&fixture(name));
        assert_read(scenario.set("TF_ENCRYPTION", config.replace('\n', "\r\n")), &[]);
    }
}

#[test]
fn the_code_gives_the_key_and_the_variable_overrides_it() {
    let mut scenario = with_state(&fixture("defaults"));
    let rotated = r#"
        variable "passphrase" { sensitive = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "new" { passphrase = "a passphrase that is not yet in use" }
            key_provider "pbkdf2" "main" { passphrase = var.passphrase }
            method "aes_gcm" "new" { keys = key_provider.pbkdf2.new }
            method "aes_gcm" "old" { keys = key_provider.pbkdf2.main }
            state {
              method = method.aes_gcm.new
              fallback { method = method.aes_gcm.old }
            }
          }
        }"#;
    scenario.write("main.tofu", rotated);
    let code = ["--code", "."];
    assert_gap(&scenario, &code, &["`passphrase` is not known", "set TF_ENCRYPTION"]);
    let is_read = |scenario: &Scenario| scenario.check(&code).report()["gaps"] == json!([]);
    assert!(is_read(scenario.set("TF_VAR_passphrase", PASSPHRASE)));

    scenario.set("TF_VAR_passphrase", "canary-that-is-wrong");
    assert_gap(&scenario, &code, &["the key of key_provider.pbkdf2.main does not decrypt"]);
    let right = json!({"key_provider": {"pbkdf2": {"main": {"passphrase": PASSPHRASE}}}});
    assert!(is_read(scenario.set("TF_ENCRYPTION", right.to_string())));
}

#[test]
fn the_daemon_reads_an_encrypted_state() {
    let mut scenario = with_state(&fixture("aad"));
    let daemon = scenario.set("TF_ENCRYPTION", SHORT_KEY_AND_AAD).serve(&[]);
    daemon.wait_for_report("the rule", has_read_the_rule);
}

#[test]
fn a_state_that_stays_shut_says_why() {
    let state = fixture("aad");
    let edited = |name: &str, value: Value| {
        let mut state = state.clone();
        state[name] = value;
        state
    };
    let with_parameter = |name: &str, value: u64| {
        let mut parameters = metadata(&state);
        parameters[name] = value.into();
        with_metadata(state.clone(), "key_provider.pbkdf2.main", &parameters)
    };
    let by = |name| with_metadata(state.clone(), name, &json!({}));
    let external = r#"key_provider "external" "x" { command = ["touch", "canary"] }"#;
    let looped = r#"key_provider "pbkdf2" "main" { chain = key_provider.pbkdf2.main }"#;
    for (state, config, words) in [
        (state.clone(), "", "no such key is configured"),
        (state.clone(), DEFAULTS, "any `aad`"),
        (state.clone(), "key_provider \"canary", "TF_ENCRYPTION is malformed at line"),
        (state.clone(), looped, "has no end"),
        (edited("serial", json!(999)), SHORT_KEY_AND_AAD, "serial or lineage"),
        (edited("encrypted_data", json!("AAAA")), SHORT_KEY_AND_AAD, "is damaged"),
        (edited("encryption_version", json!("v1")), SHORT_KEY_AND_AAD, "only v0 is known"),
        (with_parameter("iterations", 1 << 40), SHORT_KEY_AND_AAD, "past the limit"),
        (with_parameter("key_length", 1 << 40), SHORT_KEY_AND_AAD, "past the limit"),
        (with_parameter("iterations", 0), SHORT_KEY_AND_AAD, "is damaged"),
        (by("key_provider.aws_kms.x"), "", "aws_kms, which is not supported"),
        (by("key_provider.external.x"), external, "runs none"),
    ] {
        assert_gap(with_state(&state).set("TF_ENCRYPTION", config), &[], &[words]);
    }
}

/// OpenTofu has no setting that points it at another Cloud KMS, so this wraps the key of a state
/// that it wrote with a passphrase.
#[test]
fn cloud_kms_unwraps_the_key() {
    let state = fixture("aad");
    let salt = BASE64_STANDARD.decode(metadata(&state)["salt"].as_str().unwrap()).unwrap();
    let rounds = NonZeroU32::new(200_000).unwrap();
    let mut key = vec![0; 16];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, &salt, PASSPHRASE.as_bytes(), &mut key);
    let wrapped = json!({"ciphertext": BASE64_STANDARD.encode("wrapped")});
    let mut scenario = with_state(&with_metadata(state, "key_provider.gcp_kms.main", &wrapped));
    let secrets = [(b"wrapped".to_vec(), key)].into();
    scenario.cloud.edit(|world| world.kms_keys.insert(KMS_KEY.to_owned(), secrets));
    let config = json!({
        "key_provider": {"gcp_kms": {"main": {
            "kms_encryption_key": KMS_KEY,
            "impersonate_service_account": "keys@shop-ops.iam.gserviceaccount.com",
        }}},
        "method": {"aes_gcm": {"main": {
            "keys": "${key_provider.gcp_kms.main}",
            "aad": [1, 2, 255],
        }}},
    });
    assert_read(scenario.set("TF_ENCRYPTION", config.to_string()), &[]);
    let [call] = scenario.cloud.requests(":decrypt").try_into().unwrap();
    assert_eq!(call.header("authorization"), Some("Bearer simulated-token-1"));

    let permission = "cloudkms.cryptoKeyVersions.useToDecrypt";
    scenario.cloud.fault(Fault::on(":decrypt", Effect::denied(permission)));
    assert_gap(&scenario, &[], &[permission, KMS_KEY, "roles/cloudkms.cryptoKeyDecrypter"]);
}

/// With `UPDATE_ENCRYPTED=1`, the states replace the fixtures.
#[test]
#[ignore = "needs tofu"]
fn what_opentofu_encrypts_today_is_read() {
    for (name, config) in CASES {
        let mut scenario = Scenario::with_ssh_open();
        let mut plain = scenario.state();
        plain["resources"] = json!([scenario.forget(SSH)]);
        scenario.write("plain.json", plain.to_string());
        fs::remove_file(scenario.folder().join(STATE_FILE)).unwrap();
        scenario.set("TF_ENCRYPTION", format!("{config}{TARGET}"));
        let mut tofu = scenario.program(terraform_prefix().join("bin/tofu"));
        succeeds(tofu.args(["state", "push", "plain.json"]));

        let state = fs::read_to_string(scenario.folder().join(STATE_FILE)).unwrap();
        assert!(state.contains("encrypted_data") && !state.contains("allow-ssh"));
        assert_read(&scenario, &[]);
        if std::env::var_os("UPDATE_ENCRYPTED").is_some() {
            let path = in_repository(&format!("tests/fixtures/encrypted/{name}.tfstate"));
            fs::write(path, state).unwrap();
        }
    }
}
