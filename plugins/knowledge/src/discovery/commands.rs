//! Looking at undecided discoveries, and deciding without a card.

use std::collections::BTreeSet;

use serde_json::json;
use threadwright_host::words::count;
use threadwright_host::{
    Arg, Button, Call, Command, Error, Message, Reply, Result, Share, Suggestion, Text, Tier, Via,
};

use super::collect::MOST_AT_ONCE;
use super::{Discovery, Route, State, card, routing};
use crate::core::{Core, needs_speaker};
use crate::entries::Repo;
use crate::scripts;

pub(super) const ROUTE: &str = "discovery_route";
const REVIEW: &str = "discovery_review";

pub(super) fn all(core: &Core) -> [Command; 3] {
    let repo = || core.repo_arg("The repository, as owner/name", None);
    let lister =
        Command::new("discovery_list", "Show workers' undecided discoveries", Tier::Owner, core.with(list));
    let reviewer = Command::new(REVIEW, "Open cards for what is undecided", Tier::Owner, core.with(review));
    let routes = async |_, _| Ok(Route::ALL.map(|(_, name, label)| Suggestion::new(name, label)).into());
    let same = core.clone();
    let numbers = move |call: Call, typed: String| {
        let core = same.clone();
        async move {
            let labelled = visible(&core, &call)
                .await?
                .into_iter()
                .map(|it| (it.id, format!("{} · {}", it.id, it.finding.summary)));
            let fitting = labelled.filter(|(_, label)| label.to_lowercase().contains(&typed.to_lowercase()));
            Ok(fitting.map(|(id, label)| Suggestion::new(id.to_string(), label)).collect())
        }
    };
    let router = Command::new(
        ROUTE,
        "Accept or discard a discovery, as the person says",
        Tier::Owner,
        core.with(route),
    )
    .arg(Arg::integer("discovery", "Its number").suggest(numbers))
    .arg(
        Arg::text("to", "knowledge, standard, decision, skill, agents_md, issue, task, memory or discard")
            .suggest(routes),
    )
    .routine_if(|call| {
        call.caller().acts_on_own_words()
            && call.args().text("to").and_then(Route::named) != Some(Route::Discard)
    })
    .prepare(needs_speaker);
    [
        lister.arg(repo().optional()).access(core.with(Core::watchers)).lookup(),
        reviewer.arg(repo()).routine(),
        router,
    ]
    .map(Command::repeatable)
}

pub(crate) fn review_button(repo: &Repo) -> Button {
    Button::command(format!("Review {}", repo.name), REVIEW, json!({ "repo": repo.name }))
}

/// Those of the repositories that are on the shelf, oldest first.
pub(crate) async fn undecided(core: &Core) -> Result<Vec<Discovery>> {
    let mut all = core.host.read(|sql| Discovery::in_state(sql, State::Undecided)).await?;
    all.retain(|it| core.is_on_shelf(&it.source.repo));
    Ok(all)
}

/// The undecided ones that the caller may see, in the repository that the call names if it names one.
async fn visible(core: &Core, call: &Call) -> Result<Vec<Discovery>> {
    let mut all = undecided(core).await?;
    let mut repos = BTreeSet::new();
    match call.args().text("repo") {
        Some(name) => _ = repos.insert(core.visible_repo(call.caller(), name).await?),
        None => {
            for repo in all.iter().map(|it| it.source.repo.clone()).collect::<BTreeSet<_>>() {
                repos.extend(core.may_see(call.caller(), &repo).await.then_some(repo));
            }
        }
    }
    all.retain(|it| repos.contains(&it.source.repo));
    Ok(all)
}

async fn list(core: Core, call: Call) -> Result<Reply> {
    let all = visible(&core, &call).await?;
    let listed = &all[..all.len().min(MOST_AT_ONCE)];
    let mut text = Text::from(match all.len() {
        0 => "Nothing is undecided.".to_owned(),
        total if total > listed.len() => {
            format!("The oldest {} of {total}, in workers' own words:", listed.len())
        }
        _ => "In workers' own words:".to_owned(),
    });
    for it in listed {
        let tail = format!(" · {} · job {} → {}", it.source.repo.name, it.source.job, it.suggested.label());
        text = text.line().then(it.shown(&tail));
    }
    let data =
        json!({ "discoveries": listed.iter().map(Discovery::data).collect::<Vec<_>>(), "total": all.len() });
    let repos: BTreeSet<_> = listed.iter().map(|it| &it.source.repo).collect();
    Ok(Reply::new(repos.into_iter().map(review_button).fold(Message::new(text).data(data), Message::button)))
}

async fn review(core: Core, call: Call) -> Result<Reply> {
    let repo = core.visible_repo(call.caller(), call.required("repo")?).await?;
    let key = format!("call:{}", call.id());
    let place = call.caller().place.clone();
    let spot = card::Spot { place: place.clone(), venue: Some(call.caller().venue.clone()) };
    call.commit(move |tx| {
        let mut listed = Discovery::in_state(tx, State::Undecided)?;
        listed.retain(|it| it.source.repo == repo);
        let later = listed.split_off(listed.len().min(MOST_AT_ONCE)).len();
        let card = card::ask(&core, tx, &key, &spot, listed, Vec::new(), Text::new())?;
        let cards = usize::from(card.is_some()) + scripts::ask_again(tx, &repo, &key, &place)?;
        let text = match (cards, later) {
            (0, _) => format!("Nothing of {} is undecided.", repo.name),
            (_, 0) => format!("Opened {}.", count(cards, "card")),
            _ => format!("Opened {}. Ask again for the other {later}.", count(cards, "card")),
        };
        Ok(Reply::new(Message::new(text).data(json!({ "cards": cards }))))
    })
    .await
}

async fn route(core: Core, call: Call) -> Result<Reply> {
    let id = call.args().integer("discovery").unwrap_or_default();
    let caller = call.caller();
    let route = Route::named(call.required("to")?).ok_or_else(|| {
        Error::user(format!("`to` is one of `{}`.", Route::ALL.map(|(_, name, _)| name).join("`, `")))
    })?;
    if route == Route::PublicIssue && caller.via != Via::Live {
        return Err(Error::user(
            "Only a person can choose `public_issue`. `discovery_review` asks them on a card.",
        ));
    }
    match core.host.read(move |sql| Discovery::with_ids(sql, &[id])).await?.pop() {
        Some(it) if it.state != State::New && core.may_see(caller, &it.source.repo).await => {}
        _ => {
            return Err(Error::user(format!(
                "There is no discovery {id} here. `discovery_list` shows them."
            )));
        }
    }
    let key = format!("call:{}", call.id());
    let decided = routing::decide(&core, &key, caller, vec![(id, route)]).await?;
    let mut message = routing::outcomes(&key, &decided);
    let Some(routed) = decided.iter().find(|it| it.was_decided_by(&key) && it.state != State::Undecided)
    else {
        return Ok(Reply::failure(message));
    };
    // Whoever decided by number, or had an agent decide, still sees all that was accepted.
    message.text = routed.shown("").line().then(message.text);
    Ok(Reply::new(message))
}
