//! Regular expressions, in Go's syntax.
//!
//! `regex-lite` runs them, because the full `regex` crate and its Unicode tables would double a component's size. Like
//! Go, it takes `\w` and `\d` for ASCII. What needs the tables is unknown for text that is not ASCII.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use regex_lite::Regex;

use super::Library;
use super::strings::limit;
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::String as Text;

pub const LIBRARY: Library =
    Library { signatures: "matches/2 .matches/2 .find/2 .findAll/2 .findAll/3 regex.replace/3", call };

const MOST_CACHED: usize = 256;

/// The ASCII members of Unicode's classes.
const UNICODE_CLASSES: &[(&str, &str)] = &[
    ("L", "a-zA-Z"),
    ("Latin", "a-zA-Z"),
    ("Ll", "a-z"),
    ("Lu", "A-Z"),
    ("N", "0-9"),
    ("Nd", "0-9"),
    ("M", r"\x{300}"),
    ("Z", " "),
    ("Zs", " "),
    ("P", r"!-#%-*,-/:;?@\[-\]_{}"),
    ("S", r"$+<=>\^`|\~"),
];

thread_local! {
    /// Each with whether it needs Unicode's tables.
    static COMPILED: RefCell<BTreeMap<String, (Rc<Regex>, bool)>> = RefCell::default();
}

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let (text, pattern, most) = match arguments {
        [Text(text), Text(pattern)] => (text, pattern, usize::MAX),
        [Text(text), Text(pattern), Value::Int(most)] if name == ".findAll" => (text, pattern, limit(*most)),
        [Text(text), Text(pattern), Text(replacement)] if name == "regex.replace" => {
            return Some(compile(pattern, text).and_then(|regex| replace(&regex, text, replacement)));
        }
        _ => return None,
    };
    Some(match (name, compile(pattern, text)) {
        (".find" | ".findAll", Err(Failure::Error(problem))) => {
            Err(Failure::Error(format!("Illegal regex: {problem}")))
        }
        (_, Err(failure)) => Err(failure),
        (".find", Ok(regex)) => Ok(regex.find(text).map_or("", |found| found.as_str()).into()),
        (".findAll", Ok(regex)) => {
            Ok(regex.find_iter(text).take(most).map(|found| Value::from(found.as_str())).collect())
        }
        (_, Ok(regex)) => Ok(regex.is_match(text).into()),
    })
}

/// As in cel-go, `\1` in the replacement is the first group, `\\` is a backslash, and `$` is just text.
fn replace(regex: &Regex, text: &str, replacement: &str) -> Outcome {
    let (mut template, mut letters) = (String::new(), replacement.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '$' => template += "$$",
            '\\' => match letters.next() {
                Some('\\') => template.push('\\'),
                Some(digit) if digit.to_digit(10).is_some_and(|group| (group as usize) < regex.captures_len()) => {
                    template += &format!("${{{digit}}}");
                }
                _ => {
                    let problem =
                        format!("in `{replacement}`, a backslash must come before another or the number of a group");
                    return Err(Failure::Error(problem));
                }
            },
            other => template.push(other),
        }
    }
    Ok(regex.replace_all(text, template).as_ref().into())
}

/// The pattern, if it can be run on this text as Go would run it.
pub fn compile(pattern: &str, text: &str) -> Outcome<Rc<Regex>> {
    let (regex, needs_unicode) = COMPILED.with_borrow_mut(|compiled| {
        if let Some(known) = compiled.get(pattern) {
            return Ok(known.clone());
        }
        if compiled.len() == MOST_CACHED {
            compiled.clear();
        }
        let translation = Translation::of(pattern)?;
        let regex = Regex::new(&translation.text).map_err(|_| unsupported(pattern))?;
        Ok(compiled.entry(pattern.into()).or_insert((regex.into(), translation.needs_unicode)).clone())
    })?;
    if needs_unicode && !(text.is_ascii() && pattern.is_ascii()) {
        return Err(Failure::Unknown(format!(
            "the pattern `{pattern}` needs Unicode's tables for text that is not ASCII"
        )));
    }
    Ok(regex)
}

fn unsupported(pattern: &str) -> Failure {
    Failure::Unknown(format!("the pattern `{pattern}` is wrong, or has syntax that is not supported"))
}

/// Rewrites what Go reads differently: mostly, punctuation that it takes literally.
struct Translation<'a> {
    pattern: &'a str,
    rest: &'a str,
    text: String,
    needs_unicode: bool,
}

