//! Functions and calls. A memref argument is passed as the fields of its descriptor, or as one pointer.

use lowtide_dialects::{builtin, func, function};
use lowtide_ir::def::{ArgumentAttrs, ResultAttrs, SymbolName, SymbolVisibility};
use lowtide_ir::{Attr, FunctionType, Name, NamedAttr, Op, Result, Type, Types, ValueId, Values};
use lowtide_targets::llvm;

use crate::{Lowering, Outputs, Rule, rules};

pub static FUNC: &[Rule] = rules![
    func::Func => func,
    func::Return => return_values,
    func::Call => |op: func::Call<'_>, out| call(*op, out, Some(op.callee())),
    func::CallIndirect => |op: Op<'_>, out| call(op, out, None),
    func::Constant => |op: func::Constant<'_>, out: &mut Lowering<'_>| Ok(out.address_of(op.function(), 0)),
];

/// Where everything is converted at once, a cast between types that become the same is no op.
pub static CASTS: &[Rule] = rules![builtin::Cast => resolve_cast];

fn resolve_cast(op: builtin::Cast<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let inputs = out.values(op.inputs());
    let wanted = out.convert_types(op.outputs())?;
    if inputs.iter().map(|&input| out.type_of(input)).eq(wanted) {
        return Ok(inputs);
    }
    out.leave(*op, "its types differ even once they are converted")
}

/// How memrefs cross the boundary of one function.
#[derive(Clone, Copy, PartialEq)]
pub enum Convention {
    Descriptors,
    BarePointers,
}

impl Convention {
    pub fn of(function: Option<Op<'_>>, out: &Lowering<'_>) -> Self {
        let asks = function.is_some_and(|function| function.attr("llvm.bareptr").is_some());
        if out.options.bare_pointers || asks { Self::BarePointers } else { Self::Descriptors }
    }

    /// The types that an argument is passed as.
    pub fn argument_types(self, out: &mut Lowering<'_>, ty: Type) -> Result<Types> {
        match self {
            Self::Descriptors if ty.is_memref(out.cx) => out.field_types(ty),
            _ => Ok([self.result_type(out, ty)?][..].into()),
        }
    }

    fn result_type(self, out: &mut Lowering<'_>, ty: Type) -> Result<Type> {
        match self {
            Self::BarePointers if ty.is_memref(out.cx) => out.bare_pointer_type(ty),
            _ => out.convert_type(ty),
        }
    }

    /// Several results are returned as one struct.
    fn packed_type(self, out: &mut Lowering<'_>, results: &[Type]) -> Result<Option<Type>> {
        let types: Types = results.iter().map(|&ty| self.result_type(out, ty)).collect::<Result<_>>()?;
        Ok(if types.len() > 1 { Some(llvm::structure(out.cx, &types)) } else { types.first().copied() })
    }

    pub fn pass(self, out: &mut Lowering<'_>, arguments: Values<'_>) -> Outputs {
        let mut passed = Outputs::new();
        for argument in arguments.iter() {
            let value = out.value(argument);
            match self {
                Self::Descriptors if argument.ty().is_memref(out.cx) => {
                    passed.extend(out.unpack_fields(argument.ty(), value))
                }
                _ => passed.push(self.give(out, argument.ty(), value)),
            }
        }
        passed
    }

    fn give(self, out: &mut Lowering<'_>, ty: Type, value: ValueId) -> ValueId {
        if self == Self::BarePointers && ty.is_memref(out.cx) { out.aligned_pointer(value) } else { value }
    }

    fn receive(self, out: &mut Lowering<'_>, ty: Type, value: ValueId) -> Result<ValueId> {
        if self == Self::BarePointers && ty.is_memref(out.cx) {
            out.static_descriptor(ty, value)
        } else {
            Ok(value)
        }
    }
}

/// What sets one kind of function apart, for [`define`].
pub struct Definition<'d> {
    pub signature: &'d FunctionType,
    pub attrs: Vec<NamedAttr>,
    /// Gives values to the arguments that the body has beyond those of the signature.
    pub extra_arguments: &'d dyn Fn(&mut Lowering<'_>) -> Result<Outputs>,
}

