//! The chart against a real kube-apiserver on loopback.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::chart::{self, NAMESPACE};
use super::{outcome, run, tool};

struct ApiServer {
    processes: Vec<Child>,
    folder: TempDir,
    port: u16,
}

impl ApiServer {
    fn start() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, client, peer] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let mut server = Self { processes: Vec::new(), folder: tempfile::tempdir().unwrap(), port };
        let home = server.folder.path().to_owned();
        run(tool("openssl", &home).args(["genrsa", "-out", "accounts.key", "2048"]));
        fs::write(home.join("tokens.csv"), "test-token,admin,admin,system:masters\n").unwrap();
        server.spawn(&format!(
            "etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{client} \
             --advertise-client-urls=http://127.0.0.1:{client} --listen-peer-urls=http://127.0.0.1:{peer} \
             --initial-advertise-peer-urls=http://127.0.0.1:{peer} --initial-cluster=default=http://127.0.0.1:{peer}"
        ));
        server.spawn(&format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 --secure-port={port} \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens.csv \
             --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=https://localhost \
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"
        ));
        let deadline = Instant::now() + Duration::from_secs(120);
        while let Err(complaint) = outcome(server.kubectl().args(["get", "--raw=/readyz"])) {
            let log = fs::read_to_string(home.join("kube-apiserver.log")).unwrap();
            assert!(Instant::now() < deadline, "kube-apiserver is not ready: {complaint}\n{log}");
            std::thread::sleep(Duration::from_millis(500));
        }
        server
    }

    fn spawn(&mut self, command_line: &str) {
        let (program, arguments) = command_line.split_once(' ').unwrap();
        let log = fs::File::create(self.folder.path().join(format!("{program}.log"))).unwrap();
        let child = tool(program, self.folder.path()).args(arguments.split(' ')).stderr(log).spawn();
        self.processes.push(child.unwrap_or_else(|error| panic!("{program}: {error}; run .ci/install")));
    }

    fn kubectl(&self) -> Command {
        let mut kubectl = tool("kubectl", self.folder.path());
        kubectl.arg(format!("--server=https://127.0.0.1:{}", self.port));
        kubectl.args(["--certificate-authority=apiserver.crt", "--token=test-token", "--namespace", NAMESPACE]);
        kubectl
    }

    /// Pod Security only warns about a StatefulSet, and refuses its pods later; so a warning fails too.
    fn apply(&self, objects: &[Value], flags: &[&str]) -> Result<String, String> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        fs::write(self.folder.path().join("objects.json"), list.to_string()).unwrap();
        let apply = ["apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename=objects.json"];
        outcome(self.kubectl().args(apply).args(flags))
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        for process in &mut self.processes {
            _ = process.kill();
            _ = process.wait();
        }
    }
}

#[test]
#[ignore = "needs helm, kube-apiserver, etcd, kubectl and openssl"]
fn the_chart_is_admitted_under_restricted_pod_security() {
    let server = ApiServer::start();
    let labels =
        json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}});
    server.apply(&[namespace], &[]).unwrap();

    for values in chart::variants() {
        let mut objects = chart::render(&values).unwrap();
        // The monitoring operators' types are not installed here.
        objects.retain(|object| !object["apiVersion"].as_str().unwrap().starts_with("monitoring."));
        let admitted = server.apply(&objects, &["--dry-run=server"]).unwrap_or_else(|why| panic!("{values}: {why}"));
        assert_eq!(admitted.lines().count(), objects.len());
    }

    let mut as_root = chart::only(&chart::render(&json!({})).unwrap(), "StatefulSet").clone();
    as_root["spec"]["template"]["spec"]["securityContext"] = json!({});
    assert!(server.apply(&[as_root], &["--dry-run=server"]).unwrap_err().contains("violate PodSecurity"));
}
