//! PTX as a module and inline: what it computes, and what is refused.

use lowtide::{Argument, ErrorKind, Launch, Result, RunOptions, Source};

use crate::assert_per_thread;

const SUMS: &str = include_str!("prefix_sums.ptx");

fn run(text: &str) -> Result<Vec<u32>> {
    let mut words: Vec<u32> = (0..64).collect();
    let launch = Launch::new("k").block([64, 1, 1]);
    let options = RunOptions::new().max_steps(200_000);
    lowtide::run(&Source::new("k.ptx", text), &launch, &mut [Argument::from(&mut words[..])], &options)?;
    Ok(words)
}

#[test]
fn a_module_runs_with_its_loops_calls_and_shared_memory() {
    let wanted: Vec<u32> = (0..64).map(|thread| (0..thread).sum()).collect();
    assert_eq!(run(SUMS).unwrap(), wanted);
    for line_end in ["\r\n", "\r"] {
        assert_eq!(run(&SUMS.replace('\n', line_end)).unwrap(), wanted);
    }
}

#[test]
fn a_report_names_the_lines_of_loc_directives() {
    let error = run(&SUMS.replace("bar.sync 0;", "")).unwrap_err().to_string();
    assert!(["data race", "sums.cu:7", "sums.cu:9"].iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn an_instruction_that_is_not_modelled_is_named_when_it_is_reached() {
    let guarded =
        |guard: &str| run(&SUMS.replace("end:", &format!("end: {guard} suq.width.b32 %r6, [%rd0];")));
    let error = guarded("@%done").unwrap_err().to_string();
    assert!(error.contains("suq.width.b32"), "{error}");
    assert!(guarded("@!%done").is_ok());
}

#[test]
fn an_address_of_32_bits_wraps_round() {
    let text = ".version 8.0\n.target sm_70
        .entry k(.param .u64 out) { .shared .b32 tile[64]; .reg .b32 %t, %at; .reg .b64 %out;
          ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %at, tile; mad.lo.u32 %at, %t, 4, %at;
          st.shared.b32 [%at], 7; mad.wide.u32 %out, %t, 4, %out; sub.u32 %at, %at, 4096;
          ld.shared.b32 %t, [%at+4096]; st.global.b32 [%out], %t; ret; }";
    assert_eq!(run(text).unwrap(), [7; 64]);
}

#[test]
fn each_kernel_has_its_own_names() {
    let kernel = |name: &str, variable: &str| {
        format!(
            ".entry {name}(.param .u64 out) {{ .shared .b32 {variable}[64]; .reg .b32 %t, %at; .reg .b64 %out;
               ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %at, {variable}; mad.lo.u32 %at, %t, 4, %at;
               st.shared.b32 [%at], 7; mad.wide.u32 %out, %t, 4, %out;
               ld.shared.b32 %t, [%at]; st.global.b32 [%out], %t; ret; }}"
        )
    };
    let module = |parts: [&str; 2]| run(&format!(".version 8.0\n.target sm_80\n{}", parts.concat()));
    assert_eq!(module([&kernel("other", "tile"), &kernel("k", "tile")]).unwrap(), [7; 64]);
    assert_eq!(module([".shared .b8 tile;", &kernel("k", "tile")]).unwrap(), [7; 64]);
    assert_eq!(module(["", &kernel("k", "k")]).unwrap(), [7; 64]);
    for earlier in [".global .b32 k;", &kernel("k", "other")] {
        let error = module([earlier, &kernel("k", "tile")]).unwrap_err().to_string();
        assert!(error.contains("this name is taken"), "{error}");
    }
    let error = module(["", &kernel("k", "tile").replace("%tid.x", "%typo")]).unwrap_err().to_string();
    assert!(error.contains("'%typo' is not declared"), "{error}");
}

#[test]
fn nesting_and_parameters_have_limits() {
    let nested = SUMS.replace("end:", &format!("end: {}{}", "{".repeat(100_000), "}".repeat(100_000)));
    let error = run(&nested).unwrap_err().to_string();
    assert!(error.contains("64"), "{error:.300}");
    let error = run(&SUMS.replace(".u64 words", ".b8 words[40000]")).unwrap_err().to_string();
    assert!(error.contains("32764"), "{error}");
    let tables = format!(
        "table: .branchtargets {}end; {} end:",
        "end, ".repeat(999),
        "brx.idx %r1, table;".repeat(66)
    );
    let error = run(&SUMS.replace("end:", &tables)).unwrap_err().to_string();
    assert!(error.contains("65536"), "{error:.300}");
}

