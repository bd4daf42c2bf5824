//! Globals, the other symbols of a module, and their addresses.

use lowtide_dialects::function::types_match;
use lowtide_ir::def::*;
use lowtide_ir::{Name, Op, Region, Result, Scope, Slot, Traits, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer, RegionStyle};

use super::types::is_one_of;
use super::*;

const ISOLATED_SYMBOL: Traits = Traits::ISOLATED.union(Traits::SYMBOL);

prop_types! {
    Symbols: &'a [lowtide_ir::Attr] = "an array of symbols", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| FlatSymbol::read(cx, item).is_some()), Array::write;
    ModuleFlagList: &'a [lowtide_ir::Attr] = "an array of #llvm.mlir.module_flag", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| ModuleFlag::of(cx, item).is_some()), Array::write;
}

ops! {
    Global = "llvm.mlir.global" {
        props {
            sym_name: One(SymbolName),
            ty "global_type": One(AnyType),
            linkage: One(Linkage),
            constant: Flag(Unit),
            value: Maybe(AnyAttr),
            alignment: Maybe(ByteAlignment),
            addr_space: Shown(Int32),
            visibility "visibility_": Defaulted(Visibility),
            unnamed_addr: Implied(UnnamedAddr),
            dso_local: Flag(Unit),
            thread_local "thread_local_": Flag(Unit),
            thread_model "tls_mode": Maybe(ThreadModel),
            externally_initialized: Flag(Unit),
            section: Maybe(Str),
            comdat: Maybe(InComdat),
            dbg_exprs: Maybe(GlobalVariables),
            target_specific_attrs: Maybe(Array),
        }
        regions { initializer: One(AT_MOST_ONE_BLOCK) }
        syntax: "{@linkage linkage}{@keyword visibility}{if thread_local} thread_local{if thread_model}({thread_model}){end}{end}\
                 {@keyword unnamed_addr}\
                 {if constant} constant{end} {sym_name}({if value}{value}{end}){if comdat} comdat({comdat}){end}\
                 {attrs}{@global_type ty}",
        traits: ISOLATED_SYMBOL,
        later_props: &[thread_model],
        later: later::GLOBAL,
        verify: verify_global,
        verify_in_scope: check_comdat,
    }

    /// Another name for the address that its region returns.
    Alias = "llvm.mlir.alias" {
        props {
            sym_name: One(SymbolName),
            ty "alias_type": One(AnyType),
            linkage: One(Linkage),
            visibility "visibility_": Defaulted(Visibility),
            unnamed_addr: Implied(UnnamedAddr),
            dso_local: Flag(Unit),
            thread_local "thread_local_": Flag(Unit),
            thread_model "tls_mode": Maybe(ThreadModel),
        }
        regions { initializer: One(ONE_BLOCK) }
        syntax: "{@linkage linkage}{@keyword visibility}{if thread_local} thread_local{if thread_model}({thread_model}){end}{end}\
                 {@keyword unnamed_addr} \
                 {sym_name}{attrs} : {ty} {initializer}",
        traits: ISOLATED_SYMBOL,
        later_props: &[thread_model],
        later: later::ALIAS,
        verify: verify_alias,
    }

    /// A function whose address the loader gets by calling the resolver.
    IFunc = "llvm.mlir.ifunc" {
        props {
            sym_name: One(SymbolName),
            ty "i_func_type": One(AnyType),
            resolver: One(FlatSymbol),
            resolver_type: One(AnyType),
            linkage: One(Linkage),
            dso_local: Flag(Unit),
            space "address_space": Defaulted(Int32),
            unnamed_addr: Defaulted(UnnamedAddr),
            visibility "visibility_": Defaulted(Visibility),
        }
        syntax: "{@linkage linkage}{@keyword visibility}{@keyword unnamed_addr} {sym_name} \
                 : {ty}, {resolver_type} {resolver}{attrs}",
        traits: Traits::SYMBOL,
        verify_in_scope: has_a_resolver,
    }

    AddressOf = "llvm.mlir.addressof" {
        props { symbol "global_name": One(FlatSymbol) }
        results { result: One(POINTER) }
        syntax: "{symbol}{attrs} : {type result}",
        effects: PURE,
        verify_in_scope: points_into_its_space,
    }

    DsoLocalEquivalent = "llvm.dso_local_equivalent" {
        props { function "function_name": One(FlatSymbol) }
        results { result: One(POINTER) }
        syntax: "{function}{attrs} : {type result}",
        effects: PURE,
        verify_in_scope: names_a_function,
    }

    BlockAddress = "llvm.blockaddress" {
        props { target "block_addr": One(TaggedBlock<'static>) }
        results { result: One(POINTER) }
        syntax: "{target}{attrs} : {type result}",
        effects: PURE,
        verify_in_scope: names_a_tagged_block,
    }

    Comdat = "llvm.comdat" {
        props { sym_name: One(SymbolName) }
        regions { body: One(MODULE_BODY) }
        syntax: "{sym_name} {body}{attrs}",
        traits: ISOLATED_SYMBOL.union(Traits::SYMBOL_TABLE),
        verify: holds_only_selectors,
    }

    ComdatSelector = "llvm.comdat_selector" {
        props { sym_name: One(SymbolName), selection "comdat": One(Selection) }
        syntax: "{sym_name} {selection}{attrs}",
        traits: Traits::SYMBOL,
    }

    GlobalCtors = "llvm.mlir.global_ctors" {
        props { ctors: One(Symbols), priorities: One(Array), data: One(Array) }
        syntax: "ctors = {ctors}, priorities = {priorities}, data = {data}{attrs}",
        verify_in_scope: lists_functions,
    }

    GlobalDtors = "llvm.mlir.global_dtors" {
        props { dtors: One(Symbols), priorities: One(Array), data: One(Array) }
        syntax: "dtors = {dtors}, priorities = {priorities}, data = {data}{attrs}",
        verify_in_scope: lists_functions,
    }

    LinkerOptions = "llvm.linker_options" {
        props { options: One(Strings) }
        syntax: "{options}{attrs}",
        verify_in_scope: is_in_a_module,
    }

    ModuleFlags = "llvm.module_flags" {
        props { flags: One(ModuleFlagList) }
        syntax: "{flags}{attrs}",
        verify_in_scope: is_in_a_module,
    }
}

impl Global<'_> {
    pub fn space(self) -> u32 {
        self.addr_space() as u32
    }
}

/// The address space of a global, a function or an alias.
pub fn symbol_space(symbol: Op<'_>) -> Option<u32> {
    if let Some(alias) = symbol.to::<Alias>() {
        return address_space(symbol.cx, alias.initializer().terminator()?.operands().get(0)?.ty());
    }
    let function =
        symbol.is::<Func>().then_some(0).or(symbol.to::<IFunc>().map(|ifunc| ifunc.space() as u32));
    function.or(symbol.to::<Global>().map(Global::space))
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "keyword", parse: parse_keyword, print: print_keyword },
    Hook { name: "linkage", parse: parse_linkage, print: print_keyword },
    Hook { name: "global_type", parse: parse_global_type, print: print_global_type },
];

