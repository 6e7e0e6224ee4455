//! A cluster that cannot take a job says why.

use super::{Nomad, Tenant, config, free_port};
use crate::support::*;

pub async fn a_wrong_token_a_missing_program_and_a_full_cluster_are_told(nomad: &Nomad) {
    let mut tenant = Tenant::new(nomad, "", "program = '/missing/threadwright'").await;
    let mut chat = tenant.world.chat_with_app().await;
    assert_snapshot!(chat.command("true").await, @r#"
    Job 1 failed · acme/app
    The sandbox cannot start: its runner ended on the node before it reached the bot (failed to launch command with executor: rpc error: code = Unknown desc = binary "/missing/threadwright" could not be found). Every node needs this program at /missing/threadwright, and must be able to reach <address>.
    Nothing changed, so there is nothing to ship.
    [Resume]
    "#);
    chat.stop().await;

    tenant.configure(nomad, "", "cpu = 900000\nstart_timeout = '5s'");
    let mut chat = tenant.world.chat().await;
    assert_snapshot!(chat.command("true").await, @"
    Job 2 failed · acme/app
    The sandbox cannot start: the cluster had no room for 5s: no node has enough cpu free. Add a node, lower `sandbox.limits` or `sandbox.nomad.cpu`, or raise `sandbox.nomad.start_timeout`.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    chat.stop().await;

    tenant.configure(nomad, "", "cpu = 900000");
    let mut chat = tenant.world.chat().await;
    let job = chat.start_command("true").await;
    chat.progress(job, "Waiting for room").await;
    chat.stop().await;
    assert!(!chat.log().contains("did not wind down"), "{}", chat.log());
    let mut chat = tenant.world.chat().await;
    let waiting = chat.progress(job, "Waiting for room").await;
    assert_snapshot!(waiting, @"
    Job 3 · acme/app
    @local: $ true
    Preparing the workspace · <time>
    Waiting for room in the cluster: no node has enough cpu free.
    [Stop]
    ");
    chat.press(&waiting, "Stop").await.assert_has("is stopped");
    chat.ended(job).await.assert_state("cancelled");
    chat.stop().await;

    tenant.world.env = vec![("NOMAD_TOKEN".into(), "00000000-0000-4000-8000-000000000000".into())];
    let mut chat = tenant.world.chat().await;
    assert_snapshot!(chat.run("repo_run", json!({ "repo": APP, "command": "true" })).await, @"(refused) The sandbox cannot start: Nomad refused the token. Give `sandbox.nomad.token_env` or `token_file` a token that may submit, list and read jobs in `sandbox.nomad.namespace`.");
}

#[tokio::test]
async fn a_cluster_that_is_down_or_has_no_token_takes_no_job() {
    let mut world =
        World::new(&config(&format!("http://127.0.0.1:{}", free_port()), free_port(), "", "")).await;
    let run = json!({ "repo": APP, "command": "true" });
    let mut chat = world.chat_with_app().await;
    assert_snapshot!(chat.run("repo_run", run.clone()).await, @"(refused) The sandbox cannot start: Put the Nomad token in the environment variable `NOMAD_TOKEN`, which is not set. Then try again.");
    chat.stop().await;
    world.env.push(("NOMAD_TOKEN".into(), "a-token-for-nobody".into()));
    assert_snapshot!(world.chat().await.run("repo_run", run).await, @"(refused) The sandbox cannot start: Nomad cannot be reached at http://<address> (Connection refused (os error 111)). Check that the cluster is up, and `sandbox.nomad.address`.");
}

#[tokio::test]
async fn an_unfinished_config_and_a_runner_started_by_hand_are_explained() {
    let world = World::new(
        "[sandbox]\nbackend = \"nomad\"\n[sandbox.nomad]\naddress = \"https://nomad.example.test\"",
    )
    .await;
    assert_snapshot!(world.printed(&["config", "check"], ""), @r#"
    threadwright: <world>/threadwright.toml, line 11: Give `listen`, an address and port of this machine that nodes can reach, such as "10.0.0.5:7646".
    (exit status: 1)
    "#);
    assert_snapshot!(world.printed(&["runner"], ""), @r#"
    threadwright: The bot starts `runner` on a cluster's nodes, and there is no need to run it by hand. To use a cluster, set `sandbox.backend = "nomad"`.
    (exit status: 1)
    "#);
}
