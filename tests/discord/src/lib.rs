//! A strict, stateful loopback stand-in for Discord.
