//! Writes Siemens' twix files, in the layout of VB or in that of VD, VE and XA.

use std::collections::BTreeMap;
use std::path::Path;

use larmor::mri::ScanFile;
use larmor::{Complex32, Result};

pub const END: u64 = 1;
pub const FEEDBACK: u64 = 1 << 1;
pub const SYNCHRONISATION: u64 = 1 << 5;
pub const RAW_DATA_CORRECTION: u64 = 1 << 10;
pub const PHASE_STABILISATION: u64 = 1 << 15;
pub const SIGN_REVERSAL: u64 = 1 << 17;
pub const PHASE_CORRECTION: u64 = 1 << 21;
pub const REFERENCE: u64 = 1 << 22;
pub const REFERENCE_AND_IMAGE: u64 = 1 << 23;
pub const REFLECTED: u64 = 1 << 24;
pub const NOISE: u64 = 1 << 25;

/// The bytes of VD's table, after which its first measurement starts.
pub const TABLE_BYTES: usize = 10_240;
const MEASUREMENT_ID: u32 = 77;
/// What a packet without samples has after its header. The length is no multiple of a sample's.
const PAYLOAD: [u8; 70] = [0xab; 70];

/// A packet. One without channels is written with some other bytes for their samples.
#[derive(Clone, Default)]
pub struct Packet {
    pub flags: u64,
    pub line: u16,
    pub average: u16,
    pub slice: u16,
    pub partition: u16,
    pub contrast: u16,
    pub phase: u16,
    pub repetition: u16,
    pub set: u16,
    /// Ida to Ide.
    pub free_counters: [u16; 5],
    pub cut_off: [u16; 2],
    /// The sample, the line and the partition at the centre of k-space.
    pub centre: [u16; 3],
    pub position: [f32; 3],
    /// With the scalar first.
    pub quaternion: [f32; 4],
    pub time_stamp: u32,
    /// The samples of each channel.
    pub channels: Vec<Vec<Complex32>>,
}

/// A protocol with its packets.
#[derive(Clone, Default)]
pub struct Measurement {
    pub name: String,
    /// The lines of `MeasYaps`, by their names. A text has its quotation marks.
    pub settings: BTreeMap<String, String>,
    /// The parameters of `Meas`, likewise.
    pub parameters: BTreeMap<String, String>,
    /// The name of each channel's element, with its factor for the raw-data correction.
    pub coils: Vec<(&'static str, Complex32)>,
    pub packets: Vec<Packet>,
    /// Whether the end packet is left out.
    pub is_aborted: bool,
}

impl Packet {
    /// A packet of `flags` that has no samples.
    pub fn bare(flags: u64) -> Self {
        Self { flags, ..Self::default() }
    }

    fn write(&self, file: &mut Vec<u8>, number: u32, is_vb: bool) {
        let header = self.header(number, is_vb);
        if !is_vb || self.channels.is_empty() {
            file.extend(&header);
        }
        if self.channels.is_empty() {
            file.extend(PAYLOAD);
        }
        for channel in &self.channels {
            file.extend(if is_vb { &header } else { &header[..32] });
            file.extend(channel.iter().flat_map(|sample| [sample.re, sample.im]).flat_map(f32::to_le_bytes));
        }
    }

