//! Headless Chromium, driven over WebDriver. Screenshots go to `target/tmp/screenshots`.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use base64::Engine;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::support::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --lang=en-US";

/// More would starve the other tests.
static BROWSERS: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Screen {
    SmallPhone,
    Phone,
    Desktop,
}

impl Screen {
    fn width(self) -> u32 {
        match self {
            Self::SmallPhone => 360,
            Self::Phone => 390,
            Self::Desktop => 1280,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    Tab,
    Enter,
}

pub struct Browser {
    driver: Child,
    http: reqwest::Client,
    session: String,
    folder: TempDir,
    _turn: SemaphorePermit<'static>,
}

fn program(name: &str) -> PathBuf {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join(name))
        .find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH; tests/run installs it"))
}

impl Browser {
    /// Opens a page on a phone.
    pub async fn at(url: &str) -> Self {
        let (turn, folder) = (BROWSERS.acquire().await.unwrap(), TempDir::new().unwrap());
        let log = folder.path().join("driver.log");
        let mut command = Command::new(program("chromedriver"));
        command.arg("--port=0").env("HOME", folder.path()).env("TMPDIR", folder.path()).process_group(0);
        let mut start = || command.stdout(File::create(&log).unwrap()).spawn().unwrap();
        let driver = start();
        let mut browser = Self { driver, http: super::client(), session: String::new(), folder, _turn: turn };
        let port = || {
            Some(
                fs::read_to_string(&log)
                    .ok()?
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        };
        until("chromedriver listens", || {
            // It picks a port that is free for IPv6, and ends if that one is taken for IPv4.
            if browser.driver.try_wait().unwrap().is_some() {
                browser.driver = start();
            }
            port().is_some()
        })
        .await;
        browser.session = format!("http://127.0.0.1:{}/session", port().unwrap());

        let mut flags: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*".to_owned());
        flags.push(format!("--user-data-dir={}", browser.folder.path().join("profile").display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({
            "goog:chromeOptions": { "binary": program("chromium"), "args": flags },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.show_on(Screen::Phone, "light").await;
        browser.open(url).await;
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let response = self.http.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (status, mut answer) = (response.status(), response.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    pub async fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": params })).await
    }

    pub async fn show_on(&self, screen: Screen, scheme: &str) {
        let is_phone = screen != Screen::Desktop;
        let (height, scale) = if is_phone { (740, 2) } else { (800, 1) };
        let metrics = json!({ "width": screen.width(), "height": height, "deviceScaleFactor": scale, "mobile": is_phone });
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await;
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url })).await;
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] })).await
    }

    /// A property of each element that a selector finds.
    pub async fn each(&self, selector: &str, property: &str) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll({})].map(it => String(it.{property}))", json!(selector));
        serde_json::from_value(self.eval(&script).await).unwrap()
    }

    /// What a person can read there.
    pub async fn text(&self, selector: &str) -> String {
        let text = self.each(selector, "innerText").await.join("\n");
        text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
    }

    pub async fn wait_for(&self, selector: &str, words: &str) {
        let start = Instant::now();
        while !self.text(selector).await.contains(words) {
            assert!(
                start.elapsed() < PATIENCE,
                "no {words:?} came in {selector}:\n{}",
                self.text("body").await
            );
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Clicks as a person would, so what is covered or hidden fails.
    pub async fn click(&self, selector: &str) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector })).await;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.eval(&format!(
            "document.querySelector({}).scrollIntoView({{ block: 'center' }})",
            json!(selector)
        ))
        .await;
        self.post(&format!("/element/{id}/click"), json!({})).await;
    }

    /// The middle of an element, if it is on the screen and nothing covers it.
    async fn visible_point(&self, selector: &str) -> Option<(f64, f64)> {
        let locate = "(it => {
            if (!it) return null;
            const box = it.getBoundingClientRect();
            const point = [box.x + box.width / 2, box.y + box.height / 2];
            return it.contains(document.elementFromPoint(...point)) ? point : null;
        })";
        let point = self.eval(&format!("{locate}(document.querySelector({}))", json!(selector))).await;
        serde_json::from_value(point).unwrap()
    }

    pub async fn is_in_sight(&self, selector: &str) -> bool {
        self.visible_point(selector).await.is_some()
    }

    /// Clicks without scrolling first, so what is out of sight fails.
    pub async fn tap(&self, selector: &str) {
        let (x, y) =
            self.visible_point(selector).await.unwrap_or_else(|| panic!("{selector} is out of sight"));
        let actions = json!([
            { "type": "pointerMove", "x": x.round(), "y": y.round() },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "pointer", "actions": actions }] }),
        )
        .await;
    }

    pub async fn press(&self, keys: &[Key]) {
        for key in keys {
            let code = match key {
                Key::Tab => "\u{e004}",
                Key::Enter => "\u{e007}",
            };
            let actions = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": code }));
            self.post(
                "/actions",
                json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }),
            )
            .await;
        }
    }

    pub async fn tab(&self, view: &str) {
        self.click(&format!(".tabs a[href='?view={view}']")).await;
        self.wait_for(".tabs [aria-current]", &view[1..]).await;
    }

    /// Script errors, failed requests and breaches of the content policy since the last call.
    pub async fn complaints(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({ "type": "browser" })).await;
        log.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }

    /// The text that reaches past the screen's edge, whether it makes the page scroll or is clipped.
    pub async fn overflow(&self, screen: Screen) -> Vec<String> {
        let width = screen.width();
        let mut wide = self.each("html", &format!("scrollWidth > {width} ? 'the page' : ''")).await;
        let past_edge = format!("getBoundingClientRect().right > {width}.5 ? it.outerHTML.slice(0, 80) : ''");
        wide.extend(self.each("body *", &past_edge).await);
        wide.retain(|it| !it.is_empty());
        wide
    }

    /// Saves what is on the screen.
    pub async fn save(&self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        fs::create_dir_all(&folder).unwrap();
        let picture = self.devtools("Page.captureScreenshot", json!({})).await;
        let picture = base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap());
        fs::write(folder.join(format!("{name}.png").to_lowercase()), picture.unwrap()).unwrap();
    }

    /// Checks the page on every screen, and saves it in both schemes.
    pub async fn inspect(&self, name: &str) {
        self.show_on(Screen::SmallPhone, "light").await;
        assert_eq!(self.overflow(Screen::SmallPhone).await, [""; 0], "{name} on a small phone");
        for screen in [Screen::Desktop, Screen::Phone] {
            let mut backgrounds = Vec::new();
            for scheme in ["dark", "light"] {
                self.show_on(screen, scheme).await;
                self.save(&format!("{name}-{screen:?}-{scheme}")).await;
                backgrounds.push(self.each("body", "computedStyleMap().get('background-color')").await);
            }
            assert_ne!(backgrounds[0], backgrounds[1], "{name} looks the same in the dark");
            assert_eq!(self.overflow(screen).await, [""; 0], "{name} on {screen:?}");
        }
        assert_eq!(self.complaints().await, [""; 0], "{name}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _gone_already = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        self.driver.wait().unwrap();
    }
}
