//! Servers and system packages.

use threadwright_environment::propose;

use crate::{WORKFLOW, tree, workflow};

const PROJECT: (&str, &str) = ("Cargo.toml", "[package]");

#[test]
fn postgres_and_redis_become_services_and_other_containers_are_named() {
    let job = "env: { DATABASE_URL: 'postgres://shop:pw@postgres:5433/orders', DB_KEY: '${{ secrets.KEY \
        }}', COLOUR: red }
    services:
      a: { image: 'postgres:16', ports: ['5433:5432'], env: { POSTGRES_USER: shop, POSTGRES_DB: orders } }
      b: { image: redis }
      c: { image: 'mysql:8' }";
    let in_ci = workflow(job, &["sudo apt-get install -y libpq-dev"]);
    let environment = propose(&tree(&[PROJECT, (WORKFLOW, &in_ci)])).unwrap();
    assert_eq!(environment.toolchains.keys().collect::<Vec<_>>(), ["postgresql", "redis", "rust"]);
    let server = "-h localhost -p 5433 -U shop";
    assert_eq!(
        environment.services[0].ready,
        format!("createdb {server} orders; psql {server} -d orders -c 'select 1'")
    );
    assert_eq!(environment.services[1].ready, "redis-cli -p 6379 ping");
    let url = ("DATABASE_URL".to_owned(), "postgres://shop:pw@localhost:5433/orders".to_owned());
    assert_eq!(environment.env, [url].into());
    assert_eq!(
        environment.notes,
        [
            "Its CI starts the container mysql:8, which is left out.",
            "Its CI installs system packages: libpq-dev. If a check needs one, install it on this machine."
        ]
    );
}

#[test]
fn only_jobs_that_judge_a_change_on_linux_are_read() {
    let clippy = workflow("", &["cargo clippy"]);
    let cases = [
        (WORKFLOW, clippy.clone(), true),
        (".forgejo/workflows/main.yaml", clippy.clone(), true),
        (".gitlab-ci.yml", "lint:\n  script:\n    - cargo clippy\n".into(), true),
        (".gitlab-ci.yml", "ship:\n  stage: deploy\n  script: cargo clippy\n".into(), false),
        (".github/workflows/release.yml", clippy.clone(), false),
        (WORKFLOW, clippy.replace("[push]", "{ schedule: [] }"), false),
        (WORKFLOW, clippy.replace("ubuntu", "windows"), false),
    ];
    for (path, text, is_read) in cases {
        let checks = propose(&tree(&[PROJECT, (path, &text)])).unwrap().checks;
        assert_eq!(checks.iter().any(|check| check.name == "cargo clippy"), is_read, "{path}\n{text}");
    }
}
