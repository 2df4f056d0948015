//! The goal and the to-do list. They belong to the conversation, and so go into a branch and come back with it.

use anyhow::Result;
use dsh_sdk::Client;
use dsh_services::agents::Opened;
use dsh_services::plan::{Goal, GoalStatus, Todos};
use dsh_services::{live, log};

/// Gives a new branch what the running handler's session has.
pub async fn hand_down(client: &Client, branch: &Opened) -> Result<()> {
    if let Some(goal) = active_goal(client).await? {
        dsh_nesting::within(branch, log::append(client, &Goal { notice: None, ..goal })).await?;
    }
    if let Some(todos) = live::latest::<Todos>(client).await? {
        dsh_nesting::within(branch, log::append(client, &todos)).await?;
    }
    Ok(())
}

/// Gives the running handler's session what its adopted branch has made of them.
pub async fn bring_back(client: &Client, branch: &Opened) -> Result<()> {
    if let Some((theirs, _)) = dsh_nesting::within(branch, log::latest::<Goal>(client)).await?
        && matches!(theirs.status, GoalStatus::Complete | GoalStatus::Blocked)
        && let Some(ours) = active_goal(client).await?
        && ours.objective == theirs.objective
    {
        log::append_unnested(client, &Goal { rounds: ours.rounds, ..theirs }).await?;
    }
    // The list that was handed down is in no turn.
    let event = dsh_nesting::within(branch, log::latest_event::<Todos>(client)).await?;
    if let Some(todos) = event.filter(|event| event.turn.is_some()).and_then(|event| event.read::<Todos>()) {
        log::append_unnested(client, &todos).await?;
    }
    Ok(())
}

async fn active_goal(client: &Client) -> Result<Option<Goal>> {
    let goal = log::latest::<Goal>(client).await?.map(|(goal, _)| goal);
    Ok(goal.filter(|goal| goal.status == GoalStatus::Active))
}
