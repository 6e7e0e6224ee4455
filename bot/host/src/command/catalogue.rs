//! All the commands: those that plugins registered, and those that they offer while the bot runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::Command;
use crate::guard::Guard;
use crate::{Error, Host, Result};

/// By name, each with its group. They are leaked, so that they can be lent out like the registered ones.
#[derive(Default)]
pub(crate) struct LateCommands(watch::Sender<BTreeMap<String, (String, &'static Arc<Command>)>>);

impl Host {
    /// Every command: the registered ones by name, and then the rest.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let late: Vec<_> = self.0.late_commands.0.borrow().values().map(|(_, command)| *command).collect();
        self.plugins().commands.values().chain(late).map(Arc::as_ref)
    }

    /// The command of this name.
    pub fn command(&self, name: &str) -> Option<&Command> {
        self.shared_command(name).map(Arc::as_ref)
    }

    pub(crate) fn shared_command(&self, name: &str) -> Option<&Arc<Command>> {
        let late = || self.0.late_commands.0.borrow().get(name).map(|(_, command)| *command);
        self.plugins().commands.get(name).or_else(late)
    }

    /// Replaces a group of commands that are known only at run time, all or none. Their memory is never freed,
    /// so call this only when they have changed. A stored call finds its command if it is offered in `on_start`.
    pub fn offer_commands(&self, group: &str, commands: Vec<Command>) -> Result<()> {
        let mut outcome = Ok(());
        self.0.late_commands.0.send_if_modified(|late| {
            outcome = commands.iter().enumerate().try_for_each(|(index, command)| {
                let name = command.name();
                let is_taken = self.plugins().commands.contains_key(name)
                    || late.get(name).is_some_and(|(other, _)| other != group)
                    || commands[..index].iter().any(|earlier| earlier.name() == name);
                let problem = command.validate().err().or(is_taken.then(|| "its name is taken".to_owned()));
                problem.map_or(Ok(()), |problem| {
                    Err(Error::user(format!("The command `{name}` of `{group}` is wrong: {problem}.")))
                })
            });
            if outcome.is_ok() {
                late.retain(|_, (other, _)| other != group);
                for command in commands {
                    let name = command.name().to_owned();
                    let command = command.guarded(&Guard { host: self, plugin: group });
                    late.insert(name, (group.to_owned(), Box::leak(Box::new(Arc::new(command)))));
                }
            }
            outcome.is_ok()
        });
        outcome
    }

    /// Resolves when the commands next change after this call.
    pub fn commands_changed(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut late = self.0.late_commands.0.subscribe();
        async move { drop(late.changed().await) }
    }
}
