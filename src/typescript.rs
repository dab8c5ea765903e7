//! Keeps the package's types the same as the Rust ones.

use ts_rs::TS;

use crate::graph::{Block, Edge, Found, Graph, Splitter};
use crate::kb::Fact;
use crate::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/www/sdk/types.ts");

macro_rules! declarations {
    ($($name:ty),+ $(,)?) => {
        [$(format!("{}export {}\n", <$name>::docs().unwrap_or_default(), <$name>::decl(&Default::default()))),+]
    };
}

#[test]
fn the_generated_types_are_current() {
    let declarations = declarations![
        Request,
        Exchange,
        Fact,
        EntryScale,
        Splitter,
        KvFormat,
        Graph,
        Block,
        Edge,
        Found,
        Positions,
        Answer,
        FinishReason,
        Usage,
        Timings,
        BlockRead,
        FactFired,
        TokenTrace,
        FactTrace,
        EntryTrace,
        Problem,
        ProblemKind,
        IndexProgress,
        IndexReport,
        Heads,
        SeenText,
        Preview,
        PlacedPart,
        SourceRead,
        PartState,
        Step,
        LoadOptions,
        Device,
        Quant,
        LoadProgress,
        ModelInfo,
        DeviceInfo,
        BenchOptions,
        BenchReport,
        ErrorCode,
    ];
    let header = "// Generated from the Rust types by `cargo test --lib typescript`.\n";
    let generated = format!("{header}\n{}", declarations.join("\n")).replace(" \n", "\n");
    if std::fs::read_to_string(FILE).ok().as_ref() != Some(&generated) {
        std::fs::write(FILE, generated).unwrap();
        panic!("www/sdk/types.ts was out of date, and has been written again");
    }
}
