//! `textencodebase64` and `textdecodebase64`.

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, mem};

use super::encode::base64_bytes;
use crate::hcl::value::{EvalError, EvalResult};

const LATIN_1: &str = "ISO-8859-1";
/// This one starts with a byte-order mark, and is big-endian without.
const UTF_16: &str = "UTF-16";

fn not_evaluated() -> EvalError {
    EvalError::unknown("a text, or the name of its encoding, is not one that is evaluated")
}

/// Terraform takes IANA's names and encoding_rs those of the web, whose aliases mean other things.
fn by_own_name(name: &str) -> EvalResult<&'static Encoding> {
    let encoding = Encoding::for_label_no_replacement(name.as_bytes());
    encoding.filter(|it| it.name().eq_ignore_ascii_case(name)).ok_or_else(not_evaluated)
}

/// The web gives a control character for each byte that a code page leaves out.
fn has_filler(text: &str) -> bool {
    text.contains(|character| ('\u{80}'..='\u{9f}').contains(&character))
}

pub(super) fn encode(text: &str, name: &str) -> EvalResult {
    let units = text.encode_utf16();
    let bytes: Vec<u8> = match name.to_uppercase().as_str() {
        "UTF-16LE" => units.flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => units.flat_map(u16::to_be_bytes).collect(),
        UTF_16 if !text.is_empty() => {
            [0xfeff].into_iter().chain(units).flat_map(u16::to_be_bytes).collect()
        }
        LATIN_1 if mem::is_str_latin1(text) => mem::encode_latin1_lossy(text).into(),
        LATIN_1 => return Err(EvalError::invalid("the encoding lacks a character of the text")),
        _ => match by_own_name(name)?.encode(text) {
            (bytes, _, false) if !has_filler(text) => bytes.into(),
            _ => return Err(not_evaluated()),
        },
    };
    Ok(BASE64_STANDARD.encode(bytes).into())
}

pub(super) fn decode(base64: &str, name: &str) -> EvalResult {
    let bytes = base64_bytes(base64)?;
    let (encoding, bytes) = match (name.to_uppercase().as_str(), &bytes[..]) {
        (LATIN_1, all) => return Ok(mem::decode_latin1(all).as_ref().into()),
        (UTF_16, [0xff, 0xfe, rest @ ..]) => (UTF_16LE, rest),
        (UTF_16, [0xfe, 0xff, rest @ ..] | rest) => (UTF_16BE, rest),
        (_, all) => (by_own_name(name)?, all),
    };
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    Ok(text.filter(|text| !has_filler(text)).ok_or_else(not_evaluated)?.as_ref().into())
}
