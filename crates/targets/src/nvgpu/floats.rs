//! The hardware's reciprocal, and its conversions between floats.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Attr, Context, Op, Result, Traits, Type};

use crate::nvvm::{Rounding, Saturation};

enums! {
    ReciprocalRounding = Spelling::Bare("nvgpu.rcp_rounding_mode") => {
        Approximate "approx", Nearest "rn", Zero "rz", Down "rm", Up "rp",
    }
}

const FLOATS: Constraint = Is("a float, or a vector of floats", |cx, ty| {
    ty.is_float(cx) || (ty.is_vector(cx) && ty.rank(cx) > 0 && ty.element(cx).is_float(cx))
});
const SINGLES: Constraint =
    Is("a vector of f32", |cx, ty| ty.is_vector(cx) && ty.rank(cx) > 0 && ty.element(cx) == Type::F32);

ops! {
    Reciprocal = "nvgpu.rcp" {
        operands { input: One(SameAs(result)) }
        props { rounding: Defaulted(ReciprocalRounding), ftz: Flag(Unit) }
        results { result: One(SINGLES) }
        syntax: "{input}{{rounding =  {rounding}{if ftz}, ftz{end}}}{attrs} : {type result}",
        later: &[
            Later::Syntax("{input}{attrs} : {type result}"),
            Later::Converted("approx", Bool::KIND, |_, is_approximate| (is_approximate == Attr::TRUE).then(Vec::new)),
            Later::Converted("rounding", Rounding::KIND, reciprocal_rounding),
        ],
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: |op: Reciprocal<'_>| {
            ensure!(op.rounding() == ReciprocalRounding::Approximate && op.ftz(), op, "must be approximate, with 'ftz'");
            Ok(())
        },
    }

    /// From MLIR 24. With `relu`, a negative result becomes zero.
    ExtF = "nvgpu.extf" {
        operands { input: One(FLOATS) }
        props { rounding "rnd": Defaulted(Rounding, Rounding::Nearest), relu: Defaulted(Bool) }
        results { result: One(FLOATS) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        effects: PURE,
        verify: verify_extension,
    }

    /// From MLIR 24. `random` has the bits for stochastic rounding.
    TruncF = "nvgpu.truncf" {
        operands { input: One(FLOATS), random: Maybe(I32) }
        props {
            rounding "rnd": Defaulted(Rounding, Rounding::Nearest), saturation "sat": Defaulted(Saturation, Saturation::Finite),
            relu: Defaulted(Bool),
        }
        results { result: One(FLOATS) }
        syntax: "{input}{if random}, {random}{end}{attrs} : {type input} to {type result}",
        effects: PURE,
        verify: verify_truncation,
    }
}

/// MLIR 24 uses nvvm's rounding modes, of which an approximation has none.
fn reciprocal_rounding(cx: &Context, value: Attr) -> Option<Vec<(&'static str, Attr)>> {
    let mode = match Rounding::read(cx, value) {
        Some(Rounding::None) => ReciprocalRounding::Approximate,
        Some(mode) => ReciprocalRounding::from_word(mode.word())?,
        None => ReciprocalRounding::read(cx, value)?,
    };
    Some(vec![("rounding", mode.attr(cx))])
}

/// The formats that a conversion goes from and to.
pub fn conversion_formats(op: Op<'_>) -> [FloatFormat; 2] {
    [op.operands().at(0), op.results().at(0)]
        .map(|value| value.ty().element(op.cx).float_format(op.cx).expect("the verifier checks the type"))
}

fn verify_widths(op: Op<'_>, narrow: FloatFormat, wide: FloatFormat) -> Result<()> {
    let cx = op.cx;
    let input = op.operands().at(0).ty();
    let result = op.results().at(0).ty();
    ensure!(
        input.with_element(cx, result.element(cx)) == result,
        op,
        "needs a result with the shape of its input"
    );
    ensure!(
        narrow.width() < wide.width(),
        op,
        "needs '{}' to be wider than '{}'",
        wide.name(),
        narrow.name()
    );
    ensure!(matches!(wide.width(), 16 | 32 | 64), op, "needs 16, 32 or 64 bits in the wider type");
    Ok(())
}

fn verify_extension(op: ExtF<'_>) -> Result<()> {
    use FloatFormat::*;
    let [from, to] = conversion_formats(*op);
    verify_widths(*op, from, to)?;
    ensure!(op.rounding() == Rounding::Nearest, op, "needs the rounding mode rn");
    ensure!(from != F8E8M0FNU || matches!(to, BF16 | F32), op, "only extends a scale to bf16 or f32");
    ensure!(!op.relu() || to != BF16, op, "cannot have 'relu' on a result in bf16");
    Ok(())
}

fn verify_truncation(op: TruncF<'_>) -> Result<()> {
    use FloatFormat::*;
    let [from, to] = conversion_formats(*op);
    verify_widths(*op, to, from)?;
    let modes: &[Rounding] = match (from, to) {
        (_, F8E8M0FNU) => &[Rounding::Zero, Rounding::Up],
        (F32, F16 | BF16) => &[Rounding::Nearest, Rounding::Zero, Rounding::Stochastic],
        _ => &[Rounding::Nearest],
    };
    let from = from.name();
    let to = to.name();
    let mode = op.rounding();
    ensure!(modes.contains(&mode), op, "cannot round from {from} to {to} in the mode {}", mode.word());
    let has_bits = op.random().is_some();
    ensure!(
        has_bits == (mode == Rounding::Stochastic),
        op,
        "takes random bits for the mode rs, and only then"
    );
    Ok(())
}
