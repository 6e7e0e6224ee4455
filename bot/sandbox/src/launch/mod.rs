//! Opens the stream to a new helper, and sees its processes gone at the end. All that depends on the backend
//! is here.

mod bubblewrap;
mod cgroup;
mod helper;
mod running;
mod toolchains;
mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;

pub use bubblewrap::layout;
pub use running::Launched;

use crate::disk::Reserve;
use crate::spec::Mount;
use crate::state::State;
use crate::{Backend, Error, Limit, Limits, Result, SandboxConfig, Spec};
use bubblewrap::{Bubblewrap, Identity};
use cgroup::Cgroup;
use toolchains::Toolchains;
use view::View;

/// The writable folders, as commands see them.
#[derive(Debug, Clone)]
pub struct Layout {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub tmp: PathBuf,
}

pub struct Launcher {
    backend: Backend,
    read_only: Vec<PathBuf>,
    pub hidden: Mutex<Vec<PathBuf>>,
    toolchains: OnceLock<Toolchains>,
}

/// A sandbox that is ready to launch.
pub struct Plan {
    pub(crate) layout: Layout,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) env: BTreeMap<String, String>,
    /// The limits that are left to the helper.
    pub(crate) watched: Vec<Limit>,
    bubblewrap: Option<Bubblewrap>,
    cgroup: Option<Cgroup>,
    reserve: Reserve,
    state: State,
}

impl Launcher {
    pub fn new(config: &SandboxConfig, hidden: Vec<PathBuf>) -> Self {
        Self {
            backend: config.backend,
            read_only: config.read_only.clone(),
            hidden: hidden.into(),
            toolchains: OnceLock::new(),
        }
    }

    /// Prepares the state folder.
    pub fn plan(&self, spec: &Spec, limits: &Limits) -> Result<Plan> {
        let toolchains = self.toolchains.get_or_init(|| Toolchains::find(&|name| std::env::var_os(name)));
        let identity = Identity::of_this_process();
        let mut mounts = spec.mounts.clone();
        mounts.iter().try_for_each(check_mount)?;
        let owner = match (self.backend, identity) {
            (Backend::Bubblewrap, Identity::Borrowed(id)) => Some(id),
            _ => rustix::process::geteuid().is_root().then_some(0),
        };
        crate::checkpoint::unpack_checkpoint(&spec.state)?;
        let state = State::prepare(&spec.state, owner)?;
        let (layout, bubblewrap) = match self.backend {
            Backend::Bubblewrap | Backend::Nomad => {
                let view = self.view(spec, &toolchains.with_programs(&spec.programs))?;
                (bubblewrap::layout(spec)?, Some(Bubblewrap::new(identity, &view, spec, &state, limits)?))
            }
            Backend::None => {
                for mount in &mut mounts {
                    mount.inside =
                        std::path::absolute(&mount.host).map_err(Error::host("mount", &mount.host))?;
                }
                (Layout { workspace: state.workspace(), home: state.home(), tmp: state.tmp() }, None)
            }
        };
        let cgroup = Cgroup::create(limits);
        let reserve = Reserve::take(&spec.state).map_err(Error::host("measure the disk of", &spec.state))?;
        let mut watched =
            vec![Limit::Disk(limits.disk.0), Limit::Output(limits.output.0), Limit::Reserve(reserve.floor)];
        if cgroup.is_none() {
            watched.extend([Limit::Memory(limits.memory.0), Limit::Processes(limits.processes)]);
        }
        watched.retain(|limit| {
            !matches!(limit, Limit::Disk(0) | Limit::Output(0) | Limit::Memory(0) | Limit::Processes(0))
        });
        let env = base_env(toolchains, &layout);
        Ok(Plan { layout, mounts, env, watched, bubblewrap, cgroup, reserve, state })
    }

    fn view(&self, spec: &Spec, toolchains: &Toolchains) -> Result<View> {
        let mut view =
            View::new(self.hidden.lock().iter().chain(&toolchains.credentials).chain([&spec.state]));
        for path in &self.read_only {
            let real = path.canonicalize().map_err(Error::host("find the `sandbox.read_only` path", path))?;
            if toolchains.is_too_wide(&real) || bubblewrap::is_reserved(&real) {
                return Err(Error::Invalid(format!(
                    "`sandbox.read_only` lists {}, which a sandbox must not see whole. List only the folders \
                     that builds need.",
                    path.display()
                )));
            }
        }
        let shown = toolchains.paths.iter().chain(&self.read_only);
        view.show_in_place(
            shown.filter(|path| !bubblewrap::is_reserved(path) && !toolchains.is_too_wide(path)),
        );
        toolchains.emptied.iter().for_each(|folder| view.empty(folder));
        for mount in &spec.mounts {
            view.show_at(&mount.host, &mount.inside).map_err(Error::host("mount", &mount.host))?;
        }
        Ok(view)
    }
}

