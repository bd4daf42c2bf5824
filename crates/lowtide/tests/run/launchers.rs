//! Arguments as real launchers pass them: null, structs, addresses, and buffers that overlap or point to each other.

use std::process::Command;

use lowtide::{Argument, Buffer, Result};

use crate::launch;

fn run(signature: &str, body: &str, arguments: &mut [Argument<'_>]) -> Result<String> {
    launch("gfx942", (signature, body), [1, 1], arguments)
}

#[track_caller]
fn assert_refused(outcome: Result<String>, wanted: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(wanted), "{error}");
}

const STORE_SEVEN: &str = "%seven = arith.constant 7 : i32\n llvm.store %seven, %p : i32, !llvm.ptr";

#[test]
fn a_null_pointer_is_zero_and_cannot_be_used() {
    let body = "%n = llvm.ptrtoint %p : !llvm.ptr to i64\n gpu.printf \"%lld\", %n : i64";
    assert_eq!(run("(%p: !llvm.ptr)", body, &mut [Argument::Null]).unwrap(), "0");
    assert_refused(run("(%p: !llvm.ptr)", STORE_SEVEN, &mut [Argument::Null]), "out of bounds");
    assert_refused(run("(%m: memref<?xf32>)", "", &mut [Argument::Null]), "only a pointer can be null");
    assert_refused(run("(%p: !llvm.ptr)", "", &mut [64.into()]), "no buffer is at the address 0x40");
}

#[test]
fn a_struct_gets_its_fields_from_their_offsets() {
    let padded = [vec![0xFD, 9, 9, 9], vec![5, 0, 6, 0], (1i64 << 40).to_le_bytes().into()].concat();
    let packed = [&padded[..1], &padded[4..]].concat();
    for (form, mut bytes) in [("", padded), ("packed ", packed)] {
        let ty = format!("!llvm.struct<{form}(i8, vector<2xi16>, array<1 x i64>)>");
        let body = format!(
            "%byte = llvm.extractvalue %s[0] : {ty}
             %pair = llvm.extractvalue %s[1] : {ty}
             %half = vector.extract %pair[1] : i16 from vector<2xi16>
             %long = llvm.extractvalue %s[2, 0] : {ty}
             gpu.printf \"%hhd %hd %lld\", %byte, %half, %long : i8, i16, i64"
        );
        let signature = format!("(%s: {ty})");
        assert_eq!(
            run(&signature, &body, &mut [Argument::from(&mut bytes[..])]).unwrap(),
            "-3 6 1099511627776"
        );
        assert_refused(run(&signature, &body, &mut [Argument::from(&mut bytes[1..])]), "with fields at [0, ");
    }
}

#[test]
fn a_struct_of_two_floats_takes_a_complex_number() {
    let body = "%y = llvm.extractvalue %z[1] : !llvm.struct<(f64, f64)>\n gpu.printf \"%g\", %y : f64";
    let printed = run("(%z: !llvm.struct<(f64, f64)>)", body, &mut [Argument::Complex(1.0, -2.5)]);
    assert_eq!(printed.unwrap(), "-2.5");
}

#[test]
fn an_integer_of_64_bits_takes_an_array() {
    let mut out = [0i32];
    let body = format!("%p = llvm.inttoptr %address : i64 to !llvm.ptr\n {STORE_SEVEN}");
    run("(%address: i64)", &body, &mut [Argument::from(&mut out[..])]).unwrap();
    assert_eq!(out, [7]);
    assert_refused(run("(%n: i32)", "", &mut [Argument::from(&mut out[..])]), "it was given an array");
}

#[test]
fn a_raw_item_is_a_whole_vector() {
    let body = "%v = memref.load %all[%c1] : memref<?xvector<3xi8>>
        memref.store %v, %all[%c0] : memref<?xvector<3xi8>>";
    let mut bytes = [0, 0, 0, 0, 1, 2, 3, 0];
    run("(%all: memref<?xvector<3xi8>>)", body, &mut [Buffer::from_bytes(&mut bytes, 4).into()]).unwrap();
    assert_eq!(bytes, [1, 2, 3, 0, 1, 2, 3, 0]);
}

