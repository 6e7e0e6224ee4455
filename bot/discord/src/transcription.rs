//! Speech to text, by an endpoint that speaks OpenAI's `/audio/transcriptions`.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serenity_reqwest::multipart::{Form, Part};
use serenity_reqwest::{Client, Url, redirect};
use threadwright_host::{Error, Host, Result, SecretSource};
use threadwright_support::schema::DurationText;

use crate::config::duration;
use crate::render::one_line;
use crate::rest::{body_within, innermost_cause};

const LONGEST_ANSWER: usize = 1 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Turns voice notes into text.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TranscriptionConfig {
    /// Any server that has OpenAI's `/audio/transcriptions` and takes Ogg Opus.
    #[serde(rename = "base_url", deserialize_with = "endpoint")]
    #[schemars(with = "String")]
    endpoint: Url,
    /// The model's name at that server.
    model: String,
    /// The environment variable that holds its key, if it needs one.
    key_env: Option<String>,
    /// A file that holds the key, in place of `key_env`.
    key_file: Option<PathBuf>,
    /// The spoken language, such as `"de"`. Unset: the server guesses.
    language: Option<String>,
    /// How long one request may take. After a 429 or a 5xx answer, it is tried once more.
    #[serde(
        default = "minutes::<2>",
        deserialize_with = "duration",
        serialize_with = "humantime_serde::serialize"
    )]
    #[schemars(with = "DurationText")]
    timeout: Duration,
    /// Longer voice notes are refused.
    #[serde(
        default = "minutes::<10>",
        deserialize_with = "duration",
        serialize_with = "humantime_serde::serialize"
    )]
    #[schemars(with = "DurationText")]
    longest: Duration,
}

fn minutes<const COUNT: u64>() -> Duration {
    Duration::from_mins(COUNT)
}

fn endpoint<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    const PATH: &str = "/audio/transcriptions";
    let url = Url::parse(String::deserialize(deserializer)?.trim()).ok();
    let mut url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        de::Error::custom("`base_url` must be an http or https address, such as `http://127.0.0.1:8000/v1`.")
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(de::Error::custom("`base_url` may hold no password. Use `key_env` or `key_file`."));
    }
    url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
    Ok(url)
}

impl TranscriptionConfig {
    pub fn key_source(&self) -> Option<SecretSource> {
        SecretSource::from_keys(self.key_env.as_deref(), self.key_file.as_deref())
    }
}

pub(crate) struct Transcriber {
    config: TranscriptionConfig,
    key: Option<String>,
    client: Client,
}

impl Transcriber {
    pub fn new(host: &Host, config: TranscriptionConfig) -> Result<Self> {
        let key =
            config.key_source().map(|source| host.secret("the transcription key", &source)).transpose()?;
        let mut client =
            Client::builder().use_rustls_tls().redirect(redirect::Policy::none()).timeout(config.timeout);
        if threadwright_support::is_loopback(&config.endpoint) {
            client = client.no_proxy();
        }
        Ok(Self { config, key, client: client.build().map_err(Error::fault)? })
    }

    pub fn longest(&self) -> Duration {
        self.config.longest
    }

    /// The words in a recording, or why there are none, with secrets taken out.
    pub async fn words(&self, host: &Host, name: &str, audio: &[u8]) -> Result<String, String> {
        let mut answer = self.ask(name, audio).await?;
        if matches!(answer.0, 429 | 500..) {
            tokio::time::sleep(RETRY_AFTER).await;
            answer = self.ask(name, audio).await?;
        }
        let (status, body) = answer;
        match (status, body["text"].as_str().map(str::trim)) {
            (200, Some("")) => Err("no words were heard in it".into()),
            (200, Some(words)) => Ok(words.to_owned()),
            (200, None) => {
                Err("the transcription endpoint answered with no `text`, so its `base_url` may be wrong"
                    .into())
            }
            (401 | 403, _) => {
                Err("the transcription endpoint refused the key under `[discord.transcription]`".into())
            }
            _ => {
                let said =
                    body["error"]["message"].as_str().or(body["error"].as_str()).or(body["detail"].as_str());
                let said = said.map(|said| format!(" ({})", one_line(&host.redactor().redact(said), 200)));
                Err(format!("the transcription endpoint answered {status}{}", said.unwrap_or_default()))
            }
        }
    }

    async fn ask(&self, name: &str, audio: &[u8]) -> Result<(u16, Value), String> {
        let failed = |error: serenity_reqwest::Error| match error.is_timeout() {
            true => "the transcription endpoint took too long".to_owned(),
            false => format!("the transcription endpoint cannot be reached ({})", innermost_cause(error)),
        };
        // Endpoints tell the format by the extension. The rest of the name is the sender's to choose.
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        let extension = extension.filter(|it| it.bytes().all(|c| c.is_ascii_alphanumeric())).unwrap_or("ogg");
        let mut form = Form::new().text("model", self.config.model.clone()).text("response_format", "json");
        if let Some(language) = &self.config.language {
            // OpenAI's current model takes a list in its place.
            let field =
                if self.config.model.starts_with("gpt-transcribe") { "languages[]" } else { "language" };
            form = form.text(field, language.clone());
        }
        let form = form.part("file", Part::bytes(audio.to_vec()).file_name(format!("voice.{extension}")));
        let mut request = self.client.post(self.config.endpoint.clone()).multipart(form);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(failed)?;
        let status = response.status().as_u16();
        let body = body_within(response, LONGEST_ANSWER).await.map_err(failed)?.unwrap_or_default();
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}
