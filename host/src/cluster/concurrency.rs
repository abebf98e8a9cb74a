//! How many requests are under way at once.

use anyhow::Result;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

pub const CONCURRENCY: usize = 32;

/// Runs several jobs at a time, and returns their results in order. The first error ends them all.
pub fn concurrently<'a, T: Send + 'a>(
    jobs: impl IntoIterator<Item: Future<Output = Result<T>> + Send + 'a, IntoIter: Send + 'a>,
) -> BoxFuture<'a, Result<Vec<T>>> {
    // A job's future is large, so each is made only when its turn comes.
    let numbered = stream::iter(jobs).enumerate().map(|(index, job)| job.map_ok(move |result| (index, result)));
    let in_order = |mut results: Vec<(usize, T)>| {
        results.sort_by_cached_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    };
    numbered.buffer_unordered(CONCURRENCY).try_collect().map_ok(in_order).boxed()
}
