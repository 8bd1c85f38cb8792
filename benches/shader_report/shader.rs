//! A compute shader in naga's representation, which both compilers' inputs are made from.

use std::path::Path;

use naga::back::spv;
use naga::compact::{KeepUnused, compact};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{EntryPoint, Module};

use crate::Result;

pub struct Shader {
    pub module: Module,
    pub info: ModuleInfo,
}

impl Shader {
    /// Parses a WGSL file with one entry point, and drops what that entry point does not use.
    pub fn read(path: &Path) -> Result<Self> {
        let code = std::fs::read_to_string(path)?;
        let mut module = naga::front::wgsl::parse_str(&code).map_err(|error| error.emit_to_string(&code))?;
        if module.entry_points.len() != 1 {
            return Err(format!("{} entry points instead of 1", module.entry_points.len()).into());
        }

        // Compaction needs a valid module, and renumbers what validation describes.
        let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
        validator.validate(&module).map_err(|error| error.emit_to_string(&code))?;
        compact(&mut module, KeepUnused::No);
        let info = validator.validate(&module)?;
        Ok(Self { module, info })
    }

    pub fn entry_point(&self) -> &EntryPoint {
        &self.module.entry_points[0]
    }

    /// The SPIR-V that wgpu-hal makes, with its checks on, for a Vulkan 1.3 device with `robustBufferAccess2`.
    pub fn spirv(&self) -> Result<Vec<u32>> {
        let options = spv::Options {
            lang_version: (1, 6),
            flags: spv::WriterFlags::LABEL_VARYINGS | spv::WriterFlags::FORCE_POINT_SIZE,
            bounds_check_policies: BoundsCheckPolicies {
                index: BoundsCheckPolicy::Restrict,
                buffer: BoundsCheckPolicy::Unchecked,
                image_load: BoundsCheckPolicy::Unchecked,
                binding_array: BoundsCheckPolicy::Unchecked,
            },
            force_loop_bounding: true,
            emit_int_div_checks: true,
            // larmor turns this off for its built-in kernels.
            zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
            ..Default::default()
        };
        Ok(spv::write_vec(&self.module, &self.info, &options, None)?)
    }
}
