//! A host with the plugin, and a forge with one repository.

use std::sync::Arc;

use forge_standin::{Forge, Kind, Person, Repo};
use threadwright_forge::{Forges, NewPull, Project, Pull};
use threadwright_host::{Config, Host};

macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("expected {}, found {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_matches;

/// Makes a test of each story for each forge.
macro_rules! on_every_forge {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            use crate::support::Stage;

            #[tokio::test]
            async fn github() {
                super::$story(Stage::new(forge_standin::Kind::GitHub).await).await;
            }

            #[tokio::test]
            async fn gitlab() {
                super::$story(Stage::new(forge_standin::Kind::GitLab).await).await;
            }

            #[tokio::test]
            async fn gitea() {
                super::$story(Stage::new(forge_standin::Kind::Gitea).await).await;
            }
        }
    )+};
}
pub(crate) use on_every_forge;

pub fn service(config: &str) -> threadwright_host::Result<Arc<Forges>> {
    let host = Host::new(
        Config::from_text("/bot.toml".as_ref(), config)?,
        &[&threadwright_forge::Forge::default()],
    )?;
    Ok(host.service().unwrap())
}

pub struct Stage {
    pub forges: Arc<Forges>,
    pub project: Project,
    pub app: Repo,
    pub forge: Forge,
}

impl Stage {
    pub async fn new(kind: Kind) -> Self {
        let forge = Forge::start(kind).await;
        let (app, forges) = (forge.repo("app").await, service(&forge.config()).unwrap());
        Self { project: forges.project(&app.url()).unwrap().unwrap(), forges, app, forge }
    }

    /// Pushes a branch, and describes a pull request for it.
    pub async fn pushed(&self, branch: &str) -> NewPull {
        let sha = self.app.commit(Person::Bot, branch, "notes.txt", "one\ntwo\n").await;
        NewPull::new(&sha, branch, "main", "Keep notes", "The report.")
    }

    pub async fn opened(&self) -> Pull {
        self.project.open_pull(&self.pushed("job/1").await).await.unwrap()
    }

    /// An error as a person sees it, without what differs from run to run.
    pub fn shown<T: std::fmt::Debug>(&self, result: threadwright_forge::Result<T>) -> String {
        result.unwrap_err().to_string().replace(self.forge.token_file().to_str().unwrap(), "token")
    }

    pub fn statuses(&self) -> Vec<u16> {
        self.forge.requests().iter().map(|seen| seen.status).collect()
    }
}
