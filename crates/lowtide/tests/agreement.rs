//! `compile` and the passes give the same values, and refuse the same kernels.

mod common;

use common::{LOWTIDE, run, succeed};

const VENDORS: [(&str, &str); 2] =
    [("gfx942", "--convert-gpu-to-rocdl=chipset=gfx942"), ("sm_80", "--convert-gpu-to-nvvm")];

fn kernel(parameters: &str, body: &str, beside: &str) -> String {
    format!("gpu.module @m {{ {beside}\n gpu.func @k({parameters}) kernel {{\n{body}\n gpu.return }} }}")
}

fn lowered(text: &str, conversion: &str) -> String {
    succeed(LOWTIDE, &["opt", "--convert-scf-to-cf", conversion, "--reconcile-unrealized-casts"], text)
}

#[track_caller]
fn assert_prints(text: &str, flags: &[&str], wanted: &str) {
    for (chip, conversion) in VENDORS {
        for input in [text, &lowered(text, conversion)] {
            let command =
                [&["run", "--kernel", "k", "--target", chip, "--max-steps", "100000"], flags].concat();
            assert_eq!(succeed(LOWTIDE, &command, input).trim(), wanted, "{chip}: {input}");
        }
    }
}

#[test]
fn dynamic_shared_memory_has_its_size_behind_calls_and_branches() {
    let helper = "func.func private @size(%m: !bytes) -> index {
        %c0 = arith.constant 0 : index
        %size = memref.dim %m, %c0 : !bytes
        return %size : index
    }";
    let body = r#"
        %all = gpu.dynamic_shared_memory : !bytes
        %c8 = arith.constant 8 : index
        %chosen = scf.if %whole -> !bytes {
          scf.yield %all : !bytes
        } else {
          %part = memref.view %all[%c8][%c8] : !bytes to !bytes
          scf.yield %part : !bytes
        }
        %size = func.call @size(%chosen) : (!bytes) -> index
        %near_end = arith.constant 98 : index
        %sevens = arith.constant dense<7> : vector<4xi8>
        %pad = arith.constant 1 : i8
        vector.transfer_write %sevens, %chosen[%near_end] : vector<4xi8>, !bytes
        %back = vector.transfer_read %chosen[%near_end], %pad : !bytes, vector<4xi8>
        %sum = vector.reduction <add>, %back : vector<4xi8> into i8
        gpu.printf "%ld %d\n", %size, %sum : index, i8"#;
    let text = format!(
        "!bytes = memref<?xi8, #gpu.address_space<workgroup>>\n{}",
        kernel("%whole: i1", body, helper)
    );
    assert_prints(&text, &["--shared", "100", "--arg", "1"], "100 16");
    assert_prints(&text, &["--shared", "100", "--arg", "0"], "8 4");
}

#[test]
fn the_dynamic_size_on_amd_leaves_out_the_static_part() {
    let text = "gpu.module @m { gpu.func @k(%out: memref<index>, %i: index) workgroup(%fixed: memref<100xindex, 3>) kernel {
        %c0 = arith.constant 0 : index
        memref.store %i, %fixed[%i] : memref<100xindex, 3>
        %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
        %size = memref.dim %all, %c0 : memref<?xi8, #gpu.address_space<workgroup>>
        %first = memref.load %fixed[%c0] : memref<100xindex, 3>
        %both = arith.xori %size, %first : index
        memref.store %both, %out[] : memref<index>
        gpu.return
    } }";
    let code = assembly(text, "gfx942").unwrap();
    assert!(code.contains(".amdhsa_user_sgpr_dispatch_ptr 1") && code.contains("0x1c"), "{code}");
    assert!(code.contains(".amdhsa_group_segment_fixed_size 800") && code.contains("0x320"), "{code}");
}

#[test]
fn a_loop_ends_where_its_last_step_would_wrap() {
    let turns = |bounds: &str| {
        format!(
            r#"{bounds}
            %zero = arith.constant 0 : i32
            %one = arith.constant 1 : i32
            %turns = scf.for %i = %from to %to step %step iter_args(%n = %zero) -> i32 {{
              %next = arith.addi %n, %one : i32
              scf.yield %next : i32
            }}
            gpu.printf "%d\n", %turns : i32"#
        )
    };
    let open = kernel("%from: index, %to: index, %step: index", &turns(""), "");
    assert_prints(
        &open,
        &["--arg", "9223372036854775800", "--arg", "9223372036854775807", "--arg", "5"],
        "2",
    );

    let constants = "%to = arith.constant 2147483000 : index\n%step = arith.constant 100000000 : index";
    let narrow = kernel("%from: index", &turns(constants), "")
        .replace("@m {", "@m attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {");
    assert_prints(&narrow, &["--arg", "2000000000"], "2");
}

/// 3 * 683 is 2049, half way between two `f16`s, so the smallest addend decides the rounding.
#[test]
fn an_fma_rounds_once() {
    let body = r#"
        %scalar = math.fma %a, %b, %c : f16
        %as = vector.broadcast %a : f16 to vector<2xf16>
        %bs = vector.broadcast %b : f16 to vector<2xf16>
        %cs = vector.broadcast %c : f16 to vector<2xf16>
        %row = vector.fma %as, %bs, %cs : vector<2xf16>
        %lane = vector.extract %row[1] : f16 from vector<2xf16>
        gpu.printf "%g %g\n", %scalar, %lane : f16, f16"#;
    let text = kernel("%a: f16, %b: f16, %c: f16", body, "");
    assert_prints(&text, &["--arg", "3", "--arg", "683", "--arg", "0.00001"], "2050 2050");
    assert!(!lowered(&text, VENDORS[0].1).contains("fmuladd"));
}

