//! The program destroys no input, leaves no temporary file, and says what it has not done.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use larmor::{Complex32, NDArray, io};

use crate::support::program::{Folder, succeeded};
use crate::support::reference::{dft, rss};
use crate::support::*;

fn names(folder: &Folder, file: &str) -> Vec<String> {
    let mut names: Vec<String> =
        io::open(folder.path(file)).unwrap().entries().iter().map(|entry| entry.name.clone()).collect();
    names.sort();
    names
}

fn read(folder: &Folder, file: &str, name: &str) -> NDArray<Complex32> {
    io::open(folder.path(file)).unwrap().read(name).unwrap()
}

/// Writes OpenCLIPER's container of `kspace`, which is height × width × coils × frames.
fn save_container(folder: &Folder, file: &str, kspace: &NDArray<Complex32>) {
    let &[height, width, coils, frames] = kspace.shape() else { panic!("it needs four axes") };
    let dims = [2, 1, coils, 1, frames, width, height].map(|number| number as u32);
    let mut writer = io::Writer::create(folder.path(file)).unwrap().mat_version(io::MatVersion::V5);
    writer.write("Dims", &NDArray::from_vec([1, 7], dims.to_vec()).unwrap()).unwrap();
    writer.write("KData", kspace).unwrap();
    writer.finish().unwrap();
}

#[test]
fn no_output_replaces_an_input_by_any_of_its_names() {
    let folder = Folder::new();
    for name in ["k.npy", "m.npy", "t.npy", "pair.cfl", "blob.cfl"] {
        folder.save(name, &random_complex([6, 8], 1));
    }
    folder.save("picture.png", &NDArray::full([6, 8], 9u8).unwrap());
    symlink("k.npy", folder.path("soft.npy")).unwrap();
    fs::hard_link(folder.path("k.npy"), folder.path("hard.npy")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    symlink("pair.cfl", folder.path("half.cfl")).unwrap();
    fs::write(folder.path("other.hdr"), "# Dimensions\n6 8\n# Data\nblob.cfl\n").unwrap();
    for command in [
        "recon k.npy k.npy",
        "recon k.npy soft.npy",
        "recon soft.npy k.npy",
        "recon k.npy hard.npy",
        "recon k.npy here/k.npy",
        "recon k.npy m.npy --maps m.npy",
        "recon k.npy m.npy --mask m.npy",
        "recon k.npy out.npy --stats soft.npy",
        "recon k.npy out.npy --maps m.npy --stats m.npy",
        "recon pair pair.hdr",
        "recon pair.hdr pair",
        "recon pair.cfl pair.cfl --opencliper",
        "recon pair.cfl out.npy --stats pair.hdr",
        "recon other.hdr blob.cfl",
        "maps k.npy k.npy",
        "nufft k.npy k.npy --traj t.npy",
        "nufft k.npy t.npy --traj t.npy",
        "show picture.png picture.png",
        "fft pair.cfl half.cfl --axes 0",
        "fft k.npy out.npy --axes 0 --stats k.npy",
        "convert pair out.npy --stats pair.cfl",
        "batch k.npy out --stats soft.npy",
        "batch pair.cfl out --stats pair.hdr",
    ] {
        folder.fails(command, 1, &["input", "destroy"]);
    }
    for command in ["recon k.npy out.cfl --stats out.hdr", "batch m.npy . --format nii --stats m.nii"] {
        folder.fails(command, 1, &["two outputs"]);
    }
}

#[test]
fn fft_and_convert_work_in_place_unless_more_would_be_lost() {
    let folder = Folder::new();
    let array = random_complex([6, 8], 1);
    let expected = dft(wide(&array), &[0, 1], false, true);
    for (input, output) in [("a.npy", "a.npy"), ("a.mat", "a.mat"), ("a.cfl", "a.hdr"), ("b.mat", "b.mat:data")] {
        folder.save(input, &array);
        folder.succeeds(&format!("convert {input} {output} --type c32"));
        folder.succeeds(&format!("fft {input} {output} --axes 0,1 --centered"));
        assert_close(&folder.load::<Complex32>(input), &expected, 2e-6, input);
    }

    folder.save("two.mat", &array);
    folder.succeeds("convert two.mat two.mat:copy");
    folder.fails("fft two.mat:copy two.mat --axes 0", 1, &["holds more", "FILE:NAME"]);
    folder.succeeds("fft two.mat:copy two.mat:copy --axes 0,1 --centered");
    assert_close(&read(&folder, "two.mat", "copy"), &expected, 2e-6, "by name");
    assert_close(&read(&folder, "two.mat", "data"), &wide(&array), 0.0, "its neighbour");
}

#[test]
fn an_array_is_added_to_the_inputs_file_but_not_over_what_is_read() {
    let folder = Folder::new();
    folder.save("bare.mat", &random_complex([6, 8], 1));
    folder.fails("recon bare.mat bare.mat:data", 1, &["'data'", "input"]);
    folder.fails("recon bare.mat bare.mat:", 1, &["'data'", "input"]);
    save_container(&folder, "scan.mat", &random_complex([6, 8, 2, 3], 1));
    for _ in 0..2 {
        folder.succeeds("recon bare.mat:data bare.mat:image");
        folder.succeeds("recon scan.mat scan.mat:image");
    }
    assert_eq!(names(&folder, "bare.mat"), ["data", "image"]);
    assert_eq!(names(&folder, "scan.mat"), ["Dims", "KData", "image"]);
    folder.fails("recon bare.mat:data bare.mat:data", 1, &["'data'", "input"]);
    folder.fails("recon scan.mat scan.mat:Dims", 1, &["'Dims'", "input"]);
    folder.fails("maps scan.mat scan.mat:KData", 1, &["'KData'", "input"]);
    folder.fails("recon scan.mat scan.mat:XData --opencliper", 1, &["Dims", "KData"]);
    folder.fails("convert scan.mat scan.mat --type c32", 1, &["holds more"]);

    folder.succeeds("convert scan.mat run.raw --opencliper");
    folder.fails("recon run8x6_coil00_frame00.raw run8x6_coil01_frame02.raw", 1, &["input", "destroy"]);
}

#[cfg(feature = "hdf5")]
#[test]
fn a_file_that_an_hdf5_input_links_to_is_an_input_too() {
    let folder = Folder::new();
    folder.save("data.h5", &random_complex([6, 8], 1));
    let unlocked = hdf5::File::with_options().with_fapl(|access| access.file_locking(false)).clone();
    unlocked.create(folder.path("index.h5")).unwrap().link_external("data.h5", "/data", "kspace").unwrap();
    folder.fails("recon index.h5 data.h5", 1, &["index.h5", "destroy"]);
    folder.fails("recon index.h5 data.h5:data", 1, &["input"]);
    folder.fails("recon data.h5:/data data.h5:./data", 1, &["input"]);
    folder.succeeds("recon index.h5 data.h5:image");
}

#[test]
fn a_read_only_output_is_refused() {
    let folder = Folder::new();
    for name in ["k.npy", "out.npy", "out.mat", "out.cfl"] {
        folder.save(name, &random_complex([6, 8], 1));
    }
    for name in ["k.npy", "out.npy", "out.mat", "out.hdr"] {
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o444)).unwrap();
    }
    for output in ["out.npy", "out.mat:image", "out.mat --opencliper", "out.cfl", "new.npy --stats out.npy"] {
        folder.fails(&format!("recon k.npy {output}"), 1, &["read-only"]);
    }
    folder.fails("fft k.npy k.npy --axes 0", 1, &["read-only"]);
    assert_refused(io::save(folder.path("out.cfl"), &random_real([2], 1)), &["out.hdr", "read-only"]);
    folder.succeeds("recon k.npy new.npy");
}

