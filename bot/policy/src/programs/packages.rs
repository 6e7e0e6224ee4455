//! Language package managers and release tools: publishing, and installs beyond the workspace.

use super::table::{Tool, tool};
use crate::Risk::{External, Outside, Push};

#[rustfmt::skip]
pub(super) const TOOLS: &[Tool] = &[
    tool("npm pnpm yarn bun", "--dry-run", &[
        (External, "publish|unpublish|deprecate"),
        (External, "npm publish"),
        (External, "workspace * publish"),
        (External, "dist-tag|owner|access|team|org|token add|rm|remove|set|grant|revoke|create|destroy|public"),
        (Outside, "install|i|add|uninstall|remove|rm|update|link --global|-g"),
        (Outside, "global add|remove"),
    ]),
    tool("cargo", "--dry-run -n", &[
        (External, "publish|yank"),
        (External, "owner --add|-a|--remove|-r"),
        (External, "release --execute|-x"),
        (External, "workspaces|ws publish"),
        (Outside, "install|uninstall !--root|--list"),
    ]),
    tool("pip", "--dry-run", &[(Outside, "install --user|--break-system-packages")]),
    tool("pipx", "", &[(Outside, "install|uninstall|upgrade")]),
    tool("twine maturin poetry uv hatch flit pdm rye", "--dry-run", &[(External, "upload|publish")]),
    tool("gem", "", &[(External, "push|yank"), (External, "owner --add|-a|--remove|-r")]),
    tool("rake", "-n --dry-run", &[(External, "release")]),
    tool("mvn mvnw", "", &[(External, "~deploy|deploy:*|release:perform|jib:build")]),
    tool("gradle gradlew sbt", "--dry-run -m", &[(External, "~publish*|uploadArchives !publishToMavenLocal|publishLocal")]),
    tool("dotnet nuget", "", &[(External, "nuget push|delete"), (External, "push|delete")]),
    tool("dart flutter", "--dry-run -n", &[(External, "pub publish")]),
    tool("mix", "--dry-run", &[(External, "hex.publish|hex.retire")]),
    tool("pod", "", &[(External, "trunk|repo push")]),
    tool("deno jsr lerna changeset vsce ovsx wasm-pack", "--dry-run", &[(External, "publish|unpublish")]),
    tool("cabal stack conan anaconda luarocks", "--dry-run", &[(External, "upload")]),
    tool("goreleaser", "--snapshot --skip-publish", &[(External, "release")]),
    tool("semantic-release release-it np", "--dry-run -d --preview", &[(External, "")]),
    tool("cachix attic oras crane ko", "", &[(External, "push|copy|delete")]),
    tool("hf huggingface-cli", "", &[(External, "upload*")]),
    tool("gh-pages", "--no-push -n", &[(Push, "")]),
    tool("mkdocs", "", &[(Push, "gh-deploy")]),
];
