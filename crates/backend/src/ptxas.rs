//! Assembling a cubin with NVIDIA's ptxas.

use std::path::PathBuf;
use std::process::Command;

use crate::{Error, Result, search};

pub struct Cubin {
    pub bytes: Vec<u8>,
    pub kernels: Vec<(String, Usage)>,
}

/// What ptxas says that each thread of a kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub registers: u32,
    pub spill_bytes: u32,
    pub stack_bytes: u32,
}

/// Reads what `ptxas -v` prints. A kernel's own figures come before those of the functions that it calls.
fn usage(log: &str) -> Vec<(String, Usage)> {
    let kernel = |text: &str| {
        let before = |words| text.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
        let usage = Usage {
            registers: before(" registers")?,
            spill_bytes: before(" bytes spill stores")?,
            stack_bytes: before(" bytes cumulative stack size").or(before(" bytes stack frame"))?,
        };
        Some((text.split_once('\'')?.0.into(), usage))
    };
    log.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}

/// The first CUDA release whose ptxas reads a version of PTX.
fn release_for(version: &str) -> Option<String> {
    let (major, minor) = version.split_once('.')?;
    let major: u32 = major.parse().ok()?;
    let minor: u32 = minor.parse().ok()?;
    Some(match (major, minor) {
        (0..=6, _) => "11.0".into(),
        // PTX 8.5 served two releases, and 12.7 was never published.
        (8, 6) => "12.8".into(),
        (8, 7..) => format!("12.{}", minor + 1),
        _ => format!("{}.{minor}", major + 4),
    })
}

/// If ptxas has refused the chip or the version of the PTX, the release that it should be from.
fn needed_release(log: &str, ptx: &[u8], cpu: &str) -> Option<String> {
    let text = String::from_utf8_lossy(ptx);
    let version = text.lines().find_map(|line| line.strip_prefix(".version "))?.trim();
    let release = release_for(version)?;
    let lacks_chip = log.contains("'gpu-name'") || log.contains("Unsupported .target");
    let number: u32 = cpu.trim_matches(char::is_alphabetic).trim_start_matches('_').parse().ok()?;
    if lacks_chip && matches!(number, ..75 | 101) {
        Some(format!("{cpu} needs a ptxas from CUDA {release} to 12.9"))
    } else if lacks_chip || log.contains("Unsupported .version") {
        Some(format!("PTX {version} for {cpu} needs a ptxas from CUDA {release} or later"))
    } else {
        None
    }
}

/// Assembles PTX with NVIDIA's ptxas. `folders` are searched for it first; `arguments` are passed on.
pub fn cubin(ptx: &[u8], cpu: &str, level: u8, arguments: &[String], folders: &[PathBuf]) -> Result<Cubin> {
    let ptxas = search::ptxas(folders).ok_or(Error::MissingPtxas)?;
    let failed = |error: std::io::Error| Error::Ptxas(format!("{}: {error}", ptxas.display()));
    let scratch = tempfile::tempdir().map_err(failed)?;
    std::fs::write(scratch.path().join("module.ptx"), ptx).map_err(failed)?;
    // ptxas refuses to optimise code that has full debug info.
    let is_debug = |line: &[u8]| line.starts_with(b".target") && line.ends_with(b"debug");
    let level = if ptx.split(|&byte| byte == b'\n').any(is_debug) { 0 } else { level };
    // The names are relative because ptxas may record them in the cubin.
    let run = Command::new(std::path::absolute(&ptxas).map_err(failed)?)
        .current_dir(scratch.path())
        .args([&format!("-arch={cpu}"), &format!("-O{level}"), "-v", "module.ptx", "-o", "module.cubin"])
        .args(arguments)
        .output()
        .map_err(failed)?;
    let log = String::from_utf8_lossy(&run.stderr);
    if !run.status.success() {
        let faults: Vec<_> = log.lines().filter(|line| !line.starts_with("ptxas info")).collect();
        let advice =
            needed_release(&log, ptx, cpu).map(|advice| format!("{advice}, and {} is not", ptxas.display()));
        // A ptxas that crashes says nothing.
        let said = if faults.is_empty() { run.status.to_string() } else { faults.join("\n") };
        return Err(Error::Ptxas(advice.unwrap_or(said)));
    }
    Ok(Cubin {
        bytes: std::fs::read(scratch.path().join("module.cubin")).map_err(failed)?,
        kernels: usage(&log),
    })
}

#[test]
fn a_refusal_names_the_release_that_is_needed() {
    let advice =
        |log, version: &str, cpu| needed_release(log, format!("//\n.version {version}\n").as_bytes(), cpu);
    let too_new = "ptxas module.ptx, line 5; fatal   : Unsupported .version 8.7; current version is '8.3'";
    let unknown = "ptxas fatal   : Value 'sm_0' is not defined for option 'gpu-name'";
    assert_eq!(
        advice(too_new, "8.7", "sm_90a").unwrap(),
        "PTX 8.7 for sm_90a needs a ptxas from CUDA 12.8 or later"
    );
    assert_eq!(
        advice(unknown, "9.0", "sm_110").unwrap(),
        "PTX 9.0 for sm_110 needs a ptxas from CUDA 13.0 or later"
    );
    assert_eq!(advice(unknown, "7.8", "sm_70").unwrap(), "sm_70 needs a ptxas from CUDA 11.8 to 12.9");
    assert_eq!(advice("ptxas error : Unknown symbol", "8.0", "sm_90"), None);
}
