// lowtide run %s --kernel tile --arg=zeros:4x6 --arg=4 --arg=1
// lowtide run %s --kernel tile --arg=zeros:4x6 --arg=4 --arg=2
// lowtide run %s --kernel tile --arg=zeros:4x6 --arg=-1 --arg=0
// lowtide run %s --kernel nested --arg=zeros:4x6 --arg=1 --arg=2
// lowtide run %s --kernel nested --arg=zeros:4x6 --arg=2 --arg=2
// lowtide run %s --kernel backwards --arg=zeros:4x6 --arg=2
// lowtide run %s --kernel backwards --arg=zeros:4x6 --arg=1
// lowtide run %s --kernel reshaped --arg=zeros:4x6 --arg=3 --arg=2
// lowtide run %s --kernel reshaped --arg=zeros:4x6 --arg=3 --arg=3
// lowtide run %s --kernel copied --arg=zeros:4x6 --arg=2
// lowtide run %s --kernel copied --arg=zeros:4x6 --arg=3
// lowtide run %s --kernel bytes --arg=zeros:32 --arg=3
// lowtide run %s --kernel bytes --arg=zeros:32 --arg=4
// A view may hang over the edge of its source. An access through it may not.
!matrix = memref<4x6xf32>
!tile = memref<2x4xf32, strided<[6, 1], offset: ?>>
!row = memref<4xf32, strided<[1], offset: ?>>
gpu.module @views {
  gpu.func @tile(%m: !matrix, %left: index, %j: index) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %tile = memref.subview %m[1, %left] [2, 4] [1, 1] : !matrix to !tile
    memref.store %one, %tile[%c0, %j] : !tile
    gpu.return
  }

  gpu.func @nested(%m: !matrix, %left: index, %inner: index) kernel {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<2xf32>
    %c1 = arith.constant 1 : index
    %shifted = arith.addi %left, %c1 : index
    %tile = memref.subview %m[0, %shifted] [2, 4] [1, 1] : !matrix to !tile
    %row = memref.subview %tile[1, %inner] [1, 4] [1, 1] : !tile to !row
    vector.store %ones, %row[%c0] : !row, vector<2xf32>
    gpu.return
  }

  gpu.func @backwards(%m: !matrix, %from: index) kernel {
    %c1 = arith.constant 1 : index
    %step = arith.constant -2 : index
    %one = arith.constant 1.0 : f32
    %row = memref.subview %m[2, %from] [1, 3] [1, %step] : !matrix to memref<3xf32, strided<[?], offset: ?>>
    memref.store %one, %row[%c1] : memref<3xf32, strided<[?], offset: ?>>
    gpu.return
  }

  gpu.func @reshaped(%m: !matrix, %left: index, %j: index) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %row = memref.subview %m[1, %left] [1, 4] [1, 1] : !matrix to !row
    %square = memref.expand_shape %row [[0, 1]] output_shape [2, 2] : !row into memref<2x2xf32, strided<[2, 1], offset: ?>>
    %line = memref.collapse_shape %square [[0, 1]] : memref<2x2xf32, strided<[2, 1], offset: ?>> into !row
    %wide = memref.expand_shape %line [[0, 1]] output_shape [1, 4] : !row into memref<1x4xf32, strided<[4, 1], offset: ?>>
    %tall = memref.transpose %wide (i, j) -> (j, i) : memref<1x4xf32, strided<[4, 1], offset: ?>> to memref<4x1xf32, strided<[1, 4], offset: ?>>
    %any = memref.cast %tall : memref<4x1xf32, strided<[1, 4], offset: ?>> to memref<?x?xf32, strided<[?, ?], offset: ?>>
    memref.store %one, %any[%j, %c0] : memref<?x?xf32, strided<[?, ?], offset: ?>>
    gpu.return
  }

  gpu.func @copied(%m: !matrix, %left: index) kernel {
    %c0 = arith.constant 0 : index
    %from = memref.subview %m[3, %c0] [1, 4] [1, 1] : !matrix to !row
    %to = memref.subview %m[0, %left] [1, 4] [1, 1] : !matrix to !row
    memref.copy %from, %to : !row to !row
    gpu.return
  }

  gpu.func @bytes(%all: memref<32xi8>, %j: index) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1 : i32
    %half = memref.subview %all[0] [16] [1] : memref<32xi8> to memref<16xi8>
    %words = memref.view %half[%c0][] : memref<16xi8> to memref<8xi32>
    memref.store %one, %words[%j] : memref<8xi32>
    gpu.return
  }
}
