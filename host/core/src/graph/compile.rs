//! Turns a document into a [`Graph`], or into all that is wrong with it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Code, Diagnostics, Edge, FINISH, Graph, Node, START,
    diagnostic::Report,
    document::Part,
    field::Field,
    guard::Guard,
    json,
    path::{Path, known_field},
    schema::Schemas,
    topology,
};
use crate::{ActivityOptions, Limits, Manifest, Name, NodeDeclaration, Payload};

/// What filling in config defaults may make of a document.
const MAX_CONFIG_BYTES: usize = 64 << 20;
/// Every write to a field hashes what is at each of these paths into it.
const MAX_WATCHED: usize = 32;
const FUNCTIONS_LISTED: usize = 20;

/// A document that has been read. Only an app's code can judge a config, so the caller may have
/// it look at [`Compilation::configs`] before it finishes.
pub struct Compilation {
    graph: Graph,
    report: Report,
    /// The nodes whose functions exist.
    callable: Vec<usize>,
}

struct Compiler<'a> {
    graph: Graph,
    manifest: Option<&'a Manifest>,
    /// What each function in use reads, which all its nodes share.
    reads: BTreeMap<Name, Arc<[usize]>>,
    all_fields: Arc<[usize]>,
    used_fields: BTreeSet<usize>,
    reads_all: bool,
    callable: Vec<usize>,
    config_bytes: usize,
}

impl Compilation {
    /// Reads a document. Without its app's manifest, its functions are taken on trust.
    pub fn new(document: &[u8], manifest: Option<&Manifest>, limits: &Limits) -> Self {
        let report = Report::default();
        let mut compiler = Compiler {
            graph: Graph::default(),
            manifest,
            reads: BTreeMap::new(),
            all_fields: Arc::default(),
            used_fields: BTreeSet::new(),
            reads_all: false,
            callable: Vec::new(),
            config_bytes: 0,
        };
        if let Some(value) = parse(document, limits, &report) {
            compiler.read(&Part::root(&value, &report), &report);
            compiler.seal(value);
        }
        Self {
            graph: compiler.graph,
            callable: compiler.callable,
            report,
        }
    }

    /// Each node's id, function and effective config.
    pub fn configs(&self) -> Vec<(Name, Name, Payload)> {
        let nodes = self.callable.iter().map(|&node| &self.graph.nodes[node]);
        let configs = nodes.map(|it| (it.id.clone(), it.function.clone(), it.config.clone()));
        configs.collect()
    }

    /// Notes that a node's function does not take its config.
    pub fn refuse_config(&mut self, node: &Name, reason: &str) {
        let path = json::pointer("/nodes", node) + "/config";
        self.report.add(Code::BadConfig, &path, reason);
    }

    /// The graph, unless the document has an error.
    pub fn finish(self) -> Result<Graph, Diagnostics> {
        let warnings = self.report.finish()?;
        Ok(Graph {
            warnings,
            ..self.graph
        })
    }
}

fn parse(document: &[u8], limits: &Limits, report: &Report) -> Option<Value> {
    let within_limit = limits.check_payload_size(document.len());
    let too_large = |limit| report.add(Code::TooLarge, "", limit);
    within_limit.map_err(too_large).ok()?;
    let invalid = |reason| report.add(Code::InvalidJson, "", reason);
    let (value, duplicates) = json::read(document).map_err(invalid).ok()?;
    for path in duplicates {
        match path.rsplit_once('/') {
            Some(("/nodes" | "/state" | "/inputs", _)) => {
                report.add(Code::DuplicateId, &path, "this id is declared twice");
            }
            _ => report.add(Code::DuplicateKey, &path, "this key is given twice"),
        }
    }
    Some(value)
}

