// Transposes a matrix whose sizes are multiples of 16. Each block of 16x16 threads turns one tile.
!matrix = memref<?x?xf32>
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @transpose(%in: !matrix, %out: !matrix) workgroup(%tile: !tile) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %element = memref.load %in[%row, %column] : !matrix
    memref.store %element, %tile[%y, %x] : !tile
    gpu.barrier
    %turned = memref.load %tile[%x, %y] : !tile
    %out_row = affine.apply affine_map<(column, x, y) -> (column - x + y)>(%column, %x, %y)
    %out_column = affine.apply affine_map<(row, x, y) -> (row - y + x)>(%row, %x, %y)
    memref.store %turned, %out[%out_row, %out_column] : !matrix
    gpu.return
  }
}
