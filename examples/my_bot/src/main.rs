mod greeter;
mod notes;
mod proposals;
mod release;
mod reviewer;
#[cfg(test)]
mod tests;

fn main() -> std::process::ExitCode {
    threadwright::main(&[
        &greeter::Greeter,
        &notes::Notes,
        &proposals::Proposals,
        &release::Release,
        &reviewer::Reviewer,
    ])
}
