//! The graph of immutable vertices, in which equal subtrees are one.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::arena::{Arena, Id};
use super::schedule::{KindSet, Kinds};
use super::walk::{Mark, Visit};
use crate::model::{Kind, Model, Operator};
use crate::rule::{Handle, Handles, Host, Matched, Output};
use crate::tree::Tree;

/// How much weight may be built before garbage is worth looking for. Most queries stay below it.
const SLACK: usize = 1 << 14;

/// An operator, stored once however many vertices have it.
struct Interned<'t, Op: Clone> {
    op: Cow<'t, Op>,
    kind: u32,
    weight: usize,
}

pub(super) struct Vertex<M: Model> {
    pub op: Id,
    pub inputs: Handles,
    /// The number of the operator's kind.
    pub kind: u32,
    /// The kinds in the subtree, which let a walk pass by where no rule can match.
    pub kinds: KindSet,
    /// The weight of the subtree, with a shared part counted once for each use.
    pub size: i64,
    pub mark: Mark,
    anchored: Anchored,
    facts: OnceCell<M::Facts>,
    tree: OnceCell<Tree<M::Op>>,
}

/// The parents among whose inputs a vertex has the highest number. The first is kept out of the
/// hash table. Most vertices are such a first, which spares a large graph most of its cache misses.
#[derive(Clone, Copy)]
enum Anchored {
    Nothing,
    First(Id),
    /// The first has been collected.
    Others,
}

/// Weights are rough numbers of words: one for a vertex, one for each of its inputs, and what
/// its operator feeds to a hasher.
pub(super) struct Graph<'t, M: Model> {
    pub model: &'t M,
    kinds: &'t Kinds<Kind<M>>,
    ops: Arena<Interned<'t, M::Op>>,
    pub vertices: Arena<Vertex<M>>,
    /// Set whenever a rule reads facts.
    pub facts_read: Cell<bool>,
    /// The weight built since the last collection.
    built: usize,
    /// The greatest weight that was found alive.
    peak: usize,
}

/// What a collection kept.
pub(super) struct Live {
    uses: Vec<u32>,
    ops: Vec<bool>,
    pub weight: usize,
}

impl Live {
    pub fn vertex(&self, id: Id) -> bool {
        self.uses[id as usize] > 0
    }

    pub fn op(&self, id: Id) -> bool {
        self.ops[id as usize]
    }
}

impl<'t, M: Model> Graph<'t, M> {
    /// The graph of `tree`, and its root.
    pub fn new(model: &'t M, kinds: &'t Kinds<Kind<M>>, tree: &'t Tree<M::Op>) -> (Self, Id) {
        let (ops, vertices, facts_read) = (Arena::new(), Arena::new(), Cell::new(false));
        let mut graph = Graph { model, kinds, ops, vertices, facts_read, built: 0, peak: 0 };
        let Handle(root) = tree.fold(|op, inputs| {
            let op = graph.intern(Cow::Borrowed(op));
            Handle(graph.vertex(op, Handles::from(inputs)))
        });
        graph.peak = std::mem::take(&mut graph.built);

        // What no rule touches goes into the result as it came.
        let mut stack: SmallVec<_, 16> = SmallVec::inline([(tree, Handle(root))]);
        while let Some((tree, Handle(id))) = stack.pop() {
            let vertex = &graph.vertices[id];
            if vertex.tree.set(tree.clone()).is_ok() {
                stack.extend(tree.inputs().iter().zip(vertex.inputs.iter().copied()));
            }
        }
        (graph, root)
    }

    fn intern(&mut self, op: Cow<'t, M::Op>) -> Id {
        let mut scale = Scale::default();
        op.hash(&mut scale);
        let hash = scale.finish();
        self.ops.find(hash, |known| known.op == op).unwrap_or_else(|| {
            let (kind, weight) = (self.kinds.number(op.kind()), scale.words);
            self.built += weight;
            self.ops.insert(hash, Interned { op, kind, weight })
        })
    }

