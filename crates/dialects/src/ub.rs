//! The ub dialect: values and places that a correct program never uses.

use lowtide_ir::def::*;
use lowtide_ir::{Builder, Traits, Type, ValueId};
use lowtide_syntax::{Dialect, Hook};

pub(crate) static DIALECT: Dialect =
    Dialect { name: "ub", ops: &[OPS], records: &[PoisonValue::DEF], hooks: &[HOOKS], ..Dialect::EMPTY };

records! {
    PoisonValue = "ub.poison" {}
}

ops! {
    Poison = "ub.poison" {
        props { value: Maybe(PoisonValue<'static>) }
        results { result: One(ANY) }
        syntax: "{attrs}{@poison_value value} : {type result}",
        traits: Traits::CONSTANT,
        effects: PURE,
        fold: |op: Poison<'_>| Some(PoisonValue::build(op.cx).finish().into()),
    }

    Unreachable = "ub.unreachable" {
        syntax: "{attrs}",
        traits: Traits::TERMINATOR,
    }
}

static HOOKS: &[Hook] = &[Hook {
    name: "poison_value",
    // There is one kind of poison, so it goes without saying.
    parse: |p, op, slots| {
        let written = (p.peek() == b'<').then(|| p.between(b'<', b'>', |p| p.attr())).transpose()?;
        op.set_attr(slots[0], Some(written.unwrap_or_else(|| PoisonValue::build(p.cx).finish())));
        Ok(())
    },
    print: |_, _, _| {},
}];

pub fn poison(b: &mut Builder<'_>, ty: Type) -> ValueId {
    let value = PoisonValue::build(b.cx).finish();
    b.op(Poison::def()).set_attr(Poison::SLOT.value, Some(value)).result(ty)
}
