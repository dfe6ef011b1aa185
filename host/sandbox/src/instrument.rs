//! Gives the host access to a guest's memory and globals, which a component does not export.
//!
//! The module that owns the memory is made to export its mutable globals. Then a small module
//! that imports both is appended, and its functions are lifted as exports of the component.

use std::{fmt::Write, ops::Range};

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, ComponentAliasSection, ComponentExportKind,
    ComponentExportSection, ComponentSectionId, ComponentTypeSection, ComponentValType, Encode,
    ExportKind, InstanceSection, ModuleArg, PrimitiveValType, RawSection, SectionId,
};
use wasmparser::{
    ComponentAlias, ExternalKind, Instance, Parser, Payload, TypeRef, ValType, Validator,
    types::Types,
};
use wasmtime::{Result, error::Context as _};

use crate::runtime;

/// Part of the cache's key. Raise it with any change to what is added to a component.
pub(crate) const REVISION: u32 = 2;

/// What the name of each added export begins with.
pub(crate) const PREFIX: &str = "reprise-state-";

const MAX_GLOBALS: usize = 64;

/// Where the guest's memory comes from.
struct Owner<'a> {
    instance: u32,
    memory: &'a str,
    module: Range<usize>,
}

struct Global {
    index: u32,
    content: ValType,
}

pub(crate) fn add_state_access(bytes: &[u8]) -> Result<Vec<u8>> {
    let types = Validator::new_with_features(runtime::features()).validate_all(bytes)?;
    let sections = top_level(bytes)?;
    let owner = find_owner(&sections)?.context("it has no memory")?;
    let (module, globals) = export_globals(&bytes[owner.module.clone()])?;

    let mut component = wasm_encoder::Component::new();
    for (id, range) in sections.iter().filter_map(Payload::as_section) {
        let data = match range == owner.module {
            true => &module,
            false => &bytes[range],
        };
        component.section(&RawSection { id, data });
    }
    component.section(&RawSection {
        id: ComponentSectionId::CoreModule.into(),
        data: &access_module(owner.memory, &globals)?,
    });
    export_access(&mut component, &types, owner.instance);
    Ok(component.finish())
}

/// The sections of a component, without those of the modules and components inside it.
fn top_level(bytes: &[u8]) -> Result<Vec<Payload<'_>>> {
    let (mut sections, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            section if depth == 1 => sections.push(section),
            _ => {}
        }
    }
    Ok(sections)
}

