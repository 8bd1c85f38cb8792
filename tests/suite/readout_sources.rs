//! What a scan keeps of its file besides the k-space: its metadata, its readouts and its navigators.
#![cfg(feature = "hdf5")]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use hdf5::H5Type;
use hdf5::types::{VarLenArray, VarLenUnicode};
use larmor::layout::Block;
use larmor::mri::{Acquisition, Metadata, ReadoutPurpose, Reconstruction, ScanFile, StoredScan};
use larmor::{Complex32, NDArray};
use tempfile::TempDir;

use crate::support::ismrmrd::{self, Counters, Header, Readout};

const WIDTH: usize = 8;
const HEIGHT: usize = 6;
const COILS: usize = 2;
const PHASE_CORRECTION: u32 = 24;
const DUMMY: u32 = 27;
/// The positions of the repetitions and the slices among the axes of ISMRMRD's k-space.
const REP: usize = 8;
const SLICE: usize = 9;

/// Every optional field that is kept, under the names and in the sequence of ISMRMRD's schema.
const BEFORE_ENCODING: &str = "
    <subjectInformation>
        <patientName>Quill^Ada</patientName><patientWeight_kg>61.5</patientWeight_kg><patientID>P-4711</patientID>
        <patientBirthdate>1971-03-09</patientBirthdate><patientGender>F</patientGender>
    </subjectInformation>
    <studyInformation>
        <studyDate>2022-02-18</studyDate><studyTime>11:59:45</studyTime><studyID>S9</studyID>
        <accessionNumber>80517</accessionNumber><referringPhysicianName>Marsh^Ivo</referringPhysicianName>
        <studyDescription>Head &amp; neck</studyDescription><studyInstanceUID>1.2.3.4</studyInstanceUID>
    </studyInformation>
    <measurementInformation>
        <measurementID>67_264</measurementID><seriesDate>2022-02-19</seriesDate><seriesTime>00:04:10</seriesTime>
        <patientPosition>HFS</patientPosition><initialSeriesNumber>7</initialSeriesNumber><protocolName>ep2d</protocolName>
        <seriesDescription>rest</seriesDescription><seriesInstanceUIDRoot>1.2.3.5</seriesInstanceUIDRoot>
        <frameOfReferenceUID>1.2.3.6</frameOfReferenceUID>
    </measurementInformation>
    <acquisitionSystemInformation>
        <systemVendor>SIEMENS</systemVendor><systemModel>Prisma</systemModel>
        <systemFieldStrength_T>2.89</systemFieldStrength_T><institutionName>Infirmary</institutionName>
        <stationName>MR2</stationName>
    </acquisitionSystemInformation>
    <experimentalConditions><H1resonanceFrequency_Hz>123194221</H1resonanceFrequency_Hz></experimentalConditions>";
const IN_ENCODING: &str = "
    <trajectoryDescription>
        <identifier>ConventionalEPI</identifier>
        <userParameterLong><name>rampUpTime</name><value>130</value></userParameterLong>
        <userParameterLong><name>rampDownTime</name><value>120</value></userParameterLong>
        <userParameterLong><name>flatTopTime</name><value>450</value></userParameterLong>
        <userParameterLong><name>acqDelayTime</name><value>140</value></userParameterLong>
    </trajectoryDescription>
    <parallelImaging><accelerationFactor>
        <kspace_encoding_step_1>3</kspace_encoding_step_1><kspace_encoding_step_2>2</kspace_encoding_step_2>
    </accelerationFactor></parallelImaging>
    <echoTrainLength>6</echoTrainLength>";
const AFTER_ENCODING: &str = "
    <sequenceParameters>
        <TR>1500</TR><TE>4.5</TE><TE>9</TE><TI>900</TI><flipAngle_deg>15</flipAngle_deg>
        <sequence_type>EPI</sequence_type><echo_spacing>0.71</echo_spacing>
    </sequenceParameters>";
/// Parts of those fields that lead to the patient.
const PRIVATE: [&str; 6] = ["Quill", "P-4711", "1971-03-09", "80517", "Marsh", "1.2.3.4"];

fn plain_xml() -> String {
    Header::new([WIDTH, HEIGHT, 1]).xml()
}

