//! The name of each pure function of Terraform and OpenTofu, with its arity and its body.

use std::ops::RangeInclusive;

use super::function::ReadDepth::{Everything, OneElement, TopLevel};
use super::function::{Body, Function};
use super::regexes::RegexCache;
use super::{
    charsets, collections, crypto, decode, digests, encode, format, json, network, numbers, paths,
    sensitivity, sets, strings, time, yaml,
};
use crate::hcl::value::{EvalResult, Type, Value};

const MANY: usize = usize::MAX;
/// Decrypting with a long key takes about as long as this many steps.
const RSA_STEPS: usize = 100_000;

type Arity = RangeInclusive<usize>;
type Plain = fn(&[Value]) -> EvalResult;

/// A function that reads all of its arguments, and so is unknown if any part of one is.
fn whole(arity: Arity, body: Plain) -> Function {
    Function::new(arity, Everything, Body::Plain(body))
}

fn rearranging(arity: Arity, body: Plain) -> Function {
    Function::new(arity, TopLevel, Body::Plain(body))
}

fn picking(arity: Arity, body: Plain) -> Function {
    Function::new(arity, OneElement, Body::Plain(body))
}

fn on_text(body: fn(&str) -> EvalResult<String>) -> Function {
    Function::new(1..=1, Everything, Body::Text(body))
}

fn with_regex(arity: Arity, body: fn(&[Value], &mut RegexCache) -> EvalResult) -> Function {
    Function::new(arity, Everything, Body::Regex(body))
}

impl Function {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let topics = [of_collections, of_text, of_numbers, of_encodings, of_types, of_the_world];
        topics.iter().find_map(|topic| topic(name))
    }

    /// What stands for `log` directly inside `ceil` or `floor`, where its last digits do not count.
    pub(crate) fn log_to_be_rounded() -> Self {
        whole(2..=2, |a| numbers::coarse_log(&a[0], &a[1]))
    }
}

fn of_collections(name: &str) -> Option<Function> {
    use collections as c;
    Some(match name {
        "alltrue" => whole(1..=1, |a| Ok((!c::flags(&a[0])?.contains(&false)).into())),
        "anytrue" => whole(1..=1, |a| Ok(c::flags(&a[0])?.contains(&true).into())),
        "chunklist" => rearranging(2..=2, |a| c::chunklist(&a[0], &a[1])).visiting_all(),
        "coalesce" => picking(1..=MANY, c::coalesce).visiting_all(),
        "coalescelist" => picking(1..=MANY, c::coalescelist),
        "compact" => whole(1..=1, |a| c::compact(&a[0])),
        "concat" => rearranging(1..=MANY, c::concat).visiting_all(),
        "contains" => picking(2..=2, |a| c::contains(&a[0], &a[1])).visiting_all(),
        "distinct" => whole(1..=1, |a| c::distinct(&a[0])),
        "element" => picking(2..=2, |a| c::element(&a[0], &a[1])),
        "flatten" => rearranging(1..=1, |a| c::flatten(&a[0])).visiting_all(),
        "index" => picking(2..=2, |a| c::index(&a[0], &a[1])).visiting_all(),
        "keys" => rearranging(1..=1, |a| c::keys(&a[0])),
        "length" => picking(1..=1, |a| c::length(&a[0])),
        "lookup" => picking(2..=3, |a| c::lookup(&a[0], &a[1], a.get(2))),
        "matchkeys" => whole(3..=3, |a| sets::matchkeys(&a[0], &a[1], &a[2])),
        "merge" => rearranging(0..=MANY, c::merge),
        "one" => rearranging(1..=1, |a| c::one(&a[0])),
        "reverse" => rearranging(1..=1, |a| c::reverse(&a[0])),
        "setintersection" => whole(1..=MANY, sets::setintersection),
        "setproduct" => rearranging(2..=MANY, sets::setproduct).visiting_all().building(),
        "setsubtract" => whole(2..=2, sets::setsubtract),
        "setunion" => whole(1..=MANY, sets::setunion),
        "slice" => rearranging(3..=3, |a| c::slice(&a[0], &a[1], &a[2])),
        "sort" => whole(1..=1, |a| c::sort(&a[0])),
        "transpose" => whole(1..=1, |a| c::transpose(&a[0])),
        "values" => rearranging(1..=1, |a| c::values(&a[0])),
        "zipmap" => rearranging(2..=2, |a| c::zipmap(&a[0], &a[1])),
        _ => return None,
    })
}

