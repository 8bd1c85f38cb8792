//! The writers that Metal and Direct3D need, on every shader that the tests have left in a folder.

use std::collections::BTreeSet;
use std::error::Error;

use naga::back::{hlsl, msl};
use naga::valid::{ValidationFlags, Validator};

/// So that a family which the tests no longer reach is noticed.
const FAMILIES: [&str; 17] = [
    "coil sum",
    "convolution",
    "eigen",
    "fft",
    "gather",
    "gridding",
    "kernel",
    "map",
    "matmul",
    "random",
    "reduce",
    "sample",
    "scatter",
    "scatter election",
    "spread",
    "texture copy",
    "wavelet",
];

fn translate(code: &str) -> Result<(), Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(code)?;
    let on_both = msl::supported_capabilities() & hlsl::supported_capabilities();
    let info = Validator::new(ValidationFlags::all(), on_both).validate(&module)?;

    let options = msl::Options { lang_version: (2, 1), ..Default::default() };
    for entry_point in msl::write_string(&module, &info, &options, &Default::default())?.1.entry_point_names {
        entry_point?;
    }
    let (options, pipeline) = Default::default();
    for entry_point in
        hlsl::Writer::new(String::new(), &options, &pipeline).write(&module, &info, None)?.entry_point_names
    {
        entry_point?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut families, mut count) = (BTreeSet::new(), 0);
    for entry in std::fs::read_dir(std::env::args().nth(1).ok_or("the folder is missing")?)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        translate(&std::fs::read_to_string(entry.path())?).map_err(|error| format!("{name}: {error:?}"))?;
        families.extend(name.rsplit_once(' ').map(|(family, _)| family.to_owned()));
        count += 1;
    }
    assert_eq!(Vec::from_iter(families), FAMILIES);
    println!("{count} shaders translate to Metal and HLSL");
    Ok(())
}
