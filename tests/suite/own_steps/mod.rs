//! A user's own corrections, penalties and algorithms in a reconstruction, in memory and from file to file.

mod algorithms;
mod corrections;
mod encoding;
mod jobs;
mod penalties;

use larmor::mri::{Acquisition, Phantom, Sampling};
use larmor::ops::stack;
use larmor::{Complex32, NDArray};

const SLICES: usize = 4;
const COILS: usize = 4;

/// Four slices, with the axes `slice,x,y,z,coil`, that differ in sampling, in brightness and in the strength of their maps.
fn unlike_slices(has_maps: bool) -> Acquisition {
    let mut kspaces = Vec::new();
    let mut maps: Vec<NDArray<Complex32>> = Vec::new();
    for (slice, (brightness, strength)) in [(1.0, 1.0), (0.2, 3.0), (0.7, 0.4), (2.0, 1.1)].into_iter().enumerate() {
        let sampling = Sampling::VariableDensity(1.3 + 0.2 * slice as f64);
        let phantom = Phantom::new(&[24, 36]).unwrap().coils(COILS).sampling(sampling).noise(0.002).seed(slice as u64);
        let simulation = phantom.simulate().unwrap();
        let shape = [24, 36, 1, COILS];
        kspaces.push((&simulation.acquisition.kspace * brightness).eval().unwrap().reshape(shape).unwrap());
        maps.push((&simulation.maps * strength).eval().unwrap().reshape(shape).unwrap());
    }
    let mut scan = Acquisition::new(stack(&kspaces, 0).unwrap(), "slice,x,y,z,coil".parse().unwrap()).unwrap();
    if has_maps {
        scan.maps = Some(stack(&maps, 0).unwrap());
    }
    scan
}

/// An error of a user's own.
#[derive(Debug, PartialEq)]
struct OutOfPatience;

impl std::fmt::Display for OutOfPatience {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("out of patience")
    }
}

impl std::error::Error for OutOfPatience {}

/// Fails unless `result` is [`OutOfPatience`], as it was raised.
#[track_caller]
fn assert_out_of_patience<T: std::fmt::Debug>(result: larmor::Result<T>) {
    match result {
        Err(larmor::Error::Other { cause, .. }) => assert_eq!(cause.downcast_ref(), Some(&OutOfPatience)),
        other => panic!("the user's error was lost: {other:?}"),
    }
}
