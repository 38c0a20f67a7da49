use super::*;
use crate::logs::{Fault, LogError, LogFacts};
use crate::model::{AsyncEvent, WcStatus};
use crate::verdict::log::judge;

fn names(term: &str) -> Vec<String> {
    look_up(term).into_iter().map(|found| found.name).collect()
}

#[test]
fn everything_is_found_by_its_own_name() {
    for known in all() {
        assert!(look_up(&known.name).contains(&known), "{}", known.name);
    }
}

#[test]
fn a_term_is_found_as_libraries_and_tools_print_it() {
    let retry =
        "status 12|status=12|wc_status: 0xc|retry_exc_err|status RETRY EXCEEDED ERROR|Transport retry counter exceeded";
    for (terms, name) in [
        (retry, "IBV_WC_RETRY_EXC_ERR"),
        ("event 3|IB_EVENT_QP_ACCESS_ERR|local access violation work queue error", "IBV_EVENT_QP_ACCESS_ERR"),
        ("129|0x81|vendor error 129|vendor_err=0X81", "0x81"),
        ("SymbolErrorCounter|symbol-errors", "symbol_error"),
        ("PortXmitPkts", "port_xmit_packets"),
    ] {
        terms.split('|').for_each(|term| assert_eq!(names(term), [name], "{term}"));
    }
}

#[test]
fn a_bare_number_gives_all_that_it_can_mean() {
    assert_eq!(names("12"), ["IBV_WC_RETRY_EXC_ERR", "IBV_EVENT_PKEY_CHANGE"]);
    assert!(look_up("0x15")[0].meaning.contains("status 12"));
    for unknown in ["", "status", "status 99", "-12", "1.2", "99999999999999999999", "200"] {
        assert_eq!(names(unknown), [""; 0], "{unknown}");
    }
    assert!(look_up("vendor 200")[0].meaning.contains("no report"));
}

#[test]
fn a_near_miss_is_suggested() {
    assert_eq!(suggestions("symbl_error")[0], "symbol_error");
    assert_eq!(suggestions("IBV_WC_RETRY_EXEC_ERR")[0], "IBV_WC_RETRY_EXC_ERR");
    assert_eq!(suggestions("banana"), [""; 0]);
}

#[test]
fn the_common_errors_point_where_a_diagnosis_does() {
    let status =
        |number| LogError { fault: Fault::Completion, wc_status: Some(WcStatus(number)), ..Default::default() };
    let event =
        |number| LogError { fault: Fault::AsyncEvent, async_event: Some(AsyncEvent(number)), ..Default::default() };
    let statuses = [1, 2, 4, 5, 9, 10, 11, 12, 13].map(|number| (format!("status {number}"), status(number)));
    let events = [0, 2, 3, 8, 10].map(|number| (format!("event {number}"), event(number)));
    for (term, error) in statuses.into_iter().chain(events) {
        let verdict =
            judge(&LogFacts { errors: vec![error], ..LogFacts::default() }, crate::model::Outcome::Unknown).verdict;
        assert_eq!(look_up(&term)[0].points_to, verdict, "{term}");
    }
}
