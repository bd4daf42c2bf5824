//! Finds and loads a driver. HIP's module interface mirrors CUDA's, so one table serves both.

use std::env;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Cuda,
    Hip,
}

impl Driver {
    fn pick<T>(self, cuda: T, hip: T) -> T {
        if self == Self::Cuda { cuda } else { hip }
    }

    pub fn name(self) -> &'static str {
        self.pick("CUDA", "HIP")
    }

    /// The environment variable that names the library to load.
    pub fn variable(self) -> &'static str {
        self.pick("LOWTIDE_CUDA_DRIVER", "LOWTIDE_HIP_DRIVER")
    }

    pub(crate) fn package(self) -> &'static str {
        self.pick("NVIDIA's driver", "ROCm")
    }

    /// Any one of them does.
    pub fn install_commands(self) -> &'static [&'static str] {
        self.pick(
            &["sudo apt install nvidia-driver", "sudo ubuntu-drivers install"][..],
            &["conda install -c conda-forge hip-runtime-amd"],
        )
    }

    /// The file that is loaded for the driver.
    pub fn library(self) -> Option<PathBuf> {
        let name = self.candidates().into_iter().find(|path| Api::open(self, path).is_ok())?;
        // Only the dynamic loader knows where it found a bare name, and that may be a link to a longer one.
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        let stem = self.pick("/libcuda.so", "/libamdhip64.so");
        Some(
            files
                .filter(|_| !name.is_absolute())
                .find(|file| file.contains(stem))
                .map_or(name.clone(), PathBuf::from),
        )
    }

    /// The libraries to try, in order. A bare name is for the dynamic loader to look up.
    pub(crate) fn candidates(self) -> Vec<PathBuf> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        match (variable(self.variable()), self) {
            (Some(chosen), _) => vec![chosen],
            (None, Self::Cuda) if cfg!(windows) => vec!["nvcuda.dll".into()],
            (None, Self::Hip) if cfg!(windows) => {
                ["amdhip64_7.dll", "amdhip64_6.dll"].map(PathBuf::from).into()
            }
            // libcuda.so, without the number, may be the toolkit's stub.
            (None, Self::Cuda) => vec!["libcuda.so.1".into()],
            (None, Self::Hip) => {
                let named = ["ROCM_PATH", "CONDA_PREFIX"]
                    .into_iter()
                    .filter_map(variable)
                    .map(|root| root.join("lib"));
                let folders = named.chain(["", "/opt/rocm/lib"].map(PathBuf::from));
                let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
                folders.flat_map(|folder| names.map(|name| folder.join(name))).collect()
            }
        }
    }
}

/// A context, module, function, event or stream.
pub type Handle = *mut c_void;
/// An integer in CUDA and a pointer in HIP, which 64-bit platforms pass alike.
pub type Address = u64;
pub type Status = c_int;

pub struct Function<F> {
    pub name: &'static str,
    pub pointer: F,
}

/// A table of functions that return a status. Of several names, the first is CUDA's and the second HIP's.
macro_rules! table {
    ($table:ident { $($field:ident($($argument:ty),*) = $($name:literal)|+;)* }) => {
        pub struct $table {
            $(pub $field: Function<unsafe extern "C" fn($($argument),*) -> Status>,)*
        }

        impl $table {
            fn bind(library: &Library, column: usize) -> std::result::Result<Self, String> {
                // SAFETY: each signature is that of cuda.h and hip_runtime_api.h.
                Ok(Self { $($field: unsafe { function(library, [$($name),+][column]) }?,)* })
            }
        }
    };
}

// Where cuda.h renames a function to `_v2`, the plain symbol is an older one with 32-bit addresses.
table!(Common {
    init(c_uint) = "cuInit" | "hipInit";
    device_count(*mut c_int) = "cuDeviceGetCount" | "hipGetDeviceCount";
    device(*mut c_int, c_int) = "cuDeviceGet" | "hipDeviceGet";
    device_name(*mut u8, c_int, c_int) = "cuDeviceGetName" | "hipDeviceGetName";
    synchronize() = "cuCtxSynchronize" | "hipDeviceSynchronize";
    load(*mut Handle, *const u8, c_uint, *mut c_int, *mut *mut c_void) =
        "cuModuleLoadDataEx" | "hipModuleLoadDataEx";
    unload(Handle) = "cuModuleUnload" | "hipModuleUnload";
    kernel(*mut Handle, Handle, *const c_char) = "cuModuleGetFunction" | "hipModuleGetFunction";
    allocate(*mut Address, usize) = "cuMemAlloc_v2" | "hipMalloc";
    free(Address) = "cuMemFree_v2" | "hipFree";
    upload(Address, *const u8, usize) = "cuMemcpyHtoD_v2" | "hipMemcpyHtoD";
    download(*mut u8, Address, usize) = "cuMemcpyDtoH_v2" | "hipMemcpyDtoH";
    create_event(*mut Handle, c_uint) = "cuEventCreate" | "hipEventCreateWithFlags";
    destroy_event(Handle) = "cuEventDestroy_v2" | "hipEventDestroy";
    record_event(Handle, Handle) = "cuEventRecord" | "hipEventRecord";
    milliseconds(*mut f32, Handle, Handle) = "cuEventElapsedTime" | "hipEventElapsedTime";
    launch(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void,
        *mut *mut c_void
    ) = "cuLaunchKernel" | "hipModuleLaunchKernel";
});

