//! Generates the WGSL of sampling and of its adjoint.
//!
//! A *side* is one sampled axis of the image, and a *tap* is one of the pixels around a point.

use super::lookup::{COORDINATES, IMAGE, INDICES, Lookup, OPERANDS, VALUES};
use super::sampler::{Filter, Sampler};
use crate::device::Texel;
use crate::ops::border::BORDER_WGSL;
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::{LoopNest, Stride, Word};
use crate::ops::wgsl::emit;
use crate::{Result, TextureKind};

/// The place of the peaks' stride in a loop of the adjoint, after those of the lookup.
const PEAKS: usize = OPERANDS;

/// How a kernel finds the point that each value comes from.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct PointFinder {
    sampler: Sampler,
    loops: LoopNest,
    sides: Vec<SideParameters>,
}

/// Where the numbers of one [side](super::lookup::Side) are among the parameters.
#[derive(PartialEq, Eq, Hash)]
struct SideParameters {
    len: Word,
    stride: Stride,
    /// The side's step and start, each a fixed-point number with its low word first.
    step: [Word; 2],
    start: [Word; 2],
    /// How far this side's coordinate is from a point's first, if there are coordinates.
    coordinate: Option<Stride>,
}

impl PointFinder {
    /// Gives `kernel` the lookup's coordinates and numbers, with the strides of `more` operands after its usual ones.
    pub fn new(kernel: &mut KernelBuilder, sampler: Sampler, lookup: &Lookup, more: &[&[isize]]) -> Result<Self> {
        if let Some(coordinates) = lookup.coordinates {
            kernel.input("coordinates", coordinates)?;
        }
        let parameters = &mut kernel.parameters;
        let loops = parameters.loops(&lookup.loops(|_| true, more), OPERANDS + more.len());
        let mut sides = Vec::new();
        for (number, side) in lookup.sides.iter().enumerate() {
            sides.push(SideParameters {
                len: parameters.word(side.len as u32),
                stride: parameters.stride(side.stride),
                step: [side.step, side.step >> 32].map(|half| parameters.word(half as u32)),
                start: [side.start, side.start >> 32].map(|half| parameters.word(half as u32)),
                coordinate: lookup.coordinates.map(|_| parameters.stride(number as isize * lookup.coordinate_step())),
            });
        }
        Ok(Self { sampler, loops, sides })
    }

    /// Opens `visit`, defines `point0` and so on, and returns the operands' offsets.
    fn start_visit(&self, code: &mut String) -> Vec<String> {
        let border = self.sampler.border.number();
        code.push_str(BORDER_WGSL);
        code.push_str(include_str!("../../../shaders/sample.wgsl"));
        emit!(code, "const IS_NEAREST = {};\nconst BORDER = {border}u;", self.sampler.filter == Filter::Nearest);
        emit!(code, "fn visit(index: u32) {{");
        let offsets = self.loops.emit_offsets(code, "index");
        for (number, side) in self.sides.iter().enumerate() {
            let [step, start] = [side.step, side.start].map(|[low, high]| format!("vec2({low}, {high})"));
            let coordinate = match side.coordinate {
                Some(place) => {
                    format!("load_coordinates(params.coordinates_start + {} + {place})", offsets[COORDINATES])
                }
                None => "0.0".into(),
            };
            emit!(code, "let point{number} = locate({}, {step}, {start}, {coordinate});", offsets[INDICES + number]);
        }
        offsets
    }

    /// Writes a statement for each tap, which runs if its `weight` is not 0.
    ///
    /// `statement` makes that from the WGSL for the pixel's index along each side, and for its offset.
    fn emit_taps(&self, code: &mut String, statement: impl Fn(&[String], &str) -> String) {
        for (number, side) in self.sides.iter().enumerate() {
            emit!(code, "let pair{number} = around(point{number}, {});", side.len);
        }
        for corner in 0..1 << self.sides.len() {
            let of_each_side = |field: &str| -> Vec<String> {
                (0..self.sides.len()).map(|side| format!("pair{side}.{field}[{}]", corner >> side & 1)).collect()
            };
            let pixels = of_each_side("pixels");
            let weight = of_each_side("weights").join(" * ");
            let offsets: Vec<String> =
                pixels.iter().zip(&self.sides).map(|(pixel, side)| format!("{pixel} * {}", side.stride)).collect();
            let statement = statement(&pixels, &offsets.join(" + "));
            emit!(code, "{{ let weight = {weight}; if weight != 0.0 {{ {statement} }} }}");
        }
    }
}

