//! The profiles in AWS's shared files, `~/.aws/config` and `~/.aws/credentials`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::access::{AwsIdentity, AwsKeys, AwsRole};
use crate::backend::error::{BackendError, is_missing};
use crate::config::Environment;
use crate::http::first_set;
use crate::model::text;

/// Every profile by name. It has no `Debug`, since profiles hold keys.
#[derive(Default)]
pub(super) struct Profiles(HashMap<String, Profile>);

#[derive(Default)]
pub(super) struct Profile(HashMap<String, String>);

impl Profiles {
    /// Reads the files that the backend names, or else the usual ones. A later file wins.
    pub(super) fn read(
        identity: &AwsIdentity,
        environment: &Environment,
    ) -> Result<Self, BackendError> {
        let paths = |named: &[PathBuf], variable, name| {
            let in_variable = first_set(environment, &[variable]).map(|(_, path)| path.into());
            let at_home = || Some(Path::new(environment.get("HOME")?).join(".aws").join(name));
            if named.is_empty() {
                Vec::from_iter(in_variable.or_else(at_home))
            } else {
                named.into()
            }
        };
        let config = paths(&identity.config_files, "AWS_CONFIG_FILE", "config");
        let keys = paths(&identity.credentials_files, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
        let mut profiles = Self::default();
        for path in config.iter().chain(&keys) {
            match fs::read(path) {
                Ok(bytes) => profiles.add(&text::decode(&bytes)),
                Err(error) if is_missing(&error) => {}
                Err(error) => return Err(BackendError::of_file(path, &error)),
            }
        }
        Ok(profiles)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Profile> {
        self.0.get(name)
    }

    fn add(&mut self, file: &str) {
        let mut profile = None;
        for line in file.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
            if let Some((header, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
                let name = header.trim().trim_start_matches("profile ").trim();
                profile = Some(self.0.entry(name.to_owned()).or_default());
            } else if let Some((profile, (key, value))) = profile.as_mut().zip(line.split_once('='))
            {
                profile.0.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
            }
        }
    }
}

impl Profile {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn keys(&self) -> Option<AwsKeys> {
        Some(AwsKeys {
            id: self.get("aws_access_key_id")?.to_owned(),
            secret: self.get("aws_secret_access_key")?.to_owned(),
            token: self.get("aws_session_token").map(str::to_owned),
        })
    }

    pub(super) fn role(&self) -> Option<AwsRole> {
        Some(AwsRole {
            arn: self.get("role_arn")?.to_owned(),
            external_id: self.get("external_id").map(str::to_owned),
            session_name: self.get("role_session_name").map(str::to_owned),
        })
    }
}
