//! Reads real compiled code, and launches it through a mock driver.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use lowtide_backend::{Backend, Options, Output, link};
use lowtide_device::{Buffer, Driver, Error, Gpu, Launch, Parameter, kernels};

const BOTH: [Driver; 2] = [Driver::Cuda, Driver::Hip];

fn compile(driver: Driver, ir: &str) -> Vec<u8> {
    let compile = |convention, options, output| {
        Backend::default().compile(&ir.replace("KERNEL", convention), &options, output).unwrap()
    };
    match driver {
        Driver::Cuda => {
            compile("ptx_kernel", Options::new("nvptx64-nvidia-cuda", "sm_90", ""), Output::Assembly)
        }
        Driver::Hip => {
            link(&[compile("amdgpu_kernel", Options::new("amdgcn-amd-amdhsa", "gfx942", ""), Output::Object)])
                .unwrap()
        }
    }
}

/// The mock computes `out[thread] = (*descriptor)[thread] + amount` in its place.
fn add(driver: Driver) -> Vec<u8> {
    let limits = r#""nvvm.maxntid"="8,8" "amdgpu-flat-work-group-size"="1,64""#;
    compile(
        driver,
        &format!("define KERNEL void @add(i8 %amount, ptr %descriptor, ptr %out) {limits} {{ ret void }}"),
    )
}

/// A copy of the mock library, with state of its own.
struct Mock {
    path: PathBuf,
    _folder: tempfile::TempDir,
}

#[allow(unsafe_code)]
impl Mock {
    fn new() -> Self {
        static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libmock_driver.so");
            let arguments = ["--edition=2024", "--crate-type=cdylib", "tests/mock/driver.rs", "-o"];
            assert!(Command::new("rustc").args(arguments).arg(&path).status().unwrap().success());
            path
        });
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("driver.so");
        std::fs::copy(&*BUILT, &path).unwrap();
        Self { path, _folder: folder }
    }

    fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: the library is ours and is never unloaded, and the two callers name the right types.
        unsafe { *Box::leak(Box::new(libloading::Library::new(&self.path).unwrap())).get(name).unwrap() }
    }

    fn fail(&self, call: &str, status: i32) {
        self.function::<extern "C" fn(*const c_char, i32)>("fail")(
            CString::new(call).unwrap().as_ptr(),
            status,
        );
    }

    fn held(&self) -> i32 {
        self.function::<extern "C" fn() -> i32>("held")()
    }

    fn open(&self, driver: Driver) -> Result<Gpu, Error> {
        Gpu::open_at(driver, &self.path)
    }
}

fn bytes(bytes: &[u8]) -> Parameter {
    Parameter::Bytes { bytes: bytes.into(), alignment: bytes.len() }
}

fn address(buffer: usize, offset: usize) -> Parameter {
    Parameter::Address { buffer, offset }
}

/// Launches `add` as `change` alters it, and returns the output buffer.
fn run<'a>(
    gpu: &Gpu,
    code: &'a [u8],
    change: impl FnOnce(Launch<'a>) -> Launch<'a>,
) -> Result<[u8; 6], String> {
    let mut input = [1, 2, 3, 4];
    let mut descriptor = [0; 16];
    let mut output = [0; 6];
    let mut buffers = [&mut input[..], &mut descriptor, &mut output, &mut []]
        .map(|bytes| Buffer { bytes, addresses: vec![] });
    buffers[1].addresses.push((8, 0));
    let parameters = vec![bytes(&[10]), address(1, 8), address(2, 1)].leak();
    let launch =
        Launch { code, kernel: "add", grid: [2, 1, 1], block: [2, 1, 1], shared: 64 << 10, parameters };
    let time = gpu.launch(&change(launch), &mut buffers).map_err(|error| error.to_string())?;
    assert_eq!(time, Duration::from_micros(1500));
    Ok(output)
}

#[test]
fn a_kernel_gets_its_arguments_and_buffers() {
    for (driver, chip) in BOTH.into_iter().zip(["sm_90", "gfx942"]) {
        let mock = Mock::new();
        let gpu = mock.open(driver).unwrap();
        assert_eq!((gpu.name(), gpu.chip()), ("Mock GPU", chip));
        assert_eq!(run(&gpu, &add(driver), |launch| launch), Ok([0, 11, 12, 13, 14, 0]));
        assert_eq!(mock.held(), 0);
    }
}

