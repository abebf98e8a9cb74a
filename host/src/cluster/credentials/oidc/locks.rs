//! Keeps processes that share a kubeconfig out of each other's way.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::time::sleep;

const RETRY_EVERY: Duration = Duration::from_millis(50);
const TIME_TO_EDIT: Duration = Duration::from_secs(5);

/// Lets one Weft at a time use the refresh token. The system releases it however the process ends.
pub struct RefreshLock {
    /// The lock is on the folder, because saving replaces the file. `None` where a folder cannot be opened.
    _folder: Option<File>,
}

impl RefreshLock {
    pub async fn acquire(kubeconfig: &Path) -> io::Result<Self> {
        let folder = fs::canonicalize(kubeconfig)?.parent().and_then(|folder| File::open(folder).ok());
        let started = Instant::now();
        while let Some(Err(TryLockError::WouldBlock)) = folder.as_ref().map(File::try_lock) {
            if started.elapsed() > 2 * super::TIME_TO_REFRESH {
                return Err(io::Error::other("another process keeps its folder locked"));
            }
            sleep(RETRY_EVERY).await;
        }
        Ok(Self { _folder: folder })
    }
}

/// The file that kubectl makes while it edits a kubeconfig. A kill would leave it behind and block kubectl, so it is
/// never held while waiting for the network.
pub struct EditLock(PathBuf);

impl EditLock {
    pub async fn acquire(kubeconfig: &Path) -> io::Result<Self> {
        let (path, started) = (kubeconfig.with_added_extension("lock"), Instant::now());
        loop {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) if started.elapsed() < TIME_TO_EDIT => sleep(RETRY_EVERY).await,
                Err(_) => {
                    let message = format!("it is locked; delete {} if nothing else is using it", path.display());
                    return Err(io::Error::other(message));
                }
            }
        }
    }
}

impl Drop for EditLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}
