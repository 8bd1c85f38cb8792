//! Criterion benchmarks of single kernels, for comparing two versions of the code. `LARMOR_DEVICE` picks the device.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use larmor::ops::Fft;
use larmor::{Complex32, Device, NDArray};

fn chosen_device() -> Device {
    let name = std::env::var("LARMOR_DEVICE").unwrap_or("auto".into());
    Device::open(&name.parse().unwrap()).unwrap()
}

/// Returns an array whose real parts count the rows, and whose imaginary parts count the columns.
fn ramp(shape: [usize; 2], device: &Device) -> NDArray<Complex32> {
    NDArray::from_fn(shape, |i| Complex32::new(i[0] as f32, i[1] as f32)).unwrap().on(device)
}

/// Times FFTs of each length along the contiguous axis and along a strided one, with about a million points in all.
fn fft(criterion: &mut Criterion) {
    let device = chosen_device();
    let mut group = criterion.benchmark_group("fft");
    for len in [64, 127, 230, 256, 320, 368, 1009, 4096, 65_536] {
        let lines = (1 << 20) / len;
        group.throughput(Throughput::Elements((lines * len) as u64));
        for (name, shape, axis) in [("rows", [lines, len], 1), ("columns", [len, lines], 0)] {
            let input = ramp(shape, &device);
            let mut output = NDArray::zeros_like(&input).unwrap();
            let fft = Fft::forward(&[axis]);
            group.bench_function(format!("{name}/{len}"), |bencher| {
                bencher.iter(|| {
                    fft.apply_into(&input, &mut output).unwrap();
                    device.finish().unwrap();
                });
            });
        }
    }
}

/// Times maps, reductions and a transposition, on 16 coil images of 320 × 320.
fn expressions(criterion: &mut Criterion) {
    let device = chosen_device();
    let shape = [16, 320 * 320];
    let a = ramp(shape, &device);
    let b = ramp(shape, &device);
    let mut output = ramp(shape, &device);

    let mut group = criterion.benchmark_group("expression");
    group.throughput(Throughput::Elements(a.len() as u64));
    let mut measure = |name: &str, work: &mut dyn FnMut() -> larmor::Result<()>| {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                work().unwrap();
                device.finish().unwrap();
            });
        });
    };
    measure("multiply and add", &mut || output.assign(&a * b.conj() + &a));
    measure("coil combination", &mut || (&a * b.conj()).sum(0).eval().map(drop));
    measure("root sum of squares", &mut || a.rss(0).eval().map(drop));
    measure("dot product", &mut || a.dot(&b).eval().map(drop));
    measure("transpose", &mut || a.to_order(larmor::Order::ColumnMajor).map(drop));
}

criterion_group!(benches, fft, expressions);
criterion_main!(benches);
