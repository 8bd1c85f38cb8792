//! Things that go wrong around a reconstruction: a lost device, degenerate data, odd paths, closed pipes and interrupts.

use std::ops::ControlFlow;
use std::process::{Command, Stdio};

use larmor::device::Options;
use larmor::mri::{Acquisition, Phantom, Reconstruction, Sampling};
use larmor::{Complex32, Error, NDArray, interop};

use crate::support::program::{Folder, succeeded};
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::*;

fn undersampled_scan() -> Acquisition {
    let simulation = Phantom::new(&[32, 32]).unwrap().coils(2).sampling(Sampling::Regular(2)).simulate().unwrap();
    simulation.acquisition.with_maps(simulation.maps).unwrap()
}

#[test]
fn a_device_that_is_lost_in_mid_solve_gives_an_error() {
    let device = fresh_gpu();
    let (driver, _) = interop::wgpu_device(&device).unwrap();
    let result = Reconstruction::default().run_with(undersampled_scan().on(&device), |status| {
        if status.solver.iteration == 3 {
            driver.destroy();
        }
        ControlFlow::Continue(())
    });
    assert!(matches!(result, Err(Error::DeviceLost { .. })), "{result:?}");
}

#[test]
fn a_device_that_is_full_in_mid_solve_gives_an_error_and_stays_usable() {
    let small = open_gpu(Options::default().memory_budget(70_000));
    assert_refused(Reconstruction::default().run(undersampled_scan().on(&small)), &["out of memory"]);
    assert_eq!(NDArray::full([4], 1.0f32).unwrap().on(&small).sum(..).item().unwrap(), 4.0);
}

#[test]
fn zeros_one_coil_and_short_axes_give_the_right_image_or_a_message() {
    let folder = Folder::new();
    // Random k-space is all noise, which weights from the noise would remove. The given ones cost about 1% of the image.
    for (method, tolerance) in [
        ("rss", 2e-6),
        ("combine", 2e-6),
        ("sense", 2e-6),
        ("cs --reg tv-time:0.005", 0.015),
        ("mc --reg tv-time:0.005", 0.015),
    ] {
        let recon = format!("recon k.npy out.npy --axes time,coil,y,x --method {method}");
        folder.save("k.npy", &NDArray::<Complex32>::zeros([2, 3, 12, 10]).unwrap());
        folder.succeeds(&recon);
        assert_eq!(folder.load::<Complex32>("out.npy").norm().item().unwrap(), 0.0, "{method}");

        for shape in [[2, 1, 12, 10], [2, 1, 1, 10], [2, 1, 1, 1]] {
            let mut kspace = random_complex(shape, 1);
            folder.save("k.npy", &kspace);
            folder.succeeds(&recon);
            let magnitude = folder.load::<Complex32>("out.npy").abs().eval().unwrap();
            let expected = rss(&centered_inverse_dft(wide(&kspace), &[2, 3]), 1);
            assert_close(&magnitude, &expected, tolerance, format!("{method} {shape:?}"));

            kspace.host_mut().unwrap()[[1, 0, 0, 0]].re = f32::NAN;
            folder.save("k.npy", &kspace);
            folder.fails(&recon, 1, &["NaN"]);
        }

        folder.save("k.npy", &random_complex([2, 0, 12, 10], 1));
        folder.fails(&recon, 1, &["empty"]);
    }
}

#[test]
fn any_path_serves_and_a_transform_may_replace_its_input() {
    let folder = Folder::new();
    let kspace = random_complex([6, 8], 1);
    let expected = centered_inverse_dft(wide(&kspace), &[0, 1]);
    for name in ["a scan.npy", "12:30 run.cfl", "скан 扫描.mat", "-x.nii"] {
        folder.save(name, &kspace);
        succeeded(folder.command("fft --axes 0,1 --inverse --centered --").args([name, name]));
        assert_close(&folder.load::<Complex32>(name), &expected, 2e-6, name);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    folder.save("a.npy", &random_complex([6, 8], 1));
    assert_mentions(&folder.output_of("completions bash"), &["--traj-units"]);

    for arguments in ["info a.npy", "completions bash", "recon a.npy b.npy"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = folder.command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(status.success(), "{arguments}");
    }
    assert_eq!(folder.load::<f32>("b.npy").shape(), [6, 8]);
}

/// Not even root can make a file in /proc.
#[cfg(target_os = "linux")]
#[test]
fn an_unwritable_folder_is_named() {
    Folder::new().fails("phantom /proc/out.npy --size 8", 1, &["/proc/out.npy"]);
}

#[test]
fn an_interrupt_during_a_save_leaves_the_earlier_file() {
    let folder = Folder::new();
    folder.save("large.npy", &random_complex([3000, 3000], 1));
    folder.save("out.nii.gz", &NDArray::full([2], 7u8).unwrap());

    let slow_save = "convert large.npy out.nii.gz --deflate 9 --threads 1";
    let mut saving = folder.command(slow_save).stderr(Stdio::null()).spawn().unwrap();
    // The third file is the draft of the output.
    while folder.path("").read_dir().unwrap().count() < 3 {
        assert!(saving.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }

    // A shell starts its background jobs with interrupts ignored, so the other signal makes sure.
    let signals = format!("kill -INT {0}; kill -TERM {0}", saving.id());
    assert!(Command::new("sh").args(["-c", &signals]).status().unwrap().success());
    assert!(!saving.wait().unwrap().success());
    assert_eq!(folder.load::<u8>("out.nii.gz").to_vec().unwrap(), [7, 7]);
}
