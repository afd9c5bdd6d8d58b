//! Templates, with `~` and heredoc indentation resolved as Terraform does: on a flat run of lines and markers.

use hcl_edit::template::{Directive, Element, Strip, Template};

use super::native::{self, lower_loop};
use super::{Expr, Loop, Part};
use crate::terraform::code::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Quoted,
    Heredoc {
        indented: bool,
    },
    /// A string of a JSON file.
    Bare,
}

enum Token {
    Text(String),
    Insert(Expr),
    If(Expr),
    For(Loop),
    Else,
    End,
}

struct Tokens {
    tokens: Vec<Token>,
    quoting: Quoting,
    strip_next: bool,
}

pub fn lower(template: &Template, quoting: Quoting) -> Expr {
    // "${x}" is x, whatever its type.
    if let Some(Element::Interpolation(only)) = template.as_single_element() {
        return native::lower(&only.expr);
    }
    let mut flat = Tokens { tokens: Vec::new(), quoting, strip_next: false };
    flat.add(template, false);
    if quoting == (Quoting::Heredoc { indented: true }) {
        unindent(&mut flat.tokens);
    }
    let (parts, _) = nest(&mut flat.tokens.into_iter());
    let constant = |part: &Part| match part {
        Part::Insert(Expr::Literal(value)) => value.text().ok(),
        _ => None,
    };
    match parts.iter().map(constant).collect::<Option<Vec<_>>>() {
        Some(texts) => Expr::Literal(texts.concat().into()),
        None => Expr::Template(parts),
    }
}

impl Tokens {
    fn add(&mut self, template: &Template, in_directive: bool) {
        for element in template.iter() {
            match element {
                Element::Literal(text) => self.text(text, in_directive),
                Element::Interpolation(it) => {
                    self.marker(Token::Insert(native::lower(&it.expr)), it.strip)
                }
                Element::Directive(directive) => self.directive(directive),
            }
        }
    }

    fn directive(&mut self, directive: &Directive) {
        match directive {
            Directive::If(it) => {
                self.marker(Token::If(native::lower(&it.if_expr.cond_expr)), it.if_expr.strip);
                self.add(&it.if_expr.template, true);
                if let Some(otherwise) = &it.else_expr {
                    self.marker(Token::Else, otherwise.strip);
                    self.add(&otherwise.template, true);
                }
                self.marker(Token::End, it.endif_expr.strip);
            }
            Directive::For(it) => {
                let head = &it.for_expr;
                let each =
                    lower_loop(head.key_var.as_ref(), &head.value_var, &head.collection_expr);
                self.marker(Token::For(each), head.strip);
                self.add(&head.template, true);
                self.marker(Token::End, it.endfor_expr.strip);
            }
        }
    }

    fn text(&mut self, text: &str, in_directive: bool) {
        let lines = match self.quoting {
            // Within a directive, hcl-edit leaves the escapes of a quoted string as they are.
            Quoting::Quoted if in_directive && text.contains('\\') => {
                let Ok(unescaped) = serde_json::from_str(&format!("\"{text}\"")) else {
                    let unknown = Value::unknown("a template has an escape that is not evaluated");
                    return self.tokens.push(Token::Insert(Expr::Literal(unknown)));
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
            self.tokens.push(Token::Text(if strip { line.trim_start().to_owned() } else { line }));
        }
    }

    fn marker(&mut self, token: Token, strip: Strip) {
        if let (true, Some(Token::Text(before))) = (strip.strip_start(), self.tokens.last_mut()) {
            before.truncate(before.trim_end().len());
        }
        self.strip_next = strip.strip_end();
        self.tokens.push(token);
    }
}

/// Takes from each line that is not blank the indentation that all such lines share.
fn unindent(tokens: &mut [Token]) {
    let (mut least, mut starts_line, mut lines) = (usize::MAX, true, Vec::new());
    for token in tokens {
        let at_start = std::mem::replace(
            &mut starts_line,
            matches!(token, Token::Text(text) if text.ends_with('\n')),
        );
        match token {
            _ if !at_start => {}
            Token::Text(line) if starts_line && line.trim().is_empty() => {}
            Token::Text(line) => {
                least = least.min(line.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(line);
            }
            _ => return,
        }
    }
    for line in lines {
        *line = line.chars().skip(least).collect();
    }
}

/// The parts up to the next `else` or end marker, and whether it was an `else`.
fn nest(tokens: &mut impl Iterator<Item = Token>) -> (Vec<Part>, bool) {
    let mut parts = Vec::new();
    while let Some(token) = tokens.next() {
        parts.push(match token {
            Token::Text(text) => Part::Insert(Expr::Literal(text.into())),
            Token::Insert(expr) => Part::Insert(expr),
            Token::If(condition) => {
                let (then, has_else) = nest(tokens);
                Part::If(condition, then, if has_else { nest(tokens).0 } else { Vec::new() })
            }
            Token::For(each) => Part::For(Box::new(each), nest(tokens).0),
            Token::Else => return (parts, true),
            Token::End => break,
        });
    }
    (parts, false)
}
