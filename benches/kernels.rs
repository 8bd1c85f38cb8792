//! Criterion benchmarks of single kernels, for comparing two versions of the code. `LARMOR_DEVICE` picks the device.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use larmor::ops::Fft;
use larmor::{Complex32, Device, NDArray};

fn device() -> Device {
    Device::open(&std::env::var("LARMOR_DEVICE").as_deref().unwrap_or("auto").parse().unwrap()).unwrap()
}

fn ramp(shape: [usize; 2], device: &Device) -> NDArray<Complex32> {
    NDArray::from_fn(shape, |i| Complex32::new(i[0] as f32, i[1] as f32)).unwrap().on(device)
}

/// Each length along the contiguous axis and along a strided one, with about a million points.
fn fft(criterion: &mut Criterion) {
    let (device, mut group) = (device(), criterion.benchmark_group("fft"));
    for len in [64, 127, 230, 256, 320, 368, 1009, 4096, 65_536] {
        let lines = (1 << 20) / len;
        group.throughput(Throughput::Elements((lines * len) as u64));
        for (name, shape, axis) in [("rows", [lines, len], 1), ("columns", [len, lines], 0)] {
            let (input, fft) = (ramp(shape, &device), Fft::forward(&[axis]));
            let mut output = NDArray::zeros_like(&input).unwrap();
            group.bench_function(format!("{name}/{len}"), |bencher| {
                bencher.iter(|| fft.apply_into(&input, &mut output).and_then(|()| device.finish()).unwrap());
            });
        }
    }
}

fn expressions(criterion: &mut Criterion) {
    let (device, mut group) = (device(), criterion.benchmark_group("expression"));
    let [a, b, mut c] = [(); 3].map(|()| ramp([16, 320 * 320], &device));
    group.throughput(Throughput::Elements(a.len() as u64));
    let mut measure = |name: &str, work: &mut dyn FnMut() -> larmor::Result<()>| {
        group.bench_function(name, |bencher| bencher.iter(|| work().and_then(|()| device.finish()).unwrap()));
    };
    measure("multiply and add", &mut || c.assign(&a * b.conj() + &a));
    measure("coil combination", &mut || (&a * b.conj()).sum(&[0]).eval().map(drop));
    measure("root sum of squares", &mut || a.rss(&[0]).eval().map(drop));
    measure("dot product", &mut || a.dot(&b).eval().map(drop));
    measure("transpose", &mut || a.to_order(larmor::Order::ColumnMajor).map(drop));
}

criterion_group!(benches, fft, expressions);
criterion_main!(benches);
