//! What a remote backend is given for one sandbox.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{LaunchSettings, LayerSource, LayerStore, NewsListener};
use crate::launch::check_mount;
use crate::spec::Mount;
use crate::{Error, Limits, Result, Spec};

/// A [`Spec`] with its files opened.
#[non_exhaustive]
pub struct RemoteSpec {
    /// The state folder.
    pub store: LayerStore,
    /// The read-only mounts, in the order in which [`LaunchSettings::plan`] numbers them.
    pub mounts: Vec<MountSource>,
    /// For the runner.
    pub settings: LaunchSettings,
    /// Whether no later sandbox needs what this one writes.
    pub is_disposable: bool,
    /// To be told what becomes of the sandbox.
    pub listener: NewsListener,
}

/// The host's files of one mount, less those that are hidden.
pub struct MountSource {
    /// The files.
    pub files: Arc<LayerSource>,
    /// Whether they stay as they are while the sandbox lives.
    pub is_fixed: bool,
    /// The name of the file or folder at their top.
    pub(super) name: OsString,
    pub(super) inside: PathBuf,
}

impl RemoteSpec {
    /// The two lists of paths are as for a sandbox on this machine. This blocks.
    pub(crate) fn open(
        spec: &Spec,
        limits: Limits,
        hidden: &[PathBuf],
        read_only: &[PathBuf],
    ) -> Result<Self> {
        spec.mounts.iter().try_for_each(check_mount)?;
        let store = LayerStore::open(&spec.state)?;
        let real_hidden = real_paths(hidden);
        let open =
            |mount: &Mount| MountSource::open(mount, &real_hidden).map_err(Error::host("mount", &mount.host));
        let mounts = spec.mounts.iter().map(open).collect::<Result<Vec<_>>>()?;
        let settings = LaunchSettings::new(spec, &mounts, limits, hidden, read_only);
        let listener = spec.listener.clone().unwrap_or_else(|| Arc::new(drop));
        Ok(Self { store, mounts, settings, is_disposable: spec.is_disposable, listener })
    }
}

impl MountSource {
    fn open(mount: &Mount, hidden: &[PathBuf]) -> io::Result<Self> {
        let real = mount.host.canonicalize()?;
        let parts = real.parent().zip(real.file_name()).filter(|_| !hidden.contains(&real));
        let (folder, name) = parts.ok_or_else(|| io::Error::other("it is hidden from sandboxes"))?;
        Ok(Self {
            files: Arc::new(LayerSource::of_mount(folder, name, hidden)?),
            is_fixed: mount.is_fixed,
            name: name.to_owned(),
            inside: mount.inside.clone(),
        })
    }
}

/// Both a link and what it leads to.
fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    let in_real_folder = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let absolute = paths.iter().filter_map(|path| std::path::absolute(path).ok());
    absolute.flat_map(|path| [path.canonicalize().ok(), in_real_folder(&path)]).flatten().collect()
}