/// Follows the component's first memory back to its module.
fn find_owner<'a>(sections: &[Payload<'a>]) -> Result<Option<Owner<'a>>> {
    let (mut modules, mut instances) = (Vec::new(), Vec::new());
    for section in sections {
        match section {
            Payload::ModuleSection {
                unchecked_range, ..
            } => modules.push(unchecked_range.clone()),
            Payload::InstanceSection(reader) => {
                instances.extend(reader.clone().into_iter().collect::<Result<Vec<_>, _>>()?);
            }
            Payload::ComponentAliasSection(reader) => {
                for alias in reader.clone() {
                    if let ComponentAlias::CoreInstanceExport {
                        kind: ExternalKind::Memory,
                        instance_index,
                        name,
                    } = alias?
                    {
                        let module = match instances.get(instance_index as usize) {
                            Some(Instance::Instantiate { module_index, .. }) => {
                                modules.get(*module_index as usize)
                            }
                            _ => None,
                        };
                        return Ok(module.map(|module| Owner {
                            instance: instance_index,
                            memory: name,
                            module: module.clone(),
                        }));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(None)
}

/// The module with its mutable numeric globals exported, and those globals.
fn export_globals(bytes: &[u8]) -> Result<(Vec<u8>, Vec<Global>)> {
    let mut module = wasm_encoder::Module::new();
    let (mut globals, mut index) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        match &payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    index += u32::from(matches!(import?.ty, TypeRef::Global(_)));
                }
            }
            Payload::GlobalSection(reader) => {
                for global in reader.clone() {
                    let (content, mutable) =
                        global.map(|it| (it.ty.content_type, it.ty.mutable))?;
                    if mutable && conversions(content).is_some() && globals.len() < MAX_GLOBALS {
                        globals.push(Global { index, content });
                    }
                    index += 1;
                }
            }
            Payload::ExportSection(reader) => {
                let (id, data) = (SectionId::Export.into(), &mut Vec::new());
                (reader.count() as usize + globals.len()).encode(data);
                data.extend(&bytes[reader.original_position()..reader.range().end]);
                for Global { index, .. } in &globals {
                    format!("{PREFIX}{index}").encode(data);
                    ExportKind::Global.encode(data);
                    index.encode(data);
                }
                module.section(&RawSection { id, data });
                continue;
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            let data = &bytes[range];
            module.section(&RawSection { id, data });
        }
    }
    Ok((module.finish(), globals))
}

/// The instructions that turn a value into 64 bits, and back.
fn conversions(content: ValType) -> Option<(&'static str, &'static str)> {
    Some(match content {
        ValType::I32 => ("i64.extend_i32_u", "i32.wrap_i64"),
        ValType::I64 => ("", ""),
        ValType::F32 => (
            "i32.reinterpret_f32 i64.extend_i32_u",
            "i32.wrap_i64 f32.reinterpret_i32",
        ),
        ValType::F64 => ("i64.reinterpret_f64", "f64.reinterpret_i64"),
        ValType::V128 | ValType::Ref(_) => return None,
    })
}

fn access_module(memory: &str, globals: &[Global]) -> Result<Vec<u8>> {
    let (mut imports, mut getters, mut setters) = (String::new(), String::new(), String::new());
    for (at, Global { index, content }) in globals.iter().enumerate() {
        let (to_bits, from_bits) = conversions(*content).unwrap_or_default();
        let when = format!("(i32.eq (local.get $index) (i32.const {at})) if");
        let import = format!(r#""guest" "{PREFIX}{index}""#);
        writeln!(imports, "(import {import} (global (mut {content})))")?;
        writeln!(getters, "{when} global.get {at} {to_bits} return end")?;
        writeln!(
            setters,
            "{when} local.get $bits {from_bits} global.set {at} end"
        )?;
    }
    let memory: String = memory.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let text = include_str!("state_access.wat")
        .replace(r#""memory""#, &format!(r#""{memory}""#))
        .replace("(; global imports ;)", &imports)
        .replace("(; global count ;)", &globals.len().to_string())
        .replace("(; global getters ;)", &getters)
        .replace("(; global setters ;)", &setters);
    Ok(wat::parse_str(text)?)
}

/// Instantiates the module that was just appended, and lifts its functions.
fn export_access(component: &mut wasm_encoder::Component, before: &Types, owner: u32) {
    let before = before.as_ref();
    let mut instances = InstanceSection::new();
    instances.instantiate(
        before.module_count(),
        [("guest", ModuleArg::Instance(owner))],
    );

    let mut aliases = ComponentAliasSection::new();
    let mut alias = |name| {
        aliases.alias(Alias::CoreInstanceExport {
            instance: before.core_instance_count(),
            kind: ExportKind::Func,
            name,
        });
        before.function_count() + aliases.len() - 1
    };
    let memory = CanonicalOption::Memory(0);
    let realloc = CanonicalOption::Realloc(alias("realloc"));
    let after_view = CanonicalOption::PostReturn(alias("after-view"));

    let mut types = ComponentTypeSection::new();
    types.defined_type().list(PrimitiveValType::U8);
    let list = ComponentValType::Type(before.component_type_count());
    let [word, bits] = [PrimitiveValType::U32, PrimitiveValType::U64].map(ComponentValType::from);
    let functions: [(_, &[_], _, &[_]); _] = [
        ("view", &[], Some(list), &[memory, after_view]),
        ("grow", &[("pages", word)], None, &[]),
        ("seek", &[("offset", word)], None, &[]),
        ("write", &[("bytes", list)], None, &[memory, realloc]),
        ("global-count", &[], Some(word), &[]),
        ("get-global", &[("index", word)], Some(bits), &[]),
        ("set-global", &[("index", word), ("bits", bits)], None, &[]),
    ];

    let (mut lifts, mut exports) = (
        CanonicalFunctionSection::new(),
        ComponentExportSection::new(),
    );
    for (name, parameters, result, options) in functions {
        let signature = before.component_type_count() + types.len();
        let lifted = before.component_function_count() + lifts.len();
        types.function().params(parameters.to_vec()).result(result);
        lifts.lift(alias(name), signature, options.to_vec());
        let name = format!("{PREFIX}{name}");
        exports.export(&name, ComponentExportKind::Func, lifted, None);
    }
    component.section(&instances).section(&aliases);
    component.section(&types).section(&lifts).section(&exports);
}