/// A header with the given XML before its encoding, in it and after it.
fn xml_with(before: &str, within: &str, after: &str) -> String {
    let plain = plain_xml();
    let encoding = &plain[plain.find("<encoding>").unwrap()..plain.find("</encoding>").unwrap()];
    format!(
        "<ismrmrdHeader xmlns='http://www.ismrm.org/ISMRMRD'>{before}{encoding}{within}</encoding>{after}</ismrmrdHeader>"
    )
}

fn full_xml() -> String {
    xml_with(BEFORE_ENCODING, IN_ENCODING, AFTER_ENCODING)
}

/// The line `y` of `slice`, whose samples have `label` for their imaginary part. None is strong enough to be taken for an echo.
fn line(y: usize, slice: usize, label: usize) -> Readout {
    let samples = (0..COILS * WIDTH).map(|number| Complex32::new(500.0 + number as f32, label as f32)).collect();
    let mut readout = Readout::new(samples, COILS);
    readout.head.idx.kspace_encode_step_1 = y as u16;
    readout.head.idx.slice = slice as u16;
    readout
}

fn whole_slice() -> Vec<Readout> {
    (0..HEIGHT).map(|y| line(y, 0, y)).collect()
}

/// A file in a folder that lasts as long as this does.
struct Written {
    folder: TempDir,
    path: PathBuf,
}

impl Written {
    fn new(fill: impl FnOnce(&hdf5::File)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("scan.h5");
        ismrmrd::write(&path, fill);
        Self { folder, path }
    }

    fn scan(xml: &str, readouts: &[Readout]) -> Self {
        Self::new(|file| ismrmrd::add_scan(file, "dataset", xml, readouts))
    }

    fn open(&self) -> ScanFile {
        ScanFile::open(&self.path).unwrap()
    }

    fn load(&self) -> Acquisition {
        Acquisition::load(&self.path).unwrap()
    }
}

/// Each block of `scan` that has one index on all axes but those in `whole`, as an acquisition.
fn parts(scan: &StoredScan, whole: &[usize]) -> Vec<Acquisition> {
    let read = |block: Block| {
        let kspace = scan.kspace.clone().block(&block).unwrap().read_cast().unwrap();
        scan.complete(Some(&block), kspace).unwrap()
    };
    scan.kspace.blocks(whole, 1).unwrap().map(read).collect()
}

/// The samples of `scan` in `block`.
fn samples_in(scan: &Acquisition, block: &Block) -> Vec<Complex32> {
    let mut part = scan.kspace.view();
    for axis in 0..block.shape.len() {
        part = part.slice(axis, block.range(axis)).unwrap();
    }
    part.to_vec().unwrap()
}

#[track_caller]
fn assert_texts<const N: usize>(found: [&Option<String>; N], expected: [&str; N]) {
    assert_eq!(found.map(Option::as_deref), expected.map(Some));
}

#[track_caller]
fn assert_is_full(metadata: &Metadata) {
    let Metadata { patient, study, scanner, sequence, .. } = metadata;
    assert_texts(
        [&patient.name, &patient.id, &patient.birth_date, &patient.sex],
        ["Quill^Ada", "P-4711", "1971-03-09", "F"],
    );
    assert_eq!(patient.weight_kg, Some(61.5));

    assert_texts([&study.id, &study.instance_uid, &study.accession_number], ["S9", "1.2.3.4", "80517"]);
    assert_texts([&study.date, &study.time, &study.description], ["2022-02-18", "11:59:45", "Head & neck"]);
    assert_texts([&study.referring_physician, &study.patient_position], ["Marsh^Ivo", "HFS"]);
    assert_texts(
        [&study.measurement_id, &study.series_uid_root, &study.frame_of_reference_uid],
        ["67_264", "1.2.3.5", "1.2.3.6"],
    );
    assert_texts(
        [&study.series_date, &study.series_time, &study.series_description],
        ["2022-02-19", "00:04:10", "rest"],
    );
    assert_eq!(study.series_number, Some(7));

    assert_texts(
        [&scanner.vendor, &scanner.model, &scanner.institution, &scanner.station],
        ["SIEMENS", "Prisma", "Infirmary", "MR2"],
    );
    assert_eq!(scanner.field_strength_t, Some(2.89));
    assert_eq!(scanner.resonance_frequency_hz, Some(123_194_221.0));
    assert_eq!(scanner.clock_tick_ms, Some(2.5));

    assert_texts([&sequence.protocol, &sequence.kind], ["ep2d", "EPI"]);
    assert_eq!(sequence.repetition_times_ms, [1500.0]);
    assert_eq!(sequence.echo_times_ms, [4.5, 9.0]);
    assert_eq!(sequence.inversion_times_ms, [900.0]);
    assert_eq!(sequence.flip_angles_deg, [15.0]);
    assert_eq!(sequence.echo_spacings_ms, [0.71]);
    assert_eq!(sequence.echo_train_length, Some(6));
    assert_eq!(sequence.acceleration, Some([3, 2]));
    let gradient = sequence.readout_gradient.unwrap();
    assert_eq!([gradient.ramp_up_us, gradient.sampling_delay_us], [130.0, 140.0]);
    assert_eq!([gradient.flat_top_us, gradient.ramp_down_us], [Some(450.0), Some(120.0)]);
}

