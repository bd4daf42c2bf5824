//! The llvm dialect's attributes for values, functions and modules.

use lowtide_ir::def::*;
use lowtide_ir::number::Int;
use lowtide_ir::{Attr, AttrData, AttrDef, ByteSlice, Context, Result, limits};
use lowtide_syntax::{Parser, Printer};

use super::{FlagBehavior, ModRef, ProfileFormat, as_function};
use crate::legacy;

prop_types! {
    LlvmSignature: lowtide_ir::Type = "an !llvm.func type", Form::Type,
        |cx, attr| attr.as_type(cx).filter(|&ty| as_function(cx, ty).is_some()), AnyType::write;
    /// An integer that is written with its type.
    AnyInt: Attr = "an integer", Form::Attribute, |cx, attr| attr.as_wide_int(cx).and(Some(attr)), |_, attr| attr;
    Cutoffs: &'a [Attr] = "a list of #llvm.profile_summary_detailed", Form::Several(Some(ProfileCutoff::KIND)),
        |cx, attr| array_of(cx, attr, |item| ProfileCutoff::of(cx, item).is_some()), Array::write;
    Strings: &'a [Attr] = "an array of strings", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| item.as_name(cx).is_some()), Array::write;
}

records! {
    /// The integers from `lower` up to but not including `upper`, which may wrap round.
    ConstantRange = "llvm.constant_range" { lower: One(AnyInt), upper: One(AnyInt) }
    MemoryEffects = "llvm.memory_effects" {
        other: One(ModRef),
        arguments "argMem": One(ModRef),
        inaccessible "inaccessibleMem": One(ModRef),
        errno "errnoMem": One(ModRef),
        target0 "targetMem0": One(ModRef),
        target1 "targetMem1": One(ModRef),
    }
    Dereferenceable = "llvm.dereferenceable" { bytes: One(Int64), may_be_null "mayBeNull": Implied(Bool) }
    VScaleRange = "llvm.vscale_range" { min "minRange": One(AnyInt), max "maxRange": One(AnyInt) }
    VectorTypeHint = "llvm.vec_type_hint" { hint: One(AnyType), is_signed: Implied(Bool) }
    TargetFeatures = "llvm.target_features" { features: One(Strings) }
    Target = "llvm.target" { triple: One(Str), chip: One(Str), features: Maybe(TargetFeatures<'static>) }
    /// Marks a kernel argument that stands for workgroup memory.
    WorkgroupAttribution = "llvm.mlir.workgroup_attribution" { count: One(AnyInt), element: One(AnyType) }
    AddressSpace = "llvm.address_space" { space: One(Int32) }
    ModuleFlag = "llvm.mlir.module_flag" { behavior: One(FlagBehavior), key: One(Str), value: One(AnyAttr) }
    BlockTagId = "llvm.blocktag" { id: One(Int32) }
    TaggedBlock = "llvm.blockaddress" { function: One(FlatSymbol), tag: One(BlockTagId<'static>) }
    CallCount = "llvm.cgprofile_entry" { from: Maybe(FlatSymbol), to: Maybe(FlatSymbol), count: One(Int64) }
    ProfileCutoff = "llvm.profile_summary_detailed" { cut_off: One(Int64), min_count: One(Int64), num_counts: One(Int64) }
    ProfileSummary = "llvm.profile_summary" {
        format: One(ProfileFormat), total_count: One(Int64), max_count: One(Int64), max_internal_count: One(Int64),
        max_function_count: One(Int64), num_counts: One(Int64), num_functions: One(Int64),
        is_partial_profile: Maybe(Int64), partial_profile_ratio: Maybe(TypedAttr), detailed_summary: One(Cutoffs),
    }
}

pub static UNDEF_ATTR: AttrDef = AttrDef { name: "llvm.undef", fields: &[], alias: None };
pub static POISON_ATTR: AttrDef = AttrDef { name: "llvm.poison", fields: &[], alias: None };
pub static ZERO_ATTR: AttrDef = AttrDef { name: "llvm.zero", fields: &[], alias: None };

impl<'a> ConstantRange<'a> {
    /// The bounds wrap round to fit `width` bits.
    pub fn new(cx: &'a Context, width: u32, lower: impl Into<Int>, upper: impl Into<Int>) -> Self {
        let bounds = [lower.into(), upper.into()].map(|bound| Some(cx.int(cx.int_type(width), bound)));
        Self::of(cx, cx.dialect_attr(Self::DEF, &bounds)).expect("it was made with this definition")
    }

    pub fn width(self) -> u32 {
        self.lower().ty(self.0.cx).and_then(|ty| ty.int_width(self.0.cx)).unwrap_or_default()
    }

    /// LLVM allows equal bounds only to mean no value, with both 0, or every value, with both -1.
    pub fn is_proper(self) -> bool {
        self.lower() != self.upper() || matches!(self.lower().as_int(self.0.cx), Some(0 | -1))
    }

    /// The lower and the upper bound, as signed numbers.
    pub fn bounds(self) -> [&'a Int; 2] {
        [self.lower(), self.upper()].map(|bound| bound.as_wide_int(self.0.cx).expect("a bound is an integer"))
    }
}

pub(super) fn parse_range(p: &mut Parser<'_>) -> Result<Attr> {
    p.between(b'<', b'>', |p| {
        if p.at_number() {
            return legacy::parse_typed_bounds(p);
        }
        let loc = p.loc();
        let ty = p.ty()?;
        let limit = limits::COMPILED_INTEGER_BITS;
        let Some(width) = ty.int_width(p.cx).filter(|width| (1..=limit).contains(width)) else {
            bail!(loc, "a range needs an integer type of 1 to {limit} bits");
        };
        let mut bound = || {
            p.expect(b',')?;
            let loc = p.loc();
            let value = p.wide_integer()?;
            ensure!(
                value.fits(width, true) || value.fits(width, false),
                loc,
                "this does not fit in i{width}"
            );
            Ok(value)
        };
        let lower = bound()?;
        let upper = bound()?;
        Ok(ConstantRange::new(p.cx, width, lower, upper).attr())
    })
}

pub(super) fn print_range(p: &mut Printer<'_>, attr: Attr) {
    if let Some(range) = legacy::AnyRange::read(p.cx, attr) {
        let [lower, upper] = range.bounds();
        write!(p, "<i{}, {lower}, {upper}>", range.width());
    }
}

/// `<a, b>`: every field in order, without the names.
pub(super) fn parse_in_order(p: &mut Parser<'_>, def: &'static AttrDef) -> Result<Attr> {
    let mut fields = Vec::new();
    for (index, field) in def.fields.iter().enumerate() {
        p.expect(if index == 0 { b'<' } else { b',' })?;
        fields.push(Some(p.prop(field.kind)?));
    }
    p.expect(b'>').map(|()| p.cx.dialect_attr(def, &fields))
}

pub(super) fn print_in_order(p: &mut Printer<'_>, attr: Attr) {
    if let AttrData::Dialect(def, values) = &p.cx[attr] {
        let fields = def.fields.iter().zip(values.iter().flatten());
        p.enclosed("<", ">", fields, |p, (field, &value)| p.prop(field, value));
    }
}

/// The syntax of a record whose fields are written in order, without their names.
macro_rules! in_order {
    ($record:ident) => {
        AttrSyntax { def: $record::DEF, parse: |p| parse_in_order(p, $record::DEF), print: print_in_order }
    };
}
pub(super) use in_order;

pub(super) fn parse_features(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let attr = parse_in_order(p, TargetFeatures::DEF)?;
    let features = TargetFeatures::of(cx, attr).map(TargetFeatures::features).unwrap_or_default();
    let is_valid = |text: &[u8]| matches!(text.first(), Some(b'+' | b'-')) && !text.contains_str(",");
    let all_valid = features.iter().filter_map(|feature| feature.as_str(cx)).all(|text| is_valid(text));
    ensure!(all_valid, loc, "a target feature must start with '+' or '-', and cannot hold a comma");
    Ok(attr)
}
