//! Compiles small LLVM modules and looks at what comes out.

use lowtide_backend::{Backend, Error, Options, Output, cubin, link, merge_ptx};
use object::{Object, ObjectSection, ObjectSymbol};
use std::process::Command;

fn amd(cpu: &str) -> Options<'_> {
    Options::new("amdgcn-amd-amdhsa", cpu, "")
}

fn nvidia() -> Options<'static> {
    Options::new("nvptx64-nvidia-cuda", "sm_90", "+ptx80")
}

fn compile(ir: &str, options: &Options, output: Output) -> Result<Vec<u8>, Error> {
    Backend::default().compile(ir, options, output)
}

fn text(ir: &str, options: &Options, output: Output) -> String {
    String::from_utf8(compile(ir, options, output).unwrap()).unwrap()
}

/// A kernel with a call, a string, and public variables of each kind, whose names end in `suffix`.
fn chunk(convention: &str, kernel: &str, suffix: &str) -> String {
    format!(
        r#"@text = private addrspace(1) constant [2 x i8] c"{}\00"
        @count{suffix} = addrspace(1) global i32 3
        @zero{suffix} = addrspace(1) global i32 0
        @pointer{suffix} = addrspace(1) global ptr addrspace(1) @count{suffix}
        @dynamic = external addrspace(3) global [0 x i8], align 16
        define i32 @helper(i32 %x) noinline {{
          %y = mul i32 %x, %x
          ret i32 %y
        }}
        define {convention} void @{kernel}(ptr addrspace(1) %out) {{
          store volatile ptr addrspace(1) @text, ptr addrspace(1) %out
          %count = load i32, ptr addrspace(1) @count{suffix}
          %square = call i32 @helper(i32 %count)
          store i32 %square, ptr addrspace(3) @dynamic
          store i32 %square, ptr addrspace(1) @zero{suffix}
          ret void
        }}"#,
        &kernel[..1]
    )
}

fn amd_object(kernel: &str, suffix: &str) -> Vec<u8> {
    compile(&chunk("amdgpu_kernel", kernel, suffix), &amd("gfx942"), Output::Object).unwrap()
}

/// A kernel that stores what `function` returns for `argument`.
fn calling(convention: &str, result: &str, function: &str, argument: &str) -> String {
    let (ty, _) = argument.split_once(' ').unwrap();
    format!(
        "declare {result} @{function}({ty})
         define {convention} void @kernel(ptr addrspace(1) %out, {ty} %x) {{
           %y = call {result} @{function}({argument})
           store {result} %y, ptr addrspace(1) %out
           ret void
         }}"
    )
}

fn merged_ptx() -> String {
    let print = "declare i32 @vprintf(ptr, ptr)
        @llvm.used = appending global [1 x ptr] [ptr @print], section \"llvm.metadata\"
        define void @print(ptr %p) {\n call i32 @vprintf(ptr %p, ptr null)\n ret void\n }";
    let chunks = [("first", 0), ("second", 1)].map(|(kernel, position)| {
        let ir = chunk("ptx_kernel", kernel, "") + print;
        compile(&ir, &Options { chunk: position, ..nvidia() }, Output::Assembly).unwrap()
    });
    String::from_utf8(merge_ptx(&chunks).unwrap()).unwrap()
}

