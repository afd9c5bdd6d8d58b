//! Text that comes from outside.

use std::borrow::Cow;

/// Bytes as text: UTF-8, or what a byte-order mark says (PowerShell redirects to UTF-16).
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
