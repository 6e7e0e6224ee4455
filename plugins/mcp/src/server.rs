//! One configured server: the tools that it offers, how it stands, and calls to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::{DateTime, Utc};
use humantime_serde::re::humantime::format_duration;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_host::rusqlite::{OptionalExtension, params};
use threadwright_host::words::clip;
use threadwright_host::{Error, Host, Json, Result};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::config::{Grant, ServerConfig};
use crate::link::{Line, Unanswered};
use crate::outcome::Outcome;
use crate::{commands, names};

pub(crate) const MIGRATIONS: &[&str] =
    &["CREATE TABLE mcp_tools (server TEXT PRIMARY KEY, tools TEXT NOT NULL)"];
pub(crate) const MOST_TOOLS: usize = 100;
const LONGEST_DESCRIPTION: usize = 2_000;
const LARGEST_SCHEMA: usize = 30_000;

/// What is kept of a server's words on a tool. Its hints are not.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// A tool under its name here.
#[derive(Clone)]
pub(crate) struct Offer {
    pub name: String,
    pub tool: Arc<Tool>,
    pub grant: Grant,
}

#[derive(Clone)]
pub(crate) enum State {
    Starting,
    Up(Line),
    Down { why: String, printed: String, failures: u32, retry_at: DateTime<Utc> },
}

#[derive(Clone, Default)]
pub(crate) struct Catalogue {
    pub offers: Vec<Offer>,
    /// The tools that are too many or too large.
    pub left_out: Vec<String>,
}

pub(crate) struct Server {
    pub host: Host,
    pub name: String,
    pub config: ServerConfig,
    pub state: watch::Sender<State>,
    /// Has the supervisor list the tools, which also shows whether the server is alive.
    pub look: Arc<Notify>,
    pub restart: Notify,
    catalogue: Mutex<Catalogue>,
    calls: AtomicUsize,
}

/// Counts a call for as long as it lives.
struct InFlight<'a>(&'a AtomicUsize);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Server {
    pub fn new(host: &Host, name: &str, config: &ServerConfig) -> Arc<Self> {
        // Learnt now, so that they are redacted before the server first starts. One that is missing is told then.
        config.credentials().for_each(|source| drop(host.secret(name, &source)));
        config
            .url
            .iter()
            .filter_map(|url| url.query())
            .for_each(|query| host.redactor().learn(&format!("?{query}")));
        Arc::new(Self {
            host: host.clone(),
            name: name.to_owned(),
            config: config.clone(),
            state: watch::Sender::new(State::Starting),
            look: Arc::default(),
            restart: Notify::new(),
            catalogue: Mutex::default(),
            calls: AtomicUsize::new(0),
        })
    }

    pub fn catalogue(&self) -> Catalogue {
        self.catalogue.lock().clone()
    }

    pub fn is_in_use(&self) -> bool {
        self.calls.load(Ordering::Relaxed) > 0
    }

    pub async fn offer_stored_tools(self: &Arc<Self>) -> Result<()> {
        let name = self.name.clone();
        let stored = self.host.read(move |sql| {
            Ok(sql
                .query_row("SELECT tools FROM mcp_tools WHERE server = ?", [name], |row| row.get(0))
                .optional()?)
        });
        if let Some(Json(tools)) = stored.await?
            && let Err(error) = self.offer(tools).await
        {
            tracing::warn!(server = self.name, "{error}");
        }
        Ok(())
    }

