mod accuracy;
mod machine;
mod references;

use accuracy::{error, random};
use fastrand::Rng;
use lowtide_targets::llvm::FastMath;
use machine::{Program, decode, encode};

use super::{divide, function, library};
use crate::Ty::{B1, B16, B32, B64};
use crate::{Format, Op, Ty};

const CHIPS: [&str; 2] = ["sm_90", "gfx942"];
const FORMATS: [Format; 4] = [Format::F16, Format::BF16, Format::F32, Format::F64];

fn special_values(format: Format) -> Vec<f64> {
    let normal = 1 << format.lane().mantissa_bits();
    let [one, infinity] = [1.0, f64::INFINITY].map(|number| encode(format, number));
    let ends = [1, normal - 1, normal, one - 1, one + 1, one - normal - 1, infinity - 1];
    // Of all `f32` and of all `f64`, these are the closest to a multiple of π / 2.
    let hardest = [16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)];
    let numbers = [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN, hardest[0], hardest[1]];
    let sizes = ends.into_iter().chain(numbers.map(|number| encode(format, number)));
    sizes.flat_map(|bits| [decode(format, bits), -decode(format, bits)]).collect()
}

fn inputs(format: Format) -> Vec<f64> {
    let mut rng = Rng::with_seed(2);
    special_values(format).into_iter().chain((0..40).map(|_| random(&mut rng, format))).collect()
}

fn for_each_kind(check: impl Fn(&str, Format)) {
    CHIPS.into_iter().for_each(|chip| FORMATS.into_iter().for_each(|format| check(chip, format)));
}

fn program(chip: &str, name: &str, format: Format, arguments: &[Ty], flags: FastMath) -> Program {
    Program::new(chip, arguments, |b, x| function(b, name, format, x, flags)).unwrap()
}

#[test]
fn further_results_and_integers_are_those_of_c() {
    for_each_kind(|chip, format| {
        let of = |name, arity| program(chip, name, format, &vec![format.ty(); arity], FastMath::NONE);
        let [frexp, ilogb, signbit, modf, sincos, cos] =
            ["frexp", "ilogb", "signbit", "modf", "sincos", "cos"].map(|name| of(name, 1));
        let tests = ["isnan", "isinf", "isfinite"].map(|name| of(name, 1));
        let [remquo, nextafter] = ["remquo", "nextafter"].map(|name| of(name, 2));
        let inputs = inputs(format);
        for (&x, &y) in inputs.iter().zip(inputs.iter().rev()) {
            let bits = [x, y].map(|number| encode(format, number));
            let context = format!("{x:?} and {y:?} in {format:?}");
            assert_eq!(frexp.once(&bits)[1] as i32, libm::frexp(x).1, "{context}");
            assert_eq!(ilogb.once(&bits)[0] as i32, libm::ilogb(x), "{context}");
            assert_eq!(signbit.once(&bits)[0] != 0, bits[0] & format.sign() != 0, "{context}");
            assert_eq!(error(format, decode(format, modf.once(&bits)[1]), x.trunc()), 0.0, "{context}");
            assert_eq!(sincos.once(&bits)[1], cos.once(&bits)[0], "{context}");
            let classes = tests.each_ref().map(|test| test.once(&bits)[0] == 1);
            assert_eq!(classes, [x.is_nan(), x.is_infinite(), x.is_finite()], "{context}");
            assert_eq!(remquo.once(&bits)[1] as i32, libm::remquo(x, y).1 % 8, "{context}");

            let next = nextafter.once(&bits)[0];
            let rank = |bits: u64| {
                if bits & format.sign() == 0 { bits as i64 } else { -((bits ^ format.sign()) as i64) }
            };
            match y.partial_cmp(&x) {
                Some(way) => assert_eq!(rank(next) - rank(bits[0]), way as i64, "{context}"),
                None => assert!(decode(format, next).is_nan(), "{context}"),
            }
        }
    });
}

