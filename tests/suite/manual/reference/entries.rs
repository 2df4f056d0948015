//! The slash commands and the model's tools, as a running dsh has them.

use dsh_tests::{Dsh, Model, Reply, until};
use serde_json::{Value, json};

use super::plugins::{Bundled, plugin_link, text};
use super::schema::descendants;
use super::{escaped, link};
use crate::generated::table;
use crate::terminal::pty::Terminal;

/// A command that sends the model the host's entries, where the test can read them.
const INSPECTOR: &str = r#"host.command("inspect", "", async () => {
  const { entries } = await host.call("host", "inspect", {});
  return { prompt: JSON.stringify(entries.filter(({ point }) => point === "slash" || point === "tool")) };
});"#;

pub struct Entry {
    point: String,
    name: String,
    meta: Value,
    /// Its row, as a link to its plugin.
    row: String,
    plugin: String,
}

/// Those of the default profile with every row on, in the order of their names.
///
/// Some exist only in a terminal, with an MCP server, or once a subagent has run in the background.
pub fn ask(bundled: &Bundled) -> Vec<Entry> {
    let dsh = Dsh::with(Model::new(|request| {
        if request.messages().last().unwrap()["content"] == "delegate" {
            Reply::call(
                "subagent",
                json!({ "description": "task", "prompt": "work", "run_in_background": true }),
            )
        } else {
            Reply::text("Finished.")
        }
    }));
    let mut config = String::new();
    for row in bundled.rows.iter().filter(|row| !row.is_enabled) {
        config += &format!("plugins.{}.enabled = true\n", row.id);
    }
    let server = env!("CARGO_BIN_EXE_mock-mcp");
    config += &format!("plugins.mcp.config.servers.mock = {{ command = {server:?}, args = ['log'] }}\n");
    config += &format!("plugins.inspector = {{ use = 'script', config.source = '''{INSPECTOR}''' }}\n");
    dsh.configure(&config);

    let terminal = Terminal::start(&dsh);
    terminal.enter("delegate", "Finished.");
    terminal.press("/inspect\r");
    let sent = || dsh.requests().iter().flat_map(|it| it.texts("user")).find(|text| text.starts_with("[{"));
    until("the entries", || sent().is_some());

    let mut listed: Vec<Value> = serde_json::from_str(&sent().unwrap()).unwrap();
    // A session's own entry comes first, and is kept. It is the fuller one: its `subagent` has `provider`.
    listed.sort_by_key(|entry| entry["scope"].is_null());
    let mut entries = Vec::new();
    for entry in listed {
        let name = text(&entry["name"]).to_owned();
        let Some(row) = bundled.rows.iter().find(|row| entry["row"] == row.id) else { continue };
        if name.starts_with("mcp__") {
            continue;
        }
        let off = if row.is_enabled { "" } else { " (off by default)" };
        entries.push(Entry {
            point: text(&entry["point"]).to_owned(),
            name,
            meta: entry["meta"].clone(),
            row: plugin_link(&row.id, &row.plugin) + off,
            plugin: row.plugin.clone(),
        });
    }
    entries.sort_by_key(|it| (it.point.clone(), it.name.clone(), it.plugin.clone()));
    entries.dedup_by_key(|it| (it.point.clone(), it.name.clone(), it.plugin.clone()));
    entries
}

pub fn slash_commands(entries: &[Entry]) -> Vec<String> {
    let row = |entry: &Entry| {
        let usage = format!("/{} {}", entry.name, text(&entry.meta["usage"]));
        let during_turn = match &entry.meta {
            meta if meta["looks_only"] == true => "yes",
            meta if meta["looks_without_args"] == true => "without arguments",
            _ => "",
        };
        let description = escaped(text(&entry.meta["description"]));
        vec![format!("`{}`", usage.trim_end()), description, during_turn.to_owned(), entry.row.clone()]
    };
    let commands = entries.iter().filter(|entry| entry.point == "slash");
    vec![
        "Those of the row `chat` are the terminal's own. Your skills and MCP servers' prompts add more."
            .to_owned(),
        table(&["Command", "What it does", "Runs during a turn", "Row"], commands.map(row)),
    ]
}

pub fn tools(entries: &[Entry]) -> Vec<String> {
    let tools = Vec::from_iter(entries.iter().filter(|entry| entry.point == "tool"));
    let mut index = Vec::new();
    let mut blocks = Vec::new();
    for (at, tool) in tools.iter().enumerate() {
        let is_namesake = tools[..at].iter().any(|earlier| earlier.name == tool.name);
        let of_plugin = if is_namesake { format!(" of `{}`", tool.plugin) } else { String::new() };
        let shown = format!("`{}`{of_plugin}", tool.name);
        let heading = format!("Tool {shown}");
        index.push(link(&shown, &heading));

        let traits = [
            ("read_only", " It is read-only."),
            ("opt_in", " Only a mode that names it has it."),
            ("conditional", " It is offered only while it applies."),
        ];
        let traits =
            String::from_iter(traits.iter().filter(|(key, _)| tool.meta[key] == true).map(|it| it.1));
        let description = text(&tool.meta["description"]).lines().next().unwrap_or_default();
        let parameters = descendants("", &tool.meta["parameters"]);
        let rows = parameters.iter().map(|key| vec![format!("`{}`", key.path), key.kind(), key.meaning()]);
        blocks.extend([
            format!("### {heading}"),
            format!("> {}", escaped(description)),
            format!("From the row {}.{traits}", tool.row),
            table(&["Parameter", "Type", "Meaning"], rows),
        ]);
    }
    let preface = "Each is quoted with the first line of what the model is told. MCP servers add more.";
    [vec![preface.to_owned(), index.join(" · ")], blocks].concat()
}
