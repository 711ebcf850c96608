//! Why there is no plan.

/// Why the optimizer returned no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rules cannot implement some group with the properties required of it.
    #[error("no plan for {group} with properties {required}: {missing}")]
    NoPlan {
        /// The group's first operator.
        group: String,
        /// The properties that were required.
        required: String,
        /// What is lacking.
        missing: String,
    },
    /// A rule or a method of the model panicked.
    #[error("a rule or the model panicked: {0}")]
    Panicked(String),
    /// The model gave a cost that is negative or not a number.
    #[error("the cost of {op} is {cost}; a cost must be a number, zero or more")]
    BadCost {
        /// The operator that was costed.
        op: String,
        /// What the model gave.
        cost: String,
    },
    /// A rule did something that its class or its declarations rule out.
    #[error("rule \"{rule}\" {fault}")]
    BadRule {
        /// The rule's name.
        rule: String,
        /// What it did, and the way out.
        fault: String,
    },
    /// A name that was given belongs to no rule.
    #[error("there is no rule named \"{0}\"")]
    UnknownRule(String),
    /// The input or the configuration cannot be used as it is.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Runs users' code, and turns a panic in it into an error.
    pub(crate) fn catch<T>(run: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
            Err(Error::Panicked(text.unwrap_or("no message").to_owned()))
        })
    }
}
