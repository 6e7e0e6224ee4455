//! The agents that need no more than a name: how each is started, pointed at the gateway, and made to ask.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_agent::{Api, Effort};

use super::AgentConfig;

/// Codex asks only about programs that a rule names. It takes a script that it cannot split as a call of the shell.
const CODEX_ASKS_ABOUT: &str = "ansible apt apt-get aws az bash bun bunx cargo chmod chown cp crontab curl dd docker \
doas dropdb env find fly gcloud gem gh git glab go helm kill kubectl ln make mkfs mongosh mv mysql nc node \
npm npx perl pip pip3 pkill pnpm podman poetry psql pulumi python python3 redis-cli rm rsync ruby scp sed \
sh shred sqlite3 ssh su sudo systemctl tar tee terraform timeout tofu truncate twine uv vercel wget xargs \
yarn zsh";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Preset {
    Claude,
    Codex,
    OpenCode,
    Gemini,
}

/// How an agent reaches its model in one stretch of work.
pub(super) struct Reach<'a> {
    /// The gateway, with no version path.
    pub url: &'a str,
    pub key: &'a str,
    /// The wire format, unless the agent goes to its vendor itself.
    pub api: Option<Api>,
    pub model: Option<&'a str>,
    pub context_window: Option<u32>,
    /// The gateway sets it in every format but Anthropic's.
    pub effort: Option<Effort>,
    pub has_login: bool,
}

/// What an agent is started with.
#[derive(Default)]
pub(super) struct Launch {
    pub env: Vec<(&'static str, String)>,
    /// By path within the home.
    pub files: Vec<(&'static str, String)>,
    /// The `_meta` of its sessions.
    pub meta: Value,
}

impl Launch {
    fn set(&mut self, names: &[&'static str], value: impl ToString) {
        self.env.extend(names.iter().map(|name| (*name, value.to_string())));
    }
}

impl Preset {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(Value::from(name)).ok()
    }

    pub fn fill_in(self, config: &mut AgentConfig) {
        let (command, mode, login_path) = match self {
            // Claude Code would start in a mode that asks nobody.
            Self::Claude => ("claude-agent-acp", Some("default"), None),
            Self::Codex => ("codex-acp", None, Some(".codex/auth.json")),
            Self::OpenCode => ("opencode acp", None, Some(".local/share/opencode/auth.json")),
            Self::Gemini => ("gemini --acp", None, Some(".gemini/oauth_creds.json")),
        };
        if config.command.is_empty() {
            config.command = command.split(' ').map(Into::into).collect();
        }
        config.mode = config.mode.take().or(mode.map(Into::into));
        if config.login_file.is_some() {
            config.login_path = config.login_path.take().or(login_path.map(Into::into));
        }
    }

    /// With the version that is tested. Unless one is named, npm takes an old one that fits an old Node.
    pub fn package(self) -> &'static str {
        match self {
            Self::Claude => "@agentclientprotocol/claude-agent-acp@0.101.0",
            Self::Codex => "@agentclientprotocol/codex-acp@2.13.0",
            Self::OpenCode => "opencode-ai@1.19.5",
            Self::Gemini => "@google/gemini-cli@0.72.0",
        }
    }

    /// The command with which a person logs in.
    pub fn login(self) -> &'static str {
        match self {
            Self::Claude => "claude setup-token",
            Self::Codex => "codex login",
            Self::OpenCode => "opencode auth login",
            Self::Gemini => "gemini",
        }
    }

