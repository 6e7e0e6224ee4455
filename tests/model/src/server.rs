//! The HTTP server: checks a request, finds its step, and answers or fails as scripted.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use crate::fault::{error_body, overflow_body};
use crate::script::Step;
use crate::stream::{Ending, error_frame, frames};
use crate::{Api, Fault, Gate, Request, Script, cues, parse, rules};

/// The running server. It stops listening when dropped.
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
    task: tokio::task::JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    key: Option<String>,
    context_window: Option<usize>,
    scripts: HashMap<String, Script>,
    cues: HashMap<String, Script>,
    violations: Vec<String>,
    refused_bodies: Vec<Bytes>,
    outage: Option<Fault>,
    random: Option<RandomFaults>,
    dislikes: Vec<(Dislike, Fault)>,
}

type Dislike = Box<dyn Fn(&Request) -> bool + Send>;

struct RandomFaults {
    seed: u64,
    rate: f64,
    faults: Vec<Fault>,
}

impl ScriptedModel {
    /// The key that the server expects at first.
    pub const KEY: &str = "scripted-key-5f0c1d7e9a3b";
    /// The variable that [`config`](Self::config) names. Set it to [`KEY`](Self::KEY).
    pub const KEY_ENV: &str = "SCRIPTED_MODEL_KEY";

    /// Listens on a free loopback port.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Mutex::new(Shared { key: Some(Self::KEY.into()), ..Shared::default() }));
        let app = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::max(64 << 20));
        let app = app.with_state(shared.clone());
        let listener = axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true)));
        let task = tokio::spawn(async move { axum::serve(listener, app).await.unwrap() });
        Self { address, shared, task }
    }

    /// The `base_url` for every wire format.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The lines of a `[models.NAME]` section for this server, with quick retries.
    pub fn config(&self, api: Api) -> String {
        // Gemini insists on signatures from its third generation on.
        let model = if api == Api::Gemini { "gemini-3-scripted" } else { "scripted" };
        let (api, url, key) = (api.name(), self.base_url(), Self::KEY_ENV);
        format!(
            "api = {api:?}\nbase_url = {url:?}\nmodel = {model:?}\nkey_env = {key:?}\nretry_delay = \"1ms\"\n"
        )
    }

    /// The script for tasks that hold `phrase`, empty if it is new. The longest matching phrase wins.
    pub fn script(&self, phrase: &str) -> Script {
        self.shared.lock().scripts.entry(phrase.into()).or_default().clone()
    }

    /// A script of one step, for a real agent: the answer whenever this is the last cue in the conversation.
    /// Once there is a cue, histories are not checked, and a request with no tools gets a stock answer.
    pub fn cue(&self, cue: &str) -> Script {
        self.shared.lock().cues.entry(cue.into()).or_default().clone()
    }

    /// Expects this key from now on, or with `None`, that no key is sent.
    pub fn expect_key(&self, key: Option<&str>) {
        self.shared.lock().key = key.map(Into::into);
    }

    /// Rejects requests with more [`input_tokens`](Request::input_tokens) than this.
    pub fn set_context_window(&self, tokens: usize) {
        self.shared.lock().context_window = Some(tokens);
    }

    /// Spoils every request in this way, until called with `None`.
    pub fn set_outage(&self, fault: Option<Fault>) {
        self.shared.lock().outage = fault;
    }

    /// Spoils every request that `dislikes` picks, as a server with a rule of its own would.
    pub fn fail_if(&self, fault: Fault, dislikes: impl Fn(&Request) -> bool + Send + 'static) {
        self.shared.lock().dislikes.push((Box::new(dislikes), fault));
    }

    /// Spoils this share of requests with one of `faults`, such as [`Fault::passing`]. The choice depends
    /// on the seed, script, step and attempt alone, and a step's fourth and later attempts are spared.
    pub fn random_faults(&self, seed: u64, rate: f64, faults: Vec<Fault>) {
        self.shared.lock().random = Some(RandomFaults { seed, rate, faults });
    }

    /// Why requests were turned down: bad keys, malformed or oversized histories, no script or step.
    pub fn violations(&self) -> Vec<String> {
        self.shared.lock().violations.clone()
    }

    /// The bodies of those requests.
    pub fn refused_bodies(&self) -> Vec<serde_json::Value> {
        self.shared.lock().refused_bodies.iter().map(|body| serde_json::from_slice(body).unwrap()).collect()
    }

    /// Panics if any request was turned down.
    #[track_caller]
    pub fn assert_no_violations(&self) {
        assert_eq!(self.violations(), Vec::<String>::new(), "the model server turned requests down");
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) struct Admitted {
    pub request: Request,
    pub step: Option<Step>,
    pub gate: Option<Gate>,
    pub fault: Option<Fault>,
}

