use mocona::Config;
use mocona::relational::Props;
use mocona::trace::simulate;

use crate::{exact, snowflake};

#[test]
fn simulated_workers_share_a_search_and_find_the_real_plan() {
    let (planner, config) = (exact(), Config::default());
    let tree = planner.rewrite(&snowflake(17, 9, 3).build().unwrap(), &config).unwrap();
    let real = planner.optimizer().optimize(&tree, Props::default(), &config).unwrap();
    for workers in [1, 4, 64] {
        let config = Config::with_threads(workers);
        let run = simulate(planner.optimizer(), &tree, Props::default(), &config).unwrap();
        assert_eq!(run.optimized.plan, real.plan);
        assert_eq!(run.optimized.counts == real.counts, workers == 1);
        assert_eq!(run.optimized.counts.threads > 1, workers > 1);
        assert!(run.busy <= run.elapsed * workers as u32);
    }
}
