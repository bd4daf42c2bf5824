//! From ops to a program. Vectors and aggregates become lists of registers, so moving their parts costs nothing.

mod compute;
mod constants;
mod counting;
mod decisions;
mod emit;
mod fuse;
mod hoist;
mod layout;
mod loader;
mod loops;
mod merge;
mod unfenced;
mod unroll;

use std::cell::OnceCell;

pub(crate) use compute::specialised;
pub use emit::IfAbsent;
pub use layout::words;
pub use loader::Loader;
use loops::Role;
use lowtide_ir::{Block, Context, Diagnostic, Loc, Op, Region, Result, Type, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::machine::Step;
use crate::program::{
    Class, Edge, End, Function, Instruction, Meeting, Register, Registers, Request, Segment, Site,
};

/// What ops mean, which the layer above knows.
#[derive(Clone, Copy)]
pub struct Meanings {
    /// Gives the registers of an op's results.
    pub of_op: for<'a> fn(&mut Decoder<'_, 'a, '_>, Op<'a>) -> Result<Registers>,
    /// What a function does before its first op.
    pub on_entry: fn(&mut Decoder<'_, '_, '_>),
}

/// Writes one function. A meaning is given this, and returns the registers of its op's results.
pub struct Decoder<'d, 'a, 'm> {
    pub cx: &'a Context,
    pub loader: &'d mut Loader<'a, 'm>,
    pub module: usize,
    pub is_host: bool,
    pub is_checked: bool,
    /// The op that is being decoded.
    pub op: Op<'a>,
    /// Set for the region that gives a global its value, which is stored there in place of being returned.
    pub initializes: Option<u64>,
    /// The depth of the stack on entry, if this is a host function that allocates on it.
    pub stack_mark: Option<Register>,
    pub function: Function,
    values: Vec<Option<Registers>>,
    uses: Vec<u32>,
    owner: Op<'a>,
    /// Found when an atomic first asks.
    deciding: OnceCell<Vec<bool>>,
    /// Found when a `wgmma` first asks.
    unfenced: OnceCell<FxHashMap<usize, Loc>>,
    counting: counting::Counting,
    constants: FxHashMap<(bool, u64), Register>,
    known: FxHashMap<Register, u64>,
    /// The registers that this block has also put in the other class.
    converted: FxHashMap<Register, Register>,
    sums: merge::Sums,
    /// How many registers of each class there were before this op, and before the one before it.
    earlier_registers: [[usize; 2]; 2],
    /// For each register, how many loops it changes in.
    depths: [Vec<u32>; 2],
    instructions: Vec<Instruction>,
    segments: Vec<Segment>,
    loops: loops::Loops<'a>,
    block: usize,
}

fn index(value: Value<'_>) -> usize {
    value.id.as_u32() as usize
}

impl<'d, 'a, 'm> Decoder<'d, 'a, 'm> {
    fn function(
        loader: &'d mut Loader<'a, 'm>,
        module: usize,
        owner: Op<'a>,
        initializes: Option<u64>,
    ) -> Function {
        let region = owner.region(0);
        let settings = loader.settings;
        let mut uses = vec![0; region.body.value_count()];
        owner.children().flat_map(|op| op.operands().iter()).for_each(|operand| uses[index(operand)] += 1);
        let decoder = Self {
            cx: settings.cx,
            is_host: loader.is_host(module) || initializes.is_some(),
            is_checked: settings.is_checked,
            loader,
            module,
            op: owner,
            initializes,
            stack_mark: None,
            function: Function::default(),
            values: vec![None; uses.len()],
            uses,
            constants: FxHashMap::default(),
            owner,
            deciding: OnceCell::new(),
            unfenced: OnceCell::new(),
            counting: Default::default(),
            known: FxHashMap::default(),
            converted: FxHashMap::default(),
            sums: Default::default(),
            earlier_registers: [[0; 2]; 2],
            depths: Default::default(),
            instructions: Vec::new(),
            segments: Vec::new(),
            loops: loops::Loops::new(region),
            block: 0,
        };
        decoder.decode(region)
    }

    fn decode(mut self, region: Region<'a>) -> Function {
        let blocks = self.loops.blocks.clone();
        let numbered = blocks.iter().enumerate();
        for (number, argument) in
            numbered.flat_map(|(number, block)| block.arguments().iter().map(move |value| (number, value)))
        {
            self.block = number;
            // A branch back to the block needs its registers after any other use.
            self.uses[index(argument)] += 1;
            match self.fresh_for(argument.ty()) {
                Ok(registers) => self.values[index(argument)] = Some(registers),
                Err(error) => self.end(End::Unmodelled(error)),
            }
        }
        self.block = 0;
        let mut carried = vec![Registers::new(); blocks.len()];
        if self.segments.is_empty() {
            carried = blocks.iter().map(|block| self.all(block.arguments())).collect();
            self.function.parameters = self.all(region.arguments());
            (self.loader.meanings.on_entry)(&mut self);
        }
        let mut decoded = Vec::new();
        for (number, block) in blocks.into_iter().enumerate() {
            self.block = number;
            let outcome = match self.loops.role(number) {
                Role::Plain => self.decode_ops(block.ops()),
                Role::UnrolledHeader(short) => self.unroll(short),
                Role::UnrolledBody => Ok(()),
            };
            if let Err(error) = outcome {
                self.end(End::Unmodelled(error));
            }
            self.converted.clear();
            self.sums = Default::default();
            decoded.push(std::mem::take(&mut self.segments));
        }
        Function { segments: self.loops.lay_out(decoded, carried), ..self.function }
    }

    fn decode_ops(&mut self, ops: impl Iterator<Item = Op<'a>>) -> Result<()> {
        for op in ops {
            self.op = op;
            self.earlier_registers = [self.function.registers, self.earlier_registers[0]];
            self.require_decoded(op.operands())?;
            let results = (self.loader.meanings.of_op)(self, op);
            self.count_work();
            self.bind(op.results(), results?)?;
        }
        Ok(())
    }

    /// What follows an op that cannot be decoded is never reached.
    fn require_decoded(&self, values: Values<'_>) -> Result<()> {
        let is_cut_off = values.iter().any(|value| self.values[index(value)].is_none());
        if is_cut_off { Err(self.unmodelled("")) } else { Ok(()) }
    }

    fn bind(&mut self, results: Values<'_>, mut registers: Registers) -> Result<()> {
        for result in results.iter().rev() {
            let start = registers.len().checked_sub(self.count(result.ty())?);
            let start = start.ok_or_else(|| self.unmodelled(" with this result"))?;
            let own =
                if start == 0 { std::mem::take(&mut registers) } else { registers.drain(start..).collect() };
            self.values[index(result)] = Some(own);
        }
        if registers.is_empty() { Ok(()) } else { Err(self.unmodelled(" with this result")) }
    }

    pub fn loc(&self) -> Loc {
        self.op.loc()
    }

    /// `detail` follows the op's name.
    pub fn unmodelled(&self, detail: impl std::fmt::Display) -> Diagnostic {
        let name = self.op.name();
        let error = self.loc().error(format_args!("'{name}'{detail} is not modelled on the CPU"));
        match self.loc().source_op.filter(|&source| source != self.op.def()) {
            Some(source) => error.note(format_args!("it is what '{}' was lowered to", source.name)),
            None => error,
        }
    }

    pub fn registers(&self, value: Value<'_>) -> &[Register] {
        self.values[index(value)].as_deref().expect("operands are decoded before their op")
    }

    /// For a value that is about to be changed a little. A long chain of changes then copies nothing.
    pub fn take(&mut self, value: Value<'_>) -> Registers {
        match (self.uses[index(value)], &mut self.values[index(value)]) {
            (1, Some(registers)) => std::mem::take(registers),
            _ => self.registers(value).into(),
        }
    }

    /// For a value whose type is a scalar.
    pub fn scalar(&self, value: Value<'_>) -> Register {
        self.registers(value)[0]
    }

    pub fn all(&self, values: Values<'_>) -> Registers {
        values.iter().flat_map(|value| self.registers(value)).copied().collect()
    }

    pub fn register_in(&mut self, class: Class) -> Register {
        let count = &mut self.function.registers[class as usize];
        *count += 1;
        self.depths[class as usize].push(self.loops.depth(self.block));
        Register::new(class, *count - 1)
    }

    /// One that holds any number.
    pub fn register(&mut self) -> Register {
        self.register_in(Class::Wide)
    }

    pub fn fresh(&mut self, count: usize) -> Registers {
        (0..count).map(|_| self.register()).collect()
    }

    pub fn fresh_for(&mut self, ty: Type) -> Result<Registers> {
        Ok(self.widths(ty)?.into_iter().map(|bits| self.register_in(Class::of(bits))).collect())
    }

    pub fn constant(&mut self, value: u64) -> Register {
        self.constant_in(Class::Wide, value)
    }

    fn constant_in(&mut self, class: Class, value: u64) -> Register {
        let key =
            (class == Class::Wide, if class == Class::Wide { value } else { value & u64::from(u32::MAX) });
        self.constants.get(&key).copied().unwrap_or_else(|| {
            let register = self.register_in(class);
            self.constants.insert(key, register);
            self.set_depth(register, 0);
            self.known.insert(register, key.1);
            self.function.constants.push((register, key.1));
            register
        })
    }

    /// The value of a register that is a constant.
    pub fn known(&self, register: Register) -> Option<u64> {
        self.known.get(&register).copied()
    }

    pub fn site(&mut self) -> Site {
        self.loader.site(self.op.loc())
    }

    /// Whether a result of the op goes on to choose a branch or an address.
    fn decides(&self) -> bool {
        let deciding = self.deciding.get_or_init(|| decisions::deciding_values(self.owner));
        self.op.results().iter().any(|result| deciding[index(result)])
    }

    pub fn emit(&mut self, routine: impl Fn(&mut Step<'_, '_>) + Send + Sync + 'static) {
        let routine = self.loader.routine(Box::new(routine));
        self.instructions.push(Instruction::Call(routine));
    }

    /// The same for what only the search for races needs.
    pub fn emit_for_order(&mut self, routine: impl Fn(&mut Step<'_, '_>) + Send + Sync + 'static) {
        if self.is_checked && !self.is_host {
            self.emit(routine);
        }
    }

    pub fn end(&mut self, end: End) {
        let instructions = std::mem::take(&mut self.instructions);
        let instructions = self.merge_loads(instructions);
        let loc = self.loc();
        self.segments.push(Segment { instructions, end, loc });
    }

    pub fn request(&mut self, request: Request) {
        self.end(End::Request(request));
    }

    /// Starts a new segment, for an end that may have to be run again.
    pub fn cut(&mut self) {
        let nobody = self.constant(0);
        self.end(End::Meet { members: nobody, kind: Meeting::Gather });
    }

    pub fn edge(&mut self, (target, passed): (Block<'_>, Values<'_>)) -> Edge {
        let mut moves = Vec::new();
        for (target, source) in self.all(target.arguments()).into_iter().zip(self.all(passed)) {
            if target != source {
                moves.push((target, self.in_class(source, target.class())));
            }
        }
        // A target that is also a source is saved first.
        let overwritten: FxHashSet<_> = moves.iter().map(|&(target, _)| target).collect();
        let mut saves = Vec::new();
        for (_, source) in moves.iter_mut().filter(|(_, source)| overwritten.contains(source)) {
            let saved = self.register_in(source.class());
            saves.push((saved, std::mem::replace(source, saved)));
        }
        saves.extend(moves);
        Edge { target: self.loops.label(self.block, target), moves: saves }
    }
}
