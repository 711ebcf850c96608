//! The mocona query optimizer as a DataFusion plug-in.

pub mod catalog;
pub mod statistics;