    fn vertex(&mut self, op: Id, inputs: Handles) -> Id {
        let ids = || inputs.iter().map(|input| input.0);
        let is_it = |known: &Vertex<M>| known.op == op && same(&known.inputs, &inputs);
        let anchor = ids().max();
        if let Some(anchor) = anchor {
            match self.vertices[anchor].anchored {
                Anchored::Nothing => {
                    let id = self.add(op, inputs);
                    self.vertices[anchor].anchored = Anchored::First(id);
                    return id;
                }
                Anchored::First(id) if is_it(&self.vertices[id]) => return id,
                Anchored::First(_) | Anchored::Others => {}
            }
        }
        let hash = hash_ids(ids().chain([op]));
        self.vertices.find(hash, is_it).unwrap_or_else(|| {
            let id = self.add(op, inputs);
            self.vertices.enlist(hash, id);
            id
        })
    }

    #[inline]
    fn add(&mut self, op: Id, inputs: Handles) -> Id {
        let Interned { kind, weight, .. } = self.ops[op];
        let (mut kinds, mut size) = (KindSet::of(kind), (1 + inputs.len() + weight) as i64);
        for input in inputs.iter().map(|input| &self.vertices[input.0]) {
            kinds = kinds.union(input.kinds);
            size = size.saturating_add(input.size);
        }
        self.built += 1 + inputs.len();
        let (mark, anchored) = (Mark::default(), Anchored::Nothing);
        let (facts, tree) = (OnceCell::new(), OnceCell::new());
        self.vertices.add(Vertex { op, inputs, kind, kinds, size, mark, anchored, facts, tree })
    }

    /// The vertex that is `id` but for its first inputs.
    pub fn with_inputs(&mut self, id: Id, first: &[Handle]) -> Id {
        let vertex = &self.vertices[id];
        if same(&vertex.inputs[..first.len()], first) {
            return id;
        }
        let mut inputs = Handles::from(&vertex.inputs[..]);
        inputs[..first.len()].copy_from_slice(first);
        self.vertex(vertex.op, inputs)
    }

    /// Moves a rule's first result into the graph, and leaves `output` empty.
    pub fn absorb(&mut self, output: &mut Output<M::Op>) -> Id {
        let result = output.results[0];
        output.results.clear();
        let needed = result.built().map_or(0, |last| last + 1);
        let mut ids: SmallVec<Id, 8> = SmallVec::new();
        let resolve = |handle: Handle, ids: &[Id]| handle.built().map_or(handle.0, |n| ids[n]);
        for (op, mut inputs) in output.nodes.drain(..).take(needed) {
            for input in &mut inputs {
                *input = Handle(resolve(*input, &ids));
            }
            let op = self.intern(Cow::Owned(op));
            ids.push(self.vertex(op, inputs));
        }
        resolve(result, &ids)
    }

