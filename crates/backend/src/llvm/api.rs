//! Loads libLLVM, once per process, and turns its fatal errors into values.

use super::crash::{self, AtWork};
use super::library;
use crate::{Error, Result, Stamp, search};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::OnceLock;

const OLDEST_VERSION: c_uint = 22;

/// Any of the C API's opaque references.
pub type Raw = *mut c_void;
type Text = *const c_char;
/// Where LLVM puts a message that the caller must free.
type Message = *mut *mut c_char;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Llvm {
            pub file: Stamp,
            pub version: [u32; 3],
            flags: Option<FlagParser>,
            $(pub(super) $name: unsafe extern "C-unwind" fn($($argument),*) $(-> $result)?,)*
        }

        impl Llvm {
            /// # Safety
            /// `library` is LLVM 22 or later, and stays loaded.
            unsafe fn bind(
                library: &libloading::Library,
                file: Stamp,
                version: [u32; 3],
            ) -> std::result::Result<Self, String> {
                Ok(Self {
                    file,
                    version,
                    // SAFETY: as the caller promises.
                    flags: unsafe { FlagParser::bind(library) },
                    // SAFETY: each signature is that of LLVM 22's header, and a function of the C API keeps its own.
                    $($name: *unsafe { library.get(concat!("LLVM", stringify!($name), "\0")) }
                        .map_err(|_| concat!("it lacks LLVM", stringify!($name)))?,)*
                })
            }
        }
    };
}

api! {
    InstallFatalErrorHandler(extern "C-unwind" fn(Text));
    ParseCommandLineOptions(c_int, *const Text, Text);
    DisposeMessage(*mut c_char);
    GetErrorMessage(Raw) -> *mut c_char;
    DisposeErrorMessage(*mut c_char);

    ContextCreate() -> Raw;
    ContextDispose(Raw);
    ContextSetDiagnosticHandler(Raw, extern "C" fn(Raw, *mut c_void), *mut c_void);
    ContextSetDiscardValueNames(Raw, c_int);
    GetDiagInfoSeverity(Raw) -> c_int;
    GetDiagInfoDescription(Raw) -> *mut c_char;

    CreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Raw;
    GetBufferStart(Raw) -> *const u8;
    GetBufferSize(Raw) -> usize;
    DisposeMemoryBuffer(Raw);

    ParseIRInContext(Raw, Raw, *mut Raw, Message) -> c_int;
    GetBitcodeModuleInContext2(Raw, Raw, *mut Raw) -> c_int;
    VerifyModule(Raw, c_int, Message) -> c_int;
    StripModuleDebugInfo(Raw) -> c_int;
    LinkModules2(Raw, Raw) -> c_int;
    PrintModuleToString(Raw) -> *mut c_char;
    WriteBitcodeToMemoryBuffer(Raw) -> Raw;
    SetTarget(Raw, Text);
    SetModuleDataLayout(Raw, Raw);
    GetModuleFlag(Raw, Text, usize) -> Raw;
    AddModuleFlag(Raw, c_int, Text, usize, Raw);

    GetFirstFunction(Raw) -> Raw;
    GetNextFunction(Raw) -> Raw;
    GetFirstGlobal(Raw) -> Raw;
    GetNextGlobal(Raw) -> Raw;
    GetValueName2(Raw, *mut usize) -> *const u8;
    SetValueName2(Raw, Text, usize);
    GetFirstUse(Raw) -> Raw;
    GetNextUse(Raw) -> Raw;
    GetUser(Raw) -> Raw;
    GetOperand(Raw, c_uint) -> Raw;
    GetNamedFunction(Raw, Text) -> Raw;
    GetInitializer(Raw) -> Raw;
    IsACallInst(Raw) -> Raw;
    IsAConstantExpr(Raw) -> Raw;
    IsAGlobalVariable(Raw) -> Raw;
    IsAConstantDataArray(Raw) -> Raw;
    GetRawDataValues(Raw, *mut usize) -> *const u8;
    ReplaceAllUsesWith(Raw, Raw);
    IsDeclaration(Raw) -> c_int;
    GetLinkage(Raw) -> c_int;
    SetLinkage(Raw, c_int);
    GetVisibility(Raw) -> c_int;
    SetVisibility(Raw, c_int);
    GetFunctionCallConv(Raw) -> c_uint;
    GetStringAttributeAtIndex(Raw, c_uint, Text, c_uint) -> Raw;
    GetStringAttributeValue(Raw, *mut c_uint) -> *const u8;
    RemoveStringAttributeAtIndex(Raw, c_uint, Text, c_uint);
    AddTargetDependentFunctionAttr(Raw, Text, Text);
    TypeOf(Raw) -> Raw;
    GlobalGetValueType(Raw) -> Raw;
    GetTypeKind(Raw) -> c_int;
    GetPointerAddressSpace(Raw) -> c_uint;
    Int32TypeInContext(Raw) -> Raw;
    ConstInt(Raw, u64, c_int) -> Raw;
    ValueAsMetadata(Raw) -> Raw;
    SetInitializer(Raw, Raw);
    SetGlobalConstant(Raw, c_int);

    InitializeAMDGPUTargetInfo();
    InitializeAMDGPUTarget();
    InitializeAMDGPUTargetMC();
    InitializeAMDGPUAsmPrinter();
    InitializeAMDGPUAsmParser();
    InitializeNVPTXTargetInfo();
    InitializeNVPTXTarget();
    InitializeNVPTXTargetMC();
    InitializeNVPTXAsmPrinter();
    GetTargetFromTriple(Text, *mut Raw, Message) -> c_int;
    CreateTargetMachine(Raw, Text, Text, Text, c_int, c_int, c_int) -> Raw;
    DisposeTargetMachine(Raw);
    SetTargetMachineAsmVerbosity(Raw, c_int);
    CreateTargetDataLayout(Raw) -> Raw;
    DisposeTargetData(Raw);
    TargetMachineEmitToMemoryBuffer(Raw, Raw, c_int, Message, *mut Raw) -> c_int;

    CreatePassBuilderOptions() -> Raw;
    DisposePassBuilderOptions(Raw);
    PassBuilderOptionsSetLoopVectorization(Raw, c_int);
    PassBuilderOptionsSetSLPVectorization(Raw, c_int);
    RunPasses(Raw, Text, Raw, Raw) -> Raw;
}

