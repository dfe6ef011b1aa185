//! Gives the host access to a guest's memory and globals, which a component does not export.
//!
//! Its modules are made to export their mutable globals. Then a small module that imports those
//! and the memory is appended, and its functions are lifted as exports of the component.

mod hidden_state;

use std::{borrow::Cow, collections::BTreeSet, fmt::Write, mem, ops::Range};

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
pub(crate) const REVISION: u32 = 3;

/// What the name of each added export begins with.
pub(crate) const PREFIX: &str = "reprise-state-";

const MAX_GLOBALS: usize = 64;

/// A core instance that has some of the guest's state.
struct Source {
    instance: u32,
    globals: Vec<Global>,
}

#[derive(Clone)]
struct Global {
    index: u32,
    content: ValType,
}

pub(crate) fn add_state_access(bytes: &[u8]) -> Result<Vec<u8>> {
    let types = Validator::new_with_features(runtime::features()).validate_all(bytes)?;
    let sections = top_level(bytes)?;
    let memory = find_memory(&sections)?.context("it has no memory")?;

    let (mut component, mut modules) = (wasm_encoder::Component::new(), Vec::new());
    for (id, range) in sections.iter().filter_map(Payload::as_section) {
        let mut data = Cow::from(part(bytes, range));
        if id == ComponentSectionId::CoreModule as u8 {
            let (module, globals) = export_globals(&data)?;
            modules.push(globals);
            data = module.into();
        }
        component.section(&RawSection { id, data: &data });
    }
    // A module that is imported, aliased or exported takes a number too.
    let are_numbered_in_order = types.as_ref().module_count() as usize == modules.len();
    let sources = find_sources(&sections, &modules)?;
    let reachable = sources.iter().map(|it| it.globals.len()).sum::<usize>();
    let is_whole = are_numbered_in_order
        && reachable <= MAX_GLOBALS
        && hidden_state::is_absent(bytes, modules.iter().map(Vec::len).sum())?;
    component.section(&RawSection {
        id: ComponentSectionId::CoreModule.into(),
        data: &access_module(memory, &sources, is_whole)?,
    });
    let instances = sources.iter().map(|it| it.instance).chain([memory.0]);
    export_access(&mut component, &types, instances.collect());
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

/// The core instance that exports the component's first memory, and the memory's name there.
fn find_memory<'a>(sections: &[Payload<'a>]) -> Result<Option<(u32, &'a str)>> {
    for section in sections {
        let Payload::ComponentAliasSection(reader) = section else {
            continue;
        };
        for alias in reader.clone() {
            if let ComponentAlias::CoreInstanceExport {
                kind: ExternalKind::Memory,
                instance_index,
                name,
            } = alias?
            {
                return Ok(Some((instance_index, name)));
            }
        }
    }
    Ok(None)
}

/// The instances of those `modules` that have globals.
fn find_sources(sections: &[Payload], modules: &[Vec<Global>]) -> Result<Vec<Source>> {
    let readers = sections.iter().filter_map(|section| match section {
        Payload::InstanceSection(reader) => Some(reader.clone()),
        _ => None,
    });
    let mut sources = Vec::new();
    for (instance, made) in (0..).zip(readers.flatten()) {
        if let Instance::Instantiate { module_index, .. } = made?
            && let Some(globals) = modules.get(module_index as usize)
            && !globals.is_empty()
        {
            let globals = globals.clone();
            sources.push(Source { instance, globals });
        }
    }
    Ok(sources)
}

/// The module with its mutable numeric globals exported, and those globals.
fn export_globals(bytes: &[u8]) -> Result<(Vec<u8>, Vec<Global>)> {
    let mut module = wasm_encoder::Module::new();
    let (mut globals, mut index, mut exported) = (Vec::new(), 0, Vec::new());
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
                data.extend(part(bytes, reader.original_position()..reader.range().end));
                for Global { index, .. } in &globals {
                    format!("{PREFIX}{index}").encode(data);
                    ExportKind::Global.encode(data);
                    index.encode(data);
                }
                module.section(&RawSection { id, data });
                exported = mem::take(&mut globals);
                continue;
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            let data = part(bytes, range);
            module.section(&RawSection { id, data });
        }
    }
    Ok((module.finish(), exported))
}

fn part(bytes: &[u8], range: Range<u64>) -> &[u8] {
    &bytes[range.start as usize..range.end as usize]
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

fn access_module(
    (owner, memory): (u32, &str),
    sources: &[Source],
    is_whole: bool,
) -> Result<Vec<u8>> {
    let globals = sources
        .iter()
        .flat_map(|source| source.globals.iter().map(|it| (source.instance, it)));
    let globals = Vec::from_iter(globals.take(MAX_GLOBALS));
    let (mut imports, mut getters, mut setters) = (String::new(), String::new(), String::new());
    for (at, (instance, Global { index, content })) in globals.iter().enumerate() {
        let (to_bits, from_bits) = conversions(*content).unwrap_or_default();
        let when = format!("(i32.eq (local.get $index) (i32.const {at})) if");
        let import = format!(r#""{instance}" "{PREFIX}{index}""#);
        writeln!(imports, "(import {import} (global (mut {content})))")?;
        writeln!(getters, "{when} global.get {at} {to_bits} return end")?;
        writeln!(
            setters,
            "{when} local.get $bits {from_bits} global.set {at} end"
        )?;
    }
    let memory: String = memory.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let text = include_str!("state_access.wat")
        .replace(r#""guest" "memory""#, &format!(r#""{owner}" "{memory}""#))
        .replace("(; is whole ;)", &u8::from(is_whole).to_string())
        .replace("(; global imports ;)", &imports)
        .replace("(; global count ;)", &globals.len().to_string())
        .replace("(; global getters ;)", &getters)
        .replace("(; global setters ;)", &setters);
    Ok(wat::parse_str(text)?)
}

/// Instantiates the module that was just appended, and lifts its functions.
fn export_access(component: &mut wasm_encoder::Component, before: &Types, sources: BTreeSet<u32>) {
    let before = before.as_ref();
    let mut instances = InstanceSection::new();
    instances.instantiate(
        before.module_count(),
        sources
            .iter()
            .map(|it| (it.to_string(), ModuleArg::Instance(*it))),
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
    let [flag, word, bits] = [
        PrimitiveValType::Bool,
        PrimitiveValType::U32,
        PrimitiveValType::U64,
    ]
    .map(ComponentValType::from);
    let functions: [(_, &[_], _, &[_]); _] = [
        ("view", &[], Some(list), &[memory, after_view]),
        ("grow", &[("pages", word)], None, &[]),
        ("seek", &[("offset", word)], None, &[]),
        ("write", &[("bytes", list)], None, &[memory, realloc]),
        ("is-whole", &[], Some(flag), &[]),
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
