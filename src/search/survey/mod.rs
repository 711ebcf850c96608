//! Reads the memo for a trace, once the search has ended.
//!
//! The search keeps no record of what it rejects, and needs none. Bounds only rise and limits only
//! fall, so what ruled out an alternative still does at the end. The survey lists the alternatives
//! again for the groups that it has room for, and by then it knows which groups matter.

mod alternatives;
mod index;

use std::collections::VecDeque;

use alternatives::{Found, Listing};
use index::{Index, Place};
use rustc_hash::FxHashSet;

use super::Search;
use super::timeline::Timeline;
use super::worker::Worker;
use crate::cost::Cost;
use crate::memo::{GoalId, GroupId, Memo, WinnerId};
use crate::model::{Model, Operator};
use crate::trace::Labels;
use crate::trace::page::{self, Line, Link, MOST_LINES, Outline, Survey, Texts, Verdict};

/// Beyond the plan's own, groups are added until the page has this many rows and inputs,
const MOST_ITEMS: usize = 15_000;
/// or this many alternatives have been looked at.
const MOST_WORK: usize = 1 << 22;
/// How many alternatives a goal shows at most, and how many a group's other lists.
const MOST_ALTERNATIVES: usize = 48;
const MOST_LISTED: usize = 16;

struct Surveyor<'a, 's, M: Model> {
    memo: &'s Memo<M>,
    worker: Worker<'s, M>,
    index: &'a Index<'s, M>,
    labels: &'a dyn Labels<M>,
    texts: &'a mut Texts,
    timelines: &'a [Timeline],
    /// The operators of the winning plan.
    plan: FxHashSet<WinnerId>,
    /// The results to show, nearest to the plan first, and all that were ever among them.
    queue: VecDeque<usize>,
    queued: FxHashSet<usize>,
    items: usize,
    work: usize,
}

impl<M: Model> Search<M> {
    pub(crate) fn survey(&self, labels: &dyn Labels<M>, texts: &mut Texts) -> Survey {
        let (memo, index) = (&self.memo, &Index::new(&self.memo));
        let mut timelines = self.timelines.get().map_or(vec![], |all| all.lock().split_off(0));
        timelines.sort_by_key(|timeline| timeline.worker);
        let (worker, timelines) = (Worker::new(self, 0), timelines.as_slice());
        let (plan, queue, queued, items, work) = Default::default();
        let mut surveyor = Surveyor {
            memo,
            worker,
            index,
            labels,
            texts,
            timelines,
            plan,
            queue,
            queued,
            items,
            work,
        };
        surveyor.enqueue(index.result(Place::Group(self.root)));
        let root = memo.best(self.root.goal()).and_then(|cheapest| {
            let goal = memo.goal_for(0, self.root, cheapest, &self.required);
            Some((goal, memo.goal(goal).best()?))
        });
        let plan = root.map(|root| surveyor.plan(root)).unwrap_or_default();
        let groups = surveyor.groups(root.is_some());
        let threads = timelines.iter().map(|timeline| surveyor.thread(timeline)).collect();
        Survey { plan, groups_left_out: index.results().count() - groups.len(), groups, threads }
    }
}

/// A cost in the model's units. One too large for those shows as the largest.
fn units(cost: Cost) -> f64 {
    cost.units().unwrap_or(if cost == Cost::INFINITE { f64::INFINITY } else { f64::MAX })
}

impl<M: Model> Surveyor<'_, '_, M> {
    fn enqueue(&mut self, result: Option<usize>) {
        self.queue.extend(result.filter(|&result| self.queued.insert(result)));
    }

    fn link(&mut self, place: Place, required: &M::Props) -> Link {
        let name = self.texts.add(self.index.name(place, self.labels));
        let required = (*required != M::Props::default())
            .then(|| self.texts.add(self.labels.properties(required)));
        Link { group: self.index.result(place), name, required }
    }

    fn link_goal(&mut self, goal: GoalId) -> Link {
        let (group, required) = self.memo.parts(goal);
        self.link(Place::Group(group), &required)
    }

