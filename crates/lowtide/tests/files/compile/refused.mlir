// lowtide compile %s --target gfx942 --module heap -o -
// lowtide compile %s --target sm_90 --module too_much_shared -o -
// lowtide compile %s --target gfx942 --module other_vendor -o -
// lowtide compile %s --target sm_90 --module undefined -o -
// lowtide compile %s --target sm_90 --module undefined --bare-pointers -o -
// lowtide compile %s --target sm_90 --module absent -o -
// lowtide compile %s --target gfx942 --module wide_floats -o -
// lowtide compile %s --target gfx924 -o -
gpu.module @heap {
  gpu.func @allocates(%size: index) kernel {
    %buffer = memref.alloc(%size) : memref<?xindex>
    memref.store %size, %buffer[%size] : memref<?xindex>
    gpu.return
  }
}
gpu.module @too_much_shared {
  gpu.func @fills(%at: index) workgroup(%tile: memref<8192xindex, #gpu.address_space<workgroup>>) kernel {
    memref.store %at, %tile[%at] : memref<8192xindex, #gpu.address_space<workgroup>>
    gpu.return
  }
}
gpu.module @other_vendor {
  gpu.func @waits() kernel {
    nvvm.barrier0
    gpu.return
  }
}
gpu.module @wide_floats {
  gpu.func @squares(%data: memref<f128>) kernel {
    %x = memref.load %data[] : memref<f128>
    %y = arith.mulf %x, %x : f128
    memref.store %y, %data[] : memref<f128>
    gpu.return
  }
}
gpu.module @undefined {
  func.func private @elsewhere()
  gpu.func @calls(%data: memref<?xf32>) kernel {
    func.call @elsewhere() : () -> ()
    gpu.return
  }
}
