//! Runs a command, and brings about a fault at one of its writes.

use std::sync::mpsc;

use crate::lab::{Lab, Ran, signal};
use crate::proxy::{Fault, Proxy, is_write};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Injection {
    /// SIGKILL, and the server never hears of the write.
    KillBefore,
    /// SIGKILL, and the server makes the write.
    KillAfter,
    Terminate,
    /// The server answers this one write with 403.
    Refusal,
    /// The server makes the write, and the connection breaks before the answer.
    LostAnswer,
    /// Every request fails from this write on.
    Outage,
}

impl Injection {
    pub const MIX: [Self; 10] = {
        use Injection::*;
        [KillBefore, KillBefore, KillBefore, KillAfter, KillAfter, KillAfter, Terminate, Refusal, LostAnswer, Outage]
    };
}

/// `is_due` sees each write but the Lease's renewals. Also returns the write that met the fault, if any did.
pub fn inject(
    lab: &Lab,
    proxy: &Proxy,
    line: &str,
    input: &str,
    injection: Injection,
    mut is_due: impl FnMut(&str) -> bool + Send + 'static,
) -> (Ran, Option<String>) {
    let ((tell_process, process), (tell_write, write)) = (mpsc::channel(), mpsc::channel());
    let (mut has_struck, mut is_cut_off) = (false, false);
    proxy.script(move |request| {
        if is_cut_off {
            return Fault::Reset;
        }
        if has_struck || !is_write(request) || request.starts_with("PUT /apis/coordination") || !is_due(request) {
            return Fault::None;
        }
        has_struck = true;
        is_cut_off = matches!(injection, Injection::KillBefore | Injection::KillAfter | Injection::Outage);
        tell_write.send(request.to_string()).unwrap();
        match injection {
            Injection::KillBefore | Injection::KillAfter => signal(process.recv().unwrap(), "KILL"),
            Injection::Terminate => signal(process.recv().unwrap(), "TERM"),
            Injection::Refusal | Injection::LostAnswer | Injection::Outage => {}
        }
        match injection {
            Injection::KillAfter | Injection::Terminate => Fault::None,
            Injection::KillBefore | Injection::Outage => Fault::Reset,
            Injection::Refusal => Fault::Status(403),
            Injection::LostAnswer => Fault::LoseAnswer,
        }
    });
    let command = lab.start(&format!("{line} --kubeconfig proxied"), input);
    tell_process.send(command.id()).unwrap();
    let ran = Ran::of(command);
    proxy.script(|_| Fault::Reset);
    proxy.wait_for_writes();
    (ran, write.try_recv().ok())
}
