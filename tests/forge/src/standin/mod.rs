//! The stand-ins for GitHub and GitLab: one world, told in two dialects.

mod call;
mod github;
mod gitlab;
mod transport;
mod world;

use async_trait::async_trait;
use parking_lot::Mutex;

use self::world::{About, Note, Run, World, run};
use crate::backend::{Backend, NewReview};
use crate::front::{Reply, Request};
use crate::{Kind, Outcome, Person, PullView, Role};

/// It has no forge's prefix, so only knowing it gets it redacted.
const TOKEN: &str = "7c1e9b04d6a85f23e0b7standin";

pub(crate) struct StandIn(Mutex<World>);

impl StandIn {
    pub fn new(kind: Kind, url: &str) -> Self {
        let (url, root) = (url.to_owned(), tempfile::tempdir().unwrap());
        Self(Mutex::new(World {
            kind,
            url,
            root,
            repos: Vec::new(),
            complaints: Vec::new(),
            quota: (0, 0),
            last_id: 1000,
        }))
    }

    fn add_run(
        &self,
        path: &str,
        sha: &str,
        name: &str,
        outcome: Outcome,
        description: &str,
        log: Option<&str>,
    ) {
        let mut world = self.0.lock();
        let (id, [sha, name, description]) = (world.next_id(), [sha, name, description].map(str::to_owned));
        world.repo(path).runs.push(Run { id, sha, name, outcome, description, log: log.map(str::to_owned) });
    }

    fn add_note(
        &self,
        path: &str,
        number: u64,
        on_pull: bool,
        author: Person,
        body: &str,
        about: About,
    ) -> u64 {
        let mut world = self.0.lock();
        let id = world.next_id();
        world.topic(path, number, on_pull).notes.push(Note { id, author, body: body.to_owned(), about });
        id
    }
}

#[async_trait]
impl Backend for StandIn {
    async fn serve(&self, request: Request) -> Reply {
        if request.uri.path().contains(".git/") {
            return transport::serve(&self.0, request).await;
        }
        call::serve(&mut self.0.lock(), &request)
    }

    fn token(&self) -> String {
        TOKEN.to_owned()
    }

    fn complaints(&self) -> Vec<String> {
        self.0.lock().complaints.clone()
    }

    fn set_quota(&self, remaining: u64, seconds: i64) {
        self.0.lock().quota = (remaining, chrono::Utc::now().timestamp() + seconds);
    }

    async fn create(&self, owner: Option<Person>, name: &str) -> String {
        let mut world = self.0.lock();
        let group = if world.kind == Kind::GitLab { "acme/tools" } else { "acme" };
        let path = format!("{}/{name}", owner.map_or(group, Person::login));
        world.create(path.clone(), owner.unwrap_or(Person::Owner), None);
        path
    }

    async fn fork(&self, path: &str, by: Person, name: &str) -> String {
        let (mut world, fork) = (self.0.lock(), format!("{}/{name}", by.login()));
        let parent = world.find(path);
        world.create(fork.clone(), by, parent);
        fork
    }

    async fn set_role(&self, path: &str, person: Person, role: Role) {
        self.0.lock().repo(path).roles.insert(person, role.min(Role::Write));
    }

    async fn make_public(&self, path: &str) {
        self.0.lock().repo(path).is_public = true;
    }

    async fn protect(&self, path: &str, branch: &str) {
        self.0.lock().repo(path).protected.push(branch.to_owned());
    }

    async fn notice(&self, _: &str, _: &str, _: &str) {}

    async fn open_pull(&self, path: &str, by: Person, head: &str, branch: &str, title: &str) -> u64 {
        let mut world = self.0.lock();
        let id = world.find(path).unwrap();
        let pull = world
            .new_pull(id, world.find(head).unwrap(), branch, "main")
            .ok()
            .expect("no such pull request can be opened");
        let at = world.add_topic(id, by, title, "", Some(pull));
        world.follow_branches();
        world.repos[id].topics[at].number
    }

    async fn pulls(&self, path: &str) -> Vec<PullView> {
        let world = self.0.lock();
        let repo = &world.repos[world.find(path).unwrap()];
        let pulls = repo.topics.iter().filter_map(|topic| Some((topic, topic.pull.as_ref()?)));
        let views = pulls.map(|(topic, pull)| PullView {
            number: topic.number,
            url: world.page_of(repo, topic),
            state: topic.state,
            title: topic.title.clone(),
            body: topic.body.clone(),
            author: topic.author.login().to_owned(),
            base: pull.base.clone(),
            head: world.repos[pull.head].path.clone(),
            branch: pull.branch.clone(),
            sha: pull.sha.clone(),
        });
        views.collect()
    }

    async fn review(&self, path: &str, number: u64, review: NewReview<'_>) {
        let id = self.add_note(path, number, true, review.by, review.body, About::Review(review.verdict));
        for &(file, line, body) in review.comments {
            self.add_note(
                path,
                number,
                true,
                review.by,
                body,
                About::Line { review: id, path: file.to_owned(), line },
            );
        }
    }

    async fn merge(&self, path: &str, number: u64) {
        let (mut world, clone) = (self.0.lock(), tempfile::tempdir().unwrap());
        let dir = world.repo(path).dir.clone();
        let topic = world.topic(path, number, true);
        let pull = topic.pull.as_mut().unwrap();
        run(clone.path(), &["clone", "--shared", "-b", &pull.base, dir.to_str().unwrap(), "."]);
        run(clone.path(), &["merge", "--no-ff", "-m", &format!("Merge {}", pull.branch), &pull.sha]);
        run(clone.path(), &["push", "origin", "HEAD"]);
        (pull.merged_as, topic.state) = (Some(run(clone.path(), &["rev-parse", "HEAD"])), "merged");
    }

    async fn close(&self, path: &str, number: u64) {
        self.0.lock().topic(path, number, true).state = "closed";
    }

    async fn status(&self, path: &str, sha: &str, name: &str, outcome: Outcome, description: &str) {
        self.add_run(path, sha, name, outcome, description, None);
    }

    fn workflow(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    async fn finish_job(&self, path: &str, sha: &str, passed: bool, log: &str) {
        self.add_run(
            path,
            sha,
            "test",
            if passed { Outcome::Passed } else { Outcome::Failed },
            "",
            Some(log),
        );
    }

    async fn file_issue(&self, path: &str, by: Person, title: &str, body: &str) -> u64 {
        let mut world = self.0.lock();
        let id = world.find(path).unwrap();
        let at = world.add_topic(id, by, title, body, None);
        world.repos[id].topics[at].number
    }

    async fn comment(&self, path: &str, number: u64, on_pull: bool, by: Person, body: &str) {
        self.add_note(path, number, on_pull, by, body, About::Topic);
    }
}
