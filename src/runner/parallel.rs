//! Runs independent work on scoped threads, to overlap network round trips and process spawns.

use std::sync::{Mutex, PoisonError};

/// Enough to hide latency, and far below GitHub's limit on concurrent requests.
const MAX_WORKER_COUNT: usize = 8;

/// Runs `first` on a new thread and `second` on the calling thread.
pub fn run_in_parallel<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let first_thread = scope.spawn(first);
        let second_result = second();
        let first_result = first_thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        (first_result, second_result)
    })
}

/// Applies `map_item` to `items` concurrently. The results are in the order of `items`.
pub fn map_items<'a, T: Sync, R: Send>(
    items: &'a [T],
    map_item: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    map_owned_items(items.iter().collect(), map_item)
}

/// Like [`map_items`], but consumes `items`.
pub fn map_owned_items<T: Send, R: Send>(
    items: Vec<T>,
    map_item: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    map_with_workers(MAX_WORKER_COUNT, items, map_item)
}

/// Like [`map_items`], with at most one worker for each core. More workers would only take CPU time
/// from a concurrent gh process and delay its request.
pub fn map_cpu_bound_items<'a, T: Sync, R: Send>(
    items: &'a [T],
    map_item: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    if items.len() <= 1 {
        return items.iter().map(map_item).collect();
    }
    let core_count = std::thread::available_parallelism().map_or(2, usize::from);
    map_with_workers(
        core_count.min(MAX_WORKER_COUNT),
        items.iter().collect(),
        map_item,
    )
}

fn map_with_workers<T: Send, R: Send>(
    max_worker_count: usize,
    items: Vec<T>,
    map_item: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let worker_count = items.len().min(max_worker_count);
    let queue = Mutex::new(items.into_iter().enumerate());
    let results = Mutex::new(Vec::new());
    let pop_item = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain_queue = || {
        while let Some((index, item)) = pop_item() {
            let result = map_item(item);
            results
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((index, result));
        }
    };
    std::thread::scope(|scope| {
        // The calling thread is the first worker.
        for _ in 1..worker_count {
            scope.spawn(drain_queue);
        }
        drain_queue();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
