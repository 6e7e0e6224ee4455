//! Tries a mirror's remote, and changes nothing there or here.

use crate::remote::Target;
use crate::{Repo, Result};

/// A push must name a branch. This one is never made.
const UNMADE: &str = "refs/heads/threadwright/probe";

impl Repo {
    /// Asks the remote for its branches, as a fetch would.
    pub async fn try_reading(&self) -> Result<()> {
        self.advertisement(&Target::Fetch).await.map(drop)
    }

    /// Makes a dry run of a push, for which a forge checks the right to write. An empty mirror can only read there.
    pub async fn try_writing(&self) -> Result<()> {
        let target = Target::Push(self.push_url().await?);
        let Some(tip) = self.branch_tip(&self.default_branch()).await? else {
            return self.advertisement(&target).await.map(drop);
        };
        let push =
            self.remote_git("push", &target).args(["--dry-run", "--no-verify", "--", target.operand()]);
        push.arg(format!("{tip}:{UNMADE}")).run().await.map(drop)
    }
}
