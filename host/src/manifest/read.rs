//! Turns files, directories and standard input into objects.

mod documents;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use super::fields::Fields;
use super::fields::SAVED_PLAN_KIND;
use super::limits::{self, MAX_INPUT_BYTES, MAX_OBJECTS};
use super::source::{Chunk, Document, Source};
use super::{
    Filler, Object, Origin, UNNAMED, check_metadata, is_local, json, pointer, require_name, sops, values_file, yaml,
};
use crate::error::{Error, ErrorKind};
use crate::report::Reporter;

const STDIN: &str = "-";

/// Reads the objects in files, in directories and, for the path `-`, on standard input, as kubectl reads them.
///
/// A directory gives its `.yaml`, `.yml` and `.json` files, recursively and sorted, without hidden ones.
/// Lists give their items. Documents that configure a tool, such as a `Pipeline`, are left out.
pub fn read(paths: &[impl AsRef<Path>], reporter: &Reporter) -> Result<Vec<Object>> {
    read_texts(texts_under(paths)?, reporter)
}

/// Where the text of some manifests is.
pub enum Text {
    /// `-` is standard input.
    File(PathBuf),
    /// Text in memory. Messages call it `name`.
    Bytes {
        name: String,
        bytes: Vec<u8>,
    },
    Filled(Filler),
}

impl Text {
    /// How many separators of documents it has, if it is in memory.
    pub fn documents(&self) -> usize {
        let bytes = match self {
            Self::File(_) => return 0,
            Self::Bytes { bytes, .. } => bytes,
            Self::Filled(filler) => filler.text().as_bytes(),
        };
        memchr::memmem::find_iter(bytes, b"\n---").count()
    }
}

pub fn read_texts(texts: Vec<Text>, reporter: &Reporter) -> Result<Vec<Object>> {
    let objects = read_texts_unchecked(texts, reporter)?;
    objects.iter().try_for_each(check_metadata)?;
    Ok(objects)
}

/// Leaves it to the caller to check labels and annotations.
pub fn read_texts_unchecked(texts: Vec<Text>, reporter: &Reporter) -> Result<Vec<Object>> {
    objects_in(&load_all(texts)?, |_| (), reporter)
}

/// Reads the objects in YAML or JSON text, as [`read`] does. `name` stands for the text in messages.
pub fn parse(name: &str, text: &str, reporter: &Reporter) -> Result<Vec<Object>> {
    read_texts(vec![Text::Bytes { name: name.into(), bytes: text.into() }], reporter)
}

/// Reads objects that stand in for the cluster's live state. Unlike [`read`], it does not check labels and annotations.
pub fn read_live(paths: &[impl AsRef<Path>], reporter: &Reporter) -> Result<Vec<Object>> {
    let mut objects = read_texts_unchecked(texts_under(paths)?, reporter)?;
    objects.iter_mut().try_for_each(require_name)?;
    Ok(objects)
}

/// Like [`read_live`], for objects that are only looked at. One that has been cut down may lack a name, and gets [`UNNAMED`].
pub fn read_excerpts(paths: &[impl AsRef<Path>], reporter: &Reporter) -> Result<Vec<Object>> {
    let name = |object: &mut Value| {
        if object["kind"].is_string() && object["metadata"]["name"].is_null() {
            object.map_mut("metadata")["name"] = UNNAMED.into();
        }
    };
    objects_in(&load_all(texts_under(paths)?)?, name, reporter)
}

fn texts_under(paths: &[impl AsRef<Path>]) -> Result<Vec<Text>> {
    let files = paths.iter().map(|path| files_under(path.as_ref(), &[])).collect::<Result<Vec<_>>>()?;
    Ok(files.into_iter().flatten().map(Text::File).collect())
}

fn load_all(texts: Vec<Text>) -> Result<Vec<Arc<Source>>> {
    let is_stdin = |text: &&Text| matches!(text, Text::File(path) if path == STDIN);
    ensure!(texts.iter().filter(is_stdin).count() <= 1, "standard input can be read only once");
    let mut room = MAX_INPUT_BYTES;
    let load_one = |text| {
        let source = match text {
            Text::File(path) => load_path(&path, room)?,
            Text::Filled(filler) => filler.finish(),
            Text::Bytes { name, bytes } => load(name, bytes.as_slice(), room)?,
        };
        room = room.saturating_sub(source.text.len() as u64);
        Ok(source)
    };
    texts.into_iter().map(load_one).collect()
}

/// A YAML file of Weft's own, which holds one document.
pub struct ConfigFile {
    pub value: Value,
    pub origin: Origin,
}

