//! Values that a step puts into a Secret.

use crate::lab::Lab;
use crate::objects::secret;

#[test]
fn the_value_of_every_edit_is_masked_and_not_only_the_first() {
    let lab = Lab::offline();
    let edits = "{set: [/stringData/a, canary-one]}, {set: [/stringData/b, canary-two]}, \
                 {set: [/data, {c: Y2FuYXJ5LXRocmVl}]}, {warn: saw canary-one canary-two canary-three}";
    lab.pipeline(&format!("steps: [{{plugin: probe, config: {{write: [/data, /stringData], do: [{edits}]}}}}]"));
    let ran = lab.run("weft render -f - --plugins p --explain", &secret("s", "k: v"));
    ran.ok().warns(&["saw *** *** ***"]).never_says(&["canary"]);
}
