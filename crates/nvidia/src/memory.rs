//! Addresses, loads, stores, atomics and fences.

use lowtide_kernel::{Access, Op, Reach, Space, TABLES, Ty, Value};
use lowtide_targets::llvm::{AtomicOp, Ordering};
use smallvec::SmallVec;

use crate::arithmetic::format_name;
use crate::writer::{Operand, Writer, typed};

type Operands = SmallVec<[Operand<'static>; 4]>;

pub fn space_name(space: Space) -> &'static str {
    ["", ".global", ".shared", ".const", ".local", ".shared::cluster", ".param"][space as usize]
}

/// A byte is moved from and to a word.
pub fn unit_name(bytes: u8) -> &'static str {
    if bytes == 1 { ".u8" } else { typed('b', Ty::holding(8 * u32::from(bytes))) }
}

fn reach_name(reach: Reach) -> &'static str {
    [".cta", ".cta", ".cta", ".cluster", ".gpu", ".sys"][reach as usize]
}

fn atomic_name(operation: AtomicOp) -> (&'static str, char) {
    use AtomicOp::*;
    match operation {
        Xchg => (".exch", 'b'),
        And => (".and", 'b'),
        Or => (".or", 'b'),
        Xor => (".xor", 'b'),
        Max => (".max", 's'),
        Min => (".min", 's'),
        UMax => (".max", 'u'),
        UMin => (".min", 'u'),
        UIncWrap => (".inc", 'u'),
        UDecWrap => (".dec", 'u'),
        Add | FAdd => (".add", 'u'),
        _ => unreachable!("the importer makes a loop of {operation:?}"),
    }
}

impl Writer<'_> {
    pub fn parameter_name(&self, position: usize) -> String {
        format!("{}_param_{position}", self.name)
    }

    /// An argument, or an instruction that makes an address or changes its space.
    pub fn address(&mut self, value: Value) {
        let body = self.body;
        let cx = self.function.op.cx;
        let own = self.own(value);
        let number = body.number(value);
        let name = match body.op(value) {
            Op::Argument(ty) => {
                let argument = self.function.arguments[number];
                let loaded = if argument.is_launch_pointer { self.temporary(ty) } else { own };
                let name = self.parameter_name(argument.parameter as usize);
                let address = Operand::Address(&Operand::Text(&name), argument.offset.into());
                self.line(&["ld.param", unit_name(argument.bytes)], &[loaded.into(), address]);
                if argument.is_launch_pointer {
                    self.line(&["cvta.to.global.u64"], &[own.into(), loaded.into()]);
                }
                return;
            }
            Op::ToGeneric(space) => {
                let address = self.register(body.operands(value)[0]);
                let address = self.resized(address, Ty::B64);
                self.version = self.version.max(if space == Space::Parameter { 77 } else { 0 });
                return self.line(&["cvta", space_name(space), ".u64"], &[own.into(), address.into()]);
            }
            Op::FromGeneric(space) => {
                let address = self.register(body.operands(value)[0]);
                let long = if own.0 == Ty::B64 { own } else { self.temporary(Ty::B64) };
                self.line(&["cvta.to", space_name(space), ".u64"], &[long.into(), address.into()]);
                return if long != own {
                    self.resize(own, long)
                };
            }
            Op::Parameter => self.parameter_name(number),
            Op::Slot => format!("$stack{number}"),
            Op::Table => format!("${}", TABLES[number].name),
            _ => cx[self.function.symbols[number].sym_name()].to_string(),
        };
        self.line(&["mov", typed('u', own.0)], &[own.into(), Operand::Text(&name)]);
    }

    /// The modifiers that order an access, after the fence that it may need first.
    fn ordering(&mut self, op: Op, access: &Access) -> [&'static str; 2] {
        // A wider scope than holds all who can reach the memory costs much, and adds nothing.
        let sharers = if self.reaches_other_blocks { Reach::Cluster } else { Reach::Block };
        let reach = match access.space {
            Space::Constant | Space::Private | Space::Parameter => return [""; 2],
            Space::Shared | Space::Cluster if access.ordering != Ordering::SeqCst => {
                access.reach.min(sharers)
            }
            _ => access.reach,
        };
        if access.ordering == Ordering::SeqCst {
            self.line(&["fence.sc", reach_name(reach)], &[]);
        }
        let ordering = match (access.ordering, op) {
            (Ordering::NotAtomic, _) => return [if access.is_volatile { ".volatile" } else { "" }, ""],
            (Ordering::Unordered | Ordering::Monotonic, _) => ".relaxed",
            (Ordering::Acquire, _) | (_, Op::Load) => ".acquire",
            (Ordering::Release, _) | (_, Op::Store) => ".release",
            _ => ".acq_rel",
        };
        [ordering, reach_name(reach)]
    }

    pub fn access(&mut self, value: Value) {
        let body = self.body;
        let op = body.op(value);
        let access = body.access(value);
        let Some((&base, inputs)) = body.operands(value).split_first() else {
            let kind = if access.ordering == Ordering::SeqCst { "fence.sc" } else { "fence.acq_rel" };
            return self.line(&[kind, reach_name(access.reach)], &[]);
        };
        let parameter = (body.op(base) == Op::Parameter).then(|| self.parameter_name(body.number(base)));
        let space = match access.space {
            // Taking the address of a device function's parameter copies it to the stack.
            Space::Parameter if parameter.is_none() && !self.function.is_kernel => ".local",
            space => space_name(space),
        };
        let base = parameter.as_deref().map_or_else(|| self.register(base).into(), Operand::Text);
        let address = Operand::Address(&base, access.offset.into());
        let inputs: Operands = inputs.iter().map(|&input| self.register(input).into()).collect();
        let results: Operands = body.results(value).map(|result| self.own(result).into()).collect();
        let [ordering, reach] = self.ordering(op, access);
        let vector = ["", "", ".v2", "", ".v4"][usize::from(access.count)];
        let unit = unit_name(access.unit);
        match op {
            Op::Load => {
                let is_constant = access.is_invariant && access.is_plain() && access.space == Space::Global;
                let name = ["ld", ordering, reach, space, if is_constant { ".nc" } else { "" }, vector, unit];
                self.line(&name, &[Operand::Group(&results), address]);
            }
            Op::Store => {
                self.line(&["st", ordering, reach, space, vector, unit], &[address, Operand::Group(&inputs)])
            }
            Op::Atomic(operation, format) => {
                let (name, letter) = atomic_name(operation);
                let ty = format.map_or(typed(letter, access.ty()), format_name);
                let exact =
                    if format.is_some_and(|format| format.lane().width() == 16) { ".noftz" } else { "" };
                self.line(
                    &["atom", ordering, reach, space, name, exact, ty],
                    &[results[0], address, inputs[0]],
                );
            }
            _ => self.line(
                &["atom", ordering, reach, space, ".cas", unit],
                &[results[0], address, inputs[0], inputs[1]],
            ),
        }
    }
}
