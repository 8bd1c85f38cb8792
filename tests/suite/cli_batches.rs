//! `larmor batch`: which inputs it takes, what it does about a bad one, and how launchers share the work.

use std::fs;

use crate::support::program::{Folder, failed, succeeded};
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::*;

/// A folder with `count` small scans, from `in/scan.0.cfl` on. Each one's seed is its number.
fn study(count: u64) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    for number in 0..count {
        folder.save(&format!("in/scan.{number}.cfl"), &random_complex([8, 6, 1, 2], number));
    }
    folder
}

/// The sorted names of the files in a `subfolder`.
fn names_in(folder: &Folder, subfolder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(subfolder)).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The names and values in `assignments` such as "A=1 B=2".
fn variables(assignments: &str) -> impl Iterator<Item = (&str, &str)> {
    assignments.split_whitespace().map(|assignment| assignment.split_once('=').unwrap())
}

#[test]
fn batch_goes_on_past_a_bad_file_and_skips_what_is_finished() {
    let folder = study(3);
    fs::write(folder.path("in/bad.npy"), "not an array").unwrap();
    let messages = failed(&mut folder.command("batch in in/out --method rss --device gpu --stats stats.json"), 1);
    assert_mentions(&messages, &["bad.npy", "3 done"]);
    assert_eq!(names_in(&folder, "in/out"), ["scan.0.npy", "scan.1.npy", "scan.2.npy"]);
    let expected = rss(&centered_inverse_dft(wide(&random_complex([8, 6, 1, 2], 2)), &[0, 1]), 3);
    assert_close(&folder.load::<f32>("in/out/scan.2.npy"), &expected, 2e-6, "batch");

    // Three scans compile no more than one.
    folder.succeeds("recon in/scan.0.cfl one.npy --method rss --device gpu --stats one.json");
    assert_eq!(folder.stat("compilations"), folder.json("one.json")["compilations"]);

    fs::remove_file(folder.path("in/bad.npy")).unwrap();
    fs::remove_file(folder.path("in/out/scan.1.npy")).unwrap();
    assert_mentions(&folder.messages_of("batch in in/out --method rss --recursive"), &["1 done, 2 there already"]);

    // No output may take the place of an input.
    folder.fails("batch in in --format cfl", 1, &["replaced by an output"]);
    folder.fails("batch in/scan.0.cfl in/out/scan.0.npy in/out --overwrite", 1, &["scan.0.npy is an input"]);
    folder.fails("batch in in/out --maps in/out/scan.0.npy --overwrite", 1, &["scan.0.npy is an input"]);

    // Outputs that lie beside the inputs are not taken for inputs by the next run.
    folder.succeeds("batch in in --format nii --method rss --shard 0/2");
    assert_mentions(&folder.messages_of("batch in in --format nii --method rss"), &["1 done, 2 there already"]);
    for number in 0..3 {
        fs::remove_file(folder.path(&format!("in/scan.{number}.nii"))).unwrap();
    }

    // Two inputs may not have the same output, and a pattern must match something.
    folder.save("in/scan.1.nii.gz", &random_complex([8, 6], 1));
    folder.fails("batch in again", 1, &["scan.1.cfl", "scan.1.nii.gz", "scan.1.npy"]);
    folder.fails("batch in/*.h5 again", 1, &["no file matches"]);
}

