//! `weft plugin`

mod describe;
mod publish;
mod watch;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use super::flags::{Format, Globals};
use super::input::RenderFlags;
use super::{Answer, Console};
use crate::authoring::{self, Check, Hook, Trials, Variations};
use crate::input::Input;
use crate::plugin::{Language, cache_directory};
use crate::show::checks::{self, Output};
use crate::show::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Make the folder of a new plugin, with a test case
    New {
        /// The plugin's name, which is its folder's
        name: PathBuf,
        /// The language to write it in
        #[arg(long, default_value = "rust")]
        lang: Language,
        /// Start from this hook, and not from a plugin that edits objects
        #[arg(long)]
        hook: Option<Hook>,
    },
    /// Build NAME/NAME.wasm with the language's own tool
    Build {
        /// The plugin's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Build a Python, JavaScript or TypeScript plugin even if it is up to date
        #[arg(long)]
        force: bool,
    },
    /// Make a plugin of a core Wasm module, for a language that `build` does not know
    Wrap {
        /// The module, which implements Weft's interface in the canonical ABI
        module: PathBuf,
        /// The plugin to write
        file: PathBuf,
    },
    /// Run the test cases of a plugin or a pipeline
    Test {
        /// Where to look for cases: folders with an input.yaml
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Run only the cases with this in their name
        #[arg(default_value = "", hide_default_value = true)]
        filter: String,
        /// The plugin or plugin directory to test; repeatable for directories [default: the nearest above each case]
        #[arg(long, visible_alias = "plugins", value_name = "PATH")]
        plugin: Vec<PathBuf>,
        /// Write what comes out as what is expected
        #[arg(long)]
        update: bool,
        /// Build and run again whenever a file under DIR is saved, until Ctrl-C
        #[arg(long, conflicts_with = "update")]
        watch: bool,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Output,
    },
    /// Check that plugins load, cope with odd objects, and are deterministic and idempotent
    Validate {
        /// Plugin files, plugins' folders, or plugin directories
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Your own manifests, to try them on too; repeatable
        #[arg(short = 'f', long = "filename", value_name = "PATH")]
        files: Vec<PathBuf>,
        /// How many variations of the samples to make from their schemas
        #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u16).range(..=10_000))]
        variations: u16,
        /// Makes other variations
        #[arg(long, value_name = "N", default_value_t = 1)]
        seed: u64,
        /// Where to save a small test case for each failure [default: in Weft's cache]
        #[arg(long, value_name = "DIR")]
        failures: Option<PathBuf>,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Output,
    },
    /// Turn one step of a render into a test case, with the live objects that it read
    Capture {
        /// The step's name
        step: String,
        /// The new folder of the case
        case: PathBuf,
        #[command(flatten)]
        source: Box<RenderFlags>,
    },
    /// List the steps that will run, in order
    List {
        /// The plugin directory [default: none, which leaves the standard steps]
        dir: Option<PathBuf>,
        /// The same as DIR, and repeatable
        #[arg(long, value_name = "DIR", conflicts_with = "dir")]
        plugins: Vec<PathBuf>,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
    },
    /// Show a plugin's description, config keys, hooks, grants and sha256
    Inspect {
        /// A plugin file or folder, a built-in's name, or a plugin directory
        path: PathBuf,
        #[arg(short, long, value_name = "FORMAT", default_value = "text")]
        output: Format,
    },
    /// Publish a plugin to a registry, and print the step that pins it
    Push {
        /// The plugin's file or folder
        file: PathBuf,
        /// oci://HOST/REPOSITORY:TAG
        address: String,
    },
    /// Download a plugin from a registry
    Pull {
        /// oci://HOST/REPOSITORY:TAG, or with @DIGEST
        address: String,
        /// The file or folder to write to [default: the repository's name, with .wasm]
        file: Option<PathBuf>,
        /// The same as FILE
        #[arg(short, long, alias = "output", value_name = "FILE", conflicts_with = "file")]
        out: Option<PathBuf>,
    },
}

pub async fn run(command: Command, globals: &Globals, console: &Console) -> Result<Answer> {
    let (reporter, loading) = (console.reporter(), globals.loading());
    let line = |text: String| console.print(&(printable(&text) + "\n"));
    match command {
        Command::New { name, lang, hook } => {
            authoring::scaffold(&name, lang, hook)?;
            line(format!("Made {0}. Next: weft plugin build {0} && weft plugin test {0}", name.display()))?;
        }
        Command::Build { dir, force } => line(authoring::build(&dir, force, &reporter)?.display().to_string())?,
        Command::Wrap { module, file } => {
            authoring::wrap(&module, &file)?;
            line(file.display().to_string())?;
        }
        Command::List { dir, plugins, output } => {
            describe::list(&dir.map_or(plugins, |dir| vec![dir]), output, &loading, console).await?
        }
        Command::Inspect { path, output } => describe::inspect(&path, output, &loading, console).await?,
        Command::Push { file, address } => publish::push(&file, &address, globals, console).await?,
        Command::Pull { address, out, file } => publish::pull(&address, out.or(file), globals, console).await?,
        Command::Capture { step, case, source } => {
            let (loaded, options) = source.load(Vec::new(), globals, &reporter).await?;
            authoring::capture(loaded, &options, &step, &case, &reporter)
                .await
                .map_err(|error| reporter.redact_error(error))?;
            line(format!("Made {0}. Read it, and run it with: weft plugin test {0}", case.display()))?;
        }
        Command::Test { dir, filter, plugin, watch: true, output, .. } => {
            let test = async || {
                report(&authoring::test(&dir, &plugin, &filter, false, &loading, &reporter).await?, output, console)
            };
            watch::run(&dir, test, console).await?;
        }
        Command::Test { dir, filter, plugin, update, output, .. } => {
            return report(
                &authoring::test(&dir, &plugin, &filter, update, &loading, &reporter).await?,
                output,
                console,
            );
        }
        Command::Validate { paths, files, variations, seed, failures, output } => {
            let own = Input {
                paths: files,
                namespace: globals.namespace.clone(),
                registries: loading.clone(),
                ..Input::default()
            };
            let own = own.read(None, &reporter).await?.objects;
            let failures = failures.or_else(|| cache_directory().map(|cache| cache.join("failures")));
            let trials = Trials {
                own: &own,
                namespace: globals.namespace.as_deref(),
                variations: Variations { seed, count: variations.into() },
                failures: failures.as_deref(),
            };
            return report(&authoring::validate(&paths, &trials, &loading, &reporter).await?, output, console);
        }
    }
    Ok(Answer::Yes)
}

pub fn report(checks: &[Check], output: Output, console: &Console) -> Result<Answer> {
    match output {
        Output::Text => console.print(&checks::text(checks))?,
        Output::Json => console.emit(&checks::json(checks))?,
        Output::Junit => console.emit(&checks::junit(checks)?)?,
        Output::Github => console.emit(&checks::github(checks))?,
    }
    Ok(if checks.iter().all(|check| check.failure.is_none()) { Answer::Yes } else { Answer::No })
}
