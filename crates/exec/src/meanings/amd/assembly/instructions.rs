//! The instructions that front ends write by hand, mostly to keep LLVM from waiting for them or moving them.

use lowtide_ir::number::FloatFormat::{BF16, F32};
use lowtide_ir::number::{FloatOp, IntOp, IntPredicate, sign_extend};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm;

use super::statement::integer;
use super::{Assembly, words_type};
use crate::decode::{Decoder, IfAbsent};
use crate::meanings::amd::buffers::{Buffer, load_to_workgroup};
use crate::meanings::amd::transposes::Transpose;
use crate::meanings::amd::{mode, waits};
use crate::meanings::arithmetic::float_op;
use crate::meanings::memory::{Pointer, from_integers};
use crate::meanings::ordering::count_vector_memory;
use crate::order::copies::CopyKind;
use crate::program::{Mode, Register};

/// The name, the operation, and whether the second operand comes first.
const INTEGER_OPS: &[(&str, IntOp, bool)] = &[
    ("s_add_i32", IntOp::Add, false),
    ("s_add_u32", IntOp::Add, false),
    ("s_sub_i32", IntOp::Sub, false),
    ("s_sub_u32", IntOp::Sub, false),
    ("s_mul_i32", IntOp::Mul, false),
    ("s_and_b32", IntOp::And, false),
    ("s_or_b32", IntOp::Or, false),
    ("s_xor_b32", IntOp::Xor, false),
    ("s_lshl_b32", IntOp::Shl, false),
    ("s_lshr_b32", IntOp::ShrU, false),
    ("v_add_u32", IntOp::Add, false),
    ("v_sub_u32", IntOp::Sub, false),
    ("v_and_b32", IntOp::And, false),
    ("v_or_b32", IntOp::Or, false),
    ("v_xor_b32", IntOp::Xor, false),
    ("v_lshlrev_b32", IntOp::Shl, true),
    ("v_lshrrev_b32", IntOp::ShrU, true),
];

const FLOAT_OPS: &[(&str, FloatOp)] = &[
    ("v_add_f32", FloatOp::Add),
    ("v_sub_f32", FloatOp::Sub),
    ("v_mul_f32", FloatOp::Mul),
    ("v_max_f32", FloatOp::MaxNum),
    ("v_min_f32", FloatOp::MinNum),
];

type Function = fn(f64) -> f64;

const FUNCTIONS: &[(&str, Function)] = &[
    ("v_exp_f32", libm::exp2),
    ("v_log_f32", libm::log2),
    ("v_rcp_f32", f64::recip),
    ("v_sqrt_f32", f64::sqrt),
    ("v_rsq_f32", |x| x.sqrt().recip()),
];

/// What follows `s_cmp_`, and the predicates for `i32` and `u32`.
const COMPARISONS: &[(&str, [IntPredicate; 2])] = {
    use IntPredicate::*;
    &[
        ("eq", [Eq, Eq]),
        ("lg", [Ne, Ne]),
        ("lt", [Slt, Ult]),
        ("le", [Sle, Ule]),
        ("gt", [Sgt, Ugt]),
        ("ge", [Sge, Uge]),
    ]
};

/// The ends of the names of accesses, with their bytes.
const SIZES: &[(&str, u64)] = &[
    ("dword", 4),
    ("dwordx2", 8),
    ("dwordx3", 12),
    ("dwordx4", 16),
    ("b32", 4),
    ("b64", 8),
    ("b96", 12),
    ("b128", 16),
];

/// All but the first three only steer the caches.
const BUFFER_MODIFIERS: &[&str] = &["offen", "offset", "lds", "sc0", "sc1", "nt", "glc", "slc", "dlc"];

fn row<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

