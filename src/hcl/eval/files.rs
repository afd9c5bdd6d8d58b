//! The functions that read files, through whatever the host lets them see.

use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use super::host::{FileKind, FileSystem, Host};
use super::runtime::FileCall;
use super::work::nested;
use crate::hcl::functions::{self, clean_path};
use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, SequenceKind, Value};
use crate::model::text;

/// A look at the disk takes about as long as this many steps.
const STEPS_PER_LOOK: usize = 100;

pub(super) fn is_file_function(name: &str) -> bool {
    matches!(name, "abspath" | "file" | "fileexists" | "fileset") || file_encoding(name).is_some()
}

/// `filemd5` is `md5` of a file's bytes, and so on.
fn file_encoding(name: &str) -> Option<functions::Encoding> {
    match name.strip_prefix("file")? {
        "base64" => functions::encoding("base64encode"),
        "base64encode" => None,
        digest => functions::encoding(digest),
    }
}

/// Calls one of the functions, or repeats what it gave before for these arguments.
pub(super) fn call<'a, H: Host<'a>>(
    host: &mut H,
    files: &dyn FileSystem,
    name: &str,
    arguments: &[Value],
) -> EvalResult {
    let arguments = arguments.iter().map(Value::text).collect::<EvalResult<Vec<_>>>()?;
    let call = FileCall { files: files.identity(), function: name.into(), arguments };
    if let Some(result) = host.runtime().file_calls.get(&call) {
        return result.clone();
    }
    host.runtime().spend(STEPS_PER_LOOK)?;
    let result = compute(host, files, name, &call.arguments);
    host.runtime().file_calls.insert(call, result.clone());
    result
}

fn compute<'a, H: Host<'a>>(
    host: &mut H,
    files: &dyn FileSystem,
    name: &str,
    arguments: &[Arc<str>],
) -> EvalResult {
    let path = match (name, arguments) {
        ("fileset", [folder, pattern]) => return fileset(host, files, folder, pattern),
        (_, [path]) if name != "fileset" => path,
        _ => return Err(EvalError::invalid("a function has the wrong number of arguments")),
    };
    if name == "abspath" {
        let path = if path.starts_with('/') { path.to_string() } else { files.absolute(path)? };
        return Ok(clean_path(&path).into());
    }
    if name == "fileexists" {
        return match files.kind(path)? {
            None => Ok(false.into()),
            Some(FileKind::File) => Ok(true.into()),
            Some(_) => Err(EvalError::invalid("fileexists is given a folder")),
        };
    }
    let bytes = files.read(path)?;
    host.runtime().spend(bytes.len() / limits::TEXT_BYTES_PER_ELEMENT)?;
    Ok(match file_encoding(name) {
        Some(encode) => encode(&bytes).into(),
        None => text::decode(&bytes).replace("\r\n", "\n").into(),
    })
}

/// A search for the files below `top` whose path from there matches `glob`.
struct FileSearch<'s> {
    files: &'s dyn FileSystem,
    top: &'s str,
    glob: GlobSet,
    found: Vec<Value>,
}

pub(crate) fn fileset<'a, H: Host<'a>>(
    host: &mut H,
    files: &dyn FileSystem,
    folder: &str,
    pattern: &str,
) -> EvalResult {
    let pattern = clean_path(pattern.trim_start_matches('/'));
    // The folders that the pattern names outright need no search.
    let fixed = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (prefix, rest) = pattern.split_at(pattern[..fixed].rfind('/').map_or(0, |at| at + 1));
    let depth = if rest.contains("**") { usize::MAX } else { rest.matches('/').count() };
    let top = if folder.is_empty() { "." } else { folder };
    let mut search = FileSearch { files, top, glob: compile(&pattern)?, found: Vec::new() };
    search.folder(host, prefix, depth)?;
    Ok(Value::sequence(SequenceKind::Set, search.found))
}

impl FileSearch<'_> {
    /// Searches the folder `prefix`, which is empty or ends in a slash, and `depth` levels below.
    fn folder<'a, H: Host<'a>>(
        &mut self,
        host: &mut H,
        prefix: &str,
        depth: usize,
    ) -> EvalResult<()> {
        let names = self.files.names(&format!("{}/{prefix}", self.top))?;
        host.runtime().spend(STEPS_PER_LOOK * (1 + names.len()))?;
        for name in names {
            let relative = format!("{prefix}{name}");
            let is_match = self.glob.is_match(&relative);
            if !is_match && depth == 0 {
                continue;
            }
            match self.files.kind(&format!("{}/{relative}", self.top))? {
                Some(FileKind::File) if is_match => self.found.push(relative.into()),
                Some(FileKind::Folder) if depth > 0 => {
                    nested(host, |host| self.folder(host, &format!("{relative}/"), depth - 1))?;
                }
                Some(FileKind::LinkToFolder) if depth > 0 => {
                    return Err(EvalError::unknown("fileset meets a link to a folder"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The result is a set of one, since a lone matcher panics on a pattern too large to compile.
fn compile(pattern: &str) -> EvalResult<GlobSet> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
    glob.and_then(|glob| GlobSet::new([glob]))
        .map_err(|_| EvalError::unknown("fileset is given a pattern that is not evaluated"))
}
