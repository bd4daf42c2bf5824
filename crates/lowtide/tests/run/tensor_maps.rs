//! Tensor maps as arguments, and each mode of TMA.

use std::process::Command;

use lowtide::{Argument, Buffer, Launch, Result, RunOptions, Source, TensorMap};

use super::assert_planted;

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

/// What the kernel leaves in the parts of its tile that no copy writes.
const UNTOUCHED: u16 = !0;

#[test]
fn a_narrow_row_takes_the_whole_width_of_its_swizzle() {
    let mut matrix = counting(4 * 16);
    let map = TensorMap::new(Buffer::new(&mut matrix).shape(&[4, 16]), &[3, 8]).swizzle(64);
    let tile = run_text(loader(&load("2d", "8, 1"), 48, 192), map, 192).unwrap();
    let firsts: Vec<_> = tile.chunks(8).map(|chunk| chunk[0]).collect();
    let gap = [UNTOUCHED; 3];
    assert_eq!(firsts, [&[24][..], &gap, &[40], &gap, &[UNTOUCHED, 56, UNTOUCHED, UNTOUCHED]].concat());
}

#[test]
fn wide_atoms_move_as_one() {
    for (atom, second_line) in [(32, [2, 3, 0, 1, 6, 7, 4, 5]), (64, [4, 5, 6, 7, 0, 1, 2, 3])] {
        let mut matrix = counting(2 * 64);
        let map = TensorMap::new(Buffer::new(&mut matrix).shape(&[2, 64]), &[2, 64]);
        let tile = loaded(&load("2d", "0, 0"), map.swizzle(128).swizzle_atom(atom), 256);
        assert_eq!(tile[64..].chunks(8).map(|chunk| chunk[0] / 8 - 8).collect::<Vec<_>>(), second_line);
    }
}

#[test]
fn a_gather_takes_four_rows() {
    let mut matrix = counting(4 * 16);
    let map = TensorMap::new(Buffer::new(&mut matrix).shape(&[4, 16]), &[1, 8]);
    let tile = loaded(&load("2d.tile::gather4", "8, 3, 0, 9, 3"), map, 64);
    assert_eq!(tile.chunks(8).map(|row| row[1]).collect::<Vec<_>>(), [57, 9, 0, 57]);
}

/// Each tap of a 3 by 3 filter gives what a convolution with padding 1 multiplies it by.
#[test]
fn im2col_unrolls_a_convolution() {
    let [images, height, width] = [2, 4, 5];
    for (stride, [tap_w, tap_h]) in [(1, [0, 0]), (1, [2, 1]), (2, [1, 2]), (2, [0, 0])] {
        let mut wanted = Vec::new();
        for image in 0..images {
            for h in (0..height).step_by(stride as usize).map(|h| h + tap_h - 1) {
                for w in (0..width).step_by(stride as usize).map(|w| w + tap_w - 1) {
                    let is_inside = (0..height).contains(&h) && (0..width).contains(&w);
                    wanted.push(if is_inside {
                        8 * ((image * height + h) * width + w) as u16 + 1
                    } else {
                        0
                    });
                }
            }
        }
        // The copy starts at the second output, and so ends past the last image.
        wanted.remove(0);
        wanted.push(0);
        let mut tensor = counting(2 * 4 * 5 * 8);
        let map = TensorMap::new(Buffer::new(&mut tensor).shape(&[2, 4, 5, 8]), &[wanted.len() as u32, 8])
            .im2col(&[-1, -1], &[-1, -1])
            .element_strides(&[1, stride, stride, 1]);
        let copy = load("4d.im2col", &format!("0, {}, -1, 0; {{{tap_w}, {tap_h}}}", stride as i32 - 1));
        let tile = loaded(&copy, map, 16 * wanted.len());
        assert_eq!(tile.chunks(8).map(|pixel| pixel[1]).collect::<Vec<_>>(), wanted);
    }
}

#[test]
fn numbers_below_a_byte_are_padded_to_chunks() {
    for (element, halves) in [("b4x16", 8), ("b4x16_p64", 4), ("b6x16_p32", 6)] {
        let mut row = counting(96);
        let map = TensorMap::new(&mut row[..], &[128]).element(element).shape(&[256]);
        let chunks = if halves == 8 { 4 } else { 8 };
        let text = loader(&load("1d", "128"), 2 * halves * chunks, 16 * chunks);
        let half = |at: usize| match at % 8 < halves {
            true => ((chunks + at / 8) * halves + at % 8) as u16,
            false => UNTOUCHED,
        };
        assert_eq!(run_text(text, map, 16 * chunks).unwrap(), (0..8 * chunks).map(half).collect::<Vec<_>>());
    }
}

#[test]
fn a_load_of_tf32_rounds_to_even() {
    let mut words = [0x3F80_1000u32, 0x3F80_3000, 0x3F80_1001, 0x7F80_0001];
    let tile = loaded(&load("1d", "0"), TensorMap::new(&mut words[..], &[4]).element("tf32"), 16);
    assert_eq!(tile, [0, 0x3F80, 0x4000, 0x3F80, 0x2000, 0x3F80, 1, 0x7F80]);
}

