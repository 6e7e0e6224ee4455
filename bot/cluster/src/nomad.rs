//! Nomad as a [`Cluster`]: each task is a batch job for the `raw_exec` driver.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Client, Method, StatusCode};
use serde_json::{Value, json};
use threadwright_support::root_cause;
use threadwright_support::text::one_line;
use url::Url;

use crate::cluster::{
    ALL_TASKS_VARIABLE, Cluster, ClusterError, NODE_VARIABLE, Status, TASK_FOLDER_VARIABLE, Task,
};
use crate::config::NomadConfig;

/// Reads the ACL token, or says why it cannot. It is asked for each request, so a new one is taken up at once.
pub type TokenSource = Arc<dyn Fn() -> Result<String, String> + Send + Sync>;

const TASK: &str = "runner";
const REQUEST_LIMIT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 32 << 20;
const CHECK_CLUSTER: &str = "Check that the cluster is up, and `sandbox.nomad.address`.";

#[derive(Clone)]
pub struct Nomad {
    config: Arc<NomadConfig>,
    token: Option<TokenSource>,
    client: Arc<OnceLock<Client>>,
}

impl Nomad {
    pub fn new(config: NomadConfig, token: Option<TokenSource>) -> Self {
        Self { config: Arc::new(config), token, client: Arc::default() }
    }

    fn job(&self, task: &Task) -> Value {
        let config = &self.config;
        let mut env: BTreeMap<&str, &str> =
            config.env.iter().map(|(name, value)| (&**name, &**value)).collect();
        env.extend(task.env.iter().map(|(name, value)| (*name, &**value)));
        env.extend([
            (TASK_FOLDER_VARIABLE, "${NOMAD_TASK_DIR}"),
            (ALL_TASKS_VARIABLE, "${NOMAD_ALLOC_DIR}/../.."),
            (NODE_VARIABLE, "${node.unique.name}"),
        ]);
        let avoid = |node| {
            json!({
                "LTarget": "${node.unique.name}", "Operand": "=", "RTarget": node, "Weight": -100,
            })
        };
        json!({ "Job": {
            "ID": task.id, "Name": task.id, "Type": "batch", "Namespace": config.namespace,
            "NodePool": config.node_pool, "Datacenters": config.datacenters,
            "Affinities": task.avoid.iter().map(avoid).collect::<Vec<_>>(),
            "TaskGroups": [{
                "Name": "sandbox", "Count": 1,
                "RestartPolicy": { "Attempts": 0, "Mode": "fail" },
                "ReschedulePolicy": { "Attempts": 0, "Unlimited": false },
                "EphemeralDisk": { "SizeMB": task.disk_bytes.div_ceil(1 << 20).max(10) },
                "Tasks": [{
                    "Name": TASK, "Driver": "raw_exec", "User": config.user.as_deref().unwrap_or_default(),
                    "Config": { "command": config.program, "args": ["runner"] },
                    "Env": env,
                    "Resources": { "CPU": config.cpu, "MemoryMB": task.memory_bytes.div_ceil(1 << 20) },
                    "LogConfig": { "MaxFiles": 1, "MaxFileSizeMB": 1 },
                    "KillTimeout": Duration::from_secs(30).as_nanos() as u64,
                }],
            }],
        }})
    }

