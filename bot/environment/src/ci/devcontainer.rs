//! A devcontainer's image, features and the commands that follow its creation.

use super::Job;
use crate::Tree;
use crate::text::{entries, scalar, strings};
use crate::tree::name_of;

pub(super) fn job(tree: &Tree) -> Option<Job> {
    let path =
        [".devcontainer/devcontainer.json", ".devcontainer.json"].into_iter().find(|path| tree.has(path))?;
    let file = tree.data(path);
    let mut job = Job { source: path.to_owned(), ..Job::default() };
    job.add_image(file["image"].as_str().unwrap_or(""));
    for (feature, options) in entries(&file["features"]) {
        let name = name_of(feature).split(':').next();
        let tool = ["node", "python", "ruby", "java"].into_iter().find(|tool| name == Some(tool));
        job.versions.extend(tool.zip(scalar(&options["version"])));
    }
    for key in ["onCreateCommand", "updateContentCommand", "postCreateCommand"] {
        // A command is a line, a list of words, or a table of either.
        for command in entries(&file[key]).map(|(_, command)| command).chain([&file[key]]) {
            job.add_script(tree, &strings(command).join(" "), "", 0);
        }
    }
    Some(job)
}
