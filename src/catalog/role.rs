//! What each attribute of a firewall rule or policy rule does.

/// The part that an attribute plays in choosing a rule's packets and what happens to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Action,
    Allowed,
    Denied,
    /// A policy rule's ports, whatever its action.
    Matched,
    Direction,
    Disabled,
    Priority,
    Network,
    Sources,
    Destinations,
    /// Sources inside Google Cloud that are not named by address.
    InternalSources,
    /// Sources on the internet that are not named by address.
    ExternalSources,
    /// Destinations that are not named by address.
    OtherDestinations,
    /// Narrows the sources to one kind of network, such as `INTERNET`. Empty means every kind.
    SourceContext,
    /// Narrows the destinations in the same way.
    DestinationContext,
    TargetTags,
    TargetAccounts,
    /// Targets that cannot be told from a node pool's settings.
    OtherTargets,
    /// Empty means instances. A rule of any other target type applies to no node.
    TargetType,
}

impl Role {
    /// Whether the attribute says where packets come from.
    pub(crate) fn is_about_sources(self) -> bool {
        matches!(
            self,
            Self::Sources | Self::InternalSources | Self::ExternalSources | Self::SourceContext
        )
    }

    /// Whether the attribute says where packets go.
    pub(crate) fn is_about_destinations(self) -> bool {
        matches!(self, Self::Destinations | Self::OtherDestinations | Self::DestinationContext)
    }
}
