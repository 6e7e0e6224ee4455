//! GitLab CI's one file. `include` and `extends` are not followed.

use serde_json::Value;

use super::workflows::literals;
use super::{Container, Job};
use crate::Tree;
use crate::text::{entries, has_word, items, strings};

const PATH: &str = ".gitlab-ci.yml";

pub(super) fn jobs(tree: &Tree) -> Vec<Job> {
    let file = tree.data(PATH);
    let is_check = |name: &str, job: &Value| {
        let purpose = format!("{name} {}", job["stage"]);
        !job["script"].is_null() && !has_word(&purpose, "deploy release publish pages")
    };
    entries(&file)
        .filter(|(name, job)| is_check(name, job))
        .map(|(_, job)| read_job(tree, &file, job))
        .collect()
}

fn read_job(tree: &Tree, file: &Value, job: &Value) -> Job {
    let inherited = |key: &str| [job, &file["default"], file].into_iter().find_map(|place| place.get(key));
    let mut read = Job { source: PATH.to_owned(), ..Job::default() };
    read.env.extend(literals(&file["variables"]));
    read.env.extend(literals(&job["variables"]));
    let lines: Vec<_> =
        inherited("before_script").into_iter().chain([&job["script"]]).flat_map(strings).collect();
    read.add_script(tree, &lines.join("\n"), "", 0);
    read.add_image(inherited("image").map_or("", image_name));
    for service in inherited("services").into_iter().flat_map(items) {
        read.containers.push(Container {
            image: image_name(service).to_owned(),
            port: None,
            env: read.env.clone(),
        });
    }
    read
}

fn image_name(image: &Value) -> &str {
    image.as_str().or(image["name"].as_str()).unwrap_or("")
}
