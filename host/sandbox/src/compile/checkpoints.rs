//! Lets a guest be pre-empted between any two calls into the host.
//!
//! wasmtime looks at the epoch on entering a function or a loop, and a call into the host does
//! neither. A million such calls in a straight line would keep a thread for hours. So an empty
//! loop goes before each call that may reach the host.

use wasm_encoder::{ComponentSectionId, Encode, SectionId};
use wasmparser::{
    BinaryReader, CodeSectionReader, FunctionBody, ImportSectionReader, Operator, Result, TypeRef,
};

const HEADER_BYTES: usize = 8;
/// `loop end`
const CHECKPOINT: [u8; 3] = [0x03, 0x40, 0x0b];

const MODULE: u8 = ComponentSectionId::CoreModule as u8;
const COMPONENT: u8 = ComponentSectionId::Component as u8;
const IMPORTS: u8 = SectionId::Import as u8;
const CODE: u8 = SectionId::Code as u8;

/// Adds them to every module of a valid component.
pub(super) fn add(component: &[u8]) -> Result<Vec<u8>> {
    rewrite_sections(component, |id, section| match id {
        MODULE => add_to_module(section),
        COMPONENT => add(section),
        _ => Ok(section.to_vec()),
    })
}

fn add_to_module(module: &[u8]) -> Result<Vec<u8>> {
    let mut imported = 0;
    rewrite_sections(module, |id, section| {
        let reader = BinaryReader::new(section, 0);
        if id == IMPORTS {
            for import in ImportSectionReader::new(reader)?.into_imports() {
                imported += u32::from(matches!(import?.ty, TypeRef::Func(_)));
            }
        } else if id == CODE {
            let (functions, mut code) = (CodeSectionReader::new(reader)?, Vec::new());
            functions.count().encode(&mut code);
            for function in functions {
                add_to_function(&function?, imported)?.encode(&mut code);
            }
            return Ok(code);
        }
        Ok(section.to_vec())
    })
}

fn add_to_function(function: &FunctionBody, imported: u32) -> Result<Vec<u8>> {
    let (bytes, mut rewritten, mut copied) = (function.as_bytes(), Vec::new(), 0);
    for operator in function.get_operators_reader()?.into_iter_with_offsets() {
        let (operator, offset) = operator?;
        let may_reach_host = match operator {
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                function_index < imported
            }
            Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => true,
            _ => false,
        };
        if may_reach_host {
            let at = (offset - function.range().start) as usize;
            rewritten.extend(&bytes[copied..at]);
            rewritten.extend(CHECKPOINT);
            copied = at;
        }
    }
    rewritten.extend(&bytes[copied..]);
    Ok(rewritten)
}

fn rewrite_sections(
    binary: &[u8],
    mut rewrite: impl FnMut(u8, &[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let mut reader = BinaryReader::new(binary, 0);
    let mut rewritten = reader.read_bytes(HEADER_BYTES)?.to_vec();
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        rewritten.push(id);
        rewrite(id, reader.read_bytes(length as usize)?)?.encode(&mut rewritten);
    }
    Ok(rewritten)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_may_reach_the_host_get_one_however_deep_their_module() {
        let component = |checkpoint: &str| {
            let text = format!(
                r#"(component (component (core module
                    (type (func)) (import "host" "op" (func)) (table 1 funcref)
                    (func
                        {checkpoint} call 0
                        call 1
                        i32.const 0 {checkpoint} call_indirect (type 0)
                        {checkpoint} return_call 0))))"#
            );
            wat::parse_str(text).unwrap()
        };
        assert_eq!(add(&component("")).unwrap(), component("loop end"));
    }
}
