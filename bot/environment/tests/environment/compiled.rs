//! Rust, Go, C, Java, Ruby and shell.

use crate::{WORKFLOW, check, workflow};

#[test]
fn cargo_follows_ci_for_lints_and_features() {
    check(
        &[("Cargo.toml", "[package]\nedition = '2024'")],
        "tools: rust >=1.85\nsetup: cargo fetch\ntest: cargo test --no-fail-fast",
    );
    let runs =
        ["cargo fmt -- --check", "cargo clippy --all-targets -- -D warnings", "cargo test --features 'a b'"];
    check(
        &[
            ("Cargo.toml", "[workspace]"),
            ("Cargo.lock", ""),
            ("core/Cargo.toml", "[package]"),
            ("rust-toolchain.toml", "[toolchain]\nchannel = \"1.80.1\""),
            (WORKFLOW, &workflow("", &runs)),
        ],
        "tools: rust 1.80
        setup: cargo fetch --locked
        lint: cargo fmt --all --check
        lint: cargo clippy --workspace --locked --all-targets -- -D warnings
        test: cargo test --workspace --locked --features 'a b' --no-fail-fast",
    );
}

#[test]
fn go_uses_the_toolchain_that_it_is_given() {
    let environment = check(
        &[
            ("go.mod", "module a\n\ngo 1.22.1\n\nrequire b v1.0.0\n"),
            ("a_test.go", ""),
            (WORKFLOW, &workflow("", &["go test -race -tags=sqlite ./..."])),
        ],
        "tools: go >=1.22.1
        setup: go list -deps -test ./... > /dev/null
        setup: go vet -tags sqlite ./... > /dev/null 2>&1 || true
        setup: go test -count=1 -exec true -tags sqlite ./... > /dev/null 2>&1 || true
        lint: go vet -tags sqlite ./...
        test: go test -v -tags sqlite ./...",
    );
    assert_eq!(environment.env["GOTOOLCHAIN"], "local");
}

#[test]
fn cmake_comes_before_a_makefile_and_builds_what_ci_always_builds() {
    let lists = "cmake_minimum_required(VERSION 3.0)\noption(WITH_EXTRAS \"More\" OFF)\noption(WITH_ZIP \
        \"Zip\" OFF)\n\
        option(WITH_ASAN \"Checks\" OFF)\noption(BOX_BUILD_TESTS \"Tests\" OFF)\nenable_testing()";
    let runs = ["FLAGS=\"-DWITH_EXTRAS=ON -DWITH_ASAN=ON -DWITH_ZIP=ON\"", "cmake -DWITH_ZIP=OFF $FLAGS ."];
    let environment = check(
        &[("CMakeLists.txt", lists), ("Makefile", "test:\n\t./demo\n"), (WORKFLOW, &workflow("", &runs))],
        "tools: cmake >=3.20, make *
        test: cmake -S . -B ~/build -DBOX_BUILD_TESTS=ON -DWITH_EXTRAS=ON && cmake --build ~/build \
        --parallel \"$(nproc)\" \
        && ctest --test-dir ~/build --output-on-failure --no-tests=error",
    );
    assert_eq!(environment.env["CMAKE_POLICY_VERSION_MINIMUM"], "3.5");
}

#[test]
fn meson_make_and_autotools() {
    check(
        &[
            ("meson.build", "project('box', 'c', meson_version: '>= 1.1')"),
            ("meson.options", "option('tests', type: 'feature', value: 'disabled')"),
            ("tests/meson.build", "test('box', program)"),
        ],
        "tools: meson >= 1.1, ninja *
        test: meson setup ~/build -Dtests=enabled && meson compile -C ~/build && meson test -C ~/build \
        --print-errorlogs",
    );
    check(
        &[
            ("Makefile", "test := 1\nall: box\nlint:\n\tdocker run linter\ncheck: all\n\t./run\n"),
            ("box.c", ""),
        ],
        "tools: make *\nbuild: make all\ntest: make check",
    );
    check(
        &[("configure.ac", "")],
        "tools: make *\nsetup: autoreconf --install\nsetup: ./configure\ntest: make && make -k check",
    );
}

#[test]
fn maven_and_gradle_run_without_their_wrappers() {
    check(
        &[
            ("pom.xml", "<maven.compiler.source>1.8</maven.compiler.source>"),
            ("mvnw", ""),
            ("core/pom.xml", ""),
        ],
        "tools: java >=8, maven *
        setup: mvn --batch-mode --quiet test-compile
        test: mvn --batch-mode --no-transfer-progress --fail-at-end test",
    );
    check(
        &[
            ("build.gradle.kts", "kotlin { jvmToolchain(21) }"),
            ("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=gradle-8.10-bin.zip"),
        ],
        "tools: gradle 8, java 21
        setup: gradle --no-daemon --quiet testClasses
        test: echo 'allprojects { tasks.withType(Test) { testLogging.events(\"passed\", \"failed\") } }' > \
        ~/tests.gradle && gradle --no-daemon --no-build-cache --console=plain --continue -I ~/tests.gradle \
        cleanTest test",
    );
}

#[test]
fn bundler_keeps_its_lock_file_frozen() {
    check(
        &[("Gemfile", "gem 'rubocop'"), ("Gemfile.lock", ""), (".rubocop.yml", ""), ("spec/box_spec.rb", "")],
        "tools: ruby *
        setup: BUNDLE_FROZEN=true bundle install
        lint: BUNDLE_FROZEN=true bundle exec rubocop
        test: BUNDLE_FROZEN=true bundle exec rspec",
    );
    check(
        &[
            ("Gemfile", ""),
            ("box.gemspec", "s.required_ruby_version = '>= 3.1'"),
            ("Rakefile", ""),
            ("test/a.rb", ""),
        ],
        "tools: ruby >= 3.1\nsetup: bundle install\ntest: bundle exec rake test",
    );
}

#[test]
fn a_project_with_no_manifest_of_its_own_runs_its_test_script() {
    let in_ci = workflow("", &["! ./run-tests --broken", "./run-tests --all > log"]);
    let for_publishing = ("package.json", r#"{ "scripts": { "test": "./run-tests" } }"#);
    check(&[("run-tests", ""), for_publishing, (WORKFLOW, &in_ci)], "tools: \ntest: ./run-tests --all");
    check(
        &[("test/box.bats", "")],
        "tools: node *
        setup: npm install --global --prefix ~/.local bats
        test: ~/.local/lib/node_modules/bats/bin/bats --tap ./test",
    );
}

#[test]
fn a_script_that_is_not_executable_runs_as_its_first_line_says() {
    let cases = [
        ("test.sh", "./lint\n", "bash test.sh"),
        ("test.sh", "#!/bin/sh -e\n./lint\n", "/bin/sh -e test.sh"),
        ("script/test", "#! /usr/bin/env bash\n", "/usr/bin/env bash script/test"),
        ("test.sh", "#!/bin/sh ;true\n", "/bin/sh ';true' test.sh"),
    ];
    for (path, text, command) in cases {
        let mut tree = crate::tree(&[(path, text)]);
        tree.mark_not_executable(path);
        assert_eq!(threadwright_environment::propose(&tree).unwrap().checks[0].run, command);
    }
}
