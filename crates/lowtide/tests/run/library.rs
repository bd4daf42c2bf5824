//! The functions of libdevice and ocml, NVVM's arithmetic, and intrinsics on integers of more than 64 bits.

use lowtide::{Argument, Launch, RunOptions, Source};

#[derive(Clone, Copy)]
struct Value(&'static str, u128);

fn single(value: f32) -> Value {
    Value("float", value.to_bits().into())
}

fn double(value: f64) -> Value {
    Value("double", value.to_bits().into())
}

fn word(value: i32) -> Value {
    Value("i32", (value as u32).into())
}

fn wide(value: i128) -> Value {
    Value("i128", value as u128)
}

/// The arguments come from memory, so that nothing is folded. `flag` is a last argument that must be a constant.
#[track_caller]
fn check(function: &str, arguments: &[Value], flag: &str, Value(result, wanted): Value) {
    let mut loads = String::new();
    let mut passed = Vec::new();
    for (number, Value(ty, _)) in arguments.iter().enumerate() {
        loads += &format!(
            "%p{number} = getelementptr i128, ptr %in, i32 {number}\n%v{number} = load {ty}, ptr %p{number}\n"
        );
        passed.push(format!("{ty} %v{number}"));
    }
    let mut types: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
    if let Some((ty, _)) = flag.split_once(' ') {
        types.push(ty);
        passed.push(flag.into());
    }
    let is_amd = function.starts_with("__ocml") || function.starts_with("llvm.amdgcn");
    let (convention, chip) = if is_amd { ("amdgpu_kernel", "gfx942") } else { ("ptx_kernel", "sm_90") };
    let text = format!(
        "declare {result} @{function}({})
         define {convention} void @k(ptr %in, ptr %out) {{
           {loads}%r = call {result} @{function}({})
           store {result} %r, ptr %out
           ret void
         }}",
        types.join(", "),
        passed.join(", ")
    );
    let mut input: Vec<_> = arguments.iter().flat_map(|argument| argument.1.to_le_bytes()).collect();
    let mut output = [0u8; 16];
    let mut buffers = [Argument::from(&mut input[..]), Argument::from(&mut output[..])];
    let options = RunOptions::new().target(chip.parse().unwrap());
    lowtide::run(&Source::new("k.ll", text), &Launch::new("k"), &mut buffers, &options)
        .unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(u128::from_le_bytes(output), wanted, "{function}");
}

#[test]
fn the_libraries_round_as_their_names_say() {
    let tiny = 1e-30;
    let rows: &[(&str, &[Value], Value)] = &[
        ("__nv_fadd_ru", &[single(1.0), single(tiny)], single(1f32.next_up())),
        ("__nv_fsub_rz", &[single(1.0), single(tiny)], single(1f32.next_down())),
        ("__nv_fdiv_rn", &[single(1.0), single(3.0)], single(1.0 / 3.0)),
        ("__nv_ddiv_ru", &[double(1.0), double(3.0)], double((1f64 / 3.0).next_up())),
        ("__nv_fmaf_ieee_rd", &[single(tiny), single(-tiny), single(1.0)], single(1f32.next_down())),
        ("__nv_dsqrt_rz", &[double(2.0)], double(2f64.sqrt().next_down())),
        ("__nv_frsqrt_rn", &[single(4.0)], single(0.5)),
        ("__nv_float2int_rd", &[single(-0.5)], word(-1)),
        ("__nv_float2int_rn", &[single(1e20)], word(i32::MAX)),
        ("__nv_int2float_rz", &[word(i32::MAX)], single(2147483520.0)),
        ("__nv_ull2double_rd", &[Value("i64", u64::MAX.into())], double(2f64.powi(64).next_down())),
        ("__nv_double2float_ru", &[double(1e-60)], single(f32::from_bits(1))),
        ("__ocml_mul_rtz_f32", &[single(1e30), single(1e30)], single(f32::MAX)),
        ("llvm.nvvm.add.rm.d", &[double(1.0), double(-1.0)], double(-0.0)),
        ("llvm.nvvm.f2i.rp.ftz", &[single(1e-40)], word(0)),
    ];
    rows.iter().for_each(|&(function, arguments, wanted)| check(function, arguments, "", wanted));
}

#[test]
fn other_library_functions_and_approximations() {
    let rows: &[(&str, &[Value], Value)] = &[
        ("__nv_nextafterf", &[single(1.0), single(0.0)], single(1f32.next_down())),
        ("__nv_nextafter", &[double(0.0), double(-1.0)], double(-5e-324)),
        ("__ocml_nextafter_f32", &[single(-1.0), single(-2.0)], single((-1f32).next_down())),
        ("__nv_ilogbf", &[single(10.0)], word(3)),
        ("__nv_signbitd", &[double(-0.0)], word(1)),
        ("__nv_norm3df", &[single(2.0), single(3.0), single(6.0)], single(7.0)),
        ("__nv_normcdfinvf", &[single(0.975)], single(1.959_964_4)),
        ("__nv_saturatef", &[single(f32::NAN)], single(0.0)),
        ("__nv_ffs", &[word(0)], word(0)),
        ("__nv_ffs", &[word(8)], word(4)),
        ("__nv_mulhi", &[word(-1), word(5)], word(-1)),
        ("__nv_umulhi", &[word(-1), word(5)], word(4)),
        ("__nv_byte_perm", &[word(0x0302_0100), word(0x0706_0504), word(0x70C1)], word(0x0700_0401)),
        ("__nv_hiloint2double", &[word(0x3FF0_0000), word(0)], double(1.0)),
        ("llvm.nvvm.div.full", &[single(1.0), single(4.0)], single(0.25)),
        ("llvm.nvvm.div.approx.ftz.f", &[single(1e-30), single(-1e10)], single(-0.0)),
        ("llvm.nvvm.ex2.approx.f32", &[single(-140.0)], single(f32::from_bits(1 << 9))),
        ("llvm.nvvm.ex2.approx.ftz.f32", &[single(-140.0)], single(0.0)),
        ("llvm.nvvm.rsqrt.approx.d", &[double(16.0)], double(0.25)),
        ("llvm.nvvm.fmax.xorsign.abs.f", &[single(-1.0), single(2.0)], single(-2.0)),
        ("llvm.nvvm.add.rn.sat.f", &[single(0.75), single(0.5)], single(1.0)),
    ];
    rows.iter().for_each(|&(function, arguments, wanted)| check(function, arguments, "", wanted));
}

#[test]
fn wide_integers_agree_with_rusts() {
    let samples = [0, 1, -1, 77, i128::MIN, i128::MAX, 0x0123_4567_89AB_CDEF_0F1E_2D3C << 13];
    for (a, b) in samples.into_iter().zip(samples.into_iter().cycle().skip(4)) {
        let one =
            |name: &str, flag, wanted| check(&format!("llvm.{name}.i128"), &[wide(a)], flag, wide(wanted));
        one("ctlz", "i1 false", a.leading_zeros().into());
        one("cttz", "i1 false", a.trailing_zeros().into());
        one("abs", "i1 false", a.wrapping_abs());
        one("ctpop", "", a.count_ones().into());
        one("bswap", "", a.swap_bytes());
        one("bitreverse", "", a.reverse_bits());
        check("llvm.fshl.i128", &[wide(a), wide(a), wide(200)], "", wide(a.rotate_left(200)));
        check("llvm.fshr.i128", &[wide(a), wide(b), wide(127)], "", wide(a << 1 | i128::from(b < 0)));
        let two =
            |name: &str, wanted| check(&format!("llvm.{name}.i128"), &[wide(a), wide(b)], "", wide(wanted));
        two("sadd.sat", a.saturating_add(b));
        two("ssub.sat", a.saturating_sub(b));
        two("uadd.sat", (a as u128).saturating_add(b as u128) as i128);
        two("usub.sat", (a as u128).saturating_sub(b as u128) as i128);
        two("smin", a.min(b));
    }
    for a in [3, -3, 1 << 70] {
        let body = format!(
            "%one = arith.constant 1 : i32
             %count = arith.addi %t, %one : i32
             %factor = arith.extui %count : i32 to i72
             %a = arith.constant {a} : i72
             %both = \"llvm.intr.smul.with.overflow\"(%a, %factor) : (i72, i72) -> !llvm.struct<(i72, i1)>
             %flag = llvm.extractvalue %both[1] : !llvm.struct<(i72, i1)>
             %r = arith.extui %flag : i1 to i32"
        );
        crate::assert_per_thread("sm_90", 3, &body, |thread| {
            i32::from(a * i128::from(thread + 1) >= 1 << 71)
        });
    }
}

#[test]
fn bessel_functions_take_any_order() {
    check("__nv_jnf", &[word(2), single(1.0)], "", single(0.114_903_49));
    check("__nv_ynf", &[word(2), single(1.0)], "", single(-1.650_682_6));
    check("__nv_jn", &[word(-1), double(1.0)], "", double(f64::NAN));
}

#[test]
fn remquo_gives_the_sign_and_the_low_bits_of_the_quotient() {
    let text = "declare double @__nv_remquo(double, double, ptr)
        define ptx_kernel void @k(double %x, ptr %remainder, ptr %quotient) {
          %r = call double @__nv_remquo(double %x, double 2.0, ptr %quotient)
          store double %r, ptr %remainder
          ret void
        }";
    let mut remainder = [0f64];
    let mut quotient = [0i32];
    let mut arguments = [Argument::from(-21.5), (&mut remainder[..]).into(), (&mut quotient[..]).into()];
    lowtide::run(&Source::new("k.ll", text), &Launch::new("k"), &mut arguments, &RunOptions::new()).unwrap();
    assert_eq!((remainder, quotient), ([0.5], [-3]));
}

#[test]
fn amd_takes_floats_and_words_apart() {
    let amd = |name: &str, arguments: &[Value], result| {
        check(&format!("llvm.amdgcn.{name}"), arguments, "", result)
    };
    amd("fract.f32", &[single(-1.25)], single(0.75));
    amd("fract.f32", &[single(-1e-20)], single(1f32.next_down()));
    amd("frexp.mant.f64", &[double(-12.0)], double(-0.75));
    amd("frexp.exp.i32.f32", &[single(0.125)], word(-2));
    amd("frexp.exp.i32.f32", &[single(f32::INFINITY)], word(0));
    amd("class.f32", &[single(-0.0), word(1 << 5)], Value("i1", 1));
    amd("ubfe.i32", &[word(0xAB0), word(36), word(8)], word(0xAB));
    amd("sbfe.i32", &[word(0xAB0), word(4), word(8)], word(-0x55));
    amd("sbfe.i32", &[word(-1), word(4), word(32)], word(0));
    amd("alignbit", &[word(0x12), word(0x3400_0000), word(56)], word(0x1234));
    amd("mul.i24.i32", &[word(0x1FF_FFFE), word(3)], word(-6));
    amd("mul.u24.i32", &[word(0x100_0002), word(3)], word(6));
    // These are what LLVM folds the calls to.
    for (x, segment, bits) in [
        (1.0, 0, 0x3FE45F306DC9C882),
        (1e30, 2, 0x367993C439041FE5),
        (1e290, 1, 0xBCA93DD63F5F2F8),
        (1e308, 2, 0x4B2EA6BFB5FB11F),
    ] {
        amd("trig.preop.f64", &[double(x), word(segment)], Value("double", bits));
    }
}
