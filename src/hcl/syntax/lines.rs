//! Turns offsets in one file into line numbers.

use std::sync::Arc;

use crate::model::code::CodeLocation;

pub(super) struct LineIndex {
    file: Arc<str>,
    /// The offset of each line end. A file may hold millions, so they are kept small.
    ends: Vec<u32>,
}

impl LineIndex {
    pub(super) fn new(file: &Arc<str>, text: &str) -> Self {
        let ends = text.match_indices('\n').map(|(offset, _)| offset as u32).collect();
        Self { file: file.clone(), ends }
    }

    pub(super) fn locate(&self, offset: usize) -> CodeLocation {
        let lines_before = self.ends.partition_point(|end| (*end as usize) < offset);
        CodeLocation { file: self.file.clone(), line: lines_before as u32 + 1 }
    }
}
