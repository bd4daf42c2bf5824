//! The line that declares or defines a function.

use lowtide_dialects::function::{argument_attrs, result_attrs};
use lowtide_ir::Result;
use lowtide_targets::llvm::{self, Func, Linkage};

use super::TRANSLATIONS;
use super::attributes::FunctionAttrs;
use super::debug::is_definition;
use super::memory::check_alignment;
use super::metadata::Hole;
use super::writer::{Operand, Quoted, Symbol, Writer};

/// `!{i32 1, i32 2}`
pub fn numbers_node(numbers: &[i64]) -> Hole {
    Hole::Text(format!(
        "!{{{}}}",
        numbers.iter().map(|number| format!("i32 {number}")).collect::<Vec<_>>().join(", ")
    ))
}

impl<'a> Writer<'a> {
    /// With `declare_only`, the function is taken to be defined in another module.
    pub fn function(&mut self, op: Func<'a>, declare_only: bool) -> Result<()> {
        let cx = op.cx;
        let signature = op.signature();
        let has_body = !declare_only && !op.body().is_empty();
        self.enter(*op);
        let attrs = self.function_attrs(op, has_body)?;
        let linkage =
            if has_body || op.linkage() == Linkage::ExternWeak { op.linkage() } else { Linkage::External };
        lowtide_ir::ensure!(
            !has_body || linkage != Linkage::ExternWeak && linkage != Linkage::Appending,
            op,
            "cannot have both a body and '{}' linkage",
            linkage.word()
        );
        let group = attrs.group();
        let mut attachments = attrs.attachments.into_iter();

        emit!(self, if has_body { "\ndefine " } else { "\ndeclare " });
        if !has_body {
            attachments.by_ref().for_each(|(kind, node)| emit!(self, "!", &*kind, " ", node, " "));
        }
        self.linkage(linkage, op.dso_local(), op.visibility());
        emit!(self, attrs.convention);
        if let Some(ty) = signature.result {
            self.parameter_attrs(result_attrs(*op, 0), ty);
        }
        self.result_type(signature.result);
        emit!(self, " ", Symbol(op.sym_name()), "(");
        self.list(signature.parameters.iter().enumerate(), |w, (index, &ty)| {
            emit!(w, ty, " ");
            w.parameter_attrs(argument_attrs(*op, index), ty);
            if has_body {
                let local = w.new_local();
                w.set(op.body().arguments().at(index), Operand::Local(local));
                emit!(w, "%", local);
            } else {
                w.out.pop();
            }
        });
        self.end_parameters(signature);
        emit!(
            self,
            (op.unnamed_addr() != llvm::UnnamedAddr::None).then_some((" ", op.unnamed_addr().word())),
            group
        );
        emit!(self, op.section().filter(|_| has_body).map(|section| (" section ", Quoted(&cx[section]))));
        if has_body {
            self.comdat(" ", op.sym_name(), op.comdat());
        }
        let alignment = op
            .alignment()
            .filter(|&bytes| bytes != 0)
            .map(|bytes| check_alignment(*op, bytes))
            .transpose()?;
        emit!(
            self,
            alignment.map(|bytes| (" align ", bytes)),
            op.garbage_collector().map(|name| (" gc ", Quoted(&cx[name])))
        );
        if has_body {
            let personality = op.personality().filter(|&name| self.module.symbols.get(name).is_some());
            emit!(self, personality.map(|name| (" personality ptr ", Symbol(name))));
            attachments.for_each(|(kind, node)| emit!(self, " !", &*kind, " ", node));
            self.other_metadata(*op, " !");
            emit!(self, " {\n");
            self.report(*op)?;
            self.body(op.body())?;
            emit!(self, "}");
        }
        emit!(self, "\n");
        Ok(())
    }

    fn function_attrs(&mut self, op: Func<'a>, has_body: bool) -> Result<FunctionAttrs> {
        let cx = op.cx;
        let mut attrs = FunctionAttrs::default();
        attrs.convention = op.convention();
        attrs.add_properties(*op, has_body);
        attrs.add_passthrough(*op, op.passthrough().unwrap_or_default())?;
        let subprogram =
            llvm::subprogram_of(*op).filter(|&subprogram| is_definition(cx, subprogram) == has_body);
        (self.flow.function, self.flow.subprogram) =
            (Some(op.sym_name()), subprogram.map(llvm::DiSubprogram::attr));
        attrs
            .attachments
            .extend(self.flow.subprogram.map(|subprogram| ("dbg".into(), Hole::Node(subprogram))));
        if let Some(count) = op.function_entry_count().filter(|_| has_body) {
            attrs
                .attachments
                .push(("prof".into(), Hole::Text(format!("!{{!\"function_entry_count\", i64 {count}}}"))));
        }
        if let Some(hint) = op.vec_type_hint() {
            let text = self
                .capture(|w| emit!(w, "!{", hint.hint(), " undef, i32 ", u32::from(hint.is_signed()), "}"));
            attrs.attachments.push(("vec_type_hint".into(), Hole::Text(text)));
        }
        let subgroup = op.intel_reqd_sub_group_size().map(|size| [size]);
        let sizes = [
            ("work_group_size_hint", op.work_group_size_hint()),
            ("reqd_work_group_size", op.reqd_work_group_size()),
            ("intel_reqd_sub_group_size", subgroup.as_ref().map(|size| &size[..])),
        ];
        attrs
            .attachments
            .extend(sizes.into_iter().filter_map(|(kind, sizes)| Some((kind.into(), numbers_node(sizes?)))));
        if op.attr_dict().is_some() {
            TRANSLATIONS.iter().try_for_each(|dialect| (dialect.function)(self, *op, &mut attrs))?;
        }
        Ok(attrs)
    }
}
