//! The lock entries of the releases that a plan may bring in, as npm would write them.

use codegenie_plan::{Edits, Graph, Move, Pin};
use codegenie_types::{Result, Version};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::layout::Arrival;
use super::lockfile;
use crate::json::{Object, strings};
use crate::registry::{LOCKED_FIELDS, Registries};

/// `npm` is the release that the project uses.
pub(super) async fn of(registries: &Registries, graph: &Graph, edits: &Edits, npm: &Version) -> Result<Vec<Arrival>> {
    let mut pins = edits.vetted.clone();
    pins.extend(edits.moves.values().map(Move::pin));
    pins.retain(|pin| {
        !graph.copies(&pin.name).iter().any(|id| graph[*id].pin() == Some(pin) && !graph[*id].is_sealed())
    });
    let arrivals = try_join_all(pins.into_iter().map(|pin| arrival(registries, pin))).await?;
    let mut arrivals: Vec<_> = arrivals.into_iter().flatten().collect();
    // An older one would drop the field again.
    for entry in arrivals.iter_mut().filter(|_| npm.major() < 11).filter_map(|it| it.entry.as_object_mut()) {
        entry.shift_remove("libc");
    }
    Ok(arrivals)
}

async fn arrival(registries: &Registries, pin: Pin) -> Result<Option<Arrival>> {
    let Some(manifest) = registries.packument(&pin.name).await?.manifest(&pin.version) else { return Ok(None) };
    let mut entry = entry(&manifest, &pin.version.to_string());
    if let Some(integrity) = manifest["dist"]["integrity"].as_str() {
        entry["integrity"] = integrity.into();
    }
    let bundle = if manifest["_hasShrinkwrap"] == true {
        None
    } else if manifest.get("bundleDependencies").is_some() {
        registries.bundle(&pin).await?.as_ref().and_then(bundled)
    } else {
        Some(Object::new())
    };
    Ok(Some(Arrival { pin, entry, bundle }))
}

/// `None` if npm would look at more than the `manifests`.
fn bundled(manifests: &Object) -> Option<Object> {
    let bundled = |(key, manifest): (&String, &Value)| {
        if manifest.get("directories").is_some() && manifest.get("bin").is_none() {
            return None;
        }
        let mut entry = entry(manifest, manifest["version"].as_str()?);
        entry["inBundle"] = true.into();
        if let Some(name) = manifest["name"].as_str().filter(|it| Some(*it) != lockfile::split(key).map(|it| it.1)) {
            entry["name"] = name.into();
        }
        Some((key.clone(), entry))
    };
    manifests.iter().map(bundled).collect()
}

fn entry(manifest: &Value, version: &str) -> Value {
    let field = |name: &'static str| {
        let written = manifest.get(name)?;
        let value = match (name, written) {
            ("dependencies", _) => {
                strings(written).filter(|(name, _)| manifest["optionalDependencies"].get(name).is_none()).collect()
            }
            ("bin", Value::Array(paths)) => paths.iter().filter_map(|it| program(it.as_str()?, it.as_str()?)).collect(),
            ("bin", _) => strings(written).filter_map(|(name, path)| program(name, path)).collect(),
            ("funding", Value::String(url)) => json!({"url": url}),
            ("license", _) => written.get("type").unwrap_or(written).clone(),
            _ => written.clone(),
        };
        (value != json!({})).then_some((name, value))
    };
    LOCKED_FIELDS.into_iter().filter_map(field).chain([("version", version.into())]).collect()
}

/// A name that is no path, and a path that stays in the package.
fn program(name: &str, path: &str) -> Option<(String, String)> {
    let parts = |text| {
        str::split(text, ['/', '\\', ':']).fold(Vec::new(), |mut parts, part| {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
            parts
        })
    };
    Some((parts(name).pop()?.to_owned(), Some(parts(path).join("/")).filter(|it| !it.is_empty())?))
}
