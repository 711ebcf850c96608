//! The search, through its public interface, on algebras made for the purpose.

mod errors;
mod matching;
mod properties;
mod pruning;
mod random;
mod running;
mod stopping;
mod streams;
mod toy;
mod values;

use toy::SAFE_MODES;

/// The number in an environment variable, for tests whose size can be raised.
fn setting(variable: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|e| panic!("{variable}: {e}"));
    std::env::var(variable).map_or(default, parse)
}
