//! Functions, and the attributes of their parameters.

use lowtide_dialects::func::FUNCTION_TRAITS;
use lowtide_dialects::function;
use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Op, Result, Slot, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::globals::check_comdat;
use super::*;

ops! {
    Func = "llvm.func" {
        props {
            sym_name: One(SymbolName),
            function_type: One(LlvmSignature),
            linkage: Defaulted(Linkage),
            convention "CConv": Defaulted(CallingConvention),
            visibility "visibility_": Defaulted(Visibility),
            unnamed_addr: Implied(UnnamedAddr),
            sym_visibility: Maybe(SymbolVisibility),
            arg_attrs: Maybe(ArgumentAttrs),
            res_attrs: Maybe(ResultAttrs),
            dso_local: Flag(Unit),
            comdat: Maybe(InComdat),
            personality: Maybe(FlatSymbol),
            garbage_collector "garbageCollector": Maybe(Str),
            section: Maybe(Str),
            alignment: Maybe(ByteAlignment),
            passthrough: Maybe(Array),
            function_entry_count: Maybe(Int64),
            memory_effects: Maybe(MemoryEffects<'static>),
            convergent: Flag(Unit),
            no_inline: Flag(Unit),
            always_inline: Flag(Unit),
            inline_hint: Flag(Unit),
            no_unwind: Flag(Unit),
            will_return: Flag(Unit),
            optimize_none: Flag(Unit),
            arm_streaming: Flag(Unit),
            arm_locally_streaming: Flag(Unit),
            arm_streaming_compatible: Flag(Unit),
            arm_new_za: Flag(Unit),
            arm_in_za: Flag(Unit),
            arm_out_za: Flag(Unit),
            arm_inout_za: Flag(Unit),
            arm_preserves_za: Flag(Unit),
            vscale_range: Maybe(VScaleRange<'static>),
            frame_pointer: Maybe(FramePointer),
            uwtable_kind: Maybe(UnwindTable),
            target_cpu: Maybe(Str),
            tune_cpu: Maybe(Str),
            target_features: Maybe(TargetFeatures<'static>),
            reciprocal_estimates: Maybe(Str),
            prefer_vector_width: Maybe(Str),
            no_infs_fp_math: Maybe(Bool),
            no_nans_fp_math: Maybe(Bool),
            no_signed_zeros_fp_math: Maybe(Bool),
            denormal_fp_math: Maybe(Str),
            denormal_fp_math_f32: Maybe(Str),
            fp_contract: Maybe(Str),
            instrument_function_entry: Maybe(Str),
            instrument_function_exit: Maybe(Str),
            vec_type_hint: Maybe(VectorTypeHint<'static>),
            work_group_size_hint: Maybe(I32Array),
            reqd_work_group_size: Maybe(I32Array),
            intel_reqd_sub_group_size: Maybe(Int32),
        }
        regions { body: One(ANY_BLOCKS) }
        syntax: "{@keyword linkage}{@keyword visibility}{@keyword unnamed_addr}{@keyword convention} {sym_name}\
                 {@llvm_func function_type arg_attrs res_attrs vscale_range comdat}",
        traits: FUNCTION_TRAITS,
        later: later::FUNCTION,
        verify: verify_func,
        verify_in_scope: check_comdat,
    }
}

impl<'a> Func<'a> {
    pub fn signature(self) -> FunctionType<'a> {
        as_function(self.cx, self.function_type()).expect("the property is a function type")
    }
}

/// What follows the name of a parameter attribute.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ParameterValue {
    Nothing,
    Number,
    Type,
    Range,
}

pub struct ParameterAttr {
    /// The name in MLIR, after `llvm.`.
    pub name: &'static str,
    /// The spelling in LLVM IR.
    pub keyword: &'static str,
    pub value: ParameterValue,
    suits: fn(&Context, Type) -> bool,
    is_for_results: bool,
}

/// In the order in which LLVM prints them.
pub static PARAMETER_ATTRS: &[ParameterAttr] = {
    use ParameterValue::*;
    const fn row(
        name: &'static str,
        value: ParameterValue,
        suits: fn(&Context, lowtide_ir::Type) -> bool,
    ) -> ParameterAttr {
        ParameterAttr { name, keyword: name, value, suits, is_for_results: true }
    }
    const fn argument(attr: ParameterAttr) -> ParameterAttr {
        ParameterAttr { is_for_results: false, ..attr }
    }
    &[
        argument(row("allocalign", Nothing, |cx, ty| ty.is_int(cx))),
        argument(row("allocptr", Nothing, is_pointer)),
        row("inreg", Nothing, |_, _| true),
        argument(row("nest", Nothing, is_pointer)),
        row("noalias", Nothing, is_pointer),
        argument(row("nofree", Nothing, is_pointer)),
        row("noundef", Nothing, |_, _| true),
        row("nonnull", Nothing, is_pointer),
        argument(row("readnone", Nothing, is_pointer)),
        argument(row("readonly", Nothing, is_pointer)),
        argument(row("returned", Nothing, |_, _| true)),
        row("signext", Nothing, |cx, ty| ty.is_int(cx)),
        argument(row("writeonly", Nothing, is_pointer)),
        row("zeroext", Nothing, |cx, ty| ty.is_int(cx)),
        argument(row("byref", Type, is_pointer)),
        argument(row("byval", Type, is_pointer)),
        row("elementtype", Type, is_pointer),
        argument(row("inalloca", Type, is_pointer)),
        argument(row("preallocated", Type, is_pointer)),
        argument(row("sret", Type, is_pointer)),
        row("align", Number, is_pointer),
        argument(ParameterAttr { keyword: "captures(none)", ..row("nocapture", Nothing, is_pointer) }),
        row("dereferenceable", Number, is_pointer),
        row("dereferenceable_or_null", Number, is_pointer),
        argument(row("alignstack", Number, |_, _| true)),
        row("range", Range, |cx, ty| ty.element(cx).is_int(cx)),
    ]
};

impl ParameterAttr {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        let name = name.strip_prefix(b"llvm.")?;
        PARAMETER_ATTRS.iter().find(|known| known.name.as_bytes() == name)
    }

    /// Checks the attribute of an argument or a result of type `ty`.
    pub fn check(&self, op: Op<'_>, value: Attr, ty: Type, is_result: bool) -> Result<()> {
        let cx = op.cx;
        let name = self.name;
        let (fits, wanted) = match self.value {
            ParameterValue::Nothing => (value == Attr::UNIT, "a unit attribute"),
            ParameterValue::Number => (value.as_int(cx).is_some(), "an integer"),
            ParameterValue::Type => (value.as_type(cx).is_some(), "a type"),
            ParameterValue::Range => (ConstantRange::of(cx, value).is_some(), "a #llvm.constant_range"),
        };
        ensure!(fits, op, "needs {wanted} for 'llvm.{name}'");
        ensure!(self.is_for_results || !is_result, op, "cannot have 'llvm.{name}' on a result");
        let suits = (self.suits)(cx, ty) || !is_compatible(cx, ty);
        ensure!(suits, op, "cannot have 'llvm.{name}' on a value of type '{}'", ty.show(cx));
        Ok(())
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "llvm_func", parse: parse_func, print: print_func }];

fn parse_func<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let slots = Func::SLOT;
    let loc = p.loc();
    let signature = function::parse_signature(p, op, true)?;
    ensure!(signature.results.len() <= 1, loc, "an llvm.func has at most one result");
    let result = signature.results.first().copied();
    let is_variadic = signature.is_variadic;
    op.set(
        slots.function_type,
        FunctionType { result, parameters: &signature.inputs, is_variadic }.intern(cx),
    );
    op.set_attr(slots.unnamed_addr, op.prop(slots.unnamed_addr).or(Some(UnnamedAddr::None.attr(cx))));
    if p.eat_keyword("vscale_range") {
        let bounds: Vec<_> = p.collect(b'(', b')', |p| p.number(Type::I32).map(Some))?;
        ensure!(bounds.len() == 2, op, "needs two numbers in 'vscale_range'");
        op.set_attr(slots.vscale_range, Some(cx.dialect_attr(VScaleRange::DEF, &bounds)));
    }
    if p.eat_keyword("comdat") {
        op.set_attr(slots.comdat, Some(p.between(b'(', b')', Parser::attr)?));
    }
    p.keyword_attr_dict(op)?;
    function::parse_body(p, op, &signature.named)
}

