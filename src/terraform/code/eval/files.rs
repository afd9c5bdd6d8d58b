//! `file` and `fileset`, within the root and its modules.

use std::io;
use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use super::Evaluator;
use crate::terraform::code::disk::{Unread, is_absent};
use crate::terraform::code::functions::clean_path;
use crate::terraform::code::value::{Fault, Outcome, SequenceKind, Value};

/// A look at the disk takes about as long as this many steps.
const STEPS_PER_LOOK: usize = 100;

fn outside() -> Fault {
    Fault::unknown("it reads a file outside the root and its modules")
}

fn unreadable(cause: &io::Error) -> Fault {
    Fault::unknown(format!("it reads a file or folder that cannot be read: {cause}"))
}

impl Evaluator<'_> {
    /// The text of the file at `path`, or with a pattern, the files below `path` that match.
    pub(super) fn look_on_disk(&mut self, path: Arc<str>, pattern: Option<Arc<str>>) -> Outcome {
        let key = (path, pattern);
        if let Some(found) = self.files.get(&key) {
            return found.clone();
        }
        self.spend(STEPS_PER_LOOK)?;
        let path = self.code.root.join(&clean_path(&key.0));
        let found = match &key.1 {
            _ if key.0.starts_with('~') => Err(outside()),
            Some(pattern) => self.fileset(&path, pattern),
            None => self.file(&path),
        };
        self.spend(found.as_ref().map_or(0, Value::weight))?;
        self.files.insert(key, found.clone());
        found
    }

    fn file(&self, path: &Path) -> Outcome {
        match self.code.disk.read_within_bounds(path) {
            Ok(text) => Ok(text.into()),
            Err(Unread::Outside) => Err(outside()),
            Err(Unread::Failed(cause)) if is_absent(&cause) => {
                Err(Fault::invalid("file finds no such file"))
            }
            Err(Unread::Failed(cause)) => Err(unreadable(&cause)),
        }
    }

    fn fileset(&mut self, folder: &Path, pattern: &str) -> Outcome {
        let pattern = clean_path(pattern);
        if pattern.starts_with("..")
            || pattern.starts_with('/')
            || !self.code.disk.is_within_bounds(folder)
        {
            return Err(outside());
        }
        let glob =
            GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build();
        // A lone matcher would panic on a pattern too large to compile.
        let glob = glob.and_then(|glob| GlobSet::new([glob]));
        let glob =
            glob.map_err(|_| Fault::unknown("fileset is given a pattern that is not evaluated"))?;
        // The folders that the pattern names outright need no search.
        let fixed = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
        let prefix = &pattern[..pattern[..fixed].rfind('/').map_or(0, |slash| slash + 1)];
        let depth = if pattern.contains("**") {
            usize::MAX
        } else {
            pattern[prefix.len()..].matches('/').count()
        };
        let mut found = Vec::new();
        self.search(folder, prefix, depth, &glob, &mut found)?;
        Ok(Value::sequence(SequenceKind::Set, found))
    }

    fn search(
        &mut self,
        top: &Path,
        prefix: &str,
        depth: usize,
        glob: &GlobSet,
        found: &mut Vec<Value>,
    ) -> Outcome<()> {
        let (disk, folder) = (&self.code.disk, top.join(prefix));
        if !disk.is_within_bounds(&folder) {
            return Err(outside());
        }
        let names = match disk.list(&folder, "fileset", |_| true) {
            Err(cause) if is_absent(&cause) => return Ok(()),
            names => names.map_err(|cause| unreadable(&cause))?,
        };
        self.spend(STEPS_PER_LOOK * (1 + names.len()))?;
        for name in names {
            let (relative, path) = (format!("{prefix}{name}"), folder.join(&name));
            if path.is_dir() {
                if depth > 0 && path.is_symlink() {
                    return Err(Fault::unknown("fileset meets a link to a folder"));
                } else if depth > 0 {
                    self.nested(|this| {
                        this.search(top, &format!("{relative}/"), depth - 1, glob, found)
                    })?;
                }
            } else if glob.is_match(&relative) {
                found.push(relative.into());
            }
        }
        Ok(())
    }
}
