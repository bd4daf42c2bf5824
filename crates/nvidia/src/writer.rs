//! Registers, operands, and the text of instructions.

use std::fmt::Write;

use cranelift_entity::EntityRef;
use lowtide_ir::number::sign_extend;
use lowtide_ir::{FilePosition, Name};
use lowtide_kernel::{Body, Format, Function, Op, Ty, Value};
use rustc_hash::FxHashSet;

/// The prefix and the declared type of the registers of each [`Ty`].
pub const REGISTERS: [(&str, &str); 5] =
    [("", ""), ("%p", ".pred"), ("%rs", ".b16"), ("%r", ".b32"), ("%rd", ".b64")];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(pub Ty, u32);

#[derive(Clone, Copy)]
pub enum Operand<'o> {
    Register(Register),
    /// A register of 128 bits, in the inline assembly that declares it.
    Wide(usize),
    Int(i64),
    Float(Format, u64),
    Label(u32),
    Text(&'o str),
    /// In braces, unless there is one.
    Group(&'o [Operand<'o>]),
    /// In brackets, with an offset.
    Address(&'o Operand<'o>, i64),
}

impl From<Register> for Operand<'_> {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

pub struct Writer<'f> {
    pub function: &'f Function<'f>,
    pub body: &'f Body,
    pub name: &'f str,
    pub text: String,
    /// Each value's register, or 0 until it has one.
    registers: Vec<u32>,
    /// As [`crate::accumulators::Accumulators::displacing`].
    pub displacing: FxHashSet<Value>,
    pub register_counts: [u32; 5],
    /// The first are two for each scope.
    pub label_count: u32,
    /// Whether `f32` instructions flush denormals.
    pub flushes: bool,
    pub reaches_other_blocks: bool,
    /// The lowest version of PTX, times ten, that has all that was written.
    pub version: u32,
    pub has_lines: bool,
    pub place: u32,
    pub position: Option<FilePosition>,
    /// Where in the text the number of each file belongs.
    pub files: Vec<(usize, Name)>,
    pub inline_forms: Vec<Option<std::rc::Rc<crate::assembly::Form>>>,
}

/// The type that says only how many bits there are, or with a letter, how to read them.
pub fn typed(letter: char, ty: Ty) -> &'static str {
    let row = match letter {
        's' => [".s16", ".s32", ".s64"],
        'u' => [".u16", ".u32", ".u64"],
        _ => [".b16", ".b32", ".b64"],
    };
    (ty as usize).checked_sub(Ty::B16 as usize).map_or(".pred", |index| row[index])
}

impl<'f> Writer<'f> {
    pub fn new(function: &'f Function<'f>, name: &'f str) -> Self {
        let body = &function.body;
        Self {
            function,
            body,
            name,
            text: String::with_capacity(32 * body.value_count()),
            registers: vec![0; body.value_count()],
            displacing: Default::default(),
            register_counts: [0; 5],
            label_count: 2 * body.scope_count() as u32,
            flushes: false,
            reaches_other_blocks: false,
            version: 0,
            has_lines: false,
            place: u32::MAX,
            position: None,
            files: Vec::new(),
            inline_forms: vec![None; function.callees.len()],
        }
    }

    pub fn temporary(&mut self, ty: Ty) -> Register {
        self.register_counts[ty as usize] += 1;
        Register(ty, self.register_counts[ty as usize])
    }

    /// The register that a value is defined in.
    pub fn own(&mut self, value: Value) -> Register {
        let ty = self.body.ty(value);
        if self.registers[value.index()] == 0 {
            self.registers[value.index()] = self.temporary(ty).1;
        }
        Register(ty, self.registers[value.index()])
    }

    pub fn share(&mut self, values: &[Value]) {
        let register = self.temporary(self.body.ty(values[0]));
        values.iter().for_each(|value| self.registers[value.index()] = register.1);
    }

    /// A register that holds a value. A constant is first moved into one.
    pub fn register(&mut self, value: Value) -> Register {
        match self.body.op(value) {
            Op::Constant(ty) => {
                let register = self.temporary(ty);
                let constant = self.int(value);
                self.line(&["mov", typed('b', ty)], &[register.into(), constant]);
                register
            }
            _ => self.own(value),
        }
    }

