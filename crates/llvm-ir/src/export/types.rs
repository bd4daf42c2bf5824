//! Types as LLVM spells them.

use lowtide_ir::{Type, TypeData};
use lowtide_targets::llvm::{self, FunctionType, StructForm, StructType};

use super::writer::{Quoted, Writer};
use crate::keywords::FLOAT_TYPES;

const WIDEST_INTEGER: u32 = 1 << 23;

impl Writer<'_> {
    #[inline]
    pub fn ty(&mut self, ty: Type) {
        match ty {
            Type::I64 => self.out.push_str("i64"),
            Type::I32 => self.out.push_str("i32"),
            Type::F32 => self.out.push_str("float"),
            _ => match self.type_texts.get(&ty) {
                Some(text) => self.out.push_str(text),
                None => self.new_type(ty),
            },
        }
    }

    fn new_type(&mut self, ty: Type) {
        let cx = self.cx;
        let start = self.out.len();
        let float = FLOAT_TYPES.iter().find(|float| Some(float.0) == ty.float_format(cx));
        if let Some(width @ 1..=WIDEST_INTEGER) = ty.int_width(cx) {
            emit!(self, "i", width);
        } else if let Some((_, word)) = float {
            emit!(self, *word);
        } else if let Some(space) = llvm::address_space(cx, ty) {
            emit!(self, "ptr", (space != 0).then_some((" addrspace(", space, ")")));
        } else if let Some(vector) =
            ty.as_vector(cx).filter(|_| llvm::is_vector(cx, ty) && ty.shape(cx)[0] < 1 << 32)
        {
            emit!(
                self,
                "<",
                (vector.scalable != 0).then_some("vscale x "),
                vector.shape[0],
                " x ",
                vector.element,
                ">"
            );
        } else if let Some((length, element)) = llvm::as_array(cx, ty) {
            emit!(self, "[", length, " x ", element, "]");
        } else if let Some(structure) = llvm::as_struct(cx, ty) {
            self.structure(structure);
        } else if let Some(function) = llvm::as_function(cx, ty) {
            self.function_type(function);
        } else if let Some(target) = ty.as_dialect(cx, &llvm::TARGET_TYPE) {
            emit!(self, "target(", target.attrs[0].as_str(cx).map(|name| Quoted(name)));
            target.types.iter().for_each(|&ty| emit!(self, ", ", ty));
            target.numbers.iter().for_each(|&number| emit!(self, ", ", number));
            emit!(self, ")");
        } else if let TypeData::Dialect(other) = &cx[ty]
            && let Some(word) = other.def.name.strip_prefix("llvm.")
        {
            emit!(self, word);
        } else {
            return self.fail(format_args!("uses the type '{}', which LLVM does not have", ty.show(cx)));
        }
        self.type_texts.insert(ty, self.out[start..].into());
    }

    pub fn result_type(&mut self, result: Option<Type>) {
        match result {
            Some(ty) => self.ty(ty),
            None => emit!(self, "void"),
        }
    }

    pub fn function_type(&mut self, function: FunctionType<'_>) {
        self.result_type(function.result);
        emit!(self, " (");
        self.list(function.parameters, |w, &ty| w.ty(ty));
        self.end_parameters(function);
    }

    pub fn end_parameters(&mut self, function: FunctionType<'_>) {
        let dots = if function.parameters.is_empty() { "..." } else { ", ..." };
        emit!(self, function.is_variadic.then_some(dots), ")");
    }

    fn structure(&mut self, structure: StructType<'_>) {
        let Some(name) = structure.name.filter(|&name| !self.cx[name].is_empty()) else {
            return self.struct_body(structure);
        };
        if structure.form == StructForm::Recursive {
            return self.fail("uses a struct that holds itself, which LLVM does not allow");
        }
        let reference = self.capture(|w| w.identifier(&w.cx[name]));
        let body = self.capture(|w| w.struct_body(structure));
        self.requests.structs.push((name, format!("%{reference} = type {body}\n")));
        emit!(self, "%", &reference);
    }

    fn struct_body(&mut self, structure: StructType<'_>) {
        match structure.form {
            StructForm::Opaque => emit!(self, "opaque"),
            form => self.braced(form, structure.fields, |w, &field| w.ty(field)),
        }
    }

    /// The fields of a struct type or of a struct constant.
    pub fn braced<T>(&mut self, form: StructForm, fields: &[T], write: impl FnMut(&mut Self, &T)) {
        let is_packed = form == StructForm::Packed;
        let space = (!fields.is_empty()).then_some(" ");
        emit!(self, is_packed.then_some("<"), "{", space);
        self.list(fields, write);
        emit!(self, space, "}", is_packed.then_some(">"));
    }
}
