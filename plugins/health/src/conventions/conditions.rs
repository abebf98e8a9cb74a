//! What conditions say, judged by the words in their types.

use crate::Check;
use crate::condition::{Condition, Conditions};
use crate::resource::text;
use crate::vocabulary::{Sense, has_word, is_among, last_word, sense, words};

/// Types that speak for the whole object.
const SUMMARIES: &str = "ready available healthy succeeded successful complete completed";

/// Types that count even beside `Ready=True`, which may be about what an earlier spec made.
const ESSENTIALS: &str = "available healthy synced resourcesynced reconciled reconcilesuccess accepted programmed \
    applied valid uptodate";

/// The work that a change to the spec sets off. Other busy types, such as `Scanning`, may be true for ever.
const ROLLOUT_WORK: &str = "progressing progress reconciling updating upgrading rolling creating provisioning \
    initializing installing deploying pending restarting resizing migrating starting deleting terminating";

/// A type with one of these words offers something or reports on the side, so it is false in a healthy object.
const ASIDES: &str = "active enabled warning warnings deprecated";

/// A reason with one of these words says that the condition does not apply.
const EXCUSES: &str = "disabled skipped unused applicable needed necessary unmanaged";

/// A condition that was true once, such as `Installed`, keeps its old generation. So only the summary has to be
/// current, or else any one condition.
pub fn check_generation(conditions: &Conditions) -> Check {
    let summary = ["Ready", "Available", "Healthy"].iter().find_map(|name| conditions.get(name));
    if let Some(stale) = summary.filter(|summary| summary.is_stale()) {
        return stale.wait();
    }
    if conditions.all().iter().any(Condition::is_current) {
        return Ok(());
    }
    conditions.all().iter().filter(|condition| condition.is_stale()).try_for_each(Condition::wait)
}

/// Waits while a condition of negative polarity, such as `Degraded`, is true.
pub fn check_faults(conditions: &Conditions) -> Check {
    let is_fault = |condition: &&Condition| {
        // Some controllers give no status, and list a condition only while it holds.
        let holds = condition.is_true() || condition.entry["status"].is_null();
        holds && sense(condition.name) == Sense::Bad && !has_word(condition.name, ASIDES)
    };
    in_force(conditions).filter(is_fault).try_for_each(Condition::wait)
}

/// Waits while work is under way, or a condition of positive polarity is not true.
pub fn check_progress(conditions: &Conditions) -> Check {
    if let Some(ready) = conditions.get("Ready") {
        ready.require()?;
    }
    let has_summary = has_true_summary(conditions);
    for condition in in_force(conditions) {
        let holds_back = match condition.holds {
            Some(true) => is_working(condition),
            _ if is_excused(condition) => false,
            _ if is_among(&type_key(condition), ESSENTIALS) => true,
            _ if conditions.get("Ready").is_some() => false,
            _ => match sense(condition.name) {
                Sense::Good => !has_summary || sense(condition.reason) == Sense::Bad,
                Sense::Busy | Sense::Unrecognised => reports_error(condition),
                Sense::Bad | Sense::Resting => false,
            },
        };
        if holds_back {
            return condition.wait();
        }
    }
    Ok(())
}

pub fn has_true_summary(conditions: &Conditions) -> bool {
    conditions.all().iter().any(is_true_summary)
}

fn is_true_summary(condition: &Condition) -> bool {
    condition.is_true() && is_among(&type_key(condition), SUMMARIES)
}

/// The type in lower case, without a prefix such as `example.com/`.
fn type_key(condition: &Condition) -> String {
    words(condition.name.rsplit(['/', '.']).next().unwrap_or_default()).concat()
}

/// Like a Deployment, many kinds leave `Progressing` true when they are done, with a reason that says so.
fn is_working(condition: &Condition) -> bool {
    let sounds_done = sense(condition.reason) == Sense::Good || condition.reason == "AsExpected";
    let is_done = sounds_done && condition.reason != "ReplicaSetUpdated";
    sense(condition.name) == Sense::Busy && has_word(condition.name, ROLLOUT_WORK) && !is_done
}

fn reports_error(condition: &Condition) -> bool {
    let is_error = sense(condition.reason) == Sense::Bad && !has_word(condition.reason, "no not");
    condition.holds == Some(false) && is_error || text(&condition.entry["severity"]) == "Error"
}

fn is_excused(condition: &Condition) -> bool {
    let reason = words(condition.reason).concat();
    let is_offer = last_word(condition.name) == "available" && has_word(condition.name, "update updates upgrade");
    condition.entry["status"].is_null()
        || is_offer
        || has_word(condition.name, ASIDES)
        || has_word(condition.reason, EXCUSES)
        || is_among(&reason, "notrequired notrequested notconfigured notenabled asexpected")
}

/// Leaves out what a later report has replaced. Some controllers only append true conditions, as a log.
fn in_force<'a>(conditions: &'a Conditions) -> impl Iterator<Item = &'a Condition<'a>> {
    let all = conditions.all();
    let time = |condition: &'a Condition| text(&condition.entry["lastTransitionTime"]);
    let is_log = all.iter().all(Condition::is_true);
    let outcome = all.last().filter(|last| is_log && is_true_summary(last));
    let has_current = all.iter().any(Condition::is_current);
    all.iter().filter(move |condition| {
        let is_past = outcome.is_some_and(|outcome| time(condition) < time(outcome)) && condition.name != "Degraded";
        let is_leftover = has_current && condition.is_stale() && !is_among(&type_key(condition), ESSENTIALS);
        !is_past && !is_leftover
    })
}
