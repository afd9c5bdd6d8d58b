//! The module cache, against a scripted registry and real Git.

mod archives;
mod git;
mod registry;
mod sources;
mod versions;

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use super::*;
use crate::simulator::{Effect, Fault};
use crate::testing::Scenario;

const MODULE: &str = "registry.example.com/acme/gke/google";
const API: &str = "/api/acme/gke/google";

fn cache(scenario: &Scenario) -> ModuleCache {
    ModuleCache::new(&scenario.folder().join("data"), &scenario.environment(), Fetching::On)
}

fn request(source: &str, version: &str) -> ModuleRequest {
    let version = Some(version.to_owned()).filter(|version| !version.is_empty());
    ModuleRequest { source: source.to_owned(), version, is_tofu: false }
}

async fn get(cache: &ModuleCache, source: &str, version: &str) -> Result<FetchedModule, Arc<str>> {
    let request = request(source, version);
    cache.fetch(std::slice::from_ref(&request)).await;
    match cache.lookup(&request) {
        ModuleLookup::Found(module) => Ok(module),
        ModuleLookup::Failed(why) => Err(why),
        ModuleLookup::NotFetched => panic!("{source} was passed over"),
    }
}

fn code(module: &FetchedModule) -> String {
    fs::read_to_string(module.folder.join("main.tf")).unwrap()
}

async fn let_pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Makes the scenario's simulator the registry of [`MODULE`], with the token `SECRET`.
fn list_versions(scenario: &Scenario, versions: &[&str]) {
    let settings = format!(
        "host \"registry.example.com\" {{\n  services = {{ \"modules.v1\" = \"{}/api/\" }}\n}}\n\
         credentials \"registry.example.com\" {{\n  token = \"SECRET\"\n}}\n",
        scenario.cloud.url()
    );
    scenario.write(".terraformrc", settings);
    scenario.cloud.clear_faults();
    let listed: Vec<_> = versions.iter().map(|version| json!({"version": version})).collect();
    let list = json!({"modules": [{"versions": listed}]});
    serve(scenario, &format!("{API}/versions"), Effect::reply(200, list.to_string()));
}

fn locate(scenario: &Scenario, version: &str, location: &str) {
    let reply = Effect::reply(204, "").with_header("x-terraform-get", location);
    serve(scenario, &format!("{API}/{version}/download"), reply);
}

/// The same with an archive for each version, whose code is a comment that names it.
fn publish(scenario: &Scenario, versions: &[&str]) {
    list_versions(scenario, versions);
    for version in versions {
        let path = format!("/files/{version}.tgz");
        let text = format!("# {version}");
        locate(scenario, version, &path);
        let archive = tar_gz(&[("main.tf", &text), ("modules/pool/main.tf", "# pool")]);
        serve(scenario, &path, Effect::reply(200, archive));
    }
}

fn serve(scenario: &Scenario, path: &str, effect: Effect) {
    scenario.cloud.fault(Fault::on(path, effect));
}
