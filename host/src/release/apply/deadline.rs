//! What can cut an apply short: its time limit, and the caller.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::{BoxFuture, Shared};
use tokio::time::{Instant, timeout_at};

use crate::error::{Error, ErrorKind, Remedy};
use crate::release::wait::tracker::Tracker;

/// Any longer, and adding it to the current time could overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

const SHOWN_WAITS: usize = 8;

pub struct Deadline<'a> {
    at: Instant,
    stop: Shared<BoxFuture<'a, ()>>,
    /// Says what was being waited for when the time ran out.
    tracker: &'a Tracker,
}

impl<'a> Deadline<'a> {
    pub fn new(timeout: Duration, stop: Shared<BoxFuture<'a, ()>>, tracker: &'a Tracker) -> Self {
        Self { at: Instant::now() + timeout.min(LONGEST_TIMEOUT), stop, tracker }
    }

    /// The same, with the time counted from now.
    pub fn restarted(&self, timeout: Duration) -> Self {
        Self::new(timeout, self.stop.clone(), self.tracker)
    }

    /// Drops the work when the time is up or the caller stops it.
    pub fn bound<T>(&self, work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
        // An async function holds its argument twice, and this one is large.
        self.race(Box::pin(work))
    }

    /// It reads nothing more, so that Ctrl-C takes effect at once.
    fn interruption(&self) -> String {
        let awaited = self.tracker.awaited();
        let lines: String = awaited.iter().take(SHOWN_WAITS).map(|(id, reason)| format!("\n{id}: {reason}")).collect();
        if lines.is_empty() { "interrupted".into() } else { format!("interrupted while waiting for{lines}") }
    }

    async fn race<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let finished = tokio::select! {
            finished = timeout_at(self.at, work) => finished,
            () = self.stop.clone() => {
                bail!(Error::new(ErrorKind::Interrupted, self.interruption()).with_remedy(Remedy::RunAgain("to finish")))
            }
        };
        let Ok(result) = finished else {
            let awaited = self.tracker.give_up().await;
            let cause = if awaited.is_empty() { " the server".into() } else { format!("\n{}", awaited.join("\n")) };
            bail!(
                Error::new(ErrorKind::TimedOut, format!("timed out waiting for{cause}"))
                    .with_remedy(Remedy::RaiseTimeout)
            );
        };
        result
    }
}
