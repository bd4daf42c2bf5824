//! Calls, and the declarations and globals that they need.

use lowtide_dialects::function;
use lowtide_ir::{Body, Name, NewOp, Result, Type, Types, ValueId, ensure};
use lowtide_targets::llvm::{self, FunctionType, Linkage};

use crate::Lowering;
use crate::types::WORKGROUP_SPACE;

impl Lowering<'_> {
    /// With no name, the callee is the first argument.
    pub fn call(
        &mut self,
        callee: Option<Name>,
        arguments: &[ValueId],
        result: Option<Type>,
    ) -> Option<ValueId> {
        let call = self.op(llvm::Call::def()).operands(arguments).set_maybe(llvm::Call::SLOT.callee, callee);
        let call = call.finish(result.as_slice());
        self.body.results(call).first().copied()
    }

    /// Calls a function of a library, which is declared with the types of these arguments.
    pub fn call_external(
        &mut self,
        name: &str,
        arguments: &[ValueId],
        result: Option<Type>,
    ) -> Result<Option<ValueId>> {
        let parameters: Types = arguments.iter().map(|&argument| self.type_of(argument)).collect();
        let name = self.declare_function(
            name,
            FunctionType { result, parameters: &parameters, is_variadic: false },
            |op| op,
        )?;
        Ok(self.call(Some(name), arguments, result))
    }

    /// The same for a function that returns a value.
    pub fn call_library(&mut self, name: &str, arguments: &[ValueId], result: Type) -> Result<ValueId> {
        Ok(self.call_external(name, arguments, Some(result))?.expect("the call has a result"))
    }

    /// Declares a function once. If the module has one of that name, it must have this type.
    pub fn declare_function(
        &mut self,
        name: &str,
        signature: FunctionType<'_>,
        add_props: impl FnOnce(NewOp<'_>) -> NewOp<'_>,
    ) -> Result<Name> {
        let cx = self.cx;
        let symbol = self.cx.name(name);
        let ty = signature.intern(self.cx);
        if let Some(existing) = self.symbols.and_then(|symbols| symbols.get(symbol)) {
            let plain = function::signature_of(existing).filter(|plain| plain.results.len() < 2);
            let plain = plain.map(|plain| llvm::function(cx, &plain.inputs, plain.results.first().copied()));
            let found = plain.or(existing.to::<llvm::Func>().map(llvm::Func::function_type));
            ensure!(
                found == Some(ty),
                self.loc,
                "this needs '@{name}' to be a '{}', but the module has its own",
                ty.show(cx)
            );
        }
        self.declare(symbol, |b| {
            let mut body = Box::<Body>::default();
            let op = b.op(llvm::Func::def()).regions(&[body.new_region()]).nested(Some(body));
            add_props(op.set(llvm::Func::SLOT.sym_name, symbol).set(llvm::Func::SLOT.function_type, ty))
                .emit()
        });
        Ok(symbol)
    }

    pub fn address_of(&mut self, symbol: Name, space: u32) -> ValueId {
        let ty = llvm::pointer(self.cx, space);
        self.op(llvm::AddressOf::def()).set(llvm::AddressOf::SLOT.symbol, symbol).result(ty)
    }

    /// Requests a constant that holds `text` and a closing zero. Equal texts share one.
    pub fn define_string(&mut self, stem: &[u8], text: &[u8], space: u32) -> (Name, Type) {
        let cx = self.cx;
        let ty = llvm::array(self.cx, text.len() as u64 + 1, Type::I8);
        let name = self.define(stem, text, |b, name| {
            let global = llvm::Global::build(b, name, ty, Linkage::Internal, space)
                .set(llvm::Global::SLOT.constant, true);
            global.set(llvm::Global::SLOT.value, cx.string([text, b"\0"].concat())).emit()
        });
        (name, ty)
    }

    /// The address of the first element of a global array.
    pub fn start_of(&mut self, (name, ty): (Name, Type), space: u32) -> ValueId {
        let address = self.address_of(name, space);
        self.member_address(address, ty, &[0])
    }

    pub fn c_string(&mut self, stem: &[u8], text: &[u8], space: u32) -> ValueId {
        let global = self.define_string(stem, text, space);
        self.start_of(global, space)
    }

    /// A new array in workgroup memory, named after the current function.
    pub fn workgroup_array(&mut self, element: Type, length: u64, alignment: Option<i64>) -> ValueId {
        let cx = self.cx;
        let ty = llvm::array(self.cx, length, element);
        let alignment = self.buffer_alignment(element, length.try_into().ok(), alignment);
        let function = self.owner.symbol_name().map_or(&b""[..], |name| &cx[name]);
        let name = self.define_unique(&[b"__wg_", function, b"_"].concat(), |b, name| {
            let global = llvm::Global::build(b, name, ty, Linkage::Internal, WORKGROUP_SPACE);
            global.set_maybe(llvm::Global::SLOT.alignment, alignment).emit()
        });
        self.start_of((name, ty), WORKGROUP_SPACE)
    }
}
