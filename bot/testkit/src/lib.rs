//! Runs a plugin in a test, with no Discord.
