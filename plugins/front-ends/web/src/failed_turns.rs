//! Notes the sessions whose last turn has failed, so that pages which do not show them can tell.

use std::sync::Arc;

use dsh_sdk::{Fault, Next};
use dsh_services::agents::{OpenSessions, RunningSessions};
use dsh_services::events::{EventData, Outcome, TurnEnd};
use dsh_services::log::Latest;

use crate::app::App;

pub async fn follow(app: Arc<App>) {
    let mut changes = app.client.watch::<RunningSessions>();
    while let Ok(Next::Item(())) = changes.next().await {
        // While `agents` is down, nothing runs either.
        let _ = update(&app).await;
    }
}

/// It looks at each open session, since a short turn may have begun and ended between two changes.
async fn update(app: &App) -> Result<(), Fault> {
    for open in app.client.list::<OpenSessions>(None).await? {
        let session = open.name.clone();
        let latest = Latest { session: session.clone(), kind: TurnEnd::TYPE.to_owned() };
        let Ok(Some(event)) = app.client.call(latest).await else { continue };
        let Some(TurnEnd { outcome, .. }) = event.read() else { continue };
        let is_news = event.time >= app.environment.started_at;
        let has_failed = is_news && matches!(outcome, Outcome::Failed | Outcome::Limit);
        app.state.send_if_modified(|state| {
            if has_failed { state.failed.insert(session) } else { state.failed.remove(&session) }
        });
    }
    Ok(())
}
