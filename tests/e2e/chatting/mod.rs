//! chatting
