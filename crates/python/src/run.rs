//! One run of a kernel or a program, on copies of NumPy's arrays.

use std::collections::HashMap;
use std::sync::Arc;

use lowtide::internal::{Element, NumberKind};
use lowtide::{Argument, Buffer, Compiler, Error, Launch, RunOptions, Source};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyNone, PySlice};

use crate::tensor_map::MapLayout;
use crate::watching::{Caller, Checks};

#[derive(FromPyObject)]
pub struct Choices {
    kernel: Option<String>,
    target: Option<String>,
    grid: [u32; 3],
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    shared_bytes: u32,
    checks: Checks,
    /// The arguments that are the tensors of maps, by number.
    maps: HashMap<usize, MapLayout>,
}

/// The variants are tried in order.
#[derive(FromPyObject)]
pub enum Given<'py> {
    Int(i128),
    Float(f64),
    Complex { real: f64, imag: f64 },
    SameAs { same_as: usize },
    Null(#[allow(dead_code, reason = "its type is what tells it apart")] Bound<'py, PyNone>),
    Array { data: Bound<'py, PyByteArray>, layout: Layout },
}

#[derive(FromPyObject)]
pub struct Layout {
    /// NumPy's letter for it.
    kind: char,
    item_bytes: usize,
    /// MLIR's name for an element type that NumPy lacks.
    spelling: Option<String>,
    shape: Vec<usize>,
    is_column_major: bool,
    address: Option<u64>,
}

/// The kernel's results replace the `data` of each array.
pub fn run(
    py: Python<'_>,
    compiler: &Compiler,
    source: &Source,
    choices: &Choices,
    given: &[Given<'_>],
) -> PyResult<String> {
    let mut copies: Vec<_> =
        given.iter().map(|given| given.array().map(|array| array.0.to_vec()).unwrap_or_default()).collect();
    let mut arguments = Vec::new();
    for (number, (given, bytes)) in given.iter().zip(&mut copies).enumerate() {
        let argument = given.argument(bytes);
        arguments.push(match choices.maps.get(&number) {
            Some(layout) => layout.of(argument),
            None => argument,
        });
    }
    let spellings: Vec<_> = given.iter().map(|given| given.array()?.1.spelling.as_deref()).collect();
    let caller = Arc::new(Caller::default());
    let options = choices.checks.options(&caller)?;
    let work = || {
        let target = choices.target.as_deref().map(str::parse).transpose()?;
        let options = target.into_iter().fold(options, RunOptions::target);
        let Some(kernel) = &choices.kernel else { return compiler.run_main(source, &options) };
        check_spellings(compiler, source, kernel, &spellings)?;
        let launch =
            Launch::new(kernel).grid(choices.grid).block(choices.block).shared_bytes(choices.shared_bytes);
        let launch = choices.cluster.into_iter().fold(launch, Launch::cluster);
        compiler.run(source, &launch, &mut arguments, &options)
    };
    caller.interruptibly(py, work)?.map_err(|error| crate::exception(py, &error))?;
    for (given, bytes) in given.iter().zip(copies) {
        if let Some((data, _)) = given.array() {
            data.set_item(PySlice::full(py), &bytes[..])?;
        }
    }
    Ok(caller.printed(|_| true))
}

/// Raw bytes suit any type of their size, but an array of ml_dtypes says which it holds.
fn check_spellings(
    compiler: &Compiler,
    source: &Source,
    kernel: &str,
    spellings: &[Option<&str>],
) -> lowtide::Result<()> {
    if spellings.iter().all(Option::is_none) {
        return Ok(());
    }
    for (number, (parameter, spelling)) in
        compiler.parameters(source, kernel)?.iter().zip(spellings).enumerate()
    {
        let text = &parameter.text;
        let mut words = parameter.text.split(|c: char| !c.is_ascii_alphanumeric());
        if let Some(spelling) = spelling
            && parameter.wanted.item().is_some()
            && !words.any(|word| word.ends_with(spelling))
        {
            let problem =
                format_args!("argument {number} of '{kernel}' is {text}, but the array holds {spelling}");
            return Err(Error::new(problem));
        }
    }
    Ok(())
}

impl<'py> Given<'py> {
    fn array(&self) -> Option<(&Bound<'py, PyByteArray>, &Layout)> {
        if let Self::Array { data, layout } = self { Some((data, layout)) } else { None }
    }

    fn argument<'a>(&self, bytes: &'a mut [u8]) -> Argument<'a> {
        let layout = match *self {
            Self::Int(number) => return Argument::Int(number),
            Self::Float(number) => return Argument::Float(number),
            Self::Complex { real, imag } => return Argument::Complex(real, imag),
            Self::SameAs { same_as } => return Argument::SameAs(same_as),
            Self::Null(_) => return Argument::Null,
            Self::Array { ref layout, .. } => layout,
        };
        let kind = match layout.kind {
            'b' => NumberKind::Bool,
            'i' => NumberKind::Signed,
            'u' => NumberKind::Unsigned,
            'f' => NumberKind::Float,
            'c' => NumberKind::Complex,
            _ => NumberKind::Raw,
        };
        let buffer = Buffer::of(bytes, Element { kind, bytes: layout.item_bytes }).shape(&layout.shape);
        let buffer = layout.address.into_iter().fold(buffer, Buffer::at);
        if layout.is_column_major { buffer.column_major() } else { buffer }.into()
    }
}
