//! What each `--arg` stands for.

use std::path::{Path, PathBuf};

use lowtide::internal::{FloatFormat, Item, Parameter, Scalar, Wanted, sign_extend};
use lowtide::{Argument, Buffer, Error, Result};

use super::array::Array;
use super::map::MapSettings;
use super::npy;
use crate::cli::files;

/// Random integers are below this, so that sums of their products stay small.
const RANDOM_INTEGERS: u64 = 100;

#[derive(Clone)]
pub enum Given {
    Int(i128),
    Float(f64),
    Complex(f64, f64),
    Array(Array),
    Null,
    /// Of an array or an address.
    Map(Box<(Given, MapSettings)>),
}

pub fn read(words: &[PathBuf], parameters: &[Parameter], seed: u64) -> Result<Vec<Given>> {
    let read = |(number, word): (usize, &PathBuf)| {
        let random = fastrand::Rng::with_seed(seed.rotate_left(32) ^ number as u64);
        let given = match word.to_str().and_then(|text| text.split_once(",box=")).filter(|_| !word.exists()) {
            Some((tensor, settings)) => MapSettings::parse(settings)
                .and_then(|map| Ok(Given::Map(Box::new((read_one(Path::new(tensor), None, random)?, map))))),
            None => read_one(word, parameters.get(number), random),
        };
        given
            .map_err(|problem| Error::new(format_args!("argument {number}, '{}': {problem}", word.display())))
    };
    words.iter().enumerate().map(read).collect()
}

fn read_one(word: &Path, parameter: Option<&Parameter>, random: fastrand::Rng) -> Result<Given, String> {
    if let Some(scalar) = scalar(word.to_string_lossy().trim()) {
        return Ok(scalar);
    }
    let (word, address) = with_address(word);
    let name = word.to_string_lossy();
    let (form, shape) = name.split_once(':').unwrap_or((&name, ""));
    let array = match form {
        "zeros" => generate(shape, parameter, None),
        "random" => generate(shape, parameter, Some(random)),
        _ => load(word, parameter),
    };
    array.map(|array| Given::Array(Array { address, ..array }))
}

pub fn arguments(given: &mut [Given]) -> Vec<Argument<'_>> {
    given.iter_mut().map(Given::argument).collect()
}

/// Each with its number among the arguments.
pub fn arrays(given: &[Given]) -> impl Iterator<Item = (usize, &Array)> {
    given.iter().enumerate().filter_map(|(number, given)| Some((number, given.array()?)))
}

impl Given {
    fn array(&self) -> Option<&Array> {
        match self {
            Self::Array(array) => Some(array),
            Self::Map(map) => map.0.array(),
            _ => None,
        }
    }

    fn argument(&mut self) -> Argument<'_> {
        match *self {
            Self::Null => Argument::Null,
            Self::Map(ref mut map) => {
                let (tensor, settings) = &mut **map;
                // NumPy has no such type, so the buffer does not know of it.
                let is_bf16 = tensor.array().is_some_and(|array| array.format == Some(FloatFormat::BF16));
                settings.applied_to(tensor.argument(), is_bf16.then_some("bf16")).into()
            }
            Self::Int(value) => Argument::Int(value),
            Self::Float(value) => Argument::Float(value),
            Self::Complex(real, imaginary) => Argument::Complex(real, imaginary),
            Self::Array(ref mut array) => {
                let buffer = Buffer::of(&mut array.bytes, array.element).shape(&array.shape);
                let buffer = array.address.into_iter().fold(buffer, Buffer::at);
                if array.is_column_major { buffer.column_major() } else { buffer }.into()
            }
        }
    }
}

/// Splits a word such as `A.npy@0x7000`, unless a file has that name.
fn with_address(word: &Path) -> (&Path, Option<u64>) {
    let split = || {
        let (array, digits) = word.to_str()?.rsplit_once("@0x").filter(|_| !word.exists())?;
        Some((Path::new(array), Some(u64::from_str_radix(digits, 16).ok()?)))
    };
    split().unwrap_or((word, None))
}

