//! Finds the system's programs and the operator's toolchains, and the credential files that lie among them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Variables;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"];
const SYSTEM_PATH: &[&str] = &["/usr/local/bin", "/usr/bin", "/bin"];
/// All that is shown of `/etc`, with the `java-*` folders.
const ETC: &[&str] = &[
    "alternatives",
    "ca-certificates/extracted",
    // Debian's launcher reads every file in its folder, and fails if there is none. `apikeys` is left out.
    "chromium.d/default-flags",
    "chromium.d/dev-shm",
    "crypto-policies",
    "debian_version",
    "fonts",
    "ld.so.cache",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "pki/ca-trust/extracted",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
];

/// A manager's variable, its usual places in a home, and the parts of it to show (all, if none are named).
/// The variable is set inside only where all is shown; otherwise the tool keeps its files in the private home.
const MANAGERS: &[(&str, &[&str], &[&str])] = &[
    ("ASDF_DATA_DIR", &[".asdf"], &[]),
    ("ASDF_DIR", &[], &[]),
    ("BUN_INSTALL", &[".bun"], &["bin", "install/global"]),
    ("CARGO_HOME", &[".cargo"], &["bin"]),
    ("DOTNET_ROOT", &[], &[]),
    ("FNM_DIR", &[".local/share/fnm", ".fnm"], &[]),
    ("GOENV_ROOT", &[".goenv"], &[]),
    ("GOROOT", &[], &[]),
    ("JAVA_HOME", &[], &[]),
    ("MISE_DATA_DIR", &[".local/share/mise"], &[]),
    ("NODENV_ROOT", &[".nodenv"], &[]),
    ("NVM_DIR", &[".nvm"], &[]),
    ("PNPM_HOME", &[".local/share/pnpm"], &["global", "nodejs", ".tools"]),
    ("PYENV_ROOT", &[".pyenv"], &[]),
    ("RBENV_ROOT", &[".rbenv"], &[]),
    ("RUSTUP_HOME", &[".rustup"], &[]),
    ("SDKMAN_DIR", &[".sdkman"], &["candidates"]),
    ("UV_PYTHON_INSTALL_DIR", &[".local/share/uv/python"], &[]),
    ("VOLTA_HOME", &[".volta"], &[]),
];

/// A folder with one of these is an installation, whose programs need the rest of it.
const INSTALLATION_MARKS: &[&str] = &[
    "Cellar",
    "conda-meta",
    "jmods",
    "lib/jvm.cfg",
    "lib/node_modules",
    "lib/rustlib",
    "pkg/tool",
    "pyvenv.cfg",
];

/// What is kept from view within a toolchain.
const CREDENTIALS: &[&str] = &[
    ".condarc",
    ".env",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "condarc",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "pip.conf",
];

#[derive(Clone, Default)]
pub struct Toolchains {
    /// To be shown read-only. Some may not exist.
    pub paths: Vec<PathBuf>,
    pub credentials: Vec<PathBuf>,
    /// Folders among those paths that are to look empty.
    pub emptied: Vec<PathBuf>,
    pub search_path: Vec<PathBuf>,
    pub env: Vec<(&'static str, PathBuf)>,
    home: Option<PathBuf>,
}

impl Toolchains {
    pub fn find(variable: Variables) -> Self {
        let home = variable("HOME").and_then(|home| fs::canonicalize(home).ok());
        let mut found = Self { home, ..Self::default() };
        found.add_system();
        for (name, usual, parts) in MANAGERS {
            let usual = usual.iter().filter_map(|folder| Some(found.home.as_ref()?.join(folder)));
            let mut places = variable(name).map(PathBuf::from).into_iter().chain(usual);
            let Some(root) = places.find(|root| root.is_absolute() && root.is_dir()) else { continue };
            found.paths.extend(parts.iter().map(|part| root.join(part)));
            if *name == "PYENV_ROOT" {
                // With the shims read-only, this hook would turn each successful `pip install` into a failure.
                found.emptied.push(root.join("pyenv.d/exec/pip-rehash"));
            }
            if parts.is_empty() && found.add(&root) {
                found.env.push((name, root));
            }
        }
        let path = variable("PATH").unwrap_or_default();
        for folder in std::env::split_paths(&path).chain(SYSTEM_PATH.iter().map(PathBuf::from)) {
            if folder.is_absolute() && folder.is_dir() && !found.search_path.contains(&folder) {
                found.add_programs(folder);
            }
        }
        found
    }

