//! Pairs a state's instances with the code's resources: by address, and then by Google name.

use std::collections::HashMap;

use super::code::{CodeResource, Evaluation};
use crate::model::ResourceName;
use crate::model::code::block_address;
use crate::projection::{self, Stored, TerraformType};
use crate::resolve::{CodeKnowledge, Fate, InstanceStatus, OrphanCause, UnevaluatedParts};

/// One instance of a compared type, as the state holds it.
pub(super) struct StoredInstance {
    pub terraform_type: TerraformType,
    pub address: String,
    pub status: InstanceStatus,
    pub stored: Stored,
}

/// What the code has for one instance.
#[derive(Clone)]
pub(super) struct Match<'a> {
    pub code: Option<&'a CodeResource>,
    pub fate: Fate,
    /// Code of the instance's own block, which now describes another resource or none. What it
    /// marks sensitive is sensitive on this instance too.
    pub former_block: Option<&'a CodeResource>,
}

pub(super) struct Matching<'a> {
    /// One for each instance, in the same order.
    pub matches: Vec<Match<'a>>,
    /// The code's resources that describe no instance.
    pub planned: Vec<&'a CodeResource>,
}

const NO_MATCH: Match<'_> = Match { code: None, fate: Fate::Unknown, former_block: None };

impl<'a> Matching<'a> {
    pub(super) fn without_code(instances: &[StoredInstance]) -> Self {
        Self { matches: vec![NO_MATCH; instances.len()], planned: Vec::new() }
    }

    /// `name_of` gives the Google name of a resource that the code would create.
    pub(super) fn new(
        instances: &[StoredInstance],
        code: &'a Evaluation,
        unevaluated: &UnevaluatedParts,
        name_of: impl Fn(&CodeResource) -> Option<ResourceName>,
    ) -> Self {
        let mut matching = Self::without_code(instances);
        matching.match_addresses(instances, code, unevaluated);
        matching.match_names(instances, name_of);
        matching.match_blocks(instances, &code.samples);
        matching
    }

    fn match_blocks(&mut self, instances: &[StoredInstance], samples: &'a [CodeResource]) {
        let by_block: HashMap<_, _> =
            samples.iter().map(|sample| (block_address(&sample.address), sample)).collect();
        for (instance, found) in instances.iter().zip(&mut self.matches) {
            if found.code.is_none() && found.former_block.is_none() {
                found.former_block = by_block.get(&block_address(&instance.address)).copied();
            }
        }
    }

    fn match_addresses(
        &mut self,
        instances: &[StoredInstance],
        code: &'a Evaluation,
        unevaluated: &UnevaluatedParts,
    ) {
        let by_address: HashMap<&str, &CodeResource> = (code.resources.iter())
            .filter_map(|resource| Some((resource.state_address.as_deref()?, resource)))
            .collect();
        self.planned.extend(code.resources.iter().filter(|it| it.state_address.is_none()));
        for (instance, found) in current(instances, &mut self.matches) {
            let Some(&resource) = by_address.get(instance.address.as_str()) else {
                found.fate = fate_of_unlisted(&instance.address, code, unevaluated);
                continue;
            };
            match new_name(instance, resource) {
                None => {
                    *found = Match { code: Some(resource), fate: Fate::Kept, former_block: None }
                }
                // The code now describes the instance's successor.
                Some(name) => {
                    let is_provisional = resource.body.get("name").is_some_and(|it| it.provisional);
                    found.fate = Fate::Orphaned(if is_provisional {
                        OrphanCause::NotInCheckout
                    } else {
                        OrphanCause::Renamed(name.into())
                    });
                    found.former_block = Some(resource);
                    self.planned.push(resource);
                }
            }
        }
    }

    /// A shared name shows what the code means for a resource. It does not save the resource, since
    /// Terraform goes by address alone.
    fn match_names(
        &mut self,
        instances: &[StoredInstance],
        name_of: impl Fn(&CodeResource) -> Option<ResourceName>,
    ) {
        let mut unmatched: HashMap<&str, &mut Match<'a>> = current(instances, &mut self.matches)
            .filter(|(_, found)| found.code.is_none())
            .map(|(instance, found)| (instance.stored.name(), found))
            .collect();
        self.planned.retain(|&resource| {
            let found = name_of(resource).and_then(|name| unmatched.remove(name.as_str()));
            let Some(found) = found else { return true };
            found.code = Some(resource);
            // Terraform refuses a move to an address that another instance holds.
            let is_free = resource.state_address.is_none();
            if is_free && found.fate == Fate::Orphaned(OrphanCause::Dropped) {
                let address = resource.address.as_str().into();
                found.fate = Fate::Orphaned(OrphanCause::Readdressed(address));
            }
            false
        });
    }
}

/// Each instance with its match. A deposed object is left out, since no code describes it.
fn current<'i, 'm, 'a>(
    instances: &'i [StoredInstance],
    matches: &'m mut [Match<'a>],
) -> impl Iterator<Item = (&'i StoredInstance, &'m mut Match<'a>)> {
    instances.iter().zip(matches).filter(|(it, _)| it.status != InstanceStatus::Deposed)
}

fn fate_of_unlisted(address: &str, code: &Evaluation, unevaluated: &UnevaluatedParts) -> Fate {
    if code.forgotten.contains(address) {
        Fate::Kept
    } else if unevaluated.knowledge_of(address) == CodeKnowledge::Whole {
        let is_provisional = code.provisional.contains(address);
        Fate::Orphaned(if is_provisional {
            OrphanCause::NotInCheckout
        } else {
            OrphanCause::Dropped
        })
    } else {
        Fate::Unknown
    }
}

fn new_name(instance: &StoredInstance, code: &CodeResource) -> Option<String> {
    let is_ignored = |argument: &str| code.ignore_changes.covers(argument);
    let recorded = instance.stored.name();
    projection::new_name_in_code(instance.terraform_type, &code.body, recorded, is_ignored)
}
