//! Reads OpenTofu's `encryption` block, from the code and from `TF_ENCRYPTION`.

use std::collections::BTreeMap;
use std::path::Path;

use super::json::BodyKind;
use super::settings::Arguments;
use super::{Code, Inputs, RootSpec};
use crate::backend::{BackendError, Encryption, RootPlace};
use crate::config::Environment;
use crate::hcl::{self, Expr, ParsedBody, Segment, on_deep_stack, static_address};

const VARIABLE: &str = "TF_ENCRYPTION";

/// Lays the code's `encryption` block, and then `TF_ENCRYPTION`, over what Terragrunt gives.
pub(crate) fn gather_encryption(
    mut encryption: Encryption,
    code: Option<(&Code, &Inputs)>,
    environment: &Environment,
) -> Result<Encryption, BackendError> {
    on_deep_stack(|| {
        if let Some((loaded, _)) = code {
            let folder = loaded.root.join(".");
            let repository = loaded.root.repository();
            let place = RootPlace { folder: &folder, repository, environment };
            for block in loaded.settings().iter().filter(|it| &*it.kind == "encryption") {
                add_blocks(&mut encryption, &block.body, code, place);
            }
        }
        if let Some(text) = environment.get(VARIABLE) {
            let place = RootPlace { folder: Path::new("."), repository: None, environment };
            add_blocks(&mut encryption, &parse_variable(text)?, code, place);
        }
        Ok(encryption)
    })
}

/// The same for a root whose code is not at hand. It gets no var files, and only the `TF_VAR_`
/// values in `variables`.
pub(crate) fn encryption_of(
    spec: Option<&RootSpec>,
    variables: &Environment,
    known: Encryption,
    environment: &Environment,
) -> Result<Encryption, BackendError> {
    let code = spec.and_then(|spec| Code::load_offline(spec).ok());
    let vars = &BTreeMap::new();
    let inputs =
        Inputs { workspace: None, var_files: &[], vars, environment: variables, unit: None };
    gather_encryption(known, code.as_ref().map(|code| (code, &inputs)), environment)
}

/// The error gives only a line, since the parser's own words may quote a passphrase.
fn parse_variable(text: &str) -> Result<ParsedBody, BackendError> {
    let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n") + "\n";
    let name = VARIABLE.into();
    let body = if text.starts_with('{') {
        hcl::parse_json_body(&text, &name, BodyKind::Encryption)
    } else {
        hcl::parse_body(&text, &name)
    };
    body.map_err(|error| {
        BackendError::new(
            format!("the state is encrypted, and {VARIABLE} is malformed at line {}", error.line),
            "set it to what goes inside an `encryption` block, in HCL or JSON",
        )
    })
}

fn add_blocks(
    encryption: &mut Encryption,
    body: &ParsedBody,
    code: Option<(&Code, &Inputs)>,
    place: RootPlace<'_>,
) {
    for block in body.blocks.iter().filter(|block| block.labels.len() == 2) {
        let mut body = block.body.clone();
        body.take("keys");
        for chain in body.attributes.iter_mut().filter(|it| &*it.name == "chain") {
            chain.expr = address_as_text(&chain.expr).unwrap_or_else(|| chain.expr.clone());
        }
        let arguments = Arguments::of(&body);
        // If the variables cannot be read, the constants may still be enough.
        let evaluated = code.and_then(|(code, inputs)| {
            arguments.evaluate(|exprs| code.evaluate_early(inputs, exprs)).ok()
        });
        let header = [&*block.kind, &block.labels[0], &block.labels[1]];
        encryption.add_block(&header, evaluated.unwrap_or_else(|| arguments.constants()), place);
    }
}

/// Turns a reference such as `key_provider.pbkdf2.main` into that text.
fn address_as_text(expr: &Expr) -> Option<Expr> {
    let name = |segment: &Segment| match segment {
        Segment::Name(name) => Some(name.clone()),
        Segment::Key(key) => key.text().ok(),
    };
    let names: Vec<_> = static_address(expr)?.iter().map(name).collect::<Option<_>>()?;
    Some(Expr::Literal(names.join(".").into()))
}
