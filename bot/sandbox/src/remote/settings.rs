//! What crosses to a runner so that it can launch a helper as the host would, and what comes back.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{MountSource, Plan};
use crate::launch::Launcher;
use crate::state::blocking;
use crate::{Limit, Limits, Result, SandboxConfig, Spec};

/// The part of a [`Spec`] and of the config that a runner needs.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaunchSettings {
    read_only_workspace: bool,
    checkout_name: Option<String>,
    /// The name of each mount in its folder, and where it is seen inside.
    mounts: Vec<(OsString, OsString)>,
    /// These three are paths on the runner's machine.
    hidden: Vec<OsString>,
    read_only: Vec<OsString>,
    programs: Vec<OsString>,
    /// Memory, processes, disk and output.
    limits: [u64; 4],
}

/// What the host must know of a helper to set it up.
#[derive(Debug, Serialize, Deserialize)]
pub struct HelperInfo {
    pub(crate) env: BTreeMap<String, String>,
    /// The limits that are left to the helper.
    pub(crate) watched: Vec<Limit>,
}

impl LaunchSettings {
    pub(super) fn new(
        spec: &Spec,
        mounts: &[MountSource],
        limits: Limits,
        hidden: &[PathBuf],
        read_only: &[PathBuf],
    ) -> Self {
        let texts = |paths: &[PathBuf]| paths.iter().map(Into::into).collect();
        Self {
            read_only_workspace: spec.read_only_workspace,
            checkout_name: spec.checkout_name.clone(),
            mounts: mounts.iter().map(|mount| (mount.name.clone(), mount.inside.clone().into())).collect(),
            // The runner's machine may be this one, or share its disks.
            hidden: hidden.iter().flat_map(std::path::absolute).map(Into::into).collect(),
            read_only: texts(read_only),
            programs: texts(&spec.programs),
            limits: [limits.memory.0, limits.processes, limits.disk.0, limits.output.0],
        }
    }

    /// Prepares the sandbox on the runner's machine, in the folder `state`.
    ///
    /// `mount_folder` says where the layers of the mount with this number were applied. `hidden` are the runner's own
    /// folders.
    pub async fn plan(
        self,
        state: &Path,
        mount_folder: impl Fn(usize) -> PathBuf,
        mut hidden: Vec<PathBuf>,
    ) -> Result<Plan> {
        let mut spec = Spec::new(state).read_only_workspace(self.read_only_workspace);
        spec.checkout_name = self.checkout_name;
        spec.programs = paths(self.programs);
        for (number, (name, inside)) in self.mounts.into_iter().enumerate() {
            spec = spec.mount(mount_folder(number).join(name), inside);
        }
        let [memory, processes, disk, output] = self.limits;
        let limits =
            Limits { memory: ByteSize(memory), processes, disk: ByteSize(disk), output: ByteSize(output) };
        let mut config = SandboxConfig::default();
        config.read_only.extend(paths(self.read_only));
        hidden.extend(paths(self.hidden));
        blocking(move || Launcher::new(&config, hidden).plan(&spec, &limits)).await
    }
}

impl Plan {
    /// What the host must know of the helper.
    pub fn info(&self) -> HelperInfo {
        HelperInfo { env: self.env.clone(), watched: self.watched.clone() }
    }
}

fn paths(texts: Vec<OsString>) -> Vec<PathBuf> {
    texts.into_iter().map(Into::into).collect()
}
