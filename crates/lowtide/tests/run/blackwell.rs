//! Whole products through each layout of `tcgen05`: pairs of blocks, narrow floats, scales, and copies to tensor memory.

use lowtide::{Argument, Launch, Result, RunOptions, Source};

use super::assert_planted;

const IMAGE_BYTES: usize = 32768;
/// Those of tensor memory that the kernel hands back. The next 32 are for A and the scales.
const COLUMNS: usize = 32;
/// Where the parts of a block's image start. A factor has 4 KiB for each of two steps in K.
const A: usize = 0;
const B: usize = 12288;
const SCALES: [usize; 2] = [24576, 26624];

/// A type by its number in the instruction descriptor, its bits, and the bits of 0, 1, 2 and -3.
#[derive(Clone, Copy)]
struct Number(u32, usize, [u32; 4]);

const VALUES: [f32; 4] = [0.0, 1.0, 2.0, -3.0];
const F16: Number = Number(0, 16, [0, 0x3C00, 0x4000, 0xC200]);
const TF32: Number = Number(2, 32, [0, 0x3F80_0000, 0x4000_0000, 0xC040_0000]);
const E4M3: Number = Number(0, 8, [0, 0x38, 0x40, 0xC4]);
const E2M3: Number = Number(3, 6, [0, 0x08, 0x10, 0x34]);
const E3M2: Number = Number(4, 6, [0, 0x0C, 0x10, 0x32]);
const E2M1: Number = Number(5, 4, [0, 2, 4, 13]);
const DENSE_E2M1: Number = Number(1, 4, E2M1.2);

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Groups of 8 rows of 16 bytes.
    Plain,
    /// Rows of 128 bytes, whose swizzle starts 3 lines past a multiple of 1024.
    Shifted,
    /// Transposed, with atoms of 32 bytes.
    WideAtoms,
}

#[derive(Clone, Copy)]
struct Case {
    /// What follows `tcgen05.mma.`, without the group.
    name: &'static str,
    numbers: [Number; 2],
    blocks: usize,
    shape: [usize; 2],
    b_layout: Layout,
    /// `tcgen05.cp` brings A to tensor memory.
    copies_a: bool,
    /// How many numbers share a scale, and the bits of the scales 1, 2 and 4.
    scales: Option<(usize, [u8; 3])>,
}

const HALVES: Case = Case {
    name: "kind::f16",
    numbers: [F16; 2],
    blocks: 1,
    shape: [128, 32],
    b_layout: Layout::Plain,
    copies_a: false,
    scales: None,
};
const E8M0: [u8; 3] = [127, 128, 129];
const MXFP8: Case =
    Case { name: "kind::mxf8f6f4.block_scale", numbers: [E4M3, E2M1], scales: Some((32, E8M0)), ..HALVES };

/// Which of the four values a factor has.
fn pick(side: usize, line: usize, k: usize) -> usize {
    (line * 7 + k * 13 + line * k / 5 + line / 31 + side) % 4
}

/// Which of the three scales.
fn scale(side: usize, line: usize, block: usize) -> usize {
    (line + line / 32 + block * (line % 5) + side) % 3
}

fn descriptor(register: &str, start: usize, fields: u64) -> String {
    format!("add.u64 {register}, %image, {};", fields | 1 << 46 | start as u64 >> 4)
}

const PLAIN: u64 = 8 << 16 | 16 << 32;

impl Case {
    fn depth(self) -> usize {
        if self.name.contains("mxf4") { 64 } else { 256 / self.numbers[0].1.max(8) }
    }

    /// How many parts the columns of the sum are cut into.
    fn parts(self) -> usize {
        if self.blocks == 2 || self.name.contains("ws") { 128 * self.blocks / self.shape[0] } else { 1 }
    }

    /// The bit at which a number of a step starts.
    fn place(self, side: usize, line: usize, k: usize) -> usize {
        let per_chunk = self.depth() / 2;
        let in_chunk = k % per_chunk * self.numbers[side].1;
        match if side == 0 { Layout::Plain } else { self.b_layout } {
            Layout::Plain => 8 * (line / 8 * 256 + k / per_chunk * 128 + line % 8 * 16) + in_chunk,
            Layout::Shifted => 8 * (384 + line * 128 + ((k / per_chunk) ^ (line % 8)) * 16) + in_chunk,
            Layout::WideAtoms => 8 * (k * 128 + ((line / 8) ^ (k % 4)) * 32 + line % 8 * 4),
        }
    }

