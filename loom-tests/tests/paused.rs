//! The shipped table on real threads, one of which is paused between two of its atomic operations.

#[path = "../../src/memo/table.rs"]
mod table;

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use table::Table;

thread_local! {
    /// What this thread does before each of its atomic operations.
    static BEFORE: RefCell<Box<dyn FnMut()>> = RefCell::new(Box::new(|| {}));
}

/// The names of mocona's `sync`, with atomics that can pause their thread.
mod sync {
    use std::ops::Deref;
    use std::sync::atomic;
    pub use std::sync::atomic::Ordering;

    pub use crossbeam::utils::CachePadded;

    pub type AtomicU32 = Pausing<atomic::AtomicU32>;
    pub type AtomicU64 = Pausing<atomic::AtomicU64>;
    pub type OnceBox<T> = Pausing<once_cell::race::OnceBox<T>>;

    #[derive(Default)]
    pub struct Pausing<T>(T);

    impl AtomicU64 {
        pub fn new(value: u64) -> Self {
            Pausing(value.into())
        }
    }

    impl<T> Deref for Pausing<T> {
        type Target = T;

        fn deref(&self) -> &T {
            super::BEFORE.with_borrow_mut(|before| before());
            &self.0
        }
    }
}

/// An ID is a key, plus `KEYS` for each thread before the one that offers it.
const KEYS: u32 = 200;

fn hash(key: u32) -> u64 {
    u64::from(key).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn insert(table: &Table, thread: u32, key: u32) -> u32 {
    table.insert(hash(key), thread * KEYS + key, |id| id % KEYS == key)
}

/// Starts a thread, and returns a way to join it that fails rather than hangs.
fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> impl FnOnce() -> T {
    let (finish, finished) = channel();
    std::thread::spawn(move || finish.send(work()));
    move || finished.recv_timeout(Duration::from_secs(30)).expect("the thread is held up")
}

#[test]
fn a_thread_paused_anywhere_in_an_insert_or_in_growth_holds_nobody_up() {
    for operations in 0.. {
        // The second insert makes this table grow.
        let table = Arc::new(Table::new(1, 2));
        let ((pause, paused), (resume, resumed)) = (channel(), channel::<()>());
        let shared = Arc::clone(&table);
        let slow = start(move || {
            let mut count = 0..;
            BEFORE.set(Box::new(move || {
                if count.next() == Some(operations) {
                    pause.send(()).unwrap();
                    resumed.recv().unwrap();
                }
            }));
            let kept = [0, 1].map(|key| insert(&shared, 0, key));
            BEFORE.set(Box::new(|| {}));
            kept
        });
        if paused.recv().is_err() {
            return assert!(operations > 15, "the table has not grown");
        }

        let others = [1, 2].map(|thread| {
            let table = Arc::clone(&table);
            start(move || Vec::from_iter((0..KEYS).map(|key| insert(&table, thread, key))))
        });
        let others = others.map(|finish| finish());
        resume.send(()).unwrap();

        assert_eq!(others[0], others[1]);
        assert_eq!(slow(), others[0][..2]);
        let find = |key| table.find(hash(key), |id| (id % KEYS == key).then_some(id)).unwrap();
        assert_eq!(Vec::from_iter((0..KEYS).map(find)), others[0]);
    }
}
