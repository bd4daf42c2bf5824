//! What the nvvm dialect exports beyond its intrinsics: the attributes of kernels and their parameters.

use lowtide_ir::{Op, Result};
use lowtide_targets::llvm::CallingConvention;
use lowtide_targets::nvvm;

use super::Translation;
use super::attributes::{FunctionAttrs, string_value};
use super::writer::Writer;
use crate::keywords::NVVM_LIMITS;

pub(super) static TRANSLATION: Translation = Translation { function, parameter, ..Translation::EMPTY };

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