/// Null, or a number as Python or MLIR writes one.
fn scalar(text: &str) -> Option<Given> {
    if matches!(text, "null" | "None") {
        return Some(Given::Null);
    }
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hexadecimal = || Some(sign * i128::from_str_radix(digits.strip_prefix("0x")?, 16).ok()?);
    let truth =
        ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(text)).map(|truth| truth as i128);
    let complex = || {
        let both = text.trim_matches(['(', ')']).strip_suffix('j')?;
        let parts = |(at, _)| Some((both[..at].parse().ok()?, both[at..].parse().ok()?));
        let (real, imaginary) =
            both.rmatch_indices(['+', '-']).find_map(parts).or_else(|| Some((0.0, both.parse().ok()?)))?;
        Some(Given::Complex(real, imaginary))
    };
    text.parse()
        .ok()
        .or_else(hexadecimal)
        .or(truth)
        .map(Given::Int)
        .or_else(|| text.parse().ok().map(Given::Float))
        .or_else(complex)
}

fn item(parameter: Option<&Parameter>) -> Option<Item> {
    parameter?.wanted.item()
}

fn load(path: &Path, parameter: Option<&Parameter>) -> Result<Array, String> {
    if !path.exists() && path.extension().is_none_or(|extension| extension != "npy") {
        return Err("this is not a number, a file, null, zeros or random".into());
    }
    let bytes = files::read_bytes(path).map_err(|error| error.diagnostics()[0].message().to_owned())?;
    Ok(Array { format: item(parameter).and_then(|item| item.scalar.format), ..npy::read(bytes)? })
}

/// `text` is such as `64x32` or `64x32xf16`. What it leaves out comes from the parameter.
fn generate(
    text: &str,
    parameter: Option<&Parameter>,
    random: Option<fastrand::Rng>,
) -> Result<Array, String> {
    let type_start = text.find(|c: char| !c.is_ascii_digit() && c != 'x').unwrap_or(text.len());
    let sizes = text[..type_start].split_terminator('x').map(str::parse);
    let name = &text[type_start..];
    let mut shape: Vec<usize> =
        sizes.collect::<Result<_, _>>().map_err(|_| "a shape is written as in 64x32")?;
    let scalar =
        FloatFormat::from_name(name).map(|format| Scalar { width: format.width(), format: Some(format) });
    let scalar =
        scalar.or_else(|| Some(Scalar { width: name.strip_prefix('i')?.parse().ok()?, format: None }));
    let named = scalar.filter(|scalar| (1..=64).contains(&scalar.width)).map(|scalar| Item {
        scalar,
        is_complex: false,
        is_unsigned: false,
    });
    let item = if name.is_empty() { item(parameter) } else { named };
    let item =
        item.ok_or("it needs a shape and a type, as in zeros:64x32xf32, for a parameter that is a buffer")?;
    let (stated, lanes, is_column_major): (&[i64], &[i64], _) =
        match parameter.map(|parameter| &parameter.wanted) {
            Some(Wanted::Memref { shape, lanes, .. }) => (shape, lanes, false),
            Some(Wanted::Variable(_, dummy)) => (&dummy.shape, &[], true),
            _ => (&[], &[], false),
        };
    if let Some(Parameter { text, .. }) = parameter.filter(|_| shape.is_empty()) {
        let sizes = stated.iter().chain(lanes).map(|&size| usize::try_from(size)).collect::<Result<_, _>>();
        shape = sizes
            .map_err(|_| format!("{text} does not say how large it is; add a shape, as in zeros:64x32"))?;
    }

    let element = item.element();
    let length = shape.iter().try_fold(element.bytes, |bytes, &size| bytes.checked_mul(size));
    let mut bytes = length
        .and_then(|length| bytemuck::allocation::try_zeroed_vec(length).ok())
        .ok_or("there is no room for it")?;
    if let Some(mut random) = random {
        for part in bytes.chunks_mut(item.part_bytes()) {
            let bits = match item.scalar.format {
                Some(format) => format.encode(2.0 * random.f64() - 1.0) as u64,
                None => {
                    let bits = random.u64(..RANDOM_INTEGERS.min(1 << item.scalar.width.min(7)));
                    if item.is_signed() { sign_extend(bits, item.scalar.width) as u64 } else { bits }
                }
            };
            // A copy of unknown length is a call.
            match part.as_mut_array() {
                Some(word) => *word = (bits as u32).to_le_bytes(),
                None => part.copy_from_slice(&bits.to_le_bytes()[..part.len()]),
            }
        }
    }
    Ok(Array {
        bytes,
        element,
        shape,
        is_column_major,
        descr: None,
        format: item.scalar.format,
        address: None,
    })
}
