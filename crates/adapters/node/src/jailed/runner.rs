//! Describes the two jails that a package manager runs in.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use codegenie_plan::Graph;
use codegenie_ports::{AllowedHost, JailOutcome, JailRun, JailSpec, Session, Volume};
use codegenie_support::jails::{FETCH, TREE};
use codegenie_support::{Host, cache};
use codegenie_types::{Result, Version};

use crate::Settings;
use crate::registry::{Cache, Gateway, PublicRegistries, Registries};
use crate::settings::{BUILT_IN, BareLogin, Choices, Layer};
use crate::toolchain::{NodeInstall, choice};

const RUN_JAIL_ENV: [(&str, &str); 9] = [
    // Otherwise `node-gyp` compiles on one processor. npm would warn of its other name, `npm_config_jobs`, in every log.
    ("JOBS", "max"),
    // A host that gets a tool's telemetry would be taken for the cause of any failure.
    ("ASTRO_TELEMETRY_DISABLED", "1"),
    ("CHECKPOINT_DISABLE", "1"),
    ("NEXT_TELEMETRY_DISABLED", "1"),
    ("NG_CLI_ANALYTICS", "false"),
    ("NUXT_TELEMETRY_DISABLED", "1"),
    ("SCARF_ANALYTICS", "false"),
    ("STORYBOOK_DISABLE_TELEMETRY", "1"),
    ("TURBO_TELEMETRY_DISABLED", "1"),
];

pub(crate) struct Runner {
    pub session: Session,
    /// The user's.
    pub settings: Settings,
    bare_login: BareLogin,
    /// The project's own Node, as far as that could be had.
    pub node: NodeInstall,
    /// The machine's.
    pub usual_node: NodeInstall,
    /// On which Node and which manager run.
    pub notes: Vec<String>,
    /// One for each project, so that no repository can leave anything there for another.
    pub cache: PathBuf,
    /// The version of Node.
    pub runtime: Version,
    pub shared_cache: PathBuf,
    /// Each registry and gateway so far, as `host` or `host:port`.
    registry_hosts: Mutex<BTreeSet<String>>,
}

impl Runner {
    /// Makes sure that Node runs in the jail. `own_settings` are the user's for this manager.
    pub(crate) async fn start(
        host: &Host,
        manager: &str,
        session: Session,
        own_settings: Vec<Layer>,
        bare_login: BareLogin,
    ) -> Result<Self> {
        let usual_node = NodeInstall::find(host)?;
        let mut settings = Settings::load(host).with(own_settings);
        let (runtime, registry) = usual_node.probe(&*session.jail, settings.get("registry")).await?;
        let choice::Chosen { node, runtime, note } = choice::for_project(host, &session, &usual_node, runtime).await?;
        if settings.get("registry").is_none() {
            settings.overlay(Layer::new(BUILT_IN, [("registry".to_owned(), registry)]));
        }
        Ok(Self {
            cache: host.project_cache(session.checkout.location()).join(manager),
            session,
            settings,
            bare_login,
            node,
            usual_node,
            notes: Vec::from_iter(note),
            runtime,
            shared_cache: host.cache.clone(),
            registry_hosts: Mutex::default(),
        })
    }

    pub(crate) async fn volume(&self) -> Result<Box<dyn Volume>> {
        codegenie_support::jails::volume(&self.session, self.session.limits.disk).await
    }

    /// By the user's settings alone, as they must be for a program that is to run beside the registry.
    pub(crate) fn users_registries(&self) -> Result<Registries> {
        self.registries(self.settings.with_bare_logins(self.settings.clone(), self.bare_login))
    }

    /// Those of a project that locks `graph`.
    pub(crate) async fn projects_registries(&self, choices: &Choices, graph: &Graph) -> Result<Registries> {
        let public = PublicRegistries::new(&self.node, &self.session);
        let settings = choices
            .clone()
            .with_jsr(graph, &self.settings)
            .over(&self.settings, &self.session.openings, self.bare_login, &public)
            .await?;
        let registries = self.registries(settings)?.serving(graph);
        self.note_registries(registries.hosts().map(str::to_owned));
        Ok(registries)
    }

    fn registries(&self, settings: Settings) -> Result<Registries> {
        let cache = Cache::at(&self.shared_cache, self.session.min_release_age);
        Registries::new(settings, &self.session, cache, PublicRegistries::new(&self.node, &self.session))
    }

    fn note_registries(&self, hosts: impl IntoIterator<Item = String>) {
        self.registry_hosts.lock().unwrap_or_else(PoisonError::into_inner).extend(hosts);
    }

