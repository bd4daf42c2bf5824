//! Barriers, and the memory that they order.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Result, Type, TypeDef};
use lowtide_syntax::TypeSyntax;

use super::AddressSpace;

static NAMED_DEF: TypeDef = TypeDef { name: "gpu.named_barrier" };
pub(super) const NAMED_SYNTAX: TypeSyntax =
    TypeSyntax { def: &NAMED_DEF, parse: |p| Ok(named_barrier_type(p.cx)), print: |_, _| {} };
const NAMED: Constraint = Is("a !gpu.named_barrier", |cx, ty| ty == named_barrier_type(cx));

pub fn named_barrier_type(cx: &Context) -> Type {
    cx.dialect_type(&NAMED_DEF, &[], &[], &[])
}

enums! {
    BarrierScope = Spelling::Bracketed("gpu.barrier_scope") => { Workgroup "workgroup", Subgroup "subgroup", Cluster "cluster" }
}

prop_types! {
    AddressSpaces: &'a [Attr] = "an array of #gpu.address_space", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| AddressSpace::read(cx, item).is_some()), Array::write;
}

ops! {
    /// With no `memories`, it orders accesses to all of them.
    Barrier = "gpu.barrier" {
        operands { named: Maybe(NAMED) }
        props { memories "address_spaces": Maybe(AddressSpaces), scope: Implied(BarrierScope) }
        syntax: "{any}{if named} named({named} : {type named}){end}{if memories} memfence {memories}{end}\
                 {if scope} scope {scope}{end}{end}{attrs}",
        later_props: &[memories, scope],
        verify: is_named_in_a_workgroup,
    }

    /// Makes a barrier that this many subgroups meet at.
    InitializeNamedBarrier = "gpu.initialize_named_barrier" {
        operands { members: One(I32) }
        results { barrier: One(NAMED) }
        syntax: "{members}{attrs} : {type members} -> {type barrier}",
        later: &[Later::New],
    }
}

impl Barrier<'_> {
    pub fn orders(self, space: AddressSpace) -> bool {
        self.memories().is_none_or(|memories| memories.contains(&space.attr(self.cx)))
    }
}

fn is_named_in_a_workgroup(op: Barrier<'_>) -> Result<()> {
    ensure!(
        op.named().is_none() || op.scope() == BarrierScope::Workgroup,
        op,
        "is named, so its scope must be the workgroup"
    );
    Ok(())
}
