//! Templates. HCL applies `~` and unindents a heredoc on a flat run of lines and markers, so a
//! template is flattened, trimmed and then nested again.

use hcl_edit::template::{Directive, Element, Strip, Template};

use super::ast::{Expr, Loop, TemplatePart};
use super::native::{self, lower_loop};
use crate::hcl::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Quoted,
    Heredoc {
        indented: bool,
    },
    /// A string of a JSON file.
    Bare,
}

enum TemplateToken {
    Text(String),
    Insert(Expr),
    If(Expr),
    For(Loop),
    Else,
    End,
}

struct TemplateTokens {
    tokens: Vec<TemplateToken>,
    quoting: Quoting,
    /// The last marker ended in `~`, which strips the start of the text after it.
    strip_next: bool,
}

pub(super) fn lower(template: &Template, quoting: Quoting) -> Expr {
    // The template "${x}" is x itself, whatever its type.
    if let Some(Element::Interpolation(only)) = template.as_single_element() {
        return native::lower(&only.expr);
    }
    let mut flat = TemplateTokens { tokens: Vec::new(), quoting, strip_next: false };
    flat.add(template, false);
    if quoting == (Quoting::Heredoc { indented: true }) {
        unindent(&mut flat.tokens);
    }
    let (parts, _) = nest(&mut flat.tokens.into_iter());
    let constant = |part: &TemplatePart| match part {
        TemplatePart::Insert(Expr::Literal(value)) => value.text().ok(),
        _ => None,
    };
    match parts.iter().map(constant).collect::<Option<Vec<_>>>() {
        Some(texts) => Expr::Literal(texts.concat().into()),
        None => Expr::Template(parts),
    }
}

impl TemplateTokens {
    fn add(&mut self, template: &Template, in_directive: bool) {
        for element in template.iter() {
            match element {
                Element::Literal(text) => self.text(text, in_directive),
                Element::Interpolation(it) => {
                    self.marker(TemplateToken::Insert(native::lower(&it.expr)), it.strip)
                }
                Element::Directive(directive) => self.directive(directive),
            }
        }
    }

    fn directive(&mut self, directive: &Directive) {
        match directive {
            Directive::If(it) => {
                self.marker(
                    TemplateToken::If(native::lower(&it.if_expr.cond_expr)),
                    it.if_expr.strip,
                );
                self.add(&it.if_expr.template, true);
                if let Some(otherwise) = &it.else_expr {
                    self.marker(TemplateToken::Else, otherwise.strip);
                    self.add(&otherwise.template, true);
                }
                self.marker(TemplateToken::End, it.endif_expr.strip);
            }
            Directive::For(it) => {
                let head = &it.for_expr;
                let each =
                    lower_loop(head.key_var.as_ref(), &head.value_var, &head.collection_expr);
                self.marker(TemplateToken::For(each), head.strip);
                self.add(&head.template, true);
                self.marker(TemplateToken::End, it.endfor_expr.strip);
            }
        }
    }

    fn text(&mut self, text: &str, in_directive: bool) {
        let lines = match self.quoting {
            // Within a directive, hcl-edit leaves the escapes of a quoted string as they are.
            Quoting::Quoted if in_directive && text.contains('\\') => {
                let Ok(unescaped) = serde_json::from_str(&format!("\"{text}\"")) else {
                    let unknown = Value::unknown("a template has an escape that is not evaluated");
                    self.tokens.push(TemplateToken::Insert(Expr::Literal(unknown)));
                    return;
                };
                vec![unescaped]
            }
            Quoting::Quoted => vec![text.to_owned()],
            Quoting::Heredoc { .. } | Quoting::Bare => {
                text.split_inclusive('\n').map(str::to_owned).collect()
            }
        };
        for line in lines {
            let strip = std::mem::take(&mut self.strip_next);
            self.tokens.push(TemplateToken::Text(if strip {
                line.trim_start().to_owned()
            } else {
                line
            }));
        }
    }

    fn marker(&mut self, token: TemplateToken, strip: Strip) {
        if strip.strip_start()
            && let Some(TemplateToken::Text(before)) = self.tokens.last_mut()
        {
            before.truncate(before.trim_end().len());
        }
        self.strip_next = strip.strip_end();
        self.tokens.push(token);
    }
}

/// Takes from each line that is not blank the indentation that all such lines share.
fn unindent(tokens: &mut [TemplateToken]) {
    let mut least = usize::MAX;
    let mut lines = Vec::new();
    let mut next_starts_line = true;
    for token in tokens {
        let starts_line = next_starts_line;
        next_starts_line = matches!(token, TemplateToken::Text(text) if text.ends_with('\n'));
        match token {
            _ if !starts_line => {}
            TemplateToken::Text(line) if next_starts_line && line.trim().is_empty() => {}
            TemplateToken::Text(line) => {
                least = least.min(line.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(line);
            }
            // A line that starts with a marker has no indentation, so the lines share none.
            _ => return,
        }
    }
    for line in lines {
        *line = line.chars().skip(least).collect();
    }
}

/// The parts up to the next `else` or end marker, and whether it was an `else`.
fn nest(tokens: &mut impl Iterator<Item = TemplateToken>) -> (Vec<TemplatePart>, bool) {
    let mut parts = Vec::new();
    while let Some(token) = tokens.next() {
        parts.push(match token {
            TemplateToken::Text(text) => TemplatePart::Insert(Expr::Literal(text.into())),
            TemplateToken::Insert(expr) => TemplatePart::Insert(expr),
            TemplateToken::If(condition) => {
                let (then, has_else) = nest(tokens);
                TemplatePart::If(
                    condition,
                    then,
                    if has_else { nest(tokens).0 } else { Vec::new() },
                )
            }
            TemplateToken::For(each) => TemplatePart::For(Box::new(each), nest(tokens).0),
            TemplateToken::Else => return (parts, true),
            TemplateToken::End => break,
        });
    }
    (parts, false)
}
