//! What the mock answers, on either transport.

use serde_json::{Value, json};

use crate::Mock;

const NEW: &str = "2026-07-28";
/// The signature of a PNG file.
const PNG: &str = "iVBORw0KGgo=";

pub enum Act {
    Send(Value),
    /// Over HTTP, this goes to the open stream of notifications.
    Announce(Value),
    /// Over HTTP, only the request's connection dies.
    Die,
    /// Forgets the HTTP session, and from then on answers it with this status.
    Forget(u16),
}

#[derive(Default)]
pub struct Script {
    grown: bool,
    subscription: Option<Value>,
}

impl Script {
    pub fn hear(&mut self, mock: &Mock, message: &Value) -> Vec<Act> {
        let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
            return Vec::new();
        };
        let (params, new) = (&message["params"], mock.is("new"));
        let refusal = |code: i32, text: &str| {
            vec![Act::Send(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text } }))]
        };
        let has_meta = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == NEW
            && params["_meta"]["io.modelcontextprotocol/clientCapabilities"].is_object();
        let announces = json!({ "listChanged": !mock.is("mute") });
        let capabilities = json!({ "tools": announces, "resources": announces });
        let lacks_header = self.grown && mock.is("mute") && message["headers"]["mcp-param-region"].is_null();
        let mut acts = Vec::new();
        let mut result = match (method, params["name"].as_str().unwrap_or_default()) {
            _ if new && !has_meta => return refusal(-32602, "the request lacks its _meta"),
            ("server/discover", _) if new => json!({
                "supportedVersions": [NEW], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private",
            }),
            ("initialize", _) if !new => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": capabilities,
                "serverInfo": { "name": "mock", "version": "1" },
                "instructions": "Echo sparingly.",
            }),
            ("subscriptions/listen", _) if new => {
                self.subscription = Some(id.clone());
                let mut taken = self.notification("subscriptions/acknowledged");
                taken["params"]["notifications"] = params["notifications"].clone();
                return vec![Act::Send(taken)];
            }
            ("tools/list", _) if mock.is("odd") => odd_page(params["cursor"].as_str()),
            ("tools/list", _) if mock.is("dated") => {
                json!({ "tools": [{ "name": "echo", "inputSchema": dated() }] })
            }
            ("tools/list", _) => self.tools(mock),
            ("resources/list", _) => {
                json!({ "resources": Vec::from_iter(self.grown.then(|| json!({ "uri": "mock://note", "name": "note" }))) })
            }
            ("resources/read", _) if params["uri"] == "mock://note" => {
                json!({ "contents": [{ "uri": "mock://note", "text": "a note" }] })
            }
            ("tools/call", "echo") if lacks_header => return refusal(-32020, "a header is missing"),
            ("tools/call", "hang") => return Vec::new(),
            ("tools/call", "die") => return vec![Act::Die],
            ("tools/call", "refuse") => return refusal(-32602, "not like that"),
            ("tools/call", "forget") => {
                acts.push(Act::Forget(params["arguments"]["status"].as_u64().unwrap() as u16));
                text("forgotten")
            }
            ("tools/call", "grow") => {
                self.grown = true;
                let changes =
                    ["tools/list_changed", "resources/list_changed"].map(|kind| self.notification(kind));
                acts.extend(
                    changes.into_iter().filter(|_| !new || self.subscription.is_some()).map(Act::Announce),
                );
                text("grown")
            }
            ("tools/call", tool) => call(tool, &params["arguments"]),
            _ => return refusal(-32601, "no such method"),
        };
        if new {
            result["resultType"] = "complete".into();
        }
        acts.push(Act::Send(json!({ "jsonrpc": "2.0", "id": id, "result": result })));
        acts
    }

    fn notification(&self, kind: &str) -> Value {
        let mut message = json!({ "jsonrpc": "2.0", "method": format!("notifications/{kind}") });
        if let Some(id) = &self.subscription {
            message["params"] = json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": id } });
        }
        message
    }

    fn tools(&self, mock: &Mock) -> Value {
        let last = if self.grown { "sprout" } else { "grow" };
        let names = ["echo", "give", "big", "where", "refuse", "hang", "die", "forget", last];
        let mut tools = names.map(tool);
        tools[0]["annotations"] = json!({ "readOnlyHint": true });
        if self.grown && mock.is("mute") {
            tools[0]["inputSchema"]["properties"] =
                json!({ "region": { "type": "string", "x-mcp-header": "Region" } });
        }
        json!({ "tools": tools, "ttlMs": if mock.is("lasting") { 3_600_000 } else { 0 } })
    }
}

fn call(tool: &str, arguments: &Value) -> Value {
    match tool {
        "give" => serde_json::from_str(&arguments.to_string().replace("PNG", PNG)).unwrap(),
        "big" => text(&"x".repeat(100_000)),
        "where" => {
            let values =
                ["PLANTED", "DEEPSEEK_API_KEY"].map(|name| std::env::var(name).unwrap_or("-".into()));
            text(&format!("{} {}", std::env::current_dir().unwrap().display(), values.join(" ")))
        }
        _ => text(&format!("{tool} {arguments}")),
    }
}

fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

/// Three pages. The second one's cursor is empty, and the third names itself as the next.
fn odd_page(cursor: Option<&str>) -> Value {
    let long = |last: &str| tool(&format!("{}{last}", "n".repeat(79)));
    let either = ["a", "b"].map(|kind| json!({ "properties": { "kind": { "const": kind }, kind: {} } }));
    let (tools, next) = match cursor {
        None => (json!([tool("fs.list"), tool("fs_list"), tool("水")]), ""),
        Some("") => (json!([long("1"), long("2"), { "name": "bad", "inputSchema": "none" }, 7]), "last"),
        Some(_) => {
            (json!([{ "name": "bare" }, { "name": "either", "inputSchema": { "oneOf": either } }]), "last")
        }
    };
    json!({ "tools": tools, "nextCursor": next })
}

fn dated() -> Value {
    let places = json!([{ "type": "string" }, { "$ref": "#/properties/pair/items/0" }]);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {
            "pair": { "type": "array", "items": places },
            "row": { "type": "array", "prefixItems": [{ "type": "string" }], "items": { "type": "number" } },
            "list": { "type": "array", "default": { "items": [1] } },
            "size": { "minimum": 0, "exclusiveMinimum": true },
            "required": true,
        },
        "allOf": [{ "$ref": "#/definitions/more" }],
        "definitions": { "more": { "properties": { "name": { "type": "string" } } } },
    })
}