    /// Outlines the winning plan, and queues all its groups.
    fn plan(&mut self, root: (GoalId, WinnerId)) -> Outline {
        let (memo, index) = (self.memo, self.index);
        let inputs = |id| memo.winner(id).inputs.iter().map(|&input| (index.goal_of(input), input));
        let mut stack = vec![root];
        while let Some((goal, id)) = stack.pop() {
            if self.plan.insert(id) {
                self.enqueue(index.result(Place::Group(memo.parts(goal).0)));
                stack.extend(inputs(id).rev());
            }
        }
        Outline::of(root, MOST_LINES, |(goal, id)| {
            let (winner, goal) = (memo.winner(id), Some(self.link_goal(goal)));
            let (rows, cost) = (self.labels.rows(&winner.estimate), Some(units(winner.cost)));
            let op = self.texts.add(self.labels.operator(&winner.op));
            (Line { rows, cost, goal, ..Line::new(op) }, inputs(id))
        })
    }

    /// The queued groups, and then as many others as there is room for.
    fn groups(&mut self, has_plan: bool) -> Vec<page::Group> {
        let (mut groups, mut rest, first) = (Vec::new(), self.index.results(), self.queue.len());
        let most = (MOST_ITEMS / 4 / first).clamp(4, MOST_ALTERNATIVES);
        while groups.len() < first || (self.items < MOST_ITEMS && self.work < MOST_WORK) {
            if let Some(result) = self.queue.pop_front() {
                let in_plan = has_plan && groups.len() < first;
                let most = if groups.len() < first { most } else { most.min(MOST_LISTED) };
                groups.push(self.group(result, in_plan, most));
            } else if let result @ Some(_) = rest.next() {
                self.enqueue(result);
            } else {
                break;
            }
        }
        groups
    }

    fn group(&mut self, id: usize, in_plan: bool, most: usize) -> page::Group {
        let (memo, index, rules) = (self.memo, self.index, self.worker.rules);
        let mut by_required: Vec<(M::Props, Vec<GoalId>)> = Vec::new();
        for goal in index.goals(id) {
            let required = memo.parts(goal).1;
            match by_required.iter_mut().find(|entry| entry.0 == required) {
                Some(entry) => entry.1.push(goal),
                None => by_required.push((required, vec![goal])),
            }
        }
        by_required.sort_by_key(|(required, goals)| {
            let in_plan = self.winner(goals).is_some_and(|winner| self.plan.contains(&winner));
            (*required != M::Props::default(), !in_plan)
        });

        let groups = || index.goals(id).map(|goal| memo.find(memo.parts(goal).0));
        let group = groups().min_by_key(|&group| memo.listed(group).is_none());
        let group = group.expect("a result has a goal");
        let owner = memo.key_of(group).map_or(group, |keyed| index.origin(keyed.space).group);
        let kind = memo.members(owner).next().map(|expr| format!("{:?}", expr.op.kind()));
        let expressions = memo.members(group).take(MOST_LISTED).map(|expr| page::Expression {
            op: self.texts.add(self.labels.operator(&expr.op)),
            inputs: expr.input_groups().map(|input| self.link_goal(input.goal())).collect(),
            unexplored: !rules.of(expr.op.kind()).rewrites.rules.is_empty()
                && !expr.explored.load(std::sync::atomic::Ordering::SeqCst),
        });
        let expressions: Vec<_> = expressions.collect();
        self.items += expressions.iter().map(|expr| 1 + expr.inputs.len()).sum::<usize>();
        page::Group {
            id,
            name: self.link_goal(group.goal()).name,
            kind: self.texts.add(kind.unwrap_or_default().trim_matches('"').into()),
            in_plan,
            expressions_left_out: memo.members(group).count() - expressions.len(),
            expressions,
            goals: by_required
                .iter()
                .take(MOST_LISTED)
                .map(|(_, all)| self.goal(all, most))
                .collect(),
            goals_left_out: by_required.len().saturating_sub(MOST_LISTED),
        }
    }

    /// The best plan of any of these goals, or the one that the winning plan has.
    fn winner(&self, goals: &[GoalId]) -> Option<WinnerId> {
        let winners = goals.iter().filter_map(|&goal| self.memo.goal(goal).best());
        winners.min_by_key(|id| (!self.plan.contains(id), self.memo.winner(*id).cost))
    }

