// lowtide opt %s --canonicalize
func.func private @use(i32)

func.func @arithmetic(%x: i32, %i: index, %narrow: i8) -> (i32, i1, index, i64, f32, i8) {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  %a = arith.addi %one, %x : i32
  %b = arith.addi %a, %two : i32
  %unused = arith.muli %b, %b : i32
  %less = arith.cmpi slt, %two, %b : i32
  %wide = arith.index_cast %i : index to i64
  %back = arith.index_cast %wide : i64 to index
  %half = arith.extsi %narrow : i8 to i16
  %long = arith.extsi %half : i16 to i64
  %nine = arith.constant 9.0 : f32
  %root = math.sqrt %nine : f32
  %again = arith.trunci %half : i16 to i8
  return %b, %less, %back, %long, %root, %again : i32, i1, index, i64, f32, i8
}

// An index may have more than 32 bits, so this pair of casts stays.
func.func @lossy_casts(%i: index) -> index {
  %narrow = arith.index_cast %i : index to i32
  %back = arith.index_cast %narrow : i32 to index
  return %back : index
}

func.func @regions(%x: i32, %y: i32, %flag: i1, %n: index) -> (i32, i32, i32) {
  %true = arith.constant true
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.if %true {
    func.call @use(%x) : (i32) -> ()
  } else {
    func.call @use(%y) : (i32) -> ()
  }
  %either = scf.if %flag -> i32 {
    scf.yield %x : i32
  } else {
    scf.yield %y : i32
  }
  %once = scf.for %i = %c0 to %c1 step %c1 iter_args(%a = %x) -> i32 {
    %next = arith.muli %a, %y : i32
    scf.yield %next : i32
  }
  scf.for %i = %c1 to %c0 step %c1 {
    func.call @use(%y) : (i32) -> ()
  }
  %same, %sum = scf.for %i = %c0 to %n step %c1 iter_args(%a = %either, %b = %once) -> (i32, i32) {
    %next = arith.addi %a, %b : i32
    scf.yield %a, %next : i32, i32
  }
  %case = scf.index_switch %c1 -> i32
  case 1 {
    scf.yield %y : i32
  }
  default {
    scf.yield %x : i32
  }
  return %same, %sum, %case : i32, i32, i32
}

func.func @blocks(%x: i32, %flag: i1) {
  %false = arith.constant false
  cf.cond_br %false, ^never, ^next(%x : i32)
^never:
  call @use(%x) : (i32) -> ()
  cf.br ^next(%x : i32)
^next(%y: i32):
  cf.cond_br %flag, ^empty, ^work
^empty:
  cf.br ^end(%x : i32)
^work:
  call @use(%y) : (i32) -> ()
  cf.br ^end(%y : i32)
^end(%ignored: i32):
  return
}

func.func @buffers(%x: f32) -> (index, f32) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %buffer = memref.alloc(%c8) : memref<?xf32>
  memref.store %x, %buffer[%c0] : memref<?xf32>
  %size = memref.dim %buffer, %c0 : memref<?xf32>
  %first = memref.load %buffer[%c0] : memref<?xf32>
  return %size, %first : index, f32
}

func.func @views(%m: memref<8x8xf32>, %i: index) -> f32 {
  %c2 = arith.constant 2 : index
  %hidden = memref.cast %m : memref<8x8xf32> to memref<?x?xf32>
  %row = memref.subview %hidden[%c2, 0] [1, %c2] [1, 1] : memref<?x?xf32> to memref<?xf32, strided<[1], offset: ?>>
  %x = memref.load %row[%i] : memref<?xf32, strided<[1], offset: ?>>
  return %x : f32
}