impl ConfigFile {
    pub fn read(path: &Path, reporter: &Reporter) -> Result<Self> {
        Self::of(&load_path(path, MAX_INPUT_BYTES)?, reporter)
    }

    /// Reads a file that may hold secrets, so errors never show its lines. Returns `None` if it holds only comments.
    pub fn read_private(path: &Path, reporter: &Reporter) -> Result<Option<Value>> {
        Self::of_private(load_path(path, MAX_INPUT_BYTES)?, reporter)
    }

    /// Like `read_private`. `name` stands for the bytes in messages.
    pub fn parse_private(name: &str, bytes: &[u8], reporter: &Reporter) -> Result<Option<Value>> {
        Self::of_private(load(name.into(), bytes, MAX_INPUT_BYTES)?, reporter)
    }

    fn of_private(source: Arc<Source>, reporter: &Reporter) -> Result<Option<Value>> {
        if source.text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#') || line == "---") {
            return Ok(None);
        }
        // Keep only the first line of an error, because the rest is a snippet of the file.
        let unquoted = |error: anyhow::Error| {
            Error::of(&error)
                .map_message(|message| message.lines().next().unwrap_or_default().into())
                .or_kind(ErrorKind::Invalid)
        };
        let file = Self::of(&source, reporter).map_err(unquoted)?;
        values_file::check(&file.value, &source.name).map(|()| Some(file.value))
    }

    /// `name` stands for the bytes in messages.
    pub fn parse(name: &str, bytes: &[u8], reporter: &Reporter) -> Result<Self> {
        Self::of(&load(name.into(), bytes, MAX_INPUT_BYTES)?, reporter)
    }

    fn of(source: &Arc<Source>, reporter: &Reporter) -> Result<Self> {
        let budget = AtomicUsize::new(limits::alias_budget(source.text.len()));
        let mut documents = Vec::new();
        for piece in pieces(source)? {
            documents.extend(piece.parse(&budget)?);
        }
        if let Some(second) = documents.get(1) {
            return Err(second.origin.error_at("", "there must be only one document"));
        }
        let Some(Document { value, origin, warnings }) = documents.pop() else { bail!("{} is empty", source.name) };
        for warning in &warnings {
            reporter.warn(warning);
        }
        Ok(Self { value, origin })
    }

    /// Converts the document, showing the line of any field that does not fit.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let at: String = (error.path().iter())
                .map(|segment| match segment {
                    serde_path_to_error::Segment::Seq { index } => format!("/{index}"),
                    other => format!("/{}", pointer::escape(&other.to_string())),
                })
                .collect();
            let field = if at.is_empty() { String::new() } else { format!("{}: ", error.path()) };
            self.origin.error_at(&at, format!("{field}{}", error.inner()))
        })
    }
}

/// The manifest files of a path, in order, apart from the `skipped` files and subdirectories. Those are canonical.
pub fn files_under(path: &Path, skipped: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if path == STDIN || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        let may_be_skipped = |known: &PathBuf| entry.file_type().is_dir() || known.ends_with(entry.file_name());
        let is_skipped = skipped.iter().any(may_be_skipped)
            && entry.path().canonicalize().is_ok_and(|place| skipped.contains(&place));
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".") && !is_skipped
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry.with_context(|| format!("cannot read the directory {}", path.display()))?;
        if entry.file_type().is_file() && is_manifest(entry.path()) {
            files.push(entry.into_path());
        }
    }
    ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
    Ok(files)
}

