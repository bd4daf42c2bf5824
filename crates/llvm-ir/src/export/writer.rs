//! The text being written, and the smallest pieces of it: names, numbers and operands.

use std::fmt::Write;

use cranelift_entity::EntityRef;
use lowtide_ir::{Context, Name, Op, Result, Type, Value};
use lowtide_targets::llvm::Blank;
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Flow;
use super::constants::Constant;
use super::metadata::Hole;
use super::module::Shared;

pub struct Writer<'a> {
    pub cx: &'a Context,
    pub module: &'a Shared<'a>,
    pub out: String,
    /// Where in `out` each hole is.
    pub holes: Vec<(usize, Hole)>,
    /// Where in `out` the number of each local goes. The numbers are known once the function is complete.
    pub local_uses: Vec<(usize, u32)>,
    pub locals: u32,
    /// What stands for each value of the body being written.
    pub operands: Vec<Operand>,
    pub constants: Vec<(Constant<'a>, u64)>,
    /// Instructions are refused while the initial value of a global is worked out.
    pub in_initializer: bool,
    pub has_wide_operands: bool,
    pub flow: Flow,
    pub type_texts: FxHashMap<Type, Box<str>>,
    pub requests: Requests,
    /// What went wrong in a piece that knows no op. It is reported when the current op is done.
    fault: Option<String>,
}

/// What the module must add for a batch, in order of first use.
#[derive(Default)]
pub struct Requests {
    /// The name of each declaration or global, and its line.
    pub additions: Vec<(Name, String)>,
    pub declared: FxHashSet<String>,
    /// Each struct that has a name, with the line that defines it.
    pub structs: Vec<(Name, String)>,
    /// Only kept when a part of the module is exported.
    pub symbols: Vec<Name>,
}

/// What LLVM has in place of a value. Its type is known from elsewhere.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Operand {
    Local(u32),
    /// An `i64` local that stands for a narrower value, and is only cut for a use that needs it.
    Wide(u32),
    /// An integer or a float of at most 64 bits.
    Bits(u64),
    Blank(Blank),
    Constant(u32),
}

impl Operand {
    pub fn is_constant(self) -> bool {
        !matches!(self, Self::Local(_) | Self::Wide(_))
    }
}

/// Written as `type operand`.
#[derive(Clone, Copy, PartialEq)]
pub struct Typed(pub Type, pub Operand);

/// Written without its type.
#[derive(Clone, Copy)]
pub struct Bare(pub Typed);

/// `@name`
#[derive(Clone, Copy)]
pub struct Symbol(pub Name);

/// Any bytes, in quotes.
#[derive(Clone, Copy)]
pub struct Quoted<'t>(pub &'t [u8]);

impl<'a> Writer<'a> {
    pub fn new(module: &'a Shared<'a>) -> Self {
        Self {
            cx: module.op.cx,
            module,
            out: String::new(),
            holes: Vec::new(),
            local_uses: Vec::new(),
            locals: 0,
            operands: Vec::new(),
            constants: Vec::new(),
            in_initializer: false,
            has_wide_operands: false,
            flow: Flow::default(),
            type_texts: FxHashMap::default(),
            requests: Requests::default(),
            fault: None,
        }
    }

    /// Forgets the values of the last body, and makes room for those of `owner`.
    pub fn enter(&mut self, owner: Op<'a>) {
        self.operands.clear();
        // Only a block that cannot be reached may use a value that has not been given an operand.
        self.operands
            .resize(owner.nested().map_or(0, |body| body.value_count()), Operand::Blank(Blank::Poison));
        self.constants.clear();
        (self.locals, self.has_wide_operands) = (0, false);
    }

    /// The message follows "'name' op".
    #[cold]
    pub fn fail(&mut self, message: impl std::fmt::Display) {
        self.fault.get_or_insert_with(|| message.to_string());
    }

    #[inline]
    pub fn report(&mut self, op: Op<'_>) -> Result<()> {
        self.fault.take().map_or(Ok(()), |message| Err(op.error(message)))
    }

    #[inline]
    pub fn get(&self, value: Value<'_>) -> Typed {
        Typed(value.ty(), self.operands[value.id.index()])
    }

    #[inline]
    pub fn bare(&self, value: Value<'_>) -> Bare {
        Bare(self.get(value))
    }

