//! A kernel that is decoded once, and launched any number of times on the caller's own memory.

use lowtide_ir::{Diagnostic, Loc, Name, Op};

use crate::machine::{Code, Outcome, Settings, schedule};
use crate::memory::{GlobalMemory, Loan};
use crate::{Executor, Launch};

/// Its globals keep their values from one launch to the next, as those of a loaded module do.
pub struct Loaded {
    code: Code,
    memory: GlobalMemory,
}

impl Loaded {
    pub fn new<'a>(settings: Settings<'a>, module: Op<'a>, kernel: Op<'a>) -> Result<Self, Vec<Diagnostic>> {
        let mut executor = Executor::new(settings);
        let (code, _) = executor.load(None, &[module], |loader| {
            loader.has_loans = true;
            loader.kernel(0, kernel)
        })?;
        Ok(Self { code, memory: executor.memory })
    }

    /// Whether it makes pointers from integers, and so may reach buffers that are no arguments.
    pub fn follows_addresses(&self) -> bool {
        self.code.program.follows_addresses
    }

    /// `None` if the buffers are too many or too large.
    pub fn borrow(&mut self, loans: Vec<Loan>) -> Option<Borrowed<'_>> {
        let borrowed = Borrowed(self);
        borrowed.0.memory.borrow(loans).map(|()| borrowed)
    }

    /// Gives the bytes of a global and zeroes it. `None` if the kernel does not use it.
    pub fn take_global(&mut self, name: Name) -> Option<Vec<u8>> {
        let &(_, address) = self.code.program.globals.iter().find(|global| global.0 == name)?;
        let allocation = self.memory.get_mut(address);
        let bytes = allocation.copy_out();
        allocation.bytes.clear();
        Some(bytes)
    }
}

/// A kernel that holds the caller's buffers. It lets go of them when this is dropped, however the launch ended.
pub struct Borrowed<'k>(&'k mut Loaded);

impl Borrowed<'_> {
    /// What the kernel gets for an address of the caller's. `None` if that is in no buffer.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        self.0.memory.own_address(address)
    }

    /// The address of a copy, for an argument that is passed by value.
    pub fn copy_of(&mut self, bytes: &[u8]) -> Option<u64> {
        let address = self.0.memory.allocate(bytes.len() as u64, false, Loc::UNKNOWN)?;
        self.0.memory.get(address).copy_in(bytes);
        Some(address)
    }

    /// `settings` may differ from those that it was loaded with in the checks skipped, the limit and the watcher.
    pub fn launch(self, settings: Settings<'_>, launch: &Launch, arguments: &[u64]) -> Outcome {
        let Loaded { code, memory } = &mut *self.0;
        let kernel = &code.program.kernels[0];
        schedule::launch(settings, code, memory, kernel, launch, arguments, kernel.loc).map(drop)
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.0.memory.give_back();
    }
}
