// lowtide opt %s --convert-gpu-to-rocdl=index-bitwidth=32
// lowtide opt %s --convert-gpu-to-nvvm=index-bitwidth=32
gpu.module @kernels {
  gpu.func @ranges(%out: memref<4xindex>) kernel attributes {known_block_size = array<i32: 96, 2, 1>} {
    %thread = gpu.thread_id x
    %blocks = gpu.grid_dim y upper_bound 40
    %block = gpu.block_id z upper_bound 5000000000
    %lane = gpu.lane_id
    %sum = arith.addi %blocks, %block : index
    %all = arith.addi %sum, %lane : index
    memref.store %all, %out[%thread] : memref<4xindex>
    gpu.return
  }
}
