//! The tensor data mover of gfx1250, which copies a tile between global and workgroup memory.

use lowtide_dialects::mixed::{self, MixedList};
use lowtide_ir::def::*;
use lowtide_ir::{DialectType, Op, Result, Slot, Type, TypeDef, Value, Values};
use lowtide_syntax::{Parser, Printer, TypeSyntax};

use super::{GLOBAL_SPACES, WORKGROUP_SPACE, lanes, one_index_per_dimension, space_of, width};

/// The two addresses of a move. Its parameter is the element type.
pub static BASE_TYPE: TypeDef = TypeDef { name: "amdgpu.tdm_base" };
/// The same for a move of chosen rows. Its second parameter is the type of their indices.
pub static GATHER_BASE_TYPE: TypeDef = TypeDef { name: "amdgpu.tdm_gather_base" };
pub static DESCRIPTOR_TYPE: TypeDef = TypeDef { name: "amdgpu.tdm_descriptor" };

pub(super) const BASE_SYNTAX: TypeSyntax =
    TypeSyntax { def: &BASE_TYPE, parse: |p| parse_base(p, &BASE_TYPE, 1), print: print_base };
pub(super) const GATHER_BASE_SYNTAX: TypeSyntax =
    TypeSyntax { def: &GATHER_BASE_TYPE, parse: |p| parse_base(p, &GATHER_BASE_TYPE, 2), print: print_base };
pub(super) const DESCRIPTOR_SYNTAX: TypeSyntax = TypeSyntax {
    def: &DESCRIPTOR_TYPE,
    parse: |p| Ok(p.cx.dialect_type(&DESCRIPTOR_TYPE, &[], &[], &[])),
    print: |_, _| {},
};

fn parse_base(p: &mut Parser<'_>, def: &'static TypeDef, count: usize) -> Result<Type> {
    let loc = p.loc();
    let types = p.between(b'<', b'>', Parser::types)?;
    ensure!(types.len() == count, loc, "!{} takes {count} types", def.name);
    ensure!(
        types[1..].iter().all(|&index| matches!(index, Type::I16 | Type::I32)),
        loc,
        "indices must be i16 or i32"
    );
    Ok(p.cx.dialect_type(def, &types, &[], &[]))
}

fn print_base(p: &mut Printer<'_>, ty: &DialectType) {
    p.enclosed("<", ">", ty.types.iter().copied(), Printer::ty);
}

const BASE: Constraint = Is("!amdgpu.tdm_base", |cx, ty| ty.as_dialect(cx, &BASE_TYPE).is_some());
const GATHER_BASE: Constraint =
    Is("!amdgpu.tdm_gather_base", |cx, ty| ty.as_dialect(cx, &GATHER_BASE_TYPE).is_some());
const DESCRIPTOR: Constraint = Built(|cx| cx.dialect_type(&DESCRIPTOR_TYPE, &[], &[], &[]));
const GROUPS: Constraint = Built(|cx| cx.vector_type(&[16], Type::I1));

/// The template of an op that makes a descriptor.
macro_rules! descriptor_syntax {
    ($after_base:literal, $after_base_type:literal) => {
        concat!(
            "{base}", $after_base,
            " globalSize {@mixed_list sizes static_sizes} globalStride {@mixed_list strides static_strides}",
            " sharedSize {@mixed_list tile static_tile}{if pad_amount} padShared({pad_amount} every {pad_interval}){end}",
            "{if groups} workgroupMask {groups}{if early_timeout} earlyTimeout {early_timeout}{end}{end}",
            "{if barrier} atomicBarrier({barrier}[{barrier_indices}] : {type barrier}){end}",
            "{if global_step} iterate {global_step}, {lds_step}, {steps}{end}",
            "{attrs} : {type base}", $after_base_type, " -> {type result}"
        )
    };
}