#[test]
fn a_branch_takes_its_label_from_a_table() {
    let text = "{ .reg .pred inside; table: .branchtargets two, one, two; setp.lt.u32 inside, $1, 3; mov.b32 $0, 0; \
                @inside brx.idx $1, table; add.s32 $0, $0, 100; one: add.s32 $0, $0, 10; two: add.s32 $0, $0, 1; }";
    let body = format!(r#"%r = llvm.inline_asm "{text}", "=r,r" %t : (i32) -> i32"#);
    assert_per_thread("sm_80", 5, &body, |t| [1, 11, 1, 111, 111][t as usize]);
}

#[test]
fn no_lost_or_swapped_word_is_a_bug() {
    let words: Vec<_> = SUMS.split_inclusive([' ', '\n', '.']).filter(|word| *word != " ").collect();
    for at in 0..words.len() {
        for other in ["", words[(at * 7 + 3) % words.len()], words[(at * 31 + 11) % words.len()]] {
            let text = [&words[..at], &[other], &words[at + 1..]].concat().concat();
            if let Err(error) = run(&text) {
                assert_ne!(error.kind(), ErrorKind::Bug, "{error}\n{text}");
            }
        }
    }
}

#[test]
fn a_fragment_has_predicates_labels_registers_and_several_results() {
    let text = "{ .reg .pred more; .reg .b32 left; mov.b32 left, $2; mov.b32 $0, 0; \
                again: setp.ne.s32 more, left, 0; @more add.s32 $0, $0, left; @more sub.s32 left, left, 1; \
                @more bra again; shl.b32 $1, $2, 16; }";
    let body = format!(
        r#"%both = llvm.inline_asm "{text}", "=r,=r,r" %t : (i32) -> !llvm.struct<(i32, i32)>
           %sum = llvm.extractvalue %both[0] : !llvm.struct<(i32, i32)>
           %high = llvm.extractvalue %both[1] : !llvm.struct<(i32, i32)>
           %r = arith.addi %sum, %high : i32"#
    );
    assert_per_thread("sm_80", 40, &body, |t| t * (t + 1) / 2 + (t << 16));
}

/// An instruction that gives `$0` from `$1`, and what it should.
type Row = (&'static str, fn(i32) -> i32);

#[test]
fn integer_instructions_follow_the_manual_at_their_edges() {
    let rows: [Row; 7] = [
        ("shl.b32 $0, 1, $1;", |t| if t < 32 { 1 << t } else { 0 }),
        ("shr.s32 $0, -256, $1;", |t| -256 >> t.min(31)),
        ("bfe.s32 $0, $1, 1, 3;", |t| t << 28 >> 29),
        ("bfi.b32 $0, $1, -1, 4, 4;", |t| !0xF0 | (t & 15) << 4),
        ("prmt.b32 $0, $1, 0x11223344, 0x7040;", |t| 0x1100_4400 | t << 16 | t),
        ("lop3.b32 $0, $1, 12, 10, 0x96;", |t| t ^ 12 ^ 10),
        ("mul.hi.u32 $0, $1, 0x80000000;", |t| t / 2),
    ];
    for (text, wanted) in rows {
        let body = format!(r#"%r = llvm.inline_asm "{text}", "=r,r" %t : (i32) -> i32"#);
        assert_per_thread("sm_80", 40, &body, wanted);
    }
}

#[test]
fn only_a_swap_of_its_own_address_excuses_a_racing_read() {
    let counting = |read: &str| {
        let body = format!(
            "ld.global.u32 %r4, [{read}];
             again: add.u32 %r5, %r4, 1; atom.global.cas.b32 %r6, [%rd0], %r4, %r5;
             setp.ne.u32 %done, %r6, %r4; mov.b32 %r4, %r6; @%done bra again;
             red.global.add.u32 [%rd0 + 4], 1; ret;"
        );
        run(&SUMS.replace("ld.global.u32 %r1, [%rd2];", &body))
    };
    assert_eq!(counting("%rd0").unwrap()[..2], [64, 65]);
    assert!(counting("%rd0 + 4").unwrap_err().to_string().contains("data race"));
}
