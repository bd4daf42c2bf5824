//! Loops. Unlike those of scf, they include their last value.

use lowtide_dialects::carried;
use lowtide_dialects::function::types_match;
use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Traits, Type, Types, Value, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle, Use};

use super::branches::YIELDING;
use super::operand;

ops! {
    /// With `gives_counter`, the first result is the counter after the last turn.
    DoLoop = "fir.do_loop" {
        operands { first: One(INDEX), last: One(INDEX), step: One(INDEX), reduced: Many(ANY), inits: Many(ANY) }
        props {
            unordered: Flag(Unit),
            gives_counter "finalValue": Flag(Unit),
            reductions "reduceAttrs": Maybe(Array),
            annotation "loopAnnotation": Maybe(AnyAttr),
        }
        results { values: Many(ANY) }
        regions { body: One(YIELDING) }
        syntax: " {@fir_do unordered gives_counter reductions}",
        effects: &[Nested],
        verify: |op: DoLoop<'_>| verify_carried(*op, op.gives_counter(), op.inits()),
    }

    /// A loop that also stops once its first carried value is false.
    IterateWhile = "fir.iterate_while" {
        operands { first: One(INDEX), last: One(INDEX), step: One(INDEX), inits: Many(ANY) }
        props { gives_counter "finalValue": Flag(Unit) }
        results { values: Many(ANY) }
        regions { body: One(YIELDING) }
        syntax: " {@fir_while gives_counter}",
        effects: &[Nested],
        verify: |op: IterateWhile<'_>| {
            ensure!(op.inits().types().next() == Some(Type::I1), op, "needs an i1 to go on with");
            verify_carried(*op, op.gives_counter(), op.inits())
        },
    }

    /// Holds the variables of the counters, and then the loop.
    Concurrent = "fir.do_concurrent" {
        regions { body: One(ONE_BLOCK) }
        syntax: "{body}{attrs}",
        effects: &[Nested],
        verify: |op: Concurrent<'_>| {
            let has_loop = op.body().terminator().is_some_and(Op::is::<ConcurrentLoop>);
            ensure!(has_loop && op.body().arguments().is_empty(), op, "must end in 'fir.do_concurrent.loop'");
            Ok(())
        },
    }

    /// Its body takes the counters, the local variables, and those that are reduced.
    ConcurrentLoop = "fir.do_concurrent.loop" {
        operands { first: Many(INDEX), last: Many(INDEX), step: Many(INDEX), locals: Many(ANY), reduced: Many(ANY) }
        props {
            recipes "local_syms": Maybe(Array),
            reducers "reduce_syms": Maybe(Array),
            reductions "reduce_attrs": Maybe(Array),
            by_reference "reduce_byref": Maybe(AnyAttr),
            annotation "loopAnnotation": Maybe(AnyAttr),
        }
        regions { body: One(YIELDING) }
        syntax: " {@fir_concurrent recipes reducers reductions by_reference}{attrs}",
        traits: Traits::TERMINATOR,
        effects: &[Nested],
        parents: &["fir.do_concurrent"],
        verify: verify_concurrent,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "fir_do", parse: parse_do, print: print_do },
    Hook { name: "fir_while", parse: parse_while, print: print_while },
    Hook { name: "fir_concurrent", parse: parse_concurrent, print: print_concurrent },
];

const WORDS: [&str; 3] = ["=", "to", "step"];

fn verify_carried(op: Op<'_>, gives_counter: bool, inits: Values<'_>) -> Result<()> {
    let state: Types = [Type::INDEX].into_iter().chain(inits.types()).collect();
    types_match(op, "region argument", op.region(0).arguments(), &state)?;
    types_match(op, "result", op.results(), &state[usize::from(!gives_counter)..])?;
    carried::yields_results(op, op.region(0))
}

