//! Threadwright's git shelf: mirrors, bundles, change sets and pushes.
//!
//! A [`Shelf`] holds one bare mirror, a [`Repo`], for each upstream. Only the host writes mirrors. A job's
//! commits arrive as a bundle in a [`JobRepo`], which borrows the mirror's objects and never adds to them.
//! From there they are described as a [`ChangeSet`] and shipped with a [`PushRequest`].
//!
//! System git (2.31 or later) talks to remotes, so the operator's SSH keys and credential helpers work, as does
//! a [`Token`]. libgit2 reads the host's own repositories.

mod adopt;
mod bare;
mod bundle;
mod changes;
mod ci;
mod damage;
mod diagnose;
mod diff;
mod error;
mod fetch;
mod fork;
mod git;
mod guard;
mod history;
mod holders;
mod job;
mod lfs;
mod name;
mod packing;
mod paths;
mod probe;
mod process;
mod push;
mod remote;
mod repo;
mod rewrite;
mod sha;
mod shelf;
mod source;
mod submodule;
mod summary;
mod text;
mod token;
mod trees;
mod upstream;
mod view;

pub use adopt::Adopted;
pub use bare::{FileContent, ListedFile};
pub use bundle::BUNDLE_REF;
pub use changes::{ChangeSet, Gitlink};
pub use diff::{FileChange, FileKind, FileStatus};
pub use error::{Error, Result};
pub use fetch::Head;
pub use git::Options;
pub use history::Commit;
pub use job::JobRepo;
pub use lfs::LfsPointer;
pub use name::RepoName;
pub use paths::ChangedPath;
pub use process::Progress;
pub use push::{PushError, PushOutcome, PushRequest};
pub use repo::Repo;
pub use rewrite::{Rewrite, SigningKey};
pub use sha::Sha;
pub use shelf::Shelf;
pub use source::{Source, SourceError};
pub use submodule::{Submodule, SubmoduleSource};
pub use summary::Summary;
pub use text::escape_path;
pub use token::{Loan, Token};
