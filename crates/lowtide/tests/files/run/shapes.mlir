// lowtide run %s --kernel sizes --arg=zeros:2x3
// lowtide run %s --kernel sizes --arg=zeros:3x2
// lowtide run %s --kernel layout --arg=zeros:8 --arg=0 --arg=2 --arg=1
// lowtide run %s --kernel layout --arg=zeros:8 --arg=0 --arg=1 --arg=3
// lowtide run %s --kernel layout --arg=zeros:8 --arg=0 --arg=2 --arg=3
// lowtide run %s --kernel layout --arg=zeros:8 --arg=5 --arg=2 --arg=1
// lowtide run %s --kernel unranked --arg=zeros:4
// lowtide run %s --kernel unranked --arg=zeros:5
// lowtide run %s --kernel expanded --arg=zeros:8 --arg=2
// lowtide run %s --kernel expanded --arg=zeros:9 --arg=2
// lowtide run %s --kernel reshaped --arg=zeros:6
// lowtide run %s --kernel reshaped --arg=zeros:5
// lowtide run %s --kernel copied --arg=zeros:2x3 --arg=zeros:2x3
// lowtide run %s --kernel copied --arg=zeros:2x3 --arg=zeros:2x2
// lowtide run %s
gpu.module @shapes {
  gpu.func @sizes(%m: memref<?x?xf32>) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %known = memref.cast %m : memref<?x?xf32> to memref<2x3xf32>
    memref.store %one, %known[%c0, %c0] : memref<2x3xf32>
    gpu.return
  }

  gpu.func @layout(%m: memref<8xf32>, %offset: index, %size: index, %stride: index) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %part = memref.subview %m[%offset] [%size] [%stride] : memref<8xf32> to memref<?xf32, strided<[?], offset: ?>>
    %plain = memref.cast %part : memref<?xf32, strided<[?], offset: ?>> to memref<?xf32>
    memref.store %one, %plain[%c0] : memref<?xf32>
    gpu.return
  }

  gpu.func @unranked(%m: memref<?xf32>) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %any = memref.cast %m : memref<?xf32> to memref<*xf32>
    %four = memref.cast %any : memref<*xf32> to memref<4xf32>
    memref.store %one, %four[%c0] : memref<4xf32>
    %matrix = memref.cast %any : memref<*xf32> to memref<?x?xf32>
    %columns = memref.dim %matrix, %c0 : memref<?x?xf32>
    vector.print %columns : index
    gpu.return
  }

  gpu.func @expanded(%m: memref<?xf32>, %rows: index) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %matrix = memref.expand_shape %m [[0, 1]] output_shape [%rows, 4] : memref<?xf32> into memref<?x4xf32>
    memref.store %one, %matrix[%c0, %c0] : memref<?x4xf32>
    gpu.return
  }

  gpu.func @reshaped(%m: memref<?xf32>) kernel {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1.0 : f32
    %shape = memref.alloca() : memref<2xindex>
    %matrix = memref.reshape %m(%shape) : (memref<?xf32>, memref<2xindex>) -> memref<2x3xf32>
    memref.store %one, %matrix[%c0, %c0] : memref<2x3xf32>
    gpu.return
  }

  gpu.func @copied(%from: memref<?x?xf32>, %to: memref<?x?xf32>) kernel {
    memref.copy %from, %to : memref<?x?xf32> to memref<?x?xf32>
    gpu.return
  }
}

func.func @main() {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %wide = gpu.alloc (%c2, %c3) : memref<?x?xf32>
  %tall = gpu.alloc (%c3, %c2) : memref<?x?xf32>
  gpu.memset %wide, %zero : memref<?x?xf32>, f32
  gpu.memcpy %tall, %wide : memref<?x?xf32>, memref<?x?xf32>
  return
}