#[repr(C)]
struct StringRef(Text, usize);

/// The C API's parser does not say whether it knew a flag, so this is `llvm::cl::ParseCommandLineOptions` itself.
struct FlagParser {
    parse: unsafe extern "C-unwind" fn(c_int, *const Text, StringRef, Raw, Raw, Text, bool) -> bool,
    /// `llvm::nulls`. Given a stream for its complaints, the parser returns where it would exit.
    silent_stream: unsafe extern "C-unwind" fn() -> Raw,
}

impl FlagParser {
    /// # Safety
    /// `library` is LLVM 22 or later, and stays loaded.
    unsafe fn bind(library: &libloading::Library) -> Option<Self> {
        let parse = "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b\0";
        // SAFETY: a mangled name spells out the parameters.
        unsafe {
            Some(Self {
                parse: *library.get(parse).ok()?,
                silent_stream: *library.get("_ZN4llvm5nullsEv\0").ok()?,
            })
        }
    }
}

impl Llvm {
    pub fn set_flag(&self, flag: &str) -> Result<bool> {
        let Some(FlagParser { parse, silent_stream }) = self.flags else {
            return Err(Error::Llvm(format!("{} does not let its flags be set", self.file.path().display())));
        };
        let flag = c_string(flag)?;
        let words = [c"lowtide".as_ptr(), flag.as_ptr()];
        let overview = StringRef(c"".as_ptr(), 0);
        // SAFETY: the strings outlive the call, the file system and the variable may be null, and no compile has started.
        Ok(unsafe {
            parse(2, words.as_ptr(), overview, silent_stream(), std::ptr::null_mut(), std::ptr::null(), false)
        })
    }
}

static LOADED: OnceLock<Result<Llvm>> = OnceLock::new();

/// The file that is loaded, or else the one that would be tried first.
pub fn stamp() -> Option<Stamp> {
    let first = || {
        search::chosen_llvm().or_else(|| search::llvm_candidates().next()).filter(|path| path.is_absolute())
    };
    let unloaded = if LOADED.get().is_none() { first().and_then(Stamp::of) } else { None };
    unloaded.or_else(|| Some(load().ok()?.file.clone()))
}

pub fn load() -> Result<&'static Llvm> {
    LOADED.get_or_init(first_usable).as_ref().map_err(Error::clone)
}

fn first_usable() -> Result<Llvm> {
    let attempt = |path: &Path| open(path).map_err(|reason| format!("{}: {reason}", path.display()));
    if let Some(path) = search::chosen_llvm() {
        return attempt(&path).map_err(|reason| Error::NoLlvm(format!("LOWTIDE_LLVM names {reason}")));
    }
    let mut first_failure = None;
    for path in search::llvm_candidates() {
        match attempt(&path) {
            Ok(llvm) => return Ok(llvm),
            Err(reason) if path.is_absolute() => first_failure = first_failure.or(Some(reason)),
            Err(_) => {}
        }
    }
    Err(Error::NoLlvm(first_failure.unwrap_or_else(|| "no Rust toolchain or system folder has it".into())))
}

