// lowtide opt --mlir-print-debuginfo %s
#early = loc("model.py":3:1)
func.func @f(%x: f32 loc("x"(#early))) -> f32 {
  %y = arith.negf %x : f32 loc(#late)
  %z = arith.negf %y : f32 loc(fused<"tag">[#early, "model.py":5:2 to :9])
  return %z : f32
}
#late = loc(callsite(#early at "main.py":10:4))
