//! What the importer may call: intrinsics, inline PTX and the driver's functions.

use std::fmt::Write;
use std::rc::Rc;

use lowtide_ir::{BStr, ByteSlice, Context, Op};
use lowtide_kernel::{Behaviour, Body, Callee, CalleeKind, Effect, Machine, Ty, Value, word_widths};
use lowtide_targets::DataLayout;
use lowtide_targets::chips::{Chip, Vendor};

use crate::accumulators::{Accumulators, Ties, accumulators};
use crate::assembly::Form;
use crate::intrinsics::{self, Spelling};
use crate::writer::{Operand, Writer, typed};

/// The functions that the driver supplies, with their results and their parameters.
const EXTERNALS: [(&str, &[Ty], &[Ty]); 4] = [
    ("vprintf", &[Ty::B32], &[Ty::B64, Ty::B64]),
    ("__assertfail", &[], &[Ty::B64, Ty::B64, Ty::B32, Ty::B64, Ty::B64]),
    ("malloc", &[Ty::B64], &[Ty::B64]),
    ("free", &[], &[Ty::B64]),
];

pub struct Nvidia(pub &'static Chip);

fn layout() -> &'static DataLayout {
    static LAYOUT: std::sync::LazyLock<DataLayout> = std::sync::LazyLock::new(|| {
        DataLayout::parse(Vendor::Nvidia.data_layout()).expect("it is well formed")
    });
    &LAYOUT
}

fn operand_types(cx: &Context, callee: &Callee) -> Vec<Ty> {
    let widths = callee.parameters.iter().filter_map(|&ty| word_widths(cx, ty, layout(), Vendor::Nvidia));
    widths.flatten().map(Ty::holding).collect()
}

/// The text of any callee but an external one, and the version of PTX that its spelling needs.
fn form_of(chip: &Chip, kernel: Op<'_>, callee: &Callee) -> Result<(Form, Behaviour, u32), String> {
    let cx = kernel.cx;
    let (form, behaviour, version) = match callee.kind {
        CalleeKind::Assembly { constraints, is_volatile } => {
            let constraints = cx[constraints].to_str_lossy();
            let is_removable = !is_volatile && callee.result.is_some() && !constraints.contains("~{memory}");
            let effect = if is_removable { Effect::Reads } else { Effect::Writes };
            (Form::of_assembly(cx, callee, &constraints, layout())?, effect.into(), 0)
        }
        _ => {
            let name = cx[callee.name].to_str_lossy();
            let unknown = || format!("there is no code for '{}'", name.escape_debug());
            let operands = operand_types(cx, callee);
            let Spelling { text, behaviour, version } =
                intrinsics::spell(&name, chip, kernel, callee, operands.len()).ok_or_else(unknown)?;
            let version = version.ok_or_else(|| format!("{} has no '{name}'", chip.name))?;
            let form = Form::of_spelling(&text, &callee.result_words, &operands);
            (form.ok_or_else(|| unknown() + " of these types")?, behaviour, version)
        }
    };
    let immediates = form.immediates();
    Ok((form, Behaviour { immediates, ..behaviour }, version))
}

impl Machine for Nvidia {
    fn chip(&self) -> &'static Chip {
        self.0
    }

    fn has_options(&self, intrinsic: &[u8]) -> bool {
        intrinsics::has_options(intrinsic)
    }

    fn behaviour(&self, function: Op<'_>, callee: &Callee) -> Result<Behaviour, String> {
        let cx = function.cx;
        if callee.kind != CalleeKind::External {
            return form_of(self.0, function, callee).map(|found| found.1);
        }
        let signature = (&callee.result_words[..], &operand_types(cx, callee)[..]);
        match EXTERNALS.iter().any(|row| cx[callee.name] == row.0 && (row.1, row.2) == signature) {
            true => Ok(Effect::Writes.into()),
            false => Err(format!("nothing defines '{}'", cx[callee.name].escape_bytes())),
        }
    }
}

pub fn declare_external(text: &mut String, name: &BStr) {
    let Some((name, results, parameters)) = EXTERNALS.into_iter().find(|row| name == row.0) else { return };
    let result =
        results.first().map(|&ty| format!("(.param {} result) ", typed('b', ty))).unwrap_or_default();
    let parameters: Vec<_> = parameters
        .iter()
        .zip(0..)
        .map(|(&ty, at)| format!(".param {} {name}_param_{at}", typed('b', ty)))
        .collect();
    let _ = writeln!(text, ".extern .func {result}{name}({});", parameters.join(", "));
}

impl Writer<'_> {
    fn form(&mut self, call: Value) -> Rc<Form> {
        let number = self.body.number(call);
        let function = self.function;
        let build = || {
            let (form, _, version) = form_of(function.chip, function.op, &function.callees[number])
                .expect("the importer has asked");
            self.version = self.version.max(version);
            Rc::new(form)
        };
        self.inline_forms[number].get_or_insert_with(build).clone()
    }

    /// Gives each accumulator one register, before anything is written.
    pub fn share_accumulators(&mut self) {
        let body = self.body;
        let mut ties = Ties::default();
        body.walk(Body::ENTRY, &mut |inst| {
            if body.op(inst) == lowtide_kernel::Op::Call
                && matches!(self.function.callees[body.number(inst)].kind, CalleeKind::Assembly { .. })
            {
                let tied: Vec<_> = self.form(inst).ties(body, inst).collect();
                ties.extend((!tied.is_empty()).then_some((inst, tied)));
            }
        });
        if !ties.is_empty() {
            let Accumulators { webs, displacing } = accumulators(body, &ties);
            webs.iter().for_each(|web| self.share(web));
            self.displacing = displacing;
        }
    }

    pub fn call(&mut self, value: Value) {
        let callee = &self.function.callees[self.body.number(value)];
        if callee.kind == CalleeKind::External {
            return self.call_external(value, callee);
        }
        let form = self.form(value);
        self.fill(&form, value);
    }

    fn call_external(&mut self, value: Value, callee: &Callee) {
        let body = self.body;
        let arguments: Vec<_> =
            body.operands(value).iter().map(|&argument| self.register(argument)).collect();
        let names: Vec<_> = (0..arguments.len()).map(|position| format!("param{position}")).collect();
        self.text.push_str("\t{\n");
        for (argument, name) in arguments.into_iter().zip(&names) {
            let ty = typed('b', argument.0);
            self.line(&[".param ", ty], &[Operand::Text(name)]);
            self.line(&["st.param", ty], &[Operand::Address(&Operand::Text(name), 0), argument.into()]);
        }
        let result = body.results(value).next().map(|result| self.own(result));
        if let Some(result) = result {
            self.line(&[".param ", typed('b', result.0)], &[Operand::Text("result")]);
        }
        let receiver = if result.is_some() { "(result), " } else { "" };
        let _ = writeln!(
            self.text,
            "\tcall {receiver}{}, ({});",
            &self.function.op.cx[callee.name],
            names.join(", ")
        );
        if let Some(result) = result {
            self.line(
                &["ld.param", typed('b', result.0)],
                &[result.into(), Operand::Address(&Operand::Text("result"), 0)],
            );
        }
        self.text.push_str("\t}\n");
    }
}
