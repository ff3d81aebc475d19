//! A seeded model of delivery. It drives the reconciler in process against a simulated GitHub, production and flags,
//! and checks the invariants after every event and inside every provider call.
//!
//! `DELIVERY_SEEDS`, `DELIVERY_FIRST_SEED` and `DELIVERY_EVENTS` set its size. `binary.rs` runs the real binary.

mod backend;
mod binary;
mod events;
mod provider;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;

use world::World;

fn read_setting(name: &str, default_value: u64) -> u64 {
    std::env::var(name).map_or(default_value, |text| text.parse().unwrap())
}

#[test]
fn invariants_hold_through_random_events() {
    let first_seed = read_setting("DELIVERY_FIRST_SEED", 1);
    let seed_count = read_setting("DELIVERY_SEEDS", 30);
    let event_count = read_setting("DELIVERY_EVENTS", 200);
    let mut counts = BTreeMap::new();
    for seed in first_seed..first_seed + seed_count {
        let world = RefCell::new(World::new(seed));
        for _ in 0..event_count {
            events::apply_random_event(&world, None);
            world.borrow().check_status();
        }
        events::stop_everything(&world);
        events::deploy_trunk(&world);
        for (name, count) in &world.borrow().counts {
            *counts.entry(*name).or_insert(0) += count;
        }
    }
    println!("{seed_count} seeds of {event_count} events: {counts:#?}");
    if seed_count >= 30 {
        for name in [
            "deploy",
            "expose",
            "rollback",
            "halt",
            "production",
            "released",
        ] {
            assert!(
                counts.get(name) > Some(&10),
                "too few of {name}: {counts:?}"
            );
        }
    }
}
