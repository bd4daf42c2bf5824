//! AMD's buffers and loads to workgroup memory, and both vendors' conversions of small floats.

use lowtide::Argument;

use crate::{assert_per_thread, launch, per_thread};

const DATA: &str = "(%data: memref<?xi32>, %out: memref<?xi32>)";

/// Runs a body on the numbers 100 to 105, and gives them and the 16 that it writes to `%out`.
fn on_data(chip: &str, attributions: &str, threads: u32, body: &str) -> ([i32; 6], [i32; 16]) {
    let mut data = [100, 101, 102, 103, 104, 105];
    let mut out = [-1; 16];
    let mut arguments = [Argument::from(&mut data[..]), Argument::from(&mut out[..])];
    launch(chip, (&format!("{DATA} {attributions}"), body), [1, threads], &mut arguments).unwrap();
    (data, out)
}

#[test]
fn a_buffer_gives_zero_for_each_word_past_its_end_and_drops_writes_there() {
    let raw = "%four = arith.constant 4 : i32
        %at = arith.muli %t, %four : i32
        %first = arith.index_cast %at : i32 to index
        %words = amdgpu.raw_buffer_load %data[%at] : memref<?xi32>, i32 -> vector<4xi32>
        vector.store %words, %out[%first] : memref<?xi32>, vector<4xi32>
        %twice = arith.addi %words, %words : vector<4xi32>
        amdgpu.raw_buffer_store %twice -> %data[%at] : vector<4xi32> -> memref<?xi32>, i32";
    let fat = "%four = arith.constant 4 : index
        %first = arith.muli %thread, %four : index
        %buffer = amdgpu.fat_raw_buffer_cast %data : memref<?xi32> to FAT
        %words = vector.load %buffer[%first] : FAT, vector<4xi32>
        vector.store %words, %out[%first] : memref<?xi32>, vector<4xi32>
        %twice = arith.addi %words, %words : vector<4xi32>
        vector.store %twice, %buffer[%first] : FAT, vector<4xi32>"
        .replace("FAT", "memref<?xi32, #amdgpu.address_space<fat_raw_buffer>>");
    for (chip, body) in ["gfx942", "gfx1100"].into_iter().flat_map(|chip| [(chip, raw), (chip, &fat)]) {
        let wanted = [100, 101, 102, 103, 104, 105, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1];
        assert_eq!(on_data(chip, "", 3, body), ([200, 202, 204, 206, 208, 210], wanted));
    }
}

#[test]
fn a_scalar_offset_counts_in_the_range_check() {
    let body = "%five = arith.constant 5 : i32
        %word = amdgpu.raw_buffer_load %data[%t] sgprOffset %five : memref<?xi32>, i32 -> i32
        memref.store %word, %out[%thread] : memref<?xi32>";
    let mut out = [9; 2];
    let mut data = [7; 6];
    launch(
        "gfx942",
        (DATA, body),
        [1, 2],
        &mut [Argument::from(&mut data[..]), Argument::from(&mut out[..])],
    )
    .unwrap();
    assert_eq!(out, [7, 0]);
}

#[test]
fn buffer_atomics() {
    let body = "%high = arith.constant 103 : i32
        amdgpu.raw_buffer_atomic_smax %high -> %data[%t] : i32 -> memref<?xi32>, i32
        %old = amdgpu.raw_buffer_atomic_cmpswap %t, %high -> %data[%t] : i32 -> memref<?xi32>, i32
        memref.store %old, %out[%thread] : memref<?xi32>";
    let (data, out) = on_data("gfx942", "", 7, body);
    assert_eq!((data, &out[..7]), ([0, 1, 2, 3, 104, 105], &[103, 103, 103, 103, 104, 105, 0][..]));
}

#[test]
fn lanes_load_into_consecutive_words_of_workgroup_memory() {
    let body = "%five = arith.constant 5 : index
        %from = arith.subi %five, %thread : index
        amdgpu.gather_to_lds %data[%from], %tile[%c1] : i32, memref<?xi32>, memref<8xi32, 3>
        amdgpu.lds_barrier
        %place = arith.addi %from, %c1 : index
        %word = memref.load %tile[%place] : memref<8xi32, 3>
        memref.store %word, %out[%thread] : memref<?xi32>";
    assert_eq!(
        on_data("gfx942", "workgroup(%tile: memref<8xi32, 3>)", 6, body).1[..6],
        [100, 101, 102, 103, 104, 105]
    );
}

#[test]
fn a_copy_into_shared_memory_fills_what_it_does_not_read_with_zeros() {
    let body = "%to = memref.extract_aligned_pointer_as_index %tile : memref<4xi32, 3> -> index
        %from = memref.extract_aligned_pointer_as_index %data : memref<?xi32> -> index
        %to_number = arith.index_cast %to : index to i64
        %from_number = arith.index_cast %from : index to i64
        %target = llvm.inttoptr %to_number : i64 to !llvm.ptr<3>
        %source = llvm.inttoptr %from_number : i64 to !llvm.ptr<1>
        %bytes = arith.constant 8 : i32
        nvvm.cp.async.shared.global %target, %source, 16, cache = cg, %bytes : !llvm.ptr<3>, !llvm.ptr<1>, i32
        nvvm.cp.async.commit.group
        nvvm.cp.async.wait.group 0
        %words = vector.load %tile[%c0] : memref<4xi32, 3>, vector<4xi32>
        vector.store %words, %out[%c0] : memref<?xi32>, vector<4xi32>";
    assert_eq!(on_data("sm_80", "workgroup(%tile: memref<4xi32, 3>)", 1, body).1[..5], [100, 101, 0, 0, -1]);
}

