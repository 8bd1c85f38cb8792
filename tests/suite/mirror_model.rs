//! Random reads and writes through every route, against a plain vector and a record of which side is current.

use larmor::ops::Kernel;
use larmor::{Device, NDArray, SyncSource, TextureKind};

use crate::support::*;

const SHAPE: [usize; 2] = [5, 7];

#[derive(Default)]
struct Model {
    values: Vec<u32>,
    /// Whether each copy is current. Zeros that were never written are free everywhere.
    host: bool,
    buffer: bool,
    texture: bool,
    written: bool,
    uploads: u64,
    downloads: u64,
}

impl Model {
    fn need_host(&mut self) {
        self.downloads += u64::from(self.written && !self.host);
        // The texture reaches the host through the buffer.
        self.buffer |= self.written && !self.host;
        self.host = true;
    }

    fn need_buffer(&mut self) {
        self.uploads += u64::from(self.written && !self.buffer && !self.texture);
        self.buffer = true;
    }

    fn need_texture(&mut self) {
        if !self.texture {
            self.need_buffer();
        }
        self.texture = true;
    }

    fn only(&mut self, [host, buffer, texture]: [bool; 3]) {
        (self.host, self.buffer, self.texture, self.written) = (host, buffer, texture, true);
    }
}

fn kernel(gpu: &Device, declarations: &str, body: &str) -> Kernel {
    let main = "@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3<u32>)";
    Kernel::new(gpu, &format!("{declarations} {main} {{ {body} }}")).unwrap()
}

#[test]
fn no_read_is_stale_and_no_transfer_is_needless() {
    let gpu = fresh_gpu();
    let read_texture = kernel(
        &gpu,
        "@group(0) @binding(0) var image: texture_2d<u32>; @group(0) @binding(1) var<storage, read_write> seen: array<u32>;",
        "seen[id.y * 7u + id.x] = textureLoad(image, id.xy, 0).x;",
    );
    let write_texel = kernel(
        &gpu,
        "@group(0) @binding(0) var image: texture_storage_2d<r32uint, write>; @group(0) @binding(1) var<uniform> p: vec2<u32>;",
        "textureStore(image, vec2(p.x % 7u, p.x / 7u), vec4(p.y));",
    );
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut array = NDArray::<u32>::zeros(SHAPE).unwrap().on(&gpu);
        let (mut model, before) = (Model { values: vec![0; 35], ..Model::default() }, gpu.counters());
        for step in 0..60 {
            let (place, value, case) = (random.usize(..35), random.u32(1..1000), format!("seed {seed}, step {step}"));
            let (row, column) = (place / 7, place % 7);
            match random.u8(..10) {
                0 => {
                    model.need_host();
                    let reversed_row = array.view().index_axis(0, row).unwrap().flip(0).unwrap().to_vec().unwrap();
                    assert!(reversed_row.iter().rev().eq(&model.values[7 * row..][..7]), "{case}");
                }
                1 => {
                    array.view_mut().transpose().unwrap().host_mut().unwrap()[[column, row]] = value;
                    model.need_host();
                    model.only([true, false, false]);
                    model.values[place] = value;
                }
                2 => {
                    model.need_buffer();
                    model.downloads += 1;
                    assert_eq!((&array + 0).eval().unwrap().to_vec().unwrap(), model.values, "{case}");
                }
                3 => {
                    array.update(|x| x + value).unwrap();
                    model.need_buffer();
                    model.only([false, true, false]);
                    model.values.iter_mut().for_each(|x| *x += value);
                }
                4 => {
                    array.assign(value).unwrap();
                    model.only([false, true, false]);
                    model.values.fill(value);
                }
                5 => {
                    array.view_mut().index_axis(1, column).unwrap().assign(value).unwrap();
                    model.need_buffer();
                    model.only([false, true, false]);
                    model.values.iter_mut().skip(column).step_by(7).for_each(|x| *x = value);
                }
                6 => {
                    let mut seen = NDArray::<u32>::zeros(SHAPE).unwrap();
                    read_texture.launch().read("image", &array).write("seen", &mut seen).run([7, 5]).unwrap();
                    model.need_texture();
                    model.downloads += 1;
                    assert_eq!(seen.to_vec().unwrap(), model.values, "{case}");
                }
                7 => {
                    write_texel.launch().write("image", &mut array).parameters(&[place as u32, value]).run(1).unwrap();
                    model.need_texture();
                    model.only([false, false, true]);
                    model.values[place] = value;
                }
                8 => {
                    array.upload_texture(TextureKind::D2).unwrap();
                    model.need_texture();
                }
                _ => {
                    let (source, is_current) = if random.bool() {
                        (SyncSource::Buffer, model.buffer)
                    } else {
                        (SyncSource::Texture, model.texture)
                    };
                    assert_eq!(array.sync_from(source).is_ok(), is_current, "{case}");
                    if is_current {
                        model.need_host();
                    }
                }
            }
            let spent = gpu.counters().since(&before);
            assert_eq!((spent.uploads, spent.downloads), (model.uploads, model.downloads), "{case}");
        }
        assert_eq!(array.to_vec().unwrap(), model.values, "seed {seed}");
    }
}
