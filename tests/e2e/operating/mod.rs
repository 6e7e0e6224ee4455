//! Setting the bot up, and keeping it running.

mod backups;
mod doctor;
mod init;
mod mishaps;
mod reloads;
mod retention;
mod watching;

use crate::support::*;

/// Has the bot find only these programs.
fn only_on_path(world: &mut World, programs: &[&str]) {
    let (folder, path) = (world.path("programs"), std::env::var_os("PATH").unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    for program in programs {
        let found = std::env::split_paths(&path).map(|it| it.join(program)).find(|it| it.exists());
        std::os::unix::fs::symlink(found.unwrap(), folder.join(program)).unwrap();
    }
    world.env.push(("PATH".into(), folder.display().to_string()));
}

/// [`World::printed`] for a command that talks to this test's stand-ins, which must go on answering.
fn printed(world: &World, args: &[&str], input: &str) -> String {
    tokio::task::block_in_place(|| world.printed(args, input))
}
