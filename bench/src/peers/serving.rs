//! Starting on Discord, and sitting there: beside takopi, on the same stand-in.

use std::time::{Duration, Instant};

use discord_standin::{Discord, GENERAL, GUILD, TOKEN};
use threadwright_bench::processes::pss;
use threadwright_bench::{Result, Row, Samples, Stage, Unit, setting};
use tokio::process::Command;

/// Starts takopi with every name leading to the stand-in. It is spared the member list, which that does not serve.
const TAKOPI: &str = "
import os, socket, discord
look_up = socket.getaddrinfo
port = int(os.environ['STAND_IN_PORT'])
socket.getaddrinfo = lambda _, wanted, *rest, **more: look_up('127.0.0.1', port if wanted == 443 else wanted, *rest, **more)
discord.Intents.members = property(lambda _: False, lambda it, _: setattr(it, 'value', it.value & ~2))
from takopi.cli import main
main()
";

fn takopi(stage: &Stage, discord: &Discord) -> Result<Command> {
    let config = format!(
        "transport = \"discord\"\ndefault_engine = \"pi\"\n[transports.discord]\nbot_token = \"{TOKEN}\"\nguild_id = {GUILD}\n"
    );
    stage.write("home/.takopi/takopi.toml", &config)?;
    let mut command = stage.command(setting("BENCH_PYTHON")?)?;
    command.args(["-c", TAKOPI]).env("SSL_CERT_FILE", discord.ca_file());
    command.env("STAND_IN_PORT", discord.connect_to().port().to_string());
    // It refuses to start unless its engine is installed, and runs that only for a task.
    command.env("PATH", format!("{}/../../.bin:{}", setting("BENCH_PI")?, setting("PATH")?));
    Ok(command)
}

/// The time until a first command is answered, and the memory two seconds later.
async fn serve(stage: &Stage, discord: &Discord, mut bot: Command, name: &str) -> Result<(Duration, f64)> {
    let (person, started) = (discord.person(200, "ada", &[]), Instant::now());
    let mut bot = bot.spawn()?;
    let time = tokio::select! {
        _ = person.run(GENERAL, name, &[]) => started.elapsed(),
        () = tokio::time::sleep(Duration::from_secs(40)) => {
            return Err(format!("/{name} got no answer: {:?}\n{}", discord.violations(), stage.log()).into());
        }
        status = bot.wait() => return Err(format!("the bot ended ({})\n{}", status?, stage.log()).into()),
    };
    tokio::time::sleep(Duration::from_secs(2)).await;
    let memory = pss(bot.id().ok_or("the bot has ended")?)?;
    bot.kill().await?;
    Ok((time, memory))
}

pub async fn measure() -> Result<Vec<Row>> {
    let stage = Stage::new("").await?;
    let [mut our_time, mut our_memory, mut peer_time, mut peer_memory] = <[Samples; 4]>::default();
    for round in 0..=5 {
        let discord = Discord::start();
        stage.configure(&discord.config())?;
        let ours = serve(&stage, &discord, stage.threadwright(&["serve"])?, "help").await?;
        let discord = Discord::start();
        let peer = serve(&stage, &discord, takopi(&stage, &discord)?, "status").await?;
        // The first round makes each one's files, and fills the page cache.
        if round > 0 {
            our_time.add_time(ours.0);
            our_memory.add(ours.1);
            peer_time.add_time(peer.0);
            peer_memory.add(peer.1);
        }
    }
    Ok(vec![
        Row::new("Idle memory, connected", Unit::Mib, &our_memory, ("takopi", &peer_memory))
            .target("1/6", our_memory.median() <= peer_memory.median() / 6.0),
        Row::new("Start → answering commands", Unit::Ms, &our_time, ("takopi", &peer_time))
            .target("1/20", our_time.median() <= peer_time.median() / 20.0),
    ])
}