#[test]
fn a_block_that_the_registers_do_not_allow_is_explained() {
    let mock = Mock::new();
    let gpu = mock.open(Driver::Cuda).unwrap();
    let error = run(&gpu, &add(Driver::Cuda), |launch| Launch { block: [64, 1, 1], ..launch }).unwrap_err();
    assert!(error.contains("128 registers for each thread, which allows blocks of 32 threads"), "{error}");
    assert_eq!(mock.held(), 0);
}

#[test]
fn a_failed_call_is_named_and_leaves_nothing_held() {
    let calls = [
        "cuDevicePrimaryCtxRetain cuCtxPushCurrent_v2 cuModuleLoadDataEx cuModuleGetFunction cuMemAlloc_v2 \
         cuMemcpyHtoD_v2 cuEventCreate cuEventRecord cuFuncSetAttribute cuLaunchKernel cuCtxSynchronize \
         cuEventElapsedTime cuMemcpyDtoH_v2",
        "hipSetDevice hipModuleLoadDataEx hipMalloc hipModuleLaunchKernel hipDeviceSynchronize hipMemcpyDtoH",
    ];
    for (driver, calls) in BOTH.into_iter().zip(calls) {
        let mock = Mock::new();
        let code = add(driver);
        let gpu = mock.open(driver).unwrap();
        for call in calls.split(' ') {
            mock.fail(call, 700);
            assert_eq!(run(&gpu, &code, |launch| launch), Err(format!("{call} failed with MOCK_ERROR")));
            assert_eq!(mock.held(), 0, "{call}");
        }
    }
}

#[test]
fn the_log_of_the_ptx_compiler_is_shown() {
    let code = [&add(Driver::Cuda), &b"nonsense"[..]].concat();
    let error = run(&Mock::new().open(Driver::Cuda).unwrap(), &code, |launch| launch).unwrap_err();
    assert_eq!(error, "cuModuleLoadDataEx failed with MOCK_ERROR:\nline 9: nonsense");
}

#[test]
fn the_error_says_whether_the_driver_or_the_gpu_is_missing() {
    let mock = Mock::new();
    let absent = Gpu::open_at(Driver::Hip, &mock.path.with_extension("absent")).err().unwrap().to_string();
    assert!(
        absent.starts_with("the HIP driver is missing: ") && absent.contains("LOWTIDE_HIP_DRIVER"),
        "{absent}"
    );
    let other = Gpu::open_at(Driver::Cuda, Path::new("libm.so.6")).err().unwrap().to_string();
    assert!(other.starts_with("the CUDA driver is missing: libm.so.6: it lacks cuInit"), "{other}");
    for (driver, call) in BOTH.into_iter().zip(["cuInit", "hipGetDeviceCount"]) {
        mock.fail(call, 100);
        assert_eq!(mock.open(driver).err(), Some(Error::NoGpu(driver)));
    }
    mock.fail("cuInit", 34);
    assert!(mock.open(Driver::Cuda).err().unwrap().to_string().contains("the toolkit's stub"));
}

#[test]
fn a_launch_that_does_not_fit_the_code_is_refused() {
    for (driver, other) in [(Driver::Cuda, Driver::Hip), (Driver::Hip, Driver::Cuda)] {
        let gpu = Mock::new().open(driver).unwrap();
        let code = add(driver);
        let with = |parameters: &[Parameter]| run(&gpu, &code, |it| Launch { parameters, ..it }).unwrap_err();
        for (error, expected) in [
            (with(&[]), "the compiled 'add' takes 3 arguments, but the launch has 0"),
            (
                with(&[bytes(&[0; 4]), address(0, 0), address(0, 0)]),
                "0 of the compiled 'add' has 1 bytes, but the launch gives 4",
            ),
            (with(&[address(0, 0), address(0, 0), address(0, 0)]), "but the launch gives a pointer"),
            (with(&[bytes(&[0]), bytes(&[1; 8]), address(0, 0)]), "1 of the compiled 'add' is a pointer"),
            (with(&[bytes(&[0]), address(0, 0), address(0, 5)]), "outside the buffers"),
            (run(&gpu, &code, |it| Launch { kernel: "ad", ..it }).unwrap_err(), "called 'ad'; it has add"),
            (
                run(&gpu, &code, |it| Launch { block: [13, 5, 1], ..it }).unwrap_err(),
                "at most 64 threads a block, not 65",
            ),
            (run(&gpu, &add(other), |it| it).unwrap_err(), &format!("but the GPU is {}", gpu.chip())),
        ] {
            assert!(error.contains(expected), "{error}");
        }
    }
}

