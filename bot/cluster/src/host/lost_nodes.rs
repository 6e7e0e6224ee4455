//! Nodes that were lost lately. The cluster may take a while to notice, and would place sandboxes there meanwhile.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const AVOID_FOR: Duration = Duration::from_mins(5);
const MOST_AVOIDED: usize = 16;

#[derive(Default)]
pub struct LostNodes(Mutex<VecDeque<(String, Instant)>>);

impl LostNodes {
    pub fn add(&self, node: &str) {
        let mut lost = self.0.lock();
        lost.retain(|(name, _)| name != node);
        lost.push_front((node.to_owned(), Instant::now()));
        lost.truncate(MOST_AVOIDED);
    }

    pub fn recent(&self) -> Vec<String> {
        let lost = self.0.lock();
        let recent = lost.iter().filter(|(name, when)| !name.is_empty() && when.elapsed() < AVOID_FOR);
        recent.map(|(name, _)| name.clone()).collect()
    }
}