/// The passes run twice, so that only the text can tell the second run anything.
fn binary(text: &str, chip: &str, target: &str) -> Result<String, String> {
    let lowered = lowered(text, &format!("--convert-gpu-to-rocdl=chipset={chip}"));
    let target = format!("--rocdl-attach-target=chip={chip} {target}");
    run(LOWTIDE, &["opt", &target, "--gpu-module-to-binary=format=isa"], &lowered)
}

fn assembly(text: &str, chip: &str) -> Result<String, String> {
    run(LOWTIDE, &["compile", "--target", chip, "--emit", "asm", "-o", "-"], text)
}

#[test]
fn wmma_operands_must_suit_the_wave() {
    let product = |factor: u32, sum: u32| {
        let factor = format!("vector<{factor}xf16>");
        let sum = format!("vector<{sum}xf32>");
        let body = format!(
            "%d = amdgpu.wmma 16x16x16 %a * %a + %c : {factor}, {factor}, {sum}\n llvm.store %d, %p : {sum}, !llvm.ptr"
        );
        kernel(&format!("%a: {factor}, %c: {sum}, %p: !llvm.ptr"), &body, "")
    };
    for (chip, narrow, wide) in
        [("gfx1100", product(16, 8), product(16, 4)), ("gfx1200", product(8, 8), product(4, 4))]
    {
        assert!(assembly(&narrow, chip).unwrap().contains("v_wmma_f32_16x16x16_f16"));
        assert!(binary(&narrow, chip, "").unwrap().contains("v_wmma_f32_16x16x16_f16"));
        assert!(binary(&wide, chip, "wave64=true").unwrap().contains("v_wmma_f32_16x16x16_f16"));
        for refusal in [assembly(&wide, chip), binary(&wide, chip, "")] {
            assert!(refusal.unwrap_err().contains("a sum of 8 in waves of 32"));
        }
        assert!(binary(&narrow, chip, "wave64=true").unwrap_err().contains("a sum of 4 in waves of 64"));
    }
}

#[test]
fn exchanges_must_suit_the_wave() {
    let storing = |op: &str| {
        kernel("%x: i32, %p: !llvm.ptr", &format!("{op}\n llvm.store %r, %p : i32, !llvm.ptr"), "")
    };
    let shuffle = storing("%r, %valid = gpu.shuffle xor %x, %x, %x : i32");
    assert!(binary(&shuffle, "gfx1100", "wave64=true").unwrap_err().contains("needs waves of 32"));
    binary(&shuffle, "gfx1100", "").unwrap();
    assert!(binary(&shuffle, "gfx942", "wave64=false").unwrap_err().contains("asks for waves of 32"));
    assert!(binary(&shuffle, "gfx1250", "wave64=true").unwrap_err().contains("which gfx1250 lacks"));
    binary(&shuffle, "gfx1200", "wave64=true").unwrap();

    let reduction = storing("%r = gpu.subgroup_reduce add %x cluster(size = 64) : (i32) -> i32");
    for refusal in [assembly(&reduction, "gfx1200"), binary(&reduction, "gfx1200", "")] {
        assert!(refusal.unwrap_err().contains("do not fit in the 32 lanes"));
    }
    binary(&reduction, "gfx1200", "wave64=true").unwrap();
}

#[test]
fn an_amd_grid_may_have_more_blocks_than_an_i32_holds() {
    let body = "%id = gpu.block_id x\n %n = arith.index_cast %id : index to i64\n llvm.store %n, %p : i64, !llvm.ptr";
    let text = kernel("%p: !llvm.ptr", body, "");
    for code in [assembly(&text, "gfx942"), binary(&text, "gfx942", "")] {
        assert!(!code.unwrap().contains("ashr"));
    }
}

#[test]
fn an_affine_bound_must_fit_in_an_index() {
    let body = "affine.for %i = 0 to 2147483648 { memref.store %i, %last[] : memref<index> }";
    let text = kernel("%last: memref<index>", body, "")
        .replace("@m {", "@m attributes {dlti.dl_spec = #dlti.dl_spec<index = 32 : i32>} {");
    let by_pass = run(LOWTIDE, &["opt", "--pass-pipeline=builtin.module(gpu.module(lower-affine))"], &text);
    for refusal in [assembly(&text, "gfx942"), by_pass] {
        assert!(refusal.unwrap_err().contains("does not fit in an index of 32 bits"));
    }
}

#[test]
fn a_block_that_nothing_reaches_is_never_refused() {
    let text = kernel(
        "",
        "gpu.return\n ^unreached:\n %m = memref.alloc() : memref<4xf32>\n memref.dealloc %m : memref<4xf32>",
        "",
    );
    assembly(&text, "gfx942").unwrap();
    binary(&text, "gfx942", "").unwrap();
}

#[test]
#[ignore = "needs ROCm's device libraries"]
fn a_failed_assertion_on_amd_has_its_message() {
    let text = kernel("%ok: i1", r#"cf.assert %ok, "100% wrong""#, "");
    for code in [assembly(&text, "gfx942"), binary(&text, "gfx942", "")] {
        let code = code.unwrap();
        assert!(code.contains("hidden_hostcall_buffer") && code.contains("s_trap"));
    }
    assert!(lowered(&text, VENDORS[0].1).contains(":3: Assertion `100%% wrong` failed."));
}
