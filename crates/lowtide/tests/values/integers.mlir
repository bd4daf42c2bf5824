gpu.module @integers {
  func.func private @expect(%found: i32, %wanted: i32) {
    %same = arith.cmpi eq, %found, %wanted : i32
    cf.assert %same, "wrong integer"
    return
  }

  func.func private @divides(%a: i32, %b: i32, %up: i32, %down: i32) {
    %ceil = arith.ceildivsi %a, %b : i32
    %floor = arith.floordivsi %a, %b : i32
    call @expect(%ceil, %up) : (i32, i32) -> ()
    call @expect(%floor, %down) : (i32, i32) -> ()
    return
  }

  func.func private @widens(%a: i32, %b: i32, %signed: i32, %unsigned: i32, %carry: i32, %quotient: i32) {
    %signed_low, %signed_high = arith.mulsi_extended %a, %b : i32
    %unsigned_low, %unsigned_high = arith.mului_extended %a, %b : i32
    %sum, %overflow = arith.addui_extended %a, %b : i32, i1
    %carried = arith.extui %overflow : i1 to i32
    %rounded_up = arith.ceildivui %a, %b : i32
    call @expect(%signed_high, %signed) : (i32, i32) -> ()
    call @expect(%unsigned_high, %unsigned) : (i32, i32) -> ()
    call @expect(%carried, %carry) : (i32, i32) -> ()
    call @expect(%rounded_up, %quotient) : (i32, i32) -> ()
    return
  }

  func.func private @raises(%base: i32, %power: i32, %wanted: i32) {
    %found = math.ipowi %base, %power : i32
    call @expect(%found, %wanted) : (i32, i32) -> ()
    return
  }

  gpu.func @rounding() kernel {
    %least = arith.constant -2147483648 : i32
    %most = arith.constant 2147483647 : i32
    %m7 = arith.constant -7 : i32
    %m4 = arith.constant -4 : i32
    %m3 = arith.constant -3 : i32
    %m2 = arith.constant -2 : i32
    %m1 = arith.constant -1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %c4 = arith.constant 4 : i32
    %c7 = arith.constant 7 : i32
    func.call @divides(%c7, %c2, %c4, %c3) : (i32, i32, i32, i32) -> ()
    func.call @divides(%m7, %c2, %m3, %m4) : (i32, i32, i32, i32) -> ()
    func.call @divides(%c7, %m2, %m3, %m4) : (i32, i32, i32, i32) -> ()
    func.call @divides(%m7, %m2, %c4, %c3) : (i32, i32, i32, i32) -> ()
    func.call @divides(%m4, %c2, %m2, %m2) : (i32, i32, i32, i32) -> ()
    func.call @divides(%least, %most, %m1, %m2) : (i32, i32, i32, i32) -> ()
    gpu.return
  }

  gpu.func @extended() kernel {
    %m1 = arith.constant -1 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %half = arith.constant 0x80000000 : i32
    func.call @widens(%m1, %c2, %m1, %c1, %c1, %half) : (i32, i32, i32, i32, i32, i32) -> ()
    gpu.return
  }

  gpu.func @powers() kernel {
    %m3 = arith.constant -3 : i32
    %m1 = arith.constant -1 : i32
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c5 = arith.constant 5 : i32
    %m243 = arith.constant -243 : i32
    func.call @raises(%m3, %c5, %m243) : (i32, i32, i32) -> ()
    func.call @raises(%c5, %c0, %c1) : (i32, i32, i32) -> ()
    func.call @raises(%c5, %m1, %c0) : (i32, i32, i32) -> ()
    func.call @raises(%m1, %m3, %m1) : (i32, i32, i32) -> ()
    gpu.return
  }
}
