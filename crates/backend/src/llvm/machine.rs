//! A target machine: the optimiser and code generator for one chip.

use super::Module;
use super::api::{Llvm, Raw, c_string};
use crate::{Error, Options, Result};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const RELOCATION_PIC: i32 = 2;
const CODE_MODEL_DEFAULT: i32 = 0;

pub struct Machine {
    llvm: &'static Llvm,
    raw: Raw,
    triple: CString,
    is_amd: bool,
}

// SAFETY: a target machine is tied to no thread or context, and `Machine` is not `Sync`.
unsafe impl Send for Machine {}

/// Finds the target for a triple, and registers its vendor's back end on first use.
fn target(llvm: &Llvm, triple: &CStr, is_amd: bool) -> Result<Raw> {
    static REGISTERED: Mutex<[bool; 2]> = Mutex::new([false; 2]);
    let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    let is_new = !std::mem::replace(&mut registered[usize::from(is_amd)], true);
    let mut target = null_mut();
    // SAFETY: LLVM's list of targets is read and written only under the lock.
    unsafe {
        if is_new && is_amd {
            (llvm.InitializeAMDGPUTargetInfo)();
            (llvm.InitializeAMDGPUTarget)();
            (llvm.InitializeAMDGPUTargetMC)();
            (llvm.InitializeAMDGPUAsmPrinter)();
            (llvm.InitializeAMDGPUAsmParser)();
        } else if is_new {
            (llvm.InitializeNVPTXTargetInfo)();
            (llvm.InitializeNVPTXTarget)();
            (llvm.InitializeNVPTXTargetMC)();
            (llvm.InitializeNVPTXAsmPrinter)();
        }
        llvm.check(|message| (llvm.GetTargetFromTriple)(triple.as_ptr(), &mut target, message))
            .map_err(Error::Llvm)?;
    }
    Ok(target)
}

impl Machine {
    pub fn new(llvm: &'static Llvm, options: &Options) -> Result<Self> {
        let triple = c_string(options.triple)?;
        let cpu = c_string(options.cpu)?;
        let features = c_string(options.features)?;
        let is_amd = options.is_amd();
        if !is_amd && !options.triple.starts_with("nvptx") {
            return Err(Error::Llvm(format!("'{}' is not a GPU's triple", options.triple)));
        }
        let target = target(llvm, &triple, is_amd)?;
        let level = options.machine_level().into();
        // SAFETY: the target is registered, and the strings outlive the call.
        let raw = unsafe {
            let triple = triple.as_ptr();
            let cpu = cpu.as_ptr();
            let features = features.as_ptr();
            (llvm.CreateTargetMachine)(
                target,
                triple,
                cpu,
                features,
                level,
                RELOCATION_PIC,
                CODE_MODEL_DEFAULT,
            )
        };
        Ok(Self { llvm, raw, triple, is_amd })
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        // SAFETY: both objects are alive, and the module copies the triple and the layout.
        unsafe {
            let layout = (self.llvm.CreateTargetDataLayout)(self.raw);
            (self.llvm.SetModuleDataLayout)(module.raw, layout);
            (self.llvm.DisposeTargetData)(layout);
            (self.llvm.SetTarget)(module.raw, self.triple.as_ptr());
        }
    }

    /// Runs the stock pipeline of an optimisation level.
    pub fn optimise(&self, module: &mut Module, level: u8) -> Result<()> {
        let pipeline = match level {
            0 => c"default<O0>,globaldce",
            1 => c"default<O1>",
            2 => c"default<O2>",
            _ => c"default<O3>",
        };
        let llvm = self.llvm;
        // SAFETY: both objects are alive, no symbol of the module is borrowed, and each string is freed once.
        unsafe {
            let tuning = (llvm.CreatePassBuilderOptions)();
            (llvm.PassBuilderOptionsSetLoopVectorization)(tuning, 1);
            (llvm.PassBuilderOptionsSetSLPVectorization)(tuning, 1);
            let error = (llvm.RunPasses)(module.raw, pipeline.as_ptr(), self.raw, tuning);
            (llvm.DisposePassBuilderOptions)(tuning);
            if !error.is_null() {
                let message = (llvm.GetErrorMessage)(error);
                let reason = CStr::from_ptr(message).to_string_lossy().into_owned();
                (llvm.DisposeErrorMessage)(message);
                return Err(Error::Llvm(reason));
            }
        }
        module.context.reported()
    }

    pub fn emit(&self, module: &mut Module, as_object: bool) -> Result<Vec<u8>> {
        let llvm = self.llvm;
        let mut buffer = null_mut();
        // SAFETY: both objects are alive, no symbol of the module is borrowed, and success sets `buffer`.
        let code = unsafe {
            // The comments in AMD assembly give register counts and occupancy; those in PTX say nothing.
            (llvm.SetTargetMachineAsmVerbosity)(self.raw, (self.is_amd && !as_object).into());
            let emit = llvm.TargetMachineEmitToMemoryBuffer;
            llvm.check(|message| emit(self.raw, module.raw, as_object.into(), message, &mut buffer))
                .map_err(Error::Llvm)?;
            llvm.take_buffer(buffer)
        };
        module.context.reported().map(|()| code)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: we own the machine, and no fatal error has left it half-changed.
            unsafe { (self.llvm.DisposeTargetMachine)(self.raw) }
        }
    }
}
