//! The weekly partitions of the tables that grow with time.

use fabricwatch_core::model::{DAY, Time};
use fabricwatch_store::{Horizons, Store};

use super::*;

#[test]
fn a_new_week_takes_its_early_rows_and_an_old_one_is_dropped_whole() {
    let (postgres, runtime) = (Postgres::start(), tokio::runtime::Runtime::new().unwrap());
    let store = runtime.block_on(Store::open(&postgres.url())).unwrap();
    let week = |number: i64| Time((10_000 + number) * 7 * DAY);
    for time in [Time(0), week(0), week(1), week(1) + DAY, week(5)] {
        postgres.query(&format!("INSERT INTO events (host, time, event) VALUES ('n01', {}, '')", time.0));
    }
    let homes =
        || postgres.query("SELECT string_agg(tableoid::regclass::text, ' ' ORDER BY time) FROM events WHERE time > 0");

    runtime.block_on(store.add_partitions(week(0))).unwrap();
    let [first, second] = [1, 2].map(|number| format!("events_until_{}", week(number).0));
    assert_eq!(homes(), format!("{first} {second} {second} events_other"));

    runtime.block_on(store.forget_before(Horizons { readings: week(1) + 1, ..Horizons::default() })).unwrap();
    assert_eq!(homes(), format!("{second} events_other"));
    assert_eq!(postgres.query("SELECT COUNT(*) FROM pg_tables WHERE tablename LIKE 'events_until_%'"), "1");
}
