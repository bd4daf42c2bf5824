//! The intrinsics that are one vector instruction of the same operands.

use lowtide_kernel::{Effect, Ty};

use super::{Intrinsic, Request, Select, Spread, after};
use crate::isa::Opcode;
use crate::select::operands::Source;

/// `*` stands for the type at the end of the name.
const PLAIN: [(&str, &str); 19] = [
    ("rcp", "v_rcp_*"),
    ("rsq", "v_rsq_*"),
    ("sqrt", "v_sqrt_*"),
    ("exp2", "v_exp_*"),
    ("log", "v_log_*"),
    ("sin", "v_sin_*"),
    ("cos", "v_cos_*"),
    ("fract", "v_fract_*"),
    ("frexp.mant", "v_frexp_mant_*"),
    ("frexp.exp.i32", "v_frexp_exp_i32_*"),
    ("trig.preop", "v_trig_preop_*"),
    ("fmed3", "v_med3_*"),
    ("cvt.pkrtz", "v_cvt_pkrtz_f16_f32"),
    ("perm", "v_perm_b32"),
    ("ubfe.i32", "v_bfe_u32"),
    ("sbfe.i32", "v_bfe_i32"),
    ("alignbit", "v_alignbit_b32"),
    ("mul.u24", "v_mul_u32_u24"),
    ("mul.i24", "v_mul_i32_i24"),
];

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let (mnemonic, ty) = PLAIN.iter().find_map(|&(stem, mnemonic)| Some((mnemonic, after(name, stem)?)))?;
    let op = Opcode::named(&mnemonic.replace('*', ty))?;
    let fits = |types: &[Ty], letters: &[u8]| {
        types.iter().map(|&ty| ty == Ty::B64).eq(letters.iter().map(u8::is_ascii_uppercase))
    };
    let select: Select = |s, site| {
        let sources: Vec<Source> = site.operands.iter().map(|&operand| (&s.words(operand)).into()).collect();
        s.valu(site.op, &sources)
    };
    let row = op.row();
    (fits(&request.operands, row.sources()) && fits(&request.callee.result_words, &row.signature[..1]))
        .then(|| Intrinsic::new(Effect::None, Spread::AsOperands, op, select))
}