    /// What a note says of `script`, which failed in `run` for want of `hosts`, and which the install did without.
    pub(crate) async fn left_unchecked(&self, script: &str, run: &JailRun, hosts: &[String]) -> Result<String> {
        let advice = if self.lacked_registry(run).await? {
            "no script may reach a registry".to_owned()
        } else {
            format!("{} lets it", run.allow_flags())
        };
        Ok(format!("{script} could not finish without {}, so it was not checked; {advice}", hosts.join(", ")))
    }

    /// Whether a command in the jail that has no registry failed after it tried to reach one.
    pub(crate) async fn lacked_registry(&self, run: &JailRun) -> Result<bool> {
        let known = self.registry_hosts.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(match &run.outcome {
            JailOutcome::NetworkDenied(hosts) => match hosts.first() {
                Some(host) => self.is_registry(host).await?,
                None => false,
            },
            JailOutcome::Completed(1..) => {
                let ports =
                    known.iter().filter_map(|it| it.strip_prefix("127.0.0.1:").or(it.strip_prefix("localhost:")));
                ports.into_iter().any(|port| run.output.contains(&format!("ECONNREFUSED 127.0.0.1:{port}")))
            }
            _ => false,
        })
    }

    async fn is_registry(&self, host: &str) -> Result<bool> {
        let known = self.registry_hosts.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(known.iter().any(|it| it.split(':').next() == Some(host))
            || PublicRegistries::new(&self.node, &self.session).include(host).await?)
    }

    /// Runs a command of the repository's or a package's. The first host that it was kept from is taken for the cause
    /// of a failure. Any registry among the others is left out, so that no hint offers to open one.
    pub(crate) async fn run_code(&self, volume: &dyn Volume, spec: JailSpec) -> Result<JailRun> {
        let mut run = self.run(volume, spec).await?;
        if let JailOutcome::NetworkDenied(hosts) = &mut run.outcome {
            for host in std::mem::take(hosts) {
                if hosts.is_empty() || !self.is_registry(&host).await? {
                    hosts.push(host);
                }
            }
        }
        Ok(run)
    }

    /// Runs a command. If it fails because the cache was deleted under it, that is an error, and nobody else's fault.
    pub(crate) async fn run(&self, volume: &dyn Volume, spec: JailSpec) -> Result<JailRun> {
        let mark = spec.cache.as_deref().map(cache::mark);
        if let Some(mark) = &mark {
            let marked = std::fs::create_dir_all(&self.cache).and_then(|()| std::fs::write(mark, ""));
            marked.map_err(|error| cache::unwritable(&self.cache, &error))?;
        }
        let is_gone = || mark.iter().chain(self.node.manager.as_ref().map(|it| &it.file)).any(|path| !path.exists());
        // npm would try to make its folders again until its time is up.
        let deletion = async {
            while mark.as_ref().is_none_or(|mark| mark.exists()) {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            run = volume.run(spec) => if run.as_ref().is_ok_and(JailRun::succeeded) || !is_gone() {
                return run;
            },
            () = deletion => {}
        }
        Err(cache::deleted(&self.shared_cache))
    }

    /// The jail that downloads. It reaches the gateway, so `line` must run no code of the repository's or a package's.
    pub(crate) fn fetching(&self, node: &NodeInstall, line: &str, gateway: &Gateway) -> JailSpec {
        let mut spec = self.spec(node, FETCH, line, self.session.limits.install);
        spec.hosts.push(AllowedHost::loopback(gateway.port()));
        self.note_registries([format!("127.0.0.1:{}", gateway.port())]);
        spec.cache = Some(self.cache.clone());
        spec
    }

    /// The jail that runs install scripts and tests. It has no registry and no cache.
    pub(crate) fn running(&self, line: &str, timeout: Duration) -> JailSpec {
        let mut spec = self.spec(&self.node, TREE, line, timeout);
        let openings = &self.session.openings;
        spec.hosts.extend(openings.ports.iter().copied().map(AllowedHost::loopback));
        spec.env.extend(self.node.headers().map(|prefix| ("npm_config_nodedir".into(), prefix.display().to_string())));
        spec.env.extend(self.node.shared_headers().map(|folder| ("CPATH".into(), folder.display().to_string())));
        spec.env.extend(RUN_JAIL_ENV.map(|(name, value)| (name.to_owned(), value.to_owned())));
        spec.env.extend(openings.env.clone());
        spec
    }

    fn spec(&self, node: &NodeInstall, root: &'static str, line: &str, timeout: Duration) -> JailSpec {
        let mut spec = node.jail(root, line, timeout, self.session.limits.memory);
        spec.cwd = self.session.checkout.project().to_string();
        spec.hosts.clone_from(&self.session.openings.hosts);
        if let Some(file) =
            self.settings.ca_files().next().and_then(|file| file.canonicalize().ok()).filter(|_| !spec.hosts.is_empty())
        {
            spec.env.insert("NODE_EXTRA_CA_CERTS".into(), file.display().to_string());
            spec.toolchain.read_only.push(file);
        }
        spec
    }
}
