//! What the words in a phase, a reason or a condition's type mean, whoever the vendor is.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sense {
    /// `Running`, `ClusterReady`, `NoErrors`.
    Good,
    /// `Pending`, `RollingUpgrade`, `in-progress`.
    Busy,
    /// `ConfigError`, `NotReady`, `red`.
    Bad,
    /// `Paused`, `Stopped`.
    Resting,
    Unrecognised,
}

const GOOD: &str = "accepted active admitted applied approved attached available bound complete completed compliant \
    configured connected created current deployed done enabled established exists finished found green healthy \
    initialized installed insync issued live normal ok online operational passed programmed provisioned published \
    reachable ready reconciled registered resolved running served serving stable succeed succeeded success successful \
    successfully sync synced synchronized up updated uptodate valid validated verified";

const BAD: &str = "abnormal aborted backoff bad blocked broken canceled cancelled conflict conflicted corrupt \
    corrupted crash crashed crashloop critical dead degraded denied disconnected down err errored error errors evicted \
    exceeded exception expired fail failed failing failure failures fatal fault faulted faulty forbidden impaired \
    inactive incompatible incomplete insufficient invalid lost misconfigured mismatch missing noncompliant notfound \
    notready offline orphaned outdated outofsync partial partially red refused rejected stalled stuck terminal \
    timedout timeout unable unauthorized unrecoverable unschedulable unsupported";

/// Most words that end in "ing" are busy too.
const BUSY: &str = "init inprogress new progress queued requested retry submitted unknown wait";

/// Words that end in "ing", and name a feature or what a healthy object does for ever.
const STEADY: &str = "accepting alerting archiving autoscaling balancing billing binding caching enforcing existing \
    forwarding leading listening logging mapping matching mirroring monitoring networking nothing operating peering \
    polling receiving recording replicating reporting routing running serving setting streaming string tracing warning \
    watching working";

const RESTING: &str = "disabled halted hibernated hibernating off paused shutdown sleeping stopped suspended";

/// Whether a word is in a list of words with spaces between them.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The lower-case words of `camelCase`, `TLSReady`, `SNAKE_CASE` or a sentence.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = b' ';
    let mut bytes = text.bytes().peekable();
    while let Some(byte) = bytes.next() {
        let follows_acronym = previous.is_ascii_uppercase() && bytes.peek().is_some_and(u8::is_ascii_lowercase);
        if byte.is_ascii_uppercase() && (previous.is_ascii_lowercase() || follows_acronym) {
            spaced.push(' ');
        }
        spaced.push(if byte.is_ascii_alphabetic() { byte.to_ascii_lowercase().into() } else { ' ' });
        previous = byte;
    }
    let mut joined = format!(" {spaced} ");
    for (phrase, word) in PHRASES {
        joined = joined.replace(phrase, word);
    }
    joined.split_whitespace().map(String::from).collect()
}

/// Phrases that do not mean what their words do.
const PHRASES: [(&str, &str); 9] = [
    (" up to date ", " uptodate "),
    (" out of sync ", " outofsync "),
    (" out of date ", " outdated "),
    (" timed out ", " timedout "),
    (" back off ", " backoff "),
    (" shut down ", " shutdown "),
    (" scaled down ", " stopped "),
    (" scaling down ", " scaling "),
    (" new replica set ", " replicaset "),
];

pub fn last_word(text: &str) -> String {
    words(text).pop().unwrap_or_default()
}

pub fn has_word(text: &str, list: &str) -> bool {
    words(text).iter().any(|word| is_among(word, list))
}

/// A bad word anywhere decides. Otherwise the last word with a sense does, as in `ProvisioningComplete`, unless the
/// text starts by saying that it is not there yet, as in `WaitingForReady`.
pub fn sense(text: &str) -> Sense {
    let mut overall = Sense::Unrecognised;
    let mut is_negated = false;
    for word in words(text) {
        match (word_sense(&word), is_negated) {
            _ if is_among(&word, "no not non without") => is_negated = true,
            (Sense::Bad, false) | (Sense::Good, true) => return Sense::Bad,
            (Sense::Busy, false) if is_among(&word, "waiting awaiting wait pending") => return Sense::Busy,
            (Sense::Bad, true) => overall = Sense::Good,
            (_, true) if word == "started" => overall = Sense::Busy,
            (Sense::Unrecognised, _) | (_, true) => {}
            (sense, false) => overall = sense,
        }
    }
    overall
}

fn word_sense(word: &str) -> Sense {
    if is_among(word, GOOD) {
        Sense::Good
    } else if is_among(word, BAD) || word.strip_prefix("un").is_some_and(|rest| is_among(rest, GOOD)) {
        Sense::Bad
    } else if is_among(word, RESTING) {
        Sense::Resting
    } else if is_among(word, BUSY) || (word.len() > 4 && word.ends_with("ing") && !is_among(word, STEADY)) {
        Sense::Busy
    } else {
        Sense::Unrecognised
    }
}
