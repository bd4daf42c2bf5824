//! Code objects, as LLVM's tools read them and as LLVM makes them.

use lowtide::Backend;

use crate::common::{amd_interface, assert_assembled_alike, assert_same_lines, inspect};
use crate::{CHIPS, compile, example, generate, long_loop, options};

/// Kernels that ask for each thing that a launch provides.
const INTERFACES: &str = r#"gpu.module @m {
  llvm.mlir.global external @table(dense<[1, 2, 3, 4]> : tensor<4xi32>) {addr_space = 1 : i32} : !llvm.array<4 x i32>
  gpu.func @idle() kernel { gpu.return }
  gpu.func @scalars(%a: i8, %b: i64, %c: f16, %d: vector<3xf32>, %e: !llvm.struct<(i8, f64)>, %f: i1,
                    %g: !llvm.ptr<1> {llvm.noalias, llvm.writeonly}, %h: !llvm.ptr<3> {llvm.align = 16}, %i: !llvm.ptr) kernel {
    llvm.store %b, %g : i64, !llvm.ptr<1>
    gpu.return
  }
  gpu.func @ids(%out: memref<?xindex>) kernel attributes {known_block_size = array<i32: 8, 4, 2>} {
    %thread = gpu.thread_id z
    %block = gpu.block_id y
    memref.store %block, %out[%thread] : memref<?xindex>
    gpu.return
  }
  gpu.func @sizes(%out: memref<?xindex>) kernel {
    %threads = gpu.block_dim x
    %blocks = gpu.grid_dim z
    memref.store %blocks, %out[%threads] : memref<?xindex>
    gpu.return
  }
  gpu.func @dynamic(%out: memref<?xi8>) kernel {
    %thread = gpu.thread_id x
    %threads = gpu.block_dim x
    %lds = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %byte = memref.load %lds[%thread] : memref<?xi8, #gpu.address_space<workgroup>>
    memref.store %byte, %out[%threads] : memref<?xi8>
    gpu.return
  }
  llvm.func @flushing(%out: !llvm.ptr<1>) attributes {rocdl.kernel, denormal_fp_math_f32 = "preserve-sign,preserve-sign"} {
    %table = llvm.mlir.addressof @table : !llvm.ptr<1>
    %word = llvm.load %table : !llvm.ptr<1> -> i32
    llvm.store %word, %out : i32, !llvm.ptr<1>
    llvm.return
  }
}"#;

fn modules(chip: &str) -> Vec<String> {
    let names = ["gemm", "norm", "transpose"].into_iter().chain((chip == "gfx942").then_some("matrix_cores"));
    names.map(|name| std::fs::read_to_string(example(name)).unwrap()).chain([INTERFACES.into()]).collect()
}

#[test]
#[ignore = "needs llvm-mc"]
fn the_assembly_gives_the_same_object() {
    for (chip, most_waves) in CHIPS {
        let random = (0..3).map(|seed| generate::kernel(seed, most_waves).text);
        modules(chip).into_iter().chain(random).for_each(|module| assert_assembled_alike(&module, chip));
    }
    assert_assembled_alike(&long_loop(), "gfx1201");
}

#[test]
#[ignore = "needs llvm-objdump and ocml"]
fn descriptors_and_metadata_are_llvms_but_for_resource_counts() {
    let counts = ["gpr_count", "next_free_", "accum_offset", "reserve_vcc", "inst_pref_size", "_spill_count"];
    let is_count =
        |line: &str| counts.iter().any(|count| line.contains(count)) && !line.contains("user_sgpr");
    for (chip, _) in CHIPS {
        for module in modules(chip) {
            let [ours, theirs] = [Backend::Native, Backend::Llvm].map(|backend| {
                let mut lines = amd_interface(&compile(&module, &options(chip, backend)));
                lines.retain(|line| !is_count(line));
                lines
            });
            assert!(theirs.len() > 30);
            assert_same_lines(&ours.join("\n"), &theirs.join("\n"));
        }
    }
}

#[test]
#[ignore = "needs llvm-objdump and llvm-dwarfdump"]
fn line_tables_reach_the_object() {
    let module = r#"#file = #llvm.di_file<"scale.py" in "">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = true, emissionKind = LineTablesOnly>
#scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "k", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
gpu.module @m {
  llvm.func @first() attributes {rocdl.kernel} { llvm.return }
  llvm.func @k(%p: !llvm.ptr<1>) attributes {rocdl.kernel} {
    %old = llvm.load volatile %p : !llvm.ptr<1> -> f32 loc("scale.py":12:4)
    %new = llvm.fmul %old, %old : f32 loc("helper.py":30:8)
    llvm.store %new, %p : f32, !llvm.ptr<1> loc("scale.py":14:4)
    llvm.return loc("scale.py":15:4)
  } loc(fused<#scope>["scale.py":10:0])
}"#;
    for (chip, _) in CHIPS {
        let object = compile(module, &options(chip, Backend::Native));
        inspect("llvm-dwarfdump", &["--verify"], &object);
        let listing = String::from_utf8(inspect("llvm-objdump", &["-d", "-l"], &object)).unwrap();
        for (name, place) in
            [("global_load", "scale.py:12"), ("v_mul", "helper.py:30"), ("global_store", "scale.py:14")]
        {
            let before = &listing[..listing.find(name).unwrap()];
            let stated = before.lines().rfind(|line| line.starts_with("; ")).unwrap();
            assert!(stated.ends_with(place), "{chip}: {name} comes from {stated}");
        }
    }
}
