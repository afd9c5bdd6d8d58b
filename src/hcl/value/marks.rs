//! What a value remembers of where it came from.

use std::ops::{BitOr, BitOrAssign};

/// Marks pass to everything that is computed from a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Marks {
    pub sensitive: bool,
    /// A default went into the value: the host's, an `optional()` attribute's, or the fallback of
    /// `lookup` or `try`.
    pub from_default: bool,
    /// The value stems from an unquoted version such as `1.30`, which as a number is 1.3.
    pub lost_zero: bool,
    /// The host is not sure that the code which made the value is the code that runs.
    pub provisional: bool,
    /// The number that the host gave to an input, to trace what is made from it.
    pub input: Option<u16>,
}

impl Marks {
    pub(crate) const FROM_DEFAULT: Self = Self {
        sensitive: false,
        from_default: true,
        lost_zero: false,
        provisional: false,
        input: None,
    };
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            sensitive: self.sensitive || other.sensitive,
            from_default: self.from_default || other.from_default,
            lost_zero: self.lost_zero || other.lost_zero,
            provisional: self.provisional || other.provisional,
            input: self.input.or(other.input),
        }
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
