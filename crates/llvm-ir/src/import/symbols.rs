//! Reading functions, globals, aliases and comdats.

use lowtide_ir::{Attr, BlockId, Body, Builder, ByteSlice, Loc, Result, Type, bail};
use lowtide_targets::llvm::{self, FunctionType, Linkage, Selection, UnnamedAddr, Visibility};

use super::Importer;
use super::body::Instruction;
use super::tokens::{Kind, unescape};

/// The one `llvm.comdat` op that holds all the selectors.
const COMDATS: &str = "__llvm_global_comdat";

impl<'t> Importer<'t> {
    pub fn comdats(&mut self, b: &mut Builder<'_>, starts: &[usize]) -> Result<()> {
        let cx = self.cx;
        let mut body = Body::default();
        let mut inner = Builder::new(cx, &mut body);
        let (region, block) = inner.new_region(&[]);
        inner.enter(block);
        for &start in starts {
            self.position = start;
            inner.loc = self.peek().loc;
            let Some(name) = self.eat_kind(Kind::Name(b'$')) else { continue };
            self.expect(b'=').and_then(|()| self.expect_word("comdat"))?;
            let Some(selection) = self.eat_known(Selection::from_word) else {
                bail!(self, "expected a kind of comdat")
            };
            let slots = llvm::ComdatSelector::SLOT;
            inner
                .op(llvm::ComdatSelector::def())
                .set(slots.sym_name, cx.name(unescape(name)))
                .set(slots.selection, selection)
                .emit();
        }
        if body.op_count() > 0 {
            let comdat = b.op(llvm::Comdat::def()).set(llvm::Comdat::SLOT.sym_name, cx.name(COMDATS));
            comdat.regions(&[region]).nested(Some(Box::new(body))).emit();
        }
        Ok(())
    }

    /// What follows the word `comdat`.
    fn comdat(&mut self, owner: &'t str) -> Result<Attr> {
        let name = if self.at(b'(') {
            self.parenthesized(|this| this.take(Kind::Name(b'$'), "a comdat"))?
        } else {
            owner
        };
        Ok(self.cx.symbol(&[self.cx.name(COMDATS), self.cx.name(unescape(name))]))
    }

