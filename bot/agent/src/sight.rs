//! Keeps from a model what it cannot be sent. Only a run's own copy of the transcript changes.

use crate::Entry;
use crate::repair::Repairs;
use crate::text::clip;

const UNSEEN: &str = "[A picture was here, but you cannot be shown it. Say so if it matters.]";
const WITHHELD: &str = "[The call ended, but the model's provider refuses to take its output. Do not repeat a call \
that changes something. To see the output, print a smaller part of it.]";
const CLIPPED: &str = "[The middle of this message is left out, because the model's provider refuses to take it \
whole. Tell the person so.]";
const UNHEARD: &str = "[A person wrote here, but the model's provider refuses to take the message. Do not guess at \
it. Tell them that you could not read it, and ask for it shorter or in other words.]";

/// Leaves out what the transcript says was turned down, so that a restart sends what was sent before.
pub(crate) fn replay(entries: &mut [Entry]) {
    for at in 0..entries.len() {
        let (earlier, rest) = entries.split_at_mut(at);
        if let Some(answer) = rest[0].answer() {
            apply(earlier, &answer.repairs);
        }
    }
}

/// Leaves out of `entries` what these repairs do without.
pub(crate) fn apply(entries: &mut [Entry], repairs: &Repairs) {
    if let Some(suspects) = repairs.unseen_from.and_then(|from| entries.get_mut(from..)) {
        hide(suspects);
    }
    for entry in repairs.withheld_from.and_then(|from| entries.get_mut(from..)).into_iter().flatten() {
        if let Entry::Result { text, images, .. } = entry {
            *text = WITHHELD.into();
            images.clear();
        }
    }
    for &at in &repairs.cut_messages {
        let Some(Entry::User { text, images, .. }) = entries.get_mut(at) else { continue };
        match repairs.cut_to {
            Some(most) if text.len() <= most => {}
            Some(most) => *text = format!("{}\n{CLIPPED}", clip(text, most)),
            None => {
                *text = UNHEARD.into();
                images.clear();
            }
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
