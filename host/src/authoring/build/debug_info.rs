//! Replaces a component's debug information with a small table of the author's own lines.
//!
//! DWARF would make a plugin several times as large, and would tell everyone the paths of the author's machine.

use std::collections::HashMap;
use std::path::Path;

use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian};
use addr2line::{Context, Frame};
use anyhow::Result;
use wasm_encoder::{RawSection, Section};
use wasmparser::{BinaryReader, Parser, Payload};

use crate::plugin::lines::{self, Stretch};
use crate::plugin::sections;

const HEADER_BYTES: usize = 8;
const CUSTOM_SECTION: u8 = 0;
/// In a component.
const MODULE_SECTION: u8 = 1;
/// The folders of Weft's helpers.
const HELPERS: [&str; 2] = ["sdk", "weft"];

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The author's files are those under `folder`, which is an absolute path.
pub fn condense(component: &[u8], folder: &Path) -> Result<Vec<u8>> {
    let mut stripped = strip(component, true)?;
    let (code, debug) = first_module(component)?;
    let (start, _) = first_module(&stripped)?;
    let mut stretches = own_stretches(&debug, code.len(), folder)?;
    // DWARF counts from the start of the code, and wasmtime from the start of the file.
    for stretch in &mut stretches {
        (stretch.0, stretch.1) = (stretch.0 + start.start, stretch.1 + start.start);
    }
    sections::append(&mut stripped, lines::SECTION, &serde_json::to_vec(&stretches)?);
    Ok(stripped)
}

fn strip(wasm: &[u8], is_component: bool) -> Result<Vec<u8>> {
    let mut reader = BinaryReader::new(wasm, 0);
    let mut stripped = reader.read_bytes(HEADER_BYTES)?.to_vec();
    while !reader.eof() {
        let (id, mut section) = (reader.read_u8()?, reader.read_reader()?);
        let data = section.clone().read_bytes(section.bytes_remaining())?;
        if is_component && id == MODULE_SECTION {
            RawSection { id, data: &strip(data, false)? }.append_to(&mut stripped);
        } else if id != CUSTOM_SECTION || !is_for_debugging(section.read_string()?) {
            RawSection { id, data }.append_to(&mut stripped);
        }
    }
    Ok(stripped)
}

fn is_for_debugging(section: &str) -> bool {
    section == "name" || section.starts_with(".debug_")
}

type Sections<'a> = HashMap<&'a str, &'a [u8]>;

/// Where the code of the author's own module is, and its custom sections. Adapters come after that module.
fn first_module(component: &[u8]) -> Result<(std::ops::Range<usize>, Sections<'_>)> {
    let (mut code, mut sections) = (0..0, HashMap::new());
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::CodeSectionStart { range, .. } => code = range,
            Payload::CustomSection(section) => _ = sections.insert(section.name(), section.data()),
            Payload::End(_) if !code.is_empty() => break,
            _ => {}
        }
    }
    Ok((code, sections))
}

fn own_stretches(sections: &HashMap<&str, &[u8]>, code_bytes: usize, folder: &Path) -> Result<Vec<Stretch>> {
    let section = |id: gimli::SectionId| {
        Ok::<_, gimli::Error>(Slice::new(sections.get(id.name()).copied().unwrap_or_default(), LittleEndian))
    };
    let context = Context::from_dwarf(Dwarf::load(section)?)?;
    let mut own_files: HashMap<String, Option<String>> = HashMap::new();
    let mut place_of = |frame: Frame<Slice>| {
        let location = frame.location?;
        let (file, line) = (location.file?, location.line?);
        let file = own_files.entry(file.into()).or_insert_with(|| own_name(file, folder)).as_ref()?;
        let function = frame.function.and_then(|function| Some(function.demangle().ok()?.into_owned()));
        Some(format!("{} ({file}:{line})", function.as_deref().unwrap_or("?")))
    };
    let mut stretches: Vec<Stretch> = Vec::new();
    for (start, size, _) in context.find_location_range(0, code_bytes as u64)? {
        let (mut frames, mut places) = (context.find_frames(start).skip_all_loads()?, Vec::new());
        while let Some(frame) = frames.next()? {
            places.extend(place_of(frame));
        }
        let (start, end) = (start as usize, (start + size) as usize);
        match stretches.last_mut() {
            Some(last) if last.1 == start && last.2 == places => last.1 = end,
            _ if places.is_empty() => {}
            _ => stretches.push((start, end, places)),
        }
    }
    Ok(stretches)
}

/// A file's path from `folder`, if it is the author's own.
fn own_name(file: &str, folder: &Path) -> Option<String> {
    let whole = folder.join(file).canonicalize().ok()?;
    let name = whole.strip_prefix(folder).ok()?.to_str()?.replace('\\', "/");
    let first = name.split('/').next()?;
    (!HELPERS.contains(&first) && !first.starts_with('.')).then_some(name)
}
