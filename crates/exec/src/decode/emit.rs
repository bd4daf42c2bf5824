//! The kinds of instruction that meanings are made from.

use lowtide_ir::number::{FloatFormat, truncate};
use lowtide_ir::{Result, Type};
use smallvec::SmallVec;

use super::Decoder;
use crate::checks::undefined::{Cause, Origin};
use crate::machine::{Access, Atomicity, Piece, Step};
use crate::memory::DISCARDED;
use crate::program::{End, Register, Registers};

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
        self.emit(move |step| {
            step.map(output, inputs, &compute);
            step.undefined.derive(output, &inputs, step.active);
        });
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
                outputs.iter().zip(&computed).for_each(|(&output, &value)| step.row(output)[lane].set(value));
            }
            outputs.iter().for_each(|&output| step.undefined.derive(output, &inputs, step.active));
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

    /// Only the side that is chosen has to be defined.
    pub fn select(&mut self, condition: Register, if_true: Register, if_false: Register) -> Register {
        match self.known(condition) {
            _ if if_true == if_false => return if_true,
            Some(known) => return if known != 0 { if_true } else { if_false },
            None => {}
        }
        let output = self.register();
        self.emit(move |step| {
            step.map(
                output,
                [condition, if_true, if_false],
                |[condition, a, b]| if condition != 0 { a } else { b },
            );
            if !step.undefined.is_empty() {
                let taken = step.lanes_where([condition], |[condition]| condition != 0);
                step.undefined.derive(output, &[condition, if_true], taken);
                step.undefined.derive(output, &[condition, if_false], step.active - taken);
            }
        });
        output
    }

    /// Each part is shifted down and then up. The whole is defined if any part is, as a word in memory is.
    pub(super) fn join(&mut self, parts: Vec<(Register, u32, u32)>, width: u32) -> Register {
        let joined = move |parts: &[(Register, u32, u32)], get: &dyn Fn(Register) -> u64| {
            truncate(parts.iter().fold(0, |whole, &(part, down, up)| whole | get(part) >> down << up), width)
        };
        if parts.iter().all(|part| self.known(part.0).is_some()) {
            return self.constant(joined(&parts, &|part| self.known(part).unwrap_or(0)));
        }
        let output = self.register();
        self.emit(move |step| {
            step.fill(output, |step, lane| joined(&parts, &|part| step.get(part, lane)));
            let undefined =
                parts.iter().fold(step.active, |lanes, part| lanes & step.undefined.lanes(part.0));
            step.undefined.derive(output, &[parts[0].0], undefined);
        });
        output
    }

    /// Each lane gets the `value` of the lane that its `source` names.
    pub fn gather(&mut self, value: Register, source: Register, if_absent: IfAbsent) -> Register {
        let (output, loc, is_checked) = (self.register(), self.loc(), self.is_checked);
        self.emit(move |step| {
            let is_there = |step: &Step<'_, '_>, from| {
                step.active.has(from) || (if_absent == IfAbsent::Stale && from < step.width)
            };
            step.fill(output, |step, lane| match step.get(source, lane) as usize {
                from if is_there(step, from) => step.get(value, from),
                _ => 0,
            });
            for lane in step.active.into_iter().filter(|_| is_checked) {
                let from = step.get(source, lane) as usize;
                let absent = (if_absent == IfAbsent::Undefined)
                    .then_some(Origin { loc, cause: Cause::AbsentLane(from as u8) });
                let origin = if is_there(step, from) { step.undefined.origin(value, from) } else { absent };
                step.undefined.set(output, lane, step.undefined.origin(source, lane).or(origin));
            }
        });
        output
    }

    /// A bit for each running lane whose `predicate` is true.
    pub fn ballot(&mut self, predicate: Register) -> Register {
        let (output, loc) = (self.register(), self.loc());
        self.emit(move |step| {
            step.require_defined(predicate, loc, "in a vote");
            let lanes = step.lanes_where([predicate], |[predicate]| predicate != 0);
            step.fill(output, |_, _| lanes.0);
        });
        output
    }

    /// Waits for the lanes of a mask to get here.
    pub fn meet(&mut self, members: Register) {
        self.end(End::Meet { members });
    }

    pub fn offset(&mut self, address: Register, bytes: u64) -> Register {
        if bytes == 0 { address } else { self.map([address], move |[address]| address.wrapping_add(bytes)) }
    }

    /// An address at which the lanes that are not `wanted` access nothing.
    pub fn only_where(&mut self, wanted: Register, address: Register) -> Register {
        let discarded = self.constant(DISCARDED);
        self.select(wanted, address, discarded)
    }

    /// An access to `pieces`, which are offsets and bits, each with its register.
    pub fn access(
        &mut self,
        address: Register,
        pieces: &[(u64, u32)],
        registers: &[Register],
        alignment: u64,
        atomicity: Atomicity,
    ) -> Access {
        let piece = |(&(offset, bits), &register): (&(u64, u32), _)| Piece {
            register,
            offset,
            size: bits.div_ceil(8) as usize,
        };
        let pieces: SmallVec<_> = pieces.iter().zip(registers).map(piece).collect();
        let size = pieces.last().map_or(0, |last: &Piece| last.offset + last.size as u64);
        let alignment = 1 << alignment.max(1).trailing_zeros();
        Access {
            address,
            pieces,
            size,
            alignment,
            atomicity,
            loc: self.loc(),
            site: self.loader.site(self.op.loc()),
        }
    }

    pub fn load(
        &mut self,
        ty: Type,
        address: Register,
        alignment: u64,
        atomicity: Atomicity,
    ) -> Result<Registers> {
        let (mut pieces, widths) = (Vec::new(), self.widths(ty)?);
        self.pieces(ty, 0, &mut pieces)?;
        let mut loaded = self.fresh(pieces.len());
        let access = self.access(address, &pieces, &loaded, alignment, atomicity);
        if !pieces.is_empty() {
            self.emit(move |step| step.load(&access));
        }
        for (register, &(_, bits)) in loaded.iter_mut().zip(&pieces).filter(|(_, piece)| piece.1 % 8 != 0) {
            *register = self.map([*register], move |[value]| truncate(value, bits));
        }
        Ok(self.repack(&loaded, &pieces.iter().map(|piece| piece.1).collect::<Vec<_>>(), widths))
    }

    pub fn store(
        &mut self,
        ty: Type,
        value: &[Register],
        address: Register,
        alignment: u64,
        atomicity: Atomicity,
    ) -> Result<()> {
        let (mut pieces, widths) = (Vec::new(), self.widths(ty)?);
        self.pieces(ty, 0, &mut pieces)?;
        let stored = self.repack(value, &widths, pieces.iter().map(|piece| piece.1));
        let access = self.access(address, &pieces, &stored, alignment, atomicity);
        if !pieces.is_empty() {
            self.emit(move |step| step.store(&access));
        }
        Ok(())
    }

    /// Atomically replaces so many bits with what `update` makes of them and the operands. Gives the old ones.
    pub fn update<const N: usize>(
        &mut self,
        address: Register,
        bits: u32,
        operands: [Register; N],
        atomicity: Atomicity,
        update: impl Fn(u64, [u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Register {
        let old = self.register();
        let access = self.access(address, &[(0, bits)], &[old], (bits / 8).into(), atomicity);
        self.emit(move |step| {
            step.update(&access, &operands, |step, lane, old| {
                update(old, operands.map(|operand| step.get(operand, lane)))
            });
        });
        old
    }
}