#[test]
fn chunks_link_into_one_code_object() {
    let bytes = link(&[amd_object("first", ""), amd_object("second", "")]).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let mut names: Vec<_> = file.dynamic_symbols().map(|symbol| symbol.name().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["count", "first", "first.kd", "pointer", "second", "second.kd", "zero"]);

    let address = |name| file.symbol_by_name(name).unwrap().address();
    let rodata = file.section_by_name(".rodata").unwrap();
    for (kernel, descriptor) in [("first", "first.kd"), ("second", "second.kd")] {
        let entry = rodata.data_range(address(descriptor) + 16, 8).unwrap().unwrap();
        assert_eq!(address(descriptor) + u64::from_le_bytes(entry.try_into().unwrap()), address(kernel));
        assert_eq!(address(kernel) % 256, 0);
    }
    let mut relocations = file.dynamic_relocations().unwrap();
    let (_, pointer) = relocations.find(|(site, _)| *site == address("pointer")).unwrap();
    assert_eq!(pointer.addend() as u64, address("count"));

    let mut note = &file.section_by_name(".note").unwrap().data().unwrap()[20..];
    let kernels = rmpv::decode::read_value(&mut note).unwrap()["amdhsa.kernels"].clone();
    assert_eq!([&kernels[0][".name"], &kernels[1][".name"]], [&"first".into(), &"second".into()]);
}

#[test]
fn the_linker_refuses_what_does_not_belong_together() {
    let object = amd_object("first", "");
    assert_eq!(link(&[&object, &object]), Err(Error::Link("'first' is defined twice".into())));
    let other = compile(&chunk("amdgpu_kernel", "second", ""), &amd("gfx1100"), Output::Object).unwrap();
    assert!(link(&[object, other]).unwrap_err().to_string().contains("different chips"));
    assert!(matches!(link(&[b"text"]), Err(Error::Link(_))));
}

#[test]
fn merged_ptx_declares_each_shared_name_once() {
    let ptx = merged_ptx();
    for once in
        [".version 8.0", " count = 3;", " dynamic[];", ") vprintf", " text[2]", " text$c1[2]", " second("]
    {
        assert_eq!(ptx.matches(once).count(), 1, "{once} in {ptx}");
    }
}

#[test]
fn output_is_the_same_from_a_warm_backend_and_on_any_thread() {
    let backend = Backend::default();
    for (convention, options, output) in
        [("amdgpu_kernel", amd("gfx1100"), Output::Object), ("ptx_kernel", nvidia(), Output::Assembly)]
    {
        let ir = chunk(convention, "first", "");
        let cold = compile(&ir, &options, output);
        let twice = || (0..2).for_each(|_| assert_eq!(backend.compile(&ir, &options, output), cold));
        std::thread::scope(|scope| drop([scope.spawn(twice), scope.spawn(twice)]));
    }
}

#[test]
fn public_functions_survive_only_without_a_kernel() {
    let library = "define i32 @spare() {\n ret i32 1\n }\n";
    let program = format!("{library}define ptx_kernel void @kernel() {{\n ret void\n }}");
    for level in [0, 3] {
        let options = Options { level, ..nvidia() };
        assert!(text(library, &options, Output::Assembly).contains("spare"));
        assert!(!text(&program, &options, Output::Assembly).contains("spare"));
    }
}

#[test]
fn launch_sizes_need_no_library() {
    let optimised = |query, attributes| {
        let ir = calling("amdgpu_kernel", "i64", query, "i32 1").replace("%x) {", attributes);
        text(&ir, &amd("gfx942"), Output::Ir)
    };
    let uniform = r#"%x) "uniform-work-group-size"="true" {"#;
    for (query, loads) in [
        ("__ockl_get_local_size", [14].as_slice()),
        ("__ockl_get_num_groups", &[4]),
        ("__ockl_get_global_size", &[4, 14]),
    ] {
        let ir = optimised(query, uniform);
        assert_eq!(ir.matches(" = load ").count(), loads.len(), "{ir}");
        assert!(loads.iter().all(|offset| ir.contains(&format!(", i64 {offset}\n"))), "{ir}");
        assert!(optimised(query, "%x) {").contains(", i64 20\n"));
    }
}