#[test]
fn whole_powers_are_right_whether_constant_or_not() {
    let powers = [0, 1, 2, 3, -1, -2, 7, -23, 130, -150, 277, -1074, 2097, (1 << 24) + 1, i32::MIN, i32::MAX];
    type Reference = fn(f64, i32) -> f64;
    let rows: [(&str, f64, Reference); 2] =
        [("ldexp", 0.5, libm::ldexp), ("powi", 2.0, |x, n| pxfm::f_pow(x, n.into()))];
    for_each_kind(|chip, format| {
        for (name, limit, reference) in rows {
            let [word, long] =
                [B32, B64].map(|ty| program(chip, name, format, &[format.ty(), ty], FastMath::NONE));
            for power in powers {
                let constant = Program::new(chip, &[format.ty()], |b, x| {
                    let power = b.word(power as u32);
                    function(b, name, format, &[x[0], power], FastMath::NONE)
                });
                let programs = [(&word, B32), (&long, B64), (&constant.unwrap(), B32)];
                for (x, (program, ty)) in inputs(format).into_iter().zip(programs.into_iter().cycle()) {
                    let got = decode(format, program.once(&[encode(format, x), power as u64 & ty.mask()])[0]);
                    assert!(
                        error(format, got, reference(x, power)) <= limit,
                        "{name}({x:?}, {power}) is {got:?} in {format:?}"
                    );
                }
            }
        }
    });
}

#[test]
fn results_that_a_number_holds_are_exact() {
    for chip in CHIPS {
        for format in [Format::F32, Format::F64] {
            let [pow, cbrt, log2, exp2] = [("pow", 2), ("cbrt", 1), ("log2", 1), ("exp2", 1)]
                .map(|(name, arity)| program(chip, name, format, &vec![format.ty(); arity], FastMath::NONE));
            let of = |program: &Program, x: f64, y: f64| {
                decode(format, program.once(&[x, y].map(|x| encode(format, x)))[0])
            };
            for base in (-20..=20).map(f64::from) {
                (1..=5).for_each(|power| assert_eq!(of(&pow, base, power.into()), base.powi(power)));
                assert_eq!(of(&cbrt, base.powi(3), 0.0), base);
                assert_eq!(of(&exp2, base, 0.0), base.exp2());
                assert_eq!(of(&log2, base.exp2(), 0.0), base);
            }
        }
    }
}

#[test]
fn approximate_functions_are_close() {
    let names = ["exp", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "sqrt", "pow"];
    for_each_kind(|chip, format| {
        for reference in references::REFERENCES.iter().filter(|reference| names.contains(&reference.name)) {
            let program =
                program(chip, reference.name, format, &[format.ty(); 2][..reference.arity], FastMath::AFN);
            for x in [0.0, decode(format, 5), 0.3, 1.0, -1.25, 3.0] {
                let bits = [x, 3.0].map(|number| encode(format, number));
                let expected = (reference.value)(&bits.map(|bits| decode(format, bits)));
                let got = decode(format, program.once(&bits)[0]);
                let is_close = error(format, got, expected) < 8.0 || (got - expected).abs() < 1e-6;
                assert!(is_close, "{}({x}) is {got} in {format:?}", reference.name);
            }
        }
    });
}

#[test]
fn a_division_is_inexact_only_if_its_flags_allow() {
    let quotient = |flags, divisor: Option<f64>| {
        let mut op = None;
        let program = Program::new("sm_90", &[B32; 2], |b, x| {
            let divisor = divisor.map_or(x[1], |divisor| b.real(Format::F32, divisor));
            let quotient = divide(b, Format::F32, x[0], divisor, flags);
            op = Some(b.op(quotient));
            Some([quotient][..].into())
        });
        let is_division = matches!(op, Some(Op::Float(crate::Math::Div, ..)));
        (is_division, decode(Format::F32, program.unwrap().once(&[6, 2])[0]))
    };
    assert_eq!(quotient(FastMath::NONE, None), (true, 3.0));
    assert_eq!(quotient(FastMath::ARCP, None), (true, 3.0));
    assert_eq!(quotient(FastMath::AFN, None), (false, 3.0));
    assert!(quotient(FastMath::NONE, Some(3.0)).0);
    assert_eq!(quotient(FastMath::ARCP, Some(3.0)), (false, decode(Format::F32, 2)));
    assert!(quotient(FastMath::ARCP, Some(3e38)).0);
}

