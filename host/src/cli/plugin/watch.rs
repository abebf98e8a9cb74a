//! `weft plugin test --watch`

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::authoring::{self, sources};
use crate::cli::{Answer, Console};

/// Looking at a plugin's few files this often costs nothing, and works on every file system.
const INTERVAL: Duration = Duration::from_millis(200);

/// Never ends by itself. A build or a test that fails is shown, and waits for the next save.
pub async fn run(root: &Path, test: impl AsyncFn() -> Result<Answer>, console: &Console) -> Result<()> {
    let reporter = console.reporter();
    loop {
        let mut seen = sources::state(root);
        let round = async {
            // A build writes files of its own, which are no reason for another round. One that is saved during it is.
            while let Some(folder) = sources::to_build(root)?.first() {
                authoring::build(folder, false, &reporter)?;
                seen = sources::state(root);
            }
            test().await
        };
        if let Err(error) = round.await {
            console.error(&error);
        }
        reporter.note(format!("watching {} for changes; Ctrl-C stops", root.display()));
        while sources::state(root) == seen {
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
