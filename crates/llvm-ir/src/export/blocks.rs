//! A function's blocks, the branches between them, and the numbering of its locals.
//!
//! Blocks are written with definitions ahead of uses, so that constants fold. They are then put back in their
//! own order, with their phis, and the locals get the consecutive numbers that LLVM wants.

use std::ops::Range;

use cranelift_entity::EntityRef;
use lowtide_ir::{Attr, Block, Op, Region, Result, Type, Values, bail, ensure, reverse_postorder};
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::{legacy, llvm};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::constants::Constant;
use super::metadata::Hole;
use super::writer::{Bare, Emit, Operand, Symbol, Typed, Writer};
use super::{INSTRUCTIONS, Rules, rules};

/// Marks the position of a block where the number of a local is expected. Labels are numbered like locals.
const LABEL: u32 = 1 << 31;

#[derive(Default)]
pub struct Flow {
    /// The function's blocks in their order, then those that were added.
    blocks: Vec<BasicBlock>,
    /// The position in `blocks` of each block of the body.
    positions: Vec<u32>,
    current: u32,
    pub function: Option<lowtide_ir::Name>,
    /// The debug scope of the function, if it has one.
    pub subprogram: Option<Attr>,
}

#[derive(Default)]
struct BasicBlock {
    /// A block whose address is taken has a name in place of a number, so that other functions can refer to it.
    tag: Option<i64>,
    locals: Range<u32>,
    phis: SmallVec<[Type; 2]>,
    incoming: Vec<Incoming>,
    head: Span,
    body: Span,
    /// For a block that was added to tell two edges apart, where it goes on to.
    forwards_to: Option<u32>,
}

struct Incoming {
    from: u32,
    values: SmallVec<[Operand; 4]>,
}

/// A part of the text, with its uses of locals and its holes.
#[derive(Default, Clone)]
struct Span {
    text: Range<usize>,
    uses: Range<usize>,
    holes: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Label(u32);

impl Emit for Label {
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, "label %");
        w.number_of(LABEL | self.0);
    }
}

pub static RULES: Rules = rules![
    llvm::Br => branch,
    llvm::CondBr => conditional_branch,
    llvm::Switch => switch,
    llvm::IndirectBr => indirect_branch,
    llvm::BlockTag => tag_block,
    llvm::BlockAddress => block_address,
    llvm::Return => |w, op| leave(w, op, "ret "),
    llvm::Resume => |w, op| leave(w, op, "resume "),
    llvm::Unreachable => unreachable,
    llvm::LandingPad => landing_pad,
];

