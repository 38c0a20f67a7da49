//! Takes what an import or a sweep says into the site's cabling, routes and names.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;
use fabricwatch_core::model::Time;
use fabricwatch_core::topology::formats::{self, Import};
use fabricwatch_core::topology::{Cable, Cabling, NodeId, NodeKind, NodeNames, Routes};
use fabricwatch_store::{Entry, Part, StartFiles, WriteTransaction};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::{IntoParams, ToSchema};

use crate::state::Cache;

pub const PATH: &str = "/api/v1/topology";

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Marks what is imported as simulated.
    pub simulated: bool,
    /// Whether the switches of this import route adaptively. If absent, what the file says holds, or else what was last said.
    pub adaptive: Option<bool>,
    /// The node that `lldpctl` ran on.
    pub host: Option<String>,
}

/// What an import held, for its sender to compare with what they expect.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub links: usize,
    pub switches: usize,
    pub adapter_ports: usize,
    pub forwarding_tables: usize,
    pub names: usize,
    /// The switches of which the file says that they route adaptively.
    #[serde(default)]
    pub adaptive_switches: usize,
    /// The switches of which it says that they do not.
    #[serde(default)]
    pub static_switches: usize,
    /// Only a complete file marks the links that it lacks as missing.
    pub complete: bool,
    /// In the whole site.
    pub missing_links: usize,
    pub unknown_lines: usize,
    pub unknown_examples: Vec<String>,
}

fn nodes(cables: &[Cable], kind: NodeKind) -> HashSet<NodeId> {
    cables.iter().flat_map(|cable| &cable.ends).filter(|plug| plug.kind == kind).map(|plug| plug.node).collect()
}

/// Everything that an import can change.
#[derive(Default)]
pub struct Topology {
    pub cabling: Cabling,
    pub routes: Routes,
    pub names: NodeNames,
}

impl Topology {
    /// The topology once `import` is known too.
    pub fn updated(&self, mut import: Import, options: &Options, now: Time) -> (Topology, Imported) {
        import.cables.extend(self.cabling.cables_of(&import.wires));
        import.cables.iter_mut().for_each(|cable| cable.simulated = options.simulated);
        let switches = nodes(&import.cables, NodeKind::Switch);
        let mut routes = self.routes.updated(&import.routes, now);
        if let Some((node, is_adaptive)) = import.subnet_is_adaptive {
            let subnets = self.cabling.subnets();
            let known = nodes(&self.cabling.cables, NodeKind::Switch).into_iter();
            let in_subnet = known.filter(|switch| subnets.get(switch) == subnets.get(&node));
            import.adaptive.extend(in_subnet.map(|switch| (switch, is_adaptive)));
        }
        import.adaptive.iter().for_each(|(switch, is_adaptive)| routes.set_adaptive(*switch, *is_adaptive));
        let adaptive_switches = import.adaptive.iter().filter(|(_, is_adaptive)| *is_adaptive).count();
        if let Some(is_adaptive) = options.adaptive {
            let stated = import.adaptive.iter().map(|(switch, _)| *switch);
            let named = switches.iter().copied().chain(import.routes.switches()).chain(stated);
            named.for_each(|switch| routes.set_adaptive(switch, is_adaptive));
        }
        let examples = import.unknown.examples.iter().map(|(number, line)| format!("line {number}: {line}"));
        let mut imported = Imported {
            links: import.cables.len(),
            switches: switches.len(),
            adapter_ports: nodes(&import.cables, NodeKind::Adapter).len(),
            forwarding_tables: import.routes.len(),
            names: import.names.len(),
            adaptive_switches,
            static_switches: import.adaptive.len() - adaptive_switches,
            complete: import.complete,
            missing_links: 0,
            unknown_lines: import.unknown.count,
            unknown_examples: examples.collect(),
        };
        let cabling = self.cabling.updated(import.cables, import.complete, now);
        imported.missing_links = cabling.cables.iter().filter(|cable| cable.missing_since.is_some()).count();
        let names = self.names.clone().into_iter().chain(import.names).collect();
        (Topology { cabling, routes, names }, imported)
    }
}

pub async fn import(cache: &Cache, import: Import, options: &Options) -> anyhow::Result<Imported> {
    let mut writing = cache.store.write().await?;
    let imported = write(&mut writing, import, options, cache.clock.now()).await?;
    writing.commit().await?;
    cache.catch_up().await?;
    Ok(imported)
}

pub async fn write(
    writing: &mut WriteTransaction,
    import: Import,
    options: &Options,
    now: Time,
) -> anyhow::Result<Imported> {
    let before = Topology {
        cabling: writing.latest_version().await?,
        routes: writing.latest_version().await?,
        names: writing.latest_version().await?,
    };
    // Against a complete view of a known subnet, a cable that was not there is new. Otherwise it is only newly known.
    let is_new_view = import.complete
        && !nodes(&import.cables, NodeKind::Switch).is_disjoint(&nodes(&before.cabling.cables, NodeKind::Switch));
    let (after, imported) = before.updated(import, options, now);
    let was_cabled_so = !is_new_view && after.cabling.only_adds_to(&before.cabling);
    let was_routed_so = after.routes.only_adds_to(&before.routes);
    let changes = [
        save(writing, [&before.cabling, &after.cabling], (!was_cabled_so).then_some(now)).await?,
        save(writing, [&before.routes, &after.routes], (!was_routed_so).then_some(now)).await?,
        save(writing, [&before.names, &after.names], None).await?,
    ];
    if changes.contains(&true) {
        writing.journal(&[Entry::Recabled])?;
    }
    Ok(imported)
}

/// Saves the part and returns whether it changed. With no `changed_at`, amends the latest version in place.
async fn save<P: Part + PartialEq>(
    writing: &mut WriteTransaction,
    [before, after]: [&P; 2],
    changed_at: Option<Time>,
) -> anyhow::Result<bool> {
    match changed_at {
        _ if before == after => return Ok(false),
        Some(time) => writing.add_version(time, after).await?,
        None => writing.amend_version(after).await?,
    }
    Ok(true)
}

/// A file that is named on the server's command line.
pub struct StartFile {
    pub path: String,
    digest: String,
    import: Import,
}

impl StartFile {
    pub fn read(path: &Path) -> anyhow::Result<StartFile> {
        let path_text = path.display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {path_text}"))?;
        let import = formats::parse(&bytes, None).with_context(|| path_text.clone())?;
        Ok(StartFile { path: path_text, digest: hex::encode(Sha256::digest(&bytes)), import })
    }

    /// Distributions ship a map that holds only comments, which is no mistake.
    pub fn read_names(path: &Path) -> anyhow::Result<Option<StartFile>> {
        match StartFile::read(path) {
            Err(error) if error.downcast_ref() == Some(&formats::ImportError::Empty) => Ok(None),
            Ok(file) if file.import.names.is_empty() => {
                anyhow::bail!("{} is not a node-name map: expected lines of a GUID and a name", file.path)
            }
            read => read.map(Some),
        }
    }

    /// `None` if an earlier start imported the same content: a restart must not undo the imports and sweeps since.
    pub async fn import(self, cache: &Cache) -> anyhow::Result<Option<Imported>> {
        let mut writing = cache.store.write().await?;
        let mut files: StartFiles = writing.latest_version().await?;
        if files.insert(self.path, self.digest.clone()) == Some(self.digest) {
            return Ok(None);
        }
        writing.amend_version(&files).await?;
        let imported = write(&mut writing, self.import, &Options::default(), cache.clock.now()).await?;
        writing.commit().await?;
        cache.catch_up().await?;
        Ok(Some(imported))
    }
}
