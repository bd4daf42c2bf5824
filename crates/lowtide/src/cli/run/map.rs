//! The settings that follow an array to make it a tensor map, as in `A.npy,box=64x32,swizzle=128`.

use std::str::FromStr;

use lowtide::{Argument, TensorMap};

#[derive(Clone, Default)]
pub struct MapSettings {
    box_shape: Vec<u32>,
    element: Option<String>,
    shape: Option<Vec<u64>>,
    strides: Option<Vec<u64>>,
    element_strides: Option<Vec<u32>>,
    swizzle: Option<u32>,
    atom: Option<u32>,
    fills_with_nan: bool,
    corners: [Option<Vec<i32>>; 2],
}

fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("'{text}' is no number that a tensor map can hold"))
}

fn list<T: FromStr>(text: &str) -> Result<Vec<T>, String> {
    text.split('x').map(number).collect()
}

impl MapSettings {
    /// `text` follows `box=`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut words = text.split(',');
        let mut map = Self { box_shape: list(words.next().unwrap_or_default())?, ..Self::default() };
        for word in words {
            match word.split_once('=').unwrap_or_default() {
                ("type", name) => map.element = Some(name.into()),
                ("shape", sizes) => map.shape = Some(list(sizes)?),
                ("strides", strides) => map.strides = Some(list(strides)?),
                ("element-strides", strides) => map.element_strides = Some(list(strides)?),
                ("swizzle", bytes) => map.swizzle = Some(number(bytes)?),
                ("atom", bytes) => map.atom = Some(number(bytes)?),
                ("fill", fill @ ("nan" | "zero")) => map.fills_with_nan = fill == "nan",
                ("lower", corner) => map.corners[0] = Some(list(corner)?),
                ("upper", corner) => map.corners[1] = Some(list(corner)?),
                _ => {
                    return Err(format!(
                        "'{word}' is none of type=, shape=, strides=, element-strides=, swizzle=, atom=, \
                         fill=nan, lower= and upper="
                    ));
                }
            }
        }
        if map.corners[0].is_some() != map.corners[1].is_some() {
            return Err("an im2col map needs both lower= and upper=".into());
        }
        Ok(map)
    }

    /// `usual` is the element type where the settings name none.
    pub fn applied_to<'a>(&self, tensor: Argument<'a>, usual: Option<&str>) -> TensorMap<'a> {
        let map = TensorMap::new(tensor, &self.box_shape).nan_fill(self.fills_with_nan);
        let map = self.element.as_deref().or(usual).into_iter().fold(map, TensorMap::element);
        let map = self.shape.as_deref().into_iter().fold(map, TensorMap::shape);
        let map = self.strides.as_deref().into_iter().fold(map, TensorMap::strides);
        let map = self.element_strides.as_deref().into_iter().fold(map, TensorMap::element_strides);
        let map = self.swizzle.into_iter().fold(map, TensorMap::swizzle);
        let map = self.atom.into_iter().fold(map, TensorMap::swizzle_atom);
        match &self.corners {
            [Some(lower), Some(upper)] => map.im2col(lower, upper),
            _ => map,
        }
    }
}
