//! Random accesses to the stack, to shared memory and to global memory, through pointers that may alias.

use super::{Generator, ROW, THREADS, VARIABLES};

/// What a thread has of each memory.
const BYTES: usize = 64;
/// Where a row of `%out` has its copies of the other three memories, its variables and what it observes.
const COPIES: usize = BYTES;
const RESULTS: usize = 4 * BYTES;
const OBSERVED: usize = RESULTS + 8 * VARIABLES.len();

pub const GLOBALS: &str = "\
llvm.mlir.global internal @rows() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<4096 x i8>
llvm.mlir.global internal @posts() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<64 x i32>";

const GENERIC: &str = "!llvm.ptr";
const SHARED: &str = "!llvm.ptr<3>";
const PRIVATE: &str = "!llvm.ptr<5>";

#[derive(Clone)]
pub struct Pointer {
    pub name: String,
    pub ty: &'static str,
    /// The bytes that may be accessed from it.
    pub room: usize,
    pub alignment: usize,
    pub may_be_stack: bool,
}

impl Pointer {
    pub fn generic(name: &str) -> Self {
        Self { name: name.into(), ty: GENERIC, room: BYTES, alignment: 16, may_be_stack: true }
    }
}

impl Generator {
    pub(super) fn set_up_memory(&mut self) {
        self.line(format_args!(
            "%row = llvm.getelementptr %out[%id] : ({GENERIC}, i32) -> {GENERIC}, !llvm.array<{ROW} x i64>
%common = llvm.getelementptr %out[{THREADS}] : ({GENERIC}) -> {GENERIC}, !llvm.array<{ROW} x i64>
%rows = llvm.mlir.addressof @rows : {SHARED}
%posts = llvm.mlir.addressof @posts : {SHARED}
%shared = llvm.getelementptr %rows[%id] : ({SHARED}, i32) -> {SHARED}, !llvm.array<{BYTES} x i8>
%bytes = llvm.mlir.constant({BYTES} : i32) : i32
%first = llvm.alloca %bytes x i8 {{alignment = 16 : i64}} : (i32) -> {PRIVATE}
%second = llvm.alloca %bytes x i8 {{alignment = 16 : i64}} : (i32) -> {PRIVATE}"
        ));
        let rows = [("%row", GENERIC), ("%shared", SHARED), ("%first", PRIVATE), ("%second", PRIVATE)];
        self.pointers = rows
            .map(|(name, ty)| Pointer { ty, may_be_stack: ty == PRIVATE, ..Pointer::generic(name) })
            .into();
        for (position, row) in self.pointers.clone().iter().enumerate() {
            let source = self.offset(&Pointer::generic("%table"), &(position * BYTES).to_string());
            self.copy((&row.name, row.ty), (&source, GENERIC));
        }
    }

    fn copy(&mut self, to: (&str, &str), from: (&str, &str)) {
        self.line(format_args!(
            "\"llvm.intr.memcpy\"({}, {}, %bytes) <{{arg_attrs = [{{llvm.align = 16 : i64}}, {{llvm.align = 16 : i64}}, {{}}], \
             isVolatile = false}}> : ({}, {}, i32) -> ()",
            to.0, from.0, to.1, from.1
        ));
    }

    pub(super) fn write_out(&mut self) {
        for position in 0..3 {
            let Pointer { name, ty, .. } = self.pointers[1 + position].clone();
            let copy = self.offset(&Pointer::generic("%row"), &(COPIES + position * BYTES).to_string());
            self.copy((&copy, GENERIC), (&name, ty));
        }
        for (position, bits) in VARIABLES.into_iter().enumerate() {
            self.write(&self.variables[position].clone(), bits, RESULTS + 8 * position);
        }
    }

    pub(super) fn observe(&mut self, value: &str, bits: u32) {
        let at = OBSERVED + 16 * self.random.usize(..(8 * ROW - OBSERVED) / 16);
        self.write(value, bits, at);
    }

    fn write(&mut self, value: &str, bits: u32, at: usize) {
        let whole = bits.next_power_of_two().max(8);
        let value = self.resize(value, bits, whole);
        let address = self.offset(&Pointer::generic("%row"), &at.to_string());
        self.line(format_args!(
            "llvm.store {value}, {address} {{alignment = 8 : i64}} : i{whole}, {GENERIC}"
        ));
    }

    pub(super) fn offset(&mut self, Pointer { name, ty, .. }: &Pointer, bytes: &str) -> String {
        self.emit(format_args!("llvm.getelementptr {name}[{bytes}] : ({ty}) -> {ty}, i8"))
    }

    pub(super) fn generic(&mut self, pointer: &Pointer) -> Pointer {
        let name = match pointer.ty {
            GENERIC => pointer.name.clone(),
            ty => self.emit(format_args!("llvm.addrspacecast {} : {ty} to {GENERIC}", pointer.name)),
        };
        Pointer { name, ty: GENERIC, ..*pointer }
    }

    /// The start of a thread's part of some memory. The second slot is left out, so that it is often promoted.
    pub(super) fn whole_row(&mut self) -> Pointer {
        let rows: Vec<_> =
            self.pointers.iter().filter(|own| own.room == BYTES && own.name != "%second").cloned().collect();
        let [first, second] = [(); 2].map(|()| self.pick(&rows));
        match self.random.u8(..5) {
            0 => {
                let [first, second] = [first, second].map(|row| self.generic(&row));
                let condition = self.value(1);
                let name = self.emit(format_args!(
                    "llvm.select {condition}, {}, {} : i1, {GENERIC}",
                    first.name, second.name
                ));
                Pointer { name, may_be_stack: first.may_be_stack || second.may_be_stack, ..first }
            }
            1 => self.generic(&first),
            _ => first,
        }
    }

