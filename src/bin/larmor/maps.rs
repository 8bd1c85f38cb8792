//! `larmor maps`.

use std::path::PathBuf;

use larmor::io::Format;
use larmor::mri::Axis;
use larmor::{Complex32, Result};

use crate::arrangement::Arrangement;
use crate::findings::{Place, folding_message};
use crate::input;
use crate::map_options::MapOptions;
use crate::needs::Needs;
use crate::output::Output;
use crate::run::{Options, Run};
use crate::scan::{Description, Request, Scan};

#[derive(clap::Args)]
pub struct Arguments {
    /// A scanner's file, or k-space with a fully sampled centre, as FILE or FILE:NAME
    input: PathBuf,
    /// The maps, with the input's axes and one frame
    output: PathBuf,
    #[command(flatten)]
    maps: MapOptions,
    #[command(flatten)]
    description: Description,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let espirit = arguments.maps.espirit();
    let sets = arguments.maps.sets;
    let mut run = Run::new(&arguments.options)?;
    let mut output = Output::new(&arguments.output)?;
    let (path, name) = input::split(&arguments.input);
    crate::trajectory::check_given_fits(&arguments.description, run.host_limit())?;
    // Slices stay as the counters have them, since `recon` takes maps that way.
    let request = Request { description: &arguments.description, maps: None, sets, output: Format::Npy };
    let Scan { mut stored, dialect, image_axes, mut image_shape } = Scan::open(&path, name.as_deref(), &request)?;
    stored.maps = None;
    for (axis, len) in [(Axis::Time, 1), (Axis::Map, sets)] {
        image_axes.position(axis).into_iter().for_each(|axis| image_shape[axis] = len);
    }
    let arrangement = Arrangement::new(&image_axes, &image_shape, dialect, output.format, true);
    (output.default_name, output.picture) = ("maps".into(), Some(arrangement.picture.clone()));

    let scan = Scan { stored, dialect, image_axes, image_shape };
    let stored = &scan.stored;
    let pipeline = Needs::of_maps(&scan, &espirit)?.pipeline(&arrangement, run.memory_limit());
    let mut folded = Vec::new();
    let writer = run.or_on_cpu(|run| {
        folded.clear();
        let data = run.load::<Complex32>(&arguments.options.device, &stored.kspace, &pipeline)?;
        data.write(run, &output, &mut |block, kspace| {
            let maps = espirit.estimate(&stored.complete(block, kspace)?)?;
            folded.extend(maps.folded_pieces.iter().map(|&piece| Place::of(piece, stored, block)));
            arrangement.apply(maps.values)
        })
    })?;
    run.finish(writer)?;
    stored.remarks.iter().for_each(crate::note);
    if let Some(message) = folding_message(&Vec::from_iter(&folded), sets) {
        crate::note(message);
    }
    Ok(())
}
