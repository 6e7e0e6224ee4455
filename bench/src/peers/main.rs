//! Measures Threadwright beside its peers. The two sides of each row take turns, so that both meet the same noise.

mod calls;
mod memory;
mod pi;
mod scale;
mod serving;
mod shipping;
mod starting;

use std::process::ExitCode;
use std::time::Duration;

use threadwright_bench::{Result, print_machine, print_table, setting};

const ROWS: [&str; 7] = ["start", "memory", "idle", "calls", "ship", "prompt", "scale"];
const SMALL: &str = "acme/small";
/// Odd, so that the median is a sample.
const ROUNDS: usize = 15;

/// Lets what the last sample left running end before the next begins.
async fn settle() {
    tokio::time::sleep(Duration::from_millis(500)).await;
}

#[tokio::main]
async fn main() -> ExitCode {
    threadwright_bench::conclude(compare().await)
}

async fn compare() -> Result {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    if let Some(unknown) = asked.iter().find(|name| !ROWS.contains(&name.as_str())) {
        return Err(format!("there is no row `{unknown}`. Choose from: {}.", ROWS.join(", ")).into());
    }
    let interfaces = std::fs::read_to_string("/proc/net/route")?;
    if interfaces.lines().count() > 1 {
        return Err("the peers must not have a network. Start this with bench/run.".into());
    }
    print_machine();
    println!("{}.\n", setting("BENCH_PEERS")?);
    let mut rows = Vec::new();
    for name in ROWS.into_iter().filter(|name| asked.is_empty() || asked.iter().any(|it| it == name)) {
        eprintln!("Measuring: {name}");
        rows.extend(match name {
            "start" => starting::measure().await?,
            "memory" => memory::measure().await?,
            "idle" => serving::measure().await?,
            "calls" => calls::round_trip().await?,
            "ship" => shipping::measure().await?,
            "scale" => scale::measure().await?,
            _ => calls::prompt().await?,
        });
    }
    print_table(&rows);
    Ok(())
}
