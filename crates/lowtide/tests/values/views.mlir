!any = memref<?x?xi32, strided<[?, ?], offset: ?>>

gpu.module @views {
  // Each element is ten times its row plus its column.
  memref.global "private" constant @table : memref<3x4xi32> = dense<[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]>

  func.func private @holds(%view: !any, %i: index, %j: index, %wanted: i32) {
    %found = memref.load %view[%i, %j] : !any
    %same = arith.cmpi eq, %found, %wanted : i32
    cf.assert %same, "wrong element"
    return
  }

  func.func private @slice(%of: !any, %first: index, %step: index) -> !any {
    %slice = memref.subview %of[1, %first] [2, 2] [1, %step] : !any to memref<2x2xi32, strided<[?, ?], offset: ?>>
    %open = memref.cast %slice : memref<2x2xi32, strided<[?, ?], offset: ?>> to !any
    return %open : !any
  }

  gpu.func @strided() kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %back = arith.constant -2 : index
    %c13 = arith.constant 13 : i32
    %c21 = arith.constant 21 : i32
    %table = memref.get_global @table : memref<3x4xi32>
    %whole = memref.cast %table : memref<3x4xi32> to !any

    %backwards = func.call @slice(%whole, %c3, %back) : (!any, index, index) -> !any
    func.call @holds(%backwards, %c0, %c0, %c13) : (!any, index, index, i32) -> ()
    func.call @holds(%backwards, %c1, %c1, %c21) : (!any, index, index, i32) -> ()
    %turned = memref.transpose %whole (i, j) -> (j, i) : !any to !any
    func.call @holds(%turned, %c3, %c1, %c13) : (!any, index, index, i32) -> ()
    gpu.return
  }

  gpu.func @reshaped() kernel {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c21 = arith.constant 21 : i32
    %table = memref.get_global @table : memref<3x4xi32>
    %flat = memref.collapse_shape %table [[0, 1]] : memref<3x4xi32> into memref<12xi32>
    %wide = memref.expand_shape %flat [[0, 1]] output_shape [2, 6] : memref<12xi32> into memref<2x6xi32>
    %open = memref.cast %wide : memref<2x6xi32> to !any
    func.call @holds(%open, %c1, %c3, %c21) : (!any, index, index, i32) -> ()
    gpu.return
  }

  gpu.func @copied() kernel {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c22 = arith.constant 22 : i32
    %table = memref.get_global @table : memref<3x4xi32>
    %column = memref.subview %table[0, 2] [3, 1] [1, 1] : memref<3x4xi32> to memref<3x1xi32, strided<[4, 1], offset: 2>>
    %copy = memref.alloca() : memref<3x1xi32>
    memref.copy %column, %copy : memref<3x1xi32, strided<[4, 1], offset: 2>> to memref<3x1xi32>
    %open = memref.cast %copy : memref<3x1xi32> to !any
    func.call @holds(%open, %c2, %c0, %c22) : (!any, index, index, i32) -> ()
    gpu.return
  }
}
