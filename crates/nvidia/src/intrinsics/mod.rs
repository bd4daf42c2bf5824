//! How each of NVVM's intrinsics is spelt in PTX, as tables by name.
//!
//! A row's name follows `llvm.nvvm.`. In it, `{a|b=c}` matches `a` or `b`, and captures `a` or `c`.
//!
//! | In a spelling | Stands for |
//! |---|---|
//! | `@0` | a capture |
//! | `^` | the space of the first pointer, such as `.shared` |
//! | `$r0` | a register. The results are numbered first, and then the operands |
//! | `$b0`, `$h0`, `$r0`, `$l0` | a predicate, or 16, 32 or 64 bits |
//! | `$a0` | an address in any space |
//! | `$t0`, `$d0` | one of the last type in the instruction's name, or of the type before that |
//! | `$R0` | a word, which is written as a number if it is constant |
//! | `#0` | a constant |
//! | `~0` | nothing. It marks an operand that is not used |
//!
//! A call is refused unless its chip has the instruction, and its types are those of the holes.

mod arithmetic;
mod barriers;
mod conversions;
mod copies;
mod matrices;
mod memory;
mod tensor_memory;
mod threads;

use std::fmt::Write;

use lowtide_ir::Op;
use lowtide_kernel::{Behaviour, Callee, Effect, Space};
use lowtide_targets::chips::{Chip, Features, Vendor};
use lowtide_targets::llvm;
use smallvec::SmallVec;

use crate::memory::space_name;

/// The commonest come first.
static TABLES: [&[Row]; 8] = [
    threads::ROWS,
    barriers::ROWS,
    arithmetic::ROWS,
    copies::ROWS,
    matrices::ROWS,
    conversions::ROWS,
    memory::ROWS,
    tensor_memory::ROWS,
];

#[derive(Clone, Copy)]
struct Row {
    name: &'static str,
    spelling: &'static str,
    effect: Effect,
    needs: Features,
    /// The compute capabilities that have it, where no feature says so.
    is_on: fn(u32) -> bool,
    finish: Option<Finish>,
}

/// Adds what depends on the call to the spelling.
type Finish = fn(&mut Site<'_>, &mut String) -> Option<()>;

const fn row(name: &'static str, spelling: &'static str, effect: Effect) -> Row {
    Row { name, spelling, effect, needs: Features::empty(), is_on: |_| true, finish: None }
}

const fn pure(name: &'static str, spelling: &'static str) -> Row {
    row(name, spelling, Effect::None)
}

const fn reads(name: &'static str, spelling: &'static str) -> Row {
    row(name, spelling, Effect::Reads)
}

const fn stays(name: &'static str, spelling: &'static str) -> Row {
    row(name, spelling, Effect::Stays)
}

const fn writes(name: &'static str, spelling: &'static str) -> Row {
    row(name, spelling, Effect::Writes)
}

impl Row {
    const fn on(self, features: Features) -> Self {
        Self { needs: self.needs.union(features), ..self }
    }

    const fn only(self, is_on: fn(u32) -> bool) -> Self {
        Self { is_on, ..self }
    }

    const fn then(self, finish: Finish) -> Self {
        Self { finish: Some(finish), ..self }
    }
}

/// A call, whose results and operands are taken in order.
struct Site<'s> {
    chip: &'s Chip,
    callee: &'s Callee,
    /// How many results and operands there are, and how many have been taken.
    count: usize,
    taken: usize,
    needs: Features,
    /// The marks of the operands that are not used.
    unused: String,
}

impl Site<'_> {
    fn results(&self) -> usize {
        self.callee.result_words.len()
    }

    fn remaining(&self) -> usize {
        self.count.saturating_sub(self.taken)
    }

    /// The next hole. `kind` is its text before the number.
    fn take(&mut self, kind: &str) -> String {
        self.taken += 1;
        format!("{kind}{}", self.taken - 1)
    }

    /// The next holes, in braces.
    fn group(&mut self, kind: &str, count: usize) -> String {
        format!("{{{}}}", (0..count).map(|_| self.take(kind)).collect::<Vec<_>>().join(", "))
    }

    /// The option that the next operand, a constant, is the position of.
    fn choose<T: Copy>(&mut self, options: &[T]) -> Option<T> {
        let position = (*self.callee.constants.get(self.taken.checked_sub(self.results())?)?)?;
        let mark = self.take("~");
        self.unused += &mark;
        options.get(usize::try_from(position).ok()?).copied()
    }

    /// The modifier, and the hole after a comma, if the next operand is true. Otherwise the hole is not used.
    fn optional(&mut self, modifier: &'static str, hole: &str) -> Option<(&'static str, String)> {
        if self.choose(&[false, true])? {
            return Some((modifier, format!(", {hole}")));
        }
        let _ = write!(self.unused, "~{}", hole.trim_start_matches(|c: char| !c.is_ascii_digit()));
        Some(("", String::new()))
    }
}