fn of_text(name: &str) -> Option<Function> {
    Some(match name {
        "chomp" => on_text(|text| Ok(text.trim_end_matches(['\r', '\n']).into())),
        "endswith" => whole(2..=2, |a| Ok(a[0].text()?.ends_with(&*a[1].text()?).into())),
        "format" => whole(1..=MANY, |a| format::format(&a[0].text()?, &a[1..])),
        "formatlist" => whole(1..=MANY, |a| format::formatlist(&a[0].text()?, &a[1..])),
        "indent" => whole(2..=2, |a| strings::indent(&a[0], &a[1])),
        "join" => whole(2..=MANY, |a| strings::join(&a[0], &a[1..])),
        "lower" => on_text(|text| Ok(strings::lower(text))),
        "regex" => with_regex(2..=2, |a, regexes| regexes.regex(&a[0], &a[1])),
        "regexall" => with_regex(2..=2, |a, regexes| regexes.regexall(&a[0], &a[1])),
        "replace" => with_regex(3..=3, |a, regexes| regexes.replace(&a[0], &a[1], &a[2])),
        "split" => whole(2..=2, |a| strings::split(&a[0], &a[1])),
        "startswith" => whole(2..=2, |a| Ok(a[0].text()?.starts_with(&*a[1].text()?).into())),
        "strcontains" => whole(2..=2, |a| Ok(a[0].text()?.contains(&*a[1].text()?).into())),
        "strrev" => on_text(|text| Ok(strings::characters(text)?.rev().collect())),
        "substr" => whole(3..=3, |a| strings::substr(&a[0], &a[1], &a[2])),
        "title" => on_text(strings::title),
        "trim" => whole(2..=2, |a| strings::trim(&a[0].text()?, &a[1].text()?)),
        "trimprefix" => whole(2..=2, |a| strings::trimprefix(&a[0].text()?, &a[1].text()?)),
        "trimspace" => on_text(|text| Ok(text.trim().into())),
        "trimsuffix" => whole(2..=2, |a| strings::trimsuffix(&a[0].text()?, &a[1].text()?)),
        "upper" => on_text(strings::upper),
        _ => return None,
    })
}

fn of_numbers(name: &str) -> Option<Function> {
    Some(match name {
        "abs" => whole(1..=1, |a| numbers::mapped(&a[0], f64::abs)),
        "ceil" => whole(1..=1, |a| numbers::mapped(&a[0], f64::ceil)),
        "floor" => whole(1..=1, |a| numbers::mapped(&a[0], f64::floor)),
        "log" => whole(2..=2, |a| numbers::log(&a[0], &a[1])),
        "max" => whole(1..=MANY, |a| numbers::reduced(a, f64::max)),
        "min" => whole(1..=MANY, |a| numbers::reduced(a, f64::min)),
        "parseint" => whole(2..=2, |a| numbers::parseint(&a[0], &a[1])),
        "pow" => whole(2..=2, |a| numbers::pow(&a[0], &a[1])),
        "range" => whole(1..=3, numbers::range),
        "signum" => whole(1..=1, |a| Ok(Value::from_number(a[0].integer()?.signum() as f64))),
        "sum" => whole(1..=1, |a| numbers::sum(&a[0])),
        _ => return None,
    })
}

