//! Contexts, modules and their symbols.

use super::api::{Llvm, Raw, c_string, load};
use crate::{Error, Result};
use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::rc::Rc;

// The values of the C API's enumerations.
const SEVERITY_ERROR: c_int = 0;
const VERIFIER_RETURNS_STATUS: c_int = 2;
const FLAG_MUST_AGREE: c_int = 0;
const LINKAGE_EXTERNAL: c_int = 0;
const LINKAGE_LINK_ONCE_ODR: c_int = 3;
const LINKAGE_WEAK: c_int = 5;
const LINKAGE_WEAK_ODR: c_int = 6;
const LINKAGE_INTERNAL: c_int = 8;
const LINKAGE_PRIVATE: c_int = 9;
const LINKAGE_COMMON: c_int = 14;
const VISIBILITY_DEFAULT: c_int = 0;
const VISIBILITY_PROTECTED: c_int = 2;
const KIND_INTEGER: c_int = 8;
const PTX_KERNEL: c_uint = 71;
const AMDGPU_KERNEL: c_uint = 91;
const FUNCTION_ATTRIBUTES: c_uint = c_uint::MAX;

type Errors = RefCell<Vec<String>>;

/// Owns the modules made in it, and frees them when it goes.
pub struct Context {
    llvm: &'static Llvm,
    raw: Raw,
    errors: Rc<Errors>,
}

extern "C" fn record(diagnostic: Raw, errors: *mut c_void) {
    let Ok(llvm) = load() else { return };
    // SAFETY: LLVM passes a live diagnostic, and the list that `Context::new` registered and keeps alive.
    unsafe {
        if (llvm.GetDiagInfoSeverity)(diagnostic) == SEVERITY_ERROR {
            let text = llvm.take_message((llvm.GetDiagInfoDescription)(diagnostic));
            let text = String::from_utf8_lossy(&text);
            let text = text.trim_start_matches("<unknown>:0:0: ").trim_end();
            (*errors.cast::<Errors>()).borrow_mut().push(text.to_owned());
        }
    }
}

impl Context {
    pub fn new(llvm: &'static Llvm) -> Self {
        let errors = Rc::<Errors>::default();
        // SAFETY: `errors` outlives the context.
        let raw = unsafe {
            let raw = (llvm.ContextCreate)();
            (llvm.ContextSetDiagnosticHandler)(raw, record, Rc::as_ptr(&errors).cast_mut().cast());
            raw
        };
        Self { llvm, raw, errors }
    }

    /// Fails with the first error that LLVM has reported since the last call.
    pub(super) fn reported(&self) -> Result<()> {
        self.errors.take().into_iter().next().map_or(Ok(()), |first| Err(Error::Llvm(first)))
    }

    pub fn parse(&self, text: &str) -> Result<Module<'_>> {
        let llvm = self.llvm;
        let mut raw = null_mut();
        // SAFETY: the buffer is a copy with the final zero that the lexer needs; the parser frees it.
        let parsed = unsafe {
            let copy = llvm.CreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(text.as_ptr().cast(), text.len(), c"lowtide".as_ptr());
            // Only the parser needs the names of values, and the passes are faster without them.
            (llvm.ContextSetDiscardValueNames)(self.raw, 0);
            let parsed = llvm.check(|message| (llvm.ParseIRInContext)(self.raw, buffer, &mut raw, message));
            (llvm.ContextSetDiscardValueNames)(self.raw, 1);
            parsed
        };
        parsed.map(|()| Module { context: self, raw }).map_err(Error::InvalidIr)
    }

    /// Opens the contents of a bitcode file without reading the bodies of its functions.
    pub fn open(&self, path: &Path, bitcode: &[u8]) -> Result<Module<'_>> {
        let llvm = self.llvm;
        let unreadable = |reason| Error::Link(format!("{}: {reason}", path.display()));
        let name = c_string(path.as_os_str().as_encoded_bytes())?;
        let mut raw = null_mut();
        // SAFETY: the buffer is a copy. On success the module owns it, and on failure we still do.
        unsafe {
            let copy = llvm.CreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(bitcode.as_ptr().cast(), bitcode.len(), name.as_ptr());
            if (llvm.GetBitcodeModuleInContext2)(self.raw, buffer, &mut raw) != 0 {
                (llvm.DisposeMemoryBuffer)(buffer);
                return Err(unreadable(self.errors.take().join("; ")));
            }
        }
        Ok(Module { context: self, raw })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: no module borrows the context any more, and no fatal error has left it half-changed.
            unsafe { (self.llvm.ContextDispose)(self.raw) }
        }
    }
}

/// Whatever may delete a symbol takes the module by `&mut`, so a [`Symbol`] is always alive.
pub struct Module<'c> {
    pub(super) context: &'c Context,
    pub(super) raw: Raw,
}

