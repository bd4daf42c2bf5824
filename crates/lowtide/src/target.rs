//! The chip to compile for.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use lowtide_targets::chips::{self, CHIPS, Chip};

use crate::{Error, Result};

/// A chip, parsed from a name such as `gfx942` or `sm_90`.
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
pub struct Target(pub(crate) &'static Chip);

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
        CHIPS.iter().map(Self)
    }

    /// The name that it is parsed from, and displays as.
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
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Chip::named(name).map(Self).ok_or_else(|| {
            let (name, nearest) = (name.escape_debug(), Chip::nearest(name).name);
            Error::new(format_args!(
                "there is no chip '{name}'; did you mean '{nearest}'? `lowtide list targets` shows them all"
            ))
        })
    }
}

impl Hash for Target {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
