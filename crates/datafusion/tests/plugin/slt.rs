//! A reader for the part of the sqllogictest format that the public workloads use.

use md5::{Digest, Md5};

use crate::support::{Session, Storage, agree, store};

/// Runs a file's statements, moves its tables to `storage`, and checks every `step`th query.
/// Returns how many queries it checked.
pub async fn check(session: &Session, text: &str, storage: Storage, step: usize) -> usize {
    check_beside(session, session, text, storage, step).await
}

/// Like [`check`], with the statements run by another session over the same `tables`.
pub async fn check_beside(
    tables: &Session,
    session: &Session,
    text: &str,
    storage: Storage,
    step: usize,
) -> usize {
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let records = lines.split(|line| line.is_empty()).filter_map(<[_]>::split_first);
    let (queries, statements): (Vec<_>, Vec<_>) =
        records.partition(|(head, _)| head.starts_with("query"));
    for (_, sql) in statements {
        tables.run(&sql.join("\n")).await;
    }
    let _files = store(&tables.context, storage).await;
    for (head, body) in queries.iter().step_by(step) {
        let divider = body.iter().position(|line| *line == "----").unwrap();
        let sql = body[..divider].join("\n");
        let actual = layout(session.run(&sql).await, head, &body[divider + 1..]);
        let expected = body[divider + 1..].join("\n");
        let (ours, theirs) = (actual.split_whitespace(), expected.split_whitespace());
        assert!(
            ours.clone().count() == theirs.clone().count()
                && ours.zip(theirs).all(|(a, b)| agree(a, b)),
            "on {storage:?}\n{sql}\ngave\n{actual}\nand not\n{expected}"
        );
    }
    queries.len().div_ceil(step)
}

/// Writes rows in the form that the expected answer has.
fn layout(mut rows: Vec<Vec<String>>, head: &str, expected: &[&str]) -> String {
    if head.contains("valuesort") {
        rows = rows.into_iter().flatten().map(|value| vec![value]).collect();
    }
    if head.contains("sort") {
        rows.sort();
    }
    let text: String = rows.iter().map(|row| row.join(" ") + "\n").collect();
    if !expected.iter().any(|line| line.contains("values hashing to")) {
        return text;
    }
    let hash: String = Md5::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{} values hashing to {hash}", rows.len())
}
