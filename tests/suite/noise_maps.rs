//! Noise maps and g-factors in the library, against closed forms.

use larmor::mri::{
    Acquisition, Algorithm, Axis, Context, FieldMap, Method, Phantom, Reconstruction, Replicas, Sampling,
};
use larmor::ndarray::ArrayD;
use larmor::ops::{Random, Trajectory};
use larmor::{Complex32, Complex64, Device, NDArray, Result};

use crate::support::*;

const SIDE: usize = 24;
const COILS: usize = 4;

/// A scan with the axes coil, x, y that has every `step`th line, with random maps, and those maps.
fn skipping(step: usize) -> (Acquisition, ArrayD<Complex64>) {
    let mut random = Random::new(1);
    let maps = random.normal::<Complex32>([COILS, SIDE, SIDE]).unwrap();
    let image = random.normal::<Complex32>([SIDE, SIDE]).unwrap();
    let lines = NDArray::from_fn([SIDE], |index| u32::from(index[0].is_multiple_of(step))).unwrap();
    let kspace = (&maps * &image).eval().unwrap().fft_centered(&[1, 2]).unwrap().masked(&lines).eval().unwrap();
    let wide_maps = wide(&maps);
    (Acquisition::new(kspace, "coil,x,y".parse().unwrap()).unwrap().with_maps(maps).unwrap(), wide_maps)
}

/// The mean of `map` over `expected`, and the root mean square of that ratio's distance from 1.
fn bias_and_error(map: &NDArray<Complex32>, expected: impl Fn(usize, usize) -> f64) -> [f64; 2] {
    let ratios: Vec<f64> = wide(map).indexed_iter().map(|(at, value)| value.re / expected(at[1], at[2])).collect();
    let count = ratios.len() as f64;
    let squares: f64 = ratios.iter().map(|ratio| (ratio - 1.0).powi(2)).sum();
    [ratios.iter().sum::<f64>() / count, (squares / count).sqrt()]
}

/// The sum over the coils of the conjugate of `maps` at one pixel times `maps` at another of the same x.
fn overlap(maps: &ArrayD<Complex64>, x: usize, y: usize, other_y: usize) -> Complex64 {
    (0..COILS).map(|coil| maps[[coil, x, y]].conj() * maps[[coil, x, other_y]]).sum()
}

#[test]
fn the_g_factor_of_sense_has_its_closed_form_and_its_stated_error() {
    for device in both_back_ends() {
        let (scan, maps) = skipping(2);
        let sense = Reconstruction::default().method(Method::Sense);
        let g_factor = sense.g_factor(&scan.on(&device), &Replicas::default().count(26)).unwrap();
        let closed_form = |x, y| {
            let folded = (y + SIDE / 2) % SIDE;
            let powers = overlap(&maps, x, y, y).re * overlap(&maps, x, folded, folded).re;
            (powers / (powers - overlap(&maps, x, y, folded).norm_sqr())).sqrt()
        };

        let [bias, error] = bias_and_error(&g_factor.values, closed_form);
        assert!((bias - 1.0).abs() < 0.02 && (error - 0.1).abs() < 0.015, "{bias} and {error} on {device}");
        assert_mentions(&g_factor.remarks.join("\n"), &["26 replicas", "10.0%", "estimated"]);
    }
}

/// The sum over the coils of conjugate map times zero-filled image.
struct BackProjection;

impl Algorithm for BackProjection {
    fn name(&self) -> &str {
        "back-projection"
    }

    fn reconstruct(&self, scan: Acquisition, _: &mut Context) -> Result<NDArray<Complex32>> {
        assert_eq!(scan.kspace.shape(), [COILS, SIDE, SIDE]);
        assert_eq!(scan.kspace.not_equal(Complex32::ZERO).sum(..).item()? as usize, COILS * SIDE * SIDE / 3);
        scan.encoding()?.adjoint().apply(&scan.kspace)
    }
}

#[test]
fn noise_goes_only_where_there_are_samples_and_passes_through_the_users_steps() {
    let (scan, maps) = skipping(3);
    let double = |mut scan: Acquisition| scan.kspace.update(|kspace| kspace * 2.0).map(|()| scan);
    let own = Reconstruction::default().correction(double).algorithm(BackProjection);
    let expected = |x, y| 2.0 * 0.01 * (overlap(&maps, x, y, y).re / 3.0).sqrt();

    let replicas = Replicas::default().level(0.01);
    let [bias, error] = bias_and_error(&own.noise_map(&scan, &replicas).unwrap().values, expected);
    assert!((bias - 1.0).abs() < 0.015 && error < 0.06, "{bias} and {error}");
    // Where there is signal, a magnitude has half of the noise's power.
    let [bias, _] = bias_and_error(&own.noise_map(&scan, &replicas.magnitude(true)).unwrap().values, expected);
    assert!((bias * 2f64.sqrt() - 1.0).abs() < 0.015, "{bias}");
}

fn phantom() -> Phantom {
    Phantom::new(&[32, 32]).unwrap().coils(COILS).noise(0.02)
}

