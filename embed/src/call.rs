//! A request under way.

use std::pin::Pin;
use std::task::{Context, Poll};

use dsh_sdk::Fault;
use tokio::task::JoinHandle;

/// A request that has been sent. [Wait](Self::wait) for it, or await it on any executor. It goes on
/// meanwhile, and dropping it cancels it.
#[must_use = "dropping a call cancels it; use `wait` or `await`"]
pub struct Call<T>(pub(crate) JoinHandle<Result<T, Fault>>);

impl<T> Call<T> {
    /// Blocks this thread until the call ends. In async code, await the call instead.
    pub fn wait(self) -> Result<T, Fault> {
        block_on(self)
    }
}

impl<T> Future for Call<T> {
    type Output = Result<T, Fault>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|ended| {
            ended.map_err(|error| {
                if error.is_panic() { Fault::new(Fault::PANIC, error.to_string()) } else { shut_down() }
            })?
        })
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Within a tokio task that has spent its budget, a constrained future would never be woken.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    futures_executor::block_on(tokio::task::unconstrained(future))
}

pub(crate) fn shut_down() -> Fault {
    Fault::new(Fault::GONE, "dsh has shut down")
}
