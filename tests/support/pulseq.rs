//! A small Pulseq file and ways to damage it, for the tests and the fuzz target.

use std::path::Path;

use larmor::mri::{Pulseq, ScanFile};

/// The sequence has so many lines, each with so many samples.
pub const SIZE: usize = 8;
/// No more positions are read of a damaged file.
const MOST_READ: usize = 1 << 16;
/// What a word of the file may be replaced by.
const ODD_WORDS: [&str; 20] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "7",
    "0.5",
    "-2500",
    "1e-300",
    "1e14",
    "1e300",
    "nan",
    "65536",
    "4294967295",
    "",
    "r",
    "u",
    "REV",
    "NAV",
    "\n",
];

/// A gradient echo of version 1.5 in a field of view of 250 mm. Its samples are at x = -14, -10 ... 14 and y = -16, -12 ... 12
/// cycles per metre. `LIN` counts its lines from 1.
pub fn gradient_echo() -> String {
    let mut blocks = String::new();
    let mut encodings = String::new();
    for line in 0..SIZE {
        let number = 3 * line;
        blocks += &format!("{} 30 1 0 0 1 0 0\n", number + 1);
        blocks += &format!("{} 20 0 3 {} 2 0 1\n", number + 2, 10 + line);
        blocks += &format!("{} 100 0 4 0 0 1 0\n", number + 3);
        encodings += &format!("{} {} 100 0 100 0\n", 10 + line, 40_000 * (line as i32 - 4));
    }
    format!(
        "# Made for the tests\n[VERSION]\nmajor 1\nminor 5\nrevision 0\n\n\
         [DEFINITIONS]\nBlockDurationRaster 1e-05\nFOV 0.25 0.25 0.005\nGradientRasterTime 1e-05\n\n\
         [BLOCKS]\n{blocks}\n\
         [RF]\n1 250 1 2 0 50 100 0 0 0 0 e\n\n\
         [GRADIENTS]\n4 40000 0 0 3 4 0\n\n\
         [TRAP]\n1 2000000 100 100 100 0\n2 -2000000 100 0 100 0\n3 -180000 100 0 100 0\n{encodings}\n\
         [ADC]\n1 8 100000 100 0 0 0 0 0\n\n\
         [EXTENSIONS]\n1 5 1 0\n\nextension LABELINC 5\n1 1 LIN\n\n\
         [SHAPES]\n\nshape_id 1\nnum_samples 100\n1\n0\n0\n97\n\nshape_id 2\nnum_samples 100\n0\n0\n98\n\n\
         shape_id 3\nnum_samples 4\n0\n1\n1\n0\n\nshape_id 4\nnum_samples 4\n0\n10\n90\n100\n"
    )
}

/// `text` with words replaced. Each three of `choices` name a word and its replacement.
pub fn mutated(text: &str, choices: &[u8]) -> String {
    let mut words: Vec<String> = text.split_inclusive([' ', '\n']).map(String::from).collect();
    for &[high, low, replacement] in choices.as_chunks().0 {
        let index = usize::from(u16::from_be_bytes([high, low])) % words.len();
        let end = if words[index].ends_with('\n') { '\n' } else { ' ' };
        words[index] = format!("{}{end}", ODD_WORDS[usize::from(replacement) % ODD_WORDS.len()]);
    }
    words.concat()
}

/// Reads the Pulseq file at `path`, and places the readouts of any `scan` by it. Errors are welcome, but panics are not. Returns
/// whether there was no error.
pub fn read_everything(path: &Path, scan: Option<&Path>) -> bool {
    let Ok(sequence) = Pulseq::open(path) else { return false };
    let positions = sequence.positions();
    if positions.shape()[1] <= MOST_READ {
        assert!(positions.read::<f64>().unwrap().to_vec().unwrap().iter().all(|coordinate| coordinate.is_finite()));
    }
    let Some(scan) = scan else { return true };
    ScanFile::open(scan).unwrap().pulseq(&sequence).and_then(|file| file.scan()?.read()).is_ok()
}
