//! Numbers, alone and as the elements of dense attributes.

use lowtide_ir::number::{Int, truncate};
use lowtide_ir::{Attr, AttrData, Dense, Type};

use super::Printer;

/// More elements than this are printed as one hexadecimal string.
const MOST_LISTED_ELEMENTS: usize = 100;

impl Printer<'_> {
    pub(super) fn number(&mut self, number: &AttrData) {
        match number {
            AttrData::Int(Type::I1, value) => {
                self.text(if *value == Int::Small(0) { "false" } else { "true" })
            }
            AttrData::Int(_, Int::Small(value)) => self.int(*value),
            AttrData::Int(_, value) => write!(self, "{value}"),
            AttrData::Float(ty, bits) => {
                if let Some(format) = ty.float_format(self.cx) {
                    format.write_literal(*bits, &mut self.out);
                }
            }
            _ => {}
        }
    }

    pub(super) fn array_element(&mut self, element: Type, value: i64) {
        self.number(&match element.float_format(self.cx) {
            Some(format) => AttrData::Float(element, truncate(value as u64, format.width()).into()),
            None => {
                let width = element.bit_width(self.cx).unwrap_or(64);
                AttrData::Int(element, Int::from(value).wrap(width, !element.is_unsigned(self.cx)))
            }
        });
    }

    pub(super) fn dense_array(&mut self, element: Type, values: &[i64]) {
        self.text("array<");
        self.ty(element);
        self.enclosed(if values.is_empty() { "" } else { ": " }, ">", values, |p, &n| {
            p.array_element(element, n)
        });
    }

    /// What stands between the angle brackets of `dense<...>`.
    pub(super) fn elements(&mut self, attr: Attr) {
        let cx = self.cx;
        match &cx[attr] {
            AttrData::DenseStrings(ty, strings) => {
                let shape = if strings.len() == 1 { &[] } else { ty.shape(cx) };
                self.nested_lists(shape, &mut 0, &|p, index| p.string(&cx[strings[index]]));
            }
            AttrData::Dense(dense) if !dense.is_splat(cx) && dense.count(cx) > MOST_LISTED_ELEMENTS => {
                let pack = |bits: &[u8]| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit);
                let digits = match dense.ty.element(cx) {
                    Type::I1 => hex::encode_upper(dense.bytes().chunks(8).map(pack).collect::<Vec<u8>>()),
                    _ => hex::encode_upper(dense.bytes()),
                };
                write!(self, "\"0x{digits}\"");
            }
            AttrData::Dense(dense) => {
                let shape = if dense.is_splat(cx) { &[] } else { dense.ty.shape(cx) };
                let (_, parts) = Dense::parts(cx, dense.ty.element(cx));
                self.nested_lists(shape, &mut 0, &|p, index| {
                    p.text(if parts == 2 { "(" } else { "" });
                    p.joined(",", 0..parts, |p, part| p.number(&dense.number(cx, index * parts + part)));
                    p.text(if parts == 2 { ")" } else { "" });
                });
            }
            _ => {}
        }
    }

    fn nested_lists(&mut self, shape: &[i64], next: &mut usize, element: &dyn Fn(&mut Self, usize)) {
        match shape {
            [] => {
                element(self, *next);
                *next += 1;
            }
            _ if shape.contains(&0) => {}
            [size, inner @ ..] => {
                self.enclosed("[", "]", 0..*size, |p, _| p.nested_lists(inner, next, element))
            }
        }
    }
}