    fn image(self, block: usize) -> Vec<u8> {
        let mut image = vec![0; IMAGE_BYTES];
        for (side, start) in [A, B].into_iter().enumerate() {
            let lines = self.shape[side] / self.blocks;
            let Number(_, width, codes) = self.numbers[side];
            for [line, k] in (0..lines * 2 * self.depth()).map(|at| [at % lines, at / lines]) {
                let first = 8 * (start + k / self.depth() * 4096) + self.place(side, line, k % self.depth());
                let code = codes[pick(side, block * lines + line, k)];
                (0..width).for_each(|bit| {
                    image[(first + bit) / 8] |= ((code >> bit & 1) as u8) << ((first + bit) % 8)
                });
            }
            let Some((size, codes)) = self.scales else { continue };
            // A block needs the scales of its own rows, and of all columns. Each part of those has 32 rows of 16 bytes.
            let (first, lines) = if side == 0 { (block * lines, lines) } else { (0, self.shape[1]) };
            let in_part = if side == 0 { lines } else { lines / self.parts() };
            for [line, number] in (0..lines * 2 * self.depth() / size).map(|at| [at % lines, at / lines]) {
                let own = line % in_part;
                let at = number / 4 * 1024 + line / in_part * 512 + own % 32 * 16 + own / 32 * 4 + number % 4;
                image[SCALES[side] + at] = codes[scale(side, first + line, number)];
            }
        }
        image
    }

    fn step(self, step: usize) -> String {
        let b = B + 4096 * step;
        let mut text = descriptor("%a", A + 4096 * step, PLAIN);
        if self.copies_a {
            let format = match self.numbers[0].1 {
                4 if self.depth() == 32 => ".b8x16.b4x16_p64",
                6 => ".b8x16.b6x16_p32",
                _ => "",
            };
            text += &format!("tcgen05.cp.GROUP.128x256b{format} [%memory + 32], %a;");
        }
        let [Number(a_type, ..), Number(b_type, ..)] = self.numbers;
        let [rows, columns] = self.shape.map(|size| size as u32);
        let mut shape = a_type << 7 | b_type << 10 | columns >> 3 << 17 | rows >> 4 << 24;
        shape |= u32::from(self.b_layout == Layout::WideAtoms) << 16;
        let mut scales = "";
        if let Some((size, codes)) = self.scales {
            let first = step * self.depth() / size;
            for (side, start) in SCALES.into_iter().enumerate() {
                let form =
                    if side == 1 && self.parts() == 2 { "64x128b.warpx2::01_23" } else { "32x128b.warpx4" };
                text += &descriptor("%b", start + first / 4 * 1024, 8 << 32);
                text += &format!("tcgen05.cp.GROUP.{form} [%memory + {}], %b;", 40 + 4 * side);
            }
            shape |= (first as u32 % 4) << 4 | (first as u32 % 4) << 29 | u32::from(codes == E8M0) << 23;
            scales = "[%memory + 40], [%memory + 44],";
        } else {
            shape |= 1 << 4;
        }
        text += &match self.b_layout {
            Layout::Plain => descriptor("%b", b, PLAIN),
            Layout::Shifted => descriptor("%b", b + 384, 64 << 32 | 3 << 49 | 2 << 61),
            Layout::WideAtoms => descriptor("%b", b, 32 << 32 | 1 << 61),
        };
        let a = if self.copies_a { "[%memory + 32]" } else { "%a" };
        text + &format!("tcgen05.mma.GROUP.{} [%memory], {a}, %b, {shape}, {scales} {step};\n", self.name)
    }

    fn text(self) -> String {
        self.kernel(&(self.step(0) + &self.step(1)))
    }

    fn kernel(self, body: &str) -> String {
        let registers: Vec<_> = (0..COLUMNS).map(|column| format!("%d{column}")).collect();
        let stores: String =
            (0..COLUMNS).map(|column| format!("st.global.b32 [%at + {}], %d{column};", 4 * column)).collect();
        include_str!("tensor_memory.ptx")
            .replace("// multiply", body)
            .replace("// store", &stores)
            .replace("REGISTERS", &format!("{{{}}}", registers.join(", ")))
            .replace("GROUP", &format!("cta_group::{}", self.blocks))
            .replace("BLOCKS", if self.blocks == 2 { "3" } else { "1" })
    }

    fn run(self, text: &str) -> Result<Vec<f32>> {
        let mut images: Vec<_> = (0..self.blocks).flat_map(|block| self.image(block)).collect();
        let mut out = vec![0f32; self.blocks * 128 * COLUMNS];
        let blocks = [self.blocks as u32, 1, 1];
        let launch =
            Launch::new("k").block([128, 1, 1]).grid(blocks).cluster(blocks).shared_bytes(IMAGE_BYTES as u32);
        let mut arguments = [Argument::from(&mut images[..]), (&mut out[..]).into()];
        lowtide::run(&Source::new("k.ptx", text), &launch, &mut arguments, &RunOptions::new())?;
        Ok(out)
    }

