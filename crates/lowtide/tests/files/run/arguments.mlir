// lowtide run %s --kernel scale --block 4 --arg=-0.5 --arg -3 --arg=true --arg=random:2x4 --arg=zeros --seed 1
// lowtide run %s --kernel second::scale
// lowtide run %s --kernel first::scale --block 4 --arg=-0.5 --arg -3 --arg=true --arg=random:2x4 --arg=zeros --seed 1
// lowtide run %s --kernel first::scale --arg=1 --arg=2
// lowtide run %s --kernel first::scale --arg=1 --arg=2.5 --arg=0 --arg=zeros:1x1 --arg=zeros
// lowtide run %s --kernel first::scale --arg=1 --arg=256 --arg=0 --arg=zeros:1x1 --arg=zeros
// lowtide run %s --kernel first::scale --arg=1 --arg=2 --arg=0 --arg=zeros --arg=zeros
// lowtide run %s --kernel first::scale --arg=1 --arg=2 --arg=0 --arg=zeros:1x1xf64 --arg=zeros
// lowtide run %s --kernel first::scale --arg=1 --arg=2 --arg=0 --arg=zeros:1x1 --arg=zeros:5
// lowtide run %s --kernel first::scale --arg=1 --arg=2 --arg=0 --arg=7 --arg=zeros
// lowtide run %s --kernel first::scale --arg=one
// lowtide run %s --kernel first::scale --arg=missing.npy
// lowtide run %s --kernel scael
// lowtide run %s
gpu.module @first {
  gpu.func @scale(%factor: f32, %shift: i8, %is_on: i1, %from: memref<?x?xf32>, %to: memref<4xbf16>) kernel {
    %thread = gpu.thread_id x
    %one = arith.constant 1 : index
    %x = memref.load %from[%one, %thread] : memref<?x?xf32>
    %addend = arith.sitofp %shift : i8 to f32
    %y = math.fma %x, %factor, %addend : f32
    %chosen = arith.select %is_on, %y, %x : f32
    %short = arith.truncf %chosen : f32 to bf16
    memref.store %short, %to[%thread] : memref<4xbf16>
    gpu.return
  }
}

gpu.module @second [#rocdl.target<chip = "gfx1100">] {
  gpu.func @scale() kernel {
    %lanes = gpu.subgroup_size : index
    gpu.printf "the module's own chip has %lld lanes\n", %lanes : index
    gpu.return
  }
}