pub fn is_manifest(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn load_path(path: &Path, room: u64) -> Result<Arc<Source>> {
    if path == STDIN {
        return load("<stdin>".into(), io::stdin().lock(), room);
    }
    let name = path.display().to_string();
    ensure!(
        !name.starts_with("https://") && !name.starts_with("http://"),
        Error::invalid(format!("{name} is a URL, and Weft reads only files"))
            .advise("download it, or pipe it into `-f -`")
    );
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(file.metadata().is_ok_and(|metadata| metadata.len() <= room), too_large(&name));
    load(name, file, room)
}

fn load(name: String, reader: impl Read, room: u64) -> Result<Arc<Source>> {
    let mut bytes = Vec::new();
    reader.take(room + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= room, too_large(&name));
    Source::decode(name, &bytes)
}

fn too_large(name: &str) -> Error {
    let limit = MAX_INPUT_BYTES >> 20;
    Error::invalid(format!("{name}: the input is larger than {limit} MiB, which is Weft's limit"))
        .advise("split it into several releases")
}

enum Piece {
    Yaml(Chunk),
    Json(Chunk),
    /// A `.json` file that is not valid JSON. It is tried as flow-style YAML, and if that fails the JSON error is
    /// reported.
    Doubtful(Chunk, Arc<serde_json::Error>),
}

impl Piece {
    fn parse(&self, alias_budget: &AtomicUsize) -> Result<Vec<Document>> {
        match self {
            Self::Yaml(chunk) => yaml::parse(chunk, alias_budget),
            Self::Json(chunk) => Ok(vec![json::parse(chunk)?]),
            Self::Doubtful(chunk, error) => {
                yaml::parse(chunk, alias_budget).map_err(|_| json::syntax_error(chunk, error))
            }
        }
    }
}

fn pieces(source: &Arc<Source>) -> Result<Vec<Piece>> {
    let json = (source.filling.is_none() && source.text.trim_start().starts_with('{')).then(|| json::split(source));
    let whole = Chunk { source: source.clone(), bytes: 0..source.text.len(), lines_before: 0 };
    let pieces: Vec<Piece> = match json {
        Some(Ok(chunks)) => chunks.into_iter().map(Piece::Json).collect(),
        Some(Err(error)) if source.name.ends_with(".json") => vec![Piece::Doubtful(whole, error.into())],
        _ => yaml::split(source).take(MAX_OBJECTS + 1).map(Piece::Yaml).collect(),
    };
    ensure!(pieces.len() <= MAX_OBJECTS, limits::too_many_objects().within(&source.name));
    Ok(pieces)
}

/// `name` may give a name to an object that has none.
fn objects_in(sources: &[Arc<Source>], name: fn(&mut Value), reporter: &Reporter) -> Result<Vec<Object>> {
    let mut all_pieces = Vec::new();
    for source in sources {
        all_pieces.extend(pieces(source)?);
        ensure!(all_pieces.len() <= MAX_OBJECTS, limits::too_many_objects().within(&source.name));
    }
    let budget = AtomicUsize::new(limits::alias_budget(sources.iter().map(|source| source.text.len()).sum()));
    // Pieces are parsed in parallel. After a failure, later pieces are skipped but earlier ones are still parsed, so
    // the error that is reported is always the first in the input.
    let first_broken = AtomicUsize::new(usize::MAX);
    let parse = |(index, piece): (usize, &Piece)| match index < first_broken.load(Ordering::Relaxed) {
        true => piece.parse(&budget).inspect_err(|_| _ = first_broken.fetch_min(index, Ordering::Relaxed)),
        false => Ok(Vec::new()),
    };
    let parsed: Vec<Result<Vec<Document>>> = all_pieces.par_iter().enumerate().map(parse).collect();
    let mut objects = Vec::with_capacity(parsed.len());
    for documents in parsed {
        for Document { value, origin, warnings } in documents? {
            for warning in &warnings {
                reporter.warn(warning);
            }
            flatten(value, origin, name, &mut objects)?;
        }
    }
    for object in &objects {
        reporter.learn_secrets(&object.value);
    }
    Ok(objects)
}

fn flatten(mut document: Value, origin: Origin, name: fn(&mut Value), objects: &mut Vec<Object>) -> Result<()> {
    sops::refuse_manifest(&document, &origin)?;
    let is_list = document.get("items").is_some_and(|items| items.is_array() || items.is_null());
    if is_list && let Some(item_kind) = document["kind"].text().strip_suffix("List").map(String::from) {
        let Some(Value::Array(items)) = document.take_key("items") else { return Ok(()) };
        for (index, mut item) in items.into_iter().enumerate() {
            // The server leaves the kind out of a typed list's items.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() && !item_kind.is_empty() {
                item["apiVersion"] = document["apiVersion"].clone();
                item["kind"] = item_kind.as_str().into();
            }
            flatten(item, origin.item(index), name, objects)?;
        }
    } else if document["kind"] == "Kustomization"
        && document["apiVersion"].text().starts_with("kustomize.config.k8s.io/")
    {
        let problem =
            Error::invalid("this is a kustomization, not a manifest").advise("pipe `kustomize build` into `-f -`");
        return Err(origin.error_at("/kind", problem));
    } else if document["kind"] == SAVED_PLAN_KIND {
        bail!(
            Error::invalid(format!("{origin}: this is a saved plan, not a manifest"))
                .advise("give it to `weft apply --plan`, or move it away")
        );
    } else if !is_local(&document) && !is_helms_receipt(&document) {
        ensure!(objects.len() < MAX_OBJECTS, limits::too_many_objects().within(&origin));
        name(&mut document);
        objects.push(Object::from_origin(document, origin)?);
    }
    Ok(())
}

/// What `helm template` prints before the manifests of a chart that it has pulled from a registry.
fn is_helms_receipt(document: &Value) -> bool {
    document["Pulled"].is_string() && document.entries().all(|(key, _)| key == "Pulled" || key == "Digest")
}
