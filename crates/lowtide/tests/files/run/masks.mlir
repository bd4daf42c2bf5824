// lowtide run %s --kernel masked --arg=zeros:3x4 --arg=2 --arg=3
// lowtide run %s --kernel masked --arg=zeros:3x4 --arg=2 --arg=5
// lowtide run %s --kernel masked --arg=zeros:3x4 --arg=-1 --arg=14
// lowtide run %s --kernel masked --arg=zeros:3x4 --arg=-1 --arg=1
// lowtide run %s --kernel masked --arg=zeros:3x4 --arg=100 --arg=0
// lowtide run %s --kernel packed --arg=zeros:3x4 --arg=2 --arg=9
// lowtide run %s --kernel packed --arg=zeros:3x4 --arg=2 --arg=11
// lowtide run %s --kernel scattered --arg=zeros:3x4 --arg=1 --arg=3
// lowtide run %s --kernel scattered --arg=zeros:3x4 --arg=1 --arg=5
// lowtide run %s --kernel scattered --arg=zeros:3x4 --arg=0 --arg=2
// lowtide run %s --kernel flat --arg=zeros:3x4
// lowtide run %s --kernel padded --arg=zeros:3x4 --arg=2 --arg=3
// lowtide run %s --kernel padded --arg=zeros:3x4 --arg=1 --arg=-1
// lowtide run %s --kernel padded --arg=zeros:3x4 --arg=-1 --arg=0
// lowtide run %s --kernel padded --arg=zeros:3x4 --arg=3 --arg=-1
// lowtide run %s --kernel promised --arg=zeros:3x4 --arg=2 --arg=1
// lowtide run %s --kernel promised --arg=zeros:3x4 --arg=2 --arg=2
// lowtide run %s --kernel in_tile --arg=zeros:3x4 --arg=2 --arg=2
// lowtide run %s --kernel in_tile --arg=zeros:3x4 --arg=2 --arg=3
// Only the lanes that are accessed must be inside their dimensions.
!matrix = memref<3x4xf32>
gpu.module @masks {
  func.func private @mask(%number: i32) -> vector<4xi1> {
    %bits = vector.broadcast %number : i32 to vector<4xi32>
    %places = arith.constant dense<[0, 1, 2, 3]> : vector<4xi32>
    %shifted = arith.shrui %bits, %places : vector<4xi32>
    %mask = arith.trunci %shifted : vector<4xi32> to vector<4xi1>
    return %mask : vector<4xi1>
  }

  gpu.func @masked(%m: !matrix, %j: index, %bits: i32) kernel {
    %c1 = arith.constant 1 : index
    %ones = arith.constant dense<1.0> : vector<4xf32>
    %mask = func.call @mask(%bits) : (i32) -> vector<4xi1>
    %old = vector.maskedload %m[%c1, %j], %mask, %ones : !matrix, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.maskedstore %m[%c1, %j], %mask, %ones : !matrix, vector<4xi1>, vector<4xf32>
    vector.print %old : vector<4xf32>
    gpu.return
  }

  gpu.func @packed(%m: !matrix, %j: index, %bits: i32) kernel {
    %c1 = arith.constant 1 : index
    %ones = arith.constant dense<1.0> : vector<4xf32>
    %mask = func.call @mask(%bits) : (i32) -> vector<4xi1>
    %old = vector.expandload %m[%c1, %j], %mask, %ones : !matrix, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.compressstore %m[%c1, %j], %mask, %ones : !matrix, vector<4xi1>, vector<4xf32>
    vector.print %old : vector<4xf32>
    gpu.return
  }

  gpu.func @scattered(%m: !matrix, %j: index, %bits: i32) kernel {
    %c1 = arith.constant 1 : index
    %ones = arith.constant dense<1.0> : vector<4xf32>
    %offsets = arith.constant dense<[2, -1, 3, 0]> : vector<4xi32>
    %mask = func.call @mask(%bits) : (i32) -> vector<4xi1>
    %old = vector.gather %m[%c1, %j] [%offsets], %mask, %ones : !matrix, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.scatter %m[%c1, %j] [%offsets], %mask, %ones : !matrix, vector<4xi32>, vector<4xi1>, vector<4xf32>
    vector.print %old : vector<4xf32>
    gpu.return
  }

  gpu.func @flat(%m: !matrix) kernel {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<2xf32>
    %offsets = arith.constant dense<[5, 11]> : vector<2xi32>
    %all = arith.constant dense<true> : vector<2xi1>
    vector.scatter %m[%c0, %c0] [%offsets], %all, %ones : !matrix, vector<2xi32>, vector<2xi1>, vector<2xf32>
    gpu.return
  }

  gpu.func @padded(%m: !matrix, %i: index, %j: index) kernel {
    %ones = arith.constant dense<1.0> : vector<2x2xf32>
    vector.transfer_write %ones, %m[%i, %j] : vector<2x2xf32>, !matrix
    gpu.return
  }

  gpu.func @promised(%m: !matrix, %i: index, %rows: index) kernel {
    %c1 = arith.constant 1 : index
    %pad = arith.constant 7.0 : f32
    %mask = vector.create_mask %rows : vector<2xi1>
    %column = vector.transfer_read %m[%i, %c1], %pad, %mask {in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>} : !matrix, vector<2xf32>
    vector.print %column : vector<2xf32>
    gpu.return
  }

  gpu.func @in_tile(%m: !matrix, %left: index, %count: index) kernel {
    %c0 = arith.constant 0 : index
    %ones = arith.constant dense<1.0> : vector<4xf32>
    %row = memref.subview %m[1, %left] [1, 4] [1, 1] : !matrix to memref<4xf32, strided<[1], offset: ?>>
    %mask = vector.create_mask %count : vector<4xi1>
    vector.mask %mask { vector.transfer_write %ones, %row[%c0] : vector<4xf32>, memref<4xf32, strided<[1], offset: ?>> } : vector<4xi1>
    gpu.return
  }
}
