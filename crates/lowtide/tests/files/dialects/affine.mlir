// lowtide opt %s
func.func @loops(%n: index, %m: index, %x: f32) -> f32 {
  affine.for %i = 0 to 16 {
    affine.for %j = affine_map<(d0) -> (d0)>(%i) to %n step 4 {
    } {unroll}
  }
  %sum = affine.for %i = max affine_map<()[s0] -> (-1, s0)>()[%m] to min affine_map<(d0)[s0] -> (d0, s0 + 2)>(%m)[%n]
      iter_args(%partial = %x) -> f32 {
    %next = arith.addf %partial, %x : f32
    affine.yield %next : f32
  }
  affine.parallel (%i, %j) = (0, max(%m, 2)) to (min(symbol(%n), 8, %m * 2), 16) step (2, 1) {
  }
  %r:2 = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf", "addi") -> (f32, i32) {
    %one = arith.constant 1 : i32
    affine.yield %x, %one : f32, i32
  } {tag}
  return %sum : f32
}

func.func @conditions(%i: index, %n: index, %x: f32) {
  affine.if affine_set<(d0)[s0] : (d0 - s0 >= 0)>(%i)[%n] {
  }
  %y = affine.if affine_set<(d0) : (d0 == 4, d0 mod 2 == 0)>(%i) -> f32 {
    affine.yield %x : f32
  } else {
    affine.yield %x : f32
  } {tag}
  return
}

func.func @indices(%i: index, %n: index) {
  %a = affine.apply affine_map<(d0)[s0] -> (d0 floordiv 4 + s0)>(%i)[%n] {tag}
  %b = affine.min affine_map<(d0) -> (d0, 8)>(%a)
  %c = affine.max affine_map<()[s0] -> (s0, 0)>()[%n]
  %d:3 = affine.delinearize_index %i into (%n, 4) : index, index, index
  %e = affine.linearize_index disjoint [%d#0, %d#1] by (2, %n) : index
  %f = affine.linearize_index [%b, %c] by (8) {tag} : index
  return
}

func.func @memory(%m: memref<8x?xf32>, %cell: memref<f32>, %i: index, %n: index) {
  %x = affine.load %m[%i + 1, symbol(%n) * 2] : memref<8x?xf32>
  affine.store %x, %cell[] {tag} : memref<f32>
  %v = affine.vector_load %m[0, %i] : memref<8x?xf32>, vector<4xf32>
  affine.vector_store %v, %m[%i, %i] : memref<8x?xf32>, vector<4xf32>
  affine.prefetch %m[%i, 3], write, locality<2>, data : memref<8x?xf32>
  return
}
