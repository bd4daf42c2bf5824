// lowtide compile %s --target gfx942 --emit llvm-ir -o -

// Triton gives the pair the wrong type.
module attributes {"ttg.num-warps" = 1 : i32, "ttg.threads-per-warp" = 64 : i32, ttg.target = "hip:gfx942"} {
  llvm.func @widen(%out: !llvm.ptr<1>, %bytes: i32) {
    %bits = rocdl.cvt.pk.f32.fp8 %bytes[false] : i64
    %pair = llvm.bitcast %bits : i64 to vector<2xf32>
    llvm.store %pair, %out : vector<2xf32>, !llvm.ptr<1>
    llvm.return
  }
}
