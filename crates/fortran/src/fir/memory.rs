//! Variables: their storage, their components, and reading and writing them.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Dims, Name, Op, Result, Slot, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::attrs::Variable;
use super::types::{self, ADDRESS, Record};
use super::{Word, operand};
use crate::cuf::Memory;

/// Stands in `field_indices` for the next operand.
pub const BY_OPERAND: i64 = i32::MIN as i64;

const ON_HEAP: &[ValueDef] = &[ValueDef::one(
    "result",
    Derived(Slot::Prop(0), |cx, ty| Some(cx.dialect_type(&types::HEAP, &[ty], &[], &[]))),
)];

ops! {
    /// The row says whether the memory is on the heap.
    Allocation: bool = [
        ALLOCA = "fir.alloca", false;
        ALLOCMEM = "fir.allocmem", true, results: ON_HEAP, loose_props: &[Slot::Prop(Allocation::SLOT.pinned.0)];
    ] {
        operands { lengths: Many(ANY), sizes: Many(INDEX) }
        props { ty "in_type": One(AnyType), uniq_name: Maybe(Str), bindc_name: Maybe(Str), pinned: Flag(Unit) }
        results { result: One(Derived(ty, |cx, held| Some(types::reference(cx, held)))) }
        syntax: "{ty}{if lengths}({lengths} : {type lengths}){end}{if sizes}, {sizes}{end}{attrs}",
        effects: &[Allocates(result)],
    }

    Free = "fir.freemem" {
        operands { address: One(ADDRESS) }
        syntax: "{address}{attrs} : {type address}",
        effects: &[Frees(address)],
    }

    Load = "fir.load" {
        operands { address: One(ADDRESS) }
        props { groups "accessGroups": Maybe(Array), nontemporal: Flag(Unit), tbaa: Maybe(Array) }
        results { result: One(Derived(address, types::pointee)) }
        syntax: "{address}{attrs} : {type address}",
        milder_effects: |op| (!types::is_volatile(op.cx, Load(op).address().ty())).then_some(&[Reads(address)]),
    }

    Store = "fir.store" {
        operands { value: One(Derived(address, types::pointee)), address: One(ADDRESS) }
        props { groups "accessGroups": Maybe(Array), nontemporal: Flag(Unit), tbaa: Maybe(Array) }
        syntax: "{value} to {address}{attrs} : {type address}",
        effects: &[Writes(address)],
    }

    Prefetch = "fir.prefetch" {
        operands { address: One(ANY) }
        props { write "rw": Flag(Unit), data "cacheType": Flag(Unit), locality "localityHint": One(Int32) }
        syntax: "{address} {{{if write}write{else}read{end}, {if data}data{else}instruction{end}{@fir_locality locality} : {type address}",
    }

    CopyAll = "fir.copy" {
        operands { source: One(ADDRESS), target: One(ADDRESS) }
        props { no_overlap: Flag(Unit) }
        syntax: "{source} to {target}{if no_overlap} no_overlap{end}{attrs} : {type operands}",
    }

    /// Follows a call that returns an array or a derived type, and says where the result goes.
    SaveResult = "fir.save_result" {
        operands { value: One(ANY), address: One(ADDRESS), shape: Maybe(ANY), lengths: Many(ANY) }
        syntax: "{value} to {address}{if shape}({shape}){end}{if lengths} typeparams {lengths}{end}{attrs} : {type operands}",
    }

    ConvertCharacters = "fir.char_convert" {
        operands { source: One(ANY), count: One(ANY), target: One(ANY) }
        syntax: "{source} for {count} to {target}{attrs} : {type operands}",
    }

    /// Gives its operand a name. It has an effect, so that a debugger sees unused variables too.
    Declare = "fir.declare" {
        operands { memory: One(ANY), shape: Maybe(ANY), lengths: Many(ANY), scope: Maybe(ANY), storage: Maybe(ANY) }
        props {
            uniq_name: One(Str),
            fortran_attrs: Maybe(Variable),
            data_attr: Maybe(Memory),
            position "dummy_arg_no": Maybe(AnyAttr),
            storage_offset: Maybe(AnyAttr),
        }
        results { result: One(ANY) }
        syntax: "{memory}{if shape}({shape}){end}{if lengths} typeparams {lengths}{end}\
                 {if scope} dummy_scope {scope}{if position} arg {@fir_unsigned position}{end}{end}\
                 {if storage} storage({storage}[{@fir_unsigned storage_offset}]){end}{attrs} : {signature operands results}",
        effects: &[Writes(result)],
    }

    DummyScope = "fir.dummy_scope" {
        results { result: One(ANY) }
        syntax: "{attrs} : {type result}",
        effects: &[Writes(result)],
    }

    /// The address of a component or of an element. Subscripts start at 0.
    Coordinate = "fir.coordinate_of" {
        operands { base: One(ANY), indices: Many(ANY) }
        props { base_type "baseType": One(AnyType), fields "field_indices": Maybe(I32Array) }
        results { result: One(ADDRESS) }
        syntax: "{base}{@fir_path base_type fields}",
        effects: PURE,
    }

    Member: () = [
        FIELD_INDEX = "fir.field_index", ();
        LEN_PARAM_INDEX = "fir.len_param_index", (), results: &[ValueDef::one("result", Built(|cx| cx.dialect_type(&types::LEN, &[], &[], &[])))];
    ] {
        operands { lengths: Many(ANY) }
        props { member "field_id": One(Word), record "on_type": One(AnyType) }
        results { result: One(Built(|cx| cx.dialect_type(&types::FIELD, &[], &[], &[]))) }
        syntax: "{member}, {record}{if lengths}({lengths}) : {type lengths}{end}",
        effects: PURE,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "fir_path", parse: parse_path, print: print_path },
    Hook { name: "fir_unsigned", parse: parse_unsigned, print: print_unsigned },
    Hook { name: "fir_locality", parse: parse_locality, print: print_locality },
];

