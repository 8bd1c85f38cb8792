//! The pulses and gradients of the blocks, which are made from their rows and shapes when a block first has them.

use std::collections::HashMap;
use std::sync::Arc;

use super::Vector;
use super::extensions::Rotation;
use super::gradient::{self, Corner, Gradient, GradientRow, ShapedRow, Timing};
use super::pulse::{Envelope, Pulse, PulseShapes};
use super::tables::{Adc, BlockRow, MICROSECOND, Tables, row_of};
use crate::{Error, Result};

/// The rasters that files before version 1.4 have without saying so.
const USUAL_GRADIENT_RASTER: f64 = 10.0 * MICROSECOND;
const USUAL_RF_RASTER: f64 = MICROSECOND;
/// An event may outlast its block by so much, since writers round the times.
const OVERHANG: f64 = 20.0 * MICROSECOND;
/// Times that differ by less are the same.
const INSTANT: f64 = 1e-9;
/// The shares of a span of time at which gradients are compared, to tell whether they are steady. No period has them all in step.
const PROBES: [f64; 5] = [0.07, 0.23, 0.41, 0.67, 0.89];
/// Steady gradients change by less than this share.
const STEADY: f64 = 1e-3;

/// The gradients of a block on all three axes.
#[derive(Clone, Default)]
pub(super) struct Gradients {
    on_axes: [Option<Arc<Gradient>>; 3],
    pub rotation: Option<Box<Rotation>>,
}

impl Gradients {
    /// Their areas from the start of the block until `time` after that.
    pub fn area_until(&self, time: f64) -> Vector {
        self.rotated(|gradient| gradient.area_until(time))
    }

    pub fn value_at(&self, time: f64) -> Vector {
        self.rotated(|gradient| gradient.value_at(time))
    }

    /// Whether they keep their values from `start` to `end`.
    pub fn are_steady(&self, start: f64, end: f64) -> bool {
        let values = PROBES.map(|share| self.value_at(start + share * (end - start)));
        let first = values[0];
        values.iter().all(|value| (0..3).all(|axis| (value[axis] - first[axis]).abs() <= STEADY * first[axis].abs()))
    }

    fn rotated(&self, part: impl Fn(&Gradient) -> f64) -> Vector {
        let vector = self.on_axes.each_ref().map(|gradient| gradient.as_deref().map_or(0.0, &part));
        self.rotation.as_ref().map_or(vector, |rotation| rotation.apply(vector))
    }
}

/// What happens in one block.
pub(super) struct BlockEvents {
    pub duration: f64,
    pub pulse: Option<Pulse>,
    pub gradients: Gradients,
    pub adc: Option<Adc>,
}

/// A file's tables, with what has been made of them so far.
pub(super) struct Events {
    pub tables: Tables,
    envelopes: HashMap<PulseShapes, Envelope>,
    corners: HashMap<(u32, Timing), Arc<[Corner]>>,
    gradients: HashMap<u32, Arc<Gradient>>,
    /// The gradients' values at the end of the previous block.
    last_values: Vector,
    gradient_raster: f64,
    rf_raster: f64,
    block_raster: f64,
}

impl Events {
    pub fn new(tables: Tables) -> Self {
        let definitions = &tables.definitions;
        Self {
            gradient_raster: definitions.positive("GradientRasterTime").unwrap_or(USUAL_GRADIENT_RASTER),
            rf_raster: definitions.positive("RadiofrequencyRasterTime").unwrap_or(USUAL_RF_RASTER),
            block_raster: definitions.positive("BlockDurationRaster").unwrap_or(USUAL_GRADIENT_RASTER),
            tables,
            envelopes: HashMap::new(),
            corners: HashMap::new(),
            gradients: HashMap::new(),
            last_values: [0.0; 3],
        }
    }

