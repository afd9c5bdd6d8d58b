//! Holds the code to the order of modules in `ARCHITECTURE.md`, and keeps circles out of the core.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use gke_drift::testing::in_repository;
use regex::Regex;

const CORE: [&str; 4] = ["resolve", "diff", "lifecycle", "scan"];

/// A path from the crate's root, as in `["diff", "compare", "pools"]`.
type ModulePath = Vec<String>;

/// The text of each file under `src`, without the tests, which may import from any layer.
fn sources() -> BTreeMap<ModulePath, String> {
    let root = in_repository("src");
    let inline_tests = Regex::new(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$").unwrap();
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        let relative = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(stem) = relative.strip_suffix(".rs") else { continue };
        let module: ModulePath = stem.trim_end_matches("/mod").split('/').map(Into::into).collect();
        let is_test = module.iter().any(|name| name.ends_with("tests") || name == "testing");
        if !is_test && stem != "lib" && stem != "main" {
            let text = fs::read_to_string(&file).unwrap();
            sources.insert(module, inline_tests.replace_all(&text, "").into_owned());
        }
    }
    sources
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let guide = fs::read_to_string(in_repository("ARCHITECTURE.md")).unwrap();
    let mut order: Vec<&str> = guide
        .lines()
        .skip_while(|line| !line.starts_with("| Module |"))
        .take_while(|line| !line.is_empty())
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0))
        .collect();
    let sources = sources();
    let modules: BTreeSet<&str> = sources.keys().map(|module| module[0].as_str()).collect();
    assert_eq!(modules, order.iter().copied().collect());
    order.push("testing");

    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    for (module, text) in &sources {
        let position = order.iter().position(|name| *name == module[0]).unwrap();
        for found in import.captures_iter(text) {
            let mut words = found[1].split(|character: char| !character.is_alphanumeric());
            let from_below = words.find(|word| order[position + 1..].contains(word));
            assert_eq!(from_below, None, "{} imports from below", module.join("::"));
        }
    }
}

/// One item that a `use` names.
struct Import {
    path: ModulePath,
    is_reexport: bool,
}

fn imports(module: &[String], text: &str) -> Vec<Import> {
    let statement = Regex::new(r"(?m)^ *(pub\S* )?use ((?:crate|super|self)::[^;]+);").unwrap();
    let mut imports = Vec::new();
    for found in statement.captures_iter(text) {
        let (prefix, items) = found[2].split_once('{').unwrap_or(("", &found[2]));
        assert!(!items.contains('{'), "write nested imports apart: {}", &found[0]);
        let items = items.trim_end_matches('}').split(',');
        for item in items.filter_map(|item| item.split_whitespace().next()) {
            let path = absolute(module, &format!("{prefix}{item}"));
            imports.push(Import { path, is_reexport: found.get(1).is_some() });
        }
    }
    imports
}

fn absolute(module: &[String], written: &str) -> ModulePath {
    let mut path = module.to_vec();
    for segment in written.split("::") {
        match segment {
            "crate" => path.clear(),
            "super" => path.truncate(path.len() - 1),
            "self" => {}
            name => path.push(name.to_owned()),
        }
    }
    path
}

/// The file that defines an item, past any that only re-export it.
fn home<'a>(files: &'a BTreeMap<ModulePath, Vec<Import>>, item: &[String]) -> &'a ModulePath {
    let mut enclosing = (1..=item.len()).rev().map(|length| &item[..length]);
    let (file, imports) = enclosing.find_map(|path| files.get_key_value(path)).unwrap();
    let name = item.get(file.len());
    match imports.iter().find(|import| import.is_reexport && import.path.last() == name) {
        Some(reexport) => home(files, &reexport.path),
        None => file,
    }
}

/// The files that are on a circle of imports. Only those of the core are looked at.
fn on_a_circle(sources: &BTreeMap<ModulePath, String>) -> Vec<String> {
    let files: BTreeMap<_, _> =
        sources.iter().map(|(module, text)| (module.clone(), imports(module, text))).collect();
    let is_on_a_circle = |start: &&ModulePath| {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![*start];
        while let Some(file) = waiting.pop() {
            let used = files[file].iter().filter(|import| !import.is_reexport);
            let others = used.map(|import| home(&files, &import.path)).filter(|it| *it != file);
            waiting.extend(others.filter(|other| reached.insert(*other)));
        }
        reached.contains(start)
    };
    let core = files.keys().filter(|module| CORE.contains(&module[0].as_str()));
    core.filter(is_on_a_circle).map(|module| module.join("::")).collect()
}

#[test]
fn no_files_of_the_core_import_each_other_in_a_circle() {
    assert_eq!(on_a_circle(&sources()), [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_reexport() {
    let files = [
        ("scan", "pub use self::a::A;\npub use self::c::C;"),
        ("scan::a", "use super::b::{self, B};"),
        ("scan::b", "use crate::scan::A;"),
        ("scan::c", "use super::{\n    A,\n};"),
    ];
    let sources = files.map(|(module, text)| (absolute(&[], module), text.to_owned()));
    assert_eq!(on_a_circle(&sources.into()), ["scan::a", "scan::b"]);
}
