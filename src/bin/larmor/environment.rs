//! What the process sets up for its libraries, before any thread starts.

/// Mesa's device-selection layer looks for a Wayland session to rank the adapters by, and complains on standard error
/// where there is none. larmor ranks them itself.
pub fn silence_mesa_without_a_session() {
    if cfg!(target_os = "linux")
        && std::env::var_os("XDG_RUNTIME_DIR").is_none()
        && std::env::var_os("MESA_VK_DEVICE_SELECT").is_none()
    {
        // SAFETY: it is called before any other thread exists.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// glibc reserves 64 MB of addresses for each thread's heap, which on many cores would use up what `ulimit -v` allows.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn share_one_heap_under_an_address_limit() {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the first call writes only to `limit`, and the second is made before any other thread exists.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}
