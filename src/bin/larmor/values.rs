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
