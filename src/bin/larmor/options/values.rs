//! Parsers for the values of options that can be judged without any file, so that a wrong one is a usage error.

use larmor::io::Format;

/// A value, or what it should have been.
type Parsed<T> = Result<T, &'static str>;

/// A list of different axes, such as `0,1`.
pub fn axes(text: &str) -> Parsed<Vec<usize>> {
    let numbers: Result<Vec<usize>, _> = text.split(',').map(|axis| axis.trim().parse()).collect();
    let axes = numbers.map_err(|_| "axes are numbers from 0, such as 0,1")?;
    if (1..axes.len()).any(|place| axes[..place].contains(&axes[place])) {
        return Err("an axis is named twice");
    }
    Ok(axes)
}

/// Two different axes.
pub fn plane(text: &str) -> Parsed<[usize; 2]> {
    axes(text)?.try_into().map_err(|_| "a plane is two axes, such as 1,2")
}

/// Parses a number above 0 and at most 100.
pub fn percentile(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|&value| value > 0.0 && value <= 100.0).ok_or("a percentile is above 0 and at most 100")
}

/// A whole number above 0.
pub fn count(text: &str) -> Parsed<usize> {
    text.parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number above 0")
}

/// A whole number of 2 or more.
pub fn replica_count(text: &str) -> Parsed<usize> {
    text.parse().ok().filter(|&count| count >= 2).ok_or("it must be a whole number of 2 or more")
}

/// A number above 0, in single precision.
pub fn above_zero(text: &str) -> Parsed<f32> {
    text.parse().ok().filter(|&value: &f32| value > 0.0 && value.is_normal()).ok_or("it must be a number above 0")
}

/// Parses a number that is 0 or more.
pub fn not_negative(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("it must be a number of 0 or more")
}

/// Millimetres along x, y and perhaps z or the slices, and then perhaps seconds.
pub fn voxel_size(text: &str) -> Parsed<Vec<f64>> {
    const FAULT: &str = "it is two to four numbers above 0, such as 1,1,5";
    let mut steps = Vec::new();
    for number in text.split(',') {
        // A NIfTI-1 header has single precision.
        let step = number.trim().parse().ok().filter(|&step: &f64| step > 0.0 && (step as f32).is_normal());
        steps.push(step.ok_or(FAULT)?);
    }
    if (2..=4).contains(&steps.len()) { Ok(steps) } else { Err(FAULT) }
}

/// A size in bytes, such as `512M` or `4GiB`. The units are powers of 1,024, as Slurm's are.
pub fn bytes(text: &str) -> Parsed<u64> {
    let upper = text.trim().to_uppercase();
    let without_b = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
    let mut number = without_b;
    let mut unit = 1.0;
    for (letter, power) in [('K', 1), ('M', 2), ('G', 3), ('T', 4)] {
        if let Some(before) = without_b.strip_suffix(letter) {
            number = before;
            unit = 1024f64.powi(power);
        }
    }
    match number.trim().parse::<f64>() {
        Ok(number) if (1.0..f64::INFINITY).contains(&(number * unit)) => Ok((number * unit) as u64),
        _ => Err("a size is such as 512M or 4G"),
    }
}

/// The extension of a format that is written, without its dot.
pub fn extension(text: &str) -> Parsed<String> {
    let extension = text.trim_start_matches('.').to_lowercase();
    if extension == "hdr" {
        return Ok("cfl".into());
    }
    if extension.is_empty() || extension.contains(['/', '\\']) || Format::for_output(format!("a.{extension}")).is_err()
    {
        return Err("the formats are npy, npz, cfl, mat, h5, mrd, nii, nii.gz, raw, png and gif");
    }
    Ok(extension)
}
