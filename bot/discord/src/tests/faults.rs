//! Discord failing: everything is delivered, once and in order.

use std::time::Duration;

use discord_standin::{Call, Discord, Fault, GENERAL};
use threadwright_host::{Config, Message, PlaceId};

use super::plugin::progress;
use super::stage::{Stage, card, general, log, until};
use crate::rest::{Failure, Rest};

fn contents(stage: &Stage, channel: u64) -> Vec<String> {
    stage.discord.messages(channel).into_iter().map(|it| it.content).collect()
}

/// With the nonce forgotten, only history can prevent a second copy; without history, only the nonce.
#[tokio::test]
async fn each_fault_of_a_post_leaves_one_copy_by_history_or_by_nonce() {
    let (brief, endless) = (Duration::from_millis(300), Duration::from_secs(600));
    let faults = [
        Fault::ErrorBefore,
        Fault::ErrorAfter,
        Fault::DropBefore,
        Fault::DropAfter,
        Fault::HangBefore(endless),
        Fault::HangAfter(endless),
        Fault::RateLimit(brief),
        Fault::GlobalRateLimit(brief),
    ];
    let stage = Stage::start_with("timeout = \"2s\"").await;
    let blind = stage.discord.add_channel("no-history");
    stage.discord.revoke(blind, discord_standin::Permission::ReadMessageHistory);
    for (channel, nonce_life) in [(blind, endless), (GENERAL, Duration::ZERO)] {
        stage.discord.change_limits(|limits| limits.nonce_life = nonce_life);
        for fault in faults {
            stage.discord.fail(Call::Post, 1, fault);
            // The same words each time, so that an earlier message must not be taken for this one.
            stage.post(&PlaceId::channel(channel.to_string()), Message::new("Again.")).await;
            stage.quiet().await;
        }
        assert_eq!(contents(&stage, channel), ["Again."; 8]);
    }
}

/// serenity sends the request again at once, though it has worked.
#[tokio::test]
async fn a_malformed_rate_limit_header_leaves_one_copy() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::Post, 3, Fault::MalformedHeader);
    stage.post(&general(), Message::new("Once.")).await;
    stage.quiet().await;
    assert_eq!(contents(&stage, GENERAL), ["Once."]);
    assert!(stage.discord.calls(Call::Post) > 1);
}

#[tokio::test]
async fn what_was_posted_unconfirmed_before_a_restart_is_found_and_brought_up_to_date() {
    let mut stage = Stage::start().await;
    stage.discord.change_limits(|limits| limits.nonce_life = Duration::ZERO);
    stage.discord.fail(Call::Post, 1, Fault::HangAfter(Duration::from_secs(600)));
    stage.write(|tx| tx.progress(&general(), "job", progress("Starting"))).await;
    let shown = stage.discord.next_message(GENERAL).await;
    stage.write(|tx| tx.progress(&general(), "job", Message::new("Finished").title("Done"))).await;
    stage.restart().await;
    stage.discord.wait_for_edit(&shown, "Finished").await;
    assert_eq!(stage.discord.messages(GENERAL).len(), 1);
}

#[tokio::test]
async fn a_result_is_delivered_once_after_an_outage_and_a_restart() {
    let mut stage = Stage::start().await;
    assert!(stage.owner.command(GENERAL, "slow", &[]).await.acknowledged().await);
    stage.discord.outage();
    stage.kit.go.add_permits(1);
    stage.discord.wait_for_calls(Call::FollowUp, 1).await;
    stage.stop().await;
    stage.discord.calm();
    stage.connect().await;
    stage.quiet().await;
    assert_eq!(stage.discord.show(GENERAL).matches("Done.").count(), 1);
}

#[tokio::test]
async fn a_429_that_names_no_wait_silences_the_bot_but_for_replies_to_commands() {
    for fault in [Fault::RateLimitPage, Fault::RateLimitWithoutHeaders] {
        let mut stage = Stage::start_with("blocked_pause = \"1h\"").await;
        let other = stage.discord.add_channel("other");
        stage.discord.fail(Call::Post, 1, fault);
        stage.post(&general(), Message::new("First.")).await;
        until("the pause", || log().contains("pausing for")).await;
        stage.post(&PlaceId::channel(other.to_string()), Message::new("Second.")).await;
        assert_eq!(stage.owner.run(other, "show", &[]).await.content, "Done.");
        // Stopping waits for the outbox, so by then the second has had its turn.
        stage.stop().await;
        assert_eq!((stage.discord.calls(Call::Post), log().matches("pausing for").count()), (1, 1));
    }
}

