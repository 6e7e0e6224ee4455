//! The helper's program. The sandbox crate builds it and carries it, so users install only `threadwright`.

fn main() -> std::process::ExitCode {
    let mut args = std::env::args().skip(1);
    let is_confined = args.next().is_some_and(|arg| arg == threadwright_helper::CONFINED);
    let user = args.next().and_then(|arg| arg.parse().ok());
    let Err(error) = threadwright_helper::run(is_confined, user);
    eprintln!("the sandbox's helper failed: {error}");
    std::process::ExitCode::FAILURE
}
