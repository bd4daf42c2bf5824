// lowtide run %s --kernel row --block 6 --arg=zeros
// lowtide run %s --kernel row --block 6 --arg=zeros --no-checks
// lowtide run %s --kernel view --target gfx942 --block 3 --arg=zeros:8
// lowtide run %s --kernel vectors --block 2 --arg=zeros
// lowtide run %s --kernel pointer --block 3 --arg=zeros:5xi32
// lowtide run %s --kernel dynamic --block 5 --shared 16
// lowtide run %s --kernel dynamic --block 4 --shared 16
gpu.module @strays {
  gpu.func @row(%matrix: memref<2x4xindex>) kernel {
    %first = arith.constant 0 : index
    %thread = gpu.thread_id x
    memref.store %thread, %matrix[%first, %thread] : memref<2x4xindex>
    gpu.return
  }

  gpu.func @view(%all: memref<?xindex>) kernel {
    %thread = gpu.thread_id x
    %one = arith.constant 1 : index
    %before = arith.subi %thread, %one : index
    %middle = memref.subview %all[2] [4] [1] : memref<?xindex> to memref<4xindex, strided<[1], offset: 2>>
    %value = memref.load %middle[%before] : memref<4xindex, strided<[1], offset: 2>>
    memref.store %value, %all[%one] : memref<?xindex>
    gpu.return
  }

  gpu.func @vectors(%matrix: memref<2x4xf32>) kernel {
    %thread = gpu.thread_id x
    %pad = arith.constant 0.0 : f32
    %padded = vector.transfer_read %matrix[%thread, %thread], %pad : memref<2x4xf32>, vector<4xf32>
    %pair = vector.load %matrix[%thread, %thread] {alignment = 8} : memref<2x4xf32>, vector<2xf32>
    %both = vector.insert_strided_slice %pair, %padded {offsets = [0], strides = [1]} : vector<2xf32> into vector<4xf32>
    vector.transfer_write %both, %matrix[%thread, %thread] {in_bounds = [true]} : vector<4xf32>, memref<2x4xf32>
    gpu.return
  }

  llvm.func @pointer(%words: !llvm.ptr) attributes {gpu.kernel} {
    %id = gpu.thread_id x
    %thread = arith.index_cast %id : index to i32
    %at = llvm.getelementptr %words[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i64
    %wide = llvm.zext %thread : i32 to i64
    llvm.store %wide, %at : i64, !llvm.ptr
    llvm.return
  }

  gpu.func @dynamic() kernel {
    %first = arith.constant 0 : index
    %thread = gpu.thread_id x
    %threads = gpu.block_dim x
    %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %floats = memref.view %bytes[%first][%threads]
        : memref<?xi8, #gpu.address_space<workgroup>> to memref<?xf32, #gpu.address_space<workgroup>>
    %one = arith.constant 1.0 : f32
    memref.store %one, %floats[%thread] : memref<?xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}
