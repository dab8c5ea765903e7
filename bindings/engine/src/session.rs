//! An engine with the graphs and KBs that live beside it, and the calls that JavaScript makes.

use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use weftlm::graph::Collection;
use weftlm::kb::{Fact, Facts};
use weftlm::{Engine, Error, ErrorCode, Problem, Request, Result, Shard, from_json};
use weftlm_host::to_json;

use crate::host::Host;

pub struct Session {
    pub engine: Engine,
    pub host: Host,
    /// By the handles that JavaScript chose.
    graphs: HashMap<u32, Collection>,
    kbs: HashMap<u32, Facts>,
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    from_json(serde_json::from_str(json).map_err(|error| ErrorCode::InvalidRequest.because(error))?)
}

/// A call's arguments, in order.
struct Arguments(std::vec::IntoIter<Value>);

impl Arguments {
    fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        from_json(self.0.next().unwrap_or_default())
    }

    fn next_as<T: DeserializeOwned>(&mut self, code: ErrorCode) -> Result<T> {
        self.next().map_err(|error| code.because(error))
    }
}

fn unknown(what: &str) -> Error {
    ErrorCode::InvalidRequest
        .because(format_args!("there is no such {what}; it may have been disposed"))
}

fn done(result: Result<()>) -> Result<String> {
    result.map(|()| "null".to_owned())
}

impl Session {
    pub fn new(mut engine: Engine, host: Host) -> Self {
        let pausing = host.clone();
        engine.set_pause(Rc::new(move || pausing.pause()));
        Self { engine, host, graphs: HashMap::new(), kbs: HashMap::new() }
    }

    /// `input` is a JSON list of the arguments. `www/sdk/engine-calls.ts` has their types.
    pub async fn call(&mut self, name: &str, input: &str) -> Result<String> {
        let arguments = &mut Arguments(parse::<Vec<Value>>(input)?.into_iter());
        match name.split_once('.') {
            Some(("graph", name)) => self.call_graph(name, arguments).await,
            Some(("kb", name)) => self.call_kb(name, arguments).await,
            _ => self.call_engine(name, arguments).await,
        }
    }

    async fn call_engine(&mut self, name: &str, arguments: &mut Arguments) -> Result<String> {
        let Self { engine, host, graphs, kbs } = self;
        match name {
            "info" => Ok(to_json(engine.info())),
            "vocabulary" => Ok(to_json(&engine.vocabulary())),
            "tokenize" => Ok(to_json(&engine.tokenize(&arguments.next::<String>()?)?)),
            "bench" => Ok(to_json(&engine.bench(arguments.next()?).await?)),
            "step" => Ok(to_json(&engine.step().await?)),
            "cancel" => {
                engine.cancel();
                done(Ok(()))
            }
            "useStore" => {
                done(arguments.next().map(|saves| engine.set_store(Rc::new(host.clone()), saves)))
            }
            "embed" => {
                let texts: Vec<String> = arguments.next()?;
                let vectors =
                    engine.embed(&Vec::from_iter(texts.iter().map(String::as_str))).await?;
                Ok(to_json(&Vec::from_iter(vectors.iter().map(|vector| &vector[..]))))
            }
            "start" => {
                let (mut request, graph, kb): (Request, Option<u32>, Option<u32>) =
                    (arguments.next()?, arguments.next()?, arguments.next()?);
                if let Some(kb) = kb {
                    request.facts = Some(kbs.get(&kb).ok_or_else(|| unknown("KB"))?.clone());
                }
                done(match graph {
                    Some(id) => {
                        engine
                            .start_on(graphs.get(&id).ok_or_else(|| unknown("graph"))?, &request)
                            .await
                    }
                    None => engine.start(request).await,
                })
            }
            _ => Err(unknown("call")),
        }
    }

    async fn call_graph(&mut self, name: &str, arguments: &mut Arguments) -> Result<String> {
        const MALFORMED: ErrorCode = ErrorCode::InvalidGraph;
        let id: u32 = arguments.next()?;
        if name == "create" {
            let (graph, splitter): (_, Option<_>) =
                (arguments.next_as(MALFORMED)?, arguments.next()?);
            self.graphs.insert(id, Collection::new(graph, splitter.unwrap_or_default())?);
            return done(Ok(()));
        }
        if name == "dispose" {
            self.graphs.remove(&id);
            return done(Ok(()));
        }
        let graph = self.graphs.get_mut(&id).ok_or_else(|| unknown("graph"))?;
        match name {
            "replace" => done(graph.replace(arguments.next_as(MALFORMED)?)),
            "putBlock" => done(arguments.next_as(MALFORMED).map(|block| graph.put_block(block))),
            "removeBlock" => done(graph.remove_block(&arguments.next::<String>()?)),
            "addEdge" => done(graph.add_edge(&arguments.next_as(MALFORMED)?)),
            "removeEdge" => done(graph.remove_edge(&arguments.next_as(MALFORMED)?)),
            "export" => Ok(to_json(&graph.graph())),
            "search" => Ok(to_json(&graph.search(&arguments.next::<String>()?, arguments.next()?))),
            "preview" => Ok(to_json(&self.engine.preview(graph, &arguments.next()?).await?)),
            "states" => Ok(to_json(&self.engine.part_states(graph, &arguments.next()?).await?)),
            "index" => {
                let (like, from, report) =
                    (arguments.next()?, arguments.next()?, |it| self.host.report(&to_json(&it)));
                Ok(to_json(
                    &self.engine.index_from(from, graph, &like, Shard::default(), report).await?,
                ))
            }
            _ => Err(unknown("call")),
        }
    }

    async fn call_kb(&mut self, name: &str, arguments: &mut Arguments) -> Result<String> {
        const MALFORMED: ErrorCode = ErrorCode::InvalidFact;
        let id: u32 = arguments.next()?;
        if name == "load" {
            let file: Option<String> = arguments.next()?;
            self.kbs
                .insert(id, file.as_deref().map(Facts::from_file).transpose()?.unwrap_or_default());
            return done(Ok(()));
        }
        if name == "dispose" {
            self.kbs.remove(&id);
            return done(Ok(()));
        }
        let facts = self.kbs.get_mut(&id).ok_or_else(|| unknown("KB"))?;
        match name {
            "add" => Ok(to_json(&facts.add(arguments.next_as(MALFORMED)?)?)),
            "update" => {
                let id: String = arguments.next()?;
                let mut fields: Map<String, Value> = parse(&to_json(facts.get(&id)?))?;
                fields.extend(arguments.next_as::<Map<String, Value>>(MALFORMED)?);
                done(
                    facts
                        .update(&id, from_json(fields.into()).map_err(|it| MALFORMED.because(it))?),
                )
            }
            "remove" => done(facts.remove(&arguments.next::<String>()?)),
            "export" => Ok(to_json(&facts.to_file())),
            "overruled" => Ok(to_json(&Problem::find_in(facts))),
            "check" => {
                Ok(to_json(&self.engine.check_fact(facts, &arguments.next::<String>()?).await?))
            }
            "list" => {
                let about: Option<String> = arguments.next()?;
                Ok(to_json::<Vec<&Fact>>(
                    &about.map_or_else(|| facts.iter().collect(), |it| facts.about(&it)),
                ))
            }
            _ => Err(unknown("call")),
        }
    }
}
