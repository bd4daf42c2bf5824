// lowtide translate --mlir-to-llvmir %s
module attributes {llvm.data_layout = "p3:32:32-i64:64", llvm.ident = "a front end"} {
  llvm.comdat @groups { llvm.comdat_selector @once any }
  llvm.mlir.global private unnamed_addr constant @"a \22name\22\0A"("line\0A\00")
  llvm.mlir.global internal @tile() {addr_space = 3 : i32, alignment = 16} : !llvm.array<8 x f32>
  llvm.mlir.global @declared() : i64
  llvm.mlir.global weak hidden @rows(dense<[[1.0, 0.1], [0.0, 0.0]]> : tensor<2x2xf32>) comdat(@groups::@once)
      : !llvm.array<2 x vector<2xf32>>
  llvm.mlir.global @zeros(dense<0> : tensor<1000000xi64>) : !llvm.array<1000000 x i64>
  llvm.mlir.global @few(sparse<[[2]], [5]> : tensor<4xi16>) : !llvm.array<4 x i16>
  llvm.mlir.global @wide(-170141183460469231731687303715884105728 : i128) : i128
  llvm.mlir.global @nan(0x7FA00001 : f32) : f32
  llvm.mlir.global @half(-1.5 : bf16) : bf16

  llvm.mlir.global @folded() : !llvm.struct<(ptr, i64, i32, f64)> {
    %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
    %third = llvm.getelementptr %tile[0, 2] : (!llvm.ptr<3>) -> !llvm.ptr<3>, !llvm.array<8 x f32>
    %generic = llvm.addrspacecast %third : !llvm.ptr<3> to !llvm.ptr
    %null = llvm.mlir.zero : !llvm.ptr
    %past = llvm.getelementptr %null[3] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i8, i64)>
    %size = llvm.ptrtoint %past : !llvm.ptr to i64
    %halves = llvm.mlir.constant(dense<[1, 2]> : vector<2xi16>) : vector<2xi16>
    %packed = llvm.bitcast %halves : vector<2xi16> to i32
    %float = llvm.sitofp %size : i64 to f64
    %0 = llvm.mlir.undef : !llvm.struct<(ptr, i64, i32, f64)>
    %1 = llvm.insertvalue %generic, %0[0] : !llvm.struct<(ptr, i64, i32, f64)>
    %2 = llvm.insertvalue %size, %1[1] : !llvm.struct<(ptr, i64, i32, f64)>
    %3 = llvm.insertvalue %packed, %2[2] : !llvm.struct<(ptr, i64, i32, f64)>
    %4 = llvm.insertvalue %float, %3[3] : !llvm.struct<(ptr, i64, i32, f64)>
    llvm.return %4 : !llvm.struct<(ptr, i64, i32, f64)>
  }

  llvm.func @start() attributes {no_inline, passthrough = ["cold", ["key", "value"]], target_cpu = "gfx942"} {
    llvm.return
  }
  llvm.mlir.global_ctors ctors = [@start], priorities = [7 : i32], data = [#llvm.zero]
  llvm.module_flags [#llvm.mlir.module_flag<max, "level", 2 : i32>]
}
