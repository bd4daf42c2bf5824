//! A mutator that changes whole words and lines, so that many mutants get past the parser and the verifier.
//!
//! The targets need not look for panics in what lowtide returns: libFuzzer's hook ends the process before one is caught.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &str = "0 1 2 3 7 63 64 65 1025 65536 2147483647 2147483648 4294967296 4611686018427387904 \
    9223372036854775807 18446744073709551615 -1 -2147483648 -9223372036854775808 ?";
const TYPES: &str = "i0 i1 i4 i8 i16 i24 i32 i64 i128 si32 ui8 index f16 bf16 tf32 f32 f64 f80 f128 f8E5M2 \
    f4E2M1FN none vector<f32> vector<1xi1> vector<3xf16> vector<2x2xi32> vector<[4]xf32> complex<f32> \
    memref<f32> memref<*xf32> tensor<2xf32> tuple<> !llvm.ptr !llvm.ptr<3> !llvm.void !llvm.struct<()>";
const LLVM_TYPES: &str = "i1 i8 i32 i64 i128 half bfloat float double fp128 ptr void label token metadata {}";

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Number,
    Listed(&'static str),
    /// A word that starts with `%`, `@`, `^`, `#` or `!`.
    Marked(u8),
    Op,
    Keyword,
}

/// As libFuzzer calls it: the first `size` bytes are the input, and the result is their new count.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let mutant = str::from_utf8(&data[..size]).ok().and_then(|text| match rng.u8(..10) {
        0..6 => change_word(text, rng),
        6..8 => change_line(text, rng),
        _ => None,
    });
    match mutant.filter(|mutant| mutant.len() <= most) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(mutant.as_bytes());
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

fn change_line(text: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let from = rng.choice(0..lines.len())?;
    let to = rng.choice(0..lines.len())?;
    match rng.u8(..3) {
        0 => drop(lines.remove(from)),
        1 => lines.swap(from, to),
        _ => lines.insert(to, lines[from]),
    }
    Some(lines.concat())
}

/// Replaces a word by another of its class: in one place, in its line, or everywhere.
fn change_word(text: &str, rng: &mut Rng) -> Option<String> {
    let words = words(text);
    let (place, class) = rng.choice(&words)?;
    let mut pool: Vec<_> =
        words.iter().filter(|word| word.1 == *class).map(|word| &text[word.0.clone()]).collect();
    match class {
        Class::Number => pool = NUMBERS.split(' ').collect(),
        Class::Listed(list) => pool = list.split(' ').collect(),
        _ => {}
    }
    let old = &text[place.clone()];
    let new = rng.choice(pool)?;
    let line =
        text[..place.start].rfind('\n').unwrap_or(0)..place.end + text[place.end..].find('\n').unwrap_or(0);
    let reach = rng.choice([place.clone(), line, 0..text.len()])?;
    let mut mutant = text.to_owned();
    for (word, _) in
        words.iter().rev().filter(|(word, _)| reach.contains(&word.start) && text[word.clone()] == *old)
    {
        mutant.replace_range(word.clone(), new);
    }
    Some(mutant)
}

/// A shape such as `4x8xf32` is cut into its sizes and its element type.
fn words(text: &str) -> Vec<(Range<usize>, Class)> {
    let bytes = text.as_bytes();
    let mut start = 0;
    let mut words = Vec::new();
    let lists = if text.contains("define ") { [LLVM_TYPES, TYPES] } else { [TYPES, LLVM_TYPES] };
    while let Some(&first) = bytes.get(start) {
        let is_number = first.is_ascii_digit() || first == b'?';
        let follows_size = first == b'x'
            && matches!(words.last(), Some((Range { end, .. }, Class::Number)) if *end == start);
        if follows_size || !(is_number || first.is_ascii_alphabetic() || b"%@^#!".contains(&first)) {
            start += 1;
            continue;
        }
        let continues = |byte: &&u8| {
            byte.is_ascii_digit() || (!is_number && (byte.is_ascii_alphabetic() || b"._".contains(byte)))
        };
        let place = start..start + 1 + bytes[start + 1..].iter().take_while(continues).count();
        let word = &text[place.clone()];
        let class = match lists.iter().find(|list| list.split(' ').any(|listed| listed == word)) {
            Some(list) => Class::Listed(list),
            None if is_number => Class::Number,
            None if !first.is_ascii_alphabetic() => Class::Marked(first),
            None if word.contains('.') => Class::Op,
            None => Class::Keyword,
        };
        start = place.end;
        words.push((place, class));
    }
    words
}