    fn header(&self, number: u32, is_vb: bool) -> Vec<u8> {
        let header_bytes = if is_vb { 128 } else { 192 };
        let channels = self.channels.len();
        let samples = self.channels.first().map_or(0, Vec::len);
        let len = match (channels, is_vb) {
            (0, _) => header_bytes + PAYLOAD.len(),
            (_, true) => channels * (128 + 8 * samples),
            (_, false) => 192 + channels * (32 + 8 * samples),
        };

        let mut header = Vec::new();
        header
            .extend([len as u32 | 1 << 31, MEASUREMENT_ID, number, self.time_stamp, 9].map(u32::to_le_bytes).concat());
        header.resize(if is_vb { 20 } else { 40 }, 0);
        header.extend(self.flags.to_le_bytes());
        let mut fields = vec![samples as u16, channels as u16, self.line, self.average, self.slice, self.partition];
        fields.extend([self.contrast, self.phase, self.repetition, self.set, 0]);
        fields.extend(self.free_counters);
        fields.extend(self.cut_off);
        fields.extend([self.centre[0], 0, 0, 0, 0, 0, self.centre[1], self.centre[2]]);
        header.extend(fields.into_iter().flat_map(u16::to_le_bytes));
        header.resize(if is_vb { 96 } else { 100 }, 0);
        header.extend(self.position.into_iter().chain(self.quaternion).flat_map(f32::to_le_bytes));
        header.resize(header_bytes, 0);
        header
    }
}

impl Measurement {
    /// A gradient echo with `matrix`, of square pixels of 2 mm and 3 mm thick, without oversampling and without packets.
    pub fn new([columns, lines, partitions]: [usize; 3]) -> Self {
        let mut new = Self { name: "gre".into(), ..Self::default() };
        new.set("tProtocolName", "\"gre\"").set("tSequenceFileName", "\"%SiemensSeq%\\gre\"");
        new.set("sKSpace.lBaseResolution", columns).set("sKSpace.lPhaseEncodingLines", lines);
        new.set("sKSpace.lPartitions", partitions).set("sKSpace.lImagesPerSlab", partitions);
        new.set("sKSpace.ucDimension", if partitions > 1 { "0x4" } else { "0x2" }).set("sKSpace.ucTrajectory", "0x1");
        new.set("sSliceArray.asSlice[0].dReadoutFOV", 2 * columns).set("sSliceArray.asSlice[0].dPhaseFOV", 2 * lines);
        new.set("sSliceArray.asSlice[0].dThickness", 3 * partitions).derive("flReadoutOSFactor", 1);
        new
    }

    /// Gives the setting `name` a `value`.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.settings.insert(name.into(), value.to_string());
        self
    }

    /// Gives the parameter `name` a `value`.
    pub fn derive(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.parameters.insert(name.into(), value.to_string());
        self
    }

    /// The file in VB's layout.
    pub fn as_vb(&self) -> Vec<u8> {
        self.bytes(true)
    }

    /// The file in VD's layout.
    pub fn as_vd(&self) -> Vec<u8> {
        file_of(&[self])
    }

