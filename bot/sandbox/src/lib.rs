//! Threadwright's bubblewrap sandbox, its helper and the egress proxy.