impl Module<'_> {
    /// Debug information that is not valid is dropped, as LLVM's own tools drop it.
    pub fn verify(&mut self) -> Result<()> {
        let llvm = self.context.llvm;
        // SAFETY: the module is alive, and no symbol of it is borrowed.
        unsafe {
            let verify =
                || llvm.check(|message| (llvm.VerifyModule)(self.raw, VERIFIER_RETURNS_STATUS, message));
            verify()
                .or_else(|_| ((llvm.StripModuleDebugInfo)(self.raw), verify()).1)
                .map_err(Error::InvalidIr)
        }
    }

    /// The variables, then the functions.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let llvm = self.context.llvm;
        let list = move |first: unsafe extern "C-unwind" fn(Raw) -> Raw,
                         next: unsafe extern "C-unwind" fn(Raw) -> Raw,
                         is_function| {
            let present = |raw: Raw| (!raw.is_null()).then_some(raw);
            // SAFETY: the module is alive, and each step starts from one of its symbols.
            std::iter::successors(present(unsafe { first(self.raw) }), move |&raw| {
                present(unsafe { next(raw) })
            })
            .map(move |raw| Symbol { llvm, raw, is_function })
        };
        let variables = list(llvm.GetFirstGlobal, llvm.GetNextGlobal, false);
        variables.chain(list(llvm.GetFirstFunction, llvm.GetNextFunction, true))
    }

    /// Takes from `library` what this module uses, and no more.
    pub fn link_needed(&mut self, library: Module) -> Result<()> {
        let llvm = self.context.llvm;
        assert!(std::ptr::eq(self.context, library.context));
        // SAFETY: the modules share a context. The linker frees `library`, which we own.
        unsafe {
            for symbol in library.symbols().filter(Symbol::is_defined) {
                if matches!((llvm.GetLinkage)(symbol.raw), LINKAGE_EXTERNAL | LINKAGE_WEAK_ODR) {
                    (llvm.SetLinkage)(symbol.raw, LINKAGE_LINK_ONCE_ODR);
                }
            }
            (llvm.LinkModules2)(self.raw, library.raw);
        }
        self.context.reported()
    }

    /// Sets a module flag, unless the module has its own.
    pub fn default_flag(&self, name: &str, value: u32) {
        let llvm = self.context.llvm;
        // SAFETY: the module is alive, and the name comes with its length.
        unsafe {
            if (llvm.GetModuleFlag)(self.raw, name.as_ptr().cast(), name.len()).is_null() {
                let value = (llvm.ConstInt)((llvm.Int32TypeInContext)(self.context.raw), value.into(), 0);
                let value = (llvm.ValueAsMetadata)(value);
                (llvm.AddModuleFlag)(self.raw, FLAG_MUST_AGREE, name.as_ptr().cast(), name.len(), value);
            }
        }
    }

    /// Has libdevice's `__nvvm_reflect(question)` give 1. LLVM's own way to do that is an option for the whole process.
    pub fn affirm_reflection(&mut self, question: &CStr) {
        let llvm = self.context.llvm;
        let present = |raw: Raw| (!raw.is_null()).then_some(raw);
        // SAFETY: the module is alive, and each value's class is tested before it is used as one. A call has at least
        // one operand, and replacing its uses leaves those of the function as they are.
        unsafe {
            let text_asked = |call: Raw| {
                let mut text = (llvm.GetOperand)(call, 0);
                while let Some(cast) = present((llvm.IsAConstantExpr)(text)) {
                    text = (llvm.GetOperand)(cast, 0);
                }
                let value = present((llvm.GetInitializer)(present((llvm.IsAGlobalVariable)(text))?))?;
                let mut length = 0;
                let start =
                    (llvm.GetRawDataValues)(present((llvm.IsAConstantDataArray)(value))?, &mut length);
                Some(std::slice::from_raw_parts(start, length))
            };
            let integer = (llvm.Int32TypeInContext)(self.context.raw);
            let function = present((llvm.GetNamedFunction)(self.raw, c"__nvvm_reflect".as_ptr()));
            let first = function.and_then(|function| present((llvm.GetFirstUse)(function)));
            let uses = std::iter::successors(first, |&previous| present((llvm.GetNextUse)(previous)));
            for call in uses.filter_map(|used| present((llvm.IsACallInst)((llvm.GetUser)(used)))) {
                if (llvm.TypeOf)(call) == integer && text_asked(call) == Some(question.to_bytes_with_nul()) {
                    (llvm.ReplaceAllUsesWith)(call, (llvm.ConstInt)(integer, 1, 0));
                }
            }
        }
    }

    pub fn text(&self) -> Vec<u8> {
        let llvm = self.context.llvm;
        // SAFETY: the module is alive, and the string is ours.
        unsafe { llvm.take_message((llvm.PrintModuleToString)(self.raw)) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        let llvm = self.context.llvm;
        // SAFETY: the module is alive, and the buffer is ours.
        unsafe { llvm.take_buffer((llvm.WriteBitcodeToMemoryBuffer)(self.raw)) }
    }
}

/// A function or global variable.
pub struct Symbol<'m> {
    llvm: &'m Llvm,
    raw: Raw,
    is_function: bool,
}

