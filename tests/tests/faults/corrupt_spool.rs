//! Tears and garbles the spool of an agent that is down.

use std::fs;

use fabricwatch_tests::{Fate, wait_until};

use crate::site::{Site, segments, stored_changes};

const SPOOLED: u64 = 6;

/// Spools changes from 0 to [`SPOOLED`] in an outage, kills the agent, and corrupts that file.
/// Returns the changes that did not arrive, by their earlier values, and how many readings were reported lost.
fn missing_after(corrupt: impl FnOnce(&mut Vec<u8>)) -> (Vec<u64>, u64) {
    let mut site = Site::start(&[]);
    site.relay.set(Fate::Lost);
    (0..SPOOLED).for_each(|_| site.spool_error());
    site.agent.process.kill();
    let file = segments(&site.agent).pop().unwrap();
    let mut bytes = fs::read(&file).unwrap();
    corrupt(&mut bytes);
    fs::write(&file, &bytes).unwrap();
    site.agent.restart();
    site.relay.set(Fate::Delivered);
    let api = site.server.client();
    wait_until("the corrupt file to go", || fs::read(&file).ok().as_ref() != Some(&bytes));
    wait_until("the new run", || api.port("n01", "mlx5_0").unwrap()["counters"]["symbol_error"] == SPOOLED);
    site.spool_error();
    let pairs = stored_changes(&api, "n01", &site.agent, site.errors);
    assert!(pairs.windows(2).all(|two| two[0].1 <= two[1].0), "doubled: {pairs:?}");
    let missing = (0..SPOOLED).filter(|value| !pairs.iter().any(|(from, to)| (from..to).contains(&value)));
    let losses = api.list("/hosts")[0]["losses"].take();
    (missing.collect(), losses.as_array().unwrap().iter().map(|loss| loss["count"].as_u64().unwrap()).sum())
}

fn place_of_change(bytes: &[u8], from: u64) -> usize {
    String::from_utf8_lossy(bytes).find(&format!(r#""symbol_error":[{from},"#)).unwrap()
}

#[test]
fn changes_in_a_torn_tail_are_read_again() {
    assert_eq!(missing_after(|bytes| bytes.truncate(place_of_change(bytes, 3))), (vec![], 1));
}

#[test]
fn a_flipped_bit_costs_one_reading_and_the_server_hears_of_it() {
    let flip = |bytes: &mut Vec<u8>| {
        let digit = place_of_change(bytes, 2) + r#""symbol_error":["#.len();
        bytes[digit] ^= 1;
    };
    assert_eq!(missing_after(flip), (vec![2], 1));
}

#[test]
fn a_corrupt_header_costs_its_file_and_the_server_hears_of_it() {
    let (missing, reported) = missing_after(|bytes| bytes[20] ^= 1);
    assert!(missing.len() as u64 == SPOOLED && reported >= SPOOLED, "{missing:?} {reported}");
}

fn corrupt_at_random(rounds: u64) {
    for mut random in (0..rounds).map(fastrand::Rng::with_seed) {
        let (missing, reported) = missing_after(|bytes| {
            let start = random.usize(..bytes.len());
            let end = bytes.len().min(start + random.usize(1..400));
            match random.u8(..3) {
                0 => bytes[start..end].fill(0),
                1 => random.fill(&mut bytes[start..end]),
                _ => bytes.truncate(start),
            }
        });
        assert!(missing.is_empty() || reported > 0, "{missing:?} were lost in silence");
    }
}

#[test]
fn random_corruption_doubles_nothing_and_is_never_silent() {
    corrupt_at_random(3);
}

#[test]
#[ignore = "make soak runs it"]
fn much_random_corruption_doubles_nothing_and_is_never_silent() {
    corrupt_at_random(60);
}
