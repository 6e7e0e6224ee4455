//! Gets a check's results test by test, with no change to the repository.
//!
//! A check may leave JUnit XML in `$THREADWRIGHT_REPORTS`. If it leaves none, variables have had the usual runners
//! write some, and failing that, its output is read.

use std::path::PathBuf;
use std::time::Duration;

use threadwright_environment::TestResults;
use threadwright_worker::sandbox::{self, Command};

use crate::context::Core;
use crate::live::Printed;
use crate::model::Failure;
use crate::workspace::Checkout;

const REPORTERS: [(&str, &str); 4] = [
    ("hook.cjs", include_str!("reporters/hook.cjs")),
    ("jest.cjs", include_str!("reporters/jest.cjs")),
    ("junit.cjs", include_str!("reporters/junit.cjs")),
    ("node.cjs", include_str!("reporters/node.cjs")),
];
const MOST_BYTES: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_mins(2);

/// What the host asks of the runners.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Options {
    None,
    Results,
    /// Results, also of the files after one that does not load.
    GoingOn,
}

/// What a run left.
#[derive(Clone, Default)]
pub(super) struct Collected {
    pub results: Option<TestResults>,
    /// Whether the check wrote them itself.
    pub are_own: bool,
    /// Why its files could not be read.
    pub problem: Option<String>,
}

pub(super) struct Collector<'a> {
    core: &'a Core,
    checkout: &'a Checkout,
    folder: PathBuf,
}

impl<'a> Collector<'a> {
    pub async fn install(core: &'a Core, checkout: &'a Checkout) -> Result<Self, Failure> {
        let folder = checkout.sandbox.home_path().join(".threadwright/results");
        let writes = REPORTERS.map(|(name, text)| checkout.sandbox.write_file(folder.join(name), text));
        futures::future::try_join_all(writes).await?;
        Ok(Self { core, checkout, folder })
    }

    fn step(&self, name: &str) -> Command {
        let command = Command::bash(include_str!("results.sh")).arg(name);
        command.env("FOLDER", self.folder.to_string_lossy()).output_limit(MOST_BYTES).timeout(TIME_LIMIT)
    }

    /// Forgets the last run, and returns the variables for the next.
    pub async fn begin(&self, options: Options) -> sandbox::Result<Vec<(String, String)>> {
        self.checkout.sandbox.run(self.step("begin")).await?;
        let folder = self.folder.display();
        let going_on = if options == Options::GoingOn { " --continue-on-collection-errors" } else { "" };
        let added = [
            (
                "PYTEST_ADDOPTS",
                format!("\"--junitxml={folder}/found/pytest.xml\" -o junit_family=xunit1{going_on}"),
            ),
            ("NODE_OPTIONS", format!("--require \"{folder}/hook.cjs\"")),
            // Only `go test` knows this spelling of `-v`.
            ("GOFLAGS", "-test.v=true".to_owned()),
        ];
        let after_the_operators = |(name, options): (&str, String)| match self.checkout.config.env.get(name) {
            Some(given) => (name.to_owned(), format!("{given} {options}")),
            None => (name.to_owned(), options),
        };
        let reports = ("THREADWRIGHT_REPORTS".to_owned(), format!("{folder}/own"));
        Ok(added
            .into_iter()
            .filter(|_| options != Options::None)
            .map(after_the_operators)
            .chain([reports])
            .collect())
    }

    pub async fn collect(&self, printed: &Printed) -> Result<Collected, Failure> {
        for source in ["own", "found"] {
            let output = self.checkout.sandbox.run(self.step(source)).await?;
            let are_own = source == "own";
            let unread = |problem| Collected { results: None, are_own, problem: Some(problem) };
            if output.stdout.omitted() > 0 || !output.success() {
                return Ok(unread(format!(
                    "its result files are over {} MiB, or too many",
                    MOST_BYTES >> 20
                )));
            }
            let read = move || {
                let text = output.stdout.text();
                TestResults::from_junit(text.split_terminator('\0')).map_err(|error| error.to_string())
            };
            match tokio::task::spawn_blocking(read).await? {
                Ok(None) => {}
                Ok(results) => {
                    return Ok(Collected { results: self.redacted(results).await?, are_own, problem: None });
                }
                Err(problem) => {
                    return Ok(unread(crate::words::first_line(&self.core.redact(&problem), 160)));
                }
            }
        }
        let printed = printed.clone();
        let results =
            tokio::task::spawn_blocking(move || TestResults::from_output(&printed.whole()?)).await?;
        Ok(Collected { results: self.redacted(results).await?, ..Collected::default() })
    }

    async fn redacted(&self, results: Option<TestResults>) -> Result<Option<TestResults>, Failure> {
        let Some(results) = results else { return Ok(None) };
        let core = self.core.clone();
        Ok(Some(tokio::task::spawn_blocking(move || results.redacted(|text| core.redact(text))).await?))
    }

    /// Readies the checkout for a second run, and says whether one could prove anything.
    pub async fn undo(&self) -> bool {
        self.checkout.sandbox.run(self.step("undo")).await.is_ok_and(|output| output.success())
    }
}
