//! Status, health, metrics, logs, alerts, the audit record and systemd's watchdog.

use std::os::unix::net::UnixDatagram;

use discord_standin::GENERAL;
use regex::Regex;
use serde_json::Value;

use super::printed;
use crate::support::*;

const RISKY: &str = "git clean -fd nothing";

async fn get(url: &str) -> (u16, String) {
    let client = threadwright_http::client().no_proxy().tls_certs_only([]).build().unwrap();
    let response = client.get(url).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn status_health_and_metrics_follow_the_jobs_and_the_connection() {
    let guild = Guild::with_app("limits = { host = 1 }\n[operations]\nlisten = \"127.0.0.1:0\"").await;
    let url = Regex::new(r"metrics are at (\S+)").unwrap().captures(&guild.log()).unwrap()[1].to_owned();
    guild.world.model.script("Wait").bash(RISKY).say("Done.");
    guild.offering(guild.task("Wait").await, "Run this?", "Approve").await;
    let working = scripted_model::Gate::new();
    guild.world.model.script("Work").wait(&working).say("Done.");
    guild.task("Work").await;
    working.reached().await;
    guild.discord.wait_for(guild.task("Queue").await, "Queued").await;

    let varying =
        Regex::new(r"(Up for|Tokens today.*|Memory.*|Store|Free disk|Unsent messages): .*").unwrap();
    assert_snapshot!(varying.replace_all(&stable(guild.ada.run(GENERAL, "status", &[]).await), "$1: <figure>"), @r"
    bot (only to ada):
      | # Threadwright 0.1.0 is well
      | Running jobs: **2**
      | Slots: **1**
      | Queued jobs: **1**
      | Unshipped jobs: **0**
      | Jobs so far: **3**
      | Repositories: **1**
      | Tokens today: <figure>
      | Known cost today: **$0.00**
      | Tokens today at an unknown price: <figure>
      | Up for: <figure>
      | Errors since the start: **0**
      | Memory, without sandboxes: <figure>
      | Open cards: **1**
      | Unsent messages: <figure>
      | Store: <figure>
      | Free disk: <figure>
    ");
    let admin = guild.discord.person(300, "cy", &[300]);
    assert!(admin.run(GENERAL, "status", &[]).await.contains("is for owners"));
    let (_, metrics) = get(&format!("{url}/metrics")).await;
    for line in [
        "threadwright_jobs_running 2.0",
        "threadwright_jobs_queued 1.0",
        "# TYPE threadwright_jobs counter",
        "threadwright_jobs_total 3.0",
        "threadwright_cards_open 1.0",
        "threadwright_connected 1.0",
        "# EOF",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line}: {metrics}");
    }
    let health = format!("{url}/health");
    assert_eq!(get(&health).await, (200, r#"{"ok":true,"problems":[]}"#.into()));
    assert_eq!(printed(&guild.world, &["health"], ""), "The bot is well.\n");

    guild.discord.gateway_down();
    until("it says so", || printed(&guild.world, &["health"], "").contains("exit status")).await;
    assert_snapshot!(printed(&guild.world, &["health"], ""), @r"
    threadwright: The bot is running. It is not connected to Discord, and keeps trying. Jobs go on meanwhile.
    (exit status: 1)
    ");
    assert_eq!(get(&health).await.0, 503);
    guild.discord.calm();
    until("it is well again", || printed(&guild.world, &["health"], "") == "The bot is well.\n").await;

    guild.world.configure("[operations]\nlisten = \"0.0.0.0:9464\"");
    assert_snapshot!(printed(&guild.world, &["config", "check"], ""), @r#"
    threadwright: <world>/threadwright.toml, line 10: it asks for no login, so it must be on loopback, such as "<address>".
    (exit status: 1)
    "#);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_error_is_told_at_once_and_the_rest_wait_out_the_interval_even_across_a_restart() {
    let (world, mut chat) =
        World::with_app("[operations]\nerrors_channel = \"ops\"\nerrors_interval = \"24h\"").await;
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    store.execute_batch("ALTER TABLE grants RENAME TO mislaid").unwrap();
    let fail = async |chat: &mut Chat| assert_eq!(chat.run("network_list", json!({})).await["ok"], false);
    let is_alert = |message: &Event| message["place"] == "ops";
    fail(&mut chat).await;
    assert_snapshot!(chat.wait("message", is_alert).await, @r"
    The bot ran into errors
        a command failed
        command: network_list
        error: The bot's store failed: no such table: grants
    The bot's log has the details.
    ");
    chat.stop().await;

    let mut chat = world.chat().await;
    fail(&mut chat).await;
    chat.ok("status", json!({}))
        .await
        .assert_has("Errors since the start: 1")
        .assert_has("no such table: grants");
    chat.ok("job_list", json!({})).await;
    chat.stop().await;
    assert!(!chat.seen("message").into_iter().any(is_alert));

    world.configure("[operations]\nerrors_channel = \"ops\"\nerrors_interval = \"2s\"");
    let mut chat = world.chat().await;
    let (mut told, mut alerts) = (0, 0);
    for _ in 0..30 {
        fail(&mut chat).await;
    }
    let times = Regex::new(r"(\d+) times").unwrap();
    while told < 30 {
        let alert = chat
            .wait("message", |message| is_alert(message) && message.text().contains("network_list"))
            .await;
        (told, alerts) =
            (told + times.captures(alert.text()).map_or(1, |found| found[1].parse().unwrap()), alerts + 1);
    }
    assert!(told == 30 && alerts < 30, "{told} errors in {alerts} alerts");
}

#[tokio::test(flavor = "multi_thread")]
async fn json_logs_name_the_job_and_hold_no_secret() {
    let mut world = World::new("").await;
    let key = scripted_model::ScriptedModel::KEY;
    let env = [("THREADWRIGHT_LOG_FORMAT", "json"), ("THREADWRIGHT_LOG", "threadwright=debug")];
    world.env.extend(env.map(|(name, value)| (name.into(), value.into())));
    let mut chat = world.chat_with_app().await;
    // A user's id is logged as it comes, so this one stands for any field that a secret could get into.
    let config = std::fs::read_to_string(world.path("threadwright.toml")).unwrap();
    world.write("threadwright.toml", &config.replace("\"201\"", &format!("{key:?}")));
    chat.ok("config_reload", json!({})).await;
    let report = chat.as_user("200").reported("touch one").await;
    chat.as_user(key).ship(&report).await;
    chat.stop().await;

    let lines: Vec<Value> = chat.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    let of_job = lines.iter().filter(|line| line["job"] == 1 && line["level"] == "INFO");
    let told: Vec<_> = of_job.map(|line| format!("{} by {}", line["message"], line["user"])).collect();
    assert_snapshot!(told.join("\n"), @r#"
    "job.started" by "200"
    "job.reported" by null
    "job.ended" by null
    "button.approved" by "[redacted]"
    "push.landed" by "[redacted]"
    "#);
    assert!(!chat.log().contains(key));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_answers_who_approved_what_and_which_commit_landed() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Tidy").write("one", "1").bash(RISKY).bash("git reset --hard").say("Done.");
    chat.as_user("200").start_task("Tidy").await;
    for choice in ["approve", "decline"] {
        let card = chat.card("hold").await;
        chat.answer(&card, choice).await;
    }
    chat.ended(1).await;
    let report = chat.report(1).await;
    chat.as_user("201").ship(&report).await;
    chat.command("true").await;
    assert_snapshot!(printed(&world, &["audit", "--decisions"], ""), @r"
    <date>  200           job 1     approve    hold: git clean -fd nothing
    <date>  200           job 1     decline    hold: git reset --hard
    <date>  201           job 1     approve    push: <sha>
    <date>  201           job 1     landed     <sha> on acme/app main, approved by 201
    ");
    let count = |flags: &str| {
        printed(&world, &format!("audit --json {flags}").split(' ').collect::<Vec<_>>(), "").lines().count()
    };
    let filters = ["--job 2", "--decisions --user 200", "--decisions --since 1h", "--since 2999-01-01"];
    assert_eq!(filters.map(count), [2, 2, 4, 0]);
    assert!(printed(&world, &["audit", "--since", "soon"], "").contains("give a day, such as"));
}

#[tokio::test(flavor = "multi_thread")]
async fn systemd_hears_that_it_is_ready_alive_and_stopping() {
    let mut world = World::new("").await;
    let systemd = UnixDatagram::bind(world.path("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    world.env.push(("NOTIFY_SOCKET".into(), world.path("notify").display().to_string()));
    world.env.push(("WATCHDOG_USEC".into(), "400000".into()));
    let next = || {
        let mut line = [0; 100];
        let length = systemd.recv(&mut line).unwrap();
        String::from_utf8_lossy(&line[..length]).trim().to_owned()
    };
    // As systemd does, the shell names the process that it is about to become.
    let launch = ["-c", "WATCHDOG_PID=$$ exec \"$0\" chat --json", env!("CARGO_BIN_EXE_threadwright")];
    let mut chat = Chat::start(world.command_of("sh".as_ref(), &launch)).await;
    assert_eq!([next(), next(), next()], ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);
    let stopping = std::thread::scope(|scope| {
        let heard = scope.spawn(|| std::iter::repeat_with(next).find(|line| line != "WATCHDOG=1"));
        rustix::process::kill_process(
            rustix::process::Pid::from_raw(chat.pid() as i32).unwrap(),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        heard.join().unwrap()
    });
    assert_eq!(stopping.unwrap(), "STOPPING=1");
    chat.kill().await;
}
