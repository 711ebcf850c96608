use std::time::Duration;

use insta::assert_snapshot;
use mocona::relational::{COut, Planner, Relational};
use mocona::{Config, Pruning, Stop};
use serde_json::Value;

use crate::{Data, exact, items, shop, snowflake, traced};

/// Each operator of the plan leads to a goal on the page, of which it is the winner.
fn assert_plan_is_explained(data: &Data) {
    for line in items(&data.0["memo"]["plan"]["lines"]) {
        let group = data.groups().find(|group| group["id"] == line["goal"]["group"]).unwrap();
        let goal = items(&group["goals"]).find(|g| g["required"] == line["goal"]["required"]);
        let won = &goal.unwrap()["alternatives"][0];
        assert_eq!((&won["op"], &won["cost"]), (&line["op"], &line["cost"]));
        assert_eq!((&won["verdict"], &group["in_plan"]), (&"won".into(), &true.into()));
    }
}

fn alternatives(data: &Data) -> impl Iterator<Item = &Value> {
    let goals = data.groups().flat_map(|group| items(&group["goals"]));
    goals.flat_map(|goal| items(&goal["alternatives"]))
}

#[test]
fn a_join_shows_what_it_beat_and_what_pruned_the_rest() {
    let planner = Planner::new(Relational::default().with_cost(COut));
    let data = Data::of(&traced("", &planner, shop(), &Config::default()).1);
    let is_top_join = |group: &&Value| data.text(&group["kind"]) == "JoinGraph";
    let group = data.groups().find(is_top_join).unwrap();
    assert_eq!(data.text(&group["name"]), "customers, items, nations, orders");
    assert_snapshot!(data.alternatives(&group["goals"][0]), @r"
    won HashJoin orders.id = items.order build=left [customers, nations, orders | items] cost=244286
    pruned Join customers.id = orders.customer [customers, nations | items, orders] cost=1058571 limit=244286
    pruned Join customers.nation = nations.id [customers, items, orders | nations] cost=1242857 limit=244286
    ");
}

#[test]
fn a_finished_search_accounts_for_every_alternative_and_keeps_its_plan() {
    for seed in 0..18 {
        let pruning = [Pruning::Off, Pruning::Physical, Pruning::Logical][seed % 3];
        let config = Config { pruning, ..Config::with_threads(1 + seed % 2) };
        let query = snowflake(4 + seed / 2, 1 + seed % 4, seed as u64).order_by(["t1.id"]);
        let untraced = exact().plan(&query.clone().build().unwrap(), &config).unwrap();
        let (optimized, html) = traced("", &exact(), query, &config);
        assert_eq!(optimized.plan, untraced.plan);

        let data = Data::of(&html);
        assert_plan_is_explained(&data);
        for one in alternatives(&data) {
            let cost = |field| one[field].as_f64().unwrap_or(f64::INFINITY);
            assert!(cost("cost") >= cost("limit"), "seed {seed}: {one}");
            assert!(one["verdict"] != "open", "seed {seed}: {one}");
        }
    }
}

#[test]
fn a_hep_step_shows_only_what_it_touched() {
    let data = Data::of(&traced("", &exact(), shop(), &Config::default()).1);
    let side = |outline: &Value| -> String {
        let line = |line: &Value| {
            let indent = "  ".repeat(1 + line["depth"].as_u64().unwrap() as usize);
            let folded = if line["folded"] == true { " …" } else { "" };
            format!("{indent}{}{folded}\n", data.text(&line["op"]))
        };
        items(&outline["lines"]).map(line).collect()
    };
    let step = &data.0["steps"][0];
    let (rule, before, after) = (data.text(&step["rule"]), &step["before"], &step["after"]);
    assert_snapshot!(format!("{rule}\n{}becomes\n{}", side(before), side(after)), @r"
    merge-filters
      Filter orders.year = 1994
        Filter nations.region = 'Asia'
          Join customers.nation = nations.id …
    becomes
      Filter nations.region = 'Asia' AND orders.year = 1994
        Join customers.nation = nations.id …
    ");
    let results = items(&data.0["rules"]).filter(|rule| rule["phase"] == "Hep");
    let results: u64 = results.map(|rule| rule["results"].as_u64().unwrap()).sum();
    assert_eq!(results as usize, items(&data.0["steps"]).count());
}

#[test]
fn a_huge_search_keeps_the_groups_of_its_plan_and_counts_the_rest() {
    let config = Config { pruning: Pruning::Off, ..Config::default() };
    let (optimized, html) = traced("", &exact(), snowflake(15, 14, 1), &config);
    assert!(html.len() < 5 << 20, "{} bytes", html.len());
    let data = Data::of(&html);
    assert_plan_is_explained(&data);
    let (memo, thread) = (&data.0["memo"], &data.0["memo"]["threads"][0]);
    let groups = data.groups().count() as u64 + memo["groups_left_out"].as_u64().unwrap();
    assert!(data.groups().count() < 2000 && (1 << 14..=optimized.counts.groups).contains(&groups));
    assert!(items(&thread["spans"]).count() <= 6000 && thread["left_out"].as_u64() > Some(10_000));
}

#[test]
fn a_plan_of_hundreds_of_tables_has_all_its_groups_on_the_page() {
    let html = traced("", &Planner::default(), snowflake(300, 2, 1), &Config::default()).1;
    assert!(html.len() < 5 << 20, "{} bytes", html.len());
    assert_plan_is_explained(&Data::of(&html));
}

#[test]
fn a_search_that_was_cut_short_is_traced_too() {
    let config = Config { deadline: Some(Duration::from_millis(20)), ..Config::with_threads(2) };
    let (optimized, html) = traced("", &exact(), snowflake(60, 59, 1), &config);
    assert_eq!(optimized.stop, Stop::Deadline);
    assert_plan_is_explained(&Data::of(&html));
}
