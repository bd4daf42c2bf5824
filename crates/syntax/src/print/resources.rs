//! The section at the end of a file: the blobs that attributes name, and what other tools have stored there.

use std::mem::take;

use lowtide_ir::{ExternalResource, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Printer;

impl Printer<'_> {
    pub(super) fn define_resources(&mut self, with_external: bool) {
        let cx = self.cx;
        let mut seen = FxHashSet::default();
        let keys = take(&mut self.resources).into_iter().filter(|&key| seen.insert(key));
        let blobs: Vec<_> = keys.filter_map(|key| Some((key, cx.resource(key)?))).collect();
        let external = if with_external { cx.external_resources() } else { Vec::new() };
        if blobs.is_empty() && external.is_empty() {
            return;
        }
        self.text("\n{-#\n");
        if !blobs.is_empty() {
            self.text("  dialect_resources: {\n    builtin: {\n      ");
            self.joined(",\n      ", blobs, |p, (key, blob)| {
                p.keyword_or_string(&cx[key]);
                write!(p, ": \"0x{}\"", hex::encode_upper(blob));
            });
            self.text(if external.is_empty() { "\n    }\n  }\n" } else { "\n    }\n  },\n" });
        }
        if !external.is_empty() {
            self.define_external(external);
        }
        self.text("#-}\n");
    }

    /// Each owner stands once, in the order of the input.
    fn define_external(&mut self, mut resources: Vec<ExternalResource>) {
        let cx = self.cx;
        let mut first_places = FxHashMap::<Name, usize>::default();
        for (place, resource) in resources.iter().enumerate() {
            first_places.entry(resource.owner).or_insert(place);
        }
        resources.sort_by_key(|resource| first_places[&resource.owner]);
        self.text("  external_resources: {\n    ");
        self.joined(",\n    ", resources.chunk_by(|a, b| a.owner == b.owner), |p, group| {
            p.keyword_or_string(&cx[group[0].owner]);
            p.text(": {\n      ");
            p.joined(",\n      ", group, |p, resource| {
                p.keyword_or_string(&cx[resource.key]);
                p.text(": ");
                p.attr(resource.value);
            });
            p.text("\n    }");
        });
        self.text("\n  }\n");
    }
}
