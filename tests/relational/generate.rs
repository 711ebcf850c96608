//! Random queries over small tables with NULLs and duplicates.

use std::sync::Arc;

use fastrand::Rng;
use mocona::Tree;
use mocona::relational::{
    Aggregate, Column, ColumnId, ColumnSet, Comparison, Distribution, Function, Join, JoinKey,
    JoinKind, Op, Opaque, OpaqueColumn, Output, RowsHint, Scalar, Scan, SortKey, Table, Value,
};

use crate::call;
use crate::interpret::Row;

pub struct Case {
    pub query: Tree<Op>,
    /// The rows of each scan.
    pub tables: Vec<Vec<Row>>,
}

pub fn case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    // Mixing everything evenly would seldom give a long run of left joins, or of inner ones.
    let (usual, noise) = (rng.usize(..10), rng.usize(..4));
    let mut generator = Generator { rng, usual, noise, columns: 0, tables: Vec::new() };
    let scans = generator.rng.usize(2..=6);
    Case { query: generator.query(scans), tables: generator.tables }
}

/// A query that groups mostly inner and semi joins of filtered tables and of groups.
pub fn grouped_case(seed: u64) -> Case {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), usual: 0, noise: 0, columns: 0, tables: Vec::new() };
    let query = generator.keyed_joins(2 + seed as usize % 4);
    Case { query: generator.aggregate(query), tables: generator.tables }
}

pub fn columns(tree: &Tree<Op>) -> ColumnSet {
    tree.fold(|op, inputs: &[ColumnSet]| op.columns(inputs))
}

struct Generator {
    rng: Rng,
    /// The kind of most joins.
    usual: usize,
    /// In how many of eight places something other than a plain join is put.
    noise: usize,
    columns: u32,
    tables: Vec<Vec<Row>>,
}

impl Generator {
    fn query(&mut self, scans: usize) -> Tree<Op> {
        let mut tree = if scans == 1 { self.scan() } else { self.binary(scans) };
        while self.rng.usize(..8) < self.noise {
            tree = self.unary(tree);
        }
        tree
    }

    fn new_column(&mut self) -> ColumnId {
        self.columns += 1;
        ColumnId(self.columns - 1)
    }

    /// A table whose statistics have nothing to do with its rows, or with each other.
    fn scan(&mut self) -> Tree<Op> {
        let ids = [self.new_column(), self.new_column()];
        let rng = &mut self.rng;
        let count = if rng.usize(..12) == 0 { 0 } else { rng.usize(1..=4) };
        let mut cell = || Some(rng.i64(-1..3)).filter(|cell| *cell >= 0);
        let mut rows: Vec<Row> = (0..count).map(|_| ids.map(|id| (id, cell())).into()).collect();
        rows.sort_by_key(|row| row[&ids[0]].unwrap_or(i64::MAX));
        self.tables.push(rows);

        let wild = [0.0, -1.0, 0.3, 1.0, 7.0, 1e3, 1e6, 1e300, f64::INFINITY, f64::NAN];
        let mut number = || rng.bool().then(|| wild[rng.usize(..wild.len())]);
        let columns = ["x", "y"].map(|name| Column {
            distinct: number(),
            null_fraction: number(),
            min: number().map(Value::Float),
            max: number().map(Value::Float),
            common: (0..3).filter_map(|value| Some((Value::Int(value), number()?))).collect(),
            histogram: (0..5).filter_map(|_| number().map(Value::Float)).collect(),
            name: name.to_owned(),
        });
        let (rows, keys) = (number(), vec![(0..rng.usize(..4)).collect()]);
        let table = Table {
            rows,
            columns: columns.into(),
            keys,
            is_repeatable: true,
            ..Table::new("t", 0.0)
        };
        let mut table = table.sorted_by((rng.usize(..4) == 0).then_some(0));
        table.layout.distribution = match rng.usize(..8) {
            0 | 1 => Distribution::hashed([ColumnId(rng.u32(..2))]),
            2 => Distribution::hashed([ColumnId(1), ColumnId(0)]),
            3 => Distribution::Replicated,
            4 => Distribution::Single,
            _ => Distribution::Any,
        };
        let table = Arc::new(table);
        let id = self.tables.len() - 1;
        let alias = format!("{}{id}", rng.lowercase());
        Tree::leaf(Op::Scan(Arc::new(Scan { id, table, alias, first: ids[0] })))
    }

