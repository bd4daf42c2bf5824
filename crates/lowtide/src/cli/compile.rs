//! `lowtide compile`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use lowtide::internal::Cache;
use lowtide::{Backend, CompileOptions, Compiler, Error, Result, Target, Vendor};

use crate::cli::batch::{self, Input, Output};
use crate::cli::{dump, files};

#[derive(clap::Args)]
pub struct Flags {
    /// The MLIR or LLVM IR to compile, or - for standard input
    #[arg(default_value = "-", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The chip, such as gfx942, gfx90a:xnack- or sm_90, or several with commas; `lowtide list targets` shows them all
    #[arg(long, value_name = "CHIP", required = true, value_delimiter = ',')]
    target: Vec<String>,
    /// Where to write, or - for standard output [default: the input's name, with the output's extension]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The folder for outputs that take their input's name [default: the current one]
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// What to write [default: a code object for AMD, and PTX for NVIDIA]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// Save every stage of each compile under this folder
    #[arg(long, value_name = "DIR")]
    dump_dir: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

// The flags that `report` has too. A doc comment here would replace the summary of both.
#[derive(clap::Args)]
pub struct Settings {
    /// The code generator: lowtide's own, LLVM, or whichever suits the chip and the module
    #[arg(long, value_name = "auto|native|llvm", default_value_t)]
    backend: Backend,
    /// How hard to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// The size of every block that the kernels will be launched with
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = three_sizes)]
    block: Option<[u32; 3]>,
    /// Pass each memref as one pointer, which needs a static shape and layout
    #[arg(long)]
    bare_pointers: bool,
    /// Compile only the gpu.module with this name
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// A folder to search first for ocml, ockl, libdevice and ptxas; may be repeated
    #[arg(long, value_name = "DIR")]
    device_libs: Vec<PathBuf>,
    /// Keep results in this folder, and reuse them [default: $LOWTIDE_CACHE_DIR, or no cache]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most that the cache holds, in MiB; what was used longest ago goes first
    #[arg(long, value_name = "MIB", default_value_t = Cache::DEFAULT_BYTES >> 20)]
    cache_size: u64,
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

pub fn three_sizes(text: &str) -> Result<[u32; 3], &'static str> {
    let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let sizes = sizes.filter(|sizes| sizes.len() <= 3).ok_or("expected one to three positive sizes")?;
    Ok([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

pub fn run(flags: Flags) -> Result<()> {
    let targets = flags.target.iter().map(|name| name.parse()).collect::<Result<Vec<Target>>>()?;
    if flags.output.is_some() && flags.files.len() * targets.len() > 1 {
        return Err(Error::usage("-o names one output; for several files or targets, use --out-dir"));
    }
    let input = |path: &PathBuf| {
        let outputs = targets.iter().map(|&target| flags.output(path, target)).collect::<Result<_>>()?;
        Ok(Input { path: path.clone(), outputs })
    };
    let inputs = flags.files.iter().map(input).collect::<Result<Vec<_>>>()?;
    batch::refuse_clashes(&inputs)?;
    flags.out_dir.as_deref().map_or(Ok(()), files::make_folder)?;
    batch::run(&flags.settings.compiler(), inputs)
}

impl Settings {
    pub fn compiler(&self) -> Compiler {
        let compiler = Compiler::new().cache_size(self.cache_size.saturating_mul(1 << 20));
        let compiler = self.device_libs.iter().fold(compiler, Compiler::device_libs);
        let compiler = self.cache_dir.iter().fold(compiler, Compiler::cache_dir);
        self.threads.into_iter().fold(compiler, Compiler::threads)
    }

    pub fn options(&self, target: Target) -> Result<CompileOptions> {
        let options = CompileOptions::new(target)
            .backend(self.backend)
            .opt_level(self.level)
            .bare_pointers(self.bare_pointers);
        let options = self.block.into_iter().fold(options, CompileOptions::block_size);
        let options = self.module.iter().fold(options, CompileOptions::module);
        options.check().map(|()| options)
    }
}

impl Flags {
    fn output(&self, input: &Path, target: Target) -> Result<Output> {
        let (emit, extension, is_text) = match (self.emit, target.vendor()) {
            (Some(Emit::Mlir), _) => (lowtide::Emit::Mlir, "lowered.mlir", true),
            (Some(Emit::LlvmIr), _) => (lowtide::Emit::LlvmIr, "ll", true),
            (Some(Emit::LlvmOpt), _) => (lowtide::Emit::LlvmOpt, "opt.ll", true),
            (Some(Emit::Bitcode), _) => (lowtide::Emit::Bitcode, "bc", false),
            (Some(Emit::Cubin), _) => (lowtide::Emit::Cubin, "cubin", false),
            (Some(Emit::Asm) | None, Vendor::Nvidia) => (lowtide::Emit::Loadable, "ptx", true),
            (Some(Emit::Asm), _) => (lowtide::Emit::Assembly, "s", true),
            (None, _) => (lowtide::Emit::Loadable, "hsaco", false),
        };
        let path = self.output.clone().unwrap_or_else(|| self.default_path(input, target, extension));
        let is_stream = is_text && files::is_standard_stream(&path);
        let options = self.settings.options(target)?.emit(emit).allow_several_outputs(is_stream);
        let dumps = self.dump_dir.as_ref().map(|root| dump::folder(root, input, &target.to_string()));
        options.check().map(|()| Output { path, dumps, target, options })
    }

    /// In the current folder, as a C compiler does. If standard input is all there is, it goes to standard output.
    fn default_path(&self, input: &Path, target: Target, extension: &str) -> PathBuf {
        let name = match input.file_name().filter(|_| !files::is_standard_stream(input)) {
            Some(name) => Path::new(name),
            None if self.files.len() * self.target.len() == 1 && self.out_dir.is_none() => return "-".into(),
            None => Path::new("stdin"),
        };
        let chip = if self.target.len() > 1 { format!("{target}.") } else { String::new() };
        self.out_dir.clone().unwrap_or_default().join(name.with_extension(chip + extension))
    }
}