#[test]
fn opencliper_with_a_name_keeps_the_other_arrays() {
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    folder.save("k.npy", &kspace);
    folder.save("study.mat", &random_real([3], 2));
    let expected = dft(wide(&kspace), &[0, 1], true, true).reversed_axes();
    for name in ["image", "XData"] {
        folder.succeeds(&format!("recon k.npy study.mat:{name} --opencliper --method combine"));
        let image = read(&folder, "study.mat", name).reshape([8, 6]).unwrap();
        assert_close(&image, &expected, 2e-6, name);
    }
    assert_eq!(names(&folder, "study.mat"), ["Dims", "XData", "data", "image"]);
    let dims = io::open(folder.path("study.mat")).unwrap().read::<u32>("Dims").unwrap();
    assert_eq!(dims.to_vec().unwrap(), [2, 1, 0, 1, 1, 6, 8]);
    folder.fails("recon k.npy out.npy --opencliper", 1, &[".mat, .cfl or .raw"]);
}

#[test]
fn opencliper_streams_within_the_memory_limit() {
    let folder = Folder::new();
    let kspace = random_complex([12, 3, 10, 14], 1);
    folder.save("k.npy", &kspace);
    // Time, y and x. The container has y first, and the other forms x.
    let images = rss(&dft(wide(&kspace), &[2, 3], true, true), 1);
    for (output, written, sequence) in
        [("a.mat", "a.mat", [1, 2, 0]), ("a.cfl", "a.cfl", [2, 1, 0]), ("a.raw", "a14x10_frame00.raw", [2, 1, 0])]
    {
        let options = "--axes time,coil,y,x --method rss --opencliper --max-memory 20K --stats stats.json";
        folder.succeeds(&format!("recon k.npy {output} {options}"));
        assert!(folder.json("stats.json")["blocks"].as_u64().unwrap() > 2, "{output}");
        let found = larmor::mri::ScanFile::open(folder.path(written)).unwrap().data().unwrap();
        let expected = images.clone().permuted_axes(sequence.to_vec());
        assert_close(&found.read::<Complex32>().unwrap(), &expected, 2e-6, output);
    }
    folder.fails("convert a.mat b.cfl --opencliper --max-memory 20K", 1, &["memory limit"]);

    // Large enough for several blocks.
    let kspace = random_complex([64, 96, 4, 7], 2);
    save_container(&folder, "scan.mat", &kspace);
    folder.fails("convert scan.mat pair.cfl --opencliper --max-memory 500K", 1, &["memory limit"]);
    for (input, output) in [("scan.mat", "pair.cfl"), ("pair.cfl", "s.raw"), ("s96x64_coil00_frame00.raw", "back.mat")]
    {
        folder.succeeds(&format!("convert {input} {output} --opencliper --max-memory 1200K"));
    }
    assert_close(&read(&folder, "back.mat", "KData"), &wide(&kspace), 2e-6, "there and back");
}

