//! Reading calls, and finding the op that an intrinsic stands for.
//!
//! A row says how an op becomes a call. So each op that could be meant is made on trial, and kept if its row
//! gives this very call back. An intrinsic that no op gives becomes `llvm.call_intrinsic`.

use lowtide_ir::def::{Arity, Form, Presence, PropDef};
use lowtide_ir::{Attr, Context, Loc, NamedAttr, OpDef, Result, Type, ValueId, bail, ensure};
use lowtide_targets::intrinsic::{Argument, Intrinsic};
use lowtide_targets::llvm::{self, AsmDialect, TailCall};
use lowtide_targets::ops_calling;
use rustc_hash::FxHashMap;

use super::Importer;
use super::body::Instruction;
use super::instructions::Flags;
use super::metadata::Node;
use super::tokens::{Kind, unescape};
use crate::keywords::OTHER_CALL_ATTRS;

/// The most settings of an op's enums and flags that are tried.
const MOST_SETTINGS: usize = 1024;

/// The setting under which an op gave a name before, or `None` if there was none.
pub type Matches<'t> = FxHashMap<(&'t str, &'static OpDef), Option<usize>>;

enum Passed<'t> {
    Value(ValueId),
    Metadata(Node<'t>),
}

struct Site<'t> {
    name: &'t str,
    result: Option<Type>,
    arguments: Vec<Passed<'t>>,
    argument_attrs: Vec<Vec<NamedAttr>>,
    result_attrs: Vec<NamedAttr>,
}

impl Site<'_> {
    fn values(&self) -> impl Iterator<Item = ValueId> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Passed::Value(value) = *argument { Some(value) } else { None })
    }
}

/// The values that a property can have, if there are few.
fn settings(cx: &Context, prop: &PropDef) -> Vec<Option<Attr>> {
    let cases: Vec<_> = match prop.kind.form {
        Form::Unit => vec![Attr::UNIT],
        Form::Enum(def) if def.separator.is_none() => {
            def.cases.iter().map(|case| def.attr(cx, case.1)).collect()
        }
        _ => [Attr::FALSE, Attr::TRUE].into_iter().filter(|&truth| (prop.kind.accepts)(cx, truth)).collect(),
    };
    let is_required = matches!(prop.presence, Presence::One) && !cases.is_empty();
    (!is_required).then_some(None).into_iter().chain(cases.into_iter().map(Some)).collect()
}

/// The property that a constant argument stands for.
fn property(cx: &Context, prop: &PropDef, constant: Attr) -> Option<Attr> {
    let number = constant.as_bits(cx).map(|bits| bits as i64);
    match prop.kind.form {
        Form::Unit => (number? != 0).then_some(Attr::UNIT),
        Form::Number(ty) | Form::NamedNumber(ty, _) if ty.is_int(cx) => Some(cx.int(ty, number?)),
        Form::Enum(def) => Some(def.attr(cx, number? as u64)),
        _ if (prop.kind.accepts)(cx, constant) => Some(constant),
        _ => Some(Attr::from_bool(number? != 0)),
    }
}

impl<'t> Importer<'t> {
    pub fn call(&mut self, tail: Option<TailCall>, flags: &Flags) -> Result<Option<Instruction<'t>>> {
        let cx = self.cx;
        let convention = self.calling_convention()?;
        let result_attrs = self.parameter_attrs()?;
        let space = self.address_space()?;
        let written = Some(self.ty()?).filter(|&ty| ty != llvm::void(cx));
        let signature = written.and_then(|ty| llvm::as_function(cx, ty));
        let result = signature.map_or(written, |signature| signature.result);
        let loc = self.peek().loc;
        let name = self.eat_kind(Kind::Name(b'@'));
        let mut call = match name {
            Some(name) if name.starts_with("llvm.") => {
                Instruction::new(llvm::CallIntrinsic::def(), [], result)
            }
            Some(name) => Instruction::new(llvm::Call::def(), [], result)
                .with("callee", cx.symbol(&[cx.name(unescape(name))])),
            None if self.eat_word("asm") => self.assembly(result)?,
            None => Instruction::new(llvm::Call::def(), [self.value(llvm::pointer(cx, space))?], result),
        };
        self.expect(b'(')?;
        let (arguments, argument_attrs) = self.list(b')', Self::argument)?.into_iter().unzip();
        let mut site =
            Site { name: name.unwrap_or_default(), result, arguments, argument_attrs, result_attrs };
        call.operands.extend(site.values());
        let others = self.function_attrs(&mut call)?;
        // LLVM gives each intrinsic its own attributes.
        if !others.is_empty() && call.def != llvm::CallIntrinsic::def() {
            call.attrs.push((cx.name(OTHER_CALL_ATTRS), cx.array(&others)));
        }
        let bundled = self.bundles(&mut call)?;

