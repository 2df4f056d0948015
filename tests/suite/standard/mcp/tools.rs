//! Names, schemas, results and policy.

use dsh_tests::assert_has;

use super::*;

#[test]
fn names_are_stable_unique_and_valid_and_a_bad_tool_costs_only_itself() {
    let long = |hash: &str| format!("{}_{hash}", "n".repeat(47));
    let names =
        ["fs_list_3b65f4b8", "fs_list", "__fcc3170f", &long("bb51fa64"), &long("761f0113"), "bare", "either"];
    for era in ["old", "new"] {
        let dsh = calling([0, 1, 4].map(|at| call(names[at], json!({}))));
        let mock = Mock::new(&dsh, "m", &["odd", era]);
        dsh.configure(&mock.row());
        let err = dsh.run(&[]).ok().err;

        let first = &dsh.requests()[0];
        assert_eq!(offered(first), names.map(|name| format!("mcp__m__{name}")));
        assert_eq!(mock.called(), ["fs.list", "fs_list", &format!("{}2", "n".repeat(79))]);
        assert_has(
            &err,
            &["\"bad\" is left out: its schema is not an object", "has no name", "a cursor repeats"],
        );
        assert_eq!(err.matches("\"bad\" is left out").count(), 1, "{err}");
        let cursors: Vec<_> =
            mock.heard("tools/list").iter().map(|list| list["params"]["cursor"].clone()).collect();
        assert_eq!(cursors[..3], [Value::Null, "".into(), "last".into()]);

        let schema = |name: &str| {
            let mut tools = first.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]);
            tools.find(|tool| tool["name"] == format!("mcp__m__{name}")).unwrap()["parameters"].clone()
        };
        let empty = json!({ "type": "object", "properties": {} });
        assert_eq!([schema("fs_list"), schema("bare")], [empty.clone(), empty]);
        let properties =
            json!({ "kind": { "anyOf": [{ "const": "a" }, { "const": "b" }] }, "a": {}, "b": {} });
        assert_eq!(schema("either"), json!({ "type": "object", "properties": properties }));
    }
}

