//! Instructions as the text that LLVM's assembler reads.

use std::fmt::Write;

use super::constants::inline_text;
use super::*;
use crate::machine::{Inst, Marks, Modifiers, Operand, Symbol};

/// What the text calls labels and symbols.
pub trait Names {
    fn label(&self, block: u32) -> String;
    fn symbol(&self, symbol: Symbol) -> String;
}

fn register(first: u16, count: u8) -> String {
    let (prefix, start) = match (first, count) {
        (VCC, 2) => return "vcc".into(),
        (EXEC, 2) => return "exec".into(),
        (VCC, _) => return "vcc_lo".into(),
        (EXEC, _) => return "exec_lo".into(),
        (107, _) => return "vcc_hi".into(),
        (127, _) => return "exec_hi".into(),
        (M0, _) => return "m0".into(),
        (NULL, _) => return "null".into(),
        (SHARED_BASE, _) => return "src_shared_base".into(),
        (PRIVATE_BASE, _) => return "src_private_base".into(),
        (ACCUMULATOR.., _) => ("a", first - ACCUMULATOR),
        (VECTOR.., _) => ("v", first - VECTOR),
        (TTMP.., _) => ("ttmp", first - TTMP),
        _ => ("s", first),
    };
    if count == 1 {
        format!("{prefix}{start}")
    } else {
        format!("{prefix}[{start}:{}]", start + u16::from(count) - 1)
    }
}

fn operand(operand: Operand, names: &dyn Names) -> String {
    match operand {
        Operand::None => "off".into(),
        Operand::Virtual { number, offset, count } => format!("%{number}[{offset}:{}]", offset + count - 1),
        Operand::Register { first, count } => register(first, count),
        Operand::Inline(code) => inline_text(code),
        Operand::Literal(bits) => format!("{bits:#x}"),
        Operand::Label(block) => names.label(block),
        Operand::Symbol { symbol, is_high, after } => {
            format!("{}@rel32@{}+{after}", names.symbol(symbol), if is_high { "hi" } else { "lo" })
        }
    }
}

/// ` name:[a,b,c]` for the low bits, unless they are as they would be without it.
fn bit_list(name: &str, bits: u8, count: usize, default: u8) -> String {
    let digits: Vec<_> = (0..count).map(|position| (bits >> position & 1).to_string()).collect();
    if (bits ^ default) & ((1 << count) - 1) == 0 {
        String::new()
    } else {
        format!(" {name}:[{}]", digits.join(","))
    }
}

fn dpp(word: u32, family: Family) -> String {
    let control = word >> 8 & 0x1FF;
    let distance = control & 15;
    let movement = match control {
        ..0x100 => {
            format!("quad_perm:[{},{},{},{}]", control & 3, control >> 2 & 3, control >> 4 & 3, control >> 6)
        }
        0x100..0x130 => {
            format!("{}:{distance}", ["row_shl", "row_shr", "row_ror"][(control >> 4 & 3) as usize])
        }
        0x130..0x140 => {
            format!("{}:1", ["wave_shl", "wave_rol", "wave_shr", "wave_ror"][(distance / 4) as usize])
        }
        0x140..0x150 => {
            ["row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"][(distance & 3) as usize].into()
        }
        0x150..0x160 => {
            format!("{}:{distance}", if family == Family::Cdna { "row_newbcast" } else { "row_share" })
        }
        _ => format!("row_xmask:{distance}"),
    };
    let bound = if word >> 19 & 1 != 0 { " bound_ctrl:1" } else { "" };
    format!(" {movement} row_mask:{:#x} bank_mask:{:#x}{bound}", word >> 28, word >> 24 & 15)
}