#[test]
fn the_header_is_kept_by_copies_and_by_blocks() {
    let readouts: Vec<Readout> = (0..2 * HEIGHT).map(|number| line(number / 2, number % 2, 0)).collect();
    let file = Written::scan(&full_xml(), &readouts);
    assert_is_full(&file.load().copy().unwrap().metadata);

    let slices = parts(&file.open().scan().unwrap(), &[]);
    assert_eq!(slices.len(), 2);
    assert_is_full(&slices[1].metadata);
    assert_eq!(slices[1].sampled_extent, Some([0..WIDTH, 0..HEIGHT, 0..1]));
}

#[test]
fn a_fastmri_file_has_metadata_and_no_readouts() {
    let written = Written::new(|file| {
        let xml: VarLenUnicode = full_xml().parse().unwrap();
        file.new_dataset_builder().with_data(&[xml]).create("ismrmrd_header").unwrap();
        let kspace = file.new_dataset::<f32>().shape([1, WIDTH, HEIGHT]).create("kspace").unwrap();
        kspace.write_raw(&[1.0f32; WIDTH * HEIGHT]).unwrap();
    });
    let scan = written.load();
    assert_is_full(&scan.metadata);
    assert!(scan.readouts().is_empty() && scan.navigators().unwrap().is_empty());
}

#[test]
fn odd_fields_count_as_absent() {
    let before = "
        <subjectInformation><patientName/><patientID> </patientID><patientWeight_kg>heavy</patientWeight_kg></subjectInformation>
        <measurementInformation><initialSeriesNumber>-1</initialSeriesNumber><protocolName><x/></protocolName></measurementInformation>
        <acquisitionSystemInformation><systemFieldStrength_T>0.0</systemFieldStrength_T></acquisitionSystemInformation>
        <experimentalConditions><H1resonanceFrequency_Hz>inf</H1resonanceFrequency_Hz></experimentalConditions>";
    let within = "
        <parallelImaging><accelerationFactor><kspace_encoding_step_1>0</kspace_encoding_step_1></accelerationFactor></parallelImaging>
        <echoTrainLength>1e30</echoTrainLength>";
    let after = "<sequenceParameters><TR>NaN</TR><TE>?</TE><TE>9</TE><TI/></sequenceParameters>";
    let scan = Written::scan(&xml_with(before, within, after), &whole_slice()).load();
    assert_eq!(*scan.metadata, Metadata::default());
    assert_eq!(scan.remarks, [""; 0]);
}

#[test]
fn the_patient_is_neither_printed_nor_saved() {
    let written = Written::scan(&full_xml(), &whole_slice());
    let file = written.open();
    let scan = written.load();
    let summary = file.summary();
    let printed = format!("{file:?} {summary} {summary:?} {:?} {scan:#?}", file.scan().unwrap());
    assert!(printed.contains("Prisma"), "the metadata are not printed at all: {printed}");

    let saved = written.folder.path().join("saved.mat");
    larmor::mri::opencliper::save_scan(&saved, &scan).unwrap();
    let saved = String::from_utf8_lossy(&std::fs::read(saved).unwrap()).into_owned();
    for private in PRIVATE {
        assert!(!printed.contains(private) && !saved.contains(private), "{private}");
    }
}

