//! Makes samples of every row, and has LLVM's assembler encode their text.

use std::io::Write;
use std::process::{Command, Stdio};

use super::*;
use crate::machine::{Inst, Marks, Modifiers, Operand, Symbol};

/// A branch's distance is written as a number.
struct Numbers;

const DISTANCE: i16 = 5;
const LITERAL: Operand = Operand::Literal(0x1234);

impl Names for Numbers {
    fn label(&self, _: u32) -> String {
        DISTANCE.to_string()
    }

    fn symbol(&self, _: Symbol) -> String {
        unreachable!("no sample has one")
    }
}

/// Each position has registers of its own.
fn registers(bank: u16, position: usize, count: usize) -> Operand {
    Operand::register(bank + [4, 40, 52, 88, 92, 96][position], count as u8)
}

fn with_operand(mut inst: Inst, position: usize, operand: Operand) -> Inst {
    inst.operands_mut()[position] = operand;
    inst
}

fn in_accumulators(mut inst: Inst, positions: &[usize]) -> Inst {
    for &position in positions {
        if let Some(Operand::Register { first, .. }) = inst.operands_mut().get_mut(position) {
            *first += ACCUMULATOR - VECTOR;
        }
    }
    inst
}

fn arithmetic(op: Opcode, family: Family) -> Vec<Inst> {
    let row = op.row();
    let letters: Vec<u8> = row.signature.iter().copied().filter(|&letter| letter != b'=').collect();
    let operand = |(position, &letter): (usize, &u8)| match letter {
        b's' if op == S_WAITCNT_VSCNT => Operand::register(NULL, 1),
        b's' => registers(0, position, 1),
        b'S' => registers(0, position, 2),
        b'm' => registers(0, position, family.mask_words().into()),
        b'c' => registers(ACCUMULATOR, position, 1),
        b'i' if op == S_BARRIER_SIGNAL => Operand::constant(u32::MAX),
        b'i' if op == S_SENDMSG_RTN_B32 => Operand::Literal(128),
        b'i' if op == S_WAITCNT => Operand::Literal(0x0471),
        b'i' => Operand::Literal(1),
        b'k' => LITERAL,
        b'l' => Operand::Label(0),
        _ => registers(VECTOR, position, 1 + usize::from(letter.is_ascii_uppercase())),
    };
    let mut plain = Inst::new(op, &letters.iter().enumerate().map(operand).collect::<Vec<_>>());
    if op == V_WRITELANE_B32 {
        plain = with_operand(plain, 2, Operand::Inline(131));
    }
    let mut all = vec![plain];
    let modified = |change: fn(&mut Modifiers)| {
        let mut modifiers = Modifiers::default();
        change(&mut modifiers);
        plain.with(modifiers)
    };
    let first = row.sources().first().copied().unwrap_or_default();
    let name = row.name(family);
    let reads_vcc = name.contains("div_fmas") || row.sources().contains(&b'm');
    if letters.contains(&b'm') {
        let vcc = Operand::register(VCC, family.mask_words());
        let masks = (0..letters.len()).filter(|&position| letters[position] == b'm');
        all.push(masks.fold(plain, |inst, position| with_operand(inst, position, vcc)));
    }
    if b"afhAF".contains(&first) || row.is_scalar_alu() && b"sS".contains(&first) && op != S_WAITCNT_VSCNT {
        let constants = [5, -3i64 as u64].map(|bits| inline_code(first, bits).map(Operand::Inline));
        let scalar = Some(registers(0, 5, 1 + usize::from(first.is_ascii_uppercase())))
            .filter(|_| family != Family::Cdna || !reads_vcc && row.encoding != Encoding::Short);
        let literal = Some(LITERAL)
            .filter(|_| (family != Family::Cdna || row.is_scalar_alu()) && first.is_ascii_lowercase());
        let others = constants.into_iter().chain([scalar, literal]).flatten();
        all.extend(others.map(|other| with_operand(plain, row.results, other)));
    }
    if b"fhF".contains(&first) && row.encoding != Encoding::Short {
        all.push(modified(|own| own.neg = 1));
        all.extend((row.results == 1).then(|| modified(|own| own.abs = 1)));
    }
    if b"pP".contains(&first) {
        all.push(modified(|own| (own.op_sel, own.op_sel_hi, own.neg, own.abs) = (1, 2, 2, 1)));
    }
    if name.contains("_iu") {
        all.push(modified(|own| (own.neg, own.clamp) = (2, true)));
    }
    if row.has(Flags::PARTIAL) {
        all.extend(row.writes_byte().then(|| modified(|own| own.op_sel = 4)));
        all.push(modified(|own| own.op_sel = 8));
    } else if name.contains("scalef32") || name.contains("permlane") && row.results == 1 {
        all.push(modified(|own| own.op_sel = 1));
    }
    if op == V_MOV_B32 {
        let own: &[u32] = if family == Family::Cdna { &[0x130, 0x13C, 0x142, 0x143] } else { &[0x163] };
        all.extend([0x1B, 0x101, 0x112, 0x12F, 0x140, 0x141, 0x153].iter().chain(own).map(|control| {
            let offset = (0xA5 << 24 | 1 << 19 | control << 8) as i32;
            plain.with(Modifiers { is_dpp: true, offset, ..Modifiers::default() })
        }));
    }
    all
}