/// An enum as a bare word, which is left out if it is the default.
fn parse_keyword<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if let Form::Enum(def) = op.def.props[slots[0].index()].kind.form
        && let Some(value) = def.value(p.peek_keyword())
    {
        p.keyword()?;
        op.set_attr(slots[0], Some(def.attr(p.cx, value)));
    }
    Ok(())
}

fn print_keyword<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    let prop = &op.def().props[slots[0].index()];
    let value = op.prop(slots[0]);
    if let Form::Enum(def) = prop.kind.form
        && prop.is_worth_printing(op.cx, value)
        && let Some(word) = value.and_then(|value| def.word(def.read(op.cx, value)?))
    {
        write!(p, " {word}");
    }
}

fn parse_linkage<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    op.set_attr(slots[0], Some(Linkage::External.attr(p.cx)));
    if let Some(slot) = op.def.slot_of::<UnnamedAddr>() {
        op.set(slot, UnnamedAddr::None);
    }
    parse_keyword(p, op, slots)
}

/// The type of a string goes without saying.
fn parse_global_type<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let slots = Global::SLOT;
    match op.prop(slots.value).and_then(|value| value.as_str(cx)).filter(|_| p.peek() != b':') {
        Some(text) => op.set(slots.ty, array(cx, text.len() as u64, Type::I8)),
        None => op.set(slots.ty, p.colon_type()?),
    }
    if p.peek() == b'{' && p.peek_at(1) != b'-' { p.region(op, &[]) } else { Ok(()) }
}

fn print_global_type<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Global(op);
    if op.value().and_then(|value| value.as_name(op.cx)).is_none() {
        p.enclosed(" : ", "", [op.ty()], Printer::ty);
    }
    if !op.initializer().is_empty() {
        p.text(" ");
        p.region(op.initializer(), RegionStyle::FULL);
    }
}

fn check_initializer(op: Op<'_>, ty: Type, initializer: Region<'_>) -> Result<()> {
    let has_values = !is_one_of(op.cx, ty, &[&VOID_TYPE, &TOKEN_TYPE, &METADATA_TYPE, &LABEL_TYPE]);
    ensure!(has_values, op, "cannot have the type '{}'", ty.show(op.cx));
    let Some(last) = initializer.terminator() else { return Ok(()) };
    ensure!(last.is::<Return>(), op, "expects regions to end with 'llvm.return', found '{}'", last.name());
    match op.children().find(|inner| inner.effects().iter().any(|effect| *effect != MayTrap)) {
        Some(inner) => bail!(inner, "has side effects, so it cannot be in an initializer"),
        None => Ok(()),
    }
}

