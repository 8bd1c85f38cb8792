//! Following a sequence's blocks from first to last, and noting at each ADC event the position in k-space and the labels.
//!
//! A *course* is the way that a readout takes through k-space, wherever that starts. The lines of a Cartesian scan share one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Vector;
use super::events::{BlockEvents, Events, Gradients};
use super::extensions::BlockExtensions;
use super::pulse::{Pulse, Use};
use super::tables::{Adc, BlockRow, Definitions, Tables};
use super::text::{self, quoted};
use crate::{Error, Result};

/// A field of view with a longer side than this is in millimetres, as early files have it, and not in metres.
const LONGEST_FIELD_OF_VIEW: f64 = 5.0;

/// One readout of the sequence.
#[derive(Clone, Copy)]
pub(in crate::mri::read) struct AdcEvent {
    /// The index of its course.
    pub course: usize,
    /// What is added to the course to give its positions.
    pub origin: Vector,
    /// When its block starts.
    pub start: f64,
    /// The index of the last excitation before it.
    pub excitation: Option<usize>,
    /// Whether a refocusing pulse has come since then.
    pub is_refocused: bool,
}

/// A pulse that starts a new signal.
#[derive(Clone, Copy)]
pub(in crate::mri::read) struct Excitation {
    pub time: f64,
    /// The gradient that selects the slice, or zeros.
    pub gradient: Vector,
    /// Its offset in hertz.
    pub frequency: f64,
    /// Its width in hertz, roughly.
    pub bandwidth: f64,
    pub flip_angle_deg: f64,
    /// Whether its spectrum is that of a pulse for several slices at once.
    pub has_several_bands: bool,
    /// Whether the gradient stays as it is during the pulse. Only then is each band of the spectrum a slice.
    pub has_steady_gradient: bool,
    /// Whether it selects its slice only together with another, which has the opposite gradient.
    pub is_half_pulse: bool,
}

/// The gradients of a readout's block, and when they are sampled.
struct Course {
    gradients: Gradients,
    adc: Adc,
}

/// All that is kept of a sequence.
#[derive(Default)]
pub(in crate::mri::read) struct Playout {
    pub definitions: Definitions,
    /// The hash that the file states of itself.
    pub signature: Option<String>,
    /// There is at least one.
    pub adc_events: Vec<AdcEvent>,
    pub excitations: Vec<Excitation>,
    /// For each label that is used, its value in each ADC event.
    pub labels: BTreeMap<String, Vec<i32>>,
    /// Whether triggers or soft delays may make the scan take more or less time than the blocks do.
    pub has_waits: bool,
    /// What was assumed or left out, in sentences for the user.
    pub remarks: BTreeSet<String>,
    courses: Vec<Course>,
}

impl Playout {
    pub(super) fn new(mut tables: Tables) -> Result<Self> {
        let blocks = std::mem::take(&mut tables.blocks);
        let extensions = std::mem::take(&mut tables.extensions);
        let mut events = Events::new(tables);
        let mut player = Player::new(extensions.label_names.len());
        player.playout.definitions = std::mem::take(&mut events.tables.definitions);
        player.playout.signature = events.tables.signature.take();
        check_required_extensions(&player.playout.definitions)?;

        for (index, block) in blocks.iter().enumerate() {
            let mut play = || player.play(block, events.of_next(block)?, extensions.of_block(block.extensions)?);
            play().map_err(|error| Error::invalid(format!("block {}: {error}", index + 1)))?;
        }

        let mut playout = player.playout;
        playout.labels = extensions.label_names.into_iter().zip(player.label_histories).collect();
        if playout.adc_events.is_empty() {
            return Err(Error::invalid("none of its blocks has a readout"));
        }
        Ok(playout)
    }

    pub fn adc(&self, event: &AdcEvent) -> Adc {
        self.courses[event.course].adc
    }

    /// Where the sample of `event` with `number` lies in k-space.
    pub fn position(&self, event: &AdcEvent, number: usize) -> Vector {
        let course = &self.courses[event.course];
        sum(event.origin, course.gradients.area_until(course.adc.time_of(number)))
    }

    /// The value of the label `name` in the ADC event with `index`. A label that is never set is 0.
    pub fn label(&self, name: &str, index: usize) -> i32 {
        self.labels.get(name).map_or(0, |values| values[index])
    }

    /// Whether the label `name` takes several values in the ADC events.
    pub fn label_varies(&self, name: &str) -> bool {
        self.labels.get(name).is_some_and(|values| values.iter().any(|&value| value != values[0]))
    }

    /// The field of view that the sequence defines, in metres.
    pub fn field_of_view(&self) -> [Option<f64>; 3] {
        let mut lengths = [None; 3];
        for (length, word) in lengths.iter_mut().zip(self.definitions.words("FOV")) {
            *length = text::number(word).filter(|&number| number > 0.0);
        }
        let is_in_millimetres = lengths.iter().flatten().any(|&length| length > LONGEST_FIELD_OF_VIEW);
        lengths.map(|length| Some(if is_in_millimetres { length? / 1000.0 } else { length? }))
    }
}

