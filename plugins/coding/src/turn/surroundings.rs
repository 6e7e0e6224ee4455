//! Tells a worker where it is, so that it does not spend steps on finding out.

use chrono::Utc;
use threadwright_worker::sandbox::{Backend, Sandbox};

use crate::evidence::preview::browser;

const CONFINED: &str = "
- This is a Linux sandbox with no root, sudo, Docker or system packages. You can write in the checkout, in ~ and in /tmp. \
Servers can run here, on localhost.
- The only way out is the HTTP proxy in $HTTPS_PROXY; there is no DNS or SSH. A host other than the package \
registries may wait for a person's approval.";

const ALWAYS: &str = "
- Install tools into ~/.local (`npm install -g --prefix ~/.local NAME`), and keep scratch files in /tmp: what you \
leave in the checkout may be committed.
- Your work ends with your last message, and so does whatever you left running. Nothing wakes you later, so wait for a \
command to finish before you answer.";

/// `toolchains` has an item such as "node 22.22.3" for each one that the host has provided.
pub(super) async fn describe(sandbox: &Sandbox, toolchains: &[String], can_post: bool) -> String {
    let mut text = format!("\n\nWhere you are:\n- This job began on {}.", Utc::now().format("%A %Y-%m-%d"));
    if !toolchains.is_empty() {
        text += &format!(
            "\n- These toolchains are on the PATH, and the checks use them too: {}.",
            toolchains.join(", ")
        );
    }
    if sandbox.backend() != Backend::None {
        text += CONFINED;
    }
    text += ALWAYS;
    match browser::find(sandbox).await {
        None => text += "\n- No browser was found on the PATH.",
        // Without the proxy, its calls to its vendor fail at once, and raise no cards.
        Some(browser) => {
            text += &format!(
                "\n- For a screenshot of a local page, run `{browser} --headless --no-sandbox --no-proxy-server \
                 --window-size=1280,800 --screenshot=/tmp/shot.png URL`, and read the file to see it."
            )
        }
    }
    if can_post {
        text += "\n- `post` shows the person a file. If you change how something looks, post a screenshot.";
    }
    text
}