fn policy(inst: &Inst, family: Family) -> String {
    let row = inst.row();
    let bits = inst.modifiers.policy;
    let flags: &[(u8, &str)] = match family {
        Family::Cdna => &[(1, " sc0"), (2, " nt"), (16, " sc1")],
        Family::Rdna3 => &[(1, " glc"), (2, " slc"), (4, " dlc")],
        Family::Rdna4 => {
            let is_system = bits >> 3 == 3;
            let (kind, hints) = match (row.has(Flags::LOADS), row.has(Flags::STORES)) {
                (true, true) => {
                    ("ATOMIC", ["", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
                }
                (true, _) => (
                    "LOAD",
                    ["", "NT", "HT", if is_system { "BYPASS" } else { "LU" }, "NT_RT", "RT_NT", "NT_HT", ""],
                ),
                _ => (
                    "STORE",
                    [
                        "",
                        "NT",
                        "HT",
                        if is_system { "BYPASS" } else { "WB" },
                        "NT_RT",
                        "RT_NT",
                        "NT_HT",
                        "NT_WB",
                    ],
                ),
            };
            let hint = Some(hints[usize::from(bits & 7)])
                .filter(|hint| !hint.is_empty())
                .map(|hint| format!(" th:TH_{kind}_{hint}"));
            return hint.unwrap_or_default()
                + ["", " scope:SCOPE_SE", " scope:SCOPE_DEV", " scope:SCOPE_SYS"]
                    [usize::from(bits >> 3 & 3)];
        }
    };
    flags.iter().filter(|flag| bits & flag.0 != 0).map(|flag| flag.1).collect()
}

fn access(inst: &Inst, family: Family, names: &dyn Names) -> String {
    let row = inst.row();
    let [result, address, data, base, skip] = [0, 1, 2, 3, 4].map(|position| inst.operand(position));
    let present = |operands: &[Operand]| {
        operands.iter().copied().filter(|&operand| operand != Operand::None).collect::<Vec<_>>()
    };
    let operands = match row.encoding {
        Encoding::Smem => vec![result, address, Operand::Literal(inst.modifiers.offset as u32)],
        Encoding::Global | Encoding::Scratch => {
            [present(&[result]), vec![address], present(&[data]), vec![base]].concat()
        }
        Encoding::Buffer => {
            [present(&[if data == Operand::None { result } else { data }]), vec![address, base, skip]]
                .concat()
        }
        _ => present(inst.operands()),
    };
    let mut text = operands.into_iter().map(|each| operand(each, names)).collect::<Vec<_>>().join(", ");
    if row.encoding == Encoding::Buffer && address != Operand::None {
        text += " offen";
    }
    let offset = inst.modifiers.offset;
    let offsets = match row.encoding {
        Encoding::Smem => vec![],
        Encoding::Ds2 => vec![("offset0", offset & 0xFF), ("offset1", offset >> 8)],
        _ => vec![("offset", offset)],
    };
    offsets
        .into_iter()
        .filter(|entry| entry.1 != 0)
        .for_each(|(name, offset)| _ = write!(text, " {name}:{offset}"));
    text + &policy(inst, family) + if inst.modifiers.to_lds { " lds" } else { "" }
}

fn wait(bits: u32, family: Family) -> String {
    let counts = match family {
        Family::Cdna => [
            ("vmcnt", bits & 15 | bits >> 14 << 4, 63),
            ("expcnt", bits >> 4 & 7, 7),
            ("lgkmcnt", bits >> 8 & 15, 15),
        ],
        _ => [("vmcnt", bits >> 10, 63), ("expcnt", bits & 7, 7), ("lgkmcnt", bits >> 4 & 63, 63)],
    };
    let waited: Vec<_> = counts
        .iter()
        .filter(|count| count.1 < count.2)
        .map(|count| format!("{}({})", count.0, count.1))
        .collect();
    let has_reserved_bits = bits & if family == Family::Cdna { 0x3080 } else { 8 } != 0;
    if waited.is_empty() || has_reserved_bits { format!("{bits:#x}") } else { waited.join(" ") }
}

fn arithmetic(inst: &Inst, family: Family, names: &dyn Names) -> String {
    let row = inst.row();
    let Modifiers { neg, abs, op_sel, op_sel_hi, clamp, policy, offset, is_dpp, .. } = inst.modifiers;
    let count = inst.sources().len();
    let has_signs = matches!(row.encoding, Encoding::Valu | Encoding::Mixed);
    let letters = row.signature.iter().filter(|&&letter| letter != b'=');
    let each = inst.operands().iter().zip(letters).enumerate().map(|(position, (&own, &letter))| {
        let is_set =
            |bits: u8| has_signs && position >= row.results && bits >> (position - row.results) & 1 != 0;
        let mut text = operand(own, names);
        if letter == b'h' && own.is_vector() && family == Family::Rdna3 {
            text += ".l";
        }
        let text = if is_set(abs) { format!("|{text}|") } else { text };
        match (is_set(neg), own) {
            (true, Operand::Register { .. }) => format!("-{text}"),
            (true, _) => format!("neg({text})"),
            _ => text,
        }
    });
    let mut text = each.collect::<Vec<_>>().join(", ");
    let is_pair = row.encoding == Encoding::Packed && row.sources()[0].eq_ignore_ascii_case(&b'p');
    text += &match row.encoding {
        _ if is_dpp => dpp(offset as u32, family),
        Encoding::Valu if [V_CVT_F32_FP8, V_CVT_F32_BF8].contains(&inst.op) && op_sel != 0 => {
            format!(" byte_sel:{}", op_sel >> 1 | (op_sel & 1) << 1)
        }
        Encoding::Valu if family == Family::Rdna4 && row.writes_byte() => {
            format!(" byte_sel:{}", op_sel >> 2)
        }
        Encoding::Valu if row.has(Flags::LANES) => bit_list("op_sel", op_sel, 2, 0),
        // The result's bit follows those of the operands.
        Encoding::Valu if op_sel & 4 == 0 && !row.writes_byte() => {
            bit_list("op_sel", op_sel & 3 | op_sel >> 3 << count, count + 1, 0)
        }
        Encoding::Valu => bit_list("op_sel", op_sel, 4, 0),
        Encoding::Mixed => bit_list("op_sel", op_sel, 3, 0) + &bit_list("op_sel_hi", op_sel_hi, 3, 0),
        Encoding::Wmma => bit_list("op_sel", op_sel, 3, 0) + &bit_list("neg_lo", neg, 3, 0),
        Encoding::Mfma => {
            let fields =
                [("cbsz", i32::from(policy & 7)), ("abid", i32::from(policy >> 3)), ("blgp", offset)];
            let is_double = row.name(family).ends_with("f64");
            let field = |(name, number): (&str, i32)| {
                if is_double && name == "blgp" {
                    bit_list("neg", number as u8, 3, 0)
                } else {
                    format!(" {name}:{number}")
                }
            };
            let scales = if count > 3 {
                bit_list("op_sel", op_sel, 3, 0) + &bit_list("op_sel_hi", op_sel_hi, 3, 0xFF)
            } else {
                String::new()
            };
            fields.into_iter().filter(|field| field.1 != 0).map(field).fold(scales, |all, field| all + &field)
        }
        _ if is_pair => {
            [("op_sel", op_sel, 0), ("op_sel_hi", op_sel_hi, 7), ("neg_lo", neg, 0), ("neg_hi", abs, 0)]
                .map(|(name, bits, default)| bit_list(name, bits, count, default))
                .concat()
        }
        Encoding::Packed => bit_list("neg_lo", neg, count, 0),
        _ => String::new(),
    };
    text + if clamp { " clamp" } else { "" }
}

/// The first instruction, with the second if they are a dual one.
pub fn print(insts: &[Inst], family: Family, names: &dyn Names) -> String {
    let inst = &insts[0];
    let row = inst.row();
    let name = row.name(family);
    if inst.marks.contains(Marks::DUAL) {
        let half = |inst: &Inst| {
            let text =
                format!("v_dual_{} {}", &inst.row().name(family)[2..], arithmetic(inst, family, names));
            if inst.op == V_CNDMASK_B32 { text.trim_end_matches(", vcc_lo").into() } else { text }
        };
        return format!("{} :: {}", half(inst), half(&insts[1]));
    }
    // The assembler would otherwise choose for itself between an instruction's two forms.
    let has_two_forms = row.encoding == Encoding::Valu
        && inst.op != V_READFIRSTLANE_B32
        && inst.op != V_NOP
        && row.codes[family as usize] < if family == Family::Cdna { 0x1C0 } else { 0x200 };
    let suffix = match inst.modifiers.is_dpp {
        true => "_dpp",
        false if has_two_forms => {
            if is_short(inst, family) {
                "_e32"
            } else {
                "_e64"
            }
        }
        false => "",
    };
    let operands = match (row.encoding, inst.operand(0)) {
        (_, Operand::Literal(bits)) if inst.op == S_WAITCNT => wait(bits, family),
        (encoding, _) if encoding as u8 >= Encoding::Smem as u8 => access(inst, family, names),
        _ => arithmetic(inst, family, names),
    };
    format!("{name}{suffix} {}", operands.trim_start()).trim_end().into()
}
