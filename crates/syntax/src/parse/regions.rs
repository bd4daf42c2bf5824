//! Regions, blocks and successors.

use lowtide_ir::def::Arity;
use lowtide_ir::{
    Attr, BlockId, Body, Builder, Loc, OpDef, RegionId, Result, Slot, Traits, Type, bail, ensure,
};
use rustc_hash::FxHashMap;

use super::values::Frame;
use super::{OpState, Parser, Use};

/// An argument of an entry block that the op's own syntax declares.
#[derive(Clone, Copy)]
pub struct Argument<'c> {
    pub name: Use<'c>,
    pub ty: Type,
    pub loc: Loc,
    /// The dictionary after the type, in a function's signature.
    pub attrs: Option<Attr>,
}

impl<'c> Argument<'c> {
    pub fn new(name: Use<'c>, ty: Type) -> Self {
        Self { name, ty, loc: name.loc(), attrs: None }
    }
}

/// What to go back to at the end of a region.
pub(super) struct OuterNames<'c> {
    values: usize,
    blocks: FxHashMap<&'c str, (BlockId, Loc)>,
}

impl<'c> Parser<'c> {
    /// `%name: type {attrs} loc(...)`
    pub fn argument(&mut self, allow_attrs: bool) -> Result<Argument<'c>> {
        let name = self.value_name()?;
        let ty = self.colon_type()?;
        let attrs = (allow_attrs && self.peek() == b'{').then(|| self.dict()).transpose()?;
        Ok(Argument { name, ty, attrs, loc: self.trailing_location(name.loc())? })
    }

    /// Reads the op's next region. If its definition implies a terminator and there is none, one is added.
    pub fn region(&mut self, op: &mut OpState<'c>, arguments: &[Argument<'c>]) -> Result<()> {
        let defs = op.def.regions;
        let form = defs.get(op.regions.len()).or(defs.last()).map(|def| def.form);
        let loc = op.loc;
        self.add_region(op, |p| {
            let region = p.region_text(arguments)?;
            let needs_block = form.is_some_and(|form| form.unordered || form.terminator.is_some());
            if needs_block && p.frame.body.region(p.cx, region).is_empty() {
                let block = p.frame.body.new_block();
                p.frame.body.append_block(region, block);
            }
            if let Some(terminator) = form.and_then(|form| form.terminator) {
                p.imply_terminator(region, terminator(), loc);
            }
            Ok(region)
        })
    }

    /// Gives the op an empty region as its next. Those at the end need not be given.
    pub fn empty_region(&mut self, op: &mut OpState<'c>) -> Result<()> {
        self.add_region(op, |p| Ok(p.frame.body.new_region()))
    }

    pub(super) fn generic_region(&mut self, op: &mut OpState<'c>) -> Result<()> {
        self.add_region(op, |p| p.region_text(&[]))
    }

    fn add_region(
        &mut self,
        op: &mut OpState<'c>,
        make: impl FnOnce(&mut Self) -> Result<RegionId>,
    ) -> Result<()> {
        let outer_dialect = std::mem::replace(&mut self.default_dialect, op.def.default_dialect);
        let region = if op.def.has(Traits::ISOLATED) {
            let inner = self.frame.inner(op.nested.take().map_or_else(Body::draft, |body| *body));
            let outer = std::mem::replace(&mut self.frame, inner);
            let region = self.nested(make)?;
            op.nested = Some(Box::new(std::mem::replace(&mut self.frame, outer).finish()?.compacted()));
            region
        } else {
            self.nested(make)?
        };
        self.default_dialect = outer_dialect;
        op.regions.push(region);
        Ok(())
    }

    fn imply_terminator(&mut self, region: RegionId, terminator: &'static OpDef, loc: Loc) {
        let region = self.frame.body.region(self.cx, region);
        if region.terminator().is_some_and(|last| last.has(Traits::TERMINATOR)) {
            return;
        }
        let block = region.last().map(|block| block.id);
        let mut builder = Builder { block, loc, ..self.builder() };
        // Regions that the terminator itself must have, as that of `scf.forall` does, start out empty.
        let required = terminator.regions.iter().filter(|def| def.arity == Arity::One);
        let regions: Vec<_> = required.map(|_| builder.new_region(&[]).0).collect();
        builder.op(terminator).regions(&regions).emit();
    }

    pub(super) fn open_region(&mut self) -> OuterNames<'c> {
        OuterNames { values: self.names.defined(), blocks: std::mem::take(&mut self.frame.blocks) }
    }

    pub(super) fn close_region(&mut self, outer: OuterNames<'c>) -> Result<()> {
        self.names.undo(outer.values);
        let blocks = std::mem::replace(&mut self.frame.blocks, outer.blocks);
        let undefined =
            blocks.iter().filter(|(_, named)| self.frame.body.block(self.cx, named.0).region().is_none());
        match undefined.min_by_key(|(_, named)| named.1.offset()) {
            Some((name, named)) => bail!(named.1, "reference to an undefined block '^{name}'"),
            None => Ok(()),
        }
    }

    fn region_text(&mut self, arguments: &[Argument<'c>]) -> Result<RegionId> {
        self.expect(b'{')?;
        let region = self.frame.body.new_region();
        let outer = self.open_region();
        if !arguments.is_empty() || !matches!(self.peek(), b'^' | b'}') {
            ensure!(
                self.peek() != b'^',
                self,
                "the op names the arguments, so its first block takes no label"
            );
            let entry = self.frame.body.new_block();
            self.frame.body.append_block(region, entry);
            arguments.iter().try_for_each(|&argument| self.declare(entry, argument))?;
            self.operations(entry)?;
        }
        while !self.eat(b'}') {
            let loc = self.loc();
            let block = self.block_name()?;
            ensure!(self.frame.body.block(self.cx, block).region().is_none(), loc, "redefinition of a block");
            self.frame.body.append_block(region, block);
            if self.peek() == b'(' {
                self.list(b'(', b')', |p| p.argument(false).and_then(|argument| p.declare(block, argument)))?;
            }
            self.expect(b':')?;
            self.operations(block)?;
        }
        self.close_region(outer).map(|()| region)
    }

    fn declare(&mut self, block: BlockId, argument: Argument<'c>) -> Result<()> {
        let value = self.frame.body.add_argument(block, argument.ty, argument.loc);
        self.cx.keep_name(argument.loc, argument.name);
        self.define(argument.name, value, 1)
    }

    fn operations(&mut self, block: BlockId) -> Result<()> {
        while !matches!(self.peek(), b'^' | b'}') {
            if self.rest().is_empty() {
                return Err(self.expected("'}' before the end of the file"));
            }
            self.operation(block)?;
        }
        Ok(())
    }

    /// `^name`
    pub fn block_name(&mut self) -> Result<BlockId> {
        let loc = self.loc();
        let name = self.prefixed_name(b'^')?;
        let Frame { blocks, body, .. } = &mut self.frame;
        Ok(blocks.entry(name).or_insert_with(|| (body.new_block(), loc)).0)
    }

    /// `^name(%a, %b : i32, i32)`. Adds the operands to `group`, and returns how many there were.
    pub fn successor(&mut self, op: &mut OpState<'c>, group: Slot) -> Result<usize> {
        op.successors.push(self.block_name()?);
        if !self.eat(b'(') {
            return Ok(0);
        }
        let loc = self.loc();
        let operands = self.operands()?;
        if !operands.is_empty() {
            self.expect(b':')?;
            let types = self.types()?;
            ensure!(
                types.len() == operands.len(),
                loc,
                "{} operands have {} types",
                operands.len(),
                types.len()
            );
            op.add_operands(group, &operands);
            op.add_types(group, &types);
        }
        self.expect(b')').map(|()| operands.len())
    }
}
