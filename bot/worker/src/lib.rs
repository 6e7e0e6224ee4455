//! A Threadwright worker on one assignment in one sandbox, behind the holds.
