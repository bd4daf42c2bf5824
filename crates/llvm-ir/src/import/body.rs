//! A function's blocks and locals. Phis become block arguments, and constants go at the top of the entry block.

use lowtide_ir::{
    Attr, BlockId, Body, Builder, Context, Loc, NamedAttr, OpDef, OpId, RegionId, Result, Traits, Type,
    ValueId, bail, check_structure, ensure,
};
use lowtide_targets::llvm;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Importer;
use super::tokens::{Kind, Token};

/// An op that has been read but not yet made.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Instruction<'t> {
    pub def: &'static OpDef,
    pub operands: Vec<ValueId>,
    /// The sizes of the operand groups, if the op stores them. Those of a branch are filled in later.
    pub segments: Vec<u32>,
    pub props: Vec<Option<Attr>>,
    pub attrs: Vec<NamedAttr>,
    pub result: Option<Type>,
    pub successors: Vec<&'t str>,
}

impl Instruction<'_> {
    pub fn new(
        def: &'static OpDef,
        operands: impl Into<Vec<ValueId>>,
        result: impl Into<Option<Type>>,
    ) -> Self {
        Self {
            def,
            operands: operands.into(),
            segments: Default::default(),
            props: vec![None; def.props.len()],
            attrs: Default::default(),
            result: result.into(),
            successors: Default::default(),
        }
    }

    /// Sets a property, if the op has one with this label and of this kind.
    pub fn set(&mut self, label: &str, value: impl Into<Option<Attr>>) {
        if let Some((index, value)) = self.def.prop_index(label).zip(value.into()) {
            self.props[index] = Some(value);
        }
    }

    pub fn with(mut self, label: &str, value: impl Into<Option<Attr>>) -> Self {
        self.set(label, value);
        self
    }

    pub fn flag(self, label: &str, is_set: bool) -> Self {
        self.with(label, is_set.then_some(Attr::UNIT))
    }

    pub fn start<'b>(&self, b: &'b mut Builder<'_>) -> lowtide_ir::NewOp<'b> {
        let attrs = (!self.attrs.is_empty()).then(|| b.cx.dict(&self.attrs));
        b.op(self.def).all_operands(&self.operands, &self.segments).props(&self.props).attrs(attrs)
    }
}

