//! From the kernel IR to machine instructions with virtual registers.
//!
//! Each value is one or two words, and each word is a constant or a register, so taking values apart costs nothing. A
//! pattern that covers several instructions leaves the inner ones unused, and they are removed afterwards.

mod conditions;
mod control;
mod entry;
mod floats;
mod integers;
mod intrinsics;
mod long;
mod memory;
mod operands;
mod ordering;

use cranelift_entity::EntityRef;
pub use intrinsics::{Intrinsic, Query, Spread, intrinsics_of, resolve};
use lowtide_kernel::{Body, Function, Op, RegionId, Ty, Value};
use operands::{Word, Words};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::Target;
use crate::divergence::{Divergence, Level};
use crate::isa::Family;
use crate::machine::{Bank, Block, Code, Inputs, Inst, Operand};
use crate::prepare::Frame;

pub struct Selector<'s> {
    function: &'s Function<'s>,
    body: &'s Body,
    target: &'s Target,
    family: Family,
    frame: &'s Frame,
    intrinsics: &'s [Intrinsic],
    divergence: Divergence,
    use_counts: Vec<u32>,
    code: Code,
    values: Vec<[Word; 2]>,
    place: u32,
    /// The copies that have been made of words, each with the depth and the name of the region that it is in.
    copies: FxHashMap<(Bank, Words), (Operand, usize, RegionId)>,
    regions: Vec<RegionId>,
    control: control::Control,
    entry: entry::Entry,
    /// The minima and maxima that were made of three operands.
    triples: FxHashSet<Value>,
    uses_accumulators: bool,
}

pub fn select(function: &Function<'_>, target: &Target, frame: &Frame, uses_accumulators: bool) -> Code {
    let body = &function.body;
    let intrinsics = intrinsics_of(function, target);
    let code = Code {
        chip: target.chip,
        family: target.family,
        blocks: vec![Block::default()],
        virtuals: Vec::with_capacity(body.value_count()),
        inputs: Inputs::default(),
        scratch_bytes: frame.stack_bytes,
        spills: [0; 2],
    };
    let mut selector = Selector {
        function,
        body,
        target,
        family: target.family,
        frame,
        intrinsics: &intrinsics,
        divergence: Divergence::new(function, &intrinsics),
        use_counts: body.use_counts(),
        code,
        values: vec![[Word::Undefined; 2]; body.value_count()],
        place: 0,
        copies: FxHashMap::default(),
        regions: vec![Body::ENTRY],
        control: control::Control::new(body),
        entry: entry::Entry::default(),
        triples: FxHashSet::default(),
        uses_accumulators,
    };
    selector.start();
    selector.insts(body.region(Body::ENTRY));
    selector.finish();
    selector.code
}

impl Selector<'_> {
    fn emit(&mut self, inst: Inst) {
        let block = self.code.blocks.last_mut().expect("there is an entry block");
        block.insts.push(inst.at(self.place));
    }

    fn last(&mut self) -> &mut Inst {
        self.code.blocks.last_mut().and_then(|block| block.insts.last_mut()).expect("one has just been made")
    }

    fn is_scalar(&self, value: Value) -> bool {
        self.divergence.level(value) == Level::Scalar
    }

    fn word_count(&self, ty: Ty) -> u8 {
        match ty {
            Ty::B1 => self.family.mask_words(),
            Ty::B64 => 2,
            _ => 1,
        }
    }

    fn words(&self, value: Value) -> Words {
        let ty = self.body.ty(value);
        let words = match self.body.constant(value) {
            Some(bits) if ty == Ty::B1 => [Word::Constant((bits as u32).wrapping_neg()); 2],
            Some(bits) => [bits as u32, (bits >> 32) as u32].map(Word::Constant),
            None => self.values[value.index()],
        };
        Words::from_slice(&words[..self.word_count(ty).into()])
    }

    fn word(&self, value: Value) -> Word {
        self.words(value)[0]
    }

    fn set(&mut self, value: Value, words: &[Word]) {
        self.values[value.index()][..words.len()].copy_from_slice(words);
    }

    /// Shares out the words of a result among an instruction's values.
    fn set_results(&mut self, inst: Value, mut words: &[Word]) {
        for result in self.body.results(inst) {
            let own =
                words.split_off(..usize::from(self.word_count(self.body.ty(result)))).unwrap_or_default();
            self.set(result, own);
        }
    }

    /// The operands of a value that is made by `op`, if a pattern for `user` may as well take its place.
    fn inner(&self, value: Value, op: Op, user: Value) -> Option<[Value; 3]> {
        let is_alone = self.use_counts[value.index()] == 1 && self.body.home(value) == self.body.home(user);
        self.body.made_by(value, op).filter(|_| is_alone && self.is_scalar(value) == self.is_scalar(user))
    }

    fn insts(&mut self, insts: &[Value]) {
        for (position, &value) in insts.iter().enumerate() {
            self.place = self.body.place(value);
            let words = match self.body.op(value) {
                Op::Argument(_) => continue,
                Op::Parameter | Op::Symbol(_) => self.address_of(value),
                Op::ToGeneric(_) | Op::FromGeneric(_) => self.cast_space(value),
                Op::Float(..) | Op::FloatCompare(..) | Op::Convert { .. } => self.float(value),
                op if op.arity().is_some() => self.integer(value),
                op if op.opens_scope() => {
                    self.scope(value, insts.get(position + 1).copied());
                    continue;
                }
                op if op.ends_region() => return self.jump(value),
                Op::Call => self.call(value),
                _ => self.access(value),
            };
            self.set_results(value, &words);
        }
    }
}
