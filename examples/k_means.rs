//! Finds clusters among points by k-means. Its loop transfers nothing between the host and a GPU, and never waits for one.
//!
//! `cargo run --release --example k_means`

use larmor::ops::{self, Random};
use larmor::{Device, NDArray, Result, s};

const POINTS: usize = 100_000;
const CLUSTERS: usize = 5;

fn main() -> Result<()> {
    let mut random = Random::new(1).on(&Device::auto()?);
    let truth = (random.normal::<f32>([CLUSTERS, 3])? * 4.0).eval()?;
    let origins = (ops::index(POINTS, 0) % CLUSTERS as u32).eval()?;
    let points = (truth.gather(0, &origins)? + random.normal::<f32>([POINTS, 3])?).eval()?;

    let mut centres = points.at(s![..CLUSTERS, ..])?.copy()?;
    for _ in 0..20 {
        let labels = (points.at(s![.., NewAxis, ..])? - &centres).abs2().sum(2).argmin(1).eval()?;
        let mut sums = NDArray::zeros_like(&centres)?;
        sums.scatter_add(0, &labels, &points)?;
        let sizes = labels.bincount(CLUSTERS)?.insert_axis(1)?;

        // A centre without points stays where it is.
        centres.update(|old| sizes.select(&sums / sizes.cast::<f32>(), old))?;
    }
    println!("true centres:\n{truth:.2}\nfound:\n{centres:.2}");
    Ok(())
}
