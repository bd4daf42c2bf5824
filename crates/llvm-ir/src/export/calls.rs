//! Calls: of functions, of intrinsics, and of inline assembly.

use lowtide_dialects::function::{argument_attrs, result_attrs};
use lowtide_ir::{ByteSlice, Op, Result, Type, Values, ensure};
use lowtide_targets::intrinsic::{Argument, Call, Intrinsic, mangle};
use lowtide_targets::legacy;
use lowtide_targets::llvm::{self, AsmDialect, CallingConvention, FastMath, TailCall};
use smallvec::SmallVec;

use super::attributes::FunctionAttrs;
use super::instructions::flags_for;
use super::memory::check_alignment;
use super::writer::{Bare, Emit, Operand, Quoted, Symbol, Typed, Writer};
use super::{Rules, rules};
use crate::keywords::calling_convention;

pub static RULES: Rules = rules![
    llvm::Call => call,
    llvm::Invoke => invoke,
    llvm::CallIntrinsic => call_intrinsic,
    llvm::InlineAsm => inline_asm,
    llvm::intr::ScopeDeclaration => declare_scope,
];

// Each is followed by a space, unless it is the default and so left out.
impl Emit for CallingConvention {
    fn emit(self, w: &mut Writer<'_>) {
        if self != Self::C {
            emit!(w, &*calling_convention(self), " ");
        }
    }
}

impl Emit for TailCall {
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, (self != Self::None).then_some((self.word(), " ")));
    }
}

fn result_of(op: Op<'_>) -> Option<Type> {
    op.results().types().find(|ty| ty.as_dialect(op.cx, &llvm::VOID_TYPE).is_none())
}

impl<'a> Writer<'a> {
    fn argument(&mut self, op: Op<'_>, index: usize, argument: Typed) {
        emit!(self, argument.0, " ");
        self.parameter_attrs(argument_attrs(op, index), argument.0);
        emit!(self, Bare(argument));
    }

    fn arguments(&mut self, op: Op<'_>, arguments: Values<'_>) {
        emit!(self, "(");
        self.list(arguments.iter().enumerate(), |w, (index, value)| w.argument(op, index, w.get(value)));
        emit!(self, ")");
    }

    fn result_attrs(&mut self, op: Op<'_>, result: Option<Type>) {
        if let Some(ty) = result {
            self.parameter_attrs(result_attrs(op, 0), ty);
        }
    }

    fn bundles(&mut self, op: Op<'_>) {
        let mut bundles = llvm::bundles(op).peekable();
        if bundles.peek().is_some() {
            emit!(self, " [ ");
            self.list(bundles, |w, (tag, operands)| {
                emit!(w, tag.as_str(op.cx).map(|tag| Quoted(tag)), "(");
                w.list(operands.iter(), |w, value| emit!(w, value));
                emit!(w, ")");
            });
            emit!(self, " ]");
        }
    }

    /// What a call and an invoke share, from the calling convention to the operand bundles.
    fn call_site(&mut self, op: Op<'a>, convention: CallingConvention, variadic: Option<Type>) -> Result<()> {
        let (callee, arguments) = llvm::callee_and_arguments(op);
        emit!(self, convention);
        self.result_attrs(op, result_of(op));
        let address = op.operands().get(0).filter(|_| callee.is_none());
        let space =
            address.and_then(|address| llvm::address_space(op.cx, address.ty())).filter(|&space| space != 0);
        emit!(self, space.map(|space| ("addrspace(", space, ") ")));
        self.result_type(variadic.or(result_of(op)));
        match callee {
            Some(name) => emit!(self, " ", Symbol(name)),
            None => emit!(self, " ", self.bare(op.operands().at(0))),
        }
        self.arguments(op, arguments);
        emit!(self, FunctionAttrs::of_call(op)?.group());
        self.bundles(op);
        Ok(())
    }

    /// Has the module declare a function, unless it has a symbol of that name.
    pub fn declare(&mut self, name: &str, signature: impl FnOnce(&mut Self)) {
        if !self.requests.declared.contains(name) {
            let line = self.capture(signature);
            self.requests.additions.push((self.cx.name(name), format!("\ndeclare {line}\n")));
            self.requests.declared.insert(name.to_owned());
        }
    }

    fn prepare(&mut self, op: Op<'a>, position: usize, argument: Argument<'a>) -> Result<Option<Typed>> {
        Ok(Some(match argument {
            Argument::Value(value) => self.get(value),
            Argument::Aligned(value, bytes) => check_alignment(op, bytes).map(|_| self.get(value))?,
            Argument::Immediate(value) => {
                let is_number = self.is_number(self.get(value).1) || self.module.options.old_rocdl;

                ensure!(
                    is_number,
                    op,
                    "needs a constant for argument #{position} of its intrinsic, which is part of the instruction"
                );
                self.get(value)
            }
            Argument::Constant(value) => {
                let ty = value.ty(op.cx).unwrap_or(Type::NONE);
                Typed(ty, self.attribute(ty, value))
            }
            Argument::Blank(blank, ty) => Typed(ty, self.blank(ty, blank)),
            Argument::Cast(value, ty) => Typed(ty, self.convert(op, self.get(value), ty)),
            Argument::NonZero(value) => match self.get(value) {
                Typed(_, Operand::Bits(bits)) => Typed(Type::I1, Operand::Bits((bits != 0).into())),
                input => {
                    let result = self.start();
                    emit!(self, "icmp ne ", input, ", 0");
                    self.end_plain(op);
                    Typed(Type::I1, result)
                }
            },
            Argument::Word(..) => return Ok(None),
        }))
    }