impl<'a> Writer<'a> {
    fn span(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Span> {
        let text = self.out.len();
        let uses = self.local_uses.len();
        let holes = self.holes.len();
        write(self)?;
        Ok(Span {
            text: text..self.out.len(),
            uses: uses..self.local_uses.len(),
            holes: holes..self.holes.len(),
        })
    }

    /// Writes the blocks of a function whose arguments are the first locals.
    pub fn body(&mut self, region: Region<'a>) -> Result<()> {
        let start = self.out.len();
        let first_hole = self.holes.len();
        let arguments = self.locals;
        self.flow.blocks.clear();
        self.flow.positions.resize(region.body.block_count(), 0);
        for block in region.blocks() {
            self.flow.positions[block.id.index()] = self.flow.blocks.len() as u32;
            self.flow.blocks.push(BasicBlock::default());
        }
        let mut order = reverse_postorder(region);
        if order.len() < self.flow.blocks.len() {
            let reached: FxHashSet<_> = order.iter().map(|block| block.id).collect();
            order.extend(region.blocks().filter(|block| !reached.contains(&block.id)));
        }
        order.into_iter().try_for_each(|block| self.block(block))?;
        for position in region.blocks().count()..self.flow.blocks.len() {
            self.connect_added_block(position);
        }
        for position in 1..self.flow.blocks.len() {
            self.flow.blocks[position].head = self.span(|w| w.head(position))?;
        }
        self.arrange(start, first_hole, arguments);
        Ok(())
    }

    fn block(&mut self, block: Block<'a>) -> Result<()> {
        let position = self.flow.positions[block.id.index()];
        let first = self.locals;
        self.flow.current = position;
        if !block.is_entry() {
            self.flow.blocks[position as usize].phis = block.arguments().types().collect();
            for argument in block.arguments().iter() {
                let local = self.new_local();
                self.set(argument, Operand::Local(local));
            }
        }
        let body = self.span(|w| block.ops().try_for_each(|op| w.instruction(op)))?;
        let block = &mut self.flow.blocks[position as usize];
        (block.body, block.locals) = (body, first..self.locals);
        Ok(())
    }

    #[inline]
    pub fn instruction(&mut self, op: Op<'a>) -> Result<()> {
        let narrowed = if self.has_wide_operands { self.narrow_operands(op) } else { SmallVec::new() };
        if let Some(rule) = INSTRUCTIONS.get(op.def()) {
            rule(self, op)?;
        } else if let Some(row) = op.def().row::<Intrinsic>() {
            ensure!(!row.is_lacking_for(op), op, "cannot be compiled, since LLVM 22 has no intrinsic for it");
            let old = self.module.options.old_rocdl.then(|| legacy::old_row(op.def())).flatten();
            self.intrinsic(op, &old.as_ref().unwrap_or(row).call(op)?)?;
        } else {
            bail!(op, "cannot be translated to LLVM IR; convert it to the llvm dialect first");
        }
        narrowed.into_iter().for_each(|(index, wide)| self.set(op.operands().at(index), wide));
        self.report(op)
    }

    /// Cuts each wide operand for this one use, unless the op would only widen it again.
    fn narrow_operands(&mut self, op: Op<'a>) -> SmallVec<[(usize, Operand); 2]> {
        let widens =
            (*op.def() == llvm::SEXT || *op.def() == llvm::ZEXT) && op.results().at(0).ty() == Type::I64;
        let mut narrowed = SmallVec::new();
        for (index, value) in op.operands().iter().enumerate().filter(|_| !widens) {
            if let Typed(ty, wide @ Operand::Wide(local)) = self.get(value) {
                let narrow = self.cast(op, "trunc", Typed(Type::I64, Operand::Local(local)), ty);
                self.set(value, narrow);
                narrowed.push((index, wide));
            }
        }
        narrowed
    }

    fn connect_added_block(&mut self, position: usize) {
        let added = &mut self.flow.blocks[position];
        added.locals = self.locals..self.locals + added.phis.len() as u32;
        self.locals = added.locals.end;
        let arrival =
            Incoming { from: position as u32, values: added.locals.clone().map(Operand::Local).collect() };
        if let Some(target) = added.forwards_to {
            self.flow.blocks[target as usize].incoming.push(arrival);
        }
    }

    /// The label and the phis. A block that was added has its branch here too.
    fn head(&mut self, position: usize) -> Result<()> {
        let this = &mut self.flow.blocks[position];
        let first = this.locals.start;
        let phis = this.phis.clone();
        let forwards_to = this.forwards_to;
        let mut incoming = std::mem::take(&mut this.incoming);
        incoming.sort_by_key(|edge| std::cmp::Reverse(edge.from));
        emit!(self, "\n");
        self.number_of(LABEL | position as u32);
        emit!(self, ":\n");
        for (index, &ty) in phis.iter().enumerate() {
            emit!(self, "  ", Bare(Typed(ty, Operand::Local(first + index as u32))), " = phi ", ty, " ");
            self.list(&incoming, |w, edge| {
                emit!(w, "[ ", Bare(Typed(ty, edge.values[index])), ", %");
                w.number_of(LABEL | edge.from);
                emit!(w, " ]");
            });
            emit!(self, "\n");
        }
        emit!(self, forwards_to.map(|target| ("  br ", Label(target), "\n")));
        Ok(())
    }

    /// The label of each successor. A phi has one entry for each block, so a second edge gets a block of its own.
    pub fn edges(&mut self, op: Op<'_>) -> SmallVec<[Label; 2]> {
        let from = self.flow.current;
        let mut reached = FxHashSet::default();
        let edge = |(block, passed): (Block<'_>, Values<'_>)| {
            let target = self.flow.positions[block.id.index()];
            if passed.is_empty() {
                return Label(target);
            }
            let arrival = Incoming { from, values: passed.iter().map(|value| self.get(value).1).collect() };
            if reached.insert(target) {
                self.flow.blocks[target as usize].incoming.push(arrival);
                return Label(target);
            }
            let phis = passed.types().collect();
            let incoming = vec![arrival];
            self.flow.blocks.push(BasicBlock {
                phis,
                incoming,
                forwards_to: Some(target),
                ..BasicBlock::default()
            });
            Label(self.flow.blocks.len() as u32 - 1)
        };
        op.branches().map(edge).collect()
    }

    /// Puts the text from `start` on in the order of the blocks, with a number for each local.
    fn arrange(&mut self, start: usize, first_hole: usize, arguments: u32) {
        let mut numbers = Vec::from_iter(0..self.locals);
        let mut labels = Vec::new();
        let mut next = arguments..;
        for block in &self.flow.blocks {
            labels.push(match block.tag {
                Some(tag) => format!("tag.{tag}"),
                None => next.next().unwrap_or_default().to_string(),
            });
            block.locals.clone().zip(&mut next).for_each(|(local, number)| numbers[local as usize] = number);
        }

        let text = self.out.split_off(start);
        let mut digits = itoa::Buffer::new();
        let mut holes: Vec<_> = self.holes.drain(first_hole..).map(Some).collect();
        for span in self
            .flow
            .blocks
            .iter()
            .flat_map(|block| [&block.head, &block.body])
            .filter(|span| !span.text.is_empty())
        {
            let mut done = span.text.start;
            let mut uses = self.local_uses[span.uses.clone()].iter().peekable();
            let holes = holes[span.holes.start - first_hole..span.holes.end - first_hole]
                .iter_mut()
                .filter_map(Option::take);
            let stops = holes.map(|(at, hole)| (at, Some(hole))).chain([(span.text.end, None::<Hole>)]);
            for (stop, hole) in stops {
                while let Some(&(at, local)) = uses.next_if(|used| used.0 <= stop) {
                    self.out.push_str(&text[done - start..at - start]);
                    self.out.push_str(match local & LABEL {
                        0 => digits.format(numbers[local as usize]),
                        _ => &labels[(local ^ LABEL) as usize],
                    });
                    done = at;
                }
                self.out.push_str(&text[done - start..stop - start]);
                done = stop;
                self.holes.extend(hole.map(|hole| (self.out.len(), hole)));
            }
        }
        self.local_uses.clear();
    }
}

fn branch(w: &mut Writer<'_>, op: Op<'_>) -> Result<()> {
    let labels = w.edges(op);
    emit!(w, "  br ", labels[0]);
    w.end(op);
    Ok(())
}

fn conditional_branch(w: &mut Writer<'_>, op: llvm::CondBr<'_>) -> Result<()> {
    let labels = w.edges(*op);
    emit!(w, "  br ", op.condition(), ", ", labels[0], ", ", labels[1]);
    w.end(*op);
    Ok(())
}

fn switch<'a>(w: &mut Writer<'a>, op: llvm::Switch<'a>) -> Result<()> {
    let labels = w.edges(*op);
    let ty = op.value().ty();
    let mut seen = FxHashSet::default();
    emit!(w, "  switch ", op.value(), ", ", labels[0], " [\n");
    for (index, &label) in labels[1..].iter().enumerate() {
        let Some(value) = op.case_values().map(|values| values.get(op.cx, index)) else { break };
        ensure!(seen.insert(value), op, "has two cases for {}", value.show(op.cx));
        let value = Typed(ty, w.attribute(ty, value));
        emit!(w, "    ", value, ", ", label, "\n");
    }
    emit!(w, "  ]");
    w.end(*op);
    Ok(())
}

