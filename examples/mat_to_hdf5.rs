//! Copies the numeric arrays of a MAT file to a compressed HDF5 file, within 64 MiB of memory however large they are.
//!
//! `cargo run --release --example mat_to_hdf5 -- IN.mat OUT.h5`

use larmor::io::{self, Content, SaveOptions, Writer};
use larmor::stream::Pipeline;
use larmor::{Error, Result};

const MEBIBYTE: u64 = 1 << 20;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input_path, output_path] = arguments.as_slice() else {
        return Err(Error::invalid("give a MAT file to read and an HDF5 file to write"));
    };
    let input = io::open(input_path)?;
    let mut output = Writer::create(output_path)?;

    for entry in input.entries() {
        if !matches!(entry.content, Content::Numeric(_)) {
            println!("left out {entry}");
            continue;
        }
        // The field `raw.data` of a struct becomes the dataset `data` in the group `raw`.
        let dataset_name = entry.name.replace('.', "/");

        let variable = input.variable(&entry.name)?;
        let compressed = SaveOptions::default().deflate(4);
        let pipeline = Pipeline::new(&variable).max_memory(64 * MEBIBYTE).save_options(compressed);
        pipeline.copy(&mut output, &dataset_name)?;
        output.set_attribute(&dataset_name, "source", input_path)?;
        println!("copied {entry}");
    }

    // The file appears under its name only when it is finished.
    output.finish()
}
