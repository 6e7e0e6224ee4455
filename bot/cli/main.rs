//! The stock bot.

fn main() -> std::process::ExitCode {
    threadwright::main(&[])
}
