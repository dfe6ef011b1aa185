//! Draws a graph.

use super::{FINISH, Graph, START};

impl Graph {
    /// The graph as a Mermaid flowchart. A guarded edge is dotted, and a barrier is a hexagon.
    pub fn mermaid(&self) -> String {
        // Mermaid has keywords, such as `end`, so no id of the document is used as one of its own.
        let mut lines = vec!["flowchart TD".to_owned(), format!("start([\"{START}\"])")];
        for (index, node) in self.nodes.iter().enumerate() {
            let label = match node.function == node.id {
                true => node.id.to_string(),
                false => format!("{}: {}", node.id, node.function),
            };
            lines.push(format!("n{index}[\"{}\"]", escape(&label)));
        }
        if self.edges.iter().any(|edge| edge.target.is_none()) {
            lines.push(format!("finish([\"{FINISH}\"])"));
        }
        for (index, edge) in self.edges.iter().enumerate() {
            let from = match &edge.sources[..] {
                [] => "start".to_owned(),
                [source] => format!("n{source}"),
                sources => {
                    lines.push(format!("b{index}{{{{\"all\"}}}}"));
                    lines.extend(sources.iter().map(|it| format!("n{it} --> b{index}")));
                    format!("b{index}")
                }
            };
            let to = edge.target.map_or("finish".into(), |it| format!("n{it}"));
            lines.push(match &edge.guard {
                Some(guard) => format!("{from} -.->|\"{}\"| {to}", escape(&guard.to_string())),
                None => format!("{from} --> {to}"),
            });
        }
        lines.join("\n    ") + "\n"
    }
}

fn escape(label: &str) -> String {
    let mut escaped = String::new();
    for character in label.chars() {
        match character.is_control() || "\"#&<>`|%$".contains(character) {
            true => escaped += &format!("#{};", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}
