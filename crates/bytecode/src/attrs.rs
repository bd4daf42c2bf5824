//! The builtin dialect's encoding of attributes and locations. It gives each the form that the parser does.

use lowtide_ir::number::{Int, little_endian, sign_extend};
use lowtide_ir::{
    Attr, AttrData, Dense, FilePosition, Loc, Location, Name, NamedAttr, Result, SymbolPath, Type, TypeData,
    bail, element_count, ensure, limits,
};
use smallvec::{SmallVec, smallvec};

use crate::cursor::Cursor;
use crate::tables::{Tables, distinct_number};

mod code {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const TYPED_STRING: u64 = 3;
    pub const FLAT_SYMBOL: u64 = 4;
    pub const SYMBOL: u64 = 5;
    pub const TYPE: u64 = 6;
    pub const UNIT: u64 = 7;
    pub const INTEGER: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const CALL_SITE: u64 = 10;
    pub const FILE_POSITION: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAMED_LOCATION: u64 = 14;
    pub const UNKNOWN_LOCATION: u64 = 15;
    pub const DENSE_RESOURCE: u64 = 16;
    pub const DENSE_ARRAY: u64 = 17;
    pub const DENSE: u64 = 18;
    pub const DENSE_STRINGS: u64 = 19;
    pub const SPARSE: u64 = 20;
    pub const DISTINCT: u64 = 21;
    pub const FILE_RANGE: u64 = 22;
}