impl Compiler<'_> {
    fn read(&mut self, root: &Part, report: &Report) {
        let keys = [
            "$schema",
            "description",
            "inputs",
            "state",
            "nodes",
            "edges",
            "outputs",
            "max_supersteps",
        ];
        if root.object(&keys).is_none() {
            return;
        }
        self.read_fields(root);
        for (id, part) in root.require("nodes").iter().flat_map(Part::members) {
            let node = self.read_node(id, &part);
            self.graph.nodes.push(node);
        }
        for part in root.require("edges").iter().flat_map(Part::items) {
            self.read_edge(&part);
        }
        for (name, part) in root.get("outputs").iter().flat_map(Part::members) {
            if let Some(path) = Path::read(&part, &self.graph) {
                self.used_fields.insert(path.field);
                self.graph.outputs.insert(name.to_string(), path);
            }
        }
        self.graph.max_supersteps = root.get("max_supersteps").and_then(|it| it.count());
        topology::check(&self.graph, report);
        self.warn_of_unused_fields(report);
    }

    fn read_fields(&mut self, root: &Part) {
        let (mut fields, mut schemas) = (BTreeMap::new(), Schemas::default());
        for (section, is_input) in [("inputs", true), ("state", false)] {
            for (name, part) in root.get(section).iter().flat_map(Part::members) {
                let field = Field::read(name.clone(), is_input, &part, &mut schemas);
                if fields.insert(name, field).is_some() {
                    part.report(Code::DuplicateId, "an input has this name too");
                }
            }
        }
        self.all_fields = (0..fields.len()).collect();
        self.graph.fields = fields.into_values().collect();
        self.graph.size += schemas.size();
    }

    fn read_node(&mut self, id: Name, part: &Part) -> Node {
        part.object(&[
            "description",
            "function",
            "config",
            "reads",
            "attempts",
            "timeout",
            "heartbeat_timeout",
            "backoff",
            "max_backoff",
        ]);
        let named = part.get("function");
        let function = match named.as_ref().and_then(Part::text).map(str::parse) {
            Some(Ok(function)) => function,
            Some(Err(error)) => {
                part.report(Code::UnknownFunction, error);
                id.clone()
            }
            None => id.clone(),
        };
        let declared = self.manifest.and_then(|it| it.nodes.get(&function));
        match (self.manifest, declared) {
            (_, Some(_)) => self.callable.push(self.graph.nodes.len()),
            (Some(manifest), None) => {
                let message = unknown_function(&function, manifest);
                let part = named.as_ref().unwrap_or(part);
                part.report(Code::UnknownFunction, message);
            }
            (None, None) => {}
        }
        let duration = |key| part.get(key).and_then(|it| it.duration());
        let attempts = part.get("attempts").and_then(|it| it.count());
        Node {
            config: self.read_config(part, declared),
            reads: self.read_reads(part, &function, declared),
            options: ActivityOptions {
                attempts: attempts.map(|it| it.try_into().unwrap_or(u32::MAX)),
                timeout: duration("timeout"),
                heartbeat_timeout: duration("heartbeat_timeout"),
                backoff: duration("backoff"),
                max_backoff: duration("max_backoff"),
                ..ActivityOptions::default()
            },
            exits: Vec::new(),
            function,
            id,
        }
    }

    fn read_config(&mut self, node: &Part, declared: Option<&NodeDeclaration>) -> Payload {
        if self.config_bytes > MAX_CONFIG_BYTES {
            return Payload::null();
        }
        let defaults = declared.map_or(Ok(Value::Null), |it| json::parse(&it.config));
        let config = match (defaults, node.value.get("config")) {
            (Ok(Value::Object(mut defaults)), Some(Value::Object(given))) => {
                defaults.extend(given.clone());
                defaults.into()
            }
            (Ok(defaults), given) => given.cloned().unwrap_or(defaults),
            (Err(reason), _) => {
                let message = format!("its function's default config is unusable: {reason}");
                node.report(Code::BadConfig, message);
                Value::Null
            }
        };
        let config = json::payload(&config);
        self.config_bytes += config.size() + declared.map_or(0, |it| it.config.size());
        if self.config_bytes > MAX_CONFIG_BYTES {
            let most = MAX_CONFIG_BYTES >> 20;
            let message = format!("with their defaults, the configs are larger than {most} MiB");
            node.report(Code::TooLarge, message);
        }
        config
    }

    /// The fields that the document lists for the node, else those of its function's state type,
    /// else all.
    fn read_reads(
        &mut self,
        node: &Part,
        function: &Name,
        declared: Option<&NodeDeclaration>,
    ) -> Arc<[usize]> {
        let graph = &self.graph;
        let reads: BTreeSet<_> = if let Some(listed) = node.get("reads") {
            let field = |it: &Part| known_field(it, graph, it.text()?);
            listed.items().iter().filter_map(field).collect()
        } else if let Some(reads) = self.reads.get(function) {
            return reads.clone();
        } else if let Some(names) = declared.and_then(|it| it.reads.as_ref()) {
            let field = |name: &Name| {
                graph.field(name).or_else(|| {
                    let message = format!(
                        "function `{function}` reads `{name}`, which is not a field; declare \
                         it, or list the fields that this node gets in `reads`"
                    );
                    node.refuse(Code::UnknownField, message)
                })
            };
            names.iter().filter_map(field).collect()
        } else {
            self.reads_all = true;
            return self.all_fields.clone();
        };
        self.used_fields.extend(&reads);
        let reads: Arc<[usize]> = reads.into_iter().collect();
        if node.value.get("reads").is_none() {
            self.reads.insert(function.clone(), reads.clone());
        }
        reads
    }

    /// An edge whose guard is wrong is kept, so that its target does not seem unreachable too.
    fn read_edge(&mut self, part: &Part) -> Option<()> {
        part.object(&["description", "from", "to", "when"])?;
        let sources = part.require("from").and_then(|it| self.read_sources(&it));
        let target = part.require("to").and_then(|it| match it.text()? {
            FINISH => Some(None),
            _ => self.read_endpoint(&it).map(Some),
        });
        let read_guard = |it| Guard::read(&it, &self.graph).unwrap_or(Guard::Any(Vec::new()));
        let guard = part.get("when").map(read_guard);
        let graph = &mut self.graph;
        if let Some(guard) = &guard {
            guard.visit_paths(&mut |path, is_watched| {
                self.used_fields.insert(path.field);
                if is_watched && !path.is_whole_field() {
                    let watched = &mut graph.fields[path.field].watched;
                    if watched.insert(path.clone()) && watched.len() > MAX_WATCHED {
                        let rule = format!("`changed` can test {MAX_WATCHED} paths into one field");
                        part.report(Code::BadGuard, rule);
                    }
                }
            });
        }
        let (sources, target, index) = (sources?, target?, graph.edges.len());
        if sources.is_empty() {
            graph.entries.push(index);
        }
        for &source in &sources {
            graph.nodes[source].exits.push(index);
        }
        graph.edges.push(Edge {
            sources,
            target,
            guard,
        });
        Some(())
    }

    fn read_sources(&self, from: &Part) -> Option<Vec<usize>> {
        match from.value {
            Value::Array(all) if all.is_empty() => {
                return from.refuse(Code::BadValue, "a barrier needs sources to wait for");
            }
            Value::Array(_) => {}
            source if source == START => return Some(Vec::new()),
            _ => return self.read_endpoint(from).map(|source| vec![source]),
        }
        let mut sources = BTreeSet::new();
        for part in from.items() {
            let source = self.read_endpoint(&part);
            if source.is_some_and(|source| !sources.insert(source)) {
                part.report(Code::DuplicateId, "the barrier lists this node twice");
            }
        }
        (!sources.is_empty()).then(|| sources.into_iter().collect())
    }

    fn read_endpoint(&self, part: &Part) -> Option<usize> {
        let id = part.text()?;
        self.graph.node(id).or_else(|| {
            let message = match id {
                START => format!("`{START}` can only be an edge's one source"),
                FINISH => format!("`{FINISH}` can only be an edge's target"),
                _ => format!("there is no node `{}`", json::clip(id)),
            };
            part.refuse(Code::UnknownNode, message)
        })
    }

    fn warn_of_unused_fields(&self, report: &Report) {
        for (index, field) in self.graph.fields.iter().enumerate() {
            if !self.reads_all && !self.used_fields.contains(&index) {
                let section = if field.is_input { "/inputs" } else { "/state" };
                let message = "no node, guard or output reads this field";
                let path = json::pointer(section, &field.name);
                report.add(Code::UnusedField, &path, message);
            }
        }
    }

    /// Hashes the effective document: the one given, with each node's whole config.
    fn seal(&mut self, mut document: Value) {
        // The graph copies parts of the document, and its validators copy those again.
        self.graph.size += 2 * json::weight(&document) + self.config_bytes;
        let mut hasher = blake3::Hasher::new();
        for node in &self.graph.nodes {
            hasher.update(node.config.as_str().as_bytes()).update(&[0]);
            if let Some(Value::Object(given)) = document["nodes"].get_mut(&*node.id) {
                given.remove("config");
            }
        }
        self.graph.digest = hasher.update(&json::digest(&document)).finalize().into();
    }
}

fn unknown_function(function: &Name, manifest: &Manifest) -> String {
    let mut known = Vec::from_iter(manifest.nodes.keys().take(FUNCTIONS_LISTED).map(|it| &**it));
    match manifest.nodes.len() {
        0 => known.push("none"),
        1..=FUNCTIONS_LISTED => {}
        _ => known.push("and more"),
    }
    let known = known.join(", ");
    format!("the app exports no #[node] function `{function}`; it has: {known}")
}
