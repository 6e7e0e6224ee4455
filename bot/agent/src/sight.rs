//! Keeps pictures from a model that cannot take them. Only a run's own copy of the transcript changes.

use crate::Entry;

const UNSEEN: &str = "[A picture was here, but you cannot be shown it. Say so if it matters.]";

/// Leaves out what the transcript says was turned down, so that a restart sends what was sent before.
pub(crate) fn replay(entries: &mut [Entry]) {
    for at in 0..entries.len() {
        if let Some(from) = entries[at].answer().and_then(|answer| answer.unseen_from) {
            hide(&mut entries[from.min(at)..at]);
        }
    }
}

/// Puts a note in each picture's place.
pub(crate) fn hide(entries: &mut [Entry]) {
    for entry in entries {
        if let Entry::User { text, images, .. } | Entry::Result { text, images, .. } = entry {
            images.drain(..).for_each(|_| *text = format!("{text}\n{UNSEEN}").trim_start().into());
        }
    }
}

/// Where the pictures start that may have had a request turned down: those since the last answer, so that
/// the cache holds, or else all of them. `None` if there are none.
pub(crate) fn suspects(entries: &[Entry]) -> Option<usize> {
    let fresh = entries.iter().rposition(|entry| entry.answer().is_some()).unwrap_or(0);
    let has_pictures = |entry: &Entry| matches!(entry, Entry::User { images, .. } | Entry::Result { images, .. } if !images.is_empty());
    [fresh, 0].into_iter().find(|&from| entries[from..].iter().any(has_pictures))
}
