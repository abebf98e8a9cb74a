//! The grants that follow from the rules.

use weft_sdk::Needs;

use crate::rule::{Action, Rule};
use crate::variables::{Definition, Variable};

/// It never asks for `secrets`. A rule that reads hidden values fails on that Secret, and says what to allow.
pub fn of(rules: &[Rule]) -> Needs {
    let (mut needs, mut writes, mut reads) = (Needs::default(), Vec::new(), Vec::new());
    for rule in rules {
        for pattern in &rule.at {
            match rule.action {
                Action::Warn(_) | Action::Deny(_) => {}
                Action::Add(_) => needs = needs.add(),
                Action::Remove if pattern.is_object() => needs = needs.discard(),
                // That grant covers the write.
                _ if pattern.is_identity() => needs = needs.rename(),
                Action::Remove => push_once(&mut writes, pattern.for_removal().to_string()),
                _ => push_once(&mut writes, pattern.to_string()),
            }
        }
        for need in rule.names.needs_of(rule.expressions()) {
            if let Variable::Defined(index) = need.variable
                && let Definition::Lookup { kind, .. } = &*rule.names.definitions[index]
            {
                push_once(&mut reads, kind.clone());
            }
        }
    }
    needs.write(writes).read(reads)
}

fn push_once(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
