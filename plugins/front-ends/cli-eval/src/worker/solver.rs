//! Running the agent on a task, and leaving nothing of that for the next run.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use dsh_sdk::Host;
use dsh_sdk::control::{Composed, Composition, Inspect, State};
use dsh_services::agents::{Cancel, Close, OpenSessions, Run};
use dsh_services::content::Block;
use dsh_services::cost::REPLAY_ADAPTER;
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::log::Spent;
use dsh_services::turn::TurnResult;

use super::link::Link;
use super::logs::Logs;
use super::meter::{Meter, Metered};
use super::session::Session;
use super::setup;
use crate::cleanup::clean_up_after;
use crate::protocol::{Assignment, Role, Setup, Solved, Used};

pub struct Solver {
    host: Host,
    link: Rc<Link>,
    meter: Rc<Meter>,
    composition: Composition,
    is_replayed: bool,
    has_mcp_servers: bool,
}

impl Solver {
    pub async fn new(host: &Host, link: &Rc<Link>, Setup { composition, route }: &Setup) -> Result<Self> {
        let rows = host.call(Inspect {}).await?.rows;
        let has_mcp_servers = rows.iter().any(|row| row.manifest.name == "mcp" && row.state == State::Active);
        Ok(Self {
            host: host.clone(),
            link: Rc::clone(link),
            meter: Meter::add(host),
            composition: composition.clone(),
            is_replayed: route.as_ref().is_some_and(|route| route.adapter == REPLAY_ADAPTER),
            has_mcp_servers,
        })
    }

    pub async fn solve(&self, assignment: Assignment) -> Result<Solved> {
        let Assignment { site, instruction, limits, logs, has_budget } = assignment;
        let session = Session::open(&self.host, site).await?;
        session.choose_level(Role::Agent).await?;
        let run = Rc::new(Metered {
            host: self.host.clone(),
            link: Rc::clone(&self.link),
            logs: Logs::new(&self.host, logs),
            limits,
            has_budget,
            is_replayed: self.is_replayed,
            used: RefCell::new(Used { session: session.id.clone(), ..Used::default() }),
            failures: RefCell::default(),
        });
        run.logs.follow(&session.id)?;
        run.report()?;

        self.meter.0.replace(Some(Rc::clone(&run)));
        let started = Instant::now();
        let TurnResult { outcome, reason, .. } = self.turn(&run, &session.id, instruction).await;
        let duration_ms = started.elapsed().as_millis() as u64;
        self.meter.0.take();

        self.close_nested(&session.id).await?;
        // The log also knows of the requests that were cut off.
        let spending = self.host.call(Spent { session: session.id.clone() }).await?.total;
        run.used.borrow_mut().spending = spending;
        run.report()?;
        session.close().await?;
        clean_up_after(&self.host, run.logs.move_all().await?).await?;

        let mut now = self.host.call(Composed {}).await?;
        // A script whose source stands in the config has no digest.
        let has_foreign_code = now.rows.iter().any(|row| row.digest.is_some() || row.plugin == "script");
        if now != self.composition {
            now = setup::composition(&self.host).await?;
        }
        // A row that is missing has failed, which is the run's own doing.
        let has_changed = now.rows.iter().any(|row| !self.composition.rows.contains(row));
        // Only the plugins that come with dsh are known to keep nothing from one session to the next.
        let is_clean = !has_foreign_code
            && !self.has_mcp_servers
            && outcome != Outcome::Failed
            && now == self.composition;
        let error =
            run.failures.take().into_values().next().map(|words| format!("the provider failed: {words}"));
        Ok(Solved { outcome, reason, error, duration_ms, is_clean, has_changed })
    }

    async fn turn(&self, run: &Metered, session: &str, instruction: String) -> TurnResult {
        let message = UserMessage { content: vec![Block::text(instruction)], source: None };
        let running = self.host.call(Run { session: session.to_owned(), message, prepared: false });
        let seconds = run.limits.max_seconds;
        let timing = async {
            tokio::time::sleep(Duration::from_secs(seconds.get().into())).await;
            // If this fails, the command ends the worker a little later.
            let _ = run.halt(&format!("the agent reached its limit of {seconds} s (max_seconds)")).await;
            std::future::pending().await
        };
        let result = tokio::select! { result = running => result, never = timing => never };
        result.unwrap_or_else(|fault| TurnResult::ended(Outcome::Failed, fault.to_string()))
    }

    /// Closes all sessions but `root`, the newest first, so that each can still bill those around it.
    async fn close_nested(&self, root: &str) -> Result<()> {
        self.host.call(Cancel { session: root.to_owned() }).await?;
        for open in self.host.list::<OpenSessions>(None).await?.iter().rev().filter(|open| open.name != root)
        {
            // Its owner may have closed it meanwhile.
            let _ = self.host.call(Close { session: open.name.clone() }).await;
        }
        Ok(())
    }
}