#[test]
fn the_sampled_extent_is_in_the_indices_of_the_kspace() {
    let extent = |header: &Header, readouts: &[Readout]| Written::scan(&header.xml(), readouts).load().sampled_extent;

    // Partial Fourier leaves out the end of y and the start of z, and an early echo the start of x.
    let mut readouts = Vec::new();
    for z in 1..4 {
        for y in 0..5 {
            let mut readout = line(y, 0, 0);
            readout.head.idx.kspace_encode_step_2 = z;
            readout.head.center_sample = 2;
            readouts.push(readout);
        }
    }
    assert_eq!(extent(&Header::new([12, HEIGHT, 4]), &readouts), Some([4..12, 0..5, 1..4]));

    // Whole readouts lose their oversampling.
    let oversampled = Header { recon: [WIDTH / 2, HEIGHT, 1], ..Header::new([WIDTH, HEIGHT, 1]) };
    assert_eq!(extent(&oversampled, &whole_slice()), Some([0..WIDTH / 2, 0..HEIGHT, 0..1]));

    // The line past the end stands for the first.
    let shifted = Header { centres: [HEIGHT / 2 - 1, 0], ..Header::new([WIDTH, HEIGHT, 1]) };
    assert_eq!(extent(&shifted, &whole_slice()), Some([0..WIDTH, 0..HEIGHT, 0..1]));
}

#[test]
fn a_slice_finds_its_own_readouts_where_their_samples_are() {
    // The slice counters have gaps, and the slices are sorted into another sequence.
    let heights = [(4, 0.0), (7, 10.0), (9, 5.0)];
    let mut readouts = Vec::new();
    for phase in 0..2 {
        for y in [3, 0, 5, 1, 4, 2] {
            for (slice, height) in heights {
                let mut readout = line(y, slice, readouts.len());
                readout.head.position[2] = height;
                readout.head.idx.phase = phase;
                if y % 2 == 1 {
                    readout.flag(ismrmrd::REVERSED);
                }
                readouts.push(readout);
            }
        }
    }
    let file = Written::scan(&plain_xml(), &readouts);
    // The samples are numbers of readouts, which a correction of ghosts would change.
    let stored = file.open().slices_by_position(true).ghost_correction(false).scan().unwrap();
    assert!(stored.readouts().iter().map(|readout| readout.number).eq(0..readouts.len()));

    let slices = parts(&stored, &Vec::from_iter(0..SLICE));
    assert_eq!(slices.len(), 3);
    for (slice, counter) in slices.iter().zip([4, 9, 7]) {
        let own = slice.readouts();
        assert_eq!(own.len(), 2 * HEIGHT);
        for readout in own {
            let written = readouts[readout.number].head.idx;
            assert_eq!(readout.counters.slice, counter);
            assert_eq!([readout.counters.line, readout.counters.phase], [written.kspace_encode_step_1, written.phase]);
            assert_eq!(readout.is_reversed, written.kspace_encode_step_1 % 2 == 1);
            let samples = samples_in(slice, &readout.block);
            assert_eq!(samples.len(), COILS * WIDTH);
            assert!(samples.iter().all(|sample| sample.im == readout.number as f32), "{readout:?}");
        }
    }
}

#[test]
fn shots_are_found_on_their_own_axis() {
    let mut readouts: Vec<Readout> = (0..HEIGHT).map(|number| line(HEIGHT - 1 - number, 0, number)).collect();
    for (number, readout) in readouts.iter_mut().enumerate() {
        let point = |x: usize| Complex32::from_polar(x as f32 / WIDTH as f32 - 0.5, number as f32 / 2.0);
        readout.trajectory = (0..WIDTH).flat_map(|x| [point(x).re, point(x).im]).collect();
        readout.head.trajectory_dimensions = 2;
    }
    readouts[2].head.discard_post = 3;
    let header = Header { trajectory: "radial", ..Header::new([WIDTH, WIDTH, 1]) };
    let scan = Written::scan(&header.xml(), &readouts).load();

    assert_eq!(scan.sampled_extent, None);
    assert_eq!(scan.readouts().len(), HEIGHT);
    for readout in scan.readouts() {
        let len = if readout.number == 2 { WIDTH - 3 } else { WIDTH };
        assert_eq!(readout.block.shape[..4], [1, len, 1, COILS]);
        assert!(samples_in(&scan, &readout.block).iter().all(|sample| sample.im == readout.number as f32));
    }
}

