//! A profile, which Python reads through its JSON.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pyclass(frozen, module = "lowtide._native")]
pub struct Profile(pub lowtide::Profile);

#[pymethods]
impl Profile {
    #[new]
    fn new() -> Self {
        Self(lowtide::Profile::new())
    }

    fn table(&self, most_lines: usize) -> String {
        self.0.table(most_lines)
    }

    fn json(&self) -> String {
        self.0.json()
    }

    fn html(&self) -> String {
        self.0.html()
    }

    fn in_format_of(&self, path: PathBuf) -> String {
        self.0.in_format_of(&path)
    }

    fn add_json(&self, text: &str) -> PyResult<()> {
        self.0.add_json(text).ok_or_else(|| PyValueError::new_err("this is not the JSON of a profile"))
    }
}
