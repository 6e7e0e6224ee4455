//! Plays a runner of Gitea Actions, so that statuses and logs are Gitea's own. It runs nothing.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::Gitea;
use crate::Person;
use crate::backend::eventually;

pub(super) const WORKFLOW: (&str, &str) = (
    ".gitea/workflows/ci.yml",
    "name: ci\non: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: exit 0\n",
);

#[derive(Default)]
pub(super) struct Runner {
    identity: Value,
    /// The tasks taken so far, by repository and commit.
    tasks: HashMap<(String, String), Value>,
}

impl Gitea {
    async fn as_runner(&self, identity: &Value, method: &str, body: Value) -> Value {
        let mut request =
            self.client.post(format!("{}/api/actions/runner.v1.RunnerService/{method}", self.url));
        for key in ["uuid", "token"].into_iter().filter(|_| !identity.is_null()) {
            request = request.header(format!("x-runner-{key}"), identity[key].as_str().unwrap());
        }
        let response = request.json(&body).send().await.unwrap();
        let (status, answer) = (response.status(), response.json().await.unwrap());
        assert!(status.is_success(), "{method}: {answer}");
        answer
    }

    pub(super) async fn run_job(&self, path: &str, sha: &str, passed: bool, log: &str) {
        if self.runner.lock().identity.is_null() {
            let token = self
                .call(Person::Owner, Method::POST, "admin/actions/runners/registration-token", json!({}))
                .await;
            let fields = json!({ "name": "runner", "token": token["token"], "labels": ["any"] });
            let answer = self.as_runner(&Value::Null, "Register", fields).await;
            self.runner.lock().identity = answer["runner"].clone();
        }
        let identity = self.runner.lock().identity.clone();
        let take = || async {
            let task = self.as_runner(&identity, "FetchTask", json!({})).await["task"].take();
            let text = |key: &str| task["context"][key].as_str().unwrap_or_default().to_owned();
            let tasks = &mut self.runner.lock().tasks;
            tasks.insert((text("repository"), text("sha")), task["id"].clone());
            tasks.remove(&(path.to_owned(), sha.to_owned()))
        };
        let id = eventually("Gitea has a job for the commit", take).await;
        let time = chrono::Utc::now().to_rfc3339();
        let rows: Vec<_> = log.lines().map(|line| json!({ "time": time, "content": line })).collect();
        self.as_runner(
            &identity,
            "UpdateLog",
            json!({ "taskId": id, "index": 0, "rows": rows, "noMore": true }),
        )
        .await;
        let result = if passed { "RESULT_SUCCESS" } else { "RESULT_FAILURE" };
        self.as_runner(
            &identity,
            "UpdateTask",
            json!({ "state": { "id": id, "result": result, "stoppedAt": time } }),
        )
        .await;
    }
}
