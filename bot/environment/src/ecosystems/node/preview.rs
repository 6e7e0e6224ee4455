//! Which of a package's scripts serves a web app.

use super::Manager;
use super::scripts::Scripts;
use crate::Preview;
use crate::project::Project;
use crate::shell;
use crate::text::is_among;

/// A development server's program, the word that must follow it if it has others, and its usual port.
const SERVERS: [(&str, &str, u16); 9] = [
    ("vite", "dev serve", 5173),
    ("react-router", "dev", 5173),
    ("next", "dev", 3000),
    ("nuxt", "dev", 3000),
    ("nuxi", "dev", 3000),
    ("react-scripts", "start", 3000),
    ("astro", "dev", 4321),
    ("ng", "serve", 4200),
    ("vue-cli-service", "serve", 8080),
];

/// Libraries use Vite too, and have no page.
const VITE_PAGES: [&str; 3] = ["index.html", "src/app.html", "app/root.tsx"];

pub(super) fn find(project: &Project<'_>, manager: Manager, scripts: &Scripts<'_>) -> Option<Preview> {
    ["dev", "start", "serve"].into_iter().find_map(|name| {
        let command = shell::commands(scripts.text(name)?, "").pop()?;
        let action = command.words.get(1).filter(|word| !word.starts_with('-'));
        let (program, _, usual_port) = SERVERS.into_iter().find(|(program, actions, _)| {
            command.words[0] == *program && action.is_none_or(|action| is_among(action, actions))
        })?;
        if program == "vite" && !VITE_PAGES.iter().any(|page| project.has(page)) {
            return None;
        }
        let mut run = format!("{} run {name}", manager.name);
        let stated =
            ["--port", "-p"].iter().flat_map(|flag| command.values(flag)).find_map(|it| it.parse().ok());
        // Its config may name another port. react-scripts takes `PORT`, which is always set.
        if stated.is_none() && program != "react-scripts" {
            run += &format!("{} --port {usual_port}", if manager.name == "npm" { " --" } else { "" });
        }
        Some(Preview { run, port: stated.unwrap_or(usual_port), paths: vec!["/".to_owned()] })
    })
}
