//! Base64, gzip and the encoding of URLs.

use std::io::Read;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use flate2::read::MultiGzDecoder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::hcl::limits;
use crate::hcl::value::{EvalError, EvalResult, check_text_length};

/// Go does not look at the bits that are left over at the end.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);
const ESCAPED_IN_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub(super) fn base64_bytes(text: &str) -> EvalResult<Vec<u8>> {
    let joined = text.replace(['\r', '\n'], "");
    BASE64.decode(joined).map_err(|_| EvalError::invalid("the text is not Base64"))
}

pub(super) fn utf8(bytes: Vec<u8>) -> EvalResult<String> {
    String::from_utf8(bytes).map_err(|_| EvalError::invalid("the decoded text is not UTF-8"))
}

/// Many sequences of bytes are a gzip of one text, and the choice among them is Go's.
pub(super) fn gzip_is_unknown() -> EvalError {
    EvalError::unknown(
        "what base64gzip gives depends on the compressor that Terraform is built with",
    )
}

pub(super) fn base64gunzip(text: &str) -> EvalResult<String> {
    let compressed = base64_bytes(text)?;
    let past_limit = (limits::VALUE_ELEMENTS + 1) * limits::TEXT_BYTES_PER_ELEMENT;
    let mut bytes = Vec::new();
    MultiGzDecoder::new(&compressed[..])
        .take(past_limit as u64)
        .read_to_end(&mut bytes)
        .map_err(|_| EvalError::unknown("base64gunzip is given no gzip"))?;
    check_text_length(bytes.len())?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

pub(super) fn urlencode(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED_IN_QUERY).to_string().replace(' ', "+")
}

pub(super) fn urldecode(text: &str) -> EvalResult<String> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err(EvalError::invalid("urldecode is given a broken escape"));
    }
    Ok(percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into())
}
