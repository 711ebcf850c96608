//! The slots of a space's cache.

use std::rc::Rc;

use super::{check, on_threads};
use crate::slot::Slot;

#[test]
fn a_read_of_a_slot_gives_the_words_of_one_write_or_nothing() {
    check(3, || {
        let slot = Rc::new(Slot::<2>::new());
        let reads = on_threads(3, &slot, |slot, index| match index {
            2 => slot.read(),
            _ => {
                slot.write([index as u64 + 1; 2]);
                None
            }
        });
        assert!(matches!(reads[2], None | Some([1, 1] | [2, 2])), "{reads:?}");
        let last = slot.read().unwrap();
        assert!(matches!(last, [1, 1] | [2, 2]), "{last:?}");
        assert!(!slot.seems_empty() && slot.glance() == last[0]);
    });
}
