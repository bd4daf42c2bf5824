//! One operation: its results, its name, the generic form, and its making.

use cranelift_entity::EntityRef;
use lowtide_ir::def::{Arity, Later, UNREGISTERED};
use lowtide_ir::{
    Attr, BlockId, Builder, ByteSlice, Diagnostic, Loc, OpDef, OpId, Result, ValueId, bail, check_structure,
    ensure,
};
use smallvec::SmallVec;

use super::{OpState, Parser, Use};
use crate::registry::Entry;
use crate::template::Template;
use crate::{SEGMENT_SIZES, nearest};

/// Upstream's dialects that come before the ones we read, and the passes that lower them.
const EARLIER_STAGES: [(&str, &str); 10] = [
    ("async", "--async-to-async-runtime --convert-async-to-llvm"),
    ("bufferization", "--one-shot-bufferize --convert-bufferization-to-memref"),
    ("linalg", "--one-shot-bufferize --convert-linalg-to-parallel-loops"),
    ("ml_program", "--one-shot-bufferize"),
    ("quant", "--lower-quant-ops --strip-func-quant-types"),
    ("shape", "--convert-shape-to-std"),
    ("sparse_tensor", "--sparsification-and-bufferization"),
    ("tensor", "--one-shot-bufferize=bufferize-function-boundaries"),
    ("tosa", "--tosa-to-linalg-pipeline"),
    ("transform", "--transform-interpreter"),
];

impl<'c> Parser<'c> {
    pub(super) fn operation(&mut self, block: BlockId) -> Result<()> {
        if self.take_early_function(block) {
            return Ok(());
        }
        let mut names = SmallVec::<[(Use<'c>, u32); 2]>::new();
        if self.peek() == b'%' {
            self.separated(|p| {
                let name = p.value_name()?;
                let count = if p.eat(b':') { p.integer()? } else { 1 };
                ensure!(count > 0, name.loc(), "a name must stand for at least one result");
                names.push((name, count));
                Ok(())
            })?;
            self.expect(b'=')?;
        }
        let mut state = self.op_state(!names.is_empty())?;
        let op = self.build(&mut state, block)?;
        self.spare_states.push(state);
        if self.cx.keeps_names() {
            self.keep_name(op, names.first().map(|name| name.0));
        }

        let Some((first_name, _)) = names.first() else { return Ok(()) };
        let results = self.frame.body.results(op);
        let named = names.iter().map(|name| name.1 as usize).sum::<usize>();
        ensure!(
            results.len() == named,
            first_name.loc(),
            "the op has {} results, but {named} are named",
            results.len()
        );
        let mut next = results[0].index();
        for &(name, count) in &names {
            self.define(name, ValueId::new(next), count)?;
            next += count as usize;
        }
        Ok(())
    }

    fn keep_name(&self, op: OpId, first_result: Option<Use<'c>>) {
        let op = self.frame.body.op(self.cx, op);
        match (first_result, op.symbol_name()) {
            (Some(result), _) => self.cx.keep_name(op.loc(), result),
            (None, Some(symbol)) => self.cx.keep_name(op.loc(), format_args!("@{}", &self.cx[symbol])),
            (None, None) => {}
        }
    }

    /// Reads an op from its name on, but not its location. Give the state back to `spare_states`.
    fn op_state(&mut self, names_results: bool) -> Result<Box<OpState<'c>>> {
        let mut state = self.spare_states.pop().unwrap_or_else(|| Box::new(OpState::new(self.cx)));
        state.names_results = names_results;
        if self.peek() == b'"' {
            self.generic_form(&mut state)?
        } else {
            self.custom_form(&mut state)?
        }
        Ok(state)
    }

    fn custom_form(&mut self, state: &mut OpState<'c>) -> Result<()> {
        let loc = self.loc();
        let registry = self.registry;
        let name = self.keyword().map_err(|_| self.expected("an operation"))?;
        let Some(entry) = self.entry(name).or_else(|| self.entry(&[self.default_dialect, name].join(".")))
        else {
            return Err(self.unknown_op(loc, name));
        };
        let template = registry.template(entry);
        let has_custom_form = !template.is_generic || !template.later.is_empty();
        ensure!(has_custom_form, loc, "'{name}' has only the generic form, with its name in quotes");
        if template.later.is_empty() {
            return self.templated(state, entry.def, loc, template);
        }
        self.best_spelling(state, entry.def, loc, template)
    }

    #[inline]
    fn templated(
        &mut self,
        state: &mut OpState<'c>,
        def: &'static OpDef,
        loc: Loc,
        template: &Template,
    ) -> Result<()> {
        state.reset(def, loc);
        state.named_props = template.named_props;
        self.pieces(state, &template.pieces)?;
        while state.regions.len() < def.regions.iter().filter(|def| def.arity == Arity::One).count() {
            self.empty_region(state)?;
        }
        state.flatten()
    }

    /// Takes the first template that reads a whole op. Failing that, the one that got furthest gives the error.
    fn best_spelling(
        &mut self,
        state: &mut OpState<'c>,
        def: &'static OpDef,
        loc: Loc,
        first: &Template,
    ) -> Result<()> {
        let start = self.mark();
        let mut furthest = (0, first);
        for template in std::iter::once(first).chain(&first.later).filter(|template| !template.is_generic) {
            if self.templated(state, def, loc, template).is_ok() && self.at_end_of_op() {
                return Ok(());
            }
            if self.position > furthest.0 {
                furthest = (self.position, template);
            }
            self.rewind(start);
        }
        self.templated(state, def, loc, furthest.1)
    }

    /// Whether what comes next can only follow an op, and not continue one.
    fn at_end_of_op(&mut self) -> bool {
        let is_on_new_line = self.text[self.last_end..self.position].contains('\n');
        match self.peek_keyword() {
            "" => matches!(self.peek(), b'}' | b'^' | 0) || is_on_new_line && b"%\"#!".contains(&self.peek()),
            "loc" => true,
            word => word.contains('.') || self.entry(&[self.default_dialect, word].join(".")).is_some(),
        }
    }

    #[inline]
    pub(super) fn entry(&mut self, name: &str) -> Option<&'c Entry> {
        if let Some(&known) = self.known_ops.get(name) {
            return known;
        }
        *self.known_ops.entry(name.into()).or_insert(self.registry.entry(name))
    }