/// Starts a slow save with `hangup` as the action for that signal, sends it `signals`, and gives the one that ended it.
fn interrupt(folder: &Folder, hangup: libc::sighandler_t, signals: &[i32]) -> Option<i32> {
    let mut command =
        folder.command("convert zeros.raw out.nii.gz --shape 1000,1000,2000 --raw-type u8 --max-memory 8M");
    // A shell starts its background jobs with interrupts ignored.
    let set_actions = move || {
        // SAFETY: neither action runs any code.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, hangup);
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
        assert_eq!(interrupt(&folder, libc::SIG_DFL, &[signal]), Some(signal));
        assert_eq!(folder.path("").read_dir().unwrap().count(), 1, "signal {signal}");
    }
    // As under nohup.
    assert_eq!(interrupt(&folder, libc::SIG_IGN, &[libc::SIGHUP, libc::SIGTERM]), Some(libc::SIGTERM));
}

/// `command`, run by a shell after `prelude`.
fn in_shell(folder: &Folder, prelude: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude}; exec \"$@\""), "sh"]).arg(command.get_program()).args(command.get_args());
    shell.current_dir(folder.path("")).env_remove("SLURM_ARRAY_TASK_ID");
    shell
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_memory_limit_respects_ulimit() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([6, 8], 1));
    for option in ["-v", "-d"] {
        let command = folder.command("fft a.npy b.npy --axes 0 --device cpu --threads 16 --stats stats.json");
        succeeded(&mut in_shell(&folder, &format!("ulimit {option} 600000"), &command));
        let limit = folder.json("stats.json")["memory_limit"].as_u64().unwrap();
        assert!((100_000_000..=300_000 * 1024).contains(&limit), "ulimit {option}: {limit}");
    }
}

fn study(count: u64) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    for seed in 0..count {
        folder.save(&format!("in/{seed}.npy"), &random_complex([6, 8], seed));
    }
    folder
}

