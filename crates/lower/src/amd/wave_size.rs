//! What depends on the size of a wave. A pass cannot know it, so these checks come just before code generation.

use lowtide_dialects::gpu;
use lowtide_ir::{Attr, Op, Result};
use lowtide_passes::Anchor;
use lowtide_targets::chips::{Chip, Features};
use lowtide_targets::rocdl;

use super::matrix_tables::{SPARSE_WMMA, WMMA};

/// Attributes of a module, which keep in its text what the lowered ops no longer show.
const HAS_SHUFFLES: &str = "lowtide.has_shuffles";
const NEEDS_WIDE_WAVES: &str = "lowtide.needs_wide_waves";

/// In a wave of 64 on these chips, `ds_bpermute` only reads from a lane's own half.
fn permutes_by_halves(chip: &Chip) -> bool {
    chip.has(Features::GFX10 | Features::BEFORE_GFX12)
}

fn is_shuffle(op: Op<'_>) -> bool {
    op.is::<rocdl::DsBpermute>() && op.loc().source_op.is_some_and(|source| source.dialect() == "gpu")
}

fn has_wide_clusters(op: Op<'_>) -> bool {
    let reduction = op.to::<gpu::SubgroupReduce>();
    reduction.and_then(|op| Some(op.cluster_size()?.saturating_mul(op.cluster_stride()))) > Some(32)
}

fn note_any(anchor: &mut Anchor<'_>, name: &str, test: fn(Op<'_>) -> bool) {
    let mut found = false;
    anchor.op().walk(&mut |op| found |= test(op));
    if found {
        anchor.body.set_attr(anchor.cx, anchor.id, name, Some(Attr::UNIT));
    }
}

/// Runs a pass's conversion, and notes on the module what [`check_wave_size`] has to know.
pub fn noting_wave_needs(
    anchor: &mut Anchor<'_>,
    chip: Option<&Chip>,
    convert: impl FnOnce(&mut Anchor<'_>) -> Result<()>,
) -> Result<()> {
    if chip.is_none_or(|chip| chip.wave_size == 32) {
        note_any(anchor, NEEDS_WIDE_WAVES, has_wide_clusters);
    }
    convert(anchor)?;
    if chip.is_none_or(permutes_by_halves) {
        note_any(anchor, HAS_SHUFFLES, is_shuffle);
    }
    Ok(())
}

/// Refuses what is wrong in waves of `lanes` on the chip. `module` holds llvm and rocdl ops.
pub fn check_wave_size(module: Op<'_>, chip: &Chip, lanes: u32) -> Result<()> {
    if !chip.has(Features::GFX10) {
        return Ok(());
    }
    let refuses_shuffles = lanes == 64 && permutes_by_halves(chip);
    let mut outcome = Ok(());
    module.walk(&mut |op| match outcome {
        Err(_) => {}
        Ok(()) if refuses_shuffles && is_shuffle(op) => {
            outcome = refuse(op, format_args!("cannot be compiled: {} needs waves of 32 for it", chip.name));
        }
        Ok(()) if op.def().dialect() == "rocdl" => outcome = check_matrix_parts(op, chip, lanes.into()),
        Ok(()) => {}
    });
    outcome?;
    if refuses_shuffles && module.attr(HAS_SHUFFLES).is_some() {
        return refuse(module, format_args!("has shuffles, for which {} needs waves of 32", chip.name));
    }
    if lanes == 32 && module.attr(NEEDS_WIDE_WAVES).is_some() {
        return refuse(module, "has a reduction whose clusters do not fit in the 32 lanes of a wave");
    }
    Ok(())
}

/// The error names the op that the user wrote.
fn refuse(op: Op<'_>, reason: impl std::fmt::Display) -> Result<()> {
    let name = op.loc().source_op.unwrap_or(op.def()).name;
    Err(op.loc().error(format_args!("'{name}' op {reason}")))
}

/// A lane must hold its share of each matrix of a WMMA.
fn check_matrix_parts(op: Op<'_>, chip: &Chip, lanes: i64) -> Result<()> {
    if !(3..=4).contains(&op.operands().len()) {
        return Ok(());
    }
    let (table, sparsity) = if op.is::<rocdl::SparseWmma>() { (SPARSE_WMMA, 2) } else { (WMMA, 1) };
    let Some((([m, n, k], [a, b, sum]), _)) = table.iter().find(|row| row.1 == op.def()) else {
        return Ok(());
    };
    let numbers = if chip.has(Features::GFX12) {
        // A factor fills at least a register.
        [(m * k / sparsity / lanes).max(32 / a.bits()), (n * k / lanes).max(32 / b.bits()), m * n / lanes]
    } else {
        // On gfx11 each 16 lanes hold the factors whole, and a sum of 16 bits takes a word.
        [*k, *k, m * n / lanes * (32 / sum.bits())]
    };
    let bits = op.operands().types().map(|ty| {
        i64::from(ty.element(op.cx).bit_width(op.cx).unwrap_or(0)) * ty.shape(op.cx).iter().product::<i64>()
    });
    if bits.zip(numbers).zip([a, b, sum]).all(|((bits, count), element)| bits == count * element.bits()) {
        return Ok(());
    }
    let [a, b, sum] = numbers;
    let factors = if a == b { a.to_string() } else { format!("{a} and {b}") };
    refuse(
        op,
        format_args!(
            "needs factors of {factors} numbers and a sum of {sum} in waves of {lanes} on {}",
            chip.name
        ),
    )
}
