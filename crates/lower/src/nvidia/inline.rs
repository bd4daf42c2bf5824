//! The nvvm ops that LLVM has no intrinsic for, or none with a predicate, as inline PTX.

use std::fmt::Write;

use lowtide_ir::{ByteSlice, Op, Result, Type, Types, Value, ValueId, bail, ensure};
use lowtide_targets::chips::Features;
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{self, Element, FactorSign, Overflow, SHARED_SPACE};

use crate::{Lowering, Outputs, Rule, rules};

pub static INLINE_PTX: &[Rule] = rules![
    nvvm::InlinePtx => users_ptx,
    nvvm::GroupMma => group_product,
    nvvm::WaitForParity => wait_for_parity,
    nvvm::BarrierArrive => |op: nvvm::BarrierArrive<'_>, out: &mut Lowering<'_>| {
        if !op.aligned() {
            return out.copy(*op);
        }
        let text = if op.id().is_some() { "bar.arrive $0, $1;" } else { "bar.arrive 0, $0;" };
        statement(*op, out, text, None).map(|()| Outputs::new())
    },
    nvvm::MbarrierInit => super::later::initialise_barrier,
    nvvm::ArriveExpecting => |op: nvvm::ArriveExpecting<'_>, out| {
        let text = format!("mbarrier.arrive.expect_tx{}.b64 _, [$0], $1;", space(op.barrier()));
        guarded(*op, out, op.predicate(), &text)
    },
    nvvm::Prefetch => |op: nvvm::Prefetch<'_>, out| guarded(*op, out, op.predicate(), "prefetch.tensormap [$0];"),
    nvvm::TensorLoad => tensor_load,
    nvvm::TensorStore => |op: nvvm::TensorStore<'_>, out| {
        let rank = op.coordinates().len();
        let corner = numbered(2, op.coordinates().len());
        let text = format!("cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group [$0, {{{corner}}} ], [$1];");
        guarded(*op, out, op.predicate(), &text)
    },
];

pub(super) fn space(barrier: Value<'_>) -> &'static str {
    if nvvm::space_of(barrier) == SHARED_SPACE { ".shared" } else { "" }
}

/// `$2, $3, $4`
pub(super) fn numbered(first: usize, count: usize) -> String {
    (first..first + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

/// What LLVM must assume that an instruction does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reach {
    Results,
    #[default]
    Effects,
    /// It also reads and writes any memory.
    Memory,
}

/// Operands are numbered in this order: `updated` and `written` as results, `read`, and `updated` again.
#[derive(Default)]
pub(super) struct Assembly<'a> {
    pub text: &'a str,
    pub updated: &'a [ValueId],
    pub written: &'a [Type],
    pub read: &'a [ValueId],
    /// Whether `updated` comes before `read` among the inputs.
    pub ties_first: bool,
    pub predicate: Option<ValueId>,
    pub reach: Reach,
    /// Whether even constants are passed in registers.
    pub in_registers: bool,
}

fn register_class(op: Op<'_>, ty: Type) -> Result<char> {
    let bits = ty
        .element(op.cx)
        .bit_width(op.cx)
        .map(|width| ty.shape(op.cx).iter().product::<i64>() * i64::from(width));
    Ok(match (llvm::address_space(op.cx, ty), ty, bits) {
        (Some(SHARED_SPACE | nvvm::TENSOR_SPACE), ..) => 'r',
        (Some(_), ..) => 'l',
        (_, Type::F32, _) => 'f',
        (_, Type::F64, _) => 'd',
        (.., Some(1)) => 'b',
        (.., Some(16)) => 'h',
        (.., Some(32)) => 'r',
        (.., Some(64)) => 'l',
        (.., Some(128)) => 'q',
        _ => bail!(op, "has '{}', which no PTX register holds", ty.show(op.cx)),
    })
}

impl Assembly<'_> {
    /// Gives the one result, or a struct of several.
    pub fn emit(&self, op: Op<'_>, out: &mut Lowering<'_>) -> Result<Option<ValueId>> {
        let cx = out.cx;
        let results: Types = self
            .updated
            .iter()
            .map(|&value| out.type_of(value))
            .chain(self.written.iter().copied())
            .collect();
        let mut inputs = Vec::new();
        for &value in self.read {
            let is_number =
                !self.in_registers && out.constant_int(value).is_some() && out.type_of(value) != Type::I1;
            inputs.push((
                value,
                if is_number { 'n' } else { register_class(op, out.type_of(value))? }.to_string(),
            ));
        }
        let ties = self.updated.iter().enumerate().map(|(index, &value)| (value, index.to_string()));
        let position = if self.ties_first { 0 } else { inputs.len() };
        inputs.splice(position..position, ties);
        let guard = self.predicate.map_or(String::new(), |_| format!("@${} ", results.len() + inputs.len()));
        inputs.extend(self.predicate.map(|predicate| (predicate, "b".to_owned())));

        let outputs = results.iter().map(|&ty| Ok(format!("={}", register_class(op, ty)?)));
        let mut constraints = outputs.collect::<Result<Vec<_>>>()?;
        let (arguments, classes): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        constraints.extend(classes);
        constraints.extend((self.reach == Reach::Memory).then(|| "~{memory}".to_owned()));
        let text = cx.name(guard + self.text);
        let constraints = cx.name(constraints.join(","));
        let slot = llvm::InlineAsm::SLOT;
        let call = out
            .op(llvm::InlineAsm::def())
            .operands(&arguments)
            .set(slot.text, text)
            .set(slot.constraints, constraints)
            .set(slot.has_side_effects, self.reach != Reach::Results)
            .set(slot.asm_dialect, llvm::AsmDialect::Att);
        Ok(match *results {
            [] => {
                call.emit();
                None
            }
            [ty] => Some(call.result(ty)),
            _ => Some(call.result(llvm::structure(cx, &results))),
        })
    }
}