#[test]
fn batch_reports_empty_files_and_broken_links_and_does_the_rest() {
    let folder = study(2);
    fs::write(folder.path("in/0.h5"), "").unwrap();
    symlink("gone.npy", folder.path("in/dangling.npy")).unwrap();
    symlink("ring.npy", folder.path("in/ring.npy")).unwrap();
    for inputs in ["in", "in/*", "in/0.h5 in/0.npy in/1.npy in/dangling.npy in/ring.npy"] {
        let output = folder.command(&format!("batch {inputs} out --overwrite --device cpu")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        for part in ["0.h5: the file is empty", "broken link to gone.npy", "ring.npy", "2 done", "3 failed"] {
            assert!(message.contains(part), "{inputs}: {message:?} lacks {part:?}");
        }
    }
}

#[test]
fn a_batch_that_does_nothing_says_why() {
    let folder = study(2);
    let (_, message) = succeeded(folder.command("batch in out").env("PMI_RANK", "7").env("PMI_SIZE", "8"));
    assert!(message.contains("MPI or Slurm") && message.contains("none of the 2 inputs"), "{message}");
    assert!(folder.succeeds("batch in out --shard 2/3").1.contains("--shard gives it none"));
    folder.succeeds("batch in out --device cpu");
    assert!(folder.succeeds("batch in out").1.contains("--overwrite"));
    folder.fails("batch in/0.* out --maps in/0.npy", 1, &["no input", "0.npy"]);
}

#[test]
fn batch_does_everything_in_an_interactive_slurm_shell() {
    let folder = study(4);
    let step = "export SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=4 SLURM_PTY_PORT=40405";
    for (variables, done) in [
        ("SLURM_TASK_PID=$PPID", 4),
        ("SLURM_TASK_PID=$PPID PMI_RANK=0 PMI_SIZE=4", 4),
        // Launchers that are started from that shell.
        ("SLURM_TASK_PID=$$", 1),
        ("SLURM_TASK_PID=$PPID SLURM_PROCID=2", 1),
        ("SLURM_TASK_PID=$PPID PMI_RANK=0 PMI_SIZE=4 MPI_LOCALRANKID=0", 1),
        ("SLURM_TASK_PID=$PPID OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", 2),
    ] {
        let command = folder.command("batch in out --overwrite --device cpu");
        let (_, message) = succeeded(&mut in_shell(&folder, &format!("{step} {variables}"), &command));
        assert!(message.contains(&format!("{done} done")), "{variables}: {message}");
    }
}

/// Other systems refuse such names.
#[cfg(all(feature = "hdf5", target_os = "linux"))]
#[test]
fn names_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    let latin = |name: &str| OsStr::from_bytes(&[b"M\xfcller/\xe9", name.as_bytes()].concat()).to_owned();
    let path = |name: &str| folder.path("").join(latin(name));
    fs::create_dir(path("").parent().unwrap()).unwrap();
    for file in [".h5", ".mat"] {
        let mut writer = io::Writer::create(path(file)).unwrap();
        writer.write_with("k", &kspace, &io::SaveOptions::default().chunk(&[3, 8])).unwrap();
        writer.finish().unwrap();
        let [input, output] = ["k", "image"].map(|name| latin(&format!("{file}:{name}")));
        succeeded(folder.command("recon --method combine").args([input, output]));
        let image = io::open(path(file)).unwrap().read::<Complex32>("image").unwrap();
        assert_close(&image, &dft(wide(&kspace), &[0, 1], true, true), 2e-6, file);
    }
    assert!(succeeded(folder.command("batch --name k").arg(latin("*.h5")).arg("out")).1.contains("1 done"));
}

/// A filter on the program's own system calls stands in for such a file system.
#[cfg(all(feature = "hdf5", target_os = "linux"))]
#[test]
fn hdf5_is_read_and_added_to_where_flock_fails() {
    const CRAY_NOT_SUPPORTED: i32 = 524;
    let folder = Folder::new();
    let array = random_complex([6, 8], 1);
    folder.save("a.h5", &array);
    for error in [libc::ENOLCK, libc::ENOSYS, libc::EOPNOTSUPP, CRAY_NOT_SUPPORTED] {
        succeeded(fail_flock(&mut folder.command(&format!("convert a.h5:data a.h5:copy{error}")), error));
        assert_close(&read(&folder, "a.h5", &format!("copy{error}")), &wide(&array), 0.0, error.to_string());
    }
    let locked = fail_flock(&mut folder.command("info a.h5"), libc::EWOULDBLOCK).output().unwrap();
    assert!(String::from_utf8_lossy(&locked.stderr).contains("open for writing"), "{locked:?}");
}

#[cfg(all(feature = "hdf5", target_os = "linux"))]
fn fail_flock(command: &mut Command, error: i32) -> &mut Command {
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_flock as u32, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | error as u32, 0),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let install = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the calls only read the program, which outlives them.
        let is_installed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program) == 0
        };
        if is_installed { Ok(()) } else { Err(std::io::Error::last_os_error()) }
    };
    // SAFETY: it makes only system calls, as is allowed between a fork and an exec.
    unsafe { command.env_remove("HDF5_USE_FILE_LOCKING").pre_exec(install) }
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

#[test]
fn a_link_to_a_new_file_is_followed_and_an_array_keeps_its_name_in_place() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([4, 6], 1));
    symlink("target.mat", folder.path("link.mat")).unwrap();
    folder.succeeds("convert a.npy link.mat:kspace");
    assert!(folder.path("link.mat").is_symlink());
    folder.succeeds("fft target.mat target.mat --axes 0 --device cpu");
    assert_eq!(names(&folder, "target.mat"), ["kspace"]);
}

#[cfg(feature = "hdf5")]
#[test]
fn a_chunk_above_the_memory_limit_is_refused() {
    let folder = Folder::new();
    folder.save("a.npy", &NDArray::<u8>::zeros([1024, 1024]).unwrap());
    folder.fails("convert a.npy b.h5 --type c64 --chunk 1024,1024 --max-memory 8M", 1, &["chunks", "32 MiB"]);
}