#[test]
fn undefined_symbols_are_named() {
    let undefined = |name: &str| Err(Error::Undefined(vec![name.into()]));
    let heap = |convention| calling(convention, "ptr", "malloc", "i64 %x");
    assert_eq!(compile(&heap("amdgpu_kernel"), &amd("gfx942"), Output::Object), undefined("malloc"));
    assert!(text(&heap("ptx_kernel"), &nvidia(), Output::Assembly).contains("malloc"));
    let foreign = calling("ptx_kernel", "float", "__ocml_sin_f32", "float %x");
    assert_eq!(compile(&foreign, &nvidia(), Output::Assembly), undefined("__ocml_sin_f32"));

    let later = Options { allow_undefined: true, ..amd("gfx942") };
    assert_eq!(
        link(&[compile(&heap("amdgpu_kernel"), &later, Output::Object).unwrap()]),
        undefined("malloc")
    );
}

#[test]
fn a_library_in_a_given_folder_is_linked_with_its_control_constants() {
    let library = "@__oclc_ISA_version = external addrspace(4) constant i32
        define i32 @__ocml_version(i32 %x) {
          %version = load i32, ptr addrspace(4) @__oclc_ISA_version
          ret i32 %version
        }
        define void @__ocml_unused() {\n ret void\n }";
    let folder = tempfile::tempdir().unwrap();
    let unoptimised = Options { level: 0, ..amd("generic") };
    let bitcode =
        compile(library, &Options { allow_undefined: true, ..unoptimised }, Output::Bitcode).unwrap();
    let backend = Backend::new(vec![folder.path().into()]);
    let path = folder.path().join("ocml.bc");
    let caller = calling("amdgpu_kernel", "i32", "__ocml_version", "i32 %x");

    std::fs::write(&path, bitcode).unwrap();
    let ir = String::from_utf8(backend.compile(&caller, &amd("gfx942"), Output::Ir).unwrap()).unwrap();
    assert!(ir.contains("store i32 9402") && !ir.contains("__oc"), "{ir}");

    // A back end keeps the library that it has read, and a new one reads it again.
    std::fs::write(&path, "not bitcode").unwrap();
    assert_eq!(backend.compile(&caller, &amd("gfx942"), Output::Ir).unwrap(), ir.as_bytes());
    let backend = Backend::new(vec![folder.path().into()]);
    assert!(
        backend.compile(&caller, &amd("gfx942"), Output::Ir).unwrap_err().to_string().contains("ocml.bc: ")
    );
}

#[test]
fn llvm_failures_are_values() {
    let backend = Backend::default();
    let failure = |ir: &str| backend.compile(ir, &amd("gfx1100"), Output::Object).unwrap_err().to_string();
    assert!(failure("define void @f(").starts_with("invalid LLVM IR"));
    assert!(failure("define i32 @f() {\n %a = add i32 %a, 1\n ret i32 %a\n }").contains("PHI"));
    let too_large = "@all = addrspace(3) global [70000 x i8] poison
        define amdgpu_kernel void @kernel() {\n store volatile i8 0, ptr addrspace(3) @all\n ret void\n }";
    assert!(failure(too_large).contains("local memory (70000) exceeds limit"));
    let fatal = "define amdgpu_kernel void @kernel(ptr %out, <4 x float> %c) {
          %d = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 1.0, <4 x float> %c, i32 0, i32 0, i32 0)
          store <4 x float> %d, ptr %out
          ret void
        }";
    for _ in 0..3 {
        assert!(failure(fatal).contains("Cannot select"));
        assert!(
            backend.compile(&chunk("amdgpu_kernel", "next", ""), &amd("gfx1100"), Output::Object).is_ok()
        );
    }
}

#[test]
fn an_assertion_compiles_whether_or_not_ockl_is_installed() {
    let begin = "declare i64 @__ockl_fprintf_stderr_begin()
        define amdgpu_kernel void @kernel() {
          call i64 @__ockl_fprintf_stderr_begin()
          ret void
        }";
    let has_ockl = Backend::default().library(lowtide_backend::Library::Ockl).is_some();
    assert_eq!(text(begin, &amd("gfx942"), Output::Assembly).contains("hidden_hostcall_buffer"), has_ockl);
}