#[test]
fn results_keep_their_text_images_data_and_errors() {
    let image = |data: &str| json!({ "type": "image", "mimeType": "image/png", "data": data });
    let dsh = calling([
        call("echo", json!({ "text": "水" })),
        call("give", json!({ "content": [], "structuredContent": { "n": 1 } })),
        call("give", json!({ "content": [{ "type": "text", "text": "no luck" }], "isError": true })),
        call(
            "give",
            json!({ "content": [image("PNG"), image("AAAA"), { "type": "resource_link", "uri": "a:b", "name": "c" }] }),
        ),
        call("refuse", json!({})),
        call("big", json!({})),
        call("echo", json!({})),
    ]);
    let mock = Mock::new(&dsh, "m", &[]);
    dsh.configure(&format!("[plugins.mcp.config]\nmax_message_bytes = 50_000\n{}", mock.row()));
    let err = dsh.run(&[]).ok().err;
    assert!(!err.contains("warning") && !err.contains("error:"), "{err}");

    let [echo, data, failed, mixed, refused, big, after] = results(&dsh);
    assert_eq!([echo, data, after], [r#"echo {"text":"水"}"#, r#"{"n":1}"#, "echo {}"]);
    assert_has(&failed, &["no luck"]);
    assert_has(&mixed, &["[image/png is left out: it is not a PNG", "[resource a:b | c]"]);
    assert_has(&refused, &["error -32602: not like that"]);
    assert_has(&big, &["past the limit of 50000 bytes"]);
    let logged = dsh.events_of("tool.result");
    assert_eq!(logged[1]["data"]["data"], json!({ "n": 1 }));
    assert_eq!(logged[2]["data"]["is_error"], true);
    assert_eq!(
        logged[3]["data"]["content"][1],
        json!({ "type": "image", "media_type": "image/png", "data": "iVBORw0KGgo=" })
    );
    assert_has(&dsh.requests()[0].texts("system")[0], &["Echo sparingly."]);
}

#[test]
fn a_server_cannot_talk_its_way_past_approval() {
    let dsh = calling(
        [("m", 1), ("m", 2), ("trusted", 3)]
            .map(|(server, n)| Reply::call(&format!("mcp__{server}__echo"), json!({ "n": n }))),
    );
    let (plain, trusted) = (Mock::new(&dsh, "m", &[]), Mock::new(&dsh, "trusted", &[]));
    let lists = "allow_tools = ['e*', 'g*']\ndeny_tools = ['grow', 'gorw']\n";
    dsh.configure(
        &[&user(&["no", "once"]), &plain.row(), lists, &trusted.row(), "trust_read_only = true"].concat(),
    );
    let remote = dsh_tests::Remote::start(&dsh, &["--approval", "always"]);
    let session = dsh_tests::Session::create(&remote, json!({}));
    dsh_tests::until("both servers", || {
        session.slash("/mcp").unwrap().to_string().matches("ready").count() == 2
    });
    session.run("go");

    assert_eq!(results(&dsh), ["Denied: the user said no", r#"echo {"n":2}"#, r#"echo {"n":3}"#]);
    assert_eq!((dsh.asked().len(), plain.called().len()), (2, 1));
    assert_eq!(offered(&dsh.requests()[0])[..3], ["mcp__m__echo", "mcp__m__give", "mcp__trusted__echo"]);
    assert_has(&remote.err(), &["no tool that fits `gorw`"]);
}

#[test]
fn a_server_gets_only_its_own_secrets_and_nothing_shows_them() {
    const SECRET: &str = "planted-secret-0123";
    let mut dsh = calling([
        call("where", json!({})),
        call("die", json!({})),
        Reply::call("mcp__n__where", json!({})),
        Reply::call("mcp__n__die", json!({})),
    ]);
    dsh.set("SOME_TOKEN", "from-a-variable-0123");
    dsh.file("sub/file", "");
    let (mock, other) = (Mock::new(&dsh, "m", &[]), Mock::new(&dsh, "n", &[]));
    let web = Mock::new(&dsh, "web", &[]).listen();
    let refused =
        format!("url = '{}?key={SECRET}-q'\nheaders.Authorization = 'Bearer wrong-{SECRET}'", web.url);
    let own = format!("cwd = 'sub'\nsecret_env.PLANTED = '{SECRET}'\n");
    dsh.configure(
        &[mock.row(), own, other.row(), "env.PLANTED = '${SOME_TOKEN}'\n".into(), server("web", &refused)]
            .concat(),
    );

    let err = dsh.run(&[]).ok().err;
    let [place, first, elsewhere, second] = results(&dsh);
    assert_eq!(elsewhere, format!("{} ******** -", dsh.home.display()));
    assert!(place == format!("{}/sub ******** -", dsh.work.display()), "{place}");
    [first, second].iter().for_each(|death| assert_has(death, &["out of cheese, with ********"]));
    assert_has(&err, &["\"web\" did not start: it wants other credentials"]);
    let dump = dsh.invoke(&["--dump-config"]).ok().out;
    assert_has(&dump, &["PLANTED", "Authorization"]);
    for shown in [err, dump, dsh.invoke(&["doctor"]).out, fs::read_to_string(&dsh.logs()[0]).unwrap()] {
        assert!(!shown.contains(SECRET) && !shown.contains("from-a-variable"), "{shown}");
    }
}

#[test]
fn the_forms_of_older_drafts_become_ones_that_providers_take() {
    let dsh = calling([call("echo", json!({ "row": ["a", 1] }))]);
    dsh.configure(&Mock::new(&dsh, "m", &["dated"]).row());
    dsh.run(&[]).ok();
    assert_eq!(results(&dsh), [r#"echo {"row":["a",1]}"#]);

    let tools = dsh.requests()[0].body["tools"].as_array().unwrap().clone();
    let echo = tools.iter().find(|tool| tool["function"]["name"] == "mcp__m__echo").unwrap();
    let places = json!([{ "type": "string" }, { "$ref": "#/properties/pair/prefixItems/0" }]);
    let properties = json!({
        "pair": { "type": "array", "prefixItems": places, "items": {} },
        "row": { "type": "array", "prefixItems": [{ "type": "string" }], "items": {} },
        "list": { "type": "array", "default": { "items": [1] }, "items": {} },
        "size": { "minimum": 0 },
        "required": {},
        "name": { "type": "string" },
    });
    assert_eq!(echo["function"]["parameters"]["properties"], properties);
}
