//! Where in the config something is wrong.

const CORE_KINDS: &str = "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume \
                          PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service \
                          ServiceAccount";

/// What is wrong with a text, and the byte of it at which that starts.
#[derive(Debug, PartialEq, Eq)]
pub struct Mistake {
    pub offset: usize,
    pub problem: String,
}

impl Mistake {
    pub fn new(offset: usize, problem: impl Into<String>) -> Self {
        Self { offset, problem: problem.into() }
    }

    /// The message for a mistake in `text`, which is the value of the config key `key`.
    pub fn describe(&self, key: &str, text: &str) -> String {
        let before = text.get(..self.offset).unwrap_or(text);
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let line = match text.trim_end().contains('\n') {
            true => format!("line {}, ", before.matches('\n').count() + 1),
            false => String::new(),
        };
        format!("`{key}`, {line}column {column}: {}", self.problem)
    }
}

/// Checks the spelling of a `Kind.group`. One whose group was forgotten would match nothing.
pub fn check_kind(kind: &str) -> Result<(), String> {
    let (name, group) = kind.split_once('.').unwrap_or((kind, "core"));
    let is_in_group = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || ".-".contains(letter);
    let is_name = name.starts_with(|first: char| first.is_ascii_uppercase()) && name.chars().all(char::is_alphanumeric);
    if !is_name || group.is_empty() || !group.chars().all(is_in_group) {
        return Err(format!("`{kind}` is not a kind; write it as in `Deployment.apps` or `ConfigMap`"));
    }
    if !kind.contains('.') && !CORE_KINDS.split(' ').any(|core| core == kind) {
        return Err(format!("`{kind}` is not a kind of the core group; add its group, as in `Deployment.apps`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_counts_characters_within_its_line() {
        assert_eq!(Mistake::new(3, "no").describe("when", "é x"), "`when`, column 3: no");
        assert_eq!(Mistake::new(4, "no").describe("when", "ab\ncd\n"), "`when`, line 2, column 2: no");
    }
}
