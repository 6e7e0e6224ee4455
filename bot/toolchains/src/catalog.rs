//! The toolchains that can be had, and where each comes from.

pub struct Recipe {
    pub name: &'static str,
    pub source: Source,
    /// The toolchain that it cannot do without.
    pub runs_on: Option<&'static str>,
    /// A script that works only if the toolchain does, and prints its version before any other.
    pub probe: &'static str,
    /// A script that prints the folder of the real programs. A version manager's shims would go by a checkout's
    /// own version files, and fail on a version that they lack.
    pub locate: Option<&'static str>,
    /// The versions to prefer when many fit. Projects lag behind the newest.
    pub usual: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// From conda-forge, with all its programs. The first `line` numbers of a version name a series, within which
    /// one release can stand in for another.
    Runtime {
        package: &'static str,
        with: &'static [&'static str],
        line: usize,
    },
    /// From conda-forge, with the programs of this package alone, so that what it depends on hides nothing.
    Conda(&'static str),
    Npm,
    PyPi,
}

impl Source {
    pub fn registry(self) -> &'static str {
        match self {
            Self::Runtime { .. } | Self::Conda(_) => "conda-forge",
            Self::Npm => "the npm registry",
            Self::PyPi => "PyPI",
        }
    }
}

impl Recipe {
    const fn new(name: &'static str, source: Source, probe: &'static str) -> Self {
        let runs_on = match source {
            Source::Npm => Some("node"),
            Source::PyPi => Some("python"),
            _ => None,
        };
        Self { name, source, runs_on, probe, locate: None, usual: "*" }
    }

    const fn located(self, script: &'static str) -> Self {
        Self { locate: Some(script), ..self }
    }

    const fn usually(self, usual: &'static str) -> Self {
        Self { usual, ..self }
    }

    const fn on_java(self) -> Self {
        Self { runs_on: Some("java"), ..self }
    }
}

const fn runtime(package: &'static str, with: &'static [&'static str], line: usize) -> Source {
    Source::Runtime { package, with, line }
}

/// Gems are built with the compilers that Ruby was.
const COMPILERS: &[&str] = match cfg!(target_arch = "aarch64") {
    true => &["gcc_linux-aarch64", "gxx_linux-aarch64"],
    false => &["gcc_linux-64", "gxx_linux-64"],
};

/// Each comes after the one that it runs on, and before it on the `PATH`.
pub const RECIPES: &[Recipe] = &[
    Recipe::new("java", runtime("openjdk", &[], 1), "javac -version 2>&1 | sed 's/javac 1\\./javac /'")
        .usually("21 || 17 || 11 || 8"),
    Recipe::new("ruby", runtime("ruby", COMPILERS, 2), "ruby --version && command -v bundle")
        .located("ruby -e 'puts RbConfig::CONFIG[%(bindir)]'")
        .usually("<=3.4"),
    Recipe::new("rust", runtime("rust", &[], 2), "rustc --version && cargo --version")
        .located(r#"root=$(rustc --print sysroot) && echo "$root/bin""#),
    Recipe::new("go", runtime("go-nocgo", &[], 2), "GOTOOLCHAIN=local go version")
        .located(r#"root=$(go env GOROOT) && echo "$root/bin""#),
    Recipe::new("node", runtime("nodejs", &[], 1), "node --version && command -v npm")
        .located("node -p 'path.dirname(process.execPath)'")
        .usually("24 || 22 || 20 || 18"),
    Recipe::new(
        "python",
        runtime("python", &["pip"], 2),
        "python3 -V && python3 -c 'import venv, ensurepip'",
    )
    .located("python3 -c 'import os, sys; print(os.path.dirname(sys.executable))'")
    .usually("<=3.13"),
    Recipe::new("maven", Source::Conda("maven"), "mvn --batch-mode --version").on_java().usually("3"),
    Recipe::new("gradle", Source::Conda("gradle"), "gradle --version | grep ^Gradle").on_java().usually("8"),
    // CMake 4 refuses projects that were written for versions before 3.5.
    Recipe::new("cmake", Source::Conda("cmake"), "cmake --version").usually("3"),
    Recipe::new("meson", Source::Conda("meson"), "meson --version"),
    Recipe::new("ninja", Source::Conda("ninja"), "ninja --version"),
    Recipe::new("make", Source::Conda("make"), "make --version"),
    Recipe::new("postgresql", Source::Conda("postgresql"), "initdb --version").located("pg_config --bindir"),
    Recipe::new("redis", Source::Conda("redis-server"), "redis-server --version"),
    Recipe::new("npm", Source::Npm, "npm --version").usually("<=10"),
    Recipe::new("pnpm", Source::Npm, "pnpm --version").usually("<=10"),
    Recipe::new("yarn", Source::Npm, "yarn --version").usually("1"),
    Recipe::new("bun", Source::Npm, "bun --version"),
    Recipe::new("uv", Source::PyPi, "uv --version"),
    Recipe::new("poetry", Source::PyPi, "poetry --version"),
    Recipe::new("pdm", Source::PyPi, "pdm --version"),
    Recipe::new("hatch", Source::PyPi, "hatch --version"),
    Recipe::new("tox", Source::PyPi, "tox --version"),
];

/// The names of the toolchains that can be asked for, sorted.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = RECIPES.iter().map(|recipe| recipe.name).collect();
    names.sort_unstable();
    names
}
