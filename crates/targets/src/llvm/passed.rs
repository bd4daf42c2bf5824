//! What a function says in LLVM's own attributes.

use lowtide_ir::{Attr, BStr, ByteSlice, Context};

use super::Func;

/// Which denormal floats a function lets be zeros.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Flushing {
    pub results: bool,
    pub inputs: bool,
}

impl Flushing {
    /// The text has the mode of results and then, if it differs, that of inputs.
    fn of(text: &[u8]) -> Self {
        let mut modes = text.split_str(",").map(|mode| mode == b"preserve-sign");
        let results = modes.next().unwrap_or(false);
        Self { results, inputs: modes.next().unwrap_or(results) }
    }
}

/// An item of `passthrough`. A bare key has an empty value.
pub fn key_and_value(cx: &Context, item: Attr) -> Option<(&BStr, &BStr)> {
    match item.as_array(cx) {
        Some([key, value]) => key.as_str(cx).zip(value.as_str(cx)),
        _ => Some((item.as_str(cx)?, "".into())),
    }
}

impl<'a> Func<'a> {
    /// The value of a key in `passthrough`.
    pub fn passed(self, key: &str) -> Option<&'a BStr> {
        let mut pairs = self.passthrough()?.iter().filter_map(|&item| key_and_value(self.cx, item));
        pairs.find(|pair| pair.0 == key).map(|pair| pair.1)
    }

    pub fn flushing(self) -> Flushing {
        Flushing::of(self.denormal_fp_math().map_or(&[][..], |mode| &self.cx[mode]))
    }

    pub fn f32_flushing(self) -> Flushing {
        self.denormal_fp_math_f32().map_or_else(|| self.flushing(), |mode| Flushing::of(&self.cx[mode]))
    }
}

#[test]
fn one_mode_serves_results_and_inputs() {
    let modes = ["", "preserve-sign", "preserve-sign,ieee", "dynamic,preserve-sign"];
    let flushed = modes.map(|text| Flushing::of(text.as_bytes())).map(|it| (it.results, it.inputs));
    assert_eq!(flushed, [(false, false), (true, true), (true, false), (false, true)]);
}
