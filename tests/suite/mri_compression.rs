//! Coil compression as a step of a reconstruction, and the noise and the density weights that a job can be given.

use std::f64::consts::TAU;

use larmor::job::{Job, Runner};
use larmor::mri::{Acquisition, Method, Reconstruction};
use larmor::ndarray::{ArrayD, Axis, IxDyn};
use larmor::ops::{Random, Trajectory};
use larmor::{Complex32, Complex64, Device, NDArray, io};

use crate::support::reference::{centered_dft, rss};
use crate::support::*;

const SIZE: [usize; 3] = [24, 20, 12];
/// Four rings of three coils, one ring after the other along x.
const COILS: usize = 12;

fn position(index: &IxDyn) -> [f64; 3] {
    [0, 1, 2].map(|axis| index[axis] as f64 / SIZE[axis] as f64 - 0.5)
}

/// The sensitivities of coils that each see only a part of x, with the axes x, y, z and coil.
fn ring_maps() -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(IxDyn(&[SIZE[0], SIZE[1], SIZE[2], COILS]), |index| {
        let [x, y, z] = position(&index);
        let ring = (index[3] / 3) as f64;
        let (sin, cos) = (TAU * (index[3] % 3) as f64 / 3.0).sin_cos();
        let along = Complex64::from_polar((-30.0 * (x - 0.22 * (ring - 1.5)).powi(2)).exp(), ring * (1.0 + 2.0 * x));
        along * Complex64::from_polar((2.0 * (y * cos + z * sin)).exp(), 3.0 * (y * sin - z * cos))
    })
}

fn object() -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(IxDyn(&[SIZE[0], SIZE[1], SIZE[2], 1]), |index| {
        let [x, y, z] = position(&index);
        Complex64::from_polar((1.0 + y) / (1.0 + (40.0 * (x.hypot(y).hypot(z) - 0.4)).exp()), x - z)
    })
}

fn narrow(array: &ArrayD<Complex64>) -> NDArray<Complex32> {
    NDArray::from_fn(array.shape(), |index| Complex32::new(array[index].re as f32, array[index].im as f32)).unwrap()
}

fn volume(axes: &str) -> Acquisition {
    Acquisition::new(narrow(&centered_dft(ring_maps() * object(), &[0, 1, 2])), axes.parse().unwrap()).unwrap()
}

#[test]
fn a_volume_keeps_its_signal_in_as_many_virtual_coils_as_see_one_plane() {
    let truth = rss(&(ring_maps() * object()), 3).insert_axis(Axis(3));
    for device in both_back_ends() {
        let image = Reconstruction::default().compress(3).run(volume("x,y,z,coil").on(&device)).unwrap();
        let error = nrmse(&wide(&image.values), &truth);
        assert!(error < 0.002, "on {device}: {error}");
        assert_mentions(&image.remarks.join("\n"), &["12 coils are compressed to 3, geometrically along x"]);
    }

    let by_one_matrix = Reconstruction::default().run(volume("x,y,z,coil").compress_coils(3).unwrap()).unwrap();
    assert!(nrmse(&wide(&by_one_matrix.values), &truth) > 0.02);
}

#[test]
fn compressed_volumes_are_unfolded_with_given_maps_and_with_estimated_ones() {
    // The readout is whichever axis has no gaps, which is here the one called z.
    let undersampled = || {
        let mut scan = volume("z,y,x,coil");
        let is_central = |index: &[usize]| index[1].abs_diff(10) <= 5 && index[2].abs_diff(6) <= 4;
        let is_taken = |index: &[usize]| u32::from((index[1] + index[2]).is_multiple_of(2) || is_central(index));
        scan.mask = Some(NDArray::from_fn([1, SIZE[1], SIZE[2], 1], is_taken).unwrap());
        scan
    };
    let sense = Reconstruction::default().method(Method::Sense).compress(3);

    let image = sense.run(undersampled().with_maps(narrow(&ring_maps())).unwrap()).unwrap();
    assert_mentions(&image.remarks.join("\n"), &["geometrically along z"]);
    assert_close(&image.values, &object(), 0.01, "given maps");

    // ESPIRiT needs smooth sensitivities, which only aligned matrices give.
    let magnitude = sense.run(undersampled()).unwrap().values.abs().eval().unwrap();
    assert_close(&magnitude, &rss(&(ring_maps() * object()), 3).insert_axis(Axis(3)), 0.03, "estimated maps");
}

#[test]
fn each_slice_has_virtual_coils_of_its_own() {
    // Each slice is seen by another two of the six coils.
    let mut kspace = wide(&random_complex([8, 6, 6, 3], 1));
    for (index, sample) in kspace.indexed_iter_mut() {
        if index[2] / 2 != index[3] {
            *sample = Complex64::ZERO;
        }
    }
    let scan = || Acquisition::new(narrow(&kspace), "x,y,coil,slice".parse().unwrap()).unwrap();
    let rss_only = Reconstruction::default().method(Method::Rss);
    let expected = wide(&rss_only.run(scan()).unwrap().values);
    for device in both_back_ends() {
        let image = rss_only.clone().compress(2).run(scan().on(&device)).unwrap();
        assert_close(&image.values, &expected, 1e-5, &device);
    }

    let image = rss_only.clone().compress(6).run(scan()).unwrap();
    assert_mentions(&image.remarks.join("\n"), &["not compressed to 6, as there are only 6"]);
    assert_refused(rss_only.compress(0).run(scan()), &["compressed to 0"]);
}