        if let Some(load) = self.upgrade(&mut site, loc) {
            return Ok(Some(load));
        }
        if let [Passed::Metadata(scopes)] = &site.arguments[..]
            && site.name == "llvm.experimental.noalias.scope.decl"
        {
            let scope = self.scopes(scopes)?.and_then(|scopes| scopes.as_array(cx)?.first().copied());
            return Ok(scope.map(|scope| {
                Instruction::new(llvm::intr::ScopeDeclaration::def(), [], None).with("scope", scope)
            }));
        }
        if let Some(op) = Some(&site).filter(|_| bundled == 0).and_then(|site| self.op_for(site, flags)) {
            call = op;
        } else {
            ensure!(
                site.values().count() == site.arguments.len(),
                loc,
                "a call with metadata arguments is not supported"
            );
            self.used_symbols
                .extend(name.filter(|name| !name.starts_with("llvm.")).map(|name| cx.name(unescape(name))));
            if call.def == llvm::CallIntrinsic::def() {
                call.set("intrin", cx.string(unescape(site.name)));
                call.operands.splice(..call.operands.len() - bundled as usize, site.values());
            }
            call.segments = vec![call.operands.len() as u32 - bundled, bundled];
        }
        let elements = site.argument_attrs.iter().map(|attrs| {
            let element = attrs.iter().find(|attr| cx[attr.0] == "llvm.elementtype");
            Vec::from_iter(element.map(|attr| (cx.name("elementtype"), attr.1)))
        });
        call.set("operand_attrs", self.dicts(elements.collect::<Vec<_>>().iter()));
        call.set("arg_attrs", self.dicts(site.argument_attrs.iter()));
        call.set("res_attrs", self.dicts([&site.result_attrs].into_iter()));
        call.set(
            "var_callee_type",
            written
                .filter(|_| signature.is_some_and(|signature| signature.is_variadic))
                .map(|ty| cx.type_attr(ty)),
        );
        let tail = tail.map(|tail| tail.attr(cx));
        Ok(Some(call.with("CConv", convention).with("TailCallKind", tail).with("tail_call_kind", tail)))
    }

    /// Respells the call of an intrinsic that LLVM 22 no longer has, or gives the instruction that replaced it.
    fn upgrade(&mut self, site: &mut Site<'t>, loc: Loc) -> Option<Instruction<'t>> {
        let cx = self.cx;
        let values: Vec<_> = site.values().collect();
        match (site.name, &values[..]) {
            ("llvm.nvvm.barrier0", []) => {
                site.name = "llvm.nvvm.barrier.cta.sync.aligned.all";
                site.arguments.push(Passed::Value(self.integer(loc, 0)));
            }
            // The size came first.
            (name, [_, _]) if name.starts_with("llvm.lifetime.") => {
                site.arguments.remove(0);
                site.argument_attrs.remove(0);
            }
            (name, &[address, alignment]) if name.starts_with("llvm.nvvm.ldg.global.") => {
                let alignment = self.scope.body.value(cx, alignment).constant_int()?;
                let load = Instruction::new(llvm::Load::def(), [address], site.result?);
                return Some(load.flag("invariant", true).with("alignment", cx.int(Type::I64, alignment)));
            }
            _ => {}
        }
        None
    }

    fn assembly(&mut self, result: Option<Type>) -> Result<Instruction<'t>> {
        let op = Instruction::new(llvm::InlineAsm::def(), [], result)
            .flag("has_side_effects", self.eat_word("sideeffect"));
        let op = op.flag("is_align_stack", self.eat_word("alignstack"));
        let op =
            op.with("asm_dialect", self.eat_word("inteldialect").then(|| AsmDialect::Intel.attr(self.cx)));
        Ok(op
            .with("asm_string", self.string()?)
            .with("constraints", self.expect(b',').and_then(|()| self.string())?))
    }

    fn argument(&mut self) -> Result<(Passed<'t>, Vec<NamedAttr>)> {
        if self.eat_word("metadata") {
            return Ok((Passed::Metadata(self.node()?), Vec::new()));
        }
        let ty = self.ty()?;
        let attrs = self.parameter_attrs()?;
        Ok((Passed::Value(self.value(ty)?), attrs))
    }

    /// Adds the operand bundles to a call, and returns how many operands they have.
    fn bundles(&mut self, call: &mut Instruction<'t>) -> Result<u32> {
        if !self.eat(b'[') {
            return Ok(0);
        }
        if call.def == llvm::InlineAsm::def() {
            bail!(self, "inline assembly cannot have operand bundles");
        }
        let bundle = |this: &mut Self| {
            let tag = this.string()?;
            let values = this.expect(b'(').and_then(|()| this.list(b')', Self::typed_value))?;
            call.operands.extend(&values);
            Ok((tag, values.len() as i64))
        };
        let (tags, sizes): (Vec<_>, Vec<_>) = self.list(b']', bundle)?.into_iter().unzip();
        call.set("op_bundle_tags", self.cx.array(&tags));
        call.set("op_bundle_sizes", self.cx.dense_array(Type::I32, &sizes));
        Ok(sizes.iter().sum::<i64>() as u32)
    }

    fn op_for(&mut self, site: &Site<'t>, flags: &Flags) -> Option<Instruction<'t>> {
        let starts = std::iter::successors(Some(site.name), |start| Some(start.rsplit_once('.')?.0));
        let mut candidates: Vec<_> = starts.flat_map(ops_calling).copied().collect();
        candidates.dedup();
        candidates.into_iter().find_map(|def| {
            let row = def.row::<Intrinsic>()?;
            let mut op = self.draft(site, def)?;
            flags.iter().for_each(|&(label, value)| op.set(label, value));
            if row.select.is_none() {
                return self.gives(&op, site).then_some(op);
            }
            let open = |(prop, value): (&PropDef, &Option<Attr>)| {
                value.map_or_else(|| settings(self.cx, prop), |value| vec![Some(value)])
            };
            let choices: Vec<_> = def.props.iter().zip(&op.props).map(open).collect();
            let count = choices
                .iter()
                .fold(1, |count: usize, values| count.saturating_mul(values.len()))
                .min(MOST_SETTINGS);
            let known = self.intrinsics.get(&(site.name, def)).copied();
            let mut trials =
                known.flatten().into_iter().chain(if known == Some(None) { 0..0 } else { 0..count });
            let found = trials.find(|&setting| {
                let mut rest = setting;
                for (value, values) in op.props.iter_mut().zip(&choices) {
                    (*value, rest) = (values[rest % values.len()], rest / values.len());
                }
                self.gives(&op, site)
            });
            self.intrinsics.entry((site.name, def)).or_insert(found);
            found.map(|_| op)
        })
    }

    /// The op with the operands and the properties that its signature takes from the arguments.
    fn draft(&self, site: &Site<'t>, def: &'static OpDef) -> Option<Instruction<'t>> {
        let cx = self.cx;
        let mut op = Instruction::new(def, [], site.result);
        let mut values = site.values();
        for parameter in def.row::<Intrinsic>()?.parameters() {
            match parameter.source {
                None if parameter.ty == "..." => op.operands.extend(values.by_ref()),
                None => op.operands.push(values.next()?),
                Some(label) => {
                    let constant = self.scope.body.value(cx, values.next()?).constant()?;
                    op.set(
                        label,
                        def.prop_index(label).and_then(|index| property(cx, &def.props[index], constant)),
                    );
                }
            }
        }
        let mut spare = op
            .operands
            .len()
            .checked_sub(def.operands.iter().filter(|group| group.arity == Arity::One).count())?;
        for group in def.operands {
            let size = [1, spare.min(1), spare][group.arity as usize];
            spare -= if group.arity == Arity::One { 0 } else { size };
            op.segments.push(size as u32);
        }
        let named =
            |attrs: &[NamedAttr], name: &str| attrs.iter().find(|attr| cx[attr.0] == name).map(|attr| attr.1);
        let alignment = site.argument_attrs.iter().find_map(|attrs| named(attrs, "llvm.align")?.as_int(cx));
        Some(
            op.with("range", named(&site.result_attrs, "llvm.range"))
                .with("alignment", cx.int(Type::I32, alignment.unwrap_or(1))),
        )
    }

    /// Whether the op is valid and stands for this call.
    fn gives(&mut self, op: &Instruction<'t>, site: &Site<'t>) -> bool {
        let cx = self.cx;
        let trial = op.start(&mut self.scope.builder(cx, None, Loc::UNKNOWN)).finish(op.result.as_slice());
        let trial = self.scope.body.op(cx, trial);
        let call = lowtide_ir::check_structure(trial).and_then(|()| lowtide_ir::verify(trial)).ok();
        let Some(call) = call.and_then(|()| op.def.row::<Intrinsic>()?.call(trial).ok()) else {
            return false;
        };
        let agrees = |(given, passed): (&Argument<'_>, &Passed<'_>)| match (*given, passed) {
            (
                Argument::Value(given) | Argument::Immediate(given) | Argument::Aligned(given, _),
                Passed::Value(passed),
            ) => given.id == *passed,
            (Argument::Cast(given, ty), Passed::Value(passed)) => given.id == *passed && given.ty() == ty,
            (Argument::Constant(given), Passed::Value(passed)) => {
                trial.body.value(cx, *passed).constant() == Some(given)
            }
            (Argument::Word(prefix, word), Passed::Metadata(Node::String(text))) => {
                text.strip_prefix(prefix) == Some(word)
            }
            _ => false,
        };
        call.result == site.result
            && call.full_name(cx) == site.name
            && call.arguments.len() == site.arguments.len()
            && call.arguments.iter().zip(&site.arguments).all(agrees)
    }
}
