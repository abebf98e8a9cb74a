//! Starts a program so that the kernel holds it to some folders, one TCP port, and bounds on its memory and its files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, io};

pub const MAX_TIME: Duration = Duration::from_secs(120);
pub const MAX_MEMORY_BYTES: u64 = 1 << 30;
/// What any program needs in order to start.
const SYSTEM: [&str; 16] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/libexec",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/dev/urandom",
];
/// Why [`is_available`] is false.
pub const LACK: &str = "this system cannot confine it, which takes Linux 6.7 with Landlock";

/// Whether `helm`, `kustomize` and `git` are confined when they work on someone else's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Confinement {
    /// As far as the system can, with a warning if that falls short
    #[default]
    Auto,
    /// Fully, or the tool does not run
    Required,
    /// Not at all
    Off,
}

/// All that a program may use, besides the system's programs and libraries.
#[derive(Default)]
pub struct Allowance {
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Other programs that it runs, as [`installation_of`] gives them.
    pub helpers: Vec<PathBuf>,
    /// The kernel goes by the port and not the host. So it has to be one that Weft has just opened on loopback.
    pub port: Option<u16>,
}

impl Allowance {
    /// The program gets `PATH` and the variables that `command` sets, and no others.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let own: Vec<(OsString, OsString)> =
            command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).envs(own);
        let mut programs: Vec<PathBuf> = SYSTEM.map(PathBuf::from).into();
        programs.extend(installation_of(command.get_program().as_ref()));
        programs.extend_from_slice(&self.helpers);
        // The rules bind the thread that sets them, and all that it starts.
        std::thread::scope(|scope| {
            let start = || kernel::restrict(self, &programs, command).and_then(|()| command.spawn());
            std::thread::Builder::new().spawn_scoped(scope, start)?.join().map_err(|_| io::ErrorKind::Other)?
        })
    }
}

/// A program's file, and the folders that hold its libraries and helpers if it is installed under a prefix of its own.
pub fn installation_of(program: &Path) -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).find_map(|folder| folder.join(program).canonicalize().ok());
    let Some(file) = found else { return Vec::new() };
    let prefix = file.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    prefix.iter().flat_map(|prefix| ["lib", "libexec"].map(|name| prefix.join(name))).chain([file.clone()]).collect()
}

pub use kernel::is_available;

#[cfg(target_os = "linux")]
mod kernel {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::path::PathBuf;
    use std::process::Command;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, Scope, path_beneath_rules,
    };
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use super::{Allowance, MAX_MEMORY_BYTES};

    const MAX_FILE_BYTES: u64 = 512 << 20;

    /// Whether it can hold a program to both its files and its port.
    pub fn is_available() -> bool {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessNet::from_all(ABI::V4)).and_then(Ruleset::create).is_ok()
    }

    /// An older kernel applies the rules that it knows.
    #[allow(unsafe_code)]
    pub fn restrict(allowance: &Allowance, programs: &[PathBuf], command: &mut Command) -> io::Result<()> {
        let limits = [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Fsize, MAX_FILE_BYTES), (Resource::Core, 0)];
        let limits = limits.map(|(resource, most)| {
            let most = Some(most.min(getrlimit(resource).current.unwrap_or(most)));
            (resource, Rlimit { current: most, maximum: most })
        });
        // SAFETY: between fork and exec it makes only system calls, and allocates nothing.
        unsafe {
            command
                .pre_exec(move || Ok(limits.iter().try_for_each(|(resource, limit)| setrlimit(*resource, *limit))?))
        };
        let writable = allowance.writable.iter().cloned().chain(["/dev/null".into()]);
        Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V5))
            .and_then(|rules| {
                rules
                    .handle_access(AccessNet::from_all(ABI::V4))?
                    .scope(Scope::from_all(ABI::V6))?
                    .create()?
                    .add_rules(path_beneath_rules(programs, AccessFs::from_read(ABI::V5)))?
                    .add_rules(path_beneath_rules(&allowance.readable, AccessFs::ReadFile | AccessFs::ReadDir))?
                    .add_rules(path_beneath_rules(writable, AccessFs::from_all(ABI::V5) & !AccessFs::Execute))?
                    .add_rules(
                        allowance.port.map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))),
                    )?
                    .restrict_self()
            })
            .map(drop)
            .map_err(io::Error::other)
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use super::{Allowance, Command, PathBuf, io};

    pub fn is_available() -> bool {
        false
    }

    pub fn restrict(_: &Allowance, _: &[PathBuf], _: &mut Command) -> io::Result<()> {
        Ok(())
    }
}
