//! Finding faults, and putting them into words.

pub mod faults;
pub mod label;
pub mod order;
mod put_off;
pub mod races;
mod shadow;
pub mod undefined;
