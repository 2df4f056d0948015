//! Writes the contracts as the types of the Node SDK.

use super::contracts::{Body, CONTRACTS, Contract, Field, Method, Shape, Type};
use super::page::prose;
use super::{UPDATE, keep_fresh};

#[test]
fn the_types_of_the_node_sdk_are_up_to_date() {
    let mut blocks = vec![format!(
        "// Generated from dsh's contracts by `{UPDATE}`.\n\
         // Messages are given as dsh writes them. `Draft` of index.d.ts makes their fields optional.\n"
    )];
    for (module, doc) in &CONTRACTS.modules {
        let types: String =
            CONTRACTS.types.iter().filter(|it| it.module == *module).map(definition).collect();
        if !types.is_empty() {
            blocks.push(format!("{}export namespace {module} {}\n", comment(doc), braces(&types)));
        }
    }
    let of_kind = |kind| CONTRACTS.contracts.iter().filter(|it| it.kind() == kind).map(contract).collect();
    let hooks = CONTRACTS.hooks().map(|(point, it)| format!("{point:?}: {};\n", method(it)));
    let events = CONTRACTS.events.iter().map(|(name, data)| format!("{name:?}: {};\n", shape(data)));
    let tables: [(&str, String); 4] = [
        ("Services", of_kind("service")),
        ("Points", of_kind("point")),
        ("Hooks", hooks.collect()),
        ("Events", events.collect()),
    ];
    blocks.extend(tables.map(|(name, members)| format!("export interface {name} {}\n", braces(&members))));
    keep_fresh("plugin-api/node/dsh-plugin/contracts.d.ts", &blocks.join("\n"));
}

fn definition(it: &Type) -> String {
    let value = match &it.body {
        Body::Alias(inner) => shape(inner),
        Body::Object(fields) => braces(&members(fields)),
        Body::Choice { tag, variants } => {
            let variants = variants.iter().map(|variant| match tag {
                Some(tag) => braces(&format!("{tag}: {:?};\n{}", variant.name, members(&variant.fields))),
                None => format!("{:?}", variant.name),
            });
            variants.collect::<Vec<_>>().join(" | ")
        }
    };
    format!("{}type {} = {value};\n", comment(&it.doc), it.name)
}

fn members(fields: &[Field]) -> String {
    let mut text = String::new();
    for field in CONTRACTS.unflattened(fields) {
        let mark = if field.skipped_if_empty { "?" } else { "" };
        text += &format!("{}{}{mark}: {};\n", comment(&field.doc), field.name, shape(&field.shape));
    }
    if fields.iter().any(|field| field.flattened && matches!(field.shape, Shape::Map(_))) {
        text += "[field: string]: any;\n";
    }
    text
}

fn contract(it: &Contract) -> String {
    let methods = it.methods.iter().map(|each| format!("{}: {};\n", each.name, method(each)));
    let methods = braces(&methods.collect::<String>());
    let value = match &it.meta {
        Some(meta) => braces(&format!("meta: {};\nmethods: {methods};\n", shape(meta))),
        None => methods,
    };
    format!("{}{:?}: {value};\n", comment(&it.doc), it.name)
}

fn method(it: &Method) -> String {
    let item = it.item.as_ref().map_or_else(|| "never".to_owned(), shape);
    format!("{{ request: {}; reply: {}; item: {item} }}", shape(&it.request), shape(&it.reply))
}

fn braces(body: &str) -> String {
    if body.is_empty() {
        return "{}".to_owned();
    }
    let lines: Vec<_> = body.lines().map(|line| format!("  {line}")).collect();
    format!("{{\n{}\n}}", lines.join("\n"))
}

fn comment(doc: &str) -> String {
    match prose(doc).replace("*/", "*\\/").replace("\n\n", " ").replace('\n', " ") {
        text if text.is_empty() => text,
        text => format!("/** {text} */\n"),
    }
}

fn shape(it: &Shape) -> String {
    match it {
        Shape::Null => "null".to_owned(),
        Shape::Any => "any".to_owned(),
        Shape::Plain("string" | "path", _) => "string".to_owned(),
        Shape::Plain("boolean", _) => "boolean".to_owned(),
        Shape::Plain(..) => "number".to_owned(),
        Shape::Nullable(inner) => format!("{} | null", shape(inner)),
        Shape::List(inner) => format!("Array<{}>", shape(inner)),
        Shape::Map(inner) => format!("{{ [key: string]: {} }}", shape(inner)),
        Shape::Named(path) => path.replace("::", "."),
    }
}
