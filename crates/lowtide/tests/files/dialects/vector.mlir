// lowtide opt %s
func.func @shapes(%x: f32, %i: index, %cell: vector<f32>, %row: vector<4xf32>, %tile: vector<2x4xf32>) {
  %0 = vector.broadcast %x : f32 to vector<2x4xf32>
  %1 = vector.bitcast %tile : vector<2x4xf32> to vector<2x8xf16>
  %2 = vector.shape_cast %tile : vector<2x4xf32> to vector<8xf32>
  %3 = vector.transpose %tile, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %4 = vector.extract %tile[1, %i] : f32 from vector<2x4xf32>
  %5 = vector.extract %cell[] : f32 from vector<f32>
  %6 = vector.insert %row, %tile[%i] : vector<4xf32> into vector<2x4xf32>
  %7 = vector.extract_strided_slice %tile {offsets = [1], sizes = [1], strides = [1]} : vector<2x4xf32> to vector<1x4xf32>
  %8 = vector.insert_strided_slice %row, %tile {offsets = [1, 0], strides = [1]} : vector<4xf32> into vector<2x4xf32>
  %9 = vector.shuffle %row, %row [7, -1, 0] : vector<4xf32>, vector<4xf32>
  %10 = vector.interleave %row, %row : vector<4xf32> -> vector<8xf32>
  %even, %odd = vector.deinterleave %tile : vector<2x4xf32> -> vector<2x2xf32>
  %11 = vector.from_elements %x, %4 : vector<1x2xf32>
  %12:4 = vector.to_elements %row : vector<4xf32>
  %13 = vector.step : vector<4xindex>
  return
}

func.func @arithmetic(%x: f32, %row: vector<4xf32>, %pair: vector<2xf32>, %tile: vector<2x4xf32>, %mask: vector<4xi1>) {
  %0 = vector.fma %row, %row, %row : vector<4xf32>
  %1 = vector.reduction <maximumf>, %row : vector<4xf32> into f32
  %2 = vector.reduction <add>, %row, %x fastmath<reassoc> : vector<4xf32> into f32
  %3 = vector.multi_reduction <mul>, %tile, %pair [1] : vector<2x4xf32> to vector<2xf32>
  %4 = vector.outerproduct %pair, %row : vector<2xf32>, vector<4xf32>
  %5 = vector.outerproduct %row, %x, %row {kind = #vector.kind<minnumf>} : vector<4xf32>, f32
  %6 = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
                        iterator_types = ["parallel", "reduction"]} %tile, %row, %pair {tag}
      : vector<2x4xf32>, vector<4xf32> into vector<2xf32>
  %7:2 = vector.scan <add>, %tile, %row {inclusive = true, reduction_dim = 0} : vector<2x4xf32>, vector<4xf32>
  %8 = vector.mask %mask { vector.reduction <add>, %row : vector<4xf32> into f32 } : vector<4xi1> -> f32
  %9 = vector.mask %mask, %row { vector.yield %0 : vector<4xf32> } {tag} : vector<4xi1> -> vector<4xf32>
  vector.mask %mask { } : vector<4xi1>
  return
}

func.func @memory(%m: memref<8x?xf32>, %fixed: memref<2x4xf32>, %i: index, %x: f32, %lanes: vector<4xi32>) {
  %mask = vector.create_mask %i : vector<4xi1>
  %corner = vector.constant_mask [1, 2] : vector<4x2xi1>
  %0 = vector.load %m[%i, %i] {alignment = 16, nontemporal = true} : memref<8x?xf32>, vector<4xf32>
  vector.store %0, %m[%i, %i] : memref<8x?xf32>, vector<4xf32>
  %1 = vector.maskedload %m[%i, %i], %mask, %0 : memref<8x?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i, %i], %mask, %1 : memref<8x?xf32>, vector<4xi1>, vector<4xf32>
  %2 = vector.expandload %m[%i, %i], %mask, %0 : memref<8x?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.compressstore %m[%i, %i], %mask, %2 : memref<8x?xf32>, vector<4xi1>, vector<4xf32>
  %3 = vector.gather %m[%i, %i][%lanes], %mask, %0 : memref<8x?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i, %i][%lanes], %mask, %3 : memref<8x?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %4 = vector.transfer_read %m[%i, %i], %x {in_bounds = [false]} : memref<8x?xf32>, vector<4xf32>
  %5 = vector.transfer_read %m[%i, %i], %x, %corner {in_bounds = [true, false], permutation_map = affine_map<(r, c) -> (c, r)>}
      : memref<8x?xf32>, vector<2x4xf32>
  vector.transfer_write %4, %m[%i, %i], %mask {in_bounds = [true]} : vector<4xf32>, memref<8x?xf32>
  vector.mask %mask { vector.transfer_write %4, %m[%i, %i] : vector<4xf32>, memref<8x?xf32> } : vector<4xi1>
  %whole = vector.type_cast %fixed : memref<2x4xf32> to memref<vector<2x4xf32>>
  %6 = vector.transfer_read %whole[], %5 : memref<vector<2x4xf32>>, vector<2x4xf32>
  return
}

func.func @printing(%row: vector<4xf32>) {
  vector.print %row : vector<4xf32>
  vector.print %row : vector<4xf32> punctuation <comma>
  vector.print punctuation <open>
  vector.print str "done"
  return
}

func.func @scalable(%row: vector<4xf32>, %long: vector<[8]xf32>) {
  %0 = vector.vscale
  %1 = vector.scalable.insert %row, %long[4] : vector<4xf32> into vector<[8]xf32>
  %2 = vector.scalable.extract %long[0] : vector<4xf32> from vector<[8]xf32>
  return
}
