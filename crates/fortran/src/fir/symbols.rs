//! Calls, globals, and the other things that a module declares.

use lowtide_dialects::arith::FastMath;
use lowtide_ir::def::*;
use lowtide_ir::{Name, Op, Result, Slot, Traits};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::attrs::{Locality, Purity};
use super::{End, Word, operand};
use crate::cuf::Memory;

const ISOLATED_SYMBOL: Traits = Traits::ISOLATED.union(Traits::SYMBOL);
const TABLE: RegionForm = AT_MOST_ONE_BLOCK.ending_in(End::def);

ops! {
    /// With no callee, the first argument is the function.
    Call = "fir.call" {
        operands { arguments: Many(ANY) }
        props {
            callee: Maybe(Symbol), purity "procedure_attrs": Maybe(Purity), fastmath: Defaulted(FastMath),
            arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs), inline_attr: Maybe(AnyAttr),
            groups "accessGroups": Maybe(Array),
        }
        results { values: Many(ANY) }
        syntax: " {@fir_callee callee}{if purity} proc_attrs{purity}{end}{if fastmath} fastmath{fastmath}{end}\
                 {attrs} : {@fir_signature}",
        verify: |op: Call<'_>| {
            let is_function = op.arguments().get(0).is_some_and(|first| first.ty().as_function(op.cx).is_some());
            ensure!(op.callee().is_some() || is_function, op, "needs a function to call");
            Ok(())
        },
    }

    Dispatch = "fir.dispatch" {
        operands { object: One(ANY), arguments: Many(ANY) }
        props {
            method: One(Str), passed "pass_arg_pos": Maybe(Int32), purity "procedure_attrs": Maybe(Purity),
            arg_attrs: Maybe(ArgumentAttrs), res_attrs: Maybe(ResultAttrs),
        }
        results { values: Many(ANY) }
        syntax: "{method}({object} : {type object}){if arguments} ({arguments} : {type arguments}){end}\
                 {if values} -> {type values}{end}{if purity} proc_attrs {purity}{end}{attrs}",
    }

    AddressOf = "fir.address_of" {
        props { symbol: One(Symbol) }
        results { result: One(ANY) }
        syntax: "({symbol}){attrs} : {type result}",
        effects: PURE,
    }

    /// Its initial value is `value`, or what its region gives. With neither, it is defined in another file.
    Global = "fir.global" {
        props {
            sym_name: One(SymbolName),
            ty "type": One(AnyType),
            linkage "linkName": Maybe(Word),
            value "initVal": Maybe(AnyAttr),
            constant: Flag(Unit),
            target: Flag(Unit),
            memory "data_attr": Maybe(Memory),
            alignment: Maybe(Alignment),
        }
        regions { initializer: One(AT_MOST_ONE_BLOCK) }
        syntax: "{if linkage} {linkage}{end} {sym_name}{if value}({value}){end}{attrs}{if constant} constant{end}\
                 {if target} target{end} : {ty}{if initializer} {initializer}{end}",
        // flang's generic form repeats the name as a reference.
        later: &[Later::Converted("symref", Symbol::KIND, |_, _| Some(Vec::new()))],
        traits: ISOLATED_SYMBOL,
    }

    HasValue = "fir.has_value" {
        operands { value: One(ANY) }
        syntax: "{value}{attrs} : {type value}",
        traits: Traits::TERMINATOR,
        parents: &["fir.global"],
    }

    TypeInfo = "fir.type_info" {
        props {
            sym_name: One(SymbolName),
            ty "type": One(AnyType),
            extends "parent_type": Maybe(AnyType),
            is_abstract "abstract": Flag(Unit),
            no_init: Flag(Unit),
            no_destroy: Flag(Unit),
            no_final: Flag(Unit),
        }
        regions { bindings: One(TABLE), components: One(TABLE) }
        syntax: "{sym_name}{if is_abstract} abstract{end}{if no_init} noinit{end}{if no_destroy} nodestroy{end}\
                 {if no_final} nofinal{end}{if extends} extends {extends}{end}{attrs} : {ty}\
                 {if bindings} dispatch_table {bindings}{end}{if components} component_info {components}{end}",
        traits: ISOLATED_SYMBOL,
    }

    Binding = "fir.dt_entry" {
        props { method: One(Str), procedure "proc": One(Symbol), deferred: Flag(Unit) }
        syntax: "{method}, {procedure}{if deferred} deferred{end}",
    }

    Component = "fir.dt_component" {
        props { component "name": One(Str), bounds "lower_bounds": Maybe(I64Array), initial "init_val": Maybe(FlatSymbol) }
        syntax: "{component}{if bounds} lbs {bounds}{end}{if initial} init {initial}{end}{attrs}",
    }

    TypeDescriptor = "fir.type_desc" {
        props { ty "in_type": One(AnyType) }
        results { result: One(Derived(ty, |cx, held| Some(cx.dialect_type(&super::types::TDESC, &[held], &[], &[])))) }
        syntax: "{ty}{attrs}",
        effects: PURE,
    }

    UseStatement = "fir.use_stmt" {
        props { module "module_name": One(Str), only "only_symbols": Maybe(Array), renames: Maybe(Array) }
        syntax: "{module}{if only} only_symbols[{only}]{end}{if renames} renames[{renames}]{end}{attrs}",
    }

    /// How `do concurrent` makes a local variable. Each region takes the outer variable and the local one.
    Local = "fir.local" {
        props { sym_name: One(SymbolName), ty "type": One(AnyType), kind "locality_specifier_type": One(Locality) }
        regions { init: One(ANY_BLOCKS), copy: One(ANY_BLOCKS), dealloc: One(ANY_BLOCKS) }
        syntax: "{{type = {kind}}} {sym_name} : {ty}{if init} init {init}{end}{if copy} copy {copy}{end}\
                 {if dealloc} dealloc {dealloc}{end}{attrs}",
        traits: ISOLATED_SYMBOL,
    }

    Reducer = "fir.declare_reduction" {
        props { sym_name: One(SymbolName), ty "type": One(AnyType), byref_element_type: Maybe(AnyType) }
        regions {
            alloc: One(ANY_BLOCKS),
            init: One(ANY_BLOCKS),
            combiner: One(ANY_BLOCKS),
            atomic: One(ANY_BLOCKS),
            cleanup: One(ANY_BLOCKS),
            data: One(ANY_BLOCKS),
        }
        syntax: "{sym_name} : {ty}{attributes}{if alloc} alloc {alloc}{end} init {init} combiner {combiner}\
                 {if atomic} atomic {atomic}{end}{if cleanup} cleanup {cleanup}{end}{if data} data_ptr_ptr {data}{end}",
        traits: ISOLATED_SYMBOL,
    }

    Yield = "fir.yield" {
        operands { values: Many(ANY) }
        syntax: "{if values}({values} : {type values}){end}{attrs}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["fir.local", "fir.declare_reduction"],
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "fir_callee", parse: parse_callee, print: print_callee },
    Hook { name: "fir_signature", parse: parse_signature, print: print_signature },
];

impl Call<'_> {
    pub fn callee_name(self) -> Option<Name> {
        self.callee()?.last().copied()
    }

    /// 1 if the function is among the arguments.
    fn hidden(self) -> usize {
        self.callee().is_none().into()
    }
}

fn parse_callee<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Call::SLOT;
    match p.peek() {
        b'%' => operand(p, op, slot.arguments)?,
        _ => op.set(slot.callee, &p.symbol_path()?),
    }
    p.list(b'(', b')', |p| operand(p, op, slot.arguments))
}

fn print_callee<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.list(op.prop(slots[0]), Printer::attr);
    p.values(op.operands().slice(..Call(op).hidden()));
    p.enclosed("(", ")", op.operands().iter().skip(Call(op).hidden()), Printer::value);
}

fn parse_signature<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Call::SLOT;
    let signature = p.signature()?;
    if op.prop(slot.callee).is_none() {
        op.add_types(slot.arguments, &[p.cx.function_type(&signature.inputs, &signature.results)]);
    }
    op.add_types(slot.arguments, &signature.inputs);
    op.set_result_types(&signature.results);
    Ok(())
}

fn print_signature<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.signature(op.operands().types().skip(Call(op).hidden()), op.results().types());
}
