//! Opens pages in headless Chromium, with `visit.js` appended to play the reader.

use std::fs;
use std::path::Path;
use std::process::Command;

use mocona::Config;
use mocona::relational::{Comparison, Query, Table};
use serde_json::Value;

use crate::{Data, exact, items, shop, snowflake, traced};

/// What the reader saw. Anything else on the console fails the test.
fn visit(name: &str, html: &str) -> Value {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("trace");
    let (profile, file) = (folder.join(name), folder.join(format!("{name}.visit.html")));
    fs::create_dir_all(&profile).unwrap();
    fs::write(folder.join(format!("{name}.html")), html).unwrap();
    fs::write(&file, format!("{html}<script>{}</script>", include_str!("visit.js"))).unwrap();

    let browser = std::env::var("MOCONA_BROWSER").expect("set MOCONA_BROWSER=chromium");
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let output = Command::new(&browser)
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(["--window-size=1400,900", "--enable-logging=stderr", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.display()))
        .arg(&file)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {browser}: {error}"));
    let log = String::from_utf8_lossy(&output.stderr);
    let console: Vec<_> = log.lines().filter(|line| line.contains(":CONSOLE")).collect();
    let [only] = console[..] else { panic!("the console should have the report alone:\n{log}") };
    let report = only.split_once("\"report ").and_then(|(_, rest)| rest.rsplit_once("\", source"));
    serde_json::from_str(report.unwrap_or_else(|| panic!("{only}")).0).unwrap()
}

fn assert_join_leads_to_what_it_beat(seen: &Value, tables: usize) {
    assert_eq!(items(&seen["joins"]).count(), tables - 1);
    for join in items(&seen["joins"]) {
        assert_eq!(join["won"], join["clicked"]);
    }
    // The top join comes last. A tree of tables can be split at each of its edges.
    assert!(seen["joins"][tables - 2]["beaten"].as_u64() >= Some(tables as u64 - 2), "{seen}");
    assert!(seen["pruned"].as_str().unwrap().contains("limit"), "{seen}");
    assert_eq!(seen["opened"], seen["followed"]);
    assert_eq!(seen["tabs"], serde_json::json!(["plan", "hep", "memo", "rules", "timeline"]));
    assert_eq!(seen["painted"], true);
}

#[test]
#[cfg_attr(not(browser), ignore = "set MOCONA_BROWSER")]
fn a_join_of_four_tables_leads_to_what_it_beat() {
    let html = traced("revenue.sql", &exact(), shop(), &Config::default()).1;
    assert_join_leads_to_what_it_beat(&visit("four", &html), 4);
}

#[test]
#[cfg_attr(not(browser), ignore = "set MOCONA_BROWSER")]
fn the_page_for_seventeen_tables_is_small_and_opens_at_once() {
    let html = traced("snowflake.sql", &exact(), snowflake(17, 9, 3), &Config::with_threads(2)).1;
    let seen = visit("seventeen", &html);
    println!("{} bytes, opened in {} ms", html.len(), seen["opened_ms"]);
    assert_join_leads_to_what_it_beat(&seen, 17);
    assert!(html.len() < 5_000_000 && seen["opened_ms"].as_f64().unwrap() < 2000.0);
}

const ODD_NAME: &str = r#"</script><script>console.log("it's {data}")</script><!--<img src=x>"#;

fn odd_page() -> String {
    let table = Table::new(ODD_NAME, 100.0).key("id").column("flag", 2.0);
    let (id, flag) = (format!("{ODD_NAME}.id"), format!("{ODD_NAME}.flag"));
    let query = Query::scan("a", table.clone())
        .join(ODD_NAME, table.clone(), [("a.id", &*id)])
        .join("b", table, [("a.flag", "b.id")])
        .filter(&flag, Comparison::Eq, ODD_NAME);
    traced(ODD_NAME, &exact(), query, &Config::default()).1
}

#[test]
fn markup_in_a_name_stays_inside_the_data() {
    let html = odd_page();
    assert_eq!((html.matches("<script").count(), html.matches("<!--").count()), (2, 0));
    let data = Data::of(&html);
    assert!(data.groups().any(|group| data.text(&group["name"]) == ODD_NAME));
}

#[test]
#[cfg_attr(not(browser), ignore = "set MOCONA_BROWSER")]
fn markup_in_a_name_shows_as_text() {
    let seen = visit("markup", &odd_page());
    assert_eq!((&seen["title"], &seen["embedded"]), (&ODD_NAME.into(), &0.into()));
}
