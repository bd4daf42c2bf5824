// lowtide opt %s --loop-invariant-code-motion
func.func @nest(%m: memref<?xindex>, %n: index, %d: index, %flag: i1) {
  scf.for %i = %n to %n step %n {
    scf.for %j = %n to %n step %n {
      %four = arith.constant 4 : index
      %fixed = arith.divui %n, %four : index
      %may_trap = arith.divui %n, %d : index
      %row = arith.muli %i, %fixed : index
      %read = memref.load %m[%may_trap] : memref<?xindex>
      %at = arith.addi %row, %j : index
      scf.if %flag {
        %guarded = arith.muli %n, %n : index
        memref.store %read, %m[%guarded] : memref<?xindex>
      }
      memref.store %read, %m[%at] : memref<?xindex>
    }
  }
  return
}
