//! What a driver would say of a GPU.

use lowtide::Vendor;
use lowtide::internal;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, get_all, module = "lowtide._native")]
pub struct Chip {
    name: &'static str,
    /// What its code is run as. A GPU of sm_90 also runs code for sm_90a, which is what Triton makes for it.
    target: &'static str,
    is_amd: bool,
    capability: (u32, u32),
    wave_size: u32,
    compute_units: usize,
    /// These two are of one compute unit.
    threads: u32,
    registers: u32,
    /// These two are the most for one block.
    static_shared_bytes: u32,
    shared_bytes: u32,
}

#[pymethods]
impl Chip {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let chip = internal::Chip::parse(name).map_err(PyValueError::new_err)?.0;
        let is_amd = name.parse().is_ok_and(|target: lowtide::Target| target.vendor() == Vendor::Amd);
        if chip.is_generic() {
            return Err(PyValueError::new_err(format!("{name} is a family of chips; name one of them")));
        }
        let whole = internal::Chip::named(&format!("sm_{}a", chip.version)).filter(|_| !is_amd);
        let generation = if is_amd { chip.version / 100 } else { chip.version };
        let unit = chip.compute_unit();
        Ok(Self {
            name: chip.name,
            target: whole.unwrap_or(chip).name,
            is_amd,
            capability: (generation / 10, generation % 10),
            wave_size: chip.wave_size,
            compute_units: chip.most_compute_units(),
            threads: unit.waves * unit.wave_size,
            registers: unit.vector.size * unit.simds * unit.wave_size,
            static_shared_bytes: chip.workgroup_memory,
            shared_bytes: chip.workgroup_memory_at_launch(),
        })
    }
}