    /// The events of `block`, which follows the one that was last asked for.
    pub fn of_next(&mut self, block: &BlockRow) -> Result<BlockEvents> {
        let pulse = if block.pulse > 0 { Some(self.pulse(block.pulse)?) } else { None };
        let adc = if block.adc > 0 { Some(*row_of(&self.tables.adcs, block.adc, "ADC event")?) } else { None };
        let mut end = pulse.map_or(0.0, |pulse| pulse.end);
        if let Some(adc) = adc {
            end = end.max(adc.delay + adc.samples as f64 * adc.dwell);
        }
        let mut gradients = Gradients::default();
        for axis in (0..3).filter(|&axis| block.gradients[axis] > 0) {
            let gradient = self.gradient(block.gradients[axis], self.last_values[axis])?;
            end = end.max(gradient.end());
            gradients.on_axes[axis] = Some(gradient);
        }

        let duration = self.duration(block, end)?;
        self.last_values = gradients.on_axes.each_ref().map(|gradient| match gradient {
            Some(gradient) if gradient.end() + INSTANT >= duration => gradient.last_value(),
            _ => 0.0,
        });
        Ok(BlockEvents { duration, pulse, gradients, adc })
    }

    /// How long `block` takes, whose last event has its `end` at that time.
    fn duration(&self, block: &BlockRow, end: f64) -> Result<f64> {
        if self.tables.minor_version < 4 {
            let id = u32::try_from(block.duration).unwrap_or(u32::MAX);
            let delay = if id > 0 { *row_of(&self.tables.delays, id, "delay")? } else { 0.0 };
            return Ok(end.max(delay));
        }
        let duration = block.duration as f64 * self.block_raster;
        if end > duration + OVERHANG {
            return Err(Error::invalid(format!("it lasts {duration:.6} s, and its events take {end:.6} s")));
        }
        Ok(duration)
    }

    fn pulse(&mut self, id: u32) -> Result<Pulse> {
        let row = *row_of(&self.tables.pulses, id, "RF pulse")?;
        if !self.envelopes.contains_key(&row.shapes) {
            let magnitudes = self.unpack(row.shapes.magnitude)?;
            let phases =
                if row.shapes.phase > 0 { self.unpack(row.shapes.phase)? } else { vec![0.0; magnitudes.len()] };
            let timing = if row.shapes.time > 0 { Timing::Shape(row.shapes.time) } else { Timing::Raster };
            let times = self.times(timing, magnitudes.len(), self.rf_raster)?;
            let last_step = if timing == Timing::Raster { self.rf_raster } else { 0.0 };
            self.envelopes.insert(row.shapes, Envelope::new(&times, last_step, &magnitudes, &phases)?);
        }
        Ok(Pulse::new(&row, &self.envelopes[&row.shapes], self.tables.minor_version))
    }

    /// The gradient with `id`. The previous block has ended with the value `before` on its axis.
    fn gradient(&mut self, id: u32, before: f64) -> Result<Arc<Gradient>> {
        if let Some(gradient) = self.gradients.get(&id) {
            return Ok(gradient.clone());
        }
        let gradient = Arc::new(match *row_of(&self.tables.gradients, id, "gradient")? {
            GradientRow::Trapezoid(row) => Gradient::trapezoid(row)?,
            GradientRow::Shaped(row) => Gradient::shaped(row, self.corners(&row)?, before),
        });
        self.gradients.insert(id, gradient.clone());
        Ok(gradient)
    }

    fn corners(&mut self, row: &ShapedRow) -> Result<Arc<[Corner]>> {
        let key = (row.shape, row.timing);
        if !self.corners.contains_key(&key) {
            let values = self.unpack(row.shape)?;
            let times = self.times(row.timing, values.len(), self.gradient_raster)?;
            self.corners.insert(key, gradient::corners(&times, &values)?);
        }
        Ok(self.corners[&key].clone())
    }

    /// The times of `count` samples that have `timing`, on a raster with that `step`.
    fn times(&mut self, timing: Timing, count: usize, step: f64) -> Result<Vec<f64>> {
        Ok(match timing {
            Timing::Raster => (0..count).map(|number| (number as f64 + 0.5) * step).collect(),
            Timing::HalfRaster => (0..count).map(|number| (number as f64 + 1.0) * step / 2.0).collect(),
            Timing::Shape(id) => self.unpack(id)?.into_iter().map(|steps| steps * step).collect(),
        })
    }

    fn unpack(&mut self, shape: u32) -> Result<Vec<f64>> {
        self.tables.shapes.unpack(shape, self.tables.minor_version)
    }
}
