//! Builds the helper's program, for `src/launch/helper.rs` to carry. Stable cargo has no way to depend on a program.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../helper");
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    // Beside `debug` and `release`, so that they and clippy share one build. Their own folders are locked.
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("sandbox-helper");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--manifest-path", "../helper/Cargo.toml", "--profile", "helper"]);
    cargo.args(["--target", &target, "--target-dir"]).arg(&folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    // Clippy comes in by this.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    if !cargo.status()?.success() {
        return Err("the sandbox's helper did not build".into());
    }
    std::fs::copy(folder.join(target).join("helper/sandbox-helper"), out.join("sandbox-helper"))?;
    Ok(())
}