    #[cold]
    pub(super) fn unknown_op(&self, loc: Loc, name: &str) -> Diagnostic {
        if let Some((_, passes)) = EARLIER_STAGES.iter().find(|stage| name.split('.').next() == Some(stage.0))
        {
            return loc.error(format_args!(
                "the op '{name}' belongs to an earlier stage than lowtide; first run upstream's mlir-opt {passes}"
            ));
        }
        let error = loc.error(format_args!("the op '{name}' is unknown"));
        match (nearest(name, self.registry.ops().map(|def| def.name)), name.split_once('.')) {
            (_, Some((dialect, _))) if self.registry.dialect(dialect).is_none() => {
                error.note(format_args!("lowtide does not read the {dialect} dialect; lower it first"))
            }
            (Some(known), _) => error.note(format_args!("did you mean '{known}'?")),
            _ => error,
        }
    }

    fn generic_form(&mut self, state: &mut OpState<'c>) -> Result<()> {
        let loc = self.loc();
        let name = self.string()?;
        let text = name.to_str_lossy();
        match self.entry(&text) {
            Some(entry) => state.reset(entry.def, loc),
            None => {
                let dialect = text.split('.').next().unwrap_or_default();
                if !self.allow_unregistered
                    || name.is_empty()
                    || self.registry.whole_dialect(dialect).is_some()
                {
                    return Err(self.unknown_op(loc, &text));
                }
                state.reset(&UNREGISTERED, loc);
                state.props[0] = Some(self.cx.string(&name));
            }
        }
        self.list(b'(', b')', |p| p.operand().map(|operand| state.operands.push(operand)))?;
        if self.peek() == b'[' {
            self.list(b'[', b']', |p| p.block_name().map(|block| state.successors.push(block)))?;
        }
        self.prop_dict(state)?;
        if self.peek() == b'(' {
            self.list(b'(', b')', |p| p.generic_region(state))?;
        }
        self.plain_attr_dict(state)?;
        self.expect(b':')?;
        let type_loc = self.loc();
        let signature = if self.peek() == b'(' {
            Some(self.signature()?)
        } else {
            self.ty()?.as_function(self.cx).cloned()
        };
        let Some(signature) = signature else { bail!(type_loc, "expected a function type") };
        let operands = state.operands.len();
        let types = signature.inputs.len();
        ensure!(operands == types, type_loc, "the op has {operands} operands, and {types} types for them");
        state.set_operand_types(&signature.inputs);
        state.set_result_types(&signature.results);
        Ok(())
    }

    pub(super) fn build(&mut self, state: &mut OpState<'c>, block: BlockId) -> Result<OpId> {
        let cx = self.cx;
        let loc = self.trailing_location(state.loc)?;
        state.resolved.clear();
        for (&used, &ty) in state.operands.iter().zip(&state.operand_types) {
            state.resolved.push(self.resolve(used, ty)?);
        }
        if !state.def.later.is_empty() {
            self.add_immediates(state, block, loc)?;
            state.def.widen_segments(&mut state.segments, state.resolved.len());
        }
        let attrs: Option<Attr> = (!state.attrs.is_empty()).then(|| cx.dict(&state.attrs));
        let groups = state.def.operands.len();
        let given = state.segments.len();
        ensure!(
            given == groups || !state.def.is_segmented(),
            state,
            "needs {groups} sizes in '{SEGMENT_SIZES}'"
        );
        let op = Builder { block: Some(block), loc, ..self.builder() }
            .op(state.def)
            .all_operands(&state.resolved, &state.segments)
            .props(&state.props)
            .attrs(attrs)
            .successors(&state.successors)
            .regions(&state.regions)
            .nested(state.nested.take())
            .finish(&state.result_types);
        check_structure(self.frame.body.op(cx, op)).map(|()| op)
    }

    /// Makes a constant for each property that is an operand in MLIR 22.
    fn add_immediates(&mut self, state: &mut OpState<'c>, block: BlockId, loc: Loc) -> Result<()> {
        if state.immediates.is_empty() {
            return Ok(());
        }
        let constant = self.registry.dialect(state.def.dialect()).and_then(|dialect| dialect.constant);
        let constant = constant.expect("a test finds immediates in a dialect that has no constants");
        for later in state.def.later {
            let Later::Immediate(label, position, _) = *later else { continue };
            let value = state.immediates.iter().rfind(|given| given.0 == position).map(|given| given.1);
            let Some(value) = value else { bail!(state, "requires attribute '{label}'") };
            ensure!(usize::from(position) <= state.resolved.len(), state, "has too few operands");
            let value = constant(&mut Builder { block: Some(block), loc, ..self.builder() }, value);
            state.resolved.insert(position.into(), value);
        }
        Ok(())
    }
}
