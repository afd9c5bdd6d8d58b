//! `file` and `fileset`, within the root and its modules.

use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

use super::evaluator::{Evaluator, FileRead};
use crate::hcl::{self, EvalError, EvalResult, SequenceKind, Value, clean_path};
use crate::terraform::code::disk::{ReadError, is_absent};

/// A look at the disk takes about as long as this many steps.
const STEPS_PER_LOOK: usize = 100;

fn outside() -> EvalError {
    EvalError::unknown("it reads a file outside the root and its modules")
}

fn unreadable(cause: &io::Error) -> EvalError {
    EvalError::unknown(format!("it reads a file or folder that cannot be read: {cause}"))
}

/// A search for the files below `top` whose path from there matches `glob`.
struct FileSearch {
    top: PathBuf,
    glob: GlobSet,
    found: Vec<Value>,
}

impl Evaluator<'_> {
    pub(super) fn file(&mut self, arguments: &[Value]) -> EvalResult {
        let [path] = arguments else { return Err(EvalError::invalid("file takes one argument")) };
        self.read_once(FileRead::File { path: path.text()? })
    }

    pub(super) fn fileset(&mut self, arguments: &[Value]) -> EvalResult {
        let [folder, pattern] = arguments else {
            return Err(EvalError::invalid("fileset takes two arguments"));
        };
        self.read_once(FileRead::FileSet { folder: folder.text()?, pattern: pattern.text()? })
    }

    fn read_once(&mut self, read: FileRead) -> EvalResult {
        if let Some(result) = self.file_reads.get(&read) {
            return result.clone();
        }
        self.runtime.spend(STEPS_PER_LOOK)?;
        let result = match &read {
            FileRead::File { path } => self.read_file(path),
            FileRead::FileSet { folder, pattern } => self.find_files(folder, pattern),
        };
        self.runtime.spend(result.as_ref().map_or(0, Value::weight))?;
        self.file_reads.insert(read, result.clone());
        result
    }

    fn path_on_disk(&self, written: &str) -> EvalResult<PathBuf> {
        if written.starts_with('~') {
            return Err(outside());
        }
        Ok(self.root.path.join(&clean_path(written)))
    }

    fn read_file(&self, path: &str) -> EvalResult {
        match self.root.disk.read_within_bounds(&self.path_on_disk(path)?) {
            Ok(text) => Ok(text.into()),
            Err(ReadError::Outside) => Err(outside()),
            Err(ReadError::Failed(cause)) if is_absent(&cause) => {
                Err(EvalError::invalid("file finds no such file"))
            }
            Err(ReadError::Failed(cause)) => Err(unreadable(&cause)),
        }
    }

    fn find_files(&mut self, folder: &str, pattern: &str) -> EvalResult {
        let top = self.path_on_disk(folder)?;
        let pattern = clean_path(pattern);
        let leaves_folder = pattern.starts_with("..") || pattern.starts_with('/');
        if leaves_folder || !self.root.disk.is_within_bounds(&top) {
            return Err(outside());
        }
        // The folders that the pattern names outright need no search.
        let fixed = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
        let (prefix, rest) = pattern.split_at(pattern[..fixed].rfind('/').map_or(0, |at| at + 1));
        let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() };
        let mut search = FileSearch { top, glob: compile(&pattern)?, found: Vec::new() };
        self.search_folder(&mut search, prefix, depth)?;
        Ok(Value::sequence(SequenceKind::Set, search.found))
    }

    /// Searches the folder `prefix`, which is empty or ends in a slash, and `depth` levels below.
    fn search_folder(
        &mut self,
        search: &mut FileSearch,
        prefix: &str,
        depth: usize,
    ) -> EvalResult<()> {
        let folder = search.top.join(prefix);
        for name in self.list_folder(&folder)? {
            let relative = format!("{prefix}{name}");
            let path = folder.join(&name);
            if !path.is_dir() {
                if search.glob.is_match(&relative) {
                    search.found.push(relative.into());
                }
            } else if depth > 0 {
                if path.is_symlink() {
                    return Err(EvalError::unknown("fileset meets a link to a folder"));
                }
                let prefix = format!("{relative}/");
                hcl::nested(self, |this| this.search_folder(search, &prefix, depth - 1))?;
            }
        }
        Ok(())
    }

    fn list_folder(&mut self, folder: &Path) -> EvalResult<Vec<String>> {
        if !self.root.disk.is_within_bounds(folder) {
            return Err(outside());
        }
        let names = match self.root.disk.list(folder, "fileset", |_| true) {
            Ok(names) => names,
            Err(cause) if is_absent(&cause) => Vec::new(),
            Err(cause) => return Err(unreadable(&cause)),
        };
        self.runtime.spend(STEPS_PER_LOOK * (1 + names.len()))?;
        Ok(names)
    }
}

/// The result is a set of one, since a lone matcher panics on a pattern too large to compile.
fn compile(pattern: &str) -> EvalResult<GlobSet> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .map_err(|_| EvalError::unknown("fileset is given a pattern that is not evaluated"))
}
