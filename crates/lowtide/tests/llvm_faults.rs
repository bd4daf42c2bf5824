//! What LLVM 22 gets wrong is never handed to it.

use lowtide::{Argument, Backend, CompileOptions, Emit, Launch, RunOptions, Source};

fn kernel(parameters: &str, body: &str) -> Source {
    let text = format!("gpu.module @m {{ gpu.func @k({parameters}) kernel {{\n{body}\ngpu.return\n}} }}");
    Source::new("kernel.mlir", text)
}

fn compile(source: &Source, chip: &str, emit: Emit) -> lowtide::Result<String> {
    let options =
        CompileOptions::new(chip.parse().unwrap()).backend(Backend::Llvm).emit(emit).bare_pointers(true);
    Ok(String::from_utf8(lowtide::compile(source, &options)?.into_bytes()).unwrap())
}

/// Runs what LLVM's optimiser makes of a kernel that turns `input` into `N` words.
fn optimised<const N: usize>(chip: &str, input: i64, body: &str) -> [i32; N] {
    let body = format!(
        "%c0 = arith.constant 0 : index\n{body}\nvector.store %r, %out[%c0] : memref<{N}xi32>, vector<{N}xi32>"
    );
    let source = kernel(&format!("%x: i64, %out: memref<{N}xi32>"), &body);
    let ir = Source::new("optimised.ll", compile(&source, chip, Emit::LlvmOpt).unwrap());
    let mut words = [0; N];
    let mut arguments = [Argument::Int(input.into()), Argument::from(&mut words[..])];
    lowtide::run(&ir, &Launch::new("k"), &mut arguments, &RunOptions::new()).unwrap();
    words
}

#[test]
fn constant_lanes_of_six_bits_are_packed_and_unpacked() {
    let packed = "%v = arith.constant dense<8> : vector<16xi6>\n%r = vector.bitcast %v : vector<16xi6> to vector<3xi32>";
    assert_eq!(
        optimised("gfx950", 0, packed).map(i32::cast_unsigned),
        [0x0820_8208, 0x8208_2082, 0x2082_0820]
    );
    let unpacked = "%v = arith.constant dense<[1, 2, 3]> : vector<3xi8>
                    %n = vector.bitcast %v : vector<3xi8> to vector<4xi6>
                    %r = arith.extui %n : vector<4xi6> to vector<4xi32>";
    assert_eq!(optimised("sm_90", 0, unpacked), [1, 8, 48, 0]);
}

#[test]
fn an_integer_is_rounded_once_on_its_way_to_bf16() {
    let body = |cast: &str, ty: &str| {
        format!(
            "%n = arith.trunci %x : i64 to {ty}
             %f = arith.{cast} %n : {ty} to bf16
             %bits = arith.bitcast %f : bf16 to i16
             %word = arith.extui %bits : i16 to i32
             %r = vector.broadcast %word : i32 to vector<1xi32>"
        )
    };
    // Just above a tie. As an f32 it would be the tie itself, and go to the even neighbour below.
    let above_tie = (1 << 30) + (1 << 22) + 1;
    for (cast, ty, input, bits) in [
        ("sitofp", "i32", above_tie, 0x4E81),
        ("sitofp", "i32", -above_tie, 0xCE81),
        ("sitofp", "i32", above_tie - 1, 0x4E80),
        ("sitofp", "i32", i32::MIN.into(), 0xCF00),
        ("uitofp", "i32", -1, 0x4F80),
        ("uitofp", "i48", (above_tie - 1) * 65536 + 1, 0x5681),
        ("sitofp", "i1", 1, 0xBF80),
        ("uitofp", "i1", 1, 0x3F80),
    ] {
        assert_eq!(optimised("gfx942", input, &body(cast, ty)), [bits], "{cast} of {input} : {ty}");
    }
    // The value is exact as an f32 by the time that LLVM converts it.
    let source = kernel(
        "%x: i64, %out: memref<1xi32>",
        &format!(
            "{}\n%c0 = arith.constant 0 : index\nvector.store %r, %out[%c0] : memref<1xi32>, vector<1xi32>",
            body("sitofp", "i32")
        ),
    );
    assert!(compile(&source, "sm_80", Emit::Assembly).unwrap().contains("clz.b32"));
}

