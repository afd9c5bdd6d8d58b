//! The values of a block that Terraform reads before any state, such as a backend or a provider.

use std::sync::Arc;

use super::error::CodeError;
use crate::backend::settings_of;
use crate::hcl::{Block, Expr, ParsedBody, Value};
use crate::model::backend::{BackendSettings, Settings};

/// A block's arguments, with each nested block as an object.
pub(super) struct Arguments(Vec<(Arc<str>, Expr)>);

impl Arguments {
    pub(super) fn of(body: &ParsedBody) -> Self {
        let attributes = body.attributes.iter().map(|it| (it.name.clone(), it.expr.clone()));
        let blocks =
            body.blocks.iter().map(|it| (it.kind.clone(), Self::of(&it.body).into_object()));
        Self(attributes.chain(blocks).collect())
    }

    /// Keeps only the arguments of these names.
    pub(super) fn only(mut self, names: &[&str]) -> Self {
        self.0.retain(|(name, _)| names.contains(&&**name));
        self
    }

    /// Returns the settings that are constants. Any other is unknown.
    pub(super) fn constants(&self) -> Settings {
        self.named(self.0.iter().map(|(_, expr)| constant(expr)))
    }

    pub(super) fn are_constant(&self) -> bool {
        self.0.iter().all(|(_, expr)| constant(expr).why_unknown().is_none())
    }

    /// Returns every setting. `evaluate` is called only if some is not a constant.
    pub(super) fn evaluate(
        &self,
        evaluate: impl FnOnce(&[&Expr]) -> Result<Vec<Value>, CodeError>,
    ) -> Result<Settings, CodeError> {
        if self.are_constant() {
            return Ok(self.constants());
        }
        let exprs: Vec<&Expr> = self.0.iter().map(|(_, expr)| expr).collect();
        Ok(self.named(evaluate(&exprs)?))
    }

    fn named(&self, values: impl IntoIterator<Item = Value>) -> Settings {
        settings_of(&Value::object(self.0.iter().map(|(name, _)| name.clone()).zip(values)))
    }

    fn into_object(self) -> Expr {
        let members = self.0.into_iter().map(|(name, expr)| (Expr::Literal((&*name).into()), expr));
        Expr::Object(members.collect())
    }
}

fn constant(expr: &Expr) -> Value {
    let member = |(key, value): &(Expr, Expr)| Some((key.word()?.clone(), constant(value)));
    let value = match expr {
        Expr::Object(members) => {
            members.iter().map(member).collect::<Option<Vec<_>>>().map(Value::object)
        }
        _ => expr.literal().cloned(),
    };
    value.unwrap_or_else(|| Value::unknown("it is not a constant"))
}

/// The type of a `backend` block, or else `cloud`.
pub(super) fn backend_kind(block: &Block) -> &str {
    block.labels.first().unwrap_or(&block.kind)
}

pub(super) fn backend_of(block: &Block, settings: Settings) -> BackendSettings {
    BackendSettings { kind: backend_kind(block).to_owned(), settings }
}
