//! The walk that applies one stage's rules until none matches, in any match order.
//!
//! A frame stands for a place in the tree, and the vertex there is its state. When a frame ends,
//! every state that it went through is marked with the last, so other uses of a shared vertex
//! take that result and no finished subtree is entered again. To meet a state whose frame has
//! not ended is to have found a loop.

use smallvec::SmallVec;

use super::arena::Id;
use super::guard::Move;
use super::program::MatchOrder;
use super::report::LoopKind;
use super::run::Run;
use super::schedule::{RuleId, Stage};
use crate::rule::Handle;
use crate::{Model, Stop};

/// What a walk knows about a vertex. It means nothing to later walks.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    walk: u64,
    pub visit: Visit,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Visit {
    #[default]
    Unseen,
    /// It has been the state of the frame at `depth` at the time `since`, and `rule` led away.
    Open { depth: u32, since: u64, rule: Option<RuleId> },
    /// It ended as this vertex.
    Done(Id),
}

/// What a frame does next.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Tries the ancestors that can see its new state.
    Above,
    /// Tries its state, whose inputs are still to come.
    Before,
    /// Goes through its inputs.
    Inputs,
    /// Tries its state, whose inputs are finished.
    After,
    /// Hands its state to its parent.
    End,
}

#[derive(Clone, Copy)]
struct Frame {
    vertex: Id,
    phase: Phase,
    /// Where its finished inputs start in [`Path::finished`].
    first: usize,
    /// How many states it has had.
    states: u32,
    /// Whether a collection has put new inputs into `vertex`, which is then yet to be tried.
    rebuilt: bool,
}

struct State {
    vertex: Id,
    depth: u32,
    /// Whether it outlives collections, so that a cycle of any length comes back to a known state.
    checkpoint: bool,
}

/// The way from the root to the current place. All the walks of a run use one.
pub(super) struct Path {
    frames: Vec<Frame>,
    finished: Vec<Handle>,
    /// The states of the frames so far, in order of depth.
    trail: Vec<State>,
    walks: u64,
}

impl Path {
    pub fn new() -> Self {
        const ROOM: usize = 32;
        Path {
            frames: Vec::with_capacity(ROOM),
            finished: Vec::with_capacity(ROOM),
            trail: Vec::with_capacity(ROOM),
            walks: 0,
        }
    }
}

pub(super) struct Walk<'w, 'r, M: Model> {
    run: &'w mut Run<'r, M>,
    stage: &'w Stage,
    path: &'w mut Path,
    /// What remains of the match limit. At 0 the walk goes on, to reach other uses of shared
    /// vertices that it has rewritten.
    left: usize,
}

impl<'w, 'r, M: Model> Walk<'w, 'r, M> {
    pub fn rewrite(run: &'w mut Run<'r, M>, stage: &'w Stage, path: &'w mut Path, root: Id) -> Id {
        if run.stop != Stop::Finished {
            return root;
        }
        path.walks += 1;
        let mut walk = Walk { run, stage, path, left: stage.limit };
        walk.enter(root);
        while let Some(&frame) = walk.path.frames.last() {
            if walk.run.stop != Stop::Finished {
                return walk.current(0)[0];
            }
            if walk.run.graph.wants_collection() {
                walk.collect();
                continue;
            }
            match frame.phase {
                Phase::Above => walk.try_ancestors(),
                Phase::Before => walk.try_state(frame.vertex, Phase::Inputs),
                Phase::Inputs => walk.next_input(frame),
                Phase::After => walk.try_state(frame.vertex, Phase::End),
                Phase::End => {
                    walk.leave(walk.depth(), Visit::Done(frame.vertex));
                    walk.path.finished.push(Handle(frame.vertex));
                }
            }
        }
        walk.path.finished.pop().expect("the root's frame has ended").0
    }

    fn depth(&self) -> usize {
        self.path.frames.len() - 1
    }

    fn top(&mut self) -> &mut Frame {
        self.path.frames.last_mut().expect("the walk is at some place")
    }

    fn visit(&self, id: Id) -> Visit {
        let vertex = &self.run.graph.vertices[id];
        if !vertex.kinds.meets(self.stage.kinds) {
            return Visit::Done(id);
        }
        if vertex.mark.walk == self.path.walks { vertex.mark.visit } else { Visit::Unseen }
    }

    fn mark(&mut self, id: Id, visit: Visit) {
        self.run.graph.vertices[id].mark = Mark { walk: self.path.walks, visit };
    }

    fn first_phase(&self) -> Phase {
        if self.stage.order == MatchOrder::BottomUp { Phase::Inputs } else { Phase::Before }
    }

    /// Starts a frame for a vertex, unless its result is known.
    fn enter(&mut self, vertex: Id) {
        if let Visit::Done(result) = self.visit(vertex) {
            return self.path.finished.push(Handle(result));
        }
        let (phase, first) = (self.first_phase(), self.path.finished.len());
        self.path.frames.push(Frame { vertex, phase, first, states: 0, rebuilt: false });
        self.arrive(vertex, phase);
    }

    /// Ends the frames from `depth` on, and marks their states.
    fn leave(&mut self, depth: usize, visit: Visit) {
        while let Some(state) = self.path.trail.pop_if(|state| state.depth as usize >= depth) {
            self.mark(state.vertex, visit);
        }
        self.path.finished.truncate(self.path.frames[depth].first);
        self.path.frames.truncate(depth);
    }

