//! Writes the contracts as data for `creator`, which shows them to the model.

use serde::Serialize;

use super::contracts::{Body, CONTRACTS, Contract, Field, Shape, Type};
use super::keep_fresh;
use super::page::prose;

const FILE: &str = "plugins/scripting/creator/contracts.jsonl";

/// One line of the file.
#[derive(Serialize)]
struct Definition {
    kind: &'static str,
    name: String,
    doc: String,
    members: Vec<Member>,
    uses: Vec<String>,
}

#[derive(Serialize)]
struct Member {
    name: String,
    form: String,
    doc: String,
}

#[test]
fn the_contracts_of_creator_are_up_to_date() {
    let contracts = CONTRACTS.contracts.iter().map(of_contract);
    let events = CONTRACTS.events.iter().map(|(name, data)| of_event(name, data));
    let definitions = contracts.chain(events).chain(CONTRACTS.types.iter().map(of_type));
    let lines: String =
        definitions.map(|definition| serde_json::to_string(&definition).unwrap() + "\n").collect();
    keep_fresh(FILE, &lines);
}

fn of_contract(contract: &Contract) -> Definition {
    let mut definition = Definition::new(contract.kind(), &contract.name, &contract.doc);
    if let Some(meta) = &contract.meta {
        let form = definition.form(meta);
        definition.add("meta", form, "What each entry says about itself. It is no method.");
    }
    for method in &contract.methods {
        let mut form = format!("{} -> {}", definition.form(&method.request), definition.form(&method.reply));
        if let Some(item) = &method.item {
            form += &format!(", streams {}", definition.form(item));
        }
        definition.add(&method.name, form, "");
    }
    definition.add_constants(&contract.module, &contract.module);
    definition
}

fn of_event(name: &str, data: &Shape) -> Definition {
    let mut definition = Definition::new("event", name, "");
    let form = definition.form(data);
    definition.add("data", form, "");
    definition
}

fn of_type(of: &Type) -> Definition {
    let mut definition = Definition::new("type", &of.path(), &of.doc);
    match &of.body {
        Body::Alias(shape) => {
            let form = definition.form(shape);
            definition.add("(the value itself)", form, "");
        }
        Body::Object(fields) => definition.add_fields(fields),
        Body::Choice { tag, variants } => {
            for variant in variants {
                let other = if variant.fallback { ", or any other" } else { "" };
                let tag = tag.as_ref().map(|tag| format!("{tag} = ")).unwrap_or_default();
                definition.add(&format!("{tag}\"{}\"{other}", variant.name), String::new(), &variant.doc);
                definition.add_fields(&variant.fields);
            }
        }
    }
    definition.add_constants(&of.module, &of.name);
    definition
}

impl Definition {
    fn new(kind: &'static str, name: &str, doc: &str) -> Self {
        Self { kind, name: name.to_owned(), doc: prose(doc), members: Vec::new(), uses: Vec::new() }
    }

    fn add(&mut self, name: &str, form: String, doc: &str) {
        self.members.push(Member { name: name.to_owned(), form, doc: prose(doc) });
    }

    fn add_fields(&mut self, fields: &[Field]) {
        for field in fields {
            let name = match field {
                Field { flattened: true, .. } => "(the fields of)".to_owned(),
                Field { optional: true, name, .. } => format!("{name}?"),
                Field { name, .. } => name.clone(),
            };
            let form = self.form(&field.shape);
            self.add(&name, form, &field.doc);
        }
    }

    fn add_constants(&mut self, module: &str, owner: &str) {
        for constant in CONTRACTS.constants.iter().filter(|it| it.module == module && it.owner == owner) {
            self.add(&constant.name, format!("the constant {}", constant.value), &constant.doc);
        }
    }

    /// The shape in words. It notes the types that those name.
    fn form(&mut self, shape: &Shape) -> String {
        shape.describe(&mut |path| {
            if !self.uses.iter().any(|used| used == path) {
                self.uses.push(path.to_owned());
            }
            path.to_owned()
        })
    }
}
