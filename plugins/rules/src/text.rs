//! Splits a string into plain text and the expressions in `${..}`.

use std::ops::Range;

use crate::mistake::Mistake;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Plain(String),
    /// The bytes between `${` and `}`.
    Expression(Range<usize>),
}

pub fn split(text: &str) -> Result<Vec<Piece>, Mistake> {
    let (mut pieces, mut plain, mut next) = (Vec::new(), String::new(), 0);
    while let Some(dollar) = text[next..].find("${").map(|found| next + found) {
        plain += &text[next..dollar];
        let is_escaped = text[next..dollar].ends_with('$');
        next = dollar + 2;
        if is_escaped {
            plain.push('{');
            continue;
        }
        let Some(length) = closing_brace(&text.as_bytes()[next..]) else {
            return Err(Mistake::new(dollar, "this `${` has no `}`; for a literal `${`, write `$${`"));
        };
        if !plain.is_empty() {
            pieces.push(Piece::Plain(std::mem::take(&mut plain)));
        }
        pieces.push(Piece::Expression(next..next + length));
        next += length + 1;
    }
    plain += &text[next..];
    if !plain.is_empty() {
        pieces.push(Piece::Plain(plain));
    }
    Ok(pieces)
}

/// The `}` that ends an expression. Those of its maps, and those in its strings and comments, do not.
fn closing_brace(source: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0_usize, 0);
    loop {
        match *source.get(at)? {
            b'}' if depth == 0 => return Some(at),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            b'\'' | b'"' => at = last_quote(source, at)?,
            b'/' if source.get(at + 1) == Some(&b'/') => at += source[at..].iter().position(|byte| *byte == b'\n')?,
            _ => {}
        }
        at += 1;
    }
}

/// The last byte of the CEL string whose first quote is at `start`.
fn last_quote(source: &[u8], start: usize) -> Option<usize> {
    let triple = [source[start]; 3];
    let quote = if source[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let is_raw = matches!(source[..start], [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let mut at = start + quote.len();
    while !source.get(at..)?.starts_with(quote) {
        at += if !is_raw && *source.get(at)? == b'\\' { 2 } else { 1 };
    }
    Some(at + quote.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pieces, with each expression in angle brackets.
    fn shown(text: &str) -> Result<String, usize> {
        let show = |piece| match piece {
            Piece::Plain(plain) => plain,
            Piece::Expression(range) => format!("<{}>", &text[range]),
        };
        Ok(split(text).map_err(|mistake| mistake.offset)?.into_iter().map(show).collect())
    }

    #[test]
    fn an_expression_ends_at_its_own_brace() {
        for (text, expected) in [
            ("", ""),
            ("$(A) $B {c} $", "$(A) $B {c} $"),
            ("é${a}${b}é", "é<a><b>é"),
            ("${{'a': {}}}}", "<{'a': {}}>}"),
            (r#"${'}' + "}'" + '\'}'}"#, r#"<'}' + "}'" + '\'}'>"#),
            (r"${r'\' + '''}'a''' + ''}", r"<r'\' + '''}'a''' + ''>"),
            ("${a // it's }\n}", "<a // it's }\n>"),
            ("$${HOME} ${a} $${", "${HOME} <a> ${"),
            ("${'$'}${a}", "<'$'><a>"),
        ] {
            assert_eq!(shown(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn an_open_expression_is_a_mistake_at_its_start() {
        for text in ["ab${", "ab${{}", "ab${'}", r"ab${'\", "ab${r'", "ab${'''}'", "ab${//}"] {
            assert_eq!(shown(text), Err(2), "{text}");
        }
    }
}
