// Generated from the Rust types by `cargo test --lib typescript`.

export type Request = {
/**
 * Goes through the model's chat template. Give this or `prompt`.
 */
question?: string,
/**
 * With `question`: a system message in place of the template's own.
 */
system?: string,
/**
 * With `question`: the conversation so far. Its KV is found in the cache.
 */
history?: Array<Exchange>,
/**
 * Raw text to continue. The prefix, each block and the prompt are tokenised apart.
 */
prompt?: string,
/**
 * With `prompt`: raw text ahead of the blocks.
 */
prefix?: string, graph?: Graph,
/**
 * Where blocks sit when they are read. Default `packed`.
 */
positions?: Positions,
/**
 * How many steps along edges a block's encoding sees. Default 1.
 */
hops?: number,
/**
 * With `packed`: read blocks whole, by just the edges given. The other positions always do.
 */
exact?: boolean,
/**
 * Unless exact: how many sources a block reads. Default 3.
 */
maxSources?: number,
/**
 * The most tokens of blocks to read. Default 2048; if exact, all that fit the model.
 */
budget?: number,
/**
 * Read these blocks and their sources, in place of those that the question finds.
 */
focus?: Array<string>,
/**
 * How the long blocks of `graph` are split. Default `plain`.
 */
splitter?: Splitter,
/**
 * Default 256. The answer also ends when the model's window is full.
 */
maxTokens?: number,
/**
 * Default 0, which is greedy.
 */
temperature?: number,
/**
 * Default 0, which keeps every token.
 */
topK?: number,
/**
 * Default 1, which keeps every token.
 */
topP?: number,
/**
 * Lowers tokens that the prompt or the answer already holds. Default 1, which is off.
 */
repetitionPenalty?: number,
/**
 * Makes sampling repeatable. Random by default.
 */
seed?: number,
/**
 * The answer ends before the first of these.
 */
stop?: Array<string>,
/**
 * Score this text in place of generating.
 */
continuation?: string,
/**
 * Facts to answer by. They take no prompt tokens.
 */
facts?: Array<Fact>,
/**
 * Report, for each token, its attention on each block and how each admitted fact scored.
 */
trace?: boolean,
/**
 * Report where this token of the answer looked, by layer, head and token. Counted from 0.
 */
headsOf?: number,
/**
 * Report, for each token and layer, this many of the model's own entries: those that fire most.
 */
inspect?: number,
/**
 * Scales the weights of some of the model's own entries.
 */
scales?: Array<EntryScale>, };

export type Exchange = { question: string, answer: string, };

export type Fact = {
/**
 * By default the next free number, from 1.
 */
id?: string, subject: string,
/**
 * A noun ("capital"), a verb phrase ("lives in"), or text with `{}` for the subject: the start
 * of a sentence ("{} was born in") or a question ("Who leads {}?").
 */
relation: string, object: string,
/**
 * Other names of the subject. They serve all of its facts.
 */
aliases?: Array<string>, };

export type EntryScale = { layer: number, entry: number,
/**
 * 0 switches the entry off.
 */
scale: number, };

export type Splitter = "plain" | { "adaptive": number };

export type KvFormat = "f16" | "q8";

export type Graph = { blocks: Array<Block>, edges?: Array<Edge>, };

/**
 * A piece of text that is encoded as a unit: a note, a passage, an entity and its facts.
 */
export type Block = { id: string, text: string,
/**
 * What other blocks would call this one. It also heads the later parts of a long block.
 */
title?: string, };

/**
 * The target reads the source. A note that links to another has that one as a source.
 */
export type Edge = { source: string, target: string, };

export type Found = {
/**
 * The block's.
 */
id: string,
/**
 * From 1. Only a long block has more than one.
 */
part: number,
/**
 * As a share of the best part's.
 */
rank: number, text: string, };

export type Positions = "packed" | "shared" | "distance" | "sequential";

export type Answer = { text: string, finishReason: FinishReason,
/**
 * With `continuation`: the natural log of each token's probability.
 */
logprobs?: Array<number>,
/**
 * With `continuation`: whether each token was the likeliest.
 */
greedy?: Array<boolean>, usage: Usage, timings: Timings,
/**
 * The blocks read, in the order that they were laid out.
 */
blocks: Array<BlockRead>,
/**
 * The facts that fired, in the order that they first did.
 */
facts: Array<FactFired>,
/**
 * With `trace` or `inspect`: one for each token generated or scored.
 */
trace?: Array<TokenTrace>,
/**
 * With `heads_of`, if the answer got as far as that token.
 */
heads?: Heads, };

export type FinishReason = "stop" | "length";

export type Usage = {
/**
 * The prefix, the blocks read and the question.
 */
promptTokens: number,
/**
 * Tokens run through the model to build the prompt's KV, in all rounds.
 */
computedTokens: number,
/**
 * Prompt tokens whose KV was found in the cache or the store.
 */
cachedTokens: number,
/**
 * Tokens generated, with the one that ended the turn; or tokens scored.
 */
completionTokens: number, };

export type Timings = { firstTokenMs: number, totalMs: number, };

export type BlockRead = { id: string,
/**
 * This block's share of the attention paid to blocks, over all layers, heads and answer
 * tokens (when scoring, the first token only). The shares add up to 1.
 */
attention: number,
/**
 * If the block was long enough to be split: the parts of it that were read.
 */
excerpts?: Array<string>, };

export type FactFired = { id: string,
/**
 * Of the entry for its object's first token.
 */
weight: number, subject: string, relation: string, object: string, };

/**
 * What went on at the position that this token follows.
 */
