//! What the fuzz targets share.

pub mod mutate;
pub mod site;
pub mod topology;

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// What is stored as JSON must open again, and be the same.
pub fn assert_survives_json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let text = serde_json::to_string(value).expect("it can be written");
    assert_eq!(&serde_json::from_str::<T>(&text).expect("it can be read back"), value);
}

/// A target, with the mutations that suit text.
#[macro_export]
macro_rules! target {
    ($check:expr) => {
        libfuzzer_sys::fuzz_target!(|data: &[u8]| $check(data));
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate::text(data, size, most, seed)
        });
    };
}
