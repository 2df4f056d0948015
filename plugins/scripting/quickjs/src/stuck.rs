//! Gets rid of threads that are stuck in one long operation of the engine.
//!
//! Only a restart ends one, and that would fail every other program. So the restart waits until no other
//! is running, for as long as the stuck threads can be put up with.

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::Host;
use dsh_sdk::control::Restart;
use tokio::sync::watch;
use tokio::time::timeout;

/// Limit: A program that should have stopped, and is stuck in one long operation of the engine. Then it fails, and
/// its thread computes on.
pub const GRACE: Duration = Duration::from_secs(2);
/// Limit: Such stuck threads, each of which takes a core. One more restarts the engine, which fails running programs
/// and restarts script plugins.
const MAX_STUCK: usize = 3;
/// Limit: How long that restart waits for other programs to end, once a thread is stuck.
const MAX_DELAY: Duration = Duration::from_secs(600);

#[derive(Default)]
struct Counts {
    /// The programs whose callers are waiting.
    running: usize,
    stuck: usize,
}

pub struct Threads {
    host: Host,
    counts: watch::Sender<Counts>,
}

impl Threads {
    pub fn new(host: &Host) -> Self {
        Self { host: host.clone(), counts: watch::Sender::default() }
    }

    pub fn began(&self) {
        self.counts.send_modify(|counts| counts.running += 1);
    }

    /// A program's call is over, and its thread has been told to stop. `ended` waits until it has.
    pub fn released(self: &Rc<Self>, ended: impl Future<Output = ()> + 'static) {
        self.counts.send_modify(|counts| counts.running -= 1);
        let this = Rc::clone(self);
        self.host.spawn(async move {
            let mut ended = pin!(ended);
            if timeout(GRACE, &mut ended).await.is_ok() {
                return;
            }
            this.counts.send_modify(|counts| counts.stuck += 1);
            tokio::select! {
                () = ended => this.counts.send_modify(|counts| counts.stuck -= 1),
                () = this.wait_for_restart() => {
                    tracing::warn!("a program does not stop, so the engine starts anew");
                    let _ = this.host.call(Restart { id: this.host.row().to_owned() }).await;
                }
            }
        });
    }

    async fn wait_for_restart(&self) {
        let mut counts = self.counts.subscribe();
        let is_time = counts.wait_for(|counts| counts.running == 0 || counts.stuck > MAX_STUCK);
        let _ = timeout(MAX_DELAY, is_time).await;
    }
}
