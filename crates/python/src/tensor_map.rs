//! `lowtide.TensorMap`, but for its tensor.

use lowtide::{Argument, TensorMap};
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub struct MapLayout {
    box_shape: Vec<u32>,
    element: Option<String>,
    shape: Option<Vec<u64>>,
    strides: Option<Vec<u64>>,
    element_strides: Option<Vec<u32>>,
    swizzle: u32,
    swizzle_atom: u32,
    nan_fill: bool,
    im2col: Option<(Vec<i32>, Vec<i32>)>,
}

impl MapLayout {
    pub fn of<'a>(&self, tensor: Argument<'a>) -> Argument<'a> {
        let map = TensorMap::new(tensor, &self.box_shape);
        let map = self.element.iter().fold(map, TensorMap::element);
        let map = self.shape.as_deref().into_iter().fold(map, TensorMap::shape);
        let map = self.strides.as_deref().into_iter().fold(map, TensorMap::strides);
        let map = self.element_strides.as_deref().into_iter().fold(map, TensorMap::element_strides);
        let map = self.im2col.iter().fold(map, |map, (lower, upper)| map.im2col(lower, upper));
        map.swizzle(self.swizzle).swizzle_atom(self.swizzle_atom).nan_fill(self.nan_fill).into()
    }
}
