//! The author's own lines in a plugin's machine code, for the stack trace of a crash.

use wasmtime::WasmBacktrace;

/// The custom section that holds a JSON list of [`Stretch`]es.
pub const SECTION: &str = "weft:lines";
const MAX_FRAMES: usize = 20;
const MAX_FRAME_CHARACTERS: usize = 300;

/// Where some code starts and ends in the plugin's file, and its place in the source, as `function (file:line)`. Code
/// that was inlined has several places, the innermost first.
pub type Stretch = (usize, usize, Vec<String>);

/// A line for each frame that is the author's, each with a line break before it. The table is parsed only here, so a run
/// that does not crash pays nothing for it.
pub fn stack_trace(table: &[u8], error: &wasmtime::Error) -> String {
    let stretches: Vec<Stretch> = serde_json::from_slice(table).unwrap_or_default();
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    frames
        .iter()
        .filter_map(|frame| frame.module_offset())
        .filter_map(|offset| stretches.iter().find(|(start, end, _)| (*start..*end).contains(&offset)))
        .flat_map(|(.., places)| places)
        .take(MAX_FRAMES)
        .map(|place| format!("\n  at {}", place.chars().take(MAX_FRAME_CHARACTERS).collect::<String>()))
        .collect()
}