#[test]
fn amd_packs_small_floats_in_the_formats_of_each_chip() {
    let start = "%x = arith.constant 1.5 : f32\n %y = arith.constant -0.25 : f32\n %four = arith.constant 4.0 : f32\n %old = arith.constant 0x11223344 : i32";
    let bits = |op: &str| format!("%float = {op}\n %r = arith.bitcast %float : f32 to i32");
    let cases = [
        ("gfx942", "%r = rocdl.cvt.pk.fp8.f32 %x, %y -> %old[true] : i32".to_owned(), 0xB044_3344),
        ("gfx950", "%r = rocdl.cvt.pk.fp8.f32 %x, %y -> %old[false] : i32".into(), 0x1122_A83C),
        ("gfx1200", "%r = rocdl.cvt.pk.bf8.f32 %x, %y -> %old[false] : i32".into(), 0x1122_B43E),
        ("gfx942", bits("rocdl.cvt.f32.fp8 %old[0] : f32"), 1.5f32.to_bits()),
        ("gfx950", bits("rocdl.cvt.scalef32.f32.fp8 %old[0], %four : f32"), 12f32.to_bits()),
        ("gfx950", "%r = rocdl.cvt.scalef32.pk.fp4.f32 %four, %x, %x -> %old[2] : i32".into(), 0x1136_3344),
        // 1.5625 is halfway between two neighbours, so the top bit of the seed decides.
        ("gfx950", "%z = arith.constant 1.5625 : f32\n %r = rocdl.cvt.sr.fp8.f32 %z, %old -> %old[3] : i32".into(), 0x3C22_3344),
        ("gfx950", "%z = arith.constant 1.5625 : f32\n %seed = arith.constant 0x80000000 : i32\n %r = rocdl.cvt.sr.fp8.f32 %z, %seed -> %old[3] : i32".into(), 0x3D22_3344),
        ("gfx942", "%z = arith.constant 2051.0 : f32\n %p = rocdl.cvt.pkrtz %z, %y : vector<2xf16>\n %r = llvm.bitcast %p : vector<2xf16> to i32".into(), 0xB400_6801),
    ];
    for (chip, body, wanted) in cases {
        assert_eq!(per_thread(chip, 1, &format!("{start}\n{body}"))[0] as u32, wanted, "{body}");
    }
}

#[test]
fn nvidia_packs_the_first_float_high_and_saturates() {
    let start = "%x = arith.constant 1000.0 : f32\n %y = arith.constant -0.25 : f32\n %bytes = arith.constant dense<[1, -2, 3, -4]> : vector<4xi8>";
    let cases = [
        (
            "%p = nvvm.convert.f32x2.to.f8x2 %x, %y {rnd = #nvvm.fp_rnd_mode<rn>, sat = #nvvm.sat_mode<satfinite>} : vector<2xi8> (f8E4M3FN)
             %h = nvvm.convert.f8x2.to.f16x2 %p : vector<2xi8> (f8E4M3FN) -> vector<2xf16>
             %r = llvm.bitcast %h : vector<2xf16> to i32",
            0x5F00_B400,
        ),
        (
            "%h = nvvm.convert.f32x2.to.bf16x2 %x, %y {rnd = #nvvm.fp_rnd_mode<rz>, relu = true} : vector<2xbf16>
             %r = llvm.bitcast %h : vector<2xbf16> to i32",
            0x447A_0000,
        ),
        ("%z = arith.constant 2049.0 : f32\n %r = nvvm.convert.float.to.tf32 %z {rnd = #nvvm.fp_rnd_mode<rna>}", 2050f32.to_bits()),
        (
            "%low = arith.constant 2049.0 : f32\n %high = arith.constant 2051.0 : f32
             %h = nvvm.convert.f32x2.to.f16x2 %high, %low {rnd = #nvvm.fp_rnd_mode<rn>} : vector<2xf16>
             %r = llvm.bitcast %h : vector<2xf16> to i32",
            0x6802_6800,
        ),
        (
            "%z = arith.constant 259.9 : f32\n %h = llvm.call_intrinsic \"llvm.nvvm.f2bf16.rz\"(%z) : (f32) -> bf16
             %wide = arith.extf %h : bf16 to f32\n %r = arith.fptosi %wide : f32 to i32",
            258,
        ),
        ("%r = nvvm.dot.accumulate.4way %bytes <signed>, %bytes <unsigned>, %t : vector<4xi8>, vector<4xi8>", (1 - 508 + 9 - 1008) as u32),
        (
            "%word = llvm.bitcast %bytes : vector<4xi8> to i32\n %pick = arith.constant 0x9402 : i32
             %r = nvvm.prmt #nvvm.permute_mode<default> %pick, %word, %t : i32",
            0xFF00_0103,
        ),
    ];
    for (body, wanted) in cases {
        assert_per_thread("sm_90", 1, &format!("{start}\n{body}"), |_| wanted as i32);
    }
}

#[test]
fn amds_lanes_send_to_the_lanes_that_they_name() {
    let body = "%mask = arith.constant 124 : i32\n %address = arith.andi %t, %mask : i32
        %r = llvm.call_intrinsic \"llvm.amdgcn.ds.permute\"(%address, %t) : (i32, i32) -> i32";
    assert_per_thread("gfx942", 64, body, |lane| if lane < 16 { 4 * lane + 3 } else { 0 });
}

#[test]
fn amds_assembly_has_roots_and_a_fused_multiply_add() {
    let body = r#"%x = arith.constant 16.0 : f32
        %y = llvm.inline_asm "v_sqrt_f32 $0, $1\0Av_fma_f32 $0, $0, $1, $1", "=&v,v" %x : (f32) -> f32
        %r = arith.fptosi %y : f32 to i32"#;
    assert_per_thread("gfx942", 1, body, |_| 80);
}
