//! Wrong calls, which are told apart from bad data.

use std::fmt::{self, Display};

/// An error in the flags and not in the data, which exits with status 2.
pub fn usage(message: impl Display) -> anyhow::Error {
    WrongCall(message.to_string()).into()
}

#[derive(Debug)]
pub struct WrongCall(String);

impl Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}
