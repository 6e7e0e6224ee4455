//! Pull requests and CI, on real Gitea and on the stand-ins for GitHub and GitLab.

/// Makes a test of each story for each forge.
macro_rules! on_every_forge {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            use forge_standin::Kind;

            #[tokio::test(flavor = "multi_thread")]
            async fn github() {
                super::$story(Kind::GitHub).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn gitlab() {
                super::$story(Kind::GitLab).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn gitea() {
                super::$story(Kind::Gitea).await;
            }
        }
    )+};
}

mod changing;
mod following;
mod issues;
mod logins;
mod shipping;
mod starting;

use forge_standin::{Forge, Kind, Repo};

use crate::support::*;

const BY_PULL: &str = "ship = \"pull_request\"";

struct Stage {
    world: World,
    forge: Forge,
    app: Repo,
}

impl Stage {
    /// `config` goes on from the repository's section.
    async fn new(kind: Kind, config: &str) -> Self {
        let forge = Forge::start(kind).await;
        let config =
            format!("poll_interval = \"200ms\"\n[coding.repos.\"acme/app\"]\n{config}\n{}", forge.config());
        Self { world: World::new(&config).await, app: forge.repo("app").await, forge }
    }

    async fn add(&self) -> (Chat, Event) {
        let mut chat = self.world.chat().await;
        let added = chat.ok("repo_add", json!({ "source": self.app.url(), "name": APP })).await;
        (chat, added)
    }
}

async fn news(chat: &mut Chat, title: &str) -> Event {
    chat.wait("message", |message| message.text().starts_with(title)).await
}

/// With what differs between forges and runs replaced.
fn shown(text: impl ToString) -> String {
    let varying =
        regex::Regex::new(r"http://<address>([\w/.-]|<short>)*|(?<branch>job-\d+-[0-9a-f]{5})").unwrap();
    let name = |found: &regex::Captures| if found.name("branch").is_some() { "job-N" } else { "<url>" };
    varying.replace_all(&stable(text), name).into_owned()
}