fn open(path: &Path) -> std::result::Result<Llvm, String> {
    let (library, file) = library::open(path)?;
    let mut version = [0; 3];
    let [major, minor, patch] = &mut version;
    // SAFETY: LLVMGetVersion has had this signature since it appeared.
    unsafe {
        let get =
            library.get::<unsafe extern "C" fn(&mut c_uint, &mut c_uint, &mut c_uint)>(library::GET_VERSION);
        get.map_err(|_| "it is not LLVM, or is older than LLVM 16")?(major, minor, patch);
    }
    if version[0] < OLDEST_VERSION {
        return Err(format!("it is LLVM {}.{}", version[0], version[1]));
    }
    let file = file.and_then(Stamp::of).ok_or("its file is gone")?;
    // SAFETY: the version is right, and the library is never unloaded.
    let llvm = unsafe { Llvm::bind(&library, file, version) }?;
    std::mem::forget(library);
    // Without this, the parser verifies the module too, and prints what it finds.
    let arguments = [c"lowtide".as_ptr(), c"-disable-auto-upgrade-debug-info".as_ptr()];
    // SAFETY: the handler lives as long as the process. LLVM's options are global, and no compile reads them yet.
    unsafe {
        (llvm.InstallFatalErrorHandler)(unwind);
        (llvm.ParseCommandLineOptions)(arguments.len() as c_int, arguments.as_ptr(), c"".as_ptr());
    }
    crash::watch();
    Ok(llvm)
}

struct FatalError(String);

/// LLVM exits the process when this handler returns, so it unwinds instead. LLVM's frames run no
/// destructors on the way, which is why whatever it was working on is leaked and never touched again.
extern "C-unwind" fn unwind(reason: Text) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end().to_owned();
    if !crash::is_at_work() {
        // The host has loaded this library after us, and the error is its own. It ends as it would without us.
        return eprintln!("LLVM ERROR: {reason}");
    }
    panic::resume_unwind(Box::new(FatalError(reason)))
}

impl Llvm {
    /// Runs `work`, which must own every LLVM object that it uses, and survives a fatal error in it.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _at_work = AtWork::start();
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        outcome.unwrap_or_else(|payload| match payload.downcast::<FatalError>() {
            Ok(fatal) => Err(Error::Llvm(fatal.0)),
            Err(other) => panic::resume_unwind(other),
        })
    }

    /// # Safety
    /// `message` is null, or a string from LLVM that the caller owns.
    pub(super) unsafe fn take_message(&self, message: *mut c_char) -> Vec<u8> {
        if message.is_null() {
            return Vec::new();
        }
        // SAFETY: as the caller promises.
        unsafe {
            let bytes = CStr::from_ptr(message).to_bytes().to_vec();
            (self.DisposeMessage)(message);
            bytes
        }
    }

    /// Calls a function that returns true on failure and then leaves a message.
    pub(super) fn check(&self, call: impl FnOnce(Message) -> c_int) -> std::result::Result<(), String> {
        let mut message = std::ptr::null_mut();
        let failed = call(&mut message) != 0;
        // SAFETY: `call` hands the slot to LLVM, which leaves it null or stores a message of its own.
        let message = unsafe { self.take_message(message) };
        if failed { Err(String::from_utf8_lossy(&message).trim_end().to_owned()) } else { Ok(()) }
    }

    /// # Safety
    /// `buffer` is a memory buffer that the caller owns.
    pub(super) unsafe fn take_buffer(&self, buffer: Raw) -> Vec<u8> {
        // SAFETY: as the caller promises; the bytes are copied before they are freed.
        unsafe {
            let bytes =
                std::slice::from_raw_parts((self.GetBufferStart)(buffer), (self.GetBufferSize)(buffer));
            let bytes = bytes.to_vec();
            (self.DisposeMemoryBuffer)(buffer);
            bytes
        }
    }
}

pub(super) fn c_string(text: impl Into<Vec<u8>>) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|_| Error::Llvm("an option or path contains a zero byte".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_library_is_refused() {
        assert_eq!(open(Path::new("libm.so.6")).err().unwrap(), "it is not LLVM, or is older than LLVM 16");
        assert!(open(Path::new("/no/such/libLLVM.so")).err().unwrap().contains("No such file"));
    }
}
