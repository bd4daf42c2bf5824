//! Reading and building the dialect attributes that [`crate::records!`] defines.

use smallvec::{SmallVec, smallvec};

use super::{Prop, PropType};
use crate::{Attr, AttrDef, Context};

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub cx: &'a Context,
    pub attr: Attr,
    pub fields: &'a [Option<Attr>],
}

impl<'a> Record<'a> {
    pub fn read_prop<K: PropType>(self, index: usize) -> Option<K::Value<'a>> {
        K::read(self.cx, self.fields[index]?)
    }
}

#[must_use]
pub struct NewRecord<'a> {
    cx: &'a Context,
    def: &'static AttrDef,
    fields: SmallVec<[Option<Attr>; 8]>,
}

impl<'a> NewRecord<'a> {
    pub fn new(cx: &'a Context, def: &'static AttrDef) -> Self {
        Self { cx, def, fields: smallvec![None; def.fields.len()] }
    }

    pub fn set<K: PropType>(self, field: Prop<K>, value: K::Value<'_>) -> Self {
        let attr = K::write(self.cx, value);
        self.set_attr(field, attr)
    }

    pub fn set_attr<K>(mut self, field: Prop<K>, attr: Option<Attr>) -> Self {
        let index = usize::from(field.0);
        self.fields[index] = self.def.fields[index].in_record(self.cx, attr);
        self
    }

    pub fn finish(self) -> Attr {
        self.cx.dialect_attr(self.def, &self.fields)
    }
}
