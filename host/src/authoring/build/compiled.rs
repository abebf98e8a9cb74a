//! The languages that compile to Wasm: Rust, Go, C and Zig.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use regex::Regex;

use super::tool::{command, run};
use super::{Site, read};
use crate::error::{Error, ErrorKind};
use crate::plugin::sources;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const INSTALL_RUST: &str = "run: curl -sSf https://sh.rustup.rs | sh -s -- -y --target wasm32-unknown-unknown";
const INSTALL_GO: &str = "run: conda install -c conda-forge 'go-nocgo>=1.24' (or get Go from https://go.dev/dl)";
const INSTALL_ZIG: &str = "run: conda install -c conda-forge zig=0.15 (or get it from https://ziglang.org/download)";
/// More flags for the C compiler, one on each line. clangd reads this file too.
const C_FLAGS: &str = "compile_flags.txt";

/// Returns a component.
pub fn rust(site: &Site) -> Result<Vec<u8>> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let library = run(
        Command::new(rustc).args(["--print", "target-libdir", "--target", RUST_TARGET]).current_dir(site.folder),
        INSTALL_RUST,
    )?;
    ensure!(
        Path::new(library.trim()).is_dir(),
        Error::new(ErrorKind::Other, format!("Rust has no {RUST_TARGET} target here"))
            .advise(format!("run: rustup target add {RUST_TARGET}"))
    );
    warn_of_printing(site)?;
    let mut cargo = Command::new("cargo");
    cargo.args(["rustc", "--lib", "--release", "--target", RUST_TARGET]);
    // This linker comes with Rust, and wraps the module as a component.
    cargo.args(["--", "-Clinker=wasm-component-ld", "-Clinker-flavor=wasm-ld"]);
    cargo.args(["-Cdebuginfo=line-tables-only", "-Cstrip=none"]).current_dir(site.folder);
    // In a target folder that plugins share, they all build to one file, and cargo takes another's for this one's.
    // The plugin's own folder may have a comma in its name, which would end this argument.
    let (output, mut destination) = (tempfile::tempdir()?, OsString::from("--emit=link="));
    let built = output.path().join("plugin.wasm");
    destination.push(&built);
    run(cargo.arg(destination), INSTALL_RUST)?;
    let wasm = std::fs::read(built).ok().filter(|bytes| bytes.starts_with(b"\0asm"));
    Ok(wasm.ok_or_else(|| {
        Error::invalid("cargo built no Wasm").advise("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
    })?)
}

/// Rust's standard library throws away what is printed on this target.
fn warn_of_printing(site: &Site) -> Result<()> {
    let printing = Regex::new(r#"^[^/"]*\b(e?print(ln)?|dbg)!"#)?;
    for file in sources::own_files(site.folder).filter(|file| file.starts_with("src/") && file.ends_with(".rs")) {
        let bytes = read(&site.folder.join(&file))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().take_while(|line| !line.starts_with("#[cfg(test)]"));
        if let Some((number, found)) = (1..).zip(lines).find_map(|(at, line)| Some((at, printing.captures(line)?))) {
            let name = &found[1];
            site.reporter
                .warn(format!("{file}:{number}: `{name}!` prints nothing in Wasm; use `weft_sdk::context::log`"));
        }
    }
    Ok(())
}

/// Returns a core module. Go keeps its own table of lines, whatever is stripped.
pub fn go(site: &Site, flags: &[&str]) -> Result<Vec<u8>> {
    let mut go = command(site.folder, "go");
    go.args(["build", "-trimpath", "-buildvcs=false", "-ldflags=-s"]).args(flags).arg("-o").arg(site.draft());
    run(go.env("GOOS", "wasip1").env("GOARCH", "wasm"), INSTALL_GO)?;
    read(&site.draft())
}

/// Returns a core module, made of each C file in the folder. `zig cc` is Clang with a C library for WASI.
pub fn c(site: &Site) -> Result<Vec<u8>> {
    let mut cc = command(site.folder, "zig");
    cc.args(["cc", "-target", "wasm32-wasi", "-mexec-model=reactor", "-Os", "-g", "-I."]);
    // Wasm can read the address 0, so a NULL would otherwise give a wrong result and no crash.
    cc.args(["-fsanitize=undefined", "-fsanitize-trap=undefined", "-fno-sanitize-merge"]);
    if site.folder.join(C_FLAGS).exists() {
        cc.arg(format!("@{C_FLAGS}"));
    }
    cc.args(sources::own_files(site.folder).filter(|file| file.ends_with(".c")).map(|file| format!("./{file}")));
    run(cc.arg("-o").arg(site.draft()), INSTALL_ZIG)?;
    read(&site.draft())
}

/// Returns a core module.
pub fn zig(site: &Site) -> Result<Vec<u8>> {
    run(command(site.folder, "zig").args(["build", "--prefix"]).arg(site.scratch), INSTALL_ZIG)?;
    let built = site.scratch.join("bin/plugin.wasm");
    ensure!(
        built.exists(),
        Error::invalid("`zig build` installed no plugin.wasm").advise("in build.zig, name the executable `plugin`")
    );
    read(&built)
}
