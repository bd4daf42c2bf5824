//! How each of NVVM's intrinsics is spelt in PTX, as tables by name.
//!
//! | In a spelling | Stands for |
//! |---|---|
//! | `$0` | a register: the results are numbered first, and then the operands |
//! | `#0` | an operand that must be a constant |
//! | `*` | what the `*` that ends the row's name matched |
//! | `^` | the space of the first pointer, such as `.shared` |

mod arithmetic;
mod matrices;
mod threads;

use lowtide_ir::Op;
use lowtide_ir::number::Interval;
use lowtide_kernel::{Behaviour, Callee, Effect, Space, Ty};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;

use crate::memory::space_name;

#[derive(Clone, Copy)]
pub struct Site<'s> {
    pub kernel: Op<'s>,
    pub callee: &'s Callee,
    pub operands: &'s [Ty],
    /// What the `*` of the row's name matched.
    pub rest: &'s str,
}

#[derive(Clone, Copy)]
enum Spelling {
    Text(&'static str),
    Made(fn(Site<'_>) -> Option<String>),
}

/// A name after `llvm.nvvm.`, its effect and its spelling. The first row that matches is taken.
type Row = (&'static str, Effect, Spelling);

impl Site<'_> {
    fn results(&self) -> usize {
        self.callee.result_words.len()
    }

    fn space(&self) -> &'static str {
        let mut numbers =
            self.callee.parameters.iter().filter_map(|&ty| llvm::address_space(self.kernel.cx, ty));
        numbers.next().and_then(|number| Space::numbered(number, Vendor::Nvidia)).map_or("", space_name)
    }
}

/// The holes with these numbers, with commas between.
fn holes(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

pub fn spell(name: &str, site: Site<'_>) -> Option<(String, Behaviour)> {
    let mut name = if name == "llvm.trap" { "trap" } else { name.strip_prefix("llvm.nvvm.")? };
    // The types of pointers end a name, and say nothing that the operands do not.
    while let Some((stem, _)) = name.rsplit_once(".p").filter(|parts| parts.1.parse::<u32>().is_ok()) {
        name = stem;
    }
    let matches = |&(pattern, effect, spelling): &Row| match pattern.strip_suffix('*') {
        Some(prefix) => Some((name.strip_prefix(prefix)?, effect, spelling)),
        None => (name == pattern).then_some(("", effect, spelling)),
    };
    let (rest, effect, spelling) =
        [threads::ROWS, matrices::ROWS, arithmetic::ROWS].into_iter().flatten().find_map(matches)?;
    let site = Site { rest, ..site };
    let text = match spelling {
        Spelling::Text(text) => text.into(),
        Spelling::Made(make) => make(site)?,
    };
    // A name from the input must not be able to write anything but one instruction.
    let is_plain = rest.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_'));
    let range: Option<Interval> =
        name.strip_prefix("read.ptx.sreg.").and_then(|register| threads::range_of(register, site.kernel));
    is_plain.then(|| {
        (text.replace('*', rest).replace('^', site.space()), Behaviour { effect, range, immediates: 0 })
    })
}
