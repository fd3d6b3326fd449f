//! Everything that ahub has in others' files: the clients' entries, and those that belong to no one client.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::agents::Client;
use crate::agents::install::{Block, Intent, Owner, Placement, Seed, Site};
use crate::hub::{LOCAL_SETTINGS, SHARED_SETTINGS};
use crate::sys::Result;

/// Every placement for these clients. The exclusions come first, so that git never shows a new file.
pub fn for_clients(site: &Site, clients: &[&dyn Client]) -> Result<Vec<Placement>> {
    let own = clients.iter().map(|&client| for_client(site, client)).collect::<Result<Vec<_>>>()?.concat();
    Ok([vec![exclusions(site, &own)], own, team_files(site)].concat())
}

/// A client's own directory may be in the work tree. Then two placements name one file, and the one that writes counts.
pub fn for_client(site: &Site, client: &dyn Client) -> Result<Vec<Placement>> {
    let mut plan = client.plan(site)?;
    let real = |it: &Placement| site.project.locate_target(&it.path).ok_or_else(|| it.path.clone());
    let written: Vec<_> = plan.iter().filter(|it| it.intent == Intent::Install).map(real).collect();
    plan.retain(|it| it.intent == Intent::Install || !written.contains(&real(it)));
    Ok(plan)
}

fn exclusions(site: &Site, plan: &[Placement]) -> Placement {
    let hidden = plan.iter().filter_map(|placement| match &placement.owner {
        Owner::Clone { hide } if placement.intent == Intent::Install => hide.as_deref(),
        _ => None,
    });
    let patterns: BTreeSet<_> = hidden.chain([LOCAL_SETTINGS]).map(pattern).collect();
    let block = Block {
        purpose: "files hidden from git",
        markers: ["# ahub: begin", "# ahub: end"],
        body: patterns.into_iter().collect(),
    };
    Placement {
        path: site.project.common_dir.join("info/exclude"),
        entry: Rc::new(block),
        program: site.program.clone(),
        owner: Owner::Clone { hide: None },
        intent: Intent::Install,
    }
}

/// A line that matches this path and no other.
fn pattern(path: &str) -> String {
    let escaped = path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c]));
    format!("/{}\n", escaped.collect::<String>())
}

fn team_files(site: &Site) -> Vec<Placement> {
    let guide = Block {
        purpose: "instructions for agents",
        markers: ["<!-- ahub: begin -->", "<!-- ahub: end -->"],
        body: include_str!("../../templates/agents-block.md").into(),
    };
    let settings = Seed { purpose: "ahub's settings", text: include_str!("../../templates/config.json") };
    vec![
        site.team_file(site.base(), "AGENTS.md", Rc::new(guide)),
        site.team_file(site.base(), SHARED_SETTINGS, Rc::new(settings)),
    ]
}
