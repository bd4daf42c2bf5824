//! Ops that stand for one call. Each has an [`Intrinsic`] row, which export, import and checking all read.
//!
//! A row states LLVM's signature, such as `T(T, i32, i1!, mode=i32)`. The result comes first: nothing for
//! `void`, or `{T, i1}` for a struct. Operands fill the parameters in order.
//!
//! | Written | Means |
//! |---|---|
//! | `i32`, `bf16`, `v4f32`, `p3` | that type, as LLVM spells it in the names of intrinsics |
//! | `T`, or any capital | an overloaded type. Each is added to the name, in order of first appearance |
//! | `_` | any type, which is not added to the name |
//! | `i32!` | an operand that must be a constant |
//! | `mode=i32` | the property labelled `mode`, in place of an operand |
//! | `0=i32` | that number, in place of an operand |
//! | `...` | the remaining operands, whatever they are |

use std::fmt::Write;

use lowtide_ir::number::{FloatFormat, Int};
use lowtide_ir::{Attr, Context, Op, OpDef, Result, Type, TypeData, Value, bail, ensure};
use smallvec::SmallVec;

use crate::chips::Features;
use crate::llvm;

#[derive(Clone, Copy)]
pub struct Intrinsic {
    name: Option<&'static str>,
    pub signature: &'static str,
    pub needs: Features,
    pub also_needs: fn(Op<'_>) -> Features,
    pub select: Option<Select>,
    /// False if the intrinsic came after LLVM 22. The op is then rewritten, or else refused.
    pub is_in_llvm: bool,
    /// The same for only some forms of the op: true for those.
    is_later_form: fn(Op<'_>) -> bool,
}

/// Finishes a call whose name or arguments depend on the op.
pub type Select = for<'a> fn(Op<'a>, &mut Call<'a>) -> Result<()>;

/// The name follows from the op's: `llvm.intr.x`, `rocdl.x` and `nvvm.x` call `llvm.x`, `llvm.amdgcn.x` and
/// `llvm.nvvm.x`.
pub const fn call(signature: &'static str) -> Intrinsic {
    Intrinsic {
        name: None,
        signature,
        needs: Features::empty(),
        also_needs: |_| Features::empty(),
        select: None,
        is_in_llvm: true,
        is_later_form: |_| false,
    }
}

/// A call that `select` finishes. It starts with the op's name, all its operands and its result.
pub const fn selected(select: Select) -> Intrinsic {
    call("_(...)").then(select)
}

/// The row of an op that is only ever written as inline PTX.
pub const IN_PTX: Intrinsic = call("_(...)").after_llvm_22();

/// Whether the op stands for an intrinsic that came after LLVM 22.
pub fn lacks_intrinsic(op: Op<'_>) -> bool {
    op.def().row::<Intrinsic>().is_some_and(|row| row.is_lacking_for(op))
}

/// One position in a signature.
#[derive(Clone, Copy)]
pub struct Parameter {
    /// The label of a property, or a number, if the argument is no operand.
    pub source: Option<&'static str>,
    pub ty: &'static str,
    pub is_immediate: bool,
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Value(Value<'a>),
    /// A value that must turn out to be a constant.
    Immediate(Value<'a>),
    /// An integer or float attribute.
    Constant(Attr),
    Blank(llvm::Blank, Type),
    /// An integer that is zero-extended or cut, a pointer in another space, or else the same bits.
    Cast(Value<'a>, Type),
    /// Whether an integer is not zero, as an `i1`.
    NonZero(Value<'a>),
    /// A pointer with an `align` attribute.
    Aligned(Value<'a>, i64),
    /// A metadata string.
    Word(&'static str, &'static str),
}

pub struct Call<'a> {
    pub name: String,
    pub arguments: SmallVec<[Argument<'a>; 8]>,
    /// What LLVM returns. If the op's one result has another type, it is cast. A struct fills several results.
    pub result: Option<Type>,
    /// The types that are added to the name.
    pub overloads: SmallVec<[Type; 3]>,
}

impl Intrinsic {
    /// A name that does not start with `llvm.` is a library function.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub const fn needs(self, features: Features) -> Self {
        Self { needs: self.needs.union(features), ..self }
    }

    pub const fn after_llvm_22(self) -> Self {
        Self { is_in_llvm: false, ..self }
    }

    pub const fn partly_after_llvm_22(self, is_later_form: fn(Op<'_>) -> bool) -> Self {
        Self { is_later_form, ..self }
    }

    pub fn is_lacking_for(&self, op: Op<'_>) -> bool {
        !self.is_in_llvm || (self.is_later_form)(op)
    }

    /// For features that only some forms of the op need.
    pub const fn also_needs(self, also_needs: fn(Op<'_>) -> Features) -> Self {
        Self { also_needs, ..self }
    }

    /// Runs `select` on the call that the signature gives.
    pub const fn then(self, select: Select) -> Self {
        Self { select: Some(select), ..self }
    }

    /// The name without its overloaded types, and before `select` has had its say.
    pub fn name(&self, def: &OpDef) -> String {
        let prefixes = [("llvm.intr.", "llvm."), ("rocdl.", "llvm.amdgcn."), ("nvvm.", "llvm.nvvm.")];
        let derived =
            || prefixes.iter().find_map(|(op, llvm)| Some([*llvm, def.name.strip_prefix(op)?].concat()));
        let dotted = |name: String| if def.dialect() == "rocdl" { name.replace('_', ".") } else { name };
        self.name.map(str::to_owned).or_else(|| derived().map(dotted)).unwrap_or_default()
    }

    pub fn parameters(&self) -> impl Iterator<Item = Parameter> + use<> {
        let list = self.signature.split_once('(').map_or("", |(_, rest)| rest.trim_end_matches(')'));
        list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(|text| {
            let (source, ty) = text.split_once('=').map_or((None, text), |(source, ty)| (Some(source), ty));
            Parameter { source, ty: ty.trim_end_matches('!'), is_immediate: ty.ends_with('!') }
        })
    }

    /// The call that `op` stands for. It is an error if the op's types do not fit the signature.
    pub fn call<'a>(&self, op: Op<'a>) -> Result<Call<'a>> {
        let cx = op.cx;
        let mut types = Matcher { op, signature: self.signature, bound: SmallVec::new() };
        let result = types.result()?;
        let mut operands = op.operands().iter();
        let mut arguments = SmallVec::new();
        for parameter in self.parameters() {
            if parameter.ty == "..." {
                arguments.extend(operands.by_ref().map(Argument::Value));
            } else if let Some(source) = parameter.source {
                let Some(value) = immediate(op, source, parameter.ty) else { bail!(op, "needs '{source}'") };
                types.fit(parameter.ty, value.ty(cx).unwrap_or(Type::NONE))?;
                arguments.push(Argument::Constant(value));
            } else {
                let Some(value) = operands.next() else {
                    bail!(op, "has too few operands for {}", self.signature)
                };
                types.fit(parameter.ty, value.ty())?;
                arguments.push(if parameter.is_immediate {
                    Argument::Immediate(value)
                } else {
                    Argument::Value(value)
                });
            }
        }
        ensure!(operands.next().is_none(), op, "has too many operands for {}", self.signature);
        let overloads = types.bound.iter().map(|bound| bound.1).collect();
        let mut call = Call { name: self.name(op.def()), arguments, result, overloads };
        self.select.map_or(Ok(()), |select| select(op, &mut call)).map(|()| call)
    }
}

impl<'a> Call<'a> {
    /// Adds `.part` to the name.
    pub fn suffix(&mut self, part: impl std::fmt::Display) {
        let _ = write!(self.name, ".{part}");
    }

    /// The name with its overloaded types.
    pub fn full_name(&self, cx: &Context) -> String {
        let mut name = self.name.clone();
        for &ty in &self.overloads {
            name.push('.');
            mangle(cx, ty, &mut name);
        }
        name
    }
}

/// A number or a property, in the integer type that the signature names if it names one.
fn immediate(op: Op<'_>, source: &str, ty: &str) -> Option<Attr> {
    let cx = op.cx;
    let ty = concrete(op.cx, ty).filter(|ty| ty.is_int(op.cx));
    if let Ok(number) = source.parse::<i64>() {
        return Some(cx.int(ty?, number));
    }
    let index = op.def().prop_index(source)?;
    let value = op.props()[index].or_else(|| op.def().props[index].default(cx));
    let number = match value.map(|value| &cx[value]) {
        None => Int::from(0i64),
        Some(lowtide_ir::AttrData::Unit) => Int::from(1i64),
        Some(lowtide_ir::AttrData::Enum(_, case)) => Int::from(*case as i64),
        Some(lowtide_ir::AttrData::Int(Type::I1, _)) => Int::from(i64::from(value == Some(Attr::TRUE))),
        Some(lowtide_ir::AttrData::Int(_, number)) => number.clone(),
        _ => return value,
    };
    ty.map(|ty| cx.int(ty, number)).or(value)
}

struct Matcher<'a> {
    op: Op<'a>,
    signature: &'static str,
    /// The type that each capital stands for.
    bound: SmallVec<[(u8, Type); 3]>,
}

impl Matcher<'_> {
    fn fit(&mut self, wanted: &str, ty: Type) -> Result<()> {
        let fits = match *wanted.as_bytes() {
            [b'_'] => true,
            [capital @ b'A'..=b'Z'] => match self.bound.iter().find(|bound| bound.0 == capital) {
                Some(bound) => bound.1 == ty,
                None => {
                    self.bound.push((capital, ty));
                    true
                }
            },
            _ => concrete(self.op.cx, wanted) == Some(ty),
        };
        let found = ty.show(self.op.cx);
        let signature = self.signature;
        ensure!(fits, self.op, "has '{found}' where LLVM needs {wanted}, in {signature}");
        Ok(())
    }

    fn result(&mut self) -> Result<Option<Type>> {
        let cx = self.op.cx;
        let results = self.op.results();
        let wanted = self.signature.split('(').next().unwrap_or_default();
        let ty = match results.len() {
            0 if wanted == "_" => return Ok(None),
            0 => return Ok(concrete(cx, wanted)),
            1 => results.at(0).ty(),
            _ => llvm::structure(cx, &results.types().collect::<lowtide_ir::Types>()),
        };
        if let Some(fields) = wanted.strip_prefix('{') {
            let wanted = fields.trim_end_matches('}').split(',').map(str::trim);
            let found = llvm::as_struct(cx, ty)
                .filter(|found| found.name.is_none())
                .map_or(&[][..], |found| found.fields);
            ensure!(
                found.len() == wanted.clone().count(),
                self.op,
                "needs a struct for the result of {}",
                self.signature
            );
            wanted.zip(found).try_for_each(|(wanted, &field)| self.fit(wanted, field))?;
        } else if let Some(integer) = concrete(cx, wanted).filter(|wanted| wanted.is_int(cx) && ty.is_int(cx))
        {
            return Ok(Some(integer));
        } else {
            self.fit(wanted, ty)?;
        }
        Ok(Some(ty))
    }
}

const FLOATS: [(&str, FloatFormat); 6] = [
    ("f16", FloatFormat::F16),
    ("bf16", FloatFormat::BF16),
    ("f32", FloatFormat::F32),
    ("f64", FloatFormat::F64),
    ("f80", FloatFormat::F80),
    ("f128", FloatFormat::F128),
];

/// The type that a signature spells `i32`, `f16`, `p3` or `v4f32`.
pub fn concrete(cx: &Context, text: &str) -> Option<Type> {
    match text.split_at_checked(1)? {
        ("i", width) => Some(cx.int_type(width.parse().ok()?)),
        ("p", space) => Some(llvm::pointer(cx, space.parse().ok()?)),
        ("v", rest) => {
            let (lanes, element) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            Some(cx.vector_type(&[lanes.parse().ok()?], concrete(cx, element)?))
        }
        _ => Some(cx.ty(TypeData::Float(FLOATS.iter().find(|float| float.0 == text)?.1))),
    }
}

/// Appends the spelling that a type has in the name of an intrinsic.
pub fn mangle(cx: &Context, ty: Type, name: &mut String) {
    let _ = if let Some(width) = ty.int_width(cx) {
        write!(name, "i{width}")
    } else if let Some(float) = FLOATS.iter().find(|float| Some(float.1) == ty.float_format(cx)) {
        name.write_str(float.0)
    } else if let Some(space) = llvm::address_space(cx, ty) {
        write!(name, "p{space}")
    } else if let Some(vector) = ty.as_vector(cx) {
        let prefix = if vector.scalable == 0 { "v" } else { "nxv" };
        write!(name, "{prefix}{}", vector.shape.iter().product::<i64>())
            .map(|()| mangle(cx, vector.element, name))
    } else if let Some((length, element)) = llvm::as_array(cx, ty) {
        write!(name, "a{length}").map(|()| mangle(cx, element, name))
    } else if let Some(structure) = llvm::as_struct(cx, ty) {
        name.push_str("sl_");
        structure.fields.iter().for_each(|&field| mangle(cx, field, name));
        name.write_str("s")
    } else {
        // LLVM corrects the name of an intrinsic when it reads the declaration.
        name.write_str("other")
    };
}
