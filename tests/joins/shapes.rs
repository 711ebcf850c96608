//! Seeded join queries of named shapes, for tests and benchmarks.

use fastrand::Rng;
use mocona::relational::{Comparison, Query, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Chain,
    Cycle,
    Star,
    Snowflake,
    Clique,
    Sparse,
}

pub const SHAPES: [Shape; 6] =
    [Shape::Chain, Shape::Cycle, Shape::Star, Shape::Snowflake, Shape::Clique, Shape::Sparse];

impl Shape {
    /// The tables before `table` that it joins with. The first has a foreign key to it.
    pub fn earlier(self, table: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
        match self {
            _ if table == 0 => vec![],
            Shape::Cycle if table == count - 1 && count > 2 => vec![table - 1, 0],
            Shape::Chain | Shape::Cycle => vec![table - 1],
            Shape::Star => vec![0],
            Shape::Snowflake => vec![(table - 1) / count.isqrt()],
            Shape::Clique => (0..table).collect(),
            Shape::Sparse => {
                let neighbours = 1 + usize::from(rng.usize(..4) == 0);
                rng.choose_multiple(0..table, neighbours)
            }
        }
    }

    /// Tables `t0`, `t1`, … of ten to ten million rows, a third of them filtered.
    pub fn query(self, count: usize, seed: u64) -> Query {
        let rng = &mut Rng::with_seed(seed);
        let rows = |table| if table == 0 { 1e7 } else { 10f64.powf(1.0 + 6.0 * rng.f64()).round() };
        let rows: Vec<f64> = (0..count).map(rows).collect();
        let earlier: Vec<_> = (0..count).map(|table| self.earlier(table, count, rng)).collect();
        let mut tables: Vec<Table> =
            rows.iter().map(|&rows| Table::new("t", rows).column("flag", 2.0)).collect();
        for (table, earlier) in earlier.iter().enumerate() {
            for (i, &other) in earlier.iter().enumerate() {
                let values = if i == 0 { rows[table] } else { rng.u8(1..=3).into() };
                for (from, to) in [(table, other), (other, table)] {
                    tables[from] = tables[from].clone().column(format!("to_t{to}"), values);
                }
            }
        }
        let mut query = Query::scan("t0", tables[0].clone());
        for (t, table) in tables.into_iter().enumerate().skip(1) {
            let on = earlier[t].iter().map(|o| (format!("t{o}.to_t{t}"), format!("t{t}.to_t{o}")));
            let on: Vec<_> = on.collect();
            query = query.join(&format!("t{t}"), table, on.iter().map(|(a, b)| (&**a, &**b)));
            if rng.usize(..3) == 0 {
                query = query.filter(&format!("t{t}.flag"), Comparison::Eq, 1);
            }
        }
        query
    }
}
