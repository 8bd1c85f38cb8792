//! What a scan's file says of the patient, the study, the scanner and the sequence.

use std::fmt;

/// What a scan's file says of the patient, the study, the scanner and the sequence. No reconstruction depends on it.
///
/// A field that the file lacks, or that makes no sense, is `None` or empty. Dates and times are text as in ISO 8601, such as
/// `2022-02-18` and `11:59:45`, and are not checked.
///
/// ```no_run
/// let scan = larmor::mri::ScanFile::open("scan.h5")?.scan()?;
/// println!("the echo times are {:?} ms", scan.metadata.sequence.echo_times_ms);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metadata {
    /// Who was scanned.
    pub patient: Patient,
    /// The examination that the scan is a series of.
    pub study: Study,
    /// What the scan was measured with.
    pub scanner: Scanner,
    /// How the scan was measured.
    pub sequence: Sequence,
    /// Whether it has been [anonymised](Self::anonymised), so that an output is not to tell the time of day either.
    pub(crate) is_anonymised: bool,
}

impl Metadata {
    /// A copy without what leads to the patient: the patient's and the study's fields, the institution, the station and the name of
    /// the protocol. How the patient lay is kept. In an output that has it, the times of the images count from the first.
    #[must_use]
    pub fn anonymised(&self) -> Self {
        Self {
            patient: Patient::default(),
            study: Study { patient_position: self.study.patient_position.clone(), ..Study::default() },
            scanner: Scanner { institution: None, station: None, ..self.scanner.clone() },
            sequence: Sequence { protocol: None, ..self.sequence.clone() },
            is_anonymised: true,
        }
    }
}

/// Who was scanned. Its `Debug` output shows none of its fields, so that they stay out of logs.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Patient {
    /// The name, as the file has it.
    pub name: Option<String>,
    /// What the institution knows the patient by.
    pub id: Option<String>,
    /// The date of birth.
    pub birth_date: Option<String>,
    /// The sex: `M`, `F`, or `O` for another.
    pub sex: Option<String>,
    /// The weight in kilograms.
    pub weight_kg: Option<f64>,
}

/// The examination that a scan is a series of. Its `Debug` output shows none of its fields, since they lead to the patient.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Study {
    /// What the scanner knows the study by.
    pub id: Option<String>,
    /// DICOM's Study Instance UID.
    pub instance_uid: Option<String>,
    /// The number of the order for the study.
    pub accession_number: Option<String>,
    /// The day on which the study began.
    pub date: Option<String>,
    /// The time of day at which the study began.
    pub time: Option<String>,
    /// What the study is, in words.
    pub description: Option<String>,
    /// The name of the physician who referred the patient.
    pub referring_physician: Option<String>,
    /// How the patient lay, as DICOM's code. `HFS` is head first and supine.
    pub patient_position: Option<String>,
    /// DICOM's Frame of Reference UID, which all series with the same coordinates have.
    pub frame_of_reference_uid: Option<String>,
    /// What the scanner knows this scan by.
    pub measurement_id: Option<String>,
    /// The number for the first series of images that is made from this scan.
    pub series_number: Option<u32>,
    /// What the UIDs of this scan's series are to start with.
    pub series_uid_root: Option<String>,
    /// The day on which this scan began.
    pub series_date: Option<String>,
    /// The time of day at which this scan began.
    pub series_time: Option<String>,
    /// What this scan is, in words.
    pub series_description: Option<String>,
}

/// What a scan was measured with.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Scanner {
    /// The maker of the scanner, or the name of a simulator.
    pub vendor: Option<String>,
    /// The name of the model.
    pub model: Option<String>,
    /// The main field in tesla.
    pub field_strength_t: Option<f64>,
    /// The resonance frequency of protons in hertz.
    pub resonance_frequency_hz: Option<f64>,
    /// Where the scanner stands.
    pub institution: Option<String>,
    /// What the institution calls the scanner.
    pub station: Option<String>,
    /// The milliseconds in one tick of the readouts' [time stamps](crate::mri::Readout::time_stamp), if the vendor tells them.
    pub clock_tick_ms: Option<f64>,
}

/// How a scan was measured. A list has one entry, or one for each contrast or the like, as the file has it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Sequence {
    /// The name of the protocol.
    pub protocol: Option<String>,
    /// The kind of sequence in the writer's words, such as `Flash` or `EPI`.
    pub kind: Option<String>,
    /// TR in milliseconds.
    pub repetition_times_ms: Vec<f64>,
    /// TE in milliseconds.
    pub echo_times_ms: Vec<f64>,
    /// TI in milliseconds.
    pub inversion_times_ms: Vec<f64>,
    /// The flip angles in degrees.
    pub flip_angles_deg: Vec<f64>,
    /// The time from one echo of a train to the next, in milliseconds.
    pub echo_spacings_ms: Vec<f64>,
    /// The number of echoes after each excitation.
    pub echo_train_length: Option<usize>,
    /// The factors by which parallel imaging undersamples y and z.
    pub acceleration: Option<[usize; 2]>,
    /// The timing of an EPI readout's gradient.
    pub readout_gradient: Option<ReadoutGradient>,
}

/// The trapezoid of an EPI readout's gradient. Samples are taken on its ramp if the delay is shorter than that.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadoutGradient {
    /// How long the gradient rises, in microseconds.
    pub ramp_up_us: f64,
    /// How long the gradient is constant, in microseconds.
    pub flat_top_us: Option<f64>,
    /// How long the gradient falls, in microseconds.
    pub ramp_down_us: Option<f64>,
    /// The microseconds from the gradient's start to the first sample, or 0 if they are not stated.
    pub sampling_delay_us: f64,
    /// How long the samples of one readout take in microseconds, if the header says so.
    pub(crate) sampling_time_us: Option<f64>,
    /// Whether each ramp is a quarter of a sine wave, rather than straight.
    pub(crate) has_sine_ramps: bool,
}

impl fmt::Debug for Patient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Patient").finish_non_exhaustive()
    }
}

impl fmt::Debug for Study {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Study").finish_non_exhaustive()
    }
}

impl Study {
    /// The number of the scan's first series. For twix it is the measurement's, as in `meas_MID00107`, which puts the series of a
    /// session in their sequence.
    pub(crate) fn number_of_series(&self) -> u32 {
        let of_measurement = self.measurement_id.as_deref().and_then(|id| id.parse().ok());
        self.series_number.or(of_measurement).unwrap_or(1)
    }
}