impl<'a> Translation<'a> {
    fn of(pattern: &'a str) -> Outcome<Self> {
        let mut this = Self { pattern, rest: pattern, text: String::new(), needs_unicode: false };
        let mut open_groups = 0_usize;
        while let Some(letter) = this.take() {
            match letter {
                '\\' => this.escape(false)?,
                '[' => this.class()?,
                '{' if !this.is_at_count() => this.literal('{'),
                '(' => {
                    open_groups += 1;
                    let flags = this.rest.strip_prefix('?').and_then(|flags| flags.split([':', ')', '<']).next());
                    this.needs_unicode |= flags.is_some_and(|flags| flags.contains('i'));
                    this.text.push('(');
                }
                ')' => {
                    open_groups = open_groups.checked_sub(1).ok_or_else(|| refuse("unexpected )", pattern))?;
                    this.text.push(')');
                }
                other => this.text.push(other),
            }
        }
        if open_groups > 0 { Err(refuse("missing closing )", pattern)) } else { Ok(this) }
    }

    fn take(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn literal(&mut self, letter: char) {
        if letter.is_ascii_punctuation() {
            self.text += &format!("\\x{{{:x}}}", u32::from(letter));
        } else {
            self.text.push(letter);
        }
    }

    /// Whether the rest of `{2}`, `{2,}` or `{2,5}` follows.
    fn is_at_count(&self) -> bool {
        self.rest.split_once('}').is_some_and(|(count, _)| {
            let (least, most) = count.split_once(',').unwrap_or((count, ""));
            !least.is_empty() && [least, most].concat().bytes().all(|digit| digit.is_ascii_digit())
        })
    }

    /// What is in braces, or else the next `width` bytes.
    fn argument(&mut self, width: usize) -> Outcome<&'a str> {
        let braced = self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (argument, rest) = braced.or(self.rest.split_at_checked(width)).ok_or_else(|| unsupported(self.pattern))?;
        self.rest = rest;
        Ok(argument)
    }

    fn escape(&mut self, is_in_class: bool) -> Outcome<()> {
        let letter = self.take().ok_or_else(|| refuse("trailing backslash at end of expression", ""))?;
        let members = match letter {
            's' => r"\t\n\f\r ",
            'S' => r"\x00-\x08\x0b\x0e-\x1f!-\x{10ffff}",
            'p' | 'P' => {
                let name = self.argument(1)?;
                let class = UNICODE_CLASSES.iter().find(|(known, _)| *known == name && (letter == 'p' || !is_in_class));
                self.needs_unicode = true;
                class.ok_or_else(|| unsupported(self.pattern))?.1
            }
            'x' => {
                let digits = self.argument(2)?;
                self.text += &format!("\\x{{{digits}}}");
                return Ok(());
            }
            'Q' => {
                let quoted;
                (quoted, self.rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                for letter in quoted.chars() {
                    self.literal(letter);
                }
                return Ok(());
            }
            'u' | 'U' => return Err(refuse("invalid escape sequence", &format!("\\{letter}"))),
            _ if letter.is_alphanumeric() => {
                self.text.extend(['\\', letter]);
                return Ok(());
            }
            _ => {
                self.literal(letter);
                return Ok(());
            }
        };
        let negation = if letter == 'P' { "^" } else { "" };
        self.text += &if is_in_class { members.into() } else { format!("[{negation}{members}]") };
        Ok(())
    }

    fn class(&mut self) -> Outcome<()> {
        let whole = format!("[{}", self.rest);
        self.text.push('[');
        if self.rest.starts_with('^') {
            self.text.extend(self.rest.chars().next());
            self.take();
        }
        let mut is_first = true;
        while is_first || !self.rest.starts_with(']') {
            is_first = false;
            if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
                self.text += &format!("[:{name}:]");
                self.rest = rest;
                continue;
            }
            let is_set =
                self.rest.strip_prefix('\\').is_some_and(|rest| rest.starts_with(|next| "dDsSwWpP".contains(next)));
            self.member(&whole)?;
            if !is_set && self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                self.take();
                self.text.push('-');
                self.member(&whole)?;
            }
        }
        self.take();
        self.text.push(']');
        Ok(())
    }

    fn member(&mut self, class: &str) -> Outcome<()> {
        match self.take().ok_or_else(|| refuse("missing closing ]", class))? {
            '\\' => self.escape(true)?,
            letter => self.literal(letter),
        }
        Ok(())
    }
}

fn refuse(problem: &str, part: &str) -> Failure {
    Failure::Error(format!("error parsing regexp: {problem}: `{part}`"))
}
