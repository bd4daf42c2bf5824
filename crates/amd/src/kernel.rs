//! A finished kernel: its instructions, their bytes, and the resources that they take.

use lowtide_ir::{FilePosition, Result};
use lowtide_kernel::{Function, refusal};

use crate::isa::{self, Family};
use crate::machine::{Code, Operand, Symbol, issues};
use crate::prepare::Frame;

/// What CDNA keeps after a wave's own scalar registers: VCC, the mask for page faults and the base of scratch.
const RESERVED_SCALARS: u32 = 6;
const HIDDEN_BYTES: u32 = 256;

/// A literal that is a half of the distance to a symbol.
pub struct Reference {
    pub offset: u32,
    pub symbol: Symbol,
    pub is_high: bool,
    pub addend: u8,
}

pub struct Kernel<'a> {
    pub function: Function<'a>,
    pub(crate) code: Code,
    pub(crate) frame: Frame,
    pub(crate) bytes: Vec<u8>,
    pub(crate) references: Vec<Reference>,
    /// Each offset where the source's position changes.
    pub(crate) lines: Vec<(u32, FilePosition)>,
    /// How many it has of each bank.
    pub(crate) registers: [u32; 3],
    pub(crate) uses_vcc: bool,
}

impl<'a> Kernel<'a> {
    pub(crate) fn new(function: Function<'a>, mut code: Code, frame: Frame, has_lines: bool) -> Result<Self> {
        crate::relays::insert(&mut code);
        let family = code.family;
        let inputs = code.inputs;
        let mut registers = [
            inputs.user_registers
                + inputs.block_ids.iter().filter(|&&is_given| is_given && family != Family::Rdna4).count()
                    as u32,
            1,
            0,
        ];
        let mut bytes = Vec::new();
        let mut references = Vec::new();
        let mut lines = Vec::<(u32, FilePosition)>::new();
        let mut starts = Vec::new();
        let mut branches = Vec::new();
        let mut uses_vcc = false;
        let mut counter_read = 0;
        let mut place = u32::MAX;
        for block in &mut code.blocks {
            starts.push(bytes.len());
            let mut distances = Vec::new();
            for (position, issue) in issues(&block.insts) {
                let inst = &issue[0];
                if has_lines && std::mem::replace(&mut place, inst.place) != inst.place {
                    let own =
                        function.places.get(place as usize).and_then(|loc| loc.file_position(function.op.cx));
                    lines.extend(
                        own.filter(|own| lines.last().is_none_or(|last| last.1 != *own))
                            .map(|own| (bytes.len() as u32, own)),
                    );
                }
                branches.extend(inst.target().map(|target| (bytes.len(), target)));
                isa::encode(issue, family, 0, &mut |word| bytes.extend(word.to_le_bytes()));
                counter_read = if inst.op == isa::S_GETPC_B64 { bytes.len() } else { counter_read };
                for &operand in issue.iter().flat_map(|inst| inst.operands()) {
                    let end = operand.registers().end as u16;
                    match operand {
                        Operand::Register { first: isa::ACCUMULATOR.., .. } => {
                            registers[2] = registers[2].max((end - isa::ACCUMULATOR).into())
                        }
                        Operand::Register { first: isa::VECTOR.., .. } => {
                            registers[1] = registers[1].max((end - isa::VECTOR).into())
                        }
                        Operand::Register { first: ..isa::VCC, .. } => {
                            registers[0] = registers[0].max(end.into())
                        }
                        Operand::Register { first: ..isa::TTMP, .. } => uses_vcc = true,
                        Operand::Symbol { symbol, is_high, .. } => {
                            let addend = (bytes.len() - 4 - counter_read) as u8;
                            references.push(Reference {
                                offset: bytes.len() as u32 - 4,
                                symbol,
                                is_high,
                                addend,
                            });
                            distances.push((position, Operand::Symbol { symbol, is_high, after: addend }));
                        }
                        _ => {}
                    }
                }
            }
            distances
                .into_iter()
                .for_each(|(position, distance)| block.insts[position].operands_mut()[2] = distance);
        }
        for (offset, target) in branches {
            let words = i16::try_from((starts[target] as isize - offset as isize) / 4 - 1);
            let words =
                words.map_err(|_| refusal(function.op, "too many of its branches span more than 128 KiB"))?;
            bytes[offset..offset + 2].copy_from_slice(&words.to_le_bytes());
        }
        Ok(Self { function, code, frame, bytes, references, lines, registers, uses_vcc })
    }

    pub(crate) fn name(&self) -> &'a lowtide_ir::BStr {
        let cx = self.function.op.cx;
        self.function.op.symbol_name().map_or("".into(), |name| &cx[name])
    }

    pub(crate) fn scalar_count(&self) -> u32 {
        self.registers[0]
            + if self.code.family == Family::Cdna { RESERVED_SCALARS } else { 2 * u32::from(self.uses_vcc) }
    }

    /// The accumulators follow the vector registers, from a multiple of four.
    pub(crate) fn vector_count(&self) -> u32 {
        if self.registers[2] == 0 {
            self.registers[1]
        } else {
            self.registers[1].next_multiple_of(4) + self.registers[2]
        }
    }

    pub(crate) fn argument_bytes(&self) -> u32 {
        if self.code.inputs.has_hidden_arguments {
            self.frame.hidden_offset() + HIDDEN_BYTES
        } else {
            self.frame.parameter_bytes.next_multiple_of(4)
        }
    }
}