    /// Makes these the server's tools, here and at the next start.
    pub async fn offer(self: &Arc<Self>, mut tools: Vec<Tool>) -> Result<()> {
        let redactor = self.host.redactor();
        tools.retain(|tool| self.config.only.as_ref().is_none_or(|only| only.contains(&tool.name)));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);
        let mut kept = Vec::new();
        let mut left_out = Vec::new();
        for tool in tools {
            let schema = redactor.redact(&tool.schema.to_string());
            match serde_json::from_str(&schema)
                .ok()
                .filter(|_| schema.len() + tool.name.len() <= LARGEST_SCHEMA)
            {
                Some(schema) if kept.len() < MOST_TOOLS => {
                    let description =
                        clip(&redactor.redact(&tool.description), LONGEST_DESCRIPTION).to_owned();
                    kept.push(Tool { description, schema, ..tool });
                }
                _ => left_out.push(clip(&tool.name, 64).to_owned()),
            }
        }
        let before = self.catalogue().offers;
        self.catalogue.lock().left_out = left_out;
        if before.iter().map(|offer| &*offer.tool).eq(&kept) {
            return Ok(());
        }
        let name = self.name.clone();
        let stored = Json(kept.clone());
        self.host
            .write(move |tx| {
                Ok(tx.execute("INSERT OR REPLACE INTO mcp_tools VALUES (?, ?)", params![name, stored])?)
            })
            .await?;
        let offers = self.name_all(kept, &before);
        let commands = offers.iter().map(|offer| commands::for_tool(self, offer)).collect();
        self.host.offer_commands(&format!("mcp.{}", self.name), commands)?;
        self.catalogue.lock().offers = offers;
        Ok(())
    }

    fn name_all(&self, tools: Vec<Tool>, before: &[Offer]) -> Vec<Offer> {
        let is_others =
            |name: &str| self.host.command(name).is_some() && before.iter().all(|offer| offer.name != name);
        let chosen = |tool: &str| self.config.tools.get(tool)?.name.clone().filter(|name| !is_others(name));
        let (renamed, rest): (Vec<_>, Vec<_>) =
            tools.iter().map(|tool| tool.name.as_str()).partition(|tool| chosen(tool).is_some());
        let is_taken =
            |name: &str| is_others(name) || renamed.iter().any(|tool| chosen(tool).as_deref() == Some(name));
        let mut made = names::assign(&format!("{}_", names::prefix(&self.name)), &rest, is_taken).into_iter();
        let offer = |tool: Tool| {
            let name = chosen(&tool.name).or_else(|| made.next())?;
            Some(Offer { name, grant: self.config.grant(&tool.name), tool: Arc::new(tool) })
        };
        tools.into_iter().filter_map(offer).collect()
    }

    /// Waits, for no longer than its timeout, until a start or a first restart has worked or failed.
    pub async fn settled(&self) -> State {
        let mut states = self.state.subscribe();
        let is_settled = |state: &State| matches!(state, State::Up(_) | State::Down { failures: 2.., .. });
        let _still_starting = timeout(self.config.timeout(), states.wait_for(is_settled)).await.is_err();
        self.state.borrow().clone()
    }

    /// Makes a call once. It is never made again, whatever happens to the server.
    pub async fn call(&self, tool: &Tool, arguments: Value) -> Result<Outcome> {
        let name = &self.name;
        let limit = self.config.timeout();
        let Value::Object(arguments) = arguments else {
            return Err(Error::user("The arguments must be a JSON object."));
        };
        let State::Up(line) = self.settled().await else {
            return Err(Error::user(format!(
                "The MCP server `{name}` is not up, so nothing was run. `mcp_status` says why."
            )));
        };
        self.calls.fetch_add(1, Ordering::Relaxed);
        let counted = InFlight(&self.calls);
        let answer = timeout(limit, line.call(&tool.name, arguments)).await;
        drop(counted);
        let why = match answer {
            Ok(Ok(result)) => return Ok(Outcome::of(&result, self.host.redactor())),
            Ok(Err(Unanswered::Refused(why))) => return Ok(Outcome::error(&why, self.host.redactor())),
            Ok(Err(Unanswered::Broken(why))) => {
                format!("failed ({})", clip(&self.host.redactor().redact(&why), 300))
            }
            Err(_) => format!("gave no answer in {}, its `timeout`", format_duration(limit)),
        };
        self.look.notify_one();
        Err(Error::user(format!("The MCP server `{name}` {why}. The call may or may not have taken effect.")))
    }
}
