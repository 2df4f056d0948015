//! The reference servers from npm.

use dsh_tests::assert_has;

use super::*;

/// Runs a script whose HTTP server would bind every interface on a free port of loopback instead.
const ON_LOOPBACK: &str = "
    const { listen } = require('node:net').Server.prototype;
    require('node:net').Server.prototype.listen = function () {
        const tell = () => process.stdout.write(`http://127.0.0.1:${this.address().port}/mcp\\n`);
        return listen.call(this, 0, '127.0.0.1', tell);
    };
    console.log = () => {};
    import(process.argv[1]);
";

/// Node.js is slow to start on a busy machine.
const PATIENT: &str = "[plugins.mcp.config]\nstart_timeout_ms = 600_000\n";

fn script(package: &str, file: &str) -> String {
    let modules = std::env::var("DSH_TEST_NODE_MODULES").expect("DSH_TEST_NODE_MODULES names a node_modules");
    format!("{modules}/@modelcontextprotocol/{package}/dist/{file}")
}

fn use_everything(row: &str) {
    let dsh = calling([
        call("get-sum", json!({ "a": 2, "b": "3" })),
        call("get-tiny-image", json!({})),
        call("get-structured-content", json!({ "location": "Chicago" })),
        call("trigger-long-running-operation", json!({ "duration": 0.1, "steps": 2 })),
        Reply::call("mcp_resource", json!({})),
        Reply::call("mcp_resource", json!({ "server": "m", "uri": "demo://resource/dynamic/text/1" })),
        Reply::call("mcp_resource", json!({ "uri": "demo://nothing" })),
    ]);
    dsh.configure(&[PATIENT, row].concat());
    let err = dsh.run(&[]).ok().err;
    assert!(!err.contains("warning"), "{err}");
    let [sum, _, _, long, list, resource, missing] = results(&dsh);
    assert_has(&sum, &["is 5"]);
    assert_has(&long, &["completed"]);
    assert_has(
        &list,
        &["demo://resource/static/document/features.md", "demo://resource/dynamic/text/{resourceId}"],
    );
    assert_has(&resource, &["Resource 1"]);
    assert_has(&missing, &["not found"]);
    let logged = dsh.events_of("tool.result");
    assert_eq!(logged[1]["data"]["content"][1]["media_type"], "image/png");
    assert!(logged[2]["data"]["data"]["temperature"].is_number());
}

#[test]
#[ignore = "needs Node.js; scripts/test-all runs it"]
fn server_everything_on_stdio() {
    use_everything(&server(
        "m",
        &format!("command = 'node'\nargs = [{:?}]", script("server-everything", "index.js")),
    ));
}

#[test]
#[ignore = "needs Node.js; scripts/test-all runs it"]
fn server_everything_over_http() {
    let script = script("server-everything", "transports/streamableHttp.js");
    let web = Listening::start(Command::new("node").args(["-e", ON_LOOPBACK, &script]).stderr(Stdio::null()));
    use_everything(&web.row("m"));
}

#[test]
#[ignore = "needs Node.js; scripts/test-all runs it"]
fn server_filesystem() {
    let dsh = calling([
        call("write_file", json!({ "path": "note.txt", "content": "水\n" })),
        call("read_text_file", json!({ "path": "note.txt" })),
        call("read_text_file", json!({ "path": "absent.txt" })),
    ]);
    let files =
        json!({ "command": "node", "args": [script("server-filesystem", "index.js"), "${WORKSPACE}"] });
    dsh.file(".mcp.json", json!({ "mcpServers": { "m": files } }).to_string());
    dsh.configure(PATIENT);
    dsh.invoke(&["trust"]).ok();
    dsh.run(&[]).ok();
    let [_, read, absent] = results(&dsh);
    assert_eq!([read, fs::read_to_string(dsh.work.join("note.txt")).unwrap()], ["水\n"; 2]);
    assert_has(&absent, &["ENOENT"]);
    assert!(!offers(&dsh, "mcp_resource"));
}
