//! The instructions that compute values and touch memory.

use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{Context, Name, Op, Result, Type, bail, ensure};
use lowtide_targets::llvm::{self, Blank, FastMath, GepIndex, NoWrap, Ordering, Overflow};
use smallvec::SmallVec;

use super::constants::{is_scalable, member_count};
use super::writer::{Bare, Emit, Operand, Quoted, Typed, Writer};
use super::{Rules, rules};
use crate::keywords::FAST_MATH;

pub static RULES: Rules = rules![
    llvm::Wrapping => |w, op: llvm::Wrapping<'_>| int_binary(w, *op, op.overflow()),
    llvm::Dividing => |w, op: llvm::Dividing<'_>| int_binary(w, *op, op.exact().then_some("exact ")),
    llvm::Or => |w, op: llvm::Or<'_>| int_binary(w, *op, op.disjoint().then_some("disjoint ")),
    llvm::IntBinary => |w, op| int_binary(w, op, ""),
    llvm::FloatBinary => float_binary,
    llvm::FNeg => negate,
    llvm::ICmp => compare_ints,
    llvm::FCmp => compare_floats,
    llvm::Select => select,
    llvm::Freeze => freeze,
    llvm::Cast => |w, op| cast(w, op, ""),
    llvm::UnsignedCast => |w, op: llvm::UnsignedCast<'_>| cast(w, *op, op.non_negative().then_some("nneg ")),
    llvm::Trunc => |w, op: llvm::Trunc<'_>| cast(w, *op, op.overflow()),
    llvm::IntToPtr => |w, op| cast(w, op, ""),
    llvm::AddrSpaceCast => |w, op| cast(w, op, ""),
    llvm::ExtractElement => extract_element,
    llvm::InsertElement => insert_element,
    llvm::ShuffleVector => shuffle,
    llvm::ExtractValue => extract_value,
    llvm::InsertValue => insert_value,
    llvm::Alloca => alloca,
    llvm::GetElementPtr => address,
    llvm::Load => load,
    llvm::Store => store,
    llvm::AtomicRmw => update,
    llvm::CmpXchg => exchange,
    llvm::Fence => fence,
    llvm::VaArg => va_arg,
];

/// Unless the op folds, starts its instruction, writes the parts and ends the line.
macro_rules! instruction {
    ($w:ident, $op:expr, $folded:expr, $($part:expr),+) => {{
        match $folded {
            Some(operand) => $w.set($op.results().at(0), operand),
            None => {
                $w.define($op.into());
                emit!($w, $($part),+);
                $w.end($op.into());
            }
        }
        Ok(())
    }};
}

// Each flag is followed by a space.
impl Emit for FastMath {
    #[inline]
    fn emit(mut self, w: &mut Writer<'_>) {
        for (flag, word) in FAST_MATH {
            if self.contains(flag) {
                self.remove(flag);
                emit!(w, word, " ");
            }
        }
    }
}

impl Emit for Overflow {
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, self.contains(Self::NUW).then_some("nuw "), self.contains(Self::NSW).then_some("nsw "));
    }
}

impl Emit for NoWrap {
    fn emit(self, w: &mut Writer<'_>) {
        let signed = if self.contains(Self::INBOUNDS) { "inbounds " } else { "nusw " };
        emit!(w, self.contains(Self::NUSW).then_some(signed), self.contains(Self::NUW).then_some("nuw "));
    }
}

/// `, 1, 2`
struct Each<I>(I);

impl<I: Iterator<Item: Emit>> Emit for Each<I> {
    fn emit(self, w: &mut Writer<'_>) {
        self.0.for_each(|item| emit!(w, ", ", item));
    }
}

/// ` syncscope("agent") acquire`, or nothing for an access that is not atomic.
struct Atomic(Option<Name>, Ordering);

impl Emit for Atomic {
    fn emit(self, w: &mut Writer<'_>) {
        if self.1 != Ordering::NotAtomic {
            let scope = self.0.map(|name| &w.cx[name]).filter(|name| !name.is_empty());
            emit!(w, scope.map(|name| (" syncscope(", Quoted(name), ")")), " ", self.1.word());
        }
    }
}

