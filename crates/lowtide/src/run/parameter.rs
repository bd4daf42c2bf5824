//! What a kernel wants for each argument, read from its signature before it is lowered.

use lowtide_ir::number::{FloatFormat, Scalar};
use lowtide_ir::{Context, Dims, Loc, Op, Signedness, Type, TypeData};
use lowtide_lower::{Dummy, Frontend, Passing};
use lowtide_targets::llvm;

use super::record::Record;
use super::{Element, NumberKind};

#[derive(Clone)]
pub struct Parameter {
    pub(super) loc: Loc,
    /// Its type, as the source spells it.
    pub text: String,
    pub wanted: Wanted,
}

#[derive(Clone)]
pub enum Wanted {
    Number(Item),
    /// `lanes` is the shape of an element that is a vector. The array has those dimensions too.
    Memref {
        item: Item,
        shape: Dims,
        lanes: Dims,
        layout: Option<(Dims, i64)>,
        index_width: u32,
        is_bare: bool,
    },
    /// It gets the array's elements in the order that they are stored.
    Pointer(Option<Item>),
    /// A variable of a front end's language that is not passed by value. A record has no `Item`.
    Variable(Option<Item>, Dummy),
    /// A struct, an array or a vector, by value.
    Record(Record),
    Other,
}

impl Wanted {
    /// What a buffer for it holds, where that is known.
    pub fn item(&self) -> Option<Item> {
        match *self {
            Self::Memref { item, .. } => Some(item),
            Self::Pointer(item) | Self::Variable(item, _) => item,
            Self::Number(_) | Self::Record(_) | Self::Other => None,
        }
    }
}

/// A number, or the two that make a complex one.
#[derive(Clone, Copy)]
pub struct Item {
    pub scalar: Scalar,
    pub is_complex: bool,
    /// The type says so, as `ui4` does.
    pub is_unsigned: bool,
}

impl Item {
    pub fn of(cx: &Context, ty: Type, index_width: u32) -> Option<Self> {
        let (part, is_complex) =
            if let TypeData::Complex(part) = cx[ty] { (part, true) } else { (ty, false) };
        let width = if part == Type::INDEX {
            index_width
        } else {
            part.bit_width(cx).filter(|width| (1..=64).contains(width))?
        };
        let is_unsigned = matches!(cx[part], TypeData::Int(_, Signedness::Unsigned));
        Some(Self { scalar: Scalar { width, format: part.float_format(cx) }, is_complex, is_unsigned })
    }

    /// Whether its top bit reads as a sign. An `i1` is a truth value.
    pub fn is_signed(self) -> bool {
        self.scalar.format.is_none() && self.scalar.width > 1 && !self.is_unsigned
    }

    pub fn can_be_address(self) -> bool {
        self.scalar.width == 64 && self.scalar.format.is_none() && !self.is_complex
    }

    /// The bytes of one part.
    pub fn part_bytes(self) -> usize {
        self.scalar.width.div_ceil(8).next_power_of_two() as usize
    }

    /// How NumPy holds it.
    pub fn element(self) -> Element {
        let kind = match self.scalar.format {
            _ if self.is_complex => NumberKind::Complex,
            Some(FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64) => NumberKind::Float,
            Some(_) => NumberKind::Raw,
            None if self.scalar.width == 1 => NumberKind::Bool,
            None => NumberKind::Signed,
        };
        Element { kind, bytes: self.part_bytes() << usize::from(self.is_complex) }
    }

    /// Integers have no sign here. A float that NumPy lacks may come as its bits.
    pub fn accepts(self, given: Element) -> bool {
        use NumberKind::*;
        let own = self.element();
        let suits = match (own.kind, given.kind) {
            (Bool | Signed, Bool | Signed | Unsigned) | (Raw, Unsigned) | (_, Raw) => true,
            (Raw, Float) => given.bytes == 1,
            (own, given) => own == given,
        };
        suits && own.bytes == given.bytes
    }
}

pub fn of(kernel: Op<'_>, index_width: u32, frontend: Option<&Frontend>) -> Vec<Parameter> {
    let cx = kernel.cx;
    let is_bare = kernel.attr("llvm.bareptr").is_some();
    let written = lowtide_dialects::function::signature_of(kernel).map(|signature| &signature.inputs[..]);
    let types =
        written.or_else(|| Some(kernel.to::<llvm::Func>()?.signature().parameters)).unwrap_or_default();
    let locs = kernel.region(0).entry().map_or(&[][..], |entry| entry.argument_locs());
    let wanted = |ty: Type| {
        let Some(memref) = ty.as_memref(cx) else {
            let pointer = llvm::is_pointer(cx, ty).then_some(Wanted::Pointer(None));
            let number = Item::of(cx, ty, index_width).filter(|_| !ty.is_vector(cx)).map(Wanted::Number);
            return pointer.or(number).or_else(|| Record::of(cx, ty).map(Wanted::Record));
        };
        let item = Item::of(cx, memref.element.element(cx), index_width)?;
        let lanes = memref.element.shape(cx).into();
        let layout = if memref.layout.is_some() { Some(memref.strides_and_offset(cx)?) } else { None };
        Some(Wanted::Memref { item, shape: memref.shape.clone(), lanes, layout, index_width, is_bare })
    };
    let parameter = |(index, (&ty, &loc)): (usize, (&Type, &Loc))| {
        let loc = if loc.offset().is_some() { loc } else { kernel.loc() };
        if let Some(dummy) = frontend.and_then(|frontend| (frontend.dummy)(kernel, index)) {
            let text = dummy.text.clone();
            let item = Item::of(cx, dummy.number, index_width);
            let wanted = match dummy.passing {
                Passing::Value => item.map_or(Wanted::Other, Wanted::Number),
                _ => Wanted::Variable(item, dummy),
            };
            return Parameter { loc, text, wanted };
        }
        Parameter { loc, text: ty.show(cx).to_string(), wanted: wanted(ty).unwrap_or(Wanted::Other) }
    };
    types.iter().zip(locs).enumerate().map(parameter).collect()
}