    /// The hosts that it needs with its login inside the sandbox. OpenCode's depend on the provider.
    pub fn hosts(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::OpenCode => &[],
            Self::Codex => &["chatgpt.com:443", "auth.openai.com:443"],
            Self::Gemini => &["cloudcode-pa.googleapis.com:443", "oauth2.googleapis.com:443"],
        }
    }

    /// The only wire format that it speaks, and how the config spells that.
    pub fn api(self) -> Option<(Api, &'static str)> {
        match self {
            Self::Claude => Some((Api::Anthropic, "anthropic")),
            Self::Codex => Some((Api::OpenAiResponses, "openai-responses")),
            Self::OpenCode => None,
            Self::Gemini => Some((Api::Gemini, "gemini")),
        }
    }

    /// The file in its home whose instructions outlast its own compaction.
    pub fn instructions(self) -> &'static str {
        match self {
            Self::Claude => ".claude/CLAUDE.md",
            Self::Codex => ".codex/AGENTS.md",
            Self::OpenCode => ".config/opencode/AGENTS.md",
            Self::Gemini => ".gemini/GEMINI.md",
        }
    }
}

pub(super) fn launch(preset: Option<Preset>, reach: &Reach<'_>) -> Launch {
    let mut launch = Launch::default();
    launch.set(&["NO_BROWSER"], 1);
    match preset {
        Some(Preset::Claude) => claude(&mut launch, reach),
        Some(Preset::Codex) => codex(&mut launch, reach),
        Some(Preset::OpenCode) => opencode(&mut launch, reach),
        Some(Preset::Gemini) => gemini(&mut launch, reach),
        None => usual_variables(&mut launch, reach),
    }
    launch
}

/// Those that the vendor's own libraries read.
fn usual_variables(launch: &mut Launch, reach: &Reach<'_>) {
    let (url, version, key) = match reach.api {
        None => return,
        Some(Api::Anthropic) if reach.has_login => ("ANTHROPIC_BASE_URL", "", "CLAUDE_CODE_OAUTH_TOKEN"),
        Some(Api::Anthropic) => ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"),
        Some(Api::Gemini) => ("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY"),
        Some(_) => ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"),
    };
    launch.set(&[url], format!("{}{version}", reach.url));
    launch.set(&[key], reach.key);
}

fn claude(launch: &mut Launch, reach: &Reach<'_>) {
    usual_variables(launch, reach);
    launch.set(&["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"], 1);
    // It would hide the host's few tools behind a search.
    launch.set(&["ENABLE_TOOL_SEARCH"], false);
    // It would end its turn to wait for these, and that ends the job. So commands get the time that they need.
    let later =
        ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_DISABLE_CRON", "CLAUDE_CODE_DISABLE_WORKFLOWS"];
    launch.set(&later, 1);
    launch.set(&["BASH_DEFAULT_TIMEOUT_MS"], 10 * 60_000);
    launch.set(&["BASH_MAX_TIMEOUT_MS"], 25 * 60_000);
    match reach.effort {
        Some(Effort::Level(level)) => launch.set(&["CLAUDE_CODE_EFFORT_LEVEL"], level.name()),
        Some(Effort::Budget(tokens)) => launch.set(&["MAX_THINKING_TOKENS"], tokens),
        Some(Effort::Off) => launch.set(&["MAX_THINKING_TOKENS"], 0),
        None => {}
    }
    if let Some(model) = reach.model {
        launch.set(&["ANTHROPIC_MODEL"], model);
        if !reach.has_login {
            let others = [
                "ANTHROPIC_DEFAULT_HAIKU_MODEL",
                "ANTHROPIC_DEFAULT_SONNET_MODEL",
                "ANTHROPIC_DEFAULT_OPUS_MODEL",
                "CLAUDE_CODE_SUBAGENT_MODEL",
            ];
            launch.set(&others, model);
        }
    }
    let settings =
        json!({ "permissions": { "ask": ["Bash"], "deny": ["WebSearch", "Monitor", "ScheduleWakeup"] } });
    launch.files.push((".claude/settings.json", settings.to_string()));
    // A repository's own settings could allow calls unasked.
    launch.meta = json!({ "claudeCode": { "options": { "settingSources": ["user"] } } });
}