    /// The bytes of its protocol, which the packets follow.
    pub fn protocol(&self) -> Vec<u8> {
        let lines: Vec<String> = self.settings.iter().map(|(name, value)| format!("{name}\t = \t{value}\n")).collect();
        let settings = format!("### ASCCONV BEGIN ###\n{}### ASCCONV END ###\n", lines.concat());
        let mut bytes = [0, 3].map(u32::to_le_bytes).concat();
        for (name, text) in [("Config", "<XProtocol> {}"), ("Meas", &self.xprotocol()), ("MeasYaps", &settings)] {
            bytes.extend([name.as_bytes(), &[0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat());
        }
        bytes.resize(bytes.len().next_multiple_of(32), 0);
        let len = bytes.len() as u32;
        bytes[..4].copy_from_slice(&len.to_le_bytes());
        bytes
    }

    fn xprotocol(&self) -> String {
        let mut text = String::from("<XProtocol> { <ParamMap.\"YAPS\"> {\n");
        for (name, value) in &self.parameters {
            let kind = if value.starts_with('"') { "String" } else { "Double" };
            // As in real files, a name may first stand without a value, and tags come before the value.
            text += &format!("<Param{kind}.\"{name}\"> {{ }}\n");
            text += &format!("<Param{kind}.\"{name}\"> {{ <Precision> 6 <LimitRange> {{ 7 8 }} {value} }}\n");
        }
        text += "<ParamArray.\"CoilSelects\"> { <MinSize> 1 <Default> <ParamArray.\"\"> { <Default> <ParamMap.\"\"> { ";
        text += "<ParamString.\"CoilElementID\">{ } } { } }\n{ <MaxSize> 99 ";
        for (name, factor) in &self.coils {
            let imaginary = if factor.im == 0.0 { String::new() } else { factor.im.to_string() };
            text += &format!("{{{{ \"{name}\" }}{{ 1.5 }}{{ {} }}{{ {imaginary} }}}} ", factor.re);
        }
        text + "{ } } } } }"
    }

    fn bytes(&self, is_vb: bool) -> Vec<u8> {
        let mut bytes = self.protocol();
        let end = (!self.is_aborted).then(|| Packet::bare(END));
        for (packet, number) in self.packets.iter().chain(&end).zip(1..) {
            packet.write(&mut bytes, number, is_vb);
        }
        bytes
    }
}

/// The file of `measurements`, in VD's layout.
pub fn file_of(measurements: &[&Measurement]) -> Vec<u8> {
    let mut file = vec![0; TABLE_BYTES];
    file[4] = measurements.len() as u8;
    for (index, measurement) in measurements.iter().enumerate() {
        let bytes = measurement.bytes(false);
        let place = [file.len() as u64, bytes.len() as u64].map(u64::to_le_bytes).concat();
        let entry = &mut file[8 + 152 * index..];
        entry[8..24].copy_from_slice(&place);
        entry[24..33].copy_from_slice(b"Doe^Table");
        entry[88..][..measurement.name.len()].copy_from_slice(measurement.name.as_bytes());
        file.extend(bytes);
        file.resize(file.len().next_multiple_of(512), 0);
    }
    file
}

/// A file of a few kilobytes with most kinds of packet, for damaging. In VD's layout it has an earlier measurement of noise.
pub fn small_file(is_vb: bool) -> Vec<u8> {
    let readout = |flags: u64, line: u16| {
        let of_channel = |channel: u16| (0..8).map(|x| Complex32::new(f32::from(x + line), channel.into())).collect();
        let channels = vec![of_channel(1), of_channel(2)];
        Packet { flags, line, centre: [4, 2, 0], quaternion: [1.0, 0.0, 0.0, 0.0], channels, ..Packet::default() }
    };
    let mut scan = Measurement::new([4, 4, 1]);
    scan.derive("flReadoutOSFactor", 2).derive("alRegridMode", 1).derive("phaseOversampling", 0.0);
    scan.derive("tFrameOfReference", "\"1.2.20240322140748296.0\"").derive("PatientBirthDay", "\"19700102\"");
    scan.set("sPat.ucRefScanMode", 4)
        .set("lContrasts", 1)
        .set("sPhysioImaging.lMethod1", 8)
        .set("ucSequenceType", 1)
        .set("sWipMemBlock.tFree", "\"a.se1\"");
    scan.coils = vec![("H1", Complex32::new(2.0, 0.5)), ("H2", Complex32::new(2.0, 0.0))];

    let mut adjustment = scan.clone();
    adjustment.packets = vec![readout(NOISE, 0)];
    scan.packets = vec![Packet::bare(SYNCHRONISATION), readout(PHASE_CORRECTION, 2), readout(REFERENCE, 2)];
    scan.packets.extend([readout(0, 0), readout(0, 1), readout(RAW_DATA_CORRECTION, 2), readout(0, 3)]);
    if is_vb { scan.as_vb() } else { file_of(&[&adjustment, &scan]) }
}

/// Reads all that the file at `path` claims to hold, unless that is large, and gives its remarks.
pub fn read_if_small(path: &Path) -> Result<Vec<String>> {
    const MOST_READ: f64 = 65_536.0;
    let is_small = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>() <= MOST_READ;

    let file = ScanFile::open(path)?;
    assert!(!file.summary().to_string().is_empty());
    let data = file.data()?;
    if is_small(data.shape()) {
        assert_eq!(data.read::<Complex32>()?.shape(), data.shape());
    }
    let stored = file.slices_by_position(true).scan()?;
    if is_small(stored.kspace.shape()) {
        stored.read()?.navigators()?;
    }
    Ok(stored.remarks)
}
