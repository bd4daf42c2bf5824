//! The properties that releases after MLIR 22 give functions, calls and globals.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Type};

/// Lists attributes of LLVM's that became properties. They stay discardable here, as MLIR 22 prints them.
macro_rules! code_attrs {
    ($($label:literal => $keyword:literal,)*) => {
        /// The label of each, and LLVM's name for it.
        pub const LATER_CODE_ATTRS: &[(&str, &str)] = &[$(($label, $keyword)),*];
        pub(super) const CALL: &[Later] = &[$(Later::Label($label, $label)),*];
        pub(super) const FUNCTION: &[Later] = &[
            $(Later::Label($label, $label),)*
            Later::Converted("denormal_fpenv", DenormalModes::KIND, denormal_strings),
            Later::Converted("function_entry_count", AnyAttr::KIND, entry_count),
        ];
    };
}

code_attrs! {
    "allocsize" => "allocsize",
    "builtin" => "builtin",
    "cold" => "cold",
    "default_func_attrs" => "",
    "disable_tail_calls" => "disable-tail-calls",
    "function_metadata" => "",
    "hot" => "hot",
    "minsize" => "minsize",
    "modular_format" => "modular-format",
    "no_caller_saved_registers" => "no_caller_saved_registers",
    "nobuiltin" => "nobuiltin",
    "nobuiltins" => "no-builtins",
    "nocallback" => "nocallback",
    "noduplicate" => "noduplicate",
    "noreturn" => "noreturn",
    "optsize" => "optsize",
    "returns_twice" => "returns_twice",
    "sample_profile_suffix_elision_policy" => "sample-profile-suffix-elision-policy",
    "save_reg_params" => "save-reg-params",
    "trap_func_name" => "trap-func-name",
    "uniform_work_group_size" => "uniform-work-group-size",
    "use_sample_profile" => "use-sample-profile",
    "zero_call_used_regs" => "zero-call-used-regs",
}

const THREAD_LOCAL: Later = Later::Converted("tls_mode", ThreadModel::KIND, thread_local);
pub(super) const ALIAS: &[Later] = &[THREAD_LOCAL];
pub(super) const GLOBAL: &[Later] = &[
    THREAD_LOCAL,
    Later::Label("associated", "associated"),
    Later::Label("absolute_symbol", "absolute_symbol"),
];

enums! {
    ThreadModel = Spelling::Integer(Type::I64) => {
        NotLocal "notthreadlocal", General "generaldynamic", LocalDynamic "localdynamic", InitialExec "initialexec",
        LocalExec "localexec",
    }

    DenormalMode = Spelling::Integer(Type::I32) => {
        Ieee "ieee", PreserveSign "preservesign", PositiveZero "positivezero", Dynamic "dynamic",
    }
}

records! {
    DenormalModes = "llvm.denormal_fpenv" {
        output "default_output_mode": Implied(DenormalMode), input "default_input_mode": Implied(DenormalMode),
        float_output "float_output_mode": Maybe(DenormalMode), float_input "float_input_mode": Maybe(DenormalMode),
    }
    EntryCount = "llvm.function_entry_count" { entry_count: One(Int64) }
}

type Entries = Option<Vec<(&'static str, Attr)>>;

/// The general model is MLIR 22's plain `thread_local`.
fn thread_local(cx: &Context, model: Attr) -> Entries {
    let flag = ("thread_local_", Attr::UNIT);
    Some(match ThreadModel::read(cx, model)? {
        ThreadModel::NotLocal => Vec::new(),
        ThreadModel::General => vec![flag],
        _ => vec![flag, ("tls_mode", model)],
    })
}

fn denormal_strings(cx: &Context, modes: Attr) -> Entries {
    let modes = DenormalModes::of(cx, modes)?;
    let general = [modes.output(), modes.input()];
    let float = [modes.float_output().unwrap_or(general[0]), modes.float_input().unwrap_or(general[1])];
    let text = |pair: [DenormalMode; 2]| {
        cx.string(
            pair.map(|mode| ["ieee", "preserve-sign", "positive-zero", "dynamic"][mode as usize]).join(","),
        )
    };
    let mut entries = vec![("denormal_fp_math", text(general))];
    entries.extend((float != general).then(|| ("denormal_fp_math_f32", text(float))));
    Some(entries)
}

fn entry_count(cx: &Context, count: Attr) -> Entries {
    let count = EntryCount::of(cx, count).map_or(count, |record| cx.int(Type::I64, record.entry_count()));
    Some(vec![("function_entry_count", count)])
}