#[test]
fn symbols_give_and_store_what_their_libraries_do() {
    let single = |number: f64| (B32, encode(Format::F32, number));
    let double = |number: f64| (B64, number.to_bits());
    let word = |number: i32| (B32, u64::from(number as u32));
    let long = |number: i64| (B64, number as u64);
    type Words<'w> = &'w [(Ty, u64)];
    let calls: &[(&str, Words<'_>, Words<'_>)] = &[
        ("__nv_exp2f", &[single(3.0)], &[single(8.0)]),
        ("__nv_erf", &[double(9.0)], &[double(1.0)]),
        ("__nv_fast_powf", &[single(4.0), single(0.5)], &[single(2.0)]),
        ("__nv_fast_fdividef", &[single(4.0), single(0.5)], &[single(8.0)]),
        ("__nv_isinfd", &[double(f64::INFINITY)], &[word(1)]),
        ("__nv_finitef", &[single(f64::NAN)], &[word(0)]),
        ("__nv_powif", &[single(-2.0), word(5)], &[single(-32.0)]),
        ("__nv_sincosf", &[single(0.0), long(16), long(32)], &[long(16), single(0.0), long(32), single(1.0)]),
        ("__nv_modf", &[double(2.5), long(16)], &[double(0.5), long(16), double(2.0)]),
        ("__nv_llroundf", &[single(-2.5)], &[long(-3)]),
        ("__nv_float2int_ru", &[single(2.25)], &[word(3)]),
        ("__nv_drcp_rn", &[double(4.0)], &[double(0.25)]),
        ("__nv_fmaf_rn", &[single(2.0), single(3.0), single(1.0)], &[single(7.0)]),
        ("__nv_llabs", &[long(-5)], &[long(5)]),
        ("__nv_clzll", &[long(1)], &[word(63)]),
        ("__nv_ffs", &[word(8)], &[word(4)]),
        ("__nv_ffsll", &[long(0)], &[word(0)]),
        ("__nv_mul64hi", &[long(-1), long(1)], &[long(-1)]),
        ("__nv_umulhi", &[word(-1), word(4)], &[word(3)]),
        ("__nv_mul24", &[word(0x1FF_FFFF), word(3)], &[word(-3)]),
        ("__nv_rhadd", &[word(i32::MAX), word(i32::MAX - 1)], &[word(i32::MAX)]),
        ("__nv_hadd", &[word(-3), word(0)], &[word(-2)]),
        ("__nv_usad", &[word(1), word(-1), word(3)], &[word(1)]),
        ("__nv_byte_perm", &[word(0x3322_1100), word(0x7766_5544), word(0x61F4)], &[word(0x6611_7744)]),
        ("__nv_hiloint2double", &[word(0x3FF0_0000), word(0)], &[double(1.0)]),
        ("__ocml_log2_f64", &[double(8.0)], &[double(3.0)]),
        ("__ocml_sqrt_2f16", &[word(0x4400_3C00)], &[word(0x4000_3C00)]),
        ("__ocml_frexp_f32", &[single(8.0), long(16)], &[single(0.5), long(16), word(4)]),
        ("__ocml_sincos_f16", &[(B16, 0), long(16)], &[(B16, 0), long(16), (B16, 0x3C00)]),
    ];
    let bits = |words: Words<'_>| words.iter().map(|word| word.1).collect::<Vec<_>>();
    for &(symbol, arguments, results) in calls {
        let chip = CHIPS[usize::from(symbol.starts_with("__ocml"))];
        let types: Vec<_> = arguments.iter().map(|word| word.0).collect();
        let of = |types: &[Ty]| Program::new(chip, types, |b, x| library(b, symbol, x));
        assert_eq!(of(&types).expect(symbol).once(&bits(arguments)), bits(results), "{symbol}");

        // Other arguments are refused.
        assert!(
            of(&[]).is_none() && of(&types[1..]).is_none() && of(&[&types[..], &[B32]].concat()).is_none()
        );
        for position in 0..types.len() {
            let mut others = types.clone();
            others[position] = B1;
            assert!(of(&others).is_none(), "{symbol}");
        }
        let mut others = types.clone();
        others[0] = if types[0] == B64 { B32 } else { B64 };
        assert!(of(&others).is_none(), "{symbol}");
    }
}
