//! How long to wait before trying again.

use std::time::Duration;

/// `first`, doubled once for each earlier wait, up to `longest`.
pub fn backoff(first: Duration, earlier_waits: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(earlier_waits)).min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest() {
        let wait = |earlier| backoff(Duration::from_secs(1), earlier, Duration::from_mins(5)).as_secs();
        assert_eq!([0, 1, 2, 8, 9, u32::MAX].map(wait), [1, 2, 4, 256, 300, 300]);
    }
}
