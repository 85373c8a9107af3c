//! The fleet as Temporal workflows. Workers clone, test and hand back; only the client ever pushes.

mod archive;
mod batches;
mod client;
mod work_dir;
mod worker;
mod workflows;

use std::fmt::Display;

use codegenie::Error;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::envconfig::{LoadClientConfigProfileOptions, load_client_config_profile};

pub use self::client::Word;
use crate::Result;

pub struct Temporal {
    client: Client,
    address: String,
    task_queue: String,
}

impl Temporal {
    /// The namespace, TLS and the API key come from Temporal's own variables and `temporal.toml`, as for its CLI.
    pub async fn connect(address: &str, task_queue: &str) -> Result<Self> {
        let malformed = |error| Error::caused("config.malformed", "Temporal's settings", &error);
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None).map_err(malformed)?;
        profile.address = Some(address.to_owned());
        if address.starts_with("https://") {
            profile.tls.get_or_insert_default();
        }
        let options = ClientOptions::new(profile.namespace.as_deref().unwrap_or("default")).build();
        let connection = Connection::connect(ConnectionOptions::try_from(profile).map_err(malformed)?).await;
        let connection = connection.map_err(|error| {
            Error::caused("temporal.unreachable", format!("could not connect to {address}"), &error)
                .with_hint("check the address, and TEMPORAL_TLS, TEMPORAL_API_KEY and TEMPORAL_TLS_SERVER_CA_CERT_PATH")
        })?;
        let client = Client::new(connection, options).map_err(failed)?;
        Ok(Self { client, address: address.to_owned(), task_queue: task_queue.to_owned() })
    }
}

fn failed(error: impl Display) -> Error {
    Error::new("temporal.failed", format!("Temporal: {error}"))
}
