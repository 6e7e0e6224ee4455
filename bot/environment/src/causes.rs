//! Says in plain words why a command failed, where its output shows a common cause.

use crate::text::pattern;

const NOT_IN_REGISTRY: &str = "The registry or its mirror does not have `{}`.";

/// What a tool prints, and what that means. `{}` stands for the pattern's first group.
const CAUSES: [(&str, &str); 7] = [
    (r"([^\s:]{1,40}): (?:command )?not found$", "`{}` is not installed in the sandbox."),
    (
        r"fatal error: (\S{1,80}\.h(?:pp)?): No such file or directory",
        "The header `{}` is missing. If it belongs to a library, install that on this machine.",
    ),
    (
        r"(\S{1,80}) could not be checked against minimumReleaseAge",
        "pnpm refuses `{}`, since the registry or its mirror does not say when that was published.",
    ),
    (r"No matching distribution found for (\S{1,80})", NOT_IN_REGISTRY),
    (r"No matching version found for (\S{1,80}?)\.?(?:\s|$)", NOT_IN_REGISTRY),
    (
        concat!(
            r"ERR_PNPM_OUTDATED_LOCKFILE|Your lockfile needs to be updated|The lockfile would have been modified",
            r"|package-lock\.json.* are in sync|pyproject\.toml changed significantly|because --locked was passed",
        ),
        "Its lock file does not match its manifest. Update the lock file on the default branch.",
    ),
    (r"ModuleNotFoundError: No module named '(\S{1,80})'", "Python cannot find the module `{}`."),
];

/// A sentence on why the command that printed `output` failed.
pub fn cause_of_failure(output: &str) -> Option<String> {
    CAUSES.into_iter().find_map(|(printed, meaning)| {
        let last = pattern(printed).captures_iter(output).last()?;
        let subject = last.get(1).map_or("", |subject| subject.as_str());
        Some(meaning.replace("{}", &subject.replace('`', "'")))
    })
}
