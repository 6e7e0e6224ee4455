//! The forge plugin through its service. Every server is one that the test started on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod addresses;
mod contract;
mod dialects;
mod faults;
mod logins;
mod shipping;
mod support;
