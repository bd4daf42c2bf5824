//! Tensor maps as arguments, and each mode of TMA.

use std::process::Command;

use lowtide::{Argument, Buffer, Launch, Result, RunOptions, Source, TensorMap};

/// A kernel of one thread that runs `copy`, waits for `bytes`, and hands back the first `shown` bytes of its tile.
fn loader(copy: &str, bytes: usize, shown: usize) -> String {
    format!(
        ".version 8.7\n.target sm_100a\n.address_size 64
         .visible .entry k(.param .align 64 .b8 map[128], .param .u64 out) {{
           .shared .align 1024 .b8 tile[4096];
           .shared .align 8 .b64 loaded;
           .reg .pred %done; .reg .b64 %map, %out; .reg .b32 %at, %end;
           mov.b64 %map, map; cvta.param.u64 %map, %map; ld.param.u64 %out, [out];
           mov.u32 %at, tile; add.u32 %end, %at, {shown};
           clearing: st.shared.b64 [%at], -1; add.u32 %at, %at, 8; setp.lt.u32 %done, %at, %end; @%done bra clearing;
           mbarrier.init.shared.b64 [loaded], 1; fence.proxy.async;
           mbarrier.arrive.expect_tx.shared.b64 _, [loaded], {bytes};
           {copy};
           waiting: mbarrier.try_wait.parity.shared.b64 %done, [loaded], 0; @!%done bra waiting;
           cp.async.bulk.global.shared::cta.bulk_group [%out], [tile], {shown};
           cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;
         }}"
    )
}

fn load(mode: &str, operands: &str) -> String {
    let (corner, rest) =
        operands.split_once(';').map_or((operands, String::new()), |(a, b)| (a, format!(", {b}")));
    format!(
        "cp.async.bulk.tensor.{mode}.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%map, {{{corner}}}], [loaded]{rest}"
    )
}

fn run_text(text: String, map: TensorMap<'_>, shown: usize) -> Result<Vec<u16>> {
    let mut out = vec![0u16; shown / 2];
    let mut arguments = [map.into(), Argument::from(&mut out[..])];
    lowtide::run(&Source::new("k.ptx", text), &Launch::new("k"), &mut arguments, &RunOptions::new())?;
    Ok(out)
}

#[track_caller]
fn loaded(copy: &str, map: TensorMap<'_>, bytes: usize) -> Vec<u16> {
    run_text(loader(copy, bytes, bytes), map, bytes).unwrap_or_else(|error| panic!("{error}"))
}

fn counting(count: u16) -> Vec<u16> {
    (0..count).collect()
}

#[test]
fn a_map_by_value_takes_its_shape_from_its_buffer() {
    let mut matrix = counting(4 * 16);
    let map = TensorMap::new(Buffer::new(&mut matrix).shape(&[4, 16]), &[2, 8]);
    assert_eq!(loaded(&load("2d", "8, 3"), map, 32), [(56..64).collect(), vec![0; 8]].concat());
}

#[test]
fn a_map_behind_a_pointer_may_be_of_a_view() {
    let text = loader(&load("2d", "0, 1"), 16, 16)
        .replace(".align 64 .b8 map[128]", ".u64 map")
        .replace("mov.b64 %map, map; cvta.param.u64 %map, %map;", "ld.param.u64 %map, [map];");
    let mut storage = counting(64);
    let mut out = [0u16; 8];
    let view = TensorMap::new(0x7010u64, &[1, 8]).element("u16").shape(&[2, 6]).strides(&[24, 1]);
    let mut arguments =
        [view.into(), Argument::from(&mut out[..]), Buffer::new(&mut storage).at(0x7000).into()];
    lowtide::run(&Source::new("k.ptx", text), &Launch::new("k"), &mut arguments, &RunOptions::new()).unwrap();
    assert_eq!(out, [32, 33, 34, 35, 36, 37, 0, 0]);
}

#[test]
fn a_map_that_the_driver_would_not_encode_is_refused() {
    type Change = fn(TensorMap<'_>) -> TensorMap<'_>;
    let changes: [(Change, &str); 8] = [
        (|map| map.swizzle(48), "swizzle is not of"),
        (|map| map.swizzle(32), "longer than its swizzle"),
        (|map| map.element("i4"), "which is none of u8"),
        (|map| map.strides(&[36, 1]), "multiples of 16"),
        (|map| map.strides(&[1, 4]), "last stride of 1"),
        (|map| map.shape(&[128]), "has 2 sides of its box, and needs 1"),
        (|map| map.shape(&[0, 8]), "has the shape [0, 8]"),
        (|map| map.nan_fill(true), "fills integers with NaN"),
    ];
    for (change, wanted) in changes {
        let mut matrix = counting(128);
        let map = change(TensorMap::new(Buffer::new(&mut matrix).shape(&[4, 32]), &[2, 32]));
        let error = run_text(loader(&load("2d", "0, 0"), 128, 128), map, 128).unwrap_err().to_string();
        assert!(error.contains("argument 0 of 'k'") && error.contains(wanted), "{error}");
    }
}

#[test]
fn the_command_takes_a_map_and_shows_its_tensor() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("k.ptx");
    std::fs::write(&file, loader(&load("2d", "0, 3"), 32, 32)).unwrap();
    let run = |map: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lowtide"));
        let output =
            command.arg("run").arg(&file).args(["--kernel=k", map, "--arg=zeros:8xf32"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let shown = run("--arg=zeros:4x4xf32,box=2x4,fill=nan");
    assert!(shown.contains("arg0: [4, 4] of f32") && shown.contains("; 4 NaN"), "{shown}");
    assert!(run("--arg=zeros:4x4xf32,box=2x4,colour=red").contains("'colour=red' is none of"));
}
