//! What other plugins may read about jobs, add to them and assign. The coding plugin provides the services.
//!
//! Text comes as it is stored. Whoever shows it outside a [`Message`](threadwright_host::Message) must redact it.

mod apps;
mod change;
mod errand;
mod events;
mod extension;
mod service;
mod view;
mod worker_choice;

pub use apps::{App, AppService, AppVersion, Apps, Stream};
pub use change::{Change, Check, Checks, Flag, Line, PicturePair, Review};
pub use errand::{Errand, ErrandEnd, ErrandService, ErrandState, Errands};
pub use events::{JobEnded, PushLanded};
pub use extension::{Extension, JobLink, Kit, Task};
pub use service::{JobService, Jobs};
pub use threadwright_shelf::{
    ChangeSet, Commit, FileChange, FileContent, FileKind, FileStatus, ListedFile, Sha,
};
pub use threadwright_worker::agent::{Entry, ToolCall};
pub use view::{Activity, Failure, Happening, JobView, LastWords, Stage, Verdict};
pub use worker_choice::WorkerChoice;
