//! Headless Chromium inside a sandbox, driven over the DevTools protocol on its own pipes.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use futures::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use threadwright_jobs::Stream;
use threadwright_worker::sandbox::{Command, Process, Sandbox};
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, Framed};

use crate::model::Failure;
use crate::words;

/// A script that prints the browser for pictures. Debian's wrapper reads files that a sandbox lacks, so the program
/// behind it comes first.
pub const FIND_BROWSER: &str = "for name in /usr/lib/chromium/chromium chromium chromium-browser google-chrome; do \
    command -v $name && break; done";
/// With no proxy and no names but `localhost`, its calls to its vendor fail at once, and raise no cards.
const START: &str = r#"exec "$1" --headless --no-sandbox --no-proxy-server --no-first-run --disable-gpu \
    --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1' --hide-scrollbars \
    --disable-background-networking --disable-component-update --disable-partial-raster \
    --user-data-dir="$(mktemp -d)" --remote-debugging-pipe 3<&0 4>&1 </dev/null >&2"#;
/// Ends animations and the caret's blinking, so that an unchanged page gives the same picture.
const HOLD_STILL: &str = "document.fonts.ready.then(() => {
    for (const animation of document.getAnimations()) try { animation.finish() } catch { animation.cancel() }
    document.documentElement.style.caretColor = 'transparent';
    return document.documentElement.scrollHeight;
})";

const LONGEST_MESSAGE: usize = 32 << 20;
/// A development server may compile a page when it is first asked for.
const ANSWER_WAIT: Duration = Duration::from_secs(90);
/// A page that polls is never idle.
const IDLE_WAIT: Duration = Duration::from_secs(8);
const TALLEST_PAGE: u64 = 6_000;
const MOST_ERRORS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Screen {
    Phone,
    Desktop,
}

impl Screen {
    pub fn name(self) -> &'static str {
        match self {
            Self::Phone => "phone",
            Self::Desktop => "desktop",
        }
    }

    /// Its width, its height, and its pixels to a point.
    fn size(self) -> (u64, u64, u64) {
        match self {
            Self::Phone => (390, 740, 2),
            Self::Desktop => (1280, 800, 1),
        }
    }
}

/// The path of the browser that a sandbox has, if any.
pub(crate) async fn find(sandbox: &Sandbox) -> Option<String> {
    let found = sandbox.run(Command::bash(FIND_BROWSER)).await.ok()?.stdout.text();
    Some(found.trim().to_owned()).filter(|path| !path.is_empty())
}

pub(super) struct Browser {
    pipe: Framed<Box<dyn Stream>, AnyDelimiterCodec>,
    _process: Process,
    calls: u64,
    /// Of its one tab.
    session: Option<Value>,
    /// The page's lifecycle events so far, each with the load that it belongs to.
    reached: BTreeSet<(String, String)>,
    errors: BTreeSet<String>,
}