    fn binary(&mut self, scans: usize) -> Tree<Op> {
        let on_left = self.rng.usize(1..scans);
        let inputs = [self.query(on_left), self.query(scans - on_left)];
        let [left, right] = inputs.each_ref().map(columns);
        if self.rng.usize(..40) < self.noise {
            // A union may put out the IDs of its first input, with the other's values too.
            let mut ids = left
                .iter()
                .filter(|_| self.usual.is_multiple_of(2))
                .collect::<Vec<_>>()
                .into_iter();
            let columns = [(); 2].map(|()| {
                let (id, first) =
                    ids.next().map_or_else(|| (self.new_column(), self.pick(&left)), |id| (id, id));
                OpaqueColumn { id, name: String::new(), sources: vec![first, self.pick(&right)] }
            });
            let (name, rows) = ("Union".to_owned(), RowsHint::Sum);
            let union =
                Opaque { id: 0, name, columns: columns.into(), rows, requires: Default::default() };
            return Tree::new(Op::Opaque(union.into()), inputs);
        }
        let kind = match if self.rng.bool() { self.usual % 5 } else { self.rng.usize(..11) } {
            0 | 1 => JoinKind::Inner,
            2..=4 => JoinKind::Left,
            5 => JoinKind::Right,
            6 => JoinKind::Full,
            7 => JoinKind::Semi,
            8 => JoinKind::Anti,
            9 => JoinKind::NullAwareAnti,
            _ => JoinKind::Mark(self.new_column()),
        };
        let mut join = Join::new(kind);
        if self.rng.usize(..4) > 0 {
            join.keys.push(JoinKey::columns(self.pick(&left), self.pick(&right)));
        } else if self.rng.usize(..4) > 0 {
            let (a, b) = (self.operand(&left), self.operand(&right));
            join.residual.push(self.comparison(a, b));
        }
        if self.rng.usize(..8) < self.noise {
            join.residual.push(self.predicate(&left.union(&right), 2));
        }
        Tree::new(Op::Join(join.into()), inputs)
    }

    fn unary(&mut self, input: Tree<Op>) -> Tree<Op> {
        let columns = columns(&input);
        let mut some: Vec<_> =
            columns.iter().filter(|_| self.rng.bool()).map(Output::keep).collect();
        let op = match self.rng.usize(..12) {
            0 if !some.is_empty() => Op::Project(some.into()),
            1 => {
                let value = self.operand(&columns);
                some.push(self.computed(value));
                Op::Project(some.into())
            }
            2 => return self.aggregate(input),
            3 => {
                let order = Op::OrderBy(columns.iter().map(SortKey::descending).collect());
                let limit = Op::Limit { skip: self.rng.u64(..2), fetch: Some(3) };
                return Tree::new(limit, [Tree::new(order, [input])]);
            }
            4 => Op::OrderBy([SortKey::descending(self.pick(&columns))].into_iter().collect()),
            _ => Op::Filter(self.predicate(&columns, 2)),
        };
        Tree::new(op, [input])
    }

