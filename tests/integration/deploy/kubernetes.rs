//! The chart against a real kube-apiserver on loopback.

use std::process::Command;

use gke_drift::testing::{Scenario, Server, attempt, free_port, wait_until};
use serde_json::{Value, json};

use super::chart::{self, NAMESPACE};

struct ApiServer {
    _processes: [Server; 2],
    scenario: Scenario,
    port: u16,
}

impl ApiServer {
    fn start() -> Self {
        let scenario = Scenario::empty();
        let [port, client, peer] = [(); 3].map(|()| free_port());
        attempt(scenario.program("openssl").args(["genrsa", "-out", "accounts.key", "2048"]))
            .unwrap();
        scenario.write("tokens.csv", "test-token,admin,admin,system:masters\n");
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{client} \
             --advertise-client-urls=http://127.0.0.1:{client} \
             --listen-peer-urls=http://127.0.0.1:{peer} \
             --initial-advertise-peer-urls=http://127.0.0.1:{peer} \
             --initial-cluster=default=http://127.0.0.1:{peer}"
        );
        let api = format!(
            "--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 \
             --secure-port={port} --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --cert-dir=. --token-auth-file=tokens.csv --service-cluster-ip-range=10.0.0.0/24 \
             --service-account-issuer=https://localhost --service-account-key-file=accounts.key \
             --service-account-signing-key-file=accounts.key"
        );
        let start = |(program, flags): (&str, String)| {
            Server::start(scenario.program(program).args(flags.split(' ')))
        };
        let server = Self {
            _processes: [("etcd", etcd), ("kube-apiserver", api)].map(start),
            scenario,
            port,
        };
        wait_until("kube-apiserver", || {
            attempt(server.kubectl().args(["get", "--raw=/readyz"])).is_ok()
        });
        server
    }

    fn kubectl(&self) -> Command {
        let mut kubectl = self.scenario.program("kubectl");
        kubectl.arg(format!("--server=https://127.0.0.1:{}", self.port));
        kubectl.args([
            "--certificate-authority=apiserver.crt",
            "--token=test-token",
            "--namespace",
            NAMESPACE,
        ]);
        kubectl
    }

    /// Pod Security only warns about a StatefulSet, and refuses its pods later; so a warning fails
    /// too.
    fn apply(&self, objects: &[Value], flags: &[&str]) -> Result<String, String> {
        self.scenario.write(
            "objects.json",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
        let apply = [
            "apply",
            "--server-side",
            "--validate=strict",
            "--warnings-as-errors",
            "--filename=objects.json",
        ];
        attempt(self.kubectl().args(apply).args(flags))
    }
}

#[test]
#[ignore = "needs helm, kube-apiserver, etcd, kubectl and openssl"]
fn the_chart_is_admitted_under_restricted_pod_security() {
    let server = ApiServer::start();
    let labels = json!({
        "pod-security.kubernetes.io/enforce": "restricted",
        "pod-security.kubernetes.io/warn": "restricted",
    });
    let namespace = json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": NAMESPACE, "labels": labels},
    });
    server.apply(&[namespace], &[]).unwrap();

    for values in chart::variants() {
        let mut objects = chart::render(&values).unwrap();
        // The monitoring operators' types are not installed here.
        objects.retain(|object| !object["apiVersion"].as_str().unwrap().starts_with("monitoring."));
        let admitted = server
            .apply(&objects, &["--dry-run=server"])
            .unwrap_or_else(|why| panic!("{values}: {why}"));
        assert_eq!(admitted.lines().count(), objects.len());
    }

    let mut as_root = chart::only(&chart::render(&json!({})).unwrap(), "StatefulSet").clone();
    as_root["spec"]["template"]["spec"]["securityContext"] = json!({});
    assert!(
        server
            .apply(&[as_root], &["--dry-run=server"])
            .unwrap_err()
            .contains("violate PodSecurity")
    );
}
