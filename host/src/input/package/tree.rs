//! A package with all its dependencies, each loaded once, from a folder, an archive or a registry.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::archive;
use super::file::{self, FILE_NAME, PackageFile};
use crate::error::Error;
use crate::input::tools::is_chart;
use crate::manifest::{ConfigFile, Origin};
use crate::pipeline::{self, LoadOptions};
use crate::registry::{Address, Artifact, SCHEME};
use crate::report::Reporter;

/// Where an archive holds its dependencies, and the plugins that its pipelines would download.
const VENDORED: &str = ".weft";
const INDEX: &str = ".weft/index.json";
const PLUGINS: &str = ".weft/plugins";
const FORMAT: u32 = 1;
const MAX_DEPENDENCIES: usize = 200;

/// The index of an archive. For each package, it maps each `package:` reference to the name of a vendored package.
#[derive(Default, Serialize, Deserialize)]
struct Index {
    format: u32,
    dependencies: BTreeMap<String, BTreeMap<String, String>>,
}

struct Unpacked {
    folder: Arc<TempDir>,
    index: Index,
}

pub struct Package {
    pub file: PackageFile,
    pub origin: Origin,
    pub folder: PathBuf,
    /// The package's files, relative to `folder`.
    pub files: Vec<PathBuf>,
    /// The name of the folder in messages.
    pub label: PathBuf,
    /// Maps each `package:` reference, as written, to the dependency's index in the tree.
    pub dependencies: BTreeMap<String, usize>,
    archive: Option<Arc<Unpacked>>,
}

/// Each package comes after those that it needs, so the root is the last.
pub struct Tree(pub Vec<Package>);

/// Whether `-f` names a package.
pub fn is_package(path: &Path) -> bool {
    let (name, file) = (path.to_string_lossy(), if path.is_dir() { path.join(FILE_NAME) } else { path.into() });
    // Other tools also have files of this name.
    let is_another_tools = |text: &str| text.contains("apiVersion") && !text.contains("weft.dev/");
    let is_wefts = || fs::read(&file).is_ok_and(|bytes| !is_another_tools(&encoding_rs::UTF_8.decode(&bytes).0));
    name.starts_with(SCHEME) || is_archive(&name) || file.ends_with(FILE_NAME) && is_wefts()
}

pub fn is_archive(name: &str) -> bool {
    name.ends_with(".tgz") || name.ends_with(".tar.gz")
}

/// A `.tgz` at the top of the folder is not packed, because `weft package pack` writes its output there.
fn is_own_archive(path: &Path) -> bool {
    path.to_str().is_some_and(|name| !name.contains('/') && name.ends_with(".tgz"))
}

impl Tree {
    pub async fn load(source: &Path, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        Self::of(Package::open(source, loading, reporter).await?, loading, reporter).await
    }

    /// Loads the package at `path` of a temporary folder. As in an archive, a local dependency must be inside that
    /// folder. `label` names the package in messages.
    pub async fn of_folder(
        folder: Arc<TempDir>,
        path: &Path,
        label: &Path,
        loading: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let (place, unpacked) = (folder.path().join(path), Arc::new(Unpacked { folder, index: Index::default() }));
        Self::of(Package::of_folder(&place, label, Some(unpacked), reporter)?, loading, reporter).await
    }

    pub async fn of_archive(packed: &[u8], label: &Path, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        Self::of(Package::of_archive(label, packed, reporter)?, loading, reporter).await
    }

    async fn of(root: Package, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let mut tree = Self(Vec::new());
        tree.add(root, &mut Vec::new(), loading, reporter).await?;
        Ok(tree)
    }

    pub fn root(&self) -> &Package {
        &self.0[self.0.len() - 1]
    }

