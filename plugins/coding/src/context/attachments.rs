//! Files that people send to a job's worker, and files that the worker posts back.

use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::{Host, Message, PlaceId, Result, Text, Tx, Upload};
use threadwright_worker::HostTool;
use threadwright_worker::agent::{Image, ToolDefinition, ToolResult};
use threadwright_worker::sandbox::{self, Sandbox};

use crate::model::{Attachment, Job};
use crate::store::{journal, pictures};
use crate::words;

const FOLDER: &str = ".attachments";
/// Below what Discord takes from any bot.
const LARGEST_POST: u64 = 8 << 20;
const MOST_POSTS: usize = 10;

/// Leaves a person's words and files for the worker's next step. Save the job afterwards.
pub(crate) fn deliver(tx: &Tx<'_>, job: &mut Job, text: &str, files: &[Upload]) -> Result<()> {
    let known = job.worker.attachments.len();
    for upload in files {
        let is_taken = job.worker.attachments.iter().any(|other| other.upload.name == upload.name);
        let folder = if is_taken {
            format!("{FOLDER}/{}", job.worker.attachments.len() + 1)
        } else {
            FOLDER.to_owned()
        };
        job.worker
            .attachments
            .push(Attachment { path: format!("{folder}/{}", upload.name), upload: upload.clone() });
    }
    let new = &job.worker.attachments[known..];
    let paths: Vec<_> = new.iter().map(|file| file.path.as_str()).collect();
    let note = format!("Attached, and ignored by git: {}", paths.join(", "));
    let text = if new.is_empty() { text.to_owned() } else { format!("{text}\n\n{note}").trim().to_owned() };
    journal::pass_on(tx, job.id, &text, new)
}

/// Copies in those that the workspace lacks. The worker can spoil that, and then only it goes without.
pub(crate) async fn place(host: &Host, sandbox: &Sandbox, files: &[Attachment]) {
    for file in files {
        let copy = async {
            if matches!(sandbox.read_file(&file.path, 0).await, Err(sandbox::Error::NotFound(_))) {
                sandbox.write_file(format!("{FOLDER}/.gitignore"), "*\n").await?;
                sandbox.copy_in(host.upload_path(&file.upload), &file.path, file.upload.size).await?;
            }
            Ok::<_, sandbox::Error>(())
        };
        if let Err(error) = copy.await {
            tracing::warn!(%error, "the attachment {} is not in the workspace", file.path);
        }
    }
}

/// Those that a model can be shown.
pub(crate) async fn images(host: &Host, files: &[Attachment]) -> Vec<Image> {
    let mut images = Vec::new();
    for file in files.iter().filter(|file| file.upload.size <= Image::LARGEST) {
        let bytes = tokio::fs::read(host.upload_path(&file.upload)).await.unwrap_or_default();
        images.extend(Image::from_bytes(&bytes));
    }
    images
}

/// The worker's `post` tool.
pub(crate) struct Post {
    host: Host,
    job: i64,
    thread: PlaceId,
    posted: AtomicUsize,
}

impl Post {
    pub fn new(host: &Host, job: i64, thread: &PlaceId) -> Self {
        Self { host: host.clone(), job, thread: thread.clone(), posted: AtomicUsize::new(0) }
    }

    async fn post(&self, arguments: &Value, sandbox: &Sandbox) -> Result<(), String> {
        let path = arguments["path"].as_str().ok_or("Give the file's `path`.")?;
        let file = sandbox.read_file(path, LARGEST_POST).await.map_err(|error| error.to_string())?;
        if file.is_truncated() || file.bytes.is_empty() {
            return Err(format!("It has {} bytes, and a file may have 1 to {LARGEST_POST}.", file.size));
        }
        if self.posted.fetch_add(1, Ordering::Relaxed) >= MOST_POSTS {
            return Err(format!("You have posted {MOST_POSTS} files, which is the most."));
        }
        let name = words::first_line(path.rsplit('/').next().unwrap_or(path), 80);
        let mut text = Text::from("The worker posts ").code(&name).plain(".");
        let caption = arguments["caption"].as_str().filter(|caption| !caption.trim().is_empty());
        let caption = caption.map(|caption| words::start_of(&self.host.redactor().redact(caption)));
        text = caption.iter().fold(text, Text::quote);
        let job = self.job;
        let thread = self.thread.clone();
        let post = self.host.write(move |tx| {
            if Image::media_type_of(&file.bytes).is_some() {
                pictures::add(tx, job, Some(caption.as_ref().unwrap_or(&name)), &file.bytes)?;
            }
            tx.post(
                &thread,
                Message::new(text).data(json!({ "job": job, "file": name })).file(name, file.bytes),
            )
        });
        post.await.map_err(|error| error.to_string())
    }
}

#[async_trait]
impl HostTool for Post {
    fn definition(&self) -> ToolDefinition {
        let properties = json!({ "path": { "type": "string" }, "caption": { "type": "string" } });
        let schema = json!({ "type": "object", "properties": properties, "required": ["path"] });
        ToolDefinition::new("post", "Show the person a file, such as a screenshot.", schema)
    }

    async fn run(&self, arguments: &Value, sandbox: &Sandbox) -> ToolResult {
        self.post(arguments, sandbox).await.map_or_else(ToolResult::error, |()| ToolResult::ok("Posted."))
    }
}