fn print_func<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let signature = Func(op).signature();
    function::print_signature(
        p,
        op,
        signature.parameters,
        signature.result.as_slice(),
        signature.is_variadic,
    );
    if let Some(range) = Func(op).vscale_range() {
        p.enclosed(" vscale_range(", ")", [range.min(), range.max()], Printer::attr_without_type);
    }
    if let Some(comdat) = op.prop(Func::SLOT.comdat) {
        p.enclosed(" comdat(", ")", [comdat], Printer::attr);
    }
    p.keyword_attr_dict(op);
    function::print_body(p, op);
}

fn verify_func(op: Func<'_>) -> Result<()> {
    let signature = op.signature();
    let linkage = op.linkage();
    if let Some(ty) =
        signature.parameters.iter().chain(&signature.result).find(|&&ty| !is_compatible(op.cx, ty))
    {
        bail!(op, "cannot take or return '{}', which LLVM does not have", ty.show(op.cx));
    }
    let roles = signature.parameters.iter().map(|&ty| (Role::PARAMETER, ty));
    for (role, ty) in roles.chain(signature.result.map(|ty| (Role::RESULT, ty))) {
        role.check(op.cx, op.loc(), ty)?;
    }
    function::verify_function(*op, signature.parameters, signature.result.as_slice(), 0)?;
    crate::nvvm::verify_grid_constants(*op, signature.parameters.len())?;
    ensure!(linkage != Linkage::Common, op, "cannot have 'common' linkage");
    let is_external = matches!(linkage, Linkage::External | Linkage::ExternWeak);
    ensure!(
        is_external || !op.body().is_empty(),
        op,
        "has no body, so its linkage must be 'external' or 'extern_weak'"
    );
    ensure!(!op.no_inline() || !op.always_inline(), op, "cannot be both 'no_inline' and 'always_inline'");
    ensure!(!op.optimize_none() || op.no_inline(), op, "is 'optimize_none', so it must be 'no_inline' too");
    let sides =
        [(op.arg_attrs(), signature.parameters, false), (op.res_attrs(), signature.result.as_slice(), true)];
    for (dicts, types, is_result) in sides {
        for (dict, &ty) in dicts.unwrap_or_default().iter().zip(types) {
            for &(name, value) in dict.as_dict(op.cx).unwrap_or_default() {
                ParameterAttr::named(&op.cx[name])
                    .map_or(Ok(()), |known| known.check(*op, value, ty, is_result))?;
            }
        }
    }
    Ok(())
}
