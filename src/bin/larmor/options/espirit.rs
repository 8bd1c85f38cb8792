//! How `maps`, `recon` and `batch` estimate coil maps.

use larmor::mri::Espirit;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Estimating coil maps")]
pub struct EspiritOptions {
    /// The sets of maps, along the map axis or else a new last one; 2 suits an object larger than the field of view
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = super::values::count)]
    sets: usize,
    /// The longest side of the calibration region [default: 24; 32 for a non-Cartesian image, and 20 for a volume]
    #[arg(long, value_name = "N", value_parser = super::values::count)]
    calibration_size: Option<usize>,
    /// The eigenvalue below which a map is 0 [default: 0.8, or no crop where that would cut off signal]
    #[arg(long)]
    crop: Option<f32>,
}

impl EspiritOptions {
    pub fn espirit(&self) -> Espirit {
        let mut espirit = Espirit::default().sets(self.sets);
        if let Some(side) = self.calibration_size {
            espirit = espirit.calibration_size(side);
        }
        if let Some(crop) = self.crop {
            espirit = espirit.crop(crop);
        }
        espirit
    }
}