    /// Gives the top frame a new state.
    fn arrive(&mut self, vertex: Id, phase: Phase) {
        let (vertex, phase) = match self.visit(vertex) {
            Visit::Done(result) => (result, if phase == Phase::Above { phase } else { Phase::End }),
            _ => {
                self.catch_loop(vertex, self.depth());
                self.open(vertex, self.run.guard.now);
                (vertex, phase)
            }
        };
        let frame = self.top();
        *frame = Frame { vertex, phase, rebuilt: false, ..*frame };
        let first = frame.first;
        self.path.finished.truncate(first);
    }

    fn open(&mut self, vertex: Id, since: u64) {
        /// Shorter histories are not worth their memory: a short cycle soon comes round again.
        const FIRST_CHECKPOINT: u32 = 16;
        let depth = self.depth() as u32;
        let frame = self.top();
        frame.states = frame.states.wrapping_add(1);
        let checkpoint = frame.states >= FIRST_CHECKPOINT && frame.states.is_power_of_two();
        self.path.trail.push(State { vertex, depth, checkpoint });
        self.mark(vertex, Visit::Open { depth, since, rule: None });
    }

    /// Ends the loop, if `vertex` as the state at `place` closes one.
    fn catch_loop(&mut self, vertex: Id, place: usize) {
        // A state that was left because its inputs changed leads on to one that a rule left.
        // To become what a place further down has been is only to shrink.
        if let Visit::Open { depth, since, rule: Some(rule) } = self.visit(vertex)
            && depth as usize <= place
            && self.left > 0
        {
            let kind = if depth as usize == place { LoopKind::Cycle } else { LoopKind::Nesting };
            self.run.guard.report(kind, since, &self.run.graph);
            self.run.barred.insert((self.stage.id, rule, vertex));
        }
    }

    fn try_state(&mut self, vertex: Id, otherwise: Phase) {
        match self.run.step(self.stage, vertex, &mut self.left) {
            Some(step) => self.follow(step),
            None => self.top().phase = otherwise,
        }
    }

    /// Moves the top frame along a rewrite of its state.
    fn follow(&mut self, step: Move) {
        let (depth, since) = (self.depth() as u32, self.run.guard.now - 1);
        self.mark(step.from, Visit::Open { depth, since, rule: Some(step.rule) });
        let top_down = self.stage.order == MatchOrder::TopDown;
        self.arrive(step.to, if top_down { Phase::Above } else { self.first_phase() });
    }

    fn next_input(&mut self, frame: Frame) {
        let finished = &self.path.finished[frame.first..];
        if let Some(input) = self.run.graph.vertices[frame.vertex].inputs.get(finished.len()) {
            return self.enter(input.0);
        }
        let vertex = self.run.graph.with_inputs(frame.vertex, finished);
        if vertex != frame.vertex || frame.rebuilt {
            return self.arrive(vertex, Phase::After);
        }
        let untried = self.stage.order == MatchOrder::BottomUp;
        self.top().phase = if untried { Phase::After } else { Phase::End };
    }

    /// Does what a new start from the root would, without the ancestors that are too far away.
    fn try_ancestors(&mut self) {
        let (top, vertex) = (self.depth(), self.top().vertex);
        let done = matches!(self.visit(vertex), Visit::Done(_));
        self.top().phase = if done { Phase::End } else { Phase::Before };
        let sees_top = |&depth: &usize| {
            let kind = self.run.graph.vertices[self.path.frames[depth].vertex].kind;
            depth + self.stage.at[kind as usize].reach >= top
        };
        let Some(outer) = (top.saturating_sub(self.stage.reach)..top).find(sees_top) else {
            return;
        };
        for (depth, vertex) in (outer..top).zip(self.current(outer)) {
            self.catch_loop(vertex, depth);
            if let Some(step) = self.run.step(self.stage, vertex, &mut self.left) {
                self.leave(depth + 1, Visit::Unseen);
                self.open(vertex, self.run.guard.now - 1);
                return self.follow(step);
            }
        }
    }

    /// The subtrees at the frames from `outer` on, with all the rewrites so far in them.
    fn current(&mut self, outer: usize) -> SmallVec<Id, 4> {
        let Path { frames, finished, .. } = &*self.path;
        let mut subtrees = SmallVec::new();
        let mut inputs: SmallVec<Handle, 8> = SmallVec::new();
        let mut end = finished.len();
        for frame in frames[outer..].iter().rev() {
            inputs.clear();
            inputs.extend(&finished[frame.first..end]);
            inputs.extend(subtrees.last().copied().map(Handle));
            subtrees.push(self.run.graph.with_inputs(frame.vertex, &inputs));
            end = frame.first;
        }
        subtrees.reverse();
        subtrees
    }

    #[cold]
    fn collect(&mut self) {
        // Out-of-date frames would keep alive all that their inputs have been.
        let current = self.current(0);
        for (frame, &vertex) in self.path.frames.iter_mut().zip(&current) {
            frame.rebuilt |= std::mem::replace(&mut frame.vertex, vertex) != vertex;
        }
        let checkpoints = self.path.trail.iter().filter(|state| state.checkpoint);
        let roots = checkpoints.map(|state| state.vertex).chain([current[0]]).collect();
        let live = self.run.collect(roots);
        self.path.trail.retain(|state| live.vertex(state.vertex));
    }
}
