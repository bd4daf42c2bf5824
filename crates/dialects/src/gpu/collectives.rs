//! What the threads of a subgroup or a workgroup do together.

use lowtide_ir::def::*;
use lowtide_ir::{Context, DYNAMIC, Op, Result, Traits, Type, Types, Values};

use super::AddressSpace;
use crate::carried;
use crate::function::types_match;
use crate::memref::BYTES;

fn is_number(cx: &Context, ty: Type) -> bool {
    ty.is_int(cx) || ty.is_float(cx)
}

const NUMBER: Constraint = Is("an integer or a float", is_number);
const NUMBERS: Constraint =
    Is("an integer or a float, or a 1-D vector of them", |cx, ty| match ty.as_vector(cx) {
        Some(vector) => vector.shape.len() == 1 && vector.scalable == 0 && is_number(cx, vector.element),
        None => is_number(cx, ty),
    });
const PRINTABLE: Constraint =
    Is("an integer, an index or a float", |cx, ty| ty == Type::INDEX || is_number(cx, ty));

enums! {
    Reduction = Spelling::Bare("gpu.all_reduce_op") => {
        Add "add", Mul "mul", MinUI "minui", MinSI "minsi", MinNumF "minnumf", MaxUI "maxui", MaxSI "maxsi",
        MaxNumF "maxnumf", And "and", Or "or", Xor "xor", MinimumF "minimumf", MaximumF "maximumf",
        MinimumNumF "minimumnumf", MaximumNumF "maximumnumf",
    }

    ShuffleMode = Spelling::Bare("gpu.shuffle_mode") => { Xor "xor", Down "down", Up "up", Idx "idx" }

    BroadcastKind = Spelling::Bare("gpu.broadcast") => {
        FirstActiveLane "first_active_lane", SpecificLane "specific_lane",
    }
}

ops! {
    /// Combines a value from each thread of the workgroup, by `reduction` or else by its region.
    AllReduce = "gpu.all_reduce" {
        operands { value: One(NUMBER) }
        props { reduction "op": Maybe(Reduction), uniform: Flag(Unit) }
        results { result: One(SameAs(value)) }
        regions { body: One(ANY_BLOCKS) }
        syntax: " {if reduction}{reduction} {end}{value}{if uniform} uniform{end} {body}{attrs} \
                 : {signature value result}",
        traits: Traits::ISOLATED,
        verify: verify_all_reduce,
    }

    SubgroupReduce = "gpu.subgroup_reduce" {
        operands { value: One(NUMBERS) }
        props {
            reduction "op": One(Reduction),
            uniform: Flag(Unit),
            cluster_size: Maybe(Int32),
            cluster_stride: Defaulted(Int32, 1),
        }
        results { result: One(SameAs(value)) }
        syntax: " {reduction} {value}{if uniform} uniform{end}{if cluster_size} cluster(size = {cluster_size}\
                 {if cluster_stride}, stride = {cluster_stride}{end}){end}{attrs} : {signature value result}",
        verify: verify_subgroup_reduce,
        fold: |op: SubgroupReduce<'_>| (op.cluster_size() == Some(1)).then(|| op.value().into()),
    }

    // The lanes that run these matter to their results, so they may be dropped but neither merged nor moved.

    Shuffle = "gpu.shuffle" {
        operands { value: One(NUMBERS), offset: One(I32), width: One(I32) }
        props { mode: One(ShuffleMode) }
        results { result "shuffleResult": One(SameAs(value)), valid "valid": One(I1) }
        syntax: " {mode} {value}, {offset}, {width}{attrs} : {type value}",
        effects: &[Reads(value)],
    }

    /// A bit for each lane, which is its `predicate`.
    Ballot = "gpu.ballot" {
        operands { predicate: One(I1) }
        results { result: One(SIGNLESS_INT) }
        syntax: "{predicate}{attrs} : {type result}",
        effects: &[Reads(predicate)],
        later: &[Later::New],
    }

    Rotate = "gpu.rotate" {
        operands { value: One(NUMBERS) }
        props { offset: One(Int32), width: One(Int32) }
        results { result "rotateResult": One(SameAs(value)), valid "valid": One(I1) }
        syntax: "{value}, {offset}, {width}{attrs} : {type value}",
        effects: &[Reads(value)],
        verify: verify_rotate,
    }

    SubgroupBroadcast = "gpu.subgroup_broadcast" {
        operands { value: One(SameAs(result)), lane: Maybe(I32) }
        props { kind "broadcast_type": One(BroadcastKind) }
        results { result: One(ANY) }
        syntax: "{value},  {kind}{if lane} {lane}{end}{attrs} : {type result}",
        effects: &[Reads(value)],
        verify: has_lane_if_specific,
    }

    /// Lane 0 runs the region on whole vectors, of which each lane outside holds a part.
    WarpExecuteOnLane0 = "gpu.warp_execute_on_lane_0" {
        operands { lane: One(INDEX), arguments: Many(ANY) }
        props { warp_size: One(Int64) }
        results { values: Many(ANY) }
        regions { body: One(ONE_BLOCK.ending_in(Yield::def)) }
        syntax: "({lane})[{warp_size}]{if arguments} args({arguments} : {type arguments}){end}\
                 {@arrow_results values} {body}{attrs}",
        effects: &[Nested, MayTrap],
        verify: verify_distribution,
    }

    Yield = "gpu.yield" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
    }

    Printf = "gpu.printf" {
        operands { arguments: Many(PRINTABLE) }
        props { format: One(Str) }
        syntax: "{format}{attrs}{if arguments}, {arguments} : {type arguments}{end}",
    }

    /// The workgroup memory whose size the launch gives.
    DynamicSharedMemory = "gpu.dynamic_shared_memory" {
        results { result: One(BYTES) }
        syntax: "{attrs} : {type result}",
        effects: PURE,
        verify: verify_dynamic_memory,
    }
}

