//! Getting arrays in and out: layouts, .npy files, and the way to a GPU, whose driver here is a stand-in.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use lowtide::{Argument, Buffer};

use crate::launch;

/// `%to[i, j] = %from[i, j] + 10 * i`.
fn add_rows(from: &str, to: &str) -> (String, String) {
    let body = format!(
        "%word = memref.load %from[%block, %thread] : {from}
         %ten = arith.constant 10 : i32
         %tens = arith.muli %b, %ten : i32
         %sum = arith.addi %word, %tens : i32
         memref.store %sum, %to[%block, %thread] : {to}"
    );
    (format!("(%from: {from}, %to: {to})"), body)
}

#[test]
fn an_array_in_either_order_suits_every_layout() {
    let layouts = [
        "?x?xi32",
        "2x3xi32",
        "2x3xi32, strided<[8, 2], offset: 5>",
        "?x?xi32, strided<[1, ?], offset: ?>",
        "?x?xi32, strided<[?, ?]>",
    ];
    for (layout, is_column_major) in layouts.into_iter().flat_map(|layout| [(layout, false), (layout, true)])
    {
        let (signature, body) = add_rows(&format!("memref<{layout}>"), &format!("memref<{layout}>"));
        let mut from = if is_column_major { [1, 4, 2, 5, 3, 6] } else { [1, 2, 3, 4, 5, 6] };
        let mut to = [0; 6];
        let from = Buffer::new(&mut from).shape(&[2, 3]);
        let mut arguments = [
            if is_column_major { from.column_major() } else { from }.into(),
            Buffer::new(&mut to).shape(&[2, 3]).into(),
        ];
        launch("gfx942", (&signature, &body), [2, 3], &mut arguments).unwrap();
        assert_eq!(to, [1, 2, 3, 14, 15, 16], "{layout}");
    }
}

#[test]
fn one_buffer_can_be_two_arguments() {
    let (signature, body) = add_rows("memref<?x?xi32>", "memref<2x1xi32>");
    let mut both = [1, 2];
    launch(
        "sm_90",
        (&signature, &body),
        [2, 1],
        &mut [Buffer::new(&mut both).shape(&[2, 1]).into(), Argument::SameAs(0)],
    )
    .unwrap();
    assert_eq!(both, [1, 12]);
}

