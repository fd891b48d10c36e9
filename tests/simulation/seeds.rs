//! Runs a simulation with one seed after another. `SEED` is the first, and `RUNS` is how many.

use std::collections::{BTreeMap, BTreeSet};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Each run returns what happened in it. In the usual number of runs or more, all of `must_see` must happen.
pub fn run_all(usual_runs: u64, run: fn(u64) -> BTreeSet<String>, must_see: &[&str]) {
    let (first, runs) = (setting("SEED", 0), setting("RUNS", usual_runs));
    let mut seen = BTreeMap::<String, u64>::new();
    for seed in first..first + runs {
        let run = std::panic::catch_unwind(|| run(seed));
        let Ok(happened) = run else { panic!("the simulation failed. Repeat it with SEED={seed} RUNS=1") };
        happened.into_iter().for_each(|what| *seen.entry(what).or_default() += 1);
    }
    println!("{runs} runs; how many saw each thing: {seen:#?}");
    let missing: Vec<_> = must_see.iter().filter(|what| runs >= usual_runs && !seen.contains_key(**what)).collect();
    assert!(missing.is_empty(), "no run saw {missing:?}");
}