    /// The properties for who can see a symbol, and the linkage if one is written.
    fn linkage(&mut self) -> (Vec<(&'static str, Option<Attr>)>, Option<Linkage>) {
        let cx = self.cx;
        let linkage = self.eat_known(Linkage::from_word);
        let dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        let props = vec![
            ("linkage", Some(linkage.unwrap_or_default().attr(cx))),
            ("dso_local", dso_local.then_some(Attr::UNIT)),
            ("visibility_", self.eat_known(Visibility::from_word).map(|visibility| visibility.attr(cx))),
        ];
        (props, linkage)
    }

    fn unnamed_addr(&mut self) -> Option<Attr> {
        self.eat_known(UnnamedAddr::from_word).map(|unnamed| unnamed.attr(self.cx))
    }

    pub fn global(&mut self, b: &mut Builder<'_>, name: &'t str) -> Result<()> {
        let cx = self.cx;
        let (mut props, linkage) = self.expect(b'=').map(|()| self.linkage())?;
        props.push(("thread_local_", self.eat_word("thread_local").then_some(Attr::UNIT)));
        props.push(("unnamed_addr", self.unnamed_addr()));
        props.push(("addr_space", Some(cx.int(Type::I32, i64::from(self.address_space()?)))));
        props.push(("externally_initialized", self.eat_word("externally_initialized").then_some(Attr::UNIT)));
        let Some(kind) =
            self.eat_known(|word| matches!(word, "global" | "constant" | "alias").then_some(word))
        else {
            bail!(self, "expected 'global', 'constant' or 'alias'");
        };
        let ty = self.ty()?;
        let def = if kind == "alias" { llvm::Alias::def() } else { llvm::Global::def() };
        props.extend(["global_type", "alias_type"].map(|label| (label, Some(cx.type_attr(ty)))));
        let op = Instruction::new(def, [], None)
            .with("sym_name", cx.string(unescape(name)))
            .flag("constant", kind == "constant");
        let mut op = props.into_iter().fold(op, |op, (label, value)| op.with(label, value));

        let (mut region, entry) = self.open_scope();
        let mut loc = b.loc;
        let value = match linkage {
            _ if kind == "alias" => Some(self.aliasee()?),
            Some(Linkage::External | Linkage::ExternWeak) => None,
            Some(_) if self.eat_word("undef") => None,
            _ => match self.literal(ty) {
                Some(value) => {
                    op.set("value", value);
                    None
                }
                None => Some(self.value(ty)?),
            },
        };
        match value {
            Some(value) => {
                self.scope.builder(cx, Some(entry), loc).op(llvm::Return::def()).operand(value).emit();
            }
            None => region = self.scope.body.new_region(),
        }
        let body = self.close_scope()?;
        loop {
            if self.eat_clause("section") {
                op.set("section", self.string()?);
            } else if self.eat_clause("comdat") {
                op.set("comdat", self.comdat(name)?);
            } else if self.eat_clause("align") {
                op.set("alignment", cx.int(Type::I64, self.number::<i64>()?));
            } else if !self.eat_clause("no_sanitize_address") && !self.eat_clause("no_sanitize_hwaddress") {
                break;
            }
        }
        self.attachments(&mut op, &mut loc)?;
        cx.keep_name(loc, format_args!("@{name}"));
        let attrs = self.function_attrs(&mut op)?;
        op.set("target_specific_attrs", (!attrs.is_empty()).then(|| cx.array(&attrs)));
        op.start(b).regions(&[region]).nested(Some(body)).emit();
        Ok(())
    }

    /// An expression is written without its type here.
    fn aliasee(&mut self) -> Result<lowtide_ir::ValueId> {
        self.expect(b',')?;
        if self.peek_word() == "ptr" {
            return self.typed_value();
        }
        let token = self.advance();
        let expression = self.expression(token.loc, token.text)?;
        Ok(self.constant(token.loc, expression))
    }

    pub fn function(&mut self, b: &mut Builder<'_>, has_body: bool) -> Result<()> {
        let cx = self.cx;
        let mut op = Instruction::new(llvm::Func::def(), [], None);
        let mut loc = b.loc;
        self.function_attachments(&mut op, &mut loc)?;
        self.linkage().0.into_iter().for_each(|(label, value)| op.set(label, value));
        op.set("CConv", self.calling_convention()?);
        let mut result_attrs = self.parameter_attrs()?;
        let result = self.inner_type(llvm::Role::RESULT)?;
        let result = Some(result).filter(|&result| result != llvm::void(self.cx));
        let name = self.take(Kind::Name(b'@'), "the name of a function")?;
        let (mut region, entry) = self.open_scope();
        let mut is_variadic = false;
        self.expect(b'(')?;
        let parameters = self.list(b')', |this| {
            is_variadic = this.eat_word("...");
            (!is_variadic).then(|| this.parameter(entry)).transpose()
        })?;
        let (types, mut attrs): (Vec<_>, Vec<_>) = parameters.into_iter().flatten().unzip();
        self.annotate(name, &mut op, &mut attrs, &mut result_attrs);
        cx.keep_name(loc, format_args!("@{name}"));
        op.set("sym_name", cx.string(unescape(name)));
        op.set(
            "function_type",
            cx.type_attr(FunctionType { result, parameters: &types, is_variadic }.intern(cx)),
        );
        op.set("arg_attrs", self.dicts(attrs.iter()));
        op.set("res_attrs", self.dicts([&result_attrs].into_iter()));
        op.set("unnamed_addr", self.unnamed_addr());
        self.address_space()?;
        let passthrough = self.function_attrs(&mut op)?;
        op.set("passthrough", (!passthrough.is_empty()).then(|| cx.array(&passthrough)));
        op.set("section", self.eat_word("section").then(|| self.string()).transpose()?);
        op.set("comdat", self.eat_word("comdat").then(|| self.comdat(name)).transpose()?);
        op.set(
            "alignment",
            self.eat_word("align")
                .then(|| self.number::<i64>())
                .transpose()?
                .map(|bytes| cx.int(Type::I64, bytes)),
        );
        op.set("garbageCollector", self.eat_word("gc").then(|| self.string()).transpose()?);
        if self.eat_word("personality") {
            let routine = self.ty().and_then(|_| self.take(Kind::Name(b'@'), "a function"))?;
            op.set("personality", cx.symbol(&[cx.name(unescape(routine))]));
        }
        if has_body {
            self.function_attachments(&mut op, &mut loc)?;
            self.scope.unlocated = loc.written.map(|_| Attr::UNKNOWN_LOCATION);
            self.blocks(region, entry)?;
        } else {
            region = self.scope.body.new_region();
        }
        b.loc = loc;
        op.start(b).regions(&[region]).nested(Some(self.close_scope()?)).emit();
        Ok(())
    }

    fn parameter(&mut self, entry: BlockId) -> Result<(Type, Vec<lowtide_ir::NamedAttr>)> {
        let loc: Loc = self.peek().loc;
        let ty = self.inner_type(llvm::Role::PARAMETER)?;
        let attrs = self.parameter_attrs()?;
        let name = self.eat_kind(Kind::Name(b'%'));
        let argument = self.scope.body.add_argument(entry, ty, loc);
        self.define(name, argument, loc).map(|()| (ty, attrs))
    }

    /// Export declares these again where an op needs them.
    pub fn drop_intrinsic_declarations(&self, body: &mut Body, block: BlockId) {
        let cx = self.cx;
        let is_implied = |function: &llvm::Func<'_>| {
            let name = cx[function.sym_name()].to_str_lossy();
            let is_intrinsic = name.starts_with("llvm.") || !lowtide_targets::ops_calling(&name).is_empty();
            is_intrinsic && function.body().is_empty() && !self.used_symbols.contains(&function.sym_name())
        };
        let implied: Vec<_> =
            body.block(cx, block).ops().filter_map(|op| op.to()).filter(is_implied).map(|op| op.id).collect();
        implied.into_iter().for_each(|op| body.unlink_op(op));
    }
}
