use super::*;

fn call(operation: &str) -> Option<Call> {
    Some(Call { operation: operation.into(), input: String::new() })
}

fn group(name: &str, positions: impl IntoIterator<Item = (u32, Position)>) -> Group {
    Group { name: name.into(), is_numbered: true, positions: positions.into_iter().collect(), ..Group::default() }
}

/// Every rank waits in all_reduce number 9, but for the odd ones.
fn world(size: u32, odd: &[(u32, Position)]) -> Group {
    group("", (0..size).map(|rank| (rank, Position::waiting(9, call("all_reduce")))).chain(odd.iter().cloned()))
}

fn culprits(groups: &[Group]) -> Vec<(Lapse, String)> {
    line_up(groups).culprits.iter().map(|it| (it.lapse, it.ranks.to_string())).collect()
}

#[test]
fn any_one_rank_that_is_behind_or_calls_something_else_is_the_culprit() {
    for (size, rank) in [3, 4, 64].into_iter().flat_map(|size| (0..size).map(move |rank| (size, rank))) {
        let behind = world(size, &[(rank, Position::past(8))]);
        assert_eq!(culprits(&[behind]), [(Lapse::NeverArrived, rank.to_string())]);
        let other = world(size, &[(rank, Position::waiting(9, call("broadcast")))]);
        assert_eq!(culprits(std::slice::from_ref(&other)), [(Lapse::OtherCollective, rank.to_string())]);
        assert_eq!(line_up(&[other]).waiting.len(), size as usize - 1);
    }
}

#[test]
fn no_rank_is_blamed_if_all_arrived_or_if_no_call_has_a_majority() {
    let all_wait = line_up(&[world(8, &[])]);
    assert_eq!((all_wait.culprits.len(), all_wait.is_misuse(), all_wait.waiting.len()), (0, false, 8));
    let halves = line_up(&[world(2, &[(1, Position::waiting(9, call("broadcast")))])]);
    assert_eq!((halves.culprits.len(), halves.is_misuse()), (0, true));
}

#[test]
fn waiting_is_followed_through_groups_to_the_rank_that_waits_for_nobody() {
    // Eight ranks in pairs. The culprit's partner waits for it, and the rest wait for both in the default group.
    for culprit in 0..8 {
        let partner = culprit ^ 1;
        let pair = group("tensor", [(culprit, Position::past(3)), (partner, Position::waiting(4, call("all_gather")))]);
        let all = world(8, &[(culprit, Position::past(8)), (partner, Position::past(8))]);
        for groups in [[pair.clone(), all.clone()], [all, pair]] {
            assert_eq!(culprits(&groups), [(Lapse::NeverArrived, culprit.to_string())]);
            assert_eq!(line_up(&groups).waits[0].group, "tensor");
        }
    }
}

#[test]
fn a_rank_that_takes_its_groups_in_another_order_is_found_in_the_circle() {
    let other = group(
        "data",
        (0..4).map(|rank| (rank, if rank == 1 { Position::waiting(5, None) } else { Position::past(4) })),
    );
    assert_eq!(culprits(&[world(4, &[(1, Position::past(8))]), other]), [(Lapse::OtherOrder, "1".to_owned())]);
}

#[test]
fn a_rank_that_enters_a_collective_alone_is_the_culprit_and_not_the_rest() {
    let alone =
        group("", (0..16).map(|rank| (rank, if rank == 5 { Position::waiting(9, None) } else { Position::past(8) })));
    assert_eq!(culprits(&[alone]), [(Lapse::CameAlone, "5".to_owned())]);
}

#[test]
fn ranks_are_written_as_ranges_and_bad_lists_are_refused() {
    let ranks: Ranks = [7, 0, 1, 2, 2, 9, 10, Ranks::MOST].into_iter().collect();
    assert_eq!((ranks.to_string(), ranks.len()), ("0-2,7,9-10".to_owned(), 6));
    assert_eq!(Ranks::try_from(ranks.to_string()), Ok(ranks));
    for text in ["3-1", "2,1", "0-4294967295", "a", "1,,2"] {
        assert!(Ranks::try_from(text.to_owned()).is_err(), "{text}");
    }
}