/// Makes the `llvm.func` for any function whose signature is a builtin one.
pub fn define(op: Op<'_>, out: &mut Lowering<'_>, definition: Definition<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let signature = definition.signature;
    let convention = Convention::of(Some(op), out);
    let converted =
        signature.inputs.iter().map(|&ty| convention.argument_types(out, ty)).collect::<Result<Vec<_>>>();
    let (groups, result) =
        match converted.and_then(|groups| Ok((groups, convention.packed_type(out, &signature.results)?))) {
            Ok(converted) => converted,
            Err(problem) => return out.leave(op, problem.message()),
        };
    let inputs: Vec<Type> = groups.iter().flatten().copied().collect();

    let (region, body) = out.isolated(op, |out| {
        let Some(old) = op.region(0).entry() else { return Ok(out.body.new_region()) };
        let (region, entry) = out.new_region(&[]);
        out.enter(entry);
        let add = |(group, &loc): (&Types, _)| {
            group.iter().map(|&ty| out.body.add_argument(entry, ty, loc)).collect()
        };
        let passed: Vec<Outputs> = groups.iter().zip(old.argument_locs()).map(add).collect();
        let mut arguments = Outputs::new();
        for (&ty, passed) in signature.inputs.iter().zip(passed) {
            arguments.push(match convention {
                Convention::Descriptors if ty.is_memref(cx) => out.pack_fields(ty, &passed)?,
                _ => convention.receive(out, ty, passed[0])?,
            });
        }
        arguments.extend((definition.extra_arguments)(out)?);
        out.bind(old.arguments(), &arguments);
        out.splice(op.region(0), None).map(|()| region)
    })?;

    let def = llvm::Func::def();
    let mut new = out.op(def).regions(&[region]).nested(Some(Box::new(body)));
    let mut discardable = Vec::new();
    for (name, value) in definition.attrs {
        // `llvm.linkage` and the like become the properties of those names.
        let label = cx[name].strip_prefix(b"llvm.").unwrap_or(&cx[name]);
        match def.prop_index(label).filter(|&index| (def.props[index].kind.accepts)(cx, value)) {
            Some(index) => new = new.set_attr(lowtide_ir::Slot::Prop(index as u8), Some(value)),
            None => discardable.push((name, value)),
        }
    }
    let slot = llvm::Func::SLOT;
    let never_inlines = op.to::<func::Func>().is_some_and(|function| function.no_inline());
    if never_inlines {
        new = new.set(slot.no_inline, true);
    }
    new.set_attr_of::<SymbolName>(op.attr_of::<SymbolName>())
        .set_attr_of::<SymbolVisibility>(op.attr_of::<SymbolVisibility>())
        .set_attr(slot.function_type, Some(cx.type_attr(llvm::function(cx, &inputs, result))))
        .set_attr_of::<ArgumentAttrs>(converted_argument_attrs(op, &groups))
        .set_attr_of::<ResultAttrs>(op.attr_of::<ResultAttrs>().filter(|_| signature.results.len() == 1))
        .attrs(Some(cx.dict(&discardable)))
        .emit();
    Ok(Outputs::new())
}

/// The attributes of a memref go to its aligned pointer. The allocated one may be the same, and is never read.
fn converted_argument_attrs(op: Op<'_>, groups: &[Types]) -> Option<Attr> {
    op.attr_of::<ArgumentAttrs>()?;
    let empty = op.cx.dict(&[]);
    let dicts = groups.iter().enumerate().flat_map(|(argument, group)| {
        let dict = function::argument_attrs(op, argument);
        let owner = usize::from(group.len() > 1);
        (0..group.len()).map(move |field| dict.filter(|_| field == owner).unwrap_or(empty))
    });
    Some(op.cx.array(&dicts.collect::<Vec<_>>()))
}

fn func(op: func::Func<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let definition = Definition {
        signature: op.signature(),
        attrs: op.attrs().to_vec(),
        extra_arguments: &|_| Ok(Outputs::new()),
    };
    if op.attr("llvm.emit_c_interface").is_some()
        && out.options.target.is_none()
        && !out.options.bare_pointers
    {
        return super::c_interface::define_with_wrapper(op, out, definition);
    }
    define(*op, out, definition)
}

pub fn return_values(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let convention = Convention::of(Some(out.owner), out);
    let results = op.operands().types().collect::<Types>();
    if results.iter().any(|ty| ty.is_memref(op.cx) && ty.as_memref(op.cx).is_none()) {
        return Err(op.error("cannot be lowered, since it returns an unranked memref"));
    }
    let give = |old: lowtide_ir::Value<'_>| {
        let value = out.value(old);
        convention.give(out, old.ty(), value)
    };
    let mut values: Outputs = op.operands().iter().map(give).collect();
    if let Some(packed) = convention.packed_type(out, &results)?.filter(|_| values.len() > 1) {
        values = [out.aggregate(packed, &values)][..].into();
    }
    out.op(llvm::Return::def()).operands(&values).emit();
    Ok(Outputs::new())
}

/// With no name, the callee is the first operand.
fn call(op: Op<'_>, out: &mut Lowering<'_>, callee: Option<Name>) -> Result<Outputs> {
    let convention = Convention::of(callee.and_then(|name| out.symbols?.get(name)), out);
    if convention == Convention::BarePointers {
        op.operands().types().try_for_each(|ty| convention.result_type(out, ty).map(drop))?;
    }
    let results: Types = op.results().types().collect();
    let arguments = convention.pass(out, op.operands());
    let packed = convention.packed_type(out, &results)?;
    let Some(returned) = out.call(callee, &arguments, packed) else { return Ok(Outputs::new()) };
    let receive = |(index, &ty): (usize, _)| {
        let value = if results.len() > 1 { out.extract(returned, &[index as i64]) } else { returned };
        convention.receive(out, ty, value)
    };
    results.iter().enumerate().map(receive).collect()
}
