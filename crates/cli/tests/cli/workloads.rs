//! The public workloads.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Folder;

fn workload(name: &str) -> PathBuf {
    Path::new(option_env!("MOCONA_SHARED").unwrap_or_default()).join("workloads").join(name)
}

fn plan(name: &str, options: &str) -> Vec<Value> {
    let folder = workload(name);
    let mut queries: Vec<_> =
        folder.join("queries").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    queries.sort();
    let mut command = Folder::new()
        .command(&format!("plan --schema schema.sql --stats stats.json --format json {options}"));
    let output = command.current_dir(folder).args(queries).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
fn job_is_planned_exactly_and_the_same_at_every_thread_count_and_without_pruning() {
    let first = plan("job", "--threads 1");
    assert_eq!(first.len(), 113);
    assert!(first.iter().all(|line| line["exact"] == true));
    std::thread::scope(|scope| {
        for options in
            ["--threads 2", "--threads 3", "--threads 8", "--threads 32", "--pruning off"]
        {
            let first = &first;
            scope.spawn(move || {
                let others = plan("job", options);
                assert_eq!(others.len(), first.len());
                for (a, b) in first.iter().zip(others) {
                    for field in ["exact", "cost", "plan"] {
                        assert_eq!(a[field], b[field], "{field} of {} with {options}", a["query"]);
                    }
                }
            });
        }
    });
}

#[test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
fn every_tpc_query_is_planned_from_its_schema_and_statistics() {
    assert_eq!(plan("tpch", "").len(), 22);
    // Four of the 99 files hold two queries.
    assert_eq!(plan("tpcds", "").len(), 103);
}

/// The median and the 95th percentile of the factor by which estimates miss on `stats-exchange`.
fn q_errors(analyzed: bool) -> (f64, f64) {
    let joins = std::fs::read_to_string(workload("stats-exchange/joins.tsv")).unwrap();
    let (truths, queries): (Vec<_>, Vec<_>) =
        joins.lines().skip(1).filter_map(|line| line.split_once('\t')).unzip();
    let folder = Folder::new().with("q.sql", queries.join(";\n"));
    let data = workload("stats-exchange/data");
    let mut command = folder.command("plan q.sql --format json");
    command.arg("--data").arg(&data);
    if analyzed {
        folder.write("stats.json", folder.command("analyze").arg(&data).output().unwrap().stdout);
        command.args(["--stats", "stats.json"]);
    }
    let output = command.output().unwrap();
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let error = |(line, truth): (Result<Value, _>, &str)| {
        let ratio = line.unwrap()["rows"].as_f64().unwrap().max(1.0)
            / truth.parse::<f64>().unwrap().max(1.0);
        ratio.max(1.0 / ratio)
    };
    let mut errors: Vec<f64> = lines.zip(truths).map(error).collect();
    assert_eq!(errors.len(), 163, "{}", String::from_utf8_lossy(&output.stderr));
    errors.sort_by(f64::total_cmp);
    let percentile = |share: f64| errors[(share * errors.len() as f64).ceil() as usize - 1];
    let (median, tail) = (percentile(0.5), percentile(0.95));
    println!(
        "analyzed: {analyzed}, median {median:.2}, 95th percentile {tail:.2}, worst {:.1}",
        percentile(1.0)
    );
    (median, tail)
}

#[test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
fn estimates_of_skewed_joins_are_close_with_and_without_analyze() {
    for (analyzed, most) in [(true, (1.2, 5.0)), (false, (1.65, 11.3))] {
        let (median, tail) = q_errors(analyzed);
        assert!(median < most.0 && tail < most.1);
    }
}