#[test]
fn an_element_that_is_a_vector_is_the_last_dimension() {
    let body = "%v = memref.load %all[%thread] : memref<?xvector<3xf32>>
        %twice = arith.addf %v, %v : vector<3xf32>
        memref.store %twice, %all[%thread] : memref<?xvector<3xf32>>";
    let mut all = [1f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    launch(
        "sm_90",
        ("(%all: memref<?xvector<3xf32>>)", body),
        [1, 2],
        &mut [Buffer::new(&mut all).shape(&[2, 3]).into()],
    )
    .unwrap();
    assert_eq!(all, [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);
}

fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

fn command(folder: &Path, kernel: &str, words: &str) -> Command {
    fs::write(folder.join("k.mlir"), format!("gpu.module @m {{ {kernel} }}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lowtide"));
    command.current_dir(folder).args(["run", "k.mlir", "--kernel", "k"]).args(words.split(' '));
    command
}

fn text(Output { stdout, stderr, .. }: Output) -> String {
    String::from_utf8([stdout, stderr].concat()).unwrap()
}

const NEGATE: &str = "gpu.func @k(%x: memref<2x2xTYPE>) kernel {
    %row = gpu.thread_id x
    %first = arith.constant 0 : index
    %v = memref.load %x[%row, %first] : memref<2x2xTYPE>
    %negated = arith.negf %v : TYPE
    memref.store %negated, %x[%row, %first] : memref<2x2xTYPE>
    gpu.return
  }";

#[test]
fn npy_files_come_back_in_their_own_order_and_type() {
    let rows: [(_, _, &[u8], &[u8]); 4] = [
        ("f8E5M2", ["<f1", "<V1", "False"], &[1, 2, 3, 4], &[0x81, 2, 0x83, 4]),
        ("f8E4M3FN", ["|V1", "|V1", "True"], &[1, 2, 3, 4], &[0x81, 0x82, 3, 4]),
        ("bf16", ["<V2", "<V2", "False"], &[0, 1, 0, 2, 0, 3, 0, 4], &[0, 0x81, 0, 2, 0, 0x83, 0, 4]),
        ("f16", [">f2", "<f2", "False"], &[1, 0, 2, 0, 3, 0, 4, 0], &[0, 0x81, 0, 2, 0, 0x83, 0, 4]),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (ty, [given, saved, order], before, after) in rows {
        fs::write(folder.path().join("x.npy"), npy(given, order, "2, 2", before)).unwrap();
        let output =
            command(folder.path(), &NEGATE.replace("TYPE", ty), "--block 2 --arg=x.npy --out new/folder")
                .output()
                .unwrap();
        assert_eq!(text(output), "");
        assert_eq!(
            fs::read(folder.path().join("new/folder/arg0.npy")).unwrap(),
            npy(saved, order, "2, 2, ", after),
            "{ty}"
        );
    }
}

#[test]
fn a_file_that_does_not_fit_is_named_with_the_reason() {
    let rows = [
        (
            npy("<f8", "False", "2, 2", &[0; 32]),
            "argument 0 of 'k' is memref<2x2xf32>, but the array holds float64, not float32",
        ),
        (npy("<f4", "False", "4,", &[0; 16]), "but the array has the shape [4]"),
        (
            npy("<f4", "False", "2, 2", &[0; 15]),
            "argument 0, 'x.npy': it has 15 bytes of data, which are not [2, 2] of float32",
        ),
        (npy("|O", "False", "2, 2", &[]), "it holds '|O', which is no kind of number"),
        (npy("<f4", "False", "99999999999, 99999999999", &[]), "its shape is too large"),
        (npy("<f4", "False", "2, 2", &[])[..20].to_vec(), "it ends inside its header"),
        (npy("<f4", "False", "-2, 2", &[0; 16]), "its header has no shape"),
        (b"PK\x03\x04".to_vec(), "it is an .npz archive"),
        (b"1,2\n3,4\n".to_vec(), "it is not a .npy file"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (bytes, wanted) in rows {
        fs::write(folder.path().join("x.npy"), bytes).unwrap();
        let output = command(folder.path(), &NEGATE.replace("TYPE", "f32"), "--arg=x.npy").output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        let found = text(output);
        assert!(found.contains(wanted), "{found}");
    }
}

/// The stand-in driver computes this whatever it is given, as the kernel does if `OP` is `llvm.add`.
const ADD: &str = "gpu.func @k(%amount: i8, %bytes: !llvm.ptr, %out: !llvm.ptr) kernel {
    %thread = gpu.thread_id x
    %at = arith.index_cast %thread : index to i32
    %from = llvm.getelementptr %bytes[%at] : (!llvm.ptr, i32) -> !llvm.ptr, i8
    %to = llvm.getelementptr %out[%at] : (!llvm.ptr, i32) -> !llvm.ptr, i8
    %byte = llvm.load %from : !llvm.ptr -> i8
    %sum = OP %byte, %amount : i8
    llvm.store %sum, %to : i8, !llvm.ptr
    gpu.return
  }";

#[test]
fn a_launch_goes_through_each_driver_and_is_compared() {
    let folder = tempfile::tempdir().unwrap();
    let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/../device/tests/mock/driver.rs");
    let driver = folder.path().join("driver.so");
    let built = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "--cfg=direct", mock, "-o"])
        .arg(&driver)
        .status();
    assert!(built.unwrap().success());
    fs::write(folder.path().join("x.npy"), npy("|i1", "False", "3,", &[0, 1, 2])).unwrap();
    for (device, variable, chip) in
        [("cuda", "LOWTIDE_CUDA_DRIVER", "sm_90"), ("hip", "LOWTIDE_HIP_DRIVER", "gfx942")]
    {
        let run = |op: &str, more: &str, driver: &Path| {
            let words = format!("--block 3 --arg=5 --arg=x.npy --arg=zeros:3xi8 --device {device} {more}");
            text(
                command(folder.path(), &ADD.replace("OP", op), words.trim())
                    .env(variable, driver)
                    .output()
                    .unwrap(),
            )
        };
        let agreed = run("llvm.add", "--compare", &driver);
        assert!(
            agreed.starts_with(&format!(
                "the kernel took 1.500 ms on Mock GPU ({chip})\nthe GPU and the CPU agree\n"
            )),
            "{agreed}"
        );
        assert!(agreed.contains("arg2: [3] of int8: 5 6 7;"), "{agreed}");
        let differed = run("llvm.xor", "--compare", &driver);
        assert!(
            differed.ends_with("arg2: 1 of 3 numbers differ\n  at [1] the GPU has 6 and the CPU 4\n"),
            "{differed}"
        );

        let compile = ["compile", "k.mlir", "--target", chip, "-o", "built"];
        assert!(
            Command::new(env!("CARGO_BIN_EXE_lowtide"))
                .current_dir(&folder)
                .args(compile)
                .status()
                .unwrap()
                .success()
        );
        assert!(run("llvm.add", "--code built", &driver).contains("5 6 7"));
        assert!(run("llvm.add", "", &folder.path().join("nothing.so")).contains("driver is missing"));
    }
}
