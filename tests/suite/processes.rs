//! Processes and chains of them, which are planned once and launched many times.

use larmor::ndarray::ArrayD;
use larmor::ops::{Chain, Fft, Kernel, Process};
use larmor::{ArrayRef, Complex32, Complex64, NDArray, Result, interop, wgpu};

use crate::kernels::SCALE;
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::*;

/// A user's process that changes type and shape.
struct CoilSum;

impl Process<Complex32, f32> for CoilSum {
    fn name(&self) -> &str {
        "coil sum"
    }

    fn output_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(shape[1..].to_vec())
    }

    fn launch(&self, input: &ArrayRef<Complex32>, output: &mut ArrayRef<f32>) -> Result<()> {
        output.assign(input.rss(0))
    }
}

/// Returns a chain that takes the k-space of three coils to their root sum of squares.
fn direct_chain() -> Chain<'static, Complex32, f32> {
    Chain::<Complex32>::new([3, 12, 37]).then(Fft::inverse(&[1, 2]).centered()).unwrap().then(CoilSum).unwrap()
}

/// Computes what the direct chain should give, by its definition.
fn exact_image(kspace: &ArrayRef<Complex32>) -> ArrayD<Complex64> {
    rss(&centered_inverse_dft(wide(kspace), &[1, 2]), 0)
}

#[test]
fn a_thousand_launches_allocate_compile_and_transfer_nothing_after_the_first() {
    let gpu = fresh_gpu();
    let chain = direct_chain();
    let input = random_complex([3, 12, 37], 1).on(&gpu);
    let mut output = chain.apply(&input).unwrap();

    let before = gpu.counters();
    for _ in 0..1000 {
        chain.launch(&input, &mut output).unwrap();
    }
    let spent = gpu.counters().since(&before);
    assert_eq!([spent.allocations, spent.compilations, spent.uploads, spent.downloads], [0; 4]);
    assert_eq!(spent.submissions, 1000);
    assert_eq!(spent.dispatches, 3000);
    assert_close(&output, &exact_image(&input), 2e-6, "the last launch");
}

#[test]
fn one_kernel_twice_in_a_submission_keeps_both_scalars() {
    let gpu = fresh_gpu();
    let kernel = &Kernel::new(&gpu, SCALE).unwrap();
    let times = |factor: Complex32| {
        move |x: &ArrayRef<Complex32>, y: &mut ArrayRef<Complex32>| {
            kernel.launch().read("input", x).write("output", y).parameters(&factor).run(x.len())
        }
    };
    let chain = Chain::new([50]).then_fn("turn", &[50], times(Complex32::I)).unwrap();
    let chain = chain.then_fn("double", &[50], times(2.0.into())).unwrap();

    let input = random_complex(50, 1).on(&gpu);
    input.upload().unwrap();
    let before = gpu.counters();
    let output = chain.apply(&input).unwrap();
    assert_eq!(gpu.counters().since(&before).submissions, 1);
    assert_close(&output, &wide(&input).mapv(|x| x * Complex64::new(0.0, 2.0)), 0.0, "2i");
}

#[test]
fn launches_from_several_threads_share_no_arrays() {
    let chain = &direct_chain();
    std::thread::scope(|scope| {
        for (seed, device) in (0..6).zip(both_back_ends().into_iter().cycle()) {
            scope.spawn(move || {
                let input = random_complex([3, 12, 37], seed).on(&device);
                let expected = exact_image(&input);
                for _ in 0..30 {
                    assert_close(&chain.apply(&input).unwrap(), &expected, 2e-6, seed);
                }
            });
        }
    });
}

#[test]
fn timing_names_each_stage_and_still_computes() {
    for device in both_back_ends() {
        let input = random_complex([3, 12, 37], 1).on(&device);
        let mut output = NDArray::zeros([12, 37]).unwrap();
        let times = direct_chain().launch_timed(&input, &mut output).unwrap();

        let names: Vec<&str> = times.iter().map(|stage| &stage.name[..]).collect();
        assert_eq!(names, ["fft", "coil sum"]);
        let has_timestamps = match interop::wgpu_device(&device) {
            Some((driver, _queue)) => driver.features().contains(wgpu::Features::TIMESTAMP_QUERY),
            None => false,
        };
        assert!(times.iter().all(|stage| stage.from_timestamps == has_timestamps), "{times:?}");
        assert!(times.iter().any(|stage| !stage.duration.is_zero()), "{times:?}");
        assert_close(&output, &exact_image(&input), 2e-6, "timed");
    }
}

#[test]
fn a_chain_refuses_other_shapes() {
    assert_refused(direct_chain().apply(&random_complex([3, 12, 36], 1)), &["[3, 12, 37]", "[3, 12, 36]"]);
    let mut wrong_output = NDArray::zeros(3).unwrap();
    assert_refused(direct_chain().launch(&random_complex([3, 12, 37], 1), &mut wrong_output), &["[12, 37]", "[3]"]);
}
