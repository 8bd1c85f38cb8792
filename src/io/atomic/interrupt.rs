//! Clearing temporary files away when a signal ends the process.

use std::ffi::c_int;
use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
use signal_hook::iterator::Signals;

use super::temporary::remove_all_before_exit;

/// The signals that a terminal or a cluster's scheduler ends a program with.
const SIGNALS: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU];
const STACK_BYTES: usize = 128 << 10;

/// Starts a thread that waits for a fatal signal, removes the temporary files, and then lets the signal end the process.
pub(crate) fn watch() -> io::Result<()> {
    let fatal: Vec<c_int> = SIGNALS.into_iter().filter(|&signal| has_default_action(signal)).collect();
    if fatal.is_empty() {
        return Ok(());
    }
    let signals = Signals::new(fatal)?;
    std::thread::Builder::new().name("interrupts".into()).stack_size(STACK_BYTES).spawn(|| clean_up_on(signals))?;
    Ok(())
}

/// Waits for one of `signals`, removes the temporary files, and ends the process.
fn clean_up_on(mut signals: Signals) {
    if let Some(signal) = signals.forever().next() {
        remove_all_before_exit();
        // A shell stops its script only if the program has died of the signal.
        signal_hook::low_level::emulate_default_handler(signal).ok();
        signal_hook::low_level::exit(128 + signal);
    }
}

/// Whether `signal` would end the process. One that is ignored, as under `nohup`, or that the program handles, must not.
fn has_default_action(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only writes the current one there.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_DFL
    }
}
