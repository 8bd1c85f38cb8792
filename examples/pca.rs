//! Principal component analysis of 1,000 noisy columns that are mixtures of five sources. Only the covariance visits the host.
//!
//! `cargo run --release --example pca`

use larmor::{Device, Result, linalg, ops::Random};

fn main() -> Result<()> {
    let [samples, columns, kept] = [5000, 1000, 5];
    let mut random = Random::new(0).on(&Device::auto()?);
    let mixtures = random.normal::<f32>([samples, kept])?.matmul(&random.normal([kept, columns])?)?;
    let data = (&mixtures + 0.1 * &random.normal::<f32>([samples, columns])?).eval()?;

    let centred = (&data - data.mean(0)).eval()?;
    let covariance = (&centred.view().transpose()?.matmul(&centred)? / (samples - 1) as f32).eval()?;
    let eigen = linalg::eigh(&covariance)?;
    // The eigenvalues ascend, so the principal components are the last columns.
    let components = eigen.eigenvectors.view().flip(1)?.slice(1, ..kept)?;
    let scores = centred.matmul(&components)?;

    let explained = (scores.abs2().sum(..) / centred.abs2().sum(..)).item()?;
    println!("{kept} of {columns} components explain {:.2}% of the variance", 100.0 * explained);
    Ok(())
}