impl Assembly<'_> {
    pub(super) fn execute(&mut self, d: &mut Decoder<'_, '_, '_>) -> Result<()> {
        let name = self.statement.name;
        match name {
            "s_nop" | "v_nop" | "s_sleep" | "s_setprio" => Ok(()),
            "s_barrier" => waits::bare_barrier(d, self.condition(d)),
            "s_branch" => {
                let always = d.constant(1);
                self.branch(d, always)
            }
            "s_cbranch_scc0" | "s_cbranch_scc1" => {
                let scc = self.value_of(d, "scc")?[0];
                let condition = d.int_op_by(IntOp::Xor, 1, scc, name.ends_with('0').into());
                self.branch(d, condition)
            }
            _ if name.starts_with("s_wait") => self.wait(d),
            _ if name.starts_with("s_cmp_") => self.compare(d),
            _ if name.starts_with("s_") && !name.starts_with("s_setreg") || name.starts_with("v_") => {
                let result = self.compute(d)?;
                self.write(d, &[result])
            }
            _ if self.condition(d).is_some() => Err(self.unknown(d).note("a branch may skip it")),
            "s_setreg_b32" | "s_setreg_imm32_b32" => self.set_register(d),
            _ => self.access(d),
        }
    }

    fn wait(&self, d: &mut Decoder<'_, '_, '_>) -> Result<()> {
        let statement = &self.statement;
        let last = statement.words().last().and_then(|word| self.value_of(d, word).ok());
        let last = last.and_then(|words| d.known(words[0]));
        let left = match (statement.name, statement.bracketed("vmcnt")) {
            (_, Some(count)) => {
                let count = self.value_of(d, count)?[0];
                Some(d.known(count).ok_or_else(|| self.unknown(d))?)
            }
            ("s_waitcnt", _) => last.map(|fields| waits::vector_memory_field(d, fields)),
            ("s_waitcnt_vscnt" | "s_wait_loadcnt" | "s_wait_storecnt", _) => last,
            ("s_wait_loadcnt_dscnt" | "s_wait_storecnt_dscnt", _) => last.map(|fields| fields >> 8 & 63),
            _ => None,
        };
        waits::wait_if(d, left, self.is_reached);
        Ok(())
    }

    fn compare(&mut self, d: &mut Decoder<'_, '_, '_>) -> Result<()> {
        let predicate = match self.statement.name["s_cmp_".len()..].split_once('_') {
            Some((name, ty @ ("i32" | "u32"))) => {
                row(COMPARISONS, name).map(|both| both[usize::from(ty == "u32")])
            }
            _ => None,
        };
        let predicate = predicate.ok_or_else(|| self.unknown(d))?;
        let [lhs, rhs] = self.read_words(d, 0)?;
        let holds = d.compare(predicate, 32, lhs, rhs);
        self.assign(d, "scc", &[holds]);
        Ok(())
    }

    fn compute(&mut self, d: &mut Decoder<'_, '_, '_>) -> Result<Register> {
        let name = self.statement.name;
        if let Some(&(_, operation, is_reversed)) = INTEGER_OPS.iter().find(|row| row.0 == name) {
            self.expect(d, 3, &[])?;
            let [first, second] = self.read_words(d, 1)?;
            let [lhs, mut rhs] = if is_reversed { [second, first] } else { [first, second] };
            if matches!(operation, IntOp::Shl | IntOp::ShrU) {
                rhs = d.int_op_by(IntOp::And, 32, rhs, 31);
            }
            // The flag that scalar arithmetic sets is not worked out, so a branch on it must be refused.
            if name.starts_with("s_") {
                self.named.remove("scc");
            }
            return Ok(d.int_op(operation, 32, lhs, rhs));
        }
        if let Some(operation) = row(FLOAT_OPS, name) {
            self.expect(d, 3, &[])?;
            let [lhs, rhs] = self.read_words(d, 1)?;
            return Ok(float_op(d, operation, F32, lhs, rhs));
        }
        match name {
            "s_mov_b32" | "v_mov_b32" => self.expect(d, 2, &[]).and_then(|()| Ok(self.read(d, 1)?[0])),
            "v_readfirstlane_b32" => {
                let [value] = self.read_words(d, 1)?;
                let first = d.per_wave(|step| step.active.lowest() as u64);
                Ok(d.gather(value, first, IfAbsent::Stale))
            }
            _ if let Some(function) = row(FUNCTIONS, name) => {
                self.expect(d, 2, &[])?;
                let inputs = self.read_words(d, 1)?;
                Ok(d.map_floats(F32, inputs, move |[x]| function(x)))
            }
            "v_fma_f32" => {
                self.expect(d, 4, &[])?;
                let inputs = self.read_words(d, 1)?;
                Ok(d.map_floats(F32, inputs, |[a, b, c]| libm::fmaf(a as f32, b as f32, c as f32).into()))
            }
            "v_cvt_pk_bf16_f32" => {
                self.expect(d, 3, &[])?;
                let narrow = |[bits]: [u64; 1]| BF16.encode(F32.decode(bits.into())) as u64;
                let halves = self.read_words::<2>(d, 1)?.map(|input| d.map([input], narrow));
                Ok(d.assemble(&halves, 16, Type::I32)?[0])
            }
            "v_cvt_off_f32_i4" => {
                self.expect(d, 2, &["dst_sel", "dst_unused", "src0_sel"])?;
                let byte = match self.statement.modifier("src0_sel") {
                    None | Some("DWORD") => Some(0),
                    Some(part) => part.strip_prefix("BYTE_").and_then(integer).filter(|&byte| byte < 4),
                };
                let is_whole = matches!(self.statement.modifier("dst_sel"), None | Some("DWORD"));
                let byte = byte.filter(|_| is_whole).ok_or_else(|| self.unknown(d))?;
                let inputs = self.read_words(d, 1)?;
                Ok(d.map(inputs, move |[bits]| {
                    F32.encode(sign_extend(bits >> (8 * byte), 4) as f64 / 16.0) as u64
                }))
            }
            _ => Err(self.unknown(d)),
        }
    }

    fn set_register(&self, d: &mut Decoder<'_, '_, '_>) -> Result<()> {
        let field =
            |word: &str| if word.trim() == "HW_REG_MODE" { Some(mode::MODE) } else { integer(word.trim()) };
        let fields: Option<Vec<_>> =
            self.statement.bracketed("hwreg").and_then(|all| all.split(',').map(field).collect());
        let (id, offset, size) = match fields.as_deref() {
            Some(&[id]) => (id, 0, 32),
            Some(&[id, offset @ 0..32, size @ 1..=32]) => (id, offset, size),
            _ => return Err(self.unknown(d)),
        };
        let value = self.value_of(d, self.statement.words().last().unwrap_or_default())?[0];
        mode::set_register(d, id, offset, size, value)
    }

    fn access(&mut self, d: &mut Decoder<'_, '_, '_>) -> Result<()> {
        let transposed_bits = match self.statement.name {
            "ds_read_b64_tr_b4" => Some(4),
            "ds_read_b96_tr_b6" => Some(6),
            "ds_read_b64_tr_b8" => Some(8),
            "ds_read_b64_tr_b16" => Some(16),
            _ => None,
        };
        if let Some(bits) = transposed_bits {
            let address = self.lds_address(d, 1)?;
            let words = Transpose::of_lds(bits).load(d, address)?;
            return self.write(d, &words);
        }
        let (kind, size) = self.statement.name.rsplit_once('_').unwrap_or_default();
        let bytes = row(SIZES, size).ok_or_else(|| self.unknown(d))?;
        let ty = words_type(d, bytes);
        let loaded = match kind {
            "ds_read" | "ds_load" => {
                let address = self.lds_address(d, 1)?;
                d.load(ty, address, 4, Mode::Plain)?
            }
            "ds_write" | "ds_store" => {
                let address = self.lds_address(d, 0)?;
                return self.store(d, Pointer::Plain(address), 1, ty);
            }
            "buffer_load" if self.statement.has("lds") && bytes != 8 => {
                let source = self.buffer(d, 0, 0)?;
                let m0 = self.value_of(d, "m0")?[0];
                let base = in_lds(d, m0);
                // LLVM does not know of this load, so it adds no wait for it.
                return load_to_workgroup(d, CopyKind::Marked, source, base, bytes, self.offset(d)?);
            }
            "buffer_load" | "buffer_store" if !self.statement.has("lds") => {
                let pointer = self.buffer(d, 1, self.offset(d)?)?;
                count_vector_memory(d, Type::NONE, ty)?;
                if kind == "buffer_store" {
                    return self.store(d, pointer, 0, ty);
                }
                pointer.load(d, ty, 1, Mode::Plain)?
            }
            _ => return Err(self.unknown(d)),
        };
        self.write(d, &loaded)
    }

    fn store(&self, d: &mut Decoder<'_, '_, '_>, pointer: Pointer, operand: usize, ty: Type) -> Result<()> {
        let words = self.read(d, operand)?;
        if words.len() != d.count(ty)? {
            return Err(self.unknown(d));
        }
        pointer.store(d, ty, &words, 1, Mode::Plain)
    }

    fn lds_address(&self, d: &mut Decoder<'_, '_, '_>, operand: usize) -> Result<Register> {
        self.expect(d, 2, &["offset"])?;
        let [base] = self.read_words(d, operand)?;
        let offset = d.int_op_by(IntOp::Add, 32, base, self.offset(d)? & 0xFFFF);
        Ok(in_lds(d, offset))
    }

    /// The operands from `first` on are the lane's offset or `off`, the descriptor, and the scalar offset.
    fn buffer(&self, d: &mut Decoder<'_, '_, '_>, first: usize, added: u64) -> Result<Pointer> {
        self.expect(d, first + 3, BUFFER_MODIFIERS)?;
        let offset = if self.statement.has("offen") { self.read(d, first)?[0] } else { d.constant(0) };
        let offset = d.int_op_by(IntOp::Add, 32, offset, added & 0xFF_FFFF);
        let words = self.read(d, first + 1)?;
        let [scalar_offset] = self.read_words(d, first + 2)?;
        match d.repack(&words, &[32; 4], [64; 2])[..] {
            [low, high] if words.len() == 4 => {
                Ok(Pointer::InBuffer(Buffer { descriptor: [low, high], offset, scalar_offset }))
            }
            _ => Err(self.unknown(d)),
        }
    }
}

fn in_lds(d: &mut Decoder<'_, '_, '_>, offset: Register) -> Register {
    from_integers(d, [offset][..].into(), llvm::pointer(d.cx, 3))[0]
}