impl Browser {
    pub async fn start(sandbox: &Sandbox, program: &str) -> Result<Self, Failure> {
        let mut process = sandbox.spawn(Command::bash(START).arg(program).output_limit(0)).await?;
        let codec = AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], LONGEST_MESSAGE);
        let streams = process.take_stdout().zip(process.take_stdin());
        let (output, input) = streams.ok_or_else(|| Failure::new("The browser has no pipes."))?;
        let pipe = Framed::new(Box::new(tokio::io::join(output, input)) as Box<dyn Stream>, codec);
        let mut browser = Self {
            pipe,
            _process: process,
            calls: 0,
            session: None,
            reached: BTreeSet::new(),
            errors: BTreeSet::new(),
        };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = Some(browser.call("Target.attachToTarget", attach).await?["sessionId"].take());
        for method in ["Page.enable", "Runtime.enable", "Log.enable"] {
            browser.call(method, json!({})).await?;
        }
        browser.call("Page.setLifecycleEventsEnabled", json!({ "enabled": true })).await?;
        Ok(browser)
    }

    /// Opens a page, and waits until it has stopped loading things.
    pub async fn open(&mut self, url: &str, screen: Screen) -> Result<(), Failure> {
        let (width, height, scale) = screen.size();
        let is_phone = screen == Screen::Phone;
        let metrics =
            json!({ "width": width, "height": height, "deviceScaleFactor": scale, "mobile": is_phone });
        self.call("Emulation.setDeviceMetricsOverride", metrics).await?;
        // Going from one fragment of a page to another would load nothing.
        self.call("Page.navigate", json!({ "url": "about:blank" })).await?;
        self.errors.clear();
        self.reached.clear();
        let opened = self.call("Page.navigate", json!({ "url": url })).await?;
        // A status such as 404 still has a page to show.
        self.errors.extend(opened["errorText"].as_str().map(str::to_owned));
        let load = opened["loaderId"].as_str().unwrap_or_default();
        timeout(IDLE_WAIT, self.until(load, "networkIdle")).await.unwrap_or(Ok(()))
    }

    /// A PNG of the whole page, once two in a row are the same or it has had its time.
    pub async fn picture(&mut self, screen: Screen) -> Result<Vec<u8>, Failure> {
        let (width, least_height, _) = screen.size();
        let mut last = Value::Null;
        for _ in 0..5 {
            let still = self
                .call("Runtime.evaluate", json!({ "expression": HOLD_STILL, "awaitPromise": true }))
                .await?;
            let height =
                still["result"]["value"].as_u64().unwrap_or_default().clamp(least_height, TALLEST_PAGE);
            let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
            let wanted = json!({ "clip": clip, "captureBeyondViewport": height > least_height });
            let taken = self.call("Page.captureScreenshot", wanted).await?["data"].take();
            if std::mem::replace(&mut last, taken) == last {
                break;
            }
        }
        Ok(base64::engine::general_purpose::STANDARD.decode(last.as_str().unwrap_or_default())?)
    }

    /// The console's errors since the page was opened.
    pub fn take_errors(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.errors)
    }

    async fn until(&mut self, load: &str, event: &str) -> Result<(), Failure> {
        while !self.reached.contains(&(load.to_owned(), event.to_owned())) {
            self.next().await?;
        }
        Ok(())
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64, Failure> {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.pipe.send(message.to_string()).await?;
        Ok(self.calls)
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let id = self.send(method, params).await?;
        let answer = async {
            loop {
                let message = self.next().await?;
                if message["id"] == id {
                    return Ok::<_, Failure>(message);
                }
            }
        };
        let silence = |_| Failure::new("The page kept the browser from answering.");
        let mut answer = timeout(ANSWER_WAIT, answer).await.map_err(silence)??;
        match answer["error"]["message"].as_str() {
            Some(error) => {
                Err(Failure::new(format!("The browser failed: {}.", words::first_line(error, 100))))
            }
            None => Ok(answer["result"].take()),
        }
    }

    /// Reads the next message, and notes what it says of the page.
    async fn next(&mut self) -> Result<Value, Failure> {
        let bytes = self.pipe.next().await.ok_or_else(|| Failure::new("The browser ended."))??;
        let message: Value = serde_json::from_slice(&bytes)?;
        let event = &message["params"];
        let text = |field: &str| event[field].as_str().unwrap_or_default().to_owned();
        match message["method"].as_str().unwrap_or_default() {
            "Page.lifecycleEvent" if self.reached.len() < 1_000 => {
                self.reached.insert((text("loaderId"), text("name")));
            }
            "Page.javascriptDialogOpening" => {
                self.send("Page.handleJavaScriptDialog", json!({ "accept": true })).await?;
            }
            method if self.errors.len() < MOST_ERRORS => self.errors.extend(error_in(method, event)),
            _ => {}
        }
        Ok(message)
    }
}

/// The first line of the error that an event reports, if it reports one.
fn error_in(method: &str, event: &Value) -> Option<String> {
    let shown = |it: &Value| match &it["value"] {
        Value::String(text) => text.clone(),
        _ => it["description"].as_str().unwrap_or_default().to_owned(),
    };
    let text = match method {
        "Runtime.exceptionThrown" => shown(&event["exceptionDetails"]["exception"]),
        "Runtime.consoleAPICalled" if event["type"] == "error" => {
            event["args"].as_array()?.iter().map(shown).collect::<Vec<_>>().join(" ")
        }
        "Log.entryAdded" if event["entry"]["level"] == "error" => {
            // Development servers put a time or a digest in the query.
            let url = event["entry"]["url"].as_str().unwrap_or_default().split('?').next()?;
            format!("{} {url}", event["entry"]["text"].as_str()?)
        }
        _ => return None,
    };
    Some(text.trim().lines().next()?.to_owned())
}
