//! The few WASI calls that the probe misuses. Its target has no WASI in the standard library.

wit_bindgen::generate!({
    generate_all,
    inline: "
        package weft:probe;
        world probe {
            import wasi:clocks/monotonic-clock@0.2.0;
            import wasi:cli/stdout@0.2.0;
        }
        package wasi:io@0.2.0 {
            interface error { resource error; }
            interface poll { resource pollable { block: func(); } }
            interface streams {
                use error.{error};
                variant stream-error { last-operation-failed(error), closed }
                resource output-stream {
                    blocking-write-and-flush: func(contents: list<u8>) -> result<_, stream-error>;
                }
            }
        }
        package wasi:clocks@0.2.0 {
            interface monotonic-clock {
                use wasi:io/poll@0.2.0.{pollable};
                type duration = u64;
                subscribe-duration: func(when: duration) -> pollable;
            }
        }
        package wasi:cli@0.2.0 {
            interface stdout {
                use wasi:io/streams@0.2.0.{output-stream};
                get-stdout: func() -> output-stream;
            }
        }
    ",
});

const HOUR_IN_NANOSECONDS: u64 = 3_600_000_000_000;

pub fn sleep_an_hour() {
    wasi::clocks::monotonic_clock::subscribe_duration(HOUR_IN_NANOSECONDS).block();
}

pub fn leak_a_pollable() {
    std::mem::forget(wasi::clocks::monotonic_clock::subscribe_duration(HOUR_IN_NANOSECONDS));
}

/// Ignores a refusal, so that a flood goes on until the host ends it.
pub fn print(text: &str) {
    _ = wasi::cli::stdout::get_stdout().blocking_write_and_flush(text.as_bytes());
}