#[test]
fn vectors_of_one_lane_or_of_odd_lanes_compile() {
    let one_lane = "%n = arith.trunci %x : i64 to i8
                    %bytes = vector.broadcast %n : i8 to vector<4xi8>
                    %word = vector.bitcast %bytes : vector<4xi8> to vector<1xi32>
                    %wide = arith.extui %word : vector<1xi32> to vector<1xi64>
                    %five = arith.constant dense<5> : vector<1xi64>
                    %r = arith.muli %wide, %five : vector<1xi64>";
    let odd_lanes = "%v = vector.load %out[%c0] : memref<3xi64>, vector<3xi64>
                     %n = arith.trunci %v : vector<3xi64> to vector<3xi24>
                     %square = arith.muli %n, %n : vector<3xi24>
                     %wide = arith.extui %square : vector<3xi24> to vector<3xi64>
                     %weights = arith.constant dense<[7, 9, 13]> : vector<3xi64>
                     %r = arith.muli %wide, %weights : vector<3xi64>";
    for (body, lanes) in [(one_lane, 1), (odd_lanes, 3)] {
        let body = format!(
            "%c0 = arith.constant 0 : index\n{body}\nvector.store %r, %out[%c0] : memref<3xi64>, vector<{lanes}xi64>"
        );
        let assembly = compile(&kernel("%x: i64, %out: memref<3xi64>", &body), "gfx942", Emit::Assembly);
        assert!(assembly.unwrap().contains("global_store"));
    }
}

const POINTERS: &str =
    "%generic: !llvm.ptr, %global: !llvm.ptr<1>, %shared: !llvm.ptr<3>, %i: i32, %v: vector<4xf32>";

/// The atomic accesses and the fences of a kernel's PTX.
fn outline(chip: &str, body: &str) -> String {
    let ptx = compile(&kernel(POINTERS, body), chip, Emit::Assembly).unwrap();
    let names = ptx.lines().filter_map(|line| line.split_whitespace().next());
    let kinds = ["atom", "fence", "membar", "ld.acquire", "ld.volatile", "st.release", "st.volatile"];
    let kept = names.filter(|name| kinds.iter().any(|kind| name.starts_with(kind)));
    kept.map(|name| name.trim_end_matches(';')).collect::<Vec<_>>().join(" ")
}

const UPDATES: &[(&str, &str, &str)] = &[
    ("sm_90", "add %generic, %i acq_rel : !llvm.ptr, i32", "atom.acq_rel.sys.global.add.u32"),
    ("sm_90", "sub %global, %i monotonic : !llvm.ptr<1>, i32", "atom.relaxed.sys.global.add.u32"),
    ("sm_90", "max %global, %i syncscope(\"device\") monotonic : !llvm.ptr<1>, i32", "atom.global.max.s32"),
    (
        "sm_80",
        "umin %global, %i syncscope(\"workgroup\") release : !llvm.ptr<1>, i32",
        "atom.release.cta.global.min.u32",
    ),
    (
        "sm_80",
        "_or %global, %i syncscope(\"agent\") seq_cst : !llvm.ptr<1>, i32",
        "fence.sc.gpu atom.acq_rel.gpu.global.or.b32",
    ),
    ("sm_90", "add %shared, %i acquire : !llvm.ptr<3>, i32", "atom.acquire.cta.shared.add.u32"),
    (
        "sm_90",
        "nand %global, %i syncscope(\"block\") acq_rel : !llvm.ptr<1>, i32",
        "atom.acq_rel.cta.global.cas.b32",
    ),
    ("sm_60", "add %global, %i acq_rel : !llvm.ptr<1>, i32", "membar.sys atom.sys.global.add.u32 membar.sys"),
    (
        "sm_50",
        "add %global, %i syncscope(\"block\") release : !llvm.ptr<1>, i32",
        "membar.cta atom.global.add.u32",
    ),
    (
        "sm_90",
        "fadd %shared, %v monotonic : !llvm.ptr<3>, vector<4xf32>",
        "atom.shared.add.f32 atom.shared.add.f32 atom.shared.add.f32 atom.shared.add.f32",
    ),
];

#[test]
fn an_update_keeps_its_ordering_and_scope_in_ptx() {
    for (chip, update, wanted) in UPDATES {
        assert_eq!(outline(chip, &format!("%old = llvm.atomicrmw {update}")), *wanted, "{update}");
    }
}

