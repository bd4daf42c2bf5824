//! One GPU, and the driver calls that run a kernel on it.

use std::ffi::{CString, c_int, c_void};
use std::path::Path;
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use crate::api::{Address, Api, Handle, HipProperties, Vendor};
use crate::{Buffer, Driver, Error, KernelInfo, Launch, Result};

const COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
const MAX_THREADS_PER_BLOCK: c_int = 0;
const NUM_REGS: c_int = 4;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
const JIT_ERROR_LOG_BUFFER_AND_SIZE: [c_int; 2] = [5, 6];
/// HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
const HIP_MARKERS: [usize; 3] = [1, 2, 3];
const DEFAULT_STREAM: Handle = null_mut();

/// Calls a driver function, and names it if it fails.
macro_rules! call {
    ($api:expr, $function:expr $(, $argument:expr)*) => {
        $api.check($function.name, ($function.pointer)($($argument),*))
    };
}

/// Runs on every way out of a scope. What it releases may be broken by then, so failures are ignored.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// The first GPU that the driver shows; `CUDA_VISIBLE_DEVICES` or `HIP_VISIBLE_DEVICES` picks another.
pub struct Gpu {
    api: Api,
    device: c_int,
    name: String,
    chip: String,
}

impl Gpu {
    pub fn open(driver: Driver) -> Result<Self> {
        Self::new(Api::load(driver, &driver.candidates())?)
    }

    pub fn open_at(driver: Driver, library: &Path) -> Result<Self> {
        Self::new(Api::load(driver, &[library.into()])?)
    }

    fn new(api: Api) -> Result<Self> {
        let mut count = 0;
        let mut device = 0;
        let mut name = [0; 256];
        // SAFETY: each pointer is to a local that is as large as the call writes.
        let chip = unsafe {
            let started = call!(api, api.common.init, 0);
            // Without a GPU, hipInit may fail with another status than the one that says so.
            let counted = call!(api, api.common.device_count, &mut count);
            if let Err(error @ Error::NoGpu(_)) = counted {
                return Err(error);
            }
            started.and(counted)?;
            if count == 0 {
                return Err(Error::NoGpu(api.driver));
            }
            call!(api, api.common.device, &mut device, 0)?;
            call!(api, api.common.device_name, name.as_mut_ptr(), name.len() as c_int, device)?;
            match &api.vendor {
                Vendor::Cuda(cuda) => {
                    let mut major = 0;
                    let mut minor = 0;
                    call!(api, cuda.attribute, &mut major, COMPUTE_CAPABILITY[0], device)?;
                    call!(api, cuda.attribute, &mut minor, COMPUTE_CAPABILITY[1], device)?;
                    format!("sm_{major}{minor}")
                }
                Vendor::Hip(hip, _) => {
                    let mut properties = HipProperties { before: [0; _], chip: [0; _], after: [0; _] };
                    call!(api, hip.properties, &mut properties, device)?;
                    // Features follow the name, as in gfx942:sramecc+:xnack-.
                    text(&properties.chip).split(':').next().unwrap_or_default().into()
                }
            }
        };
        Ok(Self { api, device, name: text(&name), chip })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `sm_90` or `gfx942`.
    pub fn chip(&self) -> &str {
        &self.chip
    }

    /// Uploads `buffers`, runs the kernel, downloads them again, and returns the kernel's time on the GPU.
    pub fn launch(&self, launch: &Launch, buffers: &mut [Buffer]) -> Result<Duration> {
        let kernel = launch.check(self.api.driver, &self.chip, buffers)?;
        let api = &self.api;
        // SAFETY: `device` is the driver's, and the context is used only between its retain and release.
        unsafe {
            match &api.vendor {
                Vendor::Hip(hip, _) => {
                    call!(api, hip.set_device, self.device)?;
                    self.launch_in_context(launch, &kernel, buffers)
                }
                // The primary context is shared with the rest of the process. If we are its only user,
                // releasing it also clears the error that a faulting kernel leaves.
                Vendor::Cuda(cuda) => {
                    let mut context = null_mut();
                    call!(api, cuda.retain_context, &mut context, self.device)?;
                    let _release = Finally(|| _ = call!(api, cuda.release_context, self.device));
                    call!(api, cuda.push_context, context)?;
                    let _pop = Finally(|| _ = call!(api, cuda.pop_context, &mut context));
                    self.launch_in_context(launch, &kernel, buffers)
                }
            }
        }
    }

    fn launch_in_context(
        &self,
        launch: &Launch,
        kernel: &KernelInfo,
        buffers: &mut [Buffer],
    ) -> Result<Duration> {
        let api = &self.api;
        let common = &self.api.common;
        let name = CString::new(launch.kernel).map_err(|error| Error::Code(error.to_string()))?;
        // PTX must end in a zero byte, and HIP may read the image until the module is unloaded.
        let image = [launch.code, &[0]].concat();
        let module = self.load(&image)?;
        // SAFETY: every handle and address comes from the driver and is released once, after its last use.
        // Each copy is as long as the host's buffer, and no longer than the allocation.
        unsafe {
            let _unload = Finally(|| _ = call!(api, common.unload, module));
            let mut function = null_mut();
            call!(api, common.kernel, &mut function, module, name.as_ptr())?;

            let mut addresses = Vec::new();
            let mut allocations = Vec::new();
            for buffer in &*buffers {
                let mut address: Address = 0;
                // CUDA refuses to allocate nothing.
                call!(api, common.allocate, &mut address, buffer.bytes.len().max(1))?;
                allocations.push(Finally(move || _ = call!(api, common.free, address)));
                addresses.push(address);
            }
            for (buffer, &address) in buffers.iter_mut().zip(&addresses) {
                for &(position, other) in &buffer.addresses {
                    buffer.bytes[position..][..8].copy_from_slice(&addresses[other].to_le_bytes());
                }
                if !buffer.bytes.is_empty() {
                    call!(api, common.upload, address, buffer.bytes.as_ptr(), buffer.bytes.len())?;
                }
            }

            let time =
                self.timed(|| self.start(function, launch, kernel, launch.pack(kernel, &addresses)))?;
            for (buffer, &address) in buffers.iter_mut().zip(&addresses) {
                if !buffer.bytes.is_empty() {
                    call!(api, common.download, buffer.bytes.as_mut_ptr(), address, buffer.bytes.len())?;
                }
            }
            Ok(time)
        }
    }

    fn load(&self, image: &[u8]) -> Result<Handle> {
        let mut module = null_mut();
        let mut log = vec![0u8; 16 << 10];
        let mut options = JIT_ERROR_LOG_BUFFER_AND_SIZE;
        let mut values = [log.as_mut_ptr().cast::<c_void>(), without_provenance_mut(log.len())];
        let count = if self.api.driver == Driver::Cuda { 2 } else { 0 };
        let options = options.as_mut_ptr();
        let values = values.as_mut_ptr();
        // SAFETY: the image is whole, since it has been read, and the log is as long as its option says.
        match unsafe {
            call!(self.api, self.api.common.load, &mut module, image.as_ptr(), count, options, values)
        } {
            Err(Error::Call { call, status, .. }) => Err(Error::Call { call, status, log: text(&log) }),
            result => result.map(|()| module),
        }
    }

    /// # Safety
    /// `function` is `kernel`, loaded, and `packed` holds all of its arguments.
    unsafe fn start(
        &self,
        function: Handle,
        launch: &Launch,
        kernel: &KernelInfo,
        mut packed: Vec<u8>,
    ) -> Result<()> {
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared, .. } = *launch;
        let api = &self.api;
        let base = packed.as_mut_ptr().cast::<c_void>();
        let mut size = packed.len();
        let mut each: Vec<_> = kernel.arguments.iter().map(|it| base.wrapping_byte_add(it.offset)).collect();
        let [pointer, length, end] = HIP_MARKERS.map(without_provenance_mut);
        let mut block = [pointer, base, length, (&raw mut size).cast(), end];
        // HIP documents only the form that passes all the arguments as one block.
        let (each, block) = match api.driver {
            Driver::Cuda => (each.as_mut_ptr(), null_mut()),
            Driver::Hip => (null_mut(), block.as_mut_ptr()),
        };
        // SAFETY: as the caller promises; the driver copies the arguments before it returns.
        unsafe {
            // Beyond 48 KiB with its static part, a kernel gets shared memory only by asking.
            if let (Vendor::Cuda(cuda), 1..) = (&api.vendor, shared) {
                let bytes = shared.try_into().unwrap_or(c_int::MAX);
                call!(api, cuda.set_kernel_attribute, function, MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)?;
            }
            call!(
                api,
                api.common.launch,
                function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared,
                DEFAULT_STREAM,
                each,
                block
            )
            .map_err(|error| self.too_many_threads(function, launch).unwrap_or(error))
        }
    }

