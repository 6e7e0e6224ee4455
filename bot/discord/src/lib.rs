//! Threadwright's Discord surface.