/// The state of a sequence between two blocks.
#[derive(Default)]
struct Player {
    playout: Playout,
    time: f64,
    position: Vector,
    is_refocused: bool,
    label_values: Vec<i32>,
    /// For each label, its value in each ADC event so far.
    label_histories: Vec<Vec<i32>>,
    /// The index of the course that has these IDs of three gradients, a rotation and an ADC event.
    course_indices: HashMap<[u32; 5], usize>,
}

impl Player {
    fn new(labels: usize) -> Self {
        Self { label_values: vec![0; labels], label_histories: vec![Vec::new(); labels], ..Self::default() }
    }

    fn play(&mut self, block: &BlockRow, mut events: BlockEvents, extensions: BlockExtensions) -> Result<()> {
        self.follow_extensions(block, &extensions)?;
        events.gradients.rotation = extensions.rotation.map(|(_, rotation)| Box::new(rotation));

        let mut pulse = events.pulse.filter(|pulse| pulse.purpose != Use::Other);
        if let Some(adc) = events.adc {
            if let Some(earlier) = pulse.take_if(|pulse| pulse.centre <= adc.time_of(0)) {
                self.apply(&earlier, &events.gradients);
            }
            if pulse.is_some_and(|pulse| pulse.centre < adc.time_of(adc.samples - 1)) {
                return Err(Error::invalid("its RF pulse has its centre in the middle of its readout"));
            }
            let [x, y, z] = block.gradients;
            let rotation = extensions.rotation.map_or(0, |(id, _)| id);
            self.note_readout([x, y, z, rotation, block.adc], &events.gradients, adc);
        }
        if let Some(pulse) = pulse {
            self.apply(&pulse, &events.gradients);
        }

        self.position = sum(self.position, events.gradients.area_until(f64::INFINITY));
        self.time += events.duration;
        Ok(())
    }

    /// Changes the labels, and deals with the extensions that are not known.
    fn follow_extensions(&mut self, block: &BlockRow, extensions: &BlockExtensions) -> Result<()> {
        for setting in &extensions.settings {
            self.label_values[setting.label] = setting.value;
        }
        for increment in &extensions.increments {
            let value = &mut self.label_values[increment.label];
            *value = value.saturating_add(increment.value);
        }
        self.playout.has_waits |= extensions.waits;

        for name in extensions.unknown.iter().map(|name| quoted(name)) {
            if block.gradients != [0; 3] {
                return Err(Error::invalid(format!("its extension {name} is unknown, and could change its gradients")));
            }
            self.playout.remarks.insert(format!("the sequence's extension {name} is unknown, and is ignored"));
        }
        Ok(())
    }

    /// Changes the position at the start of the block, so that it is right from the centre of `pulse` on.
    fn apply(&mut self, pulse: &Pulse, gradients: &Gradients) {
        let area = gradients.area_until(pulse.centre);
        if pulse.purpose == Use::Refocusing {
            self.position = [0, 1, 2].map(|axis| -self.position[axis] - 2.0 * area[axis]);
            self.is_refocused = true;
            if pulse.is_undeclared_refocusing {
                let remark = "the sequence leaves the use of its pulses undefined, so those above 120 degrees are taken to refocus";
                self.playout.remarks.insert(remark.into());
            }
            return;
        }

        self.position = area.map(|part| -part);
        self.is_refocused = false;
        self.playout.excitations.push(Excitation {
            time: self.time + pulse.centre,
            gradient: gradients.value_at(pulse.centre),
            frequency: pulse.frequency,
            bandwidth: pulse.bandwidth,
            flip_angle_deg: pulse.flip_angle_deg,
            has_several_bands: pulse.has_several_bands,
            has_steady_gradient: gradients.are_steady(pulse.start, pulse.end),
            is_half_pulse: pulse.is_half,
        });
    }

    /// Adds an ADC event, whose course is told from others by its `ids`.
    fn note_readout(&mut self, ids: [u32; 5], gradients: &Gradients, adc: Adc) {
        let playout = &mut self.playout;
        let course = *self.course_indices.entry(ids).or_insert(playout.courses.len());
        if course == playout.courses.len() {
            playout.courses.push(Course { gradients: gradients.clone(), adc });
        }
        let excitation = playout.excitations.len().checked_sub(1);
        let is_refocused = self.is_refocused;
        playout.adc_events.push(AdcEvent { course, origin: self.position, start: self.time, excitation, is_refocused });
        for (history, &value) in self.label_histories.iter_mut().zip(&self.label_values) {
            history.push(value);
        }
    }
}

/// Refuses a sequence that says that it cannot be played without an extension that is not known here.
fn check_required_extensions(definitions: &Definitions) -> Result<()> {
    const KNOWN: [&str; 6] = ["LABELSET", "LABELINC", "ROTATIONS", "TRIGGERS", "DELAYS", "RF_SHIMS"];
    match definitions.words("RequiredExtensions").find(|name| !KNOWN.contains(name)) {
        Some(name) => Err(Error::invalid(format!("it requires the extension {}, which is unknown", quoted(name)))),
        None => Ok(()),
    }
}

fn sum(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] + b[axis])
}