#[test]
#[ignore = "needs ROCm's device libraries"]
fn rocm_maths_and_printf_link() {
    let sine = calling("amdgpu_kernel", "double", "__ocml_sin_f64", "double %x");
    let print = calling("amdgpu_kernel", "i64", "__ockl_printf_begin", "i64 0");
    let wide = Options { features: "+wavefrontsize64", ..amd("gfx1100") };
    for options in [amd("gfx908"), amd("gfx942"), amd("gfx1030"), amd("gfx1201"), amd("gfx1250"), wide] {
        for level in [0, 3] {
            let options = Options { level, ..options };
            link(&[compile(&sine, &options, Output::Object).unwrap()]).unwrap();
            link(&[compile(&print, &options, Output::Object).unwrap()]).unwrap();
            assert!(text(&print, &options, Output::Assembly).contains("hidden_hostcall_buffer"));
        }
    }
}

#[test]
#[ignore = "needs libdevice and ptxas"]
fn nvidia_maths_and_merged_ptx_assemble() {
    for level in [0, 3] {
        let root = calling("ptx_kernel", "float", "__nv_sqrtf", "float %x");
        let ptx = text(&root, &Options { level, ..nvidia() }, Output::Assembly);
        assert!(ptx.contains("sqrt.rn.f32") && !ptx.contains("reflect"), "{ptx}");
        assert!(cubin(ptx.as_bytes(), "sm_90", level, &[], &[]).unwrap().bytes.starts_with(b"\x7fELF"));
    }
    cubin(merged_ptx().as_bytes(), "sm_90", 3, &[], &[]).unwrap();
    assert!(matches!(cubin(b"nonsense", "sm_90", 3, &[], &[]), Err(Error::Ptxas(_))));
}

#[test]
#[ignore = "needs ld.lld and llvm-readelf"]
fn the_linker_agrees_with_lld() {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let output = Command::new(program).args(arguments).current_dir(folder.path()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let objects = [amd_object("first", "1"), amd_object("second", "2")];
    let ours = link(&objects).unwrap();
    write("first.o", &objects[0]);
    write("second.o", &objects[1]);
    write("ours", &ours);

    // With its sections at our addresses, lld must produce the same bytes.
    let ours = object::File::parse(&*ours).unwrap();
    let names = [".rodata", ".text", ".data", ".bss"];
    let address = |name| ours.section_by_name(name).unwrap().address();
    let script: String = names.map(|name| format!("{name} {} : {{ *({name}) }}\n", address(name))).concat();
    let tables = ". = 0x100000; .note : { *(.note) } .dynsym : {} .hash : {} .dynstr : {} .rela.dyn : {} .dynamic : {}";
    write("script", format!("SECTIONS {{ {script} {tables} }}").as_bytes());
    run("ld.lld", &["-shared", "--hash-style=sysv", "-T", "script", "first.o", "second.o", "-o", "theirs"]);
    let theirs = std::fs::read(folder.path().join("theirs")).unwrap();
    let theirs = object::File::parse(&*theirs).unwrap();

    let describe = |file: &object::File| {
        let bytes = names.map(|name| file.section_by_name(name).unwrap().data().unwrap().to_vec());
        let symbols = file
            .dynamic_symbols()
            .map(|it| format!("{:?}", (it.name(), it.address(), it.size(), it.flags())));
        let relocations = file.dynamic_relocations().unwrap().map(|relocation| format!("{relocation:?}"));
        (file.flags(), bytes, symbols.chain(relocations).collect::<std::collections::BTreeSet<_>>())
    };
    assert_eq!(describe(&ours), describe(&theirs));
    run("llvm-readelf", &["--all", "ours"]);
    let kernels = |file| {
        let notes = run("llvm-readelf", &["--notes", file]);
        notes
            .lines()
            .filter(|line| line.trim_start().starts_with(['.', '-']))
            .filter(|line| line.contains(':'))
            .collect::<String>()
    };
    assert_eq!(kernels("ours"), kernels("theirs"));
}
