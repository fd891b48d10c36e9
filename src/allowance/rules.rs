//! Decides whether work may grow, and whose work gives way if it may not.
//!
//! The largest work may always grow, up to its own limit of 16 MB, so half-finished works never wait for each other
//! for good. All the others share a pool.

use baton_protocol::identity::{Identity, Kind};
use baton_protocol::time::{Duration, Instant};

use super::holding::{Holding, State};

const MB: usize = 1024 * 1024;
const POOL_BYTES: usize = 4 * MB;
/// A caller who holds no more than `MODEST_BYTES`, such as a photo, may use this much beyond the pool.
const RESERVE_BYTES: usize = 2 * MB;
const MODEST_BYTES: usize = MB;
/// One caller may hold this much besides their own largest work.
const CALLER_BYTES: usize = 2 * MB;
/// Work that is moving well is displaced only by work that has waited. Most of it ends by itself within the longer time,
/// so only a modest caller, or a signed-in user behind visitors, is given the shorter.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
const LONG_PATIENCE: Duration = Duration::from_secs(30);

/// This is one work's request to grow, beside everything else that is held.
pub struct Growth<'a> {
    pub work: &'a Holding,
    pub to_bytes: usize,
    pub others: &'a [&'a Holding],
    pub now: Instant,
}

/// This is the limit that a growth would pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    OwnWork,
    Pool,
}