#[test]
fn navigators_go_with_the_images_that_have_their_counters() {
    let flagged = |flag: u32, slice: usize, repetition: u16| {
        let mut readout = line(HEIGHT / 2, slice, 0);
        readout.head.idx.repetition = repetition;
        readout.flag(flag);
        readout
    };
    // Phase correction is measured once for each slice, and a navigator once for each repetition.
    let mut readouts = vec![
        flagged(PHASE_CORRECTION, 0, 0),
        flagged(ismrmrd::NAVIGATOR, 0, 0),
        flagged(PHASE_CORRECTION, 1, 0),
        flagged(ismrmrd::NAVIGATOR, 0, 1),
        flagged(DUMMY, 0, 0),
    ];
    for number in 0..4 * HEIGHT {
        let mut readout = line(number / 4, number % 2, 0);
        readout.head.idx.repetition = (number / 2 % 2) as u16;
        readouts.push(readout);
    }
    let file = Written::scan(&plain_xml(), &readouts);
    let stored = file.open().scan().unwrap();

    let all = stored.navigators().unwrap();
    let purposes: Vec<ReadoutPurpose> = all.iter().map(|navigator| navigator.readout.purpose).collect();
    assert_eq!(purposes, [ReadoutPurpose::PhaseCorrection, ReadoutPurpose::Navigator].repeat(2));
    let images_of = |number: usize| [REP, SLICE].map(|axis| all[number].readout.block.range(axis));
    assert_eq!(images_of(2), [0..2, 1..2]);
    assert_eq!(images_of(3), [1..2, 0..2]);

    let numbers =
        |part: &Acquisition| Vec::from_iter(part.navigators().unwrap().iter().map(|found| found.readout.number));
    let by_part: Vec<Vec<usize>> = parts(&stored, &[]).iter().map(numbers).collect();
    assert_eq!(by_part, [[0, 1], [0, 3], [1, 2], [2, 3]]);
}

#[test]
fn a_correction_finds_the_readouts_and_the_navigators_of_its_slice() {
    let mut readouts: Vec<Readout> = (0..3).map(|slice| line(0, slice, 0)).collect();
    for readout in &mut readouts {
        readout.flag(PHASE_CORRECTION);
    }
    readouts.extend((0..3 * HEIGHT).map(|number| line(number / 3, number % 3, number % 3)));
    let file = Written::scan(&plain_xml(), &readouts);

    let (sender, receiver) = mpsc::channel();
    let correction = move |scan: Acquisition| {
        let slice = scan.kspace.to_vec()?[0].im as u16;
        let of_readouts = Vec::from_iter(scan.readouts().iter().map(|readout| readout.counters.slice));
        let of_navigators = Vec::from_iter(scan.navigators()?.iter().map(|found| found.readout.counters.slice));
        assert_eq!(of_readouts, [slice; HEIGHT]);
        assert_eq!(of_navigators, [slice]);
        sender.send(slice).unwrap();
        Ok(scan)
    };
    Reconstruction::default().correction(correction).run(file.load()).unwrap();
    assert_eq!(BTreeSet::from_iter(receiver.try_iter()), BTreeSet::from([0, 1, 2]));
}

#[test]
fn a_navigator_has_its_samples_as_they_were_measured() {
    let samples: Vec<Complex32> = (0..15).map(|number| Complex32::new(number as f32, -1.0)).collect();
    let mut navigator = Readout::new(samples, 3);
    navigator.flag(ismrmrd::NAVIGATOR);
    navigator.flag(ismrmrd::REVERSED);
    navigator.head.discard_pre = 1;
    let file = Written::scan(&plain_xml(), &[whole_slice(), vec![navigator]].concat());

    let found = file.load().navigators().unwrap().remove(0);
    let expected = NDArray::from_fn([3, 4], |i| Complex32::new((5 * i[0] + i[1] + 1) as f32, -1.0)).unwrap();
    assert_eq!(found.samples.shape(), expected.shape());
    assert_eq!(found.samples.to_vec().unwrap(), expected.to_vec().unwrap());
    assert_eq!(found.centre_sample, 1);
    assert!(found.readout.is_reversed);
}

