//! Threadwright's models, transcript and tool loop.
