//! `lowtide._native`: whole modules in; text, bytes and reports out. The Python beside it is the interface.

mod chip;
mod loaded;
mod profile;
mod run;
mod tensor_map;
mod watching;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use lowtide::{
    Check, CompileOptions, Diagnostic, Emit, ErrorKind, OptOptions, Source, TranslateOptions, Translation,
};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A name, and a `str` or `bytes`.
type Named<'py> = (String, Bound<'py, PyAny>);

fn source_of((name, contents): Named<'_>) -> PyResult<Source> {
    match contents.cast::<PyBytes>().map(|bytes| bytes.as_bytes()) {
        Ok(bytes) => detached(contents.py(), || Source::from_bytes(name, bytes)),
        Err(_) => Ok(Source::new(name, contents.extract::<String>()?)),
    }
}

fn diagnostics<'py>(py: Python<'py>, all: &[Diagnostic]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let module = py.import("lowtide._errors")?;
    let convert = |diagnostic: &Diagnostic| {
        let place = diagnostic
            .location()
            .map(|at| module.call_method1("Location", (at.file(), at.line(), at.column())));
        let severity = diagnostic.severity().to_string();
        let notes = diagnostics(py, diagnostic.notes())?;
        let fields = (severity, diagnostic.message(), place.transpose()?, notes, diagnostic.to_string());
        module.call_method1("Diagnostic", fields)
    };
    all.iter().map(convert).collect()
}

fn exception(py: Python<'_>, error: &lowtide::Error) -> PyErr {
    let kind = match error.kind() {
        ErrorKind::Input => "input",
        ErrorKind::Fault => "fault",
        ErrorKind::NotInstalled => "not_installed",
        _ => "bug",
    };
    let make =
        || py.import("lowtide._errors")?.call_method1("Error", (diagnostics(py, error.diagnostics())?, kind));
    make().map_or_else(|failure| failure, PyErr::from_value)
}

/// Other Python threads go on meanwhile.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> lowtide::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| exception(py, &error))
}

#[pyclass(frozen, module = "lowtide._native")]
struct Compiler(lowtide::Compiler);

#[pyclass(frozen, module = "lowtide._native")]
struct Code(lowtide::Code);

#[derive(FromPyObject)]
struct Choices {
    target: String,
    backend: String,
    opt_level: u8,
    block: Option<[u32; 3]>,
    bare_pointers: bool,
    module: Option<String>,
}

#[pymethods]
impl Compiler {
    #[new]
    fn new(threads: Option<NonZeroUsize>, device_libs: Vec<PathBuf>) -> Self {
        let compiler = threads.into_iter().fold(lowtide::Compiler::new(), lowtide::Compiler::threads);
        Self(device_libs.into_iter().fold(compiler, lowtide::Compiler::device_libs))
    }

    fn compile(&self, py: Python<'_>, source: Named<'_>, choices: Choices, emit: &str) -> PyResult<Code> {
        let source = source_of(source)?;
        let emit = match emit {
            "assembly" => Emit::Assembly,
            "llvm_ir" => Emit::LlvmOpt,
            _ => Emit::Loadable,
        };
        detached(py, || {
            let options = CompileOptions::new(choices.target.parse()?)
                .emit(emit)
                .opt_level(choices.opt_level)
                .backend(choices.backend.parse()?);
            let options = choices.block.into_iter().fold(options, CompileOptions::block_size);
            let options = choices.module.iter().fold(options, CompileOptions::module);
            self.0.compile(&source, &options.bare_pointers(choices.bare_pointers)).map(Code)
        })
    }

    fn opt(&self, py: Python<'_>, source: Named<'_>, pipeline: String, flags: [bool; 3]) -> PyResult<String> {
        let source = source_of(source)?;
        let [unregistered, generic, locations] = flags;
        let options = OptOptions::new(pipeline).allow_unregistered_dialects(unregistered);
        let options = options.print_generic(generic).print_locations(locations);
        detached(py, || self.0.opt(&source, &options))
    }

    fn translate(&self, py: Python<'_>, source: Named<'_>, to_mlir: bool) -> PyResult<String> {
        let source = source_of(source)?;
        let translation = if to_mlir { Translation::LlvmIrToMlir } else { Translation::MlirToLlvmIr };
        detached(py, || self.0.translate(&source, &TranslateOptions::new(translation)))
    }

    fn run(
        &self,
        py: Python<'_>,
        source: Named<'_>,
        choices: run::Choices,
        arguments: Vec<run::Given<'_>>,
    ) -> PyResult<String> {
        run::run(py, &self.0, &source_of(source)?, &choices, &arguments)
    }

    fn load(
        &self,
        py: Python<'_>,
        source: Named<'_>,
        kernel: &str,
        chip: &str,
        is_profiled: bool,
    ) -> PyResult<loaded::Kernel> {
        let source = source_of(source)?;
        detached(py, || loaded::Kernel::new(&self.0, &source, kernel, chip, is_profiled))
    }
}

#[pymethods]
impl Code {
    fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    fn backend(&self) -> String {
        self.0.backend().to_string()
    }

    fn names(&self) -> Vec<&str> {
        self.0.kernels().iter().map(lowtide::Kernel::name).collect()
    }

    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        diagnostics(py, self.0.warnings())
    }

    /// As JSON.
    fn report(&self, py: Python<'_>, kernel: usize) -> PyResult<String> {
        detached(py, || Ok(self.0.kernels()[kernel].report()?.to_json()))
    }
}

#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| lowtide::internal::main(words))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("CHECKS", Check::ALL.iter().map(|check| check.name()).collect::<Vec<_>>())?;
    module.add_class::<chip::Chip>()?;
    module.add_class::<loaded::Kernel>()?;
    module.add_class::<profile::Profile>()?;
    module.add_class::<Compiler>()?;
    module.add_class::<Code>()?;
    module.add_function(wrap_pyfunction!(command, module)?)
}