fn parse_unsigned<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let width = if slots[0] == Declare::SLOT.position.into() { 32 } else { 64 };
    let ty = p.cx.ty(lowtide_ir::TypeData::Int(width, lowtide_ir::Signedness::Unsigned));
    p.number(ty).map(|number| op.set_attr(slots[0], Some(number)))
}

fn print_unsigned<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.int(op.prop(slots[0]).and_then(|number| number.as_int(op.cx)).unwrap_or(0));
}

/// The end of the braces of `fir.prefetch`.
fn parse_locality<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    p.expect(b',').and_then(|()| p.expect_keyword("localityHint")).and_then(|()| p.expect(b'='))?;
    op.set_attr(Prefetch::SLOT.locality, Some(p.attr()?));
    p.expect(b'}')
}

fn print_locality<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.enclosed(", localityHint = ", "}", op.prop(Prefetch::SLOT.locality), Printer::attr);
}

/// Follows a path through a type. `component` is asked at each step for the position in the record, if it is in one.
fn follow(
    cx: &Context,
    base: Type,
    steps: usize,
    mut component: impl FnMut(usize, Option<Record<'_>>) -> Option<usize>,
) {
    let mut ty = types::referent(cx, base);
    for step in 0..steps {
        // Subscripts need not be counted, since only a component can follow them.
        let element = types::sizes_and_element(cx, ty).1;
        let record = Record::of(cx, element);
        let position = component(step, record);
        ty = record
            .zip(position)
            .and_then(|(record, at)| record.components.get(at).copied())
            .unwrap_or(element);
    }
}

fn parse_path<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let slot = Coordinate::SLOT;
    let mut names = Vec::<Option<Name>>::new();
    while p.eat(b',') {
        names.push(if p.peek() == b'%' {
            operand(p, op, slot.indices).map(|()| None)?
        } else {
            Some(cx.name(p.keyword()?))
        });
    }
    p.attr_dict(op)?;
    let signature = p.expect(b':').and_then(|()| p.signature())?;
    let Some(&base) = signature.inputs.first() else { bail!(op, "needs a type for its base") };
    op.set_operand_types(&signature.inputs);
    op.set_result_types(&signature.results);
    op.set(slot.base_type, base);

    let mut fields = Dims::from_elem(BY_OPERAND, names.len());
    follow(cx, base, names.len(), |step, record| {
        record?.position(cx, names[step]?).inspect(|&position| fields[step] = position as i64)
    });
    if let Some(missing) =
        names.iter().zip(&fields).find_map(|(name, &field)| name.filter(|_| field == BY_OPERAND))
    {
        bail!(op, "names the component '{}', which its base does not have", &cx[missing]);
    }
    op.set_attr(slot.fields, names.iter().any(Option::is_some).then(|| cx.dense_array(Type::I32, &fields)));
    Ok(())
}

fn print_path<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Coordinate(op);
    let fields = op.path();
    let mut indices = op.indices().iter();
    follow(op.cx, op.base().ty(), fields.len(), |step, record| {
        p.text(", ");
        let position = usize::try_from(fields[step]).ok();
        match record.zip(position).and_then(|(record, at)| record.names.get(at)?.as_str(op.cx)) {
            Some(name) => write!(p, "{name}"),
            None => p.list(indices.next(), Printer::value),
        }
        position
    });
    p.attr_dict(*op);
    p.text(" : ");
    p.signature(op.operands().types(), op.results().types());
}

impl Coordinate<'_> {
    /// For each step, the position of a component or [`BY_OPERAND`].
    pub fn path(self) -> Dims {
        self.fields().map_or_else(|| Dims::from_elem(BY_OPERAND, self.indices().len()), Dims::from)
    }
}

impl Declare<'_> {
    /// Whether another name may reach the same memory.
    pub fn may_alias(self) -> bool {
        self.storage().is_some()
            || self
                .fortran_attrs()
                .is_some_and(|attrs| attrs.intersects(Variable::TARGET | Variable::POINTER))
    }
}