#[test]
fn an_interleaved_box_is_of_slices_from_one_group_of_channels() {
    let change =
        |field: &str, value: &str| format!("tensormap.replace.tile.{field}.b1024.b32 [%map], {value};");
    let copy = change("interleave_layout", "1") + &change("global_dim", "0, 3") + &change("box_dim", "0, 2");
    let text = loader(&(copy + &load("3d", "2, 1, 0")), 64, 64)
        .replace(".align 64 .b8 map[128]", ".u64 map")
        .replace("mov.b64 %map, map; cvta.param.u64 %map, %map;", "ld.param.u64 %map, [map];");
    // Two images of three pixels, whose 16 channels are in two groups.
    let mut tensor = counting(2 * 2 * 3 * 8);
    let map = TensorMap::new(Buffer::new(&mut tensor).shape(&[2, 2, 24]), &[2, 1, 8]);
    let tile = run_text(text, map, 64).unwrap();
    assert_eq!(tile.chunks(8).map(|slice| slice[7]).collect::<Vec<_>>(), [47, 0, 95, 0]);
}

/// A kernel whose blocks fill a tile with the words 1, 2, 3 and so on, and run `copy`.
fn storer(copy: &str) -> String {
    format!(
        ".version 8.7\n.target sm_100a\n.address_size 64
         .visible .entry k(.param .align 64 .b8 map[128], .param .u64 out) {{
           .shared .align 1024 .b8 tile[128];
           .reg .pred %first; .reg .b64 %map, %out; .reg .b32 %at, %word;
           mov.b64 %map, map; cvta.param.u64 %map, %map; ld.param.u64 %out, [out];
           mov.u32 %at, tile; mov.u32 %word, %tid.x; setp.eq.u32 %first, %word, 0;
           mad.lo.u32 %at, %word, 4, %at; add.u32 %word, %word, 1; st.shared.b32 [%at], %word;
           fence.proxy.async; bar.sync 0;
           @%first {copy};
           cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; ret;
         }}"
    )
}

type Describe = fn(&mut [u32]) -> TensorMap<'_>;

/// Gives the tensor and then the other buffer. Each is 24 words, and starts as all 10.
fn stored(text: &str, blocks: u32, describe: Describe) -> Result<Vec<u32>> {
    let mut words = vec![10u32; 48];
    let (tensor, out) = words.split_at_mut(24);
    let launch = Launch::new("k").block([32, 1, 1]).grid([blocks, 1, 1]);
    let source = Source::new("k.ptx", text);
    lowtide::run(&source, &launch, &mut [describe(tensor).into(), out.into()], &RunOptions::new())?;
    Ok(words)
}

fn rows(tensor: &mut [u32]) -> TensorMap<'_> {
    TensorMap::new(Buffer::new(tensor).shape(&[6, 4]), &[1, 4])
}

#[test]
fn a_scatter_writes_four_rows_and_im2col_writes_pixels() {
    let firsts = |words: Vec<u32>| words[..24].iter().step_by(4).copied().collect::<Vec<_>>();
    let text = storer(
        "cp.async.bulk.tensor.2d.tile::scatter4.global.shared::cta.bulk_group [%map, {0, 5, 0, 6, 2}], [tile]",
    );
    assert_eq!(firsts(stored(&text, 1, rows).unwrap()), [5, 10, 13, 10, 10, 1]);
    for bug in [
        ["{0, 5,", "{0, -1,", "negative coordinate"],
        ["{0, 5,", "{1, 5,", "no multiple of 16 bytes"],
        ["fence.proxy.async;", "", "missing proxy fence"],
    ] {
        assert_planted(|text| stored(text, 1, rows), &text, bug);
    }
    let text = storer(
        "cp.async.bulk.tensor.3d.im2col_no_offs.global.shared::cta.bulk_group [%map, {0, 1, 0}], [tile]",
    );
    let images: Describe =
        |tensor| TensorMap::new(Buffer::new(tensor).shape(&[2, 3, 4]), &[3, 4]).im2col(&[0], &[-1]);
    assert_eq!(firsts(stored(&text, 1, images).unwrap()), [10, 1, 10, 5, 9, 10]);
}

#[test]
fn a_store_packs_numbers_of_six_bits() {
    let text = storer("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {0}], [tile]");
    let words = stored(&text, 1, |tensor| TensorMap::new(tensor, &[128]).element("b6x16_p32")).unwrap();
    assert_eq!(words[..4], [1 | 2 << 24, 3 << 16, 4 << 8, 5 | 6 << 24]);
}

#[test]
fn blocks_reduce_into_one_place_with_no_race() {
    let copy = "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group [%map, {0, 1}], [tile]";
    let text = storer(copy);
    assert_eq!(stored(&text, 20, rows).unwrap()[3..9], [10, 30, 50, 70, 90, 10]);
    assert_eq!(stored(&text.replace(".add.", ".xor."), 3, rows).unwrap()[4..8], [11, 8, 9, 14]);
    let floats: Describe = |tensor| rows(tensor).element("f32");
    assert_planted(
        |text| stored(text, 1, floats),
        &text,
        [".add.", ".inc.", "reduces a tensor of f32 with 'inc'"],
    );

    let text = storer("cp.reduce.async.bulk.global.shared::cta.bulk_group.min.s32 [%out], [tile + 32], 16");
    assert_eq!(stored(&text, 2, rows).unwrap()[24..29], [9, 10, 10, 10, 10]);
    assert_planted(
        |text| stored(text, 2, rows),
        &text,
        ["ret;", "@%first st.global.b32 [%out], 0;", "data race"],
    );
}

#[test]
fn a_mask_picks_the_bytes_of_each_chunk() {
    let text = storer("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%out], [tile], 32, 0x0F01");
    assert_eq!(stored(&text, 1, rows).unwrap()[24..33], [1, 10, 3, 10, 5, 10, 7, 10, 10]);
}
