//! Compiles one chunk of LLVM IR: verify, link what is called, optimise, emit.

use crate::llvm::{self, Context, Machine, Module, Symbol};
use crate::{Error, Library, Options, Output, Result, Stamp, launch_sizes, search};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The functions that the CUDA driver supplies when it loads PTX.
const CUDA_DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];
const WORKGROUP_SPACE: u32 = 3;

/// What tells target machines apart: triple, cpu, features and level.
type MachineKey = (String, String, String, u8);

/// A library that has been found. It is read when it is first linked.
struct Found {
    stamp: Stamp,
    bitcode: OnceLock<Vec<u8>>,
}

/// Keeps target machines and libraries between compiles. Any number of threads may share it.
#[derive(Default)]
pub struct Backend {
    folders: Vec<PathBuf>,
    libraries: [OnceLock<Found>; 3],
    idle_machines: Mutex<FxHashMap<MachineKey, Vec<Machine>>>,
}

impl Backend {
    /// `folders` are searched first for device libraries: each holds them, or is a ROCm or CUDA root.
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self { folders, ..Self::default() }
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// Loads LLVM if no one has yet, and returns its file and version. Calling this on a spare thread
    /// hides the time that loading takes.
    pub fn llvm() -> Result<(&'static Path, [u32; 3])> {
        llvm::load().map(|llvm| (llvm.file.path(), llvm.version))
    }

    /// Sets one of LLVM's own flags, such as `--enable-post-misched=false`, and says whether LLVM took it. It holds for
    /// the whole process, and must be set before any compile starts.
    pub fn set_llvm_flag(flag: &str) -> Result<bool> {
        llvm::load()?.set_flag(flag)
    }

    /// The file that a compile would link for `library`.
    pub fn library(&self, library: Library) -> Option<&Path> {
        self.found(library).map(|found| found.stamp.path())
    }

    fn found(&self, library: Library) -> Option<&Found> {
        let place = &self.libraries[library as usize];
        place.get().or_else(|| {
            let stamp = Stamp::of(library.find(&self.folders)?)?;
            Some(place.get_or_init(|| Found { stamp, bitcode: OnceLock::new() }))
        })
    }

    /// Whether a use of `symbol` makes a compile with the default options link a library.
    pub fn takes_from_library(symbol: &str) -> bool {
        Library::defining(symbol).is_some() && !launch_sizes::defines(symbol)
    }

    /// The LLVM that a compile would use. It is loaded only if no search can find its file.
    pub fn llvm_stamp() -> Option<Stamp> {
        llvm::stamp()
    }

    pub fn library_stamps(&self, triple: &str) -> Vec<Option<&Stamp>> {
        let libraries = libraries_for(&Options::new(triple, "", ""));
        libraries.iter().map(|&library| Some(&self.found(library)?.stamp)).collect()
    }

    pub fn ptxas_stamp(&self) -> Option<Stamp> {
        Stamp::of(search::ptxas(&self.folders)?)
    }

    pub fn compile(&self, ir: &str, options: &Options, output: Output) -> Result<Vec<u8>> {
        if let Some((features, version)) = crate::ptx::beyond_llvm(options.features) {
            let code = self.compile(ir, &Options { features: &features, ..*options }, output)?;
            return Ok(if matches!(output, Output::Assembly) {
                crate::ptx::with_version(&code, version)
            } else {
                code
            });
        }
        let llvm = llvm::load()?;
        let key =
            (options.triple.into(), options.cpu.into(), options.features.into(), options.machine_level());
        llvm.guard(|| {
            let idle = self.idle_machines().get_mut(&key).and_then(Vec::pop);
            let machine = idle.map_or_else(|| Machine::new(llvm, options), Ok)?;
            let code = self.compile_with(&machine, &Context::new(llvm), ir, options, output)?;
            // An NVPTX machine is cheap, and carries a count of calls from one module into the next's text.
            if options.is_amd() {
                self.idle_machines().entry(key).or_default().push(machine);
            }
            Ok(code)
        })
    }

    fn idle_machines(&self) -> MutexGuard<'_, FxHashMap<MachineKey, Vec<Machine>>> {
        self.idle_machines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn compile_with(
        &self,
        machine: &Machine,
        context: &Context,
        ir: &str,
        options: &Options,
        output: Output,
    ) -> Result<Vec<u8>> {
        let mut module = context.parse(ir)?;
        machine.adopt(&module);
        module.verify()?;
        if options.is_amd() {
            module.default_flag("amdhsa_code_object_version", options.abi_version);
        } else if options.math.flush_denormals {
            module.default_flag("nvvm-reflect-ftz", 1);
        }

        let exported = exported_names(&module);
        self.link_libraries(&mut module, machine, context, options)?;
        // Without this, libdevice's square root is the approximate instruction.
        module.affirm_reflection(c"__CUDA_PREC_SQRT");
        for symbol in module.symbols() {
            settle_linkage(&symbol, &exported, options)?;
        }
        machine.optimise(&mut module, options.level)?;
        if !options.allow_undefined {
            self.check_all_defined(&module, options)?;
        }
        if !options.is_amd() && options.chunk > 0 {
            for symbol in module.symbols().filter(Symbol::is_private) {
                symbol.rename(&format!("{}$c{}", symbol.name(), options.chunk));
            }
        }
        match output {
            Output::Ir => Ok(module.text()),
            Output::Bitcode => Ok(module.bitcode()),
            Output::Assembly => machine.emit(&mut module, false),
            Output::Object => machine.emit(&mut module, true),
        }
    }

