//! Handlers that are given a caller's values as their arguments: Socket.IO's events and Meteor's methods.

use std::sync::Arc;

use super::steps::{Given, Step};
use crate::Place;
use crate::ir::{Call, Expr, Function, Module, Name, Parameter, Symbol};
use crate::machine::Machine;
use crate::project::Project;
use crate::trace::Trace;
use crate::value::{Closure, Kind, Value};
use crate::words::list;

/// A message's name, its handler, and the variable in which that finds the connection.
type Listener<'a> = (&'a Name, &'a Arc<Function>, Symbol);

pub(super) fn traces<'a>(module: &'a Arc<Module>, project: &'a Project) -> impl Iterator<Item = Trace> + 'a {
    module
        .registrations
        .iter()
        .flat_map(|call| listeners(module, call))
        .map(|listener| trace(module, project, listener))
}

fn listeners<'a>(module: &'a Module, call: &'a Call) -> Vec<Listener<'a>> {
    let defined = |symbol| module.definitions.get(symbol).map(|it| &*it.value);
    let function = |expr: &'a Expr| match if let Expr::Var(symbol, _) = expr { defined(symbol)? } else { expr } {
        Expr::Function(function) => Some(function),
        _ => None,
    };
    let Expr::Member(receiver, method) = &call.callee else { return Vec::new() };
    match (&**receiver, &**method, &call.arguments[..]) {
        // A server is given its sockets as parameters, while a browser makes or imports its own.
        (Expr::Var(socket, name), "on", [event, listener]) if &**name == "socket" && defined(socket).is_none() => {
            let is_sent = |it: &&Name| !list!("connect disconnect disconnecting error close end data timeout").has(it);
            Vec::from_iter(event.text().filter(is_sent).zip(function(listener)).map(|(event, it)| (event, it, *socket)))
        }
        (_, "methods", [Expr::Object(methods)]) if receiver.name().is_some_and(|it| &**it == "Meteor") => {
            methods.iter().filter_map(|(name, it)| Some((name, function(it)?, Symbol::THIS))).collect()
        }
        _ => Vec::new(),
    }
}

fn trace(module: &Arc<Module>, project: &Project, (name, function, connection): Listener) -> Trace {
    let place = Place(module.path.clone(), *function.lines.start());
    let mut machine = Machine::new(project, module, place.1);
    machine.set((0, connection), Kind::Context.into());
    // Socket.IO keeps the user in `socket.data`.
    machine.locals.insert("data".into(), Kind::Context.into());
    let argument = |parameter: &Parameter| match &parameter.name {
        Ok(name) if list!("callback cb ack").has(name) => Value::default(),
        Ok(name) => machine.input(&format!("input.{name}")),
        Err(_) => machine.input("input"),
    };
    let given = Given::Arguments(function.parameters.iter().map(argument).collect());
    let handler = Closure { function: function.clone(), frame: 0, this: None, is_wrapped: false };
    let entry = machine.serve(&[Step::new(name, Kind::Closure(handler.into()).into(), given)]);
    machine.into_trace(format!("`{name}`"), place, entry)
}