    /// On NVIDIA a kernel's registers limit its block, and only the driver knows how many it has.
    ///
    /// # Safety
    /// `function` is loaded.
    unsafe fn too_many_threads(&self, function: Handle, launch: &Launch) -> Option<Error> {
        let Vendor::Cuda(cuda) = &self.api.vendor else { return None };
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: as the caller promises.
            unsafe { call!(self.api, cuda.kernel_attribute, &mut value, which, function) }.ok()?;
            u64::try_from(value).ok()
        };
        let threads: u64 = launch.block.iter().map(|&size| u64::from(size)).product();
        let most = attribute(MAX_THREADS_PER_BLOCK).filter(|&most| most < threads)?;
        Some(Error::Mismatch(format!(
            "'{}' uses {} registers for each thread, which allows blocks of {most} threads, not {threads}; \
             launch smaller blocks, or state their size with known_block_size or `compile --block`",
            launch.kernel,
            attribute(NUM_REGS)?
        )))
    }

    /// Waits for what `enqueue` starts, and returns how long the GPU took.
    fn timed(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let api = &self.api;
        let common = &self.api.common;
        let mut before = null_mut();
        let mut after = null_mut();
        let mut milliseconds = 0.0;
        // SAFETY: the events are used only between their creation and their destruction.
        unsafe {
            call!(api, common.create_event, &mut before, 0)?;
            let _destroy = Finally(move || _ = call!(api, common.destroy_event, before));
            call!(api, common.create_event, &mut after, 0)?;
            let _destroy = Finally(move || _ = call!(api, common.destroy_event, after));
            call!(api, common.record_event, before, DEFAULT_STREAM)?;
            enqueue()?;
            call!(api, common.record_event, after, DEFAULT_STREAM)?;
            // Waiting for the whole device also flushes what the kernel printed.
            call!(api, common.synchronize)?;
            call!(api, common.milliseconds, &mut milliseconds, before, after)?;
        }
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

/// The C string at the start of `bytes`.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim_end().into()
}
