//! The registers of one call. Each holds a number of 32 or 64 bits for every lane, or one for all of them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use multiversion::multiversion;
use smallvec::SmallVec;

use super::Lanes;
use super::survey::{GROUP, Survey};

/// The lanes that one vector loop handles. A wave has one such chunk, or two.
pub const CHUNK: usize = 32;
pub const MOST_LANES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Narrow,
    Wide,
}

impl Class {
    pub fn of(bits: u32) -> Self {
        if bits <= 32 { Self::Narrow } else { Self::Wide }
    }
}

/// The bits above the width of its value are zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Register(u32);

/// A value. A vector or an aggregate has the registers of its members in a row.
pub type Registers = SmallVec<[Register; 4]>;

impl Register {
    pub fn new(class: Class, row: usize) -> Self {
        Self((row as u32) << 1 | class as u32)
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        if self.0 & 1 == 0 { Class::Narrow } else { Class::Wide }
    }

    /// A small number that no other register of the function has.
    #[inline(always)]
    pub fn number(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        self.number() >> 1
    }
}

/// The lanes that an instruction runs on.
#[derive(Clone, Copy)]
pub struct Active {
    pub lanes: Lanes,
    /// No other lane needs its registers kept.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Varying,
    /// It varies, and has not changed since its survey.
    Surveyed,
    /// Only the slot has the value.
    Uniform,
    /// The row repeats it.
    Spread,
}

#[derive(Clone, Copy)]
struct Slot {
    value: u64,
    form: Form,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Chunk<T>([T; CHUNK]);

#[multiversion(targets("x86_64+avx2"))]
fn survey_of(addresses: &[Chunk<u64>]) -> Option<Survey> {
    Survey::of(addresses.iter().flat_map(|chunk| chunk.0.as_chunks().0), addresses[0].0[0])
}

pub struct RegisterFile {
    slots: Vec<Slot>,
    narrow: Vec<Chunk<u32>>,
    wide: Vec<Chunk<u64>>,
    /// One for each wide register.
    surveys: Vec<Survey>,
    pub chunks: usize,
    /// All the lanes of those.
    pub lanes: Lanes,
}

/// What a lane of a register holds.
pub trait Word: Copy + Default + 'static {
    const CLASS: Class;
    fn cut(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn bank(file: &RegisterFile) -> &[Chunk<Self>];
    fn bank_mut(file: &mut RegisterFile) -> &mut [Chunk<Self>];
}

/// A [`Word`], or `()` for an input that an instruction does not have.
pub trait Operand: Copy + 'static {
    const TAKES: Option<Class>;
    fn of(bits: u64) -> Self;
    fn uniform(file: &RegisterFile, register: Register) -> Option<Self>;
    fn spread(file: &mut RegisterFile, register: Register);
    fn chunk(file: &RegisterFile, register: Register, chunk: usize) -> &[Self; CHUNK];
}

