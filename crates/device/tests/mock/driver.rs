//! A stand-in for both drivers, which the tests build with rustc. Device memory is host memory, and every
//! kernel is `add` of tests/launch.rs. It refuses what the real drivers' documents say that they refuse.
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const INVALID: i32 = 1;
const OUT_OF_RESOURCES: i32 = 701;
/// What the kernel's registers allow on this small GPU.
const MOST_THREADS: i32 = 32;

/// Contexts, modules, allocations and events that are held.
static HELD: AtomicI32 = AtomicI32::new(0);
static SHARED_LIMIT: AtomicI32 = AtomicI32::new(48 << 10);
static FAILURE: Mutex<(String, i32)> = Mutex::new((String::new(), 0));

#[unsafe(no_mangle)]
unsafe extern "C" fn fail(call: *const c_char, status: i32) {
    *FAILURE.lock().unwrap() = (CStr::from_ptr(call).to_str().unwrap().into(), status);
}

#[unsafe(no_mangle)]
extern "C" fn held() -> i32 {
    HELD.load(SeqCst)
}

/// Each row gives the names of a function, how it changes what is held, and what else it does.
macro_rules! calls {
    ($([$($name:ident)+] $arguments:tt $held:literal $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $arguments -> i32 {
            let (call, status) = FAILURE.lock().unwrap().clone();
            if call == stringify!($name) {
                return status;
            }
            $body;
            HELD.fetch_add($held, SeqCst);
            0
        }
    )+)*};
}

calls! {
    [cuInit hipInit hipSetDevice cuCtxSynchronize hipDeviceSynchronize cuEventRecord hipEventRecord] () 0 {}
    [cuDeviceGet hipDeviceGet cuModuleGetFunction hipModuleGetFunction] () 0 {}
    [cuDevicePrimaryCtxRetain cuCtxPushCurrent_v2 cuEventCreate hipEventCreateWithFlags hipModuleLoadDataEx] () 1 {}
    [cuDevicePrimaryCtxRelease_v2 cuCtxPopCurrent_v2 cuEventDestroy_v2 hipEventDestroy] () -1 {}
    [cuModuleUnload hipModuleUnload cuMemFree_v2 hipFree] () -1 {}
    [cuDeviceGetCount hipGetDeviceCount] (count: *mut i32) 0 { *count = 1 }
    [cuDeviceGetName hipDeviceGetName] (name: *mut u8) 0 { put(name, "Mock GPU") }
    [cuDeviceGetAttribute] (value: *mut i32, which: usize) 0 { *value = [9, 0][which as u32 as usize - 75] }
    [hipGetDeviceProperties] (properties: *mut u8) 0 {
        properties.write_bytes(1, 792);
        put(properties.add(396), "gfx942:sramecc+:xnack-")
    }
    [cuGetErrorName] (_status: i32, name: *mut *const c_char) 0 { *name = c"MOCK_ERROR".as_ptr() }
    [cuEventElapsedTime hipEventElapsedTime] (milliseconds: *mut f32) 0 { *milliseconds = 1.5 }
    [cuModuleLoadDataEx] (_module: usize, ptx: *const c_char, count: u32, options: &[i32; 2], values: &[*mut u8; 2]) 1 {
        if CStr::from_ptr(ptx).to_str().unwrap().contains("nonsense") {
            assert_eq!((count, options), (2, &[5, 6]));
            put(values[0], "line 9: nonsense\n");
            return 218;
        }
    }
    [cuFuncGetAttribute] (value: *mut i32, which: i32) 0 { *value = if which == 0 { MOST_THREADS } else { 128 } }
    [cuFuncSetAttribute] (_function: usize, which: i32, value: i32) 0 {
        assert_eq!(which, 8);
        SHARED_LIMIT.store(value, SeqCst)
    }
    [cuMemAlloc_v2 hipMalloc] (address: *mut *mut u8, size: usize) 1 {
        if size == 0 {
            return INVALID;
        }
        *address = vec![0; size].leak().as_mut_ptr()
    }
    [cuMemcpyHtoD_v2 hipMemcpyHtoD cuMemcpyDtoH_v2 hipMemcpyDtoH] (to: *mut u8, from: *const u8, size: usize) 0 {
        to.copy_from(from, size)
    }
    [cuLaunchKernel] (
        _f: usize, grid: u32, _gy: u32, _gz: u32, block: u32, _by: u32, _bz: u32, shared: i32, _stream: usize,
        each: &[*const u8; 3], extra: usize
    ) 0 {
        if extra != 0 || shared > SHARED_LIMIT.load(SeqCst) {
            return INVALID;
        }
        if block as i32 > MOST_THREADS {
            return OUT_OF_RESOURCES;
        }
        add(grid * block, *each)
    }
    [hipModuleLaunchKernel] (
        _f: usize, grid: u32, _gy: u32, _gz: u32, block: u32, _by: u32, _bz: u32, _shared: u32, _stream: usize,
        each: usize, extra: &[*const u8; 5]
    ) 0 {
        if (each, extra[0].addr(), extra[2].addr(), *extra[3].cast::<usize>(), extra[4].addr()) != (0, 1, 2, 24, 3) {
            return INVALID;
        }
        add(grid * block, [0, 8, 16].map(|offset| extra[1].add(offset)))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(_status: i32) -> *const c_char {
    c"MOCK_ERROR".as_ptr()
}

unsafe fn put(place: *mut u8, text: &str) {
    place.copy_from([text, "\0"].concat().as_ptr(), text.len() + 1);
}

unsafe fn add(threads: u32, [amount, descriptor, out]: [*const u8; 3]) {
    let from = descriptor.cast::<*const u8>().read_unaligned();
    // With `--cfg=direct`, the second argument is the data itself.
    let from = if cfg!(direct) { from } else { from.cast::<*const u8>().read_unaligned() };
    let out = out.cast::<*mut u8>().read_unaligned();
    (0..threads as usize).for_each(|thread| *out.add(thread) = *from.add(thread) + *amount);
}
