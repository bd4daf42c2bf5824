//! Scopes as labels and branches, and the line of the source that each instruction is from.

use cranelift_entity::EntityRef;
use lowtide_kernel::{Op, RegionId, ScopeId, Unroll, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::accumulators::receivers;
use crate::memory::unit_name;
use crate::writer::{Operand, Register, Writer};

type Copies = SmallVec<[(Register, Operand<'static>); 8]>;

fn start_of(scope: ScopeId) -> u32 {
    2 * scope.index() as u32
}

fn end_of(scope: ScopeId) -> u32 {
    start_of(scope) + 1
}

impl Writer<'_> {
    fn note_line(&mut self, value: Value) {
        let place = self.body.place(value);
        let earlier = std::mem::replace(&mut self.place, place);
        let places = &self.function.places;
        let loc = places[place as usize];
        if places.get(earlier as usize).is_some_and(|earlier| {
            *earlier == loc || earlier.written.is_some() && earlier.written == loc.written
        }) {
            return;
        }
        let Some(position) =
            loc.file_position(self.function.op.cx).filter(|&position| self.position != Some(position))
        else {
            return;
        };
        self.position = Some(position);
        self.text.push_str("\t.loc ");
        self.files.push((self.text.len(), position.file));
        for number in [position.line, position.column] {
            self.text.push(' ');
            self.number(number);
        }
        self.text.push('\n');
    }

    /// `next` is the label that follows the region, which needs no branch.
    pub fn region(&mut self, region: RegionId, next: Option<u32>) {
        let body = self.body;
        let insts = body.region(region);
        for (position, &value) in insts.iter().enumerate() {
            if self.has_lines {
                self.note_line(value);
            }
            match body.op(value) {
                Op::If if self.test_at_end(value, insts[position + 1..].first().copied(), next) => break,
                Op::If => self.branch(value),
                Op::Loop | Op::Block => {
                    let id = body.scope_of(value);
                    let scope = body.scope(id);
                    if body.op(value) == Op::Loop {
                        self.pass(body.operands(value), &scope.carried);
                        self.label(start_of(id));
                    }
                    if scope.unroll == Unroll::Never {
                        self.line(&[".pragma \"nounroll\""], &[]);
                    }
                    self.region(scope.regions[0], Some(end_of(id)));
                    self.label(end_of(id));
                }
                Op::Break | Op::Continue => {
                    let label = self.prepare_jump(value);
                    if next != Some(label) {
                        self.line(&["bra"], &[Operand::Label(label)]);
                    }
                }
                Op::Return => self.leave(value),
                Op::Unreachable => self.line(&["exit"], &[]),
                Op::Call => self.call(value),
                op if op.has_access() => self.access(value),
                _ => self.arithmetic(value),
            }
        }
    }

    /// Passes a jump's values, and gives its label.
    fn prepare_jump(&mut self, jump: Value) -> u32 {
        let id = self.body.scope_of(jump);
        self.pass(self.body.operands(jump), receivers(self.body, jump));
        if self.body.op(jump) == Op::Break { end_of(id) } else { start_of(id) }
    }

    fn copies(&mut self, values: &[Value], receivers: &[Value]) -> Copies {
        let body = self.body;
        let pairs = values.iter().zip(receivers).filter(|pair| !matches!(body.op(*pair.0), Op::Undefined(_)));
        let copies = pairs.map(|(&value, &receiver)| (self.own(receiver), self.int(value)));
        copies.filter(|copy| !matches!(copy.1, Operand::Register(source) if source == copy.0)).collect()
    }

    /// Has copies read from elsewhere what `others` would overwrite.
    fn protect(&mut self, copies: &mut Copies, others: &FxHashSet<Register>) {
        for (_, source) in copies {
            if let Operand::Register(register) = *source
                && others.contains(&register)
            {
                let saved = self.temporary(register.0);
                self.copy(saved, *source);
                *source = saved.into();
            }
        }
    }

    /// Makes all the copies at once.
    fn make(&mut self, mut copies: Copies) {
        let written = copies.iter().map(|copy| copy.0).collect();
        self.protect(&mut copies, &written);
        copies.into_iter().for_each(|(receiver, source)| self.copy(receiver, source));
    }

    fn pass(&mut self, values: &[Value], receivers: &[Value]) {
        let copies = self.copies(values, receivers);
        self.make(copies);
    }

    /// Writes an `if` that only breaks, and the `continue` after it, as one branch back. With any copy after its last
    /// test, ptxas would take the whole loop for that test, and write it twice.
    fn test_at_end(&mut self, test: Value, following: Option<Value>, next: Option<u32>) -> bool {
        let body = self.body;
        let scope = body.scope(body.scope_of(test));
        let (&[exit], &[stay], Some(latch)) =
            (body.region(scope.regions[0]), body.region(scope.regions[1]), following)
        else {
            return false;
        };
        if body.op(exit) != Op::Break
            || scope.breaks[..] != [stay]
            || !scope.results.is_empty()
            || body.op(latch) != Op::Continue
        {
            return false;
        }
        // The carried values are overwritten either way, so the break must leave their loop.
        if body.is_inside(body.scope(body.scope_of(exit)).inst, body.scope_of(latch))
            || self.displacing.contains(&latch)
        {
            return false;
        }
        let stops = self.temporary(lowtide_kernel::Ty::B1);
        let condition = self.int(body.operands(test)[0]);
        self.copy(stops, condition);
        let [left, repeated] = [exit, latch].map(|jump| body.scope_of(jump));
        let carried = self.copies(body.operands(latch), &body.scope(repeated).carried);
        let mut results = self.copies(body.operands(exit), &body.scope(left).results);
        self.protect(&mut results, &carried.iter().map(|copy| copy.0).collect());
        self.make(carried);
        self.branch_if(stops, false, start_of(repeated));
        self.make(results);
        let end = end_of(left);
        if next != Some(end) {
            self.line(&["bra"], &[Operand::Label(end)]);
        }
        true
    }

    fn branch(&mut self, value: Value) {
        let body = self.body;
        let id = body.scope_of(value);
        let arms = &body.scope(id).regions;
        let condition = self.register(body.operands(value)[0]);
        let only_break = |arm: usize| {
            Some(body.region(arms[arm])[0])
                .filter(|&first| body.op(first) == Op::Break && !self.displacing.contains(&first))
        };
        // Nothing reads a scope's results before it ends, so a lone break can pass them whether it is taken or not.
        if let Some((arm, jump)) = [0, 1].into_iter().find_map(|arm| Some((arm, only_break(arm)?))) {
            let label = self.prepare_jump(jump);
            self.branch_if(condition, arm == 0, label);
            self.region(arms[1 - arm], Some(end_of(id)));
        } else {
            self.branch_if(condition, false, start_of(id));
            self.region(arms[0], None);
            self.label(start_of(id));
            self.region(arms[1], Some(end_of(id)));
        }
        self.label(end_of(id));
    }

    fn leave(&mut self, value: Value) {
        for (&part, returned) in self.body.operands(value).iter().zip(&self.function.returned) {
            let part = self.register(part);
            // A scalar is returned in a word or more.
            let is_alone = self
                .function
                .result
                .is_some_and(|result| crate::function::scalar_bytes(self.function, &result).is_some());
            let part = if is_alone && returned.bytes == 2 {
                self.resized(part, lowtide_kernel::Ty::B32)
            } else {
                part
            };
            let unit = unit_name(if is_alone { returned.bytes.max(4) } else { returned.bytes });
            self.line(
                &["st.param", unit],
                &[Operand::Address(&Operand::Text("$result"), returned.offset.into()), part.into()],
            );
        }
        self.line(&["ret"], &[]);
    }
}
