//! What is wrong with a user's file.

use std::fmt::Display;
use std::path::Path;

/// A fault in a file: one line that names the file, the place and, where there is one, the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(super) fn new(file: &Path, fault: impl Display) -> Self {
        Error(format!("{}: {fault}", file.display()))
    }

    pub(super) fn at(file: &Path, line: u64, fault: impl Display) -> Self {
        Error(format!("{}:{line}: {fault}", file.display()))
    }
}

/// Puts a file's name on other libraries' errors.
pub(super) trait InFile<T> {
    fn in_file(self, file: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, file: &Path) -> Result<T> {
        self.map_err(|error| Error::new(file, error))
    }
}

/// `; did you mean "title"?` if one of `known` is within a slip of `name`, and otherwise nothing.
pub(super) fn near_miss(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let name = name.to_lowercase();
    let distances = known.into_iter().map(|other| {
        let other = other.as_ref();
        (strsim::osa_distance(&name, &other.to_lowercase()), other.to_owned())
    });
    match distances.min() {
        Some((distance, other)) if distance <= name.len().div_ceil(3) => {
            format!("; did you mean {other:?}?")
        }
        _ => String::new(),
    }
}
