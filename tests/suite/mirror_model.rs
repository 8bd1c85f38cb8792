//! Random reads and writes through every route, against a plain vector and a record of which copies are current.

use larmor::ops::Kernel;
use larmor::{Device, NDArray, SyncSource, TextureKind};

use crate::support::*;

const ROWS: usize = 5;
const COLUMNS: usize = 7;
const LEN: usize = ROWS * COLUMNS;

/// Copies a texture of 7 columns to a buffer.
const READ_TEXTURE: &str = "
@group(0) @binding(0) var image: texture_2d<u32>;
@group(0) @binding(1) var<storage, read_write> seen: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    seen[id.y * 7u + id.x] = textureLoad(image, id.xy, 0).x;
}";

/// Sets element `p.x` of a texture of 7 columns to `p.y`.
const WRITE_TEXEL: &str = "
@group(0) @binding(0) var image: texture_storage_2d<r32uint, write>;
@group(0) @binding(1) var<uniform> p: vec2<u32>;
@compute @workgroup_size(1) fn main() {
    textureStore(image, vec2(p.x % 7u, p.x / 7u), vec4(p.y));
}";

/// Where an array has a copy of its elements.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Host,
    Buffer,
    Texture,
}

/// What the array should hold, and what its device should have counted.
#[derive(Default)]
struct Model {
    values: Vec<u32>,
    host_is_current: bool,
    buffer_is_current: bool,
    texture_is_current: bool,
    /// Zeros that were never written need no transfer.
    was_written: bool,
    uploads: u64,
    downloads: u64,
}

impl Model {
    fn need_host(&mut self) {
        if self.was_written && !self.host_is_current {
            self.downloads += 1;
            // The texture reaches the host through the buffer.
            self.buffer_is_current = true;
        }
        self.host_is_current = true;
    }

    fn need_buffer(&mut self) {
        if self.was_written && !self.buffer_is_current && !self.texture_is_current {
            self.uploads += 1;
        }
        self.buffer_is_current = true;
    }

    fn need_texture(&mut self) {
        if !self.texture_is_current {
            self.need_buffer();
        }
        self.texture_is_current = true;
    }

    /// Records a write to one copy, which makes the others stale.
    fn wrote(&mut self, side: Side) {
        self.host_is_current = side == Side::Host;
        self.buffer_is_current = side == Side::Buffer;
        self.texture_is_current = side == Side::Texture;
        self.was_written = true;
    }
}

/// An array and its model. Each method does one thing to both, and a read checks that they agree.
struct Trial {
    array: NDArray<u32>,
    model: Model,
    /// The seed and step, for messages.
    case: String,
}

impl Trial {
    fn new(gpu: &Device) -> Self {
        let array = NDArray::zeros([ROWS, COLUMNS]).unwrap().on(gpu);
        Self { array, model: Model { values: vec![0; LEN], ..Model::default() }, case: String::new() }
    }

    fn read_row_on_host(&mut self, row: usize) {
        self.model.need_host();
        let reversed_row = self.array.view().index_axis(0, row).unwrap().flip(0).unwrap().to_vec().unwrap();
        let expected = &self.model.values[COLUMNS * row..][..COLUMNS];
        assert!(reversed_row.iter().rev().eq(expected), "{}", self.case);
    }

    fn write_element_on_host(&mut self, place: usize, value: u32) {
        let mut transposed = self.array.view_mut().transpose().unwrap();
        transposed.host_mut().unwrap()[[place % COLUMNS, place / COLUMNS]] = value;
        self.model.need_host();
        self.model.wrote(Side::Host);
        self.model.values[place] = value;
    }

    fn read_in_expression(&mut self) {
        let seen = (&self.array + 0).eval().unwrap().to_vec().unwrap();
        self.model.need_buffer();
        self.model.downloads += 1;
        assert_eq!(seen, self.model.values, "{}", self.case);
    }

    fn add_to_all(&mut self, value: u32) {
        self.array.update(|x| x + value).unwrap();
        self.model.need_buffer();
        self.model.wrote(Side::Buffer);
        for element in &mut self.model.values {
            *element += value;
        }
    }

    fn overwrite_all(&mut self, value: u32) {
        self.array.assign(value).unwrap();
        self.model.wrote(Side::Buffer);
        self.model.values.fill(value);
    }

    fn overwrite_column(&mut self, column: usize, value: u32) {
        self.array.view_mut().index_axis(1, column).unwrap().assign(value).unwrap();
        self.model.need_buffer();
        self.model.wrote(Side::Buffer);
        for row in 0..ROWS {
            self.model.values[COLUMNS * row + column] = value;
        }
    }

    fn read_texture(&mut self, kernel: &Kernel) {
        let mut seen = NDArray::<u32>::zeros([ROWS, COLUMNS]).unwrap();
        kernel.launch().read("image", &self.array).write("seen", &mut seen).run([COLUMNS, ROWS]).unwrap();
        self.model.need_texture();
        self.model.downloads += 1;
        assert_eq!(seen.to_vec().unwrap(), self.model.values, "{}", self.case);
    }

    fn write_texel(&mut self, kernel: &Kernel, place: usize, value: u32) {
        kernel.launch().write("image", &mut self.array).parameters(&[place as u32, value]).run(1).unwrap();
        self.model.need_texture();
        self.model.wrote(Side::Texture);
        self.model.values[place] = value;
    }

    fn upload_texture(&mut self) {
        self.array.upload_texture(TextureKind::D2).unwrap();
        self.model.need_texture();
    }

    fn sync_from(&mut self, source: SyncSource) {
        let is_current =
            if source == SyncSource::Buffer { self.model.buffer_is_current } else { self.model.texture_is_current };
        assert_eq!(self.array.sync_from(source).is_ok(), is_current, "{}", self.case);
        if is_current {
            self.model.need_host();
        }
    }
}

#[test]
fn no_read_is_stale_and_no_transfer_is_needless() {
    let gpu = fresh_gpu();
    let read_texture = Kernel::new(&gpu, READ_TEXTURE).unwrap();
    let write_texel = Kernel::new(&gpu, WRITE_TEXEL).unwrap();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut trial = Trial::new(&gpu);
        let before = gpu.counters();
        for step in 0..60 {
            trial.case = format!("seed {seed}, step {step}");
            let place = random.usize(..LEN);
            let value = random.u32(1..1000);
            match random.u8(..10) {
                0 => trial.read_row_on_host(place / COLUMNS),
                1 => trial.write_element_on_host(place, value),
                2 => trial.read_in_expression(),
                3 => trial.add_to_all(value),
                4 => trial.overwrite_all(value),
                5 => trial.overwrite_column(place % COLUMNS, value),
                6 => trial.read_texture(&read_texture),
                7 => trial.write_texel(&write_texel, place, value),
                8 => trial.upload_texture(),
                _ => trial.sync_from(if random.bool() { SyncSource::Buffer } else { SyncSource::Texture }),
            }

            let spent = gpu.counters().since(&before);
            assert_eq!(spent.uploads, trial.model.uploads, "{}", trial.case);
            assert_eq!(spent.downloads, trial.model.downloads, "{}", trial.case);
        }
        assert_eq!(trial.array.to_vec().unwrap(), trial.model.values, "seed {seed}");
    }
}
