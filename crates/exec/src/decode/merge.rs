//! Loads whose addresses are a constant apart are made together, so that their buffer is found once. A checked run
//! keeps them apart, since it follows each by itself.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Decoder;
use crate::program::opcodes::Opcode;
use crate::program::{Access, Class, Instruction, Mode, Piece, Register, Routine};

/// Addresses further apart than this are unlikely to be in one buffer.
const MOST_BYTES_APART: u64 = 1 << 20;

/// A value as a constant, plus a part that is the same in all values with that `root`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sum {
    root: Option<Register>,
    constant: u64,
}

/// For the wide registers that the current block computes.
#[derive(Default)]
pub struct Sums {
    of: FxHashMap<Register, Sum>,
    roots: FxHashMap<(Opcode, [Sum; 3]), Register>,
}

impl Decoder<'_, '_, '_> {
    fn sum(&self, register: Register) -> Sum {
        match self.known(register) {
            Some(constant) => Sum { root: None, constant },
            None => self.sums.of.get(&register).copied().unwrap_or(Sum { root: Some(register), constant: 0 }),
        }
    }

    pub(super) fn note_sum(&mut self, opcode: Opcode, inputs: [Register; 3], output: Register) {
        if self.is_checked || output.class() == Class::Narrow {
            return;
        }
        let [a, b, c] = inputs.map(|input| self.sum(input));
        let shift = match opcode {
            Opcode::Add64 => Some(0),
            Opcode::Advance => self.known(inputs[2]),
            _ => None,
        };
        let varying = |sum: Sum| Sum { constant: 0, ..sum };
        let mut root = |inputs| Some(*self.sums.roots.entry((opcode, inputs)).or_insert(output));
        let sum = match shift {
            None => Sum { root: root([a, b, c]), constant: 0 },
            Some(shift) => Sum {
                root: match (a.root, b.root) {
                    (only, None) => only,
                    (None, only) if shift == 0 => only,
                    _ => root([varying(a), varying(b), Sum { root: None, constant: shift }]),
                },
                constant: a.constant.wrapping_add(b.constant << (shift & 63)),
            },
        };
        self.sums.of.insert(output, sum);
    }

    /// Takes the instructions of a segment that has ended.
    pub(super) fn merge_loads(&mut self, instructions: Vec<Instruction>) -> Vec<Instruction> {
        if self.is_checked {
            return instructions;
        }
        let mut kept = Vec::with_capacity(instructions.len());
        // The latest load of each root that nothing with an effect has followed: its position, and its constant.
        let mut leaders = FxHashMap::default();
        let mut followers = BTreeMap::<usize, Vec<_>>::new();
        for instruction in instructions {
            match instruction {
                Instruction::Load { terms, access } if access.mode == Mode::Plain => {
                    let Sum { root, constant } = self.sum(access.address);
                    if access.is_of_words && root.is_some() {
                        if let Some(&(position, start)) = leaders.get(&root)
                            && let apart @ ..MOST_BYTES_APART = constant.wrapping_sub(start)
                            && apart.is_multiple_of(4)
                        {
                            followers.entry(position).or_default().push((apart, *access));
                            continue;
                        }
                        leaders.insert(root, (kept.len(), constant));
                    }
                    kept.push(Instruction::Load { terms, access });
                }
                Instruction::Compute { .. } => kept.push(instruction),
                _ => {
                    leaders = FxHashMap::default();
                    kept.push(instruction);
                }
            }
        }
        for (position, followers) in followers {
            let Instruction::Load { terms, access } = &kept[position] else {
                unreachable!("a leader is a load")
            };
            kept[position] = Instruction::Call(self.merged(*terms, access, followers));
        }
        kept
    }

    /// Each follower comes with its distance from the leader.
    fn merged(
        &mut self,
        terms: Option<[Register; 3]>,
        leader: &Access,
        followers: Vec<(u64, Access)>,
    ) -> Routine {
        let mut whole = Access { alignment: 4, ..leader.clone() };
        let mut parts = vec![(None, leader.clone())];
        for (apart, access) in followers {
            whole
                .pieces
                .extend(access.pieces.iter().map(|&piece| Piece { offset: apart + piece.offset, ..piece }));
            whole.size = whole.size.max(apart + access.size);
            parts.push((Some([leader.address, self.constant(apart), self.constant(0)]), access));
        }
        self.loader.routine(Box::new(move |step| step.load_merged(terms, &whole, &parts)))
    }
}
