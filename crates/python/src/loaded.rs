//! A kernel that is loaded once, and launched on the memory of Python's own arrays.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lowtide::internal::{Label, LoadedKernel, Loan, Stream};
use lowtide::{Argument, Buffer, Compiler, Launch, Profile, RunOptions, Source};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat};

use crate::tensor_map::MapLayout;
use crate::watching::{Caller, Checks};

#[pyclass(frozen, module = "lowtide._native")]
pub struct Kernel {
    /// It is never waited for under the GIL, which a launch needs in order to look for Ctrl-C.
    loaded: Mutex<LoadedKernel>,
    /// Whether it makes pointers from integers, and so may reach buffers that are no arguments.
    #[pyo3(get)]
    follows_addresses: bool,
    #[pyo3(get)]
    parameter_sizes: Vec<usize>,
}

/// The grid, the block, the cluster, and the bytes of dynamic workgroup memory.
type Sizes = ([u32; 3], [u32; 3], Option<[u32; 3]>, u32);

/// The address and the size, what reports call it, and the item size, shape and strides of its elements.
type Lent = (usize, u64, String, i64, Vec<i64>, Vec<i64>);

enum Given {
    Int(i128),
    Float(f64),
    Bytes(Vec<u8>),
    Map(u64, Box<MapLayout>),
}

impl Given {
    /// Trying each variant in turn would make an exception for each miss, at every launch.
    fn of(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(number) = value.cast::<PyFloat>() {
            Ok(Self::Float(number.value()))
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            Ok(Self::Bytes(bytes.as_bytes().into()))
        } else if value.hasattr("box_shape")? {
            Ok(Self::Map(value.getattr("tensor")?.extract()?, Box::new(value.extract()?)))
        } else {
            value.extract().map(Self::Int)
        }
    }

    fn argument(&mut self) -> Argument<'_> {
        match self {
            Self::Int(number) => Argument::Int(*number),
            Self::Float(number) => Argument::Float(*number),
            Self::Bytes(bytes) => Buffer::from_bytes(bytes, 1).into(),
            Self::Map(address, layout) => layout.of((*address).into()),
        }
    }
}

#[allow(unsafe_code, reason = "a launch works in place on memory that Python owns")]
fn loan((address, size, name, element_bytes, sizes, strides): Lent) -> PyResult<Loan> {
    let start = std::ptr::with_exposed_provenance::<AtomicU32>(address);
    if start.is_null() || !start.is_aligned() {
        return Err(PyValueError::new_err(format!("no buffer can start at {address:#x}")));
    }
    // SAFETY: `_live/kernel.py` holds each owner until the launch returns, and the executor lets go before that. The
    // last word is in the page of the last byte, and only the bytes that are lent are ever changed.
    let words = unsafe { std::slice::from_raw_parts(start, size.div_ceil(4) as usize) };
    let label = Label { element_bytes, sizes: sizes.into(), strides: strides.into(), ..Label::named(name) };
    Ok(Loan { words, size, label })
}

impl Kernel {
    pub fn new(
        compiler: &Compiler,
        source: &Source,
        name: &str,
        chip: &str,
        is_profiled: bool,
    ) -> lowtide::Result<Self> {
        let options = RunOptions::new().target(chip.parse()?);
        // Each launch says which profile its counts go to.
        let options = if is_profiled { options.profile(&Profile::new()) } else { options };
        let loaded = compiler.load(source, name, &options)?;
        Ok(Self {
            follows_addresses: loaded.follows_addresses(),
            parameter_sizes: loaded.parameter_sizes(),
            loaded: Mutex::new(loaded),
        })
    }

    fn loaded(&self) -> MutexGuard<'_, LoadedKernel> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Kernel {
    /// Gives what it printed to each stream, and its `Error` if it failed.
    fn launch(
        &self,
        py: Python<'_>,
        sizes: Sizes,
        arguments: Vec<Bound<'_, PyAny>>,
        lent: Vec<Lent>,
        checks: Checks,
    ) -> PyResult<(String, String, Option<PyErr>)> {
        let mut given = arguments.iter().map(Given::of).collect::<PyResult<Vec<_>>>()?;
        let arguments: Vec<_> = given.iter_mut().map(Given::argument).collect();
        let loans = lent.into_iter().map(loan).collect::<PyResult<_>>()?;
        let (grid, block, cluster, shared_bytes) = sizes;
        let launch = Launch::new("").grid(grid).block(block).shared_bytes(shared_bytes);
        let launch = cluster.into_iter().fold(launch, Launch::cluster);
        let caller = Arc::new(Caller::default());
        let options = checks.options(&caller)?;
        let outcome =
            caller.interruptibly(py, || self.loaded().launch(&launch, &arguments, loans, &options))?;
        let [output, errors] =
            [Stream::Output, Stream::Errors].map(|one| caller.printed(|stream| stream == one));
        Ok((output, errors, outcome.err().map(|error| crate::exception(py, &error))))
    }

    /// Gives the bytes of a global and zeroes it. `None` if the kernel does not use it.
    fn take_global(&self, py: Python<'_>, name: &str) -> Option<Vec<u8>> {
        py.detach(|| self.loaded().take_global(name))
    }
}
