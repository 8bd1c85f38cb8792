//! Refusing what a command cannot stream and has no room for.

use larmor::{Error, Result};

/// Like the buffers of readers and writers, this much may be held beside any memory limit, so that a small one can still be given.
pub const UNCOUNTED_BYTES: u64 = 16 << 20;

/// Refuses work whose `needed` bytes are above `limit`. `what` ends in its verb, as in "the trajectory needs".
pub fn check_fits(what: &str, needed: u64, limit: u64) -> Result<()> {
    if needed <= limit {
        return Ok(());
    }
    let mebibytes = needed.div_ceil(1 << 20);
    Err(Error::invalid(format!("{what} {needed} bytes ({mebibytes} MiB), above the memory limit of {limit} bytes")))
}
