//! Runs jobs side by side, each once those that it waits for have succeeded.

use anyhow::Result;
use tokio::task::JoinSet;

use crate::error::Error;

/// How many jobs run at once.
const AT_ONCE: usize = 24;

/// `None` for a job that was not started.
pub type Outcome<T> = Option<Result<T, Error>>;

/// `waits` has the indices that each job waits for. `start` gets a job's index and the outcomes so far, and may decline.
/// A failure stops only the jobs that wait for it.
pub async fn run<T: Send + 'static, Job: Future<Output = Result<T>> + Send + 'static>(
    waits: &[Vec<usize>],
    mut start: impl FnMut(usize, &[Outcome<T>]) -> Option<Job>,
) -> Result<Vec<Outcome<T>>> {
    let mut outcomes: Vec<Outcome<T>> = waits.iter().map(|_| None).collect();
    let (mut waiting, mut running): (Vec<usize>, _) = ((0..waits.len()).collect(), JoinSet::new());
    loop {
        while running.len() < AT_ONCE {
            let is_due = |index: &usize| waits[*index].iter().all(|other| matches!(outcomes[*other], Some(Ok(_))));
            let Some(index) = waiting.iter().position(is_due).map(|place| waiting.remove(place)) else { break };
            if let Some(job) = start(index, &outcomes) {
                running.spawn(async move { (index, Box::pin(job).await.map_err(|error| Error::of(&error))) });
            }
        }
        let Some(finished) = running.join_next().await else { return Ok(outcomes) };
        let (index, result) = finished?;
        outcomes[index] = Some(result);
    }
}
