//! A real host and real serenity against the stand-in, as conversations; and properties of the Markdown.

mod arriving;
mod cards;
mod clicks;
mod commands;
mod connection;
mod faults;
mod letters;
mod listening;
mod looks;
mod markdown;
mod more;
mod plugin;
mod rows;
mod stage;
mod threads;
mod voice;
