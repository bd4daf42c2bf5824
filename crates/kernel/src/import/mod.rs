//! From the llvm dialect to the kernel IR.
//!
//! This is the one step that refuses anything. What it accepts, the optimiser and the back end can finish.

mod arithmetic;
mod atomics;
mod buffers;
mod calls;
mod flow;
mod integers;
mod intrinsics;
mod memory;
mod parameters;
mod shape;
mod types;
mod values;

use std::fmt::Display;
use std::rc::Rc;

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Context, Diagnostic, Name, Op, OpId, Result, SymbolTable, ValueId};
use lowtide_targets::DataLayout;
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;
pub use types::{members, word_widths};

use crate::{Behaviour, Builder, Callee, Function, Machine, Math, Value, Values};

/// The most instructions and lanes that inlining and splitting may make of one kernel.
const MOST_VALUES: usize = 1 << 22;
const MOST_LANES: usize = 1 << 26;

/// What the functions of one module share.
pub struct Importer<'a> {
    machine: &'a dyn Machine,
    pub symbols: SymbolTable<'a>,
    pub layout: DataLayout,
}

struct State<'a, 'i> {
    cx: &'a Context,
    importer: &'i Importer<'a>,
    b: Builder,
    /// All but its body.
    function: Function<'a>,
    /// The op that is being built.
    current: Op<'a>,
    frame: flow::Frame<'a>,
    callers: Vec<OpId>,
    shapes: FxHashMap<OpId, Rc<shape::Shape<'a>>>,
    uses: FxHashMap<OpId, FxHashMap<ValueId, parameters::Use>>,
    layouts: Vec<Option<Rc<types::Layout>>>,
    lanes: Vec<Value>,
    patches: Vec<values::Patch>,
    symbol_numbers: FxHashMap<Name, usize>,
    callee_numbers: FxHashMap<Callee, (usize, Behaviour)>,
    /// The alias scopes that have a bit.
    scopes: Vec<lowtide_ir::Attr>,
    has_read_only_parameters: bool,
    ops: usize,
    failure: Option<Diagnostic>,
}

impl<'a> Importer<'a> {
    pub fn new(module: Op<'a>, machine: &'a dyn Machine) -> Self {
        let layout =
            DataLayout::parse(machine.chip().vendor.data_layout()).expect("a vendor's layout is well formed");
        Self { machine, symbols: SymbolTable::new(module), layout }
    }

    pub fn import(&self, op: llvm::Func<'a>, is_kernel: bool) -> Result<Function<'a>> {
        let chip = self.machine.chip();
        let function = Function {
            op: *op,
            chip,
            is_kernel,
            body: Default::default(),
            parameters: Vec::new(),
            arguments: Vec::new(),
            result: None,
            returned: Vec::new(),
            slots: Vec::new(),
            symbols: Vec::new(),
            callees: Vec::new(),
            places: vec![op.loc()],
        };
        let mut b = Builder::new(chip, op.weight());
        b.flushes = op.f32_flushing() == llvm::Flushing { results: true, inputs: true };
        let mut state = State {
            cx: op.cx,
            importer: self,
            b,
            function,
            current: *op,
            frame: flow::Frame::new(op, Rc::new(shape::Shape::new(op)?), None),
            callers: Vec::new(),
            shapes: FxHashMap::default(),
            uses: FxHashMap::default(),
            layouts: Vec::new(),
            lanes: Vec::new(),
            patches: Vec::new(),
            symbol_numbers: FxHashMap::default(),
            callee_numbers: FxHashMap::default(),
            scopes: Vec::new(),
            has_read_only_parameters: false,
            ops: 0,
            failure: None,
        };
        if op.signature().is_variadic {
            return Err(state.refuse("it takes a variable number of arguments"));
        }
        let arguments = state.arguments()?;
        state.run(&arguments)?;
        Ok(Function { body: state.b.finish(), ..state.function })
    }
}

/// Says that the native generators do not cover an op.
pub fn refusal(op: Op<'_>, why: impl Display) -> Diagnostic {
    let name = op.loc().source_op.unwrap_or(op.def()).name;
    op.loc().error(format_args!("'{name}' op is not covered by the native generator: {why}"))
}

impl<'a> State<'a, '_> {
    fn refuse(&self, why: impl Display) -> Diagnostic {
        refusal(self.current, why)
    }

    fn enter(&mut self, op: Op<'a>) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        self.current = op;
        let places = &mut self.function.places;
        if places[self.b.place as usize] != op.loc() {
            self.b.place = places.len() as u32;
            places.push(op.loc());
        }
        self.ops += 1;
        if self.b.value_count().max(self.ops / 4) > MOST_VALUES || self.lanes.len() > MOST_LANES {
            return Err(self.refuse(format_args!(
                "with its calls inlined, the kernel has more than {MOST_VALUES} instructions"
            )));
        }
        Ok(())
    }

