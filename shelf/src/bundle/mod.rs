//! Bundles: the only way that commits cross the wall of a sandbox.

mod patch;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use git2::{ObjectType, Oid, Repository};
use rustix::fs::{Mode, OFlags};

use crate::bare::{self, Scratch, blocking, with_repo};
use crate::error::At;
use crate::{Error, JobRepo, Result, Sha, history};

/// The one ref that a bundle carries, in either direction. In a workspace:
///
/// ```sh
/// git update-ref refs/threadwright/job HEAD && git bundle create FILE refs/threadwright/job ^BASE
/// git fetch FILE refs/threadwright/job
/// ```
pub const BUNDLE_REF: &str = "refs/threadwright/job";

const MAX_HEADER: u64 = 1 << 20;
/// A dozen trees that list each other ten times over describe more files than any diff can hold.
const MAX_PATHS: u64 = 2_000_000;
const MAX_DEPTH: usize = 256;

fn refused(reason: impl Into<String>) -> Error {
    Error::BadBundle(reason.into())
}

impl JobRepo {
    /// Checks an untrusted bundle, stores its commits and returns their tip. A refused bundle leaves nothing.
    ///
    /// The bundle must be a regular file that carries [`BUNDLE_REF`] alone. Importing again is harmless.
    pub async fn import_bundle(&self, bundle: &Path) -> Result<Sha> {
        self.import(bundle, own_tip).await
    }

    /// Like [`Self::import_bundle`], for one that a person made: its refs may have any names.
    pub async fn import_persons_bundle(&self, bundle: &Path) -> Result<Sha> {
        self.import(bundle, only_tip).await
    }

    async fn import(&self, bundle: &Path, tip_of: fn(&[String]) -> Result<Sha>) -> Result<Sha> {
        let path = bundle.to_owned();
        let job = self.dir.clone();
        let (tip, pack, quarantine) = blocking(move || {
            let (refs, pack) = read_header(open_untrusted(&path)?)?;
            let tip = tip_of(&refs)?;
            let quarantine = Scratch::new(&job)?;
            bare::init(quarantine.path())?;
            bare::borrow(&quarantine.path().join("objects"), &job.join("objects"))?;
            Ok((tip, pack, quarantine))
        })
        .await?;

        let git = |action| self.repo.inner.context.git.bare(quarantine.path(), action);
        let as_refusal = |error| match error {
            // Git quotes the objects, whose text may read like a remote's complaint.
            Error::Git { detail, .. }
            | Error::Auth(detail)
            | Error::HostKey(detail)
            | Error::NotFound(detail)
            | Error::Unreachable(detail)
            | Error::ForeignOwner(detail) => refused(detail),
            other => other,
        };
        // `git fetch` would do, but some versions of it skip the object checks for bundles.
        git("index-pack")
            .args(["--strict", "--fix-thin", "--stdin"])
            .stdin(pack)
            .run()
            .await
            .map_err(as_refusal)?;
        let connected = ["--objects", "--quiet", &tip.to_string(), "--not", "--alternate-refs", "--"];
        git("rev-list").args(connected).run().await.map_err(as_refusal)?;

        let known: Vec<Sha> = self.repo.mirrored_refs().await?.into_values().collect();
        let packs = self.dir.join("objects/pack");
        blocking(move || {
            check_commits(&Repository::open_bare(quarantine.path())?, tip, &known)?;
            move_packs(&quarantine.path().join("objects/pack"), &packs)
        })
        .await?;
        self.record_tip(tip).await?;
        Ok(tip)
    }

    /// Writes a bundle of the commits that `tip` adds to `base`, for a workspace that has `base` already.
    ///
    /// Returns `false`, and writes nothing, if there are none.
    pub async fn export_bundle(&self, base: Option<Sha>, tip: Sha, to: &Path) -> Result<bool> {
        let to = std::path::absolute(to).at(to)?;
        let job = self.dir.clone();
        let folder = to.parent().unwrap_or(&to).to_owned();
        let prepared = with_repo(&self.dir, move |repo| {
            let new = history::new_commits(repo, tip, base.as_slice())?;
            if new.commits.is_empty() {
                return Ok(None);
            }
            let list = |sign: char| new.boundary.iter().map(|id| format!("{sign}{id}\n")).collect::<String>();
            let mut bundle = bare::temporary_file(&folder)?;
            write!(bundle, "# v2 git bundle\n{}{tip} {BUNDLE_REF}\n\n", list('-')).at(&folder)?;
            let mut revisions = tempfile::tempfile_in(&job).at(&job)?;
            write!(revisions, "{tip}\n{}", list('^')).and_then(|()| revisions.rewind()).at(&job)?;
            Ok(Some((bundle, revisions)))
        });
        let Some((bundle, revisions)) = prepared.await? else { return Ok(false) };
        let pack =
            self.git("pack-objects").args(["--revs", "--thin", "--delta-base-offset", "--stdout", "-q"]);
        pack.stdin(revisions).stdout(bundle.as_file().try_clone().at(&to)?).run().await?;
        blocking(move || bare::keep(bundle, &to)).await?;
        Ok(true)
    }
}

