//! Stack allocation, addresses, loads, stores and atomics.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Dims, Op, Result, Slot, Type, Value};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::*;

/// Stands in `rawConstantIndices` for the next operand.
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;

/// MLIR keeps a constant index in 29 bits.
pub fn fits_constant_index(index: i64) -> bool {
    (-(1 << 28)..1 << 28).contains(&index)
}

const EXCHANGEABLE: Constraint =
    Is("a signless integer or an LLVM pointer", |cx, ty| ty.is_signless(cx) || is_pointer(cx, ty));

ops! {
    /// An alignment of 0 is no alignment.
    Alloca = "llvm.alloca" {
        operands { count: One(SIGNLESS_INT) }
        props { alignment: Implied(ByteAlignment), element "elem_type": One(AnyType), inalloca: Flag(Unit) }
        results { result: One(POINTER) }
        syntax: "{if inalloca} inalloca{end} {count} x {element}{attrs} : {signature count result}",
        effects: &[Allocates(result)],
    }

    GetElementPtr = "llvm.getelementptr" {
        operands { base: One(POINTERS), dynamic: Many(INTS) }
        props {
            constant "rawConstantIndices": One(I32Array),
            element "elem_type": One(AnyType),
            no_wrap "noWrapFlags": Defaulted(NoWrap),
            in_range "inrange": Maybe(ConstantRange<'static>),
        }
        results { result: One(POINTERS) }
        syntax: "{if no_wrap} {no_wrap}{end}{if in_range} inrange {in_range}{end} {base}[{@gep_indices constant}]{attrs} \
                 : {signature operands results}, {element}",
        effects: PURE,
        later_props: &[in_range],
        verify: indices_lead_somewhere,
        fold: fold_zero_offset,
    }

    Load = "llvm.load" {
        operands { address: One(POINTER) }
        props {
            alignment: Maybe(ByteAlignment),
            volatile "volatile_": Flag(Unit),
            nontemporal: Flag(Unit),
            invariant: Flag(Unit),
            invariant_group "invariantGroup": Flag(Unit),
            ordering: Defaulted(Ordering),
            syncscope: Maybe(SyncScope),
            dereferenceable: Maybe(Dereferenceable<'static>),
            noundef: Flag(Unit),
            range: Maybe(ConstantRange<'static>),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        results { result: One(LOADABLE) }
        syntax: "{if volatile} volatile{end} {address}\
                 {if ordering} atomic{if syncscope} syncscope({syncscope}){end} {ordering}{end}\
                 {if invariant} invariant{end}{if invariant_group} invariant_group{end}\
                 {any}{if dereferenceable} dereferenceable{dereferenceable}{end}{if noundef} noundef{end}\
                 {if range} range{range}{end}{end}{attrs} : {type address} -> {type result}",
        milder_effects: |op| is_plain(Load(op).volatile(), Load(op).ordering()).then_some(&[Reads(address)]),
        later_props: &[noundef, range],
        verify: verify_load,
    }

    Store = "llvm.store" {
        operands { value: One(LOADABLE), address: One(POINTER) }
        props {
            alignment: Maybe(ByteAlignment),
            volatile "volatile_": Flag(Unit),
            nontemporal: Flag(Unit),
            invariant_group "invariantGroup": Flag(Unit),
            ordering: Defaulted(Ordering),
            syncscope: Maybe(SyncScope),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        syntax: "{if volatile} volatile{end} {value}, {address}\
                 {if ordering} atomic{if syncscope} syncscope({syncscope}){end} {ordering}{end}\
                 {if invariant_group} invariant_group{end}{attrs} : {type value}, {type address}",
        milder_effects: |op| is_plain(Store(op).volatile(), Store(op).ordering()).then_some(&[Writes(address)]),
        verify: |op: Store<'_>| check_ordering(*op, op.value().ty(), op.ordering(), Ordering::Acquire),
    }

    AtomicRmw = "llvm.atomicrmw" {
        operands { address: One(POINTER), value: One(VALUE) }
        props {
            operation "bin_op": One(AtomicOp),
            ordering: One(Ordering),
            syncscope: Maybe(SyncScope),
            alignment: Maybe(ByteAlignment),
            volatile "volatile_": Flag(Unit),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
            ignore_denormal_mode: Flag(Unit),
        }
        results { result: One(SameAs(value)) }
        syntax: "{any}{if volatile} volatile{end}{if ignore_denormal_mode} ignore_denormal_mode{end}{end} \
                 {operation} {address}, {value}{if syncscope} syncscope({syncscope}){end} \
                 {ordering}{attrs} : {type address}, {type value}",
        later_props: &[ignore_denormal_mode],
        verify: verify_update,
    }

    /// Gives the value that was found, and whether it was the expected one.
    CmpXchg = "llvm.cmpxchg" {
        operands { address: One(POINTER), expected: One(SameAs(value)), value: One(EXCHANGEABLE) }
        props {
            success "success_ordering": One(Ordering),
            failure "failure_ordering": One(Ordering),
            syncscope: Maybe(SyncScope),
            alignment: Maybe(ByteAlignment),
            weak: Flag(Unit),
            volatile "volatile_": Flag(Unit),
            access_groups: Maybe(AccessGroups),
            alias_scopes: Maybe(AliasScopes),
            noalias_scopes: Maybe(NoAliasScopes),
            tbaa: Maybe(TbaaTags),
        }
        results { result: One(Derived(value, |cx, ty| Some(structure(cx, &[ty, Type::I1])))) }
        syntax: "{if weak} weak{end}{if volatile} volatile{end} {address}, {expected}, {value}\
                 {if syncscope} syncscope({syncscope}){end} {success} {failure}{attrs} : {type address}, {type value}",
        verify: verify_exchange,
    }

    Fence = "llvm.fence" {
        props { ordering: One(Ordering), syncscope: Maybe(SyncScope) }
        syntax: "{if syncscope} syncscope({syncscope}){end} {ordering}{attrs}",
        verify: |op: Fence<'_>| at_least(*op, op.ordering(), Ordering::Acquire),
    }

    VaArg = "llvm.va_arg" {
        operands { list: One(POINTER) }
        results { result: One(VALUE) }
        syntax: "{list}{attrs} : {signature list result}",
    }
}

/// One index of a `getelementptr`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum GepIndex<V> {
    Constant(i32),
    Dynamic(V),
}

impl<'a> GetElementPtr<'a> {
    pub fn indices(self) -> impl Iterator<Item = GepIndex<Value<'a>>> {
        let mut dynamic = self.dynamic().iter();
        self.constant().iter().map_while(move |&index| match index {
            DYNAMIC_INDEX => dynamic.next().map(GepIndex::Dynamic),
            _ => Some(GepIndex::Constant(index as i32)),
        })
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "gep_indices", parse: parse_indices, print: print_indices }];

fn parse_indices<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let mut indices = Dims::new();
    if p.peek() != b']' {
        p.separated(|p| {
            if p.peek() == b'%' {
                op.operands_mut(GetElementPtr::SLOT.dynamic).push(p.operand()?);
                indices.push(DYNAMIC_INDEX);
            } else {
                indices.push(p.integer::<i32>()?.into());
            }
            Ok(())
        })?;
    }
    op.set(GetElementPtr::SLOT.constant, &indices);
    Ok(())
}

fn print_indices<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.list(GetElementPtr(op).indices(), |p, index| match index {
        GepIndex::Constant(index) => p.int(index),
        GepIndex::Dynamic(value) => p.value(value),
    });
}

fn indices_lead_somewhere(op: GetElementPtr<'_>) -> Result<()> {
    let cx = op.cx;
    let wanted = op.constant().iter().filter(|&&index| index == DYNAMIC_INDEX).count();
    ensure!(op.dynamic().len() == wanted, op, "needs {wanted} operands for its 'rawConstantIndices'");
    ensure!(
        op.no_wrap() & NoWrap::INBOUNDS != NoWrap::INBOUNDS_ONLY,
        op,
        "cannot use 'inboundsFlag' by itself"
    );
    let mut ty = op.element();
    for (position, index) in op.indices().enumerate().skip(1) {
        ty = match (as_struct(cx, ty), index) {
            (Some(_), GepIndex::Constant(field)) => member(cx, ty, field.into())
                .ok_or_else(|| op.error(format_args!("has no field {field} in '{}'", ty.show(cx))))?,
            (Some(_), _) => bail!(op, "needs a constant for index #{position}, which selects a field"),
            _ if ty.is_vector(cx) => ty.element(cx),
            _ => match as_array(cx, ty) {
                Some((_, element)) => element,
                None => bail!(op, "cannot apply index #{position} to '{}'", ty.show(cx)),
            },
        };
    }
    Ok(())
}

fn fold_zero_offset(op: GetElementPtr<'_>) -> Option<Folded> {
    let is_zero = match (op.constant(), op.dynamic().get(0)) {
        ([0], _) => true,
        ([_], Some(index)) => index.constant_int() == Some(0),
        _ => false,
    };
    (is_zero && op.base().ty() == op.result().ty()).then(|| op.base().into())
}

fn is_plain(volatile: bool, ordering: Ordering) -> bool {
    !volatile && matches!(ordering, Ordering::NotAtomic | Ordering::Unordered)
}

fn is_atomic_type(cx: &Context, ty: Type) -> bool {
    let has_whole_bytes = ty.bit_width(cx).is_none_or(|width| width >= 8 && width.is_power_of_two());
    has_whole_bytes && (ty.is_int(cx) || is_pointer(cx, ty) || is_float(cx, ty))
}

fn check_atomic_type(op: Op<'_>, ty: Type) -> Result<()> {
    ensure!(is_atomic_type(op.cx, ty), op, "cannot access '{}' atomically", ty.show(op.cx));
    Ok(())
}

fn at_least(op: Op<'_>, ordering: Ordering, weakest: Ordering) -> Result<()> {
    ensure!(ordering.bits() >= weakest.bits(), op, "cannot have the ordering '{}'", ordering.word());
    Ok(())
}

fn check_ordering(op: Op<'_>, ty: Type, ordering: Ordering, refused: Ordering) -> Result<()> {
    if ordering == Ordering::NotAtomic {
        ensure!(op.attr_of::<SyncScope>().is_none(), op, "has a syncscope, but is not atomic");
        return Ok(());
    }
    check_atomic_type(op, ty)?;
    ensure!(
        ordering != refused && ordering != Ordering::AcqRel,
        op,
        "cannot have the ordering '{}'",
        ordering.word()
    );
    ensure!(op.attr_of::<ByteAlignment>().is_some(), op, "is atomic, so it needs an alignment");
    Ok(())
}

fn verify_load(op: Load<'_>) -> Result<()> {
    let ty = op.result().ty();
    ensure!(
        op.dereferenceable().is_none() || is_pointer(op.cx, ty),
        op,
        "is dereferenceable, so it must load a pointer"
    );
    let fits = |range: ConstantRange<'_>| {
        ty.element(op.cx).int_width(op.cx) == Some(range.width()) && range.lower() != range.upper()
    };
    ensure!(
        op.range().is_none_or(fits),
        op,
        "needs a range of its own integer type, with bounds that differ"
    );
    check_ordering(*op, ty, op.ordering(), Ordering::Release)
}

fn verify_update(op: AtomicRmw<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.value().ty();
    let operation = op.operation();
    let fits = match operation {
        AtomicOp::Xchg => is_atomic_type(cx, ty),
        _ if operation.is_float() => {
            is_float(cx, lane_type(cx, ty)) && ty.as_vector(cx).is_none_or(|vector| vector.scalable == 0)
        }
        _ => matches!(ty.int_width(cx), Some(8 | 16 | 32 | 64)),
    };
    ensure!(fits, op, "cannot apply '{}' to '{}'", operation.word(), ty.show(cx));
    at_least(*op, op.ordering(), Ordering::Monotonic)
}

fn verify_exchange(op: CmpXchg<'_>) -> Result<()> {
    check_atomic_type(*op, op.value().ty())?;
    at_least(*op, op.success(), Ordering::Monotonic)?;
    let releases = matches!(op.failure(), Ordering::Release | Ordering::AcqRel);
    ensure!(!releases, op, "cannot have the ordering '{}' on failure", op.failure().word());
    at_least(*op, op.failure(), Ordering::Monotonic)
}
