//! `templatefile` and `templatestring`, which evaluate code that is only known at run time.

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;

use super::expression::evaluate;
use super::files;
use super::host::{FileSystem, Frame, Host};
use super::runtime::EvalRuntime;
use crate::hcl::budget::ElementBudget;
use crate::hcl::limits;
use crate::hcl::syntax::{Expr, SyntaxErrorKind, TraversalStep, parse_template};
use crate::hcl::value::{Data, EvalError, EvalResult, LazyHandle, MappingKind, Value};

/// A template sees only the variables that it is given, and the files of its caller.
struct TemplateHost<'a> {
    runtime: EvalRuntime<Infallible>,
    variables: &'a Value,
    files: Option<Rc<dyn FileSystem + 'a>>,
}

pub(super) fn call<'a, H: Host<'a>>(
    host: &mut H,
    name: &str,
    arguments: &[Value],
    context: &H::Context,
) -> EvalResult {
    let [template, variables] = arguments else {
        return Err(EvalError::invalid("a function has the wrong number of arguments"));
    };
    let file_system = host.files(context);
    let text = match (name, &file_system) {
        ("templatestring", _) => template.clone(),
        (_, Some(found)) => files::call(host, &**found, "file", std::slice::from_ref(template))?,
        (_, None) => return Err(EvalError::unknown("it reads a file")),
    };
    variables.entries()?;
    let template = parsed(host.runtime(), text.text()?)?;
    let runtime = host.runtime().lend();
    let files = file_system.map(|files| files as Rc<dyn FileSystem>);
    let mut inner = TemplateHost { runtime, variables, files };
    let result = evaluate(&mut inner, &template, &mut Frame::new(()));
    host.runtime().take_over(&mut inner.runtime);
    let result = result?;
    if name == "templatefile" {
        return Ok(result);
    }
    Ok(Value::from(Data::Text(result.text()?)).marked(result.marks))
}

fn parsed<Slot>(runtime: &mut EvalRuntime<Slot>, text: Arc<str>) -> EvalResult<Arc<Expr>> {
    runtime.spend(text.len() / limits::TEXT_BYTES_PER_ELEMENT)?;
    if let Some(template) = runtime.templates.get(&text) {
        return Ok(template.clone());
    }
    // Parsing a few bytes takes as long as a step.
    runtime.spend(text.len() / 4)?;
    let template = parse_template(&text, &mut ElementBudget::default());
    let template = Arc::new(template.map_err(|error| match error.kind {
        // The parser's own words could quote the template, which may be a secret.
        SyntaxErrorKind::Invalid => EvalError::invalid("a template does not parse"),
        SyntaxErrorKind::PastLimit => EvalError::refused(error.problem),
    })?);
    runtime.templates.insert(text, template.clone());
    Ok(template)
}

impl<'a> Host<'a> for TemplateHost<'a> {
    type Context = ();
    type Slot = Infallible;

    fn runtime(&mut self) -> &mut EvalRuntime<Infallible> {
        &mut self.runtime
    }

    fn resolve(
        &mut self,
        root: &'a str,
        steps: &'a [TraversalStep],
        (): &(),
    ) -> EvalResult<(Value, &'a [TraversalStep])> {
        let missing = || EvalError::invalid("a template reads a variable that it is not given");
        Ok((self.variables.entry(root)?.ok_or_else(missing)?, steps))
    }

    fn member(&mut self, _: LazyHandle, _: &str) -> EvalResult {
        Err(EvalError::unknown("a template reads a resource that is only partly known"))
    }

    fn member_names(&self, _: LazyHandle) -> (Vec<Arc<str>>, MappingKind) {
        (Vec::new(), MappingKind::Partial)
    }

    fn files(&self, (): &()) -> Option<Rc<dyn FileSystem + 'a>> {
        self.files.clone()
    }
}
