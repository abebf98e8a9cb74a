//! Follows `include`, and lists the directories of a pipeline in their order.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::directory::Directory;
use super::{FILE_NAME, names, paths};
use crate::error::Error;
use crate::manifest::{ConfigFile, Origin};
use crate::pipeline::{PipelineFile, standard};
use crate::report::Reporter;
use crate::suggest::suggest;

/// The longest chain of directories of which each includes the next. docs/composing.md states it.
const MAX_INCLUDE_DEPTH: usize = 16;

/// One directory of a pipeline.
pub struct Layer {
    pub directory: Directory,
    /// Its pipeline.yaml, or what stands in for that.
    pub listing: Option<Listing>,
    /// What goes before the name of one of its steps, if another directory has a step of that name.
    pub label: String,
    /// The directory's canonical path. `None` if its listing was given, since that is not the directory's own.
    identity: Option<PathBuf>,
}

pub struct Listing {
    pub file: PipelineFile,
    pub origin: Origin,
}

struct Gatherer<'a> {
    root: Option<&'a Path>,
    reporter: &'a Reporter,
    layers: Vec<Layer>,
    /// The directories whose `include` is being followed, outermost first, each with its identity.
    chain: Vec<(PathBuf, Option<PathBuf>)>,
}

/// Each directory comes after those that it includes, and only where it is first reached. `given` stands in for the
/// pipeline.yaml of the last directory. Nothing outside `root` is read.
pub fn gather(
    directories: &[PathBuf],
    given: Option<ConfigFile>,
    root: Option<&Path>,
    reporter: &Reporter,
) -> Result<Vec<Layer>> {
    let mut gatherer = Gatherer { root, reporter, layers: Vec::new(), chain: Vec::new() };
    let (whole, last) = directories.split_at(directories.len().saturating_sub(given.is_some().into()));
    for path in whole {
        gatherer.add_directory(path)?;
    }
    if let Some(given) = given {
        let directory = last.first().map(|path| Directory::scan(path)).transpose()?.unwrap_or_default();
        gatherer.add(directory, Some(given), None)?;
    }
    let mut layers = gatherer.layers;
    let labels = names::labels(&layers.iter().filter_map(|layer| layer.identity.as_deref()).collect::<Vec<_>>());
    for (layer, label) in layers.iter_mut().filter(|layer| layer.identity.is_some()).zip(labels) {
        layer.label = label;
    }
    Ok(layers)
}

impl Gatherer<'_> {
    fn add_directory(&mut self, path: &Path) -> Result<()> {
        let unreadable = || format!("cannot read the plugin directory {}", path.display());
        let identity = Some(path.canonicalize().with_context(unreadable)?);
        if self.layers.iter().any(|layer| layer.identity == identity) {
            return Ok(());
        }
        let (directory, file) = (Directory::scan(path)?, path.join(FILE_NAME));
        let mut listing = None;
        if file.symlink_metadata().is_ok() {
            paths::check_inside(&file, self.root)?;
            listing = Some(ConfigFile::read(&file, self.reporter)?.without_stray_tags()?);
        }
        self.add(directory, listing, identity)
    }

    fn add(&mut self, mut directory: Directory, file: Option<ConfigFile>, identity: Option<PathBuf>) -> Result<()> {
        directory.root = self.root.map(Into::into);
        let listing = file.map(Listing::of).transpose()?;
        if let Some(Listing { file, origin }) = &listing {
            self.chain.push((directory.path.clone(), identity.clone()));
            for (index, written) in file.include.iter().flatten().enumerate() {
                let included = self.find_included(&directory.path, written);
                self.add_directory(&included.map_err(|error| origin.error_at(&format!("/include/{index}"), error))?)?;
            }
            self.chain.pop();
        }
        self.layers.push(Layer { directory, listing, label: "inline".into(), identity });
        Ok(())
    }

    fn find_included(&self, from: &Path, written: &str) -> Result<PathBuf> {
        let path = paths::follow(from, written, self.root)?;
        ensure!(
            path.is_dir(),
            Error::invalid(format!("{} is a file", path.display()))
                .advise("`include` takes the directory that holds it")
        );
        let identity = Some(path.canonicalize()?);
        let shown = |start: usize| {
            let chain = self.chain[start..].iter().map(|(path, _)| path).chain([&path]);
            chain.map(|path| path.display().to_string()).collect::<Vec<_>>().join(" -> ")
        };
        if let Some(start) = self.chain.iter().position(|(_, earlier)| *earlier == identity) {
            let problem = format!("directories include each other in a cycle: {}", shown(start));
            return Err(Error::invalid(problem).advise("move what they share to a directory of its own").into());
        }
        ensure!(
            self.chain.len() <= MAX_INCLUDE_DEPTH,
            Error::invalid(format!("`include` goes more than {MAX_INCLUDE_DEPTH} deep, which is Weft's limit"))
                .advise("list the directories side by side in one `include`")
        );
        Ok(path)
    }
}

impl Listing {
    fn of(config: ConfigFile) -> Result<Self> {
        let file: PipelineFile = config.deserialize()?;
        for (index, name) in file.without.iter().flatten().enumerate() {
            if !standard::names().any(|known| known == name) {
                let problem = format!("`{name}` is not a standard step{}", suggest(name, standard::names()));
                return Err(config.origin.error_at(&format!("/without/{index}"), problem));
            }
        }
        Ok(Self { file, origin: config.origin })
    }
}

impl Layer {
    pub fn without(&self) -> &[String] {
        self.listing.as_ref().and_then(|listing| listing.file.without.as_deref()).unwrap_or_default()
    }

    pub fn says_without(&self, plugin: &str) -> bool {
        self.without().iter().any(|name| name == plugin)
    }

    /// Its name in messages.
    pub fn shown(&self) -> String {
        match (&self.identity, &self.listing) {
            (None, Some(listing)) => listing.origin.to_string(),
            _ => self.directory.path.display().to_string(),
        }
    }

    /// A directory that adds nothing is most likely the wrong one.
    pub fn check_has_something(&self) -> Result<()> {
        ensure!(
            self.listing.is_some() || !self.directory.plugins.is_empty(),
            Error::invalid(format!("{} holds no plugin and no {FILE_NAME}", self.shown()))
                .advise("a plugin is a file NAME.wasm or NAME/NAME.wasm")
        );
        Ok(())
    }
}
