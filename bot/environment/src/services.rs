//! The servers that CI starts in containers, as plain processes.

use std::collections::BTreeMap;

use crate::ci::{Container, Job};
use crate::shell::quote;
use crate::text::{has_word, is_among, pattern};
use crate::tree::name_of;
use crate::{Environment, Requirement, Service, Toolchain};

/// Takes the servers of the first job that has any, and the variables that lead to them.
pub(crate) fn add(environment: &mut Environment, jobs: &[Job]) {
    let Some(job) = jobs.iter().find(|job| !job.containers.is_empty()) else { return };
    for container in &job.containers {
        let name = name_of(&container.image).split([':', '@']).next().unwrap_or("");
        let (tool, service) = match name {
            "postgres" => ("postgresql", postgres(container)),
            "redis" | "valkey" => ("redis", redis(container)),
            _ => {
                environment
                    .notes
                    .push(format!("Its CI starts the container {}, which is left out.", container.image));
                continue;
            }
        };
        let toolchain = Toolchain { version: Requirement::any(), source: job.source.clone() };
        if environment.toolchains.insert(tool.into(), toolchain).is_none() {
            environment.services.push(service);
        }
    }
    if !environment.services.is_empty() {
        environment.env.extend(addresses(&job.env));
    }
}

fn postgres(container: &Container) -> Service {
    let user = quote(container.env.get("POSTGRES_USER").map_or("postgres", String::as_str));
    let database = container.env.get("POSTGRES_DB").map_or(user.clone(), |name| quote(name));
    let port = container.port.unwrap_or(5432);
    let server = format!("-h localhost -p {port} -U {user}");
    Service {
        run: format!(
            "rm -rf ~/postgres && initdb -D ~/postgres -U {user} -A trust -E UTF8 && exec postgres -D \
             ~/postgres -p {port} -k ''"
        ),
        ready: format!("createdb {server} {database}; psql {server} -d {database} -c 'select 1'"),
    }
}

fn redis(container: &Container) -> Service {
    let port = container.port.unwrap_or(6379);
    Service {
        run: format!("redis-server --bind 127.0.0.1 --port {port} --save ''"),
        ready: format!("redis-cli -p {port} ping"),
    }
}

/// In a container job a server's host name is its label. Here it is always `localhost`.
fn addresses(env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let label = pattern(r"(@|://)(?:postgres|redis|db)([:/]|$)");
    let local = |name: &str, value: &str| {
        if name.ends_with("HOST") && is_among(value, "postgres redis db") {
            return "localhost".to_owned();
        }
        label.replace(value, "${1}localhost${2}").into_owned()
    };
    let leads_to_server = |name: &str| name.starts_with("PG") || has_word(name, "database db postgres redis");
    env.iter()
        .filter(|(name, _)| leads_to_server(name))
        .map(|(name, value)| (name.clone(), local(name, value)))
        .collect()
}
