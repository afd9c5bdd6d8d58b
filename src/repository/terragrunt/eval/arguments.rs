//! What `extra_arguments` add to Terraform's command line and environment.

use std::sync::Arc;

use super::{Evaluator, MAIN, ScopeId, unknown_for};
use crate::hcl::{Block, Data, EvalError, EvalResult, Expr, ParsedAttribute, Value};
use crate::model::backend::{Setting, Settings};
use crate::repository::terragrunt::merge::{Strategy, covering, merge};
use crate::repository::terragrunt::tree::join;
use crate::terraform::code::{CLI_ARGS_VARIABLES, NamedValues, UnitOption};

const PLAN_OR_APPLY: [&str; 2] = ["plan", "apply"];

/// One word of a command line.
struct Word {
    /// The word, or as much of its start as is known.
    start: String,
    value: Value,
}

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self { start: value.text().unwrap_or_default().to_string(), value }
    }
}

impl Word {
    fn is_known(&self) -> bool {
        self.value.text().is_ok()
    }

    /// The rest of the word after a start that is `length` bytes long.
    fn after(&self, length: usize) -> Self {
        let start = self.start[length..].to_owned();
        let known = Value::from(start.as_str()).marked(self.value.marks);
        Self { value: if self.is_known() { known } else { self.value.clone() }, start }
    }
}

/// The value of each of these flags, with its name. A word that may be any flag has no name.
fn flags(words: Vec<Word>, wanted: &[&'static str]) -> Vec<(Option<&'static str>, Word)> {
    let mut found = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let (written, attached) = match word.start.split_once('=') {
            Some((flag, _)) => (flag, Some(word.after(flag.len() + 1))),
            None => (word.start.as_str(), None),
        };
        let name = written.trim_start_matches('-');
        if attached.is_none() && !word.is_known() {
            if wanted.iter().any(|flag| flag.starts_with(name)) {
                found.push((None, word));
            }
        } else if let Some(flag) = wanted.iter().find(|flag| **flag == name && name != written) {
            found.extend(attached.or_else(|| words.next()).map(|value| (Some(*flag), value)));
        }
    }
    found
}

fn unknown_option(value: &Value) -> UnitOption {
    let reason = value.why_unknown().unwrap_or_else(|| "it is not text".into());
    let reason = format!("an extra argument may set it, and is not known: {reason}");
    UnitOption::Unknown(Value::unknown(reason).marked(value.all_marks()))
}

impl<'a> Evaluator<'a> {
    /// The blocks of a kind that bear on one of these commands, each with an unknown if it is not
    /// certain that it does.
    fn blocks_for(
        &mut self,
        kind: &'static str,
        wanted: &[&str],
    ) -> EvalResult<Vec<(ScopeId, &'a Block, Option<Value>)>> {
        let mut found = Vec::new();
        for (scope, block) in self.terraform_blocks(kind) {
            let Some(commands) = self.field(&block.body, "commands", scope)? else { continue };
            let is_wanted = |command: &Value| command.text().is_ok_and(|it| wanted.contains(&&*it));
            if commands.items().is_ok_and(|commands| commands.iter().any(is_wanted)) {
                found.push((scope, block, None));
            } else if let Some(reason) = commands.why_unknown() {
                found.push((scope, block, Some(Value::unknown(reason))));
            }
        }
        Ok(found)
    }

    fn words(&mut self, block: &'a Block, name: &str, scope: ScopeId) -> EvalResult<Vec<Word>> {
        let Some(ParsedAttribute { expr, at, .. }) = block.body.attribute(name) else {
            return Ok(Vec::new());
        };
        let Expr::Tuple(items) = expr else {
            let list = self.value(expr, at, scope.into())?;
            return Ok(match &list.data {
                Data::Null => Vec::new(),
                Data::Sequence(_, items) => {
                    items.iter().map(|item| item.clone().marked(list.marks).into()).collect()
                }
                _ => vec![list.into()],
            });
        };
        let mut words = Vec::new();
        for item in items {
            let mut word = Word::from(self.value(item, at, scope.into())?);
            if let Expr::Template(parts) = item
                && !word.is_known()
            {
                let pieces = self.pieces(parts, at, scope)?.unwrap_or_default();
                let known = pieces.iter().map_while(|piece| piece.text().ok());
                word.start = known.collect::<Vec<_>>().concat();
            }
            words.push(word);
        }
        Ok(words)
    }

    /// The `env_vars` of a plan or an apply.
    pub(in crate::repository::terragrunt) fn environment(&mut self) -> EvalResult<NamedValues> {
        let mut merged = NamedValues::default();
        for (scope, block, doubt) in self.blocks_for("extra_arguments", &PLAN_OR_APPLY)? {
            let Some(argument) = block.body.attribute("env_vars") else { continue };
            let mut more = self.named_values(&argument.expr, &argument.at, scope)?;
            if let Some(doubt) = doubt {
                more.known.values_mut().for_each(|value| *value = covering(&doubt, value));
            }
            merged = merge(merged, more, Strategy::Shallow);
        }
        Ok(merged)
    }

