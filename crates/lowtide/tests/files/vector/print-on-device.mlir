// lowtide opt %s --convert-gpu-to-nvvm --canonicalize
gpu.module @kernels {
  gpu.func @show(%tile: vector<2x1xf16>, %count: i8) kernel {
    vector.print str "100%: "
    vector.print %count : i8 punctuation <comma>
    vector.print %tile : vector<2x1xf16>
    gpu.return
  }
}