ops! {
    /// The row is the type of the result.
    MakeBase: &'static TypeDef = [
        MAKE_BASE = "amdgpu.make_dma_base", &BASE_TYPE;
        MAKE_GATHER_BASE = "amdgpu.make_gather_dma_base", &GATHER_BASE_TYPE;
    ] {
        operands { global: One(RANKED_MEMREF), global_indices: Many(INDEX), lds: One(RANKED_MEMREF), lds_indices: Many(INDEX) }
        results { result: One(ANY) }
        syntax: "{global}[{global_indices}], {lds}[{lds_indices}]{attrs} : {type global}, {type lds} -> {type result}",
        effects: PURE,
        verify: verify_base,
    }

    MakeDescriptor = "amdgpu.make_dma_descriptor" {
        operands {
            base: One(BASE), sizes: Many(INDEX), strides: Many(INDEX), tile: Many(INDEX),
            groups: Maybe(GROUPS), early_timeout: Maybe(I1), pad_amount: Maybe(I32), pad_interval: Maybe(I32),
            barrier: Maybe(RANKED_MEMREF), barrier_indices: Many(INDEX),
            global_step: Maybe(INDEX), lds_step: Maybe(I32), steps: Maybe(INDEX),
        }
        props {
            static_sizes "global_static_sizes": One(I64Array), static_strides "global_static_strides": One(I64Array),
            static_tile "shared_static_sizes": One(I64Array),
        }
        results { result: One(DESCRIPTOR) }
        syntax: descriptor_syntax!("", ""),
        effects: PURE,
        verify: |op: MakeDescriptor<'_>| op.description().verify(),
    }

    /// Describes a move of the rows with the given indices.
    MakeGatherDescriptor = "amdgpu.make_gather_dma_descriptor" {
        operands {
            base: One(GATHER_BASE), rows: One(VECTOR), sizes: Many(INDEX), strides: Many(INDEX), tile: Many(INDEX),
            groups: Maybe(GROUPS), early_timeout: Maybe(I1), pad_amount: Maybe(I32), pad_interval: Maybe(I32),
            barrier: Maybe(RANKED_MEMREF), barrier_indices: Many(INDEX),
            global_step: Maybe(INDEX), lds_step: Maybe(I32), steps: Maybe(INDEX),
        }
        props {
            static_sizes "global_static_sizes": One(I64Array), static_strides "global_static_strides": One(I64Array),
            static_tile "shared_static_sizes": One(I64Array),
        }
        results { result: One(DESCRIPTOR) }
        syntax: descriptor_syntax!("[{rows}]", ", {type rows}"),
        effects: PURE,
        verify: verify_gather,
    }

    /// The row says whether the tile goes to workgroup memory.
    MoveTile: bool = [
        TENSOR_LOAD = "amdgpu.tensor_load_to_lds", true;
        TENSOR_STORE = "amdgpu.tensor_store_from_lds", false;
    ] {
        operands { descriptor: One(DESCRIPTOR) }
        syntax: "{descriptor}{attrs} : {type descriptor}",
    }
}

/// What the two ops that make a descriptor have in common.
pub struct TileDescription<'a> {
    op: Op<'a>,
    pub base: Value<'a>,
    /// The operands and the property of the global sizes, the global strides and the tile's sizes.
    lists: [(Slot, Slot); 3],
    /// The workgroups of the cluster that also get the tile.
    pub groups: Option<Value<'a>>,
    pub early_timeout: Option<Value<'a>>,
    /// How much padding goes into workgroup memory, and how often.
    pub padding: [Option<Value<'a>>; 2],
    /// Signalled when the move is done.
    pub barrier: Option<(Value<'a>, Values<'a>)>,
    /// How far each repeat moves on in global and in workgroup memory, and how many there are.
    pub iteration: [Option<Value<'a>>; 3],
}

macro_rules! descriptions {
    ($($view:ident),*) => {$(
        impl<'a> $view<'a> {
            pub fn description(self) -> TileDescription<'a> {
                let slot = Self::SLOT;
                TileDescription {
                    op: *self,
                    base: self.base(),
                    lists: [
                        (slot.sizes, slot.static_sizes.into()),
                        (slot.strides, slot.static_strides.into()),
                        (slot.tile, slot.static_tile.into()),
                    ],
                    groups: self.groups(),
                    early_timeout: self.early_timeout(),
                    padding: [self.pad_amount(), self.pad_interval()],
                    barrier: self.barrier().map(|barrier| (barrier, self.barrier_indices())),
                    iteration: [self.global_step(), self.lds_step(), self.steps()],
                }
            }
        }
    )*};
}

