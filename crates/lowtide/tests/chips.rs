//! Chips as people write them, the versions of what is made for them, and the chip table against LLVM and ptxas.

mod common;

use common::{LOWTIDE, run, succeed};
use lowtide::{CompileOptions, Compiler, Emit, Source, Target};
use lowtide_targets::chips::{CHIPS, Chip, Features, Vendor};

fn module(targets: &str) -> String {
    format!("gpu.module @m {targets} {{ gpu.func @idle() kernel {{ gpu.return }} }}")
}

fn assembly(text: &str, target: &str) -> Result<String, String> {
    run(LOWTIDE, &["compile", "--target", target, "--emit", "asm", "-o", "-"], text)
}

#[test]
fn modes_reach_the_code_and_the_key_of_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = Compiler::new().cache_dir(folder.path());
    let source = Source::new("idle.mlir", module(""));
    for name in ["gfx942", "gfx942:xnack+", "gfx942:sramecc+:xnack-"] {
        let target: Target = name.parse().unwrap();
        assert_eq!((target.name(), &*target.to_string()), ("gfx942", name));
        let code = compiler.compile(&source, &CompileOptions::new(target).emit(Emit::Assembly)).unwrap();
        assert!(String::from_utf8_lossy(code.bytes()).contains(&format!("\"amdgcn-amd-amdhsa--{name}\"")));
    }
    let attached = r#"gpu.module @m [#rocdl.target<chip = "gfx90a:xnack-">] {}"#;
    let binary = succeed(LOWTIDE, &["opt", "--gpu-module-to-binary=format=isa"], attached);
    assert!(binary.contains("amdhsa--gfx90a:xnack-") && binary.contains("code_object_version 6"));
}

#[test]
fn the_code_object_version_is_5_unless_6_is_needed_or_asked_for() {
    let asking = |abi| module(&format!(r#"[#rocdl.target<chip = "gfx942", abi = "{abi}">]"#));
    let flagged = |abi| {
        format!(
            "define amdgpu_kernel void @idle() {{ ret void }}
             !llvm.module.flags = !{{!0}}
             !0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {abi}}}"
        )
    };
    let rows = [
        (module(""), "gfx942", 5),
        (module(""), "gfx11-generic", 6),
        (asking(400), "gfx942", 4),
        (asking(600), "gfx942", 6),
        (flagged(600), "gfx942", 6),
        (flagged(500), "gfx9-4-generic", 6),
    ];
    for (text, chip, version) in rows {
        assert!(
            assembly(&text, chip).unwrap().contains(&format!(".amdhsa_code_object_version {version}")),
            "{text}"
        );
    }
    assert!(
        assembly(&asking(500), "gfx9-generic")
            .unwrap_err()
            .contains("needs code object version 600, not 500")
    );
}

#[test]
fn every_amd_chip_gives_a_code_object_with_its_name() {
    for chip in CHIPS.iter().filter(|chip| chip.vendor == Vendor::Amd) {
        let options = CompileOptions::new(chip.name.parse().unwrap());
        let code = lowtide::compile(&Source::new("idle.mlir", module("")), &options).unwrap();
        assert_eq!(lowtide_device::kernels(code.bytes()).unwrap()[0].chip, chip.name);
    }
}

/// Each instruction with its chip, and the kernel around it.
fn ptx_samples() -> impl Iterator<Item = (&'static str, &'static str, String)> {
    include_str!("samples/ptx.txt").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let (chip, rest) = line.split_once(' ').unwrap();
        let (version, instruction) = rest.split_once(' ').unwrap();
        let registers = ".reg .b32 r, s; .reg .b64 d; .reg .f32 f; .reg .b16 h; .reg .pred p;";
        let call = format!("call void asm sideeffect \"{{ {registers} {instruction} }}\", \"\"()");
        (chip, version, format!("define ptx_kernel void @k() {{\n{call}\nret void\n}}"))
    })
}

