//! The `policy` plugin, with the real server as the judge. WEFT_POLICY_ROUNDS multiplies the generated cases, and
//! WEFT_POLICY_SEED picks others.

mod admission;
mod crd_rules;
mod defaults;
mod expressions;
mod oracle;
