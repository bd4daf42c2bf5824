//! Converting the members of a module, each on its own thread.
//!
//! A worker never edits the module. It requests declarations and globals, which are then merged in the order
//! of the members, so the output is the same for any number of threads.

use lowtide_ir::{
    Attr, AttrData, BlockId, Body, Builder, Context, Name, Op, OpId, RegionId, Result, SymbolTable, Traits,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Conversion, Lowering};

#[derive(Default)]
pub(super) struct Requests {
    body: Body,
    list: Vec<Request>,
    names: FxHashSet<Name>,
    go_first: bool,
}

struct Request {
    op: OpId,
    name: Name,
    /// If set, `name` is a stand-in, and the merge gives the op this stem and the first free number.
    stem: Option<Vec<u8>>,
    goes_first: bool,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

impl Lowering<'_> {
    /// Has `build` make the symbol `name` ahead of the current function, unless the module has one already.
    pub fn declare(&mut self, name: Name, build: impl FnOnce(&mut Builder<'_>) -> OpId) {
        if self.symbols.is_none_or(|symbols| symbols.get(name).is_none()) {
            self.request(name, None, build);
        }
    }

    /// Has `build` make a symbol with a new name that starts with `stem`. Requests with one `key` share one.
    ///
    /// The name that is returned, and passed to `build`, may only be used as a property.
    pub fn define(
        &mut self,
        stem: &[u8],
        key: &[u8],
        build: impl FnOnce(&mut Builder<'_>, Name) -> OpId,
    ) -> Name {
        let name = self.cx.name([b"\0", stem, b"\0", key].concat());
        self.request(name, Some(stem.to_vec()), |builder| build(builder, name));
        name
    }

    /// Like [`Self::define`], for a symbol that nothing else shares.
    pub fn define_unique(&mut self, stem: &[u8], build: impl FnOnce(&mut Builder<'_>, Name) -> OpId) -> Name {
        let key = format!("{:?}/{}", self.owner.id, self.requests.list.len());
        self.define(stem, key.as_bytes(), build)
    }

    /// Puts each symbol that `emit` requests at the very start of the module, as upstream does for some ops.
    pub fn requesting_first<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        self.requests.go_first = true;
        let result = emit(self);
        self.requests.go_first = false;
        result
    }

    fn request(&mut self, name: Name, stem: Option<Vec<u8>>, build: impl FnOnce(&mut Builder<'_>) -> OpId) {
        if self.requests.names.insert(name) {
            let cx = self.cx;
            let loc = self.loc.file_only(self.cx);
            let op = build(&mut Builder { loc, ..Builder::new(cx, &mut self.requests.body) });
            self.requests.list.push(Request { op, name, stem, goes_first: self.requests.go_first });
        }
    }

    /// Converts the regions of an isolated op that is itself kept.
    pub(super) fn copy_contents(
        conversion: &Conversion,
        owner: Op<'_>,
        symbols: Option<&SymbolTable<'_>>,
        requests: &mut Requests,
    ) -> Result<(SmallVec<[RegionId; 2]>, Body)> {
        if !owner.has(Traits::SYMBOL_TABLE) {
            let copy =
                |out: &mut Lowering<'_>| owner.regions().map(|region| out.copy_region(region)).collect();
            return Self::write_body(conversion, owner, symbols, requests, copy);
        }
        let symbols = SymbolTable::new(owner);
        let convert_alone = |member: Op<'_>| {
            let mut requests = Requests::default();
            let (block, body) =
                Lowering::write_body(conversion, owner, Some(&symbols), &mut requests, |out| {
                    let block = out.new_block(&[]);
                    out.enter(block);
                    out.lower(member).map(|()| block)
                })?;
            Ok(Converted { body, block, requests })
        };
        let members = owner.children().filter(|&member| stands_alone(member)).collect();
        let converted = owner.cx.workers.map(members, owner.weight(), convert_alone);

        Self::write_body(conversion, owner, Some(&symbols), &mut Requests::default(), |out| {
            let (region, block) = out.new_region(&[]);
            out.enter(block);
            let mut converted = converted.into_iter();
            let mut merge = Merge::new(&symbols);
            for member in owner.children() {
                match stands_alone(member).then(|| converted.next()).flatten() {
                    Some(member) => merge.add_member(out, member?),
                    None => out.lower(member)?,
                }
            }
            let requests = std::mem::take(out.requests);
            let renames = merge.add_requests(out, requests);
            rename(out.body, &renames);
            Ok([region][..].into())
        })
    }
}

/// Any other member may share values with its neighbours, before or after it is converted.
fn stands_alone(member: Op<'_>) -> bool {
    (member.has(Traits::ISOLATED) || member.has(Traits::SYMBOL))
        && member.operands().is_empty()
        && member.results().is_empty()
}

/// What one member of a module became.
struct Converted {
    body: Body,
    block: BlockId,
    requests: Requests,
}

struct Merge<'s> {
    old_symbols: &'s SymbolTable<'s>,
    /// The final name of each request that has been granted.
    granted: FxHashMap<Name, Name>,
    new_symbols: FxHashSet<Name>,
    next_numbers: FxHashMap<Vec<u8>, u32>,
}

impl<'s> Merge<'s> {
    fn new(old_symbols: &'s SymbolTable<'s>) -> Self {
        Self {
            old_symbols,
            granted: Default::default(),
            new_symbols: Default::default(),
            next_numbers: Default::default(),
        }
    }

    fn add_member(&mut self, out: &mut Builder<'_>, Converted { mut body, block, requests }: Converted) {
        rename(&mut body, &self.add_requests(out, requests));
        while let Some(op) = body.block(out.cx, block).first().map(|op| op.id) {
            out.take_op(&mut body, op);
            body.unlink_op(op);
        }
    }

    /// Returns the attributes that name stand-ins, with their replacements.
    fn add_requests(&mut self, out: &mut Builder<'_>, mut requests: Requests) -> FxHashMap<Attr, Attr> {
        let cx = out.cx;
        let mut renames = FxHashMap::default();
        let mut new = Vec::new();
        for Request { op, name, stem, goes_first } in requests.list {
            if !self.granted.contains_key(&name) {
                let granted = stem.map_or(name, |stem| self.fresh_name(cx, stem));
                self.granted.insert(name, granted);
                self.new_symbols.insert(granted);
                new.push((op, goes_first));
            }
            if let Some(&granted) = self.granted.get(&name).filter(|&&granted| granted != name) {
                renames.insert(cx.symbol(&[name]), cx.symbol(&[granted]));
                renames.insert(cx.attr(AttrData::String(name)), cx.attr(AttrData::String(granted)));
            }
        }
        rename(&mut requests.body, &renames);
        for (op, goes_first) in new {
            let first = out.block.and_then(|block| out.body.block(cx, block).first()).map(|first| first.id);
            out.before = first.filter(|_| goes_first);
            out.take_op(&mut requests.body, op);
        }
        out.before = None;
        renames
    }

    fn fresh_name(&mut self, cx: &Context, stem: Vec<u8>) -> Name {
        let number = self.next_numbers.entry(stem.clone()).or_default();
        loop {
            let name = cx.name([&stem, number.to_string().as_bytes()].concat());
            *number += 1;
            if self.old_symbols.get(name).is_none() && !self.new_symbols.contains(&name) {
                return name;
            }
        }
    }
}

fn rename(body: &mut Body, renames: &FxHashMap<Attr, Attr>) {
    if !renames.is_empty() {
        body.replace_props(&|attr| *renames.get(&attr).unwrap_or(&attr));
    }
}
