//! What the workers of one compilation share: its source text and everything interned.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::Index;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bstr::{BStr, ByteSlice};
use rustc_hash::FxHashMap;

use crate::intern::Interner;
use crate::{Attr, AttrData, Loc, NamedAttr, Op, Result, Scope, Source, Type, TypeData, Workers};

/// An interned byte string. MLIR's strings and symbols need not be UTF-8.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Name(NonZeroU32);

/// What this crate needs to know of the registered dialects.
pub trait Catalog: Sync {
    fn type_text(&self, cx: &Context, ty: Type) -> String;
    fn attr_text(&self, cx: &Context, attr: Attr) -> String;
    fn parse_attr(&self, cx: &Context, text: &str) -> Result<Attr>;
    /// Has the dialect that prefixes the name of a discardable attribute check it.
    fn verify_attribute<'a>(&self, op: Op<'a>, attribute: NamedAttr, scope: &Scope<'a, '_>) -> Result<()>;
}

/// An entry of `external_resources`, which a file holds for another tool. The value is a string or a boolean.
#[derive(Clone, Copy)]
pub struct ExternalResource {
    pub owner: Name,
    pub key: Name,
    pub value: Attr,
}

pub struct Context {
    pub source: Arc<Source>,
    pub workers: Workers,
    pub catalog: &'static dyn Catalog,
    names: Interner<Box<[u8]>>,
    types: Interner<TypeData>,
    attrs: Interner<AttrData>,
    resources: Mutex<FxHashMap<Name, Arc<[u8]>>>,
    external_resources: Mutex<Vec<ExternalResource>>,
    /// What the input calls its values and symbols, by the offset of their definition.
    kept_names: OnceLock<Mutex<FxHashMap<u32, Name>>>,
}

impl Context {
    pub fn new(source: impl Into<Arc<Source>>, catalog: &'static dyn Catalog, workers: Workers) -> Self {
        let cx = Self {
            source: source.into(),
            workers,
            catalog,
            names: Interner::default(),
            types: Interner::default(),
            attrs: Interner::default(),
            resources: Mutex::default(),
            external_resources: Mutex::default(),
            kept_names: OnceLock::new(),
        };
        cx.intern_well_known_types();
        cx.intern_well_known_attrs();
        cx
    }

    pub fn name(&self, text: impl AsRef<[u8]>) -> Name {
        Name(self.names.intern(text.as_ref(), |known, text| **known == **text, Box::from))
    }

    pub fn ty(&self, data: TypeData) -> Type {
        Type(self.types.intern(data, TypeData::eq, |data| data))
    }

    pub fn attr(&self, data: AttrData) -> Attr {
        Attr(self.attrs.intern(data, AttrData::eq, |data| data))
    }

    /// Reads an attribute that is not in the source, such as the value of an option.
    pub fn parse_attr(&self, text: &str) -> Result<Attr> {
        self.catalog.parse_attr(self, text)
    }

    /// The blob that `dense_resource<key>` names: four bytes of alignment, then the elements.
    pub fn resource(&self, key: Name) -> Option<Arc<[u8]>> {
        self.resources.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    pub fn set_resource(&self, key: Name, blob: Arc<[u8]>) {
        self.resources.lock().unwrap_or_else(PoisonError::into_inner).insert(key, blob);
    }

    /// Those of the file, or the part of one, that was read last.
    pub fn external_resources(&self) -> Vec<ExternalResource> {
        self.external_resources.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_external_resources(&self, resources: Vec<ExternalResource>) {
        *self.external_resources.lock().unwrap_or_else(PoisonError::into_inner) = resources;
    }

    /// Has readers store the names of values from now on. Only reports need them, and they slow reading down.
    pub fn keep_names(&self) {
        self.kept_names.get_or_init(Mutex::default);
    }

    #[inline]
    pub fn keeps_names(&self) -> bool {
        self.kept_names.get().is_some()
    }

    /// Stores the name of what is defined at `loc`, for [`Loc::name`].
    #[inline]
    pub fn keep_name(&self, loc: Loc, name: impl Display) {
        if let Some((names, offset)) = self.kept_names.get().zip(loc.offset()) {
            let name = self.name(name.to_string());
            names.lock().unwrap_or_else(PoisonError::into_inner).insert(offset, name);
        }
    }

    pub(crate) fn kept_name(&self, loc: Loc) -> Option<Name> {
        self.kept_names.get()?.lock().unwrap_or_else(PoisonError::into_inner).get(&loc.offset()?).copied()
    }
}

impl Index<Name> for Context {
    type Output = BStr;
    #[inline]
    fn index(&self, name: Name) -> &BStr {
        self.names.get(name.0).as_bstr()
    }
}

impl Index<Type> for Context {
    type Output = TypeData;
    #[inline]
    fn index(&self, ty: Type) -> &TypeData {
        self.types.get(ty.0)
    }
}

impl Index<Attr> for Context {
    type Output = AttrData;
    #[inline]
    fn index(&self, attr: Attr) -> &AttrData {
        self.attrs.get(attr.0)
    }
}