    /// Links each library that is called and installed. One that is missing matters only if a call to
    /// it survives optimisation.
    fn link_libraries<'c>(
        &self,
        module: &mut Module<'c>,
        machine: &Machine,
        context: &'c Context,
        options: &Options,
    ) -> Result<()> {
        let link = |module: &mut Module<'c>, library: Module<'c>| {
            machine.adopt(&library);
            module.link_needed(library)
        };
        for path in options.link {
            link(module, context.open(path, &read(path)?)?)?;
        }
        let mut called = undefined_names(module);
        if options.is_amd() && options.abi_version >= launch_sizes::FIRST_ABI {
            let queries: Vec<_> = called.extract_if(.., |name| launch_sizes::defines(name)).collect();
            if !queries.is_empty() {
                link(
                    module,
                    context.parse(&launch_sizes::module(|name| queries.iter().any(|q| q == name)))?,
                )?;
            }
        }
        for &library in libraries_for(options) {
            if called.iter().any(|name| Library::defining(name) == Some(library))
                && let Some(Found { stamp, bitcode }) = self.found(library)
            {
                let bitcode = match bitcode.get() {
                    Some(bitcode) => bitcode,
                    None => read(stamp.path()).map(|read| bitcode.get_or_init(|| read))?,
                };
                link(module, context.open(stamp.path(), bitcode)?)?;
                called = undefined_names(module);
            }
        }
        if options.is_amd() && called.iter().any(|name| name == crate::assertions::FIRST_CALL) {
            link(module, context.parse(crate::assertions::SILENT)?)?;
        }
        Ok(())
    }

    fn check_all_defined(&self, module: &Module, options: &Options) -> Result<()> {
        let mut names = undefined_names(module);
        names.retain(|name| options.is_amd() || !CUDA_DRIVER_FUNCTIONS.contains(&name.as_str()));
        for name in &names {
            if let Some(library) = Library::defining(name).filter(|it| libraries_for(options).contains(it))
                && self.library(library).is_none()
            {
                return Err(Error::MissingLibrary { library, symbol: name.clone() });
            }
        }
        if names.is_empty() { Ok(()) } else { Err(Error::Undefined(names)) }
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::Link(format!("{}: {error}", path.display())))
}

/// In the order to link them, since ocml may call ockl.
fn libraries_for(options: &Options) -> &'static [Library] {
    if options.is_amd() { &[Library::Ocml, Library::Ockl] } else { &[Library::Libdevice] }
}

/// The definitions that the host can see: kernels and variables, and other functions only where there
/// is no kernel.
fn exported_names(module: &Module) -> FxHashSet<String> {
    let defined = || module.symbols().filter(Symbol::is_defined);
    let has_kernel = defined().any(|symbol| symbol.is_kernel());
    let is_exported = |symbol: &Symbol| !has_kernel || symbol.is_kernel() || !symbol.is_function();
    defined().filter(is_exported).map(|symbol| symbol.name()).collect()
}

/// What is used but not defined. An external array in workgroup memory is the dynamic part of it.
fn undefined_names(module: &Module) -> Vec<String> {
    let symbols = module.symbols().filter(|symbol| !symbol.is_defined() && symbol.is_used());
    let names =
        symbols.filter(|symbol| symbol.address_space() != WORKGROUP_SPACE).map(|symbol| symbol.name());
    names.filter(|name| !name.starts_with("llvm.")).collect()
}

fn settle_linkage(symbol: &Symbol, exported: &FxHashSet<String>, options: &Options) -> Result<()> {
    let name = symbol.name();
    if name.starts_with("llvm.") {
        return Ok(());
    }
    symbol.forget_chip();
    if symbol.is_defined() {
        symbol.inherit_features(options.features)?;
        if !exported.contains(&name) && !symbol.is_private() {
            symbol.make_private();
        }
    } else if let Some(value) = options.control_constant(&name) {
        symbol.define_constant(value);
    }
    if options.is_amd() && !symbol.is_kernel() && symbol.address_space() != WORKGROUP_SPACE {
        symbol.allocate_if_common();
        symbol.protect();
    }
    Ok(())
}