    /// The tensor memory of each block, where `weight` is that of the first step.
    fn wanted(self, weight: f32) -> Vec<f32> {
        let mut memory = vec![0.0; self.blocks * 128 * COLUMNS];
        let rows = self.shape[0] / self.blocks;
        let width = self.shape[1] / self.parts();
        let value = |side, line, k| {
            let scale = self.scales.map_or(0, |(size, _)| scale(side, line, k / size));
            VALUES[pick(side, line, k)] * (1 << scale) as f32
        };
        for [row, column] in
            (0..self.shape[0] * self.shape[1]).map(|at| [at / self.shape[1], at % self.shape[1]])
        {
            let lane = match rows * self.parts() {
                64 => row % 16 + row / 16 * 32,
                _ => row / rows * 128 + row % rows + column / width * rows,
            };
            let term =
                |k| value(0, row, k) * value(1, column, k) * if k < self.depth() { weight } else { 1.0 };
            memory[lane * COLUMNS + column % width] = (0..2 * self.depth()).map(term).sum();
        }
        memory
    }

    #[track_caller]
    fn assert_right(self) {
        let found = self.run(&self.text()).unwrap_or_else(|error| panic!("{error}"));
        assert!(found == self.wanted(1.0), "{} in {} blocks, {:?}", self.name, self.blocks, self.shape);
    }
}

#[test]
fn each_shape_puts_the_sum_where_the_manual_says() {
    for (blocks, shape) in [(1, [128, 32]), (1, [64, 24]), (2, [256, 32]), (2, [128, 64])] {
        Case { blocks, shape, ..HALVES }.assert_right();
    }
    for shape in [[32, 128], [64, 64], [128, 32]] {
        Case { name: "ws.kind::f16", shape, ..HALVES }.assert_right();
    }
    Case { blocks: 2, shape: [256, 32], copies_a: true, ..HALVES }.assert_right();
}

#[test]
fn a_descriptor_may_have_a_base_offset_or_wide_atoms() {
    Case { b_layout: Layout::Shifted, shape: [128, 24], ..HALVES }.assert_right();
    Case { name: "kind::tf32", numbers: [TF32; 2], b_layout: Layout::WideAtoms, ..HALVES }.assert_right();
}

#[test]
fn narrow_floats_come_from_either_memory() {
    for numbers in [[E4M3, E2M3], [E2M3, E3M2], [E3M2, E2M1], [E2M1, E4M3]] {
        for copies_a in [false, true] {
            Case { name: "kind::f8f6f4", numbers, copies_a, shape: [128, 8], ..HALVES }.assert_right();
        }
    }
}

#[test]
fn each_block_of_numbers_has_its_scale() {
    let four_bits = Case { name: "kind::mxf4.block_scale", numbers: [DENSE_E2M1; 2], ..MXFP8 };
    let nvfp4 = Case {
        name: "kind::mxf4nvf4.block_scale.scale_vec::4X",
        scales: Some((16, [0x38, 0x40, 0x48])),
        ..four_bits
    };
    for case in [MXFP8, four_bits, nvfp4, Case { copies_a: true, ..four_bits }] {
        case.assert_right();
    }
    Case { blocks: 2, shape: [256, 32], ..nvfp4 }.assert_right();
    Case { blocks: 2, shape: [128, 64], ..MXFP8 }.assert_right();
}

#[test]
fn the_sum_can_be_halved_and_rows_left_alone() {
    let text = HALVES.text().replace(",  0;", ", {0, 2, 0, 0}, 0;").replace(",  1;", ", {0, 2, 0, 0}, 1, 2;");
    let mut wanted = HALVES.wanted(0.25);
    wanted[33 * COLUMNS..][..COLUMNS].fill(0.0);
    assert!(HALVES.run(&text).unwrap() == wanted);
}

#[test]
fn each_shape_of_a_copy_feeds_its_quarters() {
    let image = HALVES.image(0);
    let word = |row: usize, column: usize| {
        let at = row / 8 * 256 + row % 8 * 16 + column / 4 * 128 + column % 4 * 4;
        u32::from_le_bytes(image[at..][..4].try_into().unwrap())
    };
    type Row = fn(usize) -> Option<usize>;
    let shapes: [(&str, usize, Row); 3] = [
        ("128x128b", 4, Some),
        ("64x128b.warpx2::02_13", 4, |lane| Some(lane % 64)),
        ("4x256b", 8, |lane| (lane % 32 == 0).then_some(lane / 32)),
    ];
    for (shape, columns, row) in shapes {
        let text =
            HALVES.kernel(&format!("{} tcgen05.cp.GROUP.{shape} [%memory], %a;", descriptor("%a", A, PLAIN)));
        for (at, found) in HALVES.run(&text).unwrap().into_iter().enumerate() {
            let row = row(at / COLUMNS).filter(|_| at % COLUMNS < columns);
            assert_eq!(found.to_bits(), row.map_or(0, |row| word(row, at % COLUMNS)), "{shape} at {at}");
        }
    }
}

