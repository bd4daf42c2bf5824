//! The types. One with parameters holds them as a record, which also reads and prints them.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Type, TypeDef};
use lowtide_syntax::{Hook, Parser, TypeSyntax};

enums! {
    Swizzle = Spelling::Bare("nvgpu.swizzle") => {
        None "none", Bytes32 "swizzle_32b", Bytes64 "swizzle_64b", Bytes128 "swizzle_128b",
    }
    /// How much the L2 cache fetches at a time.
    Promotion = Spelling::Bare("nvgpu.l2promo") => {
        None "none", Bytes64 "l2promo_64b", Bytes128 "l2promo_128b", Bytes256 "l2promo_256b",
    }
    /// What is read from outside the tensor.
    Fill = Spelling::Bare("nvgpu.oob") => { Zero "zero", Nan "nan" }
    Interleave = Spelling::Bare("nvgpu.interleave") => { None "none", Bytes16 "interleave_16b", Bytes32 "interleave_32b" }
}

impl Swizzle {
    /// The length of the rows that it permutes.
    pub fn bytes(self) -> Option<i64> {
        (self != Self::None).then(|| 16 << self.bits())
    }
}

prop_types! {
    RankedMemRef: Type = "a ranked memref type", Form::Type,
        |cx, attr| attr.as_type(cx).filter(|ty| ty.as_memref(cx).is_some()), AnyType::write;
    Vector: Type = "a vector type", Form::Type,
        |cx, attr| attr.as_type(cx).filter(|ty| ty.is_vector(cx)), AnyType::write;
    BarrierCount: i64 = "an i32 that is not negative", Form::Number(Type::I32),
        |cx, attr| Int32::read(cx, attr).filter(|&count| count >= 0), Int32::write;
}

static COPY_TOKEN_DEF: TypeDef = TypeDef { name: "nvgpu.device.async.token" };
static PHASE_TOKEN_DEF: TypeDef = TypeDef { name: "nvgpu.mbarrier.token" };

/// Orders asynchronous copies in the IR, and holds nothing.
pub fn copy_token(cx: &Context) -> Type {
    cx.dialect_type(&COPY_TOKEN_DEF, &[], &[], &[])
}

/// The state of an mbarrier when a thread arrived.
pub fn phase_token(cx: &Context) -> Type {
    cx.dialect_type(&PHASE_TOKEN_DEF, &[], &[], &[])
}

pub(super) const COPY_TOKEN: Constraint = Built(copy_token);
pub(super) const PHASE_TOKEN: Constraint = Built(phase_token);

/// Gives each type a record, a constraint, and a hook that leaves out its name as the ops' syntax does.
macro_rules! record_types {
    ($($(#[$doc:meta])* $view:ident, $constraint:ident, $hook:literal = $name:literal { $($fields:tt)* })*) => {
        records! { $($(#[$doc])* $view = $name { $($fields)* })* }

        $(
            pub(super) const $constraint: Constraint =
                Is(concat!("a !", $name), |cx, ty| $view::of_type(cx, ty).is_some());

            impl<'a> $view<'a> {
                const TYPE: &'static TypeDef = {
                    static DEF: TypeDef = TypeDef { name: $name };
                    &DEF
                };

                pub fn of_type(cx: &'a Context, ty: Type) -> Option<Self> {
                    Self::of(cx, ty.as_dialect(cx, Self::TYPE)?.attrs[0])
                }

                /// For a value whose constraint has been checked.
                pub fn of_value(value: lowtide_ir::Value<'a>) -> Self {
                    Self::of_type(value.cx, value.ty()).expect("the verifier checks the type")
                }

                fn parse(p: &mut Parser<'_>) -> lowtide_ir::Result<Type> {
                    let parameters = p.nested(|p| p.record(Self::DEF))?;
                    Ok(p.cx.dialect_type(Self::TYPE, &[], &[], &[parameters]))
                }
            }
        )*

        pub(super) static SYNTAX: &[TypeSyntax] = &[
            TypeSyntax { def: &COPY_TOKEN_DEF, parse: |p| Ok(copy_token(p.cx)), print: |_, _| {} },
            TypeSyntax { def: &PHASE_TOKEN_DEF, parse: |p| Ok(phase_token(p.cx)), print: |_, _| {} },
            $(TypeSyntax { def: $view::TYPE, parse: $view::parse, print: |p, ty| p.record(ty.attrs[0]) }),*
        ];

        pub(super) static HOOKS: &[Hook] = &[$(Hook {
            name: $hook,
            parse: |p, op, slots| {
                let ty = if p.peek() == b'<' { $view::parse(p)? } else { p.ty()? };
                op.add_types(slots[0], &[ty]);
                Ok(())
            },
            print: |p, op, slots| {
                let ty = op.group(slots[0]).at(0).ty();
                match $view::of_type(op.cx, ty) {
                    Some(parameters) => p.record(parameters.attr()),
                    None => p.ty(ty),
                }
            },
        }),*];
    };
}

record_types! {
    MbarrierGroup, MBARRIERS, "mbarrier_group" = "nvgpu.mbarrier.group" {
        space "memorySpace": One(AnyAttr), count "num_barriers": Implied(BarrierCount, 1),
    }

    /// Tells the copy engine how a tensor lies in global memory. `tile` is the box that one copy moves.
    TensorMap, TENSOR_MAP, "tensor_map" = "nvgpu.tensormap.descriptor" {
        tile "tensor": One(RankedMemRef), swizzle: One(Swizzle), promotion "l2promo": One(Promotion),
        fill "oob": One(Fill), interleave: One(Interleave),
    }

    /// Tells `wgmma` where a matrix is in shared memory.
    MatrixDescriptor, MATRIX, "matrix_descriptor" = "nvgpu.warpgroup.descriptor" { matrix "tensor": One(RankedMemRef) }

    /// A matrix that is spread over the registers of four warps.
    Accumulator, ACCUMULATOR, "accumulator" = "nvgpu.warpgroup.accumulator" { matrix "fragmented": One(Vector) }
}