fn of_encodings(name: &str) -> Option<Function> {
    Some(match name {
        "base64decode" => on_text(|text| encode::utf8(encode::base64_bytes(text)?)),
        "base64gunzip" => on_text(encode::base64gunzip),
        "base64gzip" => on_text(|_| Err(encode::gzip_is_unknown())),
        "csvdecode" => whole(1..=1, |a| decode::csv(&a[0].text()?)),
        "jsondecode" => whole(1..=1, |a| decode::json(&a[0].text()?)),
        "jsonencode" => whole(1..=1, |a| Ok(json::json_text(&a[0])?.into())),
        "rsadecrypt" => whole(2..=2, |a| crypto::rsadecrypt(&a[0], &a[1])).costing(RSA_STEPS),
        "textdecodebase64" => whole(2..=2, |a| charsets::decode(&a[0].text()?, &a[1].text()?)),
        "textencodebase64" => whole(2..=2, |a| charsets::encode(&a[0].text()?, &a[1].text()?)),
        "urldecode" => on_text(encode::urldecode),
        "urlencode" => on_text(|text| Ok(encode::urlencode(text))),
        "uuidv5" => whole(2..=2, |a| crypto::uuidv5(&a[0].text()?, &a[1].text()?)),
        "yamldecode" => whole(1..=1, |a| decode::yaml(&a[0].text()?)),
        "yamlencode" => whole(1..=1, |a| yaml::encode(&a[0])),
        _ => Function::new(1..=1, Everything, Body::Bytes(digests::encoding(name)?)),
    })
}

fn of_types(name: &str) -> Option<Function> {
    Some(match name {
        "ephemeralasnull" => picking(1..=1, |a| sensitivity::ephemeralasnull(&a[0])),
        "issensitive" => picking(1..=1, |a| sensitivity::issensitive(&a[0])),
        "nonsensitive" => picking(1..=1, |a| Ok(sensitivity::nonsensitive(&a[0]))),
        "tobool" => whole(1..=1, |a| Type::Bool.convert(&a[0])),
        "tolist" => {
            rearranging(1..=1, |a| Type::List(Type::Any.into()).convert(&a[0])).visiting_all()
        }
        "tomap" => {
            rearranging(1..=1, |a| Type::Map(Type::Any.into()).convert(&a[0])).visiting_all()
        }
        "tonumber" => whole(1..=1, |a| Type::Number.convert(&a[0])),
        "toset" => whole(1..=1, |a| Type::Set(Type::Any.into()).convert(&a[0])),
        "tostring" => whole(1..=1, |a| Type::String.convert(&a[0])),
        _ => return None,
    })
}

/// The functions on addresses, paths and times.
fn of_the_world(name: &str) -> Option<Function> {
    Some(match name {
        "basename" => on_text(|path| Ok(paths::basename(path).into())),
        "cidrcontains" => whole(2..=2, |a| network::cidrcontains(&a[0], &a[1])),
        "cidrhost" => whole(2..=2, |a| network::cidrhost(&a[0], &a[1])),
        "cidrnetmask" => whole(1..=1, |a| network::cidrnetmask(&a[0])),
        "cidrsubnet" => whole(3..=3, |a| network::cidrsubnet(&a[0], &a[1], &a[2])),
        "cidrsubnets" => whole(1..=MANY, |a| network::cidrsubnets(&a[0], &a[1..])),
        "dirname" => whole(1..=1, |a| paths::dirname(&a[0])),
        "formatdate" => whole(2..=2, |a| time::formatdate(&a[0].text()?, &a[1].text()?)),
        "pathexpand" => whole(1..=1, |a| paths::pathexpand(&a[0])),
        "timeadd" => whole(2..=2, |a| time::timeadd(&a[0].text()?, &a[1].text()?)),
        "timecmp" => whole(2..=2, |a| time::timecmp(&a[0].text()?, &a[1].text()?)),
        _ => return None,
    })
}
