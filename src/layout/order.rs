//! Orders and depths that depend on what blocks say and how they link, never on input order.

use std::collections::VecDeque;

use petgraph::graph::{DiGraph, NodeIndex};

use super::Node;

pub struct Order {
    /// For each node, its sources in content order. Nodes without tokens have no edges.
    pub sources: Vec<Vec<usize>>,
    /// The nodes that have tokens, with sources just before their targets.
    pub canonical: Vec<usize>,
    /// For each node, its strongly connected component.
    components: Vec<usize>,
}

impl Order {
    pub fn new(nodes: &[Node]) -> Self {
        let present = |node: &usize| !nodes[*node].tokens.is_empty();
        let mut by_content: Vec<usize> = (0..nodes.len()).filter(present).collect();
        by_content.sort_by_key(|&node| (&nodes[node].tokens, &nodes[node].id));
        let rank = ranks(by_content.iter().copied(), nodes.len());
        let mut sources = vec![Vec::new(); nodes.len()];
        for &node in &by_content {
            sources[node].extend(nodes[node].sources.iter().copied().filter(present));
            sources[node].sort_by_key(|&source| rank[source]);
        }
        let mut order = Self { components: components(&sources), sources, canonical: Vec::new() };

        let mut is_read = vec![false; nodes.len()];
        order.component_edges().for_each(|(source, _)| is_read[source] = true);
        by_content.retain(|&node| !is_read[order.components[node]]);
        order.canonical = sources_first(&order.sources, &by_content);
        order
    }

    /// Each edge between two components, as their numbers.
    fn component_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        edges(&self.sources)
            .map(|(source, target)| (self.components[source], self.components[target]))
            .filter(|(source, target)| source != target)
    }

    /// For each node, the shortest distance to its component from one with no sources.
    pub fn depths(&self) -> Vec<usize> {
        let count = self.components.len();
        let (mut targets, mut depths) = (vec![Vec::new(); count], vec![0; count]);
        for (source, target) in self.component_edges() {
            targets[source].push(target);
            depths[target] = usize::MAX;
        }
        let mut queue: VecDeque<usize> = (0..count).filter(|&at| depths[at] == 0).collect();
        while let Some(source) = queue.pop_front() {
            for &target in &targets[source] {
                if depths[target] == usize::MAX {
                    depths[target] = depths[source] + 1;
                    queue.push_back(target);
                }
            }
        }
        self.components.iter().map(|&component| depths[component]).collect()
    }
}

/// For each of `count` nodes, its place in `order`.
pub fn ranks(order: impl Iterator<Item = usize>, count: usize) -> Vec<usize> {
    let mut ranks = vec![0; count];
    order.enumerate().for_each(|(rank, node)| ranks[node] = rank);
    ranks
}

fn edges(sources: &[Vec<usize>]) -> impl Iterator<Item = (usize, usize)> {
    let lists = sources.iter().enumerate();
    lists.flat_map(|(target, sources)| sources.iter().map(move |&source| (source, target)))
}

/// Kosaraju's method finds the same components as Tarjan's, and petgraph's does not recurse.
fn components(sources: &[Vec<usize>]) -> Vec<usize> {
    let mut graph = DiGraph::<(), ()>::new();
    let indices: Vec<NodeIndex> = sources.iter().map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(
        edges(sources).map(|(source, target)| (indices[source], indices[target])),
    );
    let mut components = vec![0; sources.len()];
    for (component, members) in petgraph::algo::kosaraju_scc(&graph).iter().enumerate() {
        members.iter().for_each(|member| components[member.index()] = component);
    }
    components
}

fn sources_first(sources: &[Vec<usize>], roots: &[usize]) -> Vec<usize> {
    let (mut order, mut marked) = (Vec::new(), vec![false; sources.len()]);
    let mut path = vec![(None, roots.iter())];
    while let Some((node, unvisited)) = path.last_mut() {
        if let Some(&next) = unvisited.find(|&&next| !marked[next]) {
            marked[next] = true;
            path.push((Some(next), sources[next].iter()));
        } else {
            order.extend(*node);
            path.pop();
        }
    }
    order
}
