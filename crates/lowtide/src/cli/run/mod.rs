//! `lowtide run`.

mod array;
mod given;
mod map;
mod npy;
mod terminal;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use given::Given;
use lowtide::internal::{Driver, Gpu, GpuRun};
use lowtide::{Compiler, Error, Launch, Profile, Result, RunOptions, Source, Target};
use terminal::Terminal;

use crate::cli::compile::three_sizes;
use crate::cli::files;

#[derive(clap::Args)]
pub struct Flags {
    /// The MLIR, LLVM IR or PTX to run, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The chip [default: the module's own, else gfx942 if it has AMD's ops, else sm_90 or later; with --device, the GPU's]
    #[arg(long, value_name = "CHIP")]
    target: Option<String>,
    /// Launch this kernel, in place of running @main
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of blocks
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = three_sizes, default_value = "1", requires = "kernel")]
    grid: [u32; 3],
    /// The number of threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = three_sizes, default_value = "1", requires = "kernel")]
    block: [u32; 3],
    /// The number of blocks in a cluster [default: the kernel's own, else 1]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = three_sizes, requires = "kernel")]
    cluster: Option<[u32; 3]>,
    /// The bytes of dynamic workgroup memory
    #[arg(long, value_name = "BYTES", default_value_t = 0, requires = "kernel")]
    shared: u32,
    /// The next argument: a number, a .npy file, null, or zeros or random with an optional shape, as in random:64x32.
    /// With ,box=64x32 after it, an array is passed as a tensor map
    #[arg(long = "arg", value_name = "VALUE", allow_hyphen_values = true, requires = "kernel")]
    arguments: Vec<PathBuf>,
    /// The seed of the random arguments
    #[arg(long, value_name = "N", default_value_t = 0, requires = "kernel")]
    seed: u64,
    /// Write buffer N to DIR/argN.npy, in place of a summary of each
    #[arg(long, value_name = "DIR", requires = "kernel")]
    out: Option<PathBuf>,
    /// Do not look for races, stray accesses and the other faults
    #[arg(long)]
    no_checks: bool,
    /// Turn one kind of check off, and leave the others on
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = check_names())]
    skip_check: Vec<lowtide::Check>,
    /// Stop a block whose threads have executed this many instructions between them
    #[arg(long, value_name = "N", default_value_t = RunOptions::DEFAULT_MAX_STEPS)]
    max_steps: u64,
    /// Count transactions, bank conflicts and idle lanes for each line. FILE.json and FILE.html get those formats
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "-", conflicts_with = "device")]
    profile: Option<PathBuf>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Launch on a GPU, through this driver
    #[arg(long, value_name = "DRIVER", requires = "kernel", help_heading = GPU)]
    device: Option<Device>,
    /// Run on the CPU as well, and show where the results differ
    #[arg(long, requires = "device", help_heading = GPU)]
    compare: bool,
    /// The relative difference that --compare allows in floats [default: half of their digits]
    #[arg(long, value_name = "X", requires = "compare", help_heading = GPU)]
    tolerance: Option<f64>,
    /// Launch this code object or PTX, which was compiled from FILE elsewhere. With no --device, PTX runs on the CPU
    #[arg(long, value_name = "CODE", requires = "kernel")]
    code: Option<PathBuf>,
    /// Pass each memref as one pointer, as code compiled with this flag expects
    #[arg(long, requires = "kernel", help_heading = GPU)]
    bare_pointers: bool,
    /// A folder to search first for ocml, ockl and libdevice; may be repeated
    #[arg(long, value_name = "DIR", requires = "device", help_heading = GPU)]
    device_libs: Vec<PathBuf>,
}

const GPU: &str = "On a GPU";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Device {
    Cuda,
    Hip,
}

/// A table on a terminal has only the worst.
const SHOWN_LINES: usize = 20;

pub fn run(flags: Flags) -> Result<()> {
    let Some(path) = &flags.profile else { return run_and_show(&flags, None) };
    let inputs = [&flags.file].into_iter().chain(&flags.code).chain(&flags.arguments);
    files::Sources::new(inputs.map(|path| &**path)).refuse(path)?;
    let profile = Profile::new();
    run_and_show(&flags, Some(&profile))?;
    let text =
        if files::is_standard_stream(path) { profile.table(SHOWN_LINES) } else { profile.in_format_of(path) };
    files::write(path, text.as_bytes())
}

