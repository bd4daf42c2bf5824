//! `lowtide doctor`.

use std::path::{Path, PathBuf};

use lowtide::internal::{Dependency, Missing, dependencies};
use lowtide::{Compiler, Result};

use super::files;

#[derive(clap::Args)]
pub struct Flags {
    /// A folder to search first for ocml, ockl, libdevice and ptxas; may be repeated
    #[arg(long, value_name = "DIR")]
    device_libs: Vec<PathBuf>,
}

pub fn run(flags: Flags) -> Result<()> {
    let rows = dependencies(&flags.device_libs.iter().fold(Compiler::new(), Compiler::device_libs));
    let mut text = format!("lowtide {}\n", env!("CARGO_PKG_VERSION"));
    for Dependency { name, purpose, found } in rows {
        match found {
            Ok(found) => text += &format!("found    {name:<12} {found}\n"),
            Err(Missing { reason, remedies }) => {
                text += &format!("missing  {name:<12} {reason}\n{:17}for: {purpose}\n", "");
                for (number, remedy) in remedies.iter().enumerate() {
                    text += &format!("{:>20}: {remedy}\n", if number == 0 { "fix" } else { "or" });
                }
            }
        }
    }
    files::write(Path::new("-"), text.as_bytes())
}
