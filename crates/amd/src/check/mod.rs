//! Checks of the back end's own work, which builds with debug assertions run on every kernel.

mod allocation;
mod waits;

pub use allocation::Original;
pub use waits::check_waits;
