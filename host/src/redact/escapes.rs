//! Undoes the backslash escapes of JSON and Go, with which a server or a tool may have quoted a value.

/// The text without them, and for each of its bytes and for its end, the place in `text` that it came from.
pub fn undo(text: &str) -> (String, Vec<usize>) {
    let (mut plain, mut places, mut at) = (String::new(), Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let (c, length) = escape_at(&text[at..]).unwrap_or((first, first.len_utf8()));
        plain.push(c);
        places.resize(plain.len(), at);
        at += length;
    }
    places.push(at);
    (plain, places)
}

/// The character, and how many bytes stand for it.
fn escape_at(text: &str) -> Option<(char, usize)> {
    let number = |start: usize, digits: usize| u32::from_str_radix(text.get(start..start + digits)?, 16).ok();
    let simple = match text.strip_prefix('\\')?.chars().next()? {
        // Go writes a byte that is not UTF-8 in this way too. A value that has one was learnt with U+FFFD in its place.
        'x' => return Some((char::from_u32(number(2, 2)?).filter(char::is_ascii).unwrap_or('\u{fffd}'), 4)),
        'U' => return Some((char::from_u32(number(2, 8)?)?, 10)),
        'u' => {
            let units = [number(2, 4)?, number(8, 4).unwrap_or_default()].map(|unit| unit as u16);
            let c = char::decode_utf16(units).next()?.ok()?;
            return Some((c, 6 * c.len_utf16()));
        }
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        same @ ('\\' | '"' | '\'' | '/') => same,
        _ => return None,
    };
    Some((simple, 2))
}