/// An instruction that reads all of an op's operands, of which a predicate is the last.
fn statement(op: Op<'_>, out: &mut Lowering<'_>, text: &str, predicate: Option<Value<'_>>) -> Result<()> {
    let mut read = out.values(op.operands());
    let predicate = predicate.and_then(|_| read.pop());
    Assembly { text, read: &read, predicate, ..Assembly::default() }.emit(op, out).map(drop)
}

/// Without a predicate the op has an intrinsic, and stays.
pub(super) fn guarded(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    predicate: Option<Value<'_>>,
    text: &str,
) -> Result<Outputs> {
    if predicate.is_none() {
        return out.copy(op);
    }
    op.def().row::<Intrinsic>().map_or(Ok(()), |row| out.require(op, row.needs | (row.also_needs)(op)))?;
    statement(op, out, text, predicate).map(|()| Outputs::new())
}

fn wait_for_parity(op: nvvm::WaitForParity<'_>, out: &mut Lowering<'_>) -> Result<()> {
    out.require(*op, Features::SM_90)?;
    let attempt = format!("mbarrier.try_wait.parity{}.b64 P1, [$0], $1, $2;", space(op.barrier()));
    let lines = [
        "{\n\t.reg .pred P1;",
        "LAB_WAIT:",
        &attempt,
        "@P1 bra.uni DONE;",
        "bra.uni LAB_WAIT;",
        "DONE:",
        "}",
    ];
    statement(*op, out, &lines.join(" \n\t"), None)
}

fn tensor_load(op: nvvm::TensorLoad<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let rank = op.coordinates().len();
    let offsets = op.offsets().len();
    let mut name =
        format!("cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes");
    let mut operands = format!("[$0], [$1, {{{}}} ], [${}]", numbered(2, rank).replace(' ', ""), rank + 2);
    let mut next = rank + 3;
    if offsets > 0 {
        name.push_str(".im2col");
        let _ = write!(operands, ",{{{}}}", numbered(next, offsets).replace(' ', ""));
        next += offsets;
    }
    for (modifier, operand) in [(".multicast::cluster", op.multicast()), (".L2::cache_hint", op.hint())] {
        if operand.is_some() {
            name.push_str(modifier);
            let _ = write!(operands, ", ${next}");
            next += 1;
        }
    }
    guarded(*op, out, op.predicate(), &format!("{name} {operands};"))
}