    /// Adds a package after its dependencies, and returns its index. `path` has the names of the packages that led to
    /// this one, to detect a cycle.
    async fn add(
        &mut self,
        mut package: Package,
        path: &mut Vec<String>,
        loading: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<usize> {
        let name = package.file.name.clone();
        if let Some(start) = path.iter().position(|earlier| *earlier == name) {
            bail!("packages depend on each other in a cycle: {} -> {name}", path[start..].join(" -> "));
        }
        if let Some((place, known)) = self.0.iter().enumerate().find(|(_, known)| known.file.name == name) {
            let [one, other] =
                [known, &package].map(|package| format!("{} ({})", package.file.version, package.label.display()));
            let is_same = known.folder == package.folder || known.contents()? == package.contents()?;
            ensure!(
                is_same,
                Error::invalid(format!("two different packages are called `{name}`: {one} and {other}"))
                    .advise("a release has each dependency once, so make them the same")
            );
            return Ok(place);
        }
        ensure!(
            self.0.len() + path.len() <= MAX_DEPENDENCIES,
            "there are more than {MAX_DEPENDENCIES} dependencies, which is the limit"
        );
        path.push(name);
        for (index, component) in package.file.components.iter().enumerate() {
            let Some(reference) = &component.package else { continue };
            let opened = package.open_dependency(reference, loading, reporter).await;
            let dependency = opened.map_err(|error| file::blame(&package.origin, index, component, &error))?;
            package
                .dependencies
                .insert(reference.clone(), Box::pin(self.add(dependency, path, loading, reporter)).await?);
        }
        path.pop();
        self.0.push(package);
        Ok(self.0.len() - 1)
    }

    /// The archive of the root, with every dependency and plugin in it.
    pub async fn pack(&self, loading: &LoadOptions, reporter: &Reporter) -> Result<Vec<u8>> {
        archive::pack(&self.files(loading, reporter).await?)
    }

    /// The files that `pack` puts in the archive, by path.
    pub async fn files(&self, loading: &LoadOptions, reporter: &Reporter) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let (mut files, mut index) = (BTreeMap::new(), Index { format: FORMAT, ..Index::default() });
        for package in &self.0 {
            let name = &package.file.name;
            let home = if *name == self.root().file.name {
                PathBuf::new()
            } else {
                Path::new(VENDORED).join("packages").join(name)
            };
            files.extend(package.contents()?.into_iter().map(|(path, bytes)| (home.join(path), bytes)));
            let links = package
                .dependencies
                .iter()
                .map(|(reference, place)| (reference.clone(), self.0[*place].file.name.clone()));
            index.dependencies.insert(name.clone(), links.collect());
            // The steps are loaded only for their Wasm and never run, so there is no need to warn about their grants.
            let allow_grants = true;
            for step in package.steps(allow_grants, loading, reporter).await? {
                let address = step.code.path().map(Path::to_string_lossy).filter(|path| path.starts_with(SCHEME));
                files.extend(address.map(|address| {
                    (Path::new(PLUGINS).join(pipeline::vendored_name(&address)), step.code.bytes().to_vec())
                }));
            }
        }
        files.insert(INDEX.into(), serde_json::to_vec_pretty(&index)?);
        Ok(files)
    }
}

impl Package {
    async fn open(source: &Path, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let name = source.to_string_lossy();
        if name.starts_with(SCHEME) {
            let packed = loading.registry().pull(&Address::parse(&name)?, Artifact::Package, None).await?;
            return Self::of_archive(source, packed.as_slice(), reporter);
        }
        match source.parent() {
            Some(folder) if source.ends_with(FILE_NAME) => {
                Self::of_folder(&Path::new(".").join(folder), folder, None, reporter)
            }
            _ if source.is_dir() => Self::of_folder(source, source, None, reporter),
            _ => Self::of_archive(
                source,
                fs::File::open(source).with_context(|| format!("cannot read {name}"))?,
                reporter,
            ),
        }
    }

