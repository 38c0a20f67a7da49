//! The counter table, one file a driver. A file in sysfs that has no row here is not read.
//!
//! A name has one row, under the first driver that uses it.

mod bnxt_re;
mod efa;
mod hfi1;
mod irdma;
mod mlx4;
mod mlx5;
mod netdev;
mod qib;
mod rxe;
mod standard;
mod switch;

use std::sync::LazyLock;

pub(super) use netdev::COUNT as NETDEV_ROWS;

use super::Side::{Requester, Responder};
use super::Signal::*;
use super::Unit::*;
use super::Width::{Stops, Wraps};
use super::{Signal, Spec, Unit, Width};
use crate::model::WcStatus;

pub(super) static TABLE: LazyLock<Vec<&Spec>> = LazyLock::new(|| {
    let drivers = [
        standard::ROWS,
        mlx5::ROWS,
        mlx4::ROWS,
        qib::ROWS,
        hfi1::ROWS,
        irdma::ROWS,
        bnxt_re::ROWS,
        efa::ROWS,
        rxe::ROWS,
        switch::ROWS,
        switch::PRIORITY_ROWS.as_flattened(),
        // These must come last: `is_of_netdev` recognises them by their position.
        netdev::ROWS,
        netdev::PRIORITY_ROWS.as_flattened(),
    ];
    drivers.into_iter().flatten().collect()
});

const fn row(name: &'static str, unit: Unit, width: Width, signal: Signal, meaning: &'static str) -> Spec {
    Spec { name, unit, width, signal, meaning, part_of: None }
}

impl Spec {
    const fn part_of(self, whole: &'static str) -> Spec {
        Spec { part_of: Some(whole), ..self }
    }
}
