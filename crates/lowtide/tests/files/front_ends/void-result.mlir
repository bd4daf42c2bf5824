// lowtide compile %s --target sm_90 --emit llvm-ir -o -
module {
  llvm.func @k(%p: !llvm.ptr<1>, %x: i32) attributes {nvvm.kernel} {
    %0 = llvm.inline_asm has_side_effects "st.global.b32 [$1], $0;", "r,l" %x, %p : (i32, !llvm.ptr<1>) -> !llvm.void
    llvm.return
  }
}