table!(Cuda {
    error_name(Status, *mut *const c_char) = "cuGetErrorName";
    attribute(*mut c_int, c_int, c_int) = "cuDeviceGetAttribute";
    retain_context(*mut Handle, c_int) = "cuDevicePrimaryCtxRetain";
    release_context(c_int) = "cuDevicePrimaryCtxRelease_v2";
    push_context(Handle) = "cuCtxPushCurrent_v2";
    pop_context(*mut Handle) = "cuCtxPopCurrent_v2";
    kernel_attribute(*mut c_int, c_int, Handle) = "cuFuncGetAttribute";
    set_kernel_attribute(Handle, c_int, c_int) = "cuFuncSetAttribute";
});

/// `hipDeviceProp_t` as it was up to HIP 5. Later headers rename the call to get another layout, and the
/// library keeps this one under the plain name.
#[repr(C, align(8))]
pub struct HipProperties {
    pub before: [u8; 396],
    pub chip: [u8; 256],
    /// 140 bytes are used.
    pub after: [u8; 4096],
}

table!(Hip {
    set_device(c_int) = "hipSetDevice";
    properties(*mut HipProperties, c_int) = "hipGetDeviceProperties";
});

pub enum Vendor {
    Cuda(Cuda),
    Hip(Hip, Function<unsafe extern "C" fn(Status) -> *const c_char>),
}

pub struct Api {
    pub driver: Driver,
    pub common: Common,
    pub vendor: Vendor,
}

/// # Safety
/// `F` is the type of the function, and `library` stays loaded.
unsafe fn function<F: Copy>(
    library: &Library,
    name: &'static str,
) -> std::result::Result<Function<F>, String> {
    // SAFETY: as the caller promises.
    let symbol = unsafe { library.get::<F>(name) }.map_err(|_| format!("it lacks {name}"))?;
    Ok(Function { name, pointer: *symbol })
}

impl Api {
    /// Loads the first of `candidates` that can be. Of the failures, one of a file that exists says most.
    pub fn load(driver: Driver, candidates: &[PathBuf]) -> Result<Self> {
        let mut failures = Vec::new();
        for path in candidates {
            match Self::open(driver, path) {
                Ok(api) => return Ok(api),
                Err(reason) => failures.push((!path.is_file(), reason)),
            }
        }
        let failure = failures.into_iter().min_by_key(|&(is_absent, _)| is_absent);
        Err(Error::NoDriver { driver, reason: failure.unwrap_or_default().1 })
    }

    fn open(driver: Driver, path: &Path) -> std::result::Result<Self, String> {
        use std::error::Error as _;
        // SAFETY: loading runs the library's initialisers, and the file is one installed or named as a driver.
        let library = unsafe { Library::new(path) }
            .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))?;
        // Drivers start threads, so they are never unloaded.
        let library = &*std::mem::ManuallyDrop::new(library);
        let bind = || {
            let common = Common::bind(library, driver.pick(0, 1))?;
            let vendor = match driver {
                Driver::Cuda => Vendor::Cuda(Cuda::bind(library, 0)?),
                // SAFETY: the signature is that of hip_runtime_api.h.
                Driver::Hip => {
                    Vendor::Hip(Hip::bind(library, 0)?, unsafe { function(library, "hipGetErrorName") }?)
                }
            };
            Ok(Self { driver, common, vendor })
        };
        bind().map_err(|reason: String| format!("{}: {reason}", path.display()))
    }

    pub fn check(&self, call: &'static str, status: Status) -> Result<()> {
        const STUB_LIBRARY: Status = 34;
        const NO_DEVICE: Status = 100;
        match (status, self.driver) {
            (0, _) => Ok(()),
            (NO_DEVICE, driver) => Err(Error::NoGpu(driver)),
            (STUB_LIBRARY, driver @ Driver::Cuda) => {
                Err(Error::NoDriver { driver, reason: "the library is the toolkit's stub".into() })
            }
            _ => Err(Error::Call { call, status: self.status_name(status), log: String::new() }),
        }
    }

    fn status_name(&self, status: Status) -> String {
        let mut name = std::ptr::null();
        // SAFETY: either call gives a static C string, or null for a status that it does not know.
        unsafe {
            match &self.vendor {
                Vendor::Cuda(cuda) => _ = (cuda.error_name.pointer)(status, &mut name),
                Vendor::Hip(_, error_name) => name = (error_name.pointer)(status),
            }
            if name.is_null() {
                format!("status {status}")
            } else {
                CStr::from_ptr(name).to_string_lossy().into()
            }
        }
    }
}
