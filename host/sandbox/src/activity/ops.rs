//! `activity-op`, and the refusal of `workflow-op`.

use reprise_core::{Fault, Name};
use wasmtime::{
    Result,
    component::{Component, HasSelf, InstancePre, Linker, types::ComponentItem},
};

use super::State;
use crate::{
    Binding,
    bindings::{PACKAGE, PACKAGE_VERSION, activity_op, panic_op},
    trap::Panic,
};

pub(super) fn define(linker: &mut Linker<State>) -> Result<()> {
    activity_op::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?;
    panic_op::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// Completes a copy of the shared linker for one component.
pub(crate) fn link(shared: &Linker<State>, component: &Component) -> Result<InstancePre<State>> {
    let (mut linker, engine) = (shared.clone(), component.engine());
    let name = format!("{PACKAGE}/workflow-op@{PACKAGE_VERSION}");
    let component_type = component.component_type();
    let import = component_type.get_import(engine, &name).map(|it| it.ty);
    if let Some(ComponentItem::ComponentInstance(import)) = import {
        let mut instance = linker.instance(&name)?;
        for (name, item) in import.exports(engine) {
            if let ComponentItem::ComponentFunc(_) = item.ty {
                let rule = format!("only workflow code can use `{name}`; this is an activity");
                instance.func_new(name, move |_, _, _, _| {
                    Err(Fault::Misuse(rule.clone()).into())
                })?;
            }
        }
    }
    linker.instantiate_pre(component)
}

impl activity_op::Host for State {
    fn info(&mut self) -> Result<activity_op::AttemptInfo> {
        let task = &self.attempt.task;
        Ok(activity_op::AttemptInfo {
            key: task.key().to_string(),
            attempt: task.attempt,
            id: task.id.to_string(),
            run_id: task.run_id.to_string(),
            progress: task.progress.as_ref().map(|json| json.as_str().into()),
        })
    }

    fn heartbeat(&mut self, progress: Vec<u8>) -> Result<bool> {
        let progress = self.guard.meter.account.limits.guest_payload(&progress)?;
        Ok(self.attempt.heartbeat(progress))
    }

    fn secret(&mut self, name: String) -> Result<Result<String, String>> {
        let name = Name::try_from(name).map_err(Fault::from)?;
        let found = self.hooks.reach.secrets.iter().find(|it| it.name == name);
        let advice = format!("reprise secret set {name} --readable");
        Ok(match found.map(|it| (&it.binding, &it.value)) {
            Some((Binding::Readable, value)) => Ok(value.clone()),
            Some((Binding::Bound { origin, .. }, _)) => Err(format!(
                "secret {name} cannot be read: the host adds it to requests for {origin}; \
                 to read it instead: {advice}"
            )),
            None => Err(format!("the tenant has no secret {name}; add it: {advice}")),
        })
    }
}

impl panic_op::Host for State {
    fn report(&mut self, message: String) -> Result<()> {
        Err(Panic(message).into())
    }
}
