//! Options' values that can be judged without any file, so that a wrong one is a usage error.

type Parsed<T> = Result<T, &'static str>;

pub fn axes(text: &str) -> Parsed<Vec<usize>> {
    let axes: Vec<usize> = text
        .split(',')
        .map(|axis| axis.trim().parse())
        .collect::<Result<_, _>>()
        .map_err(|_| "axes are numbers from 0, such as 0,1")?;
    if (1..axes.len()).any(|place| axes[..place].contains(&axes[place])) {
        Err("an axis is named twice")
    } else {
        Ok(axes)
    }
}

pub fn plane(text: &str) -> Parsed<[usize; 2]> {
    axes(text)?.try_into().map_err(|_| "a plane is two axes, such as 1,2")
}

pub fn percentile(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|&value| value > 0.0 && value <= 100.0).ok_or("a percentile is above 0 and at most 100")
}

pub fn count(text: &str) -> Parsed<usize> {
    text.parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number above 0")
}

pub fn not_negative(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("it must be a number of 0 or more")
}

/// The units are powers of 1,024, as Slurm's are.
pub fn bytes(text: &str) -> Parsed<u64> {
    let upper = text.trim().to_uppercase();
    let bare = upper.strip_suffix("IB").or(upper.strip_suffix('B')).unwrap_or(&upper);
    let unit =
        ['K', 'M', 'G', 'T'].into_iter().zip(1..).find_map(|(letter, power)| Some((bare.strip_suffix(letter)?, power)));
    let (number, power) = unit.unwrap_or((bare, 0));
    let bytes = number.trim().parse::<f64>().ok().map(|number| number * 1024f64.powi(power));
    bytes
        .filter(|bytes| (1.0..f64::INFINITY).contains(bytes))
        .map(|bytes| bytes as u64)
        .ok_or("a size is such as 512M or 4G")
}

pub fn extension(text: &str) -> Parsed<String> {
    let extension = text.trim_start_matches('.').to_lowercase();
    let is_known = !extension.is_empty()
        && !extension.contains(['/', '\\'])
        && larmor::io::Format::for_output(format!("a.{extension}")).is_ok();
    match &extension[..] {
        "hdr" => Ok("cfl".into()),
        _ if is_known => Ok(extension),
        _ => Err("the formats are npy, cfl, mat, h5, nii, nii.gz, raw, png and gif"),
    }
}

/// The refusal of work that takes `needed` bytes. `what` ends in its verb, as in "the trajectory needs".
pub fn above_memory_limit(what: &str, needed: u64, limit: u64) -> larmor::Error {
    let mebibytes = needed.div_ceil(1 << 20);
    larmor::Error::invalid(format!("{what} {needed} bytes ({mebibytes} MiB), above the memory limit of {limit} bytes"))
}
