//! Unpacks a module's zip or tar archive, within a limit and inside its folder.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::http::one_line;
use crate::repository::fetch_error::FetchError;
use crate::repository::size::SizeBudget;

/// The room in a tar archive for the name and the padding of each file.
const TAR_BYTES_PER_FILE: u64 = 2048;
/// The tar reader holds a long name or an extended header in memory whole.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_LINK_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Zip,
    Tar,
    GzippedTar,
}

impl Format {
    /// Goes by the content, since the addresses that registries give often have no extension.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        if bytes.starts_with(b"PK\x03\x04") {
            Some(Self::Zip)
        } else if bytes.starts_with(b"\x1f\x8b") {
            Some(Self::GzippedTar)
        } else {
            (bytes.get(257..262) == Some(b"ustar")).then_some(Self::Tar)
        }
    }
}

/// Fills the empty folder `into`.
pub(super) fn unpack(
    format: Format,
    bytes: &[u8],
    into: &Path,
    budget: SizeBudget,
) -> Result<(), FetchError> {
    let mut writer = Writer { into, budget, links: Vec::new() };
    match format {
        Format::Zip => writer.zip(bytes)?,
        Format::Tar => writer.tar(|| bytes)?,
        Format::GzippedTar => writer.tar(|| MultiGzDecoder::new(bytes))?,
    }
    writer.make_links()
}

struct Writer<'a> {
    into: &'a Path,
    budget: SizeBudget,
    /// Each link and its target. They are made last, so that no file is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Writer<'_> {
    fn zip(&mut self, bytes: &[u8]) -> Result<(), FetchError> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            let path = self.place(Path::new(&*entry.name().map_err(damaged)?), entry.size())?;
            if entry.is_symlink() {
                let target = io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(damaged)?;
                self.links.push((path, target.into()));
            } else if !entry.is_dir() {
                let size = entry.size();
                write_file(&path, entry.take(size))?;
            }
        }
        Ok(())
    }

    fn tar<R: Read>(&mut self, open: impl Fn() -> R) -> Result<(), FetchError> {
        self.check_headers(open())?;
        for entry in tar::Archive::new(open()).entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let path = self.place(&entry.path().map_err(damaged)?, entry.size())?;
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous => write_file(&path, entry)?,
                EntryType::Symlink => self.links.push((path, target)),
                EntryType::Link => self.links.push(self.hard_link(path, &target)?),
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads the sizes alone, so that nothing is written or held of an archive that is too large.
    fn check_headers(&self, archive: impl Read) -> Result<(), FetchError> {
        let limit = self.budget.limit();
        let max_bytes = limit.bytes + limit.files * TAR_BYTES_PER_FILE;
        for entry in tar::Archive::new(archive).entries().map_err(damaged)?.raw(true) {
            let entry = entry.map_err(damaged)?;
            let is_file = entry.header().entry_type().is_file();
            let max_size = if is_file { limit.bytes } else { MAX_HEADER_BYTES };
            if entry.size() > max_size || entry.raw_file_position() + entry.size() > max_bytes {
                return Err(self.budget.exceeded());
            }
        }
        Ok(())
    }

    /// A hard link names its target from the top of the archive. It becomes a symbolic one.
    fn hard_link(&self, path: PathBuf, target: &Path) -> Result<(PathBuf, PathBuf), FetchError> {
        let depth = path.components().count().saturating_sub(self.into.components().count() + 1);
        Ok((path, Path::new(&"../".repeat(depth)).join(inside(target)?)))
    }

    /// Charges an entry and the folders that it needs, makes those, and returns where it goes.
    fn place(&mut self, name: &Path, bytes: u64) -> Result<PathBuf, FetchError> {
        let path = self.into.join(inside(name)?);
        let folder = path.parent().unwrap_or(self.into);
        for _ in folder.ancestors().take_while(|folder| !folder.exists()) {
            self.budget.spend_on_file(0)?;
        }
        self.budget.spend_on_file(bytes)?;
        fs::create_dir_all(folder).map_err(damaged)?;
        Ok(path)
    }

    /// Every folder exists by now, so a link cannot take the place of one that holds another.
    /// Whoever reads the package checks where a link leads.
    fn make_links(self) -> Result<(), FetchError> {
        for (path, target) in &self.links {
            std::os::unix::fs::symlink(target, path).map_err(damaged)?;
        }
        Ok(())
    }
}

fn inside(name: &Path) -> Result<PathBuf, FetchError> {
    let parts = name.components().filter(|part| *part != Component::CurDir);
    if parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        return Ok(parts.collect());
    }
    Err(damaged(format_args!("{} is outside it", name.display())))
}

fn write_file(path: &Path, mut content: impl Read) -> Result<(), FetchError> {
    let mut file = File::create(path).map_err(damaged)?;
    io::copy(&mut content, &mut file).map(drop).map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> FetchError {
    FetchError::new(
        format!("cannot unpack its archive: {}", one_line(&cause.to_string())),
        "check the archive, and that the data folder has room",
    )
}