    fn is_number(&self, operand: Operand) -> bool {
        matches!(operand, Operand::Bits(_))
            || matches!(self.inspect(operand), Some(super::constants::Constant::Number(_)))
    }

    /// Writes the call that an op stands for, and gives the op its results.
    pub fn intrinsic(&mut self, op: Op<'a>, call: &Call<'a>) -> Result<()> {
        let cx = op.cx;
        let name = call.full_name(op.cx);
        let arguments = call
            .arguments
            .iter()
            .enumerate()
            .map(|(position, &argument)| self.prepare(op, position, argument));
        let arguments: SmallVec<[Option<Typed>; 8]> = arguments.collect::<Result<_>>()?;
        self.declare(&name, |w| {
            w.result_type(call.result);
            emit!(w, " @", &name, "(");
            w.list(&arguments, |w, argument| {
                emit!(w, argument.map(|typed| typed.0), argument.is_none().then_some("metadata"))
            });
            emit!(w, ")");
        });

        let result = call.result.map(|ty| Typed(ty, self.start()));
        let flags = op.prop_of::<FastMath>();
        emit!(
            self,
            if result.is_some() { "call " } else { "  call " },
            flags_for(cx, call.result, flags.unwrap_or_default())
        );
        self.result_attrs(op, call.result);
        if let Some((range, ty)) = op.prop_of::<legacy::AnyRange>().zip(call.result) {
            self.range(range, ty, !name.starts_with("llvm."));
        }
        self.result_type(call.result);
        emit!(self, " @", &name, "(");
        self.list(call.arguments.iter().zip(arguments).enumerate(), |w, (index, argument)| match argument {
            (&Argument::Word(prefix, word), _) => emit!(w, "metadata !\"", prefix, word, "\""),
            (&Argument::Aligned(_, bytes), Some(address)) => {
                emit!(w, address.0, " align ", bytes, " ", Bare(address))
            }
            (_, argument) => argument.into_iter().for_each(|argument| w.argument(op, index, argument)),
        });
        emit!(
            self,
            ")",
            name.starts_with("llvm.experimental.constrained.")
                .then(|| super::metadata::Hole::Attributes("strictfp".into()))
        );
        self.bundles(op);
        self.end(op);
        self.intrinsic_results(op, result, !name.starts_with("llvm."))
    }

    fn intrinsic_results(&mut self, op: Op<'a>, returned: Option<Typed>, is_library: bool) -> Result<()> {
        let results = op.results();
        for (index, result) in results.iter().enumerate() {
            let Some(mut value) = returned else {
                return Err(op.error("has a result, but its intrinsic has none"));
            };
            let fields = |ty| llvm::as_struct(op.cx, ty).map_or(&[][..], |found| found.fields);
            let wanted = fields(value.0).iter().position(|&field| field == result.ty());
            if let Some(index) = if results.len() > 1 { Some(index) } else { wanted } {
                let field = Typed(fields(value.0).get(index).copied().unwrap_or(Type::NONE), self.start());
                emit!(self, "extractvalue ", value, ", ", index as u64);
                self.end_plain(op);
                value = field;
            } else if fields(result.ty()) == [value.0] {
                let whole = Typed(result.ty(), self.start());
                emit!(self, "insertvalue ", result.ty(), " poison, ", value, ", 0");
                self.end_plain(op);
                value = whole;
            }
            let operand = match value {
                Typed(Type::I64, Operand::Local(local)) if is_library && result.ty() == Type::I32 => {
                    self.has_wide_operands = true;
                    Operand::Wide(local)
                }
                _ => self.convert(op, value, result.ty()),
            };
            self.set(result, operand);
        }
        Ok(())
    }
}

fn call<'a>(w: &mut Writer<'a>, op: llvm::Call<'a>) -> Result<()> {
    w.define(*op);
    emit!(w, op.tail(), "call ", flags_for(op.cx, result_of(*op), op.fastmath()));
    w.call_site(*op, op.convention(), op.variadic_type())?;
    w.end(*op);
    Ok(())
}

fn invoke<'a>(w: &mut Writer<'a>, op: llvm::Invoke<'a>) -> Result<()> {
    w.define(*op);
    emit!(w, "invoke ");
    w.call_site(*op, op.convention(), op.variadic_type())?;
    let labels = w.edges(*op);
    emit!(w, "\n          to ", labels[0], " unwind ", labels[1]);
    w.end(*op);
    Ok(())
}