descriptions!(MakeDescriptor, MakeGatherDescriptor);

/// The parameters of a base's type: its element type, and any index type.
pub fn base_parameters<'a>(base: Value<'a>) -> &'a [Type] {
    let parameters =
        [&BASE_TYPE, &GATHER_BASE_TYPE].into_iter().find_map(|def| base.ty().as_dialect(base.cx, def));
    parameters.map_or(&[], |parameters| &parameters.types)
}

fn verify_element(op: Op<'_>, element: Type) -> Result<()> {
    let is_whole = lanes(op.cx, element).is_none() && [8, 16, 32, 64].contains(&width(op.cx, element));
    ensure!(is_whole, op, "needs elements of 1, 2, 4 or 8 bytes, not '{}'", element.show(op.cx));
    Ok(())
}

fn verify_base(op: MakeBase<'_>) -> Result<()> {
    let cx = op.cx;
    let element = op.global().ty().element(op.cx);
    ensure!(op.result().ty().as_dialect(cx, op.row()).is_some(), op, "must give a !{}", op.row().name);
    ensure!(GLOBAL_SPACES.contains(&space_of(op.global())), op, "needs its first memref in global memory");
    ensure!(space_of(op.lds()) == WORKGROUP_SPACE, op, "needs its second memref in workgroup memory");
    ensure!(op.lds().ty().element(cx) == element, op, "needs one element type in both memrefs");
    verify_element(*op, element)?;
    one_index_per_dimension(*op, op.global(), op.global_indices())?;
    one_index_per_dimension(*op, op.lds(), op.lds_indices())
}

impl<'a> TileDescription<'a> {
    /// The global sizes, the global strides and the tile's sizes, each outermost first.
    pub fn lists(&self) -> [MixedList<'a>; 3] {
        self.lists.map(|(operands, numbers)| mixed::of(self.op, operands, numbers))
    }

    fn verify(&self) -> Result<()> {
        let op = self.op;
        let [sizes, strides, _] = self.lists();
        ensure!((1..=5).contains(&sizes.len()), op, "needs from 1 to 5 dimensions");
        for ((operands, numbers), what) in self.lists.into_iter().zip(["size", "stride", "tile size"]) {
            let numbers = op.read_prop::<I64Array>(numbers.index()).unwrap_or_default();
            mixed::verify(op, what, sizes.len(), numbers, op.group(operands))?;
        }
        ensure!(
            strides.last() == Some(&mixed::Mixed::Static(1)),
            op,
            "needs a stride of 1 in its last dimension"
        );
        let is_whole =
            |values: &[Option<Value<'_>>]| values.iter().all(|value| value.is_some() == values[0].is_some());
        ensure!(
            is_whole(&self.padding) && is_whole(&self.iteration),
            op,
            "needs all or none of the operands of a clause"
        );
        ensure!(
            self.groups.is_some() || self.early_timeout.is_none(),
            op,
            "needs a workgroup mask for an early timeout"
        );
        if let Some((barrier, indices)) = self.barrier {
            ensure!(space_of(barrier) == WORKGROUP_SPACE, op, "needs its barrier in workgroup memory");
            one_index_per_dimension(op, barrier, indices)?;
        }
        verify_element(op, base_parameters(self.base)[0])
    }
}

fn verify_gather(op: MakeGatherDescriptor<'_>) -> Result<()> {
    let cx = op.cx;
    let rows = op.rows().ty();
    let index = base_parameters(op.base())[1];
    ensure!(op.static_sizes().len() <= 2, op, "can gather from at most two dimensions");
    let fits = rows.element(cx) == index
        && lanes(cx, rows).is_some_and(|count| count <= 256 / i64::from(width(cx, index)));
    ensure!(fits, op, "needs up to 256 bits of '{}' as its indices", index.show(cx));
    op.description().verify()
}