    /// These toolchains, and the installations of some programs that need not be on the `PATH`.
    pub fn with_programs(&self, programs: &[PathBuf]) -> Self {
        let mut more = self.clone();
        for real in
            programs.iter().filter_map(|path| path.canonicalize().ok()).filter(|real| !is_system(real))
        {
            // A package's dependencies lie beside it or below it.
            let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            if !packages.is_some_and(|folder| more.add(folder)) && !more.add_installation_of(&real) {
                more.paths.push(real);
            }
        }
        more
    }

    /// Whether showing this would show a whole home, a home's settings, or a folder of the system's state.
    pub fn is_too_wide(&self, path: &Path) -> bool {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let in_home = [".cargo", ".config", ".local/share", ".ssh"];
        let in_home = in_home.iter().filter_map(|folder| Some(self.home.as_ref()?.join(folder)));
        let system = ["/etc", "/home", "/root", "/run", "/sys", "/tmp", "/var/lib"].map(PathBuf::from);
        path.parent() == Some(Path::new("/home")) || in_home.chain(system).any(|wide| wide.starts_with(&path))
    }

    fn add_system(&mut self) {
        self.paths.extend(SYSTEM.iter().map(PathBuf::from));
        self.paths.extend(ETC.iter().map(|name| Path::new("/etc").join(name)));
        let is_java = |path: &PathBuf| path.to_string_lossy().starts_with("/etc/java");
        self.paths.extend(children(Path::new("/etc")).filter(is_java));
        let settings = ["/usr/etc", "/usr/local/etc"].map(PathBuf::from);
        self.emptied.extend(settings.into_iter().filter(|folder| children(folder).next().is_some()));
    }

    fn add(&mut self, root: &Path) -> bool {
        if self.is_too_wide(root) {
            return false;
        }
        if !self.paths.iter().any(|path| path == root) {
            self.paths.push(root.to_owned());
            self.note_credentials(root);
            for versions in ["versions", "versions/node", "installs/node", "installs/nodejs", "envs"] {
                children(&root.join(versions)).for_each(|version| self.note_credentials(&version));
            }
        }
        true
    }

    fn note_credentials(&mut self, root: &Path) {
        self.credentials.extend(CREDENTIALS.iter().map(|name| root.join(name)).filter(|file| file.is_file()));
    }

    fn add_programs(&mut self, folder: PathBuf) {
        let Ok(real) = folder.canonicalize() else { return };
        if !is_system(&real) {
            if !self.add(&folder) {
                return;
            }
            self.add_installation_of(&real);
            // pnpm keeps the packages of the operator's own projects beside its programs.
            self.credentials.extend(Some(real.join("store")).filter(|store| store.is_dir()));
        }
        if !is_system(&real) || real.starts_with("/usr/local") {
            let links = children(&real).filter(|program| program.is_symlink());
            for target in
                links.filter_map(|link| link.canonicalize().ok()).filter(|target| !is_system(target))
            {
                let is_program =
                    |meta: fs::Metadata| meta.is_file() && meta.permissions().mode() & 0o111 != 0;
                if fs::metadata(&target).is_ok_and(is_program) && !self.add_installation_of(&target) {
                    self.paths.push(target);
                }
            }
        }
        // Also when it is only a link into the system, as a Nix profile is.
        self.paths.push(folder.clone());
        self.search_path.push(folder);
    }

    fn add_installation_of(&mut self, path: &Path) -> bool {
        match path.ancestors().skip(1).take(6).find(|root| is_installation(root)) {
            // With ~/.local as npm's prefix, show the packages and not the rest.
            Some(root) => self.add(root) || self.add(&root.join("lib/node_modules")),
            None => false,
        }
    }
}

fn is_installation(root: &Path) -> bool {
    // Python's library has its version in its name.
    let has_python = || children(&root.join("lib")).any(|library| library.join("os.py").is_file());
    INSTALLATION_MARKS.iter().any(|mark| root.join(mark).exists()) || has_python()
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|root| path.starts_with(root))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
