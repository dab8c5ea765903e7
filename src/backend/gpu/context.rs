//! A wgpu device at WebGPU's default limits, with its failures turned into errors.

use std::sync::{Arc, OnceLock};

use futures_channel::oneshot;

use crate::error::{Error, ErrorCode, Result, bail};

pub struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    adapter: wgpu::AdapterInfo,
    /// wgpu reports failures by callback. After the first, no result can be trusted.
    failure: Arc<OnceLock<Error>>,
}

impl Context {
    pub async fn open(allow_software: bool) -> Result<Self> {
        // wgpu would panic where a host has no WebGPU at all.
        if cfg!(target_arch = "wasm32") && !wgpu::util::is_browser_webgpu_supported().await {
            bail!(DeviceUnavailable, "there is no WebGPU adapter");
        }
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(descriptor.with_env());
        let wanted = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let Ok(adapter) = instance.request_adapter(&wanted).await else {
            bail!(DeviceUnavailable, "there is no WebGPU adapter");
        };
        let info = adapter.get_info();
        if info.device_type == wgpu::DeviceType::Cpu && !allow_software {
            bail!(DeviceUnavailable, "the only WebGPU adapter is a software one");
        }
        let (device, queue) =
            adapter.request_device(&wgpu::DeviceDescriptor::default()).await.map_err(|error| {
                ErrorCode::DeviceUnavailable.because(format_args!("the GPU did not open: {error}"))
            })?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => {
                    ErrorCode::OutOfMemory.because("the GPU is out of memory")
                }
                error => failed(error),
            });
        }));
        device.set_device_lost_callback(move |_, message| {
            on_loss.get_or_init(|| failed(format_args!("the device was lost. {message}")));
        });
        Ok(Self { device, queue, adapter: info, failure })
    }

    pub fn name(&self) -> String {
        let name = if self.adapter.name.is_empty() { "WebGPU" } else { &self.adapter.name };
        let software = self.adapter.device_type == wgpu::DeviceType::Cpu;
        format!("{name}{}", if software { ", a software driver" } else { "" })
    }

    pub fn max_binding_bytes(&self) -> usize {
        self.device.limits().max_storage_buffer_binding_size as usize
    }

    pub fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(LEAST_BYTES) as u64,
            usage: usage | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        })
    }

    pub fn storage(&self, bytes: usize) -> wgpu::Buffer {
        self.buffer(bytes, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC)
    }

    pub fn upload<T: bytemuck::Pod>(&self, items: &[T]) -> wgpu::Buffer {
        let buffer = self.storage(size_of_val(items));
        self.write(&buffer, 0, items);
        // Writes wait in staging memory until the next submission.
        self.queue.submit([]);
        buffer
    }

    pub fn write<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer, offset: usize, items: &[T]) {
        self.queue.write_buffer(buffer, offset as u64, bytemuck::cast_slice(items));
    }

    pub fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    /// A mark after the work submitted so far.
    pub fn fence(&self) -> Fence {
        let submission = self.queue.submit([]);
        let (sender, done) = oneshot::channel();
        self.queue.on_submitted_work_done(move || _ = sender.send(()));
        Fence { submission, done }
    }

    pub async fn wait(&self, Fence { submission, done }: Fence) -> Result<()> {
        self.receive(submission, done).await
    }

    /// Waits for all work, then copies the start of a mappable buffer.
    pub async fn map<T: bytemuck::Pod>(
        &self,
        buffer: &wgpu::Buffer,
        bytes: usize,
    ) -> Result<Vec<T>> {
        let (sender, mapped) = oneshot::channel();
        buffer
            .map_async(wgpu::MapMode::Read, ..bytes as u64, move |result| _ = sender.send(result));
        self.receive(None, mapped).await?.map_err(failed)?;
        let view = buffer.get_mapped_range(..bytes as u64).map_err(failed)?;
        let items = bytemuck::pod_collect_to_vec(&view[..]);
        drop(view);
        buffer.unmap();
        Ok(items)
    }

    /// Parts of buffers, each a start and a size in bytes, end to end.
    pub async fn gather<T: bytemuck::Pod>(
        &self,
        parts: &[(&wgpu::Buffer, usize, usize)],
    ) -> Result<Vec<T>> {
        let total = parts.iter().map(|&(.., bytes)| bytes).sum();
        let copy = self.buffer(total, wgpu::BufferUsages::MAP_READ);
        self.submit(|encoder| {
            let mut at = 0;
            for &(source, start, bytes) in parts.iter().filter(|&&(.., bytes)| bytes > 0) {
                encoder.copy_buffer_to_buffer(source, start as u64, &copy, at, bytes as u64);
                at += bytes as u64;
            }
        });
        self.map(&copy, total).await
    }

    async fn receive<T>(
        &self,
        submission_index: Option<wgpu::SubmissionIndex>,
        callback: oneshot::Receiver<T>,
    ) -> Result<T> {
        self.check()?;
        // Browsers run callbacks from their event loop, and cannot block.
        if cfg!(not(target_arch = "wasm32")) {
            self.device
                .poll(wgpu::PollType::Wait { submission_index, timeout: None })
                .map_err(failed)?;
        }
        let received = callback.await;
        self.check()?;
        received.map_err(failed)
    }

    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Drop for Context {
    /// Browsers would otherwise keep the buffers until a garbage collection.
    fn drop(&mut self) {
        self.device.destroy();
    }
}

/// A binding must hold at least one item, even where a kernel's variant never reads it.
const LEAST_BYTES: usize = 64;

pub struct Fence {
    submission: Option<wgpu::SubmissionIndex>,
    done: oneshot::Receiver<()>,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    ErrorCode::DeviceFailed.because(format_args!("the GPU failed: {cause}"))
}
