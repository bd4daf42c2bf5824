gpu.module @control {
  func.func private @expect(%found: index, %wanted: index) {
    %same = arith.cmpi eq, %found, %wanted : index
    cf.assert %same, "wrong index"
    return
  }

  func.func private @sum_of_products(%n: index) -> index {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %sum = scf.parallel (%i, %j) = (%c1, %c1) to (%n, %n) step (%c1, %c1) init(%c0) -> index {
      %product = arith.muli %i, %j : index
      scf.reduce(%product : index) {
      ^bb0(%a: index, %b: index):
        %total = arith.addi %a, %b : index
        scf.reduce.return %total : index
      }
    }
    return %sum : index
  }

  func.func private @halvings(%n: index) -> index {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %steps, %left = scf.while (%x = %n, %count = %c0) : (index, index) -> (index, index) {
      %more = arith.cmpi ugt, %x, %c1 : index
      scf.condition(%more) %count, %x : index, index
    } do {
    ^bb0(%count: index, %x: index):
      %half = arith.shrui %x, %c1 : index
      %next = arith.addi %count, %c1 : index
      scf.yield %half, %next : index, index
    }
    return %steps : index
  }

  func.func private @choose(%n: index) -> index {
    %chosen = scf.index_switch %n -> index
    case 1 {
      %c10 = arith.constant 10 : index
      scf.yield %c10 : index
    }
    default {
      %other = scf.execute_region -> index {
        cf.br ^later
      ^last:
        scf.yield %defined_later : index
      ^later:
        %defined_later = arith.constant 20 : index
        cf.br ^last
      }
      scf.yield %other : index
    }
    return %chosen : index
  }

  gpu.func @loops() kernel {
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c36 = arith.constant 36 : index
    %sum = func.call @sum_of_products(%c4) : (index) -> index
    %steps = func.call @halvings(%c36) : (index) -> index
    func.call @expect(%sum, %c36) : (index, index) -> ()
    func.call @expect(%steps, %c5) : (index, index) -> ()
    gpu.return
  }

  gpu.func @switches() kernel {
    %c1 = arith.constant 1 : index
    %same_low_bits = arith.constant 0x100000001 : index
    %c10 = arith.constant 10 : index
    %c20 = arith.constant 20 : index
    %case = func.call @choose(%c1) : (index) -> index
    %default = func.call @choose(%same_low_bits) : (index) -> index
    func.call @expect(%case, %c10) : (index, index) -> ()
    func.call @expect(%default, %c20) : (index, index) -> ()
    gpu.return
  }
}
