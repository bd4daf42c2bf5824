//! Arithmetic whose name is an operation and then PTX's modifiers.

use lowtide_kernel::Effect;

use super::Spelling::{Made, Text};
use super::{Row, Site, holes};

pub static ROWS: &[Row] = &[
    ("prmt", Effect::None, Text("prmt.b32 $0, $1, $2, $3")),
    ("div.full*", Effect::None, Text("div.full*.f32 $0, $1, $2")),
    ("*", Effect::None, Made(with_modifiers)),
];

const OPERATIONS: [&str; 12] =
    ["add", "mul", "div", "fma", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"];
const MODIFIERS: [&str; 8] = ["rn", "rz", "rm", "rp", "approx", "ftz", "sat", "relu"];
const TYPES: [(&str, &str); 10] = [
    ("f", "f32"),
    ("f32", "f32"),
    ("d", "f64"),
    ("f64", "f64"),
    ("f16", "f16"),
    ("bf16", "bf16"),
    ("f16x2", "f16x2"),
    ("v2f16", "f16x2"),
    ("bf16x2", "bf16x2"),
    ("v2bf16", "bf16x2"),
];

fn with_modifiers(site: Site<'_>) -> Option<String> {
    let (name, ty) = site.rest.rsplit_once('.')?;
    let (_, ty) = TYPES.iter().find(|row| row.0 == ty)?;
    let mut words = name.split('.');
    let is_known = OPERATIONS.contains(&words.next()?) && words.all(|word| MODIFIERS.contains(&word));
    is_known.then(|| format!("{name}.{ty} {}", holes(0..1 + site.operands.len())))
}
