//! What the nvvm dialect exports beyond its intrinsics: the attributes of kernels and their parameters.

use lowtide_ir::{Op, Result, Type};
use lowtide_targets::llvm::CallingConvention;
use lowtide_targets::nvvm;

use super::attributes::{FunctionAttrs, string_value};
use super::writer::{Bare, Typed, Writer};
use super::{Translation, rules};
use crate::keywords::NVVM_LIMITS;

pub(super) static TRANSLATION: Translation = Translation {
    instructions: &[rules![nvvm::SharedDescriptor => shared_descriptor]],
    function,
    parameter,
    ..Translation::EMPTY
};

fn shared_descriptor<'a>(w: &mut Writer<'a>, op: Op<'a>) -> Result<()> {
    let apply = |w: &mut Writer<'a>, opcode: &str, lhs: Typed, number: Option<i64>, value: Option<Typed>| {
        let result = Typed(Type::I64, w.start());
        emit!(w, opcode, lhs, ", ", number, value.map(Bare));
        w.end_plain(op);
        result
    };
    let mut packed = None;
    for (index, (field, (first, width))) in op.operands().iter().zip(nvvm::DESCRIPTOR_FIELDS).enumerate() {
        let bits = Typed(Type::I64, w.convert(op, w.get(field), Type::I64));
        let bits = apply(w, "and ", bits, Some((1 << width) - 1), None);
        let mut bits = apply(w, "shl ", bits, Some(first), None);
        bits = packed.map_or(bits, |packed| apply(w, "or ", packed, None, Some(bits)));
        // The version lies between the third field and the fourth.
        if index == 2 {
            bits = apply(w, "or ", bits, Some(nvvm::DESCRIPTOR_VERSION), None);
        }
        w.set(op.results().at(0), bits.1);
        packed = Some(bits);
    }
    Ok(())
}

fn function<'a>(_: &mut Writer<'a>, op: Op<'a>, attrs: &mut FunctionAttrs) -> Result<()> {
    if op.attr(nvvm::KERNEL).is_some() {
        attrs.convention = CallingConvention::PtxKernel;
    }
    for (name, key) in NVVM_LIMITS {
        if let Some(value) = op.attr(name) {
            attrs.set(key, string_value(op.cx, value));
        }
    }
    if op.attr("nvvm.blocksareclusters").is_some() {
        attrs.set("nvvm.blocksareclusters", "");
    }
    Ok(())
}

fn parameter(w: &mut Writer<'_>, name: &[u8]) {
    if name == b"nvvm.grid_constant" {
        emit!(w, "\"nvvm.grid_constant\" ");
    }
}
