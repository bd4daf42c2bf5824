//! What a wave starts with: its arguments and its ids. Also the addresses of symbols.

use lowtide_kernel::{Body, Op, Space, Value};

use super::Selector;
use super::intrinsics::Input;
use super::operands::{Word, Words, ZERO, sources, words_of};
use crate::isa::{self, Family};
use crate::machine::{Bank, Inst, Marks, Modifiers, Operand, Symbol};
use crate::prepare::HIDDEN;

const ID_BITS: u32 = 10;

#[derive(Default)]
pub struct Entry {
    arguments: Words,
    dispatch: Words,
    block_ids: [Option<Word>; 3],
    thread_ids: Option<Word>,
}

impl Selector<'_> {
    fn given(&mut self, bank: Bank, first: u16, count: u8) -> Words {
        let operand = self.new_register(bank, count);
        self.code.virtual_mut(operand).into_iter().for_each(|new| new.fixed = Some(first));
        self.emit(Inst::new(isa::DEFINE, &[operand]));
        words_of(operand)
    }

    pub(super) fn start(&mut self) {
        let body = self.body;
        let function = self.function;
        let mut inputs = self.code.inputs;
        let mut arguments = Vec::new();
        inputs.block_ids[0] = true;
        body.walk(Body::ENTRY, &mut |value| match body.op(value) {
            Op::Argument(_) => arguments.push(value),
            Op::Call => match self.intrinsics[body.number(value)].input {
                Some(Input::BlockId(axis)) => inputs.block_ids[axis] = true,
                Some(Input::ThreadId(axis)) => inputs.last_thread_axis = inputs.last_thread_axis.max(axis),
                Some(Input::Dispatch) => inputs.has_dispatch = true,
                Some(Input::Hidden) => inputs.has_hidden_arguments = true,
                Some(Input::Arguments) => inputs.has_arguments = true,
                None => {}
            },
            _ => {}
        });
        inputs.has_hidden_arguments |=
            arguments.iter().any(|&value| function.arguments[body.number(value)].parameter == HIDDEN);
        inputs.has_arguments |= inputs.has_hidden_arguments || self.frame.parameter_bytes > 0;
        if inputs.has_dispatch {
            self.entry.dispatch = self.given(Bank::Scalar, 0, 2);
        }
        inputs.user_registers = 2 * u32::from(inputs.has_dispatch);
        if inputs.has_arguments {
            self.entry.arguments = self.given(Bank::Scalar, inputs.user_registers as u16, 2);
            inputs.user_registers += 2;
        }
        let axes = (0..3).filter(|&axis| inputs.block_ids[axis] && self.family != Family::Rdna4);
        if self.target.pads_user_registers() {
            inputs.user_registers = 16 - axes.clone().count() as u32;
        }
        for (axis, register) in axes.zip(inputs.user_registers as u16..).collect::<Vec<_>>() {
            self.entry.block_ids[axis] = Some(self.given(Bank::Scalar, register, 1)[0]);
        }
        self.entry.thread_ids = Some(self.given(Bank::Vector, isa::VECTOR, 1)[0]);
        if self.family == Family::Rdna4 {
            self.read_block_ids(inputs.block_ids[2]);
        }
        self.code.inputs = inputs;
        self.load_arguments(arguments);
    }

    /// RDNA 4 has them in the trap handler's registers.
    fn read_block_ids(&mut self, has_z: bool) {
        let [x, both] = [9, 7].map(|number| self.special(isa::TTMP + number, 1)[0]);
        self.emit(Inst::new(isa::SCHEDULE_BARRIER, &[]));
        let y = if has_z { self.salu(isa::S_AND_B32, sources![both, 0xFFFF])[0] } else { both };
        self.entry.block_ids = [x, y, self.salu(isa::S_LSHR_B32, sources![both, 16])[0]].map(Some);
    }

    fn argument_offset(&self, value: Value) -> u32 {
        let argument = self.function.arguments[self.body.number(value)];
        argument.offset
            + self
                .frame
                .parameter_offsets
                .get(argument.parameter as usize)
                .copied()
                .unwrap_or(self.frame.hidden_offset())
    }

    /// Each load is the widest of which at least half is used.
    fn load_arguments(&mut self, arguments: Vec<Value>) {
        let bytes = |value: Value| u32::from(self.function.arguments[self.body.number(value)].bytes);
        let span = |&value: &Value| {
            self.argument_offset(value) / 4..(self.argument_offset(value) + bytes(value)).div_ceil(4)
        };
        let mut wanted: Vec<_> = arguments.iter().flat_map(span).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let end = if self.code.inputs.has_hidden_arguments {
            u32::MAX
        } else {
            self.frame.parameter_bytes.div_ceil(4)
        };
        let mut loaded = rustc_hash::FxHashMap::default();
        let mut rest = &wanted[..];
        while let Some(&first) = rest.first() {
            // A pair must start at an even register.
            let start =
                if rest.get(1).is_some_and(|&second| second < first + 4) { first & !1 } else { first };
            let used = |size: u32| rest.partition_point(|&word| word < start + size);
            let is_worthwhile = |&size: &u32| {
                size == 1
                    || start + size <= end && 2 * used(size) >= size as usize && used(size) > used(size / 2)
            };
            let (start, size) =
                [16, 8, 4, 2].into_iter().find(is_worthwhile).map_or((first, 1), |size| (start, size));
            let base = self.entry.arguments.clone();
            loaded.extend((start..).zip(self.scalar_load(&base, 4 * start as i32, size as u8)));
            rest = &rest[rest.partition_point(|&word| word < start + size)..];
        }
        for value in arguments {
            let offset = self.argument_offset(value);
            let bits = 8 * u32::from(self.function.arguments[self.body.number(value)].bytes);
            let mut words: Words =
                (offset / 4..).take(bits.div_ceil(32) as usize).map(|word| loaded[&word]).collect();
            if bits == 8 || !offset.is_multiple_of(4) {
                words = self.salu(isa::S_BFE_U32, sources![words[0], bits << 16 | (8 * (offset % 4))]);
            }
            self.set(value, &words);
        }
    }

    pub(super) fn scalar_load(&mut self, base: &[Word], offset: i32, words: u8) -> Words {
        let base = self.tuple(base, Bank::Scalar);
        let result = self.new_register(Bank::Scalar, words);
        let load = Inst::new(isa::S_LOAD_DWORD.plus(words.ilog2() as usize), &[result, base]);
        self.emit(
            load.with(Modifiers { offset, ..Modifiers::default() }).marked(Marks::INVARIANT | Marks::EARLY),
        );
        words_of(result)
    }

    /// A hardware register, in a virtual one.
    pub(super) fn special(&mut self, first: u16, count: u8) -> Words {
        let result = self.new_register(Bank::Scalar, count);
        self.emit(Inst::new(
            [isa::S_MOV_B32, isa::S_MOV_B64][usize::from(count) - 1],
            &[result, Operand::register(first, count)],
        ));
        words_of(result)
    }

    pub(super) fn input(&mut self, input: Input) -> Words {
        let base = self.entry.arguments.clone();
        match input {
            Input::Dispatch => self.entry.dispatch.clone(),
            Input::Arguments => base,
            Input::Hidden => self.add_long(&base, &[Word::Constant(self.frame.hidden_offset()), ZERO], true),
            Input::ThreadId(axis) => {
                let ids = self.entry.thread_ids.unwrap_or(ZERO);
                match (axis, self.code.inputs.last_thread_axis) {
                    (_, 0) => [ids][..].into(),
                    (0, _) => self.valu(isa::V_AND_B32, sources![(1 << ID_BITS) - 1, ids]),
                    _ => self.valu(isa::V_BFE_U32, sources![ids, ID_BITS * axis, ID_BITS]),
                }
            }
            Input::BlockId(axis) => self.entry.block_ids[axis].into_iter().collect(),
        }
    }

    pub(super) fn address_of(&mut self, value: Value) -> Words {
        let number = self.body.number(value);
        let symbol = match self.body.op(value) {
            Op::Parameter => {
                let base = self.entry.arguments.clone();
                return self.add_long(
                    &base,
                    &[Word::Constant(self.frame.parameter_offsets[number]), ZERO],
                    true,
                );
            }
            _ => Symbol(number as u32),
        };
        let mut here = self.salu(isa::S_GETPC_B64, &[]);
        self.glue();
        // RDNA 4 does not extend the sign of the address's 48 bits.
        if self.family == Family::Rdna4 {
            here[1] = self.salu(isa::S_SEXT_I32_I16, sources![here[1]])[0];
            self.glue();
        }
        // The encoder counts the bytes from `s_getpc_b64`, once nothing more will come between.
        let result = self.new_register(Bank::Scalar, 2);
        for (op, half) in [(isa::S_ADD_U32, 0), (isa::S_ADDC_U32, 1)] {
            let word = self.tuple(&[here[usize::from(half)]], Bank::Scalar);
            let distance = Operand::Symbol { symbol, is_high: half == 1, after: 0 };
            self.emit(Inst::new(op, &[result.word(half), word, distance]).marked(if half == 0 {
                Marks::GLUED
            } else {
                Marks::empty()
            }));
        }
        words_of(result)
    }

    /// LDS and scratch are windows in the generic space, and their null pointer is all ones.
    pub(super) fn cast_space(&mut self, value: Value) -> Words {
        let input = self.body.operands(value)[0];
        let words = self.words(input);
        let is_scalar = self.is_scalar(value);
        let (Op::ToGeneric(space) | Op::FromGeneric(space)) = self.body.op(value) else { return words };
        if !matches!(space, Space::Shared | Space::Private) {
            return words;
        }
        if words.len() == 2 {
            let is_null = self.compare_words(0, &words, &[ZERO, ZERO]);
            return self.choose(&is_null, &[Word::Constant(u32::MAX)], &words[..1], is_scalar);
        }
        let window =
            self.special(if space == Space::Shared { isa::SHARED_BASE } else { isa::PRIVATE_BASE }, 2);
        let address = [words[0], window[1]];
        if self.body.facts(input).ones != u64::from(u32::MAX) {
            return address[..].into();
        }
        let is_null = self.compare_words(0, &words, &[Word::Constant(u32::MAX)]);
        self.choose(&is_null, &[ZERO, ZERO], &address, is_scalar)
    }
}