    fn keyed_joins(&mut self, scans: usize) -> Tree<Op> {
        if scans == 1 {
            let scan = self.scan();
            return match self.rng.usize(..3) {
                0 => Tree::new(Op::Filter(self.predicate(&columns(&scan), 0)), [scan]),
                1 => self.aggregate(scan),
                _ => scan,
            };
        }
        let on_left = self.rng.usize(1..scans);
        let inputs = [self.keyed_joins(on_left), self.keyed_joins(scans - on_left)];
        let [left, right] = inputs.each_ref().map(columns);
        let mut join = Join::new(match self.rng.usize(..12) {
            0..3 => JoinKind::Semi,
            3 => JoinKind::Left,
            4 => JoinKind::Anti,
            _ => JoinKind::Inner,
        });
        for _ in 0..1 + self.rng.usize(..5) / 4 {
            join.keys.push(JoinKey::columns(self.pick(&left), self.pick(&right)));
        }
        Tree::new(Op::Join(join.into()), inputs)
    }

    fn aggregate(&mut self, input: Tree<Op>) -> Tree<Op> {
        let columns = columns(&input);
        let some: ColumnSet = (0..self.rng.usize(..4)).map(|_| self.pick(&columns)).collect();
        let function =
            |name: &str| Function { name: name.into(), has_phases: true, ..Function::default() };
        let aggregates =
            [("count", None), ("sum", Some(self.pick(&columns).into()))].map(|(name, argument)| {
                let function = Function { combine: Some(function("sum").into()), ..function(name) };
                self.computed(Scalar::Call(function.into(), argument.into_iter().collect()))
            });
        let (groups, aggregates) =
            (some.iter().map(Output::keep).collect(), aggregates[..self.rng.usize(1..=2)].into());
        Tree::new(
            Op::Aggregate(Aggregate { groups, aggregates, ..Aggregate::default() }.into()),
            [input],
        )
    }

    fn computed(&mut self, value: Scalar) -> Output {
        Output { id: self.new_column(), name: String::new(), value }
    }

    fn pick(&mut self, columns: &ColumnSet) -> ColumnId {
        self.rng.choice(columns.iter().collect::<Vec<_>>()).unwrap()
    }

    fn operand(&mut self, columns: &ColumnSet) -> Scalar {
        let column = Scalar::Column(self.pick(columns));
        match self.rng.usize(..12) {
            0 | 1 => call("coalesce", [column]),
            2 => call("random", [column]),
            3 => {
                let sum = Function { name: "{} + {}".into(), strict: true, ..Function::default() };
                Scalar::Call(sum.into(), [column, self.pick(columns).into()].into())
            }
            _ => column,
        }
    }

    fn comparison(&mut self, a: Scalar, b: Scalar) -> Scalar {
        use Comparison::{Eq, Gt, LtEq, NotDistinct, NotEq};
        a.compare(self.rng.choice([Eq, Eq, Eq, NotEq, Gt, LtEq, NotDistinct]).unwrap(), b)
    }

    fn predicate(&mut self, columns: &ColumnSet, depth: usize) -> Scalar {
        let (operand, constant) = (self.operand(columns), Scalar::literal(self.rng.i64(0..3)));
        let choice = self.rng.usize(..if depth == 0 { 9 } else { 14 });
        let mut inner = || self.predicate(columns, depth - 1);
        match choice {
            0..=2 => self.comparison(operand, constant),
            3..=5 => {
                let other = self.operand(columns);
                self.comparison(operand, other)
            }
            6 => Scalar::IsNull(operand.into()),
            7 => Scalar::In([operand, constant, Scalar::literal(Value::Null)].into()),
            8 => self.comparison(Scalar::literal(1), constant),
            9 => !inner(),
            10 => Scalar::and([inner(), inner()]),
            11 => Scalar::or([inner(), inner()]),
            12 => Scalar::or([Scalar::and([inner(), inner()]), Scalar::and([inner(), inner()])]),
            _ => {
                let (common, more) = (inner(), inner());
                let other = if self.rng.bool() { vec![operand.equals(constant)] } else { vec![] };
                let other = Scalar::and(other.into_iter().chain([common.clone()]));
                Scalar::or([Scalar::and([common, more]), other])
            }
        }
    }
}
