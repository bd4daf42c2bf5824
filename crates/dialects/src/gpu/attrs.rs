//! Address spaces, and the attributes that map loops to the hardware.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Result, Type};
use lowtide_syntax::{AttrSyntax, Parser, Printer};

enums! {
    AddressSpace = Spelling::Bracketed("gpu.address_space") => {
        Global "global" = 1, Workgroup "workgroup" = 2, Private "private" = 3, Constant "constant" = 4,
    }

    MemorySpaceMapping = Spelling::Bracketed("gpu.memory_space") => {
        Global "global" = 1, Workgroup "workgroup" = 2, Private "private" = 3,
    }

    Processor = Spelling::Integer(Type::I64) => {
        BlockX "block_x", BlockY "block_y", BlockZ "block_z", ThreadX "thread_x", ThreadY "thread_y",
        ThreadZ "thread_z", Sequential "sequential",
    }
}

macro_rules! mappings {
    ($($name:ident $spelling:literal)*) => {
        enums! {$(
            $name = Spelling::Bracketed($spelling) => {
                X "x", Y "y", Z "z", Linear0 "linear_dim_0", Linear1 "linear_dim_1", Linear2 "linear_dim_2",
                Linear3 "linear_dim_3", Linear4 "linear_dim_4", Linear5 "linear_dim_5", Linear6 "linear_dim_6",
                Linear7 "linear_dim_7", Linear8 "linear_dim_8", Linear9 "linear_dim_9",
            }
        )*}
    };
}

mappings! {
    BlockMapping "gpu.block"
    WarpgroupMapping "gpu.warpgroup"
    WarpMapping "gpu.warp"
    ThreadMapping "gpu.thread"
    LaneMapping "gpu.lane"
}

records! {
    /// The processors that take part in a mapped loop, one bit each.
    MappingMask = "gpu.mask" { mask: One(Int64) }
    LoopMapping = "gpu.loop_dim_map" { processor: One(Processor), map: One(Map), bound: One(Map) }
}

impl AddressSpace {
    /// The address space of a memref, if it is written as one of these.
    pub fn of(cx: &Context, memref: Type) -> Option<Self> {
        Self::read(cx, memref.memory_space(cx)?)
    }
}

pub(super) const MASK_SYNTAX: AttrSyntax = AttrSyntax {
    def: MappingMask::DEF,
    parse: |p| {
        let mask: u64 = p.between(b'<', b'>', Parser::integer)?;
        Ok(MappingMask::build(p.cx).set(MappingMask::SLOT.mask, mask as i64).finish())
    },
    print: |p, attr| p.enclosed("<", ">", MappingMask::of(p.cx, attr), |p, mask| p.int(mask.mask() as u64)),
};

pub(super) const LOOP_MAPPING_SYNTAX: AttrSyntax =
    AttrSyntax { def: LoopMapping::DEF, parse: parse_loop_mapping, print: print_loop_mapping };

fn parse_loop_mapping(p: &mut Parser<'_>) -> Result<Attr> {
    let loc = p.loc();
    let mut fields = [None; 3];
    p.list(b'<', b'>', |p| {
        let field = p.one_of(&["processor", "map", "bound"])?;
        p.expect(b'=')?;
        fields[field] =
            Some(if field == 0 { p.prop(Processor::KIND)? } else { p.cx.affine_map(p.affine_map()?) });
        Ok(())
    })?;
    ensure!(
        fields.iter().all(Option::is_some),
        loc,
        "#gpu.loop_dim_map needs a processor, a map and a bound"
    );
    Ok(p.cx.dialect_attr(LoopMapping::DEF, &fields))
}

fn print_loop_mapping(p: &mut Printer<'_>, attr: Attr) {
    let Some(mapping) = LoopMapping::of(p.cx, attr) else { return };
    write!(p, "<processor = {}, map = ", mapping.processor().word());
    p.affine_map(mapping.map());
    p.text(", bound = ");
    p.affine_map(mapping.bound());
    p.text(">");
}