const MIXED: &str = r#"
    @tile = internal addrspace(3) global [24 x i32] poison
    @both = internal addrspace(3) global [8 x i32] poison
    @dynamic = external addrspace(3) global [0 x i32]
    define KERNEL void @mixed(i1 %a, half %b, <3 x float> %c, i32 %d, ptr addrspace(1) %e, {i8, double} %f)
            "nvvm.reqntid"="32,2" "amdgpu-flat-work-group-size"="64,64" !reqd_work_group_size !0 {
        store volatile i32 %d, ptr addrspace(3) @tile
        %last = getelementptr i32, ptr addrspace(3) @tile, i32 %d
        store volatile i32 %d, ptr addrspace(3) %last
        store volatile i32 %d, ptr addrspace(3) @dynamic
        call void @touch(i32 %d)
        ret void
    }
    define void @touch(i32 %at) noinline {
        %place = getelementptr i32, ptr addrspace(3) @both, i32 %at
        store volatile i32 1, ptr addrspace(3) %place
        ret void
    }
    define KERNEL void @bare() {
        store volatile i32 1, ptr addrspace(3) @dynamic
        ret void
    }
    !0 = !{i32 32, i32 2, i32 1}"#;

#[test]
fn both_formats_declare_the_same_kernels() {
    for driver in BOTH {
        let [mixed, bare] = &kernels(&compile(driver, MIXED)).unwrap()[..] else { panic!("not two kernels") };
        let layout: Vec<_> =
            mixed.arguments.iter().map(|it| (it.offset, it.size, it.is_pointer as u8)).collect();
        assert_eq!(layout, [(0, 1, 0), (2, 2, 0), (16, 16, 0), (32, 4, 0), (40, 8, 1), (48, 16, 0)]);
        assert_eq!(
            (mixed.required_block, mixed.max_threads, mixed.workgroup_bytes),
            (Some([32, 2, 1]), Some(64), 128)
        );
        assert_eq!(
            (&*bare.name, bare.arguments.len(), bare.required_block, bare.workgroup_bytes),
            ("bare", 0, None, 0)
        );
        let resources = mixed.amd.map(|it| (it.wave_size, it.vgprs > 0, it.vgpr_spills));
        assert_eq!(resources, (driver == Driver::Hip).then_some((64, true, 0)));
    }
}

#[test]
fn ptx_from_other_compilers_is_read() {
    let ptx = b"\xEF\xBB\xBF/* .entry no */ .version 8.0\r\n.target sm_80, debug\r\n.file 1 \"a{.entry\"
        .extern .func (.param .b32 r) vprintf (.param .b64 a);
        .entry k(.param .u32 n, // .param .u8 no,
            .param .u64 .ptr.global.align 16 p) .pragma \"nounroll\"; .maxntid 0x80, 1, 1 .minnctapersm 2
        { .shared .align 8 .v2 .f32 t[4][2]; { ret; } }";
    let [kernel] = &kernels(ptx).unwrap()[..] else { panic!("not one kernel") };
    let second = kernel.arguments[1];
    assert_eq!((&*kernel.chip, second.offset, second.is_pointer), ("sm_80", 8, true));
    assert_eq!((kernel.arguments.len(), kernel.max_threads, kernel.workgroup_bytes), (2, Some(128), 64));
}

#[test]
fn damaged_code_never_panics() {
    for mut code in BOTH.map(|driver| compile(driver, MIXED)) {
        let mut refused = 0;
        for position in (0..code.len()).step_by(3) {
            code[position] ^= 0xff;
            refused += [&code[..position], &code].into_iter().filter(|code| kernels(code).is_err()).count();
            code[position] ^= 0xff;
        }
        assert!(refused > 100, "{refused}");
    }
    assert!(kernels(b"__CLANG_OFFLOAD_BUNDLE__").unwrap_err().to_string().contains("offload bundle"));
}
