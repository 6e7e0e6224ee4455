//! The timeline: who did what, from the host's audit record.

use askama::Template;
use threadwright_jobs::Happening;

use crate::words::{Ink, Moment, Prose, count, tone_class};

const MOST_SHOWN: usize = 500;

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline {
    earlier: Option<String>,
    happenings: Vec<(&'static str, Moment, Prose)>,
}

pub(super) fn render(all: &[Happening], ink: &Ink) -> askama::Result<String> {
    let earlier = all.len().saturating_sub(MOST_SHOWN);
    let happenings = all[earlier..].iter().map(|it| (tone_class(it.tone), Moment(it.at), ink.text(&it.text)));
    Timeline {
        earlier: (earlier > 0).then(|| count(earlier, "earlier event")),
        happenings: happenings.collect(),
    }
    .render()
}
