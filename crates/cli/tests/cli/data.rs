//! `--data DIR`.

use insta::assert_snapshot;

use crate::Folder;

fn csv(content: impl AsRef<[u8]>) -> Folder {
    Folder::new().with("data/t.csv", content).with("q.sql", "SELECT * FROM t")
}

/// A folder in which `copies` have run.
fn written(copies: &str) -> Folder {
    let folder = Folder::new().with("make.sql", copies);
    folder.ok("run make.sql");
    folder
}

#[test]
fn csv_as_spreadsheets_save_it_reads_like_the_clean_file() {
    for content in [
        "id,name,ok\n1,\"a, b\",true\n2,,false\n",
        "\u{feff}Id,Name,OK\r\n1,\"a, b\",TRUE\r\n2,,FALSE",
        "id;name;ok\r1;a, b;true\r2;;false\r",
        "id\tname\tok\n1\ta, b\ttrue\n2\t\tfalse\n",
        "sep=;\nid;name;ok\n1;a, b;true\n2;;false\n",
        "\"id\",\"name\",\"ok\"\n\"1\",\"a, b\",\"true\"\n\"2\",\"\",\"false\"\n",
        "\nid ,name ,ok ,\n 1,\"a, b\", true,\n,,,\n  \n2,,false,\n,,,\n\n",
    ] {
        let rows = csv(content).rows("SELECT id, name, ok FROM t");
        assert_eq!(rows, r#"[[1,"a, b",true],[2,null,false]]"#, "{content:?}");
    }
}

#[test]
fn a_csv_column_s_type_holds_every_value_in_it() {
    let content = format!(
        "n,zip,at,note\n{}1.5,01234,2024-01-31 10:30:00,\"two\nlines\"\n",
        "1,90210,2024-01-01,x\n".repeat(2000)
    );
    let rows = csv(content).rows("SELECT sum(n), min(zip), max(at), min(note) FROM t");
    assert_eq!(rows, r#"[[2001.5,"01234","2024-01-31T10:30:00","two\nlines"]]"#);
}

#[test]
fn numbers_and_dates_in_a_local_form_stay_text_with_a_warning() {
    let folder =
        csv("price;day;weight;name\n1,5;31/01/2024;2;a\n2;01/02/2024;#N/A;b\n3;02/02/2024;4;3\n");
    let output = folder.output("run --data data q.sql");
    assert!(output.status.success());
    assert_snapshot!(String::from_utf8(output.stderr).unwrap(), @r##"
    warning: data/t.csv:2: column "price" is read as text because of "1,5"; write numbers like 1234.5
    warning: data/t.csv:2: column "day" is read as text because of "31/01/2024"; write dates like 2024-01-31
    warning: data/t.csv:3: column "weight" is read as text because of "#N/A"; leave the cell empty if it has no value
    "##);
}

#[test]
fn csv_that_cannot_be_read_for_certain_is_refused_with_the_cause() {
    let contents: [&[u8]; 7] = [
        b"",
        b"Sales in May\n\nid,name\n1,a\n",
        b"Sales in May,\nid,name\n1,a\n",
        b"id,name\r\n1,a\r\n2\r\n",
        b"id,name\n1,\"a\n2,b\n",
        b"id,id\n1,2\n",
        b"id,name\n1,Zo\xeb\n",
    ];
    assert_snapshot!(contents.map(|content| csv(content).error("run --data data q.sql")).join("\n"), @r#"
    data/t.csv: the file is empty; its first line should name the columns
    data/t.csv:3: the header has 1 cell(s) and this row has 2; the first line must name the columns, and a cell that holds ',' needs quotes
    data/t.csv: a column has values but no name; the first line must name every column
    data/t.csv:3: the header has 2 cell(s) and this row has 1; the first line must name the columns, and a cell that holds ',' needs quotes
    data/t.csv:2: a quote opens in this row and never closes
    data/t.csv:1: two columns are named "id"; rename one
    data/t.csv: the file is not UTF-8 text; save it with the encoding UTF-8
    "#);
}

#[test]
fn a_file_without_rows_fits_any_query() {
    let sql = "SELECT count(*), sum(n * 2), max(name) FROM t JOIN (VALUES (1)) v(id) ON n = id WHERE name LIKE 'a%'";
    assert_eq!(csv("n,name\n").rows(sql), "[[0,null,null]]");
}

#[test]
fn a_broken_file_fails_only_the_queries_that_use_it() {
    let folder = csv("bad\n1\n").with("data/bad.parquet", "not Parquet");
    assert_eq!(folder.rows("SELECT bad FROM t"), "[[1]]");
    let error = folder.with("q.sql", "SELECT * FROM bad").error("run --data data q.sql");
    assert!(error.starts_with("data/bad.parquet: "), "{error}");
}

#[test]
fn mixed_case_names_answer_in_any_case_and_in_quotes() {
    let folder =
        written(r#"COPY (SELECT 1 AS "PostId", 'x' AS "Tag") TO 'data/postLinks.parquet'"#)
            .with("data/Posts.CSV", "Id,View Count\n1,7\n");
    for sql in [
        r#"SELECT TAG, "view count" FROM POSTLINKS, POSTS WHERE POSTID = ID"#,
        r#"SELECT l."Tag", "View Count" FROM "postLinks" l, "Posts" WHERE "PostId" = "Id""#,
    ] {
        assert_eq!(folder.rows(sql), r#"[["x",7]]"#);
    }
}

#[test]
fn a_folder_is_one_table_without_its_hidden_files() {
    let folder = written("COPY (SELECT 1 AS n) TO 'data/p/a.parquet'; COPY (SELECT 2 AS n) TO 'data/p/deep/er/b.parquet'")
        .with("data/p/_SUCCESS", "")
        .with("data/p/._a.parquet", "junk")
        .with("data/c/[1].csv", "n\n10\n")
        .with("data/c/2.csv", "N\n20\n")
        .with("data/notes/read.me", "no table");
    assert_eq!(folder.rows("SELECT sum(p.n), sum(c.n) FROM p, c"), "[[6,60]]");
}

#[test]
fn folders_named_key_equals_value_are_typed_columns() {
    let folder = written(
        "COPY (SELECT 1 AS n) TO 'data/p/Year=2023/day=2023-05-01/a.parquet';
         COPY (SELECT 2 AS n) TO 'data/p/Year=999/day=__HIVE_DEFAULT_PARTITION__/a.parquet'",
    )
    .with("data/p/Year=999/day=__HIVE_DEFAULT_PARTITION__/.a.parquet", "junk")
    .with("data/c/city=New%20York/a.csv", "n;m\n1;5\n")
    .with("data/c/city=Oslo/a.csv", "n;m\n2;6\n");
    let rows = folder.rows("SELECT year, day, city, m FROM p JOIN c USING (n) ORDER BY year");
    assert_eq!(rows, r#"[[999,null,"Oslo",6],[2023,"2023-05-01","New York",5]]"#);
}

#[test]
fn files_that_do_not_make_one_table_are_refused() {
    let errors = [
        [("data/t/a.csv", "x,y\n1,2\n"), ("data/t/b.csv", "y,x\n1,2\n")],
        [("data/t/k=1/a.csv", "x\n1\n"), ("data/t/b.csv", "x\n1\n")],
        [("data/t/a.csv", "x\n1\n"), ("data/t/b.parquet", "")],
    ]
    .map(|[a, b]| Folder::new().with(a.0, a.1).with(b.0, b.1).error("analyze data"));
    assert_snapshot!(errors.join("\n"), @r#"
    data/t/b.csv:1: the header is not that of the table's other files: x, y
    data/t/b.csv: each file of this table must be in k=VALUE/
    data/t/b.parquet: a table's files must all end like data/t/a.csv
    "#);
    let twice = csv("x\n").with("data/t/a.csv", "x\n").error("analyze data");
    assert!(twice.ends_with("is table \"t\" too; rename one of them"), "{twice}");
}

#[test]
fn a_partitioned_csv_table_reads_like_a_flat_one() {
    let folder = Folder::new()
        .with("data/t/zip=01234/month=01/a.csv", "sep=;\na;n\n x ;1\n;\n")
        .with("data/t/zip=90210/month=12/a.csv", "\u{feff}a,n\r\ny,2\r\n");
    let rows = folder.rows("SELECT * FROM t ORDER BY n");
    assert_eq!(rows, r#"[["x",1,"01234",1],["y",2,"90210",12]]"#);
}

#[test]
fn no_value_is_changed_to_fit_a_type() {
    for (cells, rows) in [
        ("1\n\"\"\n", "[[1],[null]]"),
        (" \"a b\"\n", r#"[["a b"]]"#),
        ("9007199254740993\n1\n", "[[9007199254740993],[1]]"),
        ("2024-01-02 00:30:00+02:00\n", r#"[["2024-01-01T22:30:00Z"]]"#),
    ] {
        assert_eq!(csv(format!("x\n{cells}")).rows("SELECT x FROM t"), rows);
    }
    for cells in ["9007199254740993\n1.5", "2024-01-02 00:30:00+02:00\n2024-01-02 00:30:00", "01.5"]
    {
        let output = csv(format!("x\n{cells}")).output("run --data data --format csv q.sql");
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("x\n{cells}\n"));
        assert!(String::from_utf8(output.stderr).unwrap().contains("is read as text"), "{cells}");
    }
}

#[test]
fn a_stray_quote_does_not_make_one_row_of_many() {
    let error = csv("id,size\n1,\"5 inch\n2,b\n3,\"c\"\n").error("run --data data q.sql");
    assert_eq!(error, "data/t.csv:2: a quote opens in this row and never closes");
}

#[test]
fn a_quoted_name_that_is_found_keeps_its_case() {
    let folder = csv("Total\n1\n").with("data/u.csv", "A,a\n1,2\n").with("data/v.csv", "A\n3\n");
    assert_eq!(folder.rows(r#"SELECT u."A" FROM u, v"#), "[[1]]");
    let folder = folder.with("q.sql", r#"SELECT sum(total) AS "Total" FROM t"#);
    assert_eq!(folder.json("run --data data q.sql")[0]["columns"][0], "Total");
}

#[test]
fn a_csv_table_follows_its_file_and_takes_no_writes() {
    let sql = "SELECT n FROM t; COPY (SELECT 22 AS n) TO 'data/t.csv'; SELECT n FROM t";
    assert_eq!(csv("n\n1\n").rows(sql), "[[22]]");
    let error =
        csv("n\n1\n").with("q.sql", "INSERT INTO t VALUES (2)").error("run --data data q.sql");
    assert!(error.contains("cannot change a CSV table"), "{error}");
}