/// The types that the name of an intrinsic lacks, if a row says which they are.
fn missing_overloads(op: llvm::CallIntrinsic<'_>, name: &str) -> Option<String> {
    let &def = lowtide_targets::ops_calling(name).first()?;
    let row = def.row::<Intrinsic>()?;
    if row.name(def) != name {
        return Some(String::new());
    }
    if row.signature.starts_with('{') && row.signature.contains(char::is_uppercase) {
        return None;
    }
    let result = row.signature.split('(').next().zip(result_of(*op));
    let mut seen = Vec::new();
    let mut suffix = String::new();
    for (wanted, ty) in
        result.into_iter().chain(row.parameters().map(|parameter| parameter.ty).zip(op.arguments().types()))
    {
        if wanted.starts_with(|c: char| c.is_ascii_uppercase()) && !seen.contains(&wanted) {
            seen.push(wanted);
            suffix.push('.');
            mangle(op.cx, ty, &mut suffix);
        }
    }
    Some(suffix)
}

/// LLVM declares an intrinsic itself where it first meets one, and completes its name.
fn call_intrinsic<'a>(w: &mut Writer<'a>, op: llvm::CallIntrinsic<'a>) -> Result<()> {
    let cx = op.cx;
    let result = result_of(*op);
    let name = op.cx[op.intrinsic()].to_str_lossy();
    let suffix = missing_overloads(op, &name);
    let full_name = format!("{name}{}", suffix.as_deref().unwrap_or_default());
    let reference = w.capture(|w| w.identifier(full_name.as_bytes()));
    if suffix.is_some() {
        w.declare(&full_name, |w| {
            w.result_type(result);
            emit!(w, " @", &reference, "(");
            w.list(op.arguments().types(), Writer::ty);
            emit!(w, ")");
        });
    }
    w.define(*op);
    emit!(w, "call ", flags_for(cx, result, op.fastmath()));
    w.result_attrs(*op, result);
    w.result_type(result);
    emit!(w, " @", &reference);
    w.arguments(*op, op.arguments());
    w.bundles(*op);
    w.end(*op);
    Ok(())
}

/// LLVM refuses assembly whose constraints do not account for its operands and its result.
fn check_constraints(op: llvm::InlineAsm<'_>) -> Result<()> {
    let cx = op.cx;
    let text = &op.cx[op.constraints()];
    let constraints = || text.split_str(",").filter(|part| !part.is_empty() && !part.starts_with(b"~"));
    let outputs = constraints().filter(|part| part.starts_with(b"=") && !part.contains(&b'*')).count();
    let inputs = constraints().count() - outputs;
    let found = op.arguments().len();
    ensure!(inputs == found, op, "has {found} operands, but its constraints name {inputs}");
    let fields =
        result_of(*op).and_then(|ty| llvm::as_struct(cx, ty)).map(|structure| structure.fields.len());
    let fits = if outputs < 2 {
        fields.is_none() && result_of(*op).iter().count() == outputs
    } else {
        fields == Some(outputs)
    };
    ensure!(fits, op, "has a result that does not match the {outputs} outputs of its constraints");
    Ok(())
}

fn inline_asm<'a>(w: &mut Writer<'a>, op: llvm::InlineAsm<'a>) -> Result<()> {
    let cx = op.cx;
    check_constraints(op)?;
    if result_of(*op).is_some() {
        w.define(*op)
    } else {
        emit!(w, "  ")
    }
    emit!(w, op.tail(), "call ");
    w.result_type(result_of(*op));
    emit!(
        w,
        " asm ",
        op.has_side_effects().then_some("sideeffect "),
        op.is_align_stack().then_some("alignstack ")
    );
    emit!(w, (op.asm_dialect() == Some(AsmDialect::Intel)).then_some("inteldialect "));
    emit!(w, Quoted(&cx[op.text()]), ", ", Quoted(&cx[op.constraints()]), "(");
    w.list(op.arguments().iter().enumerate(), |w, (index, value)| {
        let attrs = op.operand_attrs().and_then(|attrs| attrs.get(index));
        let element = attrs.and_then(|attrs| attrs.get(cx, "elementtype")?.as_type(cx));
        emit!(w, value.ty(), " ", element.map(|ty| ("elementtype(", ty, ") ")), w.bare(value));
    });
    emit!(w, ")", FunctionAttrs::of_call(*op)?.group());
    w.end(*op);
    Ok(())
}

fn declare_scope(w: &mut Writer<'_>, op: llvm::intr::ScopeDeclaration<'_>) -> Result<()> {
    const NAME: &str = "llvm.experimental.noalias.scope.decl";
    w.declare(NAME, |w| emit!(w, "void @", NAME, "(metadata)"));
    let scopes = super::metadata::Hole::Node(op.cx.array(&[op.scope().attr()]));
    emit!(w, "  call void @", NAME, "(metadata ", scopes, ")");
    w.end(*op);
    Ok(())
}
