//! Threadwright's git shelf: mirrors, bundles, change sets and pushes.