fn opcode(op: Op<'_>) -> &'static str {
    &op.def().name["llvm.".len()..]
}

/// LLVM only allows fast-math flags on an instruction whose result is made of floats.
pub fn flags_for(cx: &Context, ty: Option<Type>, flags: FastMath) -> Option<FastMath> {
    let ty = ty.filter(|_| !flags.is_empty())?;
    let fields = llvm::as_struct(cx, ty)
        .filter(|structure| structure.name.is_none())
        .map(|structure| structure.fields);
    let uniform =
        fields.and_then(|fields| fields.first().filter(|first| fields.iter().all(|field| field == *first)));
    llvm::is_float(cx, llvm::flatten(cx, *uniform.unwrap_or(&ty)).0).then_some(flags)
}

fn pair(w: &Writer<'_>, op: Op<'_>) -> [Typed; 2] {
    [0, 1].map(|index| w.get(op.operands().at(index)))
}

fn int_binary(w: &mut Writer<'_>, op: Op<'_>, flags: impl Emit) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, op);
    let folded = w.fold_lanes(lhs.0, inputs, |w, ty, [lhs, rhs]| {
        w.fold_int(*op.def().row::<IntOp>()?, ty, lhs.1, rhs.1)
    });
    instruction!(w, op, folded, opcode(op), " ", flags, lhs, ", ", Bare(rhs))
}

fn float_binary(w: &mut Writer<'_>, op: llvm::FloatBinary<'_>) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, *op);
    let folded =
        w.fold_lanes(lhs.0, inputs, |w, _, [lhs, rhs]| w.fold_float(*op.def().row::<FloatOp>()?, lhs, rhs));
    instruction!(w, op, folded, opcode(*op), " ", op.fastmath(), lhs, ", ", Bare(rhs))
}

fn negate(w: &mut Writer<'_>, op: llvm::FNeg<'_>) -> Result<()> {
    let input = w.get(op.operand());
    let folded = w.fold_lanes(input.0, [input], |w, _, [input]| w.fold_negation(input));
    instruction!(w, op, folded, "fneg ", op.fastmath(), input)
}

fn compare_ints(w: &mut Writer<'_>, op: llvm::ICmp<'_>) -> Result<()> {
    let (inputs @ [lhs, rhs], predicate) = (pair(w, *op), op.predicate());
    let folded =
        w.fold_lanes(op.result().ty(), inputs, |w, _, [a, b]| w.fold_int_comparison(predicate, a, b));
    instruction!(w, op, folded, "icmp ", predicate.word(), " ", lhs, ", ", Bare(rhs))
}

fn compare_floats(w: &mut Writer<'_>, op: llvm::FCmp<'_>) -> Result<()> {
    let (inputs @ [lhs, rhs], predicate) = (pair(w, *op), op.predicate());
    let folded =
        w.fold_lanes(op.result().ty(), inputs, |w, _, [a, b]| w.fold_float_comparison(predicate, a, b));
    instruction!(w, op, folded, "fcmp ", op.fastmath(), predicate.word(), " ", lhs, ", ", Bare(rhs))
}

fn select(w: &mut Writer<'_>, op: llvm::Select<'_>) -> Result<()> {
    let inputs @ [condition, if_true, if_false] =
        [op.condition(), op.if_true(), op.if_false()].map(|value| w.get(value));
    let (cx, ty) = (op.cx, if_true.0);
    ensure!(
        condition.0 == Type::I1 || condition.0.shape(cx) == ty.shape(cx),
        op,
        "needs one condition for each lane"
    );
    let choose = |_: &mut Writer<'_>, _, [condition, if_true, if_false]: [Typed; 3]| match condition.1 {
        Operand::Bits(bit) => Some(if bit == 1 { if_true.1 } else { if_false.1 }),
        _ => None,
    };
    let folded = w.fold_lanes(if condition.0 == Type::I1 { Type::I1 } else { ty }, inputs, choose);
    instruction!(
        w,
        op,
        folded,
        "select ",
        flags_for(cx, Some(ty), op.fastmath()),
        condition,
        ", ",
        if_true,
        ", ",
        if_false
    )
}

fn freeze(w: &mut Writer<'_>, op: llvm::Freeze<'_>) -> Result<()> {
    instruction!(w, op, None, "freeze ", op.input())
}