fn matrix(op: Opcode, family: Family) -> Vec<Inst> {
    let row = op.row();
    let parts: Vec<_> = row.name(family).split('_').filter(|&part| part != "scale").skip(2).collect();
    let bits = |ty: &str| {
        let digits = ty.trim_start_matches(char::is_alphabetic).split('f').next().unwrap();
        digits.parse::<usize>().unwrap()
    };
    let shape: Vec<usize> = parts[1].split('x').map(|size| size.parse().unwrap()).collect();
    let blocks = parts[2].strip_suffix('b').map_or(1, |count| count.parse().unwrap());
    let sum_bits = shape[0] * shape[1] * blocks * bits(parts[0]);
    let factor_bits = shape[0] * shape[2] * blocks * bits(parts[parts.len() - 1]);
    let [sums, factors] = match family {
        Family::Cdna => [sum_bits / 64 / 32, factor_bits / 64 / 32],
        // Each half of the wave has a copy of the factors, and each sum has a whole word.
        Family::Rdna3 => [8, factor_bits / 16 / 32],
        Family::Rdna4 => [sum_bits / 32 / 32, factor_bits / 32 / 32],
    };
    let mut operands = [(0, sums), (1, factors), (3, factors), (0, sums), (2, 1), (5, 1)]
        .map(|(position, count)| registers(VECTOR, position, count))
        .to_vec();
    operands.truncate(1 + row.sources().len());
    let plain = Inst::new(op, &operands);
    let mut all = vec![plain, with_operand(plain, 3, Operand::ZERO)];
    let none = Modifiers::default();
    if family == Family::Cdna {
        all.extend([in_accumulators(plain, &[0, 3]), in_accumulators(plain, &[1])]);
        all.extend((blocks > 1).then(|| plain.with(Modifiers { offset: 1, ..none })));
        all.extend((blocks > 1 && parts[0] != "f64").then(|| plain.with(Modifiers { policy: 9, ..none })));
        all.extend((operands.len() > 4).then(|| plain.with(Modifiers { op_sel: 1, op_sel_hi: 2, ..none })));
    } else if parts[0] == "i32" {
        all.push(plain.with(Modifiers { neg: 2, clamp: true, ..none }));
    }
    all
}

