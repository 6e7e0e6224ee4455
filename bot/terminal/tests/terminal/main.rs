//! Both modes of the terminal, driven as a process: the `playground` example, which `cargo test` builds.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod json;
mod piped;
mod support;
mod tty;
