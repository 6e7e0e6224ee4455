//! What has been shown: the keys handed out, and enough of each message to print only the news of an edit.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadwright_host::surface::{Delivery, Kind};
use threadwright_host::{CardId, CardState, Choice, File, Message, Tone};

use super::paint::{BOLD, DIM, KEY, Paint};
use crate::session::{MAIN, View};

const FILES_KEPT: usize = 50;

/// A status with no steps, such as a clone's percentage, is printed at most this often while it is working.
const STATUS_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Screen {
    pub(super) paint: Paint,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Each button's id and place. `b1` is the first.
    buttons: Vec<(String, String)>,
    files: BTreeMap<usize, Arc<File>>,
    open_cards: Vec<CardId>,
    places: BTreeSet<String>,
    editable: HashMap<String, Shown>,
    /// The latest heading since the person's last line.
    latest: Option<Headed>,
}

/// A result or a plain message that has a title.
struct Headed {
    title: String,
    place: String,
    is_result: bool,
    lines: Vec<String>,
}

impl Headed {
    fn of(delivery: &Delivery, lines: &[String]) -> Option<Self> {
        let is_result = match delivery.kind {
            Kind::Result { .. } => true,
            Kind::Message => false,
            _ => return None,
        };
        let title = delivery.message.title.clone()?;
        Some(Self { title, place: delivery.place.to_string(), is_result, lines: lines.to_vec() })
    }

    /// A result is often also told to the thread that it is about, and one screen shows both places.
    fn repeats(&self, before: &Self) -> bool {
        self.title == before.title
            && self.place != before.place
            && self.is_result != before.is_result
            && self.lines.iter().all(|line| before.lines.contains(line))
    }
}

struct Shown {
    lines: Vec<String>,
    steps: Option<Steps>,
    at: Instant,
}

/// The `data` of a job's progress.
struct Steps {
    state: String,
    latest: Vec<String>,
    count: usize,
}

impl Steps {
    fn of(message: &Message) -> Option<Self> {
        let data = &message.data;
        let latest = data["steps"].as_array()?.iter().filter_map(|step| step.as_str().map(str::to_owned));
        Some(Self {
            state: data["state"].as_str()?.to_owned(),
            latest: latest.collect(),
            count: data["step_count"].as_u64()?.try_into().ok()?,
        })
    }

    fn since(&self, before: &Self, paint: Paint, tone: Tone, place: &str) -> String {
        let new = self.count.saturating_sub(before.count);
        let missed = new.saturating_sub(self.latest.len());
        let missed = (missed > 0).then(|| format!("({missed} more)"));
        let steps = missed.iter().chain(&self.latest[self.latest.len().saturating_sub(new)..]);
        let steps: String =
            steps.map(|step| paint.frame(Tone::Working, place, &[paint.styled(DIM, step)])).collect();
        // A last message follows, and says how it ended.
        match (self.state != before.state && self.state != "ended")
            .then(|| paint.frame(tone, place, &[paint.styled(BOLD, &self.state)]))
        {
            // Steps follow the start of work, and lead up to any other state.
            Some(state) if tone == Tone::Working => state + &steps,
            state => steps + &state.unwrap_or_default(),
        }
    }
}

impl Screen {
    pub(super) fn new(paint: Paint) -> Self {
        Self { paint, memory: Mutex::default() }
    }

    /// What follows answers a new line, so it is printed even if it was said before.
    pub(super) fn note_typing(&self) {
        self.memory.lock().latest = None;
    }

    /// The id and place of the button with this number.
    pub(super) fn button(&self, number: &str) -> Option<(String, String)> {
        self.memory.lock().buttons.get(number.parse::<usize>().ok()?.checked_sub(1)?).cloned()
    }

    pub(super) fn file(&self, number: &str) -> Option<Arc<File>> {
        self.memory.lock().files.get(&number.parse().ok()?).cloned()
    }

    /// Those that have been shown, oldest first.
    pub(super) fn open_cards(&self) -> Vec<CardId> {
        self.memory.lock().open_cards.clone()
    }

    pub(super) fn places(&self) -> Vec<String> {
        self.memory.lock().places.iter().cloned().collect()
    }
}