fn is_valid_cast(w: &Writer<'_>, opcode: &str, from: Type, to: Type) -> bool {
    let cx = w.cx;
    let [from_width, to_width] = [from, to].map(|ty| ty.element(cx).bit_width(cx));
    let same_lanes = from.shape(cx) == to.shape(cx);
    is_scalable(cx, from) == is_scalable(cx, to)
        && match opcode {
            "bitcast" => w.module.layout.bits(cx, from) == w.module.layout.bits(cx, to),
            "trunc" | "fptrunc" => same_lanes && to_width < from_width,
            "fpext" => same_lanes && to_width > from_width,
            _ => same_lanes,
        }
}

fn cast(w: &mut Writer<'_>, op: Op<'_>, flags: impl Emit) -> Result<()> {
    let (cx, input, to, opcode) = (op.cx, w.get(op.operands().at(0)), op.results().at(0).ty(), opcode(op));
    ensure!(
        input.0 == to || is_valid_cast(w, opcode, input.0, to),
        op,
        "cannot cast '{}' to '{}'",
        input.0.show(cx),
        to.show(cx)
    );
    let folded = match input.1 {
        Operand::Wide(local) => Some(Operand::Local(local)),
        _ => w.fold_cast(opcode, input, to),
    };
    instruction!(w, op, folded, opcode, " ", flags, input, " to ", to)
}

impl Writer<'_> {
    /// A cast that no op stands for, with the location of `op`.
    pub fn cast(&mut self, op: Op<'_>, opcode: &'static str, input: Typed, to: Type) -> Operand {
        self.fold_cast(opcode, input, to).unwrap_or_else(|| {
            let result = self.start();
            emit!(self, opcode, " ", input, " to ", to);
            self.end_plain(op);
            result
        })
    }

    /// Zero-extends or cuts an integer, moves a pointer to another space, or else keeps the bits.
    pub fn convert(&mut self, op: Op<'_>, input: Typed, to: Type) -> Operand {
        let (cx, from) = (self.cx, input.0);
        let opcode = match (
            from.int_width(cx),
            to.int_width(cx),
            llvm::is_pointer(cx, from),
            llvm::is_pointer(cx, to),
        ) {
            (Some(from), Some(to), ..) if from < to => "zext",
            (Some(_), Some(_), ..) => "trunc",
            (.., true, true) => "addrspacecast",
            (_, Some(_), true, _) => "ptrtoint",
            (Some(_), .., true) => "inttoptr",
            _ => "bitcast",
        };
        if from != to && !is_valid_cast(self, opcode, from, to) {
            self.fail(format_args!("has '{}' where LLVM has '{}'", to.show(cx), from.show(cx)));
            return Operand::Blank(Blank::Poison);
        }
        self.cast(op, opcode, input, to)
    }

    pub fn fence(&mut self, op: Op<'_>, scope: Option<Name>, ordering: Ordering) {
        emit!(self, "  fence", Atomic(scope, ordering));
        self.end(op);
    }

    /// The alignment that is given, or else the one that LLVM would work out.
    fn alignment(&self, op: Op<'_>, ty: Type, given: Option<i64>) -> Result<u64> {
        match given.filter(|&bytes| bytes != 0) {
            Some(bytes) => check_alignment(op, bytes),
            None => Ok(self.sized(op, ty, self.module.layout.alignment(op.cx, ty))?),
        }
    }

    fn sized(&self, op: Op<'_>, ty: Type, alignment: Option<u64>) -> Result<u64> {
        let is_opaque = ty.as_dialect(op.cx, &llvm::TARGET_TYPE).is_some();
        match alignment.or(is_opaque.then_some(8)) {
            Some(bytes) => Ok(bytes),
            None => bail!(op, "uses the type '{}', which has no size in LLVM", ty.show(op.cx)),
        }
    }

    fn atomic_alignment(&self, op: Op<'_>, ty: Type, given: Option<i64>) -> Result<u64> {
        let bytes = self.module.layout.bits(op.cx, ty).unwrap_or_default() / 8;
        ensure!(bytes.is_power_of_two(), op, "cannot access '{}' atomically", ty.show(op.cx));
        self.alignment(op, ty, given.filter(|&bytes| bytes != 0).or(Some(bytes as i64)))
    }
}