    fn of_archive(label: &Path, packed: impl std::io::Read, reporter: &Reporter) -> Result<Self> {
        let unpack = || {
            let folder = archive::unpack(packed)?;
            let index = fs::read(folder.path().join(INDEX))
                .ok()
                .map(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes))
                .transpose()?;
            if let Some(format) = index.as_ref().map(|index| &index["format"]).filter(|format| **format != FORMAT) {
                bail!(Error::unknown_format("it", format, FORMAT));
            }
            Ok(Unpacked {
                folder: folder.into(),
                index: index.map(serde_json::from_value).transpose()?.unwrap_or_default(),
            })
        };
        let unpacked = unpack().with_context(|| format!("cannot unpack {}", label.display()))?;
        // An archive that `tar` made usually has the package in a folder.
        let top = unpacked.folder.path();
        let candidates: Vec<PathBuf> = fs::read_dir(top)?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.join(FILE_NAME).is_file())
            .collect();
        let is_chart = || fs::read_dir(top).into_iter().flatten().flatten().any(|entry| is_chart(&entry.path()));
        let folder = match candidates.as_slice() {
            [] if !top.join(FILE_NAME).exists() && is_chart() => {
                bail!(
                    Error::invalid(format!("{} is a packed Helm chart", label.display()))
                        .advise("a package takes a chart as a folder, under `chart`")
                )
            }
            [only] if !top.join(FILE_NAME).exists() => only.clone(),
            _ => top.into(),
        };
        Self::of_folder(&folder, label, Some(Arc::new(unpacked)), reporter)
    }

    fn of_folder(folder: &Path, label: &Path, archive: Option<Arc<Unpacked>>, reporter: &Reporter) -> Result<Self> {
        let bytes = fs::read(folder.join(FILE_NAME))
            .with_context(|| format!("{} is not a package: cannot read its {FILE_NAME}", label.display()))?;
        let files = archive::files_of(folder)?;
        let config = ConfigFile::parse(&label.join(FILE_NAME).display().to_string(), &bytes, reporter)?;
        let (file, folder) = (PackageFile::of(&config)?, folder.canonicalize()?);
        Ok(Self {
            file,
            origin: config.origin,
            folder,
            files,
            label: label.into(),
            dependencies: BTreeMap::new(),
            archive,
        })
    }

    async fn open_dependency(&self, reference: &str, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let vendored =
            self.archive.as_ref().and_then(|archive| archive.index.dependencies.get(&self.file.name)?.get(reference));
        if vendored.is_none() && reference.starts_with(SCHEME) {
            return Self::open(Path::new(reference), loading, reporter).await;
        }
        let Some(archive) = &self.archive else {
            return Self::open(&self.label.join(reference), loading, reporter).await;
        };
        let top = archive.folder.path().canonicalize()?;
        let place =
            vendored.map_or_else(|| self.folder.join(reference), |name| top.join(VENDORED).join("packages").join(name));
        let place = place.canonicalize().ok().filter(|place| place.starts_with(&top) && place.is_dir());
        let place = place.ok_or_else(|| {
            Error::invalid(format!("`{reference}` is not in the archive"))
                .advise("make the archive with `weft package pack`")
        })?;
        Self::of_folder(&place, &self.label.join(reference), Some(archive.clone()), reporter)
    }

    /// Resolves a path that the package refers to. Fails if it is outside the package or hidden, since it would then be
    /// missing from the archive.
    pub fn inside(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        let place = self
            .folder
            .join(path)
            .canonicalize()
            .with_context(|| format!("cannot read {}", self.label.join(path).display()))?;
        let within = place
            .strip_prefix(&self.folder)
            .ok()
            .with_context(|| format!("`{}` lies outside the package", path.display()))?;
        let is_hidden = within.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        ensure!(!is_hidden, "`{}` is hidden, and so is no part of the package", path.display());
        Ok(place)
    }

    /// The steps of its own plugin directory.
    pub async fn steps(
        &self,
        allow_grants: bool,
        loading: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<Vec<pipeline::Step>> {
        let Some(directory) = &self.file.plugins else { return Ok(Vec::new()) };
        let loading = LoadOptions {
            vendored: self.archive.as_ref().map(|archive| archive.folder.path().join(PLUGINS)),
            root: Some(self.folder.clone()),
            ..loading.clone()
        };
        let load = async {
            let (directory, name) = (self.inside(directory)?, &self.file.name);
            let is_packed = |file: &Path| self.check_is_packed(file);
            let steps = pipeline::package_steps(&directory, name, allow_grants, is_packed, &loading, reporter).await?;
            let files = steps
                .iter()
                .filter_map(|step| step.code.path())
                .filter(|path| !path.to_string_lossy().starts_with(SCHEME));
            for file in files {
                self.inside(file)?;
            }
            anyhow::Ok(steps)
        };
        load.await.with_context(|| format!("the plugins of package `{}`", self.file.name))
    }

    /// Refuses a file that the package's archive would lack, so that the folder and the archive work alike.
    fn check_is_packed(&self, file: &Path) -> Result<()> {
        let within = file.strip_prefix(&self.folder).unwrap_or(file);
        ensure!(
            self.files.iter().any(|own| own == within) && !is_own_archive(within),
            Error::invalid(format!("`{}` is no part of the package", within.display()))
                .advise("hidden files, build output and a .tgz at the top are not packed; rename or remove it")
        );
        Ok(())
    }

    fn contents(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let files = self.files.iter().filter(|path| !is_own_archive(path));
        archive::check_size(
            files.clone().map(|path| fs::metadata(self.folder.join(path)).map_or(0, |file| file.len())),
        )?;
        files.map(|path| Ok((path.clone(), fs::read(self.folder.join(path))?))).collect()
    }
}
