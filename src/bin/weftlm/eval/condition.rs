//! The ways of reading a graph that an evaluation compares.

use serde::Serialize;
use weftlm::graph::{Collection, Edge, Graph, Splitter};
use weftlm::{Positions, Request, Result};

const NOISE: f32 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// One plain prompt, with the blocks shuffled
    Sequential,
    /// The defaults, with the data's edges
    Default,
    /// The defaults, with no edges given
    NoEdges,
    /// The defaults, with 20% of the edges dropped
    DroppedEdges,
    /// The defaults, with 20% more edges, at random
    AddedEdges,
    /// The defaults, with the adaptive splitter
    Adaptive,
    /// Packed positions, by just the edges given
    Exact,
    Shared,
    Distance,
    /// For edits: each fact stated ahead of its own prompts
    InPrompt,
    /// For edits: all the facts loaded as a KB
    Facts,
}

impl Condition {
    pub const FOR_GRAPHS: [Self; 5] =
        [Self::Sequential, Self::Default, Self::NoEdges, Self::DroppedEdges, Self::AddedEdges];
    pub const FOR_EDITS: [Self; 2] = [Self::InPrompt, Self::Facts];

    pub fn collection(self, graph: &Graph, seed: u64) -> Result<Collection> {
        let (mut graph, mut rng) = (graph.clone(), fastrand::Rng::with_seed(seed));
        rng.shuffle(&mut graph.blocks);
        match self {
            Self::NoEdges => graph.edges.clear(),
            Self::DroppedEdges => graph.edges.retain(|_| rng.f32() >= NOISE),
            Self::AddedEdges => {
                for _ in 0..graph.edges.len() {
                    if rng.f32() < NOISE {
                        let [source, target] = [0; 2]
                            .map(|_| graph.blocks[rng.usize(..graph.blocks.len())].id.clone());
                        graph.edges.push(Edge { source, target });
                    }
                }
            }
            _ => {}
        }
        let adaptive = Splitter::Adaptive(Splitter::DEFAULT_DIVERGENCE);
        Collection::new(graph, if self == Self::Adaptive { adaptive } else { Splitter::Plain })
    }

    pub fn request(self, request: &Request) -> Request {
        let positions = match self {
            Self::Sequential => Positions::Sequential,
            Self::Shared => Positions::Shared,
            Self::Distance => Positions::Distance,
            _ => Positions::Packed,
        };
        Request { positions: Some(positions), exact: Some(self == Self::Exact), ..request.clone() }
    }
}
