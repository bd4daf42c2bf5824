// lowtide opt %s --convert-nvvm-to-llvm --split-input-file
llvm.func @updates(%sum: f32, %count: i32, %address: !llvm.ptr<1>, %when: i1) -> f32 {
  %old = nvvm.inline_ptx "use {$w0}, {$rw0}, {$r1}, {$r0}, %laneid;"
      ro(%count, %address : i32, !llvm.ptr<1>) rw(%sum : f32), predicate = %when -> i16
  llvm.return %sum : f32
}

// -----
llvm.func @names_too_many(%count: i32) {
  nvvm.inline_ptx "use {$r1};" ro(%count : i32)
  llvm.return
}