macro_rules! words {
    ($($word:ty: $class:ident in $bank:ident),*) => {$(
        impl Word for $word {
            const CLASS: Class = Class::$class;

            #[inline(always)]
            fn cut(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn bank(file: &RegisterFile) -> &[Chunk<Self>] {
                &file.$bank
            }

            #[inline(always)]
            fn bank_mut(file: &mut RegisterFile) -> &mut [Chunk<Self>] {
                &mut file.$bank
            }
        }
    )*};
}
words!(u32: Narrow in narrow, u64: Wide in wide);

impl<T: Word> Operand for T {
    const TAKES: Option<Class> = Some(T::CLASS);

    #[inline(always)]
    fn of(bits: u64) -> Self {
        T::cut(bits)
    }

    #[inline(always)]
    fn uniform(file: &RegisterFile, register: Register) -> Option<Self> {
        file.uniform(register).map(T::cut)
    }

    #[inline(always)]
    fn spread(file: &mut RegisterFile, register: Register) {
        let slot = &mut file.slots[register.number()];
        if slot.form == Form::Uniform {
            slot.form = Form::Spread;
            let value = T::cut(slot.value);
            for chunk in 0..file.chunks {
                *file.chunk_mut(register, chunk) = [value; CHUNK];
            }
        }
    }

    #[inline(always)]
    fn chunk(file: &RegisterFile, register: Register, chunk: usize) -> &[Self; CHUNK] {
        &T::bank(file)[register.row() * file.chunks + chunk].0
    }
}

impl Operand for () {
    const TAKES: Option<Class> = None;

    #[inline(always)]
    fn of(_: u64) {}

    #[inline(always)]
    fn uniform(_: &RegisterFile, _: Register) -> Option<Self> {
        Some(())
    }

    #[inline(always)]
    fn spread(_: &mut RegisterFile, _: Register) {}

    #[inline(always)]
    fn chunk(_: &RegisterFile, _: Register, _: usize) -> &[Self; CHUNK] {
        &[(); CHUNK]
    }
}

// The loops over a chunk are indexed and have no early exit, so that they compile to vector instructions.
#[allow(clippy::needless_range_loop)]
impl RegisterFile {
    /// `counts` has the number of registers of each [`Class`].
    pub fn new(counts: [usize; 2], lanes: usize) -> Self {
        let chunks = lanes.div_ceil(CHUNK);
        Self {
            slots: vec![Slot { value: 0, form: Form::Spread }; 2 * counts[0].max(counts[1])],
            narrow: vec![Chunk([0; CHUNK]); counts[0] * chunks],
            wide: vec![Chunk([0; CHUNK]); counts[1] * chunks],
            surveys: vec![Survey::default(); counts[1]],
            chunks,
            lanes: Lanes::first(chunks * CHUNK),
        }
    }

    #[inline(always)]
    fn chunk_mut<T: Word>(&mut self, register: Register, chunk: usize) -> &mut [T; CHUNK] {
        let index = register.row() * self.chunks + chunk;
        &mut T::bank_mut(self)[index].0
    }

    /// The value of a register that is kept once for all lanes.
    #[inline(always)]
    pub fn uniform(&self, register: Register) -> Option<u64> {
        let slot = self.slots[register.number()];
        matches!(slot.form, Form::Uniform | Form::Spread).then_some(slot.value)
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        self.uniform(register).unwrap_or_else(|| match register.class() {
            Class::Narrow => u32::chunk(self, register, lane / CHUNK)[lane % CHUNK].into(),
            Class::Wide => u64::chunk(self, register, lane / CHUNK)[lane % CHUNK],
        })
    }

    pub fn set(&mut self, register: Register, lane: usize, value: u64) {
        fn set<T: Word>(file: &mut RegisterFile, register: Register, lane: usize, value: u64) {
            T::spread(file, register);
            file.slots[register.number()].form = Form::Varying;
            file.chunk_mut(register, lane / CHUNK)[lane % CHUNK] = T::cut(value);
        }
        match register.class() {
            Class::Narrow => set::<u32>(self, register, lane, value),
            Class::Wide => set::<u64>(self, register, lane, value),
        }
    }

    #[inline(always)]
    pub fn set_all(&mut self, register: Register, value: u64, active: Active) {
        if active.is_whole {
            self.slots[register.number()] = Slot { value, form: Form::Uniform };
        } else if self.uniform(register) != Some(value) {
            self.write(register, &[value; MOST_LANES], active);
        }
    }

    /// The value in each lane.
    pub fn read(&self, register: Register) -> [u64; MOST_LANES] {
        let uniform = self.uniform(register);
        let mut values = [uniform.unwrap_or(0); MOST_LANES];
        if uniform.is_none() {
            for (chunk, values) in values.as_chunks_mut::<CHUNK>().0[..self.chunks].iter_mut().enumerate() {
                *values = match register.class() {
                    Class::Narrow => u32::chunk(self, register, chunk).map(u64::from),
                    Class::Wide => *u64::chunk(self, register, chunk),
                };
            }
        }
        values
    }

    #[inline(never)]
    pub fn write(&mut self, register: Register, values: &[u64; MOST_LANES], active: Active) {
        let values = values.as_chunks::<CHUNK>().0;
        match register.class() {
            Class::Narrow => self.define(register, active, |_, chunk| values[chunk].map(u32::cut)),
            Class::Wide => self.define(register, active, |_, chunk| values[chunk]),
        }
    }

    /// Gives a register the lanes that `compute` gives for each chunk.
    #[inline(always)]
    pub fn define<T: Word>(
        &mut self,
        register: Register,
        active: Active,
        mut compute: impl FnMut(&Self, usize) -> [T; CHUNK],
    ) {
        if !active.is_whole {
            T::spread(self, register);
        }
        for chunk in 0..self.chunks {
            let values = compute(self, chunk);
            let row = self.chunk_mut(register, chunk);
            if active.is_whole {
                *row = values;
            } else {
                let mask = active.lanes.in_chunk(chunk);
                for lane in 0..CHUNK {
                    row[lane] = if mask & 1 << lane != 0 { values[lane] } else { row[lane] };
                }
            }
        }
        self.slots[register.number()].form = Form::Varying;
    }

    /// That of all the lanes, running or not. `None` too for a register that is kept once.
    #[inline(always)]
    pub fn survey(&mut self, addresses: Register) -> Option<&Survey> {
        let form = &mut self.slots[addresses.number()].form;
        let survey = &mut self.surveys[addresses.row()];
        if *form == Form::Varying {
            *survey = survey_of(&self.wide[addresses.row() * self.chunks..][..self.chunks])?;
            *form = Form::Surveyed;
        }
        (*form == Form::Surveyed).then_some(survey)
    }

    /// Fills a narrow register in all the lanes. The first of `words` is at the lowest of the surveyed `addresses`.
    #[inline(always)]
    pub fn gather(&mut self, target: Register, addresses: Register, words: &[AtomicU32]) {
        self.slots[target.number()].form = Form::Varying;
        let Some(runs) = &self.surveys[addresses.row()].runs else {
            return self.gather_each(target, addresses, words);
        };
        let row = &mut self.narrow[target.row() * self.chunks..][..self.chunks];
        for (chunk, runs) in row.iter_mut().zip(runs.as_chunks::<{ CHUNK / GROUP }>().0) {
            chunk.0.as_chunks_mut().0.iter_mut().zip(runs).for_each(|(values, run)| run.read(words, values));
        }
    }

    #[inline(never)]
    fn gather_each(&mut self, target: Register, addresses: Register, words: &[AtomicU32]) {
        let lowest = self.surveys[addresses.row()].lowest;
        for chunk in 0..self.chunks {
            let addresses = &self.wide[addresses.row() * self.chunks + chunk].0;
            for (value, address) in
                self.narrow[target.row() * self.chunks + chunk].0.iter_mut().zip(addresses)
            {
                *value = words[(address - lowest) as usize / 4].load(Relaxed);
            }
        }
    }

    /// The reverse of [`Self::gather`]. Of lanes with one address, the last wins.
    pub fn scatter(&mut self, source: Register, addresses: Register, words: &[AtomicU32]) {
        u32::spread(self, source);
        let lowest = self.surveys[addresses.row()].lowest;
        for chunk in 0..self.chunks {
            for (address, &value) in
                u64::chunk(self, addresses, chunk).iter().zip(u32::chunk(self, source, chunk))
            {
                words[(address - lowest) as usize / 4].store(value, Relaxed);
            }
        }
    }

    /// `compute` must accept anything, since it is also given lanes that are not running.
    #[inline(always)]
    pub fn map<A: Operand, B: Operand, C: Operand, R: Word>(
        &mut self,
        output: Register,
        [a, b, c]: [Register; 3],
        active: Active,
        compute: impl Fn(A, B, C) -> R,
    ) {
        if let (Some(a), Some(b), Some(c)) = (A::uniform(self, a), B::uniform(self, b), C::uniform(self, c)) {
            return self.set_all(output, compute(a, b, c).bits(), active);
        }
        A::spread(self, a);
        B::spread(self, b);
        C::spread(self, c);
        self.define(
            output,
            active,
            #[inline(always)]
            |file, chunk| {
                let a = A::chunk(file, a, chunk);
                let b = B::chunk(file, b, chunk);
                let c = C::chunk(file, c, chunk);
                let mut results = [R::default(); CHUNK];
                for lane in 0..CHUNK {
                    results[lane] = compute(a[lane], b[lane], c[lane]);
                }
                results
            },
        );
    }

    /// Those of `lanes` that pass a test, which must accept anything.
    #[inline(always)]
    pub fn lanes_where<A: Operand, B: Operand, C: Operand>(
        &mut self,
        [a, b, c]: [Register; 3],
        lanes: Lanes,
        test: impl Fn(A, B, C) -> bool,
    ) -> Lanes {
        if let (Some(a), Some(b), Some(c)) = (A::uniform(self, a), B::uniform(self, b), C::uniform(self, c)) {
            return if test(a, b, c) { lanes } else { Lanes(0) };
        }
        A::spread(self, a);
        B::spread(self, b);
        C::spread(self, c);
        let mut found = 0;
        for chunk in 0..self.chunks {
            let a = A::chunk(self, a, chunk);
            let b = B::chunk(self, b, chunk);
            let c = C::chunk(self, c, chunk);
            let mut mask = 0u32;
            for lane in 0..CHUNK {
                mask |= u32::from(test(a[lane], b[lane], c[lane])) << lane;
            }
            found |= u64::from(mask) << (CHUNK * chunk);
        }
        Lanes(found) & lanes
    }

    /// The two are of one class.
    #[inline(always)]
    pub fn copy(&mut self, target: Register, source: Register, active: Active) {
        match target.class() {
            Class::Narrow => self.map(target, [source; 3], active, |value: u32, (), ()| value),
            Class::Wide => self.map(target, [source; 3], active, |value: u64, (), ()| value),
        }
    }
}

#[test]
fn lanes_that_are_not_running_keep_a_uniform_value() {
    let register = Register::new(Class::Narrow, 0);
    let mut file = RegisterFile::new([1, 0], 64);
    file.set_all(register, 7, Active { lanes: Lanes::first(64), is_whole: true });
    assert_eq!(file.uniform(register), Some(7));
    let some = Active { lanes: Lanes(1 << 40 | 2), is_whole: false };
    file.map(register, [register; 3], some, |value: u32, (), ()| value + 1);
    assert_eq!([0, 1, 40, 63].map(|lane| file.get(register, lane)), [7, 8, 8, 7]);
}