/// Opens a regular file, without following a link at the end of the path or waiting on a pipe.
pub(crate) fn open_untrusted(path: &Path) -> Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(Into::into).at(path)?);
    if file.metadata().at(path)?.is_file() {
        return Ok(file);
    }
    Err(std::io::Error::other("it is not a regular file")).at(path)
}

/// The bundle's lines of refs, and the file positioned at its pack.
fn read_header(mut file: File) -> Result<(Vec<String>, File)> {
    let not_a_bundle = || refused("the file is not a complete git bundle.");
    let mut lines = Vec::new();
    let mut length = 0;
    for line in BufReader::new((&file).take(MAX_HEADER)).split(b'\n') {
        let line = line.map_err(|_| not_a_bundle())?;
        length += line.len() as u64 + 1;
        if line.is_empty() {
            break;
        }
        lines.push(String::from_utf8_lossy(&line).into_owned());
    }
    let mut lines = lines.iter().map(String::as_str);
    if !matches!(lines.next(), Some("# v2 git bundle" | "# v3 git bundle")) {
        return Err(not_a_bundle());
    }
    // Prerequisites are only claims. What the pack really needs is checked later.
    let refs = lines.filter(|line| !line.starts_with('-') && *line != "@object-format=sha1");
    file.seek(SeekFrom::Start(length)).map_err(|_| not_a_bundle())?;
    Ok((refs.map(str::to_owned).collect(), file))
}

fn own_tip(refs: &[String]) -> Result<Sha> {
    let tip = match refs {
        [only] => {
            only.split_once(' ').filter(|(_, name)| *name == BUNDLE_REF).and_then(|(id, _)| id.parse().ok())
        }
        _ => None,
    };
    tip.ok_or_else(|| refused(format!("the bundle must be a full SHA-1 bundle of {BUNDLE_REF} alone.")))
}

/// Of several, `HEAD` is the one that its maker was working on.
fn only_tip(refs: &[String]) -> Result<Sha> {
    let mut ids: Vec<_> = refs.iter().filter_map(|line| line.split(' ').next()).collect();
    ids.dedup();
    let head = refs.iter().find_map(|line| line.strip_suffix(" HEAD"));
    let only = ids.first().copied().filter(|_| ids.len() == 1);
    let tip = head.or(only).and_then(|id| id.parse().ok());
    tip.ok_or_else(|| refused("the bundle must hold `HEAD`, or else one branch."))
}

pub(crate) fn check_commits(repo: &Repository, tip: Sha, known: &[Sha]) -> Result<()> {
    if repo.odb()?.read_header(tip.0)?.1 != ObjectType::Commit {
        return Err(refused(format!("{BUNDLE_REF} is not a commit.")));
    }
    let mut measured = HashMap::new();
    for id in history::new_commits(repo, tip, known)?.commits {
        measure(repo, repo.find_commit(id)?.tree_id(), 0, &mut measured)?;
    }
    Ok(())
}

/// Refuses a tree that is too wide or deep to write out.
pub(crate) fn check_size(repo: &Repository, tree: Oid) -> Result<()> {
    measure(repo, tree, 0, &mut HashMap::new()).map(drop)
}

/// How much a tree holds.
#[derive(Clone, Copy, Default)]
struct Extent {
    paths: u64,
    levels: usize,
}

/// Measures a tree that lies `depth` folders down, and refuses it if it is too wide or deep.
fn measure(
    repo: &Repository,
    tree: Oid,
    depth: usize,
    measured: &mut HashMap<Oid, Extent>,
) -> Result<Extent> {
    let check = |extent: Extent| {
        if extent.paths > MAX_PATHS || depth + extent.levels > MAX_DEPTH {
            return Err(refused(format!(
                "a commit has over {MAX_PATHS} paths, or folders over {MAX_DEPTH} deep."
            )));
        }
        Ok(extent)
    };
    if let Some(extent) = measured.get(&tree) {
        return check(*extent);
    }
    let mut extent = check(Extent::default())?;
    for entry in &repo.find_tree(tree)? {
        extent.paths += 1;
        if entry.kind() == Some(ObjectType::Tree) {
            let inner = measure(repo, entry.id(), depth + 1, measured)?;
            extent =
                Extent { paths: extent.paths + inner.paths, levels: extent.levels.max(inner.levels + 1) };
        }
        check(extent)?;
    }
    measured.insert(tree, extent);
    Ok(extent)
}

pub(crate) fn move_packs(from: &Path, to: &Path) -> Result<()> {
    let mut files = fs::read_dir(from).and_then(Iterator::collect::<Result<Vec<_>, _>>).at(from)?;
    // Readers find a pack by its index, so that comes last.
    files.sort_by_key(|file| file.path().extension().is_some_and(|end| end == "idx"));
    for file in files {
        fs::rename(file.path(), to.join(file.file_name())).at(to)?;
    }
    File::open(to).and_then(|folder| folder.sync_all()).at(to)
}
