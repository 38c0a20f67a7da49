//! Jobs on bonded RoCE ports.

use super::*;

const CRC_ERRORS: &[(&str, u64)] = &[("rx_crc_errors_phy", 90_000)];

fn take_down(site: &mut Site, member: usize, is_noticed: bool) {
    site.change("n4", member, |info| {
        info.state = PortState::Down;
        info.bond.as_mut().unwrap().in_use = !is_noticed;
    });
}

fn retry_exceeded(site: &mut Site) -> Diagnosis {
    site.count("n1", 0, GAVE_UP);
    fail(site, &openib("n1", "n4", 12))
}

#[test]
fn a_member_whose_bond_stayed_up_is_not_blamed() {
    for wait in [5 * SECOND, 20 * MINUTE] {
        let mut site = Site::with_bonds(6, |_, _, _| {});
        take_down(&mut site, 2, true);
        site.pass(wait);
        let diagnosis = retry_exceeded(&mut site);
        assert_eq!(diagnosis.verdict, Inconclusive, "{diagnosis:#?}");
        assert!(format!("{diagnosis:?}").contains("bond, which stayed up"), "{diagnosis:#?}");
    }
}

#[test]
fn the_last_member_to_go_down_is_the_cause() {
    let mut site = Site::with_bonds(6, |_, _, _| {});
    take_down(&mut site, 1, true);
    site.pass(20 * MINUTE);
    take_down(&mut site, 2, true);
    site.pull_cable("n4", 0);
    assert_says(&retry_exceeded(&mut site), Fabric, High, "link n4 mlx5_0:1 (eth2)");
}

#[test]
fn a_dead_member_that_the_bond_still_uses_is_blamed() {
    let mut site = Site::with_bonds(6, |_, _, _| {});
    take_down(&mut site, 2, false);
    assert_says(&retry_exceeded(&mut site), Fabric, Medium, "link n4 mlx5_0:1 (eth2)");
}

#[test]
fn errors_count_as_far_as_the_member_carried_the_traffic() {
    let with_errors_on_eth1 = |backup: Option<usize>| {
        let mut site = Site::with_bonds(6, |_, port, info| {
            info.bond.iter_mut().for_each(|bond| bond.in_use = Some(port) != backup);
        });
        site.count("n4", 1, CRC_ERRORS);
        retry_exceeded(&mut site)
    };
    assert_says(&with_errors_on_eth1(Some(2)), Fabric, High, "link n4 mlx5_0:1 (eth1)");
    assert_says(&with_errors_on_eth1(None), Fabric, Medium, "link n4 mlx5_0:1 (eth1)");
    assert_eq!(with_errors_on_eth1(Some(1)).verdict, Inconclusive);
}

#[test]
fn a_member_that_leaves_its_bond_is_no_failed_adapter() {
    let mut site = Site::with_bonds(6, |_, _, _| {});
    site.change("n4", 2, |info| (info.gone, info.state) = (true, PortState::Unknown));
    assert_eq!(retry_exceeded(&mut site).verdict, Inconclusive);
}
