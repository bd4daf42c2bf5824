//! Globals, and the other ops that stand directly in a module.

use lowtide_dialects::gpu::Binary;
use lowtide_ir::def::{Array, FlatSymbol, PropType};
use lowtide_ir::{Name, Op, OpDef, Region, Result, bail};
use lowtide_targets::llvm::{self, Blank, Linkage, ThreadModel, UnnamedAddr, Visibility};

use super::attributes::FunctionAttrs;
use super::memory::check_alignment;
use super::metadata::Hole;
use super::writer::{Bare, Operand, Quoted, Symbol, Typed, Writer};
use super::{Rules, gpu, rules};

/// The module gathers what these ops hold, since several of them add to one list.
fn gathered(_: &mut Writer<'_>, _: Op<'_>) -> Result<()> {
    Ok(())
}

pub static RULES: Rules = rules![
    llvm::Func => function,
    llvm::Global => global,
    llvm::Alias => alias,
    llvm::IFunc => ifunc,
    llvm::Comdat => comdats,
    llvm::GlobalCtors => gathered,
    llvm::GlobalDtors => gathered,
    llvm::LinkerOptions => gathered,
    llvm::ModuleFlags => gathered,
    llvm::NamedMetadata => gathered,
    lowtide_dialects::builtin::Module => gathered,
];

fn function<'a>(w: &mut Writer<'a>, op: llvm::Func<'a>) -> Result<()> {
    w.function(op, false)
}

fn global<'a>(w: &mut Writer<'a>, op: llvm::Global<'a>) -> Result<()> {
    w.global(op, false)
}

fn placement(
    thread_local: bool,
    model: Option<ThreadModel>,
    unnamed: UnnamedAddr,
) -> impl super::writer::Emit {
    let model = model
        .filter(|model| model.bits() > ThreadModel::General.bits())
        .map(|model| ("(", model.word(), ")"));
    (
        thread_local.then_some(("thread_local", model, " ")),
        (unnamed != UnnamedAddr::None).then_some((unnamed.word(), " ")),
    )
}

impl<'a> Writer<'a> {
    /// The words that say who can see a symbol, each followed by a space. Those that are implied are left out.
    pub fn linkage(&mut self, linkage: Linkage, dso_local: bool, visibility: Visibility) {
        let is_hidden = visibility != Visibility::Default && !linkage.is_local();
        let is_implied = linkage.is_local() || (is_hidden && linkage != Linkage::ExternWeak);
        emit!(self, (linkage != Linkage::External).then_some((linkage.word(), " ")));
        emit!(
            self,
            (dso_local && !is_implied).then_some("dso_local "),
            is_hidden.then_some((visibility.word(), " "))
        );
    }

    pub fn comdat(&mut self, separator: &str, owner: Name, path: Option<&[Name]>) {
        if let Some(&name) = path.and_then(<[_]>::last) {
            emit!(self, separator, "comdat");
            if name != owner {
                emit!(self, "($");
                self.identifier(&self.cx[name]);
                emit!(self, ")");
            }
        }
    }

    /// The constant that a region returns.
    fn initializer(&mut self, region: Region<'a>) -> Result<Option<Typed>> {
        let Some(last) = region.terminator() else { return Ok(None) };
        self.in_initializer = true;
        for op in region.blocks().flat_map(|block| block.ops()).take_while(|&op| op != last) {
            let length = self.out.len();
            self.instruction(op)?;
            if self.out.len() != length {
                bail!(op, "is in the initializer of a global, but does not come to a constant");
            }
        }
        self.in_initializer = false;
        Ok(last.operands().get(0).map(|value| self.get(value)))
    }

