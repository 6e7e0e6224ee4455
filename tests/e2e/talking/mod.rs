//! talking