    /// The options of a plan or an apply that give values, in the order in which they apply.
    pub(in crate::repository::terragrunt) fn options(
        &mut self,
        environment: &NamedValues,
    ) -> EvalResult<Vec<UnitOption>> {
        let mut options = Vec::from_iter(self.changed_var_files()?);
        for text in CLI_ARGS_VARIABLES.iter().filter_map(|name| environment.known.get(*name)) {
            let words = match text.text().ok().and_then(|text| shlex::split(&text)) {
                Some(words) => {
                    words.into_iter().map(|it| Value::from(it).marked(text.marks)).collect()
                }
                None => vec![covering(text, text)],
            };
            options.extend(self.var_options(words.into_iter().map(Word::from).collect())?);
        }
        for (scope, block, doubt) in self.blocks_for("extra_arguments", &PLAN_OR_APPLY)? {
            let words = self.words(block, "arguments", scope)?;
            let mut more = self.var_options(words)?;
            for file in self.words(block, "required_var_files", scope)? {
                more.push(self.var_file(&file.value)?);
            }
            for file in self.words(block, "optional_var_files", scope)? {
                let path = file.value.text().map(|path| join(self.scopes[MAIN].folder(), &path));
                if !matches!(path.and_then(|path| self.tree.kind(&path)), Ok(None)) {
                    more.push(self.var_file(&file.value)?);
                }
            }
            match doubt {
                Some(doubt) if !more.is_empty() => options.push(unknown_option(&doubt)),
                _ => options.append(&mut more),
            }
        }
        Ok(options)
    }

    fn var_options(&mut self, words: Vec<Word>) -> EvalResult<Vec<UnitOption>> {
        let mut options = Vec::new();
        for (flag, word) in flags(words, &["var", "var-file"]) {
            options.push(match (flag, word.start.split_once('=')) {
                (Some("var"), Some((name, _))) => {
                    UnitOption::Var { name: name.into(), text: word.after(name.len() + 1).value }
                }
                (Some("var-file"), _) => self.var_file(&word.value)?,
                _ => unknown_option(&word.value),
            });
        }
        Ok(options)
    }

    /// A file that is missing may be one that Git ignores, so what it sets is not known.
    fn var_file(&mut self, path: &Value) -> EvalResult<UnitOption> {
        let Ok(written) = path.text() else { return Ok(unknown_option(path)) };
        // Messages and findings show a var file's path.
        if path.marks.sensitive {
            return Ok(unknown_option(&Value::unknown("it is sensitive").marked(path.marks)));
        }
        let path = join(self.scopes[MAIN].folder(), &written);
        self.var_files.insert(self.tree.on_disk(&path));
        if !written.starts_with('/') {
            return Ok(UnitOption::VarFileInRoot(written));
        }
        Ok(match self.tree.parsed(&path) {
            Ok(file) => UnitOption::VarFile(file.body.attributes.clone()),
            Err(refusal @ EvalError::Refused(_)) => return Err(refusal),
            Err(_) => UnitOption::Unknown(Value::unknown(
                "a var file of `extra_arguments` is not in the repository",
            )),
        })
    }

    /// A hook may do anything. One that names a var file is taken to write it, and a pattern in
    /// `exclude_from_copy` that names one to hide it.
    fn changed_var_files(&mut self) -> EvalResult<Option<UnitOption>> {
        let names_var_file = |word: &Word| word.start.contains("tfvars");
        let setting_up = ["init", "init-from-module", "read-config", "terragrunt-read-config"];
        let mut hooks =
            self.blocks_for("before_hook", &[&setting_up[..], &PLAN_OR_APPLY].concat())?;
        hooks.extend(self.blocks_for("after_hook", &setting_up)?);
        let mut places = Vec::new();
        for (scope, hook, _) in hooks {
            if self.words(hook, "execute", scope)?.iter().any(names_var_file) {
                places.push(&hook.at);
            }
        }
        if let Some((patterns, at)) = self.terraform_field(MAIN, "exclude_from_copy")? {
            let patterns = patterns.items().map(|items| items.to_vec()).unwrap_or_default();
            if patterns.into_iter().map(Word::from).any(|word| names_var_file(&word)) {
                places.push(at);
            }
        }
        let reason = places.first().map(|at| format!("the block at {at} may change a var file"));
        Ok(reason.map(|reason| UnitOption::Unknown(Value::unknown(reason))))
    }

    /// What `-backend-config` gives to `init`.
    pub(in crate::repository::terragrunt) fn backend_options(&mut self) -> EvalResult<Settings> {
        let mut settings = Settings::default();
        for (scope, block, doubt) in self.blocks_for("extra_arguments", &["init"])? {
            let words = self.words(block, "arguments", scope)?;
            for (_, word) in
                flags(words, &["backend-config"]).into_iter().filter(|it| it.0.is_some())
            {
                let Some((name, _)) = word.start.split_once('=') else {
                    let reason =
                        format!("{} names a file of settings; use `remote_state`", block.at);
                    settings.insert(String::new(), Setting::Unknown(reason.into()));
                    continue;
                };
                let value = doubt.clone().unwrap_or_else(|| word.after(name.len() + 1).value);
                let setting = match value.text() {
                    Ok(text) => Setting::Text(text.to_string()),
                    Err(error) => {
                        let reason = unknown_for(error, &block.at)?.why_unknown();
                        Setting::Unknown(reason.unwrap_or_else(Arc::default))
                    }
                };
                settings.insert(name.to_owned(), setting);
            }
        }
        Ok(settings)
    }
}