fn reduction_suits(op: Op<'_>, reduction: Reduction) -> Result<()> {
    use Reduction::*;
    let ty = op.results().at(0).ty();
    let needs_float =
        matches!(reduction, MinNumF | MaxNumF | MinimumF | MaximumF | MinimumNumF | MaximumNumF);
    let suits = matches!(reduction, Add | Mul) || needs_float == ty.element(op.cx).is_float(op.cx);
    ensure!(
        suits,
        op,
        "`{}` reduction operation is not compatible with type '{}'",
        reduction.word(),
        ty.show(op.cx)
    );
    Ok(())
}

fn verify_all_reduce(op: AllReduce<'_>) -> Result<()> {
    let body = op.body();
    let ty = op.value().ty();
    ensure!(
        op.reduction().is_some() == body.is_empty(),
        op,
        "expected either an op attribute or a non-empty body"
    );
    if let Some(reduction) = op.reduction() {
        return reduction_suits(*op, reduction);
    }
    types_match(*op, "region argument", body.arguments(), &[ty, ty])?;
    ensure!(op.children().any(Op::is::<Yield>), op, "expected gpu.yield op in region");
    carried::yields_results(*op, body)
}

fn is_power_of_two(number: i64) -> bool {
    (number as u32).is_power_of_two()
}

fn verify_subgroup_reduce(op: SubgroupReduce<'_>) -> Result<()> {
    let size = op.cluster_size();
    let stride = op.cluster_stride();
    ensure!(size.is_none_or(is_power_of_two), op, "needs a cluster size that is a power of two");
    ensure!(size.is_some() || stride == 1, op, "can only have a cluster stride with a cluster size");
    ensure!(is_power_of_two(stride), op, "needs a cluster stride that is a power of two");
    reduction_suits(*op, op.reduction())
}

fn verify_rotate(op: Rotate<'_>) -> Result<()> {
    ensure!(is_power_of_two(op.width()), op, "needs a width that is a power of two");
    ensure!((0..op.width()).contains(&op.offset()), op, "offset must be in the range [0, {})", op.width());
    Ok(())
}

fn has_lane_if_specific(op: SubgroupBroadcast<'_>) -> Result<()> {
    let needs_lane = op.kind() == BroadcastKind::SpecificLane;
    ensure!(op.lane().is_some() == needs_lane, op, "takes a lane with `specific_lane`, and only then");
    Ok(())
}

fn verify_distribution(op: WarpExecuteOnLane0<'_>) -> Result<()> {
    let cx = op.cx;
    let size = op.warp_size();
    let divides = |whole: Type, part: Type| {
        let (a, b) = whole.as_vector(cx).zip(part.as_vector(cx))?;
        let factors: Option<Vec<_>> =
            a.shape.iter().zip(&b.shape).map(|(a, b)| (a % b == 0).then(|| a / b)).collect();
        Some(
            a.element == b.element
                && a.shape.len() == b.shape.len()
                && lowtide_ir::element_count(&factors?)? == size,
        )
    };
    let check = |what: &str, inside: Values<'_>, outside: Values<'_>| {
        let parts: Types = outside.types().collect();
        ensure!(inside.len() == parts.len(), op, "has {} {what}s, but needs {}", inside.len(), parts.len());
        match inside
            .types()
            .zip(parts)
            .find(|&(whole, part)| whole != part && divides(whole, part) != Some(true))
        {
            Some((whole, part)) => {
                bail!(op, "cannot spread '{}' over {size} lanes as '{}'", whole.show(cx), part.show(cx))
            }
            None => Ok(()),
        }
    };
    check("region argument", op.body().arguments(), op.arguments())?;
    op.body().terminator().map_or(Ok(()), |end| check("yielded value", end.operands(), op.values()))
}

fn verify_dynamic_memory(op: DynamicSharedMemory<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    let fits = AddressSpace::of(cx, ty) == Some(AddressSpace::Workgroup) && ty.shape(cx) == [DYNAMIC];
    ensure!(fits, op, "must give a 'memref<?xi8, #gpu.address_space<workgroup>>'");
    Ok(())
}
