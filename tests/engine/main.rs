//! The search, through its public interface, on algebras made for the purpose.

mod matching;
mod toy;

use mocona::Pruning;

const SAFE_MODES: [Pruning; 3] = [Pruning::Off, Pruning::Physical, Pruning::Logical];
