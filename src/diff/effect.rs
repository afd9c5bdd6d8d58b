//! What a change to a rule does: which addresses, ports and targets it gained or lost, and how much that matters.

use super::attributes::Difference;
use super::rule::{Action, Role, Rule, addresses_in_words, role_of};
use crate::model::text::listed;
use crate::model::{AddressSet, Severity, Value};

/// Gives each difference between two versions of a rule the severity and the words that its effect deserves.
pub(super) fn weigh(differences: &mut Vec<Difference>, declared: &Rule<'_>, live: &Rule<'_>) {
    // Turning an allow rule into a deny rule is one change, though it empties one attribute and fills another.
    let has =
        |role| differences.iter().any(|difference| role_of(difference.attribute) == Some(role));
    if has(Role::Allowed) && has(Role::Denied) {
        differences.retain(|difference| {
            !(matches!(role_of(difference.attribute), Some(Role::Allowed | Role::Denied))
                && difference.declared.is_zero())
        });
    }
    for difference in differences {
        let Some(role) = role_of(difference.attribute) else { continue };
        let change =
            RuleChange { role, from: &difference.declared, to: &difference.live, declared, live };
        if change.exposes() || change.weakens_a_deny() {
            difference.severity = Severity::Critical;
        }
        if let Some(summary) =
            change.summary().filter(|_| !difference.redacted && !declared.is_sensitive)
        {
            difference.summary = summary;
        }
    }
}

/// One attribute's change, with the whole rule before and after.
struct RuleChange<'a> {
    role: Role,
    from: &'a Value,
    to: &'a Value,
    declared: &'a Rule<'a>,
    live: &'a Rule<'a>,
}

impl RuleChange<'_> {
    fn exposes(&self) -> bool {
        let Self { declared, live, .. } = self;
        live.is_open_to_public()
            && match self.role {
                Role::Sources => {
                    self.to.as_addresses().without(self.from.as_addresses()).has_public()
                }
                Role::InternalSources
                | Role::OtherDestinations
                | Role::Priority
                | Role::TargetType => false,
                Role::Action | Role::Denied => declared.action != Action::Allow,
                Role::Direction | Role::Disabled => true,
                _ => self.covers_more(self.from, self.to, live),
            }
    }

    fn weakens_a_deny(&self) -> bool {
        let Self { declared, live, .. } = self;
        declared.blocks()
            && match self.role {
                Role::Action | Role::Direction | Role::Disabled => true,
                Role::InternalSources if live.sources.covers(&AddressSet::any_ipv4()) => false,
                Role::Priority => live.priority > declared.priority,
                _ => self.covers_more(self.to, self.from, declared),
            }
    }

    /// Whether `wider`, which belongs to `rule`, applies to something that `narrower` does not.
    fn covers_more(&self, narrower: &Value, wider: &Value, rule: &Rule<'_>) -> bool {
        let is_target =
            matches!(self.role, Role::TargetTags | Role::TargetAccounts | Role::OtherTargets);
        let own_side = if rule.ingress { Role::Destinations } else { Role::Sources };
        // Leaving these out means all of them, where leaving out a peer means none.
        let empty_means_all = is_target
            || self.role == own_side
            || matches!(self.role, Role::Network | Role::SourceContext | Role::DestinationContext);
        match (narrower, wider) {
            (_, Value::Zero) if is_target => rule.targets_everything(),
            (_, Value::Zero) => empty_means_all,
            (Value::Zero, _) if is_target => {
                !self.declared.targets_everything() && !self.live.targets_everything()
            }
            (Value::Zero, _) => !empty_means_all,
            (Value::Addresses(narrower), Value::Addresses(wider)) => !narrower.covers(wider),
            (Value::Traffic(narrower), Value::Traffic(wider)) => {
                !wider.without(narrower).is_empty()
            }
            (Value::Set(narrower), Value::Set(wider)) => {
                wider.iter().any(|member| !narrower.contains(member))
            }
            _ => true,
        }
    }

    /// Nothing where the plain "is this, declared that" says it best.
    fn summary(&self) -> Option<String> {
        let Self { declared, live, .. } = self;
        let peer_side = if live.ingress { Role::Sources } else { Role::Destinations };
        let summary = match self.role {
            Role::Disabled if live.enabled => {
                return Some(format!("is enabled, and now {}", live.effect()));
            }
            Role::Disabled => {
                return Some(format!("is disabled, and no longer {}", declared.effect()));
            }
            Role::Action | Role::Allowed | Role::Denied if declared.action != live.action => {
                format!("now {}; as declared it {}", live.effect(), declared.effect())
            }
            Role::Allowed | Role::Denied | Role::Matched => {
                let (from, to) = (self.from.as_traffic(), self.to.as_traffic());
                let ports = |entries: Vec<String>| (!entries.is_empty()).then(|| listed(entries));
                let verb = if live.action == Action::Deny { "blocks" } else { "allows" };
                let change = gained_and_lost(
                    verb,
                    ports(to.entries_beyond(from)),
                    ports(from.entries_beyond(to)),
                );
                if self.exposes() {
                    format!("{change}, open to {}", self.sources_in_words())
                } else {
                    change
                }
            }
            role if role == peer_side => {
                let (from, to) = (self.from.as_addresses(), self.to.as_addresses());
                format!(
                    "{} on {}",
                    gained_and_lost(
                        live.verb(),
                        addresses_beyond(to, from),
                        addresses_beyond(from, to)
                    ),
                    live.traffic
                )
            }
            Role::TargetTags | Role::TargetAccounts | Role::OtherTargets
                if live.targets_everything() =>
            {
                format!("has lost its targets, and now {} for every instance", live.effect())
            }
            _ => return None,
        };
        Some(if live.enabled { summary } else { format!("{summary} (the rule is disabled)") })
    }

    fn sources_in_words(&self) -> String {
        if self.live.sources.has_public() {
            addresses_in_words(self.live.sources)
        } else {
            "public addresses".to_owned()
        }
    }
}

/// What `more` has and `less` lacks, unless `more` itself is quicker to read: a /8 less a /24 takes sixteen ranges.
fn addresses_beyond(more: &AddressSet, less: &AddressSet) -> Option<String> {
    let beyond = more.without(less);
    if more.has_whole_internet() && !less.has_whole_internet() {
        Some(addresses_in_words(more))
    } else if more.ranges().count() < beyond.ranges().count() {
        Some(format!("all of {more}"))
    } else {
        (!beyond.is_empty()).then(|| addresses_in_words(&beyond))
    }
}

fn gained_and_lost(verb: &str, gained: Option<String>, lost: Option<String>) -> String {
    match (gained, lost) {
        (Some(gained), Some(lost)) => format!("now {verb} {gained} in place of {lost}"),
        (Some(gained), None) => format!("now {verb} {gained}"),
        (None, lost) => format!("no longer {verb} {}", lost.unwrap_or_default()),
    }
}
