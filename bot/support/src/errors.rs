//! What to show of an error.

use std::error::Error;

/// The words of the innermost cause. An HTTP client's outer errors quote the URL and say little.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