    #[inline]
    pub fn set(&mut self, value: Value<'_>, operand: Operand) {
        self.operands[value.id.index()] = operand;
    }

    #[inline]
    pub fn new_local(&mut self) -> u32 {
        self.locals += 1;
        self.locals - 1
    }

    #[inline]
    pub fn number_of(&mut self, local: u32) {
        self.local_uses.push((self.out.len(), local));
    }

    /// Starts an instruction that has a result.
    #[inline]
    pub fn start(&mut self) -> Operand {
        let local = self.new_local();
        self.out.push_str("  %");
        self.number_of(local);
        self.out.push_str(" = ");
        Operand::Local(local)
    }

    /// Starts the instruction that gives the op's result, if it has one.
    #[inline]
    pub fn define(&mut self, op: Op<'_>) {
        match op.results().get(0) {
            Some(result) => {
                let local = self.start();
                self.set(result, local);
            }
            None => self.out.push_str("  "),
        }
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.push_str(", ");
            }
            write(self, item);
        }
    }

    /// Writes text that has no local and no hole, and gives it back instead of keeping it.
    pub fn capture(&mut self, write: impl FnOnce(&mut Self)) -> String {
        let start = self.out.len();
        write(self);
        self.out.split_off(start)
    }

    /// A name after its `@`, `%` or `$`.
    pub fn identifier(&mut self, name: &[u8]) {
        if name.is_empty() || name.contains(&0) {
            self.fail("uses a name that is empty or holds a zero byte, which LLVM does not allow");
        }
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._".contains(byte);
        match str::from_utf8(name) {
            Ok(text) if name.iter().all(is_plain) && !text.starts_with(|c: char| c.is_ascii_digit()) => {
                self.out.push_str(text);
            }
            _ => quote(&mut self.out, name),
        }
    }
}

pub fn quote(out: &mut String, bytes: &[u8]) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    out.push('"');
    for &byte in bytes {
        match byte {
            b'\\' => out.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => out.push(byte as char),
            _ => {
                out.extend([b'\\', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]].map(char::from))
            }
        }
    }
    out.push('"');
}

pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::new();
    quote(&mut text, bytes);
    text
}

/// Something that [`emit!`] can write.
pub trait Emit {
    fn emit(self, w: &mut Writer<'_>);
}

macro_rules! emits {
    ($($ty:ty: |$value:ident, $w:ident| $write:expr;)*) => {$(
        impl Emit for $ty {
            #[inline]
            fn emit(self, $w: &mut Writer<'_>) {
                let $value = self;
                $write;
            }
        }
    )*};
}

emits! {
    &str: |text, w| w.out.push_str(text);
    &String: |text, w| w.out.push_str(text);
    std::fmt::Arguments<'_>: |text, w| w.out.write_fmt(text).unwrap_or_default();
    i64: |number, w| w.out.push_str(itoa::Buffer::new().format(number));
    u64: |number, w| w.out.push_str(itoa::Buffer::new().format(number));
    u32: |number, w| w.out.push_str(itoa::Buffer::new().format(number));
    Type: |ty, w| w.ty(ty);
    Quoted<'_>: |bytes, w| quote(&mut w.out, bytes.0);
    Typed: |typed, w| emit!(w, typed.0, " ", Bare(typed));
    Value<'_>: |value, w| w.get(value).emit(w);
    Hole: |hole, w| w.holes.push((w.out.len(), hole));
    Bare: |bare, w| match bare.0.1 {
        Operand::Local(local) | Operand::Wide(local) => {
            w.out.push('%');
            w.number_of(local);
        }
        _ => w.constant(bare.0),
    };
    Symbol: |symbol, w| {
        if w.module.options.only.is_some() {
            w.requests.symbols.push(symbol.0);
        }
        w.out.push('@');
        w.identifier(&w.cx[symbol.0]);
    };
}

impl<T: Emit> Emit for Option<T> {
    #[inline]
    fn emit(self, w: &mut Writer<'_>) {
        if let Some(part) = self {
            part.emit(w);
        }
    }
}

impl<A: Emit, B: Emit> Emit for (A, B) {
    #[inline]
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, self.0, self.1);
    }
}

impl<A: Emit, B: Emit, C: Emit> Emit for (A, B, C) {
    #[inline]
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, self.0, self.1, self.2);
    }
}