/// A status and a body.
type Refusal = (u16, serde_json::Value);

impl Shared {
    fn admit(&mut self, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Result<Admitted, Refusal> {
        let gemini_model = uri.path().strip_prefix("/v1/models/").filter(|_| uri.query() == Some("alt=sse"));
        let gemini_model = gemini_model.and_then(|rest| rest.strip_suffix(":streamGenerateContent"));
        let is_login =
            headers.get("anthropic-beta").is_some_and(|betas| betas.to_str().unwrap().contains("oauth-"));
        let (api, key_header, scheme) = match uri.path() {
            "/v1/messages" if is_login => (Api::Anthropic, "authorization", "Bearer "),
            "/v1/chat/completions" => (Api::OpenAi, "authorization", "Bearer "),
            "/v1/responses" => (Api::OpenAiResponses, "authorization", "Bearer "),
            "/v1/messages" => (Api::Anthropic, "x-api-key", ""),
            _ if gemini_model.is_some() => (Api::Gemini, "x-goog-api-key", ""),
            path => {
                return Err((404, error_body(Api::OpenAi, 404, "not_found", &format!("no route {path}"))));
            }
        };
        let invalid = |problem: String| (400, error_body(api, 400, "invalid_request_error", &problem));
        let sent =
            headers.get(key_header).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        if sent != self.key.as_ref().map(|key| format!("{scheme}{key}")) {
            let (status, code) =
                if api == Api::Gemini { (400, "api_key_invalid") } else { (401, "authentication_error") };
            return Err((status, error_body(api, status, code, &format!("wrong key: {sent:?}"))));
        }
        if api == Api::Anthropic && !headers.contains_key("anthropic-version") {
            return Err(invalid("the anthropic-version header is required".into()));
        }
        let body: serde_json::Value =
            serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
        if body["input"][0]["type"] == "additional_tools"
            && !headers.contains_key("x-openai-internal-codex-responses-lite")
        {
            return Err(invalid("the header that Codex sends with tools in the input is missing".into()));
        }
        if !self.cues.is_empty() {
            return cues::look_up(&self.cues, api, gemini_model, body).map_err(invalid);
        }
        let request = parse::parse(api, gemini_model, &body).map_err(invalid)?;
        rules::check(&request).map_err(invalid)?;
        if self.context_window.is_some_and(|most| request.input_tokens() > most) {
            return Err((400, overflow_body(api)));
        }
        self.look_up(request).map_err(invalid)
    }

    fn look_up(&self, request: Request) -> Result<Admitted, String> {
        let find = |text: &str| {
            let matching = self.scripts.iter().filter(|(phrase, _)| text.contains(*phrase));
            matching.max_by_key(|(phrase, _)| (phrase.len(), *phrase))
        };
        let found = find(&request.task()).or_else(|| find(&request.system));
        let (phrase, script) = found.ok_or_else(|| format!("no script for the task {:?}", request.task()))?;
        let mut lines = script.0.lock();
        let (number, is_summary) = (request.step(), request.is_summary());
        let attempts = lines.attempts.entry((number, is_summary)).or_default();
        let attempt = *attempts;
        *attempts += 1;
        lines.requests.push(request.clone());
        let disliked = self.dislikes.iter().find(|(dislikes, _)| dislikes(&request));
        let mut fault = self.outage.clone().or(disliked.map(|(_, fault)| fault.clone()));
        let (step, gate) = if is_summary {
            (Some(Step { text: request.summary(), calls: Vec::new() }), None)
        } else {
            fault = fault.or_else(|| lines.faults.get_mut(&number)?.pop_front());
            (lines.steps.get(number).cloned(), lines.gates.get(&number).cloned())
        };
        if step.is_none() && gate.is_none() && fault.is_none() {
            return Err(format!("the script {phrase:?} has no step {}", number + 1));
        }
        let fault = fault.or_else(|| {
            let random = self.random.as_ref().filter(|_| attempt < 3)?;
            let mut hasher = DefaultHasher::new();
            (random.seed, phrase, number, is_summary, attempt).hash(&mut hasher);
            let mut dice = fastrand::Rng::with_seed(hasher.finish());
            if dice.f64() < random.rate { dice.choice(&random.faults).cloned() } else { None }
        });
        Ok(Admitted { request, step, gate, fault })
    }
}

async fn serve(
    State(shared): State<Arc<Mutex<Shared>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let admitted = shared.lock().admit(&uri, &headers, &body);
    match admitted {
        Ok(admitted) => answer(admitted).await,
        Err((status, error)) => {
            let mut shared = shared.lock();
            shared.violations.push(error["error"]["message"].as_str().unwrap().into());
            shared.refused_bodies.push(body);
            failure(status, error.to_string(), Vec::new())
        }
    }
}

async fn answer(Admitted { request, step, gate, fault }: Admitted) -> Response {
    if let Some(gate) = gate {
        gate.pass().await;
    }
    let (step, ending) = match fault {
        Some(Fault::Status { status, body, headers }) => return failure(status, body, headers),
        Some(Fault::Overflow) => return failure(400, overflow_body(request.api).to_string(), Vec::new()),
        Some(Fault::Silent) => return std::future::pending().await,
        Some(Fault::Empty) => (None, Ending::Complete),
        Some(Fault::Refusal) => (None, Ending::Refusal),
        Some(Fault::CutOff) => (step, Ending::CutOff),
        _ => (step, Ending::Complete),
    };
    let (mut events, finish) = frames(&request, &step.unwrap_or_default(), ending);
    // Claude Code joins answers that share an id.
    if let Some(first) = events.first_mut() {
        *first = first.replace("\"msg_1\"", &format!("\"msg_{:08x}\"", fastrand::u32(..)));
    }
    let mut tail = stream::empty().boxed();
    if matches!(fault, Some(Fault::Reset | Fault::Stalled | Fault::StreamError)) {
        events.truncate(events.len().div_ceil(2));
    }
    match fault {
        Some(Fault::Frames(given)) => events = given.iter().map(|frame| format!("{frame}\n\n")).collect(),
        Some(Fault::Dropped) => {}
        Some(Fault::Stalled) => tail = stream::pending().boxed(),
        Some(Fault::StreamError) => events.push(error_frame(request.api)),
        Some(Fault::Reset) => {
            let reset = async {
                // Lets what came before reach the socket.
                tokio::task::yield_now().await;
                Err(std::io::Error::other("scripted reset"))
            };
            tail = stream::once(reset).boxed();
        }
        _ => events.extend(finish),
    }
    let body = Body::from_stream(stream::iter(events).map(Ok).chain(tail));
    Response::builder().header("content-type", "text/event-stream").body(body).unwrap()
}

fn failure(status: u16, body: String, headers: Vec<(String, String)>) -> Response {
    let response = Response::builder().status(status).header("content-type", "application/json");
    let response = headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    response.body(body.into()).unwrap()
}
