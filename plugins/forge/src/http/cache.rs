//! Earlier answers, kept for conditional requests. None is used unless the forge confirms it.

use std::collections::VecDeque;

use reqwest::header::ETAG;
use url::Url;

use super::Answer;

const MAX_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 2000;

/// The least recently used comes first.
#[derive(Default)]
pub(super) struct Cache(VecDeque<(Url, Answer)>);

impl Cache {
    pub fn get(&mut self, url: &Url) -> Option<Answer> {
        let answer = self.take(url)?;
        self.0.push_back((url.clone(), answer.clone()));
        Some(answer)
    }

    pub fn take(&mut self, url: &Url) -> Option<Answer> {
        let at = self.0.iter().position(|(known, _)| known == url)?;
        self.0.remove(at).map(|(_, answer)| answer)
    }

    pub fn put(&mut self, url: &Url, answer: &Answer) {
        self.take(url);
        if answer.headers.contains_key(ETAG) {
            self.0.push_back((url.clone(), answer.clone()));
        }
        let mut bytes: usize = self.0.iter().map(|(_, answer)| answer.body.len()).sum();
        while (bytes > MAX_BYTES || self.0.len() > MAX_ENTRIES)
            && let Some((_, oldest)) = self.0.pop_front()
        {
            bytes -= oldest.body.len();
        }
    }
}
