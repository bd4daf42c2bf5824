//! The chip to compile for.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use lowtide_targets::chips::{self, CHIPS, Chip, Modes};

use crate::{Error, Result};

/// A chip, parsed from a name such as `gfx942`, `gfx942:sramecc+:xnack-`, `gfx11-generic` or `sm_90`.
///
/// ```
/// use lowtide::{Target, Vendor};
///
/// let target: Target = "gfx1100".parse()?;
/// assert_eq!((target.vendor(), target.wave_size()), (Vendor::Amd, 32));
/// assert!("sm90".parse::<Target>().unwrap_err().to_string().contains("did you mean 'sm_90'?"));
/// assert!(Target::all().any(|known| known == target));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(pub(crate) &'static Chip, pub(crate) Modes);

/// Who makes a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// Its driver loads code objects.
    Amd,
    /// Its driver loads PTX and cubins.
    Nvidia,
}

impl Target {
    /// Every chip that lowtide compiles for.
    pub fn all() -> impl Iterator<Item = Self> {
        CHIPS.iter().map(|chip| Self(chip, Modes::default()))
    }

    /// The name of the chip. It displays with any `:sramecc` and `:xnack` after that.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        match self.0.vendor {
            chips::Vendor::Amd => Vendor::Amd,
            chips::Vendor::Nvidia => Vendor::Nvidia,
        }
    }

    /// The lanes in a wave, or warp.
    pub fn wave_size(self) -> u32 {
        self.0.wave_size
    }

    /// The bytes of static workgroup memory that a block can have.
    #[doc(hidden)]
    pub fn workgroup_memory(self) -> u32 {
        self.0.workgroup_memory
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Chip::parse(name).map(|(chip, modes)| Self(chip, modes)).map_err(Error::new)
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name(), self.1).hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.name(), self.1))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
