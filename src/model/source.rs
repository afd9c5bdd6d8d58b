//! What is known of something that is read again and again, and can fail.

use super::report::Gap;

/// A state, a folder of code or a listing, as of the latest try to read it.
///
/// A failure always carries its gap, so no caller can use an old value and report nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source<T> {
    /// The latest read succeeded.
    Fresh(T),
    /// The latest read failed. The value is from the last one that succeeded.
    LastGood(T, Gap),
    /// No read has succeeded.
    Never(Gap),
}

impl<T: Clone> Source<T> {
    /// Takes in the result of another read. A failure keeps the last good value.
    pub(crate) fn update(&mut self, read: Result<T, Gap>) {
        *self = match (read, self.latest()) {
            (Ok(value), _) => Self::Fresh(value),
            (Err(gap), Some(value)) => Self::LastGood(value.clone(), gap),
            (Err(gap), None) => Self::Never(gap),
        };
    }
}

impl<T> Source<T> {
    pub(crate) fn fresh(&self) -> Option<&T> {
        match self {
            Self::Fresh(value) => Some(value),
            Self::LastGood(..) | Self::Never(_) => None,
        }
    }

    /// The fresh or the last good value.
    pub(crate) fn latest(&self) -> Option<&T> {
        match self {
            Self::Fresh(value) | Self::LastGood(value, _) => Some(value),
            Self::Never(_) => None,
        }
    }

    pub(crate) fn latest_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::Fresh(value) | Self::LastGood(value, _) => Some(value),
            Self::Never(_) => None,
        }
    }

    pub(crate) fn gap(&self) -> Option<&Gap> {
        match self {
            Self::Fresh(_) => None,
            Self::LastGood(_, gap) | Self::Never(gap) => Some(gap),
        }
    }
}
