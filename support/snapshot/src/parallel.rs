//! Spreading blocking work over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Fewer items are not worth a thread.
const ITEMS_PER_THREAD: usize = 16;
const MAX_THREADS: usize = 8;

/// The results of `work`, in no order.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let wanted = (items.len() / ITEMS_PER_THREAD).min(MAX_THREADS);
    if wanted < 2 {
        return items.iter().map(work).collect();
    }
    let threads = wanted.min(thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let take_all = || -> Vec<R> {
        std::iter::from_fn(|| items.get(next.fetch_add(1, Ordering::Relaxed))).map(&work).collect()
    };
    thread::scope(|scope| {
        // If no thread can be started, this one does all the work.
        let helpers: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, take_all)).collect();
        let mut results = take_all();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