impl Growth<'_> {
    pub fn obstacle(&self) -> Option<Obstacle> {
        let owner = &self.work.owner;
        let is_modest = self.held_by(|other| other == owner) + self.to_bytes <= MODEST_BYTES;
        if self.would_pass(CALLER_BYTES, |other| other == owner) {
            Some(Obstacle::OwnWork)
        } else if self.would_pass(POOL_BYTES + if is_modest { RESERVE_BYTES } else { 0 }, |_| true) {
            Some(Obstacle::Pool)
        } else {
            None
        }
    }

    /// Gives the index, among the others, of the largest work that must give way.
    pub fn work_to_displace(&self, obstacle: Obstacle, waited: Duration) -> Option<usize> {
        let must_give_way = |other: &Holding| {
            let State::Moving { due, .. } = other.state else { return false };
            let is_slow = due <= self.now;
            match obstacle {
                Obstacle::OwnWork => is_slow && other.owner == self.work.owner,
                Obstacle::Pool => {
                    is_slow || self.patience_with(&other.owner).is_some_and(|patience| waited >= patience)
                }
            }
        };
        let candidates = self.others.iter().enumerate().filter(|(_, other)| other.bytes > 0 && must_give_way(other));
        candidates.max_by_key(|(_, other)| other.bytes).map(|(index, _)| index)
    }

    /// Gives None if the rival's claim is as good as this work's own.
    fn patience_with(&self, rival: &Identity) -> Option<Duration> {
        let owner = &self.work.owner;
        // Anyone can get many visitor identities, so against a signed-in user all visitors count as one caller.
        if owner.kind != rival.kind && rival.kind == Kind::Visitor {
            return (self.held_by(|other| other.kind == Kind::Visitor) > POOL_BYTES / 2).then_some(SHORT_PATIENCE);
        }
        let wanted = self.work.expected_bytes? + self.held_by(|other| other == owner);
        let is_greedier = self.held_by(|other| other == rival) > (2 * wanted).max(MODEST_BYTES);
        is_greedier.then_some(if wanted <= MODEST_BYTES { SHORT_PATIENCE } else { LONG_PATIENCE })
    }

    fn sizes(&self, is_of: impl Fn(&Identity) -> bool) -> impl Iterator<Item = usize> {
        self.others.iter().filter(move |other| is_of(&other.owner)).map(|other| other.counted_bytes(self.now))
    }

    fn held_by(&self, is_of: impl Fn(&Identity) -> bool) -> usize {
        self.sizes(is_of).sum()
    }

    /// Tells whether the works of these callers, without the largest, would grow past the limit.
    fn would_pass(&self, limit: usize, is_of: impl Fn(&Identity) -> bool) -> bool {
        let largest_other = self.sizes(&is_of).max().unwrap_or_default();
        let is_largest = self.work.bytes >= largest_other;
        !is_largest && self.held_by(is_of) + self.to_bytes - largest_other.max(self.to_bytes) > limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Instant = Instant(100_000);

    fn moving(owner: &str, bytes: usize) -> Holding {
        Holding { bytes, ..Holding::new(Identity::new("", owner), State::moving(NOW)) }
    }

    fn verdict(
        work: &Holding,
        to_bytes: usize,
        others: &[Holding],
        waited: Duration,
    ) -> (Option<Obstacle>, Option<usize>) {
        let growth = Growth { work, to_bytes, others: &others.iter().collect::<Vec<_>>(), now: NOW };
        (growth.obstacle(), growth.obstacle().and_then(|obstacle| growth.work_to_displace(obstacle, waited)))
    }

    #[test]
    fn one_caller_cannot_fill_the_pool() {
        let held = [moving("greedy", 16 * MB), moving("greedy", 2 * MB)];
        assert_eq!(verdict(&moving("greedy", 0), MB / 8, &held, LONG_PATIENCE), (Some(Obstacle::OwnWork), None));
        assert_eq!(verdict(&moving("other", 0), 2 * MB, &held, Duration::ZERO), (None, None));
    }

    #[test]
    fn a_photo_passes_a_full_pool_and_a_large_upload_waits_its_turn() {
        let held = [moving("a", 12 * MB), moving("b", 4 * MB)];
        assert_eq!(verdict(&moving("c", 0), MB / 2, &held, Duration::ZERO), (None, None));
        let large = Holding { expected_bytes: Some(9 * MB), ..moving("c", MB) };
        assert_eq!(verdict(&large, 2 * MB, &held, LONG_PATIENCE), (Some(Obstacle::Pool), None));
    }

    #[test]
    fn stalled_work_gives_way_at_once_and_greedy_work_after_a_while() {
        let waiting = Holding { expected_bytes: Some(3 * MB), ..moving("c", MB) };
        let stalled = Holding { state: State::moving(Instant(0)), ..moving("b", 4 * MB) };
        assert_eq!(verdict(&waiting, 2 * MB, &[moving("a", 12 * MB), stalled], Duration::ZERO).1, Some(1));
        let held = [moving("a", 12 * MB), moving("b", 4 * MB)];
        assert_eq!(verdict(&waiting, 2 * MB, &held, SHORT_PATIENCE).1, None);
        assert_eq!(verdict(&waiting, 2 * MB, &held, LONG_PATIENCE).1, Some(0));
    }

    #[test]
    fn a_crowd_of_visitors_gives_way_to_a_signed_in_user() {
        let crowd: Vec<_> = (0..11).map(|number| moving(&format!("visitor:{number}"), MB)).collect();
        assert!(verdict(&moving("user", 0), MB, &crowd, SHORT_PATIENCE).1.is_some());
        assert_eq!(verdict(&moving("visitor:new", 0), MB, &crowd, LONG_PATIENCE), (Some(Obstacle::Pool), None));
    }

    #[test]
    fn works_that_grow_at_random_stay_within_the_allowance_and_all_finish() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut works: Vec<_> = (0..random.usize(1..30))
                .map(|_| (moving(&random.u8(..6).to_string(), 0), random.usize(1..=16 * MB) >> random.u8(..6)))
                .collect();
            while !works.is_empty() {
                random.shuffle(&mut works);
                let step = |(work, size): &(Holding, usize)| (work.bytes + MB / 4).min(*size);
                let can_grow = |index: &usize| {
                    let others: Vec<_> = (0..works.len()).filter(|at| at != index).map(|at| &works[at].0).collect();
                    let growth =
                        Growth { work: &works[*index].0, to_bytes: step(&works[*index]), others: &others, now: NOW };
                    growth.obstacle().is_none()
                };
                let index = (0..works.len()).find(can_grow).unwrap_or_else(|| panic!("seed {seed} is stuck"));
                works[index].0.bytes = step(&works[index]);
                assert!(works.iter().map(|(work, _)| work.bytes).sum::<usize>() <= 22 * MB, "seed {seed}");
                works.retain(|(work, size)| work.bytes < *size);
            }
        }
    }
}
