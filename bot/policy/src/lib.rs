//! Threadwright's shell rules: text in, risks out.