    pub fn int(&mut self, value: Value) -> Operand<'static> {
        match self.body.constant(value) {
            Some(bits) => Operand::Int(sign_extend(bits, self.body.ty(value).bits())),
            None => self.own(value).into(),
        }
    }

    /// Only the two wider formats have literals.
    pub fn float(&mut self, format: Format, value: Value) -> Operand<'static> {
        match self.body.constant(value) {
            Some(bits) if matches!(format, Format::F32 | Format::F64) => Operand::Float(format, bits),
            _ => self.register(value).into(),
        }
    }

    pub fn new_label(&mut self) -> u32 {
        self.label_count += 1;
        self.label_count - 1
    }

    pub fn label(&mut self, label: u32) {
        self.operand(Operand::Label(label));
        self.text.push_str(":\n");
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.text.push_str(itoa::Buffer::new().format(number));
    }

    pub fn operand(&mut self, operand: Operand<'_>) {
        match operand {
            Operand::Register(Register(ty, number)) => {
                self.text.push_str(REGISTERS[ty as usize].0);
                self.number(number);
            }
            Operand::Wide(number) => _ = write!(self.text, "%wide{number}"),
            Operand::Int(number) => self.number(number),
            Operand::Float(Format::F32, bits) => _ = write!(self.text, "0f{bits:08X}"),
            Operand::Float(_, bits) => _ = write!(self.text, "0d{bits:016X}"),
            Operand::Label(label) => {
                self.text.push_str("$L");
                self.number(label);
            }
            Operand::Text(text) => self.text.push_str(text),
            Operand::Group(&[only]) => self.operand(only),
            Operand::Group(members) => {
                self.text.push('{');
                self.operands(members);
                self.text.push('}');
            }
            Operand::Address(&base, offset) => {
                self.text.push('[');
                self.operand(base);
                if offset != 0 {
                    self.text.push('+');
                    self.number(offset);
                }
                self.text.push(']');
            }
        }
    }

    fn operands(&mut self, operands: &[Operand<'_>]) {
        for (position, &operand) in operands.iter().enumerate() {
            self.text.push_str(if position == 0 { "" } else { ", " });
            self.operand(operand);
        }
    }

    /// An instruction, from the parts of its name.
    pub fn line(&mut self, name: &[&str], operands: &[Operand<'_>]) {
        self.text.push('\t');
        name.iter().for_each(|part| self.text.push_str(part));
        self.text.push_str(if operands.is_empty() { "" } else { " " });
        self.operands(operands);
        self.text.push_str(";\n");
    }

    /// A branch that is taken where the predicate equals `when`.
    pub fn branch_if(&mut self, predicate: Register, when: bool, label: u32) {
        self.text.push_str(if when { "\t@" } else { "\t@!" });
        self.operand(predicate.into());
        self.text.push_str(" bra ");
        self.operand(Operand::Label(label));
        self.text.push_str(";\n");
    }

    pub fn copy(&mut self, to: Register, from: Operand<'_>) {
        self.line(&["mov", typed('b', to.0)], &[to.into(), from]);
    }

    /// Zero-extends or cuts.
    pub fn resize(&mut self, to: Register, from: Register) {
        match (to.0, from.0) {
            _ if to == from => {}
            _ if to.0 == from.0 => self.copy(to, from.into()),
            (_, Ty::B1) => self.line(
                &["selp", typed('b', to.0)],
                &[to.into(), Operand::Int(1), Operand::Int(0), from.into()],
            ),
            (Ty::B1, _) => {
                self.line(&["setp.ne", typed('b', from.0)], &[to.into(), from.into(), Operand::Int(0)])
            }
            _ => self.line(&["cvt", typed('u', to.0), typed('u', from.0)], &[to.into(), from.into()]),
        }
    }

    pub fn resized(&mut self, from: Register, ty: Ty) -> Register {
        if from.0 == ty {
            return from;
        }
        let to = self.temporary(ty);
        self.resize(to, from);
        to
    }
}
