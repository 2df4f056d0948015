//! Makes sample messages from the contracts.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::contracts::{Body, CONTRACTS, Field, Shape};

/// The samples of one place on the wire, such as `service tools run reply`.
pub struct Samples {
    pub place: String,
    /// With every field set, and between them every variant.
    pub full: Vec<Value>,
    /// With only the required fields.
    pub least: Vec<Value>,
}

/// For every request, reply, item, meta and event, and for each type that is in none of those.
pub fn all() -> Vec<Samples> {
    let mut places = Vec::new();
    for contract in &CONTRACTS.contracts {
        let owner = format!("{} {}", contract.kind(), contract.name);
        places.extend(contract.meta.iter().map(|meta| (format!("{owner} meta"), meta)));
        for method in &contract.methods {
            let place = |part: &str| format!("{owner} {} {part}", method.name);
            places.extend([(place("request"), &method.request), (place("reply"), &method.reply)]);
            places.extend(method.item.iter().map(|item| (place("item"), item)));
        }
    }
    places.extend(CONTRACTS.events.iter().map(|(name, data)| (format!("event {name}"), data)));

    let mut maker = Maker::default();
    let mut all: Vec<_> = places.into_iter().map(|(place, shape)| maker.both(place, shape)).collect();
    for path in CONTRACTS.types.iter().map(|each| each.path()) {
        if !maker.used.contains(&path) {
            all.push(maker.both(format!("type {path}"), &Shape::Named(path)));
        }
    }
    all
}

#[derive(Default)]
struct Maker {
    full: bool,
    used: BTreeSet<String>,
    /// The types that are being made, so that one that holds itself comes to an end.
    open: Vec<String>,
}

impl Maker {
    fn both(&mut self, place: String, shape: &Shape) -> Samples {
        let [full, least] = [true, false].map(|full| {
            self.full = full;
            self.values(shape)
        });
        Samples { place, full, least }
    }

    fn values(&mut self, shape: &Shape) -> Vec<Value> {
        match shape {
            Shape::Null => vec![Value::Null],
            Shape::Any => vec![json!({ "any": [1] })],
            Shape::Plain(_, sample) => vec![sample.clone()],
            Shape::Nullable(inner) if self.full => self.values(inner),
            Shape::Nullable(inner) => [self.values(inner), vec![Value::Null]].concat(),
            Shape::List(inner) => vec![self.values(inner).into()],
            Shape::Map(inner) => {
                self.values(inner).into_iter().map(|value| json!({ "key": value })).collect()
            }
            Shape::Named(path) if self.open.contains(path) => Vec::new(),
            Shape::Named(path) => {
                self.used.insert(path.clone());
                self.open.push(path.clone());
                let values = self.body(&CONTRACTS.named(path).body);
                self.open.pop();
                values
            }
        }
    }

    fn body(&mut self, body: &Body) -> Vec<Value> {
        match body {
            Body::Alias(shape) => self.values(shape),
            Body::Object(fields) => self.objects(&Map::new(), fields),
            Body::Choice { tag: None, variants } => variants.iter().map(|each| json!(each.name)).collect(),
            Body::Choice { tag: Some(tag), variants } => Vec::from_iter(variants.iter().flat_map(|each| {
                self.objects(&Map::from_iter([(tag.clone(), json!(each.name))]), &each.fields)
            })),
        }
    }

    /// As many objects as it takes to show each sample of each field.
    fn objects(&mut self, start: &Map<String, Value>, fields: &[Field]) -> Vec<Value> {
        let full = self.full;
        let fields = fields.iter().filter(|field| full || !field.optional);
        let columns: Vec<_> = fields.map(|field| (field, self.values(&field.shape))).collect();
        let object = |row: usize| {
            let mut object = start.clone();
            for (field, values) in &columns {
                match values.iter().cycle().nth(row).cloned() {
                    Some(Value::Object(inner)) if field.flattened => object.extend(inner),
                    value => object.extend(value.map(|value| (field.name.clone(), value))),
                }
            }
            Value::Object(object)
        };
        (0..columns.iter().map(|(_, values)| values.len()).fold(1, usize::max)).map(object).collect()
    }
}
