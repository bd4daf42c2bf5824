// The sum, the maximum, the second element and the size of an array, in the ops that numba uses for them.
gpu.module @kernels {
  gpu.func @reduce(%all: memref<6xf32>, %out: memref<4xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %zero = arith.constant 0.0 : f32
    %rows = memref.expand_shape %all [[0, 1]] output_shape [2, 3] : memref<6xf32> into memref<2x3xf32>
    %matrix = bufferization.to_tensor %rows restrict : memref<2x3xf32> to tensor<2x3xf32>
    %start = tensor.splat %zero : tensor<f32>
    %sum = linalg.reduce ins(%matrix : tensor<2x3xf32>) outs(%start : tensor<f32>) dimensions = [0, 1]
      (%element: f32, %partial: f32) {
        %next = arith.addf %element, %partial : f32
        linalg.yield %next : f32
      }
    %0 = tensor.extract %sum[] : tensor<f32>
    memref.store %0, %out[%c0] : memref<4xf32>

    %line = bufferization.to_tensor %all restrict : memref<6xf32> to tensor<6xf32>
    %most = linalg.reduce { arith.maximumf } ins(%line : tensor<6xf32>) outs(%start : tensor<f32>) dimensions = [0]
    %1 = tensor.extract %most[] : tensor<f32>
    memref.store %1, %out[%c1] : memref<4xf32>

    %2 = tensor.extract %matrix[%c0, %c1] : tensor<2x3xf32>
    memref.store %2, %out[%c2] : memref<4xf32>

    %size = tensor.dim %line, %c0 : tensor<6xf32>
    %count = arith.index_cast %size : index to i32
    %3 = arith.sitofp %count : i32 to f32
    memref.store %3, %out[%c3] : memref<4xf32>
    gpu.return
  }
}
