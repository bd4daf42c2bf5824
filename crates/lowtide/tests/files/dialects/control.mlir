// lowtide opt %s
// lowtide opt %s --mlir-print-op-generic
func.func @scalars(%i: index, %x: f32, %v: vector<4xf16>, %n: i32) {
  %poison = ub.poison : vector<4xf16>
  %four = index.constant -4
  %yes = index.bool.constant true
  %sum = index.add %i, %four
  %less = index.cmp ult(%i, %sum)
  %narrow = index.castu %sum : index to i16
  %bits = index.sizeof
  %exp = math.exp %v fastmath<afn> : vector<4xf16>
  %angle = math.atan2 %x, %x : f32
  %power = math.fpowi %x, %n : f32, i32
  %fused = math.fma %x, %x, %x : f32
  %s, %c = math.sincos %x : f32
  %clamped = math.clampf %x to [%s, %c] : f32
  %nan = math.isnan %v : vector<4xf16>
  %ones = math.ctpop %n : i32
  return
}

func.func @branches(%flag: i1, %n: i32) {
  cf.assert %flag, "must \"hold\""
  cf.switch %n : i32, [default: ^count(%n : i32), -1: ^done, 2: ^count(%n : i32)]
^count(%left: i32):
  cf.cond_br %flag weights([9, 1]), ^count(%left : i32), ^done
^done:
  cf.switch %n : i32, [default: ^never]
^never:
  ub.unreachable
}

func.func @regions(%flag: i1, %i: index, %n: i32, %x: f32) {
  %sum = scf.for unsigned %k = %n to %n step %n iter_args(%acc = %x) -> f32 : i32 {
    scf.yield %acc : f32
  } {unroll}
  scf.if %flag {
    scf.for %k = %i to %i step %i {
    }
  }
  %either = scf.if %flag -> i32 {
    scf.yield %n : i32
  } else {
    scf.yield %n : i32
  }
  %last = scf.while (%now = %n) : (i32) -> i32 {
    scf.condition(%flag) %now : i32
  } do {
  ^bb0(%next: i32):
    scf.yield %next : i32
  }
  %once = scf.execute_region -> i32 no_inline {
    cf.br ^end
  ^end:
    scf.yield %n : i32
  }
  %chosen = scf.index_switch %i -> f32
  case 3 {
    scf.yield %sum : f32
  }
  default {
    scf.yield %x : f32
  }
  %total = scf.parallel (%a, %b) = (%i, %i) to (%i, %i) step (%i, %i) init (%x) -> f32 {
    scf.reduce(%x : f32) {
    ^bb0(%lhs: f32, %rhs: f32):
      scf.reduce.return %lhs : f32
    }
  }
  scf.forall (%a, %b) in (%i, 4) {
  } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
  scf.forall (%a) = (1) to (%i) step (2) {
  }
  return
}
