//! What lowtide needs from the machine, and whether it is there.

use std::path::Path;

use lowtide_backend::{Backend, INSTALL_CUDA, INSTALL_LLVM, Library};
use lowtide_device::{Driver, Gpu};

use crate::{CompileOptions, Compiler, Source};

pub struct Dependency {
    pub name: &'static str,
    pub purpose: &'static str,
    /// Its file and version.
    pub found: Result<String, Missing>,
}

pub struct Missing {
    pub reason: String,
    /// Any one of these does.
    pub remedies: Vec<String>,
}

pub fn dependencies(compiler: &Compiler) -> [Dependency; 7] {
    let backend = compiler.backend();
    let library = |library| file(backend.library(library), library.install_command(), library.variable());
    let ptxas = file(backend.ptxas_stamp().as_ref().map(|stamp| stamp.path()), INSTALL_CUDA, "CUDA_PATH");
    let optional = |name, purpose, found| Dependency { name, purpose, found };
    [
        optional("LLVM 22+", "AMD's default generator, and what native code does not cover", llvm()),
        optional("ocml", "library maths on AMD", library(Library::Ocml)),
        optional("ockl", "printf on AMD", library(Library::Ockl)),
        optional("libdevice", "library maths on NVIDIA", library(Library::Libdevice)),
        optional("ptxas", "cubins, and register counts on NVIDIA", ptxas),
        optional("CUDA driver", "run --device cuda", driver(Driver::Cuda)),
        optional("HIP driver", "run --device hip", driver(Driver::Hip)),
    ]
}

fn file(path: Option<&Path>, command: &str, variable: &str) -> Result<String, Missing> {
    let remedies = vec![command.into(), format!("set {variable} to an installation")];
    path.map(|path| path.display().to_string()).ok_or(Missing { reason: "not found".into(), remedies })
}

/// Loading is not enough: a build of LLVM may lack a vendor's code generator.
fn llvm() -> Result<String, Missing> {
    let remedies =
        INSTALL_LLVM.into_iter().chain(["set LOWTIDE_LLVM to the library's file"]).map(String::from);
    let missing = |reason| Missing { reason, remedies: remedies.clone().collect() };
    let (path, [major, minor, patch]) = Backend::llvm().map_err(|error| match error {
        lowtide_backend::Error::NoLlvm(tried) => missing(tried),
        other => missing(other.to_string()),
    })?;
    let source = Source::new("doctor", "gpu.module @m { gpu.func @idle() kernel { gpu.return } }");
    for chip in ["gfx942", "sm_90"] {
        let options = chip.parse().map(|chip| CompileOptions::new(chip).backend(crate::Backend::Llvm));
        let code = options.and_then(|options| Compiler::new().cache_size(0).compile(&source, &options));
        code.map_err(|error| missing(format!("{} cannot compile for {chip}: {error}", path.display())))?;
    }
    Ok(format!("{} ({major}.{minor}.{patch})", path.display()))
}

fn driver(driver: Driver) -> Result<String, Missing> {
    let gpu = match Gpu::open(driver) {
        Ok(gpu) => format!("{}, {}", gpu.name(), gpu.chip()),
        Err(lowtide_device::Error::NoDriver { reason, .. }) => {
            let chosen = format!("set {} to the library's file", driver.variable());
            let commands = driver.install_commands().iter().map(|&command| command.into());
            return Err(Missing { reason, remedies: commands.chain([chosen]).collect() });
        }
        Err(error) => error.to_string(),
    };
    Ok(format!("{} ({gpu})", driver.library().unwrap_or_default().display()))
}
