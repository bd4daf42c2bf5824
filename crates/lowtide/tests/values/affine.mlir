gpu.module @affine {
  func.func private @expect(%found: index, %wanted: index) {
    %same = arith.cmpi eq, %found, %wanted : index
    cf.assert %same, "wrong index"
    return
  }

  // Each division rounds as its name says, whether or not the divisor is a power of two.
  func.func private @divisions(%x: index, %wanted: vector<6xindex>) {
    %0 = affine.apply affine_map<(x) -> (x floordiv 3)>(%x)
    %1 = affine.apply affine_map<(x) -> (x ceildiv 3)>(%x)
    %2 = affine.apply affine_map<(x) -> (x mod 3)>(%x)
    %3 = affine.apply affine_map<(x) -> (x floordiv 4)>(%x)
    %4 = affine.apply affine_map<(x) -> (x ceildiv 4)>(%x)
    %5 = affine.apply affine_map<(x) -> (x mod 4)>(%x)
    %found = vector.from_elements %0, %1, %2, %3, %4, %5 : vector<6xindex>
    %same = arith.cmpi eq, %found, %wanted : vector<6xindex>
    %all = vector.reduction <and>, %same : vector<6xi1> into i1
    cf.assert %all, "wrong division"
    return
  }

  gpu.func @rounding() kernel {
    %seven = arith.constant 7 : index
    %of_seven = arith.constant dense<[2, 3, 1, 1, 2, 3]> : vector<6xindex>
    func.call @divisions(%seven, %of_seven) : (index, vector<6xindex>) -> ()
    %minus_seven = arith.constant -7 : index
    %of_minus_seven = arith.constant dense<[-3, -2, 2, -2, -1, 1]> : vector<6xindex>
    func.call @divisions(%minus_seven, %of_minus_seven) : (index, vector<6xindex>) -> ()
    %least = arith.constant -9223372036854775808 : index
    %of_least = arith.constant dense<[-3074457345618258603, -3074457345618258602, 1, -2305843009213693952, -2305843009213693952, 0]>
        : vector<6xindex>
    func.call @divisions(%least, %of_least) : (index, vector<6xindex>) -> ()
    gpu.return
  }

  func.func private @digits(%x: index, %size: index, %first: index, %second: index, %third: index) {
    %d:3 = affine.delinearize_index %x into (%size, 4) : index, index, index
    call @expect(%d#0, %first) : (index, index) -> ()
    call @expect(%d#1, %second) : (index, index) -> ()
    call @expect(%d#2, %third) : (index, index) -> ()
    %back = affine.linearize_index [%d#0, %d#1, %d#2] by (100, %size, 4) : index
    call @expect(%back, %x) : (index, index) -> ()
    return
  }

  gpu.func @mixed_radix() kernel {
    %minus_one = arith.constant -1 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c31 = arith.constant 31 : index
    func.call @digits(%c31, %c3, %c2, %c1, %c3) : (index, index, index, index, index) -> ()
    func.call @digits(%minus_one, %c3, %minus_one, %c2, %c3) : (index, index, index, index, index) -> ()
    gpu.return
  }

  // Adds up the multiples of 4 among 2, 4, ... below both `n` and 11.
  func.func private @sum_of_some(%low: index, %n: index) -> index {
    %zero = arith.constant 0 : index
    %sum = affine.for %i = max affine_map<()[low] -> (low, 2)>()[%low] to min affine_map<()[n] -> (n, 11)>()[%n] step 2
        iter_args(%so_far = %zero) -> index {
      %term = affine.if affine_set<(i) : (i mod 4 == 0, i >= 1)>(%i) -> index {
        affine.yield %i : index
      } else {
        affine.yield %zero : index
      }
      %next = arith.addi %so_far, %term : index
      affine.yield %next : index
    }
    return %sum : index
  }

  func.func private @greatest_negative(%n: index) -> index {
    %most = affine.parallel (%i, %j) = (1, 1) to (symbol(%n), 3) reduce ("maxs") -> i32 {
      %product = arith.muli %i, %j : index
      %narrow = arith.index_cast %product : index to i32
      %zero = arith.constant 0 : i32
      %negated = arith.subi %zero, %narrow : i32
      affine.yield %negated : i32
    }
    %wide = arith.index_cast %most : i32 to index
    return %wide : index
  }

  gpu.func @loops() kernel {
    %minus_one = arith.constant -1 : index
    %c3 = arith.constant 3 : index
    %c12 = arith.constant 12 : index
    %c99 = arith.constant 99 : index
    %sum = func.call @sum_of_some(%minus_one, %c99) : (index, index) -> index
    func.call @expect(%sum, %c12) : (index, index) -> ()
    %most = func.call @greatest_negative(%c3) : (index) -> index
    func.call @expect(%most, %minus_one) : (index, index) -> ()
    gpu.return
  }
}
