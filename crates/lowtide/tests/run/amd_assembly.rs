//! AMD's inline assembly, its mode register, and the other things that real front ends use on AMD alone.

use std::process::Command;

use lowtide::{Argument, Result};

use crate::{assert_per_thread, launch};

fn assembly(text: &str, constraints: &str) -> String {
    format!("llvm.inline_asm has_side_effects \"{}\", \"{constraints}\"", text.replace('\n', "\\0A"))
}

#[test]
fn results_come_from_instructions_and_from_tied_operands() {
    let pair = "!llvm.struct<(i32, i32)>";
    let body = format!(
        "%ten = arith.constant 10 : i32
         %both = {} %t, %ten : (i32, i32) -> {pair}
         %first = llvm.extractvalue %both[0] : {pair}
         %second = llvm.extractvalue %both[1] : {pair}
         %r = arith.muli %first, %second : i32",
        assembly("v_add_u32 $1, $3, 0x2 ; $0 stays", "=v,=v,0,1")
    );
    assert_per_thread("gfx950", 64, &body, |thread| thread * 12);
    let body = format!(
        "%x = arith.sitofp %t : i32 to f32\n %r = {} %x : (f32) -> i32",
        assembly("v_cvt_pk_bf16_f32 $0, $1, -2.0", "=v,v")
    );
    assert_per_thread("gfx950", 64, &body, |thread| (0xC000_0000 | (thread as f32).to_bits() >> 16) as i32);
    let body = format!("%r = {} %t : (i32) -> i32", assembly("v_cvt_off_f32_i4 $0, $1", "=v,v"));
    assert_per_thread("gfx942", 16, &body, |thread| (((thread + 8) % 16 - 8) as f32 / 16.0).to_bits() as i32);
}