fn verify_concurrent(op: ConcurrentLoop<'_>) -> Result<()> {
    let [rank, locals] = [op.first(), op.locals()].map(Values::len);
    ensure!(
        op.last().len() == rank && op.step().len() == rank,
        op,
        "needs two bounds and a step for each counter"
    );
    let lengths = [op.recipes(), op.reducers(), op.reductions()].map(|list| list.unwrap_or_default().len());
    ensure!(
        lengths == [locals, op.reduced().len(), op.reduced().len()],
        op,
        "needs a symbol for each variable"
    );
    let wanted: Types = [op.first(), op.locals(), op.reduced()].into_iter().flat_map(Values::types).collect();
    types_match(*op, "region argument", op.body().arguments(), &wanted)
}

/// `%i = %a to %b step %c`
fn parse_counter<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>) -> Result<Use<'c>> {
    let counter = p.value_name()?;
    for (group, word) in (0..).zip(WORDS) {
        p.expect_str(word).and_then(|()| operand(p, op, Slot::Operand(group)))?;
    }
    Ok(counter)
}

fn print_counter<'a>(p: &mut Printer<'a>, op: Op<'a>) {
    p.value(op.region(0).arguments().at(0));
    for (word, bound) in WORDS.iter().zip(op.operands().iter()) {
        write!(p, " {word} ");
        p.value(bound);
    }
}

/// `iter_args(...) -> (types) attributes {...} {...}`. `names` has the counter, and the flag if there is one.
fn parse_carried_and_body<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    inits: Slot,
    mut names: Vec<Use<'c>>,
) -> Result<()> {
    let has_flag = names.len() == 2;
    if p.eat_keyword("iter_args") {
        names.extend(carried::parse_assignments(p, op, inits)?);
    }
    let mut results = p.arrow_types()?;
    let gives_counter = results.len() == names.len();
    if has_flag && !gives_counter {
        results.insert(0, Type::I1);
    }
    let carried = &results[usize::from(gives_counter)..];
    ensure!(carried.len() + 1 == names.len(), op, "needs a type for each value that it carries");
    if gives_counter {
        op.set(if has_flag { IterateWhile::SLOT.gives_counter } else { DoLoop::SLOT.gives_counter }, true);
    }
    op.add_types(inits, carried);
    op.set_result_types(&results);
    p.keyword_attr_dict(op)?;
    let types = [Type::INDEX].iter().chain(carried);
    p.region(op, &names.into_iter().zip(types).map(|(name, &ty)| Argument::new(name, ty)).collect::<Vec<_>>())
}

fn print_carried_and_body<'a>(p: &mut Printer<'a>, op: Op<'a>, inits: Values<'a>, results: Values<'a>) {
    let arguments = op.region(0).arguments();
    carried::print_assignments(p, " iter_args(", arguments.slice(arguments.len() - inits.len()..), inits);
    if inits.is_empty() && results.len() == 1 {
        p.text(" -> index")
    } else {
        carried::print_result_types(p, results)
    }
    p.keyword_attr_dict(op);
    p.text(" ");
    p.region(op.region(0), RegionStyle { arguments: false, terminators: false });
}

fn parse_do<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = DoLoop::SLOT;
    let counter = parse_counter(p, op)?;
    op.set(slot.unordered, p.eat_keyword("unordered"));
    if p.eat_keyword("reduce") {
        let reductions: Vec<_> = p.collect(b'(', b')', |p| {
            let reduction = p.attr()?;
            p.expect_str("->").and_then(|()| operand(p, op, slot.reduced))?;
            p.colon_type().map(|ty| op.add_types(slot.reduced, &[ty])).map(|()| reduction)
        })?;
        op.set(slot.reductions, &reductions);
    }
    parse_carried_and_body(p, op, slot.inits, vec![counter])
}

fn print_do<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = DoLoop(op);
    print_counter(p, *op);
    p.text(if op.unordered() { " unordered" } else { "" });
    if let Some(reductions) = op.reductions() {
        p.enclosed(" reduce(", ")", reductions.iter().zip(op.reduced().iter()), |p, (&reduction, value)| {
            p.attr(reduction);
            p.enclosed(" -> ", " : ", [value], Printer::value);
            p.ty(value.ty());
        });
    }
    print_carried_and_body(p, *op, op.inits(), op.values());
}