impl View for Screen {
    fn show(&self, delivery: &Delivery, receipt: &str, is_edit: bool) -> String {
        let paint = self.paint;
        let message = &delivery.message;
        let place = delivery.place.as_str();
        let mut memory = self.memory.lock();
        memory.places.insert(place.to_owned());
        if let Kind::Card { id, state, .. } = &delivery.kind {
            memory.open_cards.retain(|open| open != id);
            memory.open_cards.extend((*state == CardState::Open).then_some(id));
        }
        let title = message.title.iter().map(|title| paint.styled(BOLD, title));
        let now = Shown { lines: paint.lines(&message.text), steps: Steps::of(message), at: Instant::now() };
        let is_repeated = !is_edit && memory.is_repeated(delivery, &now.lines);
        let mut keys = if is_repeated { Vec::new() } else { memory.file_keys(message, paint) };
        keys.extend(memory.button_keys(delivery, paint));
        let frame = |lines: Vec<String>| paint.frame(message.tone, place, &lines);

        let shown = match (memory.editable.get(receipt), &now.steps) {
            // Its buttons were taken away. Under its old title and mark, that would read as a new failure.
            _ if is_edit && is_past_failure(delivery) => String::new(),
            _ if is_repeated && keys.is_empty() => String::new(),
            _ if is_repeated => frame(title.chain(keys).collect()),
            (None, _) => frame(title.chain(now.lines.clone()).chain(keys).collect()),
            (Some(Shown { steps: Some(before), .. }), Some(steps)) if delivery.kind == Kind::Progress => {
                steps.since(before, paint, message.tone, place) + &frame(keys)
            }
            (Some(before), _) => {
                let is_ticking = delivery.kind == Kind::Progress && message.tone == Tone::Working;
                if is_ticking && keys.is_empty() && before.at.elapsed() < STATUS_INTERVAL {
                    return String::new();
                }
                let news = now.lines.iter().filter(|line| !before.lines.contains(line)).cloned();
                let news: Vec<String> = news.chain(keys).collect();
                if news.is_empty() { String::new() } else { frame(title.chain(news).collect()) }
            }
        };
        if delivery.kind == Kind::Progress || !message.buttons.is_empty() {
            memory.editable.insert(receipt.to_owned(), now);
        } else {
            memory.editable.remove(receipt);
        }
        shown
    }
}

fn is_past_failure(delivery: &Delivery) -> bool {
    let is_final = matches!(delivery.kind, Kind::Message | Kind::Result { .. });
    is_final && delivery.message.tone == Tone::Bad && delivery.message.buttons.is_empty()
}

fn offer(paint: Paint, key: &str, what: &str) -> String {
    format!("[{}] {}", paint.styled(KEY, key), paint.styled("", what))
}

impl Memory {
    fn is_repeated(&mut self, delivery: &Delivery, lines: &[String]) -> bool {
        let Some(now) = Headed::of(delivery, lines) else { return false };
        let is_repeated = self.latest.as_ref().is_some_and(|before| now.repeats(before));
        self.latest = Some(now);
        is_repeated
    }

    /// Gives each of a message's files a key, and names it.
    fn file_keys(&mut self, message: &Message, paint: Paint) -> Vec<String> {
        let mut lines = Vec::new();
        for file in &message.files {
            let number = self.files.last_key_value().map_or(1, |(last, _)| last + 1);
            self.files.insert(number, Arc::new(file.clone()));
            self.files.retain(|kept, _| kept + FILES_KEPT > number);
            let how = paint.styled(DIM, &format!("(a{number} shows it, a{number} PATH saves it)"));
            lines.push(format!("{} {how}", offer(paint, &format!("a{number}"), &file.name)));
        }
        lines
    }

    /// The same for those of its buttons that have no key yet.
    fn button_keys(&mut self, delivery: &Delivery, paint: Paint) -> Vec<String> {
        let mut lines = Vec::new();
        let mut offers = Vec::new();
        for (index, button) in delivery.message.buttons.iter().enumerate() {
            let card = match &delivery.kind {
                Kind::Card { id, choices, .. } => choices.get(index).map(|choice| (id, choice)),
                _ => None,
            };
            let key = match card {
                Some((id, choice)) if choice == Choice::APPROVE => format!("y{id}"),
                Some((id, choice)) if *choice == Choice::decline().name => format!("n{id}"),
                _ if self.buttons.iter().any(|(id, _)| *id == button.id) => continue,
                _ => {
                    // A card may be another surface's, and where it is answered does not matter.
                    let place = if card.is_some() { MAIN } else { delivery.place.as_str() };
                    self.buttons.push((button.id.clone(), place.to_owned()));
                    format!("b{}", self.buttons.len())
                }
            };
            offers.push(offer(paint, &key, &button.label));
        }
        if !offers.is_empty() {
            lines.push(offers.join("   "));
            if matches!(delivery.kind, Kind::Card { .. }) {
                lines.push(paint.styled(DIM, "Type a key, then any reason or written answer, then Enter."));
            }
        }
        lines
    }
}