export type TokenTrace = { token: string,
/**
 * Each block's share of all attention, over layers and heads. Scored tokens after the first
 * have none.
 */
blocks: Array<BlockRead>,
/**
 * With `trace`: the entries of the facts that were admitted. At most one fired.
 */
facts: Array<FactTrace>,
/**
 * If one fired: the token that would have been the likeliest without it.
 */
withoutFacts?: string,
/**
 * With `inspect`: by layer, strongest first.
 */
entries?: Array<EntryTrace>, };

export type FactTrace = { id: string,
/**
 * The cosine of the position's query and the entry's key. An object's later tokens have no
 * key: their score is 0 and their threshold -1.
 */
score: number, threshold: number,
/**
 * How clearly an object comes next. At 0, the entry cannot fire.
 */
gate: number,
/**
 * `gate * (score - threshold)` for the entry that fired, and 0 for the others.
 */
weight: number, };

export type EntryTrace = { layer: number, entry: number, weight: number,
/**
 * The tokens that its value, at this weight's sign, would raise most if no layer followed.
 */
promotes: Array<string>, };

export type Problem = { kind: ProblemKind, id: string,
/**
 * The fact that answers in its place, if any does.
 */
other?: string, };

export type ProblemKind = "duplicate" | "contradiction" | "does_not_fire";

export type IndexProgress = { "phase": "embedding", done: number, total: number, } | { "phase": "encoding", done: number, total: number, };

export type IndexReport = {
/**
 * Blocks and parts of blocks in the shard.
 */
parts: number,
/**
 * Of those, how many the store lacked.
 */
encodedParts: number, computedTokens: number, writtenBytes: number, };

/**
 * Where one token of the answer looked.
 */
export type Heads = {
/**
 * All that it could see, in order: the prefix, the blocks, the question and the answer so far.
 */
texts: Array<SeenText>,
/**
 * By layer, head and token of those texts. Each head's add up to 1.
 */
attention: Array<Array<Array<number>>>, };

export type SeenText = {
/**
 * If it is a block, or part of one.
 */
block: string | null, tokens: Array<string>, };

/**
 * In tokens.
 */
export type Preview = { prefixLength: number,
/**
 * In the order that the question reads them.
 */
parts: Array<PlacedPart>, questionStart: number, questionLength: number, };

/**
 * A block, or part of a long one.
 */
export type PlacedPart = { id: string, start: number, length: number,
/**
 * Added to the question's attention scores on it.
 */
bias: number,
/**
 * What its tokens attend to, besides the prefix and themselves.
 */
sources: Array<SourceRead>, };

export type SourceRead = { id: string,
/**
 * It may be only the source's opening.
 */
length: number, };

export type PartState = {
/**
 * The block's.
 */
id: string,
/**
 * The name of its record in a store. It changes when, and only when, its KV would.
 */
key: string, isInMemory: boolean, };

/**
 * What one call of [`Engine::step`](crate::Engine::step) did.
 */
export type Step = { "kind": "prefill", done: number, total: number, } | { "kind": "text", text: string,
/**
 * With `trace`: the tokens that this step added. Their entries promote nothing yet.
 */
tokens: Array<TokenTrace>, } | { "kind": "done", answer: Answer, };

export type LoadOptions = {
/**
 * Default `auto`: a hardware GPU if there is one, and otherwise the CPU.
 */
device?: Device,
/**
 * Default `q8`, or `q4` for a GGUF file of Q4_0.
 */
quant?: Quant,
/**
 * The most memory that cached KV may take, in MiB. Default 2048 on a native CPU, else 1024.
 */
cacheMb?: number,
/**
 * How cached keys and values are kept. Default `f16`.
 */
kv?: KvFormat, };

export type Device = "auto" | "gpu" | "cpu";

export type Quant = "none" | "q8" | "q4";

/**
 * How many of the model's weights have been read.
 */
export type LoadProgress = { done: number, total: number, };

export type ModelInfo = {
/**
 * The same for any quantisation of the same weights. A calibration is filed under it.
 */
id: string,
/**
 * The name of the calibration that is shipped for this model, if there is one.
 */
calibration: string | null, device: DeviceInfo, quant: Quant, layers: number,
/**
 * Of the residual stream.
 */
width: number,
/**
 * In each layer's own KB: the width of its feed-forward step.
 */
entries: number,
/**
 * How many positions the model can attend over.
 */
window: number, weightBytes: number, };

export type DeviceInfo = { kind: "gpu" | "cpu",
/**
 * The adapter, or the instruction set and threads.
 */
name: string,
/**
 * Why this device was taken.
 */
reason: string, };

export type BenchOptions = {
/**
 * Length of the plain prompt. Default 512.
 */
promptTokens?: number,
/**
 * Tokens decoded after that prompt's first. Default 64.
 */
decodeTokens?: number,
/**
 * Blocks of 64 tokens in the graph, each with two sources. Default 12.
 */
blocks?: number,
/**
 * Each time is the median of this many runs. Default 3.
 */
runs?: number, };

export type BenchReport = { model: ModelInfo, prefillTokensPerS: number, decodeTokensPerS: number,
/**
 * On the plain prompt.
 */
firstTokenMs: number,
/**
 * On the graph, with nothing cached.
 */
graphFirstTokenMs: number,
/**
 * For a new question, on the same graph in another order.
 */
reorderedFirstTokenMs: number, dispatchesPerToken: number, readbacksPerToken: number,
/**
 * The process's peak resident size, or the wasm memory's size. GPU memory is not in it.
 */
peakMemoryMb: number | null, };

export type ErrorCode = "model_not_found" | "model_damaged" | "unsupported_model" | "io" | "invalid_request" | "invalid_graph" | "unknown_block" | "invalid_fact" | "unknown_fact" | "not_calibrated" | "prompt_too_long" | "out_of_memory" | "device_unavailable" | "device_failed" | "not_finite" | "cancelled";
