//! `loc(...)`, whose aliases may be defined after their use.

use lowtide_ir::{Attr, Body, FilePosition, Loc, Location, Result, ensure};

use super::Parser;

impl Parser<'_> {
    /// Adds the `loc(...)` that follows, if one does.
    #[inline]
    pub fn trailing_location(&mut self, loc: Loc) -> Result<Loc> {
        if !self.eat_keyword("loc") {
            return Ok(loc);
        }
        let written = self.between(b'(', b')', |p| {
            let mark = p.mark();
            match p.prefixed_name(b'#') {
                Ok(name) if !name.contains('.') && !p.attr_aliases.contains_key(name) => {
                    p.has_forward_locations = true;
                    Ok(p.cx.location(Location::Forward(p.cx.name(name))))
                }
                _ => {
                    p.rewind(mark);
                    p.location()
                }
            }
        })?;
        Ok(loc.with_written(written))
    }

    pub(super) fn resolve_forward_locations(&self, body: &mut Body) -> Result<()> {
        let cx = self.cx;
        let mut outcome = Ok(());
        let mut resolve = |loc: &mut Loc| {
            let Some(&Location::Forward(name)) = loc.written.and_then(|attr| attr.as_location(cx)) else {
                return;
            };
            let alias = str::from_utf8(&cx[name]).ok().and_then(|name| self.attr_aliases.get(name));
            loc.written = alias.map(|alias| alias.0).filter(|attr| attr.as_location(cx).is_some());
            if loc.written.is_none() && outcome.is_ok() {
                outcome = Err(loc.error(format_args!("no location alias '#{}' is defined", &cx[name])));
            }
        };
        if self.has_forward_locations {
            body.for_each_loc(&mut resolve);
        }
        outcome
    }

    pub(super) fn location(&mut self) -> Result<Attr> {
        let loc = self.loc();
        if self.peek() == b'#' {
            let attr = self.attr()?;
            ensure!(attr.as_location(self.cx).is_some(), loc, "expected a location");
            return Ok(attr);
        }
        let location =
            self.nested(|p| if p.peek() == b'"' { p.quoted_location() } else { p.keyword_location() })?;
        Ok(self.cx.location(location))
    }

    fn keyword_location(&mut self) -> Result<Location> {
        match self.one_of(&["unknown", "callsite", "fused"])? {
            0 => Ok(Location::Unknown),
            1 => self.between(b'(', b')', |p| {
                let callee = p.location()?;
                p.expect_keyword("at")?;
                Ok(Location::CallSite { callee, caller: p.location()? })
            }),
            _ => {
                let metadata =
                    (self.peek() == b'<').then(|| self.between(b'<', b'>', Self::attr)).transpose()?;
                let parts: Vec<Attr> = self.collect(b'[', b']', Self::location)?;
                Ok(self.fuse(&parts, metadata))
            }
        }
    }

    /// As in MLIR, fusions with the same metadata are flattened, and unknown or repeated parts dropped.
    fn fuse(&self, written: &[Attr], metadata: Option<Attr>) -> Location {
        let cx = self.cx;
        let flat = written.iter().flat_map(|part| match part.as_location(cx) {
            Some(Location::Fused { parts, metadata: inner }) if *inner == metadata => &parts[..],
            _ => std::slice::from_ref(part),
        });
        let mut seen = rustc_hash::FxHashSet::from_iter([Attr::UNKNOWN_LOCATION]);
        let parts: smallvec::SmallVec<[Attr; 4]> = flat.copied().filter(|&part| seen.insert(part)).collect();
        match (&parts[..], metadata) {
            ([], None) => Location::Unknown,
            ([], _) => Location::Fused { parts: [Attr::UNKNOWN_LOCATION][..].into(), metadata },
            ([only], None) => only.as_location(cx).cloned().unwrap_or(Location::Unknown),
            _ => Location::Fused { parts, metadata },
        }
    }

    fn quoted_location(&mut self) -> Result<Location> {
        let name = self.string_name()?;
        if !self.eat(b':') {
            let child =
                (self.peek() == b'(').then(|| self.between(b'(', b')', Self::location)).transpose()?;
            return Ok(Location::Named {
                name,
                child: child.filter(|&child| child != Attr::UNKNOWN_LOCATION),
            });
        }
        let line = self.integer()?;
        let column = if self.eat(b':') { self.integer()? } else { 0 };
        let mut end = None;
        if self.eat_keyword("to") {
            let end_line = if self.peek() == b':' { line } else { self.integer()? };
            self.expect(b':')?;
            end = Some((end_line, self.integer()?));
        }
        Ok(Location::File { start: FilePosition { file: name, line, column }, end })
    }
}
