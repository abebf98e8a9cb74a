//! What a plugin says: its log, what it prints, and its findings.
//!
//! All of it is buffered until the step ends. Only then are the Secret values that the step created known, so that they
//! can be masked.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::limits::Stop;
use crate::report::{Finding, Reporter, Severity};

/// The bytes charged for each write or finding on top of its text, so that empty ones count towards the limit too.
const OVERHEAD: usize = 64;
const WRITE_PERMIT: usize = 64 << 10;
/// How many log lines, and how many findings, are shown from a step that exceeded its output limit.
const SHOWN_WHEN_OVER_LIMIT: usize = 10;
const MAX_LAST_LINE: usize = 500;

#[derive(Clone)]
pub struct Output(Arc<Mutex<Buffer>>);

struct Buffer {
    log: Vec<u8>,
    findings: Vec<Finding>,
    spent: usize,
    limit: usize,
}

impl Buffer {
    fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.spent += bytes + OVERHEAD;
        if self.spent > self.limit { Err(Stop::Output(self.limit)) } else { Ok(()) }
    }
}

impl Output {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Buffer { log: Vec::new(), findings: Vec::new(), spent: 0, limit })))
    }

    pub fn print(&self, bytes: &[u8]) -> Result<(), Stop> {
        let mut buffer = self.0.lock();
        buffer.spend(bytes.len())?;
        buffer.log.extend_from_slice(bytes);
        Ok(())
    }

    pub fn find(&self, finding: Finding) -> Result<(), Stop> {
        let mut buffer = self.0.lock();
        buffer.spend(finding.to_string().len())?;
        buffer.findings.push(finding);
        Ok(())
    }

    /// The last line that has been printed, with Secret values masked.
    pub fn last_line(&self, reporter: &Reporter) -> Option<String> {
        let log = reporter.redact(&String::from_utf8_lossy(&self.0.lock().log)).to_string();
        Some(log.trim().lines().next_back()?.chars().take(MAX_LAST_LINE).collect())
    }

    /// Reports the log, notes and warnings, and returns the errors.
    pub fn deliver(&self, step: &str, reporter: &Reporter) -> Vec<String> {
        let buffer = self.0.lock();
        let (count, width) =
            if buffer.spent > buffer.limit { (SHOWN_WHEN_OVER_LIMIT, 200) } else { (usize::MAX, usize::MAX) };
        // Mask secrets before truncating, because a truncated secret would no longer be recognised.
        let clip = |text: &str| text.chars().take(width).collect::<String>();
        for line in reporter.redact(&String::from_utf8_lossy(&buffer.log)).lines().take(count) {
            reporter.log(step, &clip(line));
        }
        let mut errors = Vec::new();
        for finding in buffer.findings.iter().take(count) {
            let finding = Finding { message: clip(&reporter.redact(&finding.message)), ..finding.clone() };
            reporter.found(step, &finding);
            if finding.severity == Severity::Error {
                errors.push(reporter.redact(&finding.to_string()));
            }
        }
        errors
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(&bytes).map_err(|stop| StreamError::Trap(stop.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_PERMIT)
    }
}

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.print(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