#[test]
fn a_memref_of_rank_0_takes_a_whole_buffer() {
    let body = "%m = memref.reinterpret_cast %whole to offset: [0], sizes: [2, 2], strides: [2, 1]
          : memref<i32> to memref<2x2xi32>
        %seven = arith.constant 7 : i32
        memref.store %seven, %m[%c1, %c1] : memref<2x2xi32>";
    let mut whole = [0; 4];
    run("(%whole: memref<i32>)", body, &mut [Buffer::new(&mut whole).shape(&[2, 2]).into()]).unwrap();
    assert_eq!(whole, [0, 0, 0, 7]);
    assert_refused(
        run("(%whole: memref<i32>)", body, &mut [Argument::from(&mut whole[..3])]),
        "out of bounds",
    );
}

#[test]
fn buffers_that_overlap_share_memory() {
    let body = format!(
        "{STORE_SEVEN}\n %seen = memref.load %m[%c1] : memref<2xi32>\n gpu.printf \"%d\", %seen : i32"
    );
    let mut later = [2, 3];
    let mut earlier = [1, 2];
    let mut arguments =
        [Buffer::new(&mut later).at(0x1008).into(), Buffer::new(&mut earlier).at(0x1004).into()];
    assert_eq!(run("(%p: !llvm.ptr, %m: memref<2xi32>)", &body, &mut arguments).unwrap(), "7");
    assert_eq!([earlier, later], [[1, 7], [7, 3]]);

    let mut arguments =
        [Buffer::new(&mut later).at(0x1008).into(), Buffer::new(&mut earlier).at(0x1004).into()];
    let store = "%five = arith.constant 5 : i32\n llvm.store %five, %p : i32, !llvm.ptr";
    let outcome = run("(%p: !llvm.ptr, %m: memref<2xi32, strided<[2]>>)", store, &mut arguments);
    assert_refused(outcome, "the kernel changes argument 0, which overlaps argument 1");
    assert_eq!(later, [7, 3]);
}

#[test]
fn a_table_of_addresses_leads_to_buffers_that_are_no_arguments() {
    let body = format!(
        "%address = memref.load %table[%c1] : memref<2xi64>
         %p = llvm.inttoptr %address : i64 to !llvm.ptr
         {STORE_SEVEN}
         %four = arith.constant 4 : i64
         %next = arith.addi %address, %four : i64
         memref.store %next, %table[%c1] : memref<2xi64>"
    );
    let mut table = [0x1000u64, 0x2004];
    let mut row = [0; 2];
    let mut arguments = [Buffer::new(&mut table).at(0x1000).into(), Buffer::new(&mut row).at(0x2000).into()];
    run("(%table: memref<2xi64>)", &body, &mut arguments).unwrap();
    assert_eq!((table, row), ([0x1000, 0x2008], [0, 7]));
}

#[test]
fn an_integer_is_no_address_of_a_buffer_that_is_only_an_argument() {
    let mut table = [0x1000u64];
    let body = "%v = memref.load %m[%c0] : memref<1xi64>\n gpu.printf \"%llx %llx\", %v, %n : i64, i64";
    let mut arguments = [Buffer::new(&mut table).at(0x1000).into(), 0x1004.into()];
    assert_eq!(run("(%m: memref<1xi64>, %n: i64)", body, &mut arguments).unwrap(), "1000 1004");
}

#[test]
fn the_command_takes_null_and_addresses() {
    let folder = tempfile::tempdir().unwrap();
    let kernel =
        format!("gpu.func @k(%unused: !llvm.ptr, %p: !llvm.ptr) kernel {{ {STORE_SEVEN}\n gpu.return }}");
    std::fs::write(folder.path().join("k.mlir"), format!("gpu.module @m {{ {kernel} }}")).unwrap();
    let words = "run k.mlir --kernel k --arg=null --arg=0x7004 --arg=zeros:3xi32@0x7000".split(' ');
    let output =
        Command::new(env!("CARGO_BIN_EXE_lowtide")).current_dir(&folder).args(words).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(text.starts_with("arg2: [3] of int32: 0 7 0;"), "{text}");
}
