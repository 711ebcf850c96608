//! The built-in relational model.