impl Symbol<'_> {
    pub fn name(&self) -> String {
        let mut length = 0;
        // SAFETY: the symbol is alive, and LLVM gives the length of its name.
        unsafe {
            let start = (self.llvm.GetValueName2)(self.raw, &mut length);
            lossy(start, length).into_owned()
        }
    }

    pub fn rename(&self, name: &str) {
        // SAFETY: the symbol is alive, and the name comes with its length.
        unsafe { (self.llvm.SetValueName2)(self.raw, name.as_ptr().cast(), name.len()) }
    }

    pub fn is_function(&self) -> bool {
        self.is_function
    }

    pub fn is_kernel(&self) -> bool {
        // SAFETY: the symbol is alive, and is asked only if it is a function.
        self.is_function
            && matches!(unsafe { (self.llvm.GetFunctionCallConv)(self.raw) }, PTX_KERNEL | AMDGPU_KERNEL)
    }

    pub fn is_defined(&self) -> bool {
        // SAFETY: the symbol is alive.
        unsafe { (self.llvm.IsDeclaration)(self.raw) == 0 }
    }

    pub fn is_used(&self) -> bool {
        // SAFETY: the symbol is alive.
        unsafe { !(self.llvm.GetFirstUse)(self.raw).is_null() }
    }

    pub fn is_private(&self) -> bool {
        // SAFETY: the symbol is alive.
        matches!(unsafe { (self.llvm.GetLinkage)(self.raw) }, LINKAGE_INTERNAL | LINKAGE_PRIVATE)
    }

    pub fn address_space(&self) -> u32 {
        // SAFETY: the symbol is alive, and its type is a pointer.
        unsafe { (self.llvm.GetPointerAddressSpace)((self.llvm.TypeOf)(self.raw)) }
    }

    pub fn make_private(&self) {
        // SAFETY: the symbol is alive.
        unsafe { (self.llvm.SetLinkage)(self.raw, LINKAGE_INTERNAL) }
    }

    /// Gives a common variable its own space, since our linker gives none.
    pub fn allocate_if_common(&self) {
        // SAFETY: the symbol is alive.
        unsafe {
            if (self.llvm.GetLinkage)(self.raw) == LINKAGE_COMMON {
                (self.llvm.SetLinkage)(self.raw, LINKAGE_WEAK);
            }
        }
    }

    /// Promises that no other code object replaces the symbol, so that it is reached without a table.
    pub fn protect(&self) {
        // SAFETY: the symbol is alive.
        unsafe {
            if !self.is_private() && (self.llvm.GetVisibility)(self.raw) == VISIBILITY_DEFAULT {
                (self.llvm.SetVisibility)(self.raw, VISIBILITY_PROTECTED);
            }
        }
    }

    /// Turns the declaration of an integer variable into a private constant.
    pub fn define_constant(&self, value: u64) {
        let llvm = self.llvm;
        // SAFETY: the symbol is alive, and gets an initialiser only if it is a variable of integer type.
        unsafe {
            let ty = (llvm.GlobalGetValueType)(self.raw);
            if (llvm.GetTypeKind)(ty) == KIND_INTEGER {
                (llvm.SetInitializer)(self.raw, (llvm.ConstInt)(ty, value, 0));
                (llvm.SetGlobalConstant)(self.raw, 1);
                self.make_private();
            }
        }
    }

    /// A function that named another chip would get that chip's instructions.
    pub fn forget_chip(&self) {
        let remove = self.llvm.RemoveStringAttributeAtIndex;
        let key = "target-cpu";
        if self.is_function {
            // SAFETY: the symbol is a live function, and the key comes with its length.
            unsafe { remove(self.raw, FUNCTION_ATTRIBUTES, key.as_ptr().cast(), key.len() as c_uint) }
        }
    }

    /// A function's own features replace the machine's; this puts the machine's back beneath them.
    pub fn inherit_features(&self, machine: &str) -> Result<()> {
        if !self.is_function || machine.is_empty() {
            return Ok(());
        }
        let llvm = self.llvm;
        let key = c"target-features";
        // SAFETY: the symbol is a live function, and LLVM gives the length of the attribute's value.
        unsafe {
            let key_length = key.count_bytes() as c_uint;
            let own =
                (llvm.GetStringAttributeAtIndex)(self.raw, FUNCTION_ATTRIBUTES, key.as_ptr(), key_length);
            if !own.is_null() {
                let mut length = 0;
                let start = (llvm.GetStringAttributeValue)(own, &mut length);
                let both = c_string(format!("{machine},{}", lossy(start, length as usize)))?;
                (llvm.AddTargetDependentFunctionAttr)(self.raw, key.as_ptr(), both.as_ptr());
            }
        }
        Ok(())
    }
}

/// # Safety
/// `length` bytes at `start` stay readable for `'a`.
unsafe fn lossy<'a>(start: *const u8, length: usize) -> Cow<'a, str> {
    if length == 0 {
        return Cow::Borrowed("");
    }
    // SAFETY: as the caller promises.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start, length) })
}