#[tokio::test]
async fn output_goes_out_when_the_pause_is_over() {
    let stage = Stage::start_with("blocked_pause = \"1s\"").await;
    stage.discord.fail(Call::Post, 1, Fault::RateLimitPage);
    stage.post(&general(), Message::new("First.")).await;
    stage.post(&general(), Message::new("Second.")).await;
    stage.quiet().await;
    assert_eq!(contents(&stage, GENERAL), ["First.", "Second."]);
}

#[tokio::test]
async fn a_burst_keeps_within_the_route_and_global_limits() {
    let stage = Stage::start().await;
    stage.discord.change_limits(|limits| limits.route_window = Duration::from_secs(1));
    let mut channels: Vec<u64> = (0..110).map(|n| stage.discord.add_channel(&n.to_string())).collect();
    channels.extend([GENERAL; 12]);
    stage
        .write(move |tx| {
            channels.iter().try_for_each(|it| tx.post(&PlaceId::channel(it.to_string()), Message::new("Hi.")))
        })
        .await;
    stage.quiet().await;
    assert_eq!(stage.discord.show_all().matches("Hi.").count(), 122);
    assert_eq!(stage.discord.provoked_rate_limits(), 0);
}

#[tokio::test]
async fn under_random_faults_everything_arrives_once_and_in_order() {
    let stage = Stage::start().await;
    let (place, thread) = stage.job().await;
    stage.discord.change_limits(|limits| limits.nonce_life = Duration::ZERO);
    stage.discord.chaos(7, 0.2);
    let numbers: Vec<String> = (0..12).map(|n| format!("number {n}")).collect();
    for number in &numbers {
        stage.owner.say(thread, number);
        stage.post(&place, Message::new(number.as_str())).await;
        stage.ask(card(&general(), &format!("echo {number};"))).await;
    }
    stage.quiet().await;
    stage.discord.calm();
    let said = stage.discord.messages(thread).into_iter().filter(|it| it.author == discord_standin::BOT);
    assert_eq!(said.skip(1).map(|it| it.content).collect::<Vec<_>>(), numbers);
    assert_eq!(stage.discord.show(GENERAL).matches("[Approve]").count(), numbers.len());
    let mut heard = stage.heard(numbers.len()).await;
    // An event may be delayed for longer than the bot waits for stragglers.
    heard.sort_by_key(|it| (it.len(), it.clone()));
    assert_eq!(heard, numbers);
}

#[tokio::test]
async fn a_command_that_could_not_be_answered_in_time_has_its_result_in_the_channel() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::Answer, 1, Fault::Refuse(404, 10062));
    stage.owner.command(GENERAL, "show", &[]).await;
    stage.discord.wait_for(GENERAL, "Done.").await;
    stage.quiet().await;
    assert_eq!(contents(&stage, GENERAL), ["Done."]);
}

/// A control: without it, no violations would say nothing about the 3 s.
#[tokio::test]
async fn the_stand_in_refuses_and_records_a_late_answer() {
    let stage = Stage::start().await;
    stage.discord.change_limits(|limits| limits.answer_within = Duration::ZERO);
    stage.stranger.command(GENERAL, "show", &[]).await;
    until("the refusal", || log().contains("an interaction went unanswered")).await;
    assert_eq!(stage.discord.violations(), ["no answer within 0ns to an interaction of type 2"]);
    stage.discord.change_limits(|limits| limits.answer_within = Duration::MAX);
}

#[tokio::test]
async fn a_wait_that_outlasts_the_deadline_is_handed_to_the_caller() {
    let discord = Discord::start();
    let text = format!("{}timeout = \"3s\"", discord.config());
    let config = Config::from_text("/config.toml".as_ref(), &text).unwrap().section("discord").unwrap();
    let rest = Rest::new(&config, discord_standin::TOKEN).unwrap();
    discord.fail(Call::Any, 1, Fault::RateLimit(Duration::from_secs(3600)));
    let failure = rest.call(|| rest.http.get_current_user()).await.unwrap_err();
    assert!(matches!(failure, Failure::Paused(wait) if wait > Duration::from_secs(3000)), "{failure:?}");
    assert_eq!(discord.calls(Call::Any), 1);
}
