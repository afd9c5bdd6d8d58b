//! Notices when the configuration file changes.

use std::path::PathBuf;
use std::time::Duration;

use crate::config;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Compares a file's text from time to time. Unlike file events, that sees through a ConfigMap's
/// swapped links.
pub(super) struct FileWatch {
    path: Option<PathBuf>,
    /// `None` while the file cannot be read.
    text: Option<String>,
}

impl FileWatch {
    /// Start this before the file is loaded, so that no edit can fall between the two.
    pub(super) async fn start(path: Option<PathBuf>) -> Self {
        let mut watch = Self { path, text: None };
        watch.text = watch.read().await;
        watch
    }

    /// Returns once the text has changed and then stood still, so that a half-written file is not
    /// taken for the new one.
    pub(super) async fn changed(&mut self) {
        let mut previous = self.text.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let current = self.read().await;
            if current != self.text && current == previous {
                self.text = current;
                return;
            }
            previous = current;
        }
    }

    async fn read(&self) -> Option<String> {
        let path = self.path.clone()?;
        // Reading a pipe, as in `--config <(...)`, would use it up.
        let read = move || path.is_file().then(|| config::read_text(&path).ok()).flatten();
        tokio::task::spawn_blocking(read).await.ok().flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_file_that_is_still_being_written_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut watch = FileWatch::start(Some(file.path().to_owned())).await;
        assert!(timeout(10 * POLL_INTERVAL, watch.changed()).await.is_err(), "nothing has changed");
        let keep_writing = async {
            for length in 1..10 {
                fs::write(file.path(), "#".repeat(length)).unwrap();
                sleep(POLL_INTERVAL / 2).await;
            }
        };
        tokio::select! {
            () = watch.changed() => panic!("a file in motion was taken"),
            () = keep_writing => {}
        }
        timeout(3 * POLL_INTERVAL, watch.changed()).await.unwrap();
        assert_eq!(watch.text.as_deref(), Some("#########"));
    }
}
