//! Terraform code on disk, edited as a person who follows a remedy would edit it.

use std::collections::BTreeMap;

use gke_drift::testing::Scenario;
use hcl_edit::Decorate;
use hcl_edit::parser::parse_body;
use hcl_edit::structure::{Body, Structure};
use regex::Regex;

/// The blocks that a snippet replaces all together. Any other is merged with its namesake.
const REPEATED: [&str; 2] = ["allow", "cidr_blocks"];

pub struct Code {
    resources: Body,
    /// The lines of the files that hold values outside the resources.
    other_files: BTreeMap<&'static str, Vec<String>>,
}

impl Code {
    pub fn new(resources: &str) -> Self {
        Self { resources: parse_body(resources).unwrap(), other_files: BTreeMap::new() }
    }

    pub fn write(&self, scenario: &Scenario) {
        scenario.write("main.tf", self.resources.to_string());
        for (file, lines) in &self.other_files {
            scenario.write(file, lines.join("\n") + "\n");
        }
    }

    pub fn merge(&mut self, address: &str, snippet: &str) {
        merge(self.resource(address), parse_body(snippet).unwrap());
    }

    pub fn remove_argument(&mut self, address: &str, name: &str) {
        self.resource(address).remove_attribute(name);
    }

    /// Makes a local, and returns the reference to it.
    pub fn add_local(&mut self, name: &str, value: &str) -> String {
        self.append("locals.tf", ["locals {".into(), format!("{name} = {value}"), "}".into()]);
        format!("local.{name}")
    }

    /// Makes a variable with its value in a var file, and returns the reference to it.
    pub fn add_variable(&mut self, name: &str, value: &str) -> String {
        self.append("variables.tf", [format!("variable \"{name}\" {{}}")]);
        self.append("terraform.tfvars", [format!("{name} = {value}")]);
        format!("var.{name}")
    }

    /// Puts a snippet at the place that its advice names.
    pub fn follow(&mut self, address: &str, advice: &str, snippet: &str) {
        let place = Regex::new(r"([\w.]+):(\d+)\)").unwrap();
        let place = place.captures(advice).unwrap_or_else(|| panic!("no place in {advice}"));
        match self.other_files.get_mut(&place[1]) {
            Some(lines) => lines[place[2].parse::<usize>().unwrap() - 1] = snippet.to_owned(),
            None => self.merge(address, snippet),
        }
    }

    fn append(&mut self, file: &'static str, lines: impl IntoIterator<Item = String>) {
        self.other_files.entry(file).or_default().extend(lines);
    }

    fn resource(&mut self, address: &str) -> &mut Body {
        let labels: Vec<&str> = address.split('.').collect();
        let mut blocks = self.resources.blocks_mut();
        &mut blocks.find(|block| block.has_exact_labels(&labels)).unwrap().body
    }
}

fn merge(body: &mut Body, snippet: Body) {
    for kind in REPEATED.into_iter().filter(|kind| snippet.has_blocks(kind)) {
        body.remove_blocks(kind);
    }
    for mut part in snippet {
        part.decor_mut().clear();
        match part {
            Structure::Attribute(attribute) => {
                body.remove_attribute(&attribute.key);
                body.push(attribute);
            }
            Structure::Block(block) => {
                let kind = block.ident.to_string();
                let kind = kind.trim();
                if REPEATED.contains(&kind) || !body.has_blocks(kind) {
                    body.push(block);
                } else {
                    merge(&mut body.get_blocks_mut(kind).next().unwrap().body, block.body);
                }
            }
        }
    }
}