pub fn check_alignment(op: Op<'_>, bytes: i64) -> Result<u64> {
    let is_valid = (bytes as u64).is_power_of_two() && (1..=1 << 32).contains(&bytes);
    ensure!(is_valid, op, "needs an alignment that is a power of two of at most 2^32, not {bytes}");
    Ok(bytes as u64)
}

/// A constant lane, or `Err` for one past the end.
fn lane_at(w: &Writer<'_>, vector: Type, position: Typed) -> Option<Result<i64, Operand>> {
    let Operand::Bits(lane) = position.1 else { return None };
    let count = member_count(w.cx, vector).filter(|_| !is_scalable(w.cx, vector))?;
    Some(if lane < count { Ok(lane as i64) } else { Err(Operand::Blank(Blank::Poison)) })
}

fn extract_element(w: &mut Writer<'_>, op: llvm::ExtractElement<'_>) -> Result<()> {
    let [vector, position] = pair(w, *op);
    let lane = vector.1.is_constant().then(|| lane_at(w, vector.0, position)).flatten();
    let folded = lane.and_then(|lane| lane.map_or_else(Some, |lane| w.fold_extraction(vector, &[lane])));
    instruction!(w, op, folded, "extractelement ", vector, ", ", position)
}

fn insert_element(w: &mut Writer<'_>, op: llvm::InsertElement<'_>) -> Result<()> {
    let ([vector, value], position) = (pair(w, *op), w.get(op.position()));
    let lane =
        (vector.1.is_constant() && value.1.is_constant()).then(|| lane_at(w, vector.0, position)).flatten();
    let folded =
        lane.and_then(|lane| lane.map_or_else(Some, |lane| w.fold_insertion(vector, &[lane], value.1)));
    instruction!(w, op, folded, "insertelement ", vector, ", ", value, ", ", position)
}

fn shuffle(w: &mut Writer<'_>, op: llvm::ShuffleVector<'_>) -> Result<()> {
    let (cx, [first, second], mask, ty) = (op.cx, pair(w, *op), op.mask(), op.result().ty());
    let lanes = 2 * member_count(cx, first.0).unwrap_or_default() as i64;
    ensure!(mask.iter().all(|&lane| lane < lanes), op, "selects a lane that its operands do not have");
    let fits = ty.shape(cx) == [mask.len() as i64] && ty.element(cx) == first.0.element(cx);
    ensure!(fits, op, "needs a result with one lane for each entry of its mask");
    let folded = w.fold_shuffle(first, second, mask);
    let lane =
        |&lane: &i64| if lane < 0 { Operand::Blank(Blank::Poison) } else { Operand::Bits(lane as u64) };
    let mask = Typed(ty.with_element(cx, Type::I32), w.aggregate(mask.iter().map(lane).collect()));
    instruction!(w, op, folded, "shufflevector ", first, ", ", second, ", ", mask)
}

fn extract_value(w: &mut Writer<'_>, op: llvm::ExtractValue<'_>) -> Result<()> {
    let (whole, position) = (w.get(op.container()), op.position());
    let folded = if position.is_empty() { Some(whole.1) } else { w.fold_extraction(whole, position) };
    instruction!(w, op, folded, "extractvalue ", whole, Each(position.iter().copied()))
}

fn insert_value(w: &mut Writer<'_>, op: llvm::InsertValue<'_>) -> Result<()> {
    let ([whole, value], position) = (pair(w, *op), op.position());
    let folded = w.fold_insertion(whole, position, value.1);
    instruction!(w, op, folded, "insertvalue ", whole, ", ", value, Each(position.iter().copied()))
}

fn alloca(w: &mut Writer<'_>, op: llvm::Alloca<'_>) -> Result<()> {
    let (cx, ty, count, module) = (op.cx, op.element(), w.get(op.count()), w.module);
    let preferred = w.sized(*op, ty, module.layout.preferred_alignment(cx, ty))?;
    let alignment = if op.alignment() == 0 { preferred } else { check_alignment(*op, op.alignment())? };
    // AMD's back end takes stack slots in one address space only.
    let written = llvm::address_space(cx, op.result().ty()).unwrap_or_default();
    let space = if written == 0 && module.triple.starts_with("amdgcn") {
        module.layout.alloca_space
    } else {
        written
    };
    let slot = w.start();
    let count = (count != Typed(Type::I32, Operand::Bits(1))).then_some((", ", count));
    emit!(w, "alloca ", op.inalloca().then_some("inalloca "), ty, count, ", align ", alignment);
    emit!(w, (space != 0).then_some((", addrspace(", space, ")")));
    w.end(*op);
    let address = w.cast(*op, "addrspacecast", Typed(llvm::pointer(cx, space), slot), op.result().ty());
    w.set(op.result(), address);
    Ok(())
}

