!six = vector<2x3xi32>
!table = memref<3x4xi32>
#matmul = {
  indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

gpu.module @vectors {
  // Each element is ten times its row plus its column.
  memref.global "private" constant @table : !table = dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]>

  func.func private @expect(%found: !six, %wanted: !six) {
    %same = arith.cmpi eq, %found, %wanted : !six
    %true = arith.constant true
    %all = vector.multi_reduction <and>, %same, %true [0, 1] : vector<2x3xi1> to i1
    cf.assert %all, "wrong vector"
    return
  }

  // `%v` is [[1, 2, 3], [4, 5, 6]] throughout.
  func.func private @rearranges(%v: !six, %one: index) {
    %tall = vector.transpose %v, [1, 0] : !six to vector<3x2xi32>
    %recut = vector.shape_cast %tall : vector<3x2xi32> to !six
    %recut_wanted = arith.constant dense<[[1, 4, 2], [5, 3, 6]]> : !six
    call @expect(%recut, %recut_wanted) : (!six, !six) -> ()

    %column = vector.extract_strided_slice %v {offsets = [0, 2], sizes = [2, 1], strides = [1, 1]} : !six to vector<2x1xi32>
    %stretched = vector.broadcast %column : vector<2x1xi32> to !six
    %pair = vector.extract %tall[%one] : vector<2xi32> from vector<3x2xi32>
    %patched = vector.insert_strided_slice %pair, %stretched {offsets = [1, 1], strides = [1]} : vector<2xi32> into !six
    %middle = vector.extract %v[%one, %one] : i32 from !six
    %poked = vector.insert %middle, %patched[%one, 0] : i32 into !six
    %poked_wanted = arith.constant dense<[[3, 3, 3], [5, 2, 5]]> : !six
    call @expect(%poked, %poked_wanted) : (!six, !six) -> ()

    %woven = vector.interleave %v, %recut : !six -> vector<2x6xi32>
    %even, %odd = vector.deinterleave %woven : vector<2x6xi32> -> !six
    %rows = vector.shuffle %even, %odd [3, 0] : !six, !six
    %rows_wanted = arith.constant dense<[[5, 3, 6], [1, 2, 3]]> : !six
    call @expect(%rows, %rows_wanted) : (!six, !six) -> ()
    return
  }

  func.func private @computes(%v: !six, %narrow: vector<2x2xi8>, %one: index, %two: index) {
    %bytes = arith.trunci %v : !six to vector<2x3xi8>
    %product = vector.contract #matmul %narrow, %bytes, %v : vector<2x2xi8>, vector<2x3xi8> into !six
    %product_wanted = arith.constant dense<[[109, 212, 315], [15, 18, 21]]> : !six
    call @expect(%product, %product_wanted) : (!six, !six) -> ()

    %first_step = vector.create_mask %two, %two, %one : vector<2x3x2xi1>
    %part = vector.mask %first_step {
      vector.contract #matmul %narrow, %bytes, %v : vector<2x2xi8>, vector<2x3xi8> into !six
    } : vector<2x3x2xi1> -> !six
    %part_wanted = arith.constant dense<[[101, 202, 3], [3, 3, 6]]> : !six
    call @expect(%part, %part_wanted) : (!six, !six) -> ()

    %hundreds = arith.constant dense<[100, 200]> : vector<2xi32>
    %running, %last = vector.scan <add>, %v, %hundreds {inclusive = false, reduction_dim = 1} : !six, vector<2xi32>
    %running_wanted = arith.constant dense<[[100, 101, 103], [200, 204, 209]]> : !six
    call @expect(%running, %running_wanted) : (!six, !six) -> ()

    %ones = arith.constant dense<1> : vector<3xi32>
    %columns = vector.multi_reduction <mul>, %v, %ones [0] : !six to vector<3xi32>
    %outer = vector.outerproduct %last, %columns : vector<2xi32>, vector<3xi32>
    %outer_wanted = arith.constant dense<[[412, 1030, 1854], [836, 2090, 3762]]> : !six
    call @expect(%outer, %outer_wanted) : (!six, !six) -> ()
    return
  }

  gpu.func @in_registers() kernel {
    %v = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : !six
    %narrow = arith.constant dense<[[100, -1], [2, 3]]> : vector<2x2xi8>
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    func.call @rearranges(%v, %one) : (!six, index) -> ()
    func.call @computes(%v, %narrow, %one, %two) : (!six, vector<2x2xi8>, index, index) -> ()
    gpu.return
  }

  // Both start at row 1, column 2, and so run over an edge.
  func.func private @reads(%m: !table, %i: index, %j: index) {
    %pad = arith.constant -1 : i32
    %turned = vector.transfer_read %m[%i, %j], %pad {permutation_map = affine_map<(i, j) -> (j, i)>}
        : !table, vector<3x2xi32>
    %recut = vector.shape_cast %turned : vector<3x2xi32> to !six
    %recut_wanted = arith.constant dense<[[12, 22, 13], [23, -1, -1]]> : !six
    call @expect(%recut, %recut_wanted) : (!six, !six) -> ()

    %mask = arith.constant dense<[false, true, true]> : vector<3xi1>
    %column = vector.transfer_read %m[%i, %j], %pad, %mask {permutation_map = affine_map<(i, j) -> (0, i)>} : !table, !six
    %column_wanted = arith.constant dense<[[-1, 22, -1], [-1, 22, -1]]> : !six
    call @expect(%column, %column_wanted) : (!six, !six) -> ()
    return
  }

  func.func private @writes(%v: !six, %i: index) {
    %room = memref.alloca() : memref<3x2xi32>
    %zero = arith.constant 0 : index
    %blank = arith.constant dense<0> : vector<3x2xi32>
    vector.store %blank, %room[%zero, %zero] : memref<3x2xi32>, vector<3x2xi32>
    vector.transfer_write %v, %room[%i, %zero] {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (j, i)>}
        : !six, memref<3x2xi32>
    %all = vector.load %room[%zero, %zero] : memref<3x2xi32>, vector<3x2xi32>
    %recut = vector.shape_cast %all : vector<3x2xi32> to !six
    %wanted = arith.constant dense<[[0, 0, 1], [4, 2, 5]]> : !six
    call @expect(%recut, %wanted) : (!six, !six) -> ()
    return
  }

  gpu.func @transfers() kernel {
    %table = memref.get_global @table : !table
    %v = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : !six
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    func.call @reads(%table, %one, %two) : (!table, index, index) -> ()
    func.call @writes(%v, %one) : (!six, index) -> ()
    gpu.return
  }

  // The lanes that are left out must not win.
  func.func private @masked(%ints: vector<2xi8>, %mask: vector<2xi1>) {
    %most = vector.mask %mask { vector.reduction <maxsi>, %ints : vector<2xi8> into i8 } : vector<2xi1> -> i8
    %least = arith.constant -128 : i8
    %is_least = arith.cmpi eq, %most, %least : i8
    cf.assert %is_least, "wrong neutral value for maxsi"
    return
  }

  gpu.func @neutral_values() kernel {
    %ints = arith.constant dense<[-128, 5]> : vector<2xi8>
    %mask = arith.constant dense<[true, false]> : vector<2xi1>
    func.call @masked(%ints, %mask) : (vector<2xi8>, vector<2xi1>) -> ()
    gpu.return
  }
}
