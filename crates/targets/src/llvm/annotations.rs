//! What ops tell LLVM's optimiser: alias scopes, access groups, type-based aliasing and loop hints.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, AttrDef, Context, Location, Result};
use lowtide_syntax::{Parser, Printer};

use super::attrs::{AnyInt, parse_in_order, print_in_order};

fn array_holding<'a>(cx: &'a Context, attr: Attr, def: &AttrDef) -> Option<&'a [Attr]> {
    array_of(cx, attr, |item| item.as_dialect(cx, def).is_some())
}

/// Stands for the definition of a loop annotation inside that definition, so that the short form is read there too.
pub(super) static FOLLOWUP: lowtide_ir::AttrDef =
    lowtide_ir::AttrDef { name: "llvm.loop_annotation", fields: &[], alias: Some("loop_annotation") };

prop_types! {
    Distinct: Attr = "a distinct attribute", Form::Attribute,
        |cx, attr| matches!(cx[attr], AttrData::Distinct(..)).then_some(attr), |_, attr| attr;
    ScopeId: Attr = "a distinct attribute or a string", Form::Attribute,
        |cx, attr| Distinct::read(cx, attr).or(attr.as_name(cx).and(Some(attr))), |_, attr| attr;
    FusedLocation: Attr = "a fused location", Form::Attribute,
        |cx, attr| matches!(attr.as_location(cx)?, Location::Fused { .. }).then_some(attr), |_, attr| attr;
    AliasScopes: &'a [Attr] = "an array of #llvm.alias_scope", Form::Attribute,
        |cx, attr| array_holding(cx, attr, AliasScope::DEF), Array::write;
    AccessGroups: &'a [Attr] = "an array of #llvm.access_group", Form::Attribute,
        |cx, attr| array_holding(cx, attr, AccessGroup::DEF), Array::write;
    ParallelGroups: &'a [Attr] = "a list of #llvm.access_group", Form::Several(Some(AccessGroup::KIND)), AccessGroups::read, Array::write;
    /// A kind of its own, because a record cannot hold itself directly.
    Followup: Attr = "a #llvm.loop_annotation", Form::Dialect(&FOLLOWUP),
        |cx, attr| LoopAnnotation::of(cx, attr).and(Some(attr)), |_, attr| attr;
    TbaaTags: &'a [Attr] = "an array of #llvm.tbaa_tag", Form::Attribute,
        |cx, attr| array_holding(cx, attr, TbaaTag::DEF), Array::write;
    TbaaNode: Attr = "a #llvm.tbaa_root or a #llvm.tbaa_type_desc", Form::Attribute,
        |cx, attr| attr.as_dialect(cx, TbaaRoot::DEF).or(attr.as_dialect(cx, TbaaType::DEF)).and(Some(attr)),
        |_, attr| attr;
}

