//! The terminal. Results go to standard output, and all else to standard error.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anstyle::Style;
use anyhow::{Context, Result};
use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::manifest::ObjectId;
use crate::report::{Event, Reporter};
use crate::show::{self, DIM, RED, YELLOW, paint, printable};

const SHOWN_WAITS: usize = 10;

#[derive(Clone, Default)]
pub struct Console {
    waits: Arc<Mutex<Waits>>,
    log: Arc<OnceLock<File>>,
    is_tracing: Arc<AtomicBool>,
}

/// Where the answer to a question is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Terminal {
    Stdin,
    /// Standard input has the manifests, so the terminal is opened by its name.
    Tty,
}

/// What the user has been told is being waited for.
#[derive(Default)]
struct Waits {
    spinner: Option<ProgressBar>,
    /// A line for each object, by the prefix of its release.
    told: BTreeMap<String, IndexSet<String>>,
}

impl Console {
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends every later message to a file as well.
    pub fn log_to(&self, path: &Path) -> Result<()> {
        let file = File::options().create(true).append(true).open(path);
        _ = self.log.set(file.with_context(|| format!("cannot write the log {}", path.display()))?);
        Ok(())
    }

    /// Makes every later reporter show the calls of plugins.
    pub fn start_tracing(&self) {
        self.is_tracing.store(true, Ordering::Relaxed);
    }

    fn reporter_with(&self, listener: impl Fn(Event) + Send + Sync + 'static) -> Reporter {
        let (console, reporter) = (self.clone(), Reporter::new(listener));
        match self.is_tracing.load(Ordering::Relaxed) {
            true => reporter.tracing(move |step, call| console.say(DIM, "trace", &format!("[{step}] {call}"))),
            false => reporter,
        }
    }

    pub fn reporter(&self) -> Reporter {
        self.reporter_for("")
    }

    /// For one of several releases, whose `label` comes before all that it says.
    pub fn reporter_for(&self, label: &str) -> Reporter {
        let (console, prefix) =
            (self.clone(), if label.is_empty() { String::new() } else { format!("{}: ", printable(label)) });
        self.reporter_with(move |event| match event {
            Event::Note(text) => console.say(DIM, "note", &format!("{prefix}{text}")),
            Event::Warning(text) => console.say(YELLOW, "warning", &format!("{prefix}{text}")),
            Event::Log { step, line } => console.plugin_log(&format!("{prefix}{step}"), &line),
            // An apply is not given up because nobody reads what it says.
            Event::Done { object, outcome } => {
                _ = console.print(&format!("{prefix}{}", show::outcome(&object, outcome)))
            }
            Event::Waiting(objects) => console.waiting(&prefix, objects),
        })
    }

    /// For a command that prints the findings as its result. Only what plugins log is shown as it comes.
    pub fn log_reporter(&self) -> Reporter {
        let console = self.clone();
        self.reporter_with(move |event| {
            if let Event::Log { step, line } = event {
                console.plugin_log(&step, &line);
            }
        })
    }

    fn plugin_log(&self, step: &str, line: &str) {
        self.say(DIM, &format!("[{}]", printable(step)), line);
    }

    /// Writes text that is fit for a terminal, and leaves its colours out where they are not wanted.
    pub fn print(&self, text: &str) -> Result<()> {
        self.around_spinner(|| written(anstream::stdout().lock().write_all(text.as_bytes())))
    }

    /// Writes data exactly as it is.
    pub fn emit(&self, data: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
        let mut stdout = io::stdout().lock();
        written(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush()))
    }

    /// Like `emit`, for data in many small pieces.
    pub fn emit_all(&self, mut pieces: impl Iterator<Item = String>) -> Result<()> {
        let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
        written(pieces.try_for_each(|piece| stdout.write_all(piece.as_bytes())).and_then(|()| stdout.flush()))
    }

    /// Writes a line of a structured log.
    pub fn record(&self, entry: &serde_json::Value) {
        let line = format!("{entry}\n");
        if let Some(mut log) = self.log.get() {
            _ = log.write_all(line.as_bytes());
        }
        _ = io::stderr().write_all(line.as_bytes());
    }

    /// Writes an entry of the debug log.
    pub fn diagnostic(&self, level: &str, text: &str) {
        self.say(DIM, level, text);
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.waits.lock().told.clear();
        self.waiting("", Vec::new());
        self.say(RED, "error", &format!("{error:#}"));
    }

    /// Asks a question that only `y` or `yes` answers. `None` if there is no terminal to ask on.
    pub fn confirm(&self, question: &str, terminal: Terminal) -> Result<Option<bool>> {
        let mut terminal: Box<dyn BufRead> = match File::open("/dev/tty") {
            Ok(tty) if terminal == Terminal::Tty && io::stderr().is_terminal() => Box::new(io::BufReader::new(tty)),
            _ if io::stdin().is_terminal() => Box::new(io::stdin().lock()),
            _ => return Ok(None),
        };
        _ = write!(anstream::stderr(), "{} [y/N] ", printable(question));
        let mut answer = String::new();
        terminal.read_line(&mut answer).context("cannot read the answer")?;
        Ok(Some(["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
    }

    /// Later lines are indented, so that no text can pass for a message of Weft's own.
    fn say(&self, style: Style, label: &str, text: &str) {
        let indented = |(number, line): (usize, &str)| match line {
            _ if number == 0 || line.starts_with(' ') => printable(line),
            _ => format!("  {}", printable(line)),
        };
        let lines: Vec<String> = text.lines().enumerate().map(indented).collect();
        let label = if label.starts_with('[') { label.into() } else { format!("{label}:") };
        if let Some(mut log) = self.log.get() {
            _ = log.write_all(format!("{label} {}\n", lines.join("\n")).as_bytes());
        }
        self.around_spinner(|| _ = writeln!(anstream::stderr(), "{} {}", paint(style, &label), lines.join("\n")));
    }

    fn around_spinner<T>(&self, write: impl FnOnce() -> T) -> T {
        let spinner = self.waits.lock().spinner.clone();
        match spinner {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }

    fn waiting(&self, prefix: &str, objects: Vec<(ObjectId, String)>) {
        let waits = &mut *self.waits.lock();
        let lines: IndexSet<String> =
            objects.iter().map(|(id, reason)| printable(&format!("{prefix}{id}: {reason}"))).collect();
        let earlier = waits.told.insert(prefix.into(), lines.clone()).unwrap_or_default();
        let all = || waits.told.values().flatten();
        if !io::stderr().is_terminal() {
            lines.difference(&earlier).for_each(|line| _ = writeln!(io::stderr(), "waiting for {line}"));
        } else if all().next().is_none() {
            waits.spinner.take().iter().for_each(ProgressBar::finish_and_clear);
        } else {
            let shown: String = all().take(SHOWN_WAITS).map(|line| format!("\n  {line}")).collect();
            let message = format!("waiting for {}{shown}", show::count(all().count(), "object"));
            waits.spinner.get_or_insert_with(spinner).set_message(message);
        }
    }
}

fn spinner() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} {msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// A reader such as `head` may have all that it wants.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
