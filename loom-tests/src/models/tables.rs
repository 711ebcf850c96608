//! The index that finds groups, expressions and goals.

use std::rc::Rc;

use super::{Data, check, on_threads};
use crate::table::Table;

/// A table of IDs, and the key that each ID names.
struct Keys {
    table: Table,
    keys: [Data; 4],
}

impl Keys {
    /// Keys collide in the table, and its first level grows once it holds `half`.
    fn new(half: u32) -> Rc<Keys> {
        Rc::new(Keys { table: Table::new(1, half.ilog2() + 1), keys: Default::default() })
    }

    fn insert(&self, id: usize, key: u32) -> u32 {
        self.keys[id].add(key);
        self.table.insert(u64::from(key) << 32, id as u32, |id| self.keys[id as usize].get() == key)
    }

    fn find(&self, key: u32) -> Option<u32> {
        let check = |id| (self.keys[id as usize].get() == key).then_some(id);
        self.table.find(u64::from(key) << 32, check)
    }
}

#[test]
fn two_inserts_of_one_key_agree_on_its_id() {
    check(3, || {
        let keys = Keys::new(4);
        let kept = on_threads(3, &keys, |keys, id| keys.insert(id, [7, 7, 8][id]));
        assert_eq!(kept[0], kept[1]);
        assert_eq!((keys.find(7), keys.find(8)), (Some(kept[0]), Some(2)));
    });
}

#[test]
fn two_inserts_of_one_key_agree_while_the_table_grows() {
    check(2, || {
        let keys = Keys::new(1);
        let kept = on_threads(3, &keys, |keys, id| keys.insert(id, [8, 7, 7][id]));
        assert_eq!(kept[1], kept[2]);
        assert_eq!((keys.find(7), keys.find(8)), (Some(kept[1]), Some(0)));
    });
}

#[test]
fn a_key_is_found_at_every_moment_of_growth() {
    check(4, || {
        let keys = Keys::new(2);
        keys.insert(2, 7);
        on_threads(2, &keys, |keys, id| {
            keys.insert(id, 8 + id as u32);
            assert_eq!((keys.find(7), keys.find(8 + id as u32)), (Some(2), Some(id as u32)));
        });
        assert_eq!([8, 9].map(|key| keys.find(key)), [Some(0), Some(1)]);
    });
}