/// Runs `job` on the CPU within `max_memory`, and returns its remarks.
fn run(job: &Job, max_memory: u64) -> larmor::Result<String> {
    let mut runner = Runner::on(&Device::cpu()).max_memory(max_memory);
    let outcome = job.run_with(&mut runner, |_| Ok(std::ops::ControlFlow::Continue(())))?;
    Ok(outcome.remarks.join("\n"))
}

#[test]
fn streaming_changes_no_compressed_image() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["k.npy", "image.npy"].map(|name| folder.path().join(name));
    io::save(&input, &random_complex([8, 3, 6, 32, 32], 1)).unwrap();
    let settings = Reconstruction::default().compress(2);
    let job = Job::new(&input, &output).axes("slice,time,coil,y,x".parse().unwrap()).reconstruction(settings);

    run(&job, 1 << 30).unwrap();
    let whole = wide(&io::load::<Complex32>(&output).unwrap());
    run(&job, 1 << 20).unwrap();
    assert_close(&io::load::<Complex32>(&output).unwrap(), &whole, 1e-5, "streamed");
}

#[test]
fn given_noise_whitens_whichever_axis_has_its_coils() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["k.npy", "image.npy"].map(|name| folder.path().join(name));
    let images = wide(&random_complex([3, 16, 12], 1));
    io::save(&input, &narrow(&centered_dft(images.clone(), &[1, 2]))).unwrap();
    let job = Job::new(&input, &output).axes("coil,y,x".parse().unwrap());

    // Rows of the DFT are orthogonal, so this noise is exactly uncorrelated, and whitening divides by its strengths.
    let strengths = [1.0, 4.0, 0.5];
    let tone = |i: &[usize]| Complex32::from_polar(strengths[i[0]], (TAU * (i[0] * i[1]) as f64 / 40.0) as f32);
    let noise = NDArray::from_fn([3, 40], tone).unwrap();
    let mut whitened = images;
    for (mut coil, strength) in whitened.axis_iter_mut(Axis(0)).zip(strengths) {
        coil.mapv_inplace(|pixel| pixel / f64::from(strength));
    }
    let expected = rss(&whitened, 0);

    let samples_first = noise.view().transpose().unwrap();
    let as_barts = samples_first.clone().insert_axis(1).unwrap().insert_axis(1).unwrap();
    for (name, array) in [("a.npy", noise.view()), ("b.npy", samples_first), ("c.cfl", as_barts)] {
        io::save(folder.path().join(name), &array).unwrap();
        run(&job.clone().noise(folder.path().join(name)), 1 << 30).unwrap();
        let image = wide(&io::load::<Complex32>(&output).unwrap());
        let scaled = &image * (norm(&expected) / norm(&image));
        assert!(nrmse(&scaled, &expected) < 1e-5, "{name}");
    }

    let path = folder.path().join("bad.npy");
    for (bad, cause) in [
        (random_complex([4, 40], 1), "has the scan's 3 coils"),
        (random_complex([3, 3], 1), "not its covariance"),
        (NDArray::zeros([3, 40]).unwrap(), "all 0"),
    ] {
        io::save(&path, &bad).unwrap();
        assert_refused(run(&job.clone().noise(&path), 1 << 30), &["`noise`", cause]);
    }
    assert_refused(run(&job.noise(&output), 1 << 30), &["image.npy"]);
}

#[test]
fn given_weights_are_what_gridding_multiplies_the_data_by() {
    const SIDE: usize = 12;
    let folder = tempfile::tempdir().unwrap();
    let [input, points_file, weights_file, output] =
        ["k.npy", "t.npy", "w.npy", "image.npy"].map(|name| folder.path().join(name));
    let points = Trajectory::radial([SIDE, SIDE], 7, 20).points().unwrap();
    let data = random_complex([7, 20], 1);
    let weights = Random::new(2).uniform::<f32>([7, 20]).unwrap();
    io::save(&input, &data).unwrap();
    io::save(&points_file, &points).unwrap();
    io::save(&weights_file, &weights).unwrap();
    let plain = Job::new(&input, &output).weights(&weights_file);
    let job = plain.clone().axes("shot,sample".parse().unwrap()).trajectory(&points_file).size(&[SIDE, SIDE]);

    run(&job.clone().reconstruction(Reconstruction::default().method(Method::Rss)), 1 << 30).unwrap();
    let weighted = wide(&data) * wide(&weights);
    let points = wide(&points);
    let expected = ArrayD::from_shape_fn(IxDyn(&[SIDE, SIDE]), |pixel| {
        let mut sum = Complex64::ZERO;
        for (sample, value) in weighted.indexed_iter() {
            let cycles =
                |axis: usize| points[[sample[0], sample[1], axis]].re * (pixel[axis] as f64 / SIDE as f64 - 0.5);
            sum += value * Complex64::cis(TAU * (cycles(0) + cycles(1)));
        }
        Complex64::from(sum.norm() / SIDE as f64)
    });
    assert_close(&io::load::<Complex32>(&output).unwrap(), &expected, 1e-3, "gridding");

    let sense = job.clone().reconstruction(Reconstruction::default().method(Method::Sense).iterations(2));
    assert_mentions(&run(&sense, 1 << 30).unwrap(), &["`weights` is left unused"]);
    assert_refused(run(&plain, 1 << 30), &["`weights`", "non-Cartesian"]);
    for (bad, cause) in [
        (NDArray::full([7, 19], Complex32::ONE), "all their samples and shots"),
        (NDArray::full([7, 20], Complex32::I), "complex"),
        (NDArray::full([7, 20], -Complex32::ONE), "negative"),
        (NDArray::zeros([7, 20]), "all 0"),
    ] {
        io::save(&weights_file, &bad.unwrap()).unwrap();
        assert_refused(run(&job, 1 << 30), &["`weights`", cause]);
    }
}