    #[inline]
    pub fn matched(&self, id: Id) -> Matched<'_, M::Op> {
        let Vertex { op, inputs, .. } = &self.vertices[id];
        let op = &*self.ops[*op].op;
        Matched { handle: Handle(id), op, inputs, position: 0, reversible: false }
    }

    /// Calls `leave`, inputs first, on each vertex that `enter` admits.
    fn descend(&self, root: Id, mut enter: impl FnMut(Id) -> bool, mut leave: impl FnMut(Id)) {
        let mut stack: SmallVec<(Id, u32), 32> = SmallVec::new();
        if enter(root) {
            stack.push((root, 0));
        }
        while let Some((id, next)) = stack.last_mut() {
            if let Some(&Handle(input)) = self.vertices[*id].inputs.get(*next as usize) {
                *next += 1;
                if enter(input) {
                    stack.push((input, 0));
                }
            } else {
                leave(*id);
                stack.pop();
            }
        }
    }

    /// The value in a vertex's `cell`, computed from those of its inputs on first use.
    fn derive<'g, V: 'g>(
        &'g self,
        root: Id,
        cell: impl Fn(&'g Vertex<M>) -> &'g OnceCell<V>,
        compute: impl Fn(&M::Op, &[&V]) -> V,
    ) -> &'g V {
        let known = |id| cell(&self.vertices[id]).get();
        let value = |id| known(id).expect("inputs come before their parents");
        let fill = |id| {
            let Matched { op, inputs, .. } = self.matched(id);
            let inputs: SmallVec<&V, 4> = inputs.iter().map(|input| value(input.0)).collect();
            cell(&self.vertices[id]).get_or_init(|| compute(op, &inputs));
        };
        known(root).unwrap_or_else(|| {
            self.descend(root, |id| known(id).is_none(), fill);
            value(root)
        })
    }

    pub fn tree(&self, id: Id) -> Tree<M::Op> {
        let build = |op: &M::Op, inputs: &[&Tree<M::Op>]| {
            Tree::new(op.clone(), inputs.iter().copied().cloned())
        };
        self.derive(id, |vertex| &vertex.tree, build).clone()
    }

    /// Visits what `roots` reach, inputs first, and returns how often each vertex is used.
    pub fn count_uses(&self, roots: &[Id], mut visit: impl FnMut(Id)) -> Vec<u32> {
        let mut uses = vec![0; self.vertices.peak()];
        let mut first_use = |id: Id| {
            uses[id as usize] += 1;
            uses[id as usize] == 1
        };
        for &root in roots {
            self.descend(root, &mut first_use, &mut visit);
        }
        uses
    }

    /// Whether enough has been built to pay for a collection.
    pub fn wants_collection(&self) -> bool {
        self.built > self.peak + SLACK
    }

    /// Removes all that `roots` do not reach.
    pub fn collect(&mut self, roots: &[Id]) -> Live {
        let (mut ops, mut weight) = (vec![false; self.ops.peak()], 0);
        let uses = self.count_uses(roots, |id| {
            let vertex = &self.vertices[id];
            weight += 1 + vertex.inputs.len();
            if !std::mem::replace(&mut ops[vertex.op as usize], true) {
                weight += self.ops[vertex.op].weight;
            }
        });
        let live = Live { uses, ops, weight };
        self.ops.retain(|id, _| live.op(id));
        self.vertices.retain(|id, vertex| {
            if matches!(vertex.mark.visit, Visit::Done(result) if !live.vertex(result)) {
                vertex.mark = Mark::default();
            }
            if matches!(vertex.anchored, Anchored::First(parent) if !live.vertex(parent)) {
                vertex.anchored = Anchored::Others;
            }
            live.vertex(id)
        });
        (self.built, self.peak) = (0, self.peak.max(weight));
        live
    }
}

impl<M: Model> Host<M> for Graph<'_, M> {
    #[inline]
    fn expressions<'a>(&'a self, handle: Handle, mut visit: impl FnMut(Matched<'a, M::Op>)) {
        visit(self.matched(handle.0));
    }

    fn facts(&self, handle: Handle) -> &M::Facts {
        self.facts_read.set(true);
        self.derive(handle.0, |vertex| &vertex.facts, |op, inputs| self.model.facts(op, inputs))
    }

    fn expression(&self, handle: Handle) -> Option<(&M::Op, &[Handle])> {
        // Like facts, this makes the rule's answer depend on more than its binding.
        self.facts_read.set(true);
        let Matched { op, inputs, .. } = self.matched(handle.0);
        Some((op, inputs))
    }
}

fn same(a: &[Handle], b: &[Handle]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0)
}

pub(super) fn hash_ids(ids: impl IntoIterator<Item = u32>) -> u64 {
    let mut hasher = FxHasher::default();
    ids.into_iter().for_each(|id| hasher.write_u32(id));
    hasher.finish()
}

/// Hashes an operator and weighs it in the same pass. The weight is how Hep notices a rule that
/// grows an operator's arguments rather than the tree.
#[derive(Default)]
struct Scale {
    hasher: FxHasher,
    words: usize,
}

macro_rules! weigh_as_one_word {
    ($($write:ident($int:ty))*) => {$(
        #[inline]
        fn $write(&mut self, value: $int) {
            self.words += 1;
            self.hasher.$write(value);
        }
    )*};
}

impl Hasher for Scale {
    weigh_as_one_word!(write_u8(u8) write_u16(u16) write_u32(u32) write_u64(u64) write_usize(usize));

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.words += bytes.len().div_ceil(8);
        self.hasher.write(bytes);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.hasher.finish()
    }
}
