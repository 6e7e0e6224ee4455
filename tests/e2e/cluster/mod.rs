//! Sandboxes on a real Nomad cluster. Starting one is slow, so one test takes it through several stories.

mod nomad;
mod refusals;
mod stories;

use nomad::{NODES, Nomad, free_port};

use crate::support::*;

/// It goes on from `[coding]` with `more`, and ends in `[sandbox.nomad]`.
fn config(address: &str, port: u16, more: &str, nomad: &str) -> String {
    format!(
        r#"{more}
        [sandbox]
        backend = "nomad"
        limits = {{ memory = "512MiB", disk = "200MiB", output = "1MiB" }}
        [sandbox.nomad]
        address = "{address}"
        token_env = "NOMAD_TOKEN"
        namespace = "threadwright"
        listen = "127.0.0.1:{port}"
        {nomad}"#
    )
}

/// A world whose bot uses the cluster.
struct Tenant {
    world: World,
    port: u16,
}

impl Tenant {
    async fn new(nomad: &Nomad, more: &str, settings: &str) -> Self {
        let mut world = World::new("").await;
        world.env.push(("NOMAD_TOKEN".into(), nomad.token.clone()));
        let this = Self { world, port: free_port() };
        this.configure(nomad, more, settings);
        this
    }

    fn configure(&self, nomad: &Nomad, more: &str, settings: &str) {
        let usual = [("program", format!("{:?}", nomad.path("threadwright"))), ("cpu", "200".into())];
        let usual = usual.iter().filter(|(key, _)| !settings.contains(key));
        let usual: String = usual.map(|(key, value)| format!("{key} = {value}\n")).collect();
        self.world.configure(&config(&nomad.address, self.port, more, &format!("{usual}{settings}")));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_run_on_a_real_cluster_and_outlive_a_node() {
    let nomad = Nomad::start().await;
    tokio::join!(
        Box::pin(stories::a_task_is_set_up_asks_is_checked_and_lands(&nomad)),
        Box::pin(stories::stop_ends_every_process_and_the_work_follows_a_change_of_backend(&nomad)),
        Box::pin(stories::a_shared_folder_shows_no_secret_and_no_other_task(&nomad)),
        Box::pin(stories::a_job_outlives_the_host(&nomad)),
        Box::pin(stories::the_mirror_stays_current_and_a_limit_keeps_the_work(&nomad)),
        Box::pin(stories::an_outside_agent_reaches_its_model_and_outlives_its_runner(&nomad)),
        Box::pin(refusals::a_wrong_token_a_missing_program_and_a_full_cluster_are_told(&nomad)),
    );
    nomad.until_clean(&NODES).await;
    stories::a_command_on_a_silent_node_is_not_run_again(&nomad).await;
    stories::a_job_outlives_its_node(&nomad).await;
}
