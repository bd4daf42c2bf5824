//! The waits that AMD's asynchronous copies get, in the machine code that LLVM 22 makes.

mod common;

const COPY: &str = "rocdl.global.load.async.lds %from, %to, 4, 0, 0 : !llvm.ptr<1>, !llvm.ptr<3>\n";
const MARK: &str = "rocdl.asyncmark\n";

/// The copies, reads of LDS, barriers and waits for copies of a kernel, in the order of its code.
fn outline(chip: &str, body: &str) -> String {
    let text = format!(
        "llvm.func @k(%from: !llvm.ptr<1>, %to: !llvm.ptr<3>, %out: !llvm.ptr<3>, %again: i1) attributes {{rocdl.kernel}} {{
           {body}
           %lane = rocdl.workitem.id.x : i32
           %own = llvm.getelementptr %to[%lane] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
           %value = llvm.load %own : !llvm.ptr<3> -> i32
           %kept = llvm.getelementptr %out[%lane] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
           llvm.store %value, %kept : i32, !llvm.ptr<3>
           llvm.return
         }}"
    );
    let assembly =
        common::succeed(common::LOWTIDE, &["compile", "--target", chip, "--emit", "asm", "-o", "-"], &text);
    let events = assembly.lines().filter_map(|line| {
        let words: Vec<_> = line.split_whitespace().collect();
        match *words.first()? {
            "s_waitcnt" => words.into_iter().find(|word| word.starts_with("vmcnt")).map(str::to_owned),
            "s_wait_asynccnt" => Some(format!("asynccnt({})", words[1].trim_start_matches("0x"))),
            "s_barrier" => Some("barrier".into()),
            name if name.starts_with("global_load") => Some("copy".into()),
            name if name.starts_with("ds_read") || name.starts_with("ds_load") => Some("read".into()),
            _ => None,
        }
    });
    events.collect::<Vec<_>>().join(" ")
}

#[test]
fn only_the_program_waits() {
    let body = format!("{COPY}{MARK}{COPY}{COPY}{MARK}rocdl.wait.asyncmark 1\nrocdl.barrier\n");
    assert_eq!(outline("gfx942", &body), "copy copy copy vmcnt(2) barrier read");
}

#[test]
fn a_wait_for_what_is_complete_is_dropped() {
    let body = format!("{COPY}{MARK}rocdl.wait.asyncmark 0\n{COPY}{MARK}rocdl.wait.asyncmark 1\n");
    assert_eq!(outline("gfx942", &body), "copy vmcnt(0) copy read");
}

#[test]
fn the_path_with_the_fewest_copies_counts() {
    let body = format!(
        "{COPY}{MARK}llvm.cond_br %again, ^more, ^on\n^more:\n{COPY}{COPY}llvm.br ^on\n^on:\n{COPY}{MARK}rocdl.wait.asyncmark 1\n"
    );
    let found = outline("gfx942", &body);
    assert!(found.ends_with("copy vmcnt(1) read") && found.matches("vmcnt").count() == 1, "{found}");
}

#[test]
fn a_count_of_more_than_four_bits_is_encoded() {
    let body = format!("{COPY}{MARK}{}{MARK}rocdl.wait.asyncmark 1\n", COPY.repeat(20));
    assert!(outline("gfx942", &body).ends_with("copy vmcnt(20) read"));
}

#[test]
fn a_plain_copy_is_still_waited_for() {
    let body = format!("{COPY}{MARK}rocdl.global.load.lds %from, %to, 4, 0, 0\n");
    assert_eq!(outline("gfx942", &body), "copy copy vmcnt(0) read");
}

#[test]
fn gfx1250_waits_on_its_own_counter() {
    let copy = "rocdl.global.load.async.to.lds.b32 %from, %to, 0, 0 : !llvm.ptr<1>, !llvm.ptr<3>\n";
    let body = format!("{copy}{MARK}{copy}{MARK}rocdl.wait.asyncmark 1\n");
    assert_eq!(outline("gfx1250", &body), "copy copy asynccnt(1) read");
}
