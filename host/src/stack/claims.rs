//! Which release an object is for. Nothing here does I/O.

use std::collections::HashMap;

use crate::error::Error;
use crate::manifest::ObjectId;

const SHOWN: usize = 5;

/// Each claim is a release's label and one of its objects, all in one cluster.
pub fn check_unique<'a>(claims: impl IntoIterator<Item = (&'a str, &'a ObjectId)>) -> Result<(), Error> {
    let (mut owners, mut clashes) = (HashMap::new(), Vec::new());
    for (release, id) in claims {
        let first = *owners.entry(id).or_insert(release);
        if first != release {
            clashes.push(format!("{id} is in both `{first}` and `{release}`"));
        }
    }
    if clashes.is_empty() {
        return Ok(());
    }
    let unshown = clashes.split_off(clashes.len().min(SHOWN)).len();
    clashes.extend((unshown > 0).then(|| format!("and {unshown} more")));
    Err(Error::invalid(format!("two releases claim one object, and nothing was written\n  {}", clashes.join("\n  ")))
        .advise("keep it in one of them; to move it, first apply only its new release, with `--release` and `--adopt`"))
}
