//! Functions that turn bytes into text. Each has a twin that takes the bytes of a file.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

pub(crate) type Encoding = fn(&[u8]) -> String;

pub(crate) fn encoding(name: &str) -> Option<Encoding> {
    Some(match name {
        "base64encode" => |bytes| BASE64_STANDARD.encode(bytes),
        "base64sha256" => |bytes| BASE64_STANDARD.encode(Sha256::digest(bytes)),
        "base64sha512" => |bytes| BASE64_STANDARD.encode(Sha512::digest(bytes)),
        "md5" => |bytes| hex::encode(Md5::digest(bytes)),
        "sha1" => |bytes| hex::encode(Sha1::digest(bytes)),
        "sha256" => |bytes| hex::encode(Sha256::digest(bytes)),
        "sha512" => |bytes| hex::encode(Sha512::digest(bytes)),
        _ => return None,
    })
}
