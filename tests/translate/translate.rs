//! Checks that every shader that the tests have left in a folder translates to the languages of Metal and Direct3D.
//!
//! `make portability` runs it.

use std::collections::BTreeSet;
use std::error::Error;

use naga::back::{hlsl, msl};
use naga::valid::{ValidationFlags, Validator};

/// The kinds of kernel that the folder must have, so that one which no test reaches is noticed.
const FAMILIES: &[&str] = &[
    "coil sum",
    "convolution",
    "eigen",
    "elimination",
    "fft",
    "gather",
    "gridding",
    "householder",
    "jacobi",
    "kernel",
    "low rank",
    "map",
    "matmul",
    "merge",
    "merge split",
    "nonzero",
    "random",
    "reduce",
    "sample",
    "scan",
    "scatter",
    "scatter election",
    "search",
    "sort",
    "spread",
    "stencil",
    "tally",
    "texture copy",
    "wavelet",
];

/// Translates the WGSL in `code` to Metal's language and to HLSL, and keeps only the errors.
fn translate(code: &str) -> Result<(), Box<dyn Error>> {
    let module = naga::front::wgsl::parse_str(code)?;
    let shared_capabilities = msl::supported_capabilities() & hlsl::supported_capabilities();
    let info = Validator::new(ValidationFlags::all(), shared_capabilities).validate(&module)?;

    // Each writer reports an entry point's failure in place of its name.
    let metal_options = msl::Options { lang_version: (2, 1), ..Default::default() };
    let (_code, metal) = msl::write_string(&module, &info, &metal_options, &Default::default())?;
    for entry_point in metal.entry_point_names {
        entry_point?;
    }

    let hlsl_options = Default::default();
    let pipeline_options = Default::default();
    let direct3d = hlsl::Writer::new(String::new(), &hlsl_options, &pipeline_options).write(&module, &info, None)?;
    for entry_point in direct3d.entry_point_names {
        entry_point?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args().nth(1).ok_or("the folder is missing")?;
    let mut families = BTreeSet::new();
    let mut count = 0;
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let code = std::fs::read_to_string(entry.path())?;
        translate(&code).map_err(|error| format!("{name}: {error:?}"))?;

        // A file's name is its family, a space, and what tells it from the others.
        if let Some((family, _)) = name.rsplit_once(' ') {
            families.insert(family.to_owned());
        }
        count += 1;
    }
    assert_eq!(Vec::from_iter(families), FAMILIES);
    println!("{count} shaders translate to Metal and HLSL");
    Ok(())
}