fn access(op: Opcode, family: Family) -> Vec<Inst> {
    let row = op.row();
    let name = row.name(Family::Cdna);
    let sizes = [("x16", 16), ("x8", 8), ("x4", 4), ("b128", 4), ("x3", 3), ("b96", 3), ("x2", 2)];
    let words = sizes.into_iter().chain(["b64", "f64", "u64", "i64"].map(|size| (size, 2)));
    let words = words.into_iter().find(|size| name.contains(size.0)).map_or(1, |size| size.1);
    let vector = |position, count| registers(VECTOR, position, count);
    let at = |inst: Inst, offset, policy| inst.with(Modifiers { offset, policy, ..Modifiers::default() });
    let none = Operand::None;
    // Each has a bit of its own, and the first asks an atomic for the old value.
    let policies = [[1, 2, 16], [1, 2, 4], [1, 8, 16]][family as usize];
    let forms = match row.encoding {
        Encoding::Smem => {
            return vec![at(Inst::new(op, &[registers(0, 1, words), registers(0, 0, 2)]), 68, 0)];
        }
        Encoding::Cache => {
            let scopes: &[u8] = [&[1, 16, 17][..], &[0], &[8, 16, 24]][family as usize];
            return scopes.iter().map(|&scope| at(Inst::new(op, &[none]), 0, scope)).collect();
        }
        Encoding::Ds | Encoding::Ds2 => {
            let count = if row.encoding == Encoding::Ds2 { 2 * words } else { words };
            let mut operands =
                vec![if row.signature[0] == b'x' { vector(0, count) } else { none }, vector(1, 1)];
            operands.extend((1..row.sources().len()).map(|position| vector(1 + position, words)));
            let inst = at(Inst::new(op, &operands), 0x0304, 0);
            let accumulating = (family == Family::Cdna).then(|| in_accumulators(inst, &[0, 2, 3]));
            return [inst].into_iter().chain(accumulating).collect();
        }
        Encoding::Global => vec![[vector(1, 2), none, none], [vector(1, 1), registers(0, 3, 2), none]],
        Encoding::Flat => vec![[vector(1, 2), none, none]],
        Encoding::Scratch => vec![[vector(1, 1), none, none], [none, registers(0, 3, 1), none], [none; 3]],
        _ => [vector(1, 1), none].map(|address| [address, registers(0, 3, 4), registers(0, 4, 1)]).to_vec(),
    };
    let is_atomic = row.has(Flags::LOADS) && row.has(Flags::STORES);
    let data =
        if row.has(Flags::STORES) { vector(2, words << u8::from(name.contains("cmpswap"))) } else { none };
    let mut all = Vec::new();
    for ([address, base, skip], policy) in forms.into_iter().flat_map(|form| policies.map(|own| (form, own)))
    {
        let gives = row.signature[0] == b'x' || is_atomic && policy == 1;
        let result =
            if gives { vector(if row.encoding == Encoding::Buffer { 2 } else { 0 }, words) } else { none };
        let offset = if row.encoding == Encoding::Global { -68 } else { 68 };
        let inst = at(Inst::new(op, &[result, address, data, base, skip]), offset, policy);
        all.push(inst);
        all.extend((family == Family::Cdna && !is_atomic).then(|| in_accumulators(inst, &[0, 2])));
    }
    all
}

/// Each instruction that a dual one can have, beside a move.
fn duals() -> Vec<Vec<Inst>> {
    let vector = |number| Operand::register(VECTOR + number, 1);
    let mut all = Vec::new();
    for (op, code) in super::encode::DUAL_CODES {
        let mut registers = [2, 4, 9].into_iter().map(vector);
        let letters = op.row().signature.iter().filter(|&&letter| letter != b'=');
        let operand = |&letter: &u8| match letter {
            b'k' => LITERAL,
            b'm' => Operand::register(VCC, 1),
            _ => registers.next().unwrap(),
        };
        let own = Inst::new(op, &letters.map(operand).collect::<Vec<_>>());
        let other = Inst::new(V_MOV_B32, &[vector(21), vector(23)]);
        all.push(vec![other.marked(Marks::DUAL), own]);
        all.extend((code < 16).then(|| vec![own.marked(Marks::DUAL), other]));
    }
    all
}

fn assemble(chip: &Chip, text: String) -> Vec<Vec<u8>> {
    let mut child = Command::new("llvm-mc")
        .args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", "-mcpu", chip.name])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let bytes =
        |list: &str| list.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect();
    let listing = String::from_utf8(output.stdout).unwrap();
    listing
        .lines()
        .filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'))
        .map(bytes)
        .collect()
}

#[test]
#[ignore = "needs llvm-mc"]
fn every_row_is_printed_and_encoded_as_llvm_does() {
    let mut tried = rustc_hash::FxHashSet::default();
    let mut faults = Vec::new();
    for name in ["gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201"] {
        let chip = Chip::named(name).unwrap();
        let family = Family::of(chip).unwrap();
        let mut samples = if family == Family::Cdna { Vec::new() } else { duals() };
        for op in Opcode::all().filter(|op| op.row().is_on(chip)) {
            let make = match op.row() {
                row if row.is_matrix() => matrix,
                row if row.is_vector_alu() || row.is_scalar_alu() => arithmetic,
                _ => access,
            };
            samples.extend(make(op, family).into_iter().map(|inst| vec![inst]));
            tried.insert(op);
        }
        let texts: Vec<_> = samples.iter().map(|issue| print(issue, family, &Numbers)).collect();
        let assembled = assemble(chip, texts.join("\n"));
        if assembled.len() != samples.len() {
            faults.push(format!("{name}: {} samples are refused", samples.len() - assembled.len()));
            continue;
        }
        for ((issue, text), theirs) in samples.iter().zip(texts).zip(assembled) {
            let mut ours = Vec::new();
            encode(issue, family, issue[0].target().map_or(0, |_| DISTANCE), &mut |word| {
                ours.extend(word.to_le_bytes())
            });
            faults
                .extend((ours != theirs).then(|| format!("{name}: {text}: {ours:02x?}, not {theirs:02x?}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(tried.len(), Opcode::all().count());
}
