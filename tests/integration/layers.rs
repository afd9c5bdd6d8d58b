//! Holds the code to the order of modules in `ARCHITECTURE.md`.

use std::fs;

use regex::Regex;

use crate::support::in_repository;

#[test]
fn a_module_imports_only_from_those_above_it() {
    let root = in_repository("");
    let guide = fs::read_to_string(root.join("ARCHITECTURE.md")).unwrap();
    let order: Vec<&str> = guide
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0))
        .collect();
    let folders = fs::read_dir(root.join("src"))
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), order.len());

    let import = Regex::new(r"\bcrate::(\w+|\{[^}]*)").unwrap();
    for (position, module) in order.iter().enumerate() {
        for entry in walkdir::WalkDir::new(root.join("src").join(module)) {
            let path = entry.unwrap().into_path();
            if path.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            for found in import.captures_iter(&fs::read_to_string(&path).unwrap()) {
                let mut words = found[1].split(|character: char| !character.is_alphanumeric());
                let from_below = words.find(|word| order[position + 1..].contains(word));
                assert_eq!(from_below, None, "{} imports from below", path.display());
            }
        }
    }
}
