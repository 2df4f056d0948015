//! Runs one task in this process, with a tool of its own, and asks on the terminal for approvals.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use dsh_embed::{Ask, Caller, Delta, Dsh, Event, Outcome, Tool};
use serde::Deserialize;
use serde_json::json;

fn main() -> Result<()> {
    let task = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    ensure!(!task.is_empty(), "give a task, as in: dsh-example-embed \"count the words of the README\"");

    let dsh = Dsh::builder().tool(count_words()).on_approval(ask).boot()?;
    dsh.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    let agent = dsh.create().wait()?;

    let events = agent.events().wait()?;
    let turn = agent.run(task);
    // The turn's end closes the session, and that ends the events.
    let finishing = std::thread::spawn(move || {
        let result = turn.wait();
        agent.close().wait().and(result)
    });
    for event in events {
        match event? {
            Event::Delta(Delta::Text { .. }) => eprint!("."),
            Event::ToolStart(call) => eprintln!("[{}]", call.data.name),
            Event::TurnEnd(end) => eprintln!("[{} ms]", end.data.duration_ms),
            _ => {}
        }
    }

    let result = finishing.join().expect("the thread only waits")?;
    ensure!(result.outcome == Outcome::Done, "{}", result.reason.unwrap_or_default());
    // The model's text must not drive the terminal.
    let answer = result.answer.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    Ok(writeln!(io::stdout(), "{answer}")?)
}

fn count_words() -> Tool {
    #[derive(Deserialize)]
    struct Args {
        text: String,
    }
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    let count = |args: Args, _: &Caller| Ok(args.text.split_whitespace().count().to_string());
    Tool::new("count_words", "Counts the words of a text.", schema, count).read_only()
}

fn ask(question: &Ask, _: &Caller) -> bool {
    // Holding stdin puts one question at a time.
    let mut lines = io::stdin().lines();
    eprintln!("{:?}", question.title);
    question.details.iter().for_each(|detail| eprintln!("  {:?}", detail.text));
    eprint!("Allow it? [y/N] ");
    lines.next().is_some_and(|line| line.is_ok_and(|line| line.trim().eq_ignore_ascii_case("y")))
}
