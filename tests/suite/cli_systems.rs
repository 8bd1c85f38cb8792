//! The program under what a Unix system may do to it: signals, limits, names that are not UTF-8, and locks that fail.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use crate::support::program::{Folder, succeeded};
use crate::support::*;

/// Starts a slow save with `hangup_action` for that signal, sends it `signals`, and gives the signal that ended it.
fn interrupt_save(folder: &Folder, hangup_action: libc::sighandler_t, signals: &[i32]) -> Option<i32> {
    let mut command =
        folder.command("convert zeros.raw out.nii.gz --shape 1000,1000,2000 --raw-type u8 --max-memory 8M");
    // A shell starts its background jobs with interrupts ignored.
    let set_actions = move || {
        // SAFETY: neither action runs any code.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, hangup_action);
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between a fork and an exec.
    let mut saving = unsafe { command.pre_exec(set_actions) }.stderr(Stdio::null()).spawn().unwrap();

    let is_draft = |entry: fs::DirEntry| entry.path().extension() == Some(OsStr::new("part"));
    while !folder.path("").read_dir().unwrap().flatten().any(is_draft) {
        assert!(saving.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }

    for &signal in signals {
        // SAFETY: the process is this test's child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(saving.id() as i32, signal) }, 0);
    }
    saving.wait().unwrap().signal()
}

#[test]
fn an_interrupt_leaves_no_temporary_file() {
    let folder = Folder::new();
    fs::File::create(folder.path("zeros.raw")).unwrap().set_len(2_000_000_000).unwrap();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        assert_eq!(interrupt_save(&folder, libc::SIG_DFL, &[signal]), Some(signal));
        assert_eq!(folder.path("").read_dir().unwrap().count(), 1, "signal {signal}");
    }

    // Under nohup a hangup is ignored, and it must stay so.
    assert_eq!(interrupt_save(&folder, libc::SIG_IGN, &[libc::SIGHUP, libc::SIGTERM]), Some(libc::SIGTERM));
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_memory_limit_respects_ulimit() {
    const ULIMIT_KIBIBYTES: u64 = 600_000;
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([6, 8], 1));
    let fft = "fft a.npy b.npy --axes 0 --device cpu --threads 16 --stats stats.json";
    for option in ["-v", "-d"] {
        succeeded(&mut folder.command_in_shell(&format!("ulimit {option} {ULIMIT_KIBIBYTES}"), fft));
        let limit = folder.stat("memory_limit");
        assert!((100_000_000..=ULIMIT_KIBIBYTES * 1024 / 2).contains(&limit), "ulimit {option}: {limit}");
    }
}

#[test]
fn statistics_on_standard_output_are_added_to_a_log() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([4, 6], 1));
    fs::write(folder.path("job.log"), "earlier\n").unwrap();

    let log = fs::OpenOptions::new().append(true).open(folder.path("job.log")).unwrap();
    succeeded(folder.command("fft a.npy b.npy --axes 0 --device cpu --stats /dev/stdout").stdout(log));
    let text = fs::read_to_string(folder.path("job.log")).unwrap();
    assert!(text.starts_with("earlier\n{") && text.contains("seconds"), "{text}");
}

#[cfg(all(feature = "hdf5", target_os = "linux"))]
mod hdf5_on_linux {
    use std::os::unix::ffi::OsStrExt;
    use std::process::Command;

    use larmor::{Complex32, io};

    use super::*;
    use crate::support::program::failed;
    use crate::support::reference::centered_inverse_dft;

    /// Only Linux is tried, because other systems refuse such names.
    #[test]
    fn names_need_not_be_utf8() {
        let folder = Folder::new();
        let kspace = random_complex([6, 8], 1);
        let latin1_name = |ending: &str| OsStr::from_bytes(&[b"M\xfcller/\xe9", ending.as_bytes()].concat()).to_owned();
        let latin1_path = |ending: &str| folder.path("").join(latin1_name(ending));
        fs::create_dir(latin1_path("").parent().unwrap()).unwrap();

        for extension in [".h5", ".mat"] {
            let mut writer = io::Writer::create(latin1_path(extension)).unwrap();
            writer.write_with("k", &kspace, &io::SaveOptions::default().chunk(&[3, 8])).unwrap();
            writer.finish().unwrap();

            let input = latin1_name(&format!("{extension}:k"));
            let output = latin1_name(&format!("{extension}:image"));
            succeeded(folder.command("recon --method combine").args([input, output]));
            let image = io::open(latin1_path(extension)).unwrap().read::<Complex32>("image").unwrap();
            assert_close(&image, &centered_inverse_dft(wide(&kspace), &[0, 1]), 2e-6, extension);
        }

        let (_, messages) = succeeded(folder.command("batch --name k").arg(latin1_name("*.h5")).arg("out"));
        assert_mentions(&messages, &["1 done"]);
    }

    /// A filter on the program's own system calls stands in for a file system without locks.
    #[test]
    fn hdf5_is_read_and_added_to_where_flock_fails() {
        const CRAY_NOT_SUPPORTED: i32 = 524;
        let folder = Folder::new();
        let array = random_complex([6, 8], 1);
        folder.save("a.h5", &array);

        for error in [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP, CRAY_NOT_SUPPORTED] {
            let name = format!("copy{error}");
            succeeded(fail_flock(&mut folder.command(&format!("convert a.h5:data a.h5:{name}")), error));
            let copy = io::open(folder.path("a.h5")).unwrap().read::<Complex32>(&name).unwrap();
            assert_close(&copy, &wide(&array), 0.0, name);
        }

        // A lock that another process holds is still respected.
        let refusal = failed(fail_flock(&mut folder.command("info a.h5"), libc::EWOULDBLOCK), 1);
        assert_mentions(&refusal, &["open for writing"]);
    }

    /// Makes every `flock` of `command` fail with the number `error`, by a seccomp filter.
    fn fail_flock(command: &mut Command, error: i32) -> &mut Command {
        let instruction = |code: u32, operand: u32, skipped_if_false: u8| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf: skipped_if_false,
            k: operand,
        };
        let load_call_number = instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
        let if_flock = instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_flock as u32, 1);
        let return_error = instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | error as u32, 0);
        let allow = instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0);
        let mut filter = [load_call_number, if_flock, return_error, allow];

        command.env_remove("HDF5_USE_FILE_LOCKING");
        // SAFETY: the closure makes only system calls, as is allowed between a fork and an exec.
        unsafe { command.pre_exec(move || install_filter(&mut filter)) }
    }

    /// Applies a seccomp `filter` to this process.
    fn install_filter(filter: &mut [libc::sock_filter]) -> std::io::Result<()> {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the calls only read the program, which outlives them.
        let is_installed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program) == 0
        };
        if is_installed { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    }
}
