//! Random small tables, and random queries that mix every kind of join and subquery.

use fastrand::Rng;

const TABLES: usize = 5;
/// Every table and every derived table has these columns, so names clash everywhere.
const COLUMNS: [&str; 3] = ["id", "a", "b"];

/// A script that makes tables with NULLs and duplicates. Some are empty, and some have a key.
pub fn tables(rng: &mut Rng) -> String {
    let mut script = String::new();
    for table in 0..TABLES {
        let keyed = rng.u8(..3) == 0;
        let id = if keyed { "INT NOT NULL PRIMARY KEY" } else { "INT" };
        let b = if rng.u8(..4) == 0 { "BIGINT" } else { "INT" };
        script += &format!("CREATE TABLE t{table} (id {id}, a INT, b {b});\n");
        let count = if rng.u8(..16) == 0 { 0 } else { rng.usize(2..7) };
        let mut value = || if rng.u8(..6) == 0 { "NULL".into() } else { rng.u8(..4).to_string() };
        let row = |row: usize| {
            let id = if keyed { row.to_string() } else { value() };
            format!("({id}, {}, {})", value(), value())
        };
        let rows: Vec<_> = (0..count).map(row).collect();
        if !rows.is_empty() {
            script += &format!("INSERT INTO t{table} VALUES {};\n", rows.join(", "));
        }
    }
    script
}

/// A query over two to eight tables.
pub fn query(rng: &mut Rng) -> String {
    let tables = rng.usize(2..=8);
    let mut writer = Writer { rng, aliases: 0 };
    let (body, scope) = writer.body(tables);
    let width = writer.rng.usize(1..=4);
    let mut outputs: Vec<_> = (0..width).map(|_| writer.column(&scope)).collect();
    outputs.sort();
    outputs.dedup();
    let list = outputs.join(", ");
    match writer.rng.u8(..8) {
        0 => format!("SELECT * {body}"),
        1 => format!("SELECT count(*) {body}"),
        2 => format!("SELECT DISTINCT {list} {body}"),
        3 => {
            format!("SELECT {list}, count(*), sum({}) {body} GROUP BY {list}", writer.value(&scope))
        }
        4 => format!("SELECT {list} {body} ORDER BY {list} LIMIT {}", writer.rng.u8(1..9)),
        5 => format!("SELECT {list} {body} ORDER BY {list}"),
        _ => format!("SELECT {list} {body}"),
    }
}

/// A query that groups a join on keys, or joins groups, so that rules can move its aggregates.
pub fn grouped(rng: &mut Rng) -> String {
    let mut writer = Writer { rng, aliases: 0 };
    let (mut from, mut conjuncts, mut scope) = (Vec::new(), Vec::new(), Scope::new());
    for number in 0..writer.rng.usize(2..=4) {
        let (mut source, alias) = (writer.table(), vec![format!("g{number}")]);
        if writer.one_in(3) {
            let [key, x] = [(); 2].map(|()| writer.pick(&COLUMNS));
            source = format!(
                "(SELECT {key} AS id, count({x}) AS a, max({x}) + 1 AS b FROM {source} GROUP BY {key})"
            );
        } else if writer.one_in(2) {
            conjuncts.push(writer.filter(&alias));
        }
        for _ in 0..number.min(1 + usize::from(writer.one_in(5))) {
            let key =
                if writer.one_in(2) { format!("{}.id", alias[0]) } else { writer.column(&alias) };
            conjuncts.push(format!("{} = {key}", writer.column(&scope)));
        }
        from.push(format!("{source} {}", alias[0]));
        scope.extend(alias);
    }
    if writer.one_in(3) {
        let tables = writer.rng.usize(1..=2);
        let (body, inner) = writer.body(tables);
        conjuncts.push(format!(
            "{} IN (SELECT {} {body})",
            writer.column(&scope),
            writer.column(&inner)
        ));
    }
    let mut groups = vec![writer.column(&scope), writer.column(&scope)];
    groups.dedup();
    let (groups, read) = (groups.join(", "), vec![scope[writer.rng.usize(..scope.len())].clone()]);
    // DataFusion widens a sum of decimals that stands beside a distinct count.
    let rare = writer.pick(&["DISTINCT", "DECIMAL", "DECIMAL"]);
    let calls = (0..writer.rng.usize(..4)).map(|number| {
        let call = match writer.pick(&["count", "sum", "min", "max", "avg", "*", rare, rare]) {
            "*" => "count(*)".into(),
            "DISTINCT" => format!("count(DISTINCT {})", writer.column(&read)),
            "DECIMAL" => format!("sum(CAST({} AS DECIMAL(22, 2)))", writer.column(&read)),
            function => format!("{function}({})", writer.value(&read)),
        };
        format!(", {call} AS c{number}")
    });
    let (calls, from, conjuncts) =
        (calls.collect::<String>(), from.join(", "), conjuncts.join(" AND "));
    format!("SELECT {groups}{calls} FROM {from} WHERE {conjuncts} GROUP BY {groups}")
}

