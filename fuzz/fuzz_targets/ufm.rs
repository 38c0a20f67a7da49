//! What an endpoint of UFM's telemetry serves.

#![no_main]

use fabricwatch_core::physical::Measurement;
use fabricwatch_core::ufm;

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let Ok(ports) = ufm::parse(&String::from_utf8_lossy(bytes)) else { return };
    assert!(ports.is_sorted_by(|one, next| one.socket < next.socket));
    for port in &ports {
        let uploaded = serde_json::to_string(&port.measurement).unwrap();
        serde_json::from_str::<Measurement>(&uploaded).unwrap();
    }
    assert!(2 * ufm::cables(ports.iter()).len() <= ports.len());
}
