//! Copies the numeric arrays of a MAT file to a compressed HDF5 file, within 64 MiB of memory: `mat_to_hdf5 IN.mat OUT.h5`.

use larmor::io::{self, Content, SaveOptions, Writer};
use larmor::stream::Pipeline;
use larmor::{Error, Result};

fn main() -> Result<()> {
    let [_, from, to] = &Vec::from_iter(std::env::args())[..] else {
        return Err(Error::invalid("give a MAT file to read and an HDF5 file to write"));
    };
    let (input, mut output) = (io::open(from)?, Writer::create(to)?);
    for entry in input.entries() {
        let Content::Numeric(_) = entry.content else {
            println!("left out {entry}");
            continue;
        };
        // A struct becomes a group.
        let name = entry.name.replace('.', "/");
        let pipeline = Pipeline::new(&input.variable(&entry.name)?).max_memory(64 << 20);
        pipeline.save_options(SaveOptions::default().deflate(4)).copy(&mut output, &name)?;
        output.set_attribute(&name, "source", from)?;
        println!("copied {entry}");
    }
    output.finish()
}
