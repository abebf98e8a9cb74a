//! The repair of a record, for a person at a terminal.

use anstyle::Style;

use super::{BOLD, GREEN, RED, YELLOW, paint, printable};
use crate::release::{RecordChange, RecordRepair};

pub fn plan(RecordRepair { release, problems, changes, warnings, .. }: &RecordRepair) -> String {
    let fact = |name: &str, value: &str| format!("{} {}\n", paint(BOLD, &format!("{name:10}")), printable(value));
    let mut out = fact("Context:", release.cluster().context())
        + &fact("Server:", release.cluster().server())
        + &fact("Release:", &format!("{} (repair its record)", release.name()))
        + &fact("Namespace:", release.namespace());
    out.extend(problems.iter().map(|problem| fact("Problem:", problem)));
    out.push('\n');
    out.extend(changes.iter().map(line).map(|(style, text)| paint(style, &text) + "\n"));
    out.extend(warnings.iter().map(|warning| paint(YELLOW, &format!("warning: {warning}")) + "\n"));
    out + "\nOnly the record is written. The release's objects stay as they are.\n"
}

fn line(change: &RecordChange) -> (Style, String) {
    match change {
        RecordChange::RecoverRevision(revision) => {
            let outcome = if revision.outcome.is_success() { "" } else { ", not known to have succeeded" };
            (GREEN, format!("+ recover revision {} ({}{outcome})", revision.number, revision.operation))
        }
        RecordChange::Snapshot(number) => (GREEN, format!("+ read revision {number} from the live objects")),
        RecordChange::DropRevision(number) => (RED, format!("- drop revision {number}")),
        RecordChange::AddMember(id) => (GREEN, format!("+ record {id}")),
        RecordChange::Retain(id) => {
            (YELLOW, format!("= retain {id}: it is in no stored revision, so it is never pruned"))
        }
        RecordChange::LeaveOut(id) => {
            (Style::new(), format!("= leave out {id}: it bears the label, but not from Weft"))
        }
        RecordChange::DeletePart(name) => (RED, format!("- delete the part {name}")),
    }
}
