//! The greedy rewrite pass.
