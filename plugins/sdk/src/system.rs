//! The clock and random bytes. The standard library has neither on the target that plugins are built for.

use std::time::Duration;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({
        generate_all,
        inline: "
            package weft:sdk;
            world system {
                import wasi:clocks/wall-clock@0.2.0;
                import wasi:random/random@0.2.0;
            }
            package wasi:clocks@0.2.0 {
                interface wall-clock {
                    record datetime { seconds: u64, nanoseconds: u32 }
                    now: func() -> datetime;
                }
            }
            package wasi:random@0.2.0 {
                interface random { get-random-bytes: func(len: u64) -> list<u8>; }
            }
        ",
    });
}

/// The time since 1970. Output that depends on it changes at every apply, and fails `weft plugin validate`.
pub fn now() -> Duration {
    let now = bindings::wasi::clocks::wall_clock::now();
    Duration::new(now.seconds, now.nanoseconds)
}

/// Bytes that are fit for a password; at most 1 MiB. Declare [`Needs::generates`](crate::Needs::generates).
pub fn random_bytes(count: usize) -> Vec<u8> {
    bindings::wasi::random::random::get_random_bytes(count as u64)
}
