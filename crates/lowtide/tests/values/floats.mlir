gpu.module @floats {
  func.func private @expect(%found: f32, %wanted: f32) {
    %found_bits = arith.bitcast %found : f32 to i32
    %wanted_bits = arith.bitcast %wanted : f32 to i32
    %same = arith.cmpi eq, %found_bits, %wanted_bits : i32
    cf.assert %same, "wrong float"
    return
  }

  func.func private @narrows(%x: f32, %e5m2: f32, %e4m3_unsigned_zero: f32, %e2m1: f32) {
    %a = arith.truncf %x : f32 to f8E5M2
    %b = arith.truncf %x : f32 to f8E4M3FNUZ
    %c = arith.truncf %x : f32 to f4E2M1FN
    %a_back = arith.extf %a : f8E5M2 to f32
    %b_back = arith.extf %b : f8E4M3FNUZ to f32
    %c_back = arith.extf %c : f4E2M1FN to f32
    call @expect(%a_back, %e5m2) : (f32, f32) -> ()
    call @expect(%b_back, %e4m3_unsigned_zero) : (f32, f32) -> ()
    call @expect(%c_back, %e2m1) : (f32, f32) -> ()
    return
  }

  func.func private @rounds(%x: f32, %down: f32, %up: f32, %inwards: f32, %away: f32) {
    %a = arith.truncf %x downward : f32 to f16
    %b = arith.truncf %x upward : f32 to f16
    %c = arith.truncf %x toward_zero : f32 to f16
    %d = arith.truncf %x to_nearest_away : f32 to f16
    %a_back = arith.extf %a : f16 to f32
    %b_back = arith.extf %b : f16 to f32
    %c_back = arith.extf %c : f16 to f32
    %d_back = arith.extf %d : f16 to f32
    call @expect(%a_back, %down) : (f32, f32) -> ()
    call @expect(%b_back, %up) : (f32, f32) -> ()
    call @expect(%c_back, %inwards) : (f32, f32) -> ()
    call @expect(%d_back, %away) : (f32, f32) -> ()
    return
  }

  gpu.func @small_formats() kernel {
    %zero = arith.constant 0.0 : f32
    %minus_zero = arith.constant -0.0 : f32
    %tiny = arith.constant -1.0e-10 : f32
    func.call @narrows(%tiny, %minus_zero, %zero, %minus_zero) : (f32, f32, f32, f32) -> ()

    // A tie in e5m2 and in e2m1, and exact in e4m3.
    %x = arith.constant 2.25 : f32
    %two = arith.constant 2.0 : f32
    func.call @narrows(%x, %two, %x, %two) : (f32, f32, f32, f32) -> ()

    // Subnormal in e2m1.
    %y = arith.constant 0.4 : f32
    %y_e5m2 = arith.constant 0.375 : f32
    %y_e4m3 = arith.constant 0.40625 : f32
    %half = arith.constant 0.5 : f32
    func.call @narrows(%y, %y_e5m2, %y_e4m3, %half) : (f32, f32, f32, f32) -> ()

    // Past the range of e2m1, which has neither infinity nor NaN.
    %z = arith.constant -200.0 : f32
    %z_rounded = arith.constant -192.0 : f32
    %lowest = arith.constant -6.0 : f32
    func.call @narrows(%z, %z_rounded, %z_rounded, %lowest) : (f32, f32, f32, f32) -> ()
    gpu.return
  }

  gpu.func @directions() kernel {
    %tie = arith.constant -2049.0 : f32
    %inner = arith.constant -2048.0 : f32
    %outer = arith.constant -2050.0 : f32
    func.call @rounds(%tie, %outer, %inner, %inner, %outer) : (f32, f32, f32, f32, f32) -> ()

    %large = arith.constant 1.0e6 : f32
    %largest = arith.constant 65504.0 : f32
    %infinity = arith.constant 0x7F800000 : f32
    func.call @rounds(%large, %largest, %infinity, %largest, %infinity) : (f32, f32, f32, f32, f32) -> ()
    gpu.return
  }
}
