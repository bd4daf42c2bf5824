//! The names that releases after MLIR 22 give to immediates. They are read as the numbers that they stand for.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrDef, Result, Type};
use lowtide_syntax::{AttrSyntax, Parser};

use crate::llvm::{FlagBehavior, ModuleFlag};

/// `NAME = "attribute" "keyword" type, separator => { "word" = value, ... }`
macro_rules! names {
    ($($def:ident = $name:literal $keyword:literal $ty:ident, $separator:expr => { $($word:literal = $value:expr),* $(,)? })*) => {
        $(static $def: EnumDef = EnumDef {
            spelling: Spelling::Number { name: concat!("rocdl.", $name), keyword: $keyword, ty: Type::$ty },
            cases: &[$(($word, $value)),*],
            separator: $separator,
        };)*
        pub(super) static ENUMS: &[&EnumDef] = &[$(&$def,)* super::Stages::DEF];
    };
}

const OR: Option<&str> = Some("|");
const VOLATILE: u64 = 1 << 31;

names! {
    INSTRUCTION_KINDS = "sched_group_mask" "" I32, OR => {
        "none" = 0, "non_mem_non_sideeffect" = 1, "valu" = 2, "salu" = 4, "mfma_wmma" = 8, "all_vmem" = 0x10,
        "vmem_read" = 0x20, "vmem_write" = 0x40, "all_ds" = 0x80, "ds_read" = 0x100, "ds_write" = 0x200,
        "transcendental" = 0x400, "ldsdma" = 0x800, "all" = 0xFFF,
    }
    EARLY_POLICY = "pre_gfx12_cache_policy" "pre_gfx12" I32, OR => {
        "none" = 0, "glc" = 1, "slc" = 2, "dlc" = 4, "swz" = 8, "scc" = 16, "all" = 23, "volatile" = VOLATILE,
    }
    GFX942_POLICY = "gfx942_cache_policy" "gfx942" I32, OR => {
        "none" = 0, "sc0" = 1, "nt" = 2, "swz" = 8, "sc1" = 16, "volatile" = VOLATILE,
    }
    GFX12_POLICY = "gfx12_cache_policy" "gfx12" I32, OR => {
        "none" = 0, "nt" = 1, "ht" = 2, "lu" = 3, "nt_rt" = 4, "rt_nt" = 5, "nt_ht" = 6, "nt_wb" = 7, "scope_se" = 8,
        "scope_dev" = 16, "scope_sys" = 24, "nv" = 32, "swz" = 64, "scal" = 2048, "volatile" = VOLATILE,
    }
    GFX12_ATOMIC_POLICY = "gfx12_atomic_cache_policy" "gfx12_atomic" I32, OR => {
        "none" = 0, "return" = 1, "nt" = 2, "cascade" = 4, "scope_se" = 8, "scope_dev" = 16, "scope_sys" = 24,
        "nv" = 32, "volatile" = VOLATILE,
    }
    LANE_PATTERN = "mfma_perm_b" "" I32, None => {
        "none" = 0, "bcast_first_32" = 1, "bcast_second_32" = 2, "rotate_16_right" = 3, "bcast_first_16" = 4,
        "bcast_second_16" = 5, "bcast_third_16" = 6, "bcast_fourth_16" = 7,
    }
    NEGATIONS = "mfma_neg_modifier" "" I32, OR => { "none" = 0, "neg_a" = 1, "neg_b" = 2, "neg_c" = 4 }
    MATRIX_FORMAT = "matrix_format" "" I32, None => {
        "fp8_e4m3" = 0, "fp8_e5m2" = 1, "fp6_e2m3" = 2, "fp6_e3m2" = 3, "fp4_e2m1" = 4,
    }
    ACCUMULATOR_MODIFIER = "wmma_c_modifier" "" I16, None => { "none" = 0, "neg" = 1, "abs" = 2, "neg_abs" = 3 }
    SCALE_ROW = "wmma_matrix_scale" "" I32, None => { "row0" = 0, "row1" = 1 }
    SCALE_FORMAT = "wmma_matrix_scale_format" "" I32, None => { "e8" = 0, "e5m3" = 1, "e4m3" = 2 }
    RANGE_CHECK = "buffer_oob_mode" "" I32, None => { "any" = 0, "relaxed" = 1, "strict" = 2 }
}

prop_types! {
    InstructionKinds: i64 = "an i32", Form::NamedNumber(Type::I32, &[&INSTRUCTION_KINDS]), Int32::read, Int32::write;
    CachePolicy: i64 = "an i32", Form::NamedNumber(Type::I32, &[&EARLY_POLICY, &GFX942_POLICY, &GFX12_POLICY, &GFX12_ATOMIC_POLICY]),
        Int32::read, Int32::write;
    /// MFMA's `blgp`, which on f64 negates the operands.
    LanePattern: i64 = "an i32", Form::NamedNumber(Type::I32, &[&NEGATIONS, &LANE_PATTERN]), Int32::read, Int32::write;
    MatrixFormat: i64 = "an i32", Form::NamedNumber(Type::I32, &[&MATRIX_FORMAT]), Int32::read, Int32::write;
    ScaleRow: i64 = "an i32", Form::NamedNumber(Type::I32, &[&SCALE_ROW]), Int32::read, Int32::write;
    ScaleFormat: i64 = "an i32", Form::NamedNumber(Type::I32, &[&SCALE_FORMAT]), Int32::read, Int32::write;
    AccumulatorModifier: i64 = "an i16", Form::NamedNumber(Type::I16, &[&ACCUMULATOR_MODIFIER]), Int16::read, Int16::write;
}

/// An attribute that is short for a module flag, and so is never printed.
macro_rules! range_check_flag {
    ($name:literal, $key:literal) => {{
        static DEF: AttrDef = AttrDef { name: $name, fields: &[], alias: None };
        AttrSyntax { def: &DEF, parse: |p| parse_range_check(p, $key), print: |_, _| {} }
    }};
}

pub(super) const BUFFER_FLAG: AttrSyntax =
    range_check_flag!("rocdl.buffer_oob_mode_flag", "amdgpu.buffer.oob.mode");
pub(super) const TYPED_BUFFER_FLAG: AttrSyntax =
    range_check_flag!("rocdl.tbuffer_oob_mode_flag", "amdgpu.tbuffer.oob.mode");

fn parse_range_check(p: &mut Parser<'_>, key: &str) -> Result<Attr> {
    let mode = p.between(b'<', b'>', |p| p.enum_words(&RANGE_CHECK))?;
    let slot = ModuleFlag::SLOT;
    let flag = ModuleFlag::build(p.cx).set(slot.behavior, FlagBehavior::Max).set(slot.key, p.cx.name(key));
    Ok(flag.set(slot.value, RANGE_CHECK.attr(p.cx, mode)).finish())
}