fn parse_while<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    p.expect(b'(')?;
    let inits = IterateWhile::SLOT.inits;
    let counter = parse_counter(p, op)?;
    p.expect(b')').and_then(|()| p.expect_keyword("and"))?;
    let [flag] = carried::parse_assignments(p, op, inits)?[..] else {
        bail!(op, "needs one value after 'and'")
    };
    parse_carried_and_body(p, op, inits, vec![counter, flag])
}

fn print_while<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = IterateWhile(op);
    p.text("(");
    print_counter(p, *op);
    carried::print_assignments(p, ") and (", op.body().arguments().slice(1..2), op.inits());
    print_carried_and_body(
        p,
        *op,
        op.inits().slice(1..),
        op.values().slice(usize::from(!op.gives_counter())..),
    );
}

fn parse_concurrent<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = ConcurrentLoop::SLOT;
    let counter = |p: &mut Parser<'c>| Ok(Argument::new(p.value_name()?, Type::INDEX));
    let mut arguments: Vec<_> = p.collect(b'(', b')', counter)?;
    for (group, word) in (0..).zip(WORDS) {
        p.expect_str(word).and_then(|()| p.list(b'(', b')', |p| operand(p, op, Slot::Operand(group))))?;
    }
    for (word, group, symbols) in
        [("local", slot.locals, slot.recipes), ("reduce", slot.reduced, slot.reducers)]
    {
        if !p.eat_keyword(word) {
            continue;
        }
        let mut names = vec![];
        let mut recipes = vec![];
        let mut reductions = vec![];
        let mut by_reference = vec![];
        p.expect(b'(')?;
        p.separated(|p| {
            by_reference.push(p.eat_keyword("byref").into());
            recipes.push(p.attr()?);
            reductions.extend((p.peek() == b'#').then(|| p.attr()).transpose()?);
            operand(p, op, group).and_then(|()| p.expect_str("->"))?;
            p.value_name().map(|name| names.push(name))
        })?;
        let types = p.between(b':', b')', Parser::types)?;
        op.add_types(group, &types);
        op.set(symbols, &recipes);
        if group == slot.reduced {
            op.set(slot.reductions, &reductions);
            op.set(slot.by_reference, p.cx.dense_array(Type::I1, &by_reference));
        }
        arguments.extend(names.into_iter().zip(types).map(|(name, ty)| Argument::new(name, ty)));
    }
    p.region(op, &arguments)
}

fn print_concurrent<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = ConcurrentLoop(op);
    let mut arguments = op.body().arguments().iter();
    p.enclosed("(", ")", arguments.by_ref().take(op.first().len()), Printer::value);
    for (word, bounds) in WORDS.iter().zip([op.first(), op.last(), op.step()]) {
        write!(p, " {word} ");
        p.enclosed("(", ")", bounds.iter(), Printer::value);
    }
    let by_reference =
        op.by_reference().and_then(|flags| flags.as_dense_array(op.cx, Type::I1)).unwrap_or_default();
    for (opening, values, symbols, reductions) in [
        (" local(", op.locals(), op.recipes(), None),
        (" reduce(", op.reduced(), op.reducers(), op.reductions()),
    ] {
        let Some(symbols) = symbols else { continue };
        let print = |p: &mut Printer<'a>, (index, (value, argument)): (usize, (Value<'a>, Value<'a>))| {
            let is_by_reference = reductions.and(by_reference.get(index)).is_some_and(|&flag| flag != 0);
            p.text(if is_by_reference { "byref " } else { "" });
            p.joined(
                " ",
                [symbols[index]].into_iter().chain(reductions.map(|all| all[index])),
                Printer::attr,
            );
            p.enclosed(" ", " -> ", [value], Printer::value);
            p.value(argument);
        };
        p.enclosed(opening, " : ", values.iter().zip(arguments.by_ref()).enumerate(), print);
        p.enclosed("", ")", values.types(), Printer::ty);
    }
    p.text(" ");
    p.region(op.body(), RegionStyle { arguments: false, terminators: false });
}
