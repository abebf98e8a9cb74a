//! Why an expression is refused, and why one has no value.

use std::fmt;

use crate::Value;

pub type Outcome<T = Value> = Result<T, Failure>;

/// Why an expression has no value. It displays in the API server's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It reads something that the data lacks.
    Missing(Missing),
    /// It fails in any other way, as it would on the API server.
    Error(String),
    /// It cannot be evaluated here, for this reason. The API server might give any answer.
    Unknown(String),
}

/// What the data lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// A key of a map.
    Key(String),
    /// An item past the end of a list.
    Item(i64),
}

impl Failure {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::Error(message.into())
    }

    /// Of two failures that both count, the one to report. What is unknown might have hidden the other.
    pub(crate) fn or(self, later: Self) -> Self {
        if later.is_unknown() && !self.is_unknown() { later } else { self }
    }

    /// Whether this is [`Failure::Unknown`].
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(Missing::Key(key)) => write!(f, "no such key: {key}"),
            Self::Missing(Missing::Item(index)) => write!(f, "index out of bounds: {index}"),
            Self::Error(message) | Self::Unknown(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Failure {}

/// A mistake in an expression. It displays as `column 7: ..`, after `line 2, ` if the source has several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
    /// What is wrong there.
    pub mistake: Mistake,
    is_multiline: bool,
}

/// What is wrong with an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// It is not CEL, for this reason.
    Syntax(String),
    /// It uses a variable that was not declared.
    Variable(String),
    /// It calls a function that does not exist here.
    Function(String),
    /// It calls a function with the wrong number of arguments, or as a method when it is none, or the reverse.
    Arguments(String),
    /// It builds a message, and there are no message types.
    Type(String),
}

impl CompileError {
    pub(crate) fn at(source: &str, (line, column): (usize, usize), mistake: Mistake) -> Self {
        Self { line, column, mistake, is_multiline: source.trim_end().contains('\n') }
    }

    /// Points to where the name first stands as a whole word. The parser keeps no positions.
    pub(crate) fn locate(source: &str, mistake: Mistake) -> Self {
        let (name, is_call) = match &mistake {
            Mistake::Function(name) | Mistake::Arguments(name) => (name.as_str(), true),
            Mistake::Variable(name) | Mistake::Type(name) => (name.as_str(), false),
            Mistake::Syntax(_) => return Self::at(source, (1, 1), mistake),
        };
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let is_use = |(start, _): &(usize, &str)| {
            let (before, after) = (&source[..*start], &source[start + name.len()..]);
            let fits =
                if is_call { after.trim_start().starts_with('(') } else { !before.ends_with(['.', '\'', '"', '?']) };
            fits && !before.ends_with(is_in_word) && !after.starts_with(is_in_word)
        };
        let mut uses = source.match_indices(name).filter(is_use);
        // A macro's variable is unknown only past the macro's end.
        let found = if source.contains(&format!("({name},")) { uses.last() } else { uses.next() };
        let start = found.map_or(0, |(start, _)| start);
        let advance = |(line, column), letter| if letter == '\n' { (line + 1, 1) } else { (line, column + 1) };
        Self::at(source, source[..start].chars().fold((1, 1), advance), mistake)
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax(problem) => f.write_str(problem),
            Self::Variable(name) => write!(f, "unknown variable `{name}`"),
            Self::Function(name) => write!(f, "unknown function `{name}`, or a macro with the wrong arguments"),
            Self::Arguments(name) => write!(f, "`{name}` does not take these arguments"),
            Self::Type(name) => write!(f, "unknown type `{name}`"),
        }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_multiline {
            write!(f, "line {}, ", self.line)?;
        }
        write!(f, "column {}: {}", self.column, self.mistake)
    }
}

impl std::error::Error for CompileError {}
