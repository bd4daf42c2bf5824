//! `--dump-dir`: each stage of a compile in a file of its own.

use std::path::{Path, PathBuf};

use lowtide::internal::as_text;
use lowtide::{Backend, Compiler, Emit, Result, Source, Vendor};

use super::batch::Output;
use super::files;

/// Stops at the first stage that fails, and leaves the error to the compile itself. The files of later stages are
/// removed then, so that none is left from an earlier call.
pub fn stages(compiler: &Compiler, source: &Source, output: &Output, folder: &Path) -> Result<()> {
    let mut stages = vec![("1-outlined.mlir", Emit::Outlined), ("2-lowered.mlir", Emit::Mlir)];
    let backend =
        compiler.compile(source, &output.options.clone().emit(Emit::Assembly)).map(|code| code.backend());
    let own = [
        ("3-kernel-ir.txt", Emit::KernelIr),
        ("3-translated.ll", Emit::LlvmIr),
        ("4-optimised.ll", Emit::LlvmOpt),
    ];
    let (native, llvm) = own.split_at(1);
    let (taken, other) =
        if backend.is_ok_and(|backend| backend == Backend::Native) { (native, llvm) } else { (llvm, native) };
    stages.extend(taken);
    other.iter().for_each(|(name, _)| _ = std::fs::remove_file(folder.join(name)));
    stages.extend(if output.target.vendor() == Vendor::Nvidia {
        [("5-assembly.ptx", Emit::Loadable), ("6-binary.cubin", Emit::Cubin)]
    } else {
        [("5-assembly.s", Emit::Assembly), ("6-binary.hsaco", Emit::Loadable)]
    });
    files::make_folder(folder)?;
    let first = folder.join(if source.is_llvm_ir() { "0-input.ll" } else { "0-input.mlir" });
    match as_text(compiler, source) {
        Ok(source) => files::write(&first, source.text().as_bytes())?,
        Err(_) => _ = std::fs::remove_file(first),
    }
    let mut has_failed = false;
    for (name, emit) in stages {
        let code = (!has_failed)
            .then(|| compiler.compile(source, &output.options.clone().emit(emit)).ok())
            .flatten();
        match code {
            Some(code) => files::write(&folder.join(name), code.bytes())?,
            None => (has_failed, _) = (true, std::fs::remove_file(folder.join(name))),
        }
    }
    Ok(())
}

/// Such as `DIR/gemm.gfx942`.
pub fn folder(root: &Path, input: &Path, chip: &str) -> PathBuf {
    let name = input.file_name().filter(|_| !files::is_standard_stream(input)).unwrap_or("stdin".as_ref());
    root.join(name).with_extension(chip)
}

/// A stage from an earlier call may be this one's input.
pub fn refuse_overwriting(sources: &files::Sources, folder: &Path) -> Result<()> {
    let mut earlier = std::fs::read_dir(folder).into_iter().flatten().flatten();
    earlier.try_for_each(|stage| sources.refuse(&stage.path()))
}
