//! From ops to a program. Vectors and aggregates become lists of registers, so moving their parts costs nothing.

mod constants;
mod emit;
mod layout;
mod loader;
mod order;

pub use emit::IfAbsent;
pub use layout::words;
pub use loader::Loader;
use lowtide_ir::{Block, Context, Diagnostic, Loc, Op, Region, Result, Value, Values};
use rustc_hash::FxHashMap;

use crate::machine::Step;
use crate::meanings;
use crate::program::{Edge, End, Function, Instruction, Register, Registers, Request, Segment};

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
    constants: FxHashMap<u64, Register>,
    known: Vec<Option<u64>>,
    instructions: Vec<Instruction>,
    segments: Vec<Segment>,
    order: order::Order<'a>,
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
        let (region, settings) = (owner.region(0), loader.settings);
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
            known: Vec::new(),
            instructions: Vec::new(),
            segments: Vec::new(),
            order: order::Order::new(region),
            block: 0,
        };
        decoder.decode(region)
    }

    fn decode(mut self, region: Region<'a>) -> Function {
        let blocks = self.order.blocks.clone();
        for argument in blocks.iter().flat_map(|block| block.arguments().iter()) {
            // A branch back to the block needs its registers after any other use.
            self.uses[index(argument)] += 1;
            match self.count(argument.ty()) {
                Ok(count) => self.values[index(argument)] = Some(self.fresh(count)),
                Err(error) => self.end(End::Unmodelled(error)),
            }
        }
        if self.segments.is_empty() {
            self.function.parameters = self.all(region.arguments());
            meanings::enter(&mut self);
        }
        let mut decoded = Vec::new();
        for (number, block) in blocks.into_iter().enumerate() {
            self.block = number;
            self.decode_block(block);
            decoded.push(std::mem::take(&mut self.segments));
        }
        Function { registers: self.known.len(), segments: self.order.lay_out(decoded), ..self.function }
    }

    fn decode_block(&mut self, block: Block<'a>) {
        for op in block.ops() {
            self.op = op;
            // What follows an op that cannot be decoded is never reached.
            let is_cut_off = op.operands().iter().any(|operand| self.values[index(operand)].is_none());
            let results = if is_cut_off { Err(self.unmodelled("")) } else { meanings::decode(self, op) };
            if let Err(error) = results.and_then(|results| self.bind(op.results(), results)) {
                return self.end(End::Unmodelled(error));
            }
        }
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

    pub fn register(&mut self) -> Register {
        self.known.push(None);
        Register(self.known.len() as u32 - 1)
    }

    pub fn fresh(&mut self, count: usize) -> Registers {
        (0..count).map(|_| self.register()).collect()
    }

    pub fn constant(&mut self, value: u64) -> Register {
        *self.constants.entry(value).or_insert_with(|| {
            let register = Register(self.known.len() as u32);
            self.known.push(Some(value));
            self.function.constants.push((register, value));
            register
        })
    }

    /// The value of a register that is a constant.
    pub fn known(&self, register: Register) -> Option<u64> {
        self.known[register.0 as usize]
    }

    pub fn emit(&mut self, instruction: impl Fn(&mut Step<'_, '_>) + Send + Sync + 'static) {
        self.instructions.push(Box::new(instruction));
    }

    pub fn end(&mut self, end: End) {
        let (instructions, loc) = (std::mem::take(&mut self.instructions), self.loc());
        self.segments.push(Segment { instructions, end, loc });
    }

    pub fn request(&mut self, request: Request) {
        self.end(End::Request(request));
    }

    /// Starts a new segment, for an end that may have to be run again.
    pub fn cut(&mut self) {
        let nobody = self.constant(0);
        self.end(End::Meet { members: nobody });
    }

    pub fn edge(&mut self, (target, passed): (Block<'_>, Values<'_>)) -> Edge {
        let (targets, sources) = (self.all(target.arguments()), self.all(passed));
        let mut moves: Vec<_> =
            targets.iter().copied().zip(sources).filter(|(target, source)| target != source).collect();
        // The arguments of a block have consecutive registers. One that is also a source is saved first.
        let overwritten =
            targets.first().zip(targets.last()).map_or(0..0, |(first, last)| first.0..last.0 + 1);
        let mut saves = Vec::new();
        for (_, source) in moves.iter_mut().filter(|(_, source)| overwritten.contains(&source.0)) {
            let saved = self.register();
            saves.push((saved, std::mem::replace(source, saved)));
        }
        saves.extend(moves);
        Edge { target: self.order.label(self.block, target), moves: saves }
    }
}
