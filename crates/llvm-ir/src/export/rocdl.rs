//! What the rocdl dialect exports beyond its intrinsics: kernel attributes, marks on accesses, and the barrier.

use lowtide_ir::def::{Bool, I32Array, PropType, Str};
use lowtide_ir::{Attr, BStr, Context, Op, Result, bail};
use lowtide_targets::llvm::{CallingConvention, Ordering};
use lowtide_targets::{intrinsic, legacy, rocdl};

use super::attributes::{FunctionAttrs, string_value};
use super::function::numbers_node;
use super::metadata::Hole;
use super::writer::Writer;
use super::{Translation, rules};
use crate::keywords::ROCDL_MARKS;

const FLAT_SIZE: &str = "amdgpu-flat-work-group-size";
const UNIFORM: &str = "uniform-work-group-size";

pub(super) static TRANSLATION: Translation = Translation {
    instructions: &[rules![rocdl::Barrier => barrier]],
    function,
    attachment,
    ..Translation::EMPTY
};

fn barrier<'a>(w: &mut Writer<'a>, op: Op<'a>) -> Result<()> {
    let scope = Some(op.cx.name("workgroup"));
    w.fence(op, scope, Ordering::Release);
    w.intrinsic(op, &intrinsic::call("()").named("llvm.amdgcn.s.barrier").call(op)?)?;
    w.fence(op, scope, Ordering::Acquire);
    Ok(())
}

fn function<'a>(w: &mut Writer<'a>, op: Op<'a>, attrs: &mut FunctionAttrs) -> Result<()> {
    let cx = op.cx;
    let is_old = w.module.options.old_rocdl;
    if op.attr(rocdl::KERNEL).or(op.attr(legacy::OLD_KERNEL).filter(|_| is_old)).is_some() {
        attrs.convention = CallingConvention::AmdKernel;
        for (key, default) in
            [(FLAT_SIZE, if is_old { legacy::OLD_FLAT_SIZE } else { "1,256" }), (UNIFORM, "true")]
        {
            if !attrs.has(key) {
                attrs.set(key, default);
            }
        }
    }
    type Kind = (&'static str, fn(&Context, Attr) -> bool);
    const INTEGER: Kind = ("an integer", |cx, value| value.as_int(cx).is_some());
    // FlyDSL writes the least and the most, as LLVM does.
    const COUNTS: Kind = ("an integer, or a string of one or two", |cx, value| {
        let is_count = |text: &[u8]| !text.is_empty() && text.iter().all(u8::is_ascii_digit);
        let is_list =
            |text: &BStr| text.splitn(2, |&byte| byte == b',').map(<[u8]>::trim_ascii).all(is_count);
        value.as_int(cx).is_some() || value.as_str(cx).is_some_and(is_list)
    });
    let [text, truth, sizes]: [Kind; 3] =
        [Str::KIND, Bool::KIND, I32Array::KIND].map(|kind| (kind.description, kind.accepts));
    let given = |name: &str, (wanted, accepts): Kind| match op.attr(name) {
        Some(value) if !accepts(cx, value) => bail!(op, "needs {wanted} for '{name}'"),
        value => Ok(value),
    };
    let rows = [
        ("rocdl.flat_work_group_size", text, FLAT_SIZE, ""),
        ("rocdl.max_flat_work_group_size", INTEGER, FLAT_SIZE, "1,"),
        ("rocdl.uniform_work_group_size", truth, UNIFORM, ""),
        ("rocdl.waves_per_eu", COUNTS, "amdgpu-waves-per-eu", ""),
        ("rocdl.unsafe_fp_atomics", truth, "amdgpu-unsafe-fp-atomics", ""),
    ];
    for (name, kind, key, prefix) in rows {
        if let Some(value) = given(name, kind)? {
            attrs.set(key, [prefix.as_bytes(), &string_value(cx, value)].concat());
        }
    }
    if let Some(sizes) =
        given("rocdl.reqd_work_group_size", sizes)?.and_then(|sizes| I32Array::read(cx, sizes))
    {
        attrs.attachments.retain(|attachment| attachment.0 != "reqd_work_group_size");
        attrs.attachments.push(("reqd_work_group_size".into(), numbers_node(sizes)));
    }
    Ok(())
}

fn attachment(w: &mut Writer<'_>, name: &[u8], _: Attr) {
    if let Some(&(_, kind)) = ROCDL_MARKS.iter().find(|mark| mark.0.as_bytes() == name) {
        emit!(w, ", !", kind, " ", Hole::empty());
    }
}
