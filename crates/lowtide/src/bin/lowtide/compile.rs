//! `lowtide compile`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use lowtide::codegen::Product;
use lowtide::compile::{self, Options};
use lowtide::error::{Error, Result};
use lowtide::input;
use lowtide_backend::Backend;
use lowtide_ir::Workers;
use lowtide_lower::{DeviceOptions, MOST_THREADS, Purpose};
use lowtide_targets::chips::{Chip, Vendor};

use crate::files;

#[derive(clap::Args)]
pub struct Flags {
    /// The MLIR text to compile, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The chip, such as gfx942 or sm_90; `lowtide list targets` shows them all
    #[arg(long, value_name = "CHIP")]
    target: String,
    /// Where to write, or - for standard output [default: the input's name, with the output's extension]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: a code object for AMD, and PTX for NVIDIA]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// How hard to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// The size of every block that the kernels will be launched with
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = block_size)]
    block: Option<[i64; 3]>,
    /// Pass each memref as one pointer, which needs a static shape and layout
    #[arg(long)]
    bare_pointers: bool,
    /// Compile only the gpu.module with this name
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// A folder to search first for ocml, ockl, libdevice and ptxas; may be repeated
    #[arg(long, value_name = "DIR")]
    device_libs: Vec<PathBuf>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The lowered MLIR
    Mlir,
    /// LLVM IR, not optimised and without the device libraries
    LlvmIr,
    /// LLVM IR, linked and optimised
    LlvmOpt,
    /// The same as LLVM bitcode
    Bitcode,
    /// AMD assembly, or PTX
    Asm,
    /// NVIDIA machine code, made by ptxas
    Cubin,
}

fn block_size(text: &str) -> std::result::Result<[i64; 3], String> {
    let sizes: Option<Vec<i64>> = text
        .split(',')
        .map(|size| size.trim().parse().ok().filter(|size| (1..=MOST_THREADS).contains(size)))
        .collect();
    match sizes.filter(|sizes| sizes.len() <= 3 && sizes.iter().product::<i64>() <= MOST_THREADS) {
        Some(sizes) => Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1))),
        None => {
            Err(format!("expected one to three positive sizes, with at most {MOST_THREADS} threads in all"))
        }
    }
}

pub fn run(flags: Flags) -> Result<()> {
    let chip = Chip::named(&flags.target).ok_or_else(|| {
        let (name, nearest) = (flags.target.escape_debug(), Chip::nearest(&flags.target).name);
        Error::new(format_args!(
            "there is no chip '{name}'; did you mean '{nearest}'? `lowtide list targets` shows them all"
        ))
    })?;
    let (emit, extension, is_text) = match (flags.emit, chip.vendor) {
        (Some(Emit::Mlir), _) => (compile::Emit::Mlir, "lowered.mlir", true),
        (Some(Emit::LlvmIr), _) => (compile::Emit::Code(Product::LlvmIr), "ll", true),
        (Some(Emit::LlvmOpt), _) => (compile::Emit::Code(Product::OptimisedIr), "opt.ll", true),
        (Some(Emit::Bitcode), _) => (compile::Emit::Code(Product::Bitcode), "bc", false),
        (Some(Emit::Asm), Vendor::Amd) => (compile::Emit::Code(Product::Assembly), "s", true),
        (Some(Emit::Asm) | None, Vendor::Nvidia) => (compile::Emit::Code(Product::Assembly), "ptx", true),
        (None, Vendor::Amd) => (compile::Emit::Code(Product::Loadable), "hsaco", false),
        (Some(Emit::Cubin), Vendor::Nvidia) => (compile::Emit::Code(Product::Cubin), "cubin", false),
        (Some(Emit::Cubin), Vendor::Amd) => {
            return Err(Error::usage(format_args!("a cubin is for NVIDIA, not for {}", chip.name)));
        }
    };
    let output = flags.output.unwrap_or_else(|| default_output(&flags.file, extension));
    let options = Options {
        device: DeviceOptions {
            chip,
            bare_pointers: flags.bare_pointers,
            block: flags.block,
            purpose: Purpose::Compile,
        },
        emit,
        level: flags.level,
        module: flags.module.as_deref(),
        allows_several_outputs: is_text && files::is_standard_stream(&output),
    };

    let cx = input::context(files::read(&flags.file)?, Workers::new(flags.threads));
    let outputs = compile::compile(&cx, &Backend::new(flags.device_libs), &options)
        .map_err(|error| Error::located(&cx, &error))?;
    if outputs.len() > 1 {
        eprintln!(
            "warning: several modules define one name, so this is {} outputs in a row; --module picks one",
            outputs.len()
        );
    }
    files::write(&output, &outputs.concat())
}

/// In the current folder, as a C compiler does. What comes from standard input goes to standard output.
fn default_output(input: &Path, extension: &str) -> PathBuf {
    match input.file_name().filter(|_| !files::is_standard_stream(input)) {
        Some(name) => Path::new(name).with_extension(extension),
        None => "-".into(),
    }
}