fn group_product(op: nvvm::GroupMma<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    out.require(*op, Features::SM_90A)?;
    let [a, b, sum] = [op.a_type(), op.b_type(), op.sum_type()].map(nvvm::GroupElement::element);
    let mut numbers = vec![op.sum_scale().bits() as i64];
    if sum != Element::S32 {
        numbers.extend([op.a_sign(), op.b_sign()].map(|sign| if sign == FactorSign::Kept { 1 } else { -1 }));
    }
    if a.width() == 16 {
        numbers.extend(op.transposes().map(i64::from));
    }
    let mut read = vec![out.value(op.a()), out.value(op.b())];
    read.extend(numbers.iter().map(|&number| out.i32(number)));
    let whole = out.value(op.sum());
    let count = llvm::as_struct(op.cx, op.sum().ty()).map_or(0, |sum| sum.fields.len());
    let updated: Outputs = (0..count).map(|index| out.extract(whole, &[index as i64])).collect();

    let ending = match a {
        Element::B1 => ".and.popc",
        _ if op.overflow() == Some(Overflow::Saturates) => ".satfinite",
        _ => "",
    };
    let name = format!(
        "wgmma.mma_async.sync.aligned.{}.{}.{}.{}{ending}",
        op.shape().sizes(),
        sum.word(),
        a.word(),
        b.word()
    );
    let sums = numbered(0, count);
    let factors = numbered(2 * count, 2);
    let scale = 2 * count + 2;
    let rest: String = (1..numbers.len()).map(|index| format!(", ${}", scale + index)).collect();
    let text = &format!(
        "{{\n.reg .pred p;\nsetp.ne.b32 p, ${scale}, 0;\n{name} {{{sums}}}, {factors}, p{rest};\n}}\n"
    );
    let assembly = Assembly { text, updated: &updated, read: &read, ties_first: true, ..Assembly::default() };
    Ok(assembly.emit(*op, out)?.into_iter().collect())
}

/// Gives LLVM's numbers to `{$rw0}`, `{$w0}`, `{$r0}` and `%0`. `%tid.x` is a register, and stays.
fn renumber(op: nvvm::InlinePtx<'_>) -> Result<String> {
    let updated = op.updated().len();
    let written = op.written().len();
    let source = op.cx[op.text()].to_str_lossy();
    let groups =
        [("{$rw", 0, updated), ("{$w", updated, written), ("{$r", updated + written, op.read().len())];
    let mut text = String::new();
    let mut rest = &*source;
    while let Some(next) = rest.chars().next() {
        let named = groups.iter().find_map(|&(opening, first, count)| {
            let inside = rest.strip_prefix(opening)?;
            let (digits, after) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit())?);
            Some((opening, digits.parse::<usize>().ok()?, first, count, after.strip_prefix('}')?))
        });
        if let Some((opening, index, first, count, after)) = named {
            ensure!(index < count, op, "names {opening}{index}}}, but has only {count} such operands");
            let _ = write!(text, "${}", first + index);
            rest = after;
        } else {
            rest = &rest[next.len_utf8()..];
            text.push(if next == '%' && rest.starts_with(|c: char| c.is_ascii_digit()) { '$' } else { next });
        }
    }
    Ok(text)
}

fn users_ptx(op: nvvm::InlinePtx<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let text = &renumber(op)?;
    let updated = &out.values(op.updated());
    let read = &out.values(op.read());
    let written = &out.convert_types(op.written())?;
    let predicate = op.predicate().map(|predicate| out.value(predicate));
    let reach = if op.clobbers_memory() { Reach::Memory } else { Reach::Effects };
    let whole =
        Assembly { text, updated, written, read, predicate, reach, ..Assembly::default() }.emit(*op, out)?;
    let mut results: Outputs = match (whole, updated.len() + written.len()) {
        (Some(whole), count @ 2..) => (0..count).map(|index| out.extract(whole, &[index as i64])).collect(),
        _ => whole.into_iter().collect(),
    };
    // Later uses of an updated operand see its new value, which must therefore dominate them all.
    let is_local = op
        .updated()
        .iter()
        .all(|value| value.block().map(|block| block.id) == op.block().map(|block| block.id));
    ensure!(is_local, op, "can only update values that are defined in its own block");
    out.bind(op.updated(), &results[..updated.len()]);
    results.drain(..updated.len());
    Ok(results)
}
