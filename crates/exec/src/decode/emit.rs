//! The kinds of instruction that meanings are made from.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Result, Type};
use lowtide_targets::chips::Vendor;
use smallvec::SmallVec;

use super::Decoder;
use crate::checks::marks::{Cause, Mark};
use crate::machine::Step;
use crate::memory::DISCARDED;
use crate::profile::Touch;
use crate::program::registers::MOST_LANES;
use crate::program::{Access, Class, End, Instruction, Lanes, Meeting, Mode, Piece, Register, Registers};

/// What a lane gets when the one that it reads from is not running.
#[derive(Clone, Copy, PartialEq)]
pub enum IfAbsent {
    Zero,
    /// What that lane last had there.
    Stale,
    Undefined,
}

impl Decoder<'_, '_, '_> {
    /// A pure function of each lane's values. It must accept any bits.
    pub fn map<const N: usize>(
        &mut self,
        inputs: [Register; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Register {
        if inputs.iter().all(|&input| self.known(input).is_some()) {
            return self.constant(compute(inputs.map(|input| self.known(input).unwrap_or(0))));
        }
        let output = self.register();
        let routine = self.loader.routine(Box::new(move |step| {
            step.map(output, inputs, &compute);
            step.marks.derive(output, &inputs, step.active);
        }));
        self.place(Instruction::Call(routine), &inputs, Some(output));
        output
    }

    /// The same with any number of inputs and outputs.
    pub fn map_many(
        &mut self,
        inputs: Registers,
        outputs: usize,
        compute: impl Fn(&[u64], &mut [u64]) + Send + Sync + 'static,
    ) -> Registers {
        let outputs = self.fresh(outputs);
        let results = outputs.clone();
        self.emit(move |step| {
            let mut computed = SmallVec::<[u64; 8]>::from_elem(0, outputs.len());
            for lane in step.active {
                compute(
                    &inputs.iter().map(|&input| step.get(input, lane)).collect::<SmallVec<[_; 8]>>(),
                    &mut computed,
                );
                outputs.iter().zip(&computed).for_each(|(&output, &value)| step.set(output, lane, value));
            }
            outputs.iter().for_each(|&output| step.marks.derive(output, &inputs, step.active));
        });
        results
    }

    /// The result is rounded to the format of the inputs.
    pub fn map_floats<const N: usize>(
        &mut self,
        format: FloatFormat,
        inputs: [Register; N],
        compute: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Register {
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        match format {
            FloatFormat::F32 => {
                self.map(inputs, move |bits| (compute(bits.map(single)) as f32).to_bits().into())
            }
            _ => self.map(inputs, move |bits| {
                format.encode(compute(bits.map(|bits| format.decode(bits.into())))) as u64
            }),
        }
    }

    /// The format of a float of up to 64 bits, or of the lanes of a vector.
    pub fn format(&self, ty: Type) -> Result<FloatFormat> {
        let format = self.narrow_bits(ty).map(|_| ty.element(self.cx).float_format(self.cx))?;
        format.ok_or_else(|| self.unmodelled(format_args!(" on '{}'", ty.show(self.cx))))
    }

    /// A value that depends on where the thread is.
    pub fn per_lane(
        &mut self,
        value: impl Fn(&Step<'_, '_>, usize) -> u64 + Send + Sync + 'static,
    ) -> Register {
        let output = self.register();
        self.emit(move |step| step.fill(output, &value));
        output
    }

    pub fn lane_id(&mut self) -> Register {
        self.per_lane(|_, lane| lane as u64)
    }

    /// One that is the same for all the lanes of a wave.
    pub fn per_wave(&mut self, value: impl Fn(&Step<'_, '_>) -> u64 + Send + Sync + 'static) -> Register {
        let output = self.register();
        self.emit(move |step| {
            let value = value(step);
            step.map(output, [], |[]| value);
        });
        output
    }

    /// The lanes of an AMD wave run in step, so an exchange between them also orders their accesses.
    pub fn cross_lanes(&mut self) {
        if self.loader.settings.chip.vendor == Vendor::Amd {
            self.emit_for_order(|step| step.meet_in_wave());
        }
    }

    /// Each lane gets the `value` of the lane that its `source` names.
    pub fn gather(&mut self, value: Register, source: Register, if_absent: IfAbsent) -> Register {
        let output = self.register_in(value.class());
        let site = self.site();
        let marks_absent = self.is_checked && if_absent == IfAbsent::Undefined;
        self.cross_lanes();
        self.emit(move |step| {
            let present = if if_absent == IfAbsent::Stale { Lanes::first(step.width) } else { step.active };
            let values = step.read(value);
            let sources = step.read(source).map(|from| from.min(MOST_LANES as u64) as usize);
            step.fill(output, |_, lane| if present.has(sources[lane]) { values[sources[lane]] } else { 0 });
            if step.marks.is_empty() && !marks_absent {
                return;
            }
            for lane in step.active {
                let from = sources[lane];
                let absent = marks_absent.then(|| Mark::whole(site, Cause::AbsentLane(from as u8)));
                let mark = if present.has(from) { step.marks.get(value, from) } else { absent };
                step.marks.set(
                    output,
                    lane,
                    step.marks.get(source, lane).and_then(|mark| mark.with_bits(!0)).or(mark),
                );
            }
        });
        output
    }

    /// A bit for each running lane whose `predicate` is true.
    pub fn ballot(&mut self, predicate: Register) -> Register {
        let output = self.register();
        let loc = self.loc();
        self.cross_lanes();
        self.emit(move |step| {
            step.require_defined(predicate, loc, "in a vote");
            let lanes = step.lanes_where([predicate], |[predicate]| predicate != 0);
            step.fill(output, |_, _| lanes.0);
        });
        output
    }

    /// For an op that hands on what a fence has covered, and nothing else.
    pub fn follow_fences(&mut self) {
        self.loader.program.has_deciding_atomics |= self.is_checked;
    }

    /// Waits for the lanes of a mask to get here.
    pub fn meet(&mut self, members: Register, kind: Meeting) {
        self.end(End::Meet { members, kind });
    }

    pub fn meet_whole_wave(&mut self) {
        let all = self.constant(Lanes::first(self.loader.settings.chip.wave_size as usize).0);
        self.meet(all, Meeting::Gather);
    }

    /// An address at which the lanes that are not `wanted` access nothing.
    pub fn only_where(&mut self, wanted: Register, address: Register) -> Register {
        let discarded = self.constant(DISCARDED);
        self.select(wanted, address, discarded)
    }

    /// An access to `pieces`, which are offsets and bits, each with its register.
    fn access(
        &mut self,
        address: Register,
        pieces: &[(u64, u32)],
        registers: &[Register],
        alignment: u64,
        mode: Mode,
    ) -> Access {
        let piece = |(&(offset, bits), &register): (&(u64, u32), _)| Piece {
            register,
            offset,
            size: bits.div_ceil(8) as usize,
        };
        let pieces: SmallVec<_> = pieces.iter().zip(registers).map(piece).collect();
        let alignment = 1 << alignment.max(1).trailing_zeros();
        let is_word = |piece: &Piece| {
            piece.size == 4 && piece.offset.is_multiple_of(4) && piece.register.class() == Class::Narrow
        };
        let decides = matches!(mode, Mode::Atomic(_)) && self.is_checked && self.decides();
        self.loader.program.has_deciding_atomics |= decides;
        Access {
            address: self.in_class(address, Class::Wide),
            size: pieces.last().map_or(0, |last: &Piece| last.offset + last.size as u64),
            is_of_words: pieces.iter().all(is_word),
            pieces,
            alignment,
            mode,
            site: self.site(),
            decides,
        }
    }

    pub fn load(&mut self, ty: Type, address: Register, alignment: u64, mode: Mode) -> Result<Registers> {
        let mut pieces = Vec::new();
        let widths = self.widths(ty)?;
        self.pieces(ty, 0, &mut pieces)?;
        let mut loaded =
            pieces.iter().map(|piece| self.register_in(Class::of(piece.1))).collect::<Registers>();
        let access = self.access(address, &pieces, &loaded, alignment, mode);
        if !pieces.is_empty() {
            self.count_access(Touch::Read, access.address, access.size);
            self.instructions.push(Instruction::Load { terms: None, access: Box::new(access) });
        }
        for (register, &(_, bits)) in loaded.iter_mut().zip(&pieces).filter(|(_, piece)| piece.1 % 8 != 0) {
            *register = self.low_bits(*register, 64, bits);
        }
        Ok(self.repack(&loaded, &pieces.iter().map(|piece| piece.1).collect::<Vec<_>>(), widths))
    }

    pub fn store(
        &mut self,
        ty: Type,
        value: &[Register],
        address: Register,
        alignment: u64,
        mode: Mode,
    ) -> Result<()> {
        let mut pieces = Vec::new();
        let widths = self.widths(ty)?;
        self.pieces(ty, 0, &mut pieces)?;
        let stored = self.repack(value, &widths, pieces.iter().map(|piece| piece.1));
        let access = self.access(address, &pieces, &stored, alignment, mode);
        if !pieces.is_empty() {
            self.count_access(Touch::Write, access.address, access.size);
            self.instructions.push(Instruction::Store(Box::new(access)));
        }
        Ok(())
    }

    /// Atomically replaces so many bits with what `update` makes of them and the operands. Gives the old ones.
    pub fn update<const N: usize>(
        &mut self,
        address: Register,
        bits: u32,
        operands: [Register; N],
        mode: Mode,
        update: impl Fn(u64, [u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Register {
        let old = self.register_in(Class::of(bits));
        let access = self.access(address, &[(0, bits)], &[old], (bits / 8).into(), mode);
        self.count_access(Touch::Update, access.address, access.size);
        self.emit(move |step| {
            step.update(&access, &operands, &|step, lane, old| {
                update(old, operands.map(|operand| step.get(operand, lane)))
            });
        });
        old
    }
}
