//! Finds state that is neither in a guest's memory nor in the globals that the host can reach.
//! A run whose code has any gets no snapshots, and is always brought back by replay.

use wasmparser::{Operator, Parser, Payload, Result};

/// Whether a component has only so many mutable globals, and never changes a table or a segment.
pub(super) fn is_absent(component: &[u8], exported_globals: usize) -> Result<bool> {
    let mut globals = 0;
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::GlobalSection(reader) => {
                for global in reader {
                    globals += usize::from(global?.ty.mutable);
                }
            }
            Payload::CodeSectionEntry(function) => {
                for operator in function.get_operators_reader()? {
                    if changes_hidden_state(&operator?) {
                        return Ok(false);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(globals == exported_globals)
}

fn changes_hidden_state(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::TableSet { .. }
            | Operator::TableGrow { .. }
            | Operator::TableFill { .. }
            | Operator::TableCopy { .. }
            | Operator::TableInit { .. }
            | Operator::ElemDrop { .. }
            | Operator::DataDrop { .. }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_absent_in(module: &str) -> bool {
        let global = "(global (mut i32) (i32.const 0))";
        let text = format!("(component (core module {global}) (component (core module {module})))");
        is_absent(&wat::parse_str(text).unwrap(), 1).unwrap()
    }

    #[test]
    fn changed_tables_dropped_segments_and_unreached_globals_are_found() {
        assert!(is_absent_in(
            "(table 1 funcref) (global i32 (i32.const 0)) (func)"
        ));
        for module in [
            "(global (mut i32) (i32.const 0))",
            "(table 1 funcref) (func i32.const 0 ref.null func table.set)",
            r#"(data "x") (func data.drop 0)"#,
        ] {
            assert!(!is_absent_in(module), "{module}");
        }
    }
}