records! {
    AliasDomain = "llvm.alias_scope_domain" as "alias_scope_domain" { id: One(AnyAttr), description: Maybe(Str) }
    AliasScope = "llvm.alias_scope" as "alias_scope" {
        id: One(ScopeId), domain: One(AliasDomain<'static>), description: Maybe(Str),
    }
    AccessGroup = "llvm.access_group" as "access_group" { id: One(Distinct) }

    TbaaRoot = "llvm.tbaa_root" as "tbaa_root" { id: Maybe(Str) }
    TbaaMember = "llvm.tbaa_member" { node: One(TbaaNode), offset: One(Int64) }
    TbaaType = "llvm.tbaa_type_desc" as "tbaa_type_desc" { id: One(Str), members: One(Array) }
    TbaaTag = "llvm.tbaa_tag" as "tbaa_tag" {
        base_type: One(TbaaType<'static>), access_type: One(TbaaType<'static>), offset: One(Int64),
        constant: Implied(Bool),
    }

    /// Relaxes the memory model between accesses whose tags differ.
    MmraTag = "llvm.mmra_tag" as "mmra_tag" { prefix: One(Str), suffix: One(Str) }

    LoopVectorize = "llvm.loop_vectorize" as "loop_vectorize" {
        disable: Maybe(Bool), predicate "predicateEnable": Maybe(Bool), scalable "scalableEnable": Maybe(Bool),
        width: Maybe(AnyInt), vectorized "followupVectorized": Maybe(Followup),
        epilogue "followupEpilogue": Maybe(Followup), all "followupAll": Maybe(Followup),
    }
    LoopInterleave = "llvm.loop_interleave" as "loop_interleave" { count: One(AnyInt) }
    LoopUnroll = "llvm.loop_unroll" as "loop_unroll" {
        disable: Maybe(Bool), count: Maybe(AnyInt), no_runtime "runtimeDisable": Maybe(Bool), full: Maybe(Bool),
        unrolled "followupUnrolled": Maybe(Followup), remainder "followupRemainder": Maybe(Followup),
        all "followupAll": Maybe(Followup),
    }
    LoopUnrollAndJam = "llvm.loop_unroll_and_jam" as "loop_unroll_and_jam" {
        disable: Maybe(Bool), count: Maybe(AnyInt), outer "followupOuter": Maybe(Followup),
        inner "followupInner": Maybe(Followup), remainder_outer "followupRemainderOuter": Maybe(Followup),
        remainder_inner "followupRemainderInner": Maybe(Followup), all "followupAll": Maybe(Followup),
    }
    LoopLicm = "llvm.loop_licm" as "loop_licm" { disable: Maybe(Bool), no_versioning "versioningDisable": Maybe(Bool) }
    LoopDistribute = "llvm.loop_distribute" as "loop_distribute" {
        disable: Maybe(Bool), coincident "followupCoincident": Maybe(Followup),
        sequential "followupSequential": Maybe(Followup), fallback "followupFallback": Maybe(Followup),
        all "followupAll": Maybe(Followup),
    }
    LoopPipeline = "llvm.loop_pipeline" as "loop_pipeline" {
        disable: Maybe(Bool), interval "initiationinterval": Maybe(AnyInt),
    }
    LoopPeeled = "llvm.loop_peeled" as "loop_peeled" { count: Maybe(AnyInt) }
    LoopUnswitch = "llvm.loop_unswitch" as "loop_unswitch" { no_partial "partialDisable": Maybe(Bool) }
    LoopAnnotation = "llvm.loop_annotation" as "loop_annotation" {
        only_forced "disableNonforced": Maybe(Bool),
        vectorize: Maybe(LoopVectorize<'static>),
        interleave: Maybe(LoopInterleave<'static>),
        unroll: Maybe(LoopUnroll<'static>),
        unroll_and_jam "unrollAndJam": Maybe(LoopUnrollAndJam<'static>),
        licm: Maybe(LoopLicm<'static>),
        distribute: Maybe(LoopDistribute<'static>),
        pipeline: Maybe(LoopPipeline<'static>),
        peeled: Maybe(LoopPeeled<'static>),
        unswitch: Maybe(LoopUnswitch<'static>),
        must_progress "mustProgress": Maybe(Bool),
        is_vectorized "isVectorized": Maybe(Bool),
        start "startLoc": Maybe(FusedLocation),
        end "endLoc": Maybe(FusedLocation),
        parallel "parallelAccesses": Maybe(ParallelGroups),
    }
}

/// `<id = "int", members = {<#parent, 0>}>`
pub(super) fn parse_tbaa_type(p: &mut Parser<'_>) -> Result<Attr> {
    let loc = p.loc();
    let mut fields = [None; 2];
    p.list(b'<', b'>', |p| {
        let index = p.one_of(&["id", "members"])?;
        p.expect(b'=')?;
        fields[index] = Some(match index {
            0 => p.prop(Str::KIND)?,
            _ => p.cx.array(&p.collect::<_, Vec<_>>(b'{', b'}', parse_tbaa_member)?),
        });
        Ok(())
    })?;
    ensure!(!fields.contains(&None), loc, "#llvm.tbaa_type_desc needs the fields 'id' and 'members'");
    Ok(p.cx.dialect_attr(TbaaType::DEF, &fields))
}

fn parse_tbaa_member(p: &mut Parser<'_>) -> Result<Attr> {
    if p.peek() == b'#' { p.prop(TbaaMember::KIND) } else { parse_in_order(p, TbaaMember::DEF) }
}

pub(super) fn print_tbaa_type(p: &mut Printer<'_>, attr: Attr) {
    if let Some(ty) = TbaaType::of(p.cx, attr) {
        p.enclosed("<id = ", ", ", [&p.cx[ty.id()]], |p, id| p.string(id));
        p.enclosed("members = {", "}>", ty.members().iter().copied(), print_in_order);
    }
}

/// `<"prefix":"suffix">`
pub(super) fn parse_mmra_tag(p: &mut Parser<'_>) -> Result<Attr> {
    p.between(b'<', b'>', |p| {
        let prefix = p.string_name()?;
        p.expect(b':')?;
        let tag = MmraTag::build(p.cx).set(MmraTag::SLOT.prefix, prefix);
        Ok(tag.set(MmraTag::SLOT.suffix, p.string_name()?).finish())
    })
}

pub(super) fn print_mmra_tag(p: &mut Printer<'_>, attr: Attr) {
    p.text("<");
    p.joined(":", attr.as_dialect(p.cx, MmraTag::DEF).unwrap_or_default().iter().flatten(), |p, &part| {
        p.attr(part)
    });
    p.text(">");
}
