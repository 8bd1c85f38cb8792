use larmor::ops::{Chain, Fft, Kernel, Process};
use larmor::{ArrayRef, Complex32, Complex64, NDArray, Result};

use crate::kernels::SCALE;
use crate::support::reference::{dft, rss};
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
        output.assign(input.rss(&[0]))
    }
}

fn direct_chain() -> Chain<'static, Complex32, f32> {
    Chain::<Complex32>::new([3, 12, 37]).then(Fft::inverse(&[1, 2]).centered()).unwrap().then(CoilSum).unwrap()
}

#[test]
fn a_thousand_launches_allocate_compile_and_transfer_nothing_after_the_first() {
    let (gpu, chain) = (fresh_gpu(), direct_chain());
    let input = random_complex([3, 12, 37], 1).on(&gpu);
    let mut output = chain.apply(&input).unwrap();
    let before = gpu.counters();
    (0..1000).for_each(|_| chain.launch(&input, &mut output).unwrap());
    let spent = gpu.counters().since(&before);
    assert_eq!([spent.allocations, spent.compilations, spent.uploads, spent.downloads], [0; 4]);
    assert_eq!((spent.submissions, spent.dispatches), (1000, 3000));
    assert_close(&output, &rss(&dft(wide(&input), &[1, 2], true, true), 0), 2e-6, "the last launch");
}

#[test]
fn one_kernel_twice_in_a_submission_keeps_both_scalars() {
    let gpu = fresh_gpu();
    let kernel = Kernel::new(&gpu, SCALE).unwrap();
    let times = |factor: Complex32| {
        let kernel = &kernel;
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
    let chain = direct_chain();
    std::thread::scope(|scope| {
        for (seed, device) in (0..6).zip(both_back_ends().into_iter().cycle()) {
            let chain = &chain;
            scope.spawn(move || {
                let input = random_complex([3, 12, 37], seed).on(&device);
                let expected = rss(&dft(wide(&input), &[1, 2], true, true), 0);
                (0..30).for_each(|_| assert_close(&chain.apply(&input).unwrap(), &expected, 2e-6, seed));
            });
        }
    });
}

#[test]
fn timing_names_each_stage_and_still_computes() {
    for device in both_back_ends() {
        let (input, mut output) = (random_complex([3, 12, 37], 1).on(&device), NDArray::zeros([12, 37]).unwrap());
        let times = direct_chain().launch_timed(&input, &mut output).unwrap();
        assert_eq!(times.iter().map(|stage| &stage.name[..]).collect::<Vec<_>>(), ["fft", "coil sum"]);
        let features = larmor::interop::wgpu_device(&device).map(|(device, _)| device.features()).unwrap_or_default();
        assert!(
            times
                .iter()
                .all(|stage| stage.from_timestamps == features.contains(larmor::wgpu::Features::TIMESTAMP_QUERY))
        );
        assert!(times.iter().any(|stage| !stage.duration.is_zero()), "{times:?}");
        assert_close(&output, &rss(&dft(wide(&input), &[1, 2], true, true), 0), 2e-6, "timed");
    }
}

#[test]
fn a_chain_refuses_other_shapes() {
    assert_refused(direct_chain().apply(&random_complex([3, 12, 36], 1)), &["[3, 12, 37]", "[3, 12, 36]"]);
    assert_refused(
        direct_chain().launch(&random_complex([3, 12, 37], 1), &mut NDArray::zeros(3).unwrap()),
        &["[12, 37]", "[3]"],
    );
}
