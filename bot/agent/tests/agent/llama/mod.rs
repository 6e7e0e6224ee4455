//! The agent against a real `llama-server`, in the three formats that it serves.

mod parrot;

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use scripted_model::ScriptedModel;
use tempfile::TempDir;
use threadwright_agent::{AgentError, Entry, Event, Run, Steering};
use tokio::process::{Child, Command};

use crate::support::{Desk, picture, run_with};

const APIS: [&str; 3] = ["openai", "anthropic", "openai-responses"];
const WORK: [&str; 8] = [
    "<think>Two at",
    " once.</think>",
    "Looking.",
    "<tool_call>\n{\"name\": \"bash\", \"arguments\": {\"command\": \"say o",
    "ne\"}}\n</tool_call>",
    "<tool_call>\n{\"name\": \"bash\", ",
    "\"arguments\": {\"command\": \"say tw",
    "o\"}}\n</tool_call>",
];
const REPORT: [&str; 4] = ["First", " line.\n", "Second 🧵", " and last."];

struct Llama {
    _process: Child,
    folder: TempDir,
    url: String,
    http: reqwest::Client,
}

impl Llama {
    async fn start() -> Self {
        let chain = |prompt: &str, answer: &[&str]| {
            let cue = format!("{prompt}<|im_end|>\n<|im_start|>assistant\n");
            [cue].into_iter().chain(answer.iter().map(|&piece| piece.into())).collect()
        };
        let chains = [
            chain("the task", &WORK),
            chain("</tool_response>", &REPORT),
            chain("in several parts.", &["Far", " too", " many", " words."]),
            chain("if it matters.]", &["No picture."]),
        ];
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("parrot.gguf"), parrot::model(&chains)).unwrap();

        let installed = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/llama/bin/llama-server");
        let program = std::env::var("LLAMA_SERVER").unwrap_or(installed.into());
        let mut command = Command::new(&program);
        command.args(
            "-m parrot.gguf --host 127.0.0.1 --port 0 -c 4096 -np 1 -t 1 --jinja --metrics --api-key"
                .split(' '),
        );
        let log = File::create(folder.path().join("log")).unwrap();
        command.arg(ScriptedModel::KEY).current_dir(&folder).stdin(Stdio::null());
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true).spawn();
        let mut process =
            process.unwrap_or_else(|error| panic!("{program}: {error}. `tests/run` installs it."));

        let http = threadwright_http::client().no_proxy().tls_certs_only([]).build().unwrap();
        for _ in 0..2400 {
            let log = fs::read_to_string(folder.path().join("log")).unwrap();
            assert!(process.try_wait().unwrap().is_none(), "llama-server ended:\n{log}");
            if let Some((url, _)) =
                log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('\n'))
            {
                return Self { _process: process, folder, url: url.trim().into(), http };
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("llama-server did not start");
    }

    fn run(&self, api: &str, more: &str) -> Run {
        let (url, key) = (&self.url, ScriptedModel::KEY_ENV);
        run_with(&format!(
            "[default]\napi = {api:?}\nbase_url = \"{url}/v1\"\nmodel = \"parrot\"\nkey_env = {key:?}\n\
             retries = 0\n{more}"
        ))
    }

    /// The server's own count of the tokens that it has read afresh, and written.
    async fn counted(&self) -> [u64; 2] {
        let request = self.http.get(format!("{}/metrics", self.url)).bearer_auth(ScriptedModel::KEY);
        let metrics = request.send().await.unwrap().text().await.unwrap();
        ["llamacpp:prompt_tokens_total ", "llamacpp:tokens_predicted_total "]
            .map(|name| metrics.lines().find_map(|line| line.strip_prefix(name)).unwrap().parse().unwrap())
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

#[tokio::test]
async fn thinking_parallel_calls_streamed_text_and_usage_come_through() {
    let llama = Llama::start().await;
    for api in APIS {
        let (desk, before) = (Desk::default(), llama.counted().await);
        let outcome = desk
            .go(&llama.run(api, ""))
            .await
            .unwrap_or_else(|error| panic!("{api}: {error}\n{}", llama.log()));

        let entries = desk.entries();
        let results = entries.iter().filter_map(|entry| match entry {
            Entry::Result { text, .. } => Some(text.as_str()),
            _ => None,
        });
        assert_eq!(results.collect::<Vec<_>>(), ["one", "two"], "{api}: {entries:?}");
        assert_eq!(outcome.text, REPORT.concat(), "{api}");
        let shown = desk
            .events
            .lock()
            .iter()
            .filter(|event| matches!(event, Event::Text(_)))
            .cloned()
            .collect::<Vec<_>>();
        assert_eq!(
            shown,
            ["Looking.", "First line.\n", "Second 🧵 and last."].map(|it| Event::Text(it.into())),
            "{api}"
        );

        let (used, after) = (outcome.usage, llama.counted().await);
        assert_eq!(
            [used.input - used.cache_read, used.output],
            [after[0] - before[0], after[1] - before[1]],
            "{api}"
        );
        assert_eq!(
            used.output as usize,
            WORK.len() + REPORT.len() + 2,
            "{api}: each answer has an end token"
        );
        let calls: Vec<_> = entries.iter().filter_map(|entry| entry.spend()?.usage).collect();
        // The first prompt's last token is the cue, which is spelled with others once the answer follows it.
        assert!(calls[1].cache_read >= calls[0].input - 1, "{api}: the cache was missed: {calls:?}");
    }
}

#[tokio::test]
async fn its_ways_of_failing_are_told_apart() {
    let llama = Llama::start().await;
    for api in APIS {
        let cut_off = Desk::default().go(&llama.run(api, "max_output = 3")).await;
        assert!(matches!(cut_off, Err(AgentError::CutOff { .. })), "{api}: {cut_off:?}");

        let too_long = Desk::default().go(&llama.run(api, "").task("x".repeat(5000))).await;
        assert!(matches!(too_long, Err(AgentError::ContextFull { .. })), "{api}: {too_long:?}");

        let desk = Desk::default();
        desk.inbox.lock().push(Steering::new("m1", "look").images(vec![picture(1)]));
        let blind = desk.go(&llama.run(api, "").task("")).await;
        assert_eq!(blind.unwrap_or_else(|error| panic!("{api}: {error}")).text, "No picture.");
    }
}