    /// A pointer with room for 16 bytes or more, which is often indexed by a value.
    fn place(&mut self) -> Pointer {
        let base = if self.one_in(4) { self.whole_row() } else { self.pick(&self.pointers.clone()) };
        if base.room < BYTES || self.one_in(if base.name == "%second" { 1 } else { 2 }) {
            return base;
        }
        // The constants cancel, but only if each is taken out of the address as the widths demand.
        let bits = self.pick(&[32, 32, 64]);
        let unit = self.pick(&[1, 2, 4, 4]);
        let value = self.value(bits);
        let small = self.by("and", &value, 7, bits);
        let shift = self.pick(&[0, 1, 8, -3, -8, i64::from(i32::MAX) - 7, i32::MIN.into()]);
        let shift = if base.ty == GENERIC || shift.abs() < 9 { shift } else { 0 };
        let (op, flags) = self.pick(&[("add", ""), ("add", " overflow<nsw>")]);
        let constant = self.constant(shift, bits);
        let index = self.emit(format_args!("llvm.{op} {small}, {constant}{flags} : i{bits}"));
        let index =
            if bits == 32 { self.emit(format_args!("llvm.sext {index} : i32 to i64")) } else { index };
        let back = self.random.i64(0..4) - shift;
        let index = self.by("add", &index, back, 64);
        let Pointer { name, ty, .. } = &base;
        let name = self
            .emit(format_args!("llvm.getelementptr {name}[{index}] : ({ty}, i64) -> {ty}, i{}", 8 * unit));
        let pointer = Pointer { name, room: 16, alignment: unit, ..base };
        self.pointers.push(pointer.clone());
        pointer
    }

    /// A few loads and stores near one another.
    pub(super) fn access(&mut self) {
        let base = self.place();
        let mut stores = self.random.bool();
        let mut bytes = self.pick(&[1, 2, 4, 4, 8]);
        let mut at = self.random.usize(..base.room / bytes) * bytes;
        for _ in 0..self.random.usize(1..6) {
            if self.one_in(4) {
                stores = self.random.bool();
                bytes = self.pick(&[1, 2, 3, 4, 8, 16]);
                at = at.saturating_sub(self.random.usize(..8));
            }
            if at + bytes > base.room {
                at = 0;
            }
            let address = self.offset(&base, &at.to_string());
            let alignment = 1 << (at | base.alignment).trailing_zeros();
            let bits = 8 * bytes as u32;
            let volatile = if alignment >= bytes && self.one_in(20) { "volatile " } else { "" };
            let attributes = format!("{{alignment = {alignment} : i64}}");
            if stores {
                let value = self.expression(bits, 1);
                self.line(format_args!(
                    "llvm.store {volatile}{value}, {address} {attributes} : i{bits}, {}",
                    base.ty
                ));
            } else {
                let value = self.emit(format_args!(
                    "llvm.load {volatile}{address} {attributes} : {} -> i{bits}",
                    base.ty
                ));
                self.keep(value, bits);
            }
            at += bytes;
        }
    }

    pub(super) fn atomic(&mut self) {
        let base = self.place();
        let ordering = self.pick(&["monotonic", "monotonic", "acq_rel", "seq_cst"]);
        if base.may_be_stack {
            return if self.is_kernel {
                self.contend(ordering)
            };
        }
        let bytes = self.pick(&[1, 2, 4, 4, 8]).min(base.alignment);
        let bits = 8 * bytes as u32;
        let at = self.random.usize(..base.room / bytes) * bytes;
        let address = self.offset(&base, &at.to_string());
        let value = self.value(bits);
        let operations =
            "xchg add sub _and nand _or _xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
        let old = if self.one_in(5) {
            let expected = self.emit(format_args!("llvm.load {address} : {} -> i{bits}", base.ty));
            let change = self.random.i64(0..2);
            let expected = self.by("xor", &expected, change, bits);
            let outcome = self.emit(format_args!(
                "llvm.cmpxchg {address}, {expected}, {value} {ordering} monotonic : {}, i{bits}",
                base.ty
            ));
            self.emit(format_args!("llvm.extractvalue {outcome}[0] : !llvm.struct<(i{bits}, i1)>"))
        } else {
            let operation = self.pick(&operations.split(' ').collect::<Vec<_>>());
            self.emit(format_args!(
                "llvm.atomicrmw {operation} {address}, {value} {ordering} : {}, i{bits}",
                base.ty
            ))
        };
        self.keep(old, bits);
    }

    /// All threads update one place, which has one operation that commutes.
    fn contend(&mut self, ordering: &str) {
        let (at, operation, bits) = self.pick(&[
            (0, "add", 32),
            (4, "umax", 32),
            (8, "_xor", 64),
            (16, "sub", 64),
            (24, "min", 64),
            (32, "add", 16),
        ]);
        let address = self.offset(&Pointer::generic("%common"), &at.to_string());
        let value = self.value(bits);
        self.emit(format_args!(
            "llvm.atomicrmw {operation} {address}, {value} {ordering} : {GENERIC}, i{bits}"
        ));
    }

    /// Each thread takes a value from another, through shared memory.
    pub(super) fn exchange(&mut self) {
        let value = self.value(32);
        let distance = self.random.i64(1..THREADS as i64);
        let other = self.by("xor", "%id", distance, 32);
        let [own, other] = ["%id", &other].map(|id| {
            self.emit(format_args!("llvm.getelementptr %posts[{id}] : ({SHARED}, i32) -> {SHARED}, i32"))
        });
        self.line(format_args!("llvm.store {value}, {own} : i32, {SHARED}\ngpu.barrier"));
        let taken = self.emit(format_args!("llvm.load {other} : {SHARED} -> i32"));
        self.line("gpu.barrier");
        self.keep(taken, 32);
    }
}