fn verify_global(op: Global<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.ty();
    check_initializer(*op, ty, op.initializer())?;
    if let Some(last) = op.initializer().terminator() {
        ensure!(op.value().is_none(), op, "cannot have both a value and a region");
        types_match(*op, "returned value", last.operands(), &[ty])?;
    }
    if let Some(length) = op.value().and_then(|value| value.as_str(cx)).map(|text| text.len() as u64) {
        ensure!(
            as_array(cx, ty) == Some((length, Type::I8)),
            op,
            "needs the type '!llvm.array<{length} x i8>'"
        );
    }
    ensure!(op.addr_space() >= 0, op, "cannot have a negative 'addr_space'");
    let is_aligned = op.alignment().is_none_or(|bytes| bytes.count_ones() == 1);
    ensure!(is_aligned, op, "needs an alignment that is a power of two");
    let is_nonzero =
        op.value().and_then(|value| value.splat_value(cx)?.as_bits(cx)).is_some_and(|bits| bits != 0);
    ensure!(
        op.linkage() != Linkage::Common || !is_nonzero,
        op,
        "has 'common' linkage, so its value must be zero"
    );
    let can_append = op.linkage() != Linkage::Appending || as_array(cx, ty).is_some();
    ensure!(can_append, op, "has 'appending' linkage, so it must be an array");
    Ok(())
}

fn check_defining_linkage(op: Op<'_>, linkage: Linkage) -> Result<()> {
    let refused = matches!(linkage, Linkage::Appending | Linkage::Common | Linkage::ExternWeak);
    ensure!(!refused, op, "cannot have '{}' linkage", linkage.word());
    Ok(())
}

fn verify_alias(op: Alias<'_>) -> Result<()> {
    check_initializer(*op, op.ty(), op.initializer())?;
    ensure!(symbol_space(*op).is_some(), op, "must return a pointer from its region");
    check_defining_linkage(*op, op.linkage())
}

fn function_named<'a>(op: Op<'a>, name: Name, scope: &Scope<'a, '_>) -> Result<Op<'a>> {
    let found = scope.lookup(&[name]).filter(|found| found.is::<Func>() || found.is::<Alias>());
    found.ok_or_else(|| op.error(format_args!("refers to '@{}', which is no llvm.func here", &op.cx[name])))
}

fn has_a_resolver<'a>(op: IFunc<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    if let Some(resolver) = function_named(*op, op.resolver(), scope)?.to::<Func>() {
        let gives_pointer = resolver.signature().result.is_some_and(|ty| is_pointer(op.cx, ty));
        ensure!(
            gives_pointer && !resolver.body().is_empty(),
            op,
            "needs a resolver with a body that returns a pointer"
        );
    }
    check_defining_linkage(*op, op.linkage())
}

fn names_a_function<'a>(op: DsoLocalEquivalent<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let function = function_named(*op, op.function(), scope)?.to::<Func>();
    let is_weak = function.is_some_and(|function| function.linkage() == Linkage::ExternWeak);
    ensure!(!is_weak, op, "cannot refer to a function with 'extern_weak' linkage");
    Ok(())
}

fn names_a_tagged_block<'a>(op: BlockAddress<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    function_named(*op, op.target().function(), scope).map(drop)
}

fn points_into_its_space<'a>(op: AddressOf<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let Some((symbol, space)) =
        scope.lookup(&[op.symbol()]).and_then(|found| Some((found, symbol_space(found)?)))
    else {
        bail!(
            op,
            "refers to '@{}', which is no llvm.mlir.global, alias or llvm.func here",
            &op.cx[op.symbol()]
        );
    };
    let fits = symbol.is::<Func>() || address_space(op.cx, op.result().ty()) == Some(space);
    ensure!(fits, op, "must point into address space {space}, where its global is");
    Ok(())
}

pub(super) fn check_comdat<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let Some(path) = op.prop_of::<InComdat>() else {
        return Ok(());
    };
    ensure!(
        scope.lookup(path).is_some_and(Op::is::<ComdatSelector>),
        op,
        "has a 'comdat' that names no selector"
    );
    Ok(())
}

fn holds_only_selectors(op: Op<'_>) -> Result<()> {
    match op.children().find(|inner| !inner.is::<ComdatSelector>()) {
        Some(inner) => bail!(inner, "cannot be in 'llvm.comdat', which holds only selectors"),
        None => Ok(()),
    }
}

fn lists_functions<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let cx = op.cx;
    let [functions, priorities, data] =
        [0, 1, 2].map(|index| op.read_prop::<Array>(index).unwrap_or_default());
    ensure!(
        functions.len() == priorities.len() && functions.len() == data.len(),
        op,
        "needs lists of one length"
    );
    ensure!(priorities.iter().all(|&item| Int32::read(cx, item).is_some()), op, "needs i32 priorities");
    let is_datum =
        |&item: &_| FlatSymbol::read(cx, item).is_some() || Blank::of(cx, item) == Some(Blank::Zero);
    ensure!(data.iter().all(is_datum), op, "needs a symbol or #llvm.zero for each item of 'data'");
    let mut names = functions.iter().filter_map(|&function| FlatSymbol::read(cx, function));
    names.try_for_each(|name| function_named(op, name, scope).map(drop))
}

fn is_in_a_module<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    ensure!(
        scope.parent().is_none_or(|parent| parent.has(Traits::SYMBOL_TABLE)),
        op,
        "must be directly in a module"
    );
    Ok(())
}