#[test]
fn inline_ptx_raises_the_version() {
    for (chip, version, kernel) in ptx_samples() {
        assert!(assembly(&kernel, chip).unwrap().contains(&format!("\n.version {version}\n")), "{kernel}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_each_instruction_from_just_that_version() {
    let ptxas = format!("{}/bin/ptxas", std::env::var("CUDA_PATH").unwrap());
    let mut wrong = Vec::new();
    for (chip, version, kernel) in ptx_samples() {
        let assemble = |ptx: &str| run(&ptxas, &["-arch", chip, "-o", "/dev/null"], ptx);
        let ptx = assembly(&kernel, chip).unwrap();
        wrong.extend(assemble(&ptx).err().map(|error| format!("{kernel}\n{error}")));
        let tenths: u32 = version.replace('.', "").parse().unwrap();
        if tenths > Chip::named(chip).unwrap().ptx_version {
            let before = if tenths == 80 { 78 } else { tenths - 1 };
            let older = ptx.replace(
                &format!(".version {version}"),
                &format!(".version {}.{}", before / 10, before % 10),
            );
            wrong.extend(assemble(&older).ok().map(|_| format!("{kernel}\nneeds less")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs LLVM 22's llc and llvm-mc"]
fn the_amd_chips_are_as_llvm_has_them() {
    let help =
        std::process::Command::new("llc").args(["-march=amdgcn", "-mcpu=help"]).output().unwrap().stderr;
    let help = String::from_utf8(help).unwrap();
    let processors = help
        .lines()
        .filter(|line| line.ends_with(" processor."))
        .filter_map(|line| line.split_whitespace().next());
    let mut theirs: Vec<_> =
        processors.filter(|name| name.starts_with("gfx9") || name.starts_with("gfx1")).collect();
    let chips = || CHIPS.iter().filter(|chip| chip.vendor == Vendor::Amd);
    let mut ours: Vec<_> = chips().map(|chip| chip.name).collect();
    ours.sort_unstable();
    theirs.sort_unstable();
    assert_eq!(ours, theirs);

    // An instruction for each feature that the version number alone would get wrong.
    let signs = [
        (Features::MAI, "v_accvgpr_read_b32 v0, a0"),
        (Features::GFX90A, "v_mfma_f64_4x4x4f64 v[0:1], v[0:1], v[0:1], v[0:1]"),
        (Features::GFX942, "v_mfma_i32_16x16x32_i8 v[0:3], v[0:1], v[0:1], v[0:3]"),
        (Features::XF32, "v_mfma_f32_16x16x8_xf32 v[0:3], v[0:1], v[0:1], v[0:3]"),
        (Features::FP8_MFMA, "v_mfma_f32_16x16x32_fp8_fp8 v[0:3], v[0:1], v[0:1], v[0:3]"),
        (Features::FP8, "v_cvt_pk_fp8_f32 v0, v1, v2"),
    ];
    for chip in chips() {
        let cpu = format!("-mcpu={}", chip.name);
        for (feature, instruction) in signs {
            let assembled = ["", ".l"].iter().any(|half| {
                run(
                    "llvm-mc",
                    &["-triple=amdgcn", &cpu],
                    &instruction.replace("f32 v0,", &format!("f32 v0{half},")),
                )
                .is_ok()
            });
            assert_eq!(assembled, chip.has(feature), "{} {instruction}", chip.name);
        }
        let compiled = |bytes: u32| {
            let kernel = format!(
                "@tile = addrspace(3) global [{bytes} x i8] undef
                 define amdgpu_kernel void @k() {{ store volatile i8 0, ptr addrspace(3) @tile \n ret void }}"
            );
            run("llc", &["-mtriple=amdgcn-amd-amdhsa", &cpu, "-mattr=+xnack,+sramecc", "-o", "-"], &kernel)
        };
        let text = compiled(chip.workgroup_memory).unwrap();
        assert!(compiled(chip.workgroup_memory + 1).is_err(), "{}", chip.name);
        assert!(text.contains(&format!(".wavefront_size: {}", chip.wave_size)), "{}", chip.name);
        let modes = [text.contains(":sramecc+"), text.contains(":xnack+")];
        assert_eq!(modes, [Features::SRAMECC, Features::XNACK].map(|mode| chip.has(mode)), "{}", chip.name);
    }
}