impl Tables<'_> {
    pub fn builtin_attr(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let code = at.number()?;
        let data = match code {
            code::UNIT => AttrData::Unit,
            code::ARRAY => AttrData::Array(at.list(|at| self.attr(at))?),
            code::DICTIONARY => return self.dictionary(at),
            code::STRING => AttrData::String(self.string(at)?),
            code::TYPED_STRING => {
                let text = self.string(at)?;
                AttrData::TypedString(self.ty(at)?, text)
            }
            code::FLAT_SYMBOL => AttrData::Symbol(smallvec![self.name(at)?]),
            code::SYMBOL => AttrData::Symbol(self.symbol_path(at)?),
            code::TYPE => AttrData::Type(self.ty(at)?),
            code::INTEGER | code::FLOAT => return self.scalar(at, code == code::FLOAT),
            code::DISTINCT => AttrData::Distinct(distinct_number(at), self.attr(at)?),
            code::DENSE_ARRAY => self.dense_array(at)?,
            code::DENSE => return self.dense(at),
            code::DENSE_STRINGS => self.dense_strings(at)?,
            code::DENSE_RESOURCE => {
                AttrData::DenseResource(self.elements_type(at)?.0, *at.pick(&self.resources, "resource")?)
            }
            code::SPARSE => self.sparse(at)?,
            _ => AttrData::Location(self.any_location(at, code)?),
        };
        Ok(self.cx.attr(data))
    }

    /// A string attribute.
    fn name(&mut self, at: &mut Cursor<'_>) -> Result<Name> {
        self.attr(at)?.as_name(self.cx).ok_or_else(|| at.error("expected a string"))
    }

    fn dictionary(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let cx = self.cx;
        let entries: SmallVec<[NamedAttr; 4]> = at.list(|at| Ok((self.name(at)?, self.attr(at)?)))?;
        self.spend(entries.iter().map(|entry| cx[entry.0].len() / 64).sum())?;
        ensure!(entries.iter().all(|entry| !cx[entry.0].is_empty()), at, "an attribute's name is empty");
        ensure!(entries.is_sorted_by(|a, b| cx[a.0] < cx[b.0]), at, "a dictionary is out of order");
        Ok(cx.attr(AttrData::Dict(entries)))
    }

    fn symbol_path(&mut self, at: &mut Cursor<'_>) -> Result<SymbolPath> {
        let mut path: SymbolPath = smallvec![self.name(at)?];
        for _ in 0..at.count()? {
            let Some(&[name]) = self.attr(at)?.as_symbol(self.cx) else { bail!(at, "expected a symbol") };
            path.push(name);
        }
        Ok(path)
    }

    fn any_location(&mut self, at: &mut Cursor<'_>, code: u64) -> Result<Location> {
        Ok(match code {
            code::UNKNOWN_LOCATION => Location::Unknown,
            code::FILE_POSITION => {
                let start = FilePosition { file: self.name(at)?, line: at.small()?, column: at.small()? };
                Location::File { start, end: None }
            }
            code::FILE_RANGE => {
                let file = self.name(at)?;
                let (line, column, end) = match at.list::<_, SmallVec<[u32; 4]>>(Cursor::small)?[..] {
                    [] => (0, 0, None),
                    [line] => (line, 0, None),
                    [line, column] => (line, column, None),
                    [line, column, end_column] => (line, column, Some((line, end_column))),
                    [line, column, end_line, end_column] => (line, column, Some((end_line, end_column))),
                    _ => bail!(at, "a range has more than four numbers"),
                };
                Location::File { start: FilePosition { file, line, column }, end }
            }
            code::NAMED_LOCATION => {
                let name = self.name(at)?;
                let child = Some(self.location(at)?).filter(|&child| child != Attr::UNKNOWN_LOCATION);
                Location::Named { name, child }
            }
            code::CALL_SITE => Location::CallSite { callee: self.location(at)?, caller: self.location(at)? },
            code::FUSED | code::FUSED_WITH_METADATA => {
                let parts = at.list(|at| self.location(at))?;
                let metadata = (code == code::FUSED_WITH_METADATA).then(|| self.attr(at)).transpose()?;
                Location::Fused { parts, metadata }
            }
            _ => bail!(at, "no builtin attribute has the code {code}"),
        })
    }

    /// The bits are one byte, one signed number, or a list of those from the lowest up.
    fn scalar(&mut self, at: &mut Cursor<'_>, is_float: bool) -> Result<Attr> {
        let cx = self.cx;
        let ty = self.ty(at)?;
        let Some(width) = ty.bit_width(cx).filter(|_| ty.is_float(cx) == is_float) else {
            bail!(at, "a number cannot have the type '{}'", ty.show(cx))
        };
        check_width(width)?;
        let value = match width {
            ..=8 => Int::Small(at.byte()?.into()),
            9..=64 => Int::Small(at.signed()?),
            _ => {
                let words: Vec<i64> = at.list(Cursor::signed)?;
                ensure!(words.len() <= width.div_ceil(64) as usize, at, "a number is wider than its type");
                // The words that are left out are zeros.
                let bytes: Vec<u8> = words.into_iter().flat_map(i64::to_le_bytes).chain([0]).collect();
                Int::from_le_bytes(&bytes)
            }
        };
        Ok(match is_float {
            true => cx.attr(AttrData::Float(ty, value.to_bits(width).unwrap_or_default())),
            false => cx.int(ty, value),
        })
    }

    fn dense_array(&mut self, at: &mut Cursor<'_>) -> Result<AttrData> {
        let cx = self.cx;
        let element = self.ty(at)?;
        let width = element.bit_width(cx).filter(|_| element != Type::INDEX);
        let Some(width @ (1 | 8 | 16 | 24 | 32 | 40 | 48 | 56 | 64)) = width else {
            bail!(Loc::UNKNOWN, "an array<> cannot hold '{}'", element.show(cx))
        };
        let size = width.div_ceil(8) as usize;
        let count = at.count()?;
        let bytes = at.blob()?.rest();
        ensure!(bytes.len() == count * size, at, "an array<> has the wrong number of bytes");
        let is_float = element.is_float(cx);
        let value = |bytes: &[u8]| {
            let bits = little_endian(bytes);
            if is_float { bits as i64 } else { sign_extend(bits, width) }
        };
        Ok(AttrData::DenseArray(element, bytes.chunks(size).map(value).collect()))
    }

    /// A type with a static shape, and how many elements it has.
    fn elements_type(&mut self, at: &mut Cursor<'_>) -> Result<(Type, usize)> {
        let cx = self.cx;
        let ty = self.ty(at)?;
        self.spend(ty.shape(cx).len())?;
        let Some(count) = ty.ranked_shape(cx).and_then(element_count) else {
            bail!(at, "elements need a type with a static shape, not '{}'", ty.show(cx))
        };
        Ok((ty, count as usize))
    }

    /// One element stands for all. Those of `i1` are packed eight to a byte.
    fn dense(&mut self, at: &mut Cursor<'_>) -> Result<Attr> {
        let cx = self.cx;
        let (ty, count) = self.elements_type(at)?;
        let element = ty.element(cx);
        let Some(size) = Dense::element_size(cx, element) else {
            bail!(at, "these elements are not numbers")
        };
        check_width(Dense::parts(cx, element).0.bit_width(cx).unwrap_or_default())?;
        let is_packed = matches!(cx[element], TypeData::Int(1, _));
        let bytes = match at.blob()?.rest() {
            &[byte @ (0 | 0xFF)] if is_packed => vec![byte & 1],
            bytes if is_packed && bytes.len() == count.div_ceil(8) => {
                (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1).collect()
            }
            bytes if !is_packed && (bytes.len() == size || Some(bytes.len()) == size.checked_mul(count)) => {
                bytes.to_vec()
            }
            _ => bail!(at, "the number of bytes does not suit '{}'", ty.show(cx)),
        };
        Ok(cx.dense_from_bytes(ty, bytes))
    }

    fn dense_strings(&mut self, at: &mut Cursor<'_>) -> Result<AttrData> {
        let (ty, count) = self.elements_type(at)?;
        ensure!(
            Dense::element_size(self.cx, ty.element(self.cx)).is_none(),
            at,
            "these elements are not strings"
        );
        let is_splat = at.number()? != 0;
        let strings = (0..if is_splat { 1 } else { count }).map(|_| self.string(at));
        Ok(AttrData::DenseStrings(ty, strings.collect::<Result<_>>()?))
    }

    fn sparse(&mut self, at: &mut Cursor<'_>) -> Result<AttrData> {
        let cx = self.cx;
        let (ty, _) = self.elements_type(at)?;
        let indices = self.attr(at)?;
        let values = self.attr(at)?;
        let places = indices.as_dense(cx).filter(|places| places.ty.element(cx) == Type::I64);
        let is_elements = matches!(cx[values], AttrData::Dense(_) | AttrData::DenseStrings(..));
        let values_type = values.ty(cx).filter(|own| is_elements && own.element(cx) == ty.element(cx));
        let (Some(places), Some(&[count])) = (places, values_type.map(|own| own.shape(cx))) else {
            bail!(at, "expected the indices and the values of a sparse attribute")
        };
        let rank = ty.rank(cx) as i64;
        let shape = places.ty.shape(cx);
        ensure!(
            shape == [count, rank] || rank == 1 && shape == [count],
            at,
            "the sparse indices have the wrong shape"
        );
        self.spend(places.count(cx).max(count as usize))?;
        let is_inside =
            places.ints(cx).zip(ty.shape(cx).iter().cycle()).all(|(index, &size)| (0..size).contains(&index));
        ensure!(is_inside, at, "a sparse index is outside '{}'", ty.show(cx));
        Ok(AttrData::Sparse { ty, indices, values })
    }
}

fn check_width(width: u32) -> Result<()> {
    let limit = limits::COMPILED_INTEGER_BITS;
    ensure!(width <= limit, Loc::UNKNOWN, "a constant is wider than the limit of {limit} bits");
    Ok(())
}
