//! The routes of `web-evals`, on copies of the sample result.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use dsh_eval_results::Folder;
use dsh_tests::{assert_has, repository};
use serde_json::{Value, json};

use super::{Web, column, obedient};

fn copy_sample(to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    let sample = repository().join("tests/data/evals/format-1");
    assert!(Command::new("cp").arg("-R").arg(sample).arg(to).status().unwrap().success());
}

#[test]
fn a_result_of_format_1_is_served_from_its_own_folder_and_from_nowhere_else() {
    let dsh = obedient();
    let data = dsh.home.clone();
    let (own, elsewhere) = (data.join("evals/sample"), dsh.work.join("out"));
    for path in [&own, &elsewhere, &elsewhere] {
        if !path.exists() {
            copy_sample(path);
        }
        Folder::open(path).unwrap().note(&data).unwrap();
    }
    let web = Web::start(&dsh, &[]);
    let refusal = |path: &str, status| web.send(&format!("GET x/evals/{path}"), Value::Null).fails(status);

    let listed = web.get("x/evals");
    assert_eq!(column(&listed, "path"), [json!(elsewhere), json!(own)]);
    let noted = listed[0]["id"].as_str().unwrap();
    let result = web.get(&format!("x/evals/{noted}"));
    assert_eq!(column(&result["report"]["arms"], "passed"), [0, 1]);
    let unchanged = format!("GET x/evals/{noted}?known={}", result["version"].as_str().unwrap());
    assert_eq!(web.send(&unchanged, Value::Null).status, 204);
    web.raw("GET /api/x/evals", &[("authorization", "")], b"").fails(401);

    let run = "sample/runs/answer/reflect/1";
    let shown = web.get(&format!("x/evals/{run}"));
    assert_eq!(shown["tests"], "checking\n");
    let session = shown["run"]["session"].as_str().unwrap();
    assert_has(
        &web.send(&format!("GET x/evals/{run}/sessions/{session}"), Value::Null).text(),
        &["session.start"],
    );
    assert_eq!(web.get("sessions"), json!([]));

    // Each of these would find a file, if it were followed.
    copy_sample(&data.join("beside"));
    fs::write(data.join("secret.jsonl"), "walrus").unwrap();
    let up = format!("{run}/sessions/{}secret", "..%2F".repeat(7));
    for path in ["..%2Fbeside", "sample/runs/%2E%2E/reflect/1", &up] {
        refusal(path, 404);
    }
    let folder = data.join("evals").join(run);
    symlink(data.join("secret.jsonl"), folder.join("sessions/link.jsonl")).unwrap();
    assert_has(&refusal(&format!("{run}/sessions/link"), 422), &["link.jsonl is a link"]);
    fs::remove_file(folder.join("tests.txt")).unwrap();
    symlink(data.join("secret.jsonl"), folder.join("tests.txt")).unwrap();
    assert_has(&refusal(run, 422), &["tests.txt is a link"]);
    fs::remove_dir_all(own.join("runs/answer")).unwrap();
    symlink(data.join("beside/runs/answer"), own.join("runs/answer")).unwrap();
    assert_has(&refusal(&format!("{run}/sessions/{session}"), 422), &["answer is a link"]);

    // A deleted result leaves the list, and a damaged one does not hide the others.
    fs::remove_dir_all(&elsewhere).unwrap();
    fs::write(own.join("eval.json"), "{").unwrap();
    let listed = web.get("x/evals");
    assert_eq!(column(&listed, "id"), ["sample"]);
    assert_has(listed[0]["problem"].as_str().unwrap(), &["eval.json", "damaged"]);
}
