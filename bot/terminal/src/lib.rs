//! Threadwright's terminal surface, for people and for scripts.
