//! The `credentials` and `host` blocks of the user's Terraform and OpenTofu CLI configuration.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::config::Environment;
use crate::hcl::{on_deep_stack, parse_body};
use crate::http::{first_set, parse_web_url_or_host};
use crate::model::text;

const FILE_VARIABLES: [&str; 3] =
    ["TF_CLI_CONFIG_FILE", "TOFU_CLI_CONFIG_FILE", "TERRAFORM_CONFIG"];
const LOGIN_FILE: &str = ".terraform.d/credentials.tfrc.json";

/// The files are in HCL 1, where these blocks have quoted names in them. As maps they are HCL 2.
static BLOCK_OF_QUOTED_NAMES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(services|dev_overrides)\s*\{").expect("the pattern is a constant")
});

/// What the files say, by host. It has no `Debug`, because it holds tokens.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CliConfig {
    credentials: BTreeMap<String, Credentials>,
    host: BTreeMap<String, HostBlock>,
    /// Why a file was passed over. Terraform also goes on without such a file.
    #[serde(skip)]
    pub problem: Option<String>,
}

#[derive(Deserialize)]
struct Credentials {
    token: Option<String>,
}

#[derive(Deserialize)]
struct HostBlock {
    #[serde(default)]
    services: Value,
}

impl CliConfig {
    pub(super) fn load(environment: &Environment) -> Self {
        let mut merged = Self::default();
        for path in files(environment) {
            let Ok(bytes) = fs::read(&path) else { continue };
            match parse(&text::decode(&bytes)) {
                Ok(file) => {
                    merged.credentials.extend(by_authority(file.credentials));
                    merged.host.extend(by_authority(file.host));
                }
                Err(problem) => merged.problem = Some(format!("{} {problem}", path.display())),
            }
        }
        merged
    }

    pub(super) fn token(&self, host: &Url) -> Option<&str> {
        self.credentials.get(host.authority())?.token.as_deref()
    }

    /// The services that a `host` block lists, in the form of a discovery document.
    pub(super) fn services(&self, host: &Url) -> Option<&Value> {
        self.host.get(host.authority()).map(|block| &block.services)
    }
}

/// Spells each host as a URL does: in lower case, and without the default port.
fn by_authority<T>(blocks: BTreeMap<String, T>) -> impl Iterator<Item = (String, T)> {
    blocks.into_iter().filter_map(|(host, block)| {
        Some((parse_web_url_or_host(&host, "https")?.authority().to_owned(), block))
    })
}

/// The files that may exist, weakest first.
fn files(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.get("HOME").map(Path::new);
    let mut files = Vec::new();
    if let Some((_, named)) = first_set(environment, &FILE_VARIABLES) {
        files.extend(home.map(|home| home.join(LOGIN_FILE)));
        files.push(named.into());
        return files;
    }
    if let Some(folder) = environment.get("XDG_CONFIG_HOME") {
        let folder = Path::new(folder).join("opentofu");
        files.push(folder.join("tofurc"));
        files.extend(files_in(&folder));
    }
    if let Some(home) = home {
        files.extend([home.join(".tofurc"), home.join(".terraformrc")]);
        files.extend(files_in(&home.join(".terraform.d")));
    }
    files
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|path| {
        let name = path.to_string_lossy();
        name.ends_with(".tfrc") || name.ends_with(".tfrc.json")
    });
    files.sort();
    files
}

/// The error never quotes the text, which holds tokens.
fn parse(text: &str) -> Result<CliConfig, String> {
    let on_line = |line| format!("has a syntax error on line {line}");
    let document = if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|error| on_line(error.line()))?
    } else {
        on_deep_stack(|| blocks_as_json(text)).map_err(on_line)?
    };
    CliConfig::deserialize(document)
        .map_err(|_| "has a malformed `credentials` or `host` block".to_owned())
}

/// Returns the blocks with one label as JSON would spell them, or the line of a syntax error.
fn blocks_as_json(text: &str) -> Result<Value, usize> {
    let text = BLOCK_OF_QUOTED_NAMES.replace_all(text, "$1 = {").replace("\r\n", "\n");
    let body = parse_body(&text, &"".into()).map_err(|error| error.line)?;
    let mut document = json!({});
    for block in &body.blocks {
        let [label] = block.labels.as_slice() else { continue };
        for attribute in &block.body.attributes {
            if let Some(Ok(value)) = attribute.expr.literal().map(|value| value.to_json()) {
                document[&*block.kind][&**label][&*attribute.name] = value;
            }
        }
    }
    Ok(document)
}
