//! Lists such as `[0, %i, 4]`, held as an array of numbers in which `DYNAMIC` stands for the next operand.

use lowtide_ir::{DYNAMIC, Dims, Op, Result, Slot, Type, Value, ValueId, Values, ensure};
use lowtide_syntax::{Hook, OpState, Parser, Printer};
use smallvec::SmallVec;

/// `{@mixed_list operands numbers}`
pub(crate) static HOOKS: &[Hook] = &[Hook {
    name: "mixed_list",
    parse: |p, op, slots| parse_list(p, op, *b"[]", slots[0], slots[1]).map(drop),
    print: |p, op, slots| print_list(p, "[", "]", of(op, slots[0], slots[1])),
}];

#[derive(Clone, Copy, PartialEq)]
pub enum Mixed<'a> {
    Static(i64),
    Dynamic(Value<'a>),
}

pub type MixedList<'a> = SmallVec<[Mixed<'a>; 4]>;

impl Mixed<'_> {
    /// The number, if it is written in the list or is the value of a constant.
    pub fn constant(self) -> Option<i64> {
        match self {
            Self::Static(number) => Some(number),
            Self::Dynamic(value) => value.constant_int(),
        }
    }
}

pub fn zip<'a>(numbers: &[i64], values: Values<'a>) -> MixedList<'a> {
    let mut values = values.iter();
    let entry = |&number| match (number == DYNAMIC).then(|| values.next()).flatten() {
        Some(value) => Mixed::Dynamic(value),
        None => Mixed::Static(number),
    };
    numbers.iter().map(entry).collect()
}

/// The numbers and the operands that stand for a list.
pub fn unzip(list: &[Mixed<'_>]) -> (Dims, SmallVec<[ValueId; 4]>) {
    let mut values = SmallVec::new();
    let number = |entry: &Mixed<'_>| match *entry {
        Mixed::Static(number) => number,
        Mixed::Dynamic(value) => {
            values.push(value.id);
            DYNAMIC
        }
    };
    (list.iter().map(number).collect(), values)
}

/// The list that an operand group and an `I64Array` property make.
pub fn of(op: Op<'_>, operands: Slot, numbers: impl Into<Slot>) -> MixedList<'_> {
    let numbers = op.prop(numbers).and_then(|numbers| numbers.as_dense_array(op.cx, Type::I64));
    zip(numbers.unwrap_or_default(), op.group(operands))
}

/// Returns the length of the list.
pub fn parse_list<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    [open, close]: [u8; 2],
    operands: Slot,
    numbers: impl Into<Slot>,
) -> Result<usize> {
    let list: Dims = p.collect(open, close, |p| {
        if p.peek() == b'%' {
            op.operands_mut(operands).push(p.operand()?);
            return Ok(DYNAMIC);
        }
        if p.at_number() { p.integer() } else { Err(p.expected("a value or an integer")) }
    })?;
    op.set_attr(numbers, Some(p.cx.dense_array(Type::I64, &list)));
    Ok(list.len())
}

pub fn print_list(p: &mut Printer<'_>, open: &str, close: &str, list: MixedList<'_>) {
    p.enclosed(open, close, list, |p, entry| match entry {
        Mixed::Static(number) => p.int(number),
        Mixed::Dynamic(value) => p.value(value),
    });
}

/// Checks that the list has `length` entries, and an operand for each dynamic one.
pub fn verify(op: Op<'_>, what: &str, length: usize, numbers: &[i64], values: Values<'_>) -> Result<()> {
    ensure!(numbers.len() == length, op, "expected {length} {what} values, got {}", numbers.len());
    let dynamic = dynamic_count(numbers);
    ensure!(values.len() == dynamic, op, "expected {dynamic} dynamic {what} values, got {}", values.len());
    Ok(())
}

pub fn dynamic_count(numbers: &[i64]) -> usize {
    numbers.iter().filter(|&&number| number == DYNAMIC).count()
}
