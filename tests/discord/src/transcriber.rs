//! A strict stand-in for OpenAI's `/audio/transcriptions`. It hears the words that follow an Ogg file's magic.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use axum::extract::{Multipart, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub(crate) const OGG: &[u8] = b"OggS\0";
const MODEL: &str = "whisper-1";
const FIELDS: [&str; 6] = ["file", "model", "language", "prompt", "response_format", "temperature"];

#[derive(Default)]
struct Record {
    requests: usize,
    failures: VecDeque<u16>,
}

/// A running endpoint. It stops when dropped.
pub struct Transcriber {
    url: String,
    record: Arc<Mutex<Record>>,
    server: tokio::task::JoinHandle<()>,
}

impl Transcriber {
    /// The only key that it accepts.
    pub const KEY: &str = "transcription-key-for-loopback-only";

    /// Starts on the test's runtime.
    pub async fn start() -> Self {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, record) = (format!("http://{}/v1", socket.local_addr().unwrap()), Arc::default());
        let routes =
            Router::new().route("/v1/audio/transcriptions", post(answer)).with_state(Arc::clone(&record));
        Self { url, record, server: tokio::spawn(async { axum::serve(socket, routes).await.unwrap() }) }
    }

    /// A `[discord.transcription]` section that points at it. It names no key; more keys may be appended.
    pub fn config(&self) -> String {
        format!("[discord.transcription]\nbase_url = \"{}\"\nmodel = \"{MODEL}\"\n", self.url)
    }

    /// Answers the next requests with these statuses, and with an error that repeats the key.
    pub fn fail(&self, statuses: &[u16]) {
        self.record.lock().failures.extend(statuses);
    }

    /// How many requests have come.
    pub fn requests(&self) -> usize {
        self.record.lock().requests
    }
}

impl Drop for Transcriber {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn answer(
    State(record): State<Arc<Mutex<Record>>>,
    headers: HeaderMap,
    form: Multipart,
) -> (StatusCode, Json<Value>) {
    let heard = words(form).await;
    let mut record = record.lock();
    record.requests += 1;
    let has_key =
        headers.get("authorization").is_some_and(|it| it == format!("Bearer {}", Transcriber::KEY).as_str());
    let (status, message) = match (record.failures.pop_front(), heard) {
        _ if !has_key => (401, "Incorrect API key provided.".to_owned()),
        (Some(status), _) => (status, format!("No capacity for {}.", Transcriber::KEY)),
        (None, Err(problem)) => (400, problem),
        (None, Ok(text)) => return (StatusCode::OK, Json(json!({"text": text}))),
    };
    (StatusCode::from_u16(status).unwrap(), Json(json!({"error": {"message": message}})))
}

async fn words(mut form: Multipart) -> Result<String, String> {
    let mut fields = HashMap::new();
    while let Some(field) = form.next_field().await.map_err(|error| error.to_string())? {
        let name = field.name().unwrap_or_default().to_owned();
        if name == "file" && !field.file_name().is_some_and(|it| it.ends_with(".ogg")) {
            return Err("Unrecognized file format.".into());
        }
        let bytes = field.bytes().await.map_err(|error| error.to_string())?;
        if !FIELDS.contains(&name.as_str()) || fields.insert(name.clone(), bytes).is_some() {
            return Err(format!("Unknown or repeated parameter `{name}`."));
        }
    }
    if fields.get("model").is_none_or(|it| it != MODEL)
        || fields.get("response_format").is_some_and(|it| it != "json")
    {
        return Err("Invalid model or response_format.".into());
    }
    let speech = fields
        .get("file")
        .and_then(|file| file.strip_prefix(OGG))
        .ok_or("The audio could not be decoded.")?;
    Ok(String::from_utf8_lossy(speech).into_owned())
}
