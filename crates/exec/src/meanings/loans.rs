//! Between pointers and integers, where an integer is an address of the caller's.

use lowtide_ir::{Op, Type, Value};
use lowtide_targets::llvm;
use lowtide_targets::spaces::{GENERIC_SPACE, GLOBAL_SPACE};

use crate::decode::Decoder;
use crate::memory::GlobalMemory;
use crate::program::Register;

fn may_be_lent(d: &Decoder<'_, '_, '_>, pointer: Type) -> bool {
    d.loader.has_loans
        && matches!(llvm::address_space(d.cx, pointer.element(d.cx)), Some(GENERIC_SPACE | GLOBAL_SPACE))
}

/// Inline PTX holds each pointer in an integer register, which is not the program asking for its address.
fn only_moves_a_pointer(cast: Op<'_>) -> bool {
    cast.def() == &llvm::PTRTOINT && cast.loc().source_op == Some(llvm::InlineAsm::def())
}

fn translate(
    d: &mut Decoder<'_, '_, '_>,
    addresses: &mut [Register],
    to: fn(&GlobalMemory, u64) -> Option<u64>,
) {
    for address in addresses {
        let input = *address;
        let output = d.register();
        d.emit(move |step| {
            let memory = step.memories.global;
            step.map(output, [input], |[address]| to(memory, address).unwrap_or(address));
            step.marks.derive(output, &[input], step.active);
        });
        *address = output;
    }
}

/// For pointers of type `ty` that become integers.
pub fn expose(d: &mut Decoder<'_, '_, '_>, addresses: &mut [Register], ty: Type) {
    if may_be_lent(d, ty) && !only_moves_a_pointer(d.op) {
        translate(d, addresses, GlobalMemory::caller_address);
    }
}

/// For the pointers of type `ty` that are made from `integer`.
pub fn follow(d: &mut Decoder<'_, '_, '_>, addresses: &mut [Register], integer: Value<'_>, ty: Type) {
    if may_be_lent(d, ty) && !integer.defining_op().is_some_and(only_moves_a_pointer) {
        d.loader.program.follows_addresses = true;
        translate(d, addresses, GlobalMemory::own_address);
    }
}

/// Whether a load or a store through `address` moves pointers that the caller may also read or write.
fn shares_pointers(d: &Decoder<'_, '_, '_>, address: Value<'_>, ty: Type) -> bool {
    may_be_lent(d, ty) && llvm::address_space(d.cx, address.ty()) == Some(GLOBAL_SPACE)
}

/// For values of type `ty` that were loaded through `address`.
pub fn follow_loaded(d: &mut Decoder<'_, '_, '_>, values: &mut [Register], address: Value<'_>, ty: Type) {
    if shares_pointers(d, address, ty) {
        d.loader.program.follows_addresses = true;
        translate(d, values, GlobalMemory::own_address);
    }
}

/// For values of type `ty` that are about to be stored through `address`.
pub fn expose_stored(d: &mut Decoder<'_, '_, '_>, values: &mut [Register], address: Value<'_>, ty: Type) {
    if shares_pointers(d, address, ty) {
        translate(d, values, GlobalMemory::caller_address);
    }
}