    /// Builds any op but a terminator.
    fn op(&mut self, op: Op<'a>) -> Result<()> {
        macro_rules! dispatch {
            ($($view:ty => $handler:expr),* $(,)?) => {
                $(if let Some(op) = op.to::<$view>() {
                    let handler: fn(&mut Self, $view) -> Result<()> = $handler;
                    return handler(self, op);
                })*
            };
        }
        // These give their results themselves.
        dispatch![
            llvm::InsertElement<'a> => Self::insert_element,
            llvm::ExtractElement<'a> => Self::extract_element,
            llvm::ExtractValue<'a> => Self::extract_value,
            llvm::InsertValue<'a> => Self::insert_value,
            llvm::Store<'a> => Self::store,
            llvm::Fence<'a> => Self::fence,
        ];
        let lanes = self.lanes_of(op)?;
        if !self.b.is_reachable() {
            return Ok(());
        }
        let mut rest = &lanes[..];
        for result in
            op.results().iter().filter(|result| result.ty().as_dialect(op.cx, &llvm::VOID_TYPE).is_none())
        {
            let layout = self.layout(result.ty())?;
            let own = rest.split_off(..layout.lanes.len());
            let fits = |own: &&[Value]| {
                own.iter()
                    .zip(&layout.lanes)
                    .all(|(&lane, &bits)| self.b.ty(lane) == crate::Ty::holding(bits))
            };
            let own = own.filter(fits).ok_or_else(|| self.refuse("its result has an unusual type"))?;
            self.set(result.id, own);
        }
        Ok(())
    }

    fn lanes_of(&mut self, op: Op<'a>) -> Result<Values> {
        macro_rules! dispatch {
            ($($view:ty => $handler:expr),* $(,)?) => {
                $(if let Some(op) = op.to::<$view>() {
                    let handler: fn(&mut Self, $view) -> Result<Values> = $handler;
                    return handler(self, op);
                })*
            };
        }
        if let Some(&operation) = op.def().row::<IntOp>() {
            return self.int_binary(op, operation);
        }
        if let Some(&cast) = op.def().row::<CastOp>() {
            return self.cast(op, cast);
        }
        dispatch![
            llvm::Constant<'a> => |state, op| state.constant(op.result().ty(), op.value()),
            llvm::FloatBinary<'a> => Self::float_binary,
            llvm::GetElementPtr<'a> => Self::element_address,
            llvm::Load<'a> => Self::load,
            llvm::ICmp<'a> => Self::int_compare,
            llvm::Select<'a> => Self::select,
            llvm::BlankValue<'a> => |state, op| state.blank(op.result().ty(), *op.row()),
            llvm::InlineAsm<'a> => Self::assembly,
            llvm::Call<'a> => Self::call,
            llvm::CallIntrinsic<'a> => Self::call_by_name,
            llvm::FCmp<'a> => Self::float_compare,
            llvm::ShuffleVector<'a> => Self::shuffle,
            llvm::AddressOf<'a> => Self::address_of,
            llvm::AtomicRmw<'a> => Self::atomic,
            llvm::CmpXchg<'a> => Self::compare_exchange,
            llvm::FNeg<'a> => |state, op| {
                let format = state.format(op.result().ty())?;
                let lanes = state.get(op.operand());
                Ok(state.float_lanes(Math::Neg, format, &[lanes], op.fastmath()))
            },
            llvm::AddrSpaceCast<'a> => |state, op| {
                let lanes = state.get(op.input());
                state.space_cast(op.input().ty(), op.result().ty(), &lanes)
            },
            llvm::Freeze<'a> => |state, op| Ok(state.get(op.input()).into_iter().map(|lane| state.b.defined(lane)).collect()),
            llvm::Alloca<'a> => |state, op| {
                state.check_slot_in_loop(op)?;
                state.alloca(op)
            },
            llvm::DebugVariable<'a> => |state, _| Err(state.refuse("it describes a variable for a debugger")),
            llvm::DebugLabel<'a> => |_, _| Ok(Values::new()),
            llvm::intr::ScopeDeclaration<'a> => |_, _| Ok(Values::new()),
        ];
        self.vendor_op(op)
    }

    /// Each turn of a loop has the same slot, so no turn may keep an earlier one's address.
    fn check_slot_in_loop(&mut self, op: llvm::Alloca<'a>) -> Result<()> {
        let shape = &self.frame.shape;
        if !shape.is_in_a_loop(self.frame.block) {
            return Ok(());
        }
        let uses = self.uses.entry(self.frame.function.id).or_insert_with(|| parameters::pointer_uses(shape));
        match uses.get(&op.result().id) {
            Some(parameters::Use::Kept) => Err(self.refuse("it is in a loop, and its address is kept")),
            _ => Ok(()),
        }
    }
}