fn codex(launch: &mut Launch, reach: &Reach<'_>) {
    // A JSON string is a TOML string too.
    let mut config: String = reach.model.iter().map(|model| format!("model = {}\n", json!(model))).collect();
    config.extend(reach.context_window.map(|tokens| format!("model_context_window = {tokens}\n")));
    if reach.api.is_some() {
        launch.set(&["THREADWRIGHT_GATEWAY_KEY"], reach.key);
        config += &format!(
            "model_provider = \"threadwright\"\nmodel_providers.threadwright = {{ name = \"Threadwright\", \
             base_url = \"{}/v1\", env_key = \"THREADWRIGHT_GATEWAY_KEY\", wire_api = \"responses\" }}\n",
            reach.url
        );
    }
    launch.files.push((".codex/config.toml", config + include_str!("codex.toml")));
    let programs: Vec<_> = CODEX_ASKS_ABOUT.split(' ').collect();
    let rule = format!("prefix_rule(pattern = [{}], decision = \"prompt\")\n", json!(programs));
    launch.files.push((".codex/rules/threadwright.rules", rule));
}

fn opencode(launch: &mut Launch, reach: &Reach<'_>) {
    let mut config = json!({
        "share": "disabled",
        "snapshot": false,
        "permission": { "bash": "ask", "edit": "ask", "question": "deny" },
    });
    if let (Some(api), Some(model)) = (reach.api, reach.model) {
        let (library, version) = match api {
            Api::Anthropic => ("@ai-sdk/anthropic", "v1"),
            Api::OpenAiResponses => ("@ai-sdk/openai", "v1"),
            Api::Gemini => ("@ai-sdk/google", "v1beta"),
            _ => ("@ai-sdk/openai-compatible", "v1"),
        };
        let window = reach.context_window.unwrap_or(128_000);
        let about = json!({
            "limit": { "context": window, "output": (window / 4).min(32_000) },
            "modalities": { "input": ["text", "image"], "output": ["text"] },
        });
        let options = json!({ "baseURL": format!("{}/{version}", reach.url), "apiKey": reach.key });
        config["provider"] =
            json!({ "gateway": { "npm": library, "options": options, "models": { model: about } } });
        config["provider"]["gateway"]["models"][model]["options"] = match (api, reach.effort) {
            // It would point to earlier items in place of sending them, which the gateway refuses.
            (Api::OpenAiResponses, _) => json!({ "store": false }),
            (Api::Anthropic, Some(Effort::Level(level))) => {
                json!({ "thinking": { "type": "adaptive" }, "effort": level.name() })
            }
            (Api::Anthropic, Some(Effort::Budget(tokens))) => {
                json!({ "thinking": { "type": "enabled", "budgetTokens": tokens } })
            }
            (Api::Anthropic, Some(Effort::Off)) => json!({ "thinking": { "type": "disabled" } }),
            _ => json!({}),
        };
        config["enabled_providers"] = json!(["gateway"]);
        config["model"] = json!(format!("gateway/{model}"));
        config["small_model"] = config["model"].clone();
        launch.set(&["OPENCODE_DISABLE_DEFAULT_PLUGINS"], 1);
    } else if let Some(model) = reach.model {
        config["model"] = json!(model);
    }
    launch.set(&["OPENCODE_CONFIG_CONTENT"], config);
    let off = [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_PROJECT_CONFIG",
    ];
    launch.set(&off, 1);
    // It would install its plugin library there at each start.
    launch.files.push((".config/opencode/.npmrc", "offline=true\n".to_owned()));
}

fn gemini(launch: &mut Launch, reach: &Reach<'_>) {
    usual_variables(launch, reach);
    launch.env.extend(reach.model.map(|model| ("GEMINI_MODEL", model.to_owned())));
    // It uses no MCP server in a folder that it does not trust.
    launch.set(&["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"], true);
    let settings = json!({
        "security": { "auth": { "selectedType": if reach.has_login { "oauth-personal" } else { "gemini-api-key" } } },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "privacy": { "usageStatisticsEnabled": false },
        "tools": { "useRipgrep": false, "exclude": ["google_web_search", "web_fetch"] },
    });
    launch.files.push((".gemini/settings.json", settings.to_string()));
}
