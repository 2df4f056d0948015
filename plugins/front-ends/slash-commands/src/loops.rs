//! `/loop`: the loops that a session can have, and the choice of one.

use dsh_sdk::{Host, Result};
use dsh_services::agents::{ChooseLoop, ListLoops, LoopInfo, Loops};
use dsh_services::slash::{Complete, Effect, Run};
use dsh_services::user::Choice;

pub async fn run(host: &Host, Run { args }: Run) -> Result<Effect> {
    if !args.is_empty() {
        host.call(ChooseLoop { name: args.clone() }).await?;
        return Ok(format!("The loop is now {args}.").into());
    }
    let Loops { current, loops } = host.call(ListLoops {}).await?;
    let line = |LoopInfo { name, description }: &LoopInfo| {
        [format!("{} {name}", if *name == current { "*" } else { " " }), description.clone()]
    };
    let mut text = crate::columns(loops.iter().map(line).collect());
    if loops.iter().all(|info| info.name != current) {
        text += &format!("\nThis session's loop, {current:?}, is gone. Choose another with /loop NAME.");
    }
    Ok(text.into())
}

pub async fn complete(host: &Host, _: Complete) -> Result<Vec<Choice>> {
    let loops = host.call(ListLoops {}).await?.loops;
    Ok(loops.iter().map(|info| Choice::new(&info.name, &info.description)).collect())
}
