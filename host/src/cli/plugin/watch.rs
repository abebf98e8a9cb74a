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
        let seen = sources::state(root);
        let round = async {
            for folder in sources::to_build(root)? {
                authoring::build(&folder, false, &reporter)?;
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
