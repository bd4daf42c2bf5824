llvm.func @next(%p: !llvm.ptr) -> !llvm.ptr {
  %q = llvm.getelementptr inbounds|nuw %p[1] : (!llvm.ptr) -> !llvm.ptr, f32
  %r = llvm.call @next(%q) : (!llvm.ptr) -> !llvm.ptr
  llvm.return %r : !llvm.ptr
}