fn address(w: &mut Writer<'_>, op: llvm::GetElementPtr<'_>) -> Result<()> {
    let (cx, base, element) = (op.cx, w.get(op.base()), op.element());
    let index = |index| match index {
        GepIndex::Constant(index) => Typed(Type::I32, Operand::Bits((index as u32).into())),
        GepIndex::Dynamic(value) => w.get(value),
    };
    let indices: SmallVec<[Typed; 4]> = op.indices().map(index).collect();
    if element.bit_width(cx).is_none() && !indices.is_empty() {
        w.sized(*op, element, w.module.layout.alignment(cx, element))?;
    }
    let mut shapes =
        op.operands().types().map(|ty| ty.shape(cx)).filter(|shape| !shape.is_empty()).peekable();
    let (ty, is_scalar) = (op.result().ty(), shapes.peek().is_none());
    let fits = if is_scalar {
        ty == base.0
    } else {
        ty.element(cx) == base.0.element(cx) && shapes.all(|shape| shape == ty.shape(cx))
    };
    ensure!(fits, op, "needs a result with the address space of its base and the lanes of its operands");
    let folded = w.fold_address(element, base, &indices, op.no_wrap());
    instruction!(
        w,
        op,
        folded,
        "getelementptr ",
        op.no_wrap(),
        element,
        ", ",
        base,
        Each(indices.into_iter())
    )
}

fn access_words(ordering: Ordering, volatile: bool) -> impl Emit {
    ((ordering != Ordering::NotAtomic).then_some("atomic "), volatile.then_some("volatile "))
}

fn load(w: &mut Writer<'_>, op: llvm::Load<'_>) -> Result<()> {
    let (ty, ordering) = (op.result().ty(), op.ordering());
    let ending = (Atomic(op.syncscope(), ordering), ", align ", w.alignment(*op, ty, op.alignment())?);
    instruction!(w, op, None, "load ", access_words(ordering, op.volatile()), ty, ", ", op.address(), ending)
}

fn store(w: &mut Writer<'_>, op: llvm::Store<'_>) -> Result<()> {
    let (value, ordering) = (op.value(), op.ordering());
    let ending =
        (Atomic(op.syncscope(), ordering), ", align ", w.alignment(*op, value.ty(), op.alignment())?);
    instruction!(
        w,
        op,
        None,
        "store ",
        access_words(ordering, op.volatile()),
        value,
        ", ",
        op.address(),
        ending
    )
}

fn update(w: &mut Writer<'_>, op: llvm::AtomicRmw<'_>) -> Result<()> {
    let opening =
        ("atomicrmw ", op.volatile().then_some("volatile "), op.operation().word().trim_start_matches('_'));
    let alignment = w.atomic_alignment(*op, op.value().ty(), op.alignment())?;
    let ending = (Atomic(op.syncscope(), op.ordering()), ", align ", alignment);
    instruction!(w, op, None, opening, " ", op.address(), ", ", op.value(), ending)
}

fn exchange(w: &mut Writer<'_>, op: llvm::CmpXchg<'_>) -> Result<()> {
    let opening = ("cmpxchg ", op.weak().then_some("weak "), op.volatile().then_some("volatile "));
    let orderings = (Atomic(op.syncscope(), op.success()), Atomic(None, op.failure()));
    let ending = (orderings, ", align ", w.atomic_alignment(*op, op.value().ty(), op.alignment())?);
    instruction!(w, op, None, opening, op.address(), ", ", op.expected(), ", ", op.value(), ending)
}

fn fence(w: &mut Writer<'_>, op: llvm::Fence<'_>) -> Result<()> {
    w.fence(*op, op.syncscope(), op.ordering());
    Ok(())
}

fn va_arg(w: &mut Writer<'_>, op: llvm::VaArg<'_>) -> Result<()> {
    instruction!(w, op, None, "va_arg ", op.list(), ", ", op.result().ty())
}
