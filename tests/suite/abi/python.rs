//! Writes the contracts as the types of the Python SDK.

use super::contracts::{Body, CONTRACTS, Contract, Field, Method, Shape, Type};
use super::page::prose;
use super::{UPDATE, keep_fresh, read};

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield";

/// Types are named through `_c`, this very module, since a field or a method may have the name of a module.
const PREFACE: &str = "\
import builtins
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Literal, TypeVar, overload

from typing_extensions import Never, Required, TypeAlias, TypedDict

from . import contracts as _c
from ._calls import Call
from ._points import Listed, Registration

_Request = TypeVar(\"_Request\")
_Reply = TypeVar(\"_Reply\")
_Item = TypeVar(\"_Item\")
_Handler: TypeAlias = Callable[[_Request], _Reply | Awaitable[_Reply] | Iterator[_Item] | AsyncIterator[_Item]]
_HookHandler: TypeAlias = Callable[[_Request], _Reply | None | Awaitable[_Reply | None]]
_Hook: TypeAlias = Callable[[_HookHandler[_Request, _Reply]], _HookHandler[_Request, _Reply]]
";

#[test]
fn the_types_of_the_python_sdk_are_up_to_date() {
    let mut blocks = vec![format!("# Generated from dsh's contracts by `{UPDATE}`.\n\n{PREFACE}")];
    for (module, doc) in &CONTRACTS.modules {
        let types = CONTRACTS.types.iter().filter(|it| it.module == *module);
        let definitions: Vec<_> = types.map(definition).collect();
        if !definitions.is_empty() {
            blocks.push(class(module, doc, &definitions.join("\n")));
        }
    }
    blocks.extend(CONTRACTS.contracts.iter().map(contract));
    blocks.push(class(
        "Contracts",
        "The part of the host whose types depend on a contract's name.",
        &lookups(),
    ));
    keep_fresh("plugin-api/python/dsh_plugin/contracts.pyi", &blocks.join("\n"));
}

/// A plugin's folder holds its whole SDK, and so cannot import the module.
#[test]
fn the_python_sdk_has_the_schemas_of_the_python_package() {
    let source = "python/src/dsh/_schema.py";
    let copy = format!("# Generated from {source} of dsh.\n{}", read(source));
    keep_fresh("plugin-api/python/dsh_plugin/_schema.py", &copy);
}

fn definition(it: &Type) -> String {
    let alias = |value: String| format!("{}: TypeAlias = {value}\n{}", it.name, docstring(&it.doc));
    match &it.body {
        Body::Alias(inner) => alias(shape(inner)),
        Body::Object(fields) => typed_dict(&it.name, &it.doc, members(fields)),
        Body::Choice { tag: None, variants } => {
            let names: Vec<_> = variants.iter().map(|variant| format!("{:?}", variant.name)).collect();
            alias(format!("Literal[{}]", names.join(", ")))
        }
        Body::Choice { tag: Some(tag), variants } => {
            let mut text = String::new();
            let mut names = Vec::new();
            for variant in variants {
                let name = format!("{}{}", camel_case(&variant.name), it.name);
                let hint = format!("Required[Literal[{:?}]]", variant.name);
                let mut fields = vec![Member { name: tag, hint, doc: "" }];
                fields.extend(members(&variant.fields));
                text += &(typed_dict(&name, &variant.doc, fields) + "\n");
                names.push(format!("_c.{}.{name}", it.module));
            }
            text + &alias(names.join(" | "))
        }
    }
}

/// A key of a `TypedDict`.
struct Member<'a> {
    name: &'a str,
    hint: String,
    doc: &'a str,
}

fn members(fields: &[Field]) -> Vec<Member<'_>> {
    let mut all = Vec::new();
    for field in CONTRACTS.unflattened(fields) {
        let hint = shape(&field.shape);
        let hint = if field.optional { hint } else { format!("Required[{hint}]") };
        all.push(Member { name: &field.name, hint, doc: &field.doc });
    }
    all
}

fn typed_dict(name: &str, doc: &str, members: Vec<Member>) -> String {
    if members.iter().any(|member| is_keyword(member.name)) {
        let pairs: Vec<_> = members.iter().map(|it| format!("{:?}: {}", it.name, it.hint)).collect();
        let fields = pairs.join(", ");
        return format!("{name} = TypedDict({name:?}, {{{fields}}}, total=False)\n{}", docstring(doc));
    }
    let lines = members.iter().map(|it| format!("{}: {}\n{}", it.name, it.hint, docstring(it.doc)));
    class(&format!("{name}(TypedDict, total=False)"), doc, &lines.collect::<String>())
}

fn contract(it: &Contract) -> String {
    let callers: String = it.methods.iter().map(caller).collect();
    let handlers: String = it.methods.iter().map(handler).collect();
    let Some(meta) = &it.meta else {
        let provide = format!("def provide(self, *{handlers}) -> Registration: ...\n");
        return class(&class_name(it), &it.doc, &(callers + &provide));
    };
    let entry = format!("_{}Entry", camel_case(&it.name));
    let meta = shape(meta);
    let placing = "priority: int = 0, scope: str | None = None";
    let methods = format!(
        "def add(self, name: str, meta: {meta} = ..., /, *, {placing}{handlers}) -> Registration: ...\n\
         async def entries(self) -> builtins.list[{entry}]: ...\n\
         def watch(self) -> Call[None, None]: ...\n"
    );
    class(&format!("{entry}(Listed[{meta}])"), "", &callers)
        + "\n"
        + &class(&class_name(it), &it.doc, &methods)
}

fn caller(it: &Method) -> String {
    let (request, reply, item) = (shape(&it.request), shape(&it.reply), item(it));
    format!("def {}(self, request: {request} = ..., /) -> Call[{reply}, {item}]: ...\n", identifier(&it.name))
}

fn handler(it: &Method) -> String {
    let (request, reply, item) = (shape(&it.request), shape(&it.reply), item(it));
    format!(", {}: _Handler[{request}, {reply}, {item}] = ...", identifier(&it.name))
}

fn item(it: &Method) -> String {
    it.item.as_ref().map_or_else(|| "Never".to_owned(), shape)
}

/// `service`, `point` and `hook`, with an overload for each name. Other names have no types.
fn lookups() -> String {
    let mut text = String::new();
    let mut overload = |signature: String| text += &format!("@overload\ndef {signature}: ...\n");
    for kind in ["service", "point"] {
        for it in CONTRACTS.contracts.iter().filter(|it| it.kind() == kind) {
            overload(format!("{kind}(self, name: Literal[{:?}]) -> {}", it.name, class_name(it)));
        }
        overload(format!("{kind}(self, name: str) -> Any"));
    }
    for (point, method) in CONTRACTS.hooks() {
        let options = "*, priority: int = 0, only: _c.filter.Filter | None = None";
        let hook = format!("_Hook[{}, {}]", shape(&method.request), shape(&method.reply));
        overload(format!("hook(self, point: Literal[{point:?}], {options}) -> {hook}"));
    }
    text
}

fn class_name(it: &Contract) -> String {
    format!("_{}{}", camel_case(&it.name), camel_case(it.kind()))
}

fn class(head: &str, doc: &str, body: &str) -> String {
    let body = docstring(doc) + body;
    if body.is_empty() {
        return format!("class {head}: ...\n");
    }
    let indented = |line: &str| if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") };
    format!("class {head}:\n{}", body.lines().map(indented).collect::<String>())
}

fn docstring(doc: &str) -> String {
    match prose(doc).replace('\\', "\\\\").replace('"', "\\\"") {
        text if text.is_empty() => text,
        text => format!("\"\"\"{text}\"\"\"\n"),
    }
}

fn shape(it: &Shape) -> String {
    match it {
        Shape::Null => "None".to_owned(),
        Shape::Any => "Any".to_owned(),
        Shape::Plain("string" | "path", _) => "str".to_owned(),
        Shape::Plain("boolean", _) => "bool".to_owned(),
        Shape::Plain("number", _) => "float".to_owned(),
        Shape::Plain(..) => "int".to_owned(),
        Shape::Nullable(inner) => format!("{} | None", shape(inner)),
        Shape::List(inner) => format!("builtins.list[{}]", shape(inner)),
        Shape::Map(inner) => format!("dict[str, {}]", shape(inner)),
        Shape::Named(path) => format!("_c.{}", path.replace("::", ".")),
    }
}

fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == name)
}

fn identifier(name: &str) -> String {
    if is_keyword(name) { format!("{name}_") } else { name.to_owned() }
}

fn camel_case(name: &str) -> String {
    name.split(['.', '_', '-']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
