//! Running a program: the host, the grid of a launch, its blocks and their waves.

mod access;
mod atomics;
mod barrier;
mod block;
mod bulk;
mod frame;
mod grid;
mod host;
mod lanes;
mod report;
mod step;
mod wave;

pub use access::{Access, Atomicity, Piece};
pub use lanes::Lanes;
use lowtide_ir::{Context, Diagnostic, Loc, Op};
use lowtide_targets::chips::Chip;
pub use step::{SIGN, Step};

use crate::decode::Loader;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::{Label, Launch};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

/// Whoever asked for the run. It is called from any thread.
pub trait Watcher: Sync {
    /// What blocks print comes in the order of the blocks.
    fn print(&self, stream: Stream, text: &[u8]);
    fn progress(&self, blocks_done: u64, blocks: u64);
    fn is_cancelled(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub cx: &'a Context,
    pub chip: &'static Chip,
    /// The code must have been lowered for a checked run.
    pub is_checked: bool,
    /// The most instructions that the threads of one block may execute between them.
    pub step_limit: u64,
    pub watcher: &'a dyn Watcher,
}

pub struct Machine<'a> {
    settings: Settings<'a>,
    memory: GlobalMemory,
}

type Outcome = Result<(), Vec<Diagnostic>>;

impl<'a> Machine<'a> {
    pub fn new(settings: Settings<'a>) -> Self {
        Self { settings, memory: GlobalMemory::new() }
    }

    /// Puts a copy of `bytes` in global memory, and gives its address.
    pub fn add_buffer(&mut self, bytes: &[u8], label: Option<Label>) -> lowtide_ir::Result<u64> {
        let (size, at) = (bytes.len() as u64, label.as_ref().map_or(Loc::UNKNOWN, |label| label.loc));
        let address = self.memory.allocate(size, false, at).ok_or_else(|| no_room(size, at))?;
        self.memory.get(address).copy_in(bytes);
        if let Some(label) = label {
            _ = self.memory.get(address).label.set(label);
        }
        Ok(address)
    }

    /// `address` is one that [`Self::add_buffer`] gave.
    pub fn take_buffer(&mut self, address: u64) -> Vec<u8> {
        let bytes = self.memory.get(address).copy_out();
        self.memory.free(address, Loc::UNKNOWN);
        bytes
    }

    /// `arguments` has the bits of each scalar that the kernel takes.
    pub fn launch(&mut self, module: Op<'a>, kernel: Op<'a>, launch: &Launch, arguments: &[u64]) -> Outcome {
        let program = self.load(None, &[module], |loader| loader.kernel(0, kernel))?.0;
        grid::run(self.settings, &program, &self.memory, &program.kernels[0], launch, arguments, kernel.loc())
    }

    /// `main` is a function of `host` that takes nothing. The launches in it find their kernels in `devices`.
    pub fn run_main(&mut self, host: Op<'a>, main: Op<'a>, devices: &[Op<'a>]) -> Outcome {
        let (program, main) =
            self.load(Some(host), devices, |loader| loader.function(devices.len(), main))?;
        host::run(self.settings, &program, &mut self.memory, main)
    }

    /// Decodes all that `root` leads to, and gives the globals their values.
    fn load(
        &mut self,
        host: Option<Op<'a>>,
        devices: &[Op<'a>],
        root: impl FnOnce(&mut Loader<'a, '_>) -> usize,
    ) -> Result<(Program, usize), Vec<Diagnostic>> {
        let mut loader = Loader::new(self.settings, devices, host, &mut self.memory);
        let root = root(&mut loader);
        let (program, initializers) = loader.finish();
        initializers
            .into_iter()
            .try_for_each(|function| host::run(self.settings, &program, &mut self.memory, function))?;
        Ok((program, root))
    }
}

pub fn no_room(bytes: u64, at: Loc) -> Diagnostic {
    at.error(format_args!("there is no room for {} bytes", bytes as i64))
}
