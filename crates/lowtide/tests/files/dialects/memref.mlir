// lowtide opt %s
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]> {alignment = 16}
memref.global @scratch : memref<2xf32, 3> = uninitialized
memref.global @elsewhere : memref<i32>

func.func @buffers(%n: index, %x: f32, %tag: memref<1xi32>) {
  %heap = memref.alloc(%n) {alignment = 64} : memref<?xf32>
  %longer = memref.realloc %heap : memref<?xf32> to memref<8xf32>
  %table = memref.get_global @table : memref<2xf32>
  %first = memref.alloca_scope -> f32 {
    %stack = memref.alloca() : memref<2xf32>
    memref.copy %table, %stack : memref<2xf32> to memref<2xf32>
    %element = memref.load %stack[%n] {nontemporal = true} : memref<2xf32>
    memref.alloca_scope.return %element : f32
  }
  memref.store %first, %longer[%n] : memref<8xf32>
  %old = memref.atomic_rmw maxnumf %x, %longer[%n] : (f32, memref<8xf32>) -> f32
  %older = memref.generic_atomic_rmw %longer[%n] : memref<8xf32> {
  ^bb0(%now: f32):
    memref.atomic_yield %now : f32
  }
  memref.prefetch %longer[%n], write, locality<1>, data : memref<8xf32>
  memref.dma_start %table[%n], %longer[%n], %n, %tag[%n], %n, %n : memref<2xf32>, memref<8xf32>, memref<1xi32>
  memref.dma_wait %tag[%n], %n : memref<1xi32>
  memref.dealloc %longer : memref<8xf32>
  return
}

func.func @views(%m: memref<4x6xf32>, %n: index, %bytes: memref<64xi8>, %shape: memref<2xindex>) {
  %row = memref.subview %m[2, %n] [1, 2] [1, 2] : memref<4x6xf32> to memref<2xf32, strided<[2], offset: ?>>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<4x6xf32> into memref<24xf32>
  %pair = memref.expand_shape %row [[0, 1]] output_shape [1, 2]
      : memref<2xf32, strided<[2], offset: ?>> into memref<1x2xf32, strided<[4, 2], offset: ?>>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32, strided<[1, 6]>>
  %any = memref.reinterpret_cast %m to offset: [0], sizes: [%n], strides: [1] : memref<4x6xf32> to memref<?xf32>
  %words = memref.view %bytes[%n][%n] : memref<64xi8> to memref<?xi32>
  %other = memref.reshape %m(%shape) : (memref<4x6xf32>, memref<2xindex>) -> memref<?x?xf32>
  %unranked = memref.cast %m : memref<4x6xf32> to memref<*xf32>
  %global = memref.memory_space_cast %m : memref<4x6xf32> to memref<4x6xf32, 1>
  %aligned = memref.assume_alignment %m, 16 : memref<4x6xf32>
  %apart:2 = memref.distinct_objects %m, %bytes : memref<4x6xf32>, memref<64xi8>
  %rank = memref.rank %unranked : memref<*xf32>
  %size = memref.dim %other, %n : memref<?x?xf32>
  %address = memref.extract_aligned_pointer_as_index %m : memref<4x6xf32> -> index
  %all:6 = memref.extract_strided_metadata %m : memref<4x6xf32> -> memref<f32>, index, index, index, index, index
  %last = index.add %all#3, %all#5
  return
}