/// Where the image is read from.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum ImageStorage {
    Buffer,
    Texture {
        kind: TextureKind,
        /// Which of the lookup's sides the texture's `x`, `y` and `z` are.
        sides: Vec<usize>,
    },
}

/// The kernel that samples, with a thread for each value.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ReadKernel {
    pub points: PointFinder,
    pub texel: Texel,
    pub storage: ImageStorage,
}

impl Recipe for ReadKernel {
    fn label(&self) -> &'static str {
        "sample"
    }

    fn wgsl(&self) -> String {
        let mut code = String::new();
        let offsets = self.points.start_visit(&mut code);
        let element = self.texel.wgsl_element_type();
        emit!(code, "var sum = {element}();");
        match &self.storage {
            ImageStorage::Buffer => self.points.emit_taps(&mut code, |_, pixel| {
                format!("sum += weight * load_image(params.image_start + {} + {pixel});", offsets[IMAGE])
            }),
            ImageStorage::Texture { kind, sides } => {
                emit!(code, "let layer = ({}) / params.layer_len;", offsets[IMAGE]);
                if self.points.sampler.filter == Filter::Hardware {
                    self.emit_filtered(&mut code, *kind, sides);
                } else {
                    self.emit_texel_loads(&mut code, *kind, sides);
                }
            }
        }
        emit!(code, "store_output(params.output_start + {}, sum);\n}}", offsets[VALUES]);
        code
    }
}

impl ReadKernel {
    /// Writes the code that loads each tap from the texture, and adds them up in `sum`.
    fn emit_texel_loads(&self, code: &mut String, kind: TextureKind, sides: &[usize]) {
        let channels = self.texel.wgsl_channels();
        let texel = format!("textureLoad(image, {}, 0).{channels}", kind.wgsl_address());
        self.points.emit_taps(code, |pixels, _| {
            let at = [0, 1, 2].map(|place| sides.get(place).map_or("layer", |&side| &pixels[side]));
            format!("let at = vec3({}); sum += weight * {texel};", at.join(", "))
        });
    }

    /// Writes the code that has the texture units interpolate, into `sum`.
    fn emit_filtered(&self, code: &mut String, kind: TextureKind, sides: &[usize]) {
        for &side in sides {
            emit!(code, "let at{side} = for_sampler(point{side}, {});", self.points.sides[side].len);
        }
        let at: Vec<String> = sides.iter().map(|side| format!("at{side}.x")).collect();
        let weights: Vec<String> = sides.iter().map(|side| format!("at{side}.y")).collect();
        let layer = if kind == TextureKind::D2Array { "layer, " } else { "" };
        let sample = format!("textureSampleLevel(image, units, vec{}({}), {layer}0.0)", at.len(), at.join(", "));
        let channels = self.texel.wgsl_channels();
        emit!(code, "let weight = {};", weights.join(" * "));
        emit!(code, "if weight != 0.0 {{ sum = weight * {sample}.{channels}; }}");
    }
}

/// The adjoint's kernel. A thread divides one value by the peak of its image, and adds it to the fixed-point sums of
/// its taps.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SpreadKernel {
    /// Finds each thread's point. Its loops have the strides of the peaks too.
    pub points: PointFinder,
    pub is_complex: bool,
    /// The plane of the sums that counts the values which are not finite.
    pub flags_plane: usize,
}

impl Recipe for SpreadKernel {
    fn label(&self) -> &'static str {
        "spread"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../shaders/spread.wgsl").to_owned();
        let offsets = self.points.start_visit(&mut code);
        emit!(code, "let value = load_warped(params.warped_start + {});", offsets[VALUES]);
        emit!(code, "let pair = {};", if self.is_complex { "value" } else { "vec2(value, 0.0)" });
        emit!(code, "let share = over_peak(pair, load_peaks({}));", offsets[PEAKS]);
        self.points.emit_taps(&mut code, |_, pixel| {
            let is_finite = "is_finite(pair.x) && is_finite(pair.y)";
            format!("add_shares({}u, {} + {pixel}, weight * share, {is_finite});", self.flags_plane, offsets[IMAGE])
        });
        emit!(code, "}}");
        code
    }
}
