//! `lowtide doctor`.

use std::path::{Path, PathBuf};

use lowtide::{CompileOptions, Compiler, Error, Result, Source};
use lowtide_backend::{Backend, INSTALL_CUDA, INSTALL_LLVM, Library};
use lowtide_device::{Driver, Gpu};

use super::files;

#[derive(clap::Args)]
pub struct Flags {
    /// A folder to search first for ocml, ockl, libdevice and ptxas; may be repeated
    #[arg(long, value_name = "DIR")]
    device_libs: Vec<PathBuf>,
}

/// What was found, or else why not and what to do about it.
type Finding = std::result::Result<String, (String, Vec<String>)>;

/// Fails only without LLVM, since most kernels need none of the rest.
pub fn run(flags: Flags) -> Result<()> {
    let backend = Backend::new(flags.device_libs);
    let file = |path: Option<&Path>, command: &str, variable: &str| -> Finding {
        let advice =
            || ("not found".into(), vec![command.into(), format!("set {variable} to an installation")]);
        path.map(|path| path.display().to_string()).ok_or_else(advice)
    };
    let library =
        |library: Library| file(backend.library(library), library.install_command(), library.variable());
    let (llvm, ptxas) = (llvm(), backend.ptxas_stamp());
    let outcome = if llvm.is_ok() { Ok(()) } else { Err(Error::reported()) };
    let rows = [
        ("LLVM 22", "compile and report; opt, translate and run work without it", llvm),
        ("ocml", "library maths on AMD", library(Library::Ocml)),
        ("ockl", "printf on AMD", library(Library::Ockl)),
        ("libdevice", "library maths on NVIDIA", library(Library::Libdevice)),
        (
            "ptxas",
            "cubins, and register counts on NVIDIA",
            file(ptxas.as_ref().map(|it| it.path()), INSTALL_CUDA, "CUDA_PATH"),
        ),
        ("CUDA driver", "run --device cuda", driver(Driver::Cuda)),
        ("HIP driver", "run --device hip", driver(Driver::Hip)),
    ];
    let mut text = format!("lowtide {}\n", env!("CARGO_PKG_VERSION"));
    for (name, purpose, finding) in rows {
        match finding {
            Ok(found) => text += &format!("found    {name:<12} {found}\n"),
            Err((reason, remedies)) => {
                text += &format!("missing  {name:<12} {reason}\n{:17}for: {purpose}\n", "");
                for (number, remedy) in remedies.iter().enumerate() {
                    text += &format!("{:>20}: {remedy}\n", if number == 0 { "fix" } else { "or" });
                }
            }
        }
    }
    files::write(Path::new("-"), text.as_bytes()).and(outcome)
}

/// Loading is not enough: a build of LLVM may lack a vendor's code generator.
fn llvm() -> Finding {
    let remedies =
        INSTALL_LLVM.into_iter().chain(["set LOWTIDE_LLVM to the library's file"]).map(String::from);
    let missing = |reason| (reason, remedies.clone().collect());
    let (path, [major, minor, patch]) = Backend::llvm().map_err(|error| match error {
        lowtide_backend::Error::NoLlvm(tried) => missing(tried),
        other => missing(other.to_string()),
    })?;
    let source = Source::new("doctor", "gpu.module @m { gpu.func @idle() kernel { gpu.return } }");
    for chip in ["gfx942", "sm_90"] {
        let code = chip
            .parse()
            .and_then(|chip| Compiler::new().cache_size(0).compile(&source, &CompileOptions::new(chip)));
        code.map_err(|error| missing(format!("{} cannot compile for {chip}: {error}", path.display())))?;
    }
    Ok(format!("{} ({major}.{minor}.{patch})", path.display()))
}

fn driver(driver: Driver) -> Finding {
    let gpu = match Gpu::open(driver) {
        Ok(gpu) => format!("{}, {}", gpu.name(), gpu.chip()),
        Err(lowtide_device::Error::NoDriver { reason, .. }) => {
            let chosen = format!("set {} to the library's file", driver.variable());
            let commands = driver.install_commands().iter().map(|&command| command.into());
            return Err((reason, commands.chain([chosen]).collect()));
        }
        Err(error) => error.to_string(),
    };
    Ok(format!("{} ({gpu})", driver.library().unwrap_or_default().display()))
}