    /// With `declare_only`, the global is taken to be defined in another module.
    pub fn global(&mut self, op: llvm::Global<'a>, declare_only: bool) -> Result<()> {
        let cx = op.cx;
        let ty = op.ty();
        self.enter(*op);
        let linkage = if declare_only && op.linkage() != Linkage::ExternWeak {
            Linkage::External
        } else {
            op.linkage()
        };
        let value = match op.value() {
            _ if declare_only || linkage == Linkage::ExternWeak => None,
            Some(value) => Some(self.attribute(ty, value)),
            None => self.initializer(op.initializer())?.map(|value| value.1),
        };
        let missing = if linkage == Linkage::Common {
            self.blank(ty, Blank::Zero)
        } else {
            Operand::Blank(Blank::Undef)
        };
        let value =
            value.or((!matches!(linkage, Linkage::External | Linkage::ExternWeak)).then_some(missing));

        emit!(
            self,
            Symbol(op.sym_name()),
            " = ",
            (value.is_none() && linkage == Linkage::External).then_some("external ")
        );
        self.linkage(linkage, op.dso_local(), op.visibility());
        emit!(
            self,
            placement(op.thread_local(), op.thread_model(), op.unnamed_addr()),
            (op.space() != 0).then_some(("addrspace(", op.space(), ") "))
        );
        emit!(self, op.externally_initialized().then_some("externally_initialized "));
        emit!(
            self,
            if op.constant() { "constant " } else { "global " },
            ty,
            value.map(|value| (" ", Bare(Typed(ty, value))))
        );
        emit!(self, op.section().map(|section| (", section ", Quoted(&cx[section]))));
        self.comdat(", ", op.sym_name(), op.comdat().filter(|_| value.is_some()));
        emit!(
            self,
            op.alignment()
                .map(|bytes| check_alignment(*op, bytes))
                .transpose()?
                .map(|bytes| (", align ", bytes))
        );
        for &variable in op.dbg_exprs().filter(|_| !declare_only).unwrap_or_default() {
            emit!(self, ", !dbg ", Hole::Node(variable));
        }
        self.other_metadata(*op, ", !");
        if let Some(symbol) =
            op.attr("associated").filter(|&symbol| !declare_only && FlatSymbol::read(cx, symbol).is_some())
        {
            emit!(
                self,
                ", !associated ",
                Hole::Node(cx.array(&[cx.dialect_attr(llvm::MdGlobal::DEF, &[Some(symbol)])]))
            );
        }
        if let Some(bounds) = op.attr("absolute_symbol").and_then(|bounds| bounds.as_array(cx)) {
            let bounds = bounds.iter().filter(|bound| bound.as_int(cx).is_some());
            let bounds: Vec<_> =
                bounds.map(|&bound| cx.dialect_attr(llvm::MdConstant::DEF, &[Some(bound)])).collect();
            emit!(self, ", !absolute_symbol ", Hole::Node(cx.array(&bounds)));
        }
        let mut attrs = FunctionAttrs::default();
        attrs.add_passthrough(*op, op.target_specific_attrs().unwrap_or_default())?;
        emit!(self, attrs.group(), "\n");
        Ok(())
    }

    /// `@llvm.global_ctors` or `@llvm.global_dtors`, from the ops of kind `def` and one function of each binary.
    pub fn structors(&mut self, name: &str, def: &OpDef, of_binaries: &[u8]) {
        let cx = self.cx;
        let module = self.module;
        let mut entries = Vec::new();
        let mut is_listed = false;
        for op in module.op.children() {
            if op.def() == def {
                let [functions, priorities, data] =
                    [0, 1, 2].map(|index| op.read_prop::<Array>(index).unwrap_or_default());
                let symbol = |&attr| FlatSymbol::read(cx, attr);
                let each = functions.iter().zip(priorities).zip(data);
                entries.extend(each.filter_map(|((function, priority), datum)| {
                    Some((
                        priority.as_int(cx)?,
                        symbol(function).filter(|&name| module.includes_symbol(name))?,
                        symbol(datum),
                    ))
                }));
                is_listed |= module.includes(op);
            } else if let Some(binary) = op.to::<Binary>().filter(|_| module.includes(op)) {
                entries.push((gpu::PRIORITY, gpu::derived(cx, binary.sym_name(), of_binaries), None));
            }
        }
        if is_listed || !entries.is_empty() {
            const ENTRY: &str = "{ i32, ptr, ptr }";
            emit!(self, "@", name, " = appending global [", entries.len() as u64, " x ", ENTRY, "] [");
            self.list(entries, |w, (priority, function, datum)| {
                emit!(w, ENTRY, " { i32 ", priority, ", ptr ", Symbol(function), ", ptr ");
                emit!(w, datum.map(Symbol), datum.is_none().then_some("null"), " }");
            });
            emit!(self, "]\n");
        }
    }
}

fn alias<'a>(w: &mut Writer<'a>, op: llvm::Alias<'a>) -> Result<()> {
    w.enter(*op);
    let target = w.initializer(op.initializer())?;
    emit!(w, Symbol(op.sym_name()), " = ");
    w.linkage(op.linkage(), op.dso_local(), op.visibility());
    emit!(w, placement(op.thread_local(), op.thread_model(), op.unnamed_addr()), "alias ", op.ty(), ", ");
    // LLVM reads an expression here without a type, and a name with one.
    match target.filter(|target| matches!(w.inspect(target.1), Some(super::constants::Constant::Address(_))))
    {
        Some(address) => emit!(w, address, "\n"),
        None => emit!(w, target.map(Bare), "\n"),
    }
    Ok(())
}

fn ifunc<'a>(w: &mut Writer<'a>, op: llvm::IFunc<'a>) -> Result<()> {
    emit!(w, Symbol(op.sym_name()), " = ");
    w.linkage(op.linkage(), op.dso_local(), op.visibility());
    emit!(
        w,
        placement(false, None, op.unnamed_addr()),
        "ifunc ",
        op.ty(),
        ", ptr ",
        Symbol(op.resolver()),
        "\n"
    );
    Ok(())
}

fn comdats<'a>(w: &mut Writer<'a>, op: Op<'a>) -> Result<()> {
    for selector in op.children().filter_map(Op::to::<llvm::ComdatSelector>) {
        emit!(w, "$");
        w.identifier(&op.cx[selector.sym_name()]);
        emit!(w, " = comdat ", selector.selection().word(), "\n");
    }
    Ok(())
}
