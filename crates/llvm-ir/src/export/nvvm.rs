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
    let mut packed = None;
    for (field, (first, width)) in op.operands().iter().zip(nvvm::DESCRIPTOR_FIELDS) {
        let mut bits = Typed(Type::I64, w.convert(op, w.get(field), Type::I64));
        for (opcode, number) in [("and ", (1 << width) - 1), ("shl ", first)] {
            let next = Typed(Type::I64, w.start());
            emit!(w, opcode, bits, ", ", number);
            w.end_plain(op);
            bits = next;
        }
        let next = Typed(Type::I64, w.start());
        emit!(w, "or ", bits, ", ", packed.map(Bare), packed.is_none().then_some(nvvm::DESCRIPTOR_VERSION));
        w.end_plain(op);
        w.set(op.results().at(0), next.1);
        packed = Some(next);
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