#[test]
fn a_byte_and_a_cluster_keep_theirs_too() {
    let byte =
        "%b = arith.trunci %i : i32 to i8\n%old = llvm.atomicrmw _or %global, %b release : !llvm.ptr<1>, i8";
    assert!(outline("sm_90", byte).starts_with("fence.acq_rel.sys atom.relaxed.sys.global.cas.b32"));
    let cluster = "%far = nvvm.mapa %shared, %i : !llvm.ptr<3> -> !llvm.ptr<7>
                   %a = llvm.atomicrmw add %far, %i syncscope(\"cluster\") release : !llvm.ptr<7>, i32
                   %b = llvm.atomicrmw add %shared, %i acquire : !llvm.ptr<3>, i32";
    let wanted = "atom.release.cluster.shared::cluster.add.u32 atom.acquire.cluster.shared.add.u32";
    assert_eq!(outline("sm_90", cluster), wanted);
}

#[test]
fn unoptimised_ir_keeps_its_atomic_updates() {
    let update = "%old = llvm.atomicrmw add %global, %i acq_rel : !llvm.ptr<1>, i32";
    let ir = compile(&kernel(POINTERS, update), "sm_90", Emit::LlvmIr).unwrap();
    assert!(ir.lines().any(|line| line.contains("atomicrmw add") && line.contains("acq_rel")), "{ir}");
}

#[test]
fn an_update_of_private_memory_is_no_atom() {
    let body = "%slot = llvm.alloca %i x i32 : (i32) -> !llvm.ptr
                %own = llvm.getelementptr %slot[%i] : (!llvm.ptr, i32) -> !llvm.ptr, i32
                %old = llvm.atomicrmw add %own, %i acq_rel : !llvm.ptr, i32
                llvm.store %old, %global : i32, !llvm.ptr<1>";
    assert_eq!(outline("sm_90", &body.replace("alloca %i x i32", "alloca %i x i32 {alignment = 4}")), "");
}

#[test]
fn loads_stores_and_fences_take_either_vendors_scopes() {
    let body =
        "%x = llvm.load %global atomic syncscope(\"agent\") acquire {alignment = 4} : !llvm.ptr<1> -> i32
                llvm.store %x, %generic atomic syncscope(\"block\") release {alignment = 4} : i32, !llvm.ptr
                llvm.fence syncscope(\"wavefront\") seq_cst";
    assert_eq!(outline("sm_80", body), "ld.acquire.gpu.global.b32 st.release.cta.global.b32 fence.sc.cta");
    let fenced = "ld.volatile.global.b32 membar.gl membar.cta st.volatile.global.b32 membar.cta";
    assert_eq!(outline("sm_60", body), fenced);
    let ir = compile(&kernel(POINTERS, body), "gfx942", Emit::LlvmIr).unwrap();
    assert!(ir.contains("syncscope(\"workgroup\") release"), "{ir}");

    let error =
        compile(&kernel(POINTERS, "llvm.fence syncscope(\"galaxy\") seq_cst"), "sm_90", Emit::Assembly);
    assert!(error.unwrap_err().to_string().contains("the scope \"galaxy\""));
}

#[test]
fn a_wide_vector_is_updated_in_parts_on_amd() {
    let body = "%old = llvm.atomicrmw fadd %shared, %v monotonic : !llvm.ptr<3>, vector<4xf32>";
    let assembly = compile(&kernel(POINTERS, body), "gfx942", Emit::Assembly).unwrap();
    assert!(assembly.matches("ds_add_f32").count() >= 4, "{assembly}");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_every_update() {
    let operations = [
        ("i32 i64", "xchg add sub _and _or _xor max min umax umin uinc_wrap udec_wrap"),
        ("f32 f64", "xchg fadd fmax"),
        ("f16 bf16 vector<2xf16> vector<8xbf16> vector<2xf64>", "fadd"),
        ("i8 i16", "add _xor"),
        ("!llvm.ptr", "xchg"),
    ];
    let mut body = String::new();
    for (types, operations) in operations {
        for (ty, operation) in
            types.split(' ').flat_map(|ty| operations.split(' ').map(move |name| (ty, name)))
        {
            for (pointer, space) in [("%generic", ""), ("%shared", "<3>")] {
                let at = body.len();
                body += &format!(
                    "%x{at} = llvm.load %global : !llvm.ptr<1> -> {ty}
                     %y{at} = llvm.atomicrmw {operation} {pointer}, %x{at} seq_cst : !llvm.ptr{space}, {ty}
                     llvm.store %y{at}, %global : {ty}, !llvm.ptr<1>\n"
                );
            }
        }
    }
    for chip in ["sm_75", "sm_90"] {
        let options = CompileOptions::new(chip.parse().unwrap()).emit(Emit::Cubin);
        let cubin = lowtide::compile(&kernel(POINTERS, &body), &options).unwrap();
        assert!(cubin.bytes().starts_with(b"\x7fELF"));
    }
}