fn indirect_branch(w: &mut Writer<'_>, op: llvm::IndirectBr<'_>) -> Result<()> {
    let labels = w.edges(*op);
    emit!(w, "  indirectbr ", op.address(), ", [");
    w.list(labels, |w, label| emit!(w, label));
    emit!(w, "]");
    w.end(*op);
    Ok(())
}

fn tag_block(w: &mut Writer<'_>, op: llvm::BlockTag<'_>) -> Result<()> {
    if w.flow.current != 0 {
        let earlier = w.flow.blocks[w.flow.current as usize].tag.replace(op.tag().id());
        ensure!(earlier.is_none(), op, "is in a block that has a tag already");
    }
    Ok(())
}

fn block_address(w: &mut Writer<'_>, op: llvm::BlockAddress<'_>) -> Result<()> {
    let name = op.target().function();
    let tag = op.target().tag().id();
    let mut tags =
        w.module.symbols.get(name).into_iter().flat_map(Op::children).filter_map(Op::to::<llvm::BlockTag>);
    let is_tagged =
        tags.any(|known| known.tag().id() == tag && known.block().is_some_and(|block| !block.is_entry()));
    ensure!(is_tagged, op, "needs a block with that tag, other than the entry block");
    let text = w.capture(|w| emit!(w, "blockaddress(", Symbol(name), ", %tag.", tag, ")"));
    let address = w.add(Constant::Text(text), 1);
    w.set(op.result(), address);
    Ok(())
}

fn leave(w: &mut Writer<'_>, op: Op<'_>, opcode: &str) -> Result<()> {
    emit!(w, "  ", opcode, op.operands().get(0), op.operands().is_empty().then_some("void"));
    w.end(op);
    Ok(())
}

fn unreachable(w: &mut Writer<'_>, op: Op<'_>) -> Result<()> {
    emit!(w, "  unreachable");
    w.end(op);
    Ok(())
}

fn landing_pad(w: &mut Writer<'_>, op: llvm::LandingPad<'_>) -> Result<()> {
    w.define(*op);
    emit!(w, "landingpad ", op.result().ty(), op.cleanup().then_some("\n          cleanup"));
    for clause in op.clauses().iter() {
        ensure!(w.get(clause).1.is_constant(), op, "needs constants for its clauses");
        emit!(w, "\n          ", llvm::clause_word(op.cx, clause.ty()), " ", clause);
    }
    w.end(*op);
    Ok(())
}