#[test]
fn a_damaged_navigator_fails_only_when_it_is_read() {
    let mut navigator = line(0, 0, 0);
    navigator.flag(PHASE_CORRECTION);
    navigator.samples.pop();
    let file = Written::scan(&plain_xml(), &[whole_slice(), vec![navigator]].concat());
    let error = file.load().navigators().unwrap_err().to_string();
    assert!(error.contains("scan.h5") && error.contains("readout 6 has 30 numbers"), "{error}");
}

/// A readout's header with its timing, in the sequence of ISMRMRD's. The physiological time stamps have the type `Stamps`.
#[derive(H5Type)]
#[repr(C)]
struct TimedHead<Stamps: H5Type> {
    flags: u64,
    acquisition_time_stamp: u32,
    physiology_time_stamp: Stamps,
    number_of_samples: u16,
    active_channels: u16,
    discard_pre: u16,
    discard_post: u16,
    center_sample: u16,
    encoding_space_ref: u16,
    trajectory_dimensions: u16,
    sample_time_us: f32,
    position: [f32; 3],
    read_dir: [f32; 3],
    phase_dir: [f32; 3],
    slice_dir: [f32; 3],
    idx: Counters,
}

#[derive(H5Type)]
#[repr(C)]
struct TimedRow<Stamps: H5Type> {
    head: TimedHead<Stamps>,
    traj: VarLenArray<f32>,
    data: VarLenArray<f32>,
}

/// A slice whose line `y` has the time stamp `1000 + y`, and the dwell time at `y` in `dwell_times`.
fn timed_slice<Stamps: H5Type + Copy>(stamps: Stamps, dwell_times: [f32; HEIGHT]) -> Written {
    let row = |(y, Readout { head, samples, .. }): (usize, Readout)| TimedRow {
        head: TimedHead {
            flags: head.flags,
            acquisition_time_stamp: 1000 + y as u32,
            physiology_time_stamp: stamps,
            number_of_samples: head.number_of_samples,
            active_channels: head.active_channels,
            discard_pre: 0,
            discard_post: 0,
            center_sample: head.center_sample,
            encoding_space_ref: 0,
            trajectory_dimensions: 0,
            sample_time_us: dwell_times[y],
            position: head.position,
            read_dir: head.read_dir,
            phase_dir: head.phase_dir,
            slice_dir: head.slice_dir,
            idx: head.idx,
        },
        traj: VarLenArray::from_slice(&[]),
        data: VarLenArray::from_slice(bytemuck::cast_slice(&samples)),
    };
    let rows: Vec<TimedRow<Stamps>> = whole_slice().into_iter().enumerate().map(row).collect();
    Written::new(|file| {
        let xml: VarLenUnicode = plain_xml().parse().unwrap();
        let group = file.create_group("dataset").unwrap();
        group.new_dataset_builder().with_data(&[xml]).create("xml").unwrap();
        group.new_dataset_builder().with_data(&rows[..]).create("data").unwrap();
    })
}

#[test]
fn each_readout_has_its_timing() {
    let readouts = timed_slice([7u32, 8, 9], [2.5, 5.0, 0.0, -1.0, f32::NAN, f32::INFINITY]).load().readouts();
    let dwell_times: Vec<Option<f32>> = readouts.iter().map(|readout| readout.dwell_time_us).collect();
    assert_eq!(dwell_times, [Some(2.5), Some(5.0), None, None, None, None]);
    assert!(readouts.iter().map(|readout| readout.time_stamp).eq(1000..1006));
    assert!(readouts.iter().all(|readout| readout.physiology_time_stamps == [7, 8, 9]));
}

#[test]
fn timing_that_is_absent_or_of_another_form_leaves_the_scan_readable() {
    let kspace_of = |path: &Path| Acquisition::load(path).unwrap().kspace.to_vec().unwrap();
    let timed = timed_slice([7u32, 8, 9], [2.5; HEIGHT]);
    for file in [Written::scan(&plain_xml(), &whole_slice()), timed_slice([7u32; 8], [2.5; HEIGHT])] {
        assert_eq!(kspace_of(&file.path), kspace_of(&timed.path));
        let readout = file.load().readouts().remove(0);
        assert_eq!(readout.dwell_time_us, None);
        assert_eq!(readout.physiology_time_stamps, [0; 3]);
    }
}