/// Whether constant operands choose the modifiers, so that its [`Callee`] must have them.
pub fn has_options(name: &[u8]) -> bool {
    let Some(name) = name.strip_prefix(b"llvm.nvvm.") else { return false };
    ["cp.async.bulk.", "tcgen05.", "tensormap.", "idp2a.", "flo."]
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}

type Captures = SmallVec<[&'static str; 8]>;

fn matches(pattern: &'static str, name: &str, captures: &mut Captures) -> bool {
    let same =
        pattern.bytes().zip(name.bytes()).take_while(|&(wanted, own)| wanted == own && own != b'{').count();
    let pattern = &pattern[same..];
    let name = &name[same..];
    let Some((options, rest)) = pattern.strip_prefix('{').and_then(|inner| inner.split_once('}')) else {
        return pattern.is_empty() && name.is_empty();
    };
    let known = captures.len();
    options.split('|').any(|option| {
        let (word, capture) = option.split_once('=').unwrap_or((option, option));
        captures.truncate(known);
        captures.push(capture);
        name.strip_prefix(word).is_some_and(|name| matches(rest, name, captures))
    })
}

fn expand(spelling: &str, captures: &[&str], space: &str) -> String {
    let mut text = String::with_capacity(2 * spelling.len());
    let mut chars = spelling.chars();
    while let Some(next) = chars.next() {
        match next {
            '@' => {
                text.extend(chars.next().and_then(|digit| digit.to_digit(10)).map(|at| captures[at as usize]))
            }
            '^' => text += space,
            _ => text.push(next),
        }
    }
    text
}

pub struct Spelling {
    pub text: String,
    pub behaviour: Behaviour,
    /// That of PTX, times ten, or `None` if the chip lacks the instruction.
    pub version: Option<u32>,
}

/// `operands` is how many words the call has.
pub fn spell(name: &str, chip: &Chip, kernel: Op<'_>, callee: &Callee, operands: usize) -> Option<Spelling> {
    let mut name = match name {
        "llvm.trap" => "trap",
        "llvm.debugtrap" => "debugtrap",
        _ => name.strip_prefix("llvm.nvvm.")?,
    };
    // The types of pointers end a name, and say nothing that the operands do not.
    while let Some((stem, _)) =
        name.rsplit_once(".p").filter(|parts| parts.1.starts_with(|c: char| c.is_ascii_digit()))
    {
        name = stem;
    }
    let mut captures = Captures::new();
    let row = TABLES.into_iter().flatten().find(|row| {
        captures.clear();
        matches(row.name, name, &mut captures)
    })?;
    let pointer = callee.parameters.iter().find_map(|&ty| llvm::address_space(kernel.cx, ty));
    let space = pointer.and_then(|number| Space::numbered(number, Vendor::Nvidia)).map_or("", space_name);
    let mut text = expand(row.spelling, &captures, space);
    let count = callee.result_words.len() + operands;
    let mut site = Site { chip, callee, count, taken: 0, needs: row.needs, unused: String::new() };
    row.finish.map_or(Some(()), |finish| finish(&mut site, &mut text))?;
    let range = name.strip_prefix("read.ptx.sreg.").and_then(|register| threads::range_of(register, kernel));
    let behaviour = Behaviour { range, ..row.effect.into() };
    let is_on_chip = chip.has(site.needs) && (row.is_on)(chip.version);
    Some(Spelling {
        text: text + &site.unused,
        behaviour,
        version: is_on_chip.then(|| chip.ptx_version_for(site.needs)),
    })
}

/// Thor has tensor memory too, but lacks a few instructions of these.
fn is_b200_or_b300(version: u32) -> bool {
    matches!(version, 100 | 103)
}

/// Whether an instruction's name has this part.
fn has(text: &str, part: &str) -> bool {
    text.split([' ', '.']).any(|own| own == part)
}

#[test]
fn a_name_matches_one_option_of_each_group() {
    let captured = |name| {
        let mut captures = Captures::new();
        matches("a{|.b|.b.c=!}.{c|d=e}", name, &mut captures).then(|| captures.join("+"))
    };
    assert_eq!(["a.c", "a.b.c", "a.b.c.d"].map(|name| captured(name).unwrap()), ["+c", ".b+c", "!+e"]);
    assert_eq!(["a", "a.b", "a.c.", "a{|.b", "a.é"].map(captured), [const { None }; 5]);
}