fn run_and_show(flags: &Flags, profile: Option<&Profile>) -> Result<()> {
    let target = flags.target.as_deref().map(str::parse).transpose()?;
    let compiler = flags.device_libs.iter().fold(Compiler::new(), Compiler::device_libs);
    let compiler = flags.threads.into_iter().fold(compiler, Compiler::threads);
    let source = files::read(&flags.file)?;
    let Some(kernel) = &flags.kernel else {
        return flags.on_cpu(target, profile, |options| compiler.run_main(&source, options));
    };
    let launch = Launch::new(kernel)
        .grid(flags.grid)
        .block(flags.block)
        .shared_bytes(flags.shared)
        .bare_pointers(flags.bare_pointers);
    let launch = flags.cluster.into_iter().fold(launch, Launch::cluster);
    let mut given = given::read(&flags.arguments, &compiler.parameters(&source, kernel)?, flags.seed)?;
    let differences = match flags.device {
        Some(device) => flags.on_gpu(device, target, &compiler, (&source, &launch), &mut given)?,
        None => flags
            .on_cpu(target, profile, |options| {
                compiler.run(&source, &launch, &mut given::arguments(&mut given), options)
            })
            .map(|()| Vec::new())?,
    };
    flags.show(&given)?;
    if differences.is_empty() {
        Ok(())
    } else {
        Err(Error::new(format_args!("the GPU and the CPU differ\n{}", differences.join("\n"))))
    }
}

impl Flags {
    fn on_cpu(
        &self,
        target: Option<Target>,
        profile: Option<&Profile>,
        run: impl FnOnce(&RunOptions) -> Result<String>,
    ) -> Result<()> {
        let terminal = Arc::new(Terminal::new());
        let options =
            RunOptions::new().checks(!self.no_checks).max_steps(self.max_steps).watcher(terminal.clone());
        let options = self.skip_check.iter().copied().fold(options, RunOptions::skip_check);
        let ptx = self.code.as_deref().filter(|_| self.device.is_none()).map(files::read).transpose()?;
        let options = ptx.into_iter().fold(options, RunOptions::ptx);
        let options = profile.into_iter().fold(options, RunOptions::profile);
        let outcome = run(&target.into_iter().fold(options, RunOptions::target));
        terminal.finish(outcome.map(drop))
    }

    /// Gives how the results differ from the CPU's, if that was asked for.
    fn on_gpu(
        &self,
        device: Device,
        target: Option<Target>,
        compiler: &Compiler,
        (source, launch): (&Source, &Launch),
        given: &mut [Given],
    ) -> Result<Vec<String>> {
        let gpu = Gpu::open(if matches!(device, Device::Cuda) { Driver::Cuda } else { Driver::Hip })
            .map_err(Error::of_device)?;
        let target = target.map_or_else(|| gpu.chip().parse(), Ok)?;
        let code = self.code.as_deref().map(files::read_bytes).transpose()?;
        // A kernel with a fault never gets to the GPU.
        let mut on_cpu = if self.compare { given.to_vec() } else { Vec::new() };
        if self.compare {
            self.on_cpu(Some(target), None, |options| {
                compiler.run(source, launch, &mut given::arguments(&mut on_cpu), options)
            })?;
        }
        let run = GpuRun { gpu: &gpu, target, code: code.as_deref() };
        let time = compiler.run_on_gpu(source, launch, &mut given::arguments(given), &run)?;
        let mut text = format!(
            "the kernel took {:.3} ms on {} ({})\n",
            time.as_secs_f64() * 1e3,
            gpu.name(),
            gpu.chip()
        );
        let pairs = given::arrays(given).zip(given::arrays(&on_cpu));
        let differences: Vec<_> = pairs
            .filter_map(|((number, gpu), (_, cpu))| {
                Some(format!("arg{number}: {}", gpu.differences(cpu, self.tolerance)?))
            })
            .collect();
        if self.compare && differences.is_empty() {
            text += "the GPU and the CPU agree\n";
        }
        files::write(Path::new("-"), text.as_bytes()).map(|()| differences)
    }

    fn show(&self, given: &[Given]) -> Result<()> {
        let Some(folder) = &self.out else {
            let lines: Vec<_> = given::arrays(given)
                .map(|(number, array)| format!("arg{number}: {}\n", array.summary()))
                .collect();
            return files::write_pieces(Path::new("-"), &lines);
        };
        files::make_folder(folder)?;
        given::arrays(given).try_for_each(|(number, array)| {
            files::write_pieces(
                &folder.join(format!("arg{number}.npy")),
                &[&npy::header(array), &array.bytes],
            )
        })
    }
}

fn check_names() -> impl clap::builder::TypedValueParser<Value = lowtide::Check> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(lowtide::Check::ALL.iter().map(|check| check.name()))
        .try_map(|name| name.parse())
}