/// The aliases that an expression may use.
type Scope = Vec<String>;

struct Writer<'a> {
    rng: &'a mut Rng,
    aliases: usize,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    /// `FROM … WHERE …` over this many tables, those of its subqueries included.
    fn body(&mut self, tables: usize) -> (String, Scope) {
        let mut spare = if self.one_in(2) { self.rng.usize(..tables).min(3) } else { 0 };
        let (mut conjuncts, mut main) = (Vec::new(), tables - spare);
        let (mut from, mut scope) = (Vec::new(), Scope::new());
        while main > 0 {
            let size = if self.one_in(3) { self.rng.usize(1..=main) } else { main };
            let (item, names) = self.joined(size);
            if !scope.is_empty() {
                conjuncts.push(self.condition(&scope, &names));
            }
            from.push(item);
            scope.extend(names);
            main -= size;
        }
        while spare > 0 {
            let size = self.rng.usize(1..=spare);
            conjuncts.push(self.subquery(&scope, size));
            spare -= size;
        }
        while self.one_in(3) {
            conjuncts.push(self.filter(&scope));
        }
        self.rng.shuffle(&mut conjuncts);
        let clause = if conjuncts.is_empty() { "" } else { " WHERE " };
        (format!("FROM {}{clause}{}", from.join(", "), conjuncts.join(" AND ")), scope)
    }

    /// A tree of joins.
    fn joined(&mut self, tables: usize) -> (String, Scope) {
        if tables == 1 || self.one_in(7) {
            let derived = tables > 1 || self.one_in(8);
            let source = if derived { self.derived(tables) } else { self.table() };
            self.aliases += 1;
            let alias = format!("r{}", self.aliases);
            return (format!("{source} {alias}"), vec![alias]);
        }
        let size = self.rng.usize(1..tables);
        let ((left, outer), (right, inner)) = (self.joined(size), self.joined(tables - size));
        let kind = match self.rng.u8(..20) {
            0..7 => "INNER",
            7..12 => "LEFT",
            12..14 => "RIGHT",
            14..16 => "FULL",
            16 => "CROSS",
            _ => self.pick(&["LEFT SEMI", "LEFT ANTI", "RIGHT SEMI", "RIGHT ANTI"]),
        };
        let on = match kind {
            "CROSS" => String::new(),
            _ => format!(" ON {}", self.condition(&outer, &inner)),
        };
        let scope = match kind {
            "LEFT SEMI" | "LEFT ANTI" => outer,
            "RIGHT SEMI" | "RIGHT ANTI" => inner,
            _ => [outer, inner].concat(),
        };
        (format!("({left} {kind} JOIN {right}{on})"), scope)
    }

    fn table(&mut self) -> String {
        format!("t{}", self.rng.usize(..TABLES))
    }

    /// A subquery in `FROM`.
    fn derived(&mut self, tables: usize) -> String {
        if tables > 1 && self.one_in(4) {
            let size = self.rng.usize(1..tables);
            let operator = self.pick(&["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"]);
            return format!("({} {operator} {})", self.derived(size), self.derived(tables - size));
        }
        let (body, scope) = self.body(tables);
        let (key, [x, y, z]) = (self.column(&scope), [(); 3].map(|()| self.value(&scope)));
        let plain = format!("{x} AS id, {y} AS a, {z} AS b {body}");
        let grouped = format!("{key} AS id, count({y}) AS a, max({z}) AS b {body}");
        match self.rng.u8(..12) {
            0 => format!("(SELECT DISTINCT {plain})"),
            1 => format!("(SELECT {plain} ORDER BY 1, 2, 3 LIMIT 4 OFFSET {})", self.rng.u8(..2)),
            2 | 3 => format!("(SELECT {grouped} GROUP BY {key})"),
            4 => format!("(SELECT {grouped} GROUP BY ROLLUP ({key}))"),
            5 => format!("(SELECT count(*) AS id, min({y}) AS a, max({z}) AS b {body})"),
            6 => format!(
                "(SELECT {key} AS id, {y} AS a, max({z}) OVER (PARTITION BY {key}) AS b {body})"
            ),
            7 => format!("(SELECT {x} AS id, 1 AS a, {z} AS b {body})"),
            _ => format!("(SELECT {plain})"),
        }
    }

    /// A conjunct with a subquery over this many tables.
    fn subquery(&mut self, outer: &Scope, tables: usize) -> String {
        let (body, inner) = self.body(tables);
        let and = if ends_in_where(&body) { "AND" } else { "WHERE" };
        let (ours, theirs) = (self.column(outer), self.column(&inner));
        let correlated = format!("{body} {and} {}", self.condition(outer, &inner));
        let equated = format!("{body} {and} {} = {}", self.column(outer), self.column(&inner));
        let aggregate = self.pick(&["min", "max", "count"]);
        let test = self.pick(&["=", "<", ">="]);
        let conjunct = match self.rng.u8(..10) {
            0 | 1 => format!("EXISTS (SELECT 1 {correlated})"),
            2 | 3 => format!("NOT EXISTS (SELECT 1 {correlated})"),
            4 => format!("{ours} IN (SELECT {theirs} {body})"),
            5 => format!("{ours} IN (SELECT {theirs} {correlated})"),
            6 => format!("{ours} NOT IN (SELECT {theirs} {body})"),
            7 => format!("{ours} {test} (SELECT {aggregate}({theirs}) {body})"),
            8 => format!("{ours} {test} (SELECT {aggregate}({theirs}) {equated})"),
            _ => format!("{ours} {test} ANY (SELECT {theirs} {body})"),
        };
        // Under an OR, a subquery becomes a mark join.
        if self.one_in(4) { format!("({conjunct} OR {})", self.filter(outer)) } else { conjunct }
    }

    /// A condition between two sides.
    fn condition(&mut self, left: &Scope, right: &Scope) -> String {
        let (x, y) = (self.value(left), self.value(right));
        let either = [left.clone(), right.clone()].concat();
        match self.rng.u8(..20) {
            0..10 => format!("{x} = {y}"),
            10 | 11 => format!("({x} IS NOT DISTINCT FROM {y})"),
            12 => format!("{x} {} {y}", self.pick(&["<", "<=", "<>"])),
            13 => format!("{x} + {} = {y}", self.column(&either)),
            14 => format!("({x} = {y} OR {})", self.filter(&either)),
            15 | 16 => format!("{x} = {y} AND {}", self.filter(&either)),
            17 => self.filter(&either),
            _ => format!("{} AND {}", self.condition(left, right), self.condition(left, right)),
        }
    }

    fn filter(&mut self, scope: &Scope) -> String {
        let (x, constant) = (self.value(scope), self.rng.u8(..4));
        match self.rng.u8(..10) {
            0 => format!("{x} IS NULL"),
            1 => format!("{x} IS NOT NULL"),
            2 => format!("{x} = {constant}"),
            3 => format!("{x} {} (0, 1, 3, 5)", self.pick(&["IN", "NOT IN"])),
            4 => format!("({x} = {}) IS NOT TRUE", self.column(scope)),
            5 => format!("{x} = {}", self.column(scope)),
            6 => {
                let [p, q] = [(); 2].map(|()| self.filter(scope));
                format!("(({p} AND {x} > {constant}) OR ({x} = 0 AND {q}))")
            }
            _ => format!("{x} {} {constant}", self.pick(&["<=", ">=", "<>"])),
        }
    }

    fn value(&mut self, scope: &Scope) -> String {
        let column = self.column(scope);
        match self.rng.u8(..12) {
            0 => format!("CASE WHEN {column} IS NULL THEN {} ELSE {column} END", self.rng.u8(..3)),
            1 => format!("({column} + 1)"),
            _ => column,
        }
    }

    fn column(&mut self, scope: &Scope) -> String {
        format!("{}.{}", scope[self.rng.usize(..scope.len())], self.pick(&COLUMNS))
    }
}

/// Whether a `FROM` clause is followed by a `WHERE` of its own, outside all parentheses.
fn ends_in_where(body: &str) -> bool {
    let depth = |text: &str| text.matches('(').count() - text.matches(')').count();
    body.match_indices(" WHERE ").any(|(at, _)| depth(&body[..at]) == 0)
}
