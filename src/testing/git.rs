//! Real Git repositories that a scenario reaches as if they were on a server.

use std::fs;
use std::path::PathBuf;

use super::{Scenario, succeeds};

/// A repository at `https://git.example.com/NAME.git`, and at the ssh forms of that address.
pub struct GitRepository<'a> {
    scenario: &'a Scenario,
    pub url: String,
    pub folder: PathBuf,
}

impl<'a> GitRepository<'a> {
    /// Writes the scenario's `.gitconfig`, which leads that host to a folder.
    pub fn new(scenario: &'a Scenario, name: &str) -> Self {
        let served = scenario.folder().join(".served");
        let settings = format!(
            "[url \"file://{}/\"]\n\
             insteadOf = https://git.example.com/\n\
             insteadOf = ssh://git@git.example.com/\n\
             insteadOf = git@git.example.com:\n\
             [protocol \"file\"]\nallow = always\n\
             [user]\nname = Test\nemail = test@example.com\n",
            served.display()
        );
        scenario.write(".gitconfig", settings);
        let folder = served.join(format!("{name}.git"));
        fs::create_dir_all(&folder).unwrap();
        let url = format!("https://git.example.com/{name}.git");
        let repository = Self { scenario, url, folder };
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    /// Commits these files on top of the others, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
            self.git(&["add", "--force", name]);
        }
        self.git(&["commit", "--allow-empty", "--message=Edit"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs Git in the repository, and returns what it printed.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = self.scenario.program("git");
        succeeds(git.current_dir(&self.folder).args(arguments)).stdout.trim().to_owned()
    }
}
