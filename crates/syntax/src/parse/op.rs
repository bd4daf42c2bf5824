//! One operation: its results, its name, the generic form, and its making.

use cranelift_entity::EntityRef;
use lowtide_ir::def::{Arity, UNREGISTERED};
use lowtide_ir::{
    Attr, BlockId, Builder, ByteSlice, Diagnostic, Loc, NamedAttr, OpId, Result, Slot, Type, ValueId, bail,
    check_structure, ensure,
};
use smallvec::SmallVec;

use super::{OpState, Parser, Use};
use crate::registry::Entry;
use crate::{SEGMENT_SIZES, nearest};

/// Upstream's dialects that come before the ones we read, and the passes that lower them.
const EARLIER_STAGES: [(&str, &str); 12] = [
    ("async", "--async-to-async-runtime --convert-async-to-llvm"),
    ("bufferization", "--one-shot-bufferize --convert-bufferization-to-memref"),
    ("complex", "--convert-complex-to-standard --convert-complex-to-llvm"),
    ("linalg", "--one-shot-bufferize --convert-linalg-to-parallel-loops"),
    ("ml_program", "--one-shot-bufferize"),
    ("nvgpu", "--convert-nvgpu-to-nvvm"),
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
        let mut state = self.op_state()?;
        let op = self.build(&mut state, block)?;
        self.spare_states.push(state);
        if self.cx.keeps_names() {
            self.keep_name(op, names.first().map(|name| name.0));
        }

        let Some((first_name, _)) = names.first() else { return Ok(()) };
        let (results, named) =
            (self.frame.body.results(op), names.iter().map(|name| name.1 as usize).sum::<usize>());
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
    fn op_state(&mut self) -> Result<Box<OpState<'c>>> {
        let mut state = self.spare_states.pop().unwrap_or_else(|| Box::new(OpState::new(self.cx)));
        if self.peek() == b'"' {
            self.generic_form(&mut state)?
        } else {
            self.custom_form(&mut state)?
        }
        Ok(state)
    }

    fn custom_form(&mut self, state: &mut OpState<'c>) -> Result<()> {
        let (loc, registry) = (self.loc(), self.registry);
        let name = self.keyword().map_err(|_| self.expected("an operation"))?;
        let Some(entry) = self.entry(name).or_else(|| self.entry(&[self.default_dialect, name].join(".")))
        else {
            return Err(self.unknown_op(loc, name));
        };
        let template = registry.template(entry);
        ensure!(!template.is_generic, loc, "'{name}' has only the generic form, with its name in quotes");
        state.reset(entry.def, loc);
        self.pieces(state, &template.pieces)?;
        while state.regions.len() < entry.def.regions.iter().filter(|def| def.arity == Arity::One).count() {
            self.empty_region(state)?;
        }
        state.flatten()
    }

    #[inline]
    pub(super) fn entry(&mut self, name: &str) -> Option<&'c Entry> {
        if let Some(&known) = self.known_ops.get(name) {
            return known;
        }
        *self.known_ops.entry(name.into()).or_insert(self.registry.entry(name))
    }

    #[cold]
    fn unknown_op(&self, loc: Loc, name: &str) -> Diagnostic {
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
        let (loc, name) = (self.loc(), self.string()?);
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
        self.attr_dict(state)?;
        self.expect(b':')?;
        let type_loc = self.loc();
        let signature = if self.peek() == b'(' {
            Some(self.signature()?)
        } else {
            self.ty()?.as_function(self.cx).cloned()
        };
        let Some(signature) = signature else { bail!(type_loc, "expected a function type") };
        let (operands, types) = (state.operands.len(), signature.inputs.len());
        ensure!(operands == types, type_loc, "the op has {operands} operands, and {types} types for them");
        state.set_operand_types(&signature.inputs);
        state.set_result_types(&signature.results);
        Ok(())
    }

    /// `<{...}>`, if it comes next. As in MLIR, an entry that is no property of the op is dropped.
    pub(super) fn prop_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if self.peek() != b'<' {
            return Ok(());
        }
        if *state.def == UNREGISTERED {
            state.props[1] = Some(self.between(b'<', b'>', Self::attr)?);
            return Ok(());
        }
        for entry in self.between(b'<', b'>', Self::dict_entries)? {
            let index = state.def.prop_index(&self.cx[entry.0]);
            if !index.is_some_and(|index| state.def.loose_props.contains(&Slot::Prop(index as u8))) {
                self.take_as_prop(state, entry)?;
            }
        }
        Ok(())
    }

    /// `{...}`, if it comes next. Entries that name properties set those.
    #[inline]
    pub fn attr_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if self.peek() == b'{' && self.peek_at(1) != b'-' {
            for entry in self.dict_entries()? {
                if *state.def == UNREGISTERED || !self.take_as_prop(state, entry)? {
                    state.attrs.push(entry);
                }
            }
        }
        Ok(())
    }

    /// `attributes {...}`, if it comes next.
    pub fn keyword_attr_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        match self.eat_keyword("attributes") {
            true if self.peek() != b'{' => Err(self.expected("'{'")),
            true => self.attr_dict(state),
            false => Ok(()),
        }
    }

    fn take_as_prop(&self, state: &mut OpState<'c>, (name, value): NamedAttr) -> Result<bool> {
        let label = &self.cx[name];
        if let Some(index) = state.def.prop_index(label) {
            state.props[index] = Some(value);
        } else if state.def.is_segmented() && (label == SEGMENT_SIZES || label == "operand_segment_sizes") {
            let sizes =
                value.as_dense_array(self.cx, Type::I32).filter(|sizes| sizes.iter().all(|&size| size >= 0));
            let Some(sizes) = sizes else { bail!(state, "needs an array<i32> of sizes in '{label}'") };
            state.segments = sizes.iter().map(|&size| size as u32).collect();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn build(&mut self, state: &mut OpState<'c>, block: BlockId) -> Result<OpId> {
        let (cx, loc) = (self.cx, self.trailing_location(state.loc)?);
        state.resolved.clear();
        for (&used, &ty) in state.operands.iter().zip(&state.operand_types) {
            state.resolved.push(self.resolve(used, ty)?);
        }
        let attrs: Option<Attr> = (!state.attrs.is_empty()).then(|| cx.dict(&state.attrs));
        let (groups, given) = (state.def.operands.len(), state.segments.len());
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
}
