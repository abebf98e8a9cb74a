//! Weft's own custom sections, which `weft plugin build` puts at the end of a plugin's Wasm.

use wasmparser::BinaryReader;

const HEADER_BYTES: usize = 8;

/// The content of a custom section of the file itself, and not of a module inside it.
pub fn find<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut reader = BinaryReader::new(wasm.get(HEADER_BYTES..)?, 0);
    loop {
        let (id, mut section) = (reader.read_u8().ok()?, reader.read_reader().ok()?);
        if id == 0 && section.read_string().ok()? == name {
            return section.read_bytes(section.bytes_remaining()).ok();
        }
    }
}

#[cfg(feature = "authoring")]
pub fn append(wasm: &mut Vec<u8>, name: &str, content: &[u8]) {
    wasm_encoder::Section::append_to(&wasm_encoder::CustomSection { name: name.into(), data: content.into() }, wasm);
}

#[cfg(all(test, feature = "authoring"))]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_found_by_its_name_and_never_in_a_file_that_is_cut_short() {
        let mut wasm = wat::parse_str(r#"(component (core module (@custom "a" "inner")))"#).unwrap();
        append(&mut wasm, "b", b"a");
        append(&mut wasm, "a", &[7; 300]);
        assert_eq!((find(&wasm, "a"), find(&wasm, "c")), (Some(&[7; 300][..]), None));
        assert!((0..wasm.len()).all(|length| find(&wasm[..length], "a").is_none()));
    }
}
