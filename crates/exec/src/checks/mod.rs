//! Finding faults, and putting them into words.

mod deferred;
pub mod faults;
pub mod marks;
pub mod races;
pub mod shadow;
pub mod suspects;
pub mod target;
