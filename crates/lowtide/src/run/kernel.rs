//! Finding a kernel in the source by its name.

use lowtide_ir::{Context, Loc, Op, bail};
use lowtide_lower::Frontend;

use super::parameter::{self, Parameter};
use crate::compile::{Found, Input};
use lowtide_codegen::is_kernel;

/// A kernel as the source has it.
pub struct Kernel {
    pub found: Found,
    pub frontend: Option<&'static Frontend>,
    pub name: lowtide_ir::Name,
    /// As the caller gave it.
    pub called: String,
    pub loc: Loc,
    pub parameters: Vec<Parameter>,
}

impl Kernel {
    /// `wanted` is a kernel's name, or `module::kernel`.
    pub fn find(
        cx: &Context,
        Input { mut devices, frontend, .. }: Input,
        wanted: &str,
    ) -> lowtide_ir::Result<Self> {
        let all = kernels(cx, &devices);
        let is_it = |(_, op, path): &&(usize, Op<'_>, String)| {
            path == wanted || op.symbol_name().is_some_and(|name| cx[name] == wanted.trim_start_matches('@'))
        };
        let has_source_name = |(_, op, _): &&(usize, Op<'_>, String)| {
            frontend
                .zip(op.symbol_name())
                .is_some_and(|(frontend, name)| (frontend.is_called)(&cx[name], wanted))
        };
        let mut matching: Vec<_> = all.iter().filter(is_it).collect();
        if matching.is_empty() {
            matching.extend(all.iter().filter(has_source_name));
        }
        let paths = |kernels: &[&(usize, Op<'_>, String)]| {
            kernels.iter().map(|kernel| &*kernel.2).collect::<Vec<_>>().join(", ")
        };
        let (module, op) = match matching[..] {
            [&(module, op, _)] => (module, op),
            [] if all.is_empty() => bail!(Loc::UNKNOWN, "there is no kernel to run"),
            [] => {
                let error = Loc::UNKNOWN.error(format_args!("there is no kernel called '{wanted}'"));
                return Err(error.note(format_args!("there are: {}", paths(&all.iter().collect::<Vec<_>>()))));
            }
            ref several => bail!(Loc::UNKNOWN, "'{wanted}' could be any of {}", paths(several)),
        };
        let own_width = lowtide_dialects::dlti::index_width(devices[module].module.op(cx));
        let parameters =
            parameter::of(op, own_width.or(devices[module].outer_index_width).unwrap_or(64), frontend);
        let name = op.symbol_name().unwrap_or_else(|| cx.name(""));
        let loc = op.loc();
        Ok(Self {
            found: devices.swap_remove(module),
            frontend,
            name,
            called: wanted.into(),
            loc,
            parameters,
        })
    }
}

/// Each kernel, with the number of its module and its full name.
pub fn kernels<'a>(cx: &'a Context, devices: &'a [Found]) -> Vec<(usize, Op<'a>, String)> {
    let of_module = |(number, found): (usize, &'a Found)| {
        let module = found.module.op(cx);
        module.children().filter(|&op| is_kernel(op)).map(move |op| {
            let names: Vec<_> =
                [module, op].into_iter().filter_map(|op| Some(cx[op.symbol_name()?].to_string())).collect();
            (number, op, names.join("::"))
        })
    };
    devices.iter().enumerate().flat_map(of_module).collect()
}
