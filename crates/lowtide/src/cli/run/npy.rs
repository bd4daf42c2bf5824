//! NumPy's .npy files. The crates for them refuse `<f1`, which is how one of the 8-bit floats is saved.

use lowtide::internal::{Element, NumberKind};
use regex_lite::Regex;

use super::array::Array;

const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;
const KINDS: [(char, NumberKind); 6] = [
    ('b', NumberKind::Bool),
    ('i', NumberKind::Signed),
    ('u', NumberKind::Unsigned),
    ('f', NumberKind::Float),
    ('c', NumberKind::Complex),
    ('V', NumberKind::Raw),
];

pub fn read(mut bytes: Vec<u8>) -> Result<Array, String> {
    let (start, length) = match *bytes.strip_prefix(MAGIC).unwrap_or_default() {
        [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ if bytes.starts_with(b"PK") => {
            return Err("it is an .npz archive; save each array with numpy.save".into());
        }
        _ => return Err("it is not a .npy file".into()),
    };
    let header =
        String::from_utf8_lossy(bytes.get(start..start + length).ok_or("it ends inside its header")?)
            .into_owned();
    bytes.drain(..start + length);
    let field = |key: &str, value: &str| {
        let found = Regex::new(&format!(r#"['"]{key}['"]\s*:\s*({value})"#))
            .ok()
            .and_then(|pattern| pattern.captures(&header));
        found.map(|found| found[1].to_owned()).ok_or_else(|| format!("its header has no {key}"))
    };
    let mut descr = field("descr", r#"'[^']*'|"[^"]*"|\[.*\]"#)?;
    let order = field("fortran_order", "True|False")?;
    let shape = field("shape", r"\([\d\sL,]*\)")?;
    let sizes =
        shape.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).map(str::parse);
    let shape: Vec<usize> = sizes.collect::<Result<_, _>>().map_err(|_| "its shape is too large")?;
    let count = shape
        .iter()
        .try_fold(1usize, |count, &size| count.checked_mul(size))
        .ok_or("its shape is too large")?;

    let element = match descr.starts_with('[') {
        true => Element { kind: NumberKind::Raw, bytes: (bytes.len() / count.max(1)).max(1) },
        false => element(descr.trim_matches(['\'', '"']))
            .ok_or_else(|| format!("it holds {descr}, which is no kind of number"))?,
    };
    if count.checked_mul(element.bytes) != Some(bytes.len()) {
        return Err(format!("it has {} bytes of data, which are not {shape:?} of {element}", bytes.len()));
    }
    if descr.contains('>') {
        if element.kind == NumberKind::Raw {
            return Err("it holds big-endian records".into());
        }
        bytes
            .chunks_mut(element.bytes >> usize::from(element.kind == NumberKind::Complex))
            .for_each(<[u8]>::reverse);
        descr = descr.replace('>', "<");
    }
    Ok(Array {
        bytes,
        element,
        shape,
        is_column_major: order == "True",
        descr: Some(descr),
        format: None,
        address: None,
    })
}

fn element(descr: &str) -> Option<Element> {
    let descr = descr.trim_start_matches(['<', '>', '|', '=']);
    let (size, kind) = KINDS.iter().find_map(|&(letter, kind)| Some((descr.strip_prefix(letter)?, kind)))?;
    Some(Element {
        kind,
        bytes: size.parse().ok().filter(|&size| size > usize::from(kind == NumberKind::Complex))?,
    })
}

/// What goes before the bytes of an array.
pub fn header(array: &Array) -> Vec<u8> {
    let letter = KINDS.iter().find(|kind| kind.1 == array.element.kind).map_or('V', |kind| kind.0);
    // NumPy cannot load the `<f1` that it saves.
    let descr = array.descr.clone().filter(|descr| !descr.contains("f1'")).unwrap_or_else(|| {
        format!(
            "'<{}{}'",
            if array.element.bytes == 1 && letter == 'f' { 'V' } else { letter },
            array.element.bytes
        )
    });
    let order = if array.is_column_major { "True" } else { "False" };
    let shape = array.shape.iter().map(|size| format!("{size}, "));
    let text =
        format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({}), }}", shape.collect::<String>());
    let is_short = text.is_ascii() && text.len() < usize::from(u16::MAX) - HEADER_ALIGNMENT;
    let (version, width) = if is_short { (1, 2) } else { (3, 4) };
    let start = MAGIC.len() + 2 + width;
    let length = (start + text.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - start;
    [
        MAGIC,
        &[version, 0],
        &length.to_le_bytes()[..width],
        text.as_bytes(),
        &vec![b' '; length - text.len() - 1],
        b"\n",
    ]
    .concat()
}
