//! How a project is checked in the jail.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// All that a run has worked out about checking a project. None of it opens the jail.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckPlan {
    /// The releases of Node that the project asks for, as a range. `None` for the machine's own.
    pub node: Option<String>,
    /// The same for Python. `None` for whichever suits the locked packages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// A shell line that fills a Python project's empty virtual environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install_command: Option<String>,
    /// A shell line that builds the project.
    pub build_command: Option<String>,
    /// A shell line that tests it.
    pub test_command: Option<String>,
    /// Variables for the build and the tests, as the repository spells them out.
    pub env: BTreeMap<String, String>,
    /// The committed file that stands in for `.env`, from the project's folder.
    pub env_file: Option<String>,
    /// What starts beside the tests.
    pub services: Vec<Service>,
    /// The containers that the project starts beside those and that the jail cannot, each with its ports.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_containers: BTreeMap<String, Vec<u16>>,
    /// The CI's and compose files that could not be read, each with the reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub passed_over: BTreeMap<String, String>,
    /// For each of the keys above that is set or turned off, the file or the flag that it comes from.
    pub sources: BTreeMap<String, String>,
}

crate::keywords! {
    /// A server that the jail can start.
    #[non_exhaustive]
    ServiceKind {
        /// `postgres`.
        Postgres = "postgres",
        /// `mariadbd` or `mysqld`, whichever the machine has.
        Mysql = "mysql",
        /// `redis-server` or `valkey-server`.
        Redis = "redis",
        /// `mongod`.
        Mongodb = "mongodb",
    }
}

impl ServiceKind {
    #[doc(hidden)]
    pub const ALL: [Self; 4] = [Self::Postgres, Self::Mysql, Self::Redis, Self::Mongodb];

    /// The kind that an image, an address's scheme or a person calls by this name.
    #[doc(hidden)]
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let is_called = |word: &str| match word {
            "postgres" | "postgresql" | "postgis" | "pgvector" | "timescaledb" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::Mysql),
            "redis" | "valkey" => Some(Self::Redis),
            "mongo" | "mongodb" => Some(Self::Mongodb),
            _ => None,
        };
        name.split(['-', '_']).find_map(is_called)
    }

    /// Where it listens unless it is told otherwise.
    pub fn usual_port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
            Self::Redis => 6379,
            Self::Mongodb => 27017,
        }
    }
}

/// A server on the jail's own loopback, empty for each test run. Entries with one port share a server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Service {
    /// Which server.
    pub kind: ServiceKind,
    /// Where it listens.
    pub port: u16,
    /// A name that leads to it in the jail, beside `localhost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// An account that may do everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// That account's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
    /// One that is there from the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
}

impl Service {
    #[doc(hidden)]
    pub fn new(kind: ServiceKind) -> Self {
        Self { kind, port: kind.usual_port(), host: None, user: None, password: None, database: None }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on port {}", self.kind, self.port)
    }
}

impl CheckPlan {
    /// Each part that is set: its key, its value in words, and where that comes from.
    #[doc(hidden)]
    pub fn rows(&self) -> impl Iterator<Item = (&'static str, String, &str)> {
        let listed = |mut items: Vec<String>| {
            items.dedup();
            (!items.is_empty()).then(|| items.join(", "))
        };
        let rows = [
            ("node", self.node.clone()),
            ("python", self.python.clone()),
            ("install_command", self.install_command.clone()),
            ("build_command", self.build_command.clone()),
            ("test_command", self.test_command.clone()),
            ("env", listed(self.env.keys().cloned().collect())),
            ("env_file", self.env_file.clone()),
            ("services", listed(self.services.iter().map(Service::to_string).collect())),
        ];
        let source = |key| self.sources.get(key).map_or("", String::as_str);
        rows.into_iter().filter_map(move |(key, value)| Some((key, value?, source(key))))
    }
}
