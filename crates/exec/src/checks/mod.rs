//! Finding faults, and putting them into words.

mod deferred;
pub mod faults;
pub mod marks;
pub mod printf;
pub mod races;
pub mod shadow;
pub mod streams;
pub mod suspects;
pub mod target;
pub mod visits;
