//! `lowtide compile` for callers that compile often: many outputs in one call, and the cache.

mod common;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use common::LOWTIDE;

const KERNEL: &str = "gpu.module @m {
  gpu.func @fill(%out: memref<64xf32>, %value: f32) kernel {
    %thread = gpu.thread_id x
    memref.store %value, %out[%thread] : memref<64xf32>
    gpu.return
  }
}";

/// A folder to run in, which holds `a.mlir`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("a.mlir", KERNEL);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn matching(&self, pattern: &str) -> Vec<PathBuf> {
        glob::glob(self.path(pattern).to_str().unwrap()).unwrap().map(Result::unwrap).collect()
    }

    /// Returns the exit status and standard error.
    fn compile(&self, flags: &str, variables: &[(&str, &Path)]) -> (i32, String) {
        let mut command = Command::new(LOWTIDE);
        command.arg("compile").args(flags.split(' ')).current_dir(self.0.path());
        let output =
            command.env_remove("LOWTIDE_CACHE_DIR").envs(variables.iter().copied()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn succeed(&self, flags: &str) {
        assert_eq!(self.compile(flags, &[]), (0, String::new()));
    }

    /// Compiles through the cache, and returns whether LLVM was loaded, as the dynamic loader tells.
    #[track_caller]
    fn loads_llvm(&self, flags: &str, variables: &[(&str, &Path)]) -> bool {
        let own = [("LD_DEBUG", "files"), ("LOWTIDE_CACHE_DIR", "cache")]
            .map(|(name, value)| (name, value.as_ref()));
        let (status, log) = self.compile(flags, &[&own, variables].concat());
        assert_eq!(status, 0, "{log}");
        log.contains("libLLVM")
    }
}

#[test]
fn each_file_is_compiled_for_each_target() {
    let folder = Folder::new();
    folder.write("b.mlir", KERNEL.replace("@fill", "@other"));
    folder.succeed("a.mlir b.mlir --target gfx942,sm_90 --target gfx1100 --out-dir out/new");
    assert_eq!(folder.matching("out/new/*").len(), 6);
    for (chip, extension) in [("gfx942", "hsaco"), ("sm_90", "ptx"), ("gfx1100", "hsaco")] {
        folder.succeed(&format!("--target {chip} a.mlir b.mlir --threads 1"));
        for name in ["a", "b"] {
            let together = folder.read(&format!("out/new/{name}.{chip}.{extension}"));
            assert!(together == folder.read(&format!("{name}.{extension}")), "{name} {chip}");
        }
    }
}

#[test]
fn a_failure_does_not_stop_the_rest() {
    let folder = Folder::new();
    folder.write("typo.mlir", KERNEL.replace("gpu.return", "gpu.retrun"));
    folder.write("nvidia.mlir", KERNEL.replace("gpu.return", "nvvm.barrier0\ngpu.return"));
    let (status, errors) =
        folder.compile("typo.mlir absent.mlir nvidia.mlir a.mlir --target gfx942,sm_90", &[]);
    let lines: Vec<_> =
        errors.lines().filter(|line| line.contains("error:") || line.contains("while")).collect();
    let starts = [
        "typo.mlir:5:5: error:",
        "error: cannot read absent.mlir",
        "nvidia.mlir:5:5: error:",
        "note: while compiling for gfx942",
        "error: 5 of 8 outputs were not made",
    ];
    assert!(
        lines.len() == 5 && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{errors}"
    );
    assert_eq!((status, folder.matching("*.*.*").len()), (1, 3));
}

#[test]
fn outputs_that_would_clash_are_refused() {
    let folder = Folder::new();
    for (flags, reason) in [
        ("a.mlir other/a.mlir --target sm_90", "a.ptx would be written twice"),
        ("a.mlir --target sm_90,sm_80 -o a.ptx", "use --out-dir"),
    ] {
        let (status, error) = folder.compile(flags, &[]);
        assert!(status == 2 && error.contains(reason), "{error}");
    }
    assert_eq!(folder.matching("*").len(), 1);
}

#[test]
fn a_hit_loads_no_llvm_and_a_damaged_entry_is_replaced() {
    let folder = Folder::new();
    let flags = "a.mlir --target gfx942";
    folder.succeed("a.mlir --target gfx942 -o uncached");
    let loads_llvm = || {
        folder.write("a.hsaco", "");
        let loads = folder.loads_llvm(flags, &[]);
        assert!(folder.read("a.hsaco") == folder.read("uncached"));
        loads
    };
    assert_eq!([loads_llvm(), loads_llvm()], [true, false]);
    let [entry] = &folder.matching("cache/lowtide-1/*/*")[..] else { panic!("not one entry") };
    File::options().write(true).open(entry).unwrap().set_len(100).unwrap();
    assert_eq!([loads_llvm(), loads_llvm()], [true, false]);
}

#[test]
fn whatever_affects_the_output_is_in_the_key() {
    let folder = Folder::new();
    folder.write("b.mlir", KERNEL);
    for flags in ["", " -O1", " --block 64", " --bare-pointers", " --emit llvm-opt", " --module m"] {
        assert!(folder.loads_llvm(&format!("a.mlir --backend llvm --target sm_90{flags}"), &[]), "{flags}");
    }
    assert!(folder.loads_llvm("a.mlir --backend llvm --target sm_80", &[]));
    assert!(folder.loads_llvm("b.mlir --backend llvm --target sm_90", &[]));
    folder.write("b.mlir", KERNEL.replace("64", "32"));
    assert!(folder.loads_llvm("b.mlir --backend llvm --target sm_90", &[]));

    let llvm = folder.path("libLLVM.so");
    std::os::unix::fs::symlink(lowtide_backend::Backend::llvm().unwrap().0, &llvm).unwrap();
    assert!(folder.loads_llvm("a.mlir --backend llvm --target sm_90", &[("LOWTIDE_LLVM", &llvm)]));
    assert!(!folder.loads_llvm("a.mlir --backend llvm --target sm_90 --threads 1 -o elsewhere", &[]));
    assert!(!folder.loads_llvm("a.mlir --target sm_90 -o native", &[]));
    assert!(folder.read("native") != folder.read("elsewhere"));
}

#[test]
fn a_device_library_is_in_the_key_of_code_that_calls_it() {
    use lowtide_backend::{Backend, Options, Output};
    let folder = Folder::new();
    let call = "%tangent = math.tan %value : f32\nmemref.store %tangent";
    folder.write("calls.mlir", KERNEL.replace("memref.store %value", call));
    for (result, bits, first) in [("1.0", "1065353216", true), ("2.0", "1073741824", false)] {
        let library = format!("define float @__nv_tanf(float %x) {{ ret float {result} }}");
        let options = Options::new("nvptx64-nvidia-cuda", "sm_90", "");
        folder.write(
            "libdevice.10.bc",
            Backend::default().compile(&library, &options, Output::Bitcode).unwrap(),
        );
        File::open(folder.path("libdevice.10.bc")).unwrap().set_modified(SystemTime::now()).unwrap();

        let loads_llvm = |name| {
            folder.loads_llvm(&format!("{name}.mlir --backend llvm --target sm_90 --device-libs ."), &[])
        };
        assert_eq!(["calls", "calls", "a"].map(loads_llvm), [true, false, first]);
        assert!(String::from_utf8(folder.read("calls.ptx")).unwrap().contains(bits));
    }
}

#[test]
fn a_cache_that_cannot_be_written_gives_a_warning() {
    let folder = Folder::new();
    let (status, warning) = folder.compile("a.mlir --target sm_90 --cache-dir a.mlir", &[]);
    assert!(status == 0 && warning.starts_with("a.mlir: warning: cannot write to the cache"), "{warning}");
    assert!(folder.read("a.ptx").starts_with(b"//"));
    folder.succeed("a.mlir --target sm_90 --cache-dir a.mlir --cache-size 0");
}