#[test]
fn what_is_not_modelled_is_named() {
    let rows = [
        ("v_mov_b32 $0, $1 row_shr:1", "of 'v_mov_b32 $0, $1 row_shr:1' is not modelled"),
        ("v_mov_b32 $0, $7", "gives '$7' a value"),
        ("s_mov_b32 exec_lo, 0", "of 's_mov_b32 exec_lo, 0'"),
        ("1: s_branch 1b", "branches back or out, to '1b'"),
        ("s_nop 0", "a result that no instruction writes"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3", "changes the rounding mode"),
    ];
    for (text, wanted) in rows {
        let body = format!("%r = {} %t : (i32) -> i32", assembly(text, "=v,v"));
        let error = launch("gfx950", ("()", &body), [1, 64], &mut []).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}

/// Each of two waves loads 64 words to LDS and runs `between`. Then every thread copies out a word of the other wave's.
fn exchange_through_lds(between: &str) -> Result<Vec<i32>> {
    let load = assembly("s_mov_b32 m0, $0\ns_nop 0\nbuffer_load_dword $1, $2, 0 offen sc0 lds", "s,v,s");
    let body = format!(
        "%six = arith.constant 6 : i32
         %wave = arith.shrui %t, %six : i32
         %stride = arith.constant 0 : i16
         %size = arith.constant 500 : i64
         %flags = arith.constant 0x27000 : i32
         %buffer = rocdl.make.buffer.rsrc %from, %stride, %size, %flags : <1> to <8>
         %start = memref.extract_aligned_pointer_as_index %tile : memref<128xi32, 3> -> index
         %base = arith.index_cast %start : index to i32
         %four = arith.constant 4 : i32
         %offset = arith.muli %t, %four : i32
         %own = arith.addi %base, %offset : i32
         %m0 = rocdl.readfirstlane %own : i32
         {load} %m0, %offset, %buffer : (i32, i32, !llvm.ptr<8>) -> ()
         {between}
         %half = arith.constant 64 : index
         %other = arith.xori %thread, %half : index
         %word = memref.load %tile[%other] : memref<128xi32, 3>
         memref.store %word, %out[%thread] : memref<128xi32>"
    );
    let mut from: Vec<i32> = (1..=128).collect();
    let mut out = vec![0; 128];
    let signature = "(%from: !llvm.ptr<1>, %out: memref<128xi32>) workgroup(%tile: memref<128xi32, 3>)";
    let mut arguments = [Argument::from(&mut from[..]), Argument::from(&mut out[..])];
    launch("gfx950", (signature, &body), [1, 128], &mut arguments).map(|_| out)
}

#[test]
fn a_load_to_lds_needs_its_wait_and_a_barrier_may_have_a_condition() {
    let on_wave = |text: &str| format!("{} %wave : (i32) -> ()\n", assembly(text, "s"));
    let only_in =
        |wave: u32, text: &str| on_wave(&format!("s_cmp_eq_u32 $0, {wave}\ns_cbranch_scc0 1f\n{text}\n1:"));
    let wait = on_wave("s_waitcnt vmcnt(0) lgkmcnt(0)");
    let barrier = on_wave("s_barrier");
    // The last three words are out of the buffer's range.
    let wanted: Vec<_> =
        (0..128).map(|thread| (thread ^ 64) + 1).map(|word| if word > 125 { 0 } else { word }).collect();
    assert_eq!(exchange_through_lds(&(wait.clone() + &barrier)).unwrap(), wanted);
    let staggered =
        only_in(0, "s_waitcnt vmcnt(0)\ns_barrier") + &only_in(1, "s_waitcnt vmcnt(0)\ns_barrier");
    assert_eq!(exchange_through_lds(&staggered).unwrap(), wanted);
    let faulty = [
        barrier.clone(),
        on_wave("s_waitcnt vmcnt(1)") + &barrier,
        only_in(0, "s_waitcnt vmcnt(0)") + &barrier,
        wait + &only_in(2, "s_barrier"),
    ];
    for between in faulty {
        let error = exchange_through_lds(&between).unwrap_err().to_string();
        assert!(error.contains("race"), "{between}: {error}");
    }
}

#[test]
fn waves_are_numbered_within_their_block() {
    assert_per_thread("gfx1201", 96, "%r = rocdl.wave.id : i32", |thread| thread / 32);
}

#[test]
fn a_wave_that_sets_fp16_ovfl_saturates_its_conversions() {
    let body = "%six = arith.constant 6 : i32
         %wave = arith.shrui %t, %six : i32
        %field = arith.constant 1473 : i32
        llvm.call_intrinsic \"llvm.amdgcn.s.setreg\"(%field, %wave) : (i32, i32) -> ()
        %large = arith.constant 1000.0 : f32
        %one = arith.constant 1.0 : f32
        %r = rocdl.cvt.pk.fp8.f32 %large, %one -> %b[false] : i32";
    assert_per_thread("gfx950", 128, body, |thread| if thread < 64 { 0x387F } else { 0x387E });
}

#[test]
fn a_failed_assertion_prints_through_ockl_before_it_traps() {
    let text = "gpu.module @m {
      llvm.mlir.global internal constant @text(\"x > 0 failed\\0A\\00\") {addr_space = 0 : i32}
      llvm.func @__ockl_fprintf_stderr_begin() -> i64
      llvm.func @__ockl_printf_append_string_n(i64, !llvm.ptr, i64, i32) -> i64
      llvm.func @k() attributes {gpu.kernel, rocdl.kernel} {
        %text = llvm.mlir.addressof @text : !llvm.ptr
        %length = llvm.mlir.constant(14 : i64) : i64
        %last = llvm.mlir.constant(1 : i32) : i32
        %begun = llvm.call @__ockl_fprintf_stderr_begin() : () -> i64
        %sent = llvm.call @__ockl_printf_append_string_n(%begun, %text, %length, %last) : (i64, !llvm.ptr, i64, i32) -> i64
        llvm.intr.trap
        llvm.return
      }
    }";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lowtide"));
    let output =
        command.arg("run").arg(file.path()).args(["--kernel=k", "--target=gfx942"]).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.starts_with("x > 0 failed\n") && errors.contains("traps"), "{errors}");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
}
