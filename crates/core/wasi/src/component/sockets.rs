//! There is no network. Many runtimes import `wasi:sockets` without using it, so it links, and refuses.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, Resource, ResourceType, Val};
use wasmtime::{Result, bail};

use crate::process::Process;

/// Stands for every kind of socket handle. Only the network itself is ever handed out.
struct Nothing;

pub(super) fn refuse(linker: &mut Linker<Process>, component: &Component) -> Result<()> {
    let (engine, component) = (component.engine(), component.component_type());
    for (name, import) in component.imports(engine) {
        let (true, ComponentItem::ComponentInstance(interface)) =
            (name.starts_with("wasi:sockets/"), import.ty)
        else {
            continue;
        };
        let mut instance = linker.instance(name)?;
        for (name, export) in interface.exports(engine) {
            match (export.ty, name) {
                // A type that comes from another interface keeps the meaning that it has there.
                (
                    ComponentItem::Resource(_),
                    "pollable" | "input-stream" | "output-stream" | "error",
                ) => {}
                (ComponentItem::Resource(_), _) => {
                    instance.resource(name, ResourceType::host::<Nothing>(), |_, _| Ok(()))?;
                }
                (ComponentItem::ComponentFunc(_), "instance-network") => {
                    instance.func_wrap(name, |_, (): ()| Ok((Resource::<Nothing>::new_own(0),)))?;
                }
                (
                    ComponentItem::ComponentFunc(_),
                    "create-tcp-socket" | "create-udp-socket" | "resolve-addresses",
                ) => {
                    let denied =
                        Val::Result(Err(Some(Box::new(Val::Enum("access-denied".into())))));
                    instance.func_new(name, move |_, _, _, results| {
                        results.fill(denied.clone());
                        Ok(())
                    })?;
                }
                (ComponentItem::ComponentFunc(_), _) => {
                    instance.func_new(name, |_, _, _, _| bail!("WASI programs have no sockets"))?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}
