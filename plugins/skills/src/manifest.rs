//! A SKILL.md file: YAML front matter with a name and a description, and then the instructions.

use serde::Deserialize;

pub(crate) const FILE: &str = "SKILL.md";
pub(crate) const LARGEST: usize = 256 << 10;
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Manifest {
    pub name: String,
    pub description: String,
    pub instructions: String,
}

/// Other keys, such as `allowed-tools`, grant nothing and are not read.
#[derive(Deserialize)]
struct Front {
    name: Option<String>,
    description: Option<String>,
}

impl Front {
    /// Published skills often have a colon in an unquoted description, which their own agents put up with.
    fn from_lines(front: &str) -> Option<Self> {
        let value = |key: &str| {
            let value = front.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
            (!value.starts_with(['>', '|', '[', '{'])).then(|| value.trim_matches(['"', '\'']).to_owned())
        };
        Some(Self { name: value("name"), description: Some(value("description")?) })
    }
}

impl Manifest {
    /// `folder` is the name that it has if it gives none. The error is a clause on what is wrong.
    pub fn read(bytes: &[u8], folder: &str) -> Result<Self, String> {
        if bytes.len() > LARGEST {
            return Err(format!("its {FILE} is over {} KiB", LARGEST >> 10));
        }
        let text = std::str::from_utf8(bytes).map_err(|_| format!("its {FILE} is not UTF-8"))?;
        let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines();
        let is_fence = |line: &str| line.trim_end() == "---";
        if !lines.next().is_some_and(is_fence) || !lines.clone().any(is_fence) {
            return Err(format!(
                "its {FILE} must start with `name` and `description` between two `---` lines"
            ));
        }
        let front = lines.by_ref().take_while(|line| !is_fence(line)).collect::<Vec<_>>().join("\n");
        let front = serde_saphyr::from_str::<Front>(&front).or_else(|error| {
            let error = error.to_string();
            Front::from_lines(&front).ok_or(format!(
                "its front matter is not valid YAML ({})",
                error.lines().next().unwrap_or_default()
            ))
        })?;
        let name = front.name.as_deref().unwrap_or(folder).trim().to_lowercase().replace(' ', "-");
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        if !is_plain || !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(format!("its `name` must be 1 to {LONGEST_NAME} letters, digits or hyphens"));
        }
        let description = threadwright_host::words::one_line(&front.description.unwrap_or_default());
        if description.is_empty() {
            return Err("it has no `description`".to_owned());
        }
        let description = description.chars().take(LONGEST_DESCRIPTION).collect();
        Ok(Self { name, description, instructions: lines.collect::<Vec<_>>().join("\n").trim().to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn front_matter_is_read_as_people_write_it() {
        let cases = [
            ("---\nname: pdf\ndescription: Fill forms.\n---\nDo it.", Ok(("pdf", "Fill forms.", "Do it."))),
            (
                "\u{feff}---\r\ndescription: \"A: b\"\r\n--- \r\nOne\r\n---\r\nTwo",
                Ok(("folder", "A: b", "One\n---\nTwo")),
            ),
            (
                "---\nname: My Skill\ndescription: >-\n  Two\n  lines\nmetadata:\n  a: [1]\n---",
                Ok(("my-skill", "Two lines", "")),
            ),
            ("---\nname: x\ndescription: Use when: it fails\n---\n", Ok(("x", "Use when: it fails", ""))),
            ("# No front matter", Err("must start with")),
            ("---\nname: x\ndescription: y", Err("must start with")),
            ("---\nname: x\n---", Err("no `description`")),
            ("---\nname: ../x\ndescription: y\n---", Err("its `name` must be")),
            ("---\nname: x\ndescription: [a\n---", Err("not valid YAML")),
        ];
        for (text, expected) in cases {
            match (Manifest::read(text.as_bytes(), "folder"), expected) {
                (Ok(it), Ok(expected)) => {
                    assert_eq!((&*it.name, &*it.description, &*it.instructions), expected)
                }
                (Err(problem), Err(expected)) => assert!(problem.contains(expected), "{problem}"),
                (outcome, _) => panic!("{text:?} gave {outcome:?}"),
            }
        }
    }
}