    fn searched(&mut self, goal: GoalId, group: GroupId, limit: Option<Cost>) -> page::Searched {
        let space = self.memo.key_of(group).map(|keyed| {
            let index::Origin { position, count, .. } = self.index.origin(keyed.space);
            let rule = self.worker.rules.rules[self.memo.space(keyed.space).rule].name();
            self.texts.add(format!("{rule}, space {} of {count}", position + 1))
        });
        let best = self.memo.best(goal).map(|best| best.cost);
        let cost = units(best.unwrap_or(self.memo.goal(goal).bound()));
        page::Searched { space, cost, solved: best.is_some(), limit: limit.map(units) }
    }

    /// Goals for the same result and properties, as one.
    fn goal(&mut self, goals: &[GoalId], most: usize) -> page::Goal {
        let (memo, index) = (self.memo, self.index);
        let (mut found, mut searches, mut left_out, mut uncounted) = (vec![], vec![], 0, false);
        for &goal in goals {
            let asked =
                self.timelines.iter().filter_map(|one| one.limits.get(&goal).copied()).max();
            let Some(limit) = memo.best(goal).map(|best| best.cost).or(asked) else { continue };
            searches.push(self.searched(goal, memo.parts(goal).0, asked));
            let listing = Listing::of(&mut self.worker, index, goal, limit, most);
            self.work += listing.found.len() + listing.passed_over;
            // Spaces overlap, so the largest count is the one that is sure.
            (left_out, uncounted) =
                (left_out.max(listing.passed_over), uncounted | listing.uncounted);
            found.extend(listing.found);
        }
        found.sort_by_key(|one| (one.cost(), !one.has_plan()));

        let winner = self.winner(goals);
        if let Some(winner) = winner {
            let mut won = Listing::winner(&self.worker, index, winner);
            let plans = |one: &Found<M>| one.inputs.iter().map(|at| at.plan).collect::<Vec<_>>();
            let is_it = |one: &Found<M>| {
                one.op == won.op && one.own == won.own && plans(one) == plans(&won)
            };
            won.rule = found.iter().position(is_it).and_then(|at| found.remove(at).rule);
            found.insert(0, won);
        }
        let (mut alternatives, mut seen) = (Vec::new(), FxHashSet::default());
        for one in &found {
            let inputs =
                one.inputs.iter().map(|at| (index.identity(at.place), at.required.clone()));
            if !seen.insert((&one.op, one.own, inputs.collect::<Vec<_>>())) {
                continue;
            }
            if alternatives.len() < most {
                alternatives.push(self.alternative(one, winner.is_some() && seen.len() == 1));
            } else {
                left_out += 1;
            }
        }
        self.items += 2;
        let winner = winner.map(|id| memo.winner(id));
        let bound = goals.iter().map(|&goal| memo.goal(goal).bound()).min().unwrap_or_default();
        page::Goal {
            required: self.link_goal(goals[0]).required,
            rows: winner.and_then(|winner| self.labels.rows(&winner.estimate)),
            cost: units(winner.map_or(bound, |winner| winner.cost)),
            solved: winner.is_some(),
            searches,
            alternatives,
            left_out,
            uncounted,
        }
    }

    fn alternative(&mut self, found: &Found<M>, won: bool) -> page::Alternative {
        let verdict = match found.cost() {
            _ if won => Verdict::Won,
            _ if found.has_plan() => Verdict::Lost,
            bound if bound >= found.limit => Verdict::Pruned,
            _ => Verdict::Open,
        };
        let op = found.op.as_ref().map_or("The plan of".into(), |op| self.labels.operator(op));
        let inputs = found.inputs.iter().map(|input| {
            let goal = self.link(input.place, &input.required);
            self.enqueue(goal.group);
            page::Operand { goal, cost: units(input.cost), solved: input.plan.is_some() }
        });
        let inputs: Vec<_> = inputs.collect();
        self.items += 1 + inputs.len();
        page::Alternative {
            verdict,
            op: self.texts.add(op),
            rule: found
                .rule
                .map(|rule| self.texts.add(self.worker.rules.rules[rule].name().into())),
            cost: units(found.cost()),
            own: units(found.own),
            limit: units(found.limit),
            inputs,
        }
    }

    fn thread(&mut self, timeline: &Timeline) -> page::Thread {
        let spans = timeline.spans.iter().map(|span| {
            let super::timeline::Span { goal, start, end, depth, outcome } = *span;
            page::Span { start, end, depth, outcome, goal: self.link_goal(goal) }
        });
        let left_out = timeline.count - timeline.spans.len() as u64;
        page::Thread { index: timeline.worker, spans: spans.collect(), left_out }
    }
}
