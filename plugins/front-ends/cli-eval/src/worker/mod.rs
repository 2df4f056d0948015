//! The plugin in a child dsh, where it does what the command asks.

mod choices;
mod commands;
mod link;
mod logs;
mod meter;
mod session;
mod setup;
mod solver;

use std::rc::Rc;

use anyhow::{Result, bail};
use dsh_front_end::FAILED;
use dsh_sdk::Host;

use self::link::{Link, Requests};
use self::solver::Solver;
use crate::protocol::{Reply, Request, Role, Setup};

pub async fn serve(host: &Host, role: Role) -> Result<u8> {
    let (link, requests, closed) = Link::open()?;
    let link = Rc::new(link);
    tokio::select! {
        Err(error) = answer_all(host, role, &link, requests) => {
            link.send(&Reply::Error(format!("{error:#}")))?;
            Ok(FAILED)
        }
        _ = closed => Ok(0),
    }
}

async fn answer_all(host: &Host, role: Role, link: &Rc<Link>, mut requests: Requests) -> Result<()> {
    setup::ensure_own_store(host).await?;
    let setup = if role == Role::Agent { setup::examine(host).await? } else { Setup::default() };
    let solver = Solver::new(host, link, &setup).await?;
    link.send(&Reply::Ready(Box::new(setup.clone())))?;
    while let Some(request) = requests.recv().await {
        let reply = match request {
            Request::CheckChoices { without_arm } => {
                choices::ensure_kept(host, setup.route.as_ref(), &without_arm).await?;
                Reply::Checked
            }
            Request::Probe { site, file } => Reply::Probed(commands::probe(host, role, site, &file).await?),
            Request::Solve(assignment) => Reply::Solved(solver.solve(assignment).await?),
            Request::Test { site, seconds } => Reply::Tested(commands::test(host, site, seconds).await?),
            Request::Proceed => bail!("nobody has asked to proceed"),
        };
        link.send(&reply)?;
    }
    Ok(())
}
