//! Compiles variants once each, and binds dispatches to buffers.

use std::collections::HashMap;

use super::compile::{Dispatch, Resource};
use super::kernel::Variant;

/// The size of the uniform that says whose turn it is.
const TURN_BYTES: u64 = 4;

pub struct Pipelines {
    device: wgpu::Device,
    batch_layout: wgpu::BindGroupLayout,
    compiled: HashMap<Variant, (wgpu::ComputePipeline, wgpu::BindGroupLayout)>,
}

pub struct Bound {
    pub pipeline: wgpu::ComputePipeline,
    pub resources: wgpu::BindGroup,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let (uniform, read) = (wgpu::BufferBindingType::Uniform, storage(false));
        let batch_layout = layout(device, [uniform, uniform, read, read]);
        Self { device: device.clone(), batch_layout, compiled: HashMap::new() }
    }

    /// Group 0 of `shaders/lib/batch.wgsl`, with the turn read from `turn_offset`.
    pub fn bind_batch(&self, buffers: [&wgpu::Buffer; 4], turn_offset: u64) -> wgpu::BindGroup {
        let mut bindings = buffers.map(wgpu::Buffer::as_entire_buffer_binding);
        (bindings[0].offset, bindings[0].size) = (turn_offset, wgpu::BufferSize::new(TURN_BYTES));
        bind(&self.device, &self.batch_layout, bindings)
    }

    pub fn bind(
        &mut self,
        dispatch: &Dispatch,
        buffers: &HashMap<Resource, wgpu::Buffer>,
    ) -> Bound {
        let device = &self.device;
        let (pipeline, own_layout) =
            self.compiled.entry(dispatch.variant.clone()).or_insert_with_key(|variant| {
                let own_layout =
                    layout(device, variant.kernel.writes().iter().copied().map(storage));
                (pipeline(device, variant, [&self.batch_layout, &own_layout]), own_layout)
            });
        let bindings = dispatch.resources.iter().map(|key| buffers[key].as_entire_buffer_binding());
        Bound { pipeline: pipeline.clone(), resources: bind(device, own_layout, bindings) }
    }
}

fn storage(written: bool) -> wgpu::BufferBindingType {
    wgpu::BufferBindingType::Storage { read_only: !written }
}

fn layout(
    device: &wgpu::Device,
    types: impl IntoIterator<Item = wgpu::BufferBindingType>,
) -> wgpu::BindGroupLayout {
    let entries = types.into_iter().zip(0..).map(|(ty, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    });
    let entries = &entries.collect::<Vec<_>>();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

fn bind<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    buffers: impl IntoIterator<Item = wgpu::BufferBinding<'a>>,
) -> wgpu::BindGroup {
    let entries = buffers.into_iter().zip(0..).map(|(buffer, binding)| wgpu::BindGroupEntry {
        binding,
        resource: wgpu::BindingResource::Buffer(buffer),
    });
    let entries = &entries.collect::<Vec<_>>();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

fn pipeline(
    device: &wgpu::Device,
    variant: &Variant,
    layouts: [&wgpu::BindGroupLayout; 2],
) -> wgpu::ComputePipeline {
    let name = format!("{:?}", variant.kernel);
    let label = Some(name.as_str());
    let source = wgpu::ShaderSource::Wgsl(variant.source().into());
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label,
        bind_group_layouts: &layouts.map(Some),
        immediate_size: 0,
    });
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&layout),
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    })
}
