//! Groups that merge, and complete, at the same time.

use std::rc::Rc;

use super::{Data, check, on_threads};
use crate::identity::{Identity, merge};

fn groups() -> [Identity; 3] {
    [0, 1, 2].map(Identity::new)
}

fn find(groups: &[Identity; 3], group: u32) -> u32 {
    let path = std::iter::successors(Some(group), |&group| groups[group as usize].forward());
    let path: Vec<_> = path.take(groups.len() + 1).collect();
    assert!(path.len() <= groups.len(), "forwarding has a cycle");
    path[path.len() - 1]
}

#[test]
fn merges_around_a_ring_leave_one_group_and_count_each_loser_once() {
    check(3, || {
        let groups = Rc::new(groups());
        let merged = on_threads(3, &groups, |groups, index| {
            merge(index as u32, (index as u32 + 1) % 3, |id| &groups[id as usize])
        });
        assert_eq!([0, 1, 2].map(|group| find(&groups, group)), [0; 3]);
        let mut losers = Vec::from_iter(merged.into_iter().flatten());
        losers.sort_unstable();
        assert_eq!(losers, [1, 2]);
    });
}

#[test]
fn a_complete_group_never_forwards_and_whoever_finds_it_sees_its_expressions() {
    check(3, || {
        let shared = Rc::new((groups(), Data::default()));
        let completed = on_threads(3, &shared, |(groups, expressions), index| {
            if index == 2 {
                expressions.add(1);
                groups[2].complete();
            } else {
                merge(index as u32, 2, |id| &groups[id as usize]);
            }
            let is_complete = groups[2].is_complete();
            assert!(!is_complete || expressions.get() == 1);
            is_complete
        });
        let groups = &shared.0;
        let survivor = if completed.contains(&true) { 2 } else { 0 };
        assert_eq!([0, 1, 2].map(|group| find(groups, group)), [survivor; 3]);
        assert!(!groups[2].is_growing());
    });
}
