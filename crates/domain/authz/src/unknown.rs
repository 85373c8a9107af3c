//! Frameworks and databases whose calls the oracle does not know. A file that uses one is not fully checked.

use codegenie_types::Unresolved;

use crate::Place;
use crate::ir::{Import, Module};

const ROUTES: [&str; 15] = [
    "@adonisjs/core",
    "@effect/platform",
    "@feathersjs/feathers",
    "@grpc/grpc-js",
    "@hapi/hapi",
    "@keystone-6/core",
    "@loopback/rest",
    "@nestjs/microservices",
    "@nestjs/websockets",
    "elysia",
    "firebase-functions",
    "meteor/meteor",
    "moleculer",
    "socket.io",
    "ws",
];
const DATABASES: [&str; 9] = [
    "@aws-sdk/client-dynamodb",
    "@aws-sdk/lib-dynamodb",
    "@azure/cosmos",
    "@google-cloud/firestore",
    "cassandra-driver",
    "firebase-admin",
    "meteor/mongo",
    "neo4j-driver",
    "rethinkdb",
];

pub(crate) fn uses(module: &Module) -> impl Iterator<Item = Unresolved> {
    let known = ROUTES.map(|it| (it, "routes")).into_iter().chain(DATABASES.map(|it| (it, "queries")));
    known.filter_map(|(package, what)| {
        let is_it =
            |specifier: &str| specifier.strip_prefix(package).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        // The first SDK of Amazon's has all its services in one package.
        let is_in_the_old_sdk = |it: &Import| package.ends_with("client-dynamodb") && &*it.exported == "DynamoDB";
        let import = module.imports.iter().find(|it| is_it(&it.specifier) || is_in_the_old_sdk(it))?;
        let reason = format!("the oracle does not know the {what} of `{package}`");
        Some(Place(module.path.clone(), import.line).unresolved(package, reason))
    })
}
