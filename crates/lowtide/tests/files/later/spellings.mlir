// lowtide opt %s
// Each is printed as MLIR 22 spells it, unless that release has no such op or flag.
gpu.module "private" @spellings {
  "gpu.func"() <{function_type = () -> (), kernel, sym_name = "marked"}> ({
    %x = "gpu.thread_id"() <{dimension = #gpu.dim<y>}> : () -> index
    gpu.barrier scope <subgroup> memfence [#gpu.address_space<global>]
    gpu.return
  }) : () -> ()

  func.func @clauses(%m: memref<8xf32>, %i: index, %v: vector<8xf32>, %x: f32) {
    %a = memref.load %m[%i] alignment(4) nontemporal(true) invariant(true) : memref<8xf32>
    %b = vector.load %m[%i] alignment = 16 : memref<8xf32>, vector<4xf32>
    %c = vector.extract_strided_slice %v offsets = [2], sizes = [3], strides = [1] : vector<8xf32> to vector<3xf32>
    %d = arith.mulf %x, %x toward_zero fastmath<nnan> : f32
    %e = llvm.fadd %x, %x fastmath<nsz, afn> : f32
    return
  }

  llvm.func @properties(%p: !llvm.ptr, %mask: vector<2xi1>, %v: vector<2xf32>) attributes {cold,
      denormal_fpenv = #llvm.denormal_fpenv<default_output_mode = ieee, default_input_mode = ieee,
                                            float_output_mode = preservesign, float_input_mode = preservesign>} {
    %a = llvm.load %p noundef range<i8, 0, 2> <alignment = 1, nontemporal> : !llvm.ptr -> i8
    llvm.intr.masked.store(%v, %p, %mask), alignment(8) : vector<2xf32>, vector<2xi1> into !llvm.ptr
    llvm.return
  }

  llvm.func @immediates(%buffer: !llvm.ptr<8>, %n: i32, %x: f32, %sum: vector<4xf32>) {
    %a = rocdl.raw.ptr.buffer.load %buffer, %n, %n, gfx942<sc0|nt> : f32
    %b = rocdl.raw.ptr.buffer.atomic.fadd %x, %buffer, %n, %n, 0 : f32
    %c = rocdl.mfma.f32.16x16x4f32 %x, %x, %sum, 1, 0, rotate_16_right : (f32, f32, vector<4xf32>) -> vector<4xf32>
    %d = "rocdl.raw.ptr.buffer.load"(%buffer, %n, %n) <{aux = #rocdl<gfx12_cache_policy scope_dev>}>
        : (!llvm.ptr<8>, i32, i32) -> i32
    rocdl.sched.group.barrier vmem_read|ds_write, 2, 0
    llvm.return
  }
}