    fn client(&self, url: &Url) -> Result<&Client, String> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let mut client = threadwright_http::client_for(url).timeout(REQUEST_LIMIT);
        if let Some(file) = &self.config.ca_file {
            let pem =
                std::fs::read(file).map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
            let roots = reqwest::Certificate::from_pem_bundle(&pem).map_err(|error| root_cause(&error))?;
            client = client.tls_certs_only(roots);
        } else if url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        let client = client.build().map_err(|error| root_cause(&error))?;
        Ok(self.client.get_or_init(|| client))
    }

    /// The answer's body, or `None` if Nomad knows no such thing.
    async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Option<Vec<u8>>, ClusterError> {
        let permanent = |fix| move |cause| ClusterError { cause, fix, is_temporary: false };
        let url = format!("{}/v1/{path}", self.config.address.trim_end_matches('/'));
        let mut url =
            Url::parse(&url).map_err(|error| error.to_string()).map_err(permanent(CHECK_CLUSTER))?;
        url.query_pairs_mut().append_pair("namespace", &self.config.namespace);
        let client = self.client(&url).map_err(permanent("Check `sandbox.nomad.ca_file`."))?;
        let mut request = client.request(method, url);
        if let Some(token) = &self.token {
            let token = token().map_err(|why| why.trim_end_matches('.').to_owned());
            request = request.bearer_auth(token.map_err(permanent("Then try again."))?);
        }
        if let Some(body) = body {
            request = request.json(&body);
        }
        let unreachable = |error: reqwest::Error| ClusterError {
            cause: format!("Nomad cannot be reached at {} ({})", self.config.address, root_cause(&error)),
            fix: CHECK_CLUSTER,
            is_temporary: true,
        };
        let mut response = request.send().await.map_err(unreachable)?;
        let mut answer = Vec::new();
        while answer.len() < LARGEST_ANSWER
            && let Some(chunk) = response.chunk().await.map_err(unreachable)?
        {
            answer.extend(chunk);
        }
        let status = response.status();
        match status {
            _ if status.is_success() => Ok(Some(answer)),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(ClusterError {
                cause: format!(
                    "Nomad refused {}",
                    if self.token.is_some() { "the token" } else { "a request with no token" }
                ),
                fix: "Give `sandbox.nomad.token_env` or `token_file` a token that may submit, list and \
                      read jobs in `sandbox.nomad.namespace`.",
                is_temporary: false,
            }),
            _ => Err(ClusterError {
                cause: format!(
                    "Nomad answered {} ({})",
                    status.as_u16(),
                    short_clause(&String::from_utf8_lossy(&answer))
                ),
                fix: "Check the cluster, and `[sandbox.nomad]`.",
                is_temporary: status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
            }),
        }
    }

    async fn get_list(&self, path: &str) -> Result<Option<Vec<Value>>, ClusterError> {
        let Some(answer) = self.request(Method::GET, path, None).await? else { return Ok(None) };
        let list: Option<Vec<Value>> = serde_json::from_slice(&answer).map_err(|_| self.not_nomad())?;
        Ok(Some(list.unwrap_or_default()))
    }

    fn not_nomad(&self) -> ClusterError {
        let cause = format!("{} does not answer as Nomad does", self.config.address);
        ClusterError { cause, fix: CHECK_CLUSTER, is_temporary: false }
    }

    async fn last_output(&self, allocation: &Value) -> String {
        let path = format!(
            "client/fs/logs/{}?task={TASK}&type=stderr&plain=true&origin=end&offset=600",
            id_of(allocation)
        );
        let printed = self.request(Method::GET, &path, None).await.ok().flatten().unwrap_or_default();
        let events = allocation["TaskStates"][TASK]["Events"].as_array().into_iter().flatten();
        let mut endings = events.filter(|event| {
            event["Type"].as_str().is_some_and(|kind| kind.contains("Fail") || kind == "Terminated")
        });
        let ending = endings.next_back().and_then(|event| event["DisplayMessage"].as_str());
        match String::from_utf8_lossy(&printed).trim() {
            "" => short_clause(ending.unwrap_or("it was stopped")),
            printed => short_clause(printed),
        }
    }

    /// A node keeps a finished task's folder for hours unless told.
    async fn remove_folder(self, allocation: String) {
        for milliseconds in [500, 1000, 2000, 4000, 15_000] {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            if self.request(Method::GET, &format!("client/allocation/{allocation}/gc"), None).await.is_ok() {
                return;
            }
        }
    }
}

#[async_trait]
impl Cluster for Nomad {
    async fn start(&self, task: &Task) -> Result<(), ClusterError> {
        self.request(Method::POST, "jobs", Some(self.job(task)))
            .await?
            .map(drop)
            .ok_or_else(|| self.not_nomad())
    }

    async fn status(&self, id: &str) -> Result<Status, ClusterError> {
        let allocations = self.get_list(&format!("job/{id}/allocations")).await?.unwrap_or_default();
        if let Some(newest) = allocations.iter().max_by_key(|allocation| allocation["CreateIndex"].as_u64()) {
            return Ok(match newest["ClientStatus"].as_str() {
                Some("pending" | "running") => Status::Underway,
                Some("lost" | "unknown") => Status::Lost,
                _ => Status::Ended(self.last_output(newest).await),
            });
        }
        let evaluations = self.get_list(&format!("job/{id}/evaluations")).await?.unwrap_or_default();
        let failed =
            evaluations.iter().filter(|evaluation| evaluation["FailedTGAllocs"]["sandbox"].is_object());
        let newest = failed.max_by_key(|evaluation| evaluation["ModifyIndex"].as_u64());
        Ok(newest.map_or(Status::Underway, |it| Status::NoRoom(shortage(&it["FailedTGAllocs"]["sandbox"]))))
    }

    async fn stop(&self, id: &str) -> Result<(), ClusterError> {
        let allocations = self.get_list(&format!("job/{id}/allocations")).await?.unwrap_or_default();
        self.request(Method::DELETE, &format!("job/{id}?purge=true"), None).await?;
        for allocation in &allocations {
            tokio::spawn(self.clone().remove_folder(id_of(allocation)));
        }
        Ok(())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, ClusterError> {
        let jobs = self.get_list(&format!("jobs?prefix={prefix}")).await?.ok_or_else(|| self.not_nomad())?;
        Ok(jobs.iter().map(id_of).filter(|id| id.starts_with(prefix)).collect())
    }
}

/// Fit for a path. An id that is not is none of ours.
fn id_of(thing: &Value) -> String {
    let is_plain = |id: &&str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    thing["ID"].as_str().filter(is_plain).unwrap_or_default().to_owned()
}

fn shortage(metrics: &Value) -> String {
    let keys = |name: &str| {
        let keys = metrics[name].as_object().into_iter().flat_map(|counts| counts.keys().cloned());
        Some(keys.collect::<Vec<_>>().join(" or ")).filter(|keys| !keys.is_empty())
    };
    short_clause(&match (keys("DimensionExhausted"), keys("ConstraintFiltered")) {
        (Some(dimensions), _) => format!("no node has enough {dimensions} free"),
        (_, Some(constraints)) => format!("no node fits ({constraints})"),
        _ => "no node is ready".to_owned(),
    })
}

fn short_clause(text: &str) -> String {
    one_line(text).trim_end_matches('.').chars().take(600).collect()
}
