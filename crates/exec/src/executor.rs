//! Loading modules, and running a kernel or a program of theirs.

use lowtide_ir::{Diagnostic, Loc, Op};

use crate::decode::Loader;
use crate::machine::{Code, Outcome, Settings, host, no_room, schedule};
use crate::memory::GlobalMemory;
use crate::{Check, Label, Launch, meanings};

pub struct Executor<'a> {
    settings: Settings<'a>,
    pub(crate) memory: GlobalMemory,
}

impl<'a> Executor<'a> {
    pub fn new(settings: Settings<'a>) -> Self {
        Self { settings, memory: GlobalMemory::new() }
    }

    /// Puts a copy of `bytes` in global memory, and gives its address.
    pub fn add_buffer(&mut self, bytes: &[u8], label: Option<Label>) -> lowtide_ir::Result<u64> {
        let size = bytes.len() as u64;
        let at = label.as_ref().map_or(Loc::UNKNOWN, |label| label.loc);
        let address = self.memory.allocate(size, false, at).ok_or_else(|| no_room(size, at))?;
        self.memory.get(address).copy_in(bytes);
        if let Some(label) = label {
            _ = self.memory.get(address).identity.label.set(label);
        }
        Ok(address)
    }

    /// The bytes lie within a buffer that [`Self::add_buffer`] gave.
    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) {
        for (&byte, at) in bytes.iter().zip(crate::memory::offset_of(address) as usize..) {
            self.memory.get(address).bytes.write(at, 1, byte.into());
        }
    }

    /// `address` is one that [`Self::add_buffer`] gave.
    pub fn take_buffer(&mut self, address: u64) -> Vec<u8> {
        let bytes = self.memory.get(address).copy_out();
        self.memory.free(address, Loc::UNKNOWN);
        bytes
    }

    /// `arguments` has the bits of each scalar that the kernel takes.
    pub fn launch(&mut self, module: Op<'a>, kernel: Op<'a>, launch: &Launch, arguments: &[u64]) -> Outcome {
        let code = self.load(None, &[module], |loader| loader.kernel(0, kernel))?.0;
        schedule::launch(
            self.settings,
            &code,
            &mut self.memory,
            &code.program.kernels[0],
            launch,
            arguments,
            kernel.loc(),
        )
        .map(drop)
    }

    /// `main` is a function of `host` that takes nothing. The launches in it find their kernels in `devices`.
    pub fn run_main(&mut self, host: Op<'a>, main: Op<'a>, devices: &[Op<'a>]) -> Outcome {
        let (code, main) = self.load(Some(host), devices, |loader| loader.function(devices.len(), main))?;
        host::run(self.settings, &code, &mut self.memory, main)
    }

    /// Decodes all that `root` leads to, and gives the globals their values.
    pub(crate) fn load(
        &mut self,
        host: Option<Op<'a>>,
        devices: &[Op<'a>],
        root: impl FnOnce(&mut Loader<'a, '_>) -> usize,
    ) -> Result<(Code, usize), Vec<Diagnostic>> {
        let mut loader = Loader::new(self.settings, meanings::MEANINGS, devices, host, &mut self.memory);
        let root = root(&mut loader);
        let (code, initializers) = loader.finish();
        // These stand for the loader, which can write anywhere.
        let skipped = [self.settings.skipped, &[Check::Host, Check::Constant]].concat();
        for function in initializers {
            host::run(Settings { skipped: &skipped, ..self.settings }, &code, &mut self.memory, function)?;
        }
        Ok((code, root))
    }
}