#[test]
fn halves_are_packed_from_neighbouring_columns() {
    let wait = "tcgen05.wait::st.sync.aligned;";
    let body = format!(
        "mov.b32 %r, 0x12345678; tcgen05.st.sync.aligned.32x32b.x2.unpack::16b.b32 [%own], {{%r, %thread}}; {wait}
         tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32 {{%r}}, [%own + 1];
         tcgen05.st.sync.aligned.32x32b.x1.b32 [%memory + 4], {{%r}}; {wait}"
    );
    let found = HALVES.run(&HALVES.kernel("").replace(wait, &body)).unwrap();
    let row: Vec<_> = found[70 * COLUMNS..][..5].iter().map(|word| word.to_bits()).collect();
    assert_eq!(row, [0x5678, 0x1234, 70, 0, 70 << 16 | 0x1234]);
}

#[test]
fn each_planted_bug_in_tensor_memory_is_found() {
    let sync = "barrier.cluster.arrive; barrier.cluster.wait;";
    let run = |text: &str| MXFP8.run(text);
    let text = MXFP8.text();
    for bug in [
        ["tcgen05.wait::st.sync.aligned;", "", "no tcgen05.wait::st orders the two"],
        [&format!("{sync} // before"), "//", "data race"],
        ["32x128b.warpx4 [%memory + 44]", "4x256b [%memory + 44]", "nothing has written this tensor memory"],
        ["mma.cta_group::1", "mma.cta_group::2", "not made of pairs"],
    ] {
        assert_planted(run, &text, bug);
    }
    // The next tile's first product follows the loads of this one.
    let last = "// after the loads";
    let next = format!("@!%leader bra over; {} over:", MXFP8.step(0).replace("GROUP", "cta_group::1"));
    let text = text.replace(last, &next);
    run(&text).unwrap();
    assert_planted(run, &text, ["tcgen05.wait::ld.sync.aligned;", "", "no tcgen05.wait::ld orders the two"]);
    assert_planted(run, &text, [&format!("{sync} {next}"), &format!("{next} {sync}"), "data race"]);
}

#[test]
fn each_planted_bug_in_a_pair_is_found() {
    let case = Case { blocks: 2, shape: [256, 32], ..HALVES };
    let before = "barrier.cluster.arrive; barrier.cluster.wait; // before";
    for bug in [[before, "bar.sync 0; //", "data race"], ["[multiplied], 3;", "[multiplied], 1;", "deadlock"]]
    {
        assert_planted(|text| case.run(text), &case.text(), bug);
    }
}

#[test]
fn a_tile_of_bytes_is_turned_as_it_is_loaded_and_turned_back_as_it_is_stored() {
    let text = ".version 8.7\n.target sm_100a\n.address_size 64
        .visible .entry k(.param .u64 out) {
          .shared .align 16 .b8 tile[256];
          .reg .b32 %lane, %tile, %own, %row, %r<4>; .reg .b64 %out;
          ld.param.u64 %out, [out]; mov.u32 %lane, %tid.x; mad.wide.u32 %out, %lane, 8, %out;
          mov.u32 %tile, tile; mad.lo.u32 %own, %lane, 8, %tile;
          ld.global.v2.b32 {%r0, %r1}, [%out]; st.shared.v2.b32 [%own], {%r0, %r1}; bar.sync 0;
          and.b32 %row, %lane, 15; mad.lo.u32 %row, %row, 16, %tile;
          ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r0, %r1}, [%row];
          st.global.v2.b32 [%out], {%r0, %r1}; bar.sync 0;
          prmt.b32 %r2, %r0, %r1, 0x5410; prmt.b32 %r3, %r0, %r1, 0x7632;
          stmatrix.sync.aligned.m16n8.x2.trans.shared.b8 [%row], {%r2, %r3}; bar.sync 0;
          ld.shared.v2.b32 {%r0, %r1}, [%own]; st.global.v2.b32 [%out + 256], {%r0, %r1}; ret;
        }";
    let mut out: Vec<u8> = (0..=255).chain([0; 256]).collect();
    let launch = Launch::new("k").block([32, 1, 1]);
    lowtide::run(
        &Source::new("k.ptx", text),
        &launch,
        &mut [Argument::from(&mut out[..])],
        &RunOptions::new(),
    )
    .unwrap();
    // A lane gets four rows of two columns. Each of the two stored tiles has two rows of every four.
    let loaded =
        (0..32).flat_map(|lane| (0..8).map(move |at| (lane % 4 * 4 + at % 4) * 16 + lane / 4 + at / 4 * 8));
    let rows = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
    let stored = rows.into_iter().flat_map(|row| (0..16).map(move |column| row * 16 + column));
    assert_eq!(out, loaded.chain(stored).collect::<Vec<u8>>());
}