pub fn check_mount(Mount { host, inside, .. }: &Mount) -> Result<()> {
    std::fs::metadata(host).map_err(Error::host("mount", host))?;
    let is_plain = inside.is_absolute() && inside.components().all(|part| part != Component::ParentDir);
    if !is_plain || bubblewrap::is_reserved(inside) {
        return Err(Error::Invalid(format!(
            "Nothing can be mounted at {}. Use an absolute path outside the workspace and the home, such as \
             /mnt/name.",
            inside.display()
        )));
    }
    Ok(())
}

fn base_env(toolchains: &Toolchains, layout: &Layout) -> BTreeMap<String, String> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let own_tools = [".local/bin", ".cargo/bin", "go/bin"].map(|folder| layout.home.join(folder));
    let path: Vec<String> =
        toolchains.search_path.iter().chain(&own_tools).map(|folder| text(folder)).collect();
    let fixed = [
        ("LANG", "C.UTF-8"),
        ("TERM", "dumb"),
        ("USER", bubblewrap::USER),
        ("LOGNAME", bubblewrap::USER),
        // With this git can commit, as projects' tests often do, even when no identity is given.
        ("EMAIL", "worker@threadwright.invalid"),
        // The toolchains are read-only, so say that one is missing instead of failing to install it.
        ("RUSTUP_AUTO_INSTALL", "0"),
    ];
    let mut env: BTreeMap<_, _> =
        fixed.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    env.extend(toolchains.env.iter().map(|(name, path)| ((*name).to_owned(), text(path))));
    let own = [("PATH", path.join(":")), ("HOME", text(&layout.home)), ("TMPDIR", text(&layout.tmp))];
    env.extend(own.map(|(name, value)| (name.to_owned(), value)));
    env
}

/// Turns what a sandbox said as it failed to start into the fix.
pub fn diagnose(backend: Backend, cause: String) -> Error {
    let setting = |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let machine = Machine {
        apparmor_restricts: setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1",
        namespaces_off: ["kernel/unprivileged_userns_clone", "user/max_user_namespaces"]
            .iter()
            .any(|name| setting(name).trim() == "0"),
    };
    let fix = match backend {
        Backend::Bubblewrap => machine.fix(&cause),
        Backend::None => "Check that /proc is mounted and that `vm.memfd_noexec` is below 2.",
        Backend::Nomad => "Check that every node has what docs/reference/cluster.md lists.",
    };
    Error::Unavailable { cause: cause.trim_end_matches('.').to_owned(), fix: fix.to_owned() }
}

struct Machine {
    apparmor_restricts: bool,
    namespaces_off: bool,
}

impl Machine {
    fn fix(&self, cause: &str) -> &'static str {
        let refused = ["ermission", "not permitted", "namespace"].iter().any(|words| cause.contains(words));
        if cause.contains("Unknown option") {
            "Install bubblewrap 0.8 or later."
        } else if cause.contains("memfd_noexec") {
            "The sandbox's helper runs from memory. As root, run `sysctl vm.memfd_noexec=1`."
        } else if !refused {
            "Check the paths in `sandbox.read_only`, and that `bwrap --unshare-all --ro-bind / / true` works."
        } else if self.apparmor_restricts {
            "AppArmor keeps bubblewrap from making user namespaces, as on Ubuntu 24.04. As root, put \
             `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in \
             /etc/apparmor.d/bwrap, then run `apparmor_parser -r /etc/apparmor.d/bwrap`. If there is a \
             /etc/apparmor.d/bwrap-userns-restrict already, add nothing, and run the bot as an ordinary user."
        } else if self.namespaces_off {
            "User namespaces are off. As root, run `sysctl user.max_user_namespaces=15000`, and where it \
             exists `sysctl kernel.unprivileged_userns_clone=1`."
        } else {
            "Bubblewrap must be able to make namespaces and mount /proc. In Docker, add `--security-opt \
             seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`. \
             Under systemd, start from deploy/threadwright.service, which says what must stay off."
        }
    }
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

#[cfg(test)]
mod tests {
    use super::Machine;

    #[test]
    fn each_failure_to_start_gets_its_own_fix() {
        let cases = [
            ("bwrap: Unknown option --disable-userns", true, false, "0.8 or later"),
            ("bwrap: setting up uid map: Permission denied", true, false, "apparmor_parser"),
            ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", true, false, "apparmor_parser"),
            ("bwrap: No permissions to create new namespace", false, true, "sysctl"),
            ("bwrap: Can't mount proc on /newroot/proc: Operation not permitted", false, false, "Docker"),
            ("`vm.memfd_noexec` is 2", true, true, "memfd_noexec=1"),
            ("bwrap: Can't find source path /opt/x: No such file", true, true, "sandbox.read_only"),
        ];
        for (cause, apparmor_restricts, namespaces_off, expected) in cases {
            assert!(Machine { apparmor_restricts, namespaces_off }.fix(cause).contains(expected), "{cause}");
        }
    }
}
