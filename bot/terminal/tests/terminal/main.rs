//! Both modes of the terminal, driven as a process through pipes and a pseudo-terminal.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod bot;
mod json;
mod piped;
mod plugin;
mod support;
mod tty;