#[test]
fn maps_follow_the_scale_of_the_data_and_not_how_many_replicas_run_at_once() {
    let replicas = Replicas::default().count(3);
    for method in [Method::CompressedSensing, Method::Grappa] {
        let settings = Reconstruction::default().method(method).compress(3);
        let map_at = |scale: f32, at_once: usize| {
            let mut scan = phantom().sampling(Sampling::Regular(2)).simulate().unwrap().acquisition;
            scan.kspace.update(|kspace| kspace * scale).unwrap();
            let map = settings.clone().pieces_at_once(at_once).noise_map(&scan, &replicas).unwrap();
            (&map.values / scale).eval().unwrap()
        };
        let usual = wide(&map_at(1.0, 1));
        assert!(norm(&usual) > 0.0);
        for scale in [2f32.powi(-70), 1.0, 2f32.powi(70)] {
            assert_close(&map_at(scale, 2), &usual, 1e-3, format!("{method} at {scale}"));
        }
    }
}

#[test]
fn a_gpu_solves_replicas_in_the_dispatches_of_one_and_agrees_with_the_cpu() {
    let gpu = fresh_gpu();
    let sense = Reconstruction::default().method(Method::Sense).iterations(30).compress(3);
    let map_on = |device: &Device, count| {
        let simulation = phantom().sampling(Sampling::Regular(2)).simulate().unwrap();
        let mut scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
        scan.noise = Some(Random::new(2).normal::<Complex32>([COILS, 16]).unwrap());
        let before = device.counters();
        let map = sense.noise_map(&scan.on(device), &Replicas::default().count(count).level(0.02)).unwrap();
        (map.values, device.counters().since(&before).dispatches)
    };

    let (_, for_two) = map_on(&gpu, 2);
    let (map, for_ten) = map_on(&gpu, 10);
    // Each further replica is only drawn and summed. Its 30 iterations would take more than 100.
    assert!(for_ten - for_two <= 8 * 12, "{for_two} and {for_ten}");
    assert_close(&map, &wide(&map_on(&Device::cpu(), 10).0), 2e-3, "ten replicas");
}

#[test]
fn a_radial_series_with_a_field_map_has_the_same_g_factor_on_a_gpu() {
    let spokes = Trajectory::radial([32, 32], 16, 64);
    let map_on = |device: &Device| {
        let simulation = phantom().frames(2).trajectory(spokes.clone()).simulate().unwrap();
        let hertz = NDArray::from_fn([32, 32], |index| 4.0 * index[0] as f32 - 60.0).unwrap();
        let scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
        let scan = scan.with_field_map(FieldMap::new(hertz).dwell(2e-5)).unwrap();
        let combine = Reconstruction::default().method(Method::Combine);
        combine.g_factor(&scan.on(device), &Replicas::default().count(3).level(0.02)).unwrap()
    };
    let on_cpu = map_on(&Device::cpu());
    assert_eq!(on_cpu.axes.len_of(Axis::Time, on_cpu.values.shape()), 2);
    assert_close(&map_on(&gpu()).values, &wide(&on_cpu.values), 2e-3, "radial");
}

#[test]
fn an_estimated_level_is_right_or_is_warned_of() {
    let map_of = |noise: f32, replicas: Replicas| {
        let simulation = Phantom::new(&[64, 64]).unwrap().coils(COILS).noise(noise).simulate().unwrap();
        let scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
        let map = Reconstruction::default().method(Method::Combine).noise_map(&scan, &replicas.count(2)).unwrap();
        (map.values.norm().item().unwrap(), map.remarks.concat())
    };
    // The phantom's sharp edges put signal at the edge of k-space, which only strong noise drowns.
    for (noise, is_too_high) in [(0.005, true), (0.2, false)] {
        let (estimated, remarks) = map_of(noise, Replicas::default());
        let (given, remarks_if_given) = map_of(noise, Replicas::default().level(noise));
        assert_eq!(estimated > 1.2 * given, is_too_high, "{estimated} and {given}");
        assert_eq!(remarks.contains("too high"), is_too_high, "{remarks}");
        assert!(!remarks_if_given.contains("warning"), "{remarks_if_given}");
    }
}

#[test]
fn settings_out_of_range_are_refused() {
    let (scan, _) = skipping(2);
    let settings = Reconstruction::default();
    assert_refused(settings.noise_map(&scan, &Replicas::default().count(1)), &["at least 2 replicas"]);
    for level in [0.0, -1.0, f32::NAN] {
        assert_refused(settings.g_factor(&scan, &Replicas::default().level(level)), &["level", "above 0"]);
    }
}

#[test]
fn a_volume_with_geometric_compression_has_a_g_factor_of_one() {
    let simulation = Phantom::new(&[12, 10, 9]).unwrap().coils(COILS).simulate().unwrap();
    let mut scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
    let gains = NDArray::from_fn([COILS, 1], |index| 0.002 * (1 + index[0]) as f32).unwrap();
    scan.noise = Some((Random::new(3).normal::<Complex32>([COILS, 40]).unwrap() * &gains).eval().unwrap());
    let combine = Reconstruction::default().method(Method::Combine).compress(2);
    let replicas = Replicas::default().count(10);

    let g_factor = combine.g_factor(&scan, &replicas).unwrap();
    let power = g_factor.values.abs2().mean(..).item().unwrap();
    assert!((power - 1.0).abs() < 0.04, "{power}");
    assert_refused(combine.whiten(false).g_factor(&scan, &replicas), &["prewhitening", "geometrically"]);
}
