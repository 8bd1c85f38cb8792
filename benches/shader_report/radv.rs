//! AMD's figures, from the ACO compiler in Mesa's RADV driver, on a null device that compiles and cannot run.

use std::ffi::{CStr, CString};

use ash::khr::pipeline_executable_properties as executable_properties;
use ash::vk;
use naga::AddressSpace;

use crate::Result;
use crate::shader::Shader;

/// The chip of a Radeon RX 6800.
const FAMILY: &str = "navi21";

#[derive(Clone, Copy)]
pub struct Usage {
    pub vgprs: u64,
    /// Vector and scalar registers together.
    pub spilled_registers: u64,
    /// Spills and private arrays in memory, for a whole wave.
    pub scratch_bytes: u64,
    pub lds_bytes: u64,
    pub instructions: u64,
}

/// No Vulkan object is ever destroyed, because the report is short-lived.
pub struct Radv {
    device: ash::Device,
    executables: executable_properties::Device,
    /// Keeps the Vulkan loader in memory.
    _entry: ash::Entry,
}

impl Radv {
    /// # Safety
    /// No other thread may be running, because this sets environment variables.
    pub unsafe fn open() -> Result<Self> {
        // SAFETY: the caller has no other thread.
        unsafe {
            std::env::set_var("RADV_FORCE_FAMILY", FAMILY);
            std::env::set_var("MESA_SHADER_CACHE_DISABLE", "true");
            std::env::set_var("NODEVICE_SELECT", "1");
        }

        // SAFETY: the system's Vulkan loader is trusted, and `Self` keeps it loaded.
        let entry = unsafe { ash::Entry::load() }?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let description = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the description asks for no layer or extension.
        let instance = unsafe { entry.create_instance(&description, None) }?;

        let device = create_device(&instance, find_null_device(&instance)?)?;
        let executables = executable_properties::Device::new(&instance, &device);
        Ok(Self { device, executables, _entry: entry })
    }

    pub fn compile(&self, shader: &Shader) -> Result<Usage> {
        let executable = vk::PipelineExecutableInfoKHR::default().pipeline(self.create_pipeline(shader)?);
        // SAFETY: the pipeline captured its statistics, and a compute pipeline has an executable 0.
        let statistics = unsafe { self.executables.get_pipeline_executable_statistics(&executable) }?;
        Ok(Usage {
            vgprs: statistic(&statistics, c"VGPRs")?,
            spilled_registers: statistic(&statistics, c"Spilled VGPRs")? + statistic(&statistics, c"Spilled SGPRs")?,
            scratch_bytes: statistic(&statistics, c"Scratch size")?,
            lds_bytes: statistic(&statistics, c"LDS size")?,
            instructions: statistic(&statistics, c"Instructions")?,
        })
    }

    fn create_pipeline(&self, shader: &Shader) -> Result<vk::Pipeline> {
        let spirv = shader.spirv()?;
        let description = vk::ShaderModuleCreateInfo::default().code(&spirv);
        // SAFETY: naga wrote the SPIR-V from a validated module.
        let module = unsafe { self.device.create_shader_module(&description, None) }?;

        let name = CString::new(shader.entry_point().name.as_str())?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&name);
        let description = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(stage)
            .layout(self.create_layout(shader)?);
        // SAFETY: the module has this entry point, and the layout has every binding that it uses.
        let pipelines =
            unsafe { self.device.create_compute_pipelines(vk::PipelineCache::null(), &[description], None) };
        Ok(pipelines.map_err(|(_, error)| error)?[0])
    }

    fn create_layout(&self, shader: &Shader) -> Result<vk::PipelineLayout> {
        let bindings = bindings(shader)?;
        let description = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: naga's validation found the binding numbers distinct.
        let sets = [unsafe { self.device.create_descriptor_set_layout(&description, None) }?];

        let description = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
        // SAFETY: the set's layout belongs to this device.
        Ok(unsafe { self.device.create_pipeline_layout(&description, None) }?)
    }
}

fn find_null_device(instance: &ash::Instance) -> Result<vk::PhysicalDevice> {
    // SAFETY: the instance is alive.
    for adapter in unsafe { instance.enumerate_physical_devices() }? {
        // SAFETY: the adapter belongs to the instance.
        let properties = unsafe { instance.get_physical_device_properties(adapter) };
        let name = properties.device_name_as_c_str()?.to_string_lossy().to_lowercase();
        if name.contains(FAMILY) {
            return Ok(adapter);
        }
    }
    Err(format!("Vulkan has no {FAMILY} device; `make packages` installs mesa-vulkan-drivers").into())
}

/// A device with the robust buffer access that wgpu enables, since that changes the code.
fn create_device(instance: &ash::Instance, adapter: vk::PhysicalDevice) -> Result<ash::Device> {
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions = [executable_properties::NAME.as_ptr(), ash::ext::robustness2::NAME.as_ptr()];
    let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
    let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(true);
    let mut statistics =
        vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default().pipeline_executable_info(true);
    let description = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .enabled_features(&features)
        .push_next(&mut robustness)
        .push_next(&mut statistics);
    // SAFETY: the adapter belongs to the instance, and the extensions' names are static.
    Ok(unsafe { instance.create_device(adapter, &description, None) }?)
}

/// The shader's buffers as larmor binds them: in group 0, and uniforms with a dynamic offset.
fn bindings(shader: &Shader) -> Result<Vec<vk::DescriptorSetLayoutBinding<'static>>> {
    let mut bindings = Vec::new();
    for (_, variable) in shader.module.global_variables.iter() {
        let Some(slot) = &variable.binding else { continue };
        let descriptor_type = match (slot.group, variable.space) {
            (0, AddressSpace::Uniform) => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
            (0, AddressSpace::Storage { .. }) => vk::DescriptorType::STORAGE_BUFFER,
            _ => return Err(format!("{slot:?} is not a buffer in group 0").into()),
        };
        let binding = vk::DescriptorSetLayoutBinding::default()
            .binding(slot.binding)
            .descriptor_type(descriptor_type)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE);
        bindings.push(binding);
    }
    Ok(bindings)
}

fn statistic(statistics: &[vk::PipelineExecutableStatisticKHR], name: &CStr) -> Result<u64> {
    for statistic in statistics {
        if statistic.name_as_c_str()? == name && statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
            // SAFETY: the format says that this is the union's field.
            return Ok(unsafe { statistic.value.u64 });
        }
    }
    Err(format!("RADV has no statistic {name:?}").into())
}
