// lowtide run %s --kernel harmless --block 8 --arg=zeros --arg=5
// lowtide run %s --kernel summed --arg=zeros
// lowtide run %s --kernel branch --target gfx1100 --block 2
// lowtide run %s --kernel absent --block 2 --arg=zeros
// lowtide run %s --kernel overflow --block 3 --arg=zeros --arg=2147483646
!shared = memref<8xi32, #gpu.address_space<workgroup>>
!private = memref<2xi32, #gpu.address_space<private>>
gpu.module @undefined {
  // What was never written is read, moved and computed with, but never used.
  gpu.func @harmless(%out: memref<8xi32>, %count: index) workgroup(%tile: !shared, %copy: !shared) kernel {
    %thread = gpu.thread_id x
    %one = arith.constant 1 : i32
    %is_inside = arith.cmpi ult, %thread, %count : index
    scf.if %is_inside {
      memref.store %one, %tile[%thread] : !shared
    }
    %word = memref.load %tile[%thread] : !shared
    %quotient = arith.divsi %one, %word : i32
    memref.store %quotient, %copy[%thread] : !shared
    %again = memref.load %copy[%thread] : !shared
    %is_one = arith.cmpi eq, %again, %one : i32
    %both = arith.andi %is_inside, %is_one : i1
    scf.if %both {
      %chosen = arith.select %is_inside, %again, %one : i32
      memref.store %chosen, %out[%thread] : memref<8xi32>
    }
    gpu.return
  }

  // The report goes back to the first read, through memory and a call.
  gpu.func @summed(%out: memref<8xi32>) private(%sum: !private) kernel {
    %first = arith.constant 0 : index
    %second = arith.constant 1 : index
    %start = memref.load %sum[%second] : !private
    %more = func.call @twice(%start) : (i32) -> i32
    memref.store %more, %sum[%first] : !private
    %total = memref.load %sum[%first] : !private
    memref.store %total, %out[%first] : memref<8xi32>
    gpu.return
  }

  func.func private @twice(%x: i32) -> i32 {
    %y = arith.addi %x, %x : i32
    return %y : i32
  }

  gpu.func @branch() kernel {
    %flag = memref.alloca() : memref<i1>
    %is_set = memref.load %flag[] : memref<i1>
    scf.if %is_set {
      gpu.printf "set\n"
    }
    gpu.return
  }

  gpu.func @absent(%out: memref<8xi32>) kernel {
    %thread = gpu.thread_id x
    %mine = arith.index_cast %thread : index to i32
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %next, %valid = gpu.shuffle down %mine, %one, %width : i32
    memref.store %next, %out[%thread] : memref<8xi32>
    gpu.return
  }

  gpu.func @overflow(%out: memref<8xi32>, %large: i32) kernel {
    %thread = gpu.thread_id x
    %mine = arith.index_cast %thread : index to i32
    %sum = arith.addi %large, %mine overflow<nsw> : i32
    memref.store %sum, %out[%thread] : memref<8xi32>
    gpu.return
  }
}
