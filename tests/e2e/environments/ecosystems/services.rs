//! A project whose CI starts servers in containers.

use super::*;

const WORKFLOW: &str = "on: [push]
jobs:
  test:
    runs-on: ubuntu-latest
    env:
      DATABASE_URL: postgres://shop@postgres/orders
      REDIS_URL: redis://redis:6379
    services:
      postgres: { image: 'postgres:16', env: { POSTGRES_USER: shop, POSTGRES_DB: orders } }
      redis: { image: 'redis:7' }
    steps:
      - run: npm test
";

const REACHES_BOTH: &str = r#"const { execSync } = require('node:child_process');
execSync('psql "$DATABASE_URL" -c "select 1" && redis-cli -u "$REDIS_URL" ping');
"#;

#[tokio::test]
async fn installed_postgres_and_redis() {
    let test = format!("{REACHES_BOTH}{ADDS}");
    let files = [
        (".github/workflows/ci.yml", WORKFLOW),
        ("package.json", r#"{ "scripts": { "test": "node --test" } }"#),
        ("index.js", ADD),
        ("test/add.test.js", &test),
    ];
    is_proven_and_checked(&files, "redis-server", "index.js").await;
}
