//! `llvm.emit_c_interface`: a twin of a host function that C can call or define.
//!
//! The twin takes each memref as a pointer to its descriptor, and returns a struct through a first pointer.

use lowtide_dialects::func;
use lowtide_ir::{Name, Result, Type, Types, ValueId};
use lowtide_targets::llvm;

use super::func::{Convention, Definition, define};
use crate::{Lowering, Outputs};

pub fn define_with_wrapper(
    op: func::Func<'_>,
    out: &mut Lowering<'_>,
    definition: Definition<'_>,
) -> Result<Outputs> {
    let cx = op.cx;
    let inputs = &op.signature().inputs;
    define(*op, out, definition)?;
    let made =
        out.block.and_then(|block| out.body.block(cx, block).last()).and_then(|last| last.to::<llvm::Func>());
    let Some((made, plain)) = made.map(|made| (made.id, made.signature())) else { return Ok(Outputs::new()) };
    let plain_inputs: Types = plain.parameters.into();
    let result = plain.result;

    let pointer = llvm::pointer(cx, 0);
    let returns_in_memory = result.is_some_and(|ty| llvm::as_struct(cx, ty).is_some());
    let mut twin_inputs: Types = returns_in_memory.then_some(pointer).into_iter().collect();
    for &ty in inputs {
        twin_inputs.push(if ty.is_memref(cx) { pointer } else { out.convert_type(ty)? });
    }
    let twin = Twin {
        name: cx.name([b"_mlir_ciface_", &*cx[op.sym_name()]].concat()),
        inputs,
        result,
        returns_in_memory,
    };
    let twin_type = llvm::function(cx, &twin_inputs, result.filter(|_| !returns_in_memory));

    let is_external = op.body().is_empty();
    let (region, body) = out.isolated(*op, |out| {
        out.in_new_region(if is_external { &plain_inputs } else { &twin_inputs }, |out, arguments| {
            let returned = if is_external {
                twin.call(out, arguments)?
            } else {
                twin.forward(out, op.sym_name(), arguments)?
            };
            out.op(llvm::Return::def()).operands(returned.as_slice()).emit();
            Ok(())
        })
    })?;
    let mut region = region;
    let mut body = body;
    if is_external {
        out.body.set_nested(made, &[region], std::mem::take(&mut body));
        region = body.new_region();
    }
    out.op(llvm::Func::def())
        .set(llvm::Func::SLOT.sym_name, twin.name)
        .set_attr(llvm::Func::SLOT.function_type, Some(cx.type_attr(twin_type)))
        .attrs(
            op.attr("llvm.emit_c_interface").map(|mark| cx.dict(&[(cx.name("llvm.emit_c_interface"), mark)])),
        )
        .regions(&[region])
        .nested(Some(Box::new(body)))
        .emit();
    Ok(Outputs::new())
}

struct Twin<'t> {
    name: Name,
    /// As the source has them.
    inputs: &'t [Type],
    result: Option<Type>,
    returns_in_memory: bool,
}

impl Twin<'_> {
    /// The body of the twin, which calls the function.
    fn forward(
        &self,
        out: &mut Lowering<'_>,
        function: Name,
        arguments: &[ValueId],
    ) -> Result<Option<ValueId>> {
        let mut passed = Outputs::new();
        for (&ty, &argument) in self.inputs.iter().zip(&arguments[self.returns_in_memory.into()..]) {
            if ty.is_memref(out.cx) {
                let converted = out.convert_type(ty)?;
                let descriptor = out.load(converted, argument, Default::default());
                passed.extend(out.unpack_fields(ty, descriptor));
            } else {
                passed.push(argument);
            }
        }
        let returned = out.call(Some(function), &passed, self.result);
        if let Some(returned) = returned.filter(|_| self.returns_in_memory) {
            out.store(returned, arguments[0], Default::default());
            return Ok(None);
        }
        Ok(returned)
    }

    /// The body of a function that has none, which calls the twin.
    fn call(&self, out: &mut Lowering<'_>, mut arguments: &[ValueId]) -> Result<Option<ValueId>> {
        let in_memory = self.result.filter(|_| self.returns_in_memory);
        let mut passed: Outputs = in_memory.map(|ty| out.stack_slot(ty)).into_iter().collect();
        for &ty in self.inputs {
            let (own, rest) = arguments.split_at(Convention::Descriptors.argument_types(out, ty)?.len());
            arguments = rest;
            passed.push(if ty.is_memref(out.cx) {
                out.pack_fields(ty, own).map(|value| out.spill(value))?
            } else {
                own[0]
            });
        }
        let returned = out.call(Some(self.name), &passed, self.result.filter(|_| !self.returns_in_memory));
        Ok(in_memory.map(|ty| out.load(ty, passed[0], Default::default())).or(returned))
    }
}