#[test]
fn each_launcher_gives_its_shard() {
    let folder = study(6);
    let stepped_array = "SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=5 SLURM_ARRAY_TASK_STEP=2 \
                         SLURM_ARRAY_TASK_COUNT=3";
    // The environment, further options, and the numbers of the scans that this process must do.
    let cases: [(&str, &str, &[usize]); 8] = [
        ("", " --shard 1/3", &[1, 4]),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", "", &[2, 5]),
        ("PMI_RANK=0 PMI_SIZE=2", "", &[0, 2, 4]),
        ("SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=2(x2)", "", &[3]),
        ("SLURM_PROCID=0 SLURM_NTASKS=4", "", &[0, 1, 2, 3, 4, 5]),
        (stepped_array, "", &[1, 4]),
        ("SLURM_ARRAY_TASK_ID=2 SLURM_ARRAY_TASK_COUNT=3 PMI_RANK=1 PMI_SIZE=2", "", &[5]),
        ("PMI_RANK=7 PMI_SIZE=8", "", &[]),
    ];
    for (case, (environment, options, scans)) in cases.into_iter().enumerate() {
        let output = format!("out{case}");
        let mut batch = folder.command(&format!("batch in {output} --method rss --device cpu{options}"));
        succeeded(batch.envs(variables(environment)));

        let expected: Vec<String> = scans.iter().map(|number| format!("scan.{number}.npy")).collect();
        assert_eq!(names_in(&folder, &output), expected, "{environment}");
    }

    let uneven_array = "SLURM_ARRAY_TASK_ID=7 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=7 SLURM_ARRAY_TASK_COUNT=3";
    let refusal = failed(folder.command("batch in out").envs(variables(uneven_array)), 1);
    assert_mentions(&refusal, &["even range"]);
}

/// A folder with `count` arrays of k-space, from `in/0.npy` on.
fn bare_study(count: u64) -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("in")).unwrap();
    for number in 0..count {
        folder.save(&format!("in/{number}.npy"), &random_complex([6, 8], number));
    }
    folder
}

#[cfg(unix)]
#[test]
fn batch_reports_empty_files_and_broken_links_and_does_the_rest() {
    use std::os::unix::fs::symlink;

    let folder = bare_study(2);
    fs::write(folder.path("in/0.h5"), "").unwrap();
    symlink("gone.npy", folder.path("in/dangling.npy")).unwrap();
    symlink("ring.npy", folder.path("in/ring.npy")).unwrap();

    let expected = ["0.h5: the file is empty", "broken link to gone.npy", "ring.npy", "2 done", "3 failed"];
    for inputs in ["in", "in/*", "in/0.h5 in/0.npy in/1.npy in/dangling.npy in/ring.npy"] {
        let messages = failed(&mut folder.command(&format!("batch {inputs} out --overwrite --device cpu")), 1);
        assert_mentions(&messages, &expected);
    }
}

#[test]
fn a_batch_that_does_nothing_says_why() {
    let folder = bare_study(2);
    let (_, messages) = succeeded(folder.command("batch in out").envs(variables("PMI_RANK=7 PMI_SIZE=8")));
    assert_mentions(&messages, &["MPI or Slurm", "none of the 2 inputs"]);
    assert_mentions(&folder.messages_of("batch in out --shard 2/3"), &["--shard gives it none"]);

    folder.succeeds("batch in out --device cpu");
    assert_mentions(&folder.messages_of("batch in out"), &["--overwrite"]);
    folder.fails("batch in/0.* out --maps in/0.npy", 1, &["no input", "0.npy"]);
}

#[cfg(unix)]
#[test]
fn batch_does_everything_in_an_interactive_slurm_shell() {
    let folder = bare_study(4);
    let step = "export SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=4 SLURM_PTY_PORT=40405";
    for (environment, done) in [
        ("SLURM_TASK_PID=$PPID", 4),
        ("SLURM_TASK_PID=$PPID PMI_RANK=0 PMI_SIZE=4", 4),
        // Launchers that are started from that shell.
        ("SLURM_TASK_PID=$$", 1),
        ("SLURM_TASK_PID=$PPID SLURM_PROCID=2", 1),
        ("SLURM_TASK_PID=$PPID PMI_RANK=0 PMI_SIZE=4 MPI_LOCALRANKID=0", 1),
        ("SLURM_TASK_PID=$PPID OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", 2),
    ] {
        let prelude = format!("{step} {environment}");
        let (_, messages) = succeeded(&mut folder.command_in_shell(&prelude, "batch in out --overwrite --device cpu"));
        assert!(messages.contains(&format!("{done} done")), "{environment}: {messages}");
    }
}
