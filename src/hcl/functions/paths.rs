//! Functions on the text of a path. None of them looks at the disk.

use crate::hcl::value::{EvalError, EvalResult, Value};

pub(super) fn basename(path: &str) -> &str {
    match path.rsplit('/').find(|name| !name.is_empty()) {
        Some(name) => name,
        None if path.is_empty() => ".",
        None => "/",
    }
}

pub(super) fn dirname(path: &Value) -> EvalResult {
    let path = path.text()?;
    Ok(clean_path(&path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into())
}

/// The home folder of whoever runs the code is not known, so only other paths have a result.
pub(super) fn pathexpand(path: &Value) -> EvalResult {
    let path = path.text()?;
    if path.starts_with('~') {
        Err(EvalError::unknown("a path starts at a home folder"))
    } else {
        Ok((*path).into())
    }
}

/// Resolves `.` and `..` by the text alone, as Go's `path.Clean` does.
pub(crate) fn clean_path(path: &str) -> String {
    let absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    match (absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".into(),
        (false, joined) => joined,
    }
}
