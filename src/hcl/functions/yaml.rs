//! `yamlencode`, which lays out its text as libyaml does with every string quoted.

use crate::hcl::value::{Data, EvalError, EvalResult, Value, check_text_length};

/// A quoted string is broken at the first space past this column.
const LINE_WIDTH: usize = 80;
/// A longer key is written in another form.
const LONGEST_KEY: usize = 128;
const INDENT: usize = 2;

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

/// What a value follows on its line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Start,
    AfterDash,
    AfterKey,
}

pub(super) fn encode(value: &Value) -> EvalResult {
    let mut writer = Writer::default();
    writer.value(value, 0, Position::Start)?;
    writer.start_line(0);
    if matches!(value.data, Data::Null | Data::Bool(_) | Data::Number(_)) {
        writer.write("...\n");
    }
    Ok(writer.text.into())
}

fn not_evaluated() -> EvalError {
    EvalError::unknown("yamlencode is given a very long key, or a line break that is not evaluated")
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

impl Writer {
    fn write(&mut self, text: &str) {
        for character in text.chars() {
            self.text.push(character);
            self.column = if character == '\n' { 0 } else { self.column + 1 };
        }
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.write("\n");
        }
        self.write(&" ".repeat(indent));
    }

    /// `indent` is that of the lines on which the value goes on.
    fn value(&mut self, value: &Value, indent: usize, position: Position) -> EvalResult<()> {
        check_text_length(self.text.len())?;
        let is_block =
            matches!(value.data, Data::Sequence(..) | Data::Mapping(..)) && value.width() > 0;
        if position == Position::AfterDash || (position == Position::AfterKey && !is_block) {
            self.write(" ");
        }
        match &value.data {
            Data::Null => self.write("null"),
            Data::Text(text) => self.string(text, indent.max(INDENT))?,
            Data::Sequence(..) if !is_block => self.write("[]"),
            Data::Mapping(..) if !is_block => self.write("{}"),
            Data::Sequence(_, items) => {
                // The dashes of a key's list stand under that key.
                let indent = if position == Position::AfterKey { indent - INDENT } else { indent };
                for (number, item) in items.iter().enumerate() {
                    self.start_element(number, indent, position);
                    self.write("-");
                    self.value(item, indent + INDENT, Position::AfterDash)?;
                }
            }
            Data::Mapping(_, entries) => {
                for (number, (key, entry)) in entries.iter().enumerate() {
                    if key.len() > LONGEST_KEY || key.contains(['\n', '\r']) {
                        return Err(not_evaluated());
                    }
                    self.start_element(number, indent, position);
                    self.quoted(key, None)?;
                    self.write(":");
                    self.value(entry, indent + INDENT, Position::AfterKey)?;
                }
            }
            _ => self.write(&value.text()?),
        }
        Ok(())
    }

    fn start_element(&mut self, number: usize, indent: usize, position: Position) {
        if number > 0 || position != Position::AfterDash {
            self.start_line(indent);
        }
    }

    fn string(&mut self, text: &str, indent: usize) -> EvalResult<()> {
        let ends_a_line_in_space = text.ends_with(' ') || text.contains(" \n");
        if !text.contains('\n') || ends_a_line_in_space || !text.chars().all(is_printable) {
            return self.quoted(text, Some(indent));
        }
        if text.contains(['\u{2028}', '\u{2029}']) {
            return Err(not_evaluated());
        }
        self.write(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.write(match text.strip_suffix('\n') {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+\n",
            Some(_) => "\n",
        });
        for line in text.split_inclusive('\n') {
            self.start_line(if line == "\n" { 0 } else { indent });
            self.write(line);
            check_text_length(self.text.len())?;
        }
        Ok(())
    }

    /// Without an indent, the string stays on one line.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> EvalResult<()> {
        self.write("\"");
        for (at, character) in text.char_indices() {
            let rest = &text[at + character.len_utf8()..];
            let may_break =
                character == ' ' && at > 0 && !rest.is_empty() && !text[..at].ends_with(' ');
            match indent {
                Some(indent) if may_break && self.column > LINE_WIDTH => {
                    self.start_line(indent);
                    self.write(if rest.starts_with(' ') { "\\" } else { "" });
                    check_text_length(self.text.len())?;
                }
                _ => self.write(&escaped(character)?),
            }
        }
        self.write("\"");
        Ok(())
    }
}

fn escaped(character: char) -> EvalResult<String> {
    let code = u32::from(character);
    Ok(match character {
        '\u{85}' | '\u{2028}' | '\u{2029}' | '\u{feff}' => return Err(not_evaluated()),
        '"' | '\\' => format!("\\{character}"),
        '\0' => "\\0".into(),
        '\u{7}'..='\r' => format!("\\{}", char::from(b"abtnvfr"[code as usize - 7])),
        '\u{1b}' => "\\e".into(),
        _ if is_printable(character) => character.into(),
        ..='\u{ff}' => format!("\\x{code:02X}"),
        '\u{100}'..='\u{ffff}' => format!("\\u{code:04X}"),
        _ => format!("\\U{code:08X}"),
    })
}