#[derive(Default)]
pub struct Scope<'t> {
    pub body: Body,
    /// The location of an instruction that has none. In a function with debug info it is unknown, or the line in
    /// this text would pass for one in the user's file.
    pub unlocated: Option<Attr>,
    entry: Option<BlockId>,
    /// Constants go ahead of this op.
    first: Option<OpId>,
    constants: FxHashMap<Instruction<'t>, ValueId>,
    locals: FxHashMap<String, ValueId>,
    /// The locals that were used ahead of their definitions, with what stood in for them.
    forward: FxHashMap<&'t str, (ValueId, Loc)>,
    next_number: u64,
    blocks: FxHashMap<String, BlockId>,
    /// What the phis of a block get from the block with this name.
    incoming: FxHashMap<(BlockId, &'t str), Vec<ValueId>>,
    terminators: Vec<(BlockId, String, Loc, Instruction<'t>)>,
}

impl<'t> Scope<'t> {
    pub fn builder(&mut self, cx: &'t Context, block: Option<BlockId>, loc: Loc) -> Builder<'_> {
        Builder { block, loc, ..Builder::new(cx, &mut self.body) }
    }

    /// What has no name has the next number.
    fn name(&mut self, written: Option<&str>) -> String {
        let number = written.map_or(Ok(self.next_number), str::parse);
        self.next_number = number.as_ref().map_or(self.next_number, |number| number.saturating_add(1));
        number.map_or_else(|_| written.unwrap_or_default().to_owned(), |number| number.to_string())
    }
}

impl<'t> Importer<'t> {
    /// Starts a body of one region and one block.
    pub fn open_scope(&mut self) -> (RegionId, BlockId) {
        self.scope = Scope::default();
        let (region, entry) = self.scope.builder(self.cx, None, Loc::UNKNOWN).new_region(&[]);
        self.scope.entry = Some(entry);
        (region, entry)
    }

    pub fn close_scope(&mut self) -> Result<Box<Body>> {
        let Scope { mut body, forward, locals, constants, .. } = std::mem::take(&mut self.scope);
        let mut uses: Vec<_> = forward.into_iter().collect();
        uses.sort_by_key(|(_, (_, loc))| loc.offset());
        let mut definitions = FxHashMap::default();
        for (name, (placeholder, loc)) in uses {
            let Some(&value) = locals.get(name) else { bail!(loc, "'%{name}' is not defined") };
            ensure!(
                body.type_of(value) == body.type_of(placeholder),
                loc,
                "'%{name}' is defined with another type"
            );
            definitions.insert(placeholder, value);
        }
        let mut used = FxHashSet::default();
        body.replace_uses(|value| {
            used.insert(value);
            definitions.get(&value).copied().unwrap_or(value)
        });
        // A constant that became a property has no use.
        for &constant in constants.values().filter(|constant| !used.contains(*constant)) {
            if let Some(op) = body.value(self.cx, constant).defining_op().map(|op| op.id) {
                body.unlink_op(op);
            }
        }
        Ok(Box::new(body))
    }

    pub fn define(&mut self, written: Option<&str>, value: ValueId, loc: Loc) -> Result<()> {
        let name = self.scope.name(written);
        self.cx.keep_name(loc, format_args!("%{name}"));
        ensure!(self.scope.locals.insert(name, value).is_none(), loc, "redefinition of a value");
        Ok(())
    }

    pub fn local(&mut self, token: Token<'t>, ty: Type) -> Result<ValueId> {
        let Scope { locals, forward, body, .. } = &mut self.scope;
        let known = locals.get(token.text).copied();
        let value = known.unwrap_or_else(|| {
            forward.entry(token.text).or_insert_with(|| (body.new_placeholder(ty), token.loc)).0
        });
        let found = body.type_of(value);
        ensure!(
            found == ty,
            token.loc,
            "'%{}' has the type '{}', not '{}'",
            token.text,
            found.show(self.cx),
            ty.show(self.cx)
        );
        Ok(value)
    }

    pub fn constant(&mut self, loc: Loc, instruction: Instruction<'t>) -> ValueId {
        if let Some(&known) = self.scope.constants.get(&instruction) {
            return known;
        }
        let entry = self.scope.entry;
        let before = self.scope.first;
        let mut b = Builder { before, ..self.scope.builder(self.cx, entry, loc) };
        let value = instruction.start(&mut b).result(instruction.result.unwrap_or(Type::NONE));
        self.scope.constants.insert(instruction, value);
        value
    }

    /// Reads `{ ... }` into the open scope.
    pub fn blocks(&mut self, region: RegionId, entry: BlockId) -> Result<()> {
        self.expect(b'{')?;
        let mut block = entry;
        loop {
            let loc = self.peek().loc;
            let label = self.eat_kind(Kind::Label);
            let name = self.scope.name(label);
            ensure!(self.scope.blocks.insert(name.clone(), block).is_none(), loc, "redefinition of a block");
            self.block(block, name)?;
            if self.eat(b'}') {
                return std::mem::take(&mut self.scope.terminators)
                    .into_iter()
                    .try_for_each(|last| self.terminate(last));
            }
            block = self.scope.body.new_block();
            self.scope.body.append_block(region, block);
        }
    }

    fn block(&mut self, block: BlockId, label: String) -> Result<()> {
        loop {
            let mut loc = self.peek().loc;
            let name = self.eat_kind(Kind::Name(b'%'));
            loc.written = self.scope.unlocated;
            if name.is_some() {
                self.expect(b'=')?;
            }
            if self.eat_word("phi") {
                let argument = self.phi(block, loc)?;
                self.define(name, argument, loc)?;
                continue;
            }
            let read =
                if self.at_debug_record() { self.debug_record(&mut loc)? } else { self.instruction()? };
            let Some(mut instruction) = read else {
                self.attachments(&mut Instruction::new(llvm::Unreachable::def(), [], None), &mut loc)?;
                continue;
            };
            self.attachments(&mut instruction, &mut loc)?;
            ensure!(
                name.is_none() || instruction.result.is_some(),
                loc,
                "this instruction has no result to name"
            );
            if instruction.def.has(Traits::TERMINATOR) {
                self.scope.terminators.push((block, label, loc, instruction));
                return Ok(());
            }
            let op = instruction
                .start(&mut self.scope.builder(self.cx, Some(block), loc))
                .finish(instruction.result.as_slice());
            check_structure(self.scope.body.op(self.cx, op))?;
            if Some(block) == self.scope.entry {
                self.scope.first.get_or_insert(op);
            }
            if let Some(&result) = self.scope.body.results(op).first() {
                self.define(name, result, loc)?;
            }
        }
    }

    fn phi(&mut self, block: BlockId, mut loc: Loc) -> Result<ValueId> {
        ensure!(Some(block) != self.scope.entry, loc, "the entry block cannot have a phi");
        self.flags();
        let ty = self.ty()?;
        let earlier = self.scope.body.arguments(block).len();
        while self.eat(b'[') {
            let value = self.value(ty)?;
            let from = self.expect(b',').and_then(|()| self.take(Kind::Name(b'%'), "the name of a block"))?;
            // A block that branches here twice is listed twice, with one value.
            let values = self.scope.incoming.entry((block, from)).or_default();
            values.extend((values.len() == earlier).then_some(value));
            self.expect(b']')?;
            self.position += usize::from(self.at(b',') && self.peek_at(1).kind == Kind::Punctuation(b'['));
        }
        self.attachments(&mut Instruction::new(llvm::Unreachable::def(), [], None), &mut loc)?;
        Ok(self.scope.body.add_argument(block, ty, loc))
    }

    /// Makes a terminator, now that the phis of its successors are known.
    fn terminate(
        &mut self,
        (block, label, loc, mut last): (BlockId, String, Loc, Instruction<'t>),
    ) -> Result<()> {
        let mut targets = Vec::new();
        let mut sizes = vec![last.operands.len() as u32];
        for &name in &last.successors {
            let Some(&target) = self.scope.blocks.get(name) else {
                bail!(loc, "there is no block '%{name}'")
            };
            let incoming: &FxHashMap<(BlockId, &str), Vec<ValueId>> = &self.scope.incoming;
            let passed = incoming.get(&(target, &label)).map_or(&[][..], Vec::as_slice);
            last.operands.extend(passed);
            sizes.push(passed.len() as u32);
            targets.push(target);
        }
        if last.def == llvm::Switch::def() {
            let cases: Vec<_> = sizes.drain(2..).map(i64::from).collect();
            sizes.push(cases.iter().sum::<i64>() as u32);
            last.set("case_operand_segments", self.cx.dense_array(Type::I32, &cases));
        }
        last.segments = sizes;
        last.start(&mut self.scope.builder(self.cx, Some(block), loc)).successors(&targets).emit();
        Ok(())
    }
}
