// lowtide opt %s --canonicalize
// A module's own region has no order, so these are valid, and no pattern may follow them for ever.
%two = arith.constant 2 : i32
%own = arith.addi %own, %two : i32
%first = arith.addi %second, %two : i32
%second = arith.addi %first, %two : i32
%cast = builtin.unrealized_conversion_cast %cast : i32 to i32
llvm.inline_asm has_side_effects "", "r,r,r" %own, %second, %cast : (i32, i32, i32) -> ()
