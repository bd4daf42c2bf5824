//! Recognising an op that differs from an earlier one only in the names of its operands.
//!
//! Most lines of generated code do. How an op is read depends on its text, on which of its operands are the same
//! and on the token after it. So the key of a line is its text without the names, with that token added, and only
//! lines whose operands all differ are remembered. The result is what reading the line would give.

use lowtide_ir::{Attr, BlockId, Builder, OpDef, OpId, Result, Type, Types, ValueId, limits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Mark, OpState, Parser, Use};

/// A shorter input has too few repeats to pay for remembering.
const SHORTEST_INPUT: usize = 1 << 14;
const LONGEST_LINE: usize = 400;
const MOST_OPERANDS: usize = 8;
const MOST_LINES: usize = 4096;

#[derive(Default)]
pub(super) struct KnownLines<'c> {
    positions: FxHashMap<Box<[u8]>, usize>,
    shapes: Vec<Shape>,
    /// The key of the line that was last scanned, and its operands in the order of the text.
    key: Vec<u8>,
    uses: Vec<Use<'c>>,
}

/// All of an op but its operands and its location.
struct Shape {
    def: &'static OpDef,
    default_dialect: &'static str,
    /// For each operand, its place in the text and its type.
    operands: SmallVec<[(u8, Type); 4]>,
    segments: SmallVec<[u32; 4]>,
    props: SmallVec<[Option<Attr>; 4]>,
    attrs: Option<Attr>,
    result_types: Types,
    /// The bytes of space and comment at the end of the line.
    gap: usize,
}

impl<'c> Parser<'c> {
    /// Reads an op from its name on, and adds it to `block`.
    pub(super) fn remembered_op(&mut self, block: BlockId) -> Result<OpId> {
        let start = self.mark();
        let is_worthwhile = self.text.len() >= SHORTEST_INPUT && self.depth <= limits::NESTING / 2;
        let line = is_worthwhile.then(|| self.scan_line()).flatten();
        if let Some(Mark(next, end)) = line
            && let Some(&position) = self.known_lines.positions.get(&self.known_lines.key[..])
            && same_dialect(self.known_lines.shapes[position].default_dialect, self.default_dialect)
        {
            self.rewind(Mark(next, end - self.known_lines.shapes[position].gap));
            return self.repeat(position, start.0, block);
        }
        self.rewind(start);
        let mut state = self.op_state()?;
        let gap =
            line.filter(|line| line.0 == self.position).and_then(|line| line.1.checked_sub(self.last_end));
        let op = self.build(&mut state, block)?;
        if let Some(gap) = gap.filter(|_| state.regions.is_empty() && state.successors.is_empty()) {
            self.remember(&state, op, gap);
        }
        self.spare_states.push(state);
        Ok(op)
    }

    /// Makes the key of the line. Returns where the next token is, and where the line ends or its `loc` starts.
    fn scan_line(&mut self) -> Option<Mark> {
        let (bytes, rest) = (self.text.as_bytes(), self.rest());
        let mut line = &rest[..memchr::memchr(b'\n', &rest[..rest.len().min(LONGEST_LINE)])?];
        if line.trim_ascii_end().ends_with(b")") {
            let is_location = |&open: &usize| line[..open].ends_with(b" loc");
            let open = memchr::memchr_iter(b'(', line).find(is_location);
            line = open.map_or(line, |open| &line[..open - " loc".len()]);
        }
        let (mut done, end) = (self.position, self.position + line.len());
        self.known_lines.key.clear();
        self.known_lines.uses.clear();
        while let Some(length) = find_percent(bytes.get(done..end)?) {
            self.position = done + length;
            self.known_lines.key.extend_from_slice(&bytes[done..=self.position]);
            let (used, uses) = (self.operand().ok()?, &mut self.known_lines.uses);
            if uses.len() == MOST_OPERANDS || uses.iter().any(|other| other.is_same(used)) {
                return None;
            }
            uses.push(used);
            done = self.last_end;
        }
        self.known_lines.key.extend_from_slice(&bytes[done..=end]);
        self.position = end;
        self.advance(0);
        match self.peek() {
            next @ (b'%' | b'}' | b'^' | b'"') => self.known_lines.key.push(next),
            b'a'..=b'z' => self.known_lines.key.extend_from_slice(self.peek_keyword().as_bytes()),
            _ => return None,
        }
        Some(self.mark())
    }

    fn remember(&mut self, state: &OpState<'c>, op: OpId, gap: usize) -> Option<()> {
        let (known, op) = (&mut self.known_lines, self.frame.body.op(self.cx, op));
        let place = |used: &Use<'_>| known.uses.iter().position(|other| other.offset == used.offset);
        let operands = state.operands.iter().zip(&state.operand_types);
        let operands: SmallVec<[_; 4]> =
            operands.map(|(used, &ty)| Some((place(used)? as u8, ty))).collect::<Option<_>>()?;
        // A `%` that is no operand is in a string or a comment.
        if (0..known.uses.len() as u8).any(|place| operands.iter().all(|operand| operand.0 != place)) {
            return None;
        }
        if known.shapes.len() == MOST_LINES {
            known.shapes.clear();
            known.positions.clear();
        }
        known.positions.insert(known.key[..].into(), known.shapes.len());
        known.shapes.push(Shape {
            def: op.def(),
            default_dialect: self.default_dialect,
            operands,
            segments: SmallVec::from_slice(op.segments()),
            props: SmallVec::from_slice(op.props()),
            attrs: op.attr_dict(),
            result_types: SmallVec::from_slice(&state.result_types),
            gap,
        });
        Some(())
    }

    fn repeat(&mut self, position: usize, offset: usize, block: BlockId) -> Result<OpId> {
        let loc = self.trailing_location(lowtide_ir::Loc::at(offset))?;
        let mut operands = SmallVec::<[ValueId; MOST_OPERANDS]>::new();
        while let Some(&(place, ty)) = self.known_lines.shapes[position].operands.get(operands.len()) {
            operands.push(self.resolve(self.known_lines.uses[usize::from(place)], ty)?);
        }
        let shape = &self.known_lines.shapes[position];
        let mut builder = Builder { block: Some(block), loc, ..Builder::new(self.cx, &mut self.frame.body) };
        let op = builder.op(shape.def).all_operands(&operands, &shape.segments).props(&shape.props);
        Ok(op.attrs(shape.attrs).finish(&shape.result_types))
    }
}

/// Nearly always the very same string.
#[inline]
fn same_dialect(a: &str, b: &str) -> bool {
    std::ptr::eq(a, b) || a == b
}

#[inline]
fn find_percent(bytes: &[u8]) -> Option<usize> {
    // Operands tend to be close together.
    match bytes {
        [_, _, b'%', ..] if bytes[0] != b'%' && bytes[1] != b'%' => Some(2),
        _ => memchr::memchr(b'%', bytes),
    }
}
