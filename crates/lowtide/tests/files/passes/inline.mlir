// lowtide opt %s --inline
func.func private @square(%x: i32) -> i32 {
  %0 = arith.muli %x, %x : i32
  return %0 : i32
}

func.func private @either(%flag: i1, %x: i32) -> i32 {
  cf.cond_br %flag, ^squared, ^plain
^squared:
  %0 = call @square(%x) : (i32) -> i32
  return %0 : i32
^plain:
  return %x : i32
}

func.func private @forever(%x: i32) -> i32 {
  %0 = call @square(%x) : (i32) -> i32
  %1 = call @forever(%0) : (i32) -> i32
  return %1 : i32
}

func.func private @apart(%x: i32) -> i32 attributes {no_inline} {
  return %x : i32
}

func.func @main(%flag: i1, %x: i32) -> i32 {
  %0 = call @either(%flag, %x) : (i1, i32) -> i32
  %1 = call @forever(%0) : (i32) -> i32
  // This region has room for only one block.
  %2 = scf.if %flag -> i32 {
    %3 = func.call @either(%flag, %1) : (i1, i32) -> i32
    scf.yield %3 : i32
  } else {
    %3 = func.call @apart(%1) : (i32) -> i32
    scf.yield %3 : i32
  }
  return %2 : i32
}
